// Integers of 32 or 64 bits whose arithmetic emits code. They wrap, and are divided and compared without sign.
#pragma once

#include "cuda/codegen/gpu_emitter.h"

namespace stretto::cuda {

struct Int {
  GpuEmitter* e = nullptr;
  Value* value = nullptr;

  Int with(Value* other) const { return {e, other}; }
  // Of the same width.
  Int constant(int64_t number) const { return with(e->CreateTrunc(e->int64(number), value->getType())); }
  Int resized(int bits) const { return with(e->CreateZExtOrTrunc(value, e->getIntNTy(bits))); }
  Value* wide() const { return resized(64).value; }

  Int operator+(Int b) const { return is_zero() ? b : b.is_zero() ? *this : with(e->CreateAdd(value, b.value)); }
  Int operator-(Int b) const { return with(e->CreateSub(value, b.value)); }
  Int operator/(Int b) const { return with(e->CreateUDiv(value, b.value)); }
  Int operator%(Int b) const { return with(e->CreateURem(value, b.value)); }
  Int operator^(Int b) const { return b.is_zero() ? *this : with(e->CreateXor(value, b.value)); }
  Value* operator<(Int b) const { return e->CreateICmpULT(value, b.value); }

  Int operator+(int64_t b) const { return *this + constant(b); }
  Int operator*(int64_t b) const { return b == 0 ? constant(0) : with(e->CreateMul(value, constant(b).value)); }
  Int operator/(int64_t b) const { return *this / constant(b); }
  Int operator%(int64_t b) const { return b == 1 ? constant(0) : *this % constant(b); }
  Int operator^(int64_t b) const { return *this ^ constant(b); }
  Value* operator<(int64_t b) const { return *this < constant(b); }

  // For a number below the product of `extents`. The most significant comes first.
  std::vector<Int> digits(const Dims& extents) const {
    std::vector<Int> all(extents.size());
    Int rest = *this;
    for (size_t i = extents.size(); i-- > 0; rest = rest / extents[i]) all[i] = i == 0 ? rest : rest % extents[i];
    return all;
  }

 private:
  bool is_zero() const { return llvm::isa<llvm::ConstantInt>(value) && llvm::cast<llvm::ConstantInt>(value)->isZero(); }
};

inline Int choose(Value* condition, Int if_true, Int if_false) {
  return if_true.with(if_true.e->CreateSelect(condition, if_true.value, if_false.value));
}
inline Int at_most(Int a, int64_t limit) { return choose(a < limit, a, a.constant(limit)); }

// Null stands for true.
inline Value* both(GpuEmitter& e, Value* a, Value* b) {
  return a == nullptr ? b : b == nullptr ? a : e.CreateAnd(a, b);
}

}  // namespace stretto::cuda
