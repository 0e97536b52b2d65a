#include "cuda/test_gpu/driver/scheduler.h"

#include <algorithm>
#include <cstdio>
#include <utility>

#include "base/error.h"
#include "numerics/float_mode.h"

namespace stretto::test_gpu {

uint64_t Clock::tick(size_t queue) {
  if (counts_.size() <= queue) counts_.resize(queue + 1);
  return ++counts_[queue];
}

void Clock::join(const Clock& other) {
  counts_.resize(std::max(counts_.size(), other.counts_.size()));
  for (size_t i = 0; i < other.counts_.size(); ++i) counts_[i] = std::max(counts_[i], other.counts_[i]);
}

bool Clock::covers(const Clock& other) const {
  for (size_t i = 0; i < other.counts_.size(); ++i) {
    if ((*this)[i] < other.counts_[i]) return false;
  }
  return true;
}

const std::byte* Operation::read(const void* address, int64_t bytes) {
  return reach(gpu_, reinterpret_cast<uint64_t>(address), bytes, false);
}

std::byte* Operation::write(void* address, int64_t bytes) {
  return reach(gpu_, reinterpret_cast<uint64_t>(address), bytes, true);
}

std::byte* Operation::reach(int gpu, uint64_t address, uint64_t bytes, bool writes) {
  if (bytes == 0) return nullptr;
  std::byte* data = memory.reach(gpu, address, bytes);
  footprint.add(address, bytes, writes);
  return data;
}

Scheduler::Scheduler(std::mutex& mutex, const Memory& memory, const Settings& settings)
    : mutex_(mutex),
      memory_(memory),
      patience_seconds_(settings.patience),
      random_(settings.seed),
      host_seconds_(settings.count) {}

size_t Scheduler::open_queue(int gpu) {
  auto spare = std::ranges::find_if(queues_, [&](const Queue& it) { return !it.is_open && known_.covers(it.clock); });
  if (spare == queues_.end()) spare = queues_.emplace(spare);
  spare->gpu = gpu;
  spare->is_open = true;
  spare->seconds = 0;
  return spare - queues_.begin();
}

void Scheduler::add(size_t number, std::string name, Work work) {
  Queue& queue = queues_[number];
  Operation& operation = queue.waiting.emplace_back(memory_, queue.gpu, std::move(name), std::move(work));
  queue.clock.join(known_);
  operation.after = queue.clock;
  operation.seconds = host_seconds_[queue.gpu];
  queue.clock.tick(number);
  changed_.notify_all();
}

std::shared_ptr<const Moment> Scheduler::mark(size_t queue) {
  const auto moment = std::make_shared<Moment>();
  add(queue, "an event", [moment](Turn& turn) {
    moment->seconds = turn.seconds;
    return true;
  });
  *moment = {queues_[queue].clock, queues_[queue].gpu};
  return moment;
}

void Scheduler::wait_in(size_t queue, const std::shared_ptr<const Moment>& moment) {
  queues_[queue].clock.join(moment->clock);
  add(queue, "a wait for an event", [moment](Turn& turn) {
    turn.seconds = std::max(turn.seconds, moment->seconds);
    return true;
  });
}

void Scheduler::wait_for(const Moment& moment) {
  run_until(moment.clock);
  if (fault_.empty()) learn(moment);
}

bool Scheduler::poll(const Moment& moment) {
  if (is_known(moment)) return true;
  if (random_() % 4 != 0) return false;
  while (!done_.covers(moment.clock)) {
    if (!fault_.empty() || !run_one(moment.clock)) return false;
  }
  learn(moment);
  return true;
}

void Scheduler::drain(int gpu) {
  Clock all;
  for (const Queue& queue : queues_) {
    if (queue.gpu == gpu) all.join(queue.clock);
  }
  run_until(all);
}

std::string Scheduler::unawaited_user(uint64_t address, uint64_t bytes) const {
  for (size_t i = 0; i < queues_.size(); ++i) {
    for (const Finished& finished : queues_[i].history) {
      if (finished.number > known_[i] && finished.footprint.touches(address, bytes)) return finished.name;
    }
  }
  return "";
}

void Scheduler::set_fault(const std::string& fault) {
  if (!fault_.empty()) return;
  fault_ = fault;
  std::fprintf(stderr, "test GPU: %s\n", fault.c_str());
  changed_.notify_all();
}

std::string Scheduler::take_fault() {
  if (fault_.empty()) return "";
  for (Queue& queue : queues_) {
    queue.waiting.clear();
    queue.history.clear();
    done_.join(queue.clock);
  }
  known_ = done_;
  return std::exchange(fault_, "");
}

void Scheduler::run_until(const Clock& goal) {
  using namespace std::chrono;
  auto last_progress = steady_clock::now();
  for (uint64_t seen = operations_done_; fault_.empty() && !done_.covers(goal);) {
    // Other processes give no signal.
    if (!run_one(goal)) changed_.wait_for(mutex_, 2ms);
    if (std::exchange(seen, operations_done_) != operations_done_) last_progress = steady_clock::now();
    if (steady_clock::now() - last_progress < seconds(patience_seconds_)) continue;
    std::string stuck = "deadlock:";
    for (const Queue& queue : queues_) {
      if (!queue.waiting.empty()) stuck += fmt::format(" GPU {} is at {};", queue.gpu, queue.waiting.front().name);
    }
    set_fault(stuck);
  }
}

// Work that the goal does not need runs only if the rest is held up, as when a collective waits for a peer.
bool Scheduler::run_one(const Clock& goal) {
  std::vector<size_t> ready;
  for (size_t i = 0; i < queues_.size(); ++i) {
    if (!queues_[i].waiting.empty() && done_.covers(queues_[i].waiting.front().after)) ready.push_back(i);
  }
  std::ranges::shuffle(ready, random_);
  std::ranges::partition(ready, [&](size_t i) { return done_[i] < goal[i]; });
  return std::ranges::any_of(ready, [&](size_t i) { return try_first(i); });
}

bool Scheduler::try_first(size_t number) {
  Queue& queue = queues_[number];
  Operation& operation = queue.waiting.front();
  operation.seconds = std::max(operation.seconds, queue.seconds);
  try {
    const FloatModeScope mode(Subnormals::kKeep);
    if (!operation.work(operation)) return false;
    require_order(number, operation);
  } catch (const std::exception& error) {
    set_fault(fmt::format("{} on GPU {}: {}", operation.name, queue.gpu, error.what()));
    return true;
  }
  queue.seconds = operation.seconds;
  const uint64_t count = done_.tick(number);
  if (!operation.footprint.is_empty())
    queue.history.push_back({count, std::move(operation.name), std::move(operation.footprint)});
  queue.waiting.pop_front();
  ++operations_done_;
  changed_.notify_all();
  return true;
}

void Scheduler::require_order(size_t queue, const Operation& operation) const {
  for (size_t i = 0; i < queues_.size(); ++i) {
    const std::deque<Finished>& history = queues_[i].history;
    for (auto other = history.rbegin(); other != history.rend() && other->number > operation.after[i]; ++other) {
      const std::optional<uint64_t> address = operation.footprint.conflict_with(other->footprint);
      if (!address) continue;
      fail(ErrorCode::kInternal,
           "an event is missing: nothing orders it, on stream {}, with {} on stream {} of GPU {}, and one writes "
           "{:#x} while the other uses it",
           queue, other->name, i, queues_[i].gpu, *address);
    }
  }
}

void Scheduler::learn(const Moment& moment) {
  known_.join(moment.clock);
  host_seconds_[moment.gpu] = std::max(host_seconds_[moment.gpu], moment.seconds);
  for (size_t i = 0; i < queues_.size(); ++i) {
    uint64_t before_all = known_[i];
    for (const Queue& other : queues_) {
      if (!other.waiting.empty()) before_all = std::min(before_all, other.waiting.front().after[i]);
    }
    std::deque<Finished>& history = queues_[i].history;
    while (!history.empty() && history.front().number <= before_all) history.pop_front();
  }
}

}  // namespace stretto::test_gpu
