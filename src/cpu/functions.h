// The functions that a program needs generated. Equal nests share one.
#pragma once

#include <unordered_map>

#include "cpu/launch.h"
#include "kernel/loop_plan.h"

namespace stretto::cpu {

// A nest or a loop.
struct Function {
  std::unique_ptr<Nest> nest;
  LoopPlan plan;
  const CompiledLoop* loop = nullptr;
  int callers = 0;         // none are left once all are inside compiled loops
  int64_t size = 0;        // a guide to the time it takes to generate
  int64_t operations = 0;  // and to the time of a call, or of one trip
};

class Functions {
 public:
  // Each returns the function's number.
  int add_nest(std::unique_ptr<Nest> nest, LoopPlan plan);
  // Whether every step of the loop is generated code, and they are short enough for the calls between them to matter.
  bool should_compile_whole(const LoopStep& loop) const;
  // The functions that the loop calls become part of it.
  int add_loop(CompiledLoop& loop);

  const std::vector<Function>& all() const { return functions_; }
  // Differs, almost surely, between programs whose nests differ.
  uint64_t fingerprint() const { return fingerprint_; }

 private:
  std::vector<Function> functions_;
  std::unordered_map<std::string, int> by_signature_;
  uint64_t fingerprint_ = 0;
};

inline std::string function_name(size_t number) { return "f" + std::to_string(number); }

}  // namespace stretto::cpu
