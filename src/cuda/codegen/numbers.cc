#include "cuda/codegen/numbers.h"

namespace stretto::cuda {
namespace {

Real intrinsic(llvm::Intrinsic::ID which, Real first, llvm::ArrayRef<Value*> others = {}) {
  llvm::SmallVector<Value*, 3> operands = {first.value};
  operands.append(others.begin(), others.end());
  return first.with(first.emitter->CreateIntrinsic(which, {first.value->getType()}, operands));
}

}  // namespace

Real minus_product(Real total, Real a, Real b) { return intrinsic(llvm::Intrinsic::fma, -a, {b.value, total.value}); }

Number minus_product(const Number& total, const Number& a, const Number& b) {
  return is_real(total) ? Number{minus_product(total.re, a.re, b.re)} : stretto::minus_product<Real>(total, a, b);
}

Number quotient(const Number& a, const Number& b) {
  if (is_real(b)) return {a.re / b.re, is_real(a) ? Real() : a.im / b.re};
  Value* is_steep = b.re.emitter->CreateFCmpOLT(intrinsic(llvm::Intrinsic::fabs, b.re).value,
                                                intrinsic(llvm::Intrinsic::fabs, b.im).value);
  const Number top = choose(is_steep, times_minus_i(a), a), bottom = choose(is_steep, times_minus_i(b), b);
  const Real slope = bottom.im / bottom.re;
  return quotient(Number{top.re + top.im * slope, top.im - top.re * slope}, Number{bottom.re + bottom.im * slope});
}

Real square_root(Real a) { return intrinsic(llvm::Intrinsic::sqrt, a); }

Real choose(Value* condition, Real if_true, Real if_false) {
  return if_true.with(if_true.emitter->CreateSelect(condition, if_true.value, if_false.value));
}

Number choose(Value* condition, const Number& if_true, const Number& if_false) {
  return {choose(condition, if_true.re, if_false.re),
          is_real(if_true) ? Real() : choose(condition, if_true.im, if_false.im)};
}

Number filled(const Number& like, double part) {
  return {like.re.constant(part), is_real(like) ? Real() : like.re.constant(part)};
}

llvm::Type* number_type(GpuEmitter& e, ElementType type) {
  return e.type_of(part_type(type) == ElementType::kF32 ? ScalarType::kF32 : ScalarType::kF64,
                   is_complex(type) ? 2 : 0);
}

Value* packed(const Number& a) {
  if (is_real(a)) return a.re.value;
  GpuEmitter& e = *a.re.emitter;
  Value* pair = llvm::PoisonValue::get(llvm::FixedVectorType::get(a.re.value->getType(), 2));
  return e.CreateInsertElement(e.CreateInsertElement(pair, a.re.value, uint64_t{0}), a.im.value, 1);
}

Number unpacked(GpuEmitter& e, Value* value) {
  if (lanes_of(value) == 0) return {{&e, value}};
  return {{&e, e.CreateExtractElement(value, uint64_t{0})}, {&e, e.CreateExtractElement(value, 1)}};
}

}  // namespace stretto::cuda
