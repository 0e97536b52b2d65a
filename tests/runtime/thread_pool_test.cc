#include "runtime/thread_pool.h"

#include <atomic>
#include <cfenv>
#include <filesystem>
#include <fstream>
#include <thread>

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

namespace stretto {
namespace {

bool runs_each_task_once(ThreadPool& pool, int count) {
  std::vector<int> runs(count);
  std::vector<std::atomic<bool>> in_use(pool.size());
  pool.parallel_for(count, [&](int64_t task, int worker) {
    runs[task] += in_use.at(worker).exchange(true) ? 100 : 1;
    in_use[worker] = false;
  });
  return runs == std::vector<int>(count, 1);
}

// Has every thread of the pool call `visit`, since no task ends before all have begun.
template <typename Visit>
void on_every_thread(ThreadPool& pool, const Visit& visit) {
  std::atomic<int> begun = 0;
  pool.parallel_for(pool.size(), [&](int64_t, int) {
    visit();
    for (++begun; begun < pool.size();) std::this_thread::yield();
  });
}

TEST(ThreadPool, RunsEachTaskOnce) {
  for (int threads : {1, 2, 7, 20}) {
    ThreadPool pool(threads);
    for (int count = 0; count < 3000; count += 1 + count / 16) ASSERT_TRUE(runs_each_task_once(pool, count));
  }
}

TEST(ThreadPool, WakesSleepersInTheCallersMode) {
  ThreadPool pool(6);
  for (int mode : {FE_UPWARD, FE_TONEAREST}) {
    std::fesetround(mode);
    on_every_thread(pool, [&] {
      const volatile float tiny = 1e-30F;
      EXPECT_EQ(1 + tiny > 1, mode == FE_UPWARD);
    });
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

TEST(ThreadPool, ServesNestedAndConcurrentCallers) {
  ThreadPool& pool = ThreadPool::shared(3);
  const auto call = [&] { pool.parallel_for(200, [&](int64_t, int) { EXPECT_TRUE(runs_each_task_once(pool, 9)); }); };
  const std::jthread other(call);
  call();
}

TEST(ThreadPool, RethrowsAndCarriesOn) {
  ThreadPool pool(3);
  const auto fail_some = [](int64_t task, int) {
    if (task % 7 == 3) throw std::runtime_error("failed");
  };
  EXPECT_THROW(pool.parallel_for(100, fail_some), std::runtime_error);
  EXPECT_TRUE(runs_each_task_once(pool, 100));
}

TEST(ThreadPool, HasWorkersAfterFork) {
  ThreadPool& pool = ThreadPool::shared(3);
  ASSERT_TRUE(runs_each_task_once(pool, 100));
  const pid_t child = fork();
  if (child == 0) {
    alarm(60);
    on_every_thread(pool, [] {});
    _exit(runs_each_task_once(pool, 100) ? 0 : 1);
  }
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

TEST(AvailableCores, ReadsBothVersionsOfQuota) {
  const std::filesystem::path root = testing::TempDir() + "cgroups" + std::to_string(getpid());
  const auto put = [&](const char* name, const char* text) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text;
  };
  const auto quota = [&](const char* membership) {
    put("membership", membership);
    return cgroup_quota(root / "membership", root);
  };
  put("a/cpu.max", "250000 100000\n");
  put("a/b/cpu.max", "max 100000\n");
  put("cpu/cpu.cfs_quota_us", "500000\n");
  put("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(quota("0::/a/b\n"), 3);
  EXPECT_EQ(quota("0::/\n"), std::nullopt);
  EXPECT_EQ(quota("5:cpuset:/a\n"), std::nullopt);
  EXPECT_EQ(quota("5:cpuset:/a\n4:cpu,cpuacct:/docker/unseen\n"), 5);
  std::filesystem::remove_all(root);
}

}  // namespace
}  // namespace stretto
