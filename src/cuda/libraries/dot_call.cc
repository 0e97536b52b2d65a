// A dot as cuBLASLt takes it. An array whose dimensions do not come to a strided batch of matrices is copied.
#include "cuda/libraries/contraction_calls.h"
#include "cuda/libraries/cublaslt.h"
#include "passes/mark_tf32.h"

namespace stretto::cuda {
namespace {

using Value = Builder::Value;

// A dimension of cuBLASLt's grids.
constexpr int64_t kMostBatches = 65535;

// `matrices` has the dimensions of the batch, the rows and the columns.
std::optional<BlasMatrix> as_blas_matrix(Value matrices) {
  const std::optional<Place> place = CallPlanner::place_of(matrices);
  if (!place) return std::nullopt;
  const Dims &dims = matrices->shape.dims, &strides = place->strides;
  for (const auto& [down, across] : {std::pair(1, 2), {2, 1}}) {
    const int64_t leading = dims[across] == 1 ? dims[down] : strides[across];
    if ((dims[down] > 1 && strides[down] != 1) || leading < dims[down] || leading > INT32_MAX) continue;
    return BlasMatrix{place->start, matrices->shape.type,          dims[down], dims[across],
                      leading,      dims[0] == 1 ? 0 : strides[0], down == 2};
  }
  return std::nullopt;
}

BlasMatrix operand_matrix(CallPlanner& planner, Value operand, const Dims& order, const Dims& dims) {
  Value ordered = planner.transpose(operand, order);
  const std::optional<BlasMatrix> in_place = as_blas_matrix(planner.reshape(ordered, dims));
  return in_place ? *in_place : as_blas_matrix(planner.reshape(planner.stored(ordered), dims)).value();
}

// What NVIDIA advises.
int64_t workspace_bytes(const Target& target) { return int64_t{target.architecture >= 90 ? 32 : 4} << 20; }

}  // namespace

bool plan_cublaslt_call(const BareContraction& dot, const Target& target) {
  CallPlanner& planner = dot.planner;
  const auto& dims = dot.operation.get<DotDims>();
  const Shape &left = dot.lhs->shape, &right = dot.rhs->shape;
  const Dims row_dims = other_dims(left.rank(), joined(dims.lhs_batch, dims.lhs_contracting));
  const Dims column_dims = other_dims(right.rank(), joined(dims.rhs_batch, dims.rhs_contracting));
  const int64_t batches = product(pick(left.dims, dims.lhs_batch)), rows = product(pick(left.dims, row_dims));
  const int64_t terms = product(pick(left.dims, dims.lhs_contracting));
  const int64_t columns = product(pick(right.dims, column_dims));
  if (batches > kMostBatches || std::max({rows, columns, terms}) > INT32_MAX) return false;

  BlasProduct call{.batches = batches, .allows_tf32 = is_tf32_dot(dot.operation), .algorithm = dot.choose_algorithm()};
  call.a = operand_matrix(planner, dot.lhs, joined(joined(dims.lhs_batch, row_dims), dims.lhs_contracting),
                          {batches, rows, terms});
  call.b = operand_matrix(planner, dot.rhs, joined(joined(dims.rhs_batch, dims.rhs_contracting), column_dims),
                          {batches, terms, columns});
  Value result = dot.result();
  const bool is_direct = as_blas_matrix(planner.reshape(result, {batches, rows, columns})).has_value();
  if (!is_direct) result = planner.temporary(result->shape);
  call.d = as_blas_matrix(planner.reshape(result, {batches, rows, columns})).value();
  // Only operands can be transposed, so a row-major result is found as the product of the transposes.
  if (call.d.is_transposed) {
    std::swap(call.a, call.b);
    for (BlasMatrix* matrix : {&call.a, &call.b, &call.d}) matrix->is_transposed = !matrix->is_transposed;
  }
  call.workspace = planner.workspace(workspace_bytes(target));
  planner.call(cublaslt_call(call));
  if (!is_direct) dot.assign_result(result);
  return true;
}

}  // namespace stretto::cuda
