#pragma once

#include <atomic>
#include <cstdint>

#include <pthread.h>

namespace stretto {

// Starts at 1, and is one more in the child of a fork, which has none of its parent's threads.
inline uint32_t process_generation() {
  static std::atomic<uint32_t> generation = 1;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace stretto
