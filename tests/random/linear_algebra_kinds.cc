#include <cmath>

#include "random/kinds.h"

namespace stretto::random {
namespace {

using enum ElementType;

Values fourier_transform(Scope& scope) {
  using enum Fft::Kind;
  Random& random = scope.random;
  Value value = scope.at_most(scope.any(1), 20'000 / scope.runs);
  if (value->shape.elements() == 0) return {};
  const Dims& dims = value->shape.dims;
  const ElementType part = part_type(value->shape.type) == kF64 ? kF64 : kF32;
  const int64_t rank = random.percent(70) ? 1 : random.between(1, std::min<int64_t>(std::ssize(dims), 3));
  Fft fft{random.one_of({kFft, kIfft, kRfft, kIrfft}), Dims(dims.end() - rank, dims.end())};
  if (fft.kind == kIrfft) fft.lengths.back() = std::max<int64_t>(2 * dims.back() - random.between(1, 2), 1);
  return {scope.make(Opcode::kFft, {scope.convert(value, fft.kind == kRfft ? part : complex_type(part))}, fft)};
}

// Matrices whose diagonal dominates, so that either triangle is well conditioned and has a Cholesky factor.
Value dominant_matrices(Scope& scope) {
  Random& random = scope.random;
  Dims dims = random_dims(random, random.one_of({0, 0, 1, 1, 2}), std::min<int64_t>(scope.setting.elements / 4, 20));
  const auto longest = static_cast<int64_t>(std::sqrt(scope.setting.elements / product(dims) / scope.runs));
  const int64_t side = random_extent(random, std::min<int64_t>(longest, 200));
  dims = joined(dims, {side, side});
  const Shape shape{random.one_of({kF32, kF32, kF32, kF64, kF64, kC64, kC128}), dims};
  const Shape positions = shape.with_type(kS32);
  Value is_diagonal =
      scope.compare(Direction::kEq, scope.iota(positions, shape.rank() - 1), scope.iota(positions, shape.rank() - 2));
  Value rest = scope.fresh(shape, {.may_be_special = true, .scale = 1 / static_cast<double>(side)});
  // Now and then there is no factor.
  return scope.select(is_diagonal, scope.with_number(Opcode::kAdd, rest, random.percent(5) ? 0 : 4), rest);
}

Values cholesky(Scope& scope) {
  return {scope.make(Opcode::kCholesky, {dominant_matrices(scope)}, Triangular{.lower = scope.random.percent(60)})};
}

Values triangular_solve(Scope& scope) {
  using enum Triangular::Transpose;
  Random& random = scope.random;
  Value matrices = dominant_matrices(scope);
  const Triangular form{random.percent(50), random.percent(60), random.percent(25),
                        random.one_of({kNone, kNone, kTranspose, kAdjoint})};
  Shape sides = matrices->shape;
  sides.dims[sides.rank() - (form.left_side ? 1 : 2)] = random_extent(random, 2 * sides.dims.back());
  return {scope.make(Opcode::kTriangularSolve, {matrices, scope.like(sides)}, form)};
}

}  // namespace

std::vector<Kind> linear_algebra_kinds() {
  return {{"fft", 6, fourier_transform}, {"cholesky", 3, cholesky}, {"triangular-solve", 4, triangular_solve}};
}

}  // namespace stretto::random
