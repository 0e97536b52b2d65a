// A computation under construction, and the values in it that further operations may read.
#pragma once

#include "ir/builder.h"
#include "random/arrays.h"

namespace stretto::random {

class Scope;
using Value = Builder::Value;
using Values = Builder::Values;

// One kind of operation. `generate` appends one, and returns its results, or none if it found no way to.
struct Kind {
  const char* name;
  int weight;
  Values (*generate)(Scope& scope);
};

// What all of one program has in common.
struct Setting {
  Random random;
  std::vector<Kind> kinds;
  int64_t elements = 0;  // about the size of the largest arrays
  ElementType main_type = ElementType::kF32;
  bool has_special_values = false;
  bool has_empty_arrays = false;
};

class Scope : public Builder {
 public:
  // The entry, whose new parameters get their values appended to `arguments`.
  Scope(Computation& computation, Setting& setting, std::vector<Literal>& arguments);
  // A body, whose new parameters stand for values of `parent` that are appended to `operands`.
  // It starts with a parameter for each that is there already, none of them offered.
  Scope(Computation& computation, Scope& parent, Values& operands);

  Setting& setting;
  Random& random;
  int depth = 0;
  int64_t runs = 1;         // how often the computation may run
  Value counter = nullptr;  // an s32 that counts the trips of the innermost loop

  // Appends operations of random kinds, and offers their results.
  void grow(int64_t operations);
  void offer(Value value) { offered_.push_back(value); }
  // What was offered, and nothing reads yet.
  Values unread() const;

  ElementType some_type();
  ElementType some_float_type();
  Dims some_dims(int64_t rank);
  bool has_room_for(const Dims& dims) const { return product(dims) <= 2 * setting.elements; }

  // An offered value, mostly a recent one, or now and then a new one.
  Value any(int64_t least_rank = 0);
  Value any_float(int64_t least_rank = 0);
  Value any_real(int64_t least_rank = 0);
  // A value of this shape, from an offered one where that is natural.
  Value like(const Shape& shape);
  // A new parameter, or a constant.
  Value fresh(const Shape& shape, Contents contents = {.may_be_special = true});
  Value small_constant(const Shape& shape);
  // Integers that are mostly from 0 to below `limit`.
  Value indices(const Shape& shape, int64_t limit);

  // `value`, made to have that shape by whatever means.
  Value fitted(Value value, const Shape& shape);
  // A corner of `value` with at most so many elements.
  Value at_most(Value value, int64_t elements);
  // Converts without letting a NaN's sign decide a number.
  Value as_type(Value value, ElementType type);
  // For operations that can tell one NaN from another.
  Value without_nans(Value value);
  Value with_number(Opcode opcode, Value value, double number) {
    return binary(opcode, value, full(value->shape, number));
  }

 private:
  Value new_parameter(const Shape& shape, const Contents& contents);
  // Null where no broadcast, transpose, reshape or slice gives `dims`.
  Value viewed_as(Value value, const Dims& dims);

  Values offered_;
  std::vector<Literal>* arguments_ = nullptr;
  Scope* parent_ = nullptr;
  Values* operands_ = nullptr;
};

}  // namespace stretto::random
