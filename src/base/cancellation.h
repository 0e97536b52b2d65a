// Ends compiles that nobody waits for any more. Whatever can take long calls `stop_if_cancelled` now and then.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

namespace stretto {

// One thread's work, from now until the end of the scope.
class Cancellable {
 public:
  Cancellable();
  Cancellable(const Cancellable&) = delete;
  Cancellable& operator=(const Cancellable&) = delete;
  ~Cancellable();

  // Cancels all that has begun.
  static void cancel_all();
  // Also all that begins later. Waits a few seconds for it to end, and for as long as abandoned threads take.
  static void cancel_for_exit();
  // The calling thread's, or null.
  static const Cancellable* current();

  // Throws CANCELLED if it has been. Any thread may call it.
  void check() const;

 private:
  const uint64_t cancellations_;  // before it began
  const Cancellable* const outer_;
};

inline void stop_if_cancelled(const Cancellable* work = Cancellable::current()) {
  if (work != nullptr) work->check();
}

// For code that cannot be stopped, such as LLVM's. It runs on a thread of its own, which is left to finish if `work` is
// cancelled. So `generate` must own all that it uses.
std::string run_abandonably(const Cancellable* work, std::function<std::string()> generate);

}  // namespace stretto
