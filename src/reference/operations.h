// The interpreter's operations, each given its instruction and the values of its operands. Those on one device
// are never called when all results are empty.
#pragma once

#include <vector>

#include "ir/graph.h"

namespace stretto::reference {

using Literals = std::vector<Literal>;

// interpreter.cc
Literals zero_results(const Shape& shape);
void check_arguments(const Computation& computation, const Literals& arguments);

// collectives.cc: for one group, by rank. A collective-permute has no groups in that sense.
std::vector<Literals> collective_results(const Instruction& collective, const std::vector<Literals>& members);

// data_movement.cc
Literal iota(const Instruction& instruction);
Literal broadcast(const Instruction& instruction, const Literal& operand);
Literal concatenate(const Instruction& instruction, const Literals& operands);
Literal reverse(const Instruction& instruction, const Literal& operand);
Literal slice(const Instruction& instruction, const Literal& operand);

// indexing.cc
Literal dynamic_slice(const Instruction& instruction, const Literals& operands);
Literal dynamic_update_slice(const Literals& operands);
Literal gather(const Instruction& instruction, const Literal& operand, const Literal& indices);
Literals scatter(const Instruction& instruction, const Literals& operands);
Literal select_and_scatter(const Instruction& instruction, const Literals& operands);

// reductions.cc
Literals reduce(const Instruction& instruction, const Literals& operands);
Literals reduce_window(const Instruction& instruction, const Literals& operands);
Literal cumulative(const Instruction& instruction, const Literal& operand);

// contractions.cc
Literal dot(const Instruction& instruction, const Literal& lhs, const Literal& rhs);
Literal convolution(const Instruction& instruction, const Literal& input, const Literal& kernel);

// sorting.cc
Literals sort(const Instruction& instruction, const Literals& operands);
Literals top_k(const Instruction& instruction, const Literal& operand);

// fourier.cc
Literal fft(const Instruction& instruction, const Literal& operand);

// linear_algebra.cc
Literal cholesky(const Instruction& instruction, const Literal& operand);
Literal triangular_solve(const Instruction& instruction, const Literal& a, const Literal& b);

// random_bits.cc
Literals random_bits(const Instruction& instruction, const Literal& state);

}  // namespace stretto::reference
