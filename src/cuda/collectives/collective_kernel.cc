#include "cuda/collectives/collective_kernel.h"

#include "ir/builder.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

Instruction* subtree(Builder& builder, Instruction* terms, int64_t first, int64_t count, Opcode combiner) {
  if (count == 1) {
    return builder.convert(builder.slice_along(terms, 0, first, first + 1),
                           accumulator_type(combiner, terms->shape.type));
  }
  const int64_t half = first_half(count);
  Instruction* left = subtree(builder, terms, first, half, combiner);
  return builder.binary(combiner, left, subtree(builder, terms, first + half, count - half, combiner));
}

}  // namespace

const Instruction& fusion_of(const CollectiveKernel& kernel, Computation& holder) {
  const Shape shape = {kernel.from, kernel.dims};
  auto body = std::make_unique<Computation>();
  Builder builder(*body);
  Instruction* operand = body->add_parameter(shape);
  Instruction* root = kernel.kind == CollectiveKernel::Kind::kTree
                          ? builder.convert(subtree(builder, operand, 0, kernel.dims[0], kernel.combiner), kernel.to)
                          : builder.transpose(operand, {1, 0, 2});
  body->results = {root};
  return *Builder(holder).make(Opcode::kFusion, root->shape, {holder.add_parameter(shape)}, Fusion{},
                               only_body(std::move(body)));
}

}  // namespace stretto::cuda
