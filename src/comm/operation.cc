#include "comm/operation.h"

#include "comm/transport_trace.h"
#include "runtime/core_share.h"

namespace stretto::comm {
namespace {

template <typename Work>
Outcome outcome_of(const Work& work) {
  try {
    work();
    return {};
  } catch (const std::exception&) {
    return current_error();
  }
}

uint64_t first_tag(const Identity& identity, const Group& group, int64_t occurrence) {
  const Shaping& shaping = identity.shaping;
  uint64_t hash = hash_combine(hash_combine(identity.program, identity.collectives), identity.placement);
  for (int64_t value : {shaping.target_dma_bytes, shaping.sparse_reduction_bytes, shaping.max_reduction_shard_bytes,
                        shaping.chunk_bytes, static_cast<int64_t>(group.key), occurrence}) {
    hash = hash_combine(hash + 1, value);
  }
  return hash;
}

std::atomic<int64_t> traced_operations = 0;

}  // namespace

Operation::Operation(RunContext context, const Group& group, int64_t occurrence)
    : context_(std::move(context)),
      group_(group),
      first_tag_(first_tag(context_.wiring->identity, group, occurrence)),
      is_traced_(is_tracing() && context_.wiring->greeting == nullptr),
      serial_(is_traced_ ? ++traced_operations : 0),
      first_start_ns_(is_traced_ ? trace_clock_ns() : 0),
      buffers_(group.party.table() + 1) {}

bool Operation::seat(int64_t rank, std::span<void* const> operands, std::span<void* const> results) {
  int buffer = party().operand(rank, 0);
  for (void* operand : operands) buffers_[buffer++] = static_cast<std::byte*>(operand);
  for (void* result : results) buffers_[buffer++] = static_cast<std::byte*>(result);
  return ++seated_ == party().local_ranks.size();
}

void Operation::begin() {
  if (is_traced_) begin_ns_ = trace_clock_ns();
  const Route& route = group_.route(context_.wiring->identity.shaping);
  table_.resize(route.table_bytes);
  buffers_[party().table()] = table_.data();
  follow(route, true);
}

void Operation::follow(const Route& route, bool is_first) {
  std::vector<int> ready;
  {
    const std::lock_guard lock(mutex_);
    if (is_over_) return;
    route_ = &route;
    unfinished_ = route.tasks.size();
    progress_.clear();
    for (const Task& task : route.tasks) {
      if (task.prerequisites == 0) ready.push_back(static_cast<int>(progress_.size()));
      progress_.push_back({task.prerequisites});
    }
    staging_.clear();
    for (const Route::Staging& staging : route.staging) staging_.push_back({nullptr, staging.users});
    buffers_.resize(route.first_staging_buffer + staging_.size());
    busy_ += std::max(static_cast<int>(ready.size()), 1);
  }
  if (ready.empty()) return finish_route();
  launch(ready, is_first);
}

// The tasks are counted as busy already.
void Operation::launch(const std::vector<int>& tasks, bool is_first) {
  for (int number : tasks) {
    const Task& task = route_->tasks[number];
    bool is_handed_on = false;
    const Outcome failure = outcome_of([&] {
      if (is_over_) return;
      if (task.fills >= 0) {
        auto& buffer = staging_[task.fills].buffer = context_.transport->allocate(route_->staging[task.fills].bytes);
        buffers_[route_->first_staging_buffer + task.fills] = buffer->bytes().data();
      }
      if (is_traced_) progress_[number].start_ns = trace_clock_ns();
      if (task.is_immediate) return run_grain(task, 0);
      task.is_message() ? post(number) : queue(number, is_first);
      is_handed_on = true;
    });
    if (!is_handed_on) finish(number, failure);
  }
}

void Operation::post(int number) {
  const Task& task = route_->tasks[number];
  const std::span data(task.data.address(buffers_), task.bytes);
  const uint64_t tag = context_.id.tag(first_tag_ + task.message);
  Transport::Completion completion = [self = shared_from_this(), number](const std::exception_ptr& failure) {
    self->finish(number, failure ? outcome_of([&] { std::rethrow_exception(failure); }) : Outcome());
  };
  if (task.kind == Task::Kind::kSend) {
    if (is_traced_ && first_send_ns_ == 0) first_send_ns_ = progress_[number].start_ns;
    context_.transport->send(task.peer, tag, data, std::move(completion));
  } else {
    context_.transport->receive(task.peer, tag, data, std::move(completion));
  }
  // A failure meanwhile may have cancelled the run's messages before this one was among them.
  if (has_failed_) context_.transport->cancel([tag](uint64_t other) { return other == tag; });
}

void Operation::queue(int number, bool is_first) {
  std::unique_lock lock(mutex_);
  --busy_;
  changed_.notify_all();
  if (is_over_) return;
  queued_.push_back(number);
  queued_grains_ += route_->tasks[number].grains;
  // The member that began a synchronous collective is about to wait for it.
  if (!is_first || party().collective->get<Collective>().timing != Collective::Timing::kSynchronous) {
    call_transfer_thread(lock);
  }
}

// Work within a process only moves from a kernel's core to another, so it needs one that is idle. Work that feeds a
// link comes first.
void Operation::call_transfer_thread(std::unique_lock<std::mutex>& lock) {
  if (queued_.empty() || attendants_ > 0 || has_transfer_thread_ || is_latency_bound(*party().collective)) return;
  const CoreShare* share = CoreShare::current();
  if (!party().crosses_processes() && share != nullptr && CoreShare::cores_held() >= share->total()) return;
  has_transfer_thread_ = true;
  lock.unlock();
  const Outcome failure = outcome_of([&] {
    context_.transfer_thread->push([self = shared_from_this()] {
      while (true) {
        if (self->work_once()) continue;
        const std::lock_guard lock(self->mutex_);
        self->has_transfer_thread_ = self->has_work();
        if (!self->has_transfer_thread_) return;
      }
    });
  });
  if (failure) report(*failure);
}

void Operation::add_attendants(int count) {
  const std::lock_guard lock(mutex_);
  attendants_ += count;
}

void Operation::run_grain(const Task& task, int grain) const {
  // A whole number of cache lines, so that threads write to none in common.
  constexpr int64_t kGrainElements = 64;
  const FloatModeScope mode(mode_);
  int64_t total = 0;
  for (const Piece& piece : task.pieces) total += piece.elements;
  const int64_t size = round_up(ceil_div(total, task.grains), kGrainElements);
  for (int64_t begin = grain * size; const Piece& piece : task.pieces) {
    if (begin < piece.elements && begin + size > 0) {
      run_piece(piece, std::max<int64_t>(begin, 0), std::min(begin + size, piece.elements), buffers_);
    }
    begin -= piece.elements;
  }
}

bool Operation::work_once() {
  std::unique_lock lock(mutex_);
  if (queued_.empty()) return false;
  const int number = queued_.front();
  const Task& task = route_->tasks[number];
  const int grain = progress_[number].grains_taken++;
  if (grain == 0 && is_traced_) progress_[number].start_ns = trace_clock_ns();
  if (grain + 1 == task.grains) queued_.pop_front();
  --queued_grains_;
  ++busy_;
  lock.unlock();
  if (const Outcome failure = outcome_of([&] { run_grain(task, grain); })) report(*failure);
  lock.lock();
  if (++progress_[number].grains_done == task.grains) {
    lock.unlock();
    finish(number);
  } else if (--busy_ == 0 && is_over_) {
    changed_.notify_all();
  }
  return true;
}

void Operation::finish(int number, const Outcome& failure) {
  if (failure) report(*failure);
  if (is_traced_ && !is_over_) trace(number);
  std::vector<int> ready;
  std::unique_lock lock(mutex_);
  if (is_over_) {
    if (--busy_ == 0) changed_.notify_all();
    return;
  }
  const Task& task = route_->tasks[number];
  for (int staging : task.staging) {
    if (--staging_[staging].users == 0) staging_[staging].buffer.reset();
  }
  for (int successor : task.successors) {
    if (--progress_[successor].prerequisites == 0) ready.push_back(successor);
  }
  const bool was_last = --unfinished_ == 0;
  if (!was_last) busy_ += static_cast<int>(ready.size()) - 1;
  lock.unlock();
  was_last ? finish_route() : launch(ready);
}

// It is counted as busy already.
void Operation::finish_route() {
  const bool has_slices_to_move =
      group_.cargo == Cargo::kData && party().collective->is(Opcode::kRaggedAllToAll) && route_ != &ragged_route_;
  if (has_slices_to_move) {
    const Outcome failure = outcome_of([&] {
      ragged_route_ = route_ragged_slices(party(), context_.wiring->identity.shaping, table_.data());
      follow(ragged_route_, false);
    });
    if (failure) report(*failure);
  } else if (is_traced_) {
    trace_collective(party(), *route_, {context_.wiring->name, serial_, begin_ns_}, first_start_ns_, first_send_ns_);
  }
  const std::lock_guard lock(mutex_);
  --busy_;
  if (!has_slices_to_move) is_over_ = true;
  changed_.notify_all();
}

void Operation::trace(int number) const {
  const Task& task = route_->tasks[number];
  const bool is_outside_arena =
      std::ranges::any_of(task.staging, [&](int staging) { return !staging_[staging].buffer->is_in_arena(); });
  trace_task(party(), task, {context_.wiring->name, serial_, progress_[number].start_ns}, is_outside_arena);
}

bool Operation::sleep(std::optional<std::chrono::milliseconds> limit) {
  const auto has_news = [&] { return is_over_ || has_work(); };
  std::unique_lock lock(mutex_);
  if (limit) return changed_.wait_for(lock, *limit, has_news);
  changed_.wait(lock, has_news);
  return true;
}

void Operation::report(const Error& error) {
  if (const auto listener = context_.listener.lock()) listener->fail(error, false);
  fail(error);
}

void Operation::fail(const Error& error) {
  const std::lock_guard lock(mutex_);
  if (is_over_) return;
  failure_ = error;
  queued_.clear();
  queued_grains_ = 0;
  has_failed_ = is_over_ = true;
  changed_.notify_all();
}

Outcome Operation::settle() {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return busy_ == 0; });
  return failure_;
}

}  // namespace stretto::comm
