// What a reduction carries, as generated code holds it.
#pragma once

#include "kernel/emit/value_emitter.h"

namespace stretto {

// A value for each accumulator.
using State = std::vector<llvm::Value*>;

// Room on the stack for states. LLVM keeps a single cell in registers.
class Cells {
 public:
  // For `count` states of the model's types.
  Cells(Emitter& emitter, const State& model, int64_t count);
  Cells(Emitter& emitter, const State& initial) : Cells(emitter, initial, 1) { store(initial); }

  State load(llvm::Value* cell) const;
  void store(llvm::Value* cell, const State& state) const;
  State load() const { return load(e_.int64(0)); }
  void store(const State& state) const { store(e_.int64(0), state); }

 private:
  llvm::Value* address(size_t i, llvm::Value* cell) const { return e_.CreateGEP(types_[i], slots_[i], cell); }

  Emitter& e_;
  std::vector<llvm::Type*> types_;
  std::vector<llvm::Value*> slots_;
};

// With the emitter's present width.
State state_of(ValueEmitter& values, const Reduction& reduction, int32_t Accumulator::* field);
State combine(ValueEmitter& values, const Reduction& reduction, const State& lhs, const State& rhs);

State select_state(Emitter& emitter, llvm::Value* condition, State if_true, const State& if_false);

}  // namespace stretto
