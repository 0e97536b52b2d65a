#include "cuda/test_gpu/cudnn/descriptor.h"

namespace stretto::test_gpu {
namespace {

Tensor tensor_of(const Descriptor& tensor) {
  const std::map<DataType, ElementType> types = {{DataType::kF16, ElementType::kF16},
                                                 {DataType::kBF16, ElementType::kBF16},
                                                 {DataType::kF32, ElementType::kF32},
                                                 {DataType::kF64, ElementType::kF64}};
  return {types.at(static_cast<DataType>(tensor.one(Attribute::kTensorType, ValueType::kDataType))),
          tensor.all(Attribute::kTensorDims), tensor.all(Attribute::kTensorStrides), tensor.one(Attribute::kTensorId),
          tensor.one(Attribute::kTensorAlignment)};
}

bool is_dense(const Tensor& tensor, const Dims& order) {
  return pick(tensor.strides, order) == row_major_strides(pick(tensor.dims, order));
}

}  // namespace

Correlation::Correlation(const Descriptor& operation)
    : kind(operation.kind),
      x(tensor_of(operation.part(attribute_of(kind, kX), Kind::kTensor))),
      w(tensor_of(operation.part(attribute_of(kind, kW), Kind::kTensor))),
      y(tensor_of(operation.part(attribute_of(kind, kY), Kind::kTensor))) {
  const Descriptor& window = operation.part(attribute_of(kind, kConvolution), Kind::kConvolution);
  strides = window.all(Attribute::kConvolutionStrides);
  dilations = window.all(Attribute::kConvolutionDilations);
  paddings = window.all(Attribute::kConvolutionLowPaddings);
  const int64_t rank = window.one(Attribute::kConvolutionRank);
  const bool is_wide = x.type == ElementType::kF64;
  const ValueType scale = is_wide ? ValueType::kDouble : ValueType::kFloat;
  STRETTO_DEMAND(decode_float(operation.one(attribute_of(kind, kAlpha), scale), is_wide ? x.type : ElementType::kF32) ==
                 1);
  STRETTO_DEMAND(operation.one(attribute_of(kind, kBeta), scale) == 0);
  STRETTO_DEMAND(static_cast<DataType>(window.one(Attribute::kConvolutionComputeType, ValueType::kDataType)) ==
                 (is_wide ? DataType::kF64 : DataType::kF32));
  STRETTO_DEMAND(static_cast<ConvolutionMode>(window.one(Attribute::kConvolutionMode, ValueType::kConvolutionMode)) ==
                 ConvolutionMode::kCrossCorrelation);
  STRETTO_DEMAND(w.type == x.type && y.type == x.type && x.id != w.id && x.id != y.id && w.id != y.id);
  STRETTO_DEMAND((rank == 2 || rank == 3) && paddings == window.all(Attribute::kConvolutionHighPaddings));
  for (const Dims* list : {&strides, &dilations, &paddings}) STRETTO_DEMAND(std::ssize(*list) == rank);
  for (const Tensor* tensor : {&x, &w, &y}) STRETTO_DEMAND(std::ssize(tensor->dims) == rank + 2);
  const auto all_have = [&](const Dims& order) {
    return is_dense(x, order) && is_dense(w, order) && is_dense(y, order);
  };
  STRETTO_DEMAND(all_have(count_to(rank + 2)) || (!is_wide && all_have(joined(other_dims(rank + 2, {1}), {1}))));
  STRETTO_DEMAND(x.dims[0] == y.dims[0] && w.dims[0] == y.dims[1] && x.dims[1] % w.dims[1] == 0);
  STRETTO_DEMAND(w.dims[0] % (x.dims[1] / w.dims[1]) == 0);
  for (int64_t i = 0; i < rank; ++i) {
    const int64_t room = x.dims[i + 2] + 2 * paddings[i] - (w.dims[i + 2] - 1) * dilations[i] - 1;
    STRETTO_DEMAND(paddings[i] >= 0 && strides[i] > 0 && dilations[i] > 0);
    STRETTO_DEMAND(room >= 0 && y.dims[i + 2] == room / strides[i] + 1);
  }
}

// All three kinds visit the same triples of elements, and add the product of two to the third.
void Correlation::run(Turn& turn, const std::map<int64_t, void*>& addresses, bool in_tf32, double error) const {
  const Tensor* tensors[] = {&x, &w, &y};
  const int found = kind == Kind::kForward ? 2 : kind == Kind::kBackwardFilter ? 1 : 0;
  std::vector<double> values[3];
  for (int i = 0; i < 3; ++i) {
    values[i].resize(product(tensors[i]->dims));
    if (i == found) continue;
    const std::byte* array = turn.read(addresses.at(tensors[i]->id), std::ssize(values[i]) * byte_width(x.type));
    for (int64_t j = 0; double& value : values[i]) {
      value = load_float(array, j++, x.type);
      if (in_tf32 && x.type == ElementType::kF32) value = cut_to_tf32(value);
    }
  }
  const int64_t group_outputs = w.dims[0] / (x.dims[1] / w.dims[1]);
  const Dims taps(w.dims.begin() + 1, w.dims.end());
  Dims out(y.dims.size()), tap(taps.size());
  do {
    do {
      int64_t at[] = {out[0] * x.strides[0] + (out[1] / group_outputs * taps[0] + tap[0]) * x.strides[1],
                      out[1] * w.strides[0] + tap[0] * w.strides[1], out[0] * y.strides[0] + out[1] * y.strides[1]};
      bool exists = true;
      for (size_t i = 0; i < strides.size(); ++i) {
        const int64_t position = out[i + 2] * strides[i] + tap[i + 1] * dilations[i] - paddings[i];
        exists &= position >= 0 && position < x.dims[i + 2];
        at[0] += position * x.strides[i + 2];
        at[1] += tap[i + 1] * w.strides[i + 2];
        at[2] += out[i + 2] * y.strides[i + 2];
      }
      const int first = (found + 1) % 3, second = (found + 2) % 3;
      if (exists) values[found][at[found]] += values[first][at[first]] * values[second][at[second]];
    } while (next_index(tap, taps));
  } while (next_index(out, y.dims));
  std::byte* result = turn.write(addresses.at(tensors[found]->id), std::ssize(values[found]) * byte_width(x.type));
  for (int64_t j = 0; const double sum : values[found]) store_float(sum * error, result, j++, x.type);
}

}  // namespace stretto::test_gpu
