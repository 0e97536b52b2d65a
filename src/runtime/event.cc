#include "runtime/event.h"

namespace stretto {

Error current_error() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {ErrorCode::kResourceExhausted, "Out of memory"};
  } catch (const std::exception& error) {
    return {ErrorCode::kInternal, error.what()};
  }
}

// The thread that was to finish it exists only in the parent.
const Outcome* Event::lost_in_fork() const {
  if (generation_ == process_generation() || is_ready()) return nullptr;
  static const Outcome& lost = *new Outcome(
      Error(ErrorCode::kFailedPrecondition,
            "the array was still being computed when this process was forked; call jax.block_until_ready first"));
  return &lost;
}

const Outcome& Event::wait() {
  if (const Outcome* lost = lost_in_fork()) return *lost;
  if (!is_ready()) {
    std::unique_lock lock(mutex_);
    finished_.wait(lock, [&] { return is_ready(); });
  }
  return outcome_;
}

void Event::on_ready(std::function<void(const Outcome&)> callback) {
  if (const Outcome* lost = lost_in_fork()) return callback(*lost);
  if (!is_ready()) {
    std::lock_guard lock(mutex_);
    if (!is_ready()) return callbacks_.push_back(std::move(callback));
  }
  callback(outcome_);
}

void Event::finish(Outcome outcome) {
  std::vector<std::function<void(const Outcome&)>> callbacks;
  {
    std::lock_guard lock(mutex_);
    outcome_ = std::move(outcome);
    ready_.store(true, std::memory_order_release);
    callbacks.swap(callbacks_);
  }
  finished_.notify_all();
  for (const auto& callback : callbacks) callback(outcome_);
}

}  // namespace stretto
