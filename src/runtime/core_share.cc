#include "runtime/core_share.h"

#include <condition_variable>
#include <deque>
#include <mutex>

#include "runtime/process_generation.h"

namespace stretto {
namespace {

struct Request {
  const CoreShare& share;
  std::condition_variable wake;
  bool is_granted = false;
};

struct Cores {
  std::mutex mutex;
  std::deque<Request*> requests;
  // Written under the mutex.
  std::atomic<int> held = 0;
  std::atomic<bool> anyone_waits = false;

  bool has_room_for(const CoreShare& share) const { return held + share.cores() <= share.total(); }
};

thread_local CoreShare* own_share = nullptr;

}  // namespace

CoreShare::CoreShare(int cores, int total, ThreadPool* team) : cores_(cores), total_(total), team_(team) { acquire(); }

CoreShare::~CoreShare() { release(); }

void CoreShare::acquire() {
  auto& cores = of_this_process<Cores>();
  own_share = this;
  std::unique_lock lock(cores.mutex);
  if (cores.requests.empty() && cores.has_room_for(*this)) {
    cores.held += cores_;
    return;
  }
  Request request{*this};
  cores.requests.push_back(&request);
  cores.anyone_waits = true;
  request.wake.wait(lock, [&] { return request.is_granted; });
}

void CoreShare::release() {
  auto& cores = of_this_process<Cores>();
  own_share = nullptr;
  const std::lock_guard lock(cores.mutex);
  cores.held -= cores_;
  for (; !cores.requests.empty() && cores.has_room_for(cores.requests.front()->share); cores.requests.pop_front()) {
    Request& request = *cores.requests.front();
    cores.held += request.share.cores();
    request.is_granted = true;
    request.wake.notify_one();
  }
  cores.anyone_waits = !cores.requests.empty();
}

CoreShare::Pause::Pause() : share_(own_share) {
  if (share_ != nullptr) share_->release();
}

CoreShare::Pause::~Pause() {
  if (share_ != nullptr) share_->acquire();
}

const CoreShare* CoreShare::current() { return own_share; }
int CoreShare::cores_held() { return of_this_process<Cores>().held.load(std::memory_order_relaxed); }
bool CoreShare::anyone_waits() { return of_this_process<Cores>().anyone_waits.load(std::memory_order_relaxed); }

}  // namespace stretto
