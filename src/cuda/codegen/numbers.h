// Real and complex numbers whose arithmetic emits code, so that kernels can use the formulas of numerics/.
#pragma once

#include "cuda/codegen/gpu_emitter.h"
#include "numerics/lane_arithmetic.h"

namespace stretto::cuda {

struct Real {
  GpuEmitter* emitter = nullptr;
  Value* value = nullptr;

  Real with(Value* other) const { return {emitter, other}; }
  // Of the same type.
  Real constant(double number) const { return with(llvm::ConstantFP::get(value->getType(), number)); }
};

// A real number has no value in `im`.
using Number = Complex<Real>;

inline bool is_real(const Number& a) { return a.im.value == nullptr; }

inline Real operator+(Real a, Real b) { return a.with(a.emitter->CreateFAdd(a.value, b.value)); }
inline Real operator-(Real a, Real b) { return a.with(a.emitter->CreateFSub(a.value, b.value)); }
inline Real operator*(Real a, Real b) { return a.with(a.emitter->CreateFMul(a.value, b.value)); }
inline Real operator/(Real a, Real b) { return a.with(a.emitter->CreateFDiv(a.value, b.value)); }
inline Real operator*(Real a, double b) { return a * a.constant(b); }
inline Real operator-(Real a) { return a.value == nullptr ? a : a.with(a.emitter->CreateFNeg(a.value)); }

// As in numerics/lane_arithmetic.h.
Real minus_product(Real total, Real a, Real b);
Number minus_product(const Number& total, const Number& a, const Number& b);
Number quotient(const Number& a, const Number& b);
Real square_root(Real a);

Real choose(Value* condition, Real if_true, Real if_false);
Number choose(Value* condition, const Number& if_true, const Number& if_false);
// Of the type of `like`, with that value in each part.
Number filled(const Number& like, double part);

// `type` is real or complex, with parts of 32 or 64 bits.
llvm::Type* number_type(GpuEmitter& e, ElementType type);
Value* packed(const Number& a);
Number unpacked(GpuEmitter& e, Value* value);
inline Number load_number(GpuEmitter& e, ElementType type, Value* array, Value* index) {
  return unpacked(e, e.load_element(number_type(e, type), array, index));
}
inline void store_number(const Number& a, Value* array, Value* index) {
  a.re.emitter->store_element(packed(a), array, index);
}

}  // namespace stretto::cuda
