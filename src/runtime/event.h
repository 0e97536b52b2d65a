#pragma once

#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

#include "base/error.h"
#include "runtime/process_generation.h"

namespace stretto {

// Empty for success.
using Outcome = std::optional<Error>;

// The exception being handled, as an Error.
Error current_error();

// The end of some work, which happens once.
class Event {
 public:
  bool is_ready() const { return ready_.load(std::memory_order_acquire); }
  // Sleeps rather than spins, so that every core is free for the work.
  const Outcome& wait();
  // Calls `callback` now if the event is ready, and otherwise on the thread that finishes it.
  void on_ready(std::function<void(const Outcome&)> callback);
  void finish(Outcome outcome);

 private:
  const Outcome* lost_in_fork() const;

  const uint32_t generation_ = process_generation();
  std::atomic<bool> ready_ = false;
  Outcome outcome_;
  std::mutex mutex_;
  std::condition_variable finished_;
  std::vector<std::function<void(const Outcome&)>> callbacks_;
};

}  // namespace stretto
