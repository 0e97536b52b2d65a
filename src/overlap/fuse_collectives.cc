#include "overlap/fuse_collectives.h"

#include <unordered_map>

#include "base/error.h"
#include "base/text.h"
#include "ir/operation_counts.h"
#include "overlap/fused_step.h"
#include "overlap/regions.h"
#include "passes/patterns.h"

namespace stretto::overlap {
namespace {

using enum Opcode;

constexpr int64_t kUsualChunks = 4;
// The search leaves smaller collectives whole.
constexpr int64_t kLeastTriedBytes = 512 << 10;
// In a longer program it has one answer for all collectives.
constexpr int64_t kMostInstructionsForDetail = 2000;

struct FusedStep {
  Region region;
  Dims bounds;
  int number = 0;
};

bool computes(const Instruction& instruction) {
  return is_contraction(instruction) || instruction.is(kReduce) || is_elementwise(instruction.opcode);
}

// What a region offers the collective that it was grown from.
struct Merit {
  bool is_demanded = false;  // by a flag
  double flops = 0;          // of its contractions
  bool is_contiguous = true;

  auto operator<=>(const Merit&) const = default;
};

Merit merit_of(const Region& region, const Computation& computation, const Instruction& collective,
               const Flags& flags) {
  Merit merit;
  for (const auto& [id, cuts] : region.members) {
    const Instruction& member = *computation.instructions()[id];
    if (is_contraction(member)) merit.flops += count_operations(member).flops;
    merit.is_contiguous &= cuts.back().outer == 1 && (!is_collective(member.opcode) || cuts[0].outer == 1);
    if (collective.is(kAllGather)) {
      merit.is_demanded |= flags.fuse_all_gather == true && id > collective.id && computes(member);
      merit.is_demanded |= flags.fuse_all_gather_widely == true && is_wide_partner(member);
    } else if (collective.is(kAllReduce)) {
      merit.is_demanded |= flags.fuse_all_reduce == true && id < collective.id && computes(member);
    }
  }
  return merit;
}

// Replaces each member of a step by its chunks, and joins those for whatever else reads it.
void cut_into_chunks(Computation& computation, const std::vector<FusedStep>& steps) {
  std::unordered_map<const Instruction*, std::pair<const FusedStep*, const Cuts*>> members;
  for (const FusedStep& step : steps) {
    for (const auto& [id, cuts] : step.region.members) members[computation.instructions()[id].get()] = {&step, &cuts};
  }
  std::map<std::tuple<Value, Cut, Dims>, Values> known;
  replace_instructions(computation, [&](Builder& builder, const Instruction& member) -> Replacement {
    const auto found = members.find(&member);
    if (found == members.end()) return std::nullopt;
    const Dims& bounds = found->second.first->bounds;
    const Cuts& cuts = *found->second.second;
    std::vector<Values> operands(bounds.size() - 1);
    for (size_t i = 0; i < member.operands.size(); ++i) {
      Values& parts = known[{member.operands[i], cuts[i], bounds}];
      if (parts.empty()) parts = split_into_chunks(builder, member.operands[i], cuts[i], bounds);
      for (size_t chunk = 0; chunk < parts.size(); ++chunk) operands[chunk].push_back(parts[chunk]);
    }
    Values chunks;
    for (size_t chunk = 0; chunk < operands.size(); ++chunk) {
      Instruction copy = member.with_operands(operands[chunk]);
      copy.shape.dims = chunk_dims(member.shape.dims, cuts.back(), bounds[chunk + 1] - bounds[chunk]);
      if (auto* collective = std::get_if<Collective>(&copy.attributes))
        collective->timing = Collective::Timing::kAsynchronous;
      Origin origin = member.origin ? *member.origin : Origin();
      origin.op_name += fmt::format("{}{}{}/chunk_{}_of_{}", origin.op_name.empty() ? "" : "/", kFusedStepPrefix,
                                    found->second.first->number, chunk + 1, operands.size());
      copy.origin = std::make_shared<const Origin>(std::move(origin));
      chunks.push_back(computation.add(std::move(copy)));
    }
    Value whole = join_chunks(builder, chunks, cuts.back());
    known[{whole, cuts.back(), bounds}] = std::move(chunks);
    return Values{whole};
  });
}

class CollectiveFuser {
 public:
  CollectiveFuser(Policy& policy, bool asks_for_each) : policy_(policy), asks_for_each_(asks_for_each) {}

  void run(Computation& computation) {
    if (std::ranges::none_of(computation.instructions(), [](const auto& one) { return is_collective(one->opcode); }))
      return;
    RegionFinder finder(computation, policy_);
    std::vector<FusedStep> steps;
    for (const auto& instruction : computation.instructions()) {
      if (!is_collective(instruction->opcode)) continue;
      ++collectives_seen_;
      if (finder.is_claimed(instruction->id) || !may_be_fused(*instruction, policy_)) continue;
      std::optional<FusedStep> step = plan_step(finder, computation, *instruction);
      if (!step) continue;
      finder.claim(step->region);
      note(*step, computation);
      steps.push_back(std::move(*step));
    }
    if (!steps.empty()) cut_into_chunks(computation, steps);
  }

 private:
  // 0 leaves them whole.
  int64_t chunks_of_all() {
    if (!chunks_of_all_) chunks_of_all_ = policy_.ask({"chunks of a collective", {kUsualChunks, 2, 8}});
    return *chunks_of_all_;
  }

  std::optional<FusedStep> plan_step(const RegionFinder& finder, const Computation& computation,
                                     const Instruction& collective) {
    const Flags& flags = policy_.flags;
    const bool may_be_demanded = collective.is(kAllGather)
                                     ? flags.fuse_all_gather == true || flags.fuse_all_gather_widely == true
                                     : collective.is(kAllReduce) && flags.fuse_all_reduce == true;
    const bool is_large = std::max(collective.shape.bytes(), collective.operands[0]->shape.bytes()) >= kLeastTriedBytes;
    const bool is_open = is_large && !has_flag_on_size(collective, flags);
    const int64_t usual = is_open ? chunks_of_all() : 0;
    if (!may_be_demanded && usual == 0 && !(is_open && asks_for_each_)) return std::nullopt;

    const int64_t chunks = usual > 0 ? usual : kUsualChunks;
    std::optional<Region> best;
    Merit best_merit;
    for (int64_t dim = 0; dim < collective.shape.rank(); ++dim) {
      std::optional<Region> region = finder.grow(collective, dim, chunks);
      if (!region) continue;
      const Merit merit = merit_of(*region, computation, collective, flags);
      if (best && merit <= best_merit) continue;
      best = std::move(region);
      best_merit = merit;
    }
    if (!best_merit.is_demanded) {
      if (!is_open || best_merit.flops == 0) return std::nullopt;
      const Question question{fmt::format("collective {} is cut", collectives_seen_), {0, 1}, true};
      if (asks_for_each_ ? policy_.ask(question, usual > 0 ? 1 : 0) == 0 : usual == 0) return std::nullopt;
    }
    FusedStep step{std::move(best.value()), {}, ++steps_made_};
    const int64_t count = std::min(chunks, step.region.length);
    for (int64_t i = 0; i <= count; ++i) step.bounds.push_back(step.region.length * i / count);
    return step;
  }

  // The search does not move a collective to the other side of a threshold that the user has given.
  static bool has_flag_on_size(const Instruction& collective, const Flags& flags) {
    const std::optional<int64_t> threshold = collective.is(kAllGather)   ? flags.all_gather_latency_bound_bytes
                                             : collective.is(kAllReduce) ? flags.all_reduce_latency_bound_bytes
                                                                         : std::nullopt;
    return threshold > 0 && collective.shape.bytes() > threshold;
  }

  void note(const FusedStep& step, const Computation& computation) {
    std::vector<std::string> parts;
    for (const auto& [id, cuts] : step.region.members) {
      const Instruction& member = *computation.instructions()[id];
      if (is_contraction(member) || is_collective(member.opcode)) parts.emplace_back(name_of(member.opcode));
    }
    policy_.changes.push_back(fmt::format("collective fusion: {}{} runs {} in {} chunks", kFusedStepPrefix, step.number,
                                          join(parts, " + "), step.bounds.size() - 1));
  }

  Policy& policy_;
  bool asks_for_each_;
  std::optional<int64_t> chunks_of_all_;
  int collectives_seen_ = 0, steps_made_ = 0;
};

}  // namespace

void fuse_collectives(Computation& entry, Policy& policy) {
  CollectiveFuser fuser(policy, count_instructions(entry) <= kMostInstructionsForDetail);
  for_each_sequence(entry, [&](Computation& computation) { fuser.run(computation); });
}

}  // namespace stretto::overlap
