// Waiting without sleeping, for what is only microseconds away.
#pragma once

#include <chrono>
#include <thread>

namespace stretto {

inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("isb");
#endif
}

// Whether `ready` came true within `limit`. Yielding lets a thread that has work use this core.
template <typename Condition>
bool spin_until(const Condition& ready, std::chrono::microseconds limit) {
  constexpr int kPausesPerYield = 512;
  std::chrono::steady_clock::time_point deadline;
  for (bool first = true;; first = false) {
    for (int i = 0; i < kPausesPerYield; ++i) {
      if (ready()) return true;
      relax();
    }
    const auto now = std::chrono::steady_clock::now();
    if (first) deadline = now + limit;
    if (now > deadline) return false;
    std::this_thread::yield();
  }
}

}  // namespace stretto
