// Matrices are [batch, row, column] here, vectors [batch, row], and numbers [batch].
#include "import/householder.h"

#include "base/error.h"
#include "import/arithmetic.h"

namespace stretto::bytecode {
namespace {

using Value = Builder::Value;
using Values = Builder::Values;
using enum Direction;

// The state after `step` has run on it for each counter below `count`.
Values repeat(Builder& builder, int64_t count, const Values& state,
              const std::function<Values(Builder&, const Array& counter, const Values& state)>& step) {
  if (count == 0) return state;
  const Values operands = joined({builder.full({ElementType::kS32}, 0)}, state);
  Builder::Bodies bodies;
  for (const bool is_condition : {true, false}) {
    Computation& body = *bodies.emplace_back(std::make_unique<Computation>());
    for (Value operand : operands) body.add_parameter(operand->shape);
    Builder inside(body, operands[0]);
    const Array counter(inside, body.parameters[0]);
    if (is_condition) {
      body.results = {counter.is(kLt, counter.number(static_cast<double>(count)))};
    } else {
      body.results = step(inside, counter, {body.parameters.begin() + 1, body.parameters.end()});
      body.results.insert(body.results.begin(), counter + counter.number(1));
    }
  }
  const Values results = builder.results(builder.make(Opcode::kWhile, operands, {}, std::move(bodies)));
  return {results.begin() + 1, results.end()};
}

Array as_matrices(Builder& builder, Value array) {
  const Dims& dims = array->shape.dims;
  if (dims.size() < 2 || !is_inexact(array->shape.type)) {
    fail(ErrorCode::kInvalidArgument, "{} is not a batch of floating-point matrices", to_string(array->shape));
  }
  return {builder, builder.reshape(array, {product({dims.begin(), dims.end() - 2}), dims.end()[-2], dims.back()})};
}

Array positions(Builder& builder, const Array& array, int64_t dim) {
  return {builder, builder.iota(array.shape().with_type(ElementType::kS32), dim)};
}

// array[..., index]
Array at(Builder& builder, const Array& array, const Array& index) {
  const Dims dims(array.shape().dims.begin(), array.shape().dims.end() - 1);
  const Values starts = joined(Values(dims.size(), index.number(0)), {index});
  return Array(builder, builder.dynamic_slice(array, starts, joined(dims, {1}))).reshape(dims);
}

// `array` with array[..., index] replaced.
Array with(Builder& builder, const Array& array, const Array& index, const Array& part) {
  const Values starts = joined(Values(part.shape().rank(), index.number(0)), {index});
  return {builder, builder.dynamic_update_slice(array, part.reshape(joined(part.shape().dims, {1})), starts)};
}

Array conjugate(const Array& array) {
  if (!is_complex(array.shape().type)) return array;
  const Array real = array.apply(Opcode::kReal);
  return real.apply(Opcode::kComplex, -array.apply(Opcode::kImag));
}

// Scaled, so that squares neither overflow nor underflow.
Array length(const Array& vectors) {
  const Array sizes = vectors.apply(Opcode::kAbs);
  const Array largest = sizes.reduce(Opcode::kMaximum, {1});
  const Array scaled = sizes / largest.broadcast(sizes.shape().dims, {0});
  return largest * (scaled * scaled).reduce(Opcode::kAdd, {1}).apply(Opcode::kSqrt);
}

// The reflector whose elements below `diagonal` are those of `column`.
Array reflector_from(Builder& builder, const Array& column, const Array& diagonal) {
  const Array rows = positions(builder, column, 1);
  const Array unit = rows.is(kEq, diagonal).convert(column.shape().type);
  return rows.is(kGt, diagonal).select(column, unit);
}

// (I - scale v v^H) matrix
Array reflect(const Array& matrix, const Array& v, const Array& scale) {
  const Dims& dims = matrix.shape().dims;
  const Array projections = (conjugate(v).broadcast(dims, {0, 1}) * matrix).reduce(Opcode::kAdd, {1});
  const Array scaled = (v * scale.broadcast(v.shape().dims, {0})).broadcast(dims, {0, 1});
  return matrix - scaled * projections.broadcast(dims, {0, 2});
}

Values eliminate_column(Builder& builder, const Array& diagonal, const Values& state) {
  const Array matrix(builder, state[0]);
  const ElementType type = matrix.shape().type;
  const Array column = at(builder, matrix, diagonal);
  const Array zero = column.number(0);
  const Array rows = positions(builder, column, 1);
  const Array is_below = rows.is(kGt, diagonal);
  const auto along_rows = [&](const Array& numbers) { return numbers.broadcast(column.shape().dims, {0}); };

  const Array alpha = at(builder, column, diagonal);
  const Array real_alpha = is_complex(type) ? alpha.apply(Opcode::kReal) : alpha;
  Array has_work = is_below.select(column, zero).is(kNe, zero).reduce(Opcode::kOr, {1});
  if (is_complex(type)) has_work = has_work.apply(Opcode::kOr, alpha.is(kNe, conjugate(alpha)));
  const Array norm = length(rows.is(kGe, diagonal).select(column, zero));
  const Array is_negative = real_alpha.is(kLt, real_alpha.number(0));
  const Array beta = has_work.select(is_negative.select(norm, -norm).convert(type), alpha);
  const Array scale = has_work.select((beta - alpha) / beta, zero);
  const Array tail = column / along_rows(has_work.select(alpha - beta, zero.number(1)));

  const Array v = reflector_from(builder, tail, diagonal);
  const Array reflected = reflect(matrix, v, conjugate(scale));
  const Array updated = positions(builder, matrix, 2).is(kGt, diagonal).select(reflected, matrix);
  const Array betas = along_rows(beta);
  const Array new_column = is_below.select(tail, rows.is(kEq, diagonal).select(betas, column));
  return {with(builder, updated, diagonal, new_column), with(builder, {builder, state[1]}, diagonal, scale)};
}

}  // namespace

Values householder_qr(Builder& builder, Value matrix) {
  const Array matrices = as_matrices(builder, matrix);
  const Dims& dims = matrices.shape().dims;
  const int64_t steps = std::min(dims[1], dims[2]);
  Value scales = builder.full({matrix->shape.type, {dims[0], steps}}, 0);
  const Values results = repeat(builder, steps, {matrices, scales}, eliminate_column);
  const Dims batch(matrix->shape.dims.begin(), matrix->shape.dims.end() - 2);
  return {builder.reshape(results[0], matrix->shape.dims), builder.reshape(results[1], joined(batch, {steps}))};
}

Value householder_product(Builder& builder, Value reflectors, Value scales) {
  const Array matrices = as_matrices(builder, reflectors);
  const int64_t steps = scales->shape.rank() == 0 ? 0 : scales->shape.dims.back();
  scales = builder.reshape(scales, {matrices.shape().dims[0], steps});
  const Array rows = positions(builder, matrices, 1);
  const Array identity = rows.is(kEq, positions(builder, matrices, 2)).convert(matrices.shape().type);
  const auto step = [&](Builder& inside, const Array& counter, const Values& state) {
    const Array diagonal = counter.number(static_cast<double>(steps - 1)) - counter;
    const Array v = reflector_from(inside, at(inside, {inside, state[1]}, diagonal), diagonal);
    return Values{reflect({inside, state[0]}, v, at(inside, {inside, state[2]}, diagonal)), state[1], state[2]};
  };
  return builder.reshape(repeat(builder, steps, {identity, matrices, scales}, step)[0], reflectors->shape.dims);
}

}  // namespace stretto::bytecode
