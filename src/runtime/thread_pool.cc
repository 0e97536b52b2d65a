// Each worker has a share of the tasks in a cache line of its own, which is all that it watches and, until it runs
// out, all that it writes. A job is over when its shares are, whoever did them, so nobody waits for an idle worker.
#include "runtime/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <thread>
#include <utility>
#include <vector>

#include <pthread.h>

#include "base/error.h"
#include "numerics/float_mode.h"
#include "runtime/core_share.h"
#include "runtime/process_generation.h"
#include "runtime/spin.h"

namespace stretto {
namespace {

constexpr auto kSpinTime = std::chrono::microseconds(300);
// A worker gives up stealing after this many empty shares in a row. The caller looks at them all.
constexpr int kEmptySharesToGiveUp = 8;
// Neighbouring lines are fetched in pairs.
constexpr size_t kLinePairBytes = 128;

// A loop within a worker's task stays on that worker.
thread_local bool is_worker = false;

struct TaskRange {
  uint32_t begin = 0;
  uint32_t end = 0;
};

// Takes an eighth of what is left: the owner from the front, and others from the back.
TaskRange claim(std::atomic<uint64_t>& unclaimed, bool from_front) {
  uint64_t seen = unclaimed.load(std::memory_order_relaxed);
  while (true) {
    const auto begin = static_cast<uint32_t>(seen);
    const auto end = static_cast<uint32_t>(seen >> 32);
    if (begin == end) return {};
    const uint32_t count = std::max((end - begin) / 8, 1U);
    const uint64_t rest = from_front ? seen + count : seen - (uint64_t{count} << 32);
    if (unclaimed.compare_exchange_weak(seen, rest, std::memory_order_acquire, std::memory_order_relaxed)) {
      return from_front ? TaskRange{begin, begin + count} : TaskRange{end - count, end};
    }
  }
}

}  // namespace

struct ThreadPool::State {
  struct Job {
    const void* context = nullptr;
    Task task = nullptr;
    FloatMode mode;
  };

  struct alignas(kLinePairBytes) Share {
    std::atomic<uint64_t> unclaimed = 0;  // the end of the range in the high half, its beginning in the low
    std::atomic<uint32_t> unfinished = 0;
    std::atomic<uint32_t> job_number = 0;
    std::atomic<int> shares_in_job = 0;
    Job job;  // may be read only while holding one of the share's tasks
    alignas(kLinePairBytes) std::atomic<uint32_t> asleep = 0;
  };

  explicit State(int threads) : size(threads), shares(threads) {}

  void start_workers(uint32_t generation);
  void stop_workers();
  void publish(const Job& job, int64_t count, int used);
  void wake(int worker);
  void wake_children(int worker, int used);
  bool drain(int owner, int worker);
  void work(int worker);

  const int size;
  std::vector<Share> shares;
  std::atomic<bool> stopping = false;

  // The generation of the caller that holds the pool, or 0. A hold from before a fork is void.
  alignas(kLinePairBytes) std::atomic<uint32_t> held_in = 0;
  uint32_t started_in = 0;
  uint32_t jobs = 0;
  std::vector<pthread_t> workers;
  std::atomic<int> workers_numbered = 0;
  std::atomic<bool> failed = false;
  std::exception_ptr failure;
};

void ThreadPool::State::start_workers(uint32_t generation) {
  started_in = generation;
  shares = std::vector<Share>(size);
  workers.clear();
  workers_numbered = 0;
  failed = false;
  const auto main = [](void* self) -> void* {
    auto& state = *static_cast<State*>(self);
    pthread_setname_np(pthread_self(), "stretto-worker");
    is_worker = true;
    state.work(++state.workers_numbered);
    return nullptr;
  };
  // If the system refuses more threads, the others take their shares.
  for (pthread_t thread; workers.size() + 1 < size && pthread_create(&thread, nullptr, main, this) == 0;) {
    workers.push_back(thread);
  }
}

void ThreadPool::State::stop_workers() {
  if (started_in != process_generation()) return;
  stopping = true;
  for (int worker = 1; worker < size; ++worker) {
    ++shares[worker].job_number;
    wake(worker);
  }
  for (pthread_t thread : workers) pthread_join(thread, nullptr);
}

void ThreadPool::State::publish(const Job& job, int64_t count, int used) {
  ++jobs;
  // Backwards, so that a worker's children have their tasks by the time that it wakes them.
  for (int worker = used; worker-- > 0;) {
    const uint64_t begin = count * worker / used;
    const uint64_t end = count * (worker + 1) / used;
    Share& share = shares[worker];
    share.job = job;
    share.shares_in_job.store(used, std::memory_order_relaxed);
    share.unfinished.store(end - begin, std::memory_order_relaxed);
    share.unclaimed.store(end << 32 | begin, std::memory_order_release);
    share.job_number.store(jobs, std::memory_order_release);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  wake_children(0, used);
}

void ThreadPool::State::wake(int worker) {
  std::atomic<uint32_t>& asleep = shares[worker].asleep;
  if (asleep != 0 && asleep.exchange(0) != 0) asleep.notify_one();
}

// Waking takes a system call for each sleeper, so it spreads down a tree.
void ThreadPool::State::wake_children(int worker, int used) {
  for (int child = 2 * worker + 1; child < std::min(2 * worker + 3, used); ++child) wake(child);
}

// Does the unclaimed tasks of a share. Returns whether there were any.
bool ThreadPool::State::drain(int owner, int worker) {
  Share& share = shares[owner];
  uint32_t done = 0;
  for (TaskRange range; range = claim(share.unclaimed, owner == worker), range.begin != range.end;) {
    const Job job = share.job;
    if (done == 0 && worker != 0) set_float_mode(job.mode);
    try {
      for (int64_t task = range.begin; task < range.end; ++task) job.task(job.context, task, worker);
    } catch (...) {
      if (!failed.exchange(true)) failure = std::current_exception();
    }
    done += range.end - range.begin;
  }
  if (done != 0) share.unfinished.fetch_sub(done, std::memory_order_release);
  return done != 0;
}

void ThreadPool::State::work(int worker) {
  Share& own = shares[worker];
  uint32_t seen = 0;
  const auto has_news = [&] { return own.job_number != seen; };
  while (!stopping) {
    if (!spin_until(has_news, kSpinTime)) {
      own.asleep = 1;
      if (!has_news() && !stopping) own.asleep.wait(1);
      own.asleep = 0;
      continue;
    }
    seen = own.job_number;
    const int used = own.shares_in_job.load(std::memory_order_relaxed);
    wake_children(worker, used);
    for (int step = 0, empty = 0; step < used && empty < kEmptySharesToGiveUp; ++step) {
      empty = drain((worker + step) % used, worker) ? 0 : empty + 1;
    }
  }
}

ThreadPool& ThreadPool::shared(int threads) {
  // Never destroyed, since other threads may still compute while the process exits. No lock, which a fork could
  // leave held.
  struct Entry {
    ThreadPool pool;
    Entry* next;
  };
  static std::atomic<Entry*> head = nullptr;
  threads = std::max(threads, 1);
  while (true) {
    Entry* first = head;
    for (Entry* entry = first; entry != nullptr; entry = entry->next) {
      if (entry->pool.size() == threads) return entry->pool;
    }
    auto* added = new Entry{ThreadPool(threads), first};
    if (!head.compare_exchange_strong(first, added)) delete added;
  }
}

ThreadPool::ThreadPool(int threads) : state_(std::make_unique<State>(std::max(threads, 1))) {}

ThreadPool::~ThreadPool() { state_->stop_workers(); }

int ThreadPool::size() const { return state_->size; }

void ThreadPool::run(int64_t count, const void* context, Task task) {
  STRETTO_CHECK(count <= UINT32_MAX);
  const CoreShare* share = CoreShare::current();
  const bool has_team = share != nullptr && share->team() != nullptr;
  State& state = has_team ? *share->team()->state_ : *state_;
  // Without a team, the caller has its own core and those that no device holds.
  const int others = has_team ? 0 : CoreShare::cores_held() - (share != nullptr ? share->cores() : 0);
  const int used = is_worker ? 1 : static_cast<int>(std::min<int64_t>({count, size(), state.size - others}));
  const uint32_t generation = process_generation();
  if (used <= 1 || state.held_in.exchange(generation, std::memory_order_acquire) == generation) {
    for (int64_t i = 0; i < count; ++i) task(context, i, 0);
    return;
  }
  if (state.started_in != generation) state.start_workers(generation);

  state.publish({context, task, current_float_mode()}, count, used);
  for (int owner = 0; owner < used; ++owner) state.drain(owner, 0);
  for (int owner = 0; owner < used; ++owner) {
    const auto finished = [&] { return state.shares[owner].unfinished.load(std::memory_order_acquire) == 0; };
    while (!spin_until(finished, kSpinTime)) std::this_thread::sleep_for(std::chrono::microseconds(1));
  }

  const std::exception_ptr failure = std::exchange(state.failure, nullptr);
  state.failed.store(false, std::memory_order_relaxed);
  state.held_in.store(0, std::memory_order_release);
  if (failure) std::rethrow_exception(failure);
}

}  // namespace stretto
