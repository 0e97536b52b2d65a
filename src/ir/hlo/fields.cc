#include "ir/hlo/fields.h"

#include "base/error.h"

namespace stretto::hlo {
namespace {

using enum Opcode;

constexpr bool kRequired = false;
constexpr bool kUsuallyEmpty = true;

template <typename T>
T& hold(Attributes& attributes) {
  return std::holds_alternative<T>(attributes) ? std::get<T>(attributes) : attributes.emplace<T>();
}

template <typename T>
void choice(FieldVisitor& visitor, std::string_view name, T& value, const std::vector<std::string_view>& words,
            std::optional<int> usual = std::nullopt) {
  int position = static_cast<int>(value);
  visitor.word(name, position, words, usual);
  value = static_cast<T>(position);
}

void flag(FieldVisitor& visitor, std::string_view name, bool& value, bool usual = false) {
  choice(visitor, name, value, {"false", "true"}, usual ? 1 : 0);
}

void small_integer(FieldVisitor& visitor, std::string_view name, int& value) {
  int64_t wide = value;
  visitor.integer(name, wide, std::nullopt);
  value = static_cast<int>(std::clamp<int64_t>(wide, INT32_MIN, INT32_MAX));
}

void one_dimension(FieldVisitor& visitor, int64_t& dim) {
  Dims dims = {dim};
  visitor.dims("dimensions", dims, kRequired);
  if (dims.size() != 1) fail(ErrorCode::kInvalidArgument, "expected one number in dimensions={{...}}");
  dim = dims[0];
}

void visit(FieldVisitor& visitor, Comparison& comparison) {
  choice(visitor, "direction", comparison.direction, direction_names());
  int order = comparison.total_order ? 1 : 0;
  visitor.word("type", order, {"FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"}, 0);
  comparison.total_order = order == 1;
}

void visit_gather(FieldVisitor& visitor, Indexing& indexing) {
  visitor.dims("offset_dims", indexing.window_dims, kRequired);
  visitor.dims("collapsed_slice_dims", indexing.collapsed_dims, kRequired);
  visitor.dims("start_index_map", indexing.indexed_dims, kRequired);
  visitor.dims("operand_batching_dims", indexing.operand_batching_dims, kUsuallyEmpty);
  visitor.dims("start_indices_batching_dims", indexing.indices_batching_dims, kUsuallyEmpty);
  visitor.dims("slice_sizes", indexing.slice_sizes, kRequired);
}

void visit_scatter(FieldVisitor& visitor, Indexing& indexing) {
  visitor.dims("update_window_dims", indexing.window_dims, kRequired);
  visitor.dims("inserted_window_dims", indexing.collapsed_dims, kRequired);
  visitor.dims("scatter_dims_to_operand_dims", indexing.indexed_dims, kRequired);
  visitor.dims("input_batching_dims", indexing.operand_batching_dims, kUsuallyEmpty);
  visitor.dims("scatter_indices_batching_dims", indexing.indices_batching_dims, kUsuallyEmpty);
}

void visit(FieldVisitor& visitor, DotDims& dims) {
  visitor.dims("lhs_batch_dims", dims.lhs_batch, kUsuallyEmpty);
  visitor.dims("lhs_contracting_dims", dims.lhs_contracting, kUsuallyEmpty);
  visitor.dims("rhs_batch_dims", dims.rhs_batch, kUsuallyEmpty);
  visitor.dims("rhs_contracting_dims", dims.rhs_contracting, kUsuallyEmpty);
}

void visit(FieldVisitor& visitor, Convolution& convolution) {
  visitor.window(convolution.window);
  visitor.labels(convolution);
  visitor.integer("feature_group_count", convolution.feature_groups, 1);
  visitor.integer("batch_group_count", convolution.batch_groups, 1);
}

void visit(FieldVisitor& visitor, Triangular& triangular) {
  flag(visitor, "left_side", triangular.left_side);
  flag(visitor, "lower", triangular.lower);
  flag(visitor, "unit_diagonal", triangular.unit_diagonal);
  choice(visitor, "transpose_a", triangular.transpose, {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"});
}

void visit(FieldVisitor& visitor, Collective& collective) {
  choice(visitor, "algorithm", collective.algorithm, {"undecided", "latency_bound", "bandwidth"}, 0);
  choice(visitor, "timing", collective.timing, {"undecided", "synchronous", "asynchronous"}, 0);
}

}  // namespace

void visit_fields(Opcode opcode, Attributes& attributes, FieldVisitor& visitor) {
  switch (opcode) {
    case kIota:
      return visitor.integer("iota_dimension", hold<Position>(attributes).value, std::nullopt);
    case kGetTupleElement:
      return visitor.integer("index", hold<Position>(attributes).value, std::nullopt);
    case kConcatenate:
    case kSort:
      return one_dimension(visitor, hold<Position>(attributes).value);
    case kBroadcast:
    case kReduce:
    case kReverse:
    case kTranspose:
      return visitor.dims("dimensions", hold<Dimensions>(attributes).dims, kRequired);
    case kCompare:
      return visit(visitor, hold<Comparison>(attributes));
    case kReducePrecision:
      small_integer(visitor, "exponent_bits", hold<Precision>(attributes).exponent_bits);
      return small_integer(visitor, "mantissa_bits", hold<Precision>(attributes).mantissa_bits);
    case kSlice:
      return visitor.slice(hold<Slice>(attributes));
    case kPad:
      return visitor.padding(hold<Padding>(attributes));
    case kGather:
      return visit_gather(visitor, hold<Indexing>(attributes));
    case kScatter:
      return visit_scatter(visitor, hold<Indexing>(attributes));
    case kDot:
      return visit(visitor, hold<DotDims>(attributes));
    case kConvolution:
      return visit(visitor, hold<Convolution>(attributes));
    case kReduceWindow:
    case kSelectAndScatter:
      return visitor.window(hold<Window>(attributes).dims);
    case kCumulative:
      one_dimension(visitor, hold<Cumulative>(attributes).dim);
      return flag(visitor, "reverse", hold<Cumulative>(attributes).reverse);
    case kTopK:
      visitor.integer("k", hold<TopK>(attributes).k, std::nullopt);
      return flag(visitor, "largest", hold<TopK>(attributes).largest, true);
    case kFft:
      choice(visitor, "fft_type", hold<Fft>(attributes).kind, {"FFT", "IFFT", "RFFT", "IRFFT"});
      return visitor.dims("fft_length", hold<Fft>(attributes).lengths, kRequired);
    case kCholesky:
      return flag(visitor, "lower", hold<Triangular>(attributes).lower);
    case kTriangularSolve:
      return visit(visitor, hold<Triangular>(attributes));
    case kRngBitGenerator:
      return choice(visitor, "algorithm", hold<Generator>(attributes).algorithm,
                    {"rng_default", "rng_three_fry", "rng_philox"});
    case kRecv:
    case kSend:
      return visitor.integer("channel_id", hold<Channel>(attributes).id, std::nullopt);
    case kFusion:
      return choice(visitor, "kind", hold<Fusion>(attributes).kind, {"loop", "unrolled", "routine"});
    default:
      if (is_collective(opcode)) visit(visitor, hold<Collective>(attributes));
  }
}

std::vector<std::string_view> body_fields(Opcode opcode) {
  // clang-format off
  switch (opcode) {
    case kCumulative: case kReduce: case kReduceWindow: case kScatter: case kSort:
    case kAllReduce: case kManual: case kReduceScatter: return {"to_apply"};
    case kSelectAndScatter: return {"select", "scatter"};
    case kWhile: return {"condition", "body"};
    case kConditional: return {"branch_computations"};
    case kFusion: return {"calls"};
    default: return {};
  }
  // clang-format on
}

}  // namespace stretto::hlo
