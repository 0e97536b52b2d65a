// Triangular solves and Cholesky's factorisation, a block of unknowns at a time. The first block is the short one, and
// reads the operand. All others are whole and work in place, so they share their kernels.
#include "cuda/codegen/routines.h"
#include "cuda/codegen/triangular_kernels.h"

namespace stretto::cuda {
namespace {

using Diagonal = SubstitutionStep::Diagonal;

MatrixBatch matrices_of(const RoutineArrays& arrays, int array, const Shape& shape) {
  const auto& [strides, offset] = arrays.strides[array];
  return {array,
          shape.type,
          {shape.dims.begin(), shape.dims.end() - 2},
          {strides.begin(), strides.end() - 2},
          {strides.end()[-2], strides.back(), offset}};
}

// Nothing else differs between the kernels of one name.
void add_launch(FusionPlan& plan, KernelLaunch launch, const char* name, int64_t unknowns, const MatrixBatch& source) {
  launch.code.signature = std::string(kRepeatedKernel) + name;
  for (int64_t number : joined({unknowns, source.steps.row, source.steps.column}, source.batch_strides))
    launch.code.signature += " " + std::to_string(number);
  plan.launches.push_back(std::move(launch));
}

int64_t block_length(int64_t first, int64_t order) { return (order - first - 1) % kTriangularBlock + 1; }

}  // namespace

FusionPlan plan_triangular_solve(const RoutineArrays& arrays) {
  const Instruction& operation = arrays.operation;
  const auto& options = operation.get<Triangular>();
  const int64_t order = operation.operands[0]->shape.dims.back();
  const TriangularForm form(options, order);
  MatrixBatch l = matrices_of(arrays, 0, operation.operands[0]->shape), b = matrices_of(arrays, 1, operation.shape),
              x = matrices_of(arrays, 2, operation.shape);
  l.steps = form.lower_matrix(l.steps);
  b.steps = form.sides(b.steps);
  x.steps = form.sides(x.steps);
  FusionPlan plan;
  for (int64_t first = 0; first < order; first += block_length(first, order)) {
    const SubstitutionStep step{.unknowns = block_length(first, order),
                                .systems = product(std::span(operation.shape.dims).last(2)) / order,
                                .conjugates = options.transpose == Triangular::Transpose::kAdjoint,
                                .diagonal = options.unit_diagonal ? Diagonal::kUnit : Diagonal::kAny,
                                .l = l.from(first, first),
                                .b = (first == 0 ? b : x).from(first, 0),
                                .x = x.from(first, 0)};
    add_launch(plan, solving_kernel(step), "solve", step.unknowns, step.b);
    const int64_t blocks = (order - first - step.unknowns) / kTriangularBlock;
    if (blocks > 0) add_launch(plan, updating_kernel(step, blocks), "update", step.unknowns, step.b);
  }
  return plan;
}

// A pivot that is not positive makes its block NaN, and so all later ones.
FusionPlan plan_cholesky(const RoutineArrays& arrays) {
  const Instruction& operation = arrays.operation;
  const int64_t order = operation.shape.dims.back();
  MatrixBatch operand = matrices_of(arrays, 0, operation.shape), factor = matrices_of(arrays, 1, operation.shape);
  if (!operation.get<Triangular>().lower) {
    operand = operand.transposed();
    factor = factor.transposed();
  }
  FusionPlan plan;
  for (int64_t first = 0, next = 0; first < order; first = next) {
    next = first + block_length(first, order);
    const MatrixBatch& source = first == 0 ? operand : factor;
    const MatrixBatch corner = factor.from(first, first);
    add_launch(plan, factoring_kernel(source.from(first, first), corner, next - first), "factor", next - first, source);
    if (next == order) break;
    const SubstitutionStep step{.unknowns = next - first,
                                .systems = kTriangularBlock,
                                .slices = (order - next) / kTriangularBlock,
                                .conjugates = true,
                                .diagonal = Diagonal::kOfFactor,
                                .l = corner,
                                .b = source.from(next, first).transposed(),
                                .x = factor.from(next, first).transposed()};
    add_launch(plan, solving_kernel(step), "solve", step.unknowns, step.b);
    add_launch(plan, updating_kernel(step, step.slices), "update", step.unknowns, step.b);
  }
  if (order > kTriangularBlock) plan.launches.push_back(finishing_kernel(factor, order));
  return plan;
}

}  // namespace stretto::cuda
