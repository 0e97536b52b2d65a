#pragma once

#include <cstdint>
#include <memory>

#include "runtime/available_cores.h"

namespace stretto {

// Workers start on first use, and again after a fork. They spin briefly for work, then sleep.
class ThreadPool {
 public:
  // The process's pool of that many threads, the caller's among them.
  static ThreadPool& shared(int threads);

  explicit ThreadPool(int threads);
  ~ThreadPool();

  int size() const;

  // Calls body(task, worker) for each task below `count` and returns when all are done. No two calls at once have
  // the same `worker`, which is below size(). Each worker starts on its own contiguous share, the same from one call
  // to the next, and then takes from the others'. Workers compute in the caller's floating-point mode. If the pool is
  // busy, the caller does all the work; it also leaves alone the cores that other devices hold (`core_share.h`).
  // The first exception is rethrown.
  template <typename Body>
  void parallel_for(int64_t count, const Body& body) {
    run(count, &body,
        [](const void* context, int64_t task, int worker) { (*static_cast<const Body*>(context))(task, worker); });
  }

 private:
  using Task = void (*)(const void* context, int64_t task, int worker);
  void run(int64_t count, const void* context, Task task);

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace stretto
