// Runs the work of all streams, as late as CUDA allows: nothing runs until the host waits for it, and then only what
// the host waits for, in a seeded order. Vector clocks hold what CUDA promises about order, so two operations that
// use the same byte with nothing to order them are a fault, whichever happens to run first.
#pragma once

#include <condition_variable>
#include <deque>
#include <memory>
#include <mutex>
#include <random>
#include <vector>

#include "cuda/test_gpu/driver/footprint.h"
#include "cuda/test_gpu/driver/memory.h"
#include "cuda/test_gpu/driver/settings.h"
#include "cuda/test_gpu/work.h"

namespace stretto::test_gpu {

// For each queue, how many of its operations lie before some point.
class Clock {
 public:
  uint64_t operator[](size_t queue) const { return queue < counts_.size() ? counts_[queue] : 0; }
  uint64_t tick(size_t queue);
  void join(const Clock& other);
  bool covers(const Clock& other) const;

 private:
  std::vector<uint64_t> counts_;
};

// A point in a queue. It has its time once the queue has reached it.
struct Moment {
  Clock clock;
  int gpu = 0;
  double seconds = 0;
};

// The driver's own operations see more of their turn than a library's do.
class Operation final : public Turn {
 public:
  Operation(const Memory& memory, int gpu, std::string name, Work work)
      : memory(memory), name(std::move(name)), work(std::move(work)), gpu_(gpu) {}

  int gpu() const override { return gpu_; }
  const std::byte* read(const void* address, int64_t bytes) override;
  std::byte* write(void* address, int64_t bytes) override;
  std::byte* reach(int gpu, uint64_t address, uint64_t bytes, bool writes);

  const Memory& memory;
  std::string name;
  Work work;
  Clock after;
  Footprint footprint;

 private:
  int gpu_;
};

// Its caller holds the mutex, which a wait gives up while other threads must act.
class Scheduler {
 public:
  Scheduler(std::mutex& mutex, const Memory& memory, const Settings& settings);

  size_t open_queue(int gpu);
  void close_queue(size_t queue) { queues_[queue].is_open = false; }

  void add(size_t number, std::string name, Work work);
  std::shared_ptr<const Moment> mark(size_t queue);
  void wait_in(size_t queue, const std::shared_ptr<const Moment>& moment);

  // After these have succeeded, the host knows of the moment, and all that it queues comes later.
  void wait_for(const Moment& moment);
  bool poll(const Moment& moment);
  bool is_known(const Moment& moment) const { return known_.covers(moment.clock); }

  // As the driver may do of itself. It orders nothing, but can deadlock.
  void drain(int gpu);
  // An operation that has used the bytes, and that the host has not waited for; or nothing.
  std::string unawaited_user(uint64_t address, uint64_t bytes) const;

  // The first fault ends all work.
  void set_fault(const std::string& fault);
  const std::string& fault() const { return fault_; }
  std::string take_fault();

 private:
  struct Finished {
    uint64_t number = 0;
    std::string name;
    Footprint footprint;
  };
  struct Queue {
    int gpu = 0;
    bool is_open = false;
    Clock clock;
    double seconds = 0;
    std::deque<Operation> waiting;
    std::deque<Finished> history;  // of those that something to come may be unordered with
  };

  void run_until(const Clock& goal);
  bool run_one(const Clock& goal);
  bool try_first(size_t number);
  void require_order(size_t queue, const Operation& operation) const;
  void learn(const Moment& moment);

  std::mutex& mutex_;
  const Memory& memory_;
  const int64_t patience_seconds_;
  std::mt19937_64 random_;
  std::condition_variable_any changed_;
  std::deque<Queue> queues_;
  Clock done_, known_;
  uint64_t operations_done_ = 0;
  std::vector<double> host_seconds_;  // for each GPU, the latest time that the host has waited for
  std::string fault_;
};

}  // namespace stretto::test_gpu
