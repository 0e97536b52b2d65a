// Lets an expansion be written as formulas.
#pragma once

#include "ir/canonical.h"

namespace stretto::bytecode {

// An array with operators, which broadcast scalars.
class Array {
 public:
  Array(Builder& builder, Instruction* value) : builder_(&builder), value_(value) {}

  operator Instruction*() const { return value_; }
  const Shape& shape() const { return value_->shape; }

  // A scalar of this array's type.
  Array number(double value) const { return wrap(builder_->full({shape().type}, value)); }
  Array apply(Opcode opcode) const { return wrap(builder_->unary(opcode, value_)); }
  Array apply(Opcode opcode, const Array& other, Attributes attributes = {}) const {
    return wrap(canonical::elementwise(*builder_, opcode, {value_, other}, std::move(attributes)));
  }
  Array is(Direction direction, const Array& other) const {
    return apply(Opcode::kCompare, other, Comparison{direction});
  }
  Array select(const Array& on_true, const Array& on_false) const {
    return wrap(canonical::elementwise(*builder_, Opcode::kSelect, {value_, on_true, on_false}));
  }
  Array convert(ElementType type) const { return wrap(builder_->convert(value_, type)); }
  Array broadcast(const Dims& dims, const Dims& placement) const {
    return wrap(builder_->broadcast(value_, dims, placement));
  }
  Array reshape(const Dims& dims) const { return wrap(builder_->reshape(value_, dims)); }
  // For combiners whose identity is zero, at least on these values.
  Array reduce(Opcode combiner, const Dims& dims) const {
    return wrap(builder_->reduce(value_, number(0), dims, combiner));
  }

  Array operator-() const { return apply(Opcode::kNegate); }
  Array operator+(const Array& other) const { return apply(Opcode::kAdd, other); }
  Array operator-(const Array& other) const { return apply(Opcode::kSubtract, other); }
  Array operator*(const Array& other) const { return apply(Opcode::kMultiply, other); }
  Array operator/(const Array& other) const { return apply(Opcode::kDivide, other); }

 private:
  Array wrap(Instruction* value) const { return {*builder_, value}; }

  Builder* builder_;
  Instruction* value_;
};

}  // namespace stretto::bytecode
