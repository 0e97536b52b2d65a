#include "cuda/collectives/collective_set.h"

#include "comm/ragged_moves.h"
#include "cuda/collectives/collective_kernel.h"
#include "cuda/collectives/gpu_member.h"
#include "cuda/collectives/recipe_text.h"

namespace stretto::cuda {

struct CollectiveSet::State {
  struct Entry {
    Occasion occasion;
    int64_t scratch_bytes = 0;
  };

  explicit State(const KernelSet& kernels) : kernels(kernels) {}

  const KernelSet& kernels;
  std::unordered_map<const Instruction*, Entry> entries;
  std::vector<const Instruction*> order;
  Computation fusions;
  std::map<CollectiveKernel, int> plans;
  // If devices may part ways, or stop to call the host, none queues a collective until its group has come to it.
  // NCCL would otherwise take one collective's data for another's, or hold up a GPU that the host then needs.
  bool holds_roll_calls = false;
};

namespace {

using State = CollectiveSet::State;

int64_t first_member(const Instruction& collective) {
  const std::vector<Dims>& groups = *collective.get<Collective>().groups;
  return groups.empty() ? 0 : groups[0][0];
}

class Surveyor {
 public:
  Surveyor(State& state, const Module& module, const FusionNotes& notes, const Flags& flags, const Target& target,
           KernelSet& kernels)
      : state_(state), module_(module), notes_(notes), flags_(flags), target_(target), kernels_(kernels) {}

  void visit(const Computation& computation, bool depends_on_data) {
    for (const auto& instruction : computation.instructions()) {
      if (is_collective(instruction->opcode)) {
        add(*instruction);
        state_.holds_roll_calls |= depends_on_data;
      }
      state_.holds_roll_calls |=
          instruction->is(Opcode::kCustomCall) || instruction->is(Opcode::kSend) || instruction->is(Opcode::kRecv);
      const bool is_counted = instruction->is(Opcode::kWhile) && notes_.trip_counts.contains(&instruction->body(1));
      for (const auto& body : instruction->bodies) visit(*body, depends_on_data || !is_counted);
    }
  }

 private:
  void add(const Instruction& collective) {
    const Occasion occasion(collective, module_.distribution, comm::Shaping::of(flags_));
    const Recipe recipe = recipe_of(occasion, first_member(collective));
    state_.entries.emplace(&collective, State::Entry{occasion, recipe.scratch_bytes});
    state_.order.push_back(&collective);
    for (const Recipe::Step& step : recipe.steps) {
      const auto* launch = std::get_if<Recipe::Launch>(&step);
      if (launch == nullptr || state_.plans.contains(launch->kernel)) continue;
      std::optional<FusionPlan> plan = plan_fusion(fusion_of(launch->kernel, state_.fusions), {}, target_);
      STRETTO_CHECK(plan && plan->temporary_bytes.empty());
      state_.plans[launch->kernel] = kernels_.add(*std::move(plan), name_of(collective.opcode));
    }
  }

  State& state_;
  const Module& module_;
  const FusionNotes& notes_;
  const Flags& flags_;
  const Target& target_;
  KernelSet& kernels_;
};

class GpuCommunicator final : public Communicator {
 public:
  GpuCommunicator(const State& set, GpuMember& member, Gpu& gpu, const LoadedKernels& kernels)
      : set_(set),
        member_(member),
        kernels_(kernels),
        compute_(gpu.compute()),
        communication_(gpu.communication()),
        operands_ready_(gpu) {
    member.join(gpu);
  }

  int64_t device() const override { return member_.device(); }

  std::unique_ptr<Transfer> start(const Instruction& collective, std::span<void* const> operands,
                                  std::span<void* const> results) override {
    const Occasion& occasion = set_.entries.at(&collective).occasion;
    arrays_.clear();
    for (std::span<void* const> list : {operands, results}) {
      for (void* array : list) arrays_.push_back(static_cast<std::byte*>(array));
    }
    STRETTO_CHECK(std::ssize(results) == collective.shape.result_count() + 1);
    if (set_.holds_roll_calls) member_.meet(collective);
    compute_.mark(operands_ready_);
    communication_.wait_for(operands_ready_);
    queue(recipe_of(occasion, device()));
    if (collective.is(Opcode::kRaggedAllToAll)) queue_ragged_slices(occasion);
    // A first run loads libraries and instantiates graphs, which may wait for this GPU under the driver's locks. Its
    // exchange would never end if a peer needed those to queue its own.
    if (member_.is_first_run()) member_.meet(collective);
    auto transfer = std::make_unique<GpuTransfer>(*this);
    communication_.mark(transfer->end->marker);
    return transfer;
  }

  void abort(const Error& error) override { member_.abort(error); }

  void settle() override {
    if (const std::shared_ptr<End> end = std::exchange(last_awaited_, nullptr)) end->marker.wait();
    member_.check();
  }

  void finish() override {
    settle();
    member_.finish();
  }

 private:
  // Transfers end in the order in which they were started.
  struct End {
    int64_t number;
    Marker marker;
  };

  class GpuTransfer final : public Transfer {
   public:
    explicit GpuTransfer(GpuCommunicator& owner)
        : end(std::make_shared<End>(End{owner.transfers_++, Marker(owner.compute_.gpu())})), owner_(owner) {}
    ~GpuTransfer() override {
      if (end != nullptr) owner_.abort({ErrorCode::kCancelled, "a device gave up a collective"});
    }

    void wait() override {
      if (end == nullptr) return;
      owner_.compute_.wait_for(end->marker);
      if (owner_.last_awaited_ == nullptr || owner_.last_awaited_->number < end->number) owner_.last_awaited_ = end;
      end = nullptr;
    }

    std::shared_ptr<End> end;  // until it is waited for

   private:
    GpuCommunicator& owner_;
  };

  std::byte* address_of(const Place& place) const { return arrays_[place.array] + place.offset; }

  void queue(const Recipe& recipe) {
    for (const Recipe::Step& step : recipe.steps) std::visit([&](const auto& kind) { queue_step(kind); }, step);
  }

  void queue_step(const Recipe::Launch& launch) {
    kernels_.queue(communication_, set_.plans.at(launch.kernel),
                   std::array{address_of(launch.from), address_of(launch.to)});
  }
  void queue_step(const Recipe::Copy& copy) {
    communication_.copy(address_of(copy.to), address_of(copy.from), copy.bytes);
  }
  void queue_step(const Recipe::Zero& zero) { communication_.fill(address_of(zero.to), 0, zero.words); }
  void queue_step(const Recipe::Exchange& exchange) {
    std::vector<NcclRank::Message> messages;
    messages.reserve(exchange.size());
    for (const auto& [peer, is_sent, place, bytes] : exchange)
      messages.push_back({static_cast<int>(peer), is_sent, address_of(place), bytes});
    member_.exchange(std::move(messages));
  }

  // NCCL takes sizes from the host, which must therefore wait for the table.
  void queue_ragged_slices(const Occasion& occasion) {
    std::vector<std::byte> table(comm::ragged_table_bytes(occasion.collective));
    communication_.download(table.data(), arrays_.back(), std::ssize(table));
    member_.check();
    queue(recipe_of_ragged_slices(occasion, device(), table.data()));
  }

  const State& set_;
  GpuMember& member_;
  const LoadedKernels& kernels_;
  Stream &compute_, &communication_;
  Marker operands_ready_;
  std::vector<std::byte*> arrays_;  // of the collective in hand
  int64_t transfers_ = 0;
  std::shared_ptr<End> last_awaited_;  // unless the host has seen it reached
};

}  // namespace

CollectiveSet::CollectiveSet(const Module& module, const FusionNotes& notes, const Flags& flags, const Target& target,
                             KernelSet& kernels)
    : state_(std::make_unique<State>(kernels)) {
  Surveyor(*state_, module, notes, flags, target, kernels).visit(*module.entry, false);
}

CollectiveSet::~CollectiveSet() = default;

bool CollectiveSet::empty() const { return state_->entries.empty(); }

int64_t CollectiveSet::scratch_bytes(const Instruction& collective) const {
  return state_->entries.at(&collective).scratch_bytes;
}

std::string CollectiveSet::describe() const {
  const auto launches_of = [&](const CollectiveKernel& kernel) {
    return state_->kernels.describe(state_->plans.at(kernel));
  };
  std::string text;
  for (const Instruction* collective : state_->order) {
    const int64_t device = first_member(*collective);
    text += fmt::format("{} {}, as device {} queues it{}:\n", name_of(collective->opcode), collective->name, device,
                        state_->holds_roll_calls ? " after a roll call" : "");
    text += to_string(recipe_of(state_->entries.at(collective).occasion, device), launches_of);
  }
  return text;
}

std::unique_ptr<Communicator> CollectiveSet::serve(Communicator& member, Gpu& gpu, const LoadedKernels& kernels) const {
  auto* on_gpu = dynamic_cast<GpuMember*>(&member);
  STRETTO_CHECK(on_gpu != nullptr);
  return std::make_unique<GpuCommunicator>(*state_, *on_gpu, gpu, kernels);
}

}  // namespace stretto::cuda
