#include "ir/hlo/proto_writer.h"

#include <bit>

#include "ir/hlo/fields.h"
#include "ir/hlo/foreign_attributes.h"
#include "ir/hlo/literals.h"
#include "ir/hlo/nodes.h"

namespace stretto::hlo {
namespace {

using enum Opcode;

// Of HloInstructionProto.
enum Field : uint8_t {
  kLiteral = 8,
  kFusionKind = 11,
  kDimensions = 14,
  kWindow = 15,
  kConvolutionDims = 16,
  kSliceDims = 17,
  kExponentBits = 18,
  kMantissaBits = 19,
  kDynamicSliceSizes = 20,
  kPadding = 21,
  kChannelId = 26,
  kTarget = 28,
  kDotDims = 30,
  kFftType = 31,
  kFftLength = 32,
  kGatherDims = 33,
  kGatherSliceSizes = 34,
  kBackendConfig = 43,
  kIsHostTransfer = 47,
  kScatterDims = 48,
  kReplicaGroups = 49,
  kFeatureGroups = 50,
  kSourceTargetPairs = 52,
  kBatchGroups = 58,
  kSolveOptions = 59,
  kIsStable = 60,
  kCholeskyOptions = 62,
  kDirection = 63,
  kHasSideEffect = 65,
  kRngAlgorithm = 70,
  kUsesGlobalIds = 71,
  kComparisonType = 72,
  kOperandAliasing = 74,
  kApiVersion = 77,
  kK = 81,
  kLargest = 85,
};

constexpr int kTypedFfi = 4;

uint32_t literal_field(ElementType type) {
  using enum ElementType;
  constexpr std::pair<ElementType, uint32_t> kFields[] = {{kPred, 2},  {kU8, 3},  {kS32, 4},  {kS64, 5},  {kU32, 6},
                                                          {kU64, 7},   {kF32, 8}, {kF64, 9},  {kF16, 11}, {kC64, 12},
                                                          {kBF16, 13}, {kS8, 15}, {kU16, 16}, {kS16, 17}, {kC128, 18}};
  for (const auto& [listed, field] : kFields) {
    if (listed == type) return field;
  }
  return xla_number_of(type);  // for the newer types the two numbers agree
}

Message literal_proto(const Literal& literal) {
  const Shape& shape = literal.shape();
  Message proto = Message().message(1, shape_proto(shape));
  const uint32_t field = literal_field(shape.type);
  if (!is_integer(shape.type) || bit_width(shape.type) < 32) {
    return proto.text(field, {reinterpret_cast<const char*>(literal.data()), static_cast<size_t>(shape.bytes())});
  }
  for (int64_t i = 0; i < shape.elements(); ++i) proto.integer(field, literal.integer_at(i));
  return proto;
}

Message window_proto(const std::vector<WindowDim>& window) {
  Message proto;
  for (const WindowDim& dim : window) {
    proto.message(1, Message()
                         .integer(1, dim.size)
                         .integer(2, dim.stride)
                         .integer(3, dim.low)
                         .integer(4, dim.high)
                         .integer(5, dim.window_dilation)
                         .integer(6, dim.base_dilation)
                         .integer(7, dim.reversed));
  }
  return proto;
}

// One overload for each kind of attributes.
struct AttributeWriter {
  Message& proto;
  const Instruction& instruction;

  void operator()(std::monostate /*none*/) const {
    if (instruction.is(kDynamicSlice)) proto.integers(kDynamicSliceSizes, instruction.shape.dims);
  }
  void operator()(const Literal& literal) const {
    if (!is_large(literal.shape())) proto.message(kLiteral, literal_proto(literal));
  }
  void operator()(Position position) const {
    proto.integer(kDimensions, position.value);
    if (instruction.is(kSort)) proto.integer(kIsStable, true);
  }
  void operator()(const Dimensions& dimensions) const { proto.integers(kDimensions, dimensions.dims); }
  void operator()(Comparison comparison) const {
    proto.text(kDirection, direction_names()[static_cast<int>(comparison.direction)]);
    if (comparison.total_order && is_float(instruction.operands[0]->shape.type))
      proto.text(kComparisonType, "TOTALORDER");
  }
  void operator()(Precision precision) const {
    proto.integer(kExponentBits, precision.exponent_bits).integer(kMantissaBits, precision.mantissa_bits);
  }
  void operator()(const Slice& slice) const {
    for (size_t i = 0; i < slice.starts.size(); ++i) {
      proto.message(kSliceDims,
                    Message().integer(1, slice.starts[i]).integer(2, slice.limits[i]).integer(3, slice.strides[i]));
    }
  }
  void operator()(const Padding& padding) const {
    Message config;
    for (size_t i = 0; i < padding.low.size(); ++i) {
      config.message(1,
                     Message().integer(1, padding.low[i]).integer(2, padding.high[i]).integer(3, padding.interior[i]));
    }
    proto.message(kPadding, config);
  }
  void operator()(const Indexing& indexing) const {
    proto.message(instruction.is(kGather) ? kGatherDims : kScatterDims,
                  Message()
                      .integers(1, indexing.window_dims)
                      .integers(2, indexing.collapsed_dims)
                      .integers(3, indexing.indexed_dims)
                      .integer(4, last_dim_of_indices(instruction.operands))
                      .integers(5, indexing.operand_batching_dims)
                      .integers(6, indexing.indices_batching_dims));
    proto.integers(kGatherSliceSizes, indexing.slice_sizes);
  }
  void operator()(const DotDims& dims) const {
    proto.message(kDotDims, Message()
                                .integers(1, dims.lhs_contracting)
                                .integers(2, dims.rhs_contracting)
                                .integers(3, dims.lhs_batch)
                                .integers(4, dims.rhs_batch));
  }
  void operator()(const Window& window) const { proto.message(kWindow, window_proto(window.dims)); }
  void operator()(const Convolution& conv) const {
    Message dims;
    dims.integer(7, conv.input_batch).integer(8, conv.input_feature).integers(11, conv.input_spatial);
    dims.integer(3, conv.kernel_input_feature).integer(4, conv.kernel_output_feature).integers(6, conv.kernel_spatial);
    dims.integer(9, conv.output_batch).integer(10, conv.output_feature).integers(12, conv.output_spatial);
    proto.message(kWindow, window_proto(conv.window)).message(kConvolutionDims, dims);
    proto.integer(kFeatureGroups, conv.feature_groups).integer(kBatchGroups, conv.batch_groups);
  }
  void operator()(Cumulative cumulative) const {
    proto.text(kTarget, name_of(kCumulative)).integer(kApiVersion, kTypedFfi);
    proto.text(kBackendConfig, fmt::format("{{dimension = {}, reverse = {}}}", cumulative.dim, cumulative.reverse));
  }
  void operator()(TopK top) const { proto.integer(kK, top.k).integer(kLargest, top.largest); }
  void operator()(const Fft& fft) const {
    proto.integer(kFftType, static_cast<int>(fft.kind)).integers(kFftLength, fft.lengths);
  }
  void operator()(Triangular options) const {
    if (instruction.is(kCholesky)) {
      proto.message(kCholeskyOptions, Message().integer(1, options.lower));
      return;
    }
    proto.message(kSolveOptions, Message()
                                     .integer(1, options.left_side)
                                     .integer(2, options.lower)
                                     .integer(3, options.unit_diagonal)
                                     .integer(4, static_cast<int>(options.transpose) + 1));
  }
  void operator()(Generator generator) const { proto.integer(kRngAlgorithm, static_cast<int>(generator.algorithm)); }
  void operator()(const CustomCall& call) const {
    proto.text(kTarget, valid_utf8(call.target))
        .integer(kHasSideEffect, call.has_side_effect)
        .integer(kApiVersion, kTypedFfi);
    if (!call.attributes.empty()) proto.text(kBackendConfig, print_foreign_attributes(call.attributes));
    for (int64_t i = 0; i < std::ssize(call.aliased_operands); ++i) {
      if (call.aliased_operands[i] < 0) continue;
      proto.message(
          kOperandAliasing,
          Message().integers(1, result_path(i, call.aliased_operands.size())).integer(2, call.aliased_operands[i]));
    }
  }
  void operator()(Channel channel) const { proto.integer(kChannelId, channel.id).integer(kIsHostTransfer, true); }
  void operator()(const Fusion& fusion) const {
    proto.text(kFusionKind, fusion.kind == Fusion::Kind::kRoutine ? "kCustom" : "kLoop");
  }
  void operator()(const Collective& collective) const {
    for (const Dims& group : *collective.groups) {
      if (instruction.is(kCollectivePermute)) {
        proto.message(kSourceTargetPairs, Message().integer(1, group[0]).integer(2, group[1]));
      } else {
        proto.message(kReplicaGroups, Message().integers(1, group));
      }
    }
    if (!collective.dims.empty()) proto.integer(kDimensions, collective.dims[0]);
    proto.integer(kChannelId, 1);
    if (instruction.is(kAllGather) || instruction.is(kAllReduce) || instruction.is(kReduceScatter)) {
      proto.integer(kUsesGlobalIds, true);
    }
  }
  // A compiled program has neither.
  void operator()(const Sharding&) const {}
  void operator()(const Manual&) const {}
};

// The length of the character that `text` begins with, or 0 if there is none.
size_t character_length(std::string_view text) {
  const auto byte = [&](size_t i) { return static_cast<unsigned char>(text[i]); };
  const size_t length = std::countl_one(byte(0));
  if (length == 0) return 1;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  uint32_t code = byte(0) & (0x7f >> length);
  for (size_t i = 1; i < length; ++i) {
    if (std::countl_one(byte(i)) != 1) return 0;
    code = code << 6 | (byte(i) & 0x3f);
  }
  constexpr uint32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const bool is_surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kSmallest[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

}  // namespace

Message shape_proto(const Shape& shape) {
  Message proto = Message().integer(2, xla_number_of(shape.type)).integers(3, shape.dims);
  for (const Shape& part : shape.parts) proto.message(4, shape_proto(part));
  if (kind_of(shape.type) == TypeKind::kOther) return proto;
  const Dims dims = count_to(shape.rank());
  constexpr uint32_t kTailPadding = 16;
  proto.integers(6, Dims(shape.rank(), 0));
  return proto.message(5, Message().integers(1, {dims.rbegin(), dims.rend()}).integer(kTailPadding, 1));
}

std::string valid_utf8(std::string_view text) {
  std::string valid;
  while (!text.empty()) {
    const size_t length = character_length(text);
    valid += length > 0 ? text.substr(0, length) : "?";
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  return valid;
}

void add_attributes(Message& proto, const Instruction& instruction) {
  std::visit(AttributeWriter{proto, instruction}, instruction.attributes);
}

}  // namespace stretto::hlo
