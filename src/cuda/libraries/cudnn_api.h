// The part of cuDNN 9's graph interface that Stretto uses. tests/cuda/abi compares it with NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/driver/nvidia_library.h"

struct CUstream_st;
struct cudnnContext;

namespace stretto::cuda::cudnn {

enum class Status : unsigned {
  kSuccess = 0,
  kInvalidValue = 2000,
  kNotSupported = 3000,
  kDeviceAllocationFailed = 4004,
};
enum class DataType : unsigned { kF32 = 0, kF64 = 1, kF16 = 2, kBF16 = 9 };
enum class ConvolutionMode : unsigned { kCrossCorrelation = 1 };
enum class HeuristicMode : unsigned { kFallback = 2, kQuick = 3 };
enum class Note : unsigned { kTensorCore = 0, kNarrowsInputs = 1, kNondeterministic = 4 };
inline constexpr int64_t kMostNotes = 10;

enum class Kind : unsigned {
  kConvolution = 1,
  kEngine = 2,
  kConfiguration = 3,
  kHeuristic = 4,
  kPlan = 5,
  kForward = 10,
  kBackwardFilter = 11,
  kBackwardData = 12,
  kGraph = 15,
  kArrays = 16,
  kTensor = 17,
};

enum class ValueType : unsigned {
  kHandle = 0,
  kDataType = 1,
  kInt64 = 3,
  kFloat = 4,
  kDouble = 5,
  kAddress = 6,
  kConvolutionMode = 7,
  kHeuristicMode = 8,
  kNote = 11,
  kDescriptor = 15,
};

enum class Attribute : unsigned {
  kConvolutionComputeType = 100,
  kConvolutionMode = 101,
  kConvolutionDilations = 102,
  kConvolutionStrides = 103,
  kConvolutionHighPaddings = 104,
  kConvolutionLowPaddings = 105,
  kConvolutionRank = 106,
  kHeuristicMode = 200,
  kHeuristicGraph = 201,
  kHeuristicResults = 202,
  kConfigurationEngine = 300,
  kPlanHandle = 400,
  kPlanConfiguration = 401,
  kPlanWorkspaceBytes = 402,
  kForwardAlpha = 700,
  kBackwardDataAlpha = 706,
  kBackwardFilterAlpha = 712,
  kGraphHandle = 800,
  kGraphOperations = 801,
  kTensorAlignment = 900,
  kTensorType = 901,
  kTensorDims = 902,
  kTensorStrides = 903,
  kTensorId = 906,
  kArraysIds = 1000,
  kArraysAddresses = 1001,
  kArraysWorkspace = 1003,
  kEngineNotes = 1303,
};

// An operation's attributes are its alpha and the five that follow, in this order.
enum OperationAttribute : uint8_t { kAlpha, kBeta, kConvolution, kW, kX, kY };

constexpr Attribute attribute_of(Kind operation, OperationAttribute which) {
  const Attribute alpha = operation == Kind::kForward        ? Attribute::kForwardAlpha
                          : operation == Kind::kBackwardData ? Attribute::kBackwardDataAlpha
                                                             : Attribute::kBackwardFilterAlpha;
  return static_cast<Attribute>(static_cast<unsigned>(alpha) + which);
}

// clang-format off
#define STRETTO_CUDNN_FUNCTIONS(X) \
  X(cudnnCreate, Status(cudnnContext** handle)) \
  X(cudnnSetStream, Status(cudnnContext* handle, CUstream_st* stream)) \
  X(cudnnGetErrorString, const char*(Status status)) \
  X(cudnnGetLastErrorString, void(char* text, size_t bytes)) \
  X(cudnnBackendCreateDescriptor, Status(Kind kind, void** descriptor)) \
  X(cudnnBackendDestroyDescriptor, Status(void* descriptor)) \
  X(cudnnBackendSetAttribute, Status(void* descriptor, Attribute attribute, ValueType type, int64_t count, \
                                     const void* values)) \
  X(cudnnBackendGetAttribute, Status(void* descriptor, Attribute attribute, ValueType type, int64_t most, \
                                     int64_t* count, void* values)) \
  X(cudnnBackendFinalize, Status(void* descriptor)) \
  X(cudnnBackendExecute, Status(cudnnContext* handle, void* plan, void* arrays))
// clang-format on

struct Functions {
  STRETTO_CUDNN_FUNCTIONS(STRETTO_TABLE_MEMBER)
};

}  // namespace stretto::cuda::cudnn
