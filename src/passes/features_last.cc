#include "passes/features_last.h"

#include "ir/builder.h"

namespace stretto {
namespace {

// With fewer features in a group there are no whole runs to fetch, and too little work to repay the copy.
constexpr int64_t kRunFeatures = 8;

// `features` and `lines` are the operand's two dimensions that are not spatial. All three are renumbered.
Instruction* with_features_last(Builder& builder, Instruction* operand, int64_t& features, int64_t& lines,
                                Dims& spatial) {
  const Shape& shape = operand->shape;
  // The convolution's fusion will read through a transpose.
  const bool is_transposed = operand->is(Opcode::kTranspose);
  const int64_t last = is_transposed ? position_of(operand->dimensions(), shape.rank() - 1) : shape.rank() - 1;
  if (!contains(spatial, last) || product(pick(shape.dims, spatial)) == 1) return operand;
  const Dims order = joined(joined({lines}, spatial), {features});
  const Dims positions = inverse_permutation(order);
  features = positions[features];
  lines = positions[lines];
  spatial = pick(positions, spatial);
  Instruction* moved = is_transposed ? builder.transpose(operand->operands[0], pick(operand->dimensions(), order))
                                     : builder.transpose(operand, order);
  return builder.make(Opcode::kCopy, {moved});
}

}  // namespace

void store_features_last(Computation& computation) {
  const bool has_changed = computation.rewrite([&](Instruction& instruction) -> Instruction* {
    if (!instruction.is(Opcode::kConvolution) || byte_width(instruction.operands[0]->shape.type) >= 4) return nullptr;
    Convolution conv = instruction.get<Convolution>();
    const Dims& kernel = instruction.operands[1]->shape.dims;
    const int64_t outputs = kernel[conv.kernel_output_feature] / (conv.feature_groups * conv.batch_groups);
    if (kernel[conv.kernel_input_feature] % kRunFeatures != 0 || outputs < kRunFeatures) return nullptr;
    Builder builder(computation, &instruction);
    const std::vector<Instruction*> operands = {
        with_features_last(builder, instruction.operands[0], conv.input_feature, conv.input_batch, conv.input_spatial),
        with_features_last(builder, instruction.operands[1], conv.kernel_input_feature, conv.kernel_output_feature,
                           conv.kernel_spatial)};
    if (operands == instruction.operands) return nullptr;
    Instruction changed = instruction.with_operands(operands);
    changed.attributes = conv;
    return computation.add(std::move(changed));
  });
  if (has_changed) computation.remove_dead();
}

}  // namespace stretto
