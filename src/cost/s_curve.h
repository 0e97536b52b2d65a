// The analytical times of collectives: the S-curve across hosts, and its counterpart within one.
#pragma once

#include "cost/cluster.h"
#include "cost/cost_model.h"

namespace stretto {

// `bytes` is the transfer size: of the result, but of a reduce-scatter's operand. The group has `members` devices,
// spread evenly over `hosts`.
TransferCost s_curve(Opcode opcode, int64_t bytes, int64_t members, int64_t hosts, const Network& network);

// The same for one direct exchange, in which each member sends each of the others all that it needs.
TransferCost direct_exchange(Opcode opcode, int64_t bytes, int64_t members, int64_t hosts, const Network& network);

// An all-reduce takes two shots, a reduce-scatter and then an all-gather, unless each member reads everything at once.
TransferCost in_host_formula(Opcode opcode, int64_t bytes, int64_t members, bool one_shot, const InHostLink& link);

}  // namespace stretto
