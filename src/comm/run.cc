#include "comm/run.h"

#include <utility>

#include "runtime/core_share.h"
#include "runtime/spin.h"

namespace stretto::comm {
namespace {

// About what it costs to sleep and be woken, several times over.
constexpr auto kSpinTime = std::chrono::microseconds(100);
// After this long, a process checks that its peers are on their way to the same collective.
constexpr auto kPatience = std::chrono::milliseconds(500);

// Only while another device is at work, and none needs this core: one that has yet to wake may be given this very core.
bool is_worth_spinning() {
  const CoreShare* share = CoreShare::current();
  return share != nullptr && CoreShare::cores_held() > share->cores() && !CoreShare::anyone_waits();
}

void work_with_team(Operation& operation) {
  const auto drain = [&](int64_t /*task*/, int /*worker*/) {
    while (operation.work_once()) {
    }
  };
  const CoreShare* share = CoreShare::current();
  if (share == nullptr) return drain(0, 0);
  ThreadPool::shared(share->total()).parallel_for(share->cores(), drain);
}

}  // namespace

std::shared_ptr<Run> Run::create(RunContext context, Switchboard* switchboard) {
  if (switchboard != nullptr) context.id = switchboard->number_run(*context.wiring);
  auto run = std::make_shared<Run>(std::move(context), switchboard);
  run->context_.listener = run;
  if (switchboard != nullptr) switchboard->announce(run->context_.id, run->wiring(), run);
  return run;
}

Run::Run(RunContext context, Switchboard* switchboard)
    : context_(std::move(context)),
      switchboard_(switchboard),
      devices_left_(std::ssize(wiring().local_devices)),
      devices_on_path_(devices_left_),
      path_(wiring().name) {}

std::shared_ptr<Operation> Run::join(const Seat& seat, int64_t occurrence, std::span<void* const> operands,
                                     std::span<void* const> results) {
  std::unique_lock lock(mutex_);
  if (failure_) throw Error(*failure_);
  const auto [entry, is_first] = gatherings_.try_emplace({seat.group->key, occurrence});
  if (is_first) {
    entry->second.operation = std::make_shared<Operation>(context_, *seat.group, occurrence);
    std::erase_if(operations_, [](const auto& operation) { return operation->is_over(); });
    operations_.push_back(entry->second.operation);
  }
  std::shared_ptr<Operation> operation = entry->second.operation;
  if (!operation->seat(seat.rank, operands, results)) return operation;
  stalled_devices_ -= entry->second.sleepers;
  gatherings_.erase(entry);
  Outcome failure;
  const Party& party = operation->party();
  if (wiring().may_diverge && party.crosses_processes() && party.collective != wiring().farewell) {
    failure = path_.begin(*seat.group, operation->milestone.emplace());
  }
  lock.unlock();
  try {
    if (!failure) operation->begin();
  } catch (const std::exception&) {
    failure = current_error();
  }
  if (failure) fail(*failure, false);
  return operation;
}

void Run::attend(Operation& operation) {
  if (operation.is_over()) return;
  operation.add_attendants(1);
  const bool is_local = !operation.party().crosses_processes();
  const auto has_news = [&] { return operation.is_over() || operation.has_work(); };
  while (!operation.is_over()) {
    if (operation.has_work()) {
      work_with_team(operation);
      continue;
    }
    if (work_elsewhere(operation)) continue;
    // Across processes, spinning would take the core from the network's thread.
    if (is_local) spin_until([&] { return has_news() || !is_worth_spinning(); }, kSpinTime);
    if (has_news()) continue;
    note_sleep(operation);
    const CoreShare::Pause pause;
    if (is_local) {
      operation.sleep({});
    } else {
      sleep_until_over(operation);
    }
  }
  operation.add_attendants(-1);
}

// Work that feeds a link does not wait its turn for a core.
void Run::sleep_until_over(Operation& operation) {
  auto limit = wiring().may_diverge ? std::optional(kPatience) : std::nullopt;
  while (!operation.is_over()) {
    if (operation.work_once() || operation.sleep(limit)) continue;
    std::unique_lock lock(mutex_);
    const std::optional<Milestone> milestone = std::exchange(operation.milestone, {});
    lock.unlock();
    if (!milestone) continue;
    for (int64_t peer : operation.party().other_hosts())
      switchboard_->report_wait(context_.id, static_cast<int>(peer), *milestone);
    limit.reset();
  }
}

// Does a grain of the earliest operation that has one.
bool Run::work_elsewhere(const Operation& awaited) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find_if(
      operations_, [&](const auto& other) { return other.get() != &awaited && other->has_work(); });
  const std::shared_ptr<Operation> other = found != operations_.end() ? *found : nullptr;
  lock.unlock();
  return other != nullptr && other->work_once();
}

void Run::note_sleep(const Operation& operation) {
  std::unique_lock lock(mutex_);
  const auto entry =
      std::ranges::find_if(gatherings_, [&](const auto& each) { return each.second.operation.get() == &operation; });
  if (entry == gatherings_.end()) return;
  ++entry->second.sleepers;
  ++stalled_devices_;
  const Outcome stall = find_stall();
  lock.unlock();
  if (stall) fail(*stall, false);
}

Outcome Run::find_stall() const {
  if (failure_ || devices_left_ == 0 || stalled_devices_ < devices_left_) return {};
  const auto entry = std::ranges::find_if(gatherings_, [](const auto& each) { return each.second.sleepers > 0; });
  return Error(ErrorCode::kFailedPrecondition,
               fmt::format("only some of a group's devices reach {}: they took different branches or numbers of trips",
                           describe(*entry->second.operation->party().collective)));
}

void Run::end_path() {
  std::unique_lock lock(mutex_);
  if (--devices_on_path_ > 0 || !wiring().may_diverge || failure_) return;
  Dims counts;
  for (const Neighbour& neighbour : wiring().neighbours) counts.push_back(path_.collectives_with(neighbour.process));
  lock.unlock();
  for (size_t i = 0; i < counts.size(); ++i)
    switchboard_->report_end(context_.id, wiring().neighbours[i].process, counts[i]);
}

void Run::leave() {
  std::unique_lock lock(mutex_);
  --devices_left_;
  const Outcome stall = find_stall();
  lock.unlock();
  if (stall) fail(*stall, false);
}

Outcome Run::failure() {
  for (const Neighbour& neighbour : wiring().neighbours) {
    if (const Outcome loss = switchboard_->loss_of(neighbour.process)) fail(*loss, false);
  }
  const std::lock_guard lock(mutex_);
  return failure_;
}

void Run::peer_waits(int peer, const Milestone& milestone) {
  std::unique_lock lock(mutex_);
  const Outcome parting = path_.peer_waits(peer, milestone);
  lock.unlock();
  if (parting) fail(*parting, false);
}

void Run::peer_ended(int peer, int64_t collectives) {
  std::unique_lock lock(mutex_);
  const Outcome parting = path_.peer_ended(peer, collectives);
  lock.unlock();
  if (parting) fail(*parting, false);
}

void Run::fail(const Error& error, bool names_process) {
  std::unique_lock lock(mutex_);
  if (failure_) return;
  failure_ = error;
  // Under the lock, so that a second failure finds them all failed, and by the first cause.
  for (const auto& operation : operations_) operation->fail(error);
  lock.unlock();
  if (switchboard_ == nullptr) return;
  context_.transport->cancel([id = context_.id](uint64_t tag) { return id.owns(tag); });
  for (const Neighbour& neighbour : wiring().neighbours)
    switchboard_->report_failure(context_.id, neighbour.process, error, names_process);
}

}  // namespace stretto::comm
