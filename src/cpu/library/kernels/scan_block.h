#pragma once

#include <cstddef>

#include "cpu/library/machine.h"
#include "ir/element_type.h"
#include "ir/opcode.h"

namespace stretto::cpu {

// In bytes, and of either sign.
struct ScanSteps {
  int64_t term = 0;
  int64_t line = 0;
};

// One block of a cumulative operation, in each of several lines.
struct ScanBlock {
  int64_t terms = 0;
  int64_t lines = 0;
  const std::byte* from = nullptr;
  ScanSteps from_steps;
  std::byte* to = nullptr;  // null if only the totals are wanted
  ScanSteps to_steps;
  const std::byte* carries = nullptr;  // for each line, what the earlier blocks come to
  std::byte* totals = nullptr;         // receives, for each line, what this block alone comes to
};

struct ScanKernels {
  void (*scan)(const ScanBlock& block) = nullptr;
  void (*combine)(const std::byte* lhs, const std::byte* rhs, std::byte* result, int64_t count) = nullptr;
  void (*fill_with_identity)(std::byte* to, int64_t count) = nullptr;
};

// For add, multiply, maximum and minimum, on floats and integers of 32 and 64 bits.
template <Isa>
ScanKernels scan_kernels(Opcode combiner, ElementType type);

}  // namespace stretto::cpu
