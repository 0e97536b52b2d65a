#include "overlap/pipelining_flags.h"

namespace stretto::overlap {
namespace {

std::optional<bool> general_flag(Opcode opcode, const Flags& flags) {
  const auto newest = [](const std::string& successor, std::optional<bool> older) {
    return successor == "default" ? older : std::optional(successor == "on");
  };
  if (opcode == Opcode::kAllGather) return newest(flags.pipeline_all_gather, flags.pipelined_all_gather);
  if (opcode == Opcode::kAllReduce) return newest(flags.pipeline_all_reduce, flags.pipelined_all_reduce);
  if (opcode == Opcode::kReduceScatter) return newest(flags.pipeline_reduce_scatter, flags.pipelined_reduce_scatter);
  return std::nullopt;
}

// Moving it would part it from the kernel that a flag binds it to.
bool is_bound_to_kernel(const Instruction& collective, const Flags& flags) {
  if (collective.is(Opcode::kAllReduce)) return flags.collective_fusion != false && flags.fuse_all_reduce == true;
  const int64_t bytes = std::max(result_bytes(collective), result_bytes(*collective.operands[0]));
  if (flags.windowed_einsum_mib >= 0 && bytes >> 20 >= flags.windowed_einsum_mib) return true;
  return collective.is(Opcode::kAllGather) && flags.collective_fusion != false && flags.fuse_all_gather == true;
}

}  // namespace

std::optional<bool> pipelining_flag(const Instruction& collective, const Policy& policy) {
  const Flags& flags = policy.flags;
  const bool gathers = collective.is(Opcode::kAllGather);
  const std::optional<bool> in_host = gathers ? flags.in_host_all_gather_pipelining : std::nullopt;
  const std::optional<bool> cross_host = gathers                             ? flags.cross_host_all_gather_pipelining
                                         : collective.is(Opcode::kAllReduce) ? flags.cross_host_all_reduce_pipelining
                                                                             : std::nullopt;
  const std::optional<bool> specific = in_host != cross_host && policy.crosses_hosts(collective) ? cross_host : in_host;
  return specific ? specific : general_flag(collective.opcode, flags);
}

bool has_pipelining_flags(const Flags& flags) {
  return general_flag(Opcode::kAllGather, flags) || general_flag(Opcode::kAllReduce, flags) ||
         general_flag(Opcode::kReduceScatter, flags) || flags.in_host_all_gather_pipelining ||
         flags.cross_host_all_gather_pipelining || flags.cross_host_all_reduce_pipelining;
}

Values choose_pipelined(const Values& movable, const std::string& question, Policy& policy) {
  Values chosen, open;
  for (Value collective : movable) {
    const std::optional<bool> flag = pipelining_flag(*collective, policy);
    if (flag == true) chosen.push_back(collective);
    if (!flag && policy.may_overlap(*collective) && !is_bound_to_kernel(*collective, policy.flags))
      open.push_back(collective);
  }
  if (open.empty()) return chosen;
  // One alone takes less memory, and the others of its trip may then hide behind that trip's own work.
  const int64_t count = policy.ask({question, open.size() > 1 ? Dims{1, std::ssize(open)} : Dims{1}});
  open.resize(std::min(count, std::ssize(open)));
  return joined(std::move(chosen), open);
}

}  // namespace stretto::overlap
