#include "random/scope.h"

#include "ir/float_format.h"

namespace stretto::random {
namespace {

using enum Opcode;

// Where each of `part` lies in `whole`, in order; shorter than `part` if it is no subsequence.
Dims placement_in(const Dims& whole, const Dims& part) {
  Dims placement;
  for (int64_t dim = 0; dim < std::ssize(whole) && placement.size() < part.size(); ++dim) {
    if (whole[dim] == part[placement.size()]) placement.push_back(dim);
  }
  return placement;
}

Dims permutation_to(const Dims& to, Dims from) {
  Dims permutation;
  for (int64_t extent : to) {
    permutation.push_back(position_of(from, extent));
    from[permutation.back()] = -1;
  }
  return permutation;
}

}  // namespace

Scope::Scope(Computation& computation, Setting& setting, std::vector<Literal>& arguments)
    : Builder(computation), setting(setting), random(setting.random), arguments_(&arguments) {}

Scope::Scope(Computation& computation, Scope& parent, Values& operands)
    : Builder(computation),
      setting(parent.setting),
      random(parent.random),
      depth(parent.depth + 1),
      runs(parent.runs),
      parent_(&parent),
      operands_(&operands) {
  for (Value operand : operands) computation.add_parameter(operand->shape);
}

void Scope::grow(int64_t operations) {
  for (int64_t tries = 4 * operations; operations > 0 && tries > 0; --tries) {
    const Values values = random.weighted(setting.kinds).generate(*this);
    for (Value value : values) offer(value);
    if (!values.empty()) --operations;
  }
}

Values Scope::unread() const {
  const std::vector<Values> users = computation().users();
  Values values;
  for (Value value : offered_) {
    if (users[value->id].empty() && !value->is(kParameter) && !contains(values, value)) values.push_back(value);
  }
  return values;
}

ElementType Scope::some_type() { return random.percent(65) ? setting.main_type : random_type(random); }

ElementType Scope::some_float_type() {
  const ElementType type = some_type();
  return is_float(type) ? type : ElementType::kF32;
}

Dims Scope::some_dims(int64_t rank) {
  Dims dims = random_dims(random, rank, setting.elements);
  if (rank > 0 && setting.has_empty_arrays && random.percent(40)) dims[random.below(rank)] = 0;
  return dims;
}

Value Scope::any(int64_t least_rank) {
  Values fitting;
  for (Value value : offered_) {
    if (value->shape.rank() >= least_rank) fitting.push_back(value);
  }
  if (fitting.empty() || random.percent(4)) {
    const int64_t rank = std::max<int64_t>(least_rank, random.one_of({0, 1, 1, 2, 2, 2, 2, 3, 3, 3, 4, 5}));
    offer(fresh({some_type(), some_dims(rank)}));
    return offered_.back();
  }
  if (random.percent(50)) return fitting.back();
  // Of two, the larger, or else reductions and slices would leave only small arrays to work on.
  Value first = random.one_of(fitting);
  Value second = random.one_of(fitting);
  return first->shape.elements() >= second->shape.elements() ? first : second;
}

Value Scope::any_float(int64_t least_rank) {
  Value value = any(least_rank);
  return is_float(value->shape.type) ? value : as_type(value, some_float_type());
}

Value Scope::any_real(int64_t least_rank) {
  Value value = any(least_rank);
  return is_complex(value->shape.type) ? unary(random.one_of({kReal, kImag}), value) : value;
}

Value Scope::viewed_as(Value value, const Dims& dims) {
  const Dims& from = value->shape.dims;
  if (const Dims placement = placement_in(dims, from); placement.size() == from.size()) {
    return broadcast(value, dims, placement);
  }
  if (std::is_permutation(from.begin(), from.end(), dims.begin(), dims.end())) {
    return transpose(value, permutation_to(dims, from));
  }
  if (product(from) == product(dims)) return reshape(value, dims);
  if (!std::equal(from.begin(), from.end(), dims.begin(), dims.end(), std::greater_equal())) return nullptr;
  Dims starts, limits;
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    starts.push_back(random.between(0, from[dim] - dims[dim]));
    limits.push_back(starts.back() + dims[dim]);
  }
  return slice(value, starts, limits);
}

Value Scope::like(const Shape& shape) {
  for (int tries = 0; tries < 3 && !offered_.empty() && random.percent(75); ++tries) {
    if (Value view = viewed_as(random.one_of(offered_), shape.dims)) return as_type(view, shape.type);
  }
  const int64_t way = random.below(10);
  if (way == 0 && shape.rank() > 0 && shape.type != ElementType::kPred) return iota(shape, random.below(shape.rank()));
  if (way == 1 && !offered_.empty()) return fitted(random.one_of(offered_), shape);
  if (way <= 3) {
    const Dims placement = random.subset(shape.rank(), random.below(shape.rank()));
    return broadcast(fresh({shape.type, pick(shape.dims, placement)}), shape.dims, placement);
  }
  offered_.insert(offered_.begin(), fresh(shape));
  return offered_.front();
}

Value Scope::new_parameter(const Shape& shape, const Contents& contents) {
  if (parent_ == nullptr) {
    arguments_->push_back(random_literal(random, shape, contents));
  } else {
    operands_->push_back(parent_->new_parameter(shape, contents));
  }
  return computation().add_parameter(shape);
}

Value Scope::fresh(const Shape& shape, Contents contents) {
  contents.may_be_special &= setting.has_special_values;
  if (shape.elements() <= 64 && random.percent(15)) return constant(random_literal(random, shape, contents));
  return new_parameter(shape, contents);
}

// These are the constants that a simplifier has rules for, or must not.
Value Scope::small_constant(const Shape& shape) {
  if (is_inexact(shape.type)) return full(shape, random.one_of({0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0, 0.1, -0.75}));
  return full(shape, random.one_of({0, 1, 1, -1, 2, 3, 4, 7, 8, 31, 32}));
}

Value Scope::indices(const Shape& shape, int64_t limit) {
  limit = std::max<int64_t>(limit, 1);
  const auto bound = static_cast<double>(limit);
  if (counter != nullptr && shape.rank() == 0 && random.percent(70)) {
    Value index = random.percent(25) ? binary(kSubtract, full(counter->shape, bound - 1), counter) : counter;
    return convert(random.percent(25) ? with_number(kAdd, index, random.one_of({-1, 1})) : index, shape.type);
  }
  if (random.percent(25)) {
    Value spread = with_number(kMultiply, as_type(like({some_type(), shape.dims}), ElementType::kF32), 37);
    return with_number(kRemainder, convert(unary(kAbs, spread), shape.type), bound);
  }
  return fresh(shape, {.may_be_special = true, .index_limit = limit});
}

Value Scope::fitted(Value value, const Shape& shape) {
  if (Value view = viewed_as(value, shape.dims)) return as_type(view, shape.type);
  const int64_t have = value->shape.elements();
  const int64_t need = shape.elements();
  if (have == 0 || need == 0) return small_constant(shape);
  value = as_type(value, shape.type);
  if (have > need && random.percent(60)) {
    Value zero = full({shape.type}, 0);
    return fitted(reduce(value, zero, {random.below(value->shape.rank())}, kAdd), shape);
  }
  const int64_t copies = ceil_div(need, have);
  Value repeated = reshape(broadcast(reshape(value, {have}), {copies, have}, {1}), {copies * have});
  return reshape(slice_along(repeated, 0, 0, need), shape.dims);
}

Value Scope::at_most(Value value, int64_t elements) {
  Dims dims = value->shape.dims;
  while (product(dims) > std::max<int64_t>(elements, 1)) {
    int64_t& longest = *std::max_element(dims.begin(), dims.end());
    longest = ceil_div(longest, 2);
  }
  return slice(value, Dims(dims.size()), dims);
}

Value Scope::as_type(Value value, ElementType type) {
  const bool loses_nans = is_float(type) && !float_format(type).has_nan();
  return convert(loses_nans && value->shape.type != type ? without_nans(value) : value, type);
}

Value Scope::without_nans(Value value) {
  const bool is_argument = value->is(kParameter) && depth == 0;
  if (!is_inexact(value->shape.type) || is_argument) return value;
  return select(compare(Direction::kEq, value, value), value, full(value->shape, 1));
}

}  // namespace stretto::random
