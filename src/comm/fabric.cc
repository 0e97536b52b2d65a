#include "comm/fabric.h"

#include <cstring>

#include "base/log.h"
#include "comm/obligation.h"
#include "comm/roll_call.h"
#include "comm/run.h"

namespace stretto {

// The thread ends before the transport does, since it posts messages.
struct Fabric::State {
  explicit State(std::shared_ptr<Transport> link) : transport(std::move(link)) {}
  ~State() {
    if (switchboard != nullptr) switchboard->close();
  }

  std::shared_ptr<Transport> transport;
  std::shared_ptr<comm::Switchboard> switchboard;
  WorkQueue transfer_thread{"stretto-transfer", 1, SIZE_MAX};
};

namespace comm {
namespace {

// One device's part in a collective. In a permute it has two: as a source and as a target.
class MemberTransfer final : public Transfer {
 public:
  explicit MemberTransfer(std::shared_ptr<Run> run) : run_(std::move(run)) {}
  ~MemberTransfer() override {
    for (const auto& operation : operations_) {
      if (!operation->is_over()) run_->fail({ErrorCode::kCancelled, "a device gave up a collective"}, false);
      operation->settle();
    }
  }

  void join(const std::vector<Seat>& seats, int64_t occurrence, std::span<void* const> operands,
            std::span<void* const> results) {
    operations_.reserve(seats.size());
    for (const Seat& seat : seats) operations_.push_back(run_->join(seat, occurrence, operands, results));
  }

  void wait() override {
    for (const auto& operation : operations_) {
      run_->attend(*operation);
      if (const Outcome failure = operation->settle()) throw Error(*failure);
    }
    operations_.clear();
  }

 private:
  std::shared_ptr<Run> run_;
  std::vector<std::shared_ptr<Operation>> operations_;
};

class Member final : public RollCall {
 public:
  Member(std::shared_ptr<Fabric::State> fabric, std::shared_ptr<Run> run, size_t local_number)
      : fabric_(std::move(fabric)),
        run_(std::move(run)),
        local_number_(local_number),
        occurrences_(run_->wiring().sites.size()) {
    if (run_->wiring().crosses_processes) obligation_.emplace();
  }
  ~Member() override {
    if (!has_ended_path_) run_->end_path();
    run_->leave();
  }

  int64_t device() const override { return run_->wiring().local_devices[local_number_]; }

  std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                  std::span<void* const> results) override {
    const auto receives = [&](const Seat& seat) {
      return !collective.is(Opcode::kCollectivePermute) || seat.rank == 1;
    };
    if (std::ranges::none_of(run_->wiring().sites.at(&collective).seats[local_number_], receives)) {
      for (int i = 0; i < collective.shape.result_count(); ++i)
        std::fill_n(static_cast<std::byte*>(results[i]), collective.shape.result(i).bytes(), std::byte{});
    }
    return join(collective, operands, results);
  }

  void abort(const Error& error) override { run_->fail(error, false); }

  std::vector<Greeting> greet(Greeting own) override {
    const Instruction& greeting = *run_->wiring().greeting;
    std::vector<Greeting> all(greeting.get<Collective>().group_size());
    void *operand = own.data(), *result = all.data();
    join(greeting, {&operand, 1}, {&result, 1})->wait();
    return all;
  }

  void meet(const Instruction& collective) override { join(collective, {}, {})->wait(); }

  void take_leave() override {
    if (!run_->wiring().crosses_processes) return;
    has_ended_path_ = true;
    run_->end_path();
    meet(*run_->wiring().farewell);
  }

  Outcome failure() override { return run_->failure(); }

 private:
  std::unique_ptr<Transfer> join(const Instruction& collective, std::span<void* const> operands,
                                 std::span<void* const> results) {
    const Site& site = run_->wiring().sites.at(&collective);
    auto transfer = std::make_unique<MemberTransfer>(run_);
    transfer->join(site.seats[local_number_], occurrences_[site.number]++, operands, results);
    return transfer;
  }

  const std::shared_ptr<Fabric::State> fabric_;  // keeps what the run points to
  const std::shared_ptr<Run> run_;
  const size_t local_number_;
  Dims occurrences_;  // by site
  bool has_ended_path_ = false;
  std::optional<Obligation> obligation_;
};

class WiredEnsemble final : public Ensemble {
 public:
  WiredEnsemble(std::shared_ptr<Fabric::State> fabric, std::shared_ptr<const Wiring> wiring)
      : fabric_(std::move(fabric)), wiring_(std::move(wiring)) {}

  bool communicates() const override { return !wiring_->sites.empty(); }
  bool crosses_processes() const override { return wiring_->crosses_processes; }

  std::vector<std::unique_ptr<Communicator>> begin_run() const override {
    const auto run = Run::create({wiring_, fabric_->transport.get(), &fabric_->transfer_thread},
                                 crosses_processes() ? fabric_->switchboard.get() : nullptr);
    std::vector<std::unique_ptr<Communicator>> members;
    members.reserve(wiring_->local_devices.size());
    for (size_t i = 0; i < wiring_->local_devices.size(); ++i)
      members.push_back(std::make_unique<Member>(fabric_, run, i));
    return members;
  }

 private:
  const std::shared_ptr<Fabric::State> fabric_;
  const std::shared_ptr<const Wiring> wiring_;
};

}  // namespace
}  // namespace comm

Fabric::Fabric(std::shared_ptr<Transport> transport) : state_(std::make_shared<State>(std::move(transport))) {
  if (state_->transport == nullptr) return;
  state_->switchboard = std::make_shared<comm::Switchboard>(*state_->transport);
  state_->switchboard->open();
}

const std::shared_ptr<Transport>& Fabric::transport() const { return state_->transport; }

std::shared_ptr<const Ensemble> Fabric::connect(const Module& module, const Placement& placement, uint64_t fingerprint,
                                                const Flags& flags) const {
  return wire(module, placement, fingerprint, flags, Cargo::kData);
}

std::shared_ptr<const Ensemble> Fabric::wire(const Module& module, const Placement& placement, uint64_t fingerprint,
                                             const Flags& flags, Cargo cargo) const {
  const Transport* transport = state_->transport.get();
  for (int64_t process : placement.processes) {
    if (process >= 0 && process < (transport != nullptr ? transport->process_count() : 1)) continue;
    fail(ErrorCode::kFailedPrecondition, "{} has a device in process {}, which is not in this job", module.name,
         process);
  }
  auto wiring = std::make_shared<const comm::Wiring>(module, placement, transport != nullptr ? transport->process() : 0,
                                                     fingerprint, comm::Shaping::of(flags), cargo);
  if (wiring->crosses_processes && flags.max_reduction_shard_bytes <= flags.sparse_reduction_bytes) {
    warn(
        "--megascale_max_reduction_shard_size={} should be far larger than --megascale_sparse_reduction_threshold={}; "
        "shards are kept within the first",
        flags.max_reduction_shard_bytes, flags.sparse_reduction_bytes);
  }
  return std::make_shared<comm::WiredEnsemble>(state_, std::move(wiring));
}

}  // namespace stretto
