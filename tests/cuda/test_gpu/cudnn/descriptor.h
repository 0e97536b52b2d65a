// The objects of the double of cuDNN.
#pragma once

#include <map>

#include "base/integers.h"
#include "cuda/libraries/cudnn_api.h"
#include "cuda/test_gpu/library_double.h"

namespace stretto::test_gpu {

using namespace cuda::cudnn;

struct Descriptor {
  // Fails unless it is alive, finalised and of that kind.
  static const Descriptor& finalized(const void* handle, Kind kind);

  // Fails unless the attribute was set, with values of that type.
  const Dims& all(Attribute attribute, ValueType type = ValueType::kInt64) const;
  int64_t one(Attribute attribute, ValueType type = ValueType::kInt64) const;
  const Descriptor& part(Attribute attribute, Kind kind) const {
    return finalized(std::bit_cast<const void*>(one(attribute, ValueType::kDescriptor)), kind);
  }

  Kind kind;
  std::map<Attribute, std::pair<ValueType, Dims>> attributes;  // each value's bits
  bool is_finalized = false;
  // Of a configuration or an engine, which only the library fills in.
  int engine = -1;
  const void* graph = nullptr;
};

struct Tensor {
  ElementType type = ElementType::kF32;
  Dims dims, strides;
  int64_t id = 0, alignment = 0;
};

// What an operation's descriptor says. Making one checks it.
struct Correlation {
  explicit Correlation(const Descriptor& operation);

  // The addresses are the GPU's. Each sum is multiplied by `error`.
  void run(Turn& turn, const std::map<int64_t, void*>& addresses, bool in_tf32, double error) const;

  Kind kind;
  Tensor x, w, y;
  Dims strides, dilations, paddings;
};

}  // namespace stretto::test_gpu
