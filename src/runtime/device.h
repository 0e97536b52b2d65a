// Decides where and when programs run: brief ones at once on the caller's thread, others in order on the device's.
#pragma once

#include <map>
#include <unordered_map>

#include "runtime/communicator.h"
#include "runtime/executable.h"
#include "runtime/foreign_call.h"
#include "runtime/storage.h"
#include "runtime/thread_pool.h"
#include "runtime/work_queue.h"

namespace stretto {

// An executable with its custom calls bound.
class LoadedProgram {
 public:
  // `threads` is how many the process may compute on.
  LoadedProgram(std::unique_ptr<Executable> executable, int threads, bool uses_accelerator = false);

  const Executable& executable() const { return *executable_; }
  // Otherwise it runs on the host, whichever device it is given to.
  bool uses_accelerator() const { return uses_accelerator_; }

 private:
  friend class Device;
  class Calls;

  std::unique_ptr<Executable> executable_;
  std::unordered_map<const Instruction*, std::unique_ptr<ForeignCall>> foreign_calls_;
  int threads_;
  bool uses_accelerator_;
  bool has_transfers_ = false;
  bool worth_timing_ = false;
  Dims result_bytes_, donors_;
  int64_t own_bytes_ = 0;  // of temporaries and new results
  // How long a run takes: first the compiler's estimate, then what the last run took.
  mutable std::atomic<double> seconds_;
  mutable std::atomic<double> longest_seconds_ = 0;
  bool may_be_long_ = false;
};

struct LaunchRequest {
  std::shared_ptr<const LoadedProgram> program;
  std::vector<Storage::Ref> arguments;
  // Serves sends and receives. It is used only during Device::launch.
  HostCalls* transfers = nullptr;
  ffi::Caller caller;
};

struct Launched {
  std::vector<Storage::Ref> results;
  std::shared_ptr<Event> done;  // null if the program has run
};

// The devices of this process that run one program together.
class Ensemble {
 public:
  virtual ~Ensemble() = default;
  // Whether a run waits for other devices, and for devices of other processes.
  virtual bool communicates() const = 0;
  virtual bool crosses_processes() const = 0;
  // For the next run: one for each device, in the order of their numbers in the program.
  virtual std::vector<std::unique_ptr<Communicator>> begin_run() const = 0;
};

class Device {
 public:
  // Null is the host.
  explicit Device(Accelerator* accelerator = nullptr);
  // Cancels what has not finished.
  ~Device();

  // Arguments may lie anywhere, and results lie where the program runs.
  // A program that runs at once throws its errors. Any other leaves them in `done` and its results.
  Launched launch(LaunchRequest launch);
  // The same for a partitioned program, with one device and one request for each member of the ensemble, in its order.
  // Any thread may call it. If the program has transfers, it returns when all have run, and throws their errors.
  static std::vector<Launched> launch_together(const Ensemble& ensemble, std::span<Device* const> devices,
                                               std::vector<LaunchRequest> launches);

 private:
  struct Job;

  Accelerator* accelerator_for(const LoadedProgram& program) const {
    return program.uses_accelerator_ ? accelerator_ : nullptr;
  }
  bool runs_at_once(const LaunchRequest& launch) const;
  Launched prepare(const LoadedProgram& program, bool runs_later) const;
  void let_ctrl_c_end(Job& job) const;
  void run(Job& job) const;
  // Leaves the outcome in the job's event.
  void run_and_finish(Job job) const;
  ThreadPool& team_of(int threads);

  Accelerator* const accelerator_;
  mutable std::atomic<int> unfinished_jobs_ = 0;  // that are not to run at once
  std::map<int, ThreadPool> teams_;  // by size: the threads that compute with this device's when others run beside it
  std::atomic<bool> cancelled_ = false;
  WorkQueue queue_;
};

}  // namespace stretto
