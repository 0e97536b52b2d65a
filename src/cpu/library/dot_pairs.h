// Runs a dot of bf16 or s8 on instructions that multiply pairs of terms, with the same bits as on any other.
#pragma once

#include "cpu/library/dot_choice.h"
#include "cpu/library/pair_kernels.h"
#include "cpu/library/routine.h"

namespace stretto::cpu {

// A dot's contraction as matrices, cut into blocks of whole tiles. A thread takes a block through all the terms.
struct PairBlocking {
  bool swap_operands = false;
  Arrangement axes;
  int64_t block_rows = 0, block_columns = 0;
  int64_t blocks = 1, tasks = 1;
  double cycles = 0;  // roughly, until the last thread is done
};

PairBlocking choose_pair_blocking(const Contraction& contraction, const PairTiles& tiles, const Machine& machine);

// Than fused multiply-adds, which small and thin matrices suit better.
bool is_quicker(const PairBlocking& blocking, const DotChoice& choice, const Machine& machine);

std::unique_ptr<Routine> make_pair_dot(const PairBlocking& blocking, const PairTiles& tiles, const Machine& machine);

}  // namespace stretto::cpu
