#include "cuda/collectives/watchdog.h"

#include <chrono>
#include <thread>

namespace stretto::cuda {
namespace {

constexpr auto kInterval = std::chrono::milliseconds(20);

}  // namespace

Watchdog::Watch::Watch(Watchdog& watchdog, std::function<void()> look) : watchdog_(watchdog) {
  const std::lock_guard lock(watchdog.mutex_);
  if (!watchdog.is_patrolling_) watchdog.thread_.push([&watchdog] { watchdog.patrol(); });
  watchdog.is_patrolling_ = true;
  entry_ = watchdog.looks_.insert(watchdog.looks_.end(), std::move(look));
}

Watchdog::Watch::~Watch() {
  const std::lock_guard lock(watchdog_.mutex_);
  watchdog_.looks_.erase(entry_);
}

void Watchdog::patrol() {
  while (true) {
    std::this_thread::sleep_for(kInterval);
    const std::lock_guard lock(mutex_);
    is_patrolling_ = !looks_.empty();
    if (!is_patrolling_) return;
    for (const auto& look : looks_) look();
  }
}

}  // namespace stretto::cuda
