// `custom_partitioning` and `inspect_array_sharding` call Python once propagation has found their shardings. jaxlib's
// own way to do that answers in a form of StableHLO that is not stable, so the Python package answers instead.
#pragma once

#include "base/flags.h"
#include "ir/graph.h"
#include "pjrt/abi.h"

namespace stretto::pjrt {

// As in python/stretto/_library.py.
struct PartitioningQuestion {
  Text key;
  bool only_inspects, has_rule;
  size_t operand_count, array_count;
  const Text* shapes;     // of the operands and then the results, as in HLO text
  const Text* shardings;  // likewise, as serialised OpShardings
  std::vector<std::string>* replies;
  void (*reply)(std::vector<std::string>* replies, const char* bytes, size_t size);
};

// Replies with the program that each device runs and then with each array's sharding, in HLO text. If it fails, its
// one reply is the reason.
using Partitioner = bool (*)(const PartitioningQuestion* question);
void set_partitioner(Partitioner partitioner);

// A program as JAX sent it, with Python's replies about it. Python's functions last no longer than their process, so
// the replies are stored with an executable.
struct AnsweredSource {
  std::string_view bytecode;
  std::vector<std::string> replies;
  bool is_answered = false;

  // Plain bytecode, or what `bytes` gave.
  explicit AnsweredSource(std::string_view stored);
  std::string bytes() const;
};

// Turns each custom partitioning into a manual computation, and reports and removes each inspection.
void apply_custom_partitioning(Module& module, const Flags& flags, AnsweredSource& source);

}  // namespace stretto::pjrt
