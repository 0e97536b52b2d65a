#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace stretto {

// Threads that start jobs in the order given, and sleep when there are none. They are made as they are needed.
class WorkQueue {
 public:
  WorkQueue(std::string name, size_t threads, size_t capacity)
      : name_(std::move(name)), thread_limit_(threads), capacity_(capacity) {}
  // Finishes the jobs.
  ~WorkQueue();

  // Waits while `capacity` jobs have not started. A job must not throw.
  void push(std::function<void()> job);

 private:
  void work();

  const std::string name_;
  const size_t thread_limit_, capacity_;
  std::mutex mutex_;
  std::condition_variable has_job_, has_room_;
  std::deque<std::function<void()>> jobs_;
  std::vector<std::thread> threads_;
  bool closing_ = false;
};

}  // namespace stretto
