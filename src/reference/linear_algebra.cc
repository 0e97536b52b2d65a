#include "base/error.h"
#include "numerics/substitution.h"
#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto::reference {
namespace {

Literal widened(const Literal& operand) {
  return is_narrow_float(operand.shape().type) ? converted(operand, ElementType::kF32) : operand;
}

// Calls visit(first element, number) for each matrix.
template <typename Visit>
void for_each_matrix(const Literal& matrices, const Visit& visit) {
  const Shape& shape = matrices.shape();
  const int64_t size = product(std::span(shape.dims).last(2));
  const auto visit_as = [&]<typename E>(E /*type*/) {
    for (int64_t i = 0; i < shape.elements() / size; ++i) visit(matrices.as<E>().data() + i * size, i);
  };
  if (shape.type == ElementType::kF32) return visit_as(float{});
  if (shape.type == ElementType::kF64) return visit_as(double{});
  if (shape.type == ElementType::kC64) return visit_as(Complex<float>{});
  STRETTO_CHECK(shape.type == ElementType::kC128);
  visit_as(Complex<double>{});
}

}  // namespace

Literal cholesky(const Instruction& instruction, const Literal& operand) {
  const int64_t order = operand.shape().dims.back();
  const MatrixSteps steps = instruction.get<Triangular>().lower ? MatrixSteps{order, 1} : MatrixSteps{1, order};
  const Literal factors = copy_of(widened(operand));
  for_each_matrix(factors, [&](auto* matrix, int64_t /*number*/) { factor_cholesky(order, matrix, steps); });
  return converted(factors, instruction.shape.type);
}

Literal triangular_solve(const Instruction& instruction, const Literal& a, const Literal& b) {
  const auto& options = instruction.get<Triangular>();
  const int64_t order = a.shape().dims.back();
  const TriangularForm form(options, order);
  const Substitution solve = {order, product(std::span(b.shape().dims).last(2)) / order,
                              options.transpose == Triangular::Transpose::kAdjoint, options.unit_diagonal};
  const Literal matrices = widened(a);
  const Literal solutions = copy_of(widened(b));
  for_each_matrix(solutions, [&]<typename E>(E* x, int64_t number) {
    substitute(solve, matrices.as<E>().data() + number * order * order, form.lower_matrix({order, 1}), x,
               form.sides({b.shape().dims.back(), 1}));
  });
  return converted(solutions, instruction.shape.type);
}

}  // namespace stretto::reference
