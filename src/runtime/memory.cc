#include "runtime/memory.h"

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <map>
#include <mutex>
#include <set>
#include <thread>

#include <pthread.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/integers.h"

namespace stretto {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int64_t kLargeBytes = 64 << 10;  // smaller blocks come from malloc
constexpr int64_t kHugePageBytes = 2 << 20;
constexpr int64_t kStaggerBytes = 4096;
constexpr int64_t kSpareBytes = 4 << 20;     // may be cached however little has been in use
constexpr int64_t kCheckedBytes = 64 << 20;  // larger mappings are compared with what the system has free
constexpr auto kIdleTime = std::chrono::seconds(5);

// The number after `label` in a system file, or `otherwise`.
int64_t number_in(const std::string& path, std::string_view label, int64_t otherwise) {
  try {
    std::string text = read_file(path);
    size_t found = text.find(label);
    if (found == std::string::npos) return otherwise;
    const char* start = text.c_str() + found + label.size();
    char* end = nullptr;
    int64_t number = std::strtoll(start, &end, 10);
    return end == start ? otherwise : number;
  } catch (const Error&) {
    return otherwise;
  }
}

// The least limit of this process's cgroup and those above it.
int64_t cgroup_limit() {
  int64_t limit = number_in("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", INT64_MAX);
  std::string group = "/";
  try {
    std::string groups = read_file("/proc/self/cgroup");
    if (groups.starts_with("0::/")) group = groups.substr(3, groups.find('\n') - 3) + "/";
  } catch (const Error&) {
    return limit;
  }
  for (size_t end = 0; end != std::string::npos; end = group.find('/', end + 1)) {
    limit = std::min(limit, number_in("/sys/fs/cgroup" + group.substr(0, end) + "/memory.max", "", INT64_MAX));
  }
  return limit;
}

int64_t capacity() {
  static const int64_t bytes = [] {
    struct sysinfo info = {};
    if (sysinfo(&info) != 0) return cgroup_limit();
    return std::min(static_cast<int64_t>((info.totalram + info.totalswap) * info.mem_unit), cgroup_limit());
  }();
  return bytes;
}

int64_t system_free_bytes() {
  return 1024 *
         (number_in("/proc/meminfo", "MemAvailable:", capacity() / 1024) + number_in("/proc/meminfo", "SwapFree:", 0));
}

[[noreturn]] void fail_to_allocate(int64_t bytes, int64_t free_bytes) {
  constexpr double kGib = 1 << 30;
  fail(ErrorCode::kResourceExhausted, "Out of memory allocating {} bytes ({:.1f} GiB): only {:.1f} GiB are free", bytes,
       static_cast<double>(bytes) / kGib, static_cast<double>(free_bytes) / kGib);
}

// Starts on a huge page if it can hold one. Null if the system refuses.
std::byte* map_pages(int64_t bytes) {
  const int64_t slack = bytes >= kHugePageBytes ? kHugePageBytes : 0;
  void* mapped = mmap(nullptr, bytes + slack, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) return nullptr;
  auto* start = static_cast<std::byte*>(mapped);
  if (slack == 0) return start;
  const auto head = static_cast<int64_t>(-reinterpret_cast<uintptr_t>(start) % kHugePageBytes);
  if (head > 0) munmap(start, head);
  munmap(start + head + bytes, slack - head);
  madvise(start + head, bytes, MADV_HUGEPAGE);
  return start + head;
}

// Runs of pages. Freed ones merge with their neighbours, and the best fit is split, so any size can reuse any other.
class PageCache {
 public:
  // Never destroyed, since blocks may be freed while the process exits.
  static PageCache& instance() {
    static auto* cache = new PageCache;
    return *cache;
  }

  std::byte* take(int64_t bytes) {
    std::lock_guard lock(mutex_);
    std::byte* start = reuse(bytes);
    if (start == nullptr) start = grow(bytes);
    taken_ += bytes;
    peak_ = std::max(peak_, taken_);
    return start;
  }

  void give_back(std::byte* start, int64_t bytes) {
    std::lock_guard lock(mutex_);
    taken_ -= bytes;
    if (auto next = runs_.find(start + bytes); next != runs_.end()) bytes += remove(next);
    if (auto after = runs_.lower_bound(start); after != runs_.begin()) {
      auto previous = std::prev(after);
      if (previous->first + previous->second.bytes == start) {
        start = previous->first;
        bytes += remove(previous);
      }
    }
    insert(start, {bytes, Clock::now()});
    if (cached_ > kSpareBytes && !reaping_) start_reaping();
  }

  int64_t cached_bytes() {
    std::lock_guard lock(mutex_);
    return cached_;
  }

 private:
  // A fork's child has neither the reaper nor any other thread that might hold the lock.
  PageCache() {
    pthread_atfork([] { instance().mutex_.lock(); }, [] { instance().mutex_.unlock(); },
                   [] {
                     instance().reaping_ = false;
                     instance().mutex_.unlock();
                   });
  }

  struct Run {
    int64_t bytes;
    Clock::time_point freed;
  };
  using Runs = std::map<std::byte*, Run>;

  void insert(std::byte* start, Run run) {
    runs_.emplace(start, run);
    by_size_.emplace(run.bytes, start);
    cached_ += run.bytes;
  }

  int64_t remove(Runs::iterator run) {
    const int64_t bytes = run->second.bytes;
    by_size_.erase({bytes, run->first});
    runs_.erase(run);
    cached_ -= bytes;
    return bytes;
  }

  void unmap(Runs::iterator run) {
    munmap(run->first, run->second.bytes);
    remove(run);
  }

  std::byte* reuse(int64_t bytes) {
    auto fit = by_size_.lower_bound({bytes, nullptr});
    if (fit == by_size_.end()) return nullptr;
    std::byte* start = fit->second;
    auto found = runs_.find(start);
    const Run run = found->second;
    remove(found);
    if (run.bytes > bytes) insert(start + bytes, {run.bytes - bytes, run.freed});
    return start;
  }

  // Unmaps the runs that have been idle longest until at most `bytes` are cached.
  void shrink_to(int64_t bytes) {
    if (cached_ <= bytes) return;
    std::multimap<Clock::time_point, Runs::iterator> by_age;
    for (auto run = runs_.begin(); run != runs_.end(); ++run) by_age.emplace(run->second.freed, run);
    for (auto oldest = by_age.begin(); cached_ > bytes; ++oldest) unmap(oldest->second);
  }

  std::byte* grow(int64_t bytes) {
    const int64_t needed = taken_ + bytes;
    if (needed > capacity()) fail_to_allocate(bytes, capacity() - taken_);
    // A sixteenth more than the peak absorbs the fragments of a repeating pattern.
    const int64_t peak = std::max(peak_, needed);
    shrink_to(std::min(peak + peak / 16 + kSpareBytes, capacity()) - needed);
    if (bytes >= kCheckedBytes && bytes > system_free_bytes()) {
      shrink_to(0);
      if (int64_t free_bytes = system_free_bytes(); bytes > free_bytes) fail_to_allocate(bytes, free_bytes);
    }
    std::byte* start = map_pages(bytes);
    if (start == nullptr) fail(ErrorCode::kResourceExhausted, "Out of memory: the system refused {} bytes", bytes);
    return start;
  }

  void start_reaping() {
    try {
      std::thread([this] {
        do std::this_thread::sleep_for(kIdleTime);
        while (reap());
      }).detach();
      reaping_ = true;
    } catch (const std::system_error&) {
      shrink_to(kSpareBytes);
    }
  }

  // Unmaps idle runs. Returns whether enough is left to look again.
  bool reap() {
    std::lock_guard lock(mutex_);
    const Clock::time_point limit = Clock::now() - kIdleTime;
    for (auto run = runs_.begin(); run != runs_.end();) {
      auto current = run++;
      if (current->second.freed < limit) unmap(current);
    }
    if (runs_.empty()) peak_ = taken_;
    reaping_ = cached_ > kSpareBytes;
    return reaping_;
  }

  std::mutex mutex_;
  Runs runs_;
  std::set<std::pair<int64_t, std::byte*>> by_size_;
  int64_t taken_ = 0, cached_ = 0, peak_ = 0;
  bool reaping_ = false;
};

int64_t mapped_size(int64_t bytes) {
  static const int64_t page_bytes = sysconf(_SC_PAGESIZE);
  return round_up(bytes + kStaggerBytes, page_bytes);
}

std::atomic<int64_t> bytes_in_use, peak_bytes_in_use, allocations, largest_allocation;

void raise_to(std::atomic<int64_t>& most, int64_t value) {
  int64_t seen = most.load(std::memory_order_relaxed);
  while (seen < value && !most.compare_exchange_weak(seen, value, std::memory_order_relaxed)) {
  }
}

}  // namespace

Block::Block(int64_t bytes) : size_(bytes) {
  check_capacity(bytes);
  const int64_t number = allocations.fetch_add(1, std::memory_order_relaxed);
  if (bytes < kLargeBytes) {
    // Aligning by hand keeps to malloc's per-thread cache, which aligned_alloc passes by.
    start_ = static_cast<std::byte*>(std::malloc(bytes + 2 * kAlignment));
    if (start_ == nullptr) fail_to_allocate(bytes, 0);
    data_ = start_ + -reinterpret_cast<uintptr_t>(start_) % kAlignment;
  } else {
    // Arrays at one offset in their pages would compete for the same cache sets.
    start_ = PageCache::instance().take(mapped_size(bytes));
    data_ = start_ + number * 23 * kAlignment % kStaggerBytes;
  }
  raise_to(peak_bytes_in_use, bytes_in_use.fetch_add(bytes, std::memory_order_relaxed) + bytes);
  raise_to(largest_allocation, bytes);
}

void Block::release() noexcept {
  bytes_in_use.fetch_sub(size_, std::memory_order_relaxed);
  if (size_ < kLargeBytes) {
    std::free(start_);
  } else {
    PageCache::instance().give_back(start_, mapped_size(size_));
  }
}

MemoryStats memory_stats() {
  return {bytes_in_use, peak_bytes_in_use, allocations, largest_allocation, PageCache::instance().cached_bytes(),
          capacity()};
}

void check_capacity(int64_t bytes) {
  if (bytes < 0 || bytes > capacity()) fail_to_allocate(bytes, capacity() - bytes_in_use);
}

}  // namespace stretto
