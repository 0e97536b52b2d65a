#include "kernel/emit/reduction_state.h"

namespace stretto {

Cells::Cells(Emitter& emitter, const State& model, int64_t count) : e_(emitter) {
  for (const llvm::Value* value : model) {
    types_.push_back(value->getType());
    slots_.push_back(e_.stack_slot(llvm::ArrayType::get(value->getType(), count)));
  }
}

State Cells::load(llvm::Value* cell) const {
  State state;
  for (size_t i = 0; i < slots_.size(); ++i)
    state.push_back(e_.CreateAlignedLoad(types_[i], address(i, cell), llvm::Align(1)));
  return state;
}

void Cells::store(llvm::Value* cell, const State& state) const {
  for (size_t i = 0; i < slots_.size(); ++i) e_.CreateAlignedStore(state[i], address(i, cell), llvm::Align(1));
}

State state_of(ValueEmitter& values, const Reduction& reduction, int32_t Accumulator::* field) {
  State state;
  for (const Accumulator& accumulator : reduction.accumulators)
    state.push_back(values.widened(values.value(accumulator.*field)));
  return state;
}

State combine(ValueEmitter& values, const Reduction& reduction, const State& lhs, const State& rhs) {
  const ValueEmitter::Scope scope(values);
  values.set_width(lanes_of(lhs[0]));
  for (size_t i = 0; i < lhs.size(); ++i) {
    values.assign(reduction.accumulators[i].lhs, lhs[i]);
    values.assign(reduction.accumulators[i].rhs, rhs[i]);
  }
  return state_of(values, reduction, &Accumulator::combined);
}

State select_state(Emitter& emitter, llvm::Value* condition, State if_true, const State& if_false) {
  for (size_t i = 0; i < if_true.size(); ++i) if_true[i] = emitter.CreateSelect(condition, if_true[i], if_false[i]);
  return if_true;
}

}  // namespace stretto
