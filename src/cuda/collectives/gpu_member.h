// One GPU's part in one run. A set of devices has one NCCL communicator, whatever groups its programs form, and a GPU
// serves one run at a time, on one stream. So all GPUs queue their exchanges in one order, and none can deadlock.
#pragma once

#include <condition_variable>
#include <map>
#include <set>

#include "comm/roll_call.h"
#include "cuda/collectives/nccl_rank.h"
#include "cuda/collectives/watchdog.h"

namespace stretto::cuda {

// What the runs of one fabric share. Devices go by their ids in the job.
struct Interconnect {
  std::mutex mutex;
  std::condition_variable member_left;
  uint64_t members = 0;                                // so far
  std::map<int64_t, std::set<uint64_t>> queues;        // by device: the numbers of its members that have not left
  std::map<std::pair<Dims, int64_t>, NcclRank> ranks;  // by a sorted set of devices, and one of them
  Watchdog watchdog;
};

// A program's devices, as NCCL ranks them.
struct Clique {
  explicit Clique(const Dims& device_ids);

  Dims sorted_ids;
  Dims ranks;  // by a device's number in the program
};

// After a failure, the methods that wait throw its cause, whichever device it came from.
class GpuMember final : public Communicator {
 public:
  // Members take their turns at a GPU in the order in which they are made.
  GpuMember(std::shared_ptr<Interconnect> interconnect, std::shared_ptr<const Clique> clique,
            std::unique_ptr<RollCall> roll_call, bool is_first_run);
  ~GpuMember() override;

  // Whether the calling thread is within a run that has joined, as a callback is.
  static bool is_thread_in_a_run();

  int64_t device() const override { return roll_call_->device(); }
  // Throws: only a CollectiveSet has the kernels.
  std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                  std::span<void* const> results) override;
  // When it returns, the communication stream is idle.
  void abort(const Error& error) override;

  // Waits for the GPU's earlier runs and for all devices to begin this one, and connects them unless they are.
  void join(Gpu& gpu);
  // Once it has joined, and alike for all: whether this is the program's first run in some process, or the
  // communicator's.
  bool is_first_run() const { return is_first_run_; }
  void meet(const Instruction& collective) { roll_call_->meet(collective); }
  // On the communication stream. Peers go by their numbers in the program.
  void exchange(std::vector<NcclRank::Message> messages);
  void check();
  // Once its work on the communication stream has ended. If it returns, no device has left garbage with this one.
  void finish() override;

 private:
  struct Greeting {
    NcclRank::Id id = {};
    bool is_first_run = false;
  };

  std::vector<Greeting> greet(const Greeting& own);
  void connect();
  void look() noexcept;
  void stop_watching() noexcept;

  const std::shared_ptr<Interconnect> interconnect_;
  const std::shared_ptr<const Clique> clique_;
  const std::unique_ptr<RollCall> roll_call_;
  const int rank_number_;
  const int64_t id_;
  bool is_first_run_;
  uint64_t number_ = 0;
  NcclRank* rank_ = nullptr;
  Gpu* gpu_ = nullptr;
  std::optional<Watchdog::Watch> watch_;  // while NCCL may be waiting on this run's behalf
};

}  // namespace stretto::cuda
