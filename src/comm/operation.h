// One group's collective in flight in this process. It has no thread of its own: whoever finishes a task starts those
// that waited for it, and longer work goes to members that wait, or else to the process's transfer thread.
#pragma once

#include <condition_variable>

#include "comm/switchboard.h"
#include "numerics/float_mode.h"
#include "runtime/work_queue.h"

namespace stretto::comm {

// What the operations of one run share.
struct RunContext {
  std::shared_ptr<const Wiring> wiring;
  Transport* transport = nullptr;
  WorkQueue* transfer_thread = nullptr;
  RunId id;
  std::weak_ptr<RunListener> listener;  // is told of failures, and passes them to every operation
};

class Operation : public std::enable_shared_from_this<Operation> {
 public:
  // `occurrence` counts the group's earlier operations in this run.
  Operation(RunContext context, const Group& group, int64_t occurrence);

  const Party& party() const { return group_.party; }

  // Each local member is seated, one at a time. True for the last, which then calls `begin`.
  bool seat(int64_t rank, std::span<void* const> operands, std::span<void* const> results);
  void begin();

  // Done or failed.
  bool is_over() const { return is_over_; }
  bool has_work() const { return queued_grains_ > 0; }
  // Does one grain of work, if there is any.
  bool work_once();
  // Until there is work, or it is over. False if the time ran out first.
  bool sleep(std::optional<std::chrono::milliseconds> limit);
  // While it has attendants, work is left to them.
  void add_attendants(int count);

  // No effect once it is over.
  void fail(const Error& error);
  // Once it is over: waits until nothing touches the members' buffers, and gives the failure.
  Outcome settle();

  // The run's, and guarded by its lock.
  std::optional<Milestone> milestone;

 private:
  struct Progress {
    int prerequisites = 0;
    int grains_taken = 0, grains_done = 0;
    int64_t start_ns = 0;
  };
  struct Staged {
    std::unique_ptr<NetworkBuffer> buffer;
    int users = 0;
  };

  // Tasks go by their numbers in the route.
  void follow(const Route& route, bool is_first);
  void launch(const std::vector<int>& tasks, bool is_first = false);
  void post(int number);
  void queue(int number, bool is_first);
  void call_transfer_thread(std::unique_lock<std::mutex>& lock);
  void run_grain(const Task& task, int grain) const;
  void finish(int number, const Outcome& failure = {});
  void finish_route();
  void report(const Error& error);
  void trace(int number) const;

  const RunContext context_;
  const Group& group_;
  const uint64_t first_tag_;
  const FloatMode mode_ = current_float_mode();
  const bool is_traced_;
  const int64_t serial_, first_start_ns_;
  int64_t begin_ns_ = 0;
  std::atomic<int64_t> first_send_ns_ = 0;
  size_t seated_ = 0;

  // These change only between routes, apart from a staging buffer as its task is launched.
  const Route* route_ = nullptr;
  Route ragged_route_;
  std::vector<std::byte*> buffers_;
  std::vector<std::byte> table_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<Progress> progress_;
  std::vector<Staged> staging_;
  std::deque<int> queued_;
  size_t unfinished_ = 0;
  int busy_ = 0;  // messages, grains and steps between routes that are under way
  int attendants_ = 0;
  bool has_transfer_thread_ = false;
  Outcome failure_;
  std::atomic<int64_t> queued_grains_ = 0;
  std::atomic<bool> is_over_ = false, has_failed_ = false;
};

}  // namespace stretto::comm
