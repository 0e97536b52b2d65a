// Ctrl-C ends the main thread's runs that overstay. A run of its usual length finishes, since it may hold the only copy
// of donated state, which the caller is about to save.
//
// The signal stays the host's. A handler of ours goes in front of the host's own, and no other, and a thread then asks
// the host whether the signal is meant to stop anything.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>

namespace stretto {

// `host_code` is any address in the library or program that holds the host's handler. A null `means_stop` ends this,
// and returns once the one before is no longer in use.
void watch_interrupts(const void* host_code, bool (*means_stop)());

// How many have been heard so far.
uint64_t interrupt_count();
// For a caller whose run has failed: whether Ctrl-C has stopped this thread since that count. If so, the host's handler
// is called again, since a callback within the run may have used up the first call.
bool repeat_interrupt(uint64_t count_before);

// While it lives on the main thread, Ctrl-C cancels compiles, since the host cannot hear it there.
class InterruptibleCompile {
 public:
  InterruptibleCompile();
  InterruptibleCompile(const InterruptibleCompile&) = delete;
  InterruptibleCompile& operator=(const InterruptibleCompile&) = delete;
  ~InterruptibleCompile();

 private:
  const bool is_watched_;
};

// A run, from its launch to its end.
class InterruptibleRun {
 public:
  // Null unless this is the main thread, and a host is watching.
  static std::shared_ptr<InterruptibleRun> launch(const void* owner);
  // Cancels the owner's at once.
  static void cancel_all(const void* owner);

  explicit InterruptibleRun(const void* owner);
  InterruptibleRun(const InterruptibleRun&) = delete;
  InterruptibleRun& operator=(const InterruptibleRun&) = delete;
  ~InterruptibleRun();

  // Gives the flag to poll. `longest_seconds` is of the program's runs that have finished, or 0.
  const std::atomic<bool>* start(double longest_seconds);

 private:
  friend struct InterruptWatcher;
  using Time = std::chrono::time_point<std::chrono::steady_clock, std::chrono::duration<double>>;

  struct InterruptWatcher& watcher_;  // a forked child has another
  const void* const owner_;
  const uint64_t count_at_launch_;
  std::optional<Time> overdue_, interrupted_;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace stretto
