// One run of a program on this process's devices: it brings the members of each collective together, and takes a
// failure to all that wait. Members are matched by instruction, so a start waits for nobody.
#pragma once

#include "comm/operation.h"

namespace stretto::comm {

class Run final : public RunListener {
 public:
  // `switchboard` is null unless the program crosses processes.
  static std::shared_ptr<Run> create(RunContext context, Switchboard* switchboard);
  Run(RunContext context, Switchboard* switchboard);

  const Wiring& wiring() const { return *context_.wiring; }

  // Throws if the run has failed.
  std::shared_ptr<Operation> join(const Seat& seat, int64_t occurrence, std::span<void* const> operands,
                                  std::span<void* const> results);
  // Works or sleeps until the operation is over.
  void attend(Operation& operation);
  // Each local device calls both once: the first when it has started all the program's collectives, and the other last.
  void end_path();
  void leave();
  // It also looks for lost processes, which a run otherwise notices only through its messages.
  Outcome failure();

  void fail(const Error& error, bool names_process) override;
  void peer_waits(int peer, const Milestone& milestone) override;
  void peer_ended(int peer, int64_t collectives) override;

 private:
  // An operation that some local members have yet to join.
  struct Gathering {
    std::shared_ptr<Operation> operation;
    int sleepers = 0;
  };

  bool work_elsewhere(const Operation& awaited);
  void sleep_until_over(Operation& operation);
  void note_sleep(const Operation& operation);
  // With the lock held: why the devices that are left can never go on, if so.
  Outcome find_stall() const;

  RunContext context_;
  Switchboard* const switchboard_;
  std::mutex mutex_;
  std::map<std::pair<uint64_t, int64_t>, Gathering> gatherings_;  // by group and occurrence
  std::vector<std::shared_ptr<Operation>> operations_;            // all that may not be over
  int64_t devices_left_, devices_on_path_;
  int64_t stalled_devices_ = 0;
  PathLog path_;  // kept only if the program may diverge
  Outcome failure_;
};

}  // namespace stretto::comm
