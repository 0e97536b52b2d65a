#include "comm/switchboard.h"

#include <cstring>

namespace stretto::comm {
namespace {

constexpr uint64_t kNoticeTag = uint64_t{1} << 62;
// For each set of devices. Far more than a queue holds.
constexpr uint64_t kRememberedLaunches = 256;

// Empty if there is none. `a` and `b` are processes, in order.
std::string difference(int a, const Identity& first, std::string_view first_title, int b, const Identity& second,
                       std::string_view second_title) {
  if (first.program != second.program) {
    return fmt::format(
        "they run different programs: process {} runs {} with fingerprint {:016x}, and process {} runs {} "
        "with fingerprint {:016x}",
        a, first_title, first.program, b, second_title, second.program);
  }
  constexpr std::pair<const char*, int64_t Shaping::*> kFlags[] = {
      {"megascale_target_dma_size", &Shaping::target_dma_bytes},
      {"megascale_sparse_reduction_threshold", &Shaping::sparse_reduction_bytes},
      {"megascale_max_reduction_shard_size", &Shaping::max_reduction_shard_bytes},
      {"megascale_chunk_size", &Shaping::chunk_bytes}};
  for (const auto& [flag, member] : kFlags) {
    if (first.shaping.*member == second.shaping.*member) continue;
    return fmt::format("for {}, --{} is {} in process {} and {} in process {}", first_title, flag,
                       first.shaping.*member, a, second.shaping.*member, b);
  }
  if (first.placement != second.placement)
    return fmt::format("they give the devices of {} in different orders", first_title);
  if (first.collectives == second.collectives) return {};
  return fmt::format(
      "they compiled {} to different collectives, or to a different order of them, so their compiler options differ, "
      "or the profiles or tables that those name",
      first_title);
}

ErrorCode checked_code(int32_t code) {
  return code >= static_cast<int>(ErrorCode::kCancelled) && code <= static_cast<int>(ErrorCode::kUnavailable)
             ? static_cast<ErrorCode>(code)
             : ErrorCode::kUnknown;
}

}  // namespace

// A long message keeps both ends: a Python traceback has its cause last. It is never cut within a character.
void Switchboard::Notice::set_text(std::string_view source) {
  std::string kept(source);
  if (kept.size() > sizeof text) {
    const auto boundary = [&](size_t at, int step) {
      while (at > 0 && at < source.size() && (source[at] & 0xc0) == 0x80) at += step;
      return at;
    };
    constexpr size_t kHalf = sizeof text / 2 - 3;
    kept = fmt::format("{} ... {}", source.substr(0, boundary(kHalf, -1)),
                       source.substr(boundary(source.size() - kHalf, 1)));
  }
  kept.copy(text, sizeof text);
}

std::string Switchboard::Notice::get_text() const { return {text, strnlen(text, sizeof text)}; }

void Switchboard::open() {
  for (int peer = 0; peer < transport_.process_count(); ++peer) {
    if (peer != transport_.process()) listen(peer);
  }
}

void Switchboard::close() {
  is_closed_ = true;
  transport_.cancel([](uint64_t tag) { return tag == kNoticeTag; });
}

// A receive may complete at once and ask for the next. The loop keeps a backlog from becoming a recursion.
void Switchboard::listen(int peer) {
  Peer& source = peers_[peer];
  if (source.listens_wanted++ > 0) return;
  do {
    transport_.receive(peer, kNoticeTag, std::as_writable_bytes(std::span(&source.inbox, 1)),
                       [self = shared_from_this(), peer](const std::exception_ptr& failure) {
                         if (self->is_closed_) return;
                         if (failure) return self->note_loss(peer, failure);
                         self->take_in(peer, self->peers_[peer].inbox);
                         self->listen(peer);
                       });
  } while (--source.listens_wanted > 0);
}

// Runs are not told: a peer may leave as soon as it has all that it needs of them.
void Switchboard::note_loss(int peer, const std::exception_ptr& failure) {
  try {
    std::rethrow_exception(failure);
  } catch (const std::exception&) {
    const std::lock_guard lock(mutex_);
    peers_[peer].loss = current_error();
  }
}

Outcome Switchboard::loss_of(int peer) {
  const std::lock_guard lock(mutex_);
  return peers_[peer].loss;
}

void Switchboard::post(int peer, const Notice& notice) {
  static_assert(std::has_unique_object_representations_v<Notice>, "padding would be sent uninitialised");
  const auto kept = std::make_shared<const Notice>(notice);
  transport_.send(peer, kNoticeTag, std::as_bytes(std::span(kept.get(), 1)), [kept](const std::exception_ptr&) {});
}

RunId Switchboard::number_run(const Wiring& wiring) {
  const std::lock_guard lock(mutex_);
  return {wiring.device_set, counts_[wiring.device_set]++};
}

void Switchboard::announce(RunId id, const Wiring& wiring, const std::shared_ptr<RunListener>& listener) {
  Notice notice{.id = id, .identity = wiring.identity};
  notice.set_text(wiring.title);
  for (const Neighbour& neighbour : wiring.neighbours) {
    notice.value = neighbour.device_mask;
    post(neighbour.process, notice);
  }

  Actions actions;
  std::unique_lock lock(mutex_);
  if (disorder_) actions.emplace_back([listener, error = *disorder_] { listener->fail(error, false); });
  const RunId forgotten{id.device_set, id.number - kRememberedLaunches};
  launches_.erase(forgotten);
  const Launch& launch = launches_[id] = {wiring.identity, wiring.title, listener};
  for (const Neighbour& neighbour : wiring.neighbours) peers_[neighbour.process].unheard[id] = wiring.device_mask;
  for (int number = 0; number < std::ssize(peers_); ++number) {
    Peer& peer = peers_[number];
    peer.unheard.erase(forgotten);
    const auto [first, last] = peer.early.equal_range(id);
    for (auto entry = first; entry != last; ++entry) act_on(number, entry->second, launch, actions);
    peer.early.erase(first, last);
    if (!peer.unheard.contains(id)) continue;
    for (const auto& [unused, theirs] : peer.early) check_order(number, id, theirs, actions);
  }
  lock.unlock();
  for (const auto& action : actions) action();
}

void Switchboard::take_in(int peer, const Notice& notice) {
  Actions actions;
  std::unique_lock lock(mutex_);
  if (const auto launch = launches_.find(notice.id); launch != launches_.end()) {
    act_on(peer, notice, launch->second, actions);
  } else if (notice.id.number + 1 >= counts_[notice.id.device_set]) {
    peers_[peer].early.emplace(notice.id, notice);
    for (const auto& [own, mask] : peers_[peer].unheard) check_order(peer, own, notice, actions);
  }
  lock.unlock();
  for (const auto& action : actions) action();
}

void Switchboard::act_on(int peer, const Notice& notice, const Launch& launch, Actions& actions) {
  peers_[peer].unheard.erase(notice.id);
  const int own = transport_.process();
  if (notice.kind == Notice::Kind::kLaunch) {
    const std::string title = notice.get_text();
    const std::string cause = own < peer ? difference(own, launch.identity, launch.title, peer, notice.identity, title)
                                         : difference(peer, notice.identity, title, own, launch.identity, launch.title);
    if (cause.empty()) return;
    const Error error(ErrorCode::kFailedPrecondition,
                      fmt::format("processes {} and {} disagree: {}", std::min(own, peer), std::max(own, peer), cause));
    actions.emplace_back([this, peer, error, id = notice.id, weak = launch.listener] {
      if (const auto listener = weak.lock()) listener->fail(error, true);
      // The run here may be over, or may not count that peer among its neighbours.
      report_failure(id, peer, error, true);
    });
  } else if (notice.kind == Notice::Kind::kFailure) {
    actions.emplace_back(
        [this, id = notice.id, error = Error(checked_code(notice.code), notice.get_text()), weak = launch.listener] {
          if (const auto listener = weak.lock()) listener->fail(error, true);
          // Drops what the peer sent before it knew.
          transport_.cancel([id](uint64_t tag) { return id.owns(tag); });
        });
  } else if (notice.kind == Notice::Kind::kWait) {
    actions.emplace_back([peer, milestone = notice.milestone, weak = launch.listener] {
      if (const auto listener = weak.lock()) listener->peer_waits(peer, milestone);
    });
  } else if (notice.kind == Notice::Kind::kEnd) {
    actions.emplace_back([peer, count = static_cast<int64_t>(notice.value), weak = launch.listener] {
      if (const auto listener = weak.lock()) listener->peer_ended(peer, count);
    });
  }
}

// Each has launched a run that the other has not, and a device here would have to take both first.
void Switchboard::check_order(int peer, RunId own, const Notice& theirs, Actions& actions) {
  if (theirs.kind != Notice::Kind::kLaunch || theirs.id.device_set == own.device_set) return;
  if ((peers_[peer].unheard.at(own) & theirs.value) == 0) return;
  const Launch& launch = launches_.at(own);
  disorder_ =
      Error(ErrorCode::kFailedPrecondition,
            fmt::format("processes {} and {} disagree: they run different programs: the first launched {} where "
                        "the second launched {} on other devices; all must launch in the same order",
                        transport_.process(), peer, launch.title, theirs.get_text()));
  actions.emplace_back([this, peer, error = *disorder_, id = theirs.id, weak = launch.listener] {
    if (const auto listener = weak.lock()) listener->fail(error, true);
    report_failure(id, peer, error, true);
  });
}

void Switchboard::report_failure(RunId id, int peer, const Error& error, bool names_process) {
  Notice notice{Notice::Kind::kFailure, static_cast<int32_t>(error.code()), id};
  notice.set_text(names_process ? error.what() : fmt::format("in process {}: {}", transport_.process(), error.what()));
  post(peer, notice);
}

void Switchboard::report_wait(RunId id, int peer, const Milestone& milestone) {
  post(peer, {.kind = Notice::Kind::kWait, .id = id, .milestone = milestone});
}

void Switchboard::report_end(RunId id, int peer, int64_t collectives) {
  post(peer, {.kind = Notice::Kind::kEnd, .id = id, .value = static_cast<uint64_t>(collectives)});
}

}  // namespace stretto::comm
