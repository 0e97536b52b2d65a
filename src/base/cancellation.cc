#include "base/cancellation.h"

#include <atomic>
#include <chrono>
#include <future>
#include <system_error>
#include <thread>

#include <pthread.h>

#include "base/error.h"

namespace stretto {
namespace {

std::atomic<uint64_t> cancellations = 0;
std::atomic<bool> is_exiting = false;
std::atomic<int> under_way = 0;
std::atomic<int> generators = 0;  // the threads of `run_abandonably`
thread_local const Cancellable* own = nullptr;

}  // namespace

Cancellable::Cancellable() : cancellations_(cancellations), outer_(own) {
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { under_way = generators = 0; });
  own = this;
  ++under_way;
}

Cancellable::~Cancellable() {
  own = outer_;
  --under_way;
}

void Cancellable::cancel_all() { ++cancellations; }

void Cancellable::cancel_for_exit() {
  is_exiting = true;
  // A compile may be stuck on another process. A generator always ends, and would crash once LLVM's globals were gone.
  for (int waited = 0; generators > 0 || (under_way > 0 && waited < 5000); ++waited)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

const Cancellable* Cancellable::current() { return own; }

void Cancellable::check() const {
  // python/stretto/_jax_private.py knows this message.
  if (cancellations != cancellations_ || is_exiting) fail(ErrorCode::kCancelled, "the compile was interrupted");
}

std::string run_abandonably(const Cancellable* work, std::function<std::string()> generate) {
  if (work == nullptr) return generate();
  work->check();
  auto task = std::make_shared<std::packaged_task<std::string()>>(std::move(generate));
  std::future<std::string> result = task->get_future();
  std::thread thread;
  ++generators;
  try {
    thread = std::thread([task]() mutable {
      pthread_setname_np(pthread_self(), "stretto-codegen");
      (*task)();
      task.reset();
      --generators;
    });
  } catch (const std::system_error&) {
    --generators;
    (*task)();
    return result.get();
  }
  try {
    while (result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) work->check();
  } catch (...) {
    thread.detach();
    throw;
  }
  thread.join();
  return result.get();
}

}  // namespace stretto
