#include "cuda/collectives/gpu_member.h"

#include <bit>

#include "cuda/driver/recovery.h"

namespace stretto::cuda {
namespace {

thread_local bool is_in_a_run = false;

}  // namespace

Clique::Clique(const Dims& device_ids) : sorted_ids(device_ids) {
  std::ranges::sort(sorted_ids);
  for (int64_t id : device_ids) ranks.push_back(std::ranges::lower_bound(sorted_ids, id) - sorted_ids.begin());
}

GpuMember::GpuMember(std::shared_ptr<Interconnect> interconnect, std::shared_ptr<const Clique> clique,
                     std::unique_ptr<RollCall> roll_call, bool is_first_run)
    : interconnect_(std::move(interconnect)),
      clique_(std::move(clique)),
      roll_call_(std::move(roll_call)),
      rank_number_(static_cast<int>(clique_->ranks[device()])),
      id_(clique_->sorted_ids[rank_number_]),
      is_first_run_(is_first_run) {
  const std::lock_guard lock(interconnect_->mutex);
  rank_ = &interconnect_->ranks[{clique_->sorted_ids, id_}];
  interconnect_->queues[id_].insert(number_ = interconnect_->members++);
}

GpuMember::~GpuMember() {
  if (watch_) abort({ErrorCode::kCancelled, "a device gave up its run"});
  const std::lock_guard lock(interconnect_->mutex);
  interconnect_->queues[id_].erase(number_);
  interconnect_->member_left.notify_all();
}

bool GpuMember::is_thread_in_a_run() { return is_in_a_run; }

std::unique_ptr<Transfer> GpuMember::start(const Instruction& collective, std::span<void* const> /*operands*/,
                                           std::span<void* const> /*results*/) {
  fail(ErrorCode::kFailedPrecondition, "{} was not compiled for GPUs", describe(collective));
}

void GpuMember::abort(const Error& error) {
  roll_call_->abort(error);
  if (!watch_) return;
  stop_watching();
  rank_->abort();
  quietly(*gpu_, [&] { gpu_->communication().finish(); });
}

void GpuMember::join(Gpu& gpu) {
  gpu_ = &gpu;
  {
    std::unique_lock lock(interconnect_->mutex);
    interconnect_->member_left.wait(lock, [&] { return *interconnect_->queues[id_].begin() == number_; });
  }
  const NcclRank::Id own = rank_->id_on(gpu);
  const std::vector<Greeting> all = greet({own, is_first_run_});
  is_first_run_ = std::ranges::any_of(all, &Greeting::is_first_run);
  watch_.emplace(interconnect_->watchdog, [this] { look(); });
  is_in_a_run = true;
  // They differ once some have aborted theirs.
  if (own == NcclRank::Id{} || std::ranges::count(all, own, &Greeting::id) < std::ssize(all)) connect();
}

std::vector<GpuMember::Greeting> GpuMember::greet(const Greeting& own) {
  std::vector<Greeting> all;
  for (const RollCall::Greeting& words : roll_call_->greet(std::bit_cast<RollCall::Greeting>(own)))
    all.push_back(std::bit_cast<Greeting>(words));
  return all;
}

void GpuMember::connect() {
  rank_->abort();
  gpu_->trim_memory();  // NCCL takes its buffers from the driver, and cannot be asked to try again.
  const NcclRank::Id id = greet({device() == 0 ? NcclRank::new_id(*gpu_) : NcclRank::Id{}})[0].id;
  try {
    rank_->open(*gpu_, id, rank_number_, static_cast<int>(clique_->ranks.size()));
  } catch (const Error&) {
    check();
    throw;
  }
  // NCCL allocates as it connects, which may wait for a GPU that has gone ahead and waits for this one.
  greet({});
  is_first_run_ = true;
}

void GpuMember::exchange(std::vector<NcclRank::Message> messages) {
  for (NcclRank::Message& message : messages) message.peer = static_cast<int>(clique_->ranks[message.peer]);
  try {
    rank_->exchange(gpu_->communication(), messages);
  } catch (const Error&) {
    check();
    throw;
  }
}

void GpuMember::check() {
  if (const Outcome failure = roll_call_->failure()) throw Error(*failure);
}

void GpuMember::finish() {
  rank_->check();
  check();
  stop_watching();
  roll_call_->take_leave();
}

// The run is marked as failed first, so that whoever the abort sets free finds the cause.
void GpuMember::look() noexcept {
  try {
    check();
    rank_->check();
  } catch (const std::exception&) {
    roll_call_->abort(current_error());
    rank_->abort();
  }
}

void GpuMember::stop_watching() noexcept {
  watch_.reset();
  is_in_a_run = false;
}

}  // namespace stretto::cuda
