#include "comm/choose_algorithms.h"

#include "cost/transfer_prices.h"

namespace stretto {
namespace {

using Algorithm = Collective::Algorithm;

// A direct all-reduce holds every member's operand at once.
constexpr int64_t kMostDirectBytesOnGpus = 4 << 20;

std::optional<int64_t> threshold_of(Opcode opcode, const Flags& flags) {
  switch (opcode) {
    case Opcode::kAllGather:
      return flags.all_gather_latency_bound_bytes;
    case Opcode::kAllReduce:
      return flags.all_reduce_latency_bound_bytes;
    case Opcode::kCollectivePermute:
      return flags.collective_permute_latency_bound_bytes;
    case Opcode::kAllToAll:
    case Opcode::kRaggedAllToAll:
      return flags.all_to_all_latency_bound_bytes;
    default:
      return std::nullopt;
  }
}

void choose(Instruction& collective, const Flags& flags, const CostModel& model) {
  Algorithm& algorithm = std::get<Collective>(collective.attributes).algorithm;
  const auto seconds_by = [&](Algorithm candidate) {
    algorithm = candidate;
    return model.transfer(collective).seconds();
  };
  const std::optional<int64_t> threshold = threshold_of(collective.opcode, flags);
  const bool is_small = transfer_bytes(collective) <= threshold.value_or(kMostLatencyBoundBytes);
  const bool is_direct =
      is_small && (threshold || seconds_by(Algorithm::kLatencyBound) <= seconds_by(Algorithm::kBandwidth));
  // Only between the GPUs of a host is a larger collective, left undecided, priced as a direct one.
  const bool pays_on_gpus = !is_small && !threshold && transfer_bytes(collective) <= kMostDirectBytesOnGpus &&
                            seconds_by(Algorithm::kUndecided) < seconds_by(Algorithm::kBandwidth);
  algorithm = is_direct || pays_on_gpus ? Algorithm::kLatencyBound : Algorithm::kBandwidth;
}

}  // namespace

void choose_algorithms(Module& module, const Flags& flags, const CostModel& model) {
  for_each_sequence(*module.entry, [&](const Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      if (is_collective(instruction->opcode)) choose(*instruction, flags, model);
    }
  });
}

}  // namespace stretto
