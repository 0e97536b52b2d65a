// Convolutions and their two gradients by cuDNN.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/libraries/cudnn_descriptor.h"
#include "cuda/libraries/loading.h"

namespace stretto::cuda {

// Dense, and aligned to kArrayAlignment.
struct CudnnTensor {
  ArrayReference start;
  Dims dims;  // the batch or the output features, the features, then two or three in space
};

// y correlates x with w, and `kind` says which of the three is found from the others. Groups follow from their shapes.
struct CudnnConvolution {
  cudnn::Kind kind = cudnn::Kind::kForward;
  ElementType type = ElementType::kF32;
  bool has_features_last = false;  // in memory
  CudnnTensor x, w, y;
  Dims strides, dilations, paddings;  // a padding is at both ends
  bool allows_tensor_cores = false;
  bool must_repeat = false;
  int algorithm = 0;  // if that one cannot serve, the first that can
  Workspace workspace;
};

// The dimension that each one in memory is.
Dims memory_order(int64_t rank, bool has_features_last);

// Needs cuDNN, but no GPU.
cudnn::Descriptor cudnn_operation(const CudnnConvolution& convolution);

LibraryCall cudnn_call(const CudnnConvolution& convolution);

}  // namespace stretto::cuda
