// Several fusions as one kernel, as for softmax and layer norm: a reduction of rows, and then what reads its results
// row by row. A block takes some rows through all the stages, with a barrier between them, so it reads them again from
// cache and not from memory.
#pragma once

#include "cuda/codegen/nest_kernels.h"

namespace stretto::cuda {

struct RowStage {
  const Instruction* fusion = nullptr;
  SharedNest nest;          // from `row_nest_of`
  std::vector<int> arrays;  // for its operands and results: equal numbers, in all stages, for the same array
};

// Null if the fusion can be no stage. `alone` is its plan by itself.
SharedNest row_nest_of(const Instruction& fusion, const Dims& planes, const FusionPlan& alone);

// Whether the first reduces rows, each other reads from an earlier one, and no row needs what another's block wrote.
bool can_share_rows(std::span<const RowStage> stages, const Target& target);

// Its arrays are the operands and results of each stage in turn.
FusionPlan plan_rows(std::span<const RowStage> stages, const Target& target);

}  // namespace stretto::cuda
