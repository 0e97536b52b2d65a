#include "cpu/codegen/nest_emitter.h"

#include "cpu/codegen/reduction_emitter.h"
#include "kernel/emit/value_emitter.h"

namespace stretto::cpu {
namespace {

using llvm::Value;

class NestEmitter {
 public:
  NestEmitter(Emitter& emitter, const Nest& nest, const LoopPlan& plan, std::vector<Value*> arrays)
      : e_(emitter), nest_(nest), plan_(plan), values_(emitter, nest, std::move(arrays)) {}

  void run(Value* tile) {
    const auto tile_entry = [&](size_t i) {
      return e_.CreateLoad(e_.getInt64Ty(), e_.CreateConstGEP1_64(e_.getInt64Ty(), tile, i));
    };
    if (const size_t axes = plan_.axes.size(); axes > 0) {
      for (size_t i = 0; i + 1 < axes; ++i) values_.bind(plan_.axes[i], {tile_entry(i)});
      range_first_ = e_.CreateMul(tile_entry(axes - 1), e_.int64(plan_.range_scale));
      range_end_ = e_.CreateMul(tile_entry(axes), e_.int64(plan_.range_scale));
    }
    emit_level(0);
  }

 private:
  void emit_level(size_t level) {
    if (level == plan_.loops.size() - (plan_.unrolls_last ? 1 : 0)) return emit_innermost();
    values_.emit_determined();
    const int variable = plan_.loops[level];
    const bool ranged = !plan_.axes.empty() && variable == plan_.axes.back();
    Value* first = ranged ? range_first_ : e_.int64(0);
    Value* end = ranged ? range_end_ : e_.int64(nest_.variables[variable].extent);
    const bool is_vector = variable == plan_.vector_variable;
    const auto iteration = [&](Value* index, int width) {
      const ValueEmitter::Scope scope(values_);
      if (is_vector) values_.set_width(width);
      values_.bind(variable, {index, is_vector ? 1 : 0});
      emit_level(level + 1);
    };
    const int width = is_vector ? plan_.width : 1;
    const auto whole_vector = [&](Value* index) { iteration(index, width); };
    switch (is_vector ? plan_.tail : LoopPlan::Tail::kNone) {
      case LoopPlan::Tail::kNone:
        return e_.loop(first, end, width, whole_vector);
      case LoopPlan::Tail::kOverlap: {
        Value* last = e_.CreateSub(end, e_.int64(width));
        return e_.loop(first, end, width, [&](Value* index) {
          whole_vector(e_.CreateBinaryIntrinsic(llvm::Intrinsic::smin, index, last));
        });
      }
      case LoopPlan::Tail::kNarrow: {
        Value* middle = e_.CreateSub(end, e_.CreateAnd(e_.CreateSub(end, first), width - 1));
        e_.loop(first, middle, width, whole_vector);
        return e_.loop(middle, end, plan_.tail_width, [&](Value* index) { iteration(index, plan_.tail_width); }, true);
      }
    }
  }

  void emit_innermost() {
    if (plan_.interior.empty()) return emit_body(false);
    e_.branch(is_in_interior(), [&] { emit_body(true); }, [&] { emit_body(false); });
  }

  void emit_body(bool in_interior) {
    const ValueEmitter::Scope scope(values_);
    for (size_t i = 0; in_interior && i < plan_.interior_truths.size(); ++i) {
      const int32_t truth = plan_.interior_truths[i];
      if (!plan_.unrolls_last || !values_.depends_on(truth, plan_.loops.back())) values_.assign(truth, e_.getTrue());
    }
    values_.emit_determined();
    if (nest_.reduction) return emit_reduction(e_, nest_, plan_, values_);
    if (!plan_.unrolls_last) return values_.emit_stores(nest_.stores);
    emit_unrolled(plan_.loops.back());
  }

  // The writes of all iterations go out together, so that adjacent ones can be joined. An index that holds a node which
  // varies along the loop cannot be compared across iterations, so such writes go out an iteration at a time.
  void emit_unrolled(int variable) {
    const auto varies = [&](const Affine::Term& term) {
      return !term.atom.is_variable() && values_.depends_on(term.atom.code, variable);
    };
    const bool is_scattered = std::ranges::any_of(
        nest_.stores, [&](const Store& store) { return std::ranges::any_of(store.index.terms, varies); });
    std::vector<ValueEmitter::Write> writes;
    for (int64_t index = 0; index < nest_.variables[variable].extent; ++index) {
      const ValueEmitter::Scope iteration(values_);
      values_.bind(variable, {e_.int64(index)});
      values_.emit_determined();
      for (const Store& store : nest_.stores) {
        writes.push_back(values_.prepare(store));
        const int64_t scale = store.index.scale_of(variable);
        writes.back().index = store.index + (Affine(index) - Affine(Atom::variable(variable))) * scale;
      }
      if (is_scattered) values_.emit_writes(std::exchange(writes, {}));
    }
    values_.emit_writes(std::move(writes));
  }

  Value* is_in_interior() {
    Value* inside = e_.getTrue();
    for (int variable = 0; variable < plan_.interior.size(); ++variable) {
      const auto [low, high] = plan_.interior[variable];
      if (plan_.unrolls_last && variable == plan_.loops.back()) continue;
      if (low == 0 && high == nest_.variables[variable].extent - 1) continue;
      const LaneIndex& index = values_.binding(variable);
      const int64_t starts = high - low + 1 - (index.step == 0 ? 0 : values_.width() - 1);
      inside = e_.CreateAnd(
          e_.CreateICmpULT(e_.CreateSub(index.scalar, e_.int64(low)), e_.int64(std::max<int64_t>(starts, 0))), inside);
    }
    return inside;
  }

  Emitter& e_;
  const Nest& nest_;
  const LoopPlan& plan_;
  ValueEmitter values_;
  Value* range_first_ = nullptr;
  Value* range_end_ = nullptr;
};

}  // namespace

void emit_nest(Emitter& emitter, const Nest& nest, const LoopPlan& plan, std::vector<Value*> arrays, Value* tile) {
  NestEmitter(emitter, nest, plan, std::move(arrays)).run(tile);
}

}  // namespace stretto::cpu
