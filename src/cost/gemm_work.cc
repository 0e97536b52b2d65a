#include "cost/gemm_work.h"

#include <cmath>

namespace stretto {
namespace {

GemmWork of_dot(const Instruction& dot) {
  const auto& dims = dot.get<DotDims>();
  const auto free_size = [](const Shape& shape, const Dims& batch, const Dims& contracting) {
    return product(pick(shape.dims, other_dims(shape.rank(), joined(batch, contracting))));
  };
  const Shape& lhs = dot.operands[0]->shape;
  return {{product(pick(lhs.dims, dims.lhs_batch)), free_size(lhs, dims.lhs_batch, dims.lhs_contracting),
           free_size(dot.operands[1]->shape, dims.rhs_batch, dims.rhs_contracting),
           product(pick(lhs.dims, dims.lhs_contracting))},
          lhs.type,
          dot.operands[1]->shape.type,
          dot.shape.type};
}

GemmWork of_convolution(const Instruction& convolution) {
  const auto& dims = convolution.get<Convolution>();
  const Shape& kernel = convolution.operands[1]->shape;
  const int64_t features = std::max<int64_t>(kernel.dims[dims.kernel_output_feature], 1);
  const int64_t groups = dims.feature_groups * dims.batch_groups;
  GemmWork work{{groups, convolution.shape.elements() / features, features / groups, kernel.elements() / features},
                kernel.type,
                kernel.type,
                convolution.shape.type};
  for (const WindowDim& dim : dims.window) work.count /= static_cast<double>(dim.base_dilation);
  return work;
}

std::optional<int64_t> integer_attribute(const CustomCall& call, std::string_view name) {
  const auto found = std::ranges::find(call.attributes, name, &ForeignAttribute::name);
  if (found == call.attributes.end() || found->kind != ForeignAttribute::Kind::kNumbers) return std::nullopt;
  const Shape& shape = found->numbers.shape();
  return is_integer(shape.type) && shape.elements() == 1 ? std::optional(found->numbers.integer_at(0)) : std::nullopt;
}

// Going forwards there are two products. Going backwards the scores are computed again, and there are five.
GemmWork attention(GemmSize scores, ElementType type, bool is_backward, double unmasked_share) {
  return {scores, type, type, type, (is_backward ? 5 : 2) * unmasked_share, true};
}

std::optional<GemmWork> of_transformer_engine_attention(const Instruction& instruction) {
  const auto& call = instruction.get<CustomCall>();
  const auto get = [&](std::string_view name) {
    return std::max<int64_t>(integer_attribute(call, name).value_or(0), 0);
  };
  const int64_t width = get("head_dim") > 0 ? get("head_dim") : get("qk_head_dim") / 2 + get("v_head_dim") / 2;
  GemmSize scores{0, get("q_max_seqlen"), get("kv_max_seqlen"), width};
  if (__builtin_mul_overflow(get("input_batch"), get("attn_heads"), &scores.b) || scores.flops() == 0)
    return std::nullopt;
  // Masks 0 and 1 are none and padding; the others are causal.
  double share = get("mask_type") > 1 ? 0.5 : 1;
  if (const int64_t window = get("window_size_left"); window > 0)
    share = std::min(share, static_cast<double>(window + get("window_size_right")) / static_cast<double>(scores.n));
  return attention(scores, instruction.operands[0]->shape.type, call.target.find("backward") != std::string::npos,
                   share);
}

// The queries and keys have four dimensions, in one of several orders, with the head's last. The softmax's statistics,
// where there are any, are [batch, heads, queries].
std::optional<GemmWork> of_cudnn_attention(const Instruction& instruction) {
  const Shape& queries = instruction.operands[0]->shape;
  const Shape& keys = instruction.operands[1]->shape;
  if (queries.rank() != 4 || keys.rank() != 4 || queries.elements() == 0) return std::nullopt;
  const auto& call = instruction.get<CustomCall>();
  const bool is_backward = call.target.ends_with("Backward");
  int axis = queries.dims[1] >= queries.dims[2] ? 1 : 2;
  const Shape* statistics = !is_backward && instruction.shape.result_count() > 1 ? &instruction.shape.result(1)
                            : is_backward && instruction.operands.size() > 3     ? &instruction.operands[3]->shape
                                                                                 : nullptr;
  if (statistics != nullptr && statistics->rank() == 3) axis = queries.dims[1] == statistics->dims[2] ? 1 : 2;
  const GemmSize scores{queries.dims[0] * queries.dims[3 - axis], queries.dims[axis], keys.dims[axis], queries.dims[3]};
  const auto is_causal = [](const ForeignAttribute& it) { return it.text.find("CAUSAL") != std::string::npos; };
  return attention(scores, queries.type, is_backward, std::ranges::any_of(call.attributes, is_causal) ? 0.5 : 1);
}

// With b batches, the three arrays hold b·m·k, b·k·n and b·m·n elements, whatever the order of their dimensions.
std::optional<GemmWork> of_library_gemm(const Shape& lhs, const Shape& rhs, const Shape& result) {
  if (lhs.elements() == 0 || rhs.elements() == 0 || result.elements() == 0) return std::nullopt;
  int64_t batch = 1;
  const int64_t batch_dims = std::min({lhs.rank(), rhs.rank(), result.rank()}) - 2;
  for (int64_t i = 0; i < batch_dims && contains(lhs.dims, result.dims[i]) && contains(rhs.dims, result.dims[i]); ++i)
    batch *= result.dims[i];
  const auto side = [&](const Shape& with, const Shape& also, const Shape& without) {
    const double square = 1.0 * with.elements() * also.elements() / without.elements() / batch;
    return std::max<int64_t>(std::llround(std::sqrt(square)), 1);
  };
  return GemmWork{
      {batch, side(lhs, result, rhs), side(rhs, result, lhs), side(lhs, rhs, result)}, lhs.type, rhs.type, result.type};
}

std::optional<GemmWork> of_custom_call(const Instruction& instruction) {
  const std::string& target = instruction.get<CustomCall>().target;
  const auto& operands = instruction.operands;
  if (operands.size() < 2 || instruction.shape.result_count() == 0) return std::nullopt;
  if (target.starts_with("te_fused_attn_")) return of_transformer_engine_attention(instruction);
  if (target.starts_with("__cudnn$fmha")) return of_cudnn_attention(instruction);
  const Shape& result = instruction.shape.result(0);
  if (target == "__cublas$gemm" || target.starts_with("__cublas$lt$matmul"))
    return of_library_gemm(operands[0]->shape, operands[1]->shape, result);
  // Each of its operands is followed by its scale.
  if (target.starts_with("te_gemm") && operands.size() > 2)
    return of_library_gemm(operands[0]->shape, operands[2]->shape, result);
  return std::nullopt;
}

}  // namespace

std::optional<GemmWork> gemm_work(const Instruction& instruction) {
  if (instruction.is(Opcode::kDot)) return of_dot(instruction);
  if (instruction.is(Opcode::kConvolution)) return of_convolution(instruction);
  return instruction.is(Opcode::kCustomCall) ? of_custom_call(instruction) : std::nullopt;
}

}  // namespace stretto
