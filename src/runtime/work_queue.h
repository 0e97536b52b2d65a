#pragma once

#include <atomic>
#include <functional>
#include <string>

namespace stretto {

// Threads that start jobs in the order given, and sleep when there are none. They are made as they are needed. The
// child of a fork starts with no threads and no jobs.
class WorkQueue {
 public:
  WorkQueue(std::string name, size_t threads, size_t capacity);
  // Finishes the jobs.
  ~WorkQueue();

  // Waits while `capacity` jobs have not started. A job must not throw.
  void push(std::function<void()> job);
  // The two halves of that, for a caller that must not wait while it pushes. Jobs may then exceed the capacity.
  void wait_for_room();
  void push_at_once(std::function<void()> job);

 private:
  struct State;
  State& state();
  void work(State& state) const;

  const std::string name_;
  const size_t thread_limit_, capacity_;
  std::atomic<State*> state_;
};

}  // namespace stretto
