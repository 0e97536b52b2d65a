// Chooses the axes that cut each factor of one operation: those that move the fewest bytes, given where its operands
// are and where its results are wanted. Only sizes and placements count, never a cost model or a flag, since the choice
// decides how sums are split.
#pragma once

#include "spmd/factors.h"

namespace stretto::spmd {

struct Cut {
  std::vector<Axes> by_factor;
  // As the operation reads and gives them. A result's unreduced axes are those of its operands, then the summed ones.
  std::vector<Placement> operands, results;
  bool gathers_everything = false;  // because it can use none of an operand's axes
};

// The elements that each device would receive to have an operand in a placement.
using OperandCost = std::function<double(int, const Placement&)>;

// `placements` has one for each operand, then for each result.
Cut choose_cut(const Instruction& op, const Factors& factors, const std::vector<const Placement*>& placements,
               const OperandCost& operand_cost);

}  // namespace stretto::spmd
