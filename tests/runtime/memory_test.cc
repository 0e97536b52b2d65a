#include "runtime/memory.h"

#include <cstring>
#include <random>
#include <set>

#include <gtest/gtest.h>
#include <sys/resource.h>

#include "base/error.h"
#include "runtime/memory_pool.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define STRETTO_HEAP_HAS_QUARANTINE
#endif
#endif

namespace stretto {
namespace {

// ASan's heap does not reuse what was just freed.
#if defined(STRETTO_HEAP_HAS_QUARANTINE)
constexpr int64_t kFaultsOfTheHeap = 180;
#else
constexpr int64_t kFaultsOfTheHeap = 0;
#endif

Block written(int64_t bytes) {
  Block block(bytes);
  std::memset(block.data(), 1, bytes);
  return block;
}

int64_t page_faults() {
  rusage usage;
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_minflt;
}

TEST(Memory, BlocksAreAlignedCountedAndStaggered) {
  const int64_t before = memory_stats().bytes_in_use;
  std::vector<Block> blocks;
  std::set<uintptr_t> offsets_in_page;
  int64_t total = 0;
  for (int64_t bytes : {0, 1, 1000, 65535, 1 << 20, 1 << 20, 1 << 20, 1 << 20}) {
    const auto address = reinterpret_cast<uintptr_t>(blocks.emplace_back(written(bytes)).data());
    EXPECT_EQ(address % Block::kAlignment, 0);
    if (bytes == 1 << 20) offsets_in_page.insert(address % 4096);
    total += bytes;
  }
  EXPECT_EQ(offsets_in_page.size(), 4);
  EXPECT_EQ(memory_stats().bytes_in_use, before + total);
  blocks.clear();
  EXPECT_EQ(memory_stats().bytes_in_use, before);
}

TEST(Memory, SteadyStepTakesNoPageFaults) {
  std::vector<Block> state(5);
  auto run_steps = [&](int count) {
    for (int step = 0; step < count; ++step) {
      std::vector<Block> next;
      for (int64_t bytes : {3 << 20, 100'000, 1 << 20, 3 << 20, 700'000}) next.push_back(written(bytes));
      const Block temporaries = written(9 << 20);
      state.swap(next);
    }
  };
  run_steps(10);
  const int64_t before = page_faults();
  run_steps(20);
  EXPECT_LT(page_faults() - before, 20 + kFaultsOfTheHeap);
}

TEST(Memory, CacheStaysNearThePeakWhileSizesChange) {
  Block previous;
  for (int64_t i = 1; i < 300; ++i) {
    previous = Block(i * 300'007 + i % 7 * 1'000'003);
    const MemoryStats stats = memory_stats();
    ASSERT_LE(stats.bytes_in_use + stats.cached_bytes, stats.peak_bytes_in_use * 11 / 10 + (5 << 20));
  }
}

TEST(Memory, RefusesMoreThanTheMachineHas) {
  for (int64_t bytes : {memory_stats().capacity + 1, INT64_MAX}) EXPECT_THROW(Block{bytes}, Error);
}

TEST(MemoryPool, NeverOverlapsNorPassesItsCapacityAndGivesAllBack) {
  constexpr int64_t kCapacity = 64 << 20;
  std::map<std::byte*, Block> segments;
  const auto get = [&](int64_t bytes) {
    Block block(bytes);
    std::byte* start = block.data();
    return segments.emplace(start, std::move(block)).first->first;
  };
  MemoryPool pool({get, [&](std::byte* start) { segments.erase(start); }}, kCapacity);
  std::map<std::byte*, int64_t> live;
  std::mt19937_64 random(1);
  int refusals = 0;
  for (int i = 0; i < 3000; ++i) {
    if (!live.empty() && random() % 5 < 2) {
      pool.release(live.extract(std::next(live.begin(), static_cast<int>(random() % live.size()))).key());
      continue;
    }
    const auto bytes = static_cast<int64_t>(random() % (uint64_t{1} << random() % 25));
    std::byte* memory = pool.allocate(bytes);
    refusals += memory == nullptr;
    if (memory == nullptr) continue;
    const auto [own, is_new] = live.emplace(memory, bytes);
    ASSERT_TRUE(is_new && pool.contains({memory, memory + bytes}));
    ASSERT_TRUE(own == live.begin() || std::prev(own)->first + std::prev(own)->second <= memory);
    ASSERT_TRUE(std::next(own) == live.end() || memory + bytes <= std::next(own)->first);
    ASSERT_LE(pool.stats().bytes_in_use + pool.stats().cached_bytes, kCapacity);
  }
  EXPECT_GT(refusals, 0);
  for (const auto& [memory, bytes] : live) pool.release(memory);
  pool.release(pool.allocate(kCapacity));
  EXPECT_TRUE(pool.trim());
  EXPECT_TRUE(segments.empty());
}

}  // namespace
}  // namespace stretto
