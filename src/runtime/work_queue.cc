#include "runtime/work_queue.h"

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <thread>
#include <vector>

#include <pthread.h>

#include "runtime/process_generation.h"

namespace stretto {

struct WorkQueue::State {
  const uint32_t generation = process_generation();
  std::mutex mutex;
  std::condition_variable has_job, has_room;
  std::deque<std::function<void()>> jobs;
  std::vector<std::thread> threads;
  bool closing = false;
};

WorkQueue::WorkQueue(std::string name, size_t threads, size_t capacity)
    : name_(std::move(name)), thread_limit_(threads), capacity_(capacity), state_(new State) {}

WorkQueue::~WorkQueue() {
  const std::unique_ptr<State> own(&state());
  {
    std::lock_guard lock(own->mutex);
    own->closing = true;
  }
  own->has_job.notify_all();
  for (std::thread& thread : own->threads) thread.join();
}

// A parent's state is abandoned: threads that no longer exist may hold its lock and wait on its conditions.
WorkQueue::State& WorkQueue::state() {
  State* seen = state_;
  if (seen->generation == process_generation()) return *seen;
  auto fresh = std::make_unique<State>();
  return state_.compare_exchange_strong(seen, fresh.get()) ? *fresh.release() : *seen;
}

void WorkQueue::push(std::function<void()> job) {
  wait_for_room();
  push_at_once(std::move(job));
}

void WorkQueue::wait_for_room() {
  State& own = state();
  std::unique_lock lock(own.mutex);
  own.has_room.wait(lock, [&] { return own.jobs.size() < capacity_; });
}

void WorkQueue::push_at_once(std::function<void()> job) {
  State& own = state();
  {
    const std::lock_guard lock(own.mutex);
    if (own.threads.size() < thread_limit_) own.threads.emplace_back([this, &own] { work(own); });
    own.jobs.push_back(std::move(job));
  }
  own.has_job.notify_one();
}

void WorkQueue::work(State& state) const {
  pthread_setname_np(pthread_self(), name_.c_str());
  while (true) {
    std::unique_lock lock(state.mutex);
    state.has_job.wait(lock, [&] { return !state.jobs.empty() || state.closing; });
    if (state.jobs.empty()) return;
    std::function<void()> job = std::move(state.jobs.front());
    state.jobs.pop_front();
    // Waking a blocked caller for each free place would have it interrupt every job.
    const bool half_empty = state.jobs.size() <= capacity_ / 2;
    lock.unlock();
    if (half_empty) state.has_room.notify_all();
    job();
  }
}

}  // namespace stretto
