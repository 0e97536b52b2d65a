#include "runtime/work_queue.h"

#include <pthread.h>

namespace stretto {

WorkQueue::~WorkQueue() {
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
  }
  has_job_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WorkQueue::push(std::function<void()> job) {
  {
    std::unique_lock lock(mutex_);
    has_room_.wait(lock, [&] { return jobs_.size() < capacity_; });
    if (threads_.size() < thread_limit_) threads_.emplace_back([this] { work(); });
    jobs_.push_back(std::move(job));
  }
  has_job_.notify_one();
}

void WorkQueue::work() {
  pthread_setname_np(pthread_self(), name_.c_str());
  while (true) {
    std::unique_lock lock(mutex_);
    has_job_.wait(lock, [&] { return !jobs_.empty() || closing_; });
    if (jobs_.empty()) return;
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    // Waking a blocked caller for each free place would have it interrupt every job.
    const bool half_empty = jobs_.size() <= capacity_ / 2;
    lock.unlock();
    if (half_empty) has_room_.notify_all();
    job();
  }
}

}  // namespace stretto
