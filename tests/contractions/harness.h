// Runs a routine on random operands in random layouts, beside the interpreter.
#pragma once

#include <random>

#include "cpu/library/routine.h"

namespace stretto::cpu {

class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t bits() { return engine_(); }
  int64_t between(int64_t low, int64_t high) { return low + static_cast<int64_t>(bits() % (high - low + 1)); }
  bool one_in(int64_t count) { return between(1, count) == 1; }
  int64_t among(const Dims& values) { return values[bits() % values.size()]; }
  Dims permutation(int64_t count);
  // Mostly f32.
  ElementType operand_type();

 private:
  std::mt19937_64 engine_;
};

enum class Layouts : uint8_t { kRowMajor, kPermuted, kWithGaps };
enum class Values : uint8_t { kOrdinary, kWithNonFinite, kTiny };

struct CaseOptions {
  Layouts layouts = Layouts::kRowMajor;
  Values values = Values::kOrdinary;
};

// A dot or convolution with its operands and its right result.
class Case {
 public:
  Case(Opcode opcode, Attributes attributes, ElementType type, const Dims& left, const Dims& right, Random& random,
       CaseOptions options = {});

  const Instruction& instruction() const { return *instruction_; }
  const std::vector<View>& arrays() const { return arrays_; }
  std::string description() const;

  // Whether the result has the interpreter's bits, and nothing around it or the scratch was written.
  bool is_computed_by(const Routine& routine, int threads) const;

 private:
  Computation computation_;
  const Instruction* instruction_;
  std::vector<View> arrays_;
  std::vector<std::vector<std::byte>> memory_;
};

}  // namespace stretto::cpu
