// A thread that keeps looking for failures. The threads that run programs cannot: they wait in the driver, for NCCL's
// kernels, which wait for their peers for ever.
#pragma once

#include <functional>
#include <list>
#include <mutex>

#include "runtime/work_queue.h"

namespace stretto::cuda {

class Watchdog {
 public:
  // While it lives, `look` is called many times a second. That must not throw.
  class Watch {
   public:
    Watch(Watchdog& watchdog, std::function<void()> look);
    Watch(const Watch&) = delete;
    ~Watch();

   private:
    Watchdog& watchdog_;
    std::list<std::function<void()>>::iterator entry_;
  };

 private:
  void patrol();

  std::mutex mutex_;
  std::list<std::function<void()>> looks_;
  bool is_patrolling_ = false;
  WorkQueue thread_{"stretto-watchdog", 1, SIZE_MAX};
};

}  // namespace stretto::cuda
