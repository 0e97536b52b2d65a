#include "runtime/interrupts.h"

#include <cerrno>
#include <condition_variable>
#include <csignal>
#include <mutex>
#include <thread>
#include <vector>

#include <dlfcn.h>
#include <semaphore.h>
#include <unistd.h>

#include "base/cancellation.h"
#include "runtime/process_generation.h"

namespace stretto {
namespace {

using Seconds = std::chrono::duration<double>;
using Handler = void (*)(int);

// A run is ended once it has had this long since the signal, and has taken so many times its program's longest.
constexpr Seconds kGrace(0.3), kLeastPatience(0.1);
constexpr double kPatience = 2;
constexpr Seconds kPollTime(0.02);

std::atomic<const void*> host_library = nullptr;
std::atomic<bool (*)()> host_means_stop = nullptr;
std::atomic<Handler> host_handler = nullptr;
std::atomic<uint64_t> heard = 0;
std::atomic<sem_t*> bell = nullptr;

const void* library_of(const void* code) {
  Dl_info info;
  return dladdr(code, &info) != 0 ? info.dli_fbase : nullptr;
}

void on_interrupt(int number) {
  const int saved = errno;
  ++heard;
  sem_post(bell);
  errno = saved;
  host_handler.load()(number);
}

// The host removes ours whenever it sets a handler, as notebooks do for each cell.
void go_in_front_of_the_host() {
  struct sigaction action = {};
  if (sigaction(SIGINT, nullptr, &action) != 0 || action.sa_handler == on_interrupt) return;
  if ((action.sa_flags & SA_SIGINFO) != 0 || action.sa_handler == SIG_IGN || action.sa_handler == SIG_DFL) return;
  if (library_of(reinterpret_cast<const void*>(action.sa_handler)) != host_library) return;
  host_handler = action.sa_handler;
  action.sa_handler = on_interrupt;
  sigaction(SIGINT, &action, nullptr);
}

bool is_main_thread() {
  thread_local const bool is_main = gettid() == getpid();
  return is_main;
}

}  // namespace

struct InterruptWatcher {
  // Only the main thread calls it.
  void start() {
    if (has_started) return;
    sem_init(&rung, 0, 0);
    bell = &rung;
    std::thread([this] { watch(); }).detach();
    has_started = true;
  }

  [[noreturn]] void watch() {
    pthread_setname_np(pthread_self(), "stretto-ctrl-c");
    while (true) {
      if (cancel_overdue()) {
        std::this_thread::sleep_for(kPollTime);
      } else {
        sem_wait(&rung);
      }
      if (const uint64_t count = heard; count != judged) judge(count);
    }
  }

  void judge(uint64_t count) {
    const std::lock_guard question(asking);
    const auto ask = host_means_stop.load();
    const bool stops = ask != nullptr && ask();
    const std::lock_guard lock(mutex);
    for (InterruptibleRun* run : runs) {
      if (stops && run->count_at_launch_ < count && !run->interrupted_)
        run->interrupted_ = std::chrono::steady_clock::now();
    }
    if (stops) last_stop = count;
    if (stops && main_compiles > 0) Cancellable::cancel_all();
    judged = count;
    has_judged.notify_all();
  }

  // Returns whether others may yet be.
  bool cancel_overdue() {
    const std::lock_guard lock(mutex);
    const InterruptibleRun::Time now = std::chrono::steady_clock::now();
    bool any_left = false;
    for (InterruptibleRun* run : runs) {
      if (!run->interrupted_) continue;
      if (run->overdue_ && now > std::max(*run->overdue_, *run->interrupted_ + kGrace)) run->cancelled_ = true;
      any_left |= !run->cancelled_;
    }
    return any_left;
  }

  sem_t rung;
  bool has_started = false;
  std::atomic<int> main_compiles = 0;
  std::mutex asking, mutex;
  std::condition_variable has_judged;
  std::vector<InterruptibleRun*> runs;
  uint64_t judged = heard, last_stop = 0;  // as counts of those heard
};

namespace {

bool watch_this_thread() {
  if (host_means_stop == nullptr || !is_main_thread()) return false;
  of_this_process<InterruptWatcher>().start();
  go_in_front_of_the_host();
  return true;
}

}  // namespace

void watch_interrupts(const void* host_code, bool (*means_stop)()) {
  const std::lock_guard question(of_this_process<InterruptWatcher>().asking);
  host_library = library_of(host_code);
  host_means_stop = means_stop;
}

uint64_t interrupt_count() { return heard; }

bool repeat_interrupt(uint64_t count_before) {
  const uint64_t count = heard;
  if (count == count_before || !is_main_thread()) return false;
  auto& watcher = of_this_process<InterruptWatcher>();
  std::unique_lock lock(watcher.mutex);
  watcher.has_judged.wait_for(lock, kGrace, [&] { return watcher.judged >= count; });
  if (watcher.last_stop <= count_before) return false;
  host_handler.load()(SIGINT);
  return true;
}

InterruptibleCompile::InterruptibleCompile() : is_watched_(watch_this_thread()) {
  if (is_watched_) ++of_this_process<InterruptWatcher>().main_compiles;
}

InterruptibleCompile::~InterruptibleCompile() {
  if (is_watched_) --of_this_process<InterruptWatcher>().main_compiles;
}

std::shared_ptr<InterruptibleRun> InterruptibleRun::launch(const void* owner) {
  return watch_this_thread() ? std::make_shared<InterruptibleRun>(owner) : nullptr;
}

void InterruptibleRun::cancel_all(const void* owner) {
  auto& watcher = of_this_process<InterruptWatcher>();
  const std::lock_guard lock(watcher.mutex);
  for (InterruptibleRun* run : watcher.runs) {
    if (run->owner_ == owner) run->cancelled_ = true;
  }
}

InterruptibleRun::InterruptibleRun(const void* owner)
    : watcher_(of_this_process<InterruptWatcher>()), owner_(owner), count_at_launch_(heard) {
  const std::lock_guard lock(watcher_.mutex);
  watcher_.runs.push_back(this);
}

InterruptibleRun::~InterruptibleRun() {
  const std::lock_guard lock(watcher_.mutex);
  std::erase(watcher_.runs, this);
}

const std::atomic<bool>* InterruptibleRun::start(double longest_seconds) {
  const std::lock_guard lock(watcher_.mutex);
  overdue_ = std::chrono::steady_clock::now() + std::max(Seconds(kPatience * longest_seconds), kLeastPatience);
  return &cancelled_;
}

}  // namespace stretto
