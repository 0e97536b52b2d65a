// Seeded random programs, aimed at what breaks a fusing, vectorising compiler.
#pragma once

#include <string>
#include <vector>

#include "ir/graph.h"

namespace stretto::random {

// The results stay within the promise of the same bits when subnormals are kept, apart from which NaN each NaN is.
struct Program {
  Module module;
  std::vector<Literal> arguments;
  int threads = 1;
  std::optional<uint64_t> mesh;       // if set, it is checked on several devices, with the shardings of this seed
  std::optional<uint64_t> variation;  // if set, it gets the flags, tuner picks and processes of this seed

  Program clone() const { return {module.clone(), arguments, threads, mesh, variation}; }
};

// The names of the kinds of operation that programs are made from.
std::vector<std::string> kind_names();

// `kinds` restricts the choice, unless it is empty. Each kind also brings the reshapes, broadcasts and so on that fit
// its operands.
Program random_program(uint64_t seed, const std::vector<std::string>& kinds = {});

}  // namespace stretto::random
