// The graph as HLO text, which `parse_hlo` reads back exactly.
//
// The syntax is XLA's, so tuples are written where it needs them. Only these are Stretto's own:
//   cumulative(x), dimensions={0}, reverse=true, to_apply=f
//   fusion(x...), kind=loop, calls=f            kinds are spelt without XLA's k
//   custom-call(x...), operand_layouts={{0,1},{}}, result_layouts={{0,1}}
//   all-gather(x, y), dimensions={0,1}, algorithm=bandwidth, timing=asynchronous      a dimension for each operand
//   sharding(x), sharding={dims={{2:1},{?}}}    see hlo/devices.h
//   manual(x...), axes={2:1}, operand_shardings={...}, result_shardings={...}, to_apply=f
//   HloModule m, is_partitioned=true, devices_per_host=2 or hosts={0,1,0,1}, parameter_shardings={...},
//   result_shardings={...}
#pragma once

#include "ir/graph.h"

namespace stretto {

// Where a collective of a scheduled program starts. One that is asynchronous is printed as a start and a done.
struct Flight {
  const Instruction* collective = nullptr;
  const Instruction* starts_before = nullptr;  // null if it is synchronous
  std::string estimates;                       // as key="value",...
};

struct PrintOptions {
  bool metadata = true;
  bool large_constants = true;      // if not, one of more than ten elements is {...}
  bool names = true;                // if not, all are made afresh, so that equal graphs print alike
  std::span<const Flight> flights;  // in the order in which they start
};

std::string print_hlo(const Module& module, PrintOptions options = {});
// The computation and its bodies, without a module's heading.
std::string print_hlo(const Computation& computation, PrintOptions options = {});

}  // namespace stretto
