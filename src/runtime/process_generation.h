#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include <pthread.h>

namespace stretto {

// Starts at 1, and is one more in the child of a fork, which has none of its parent's threads.
inline uint32_t process_generation() {
  static std::atomic<uint32_t> generation = 1;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

// The one T of this process, which is never destroyed. The child of a fork gets a new one, since threads that it does
// not have may hold the old one's locks.
template <typename T>
T& of_this_process() {
  struct Instance {
    uint32_t generation;
    T value;
  };
  static std::atomic<Instance*> current = nullptr;
  const uint32_t generation = process_generation();
  Instance* seen = current;
  if (seen != nullptr && seen->generation == generation) return seen->value;
  auto fresh = std::make_unique<Instance>(generation);
  return (current.compare_exchange_strong(seen, fresh.get()) ? fresh.release() : seen)->value;
}

}  // namespace stretto
