#include "cuda/libraries/cudnn.h"

#include "base/error.h"
#include "cuda/abi/same_abi.h"

#if __has_include(<cudnn_graph.h>)
#include <cudnn_graph.h>

using namespace stretto::cuda::cudnn;

STRETTO_SAME_TYPE(Status, cudnnStatus_t);
STRETTO_SAME_TYPE(DataType, cudnnDataType_t);
STRETTO_SAME_TYPE(ConvolutionMode, cudnnConvolutionMode_t);
STRETTO_SAME_TYPE(HeuristicMode, cudnnBackendHeurMode_t);
STRETTO_SAME_TYPE(Note, cudnnBackendNumericalNote_t);
STRETTO_SAME_TYPE(Kind, cudnnBackendDescriptorType_t);
STRETTO_SAME_TYPE(ValueType, cudnnBackendAttributeType_t);
STRETTO_SAME_TYPE(Attribute, cudnnBackendAttributeName_t);

STRETTO_SAME_VALUE(Status::kSuccess, CUDNN_STATUS_SUCCESS);
STRETTO_SAME_VALUE(Status::kInvalidValue, CUDNN_STATUS_BAD_PARAM);
STRETTO_SAME_VALUE(Status::kNotSupported, CUDNN_STATUS_NOT_SUPPORTED);
STRETTO_SAME_VALUE(Status::kDeviceAllocationFailed, CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED);
STRETTO_SAME_VALUE(DataType::kF32, CUDNN_DATA_FLOAT);
STRETTO_SAME_VALUE(DataType::kF64, CUDNN_DATA_DOUBLE);
STRETTO_SAME_VALUE(DataType::kF16, CUDNN_DATA_HALF);
STRETTO_SAME_VALUE(DataType::kBF16, CUDNN_DATA_BFLOAT16);
STRETTO_SAME_VALUE(ConvolutionMode::kCrossCorrelation, CUDNN_CROSS_CORRELATION);
STRETTO_SAME_VALUE(HeuristicMode::kFallback, CUDNN_HEUR_MODE_FALLBACK);
STRETTO_SAME_VALUE(HeuristicMode::kQuick, CUDNN_HEUR_MODE_A);
STRETTO_SAME_VALUE(Note::kTensorCore, CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
STRETTO_SAME_VALUE(Note::kNarrowsInputs, CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS);
STRETTO_SAME_VALUE(Note::kNondeterministic, CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC);
STRETTO_SAME_VALUE(Kind::kConvolution, CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kEngine, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kConfiguration, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kHeuristic, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kPlan, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kForward, CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kBackwardFilter, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kBackwardData, CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kGraph, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kArrays, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
STRETTO_SAME_VALUE(Kind::kTensor, CUDNN_BACKEND_TENSOR_DESCRIPTOR);
STRETTO_SAME_VALUE(ValueType::kHandle, CUDNN_TYPE_HANDLE);
STRETTO_SAME_VALUE(ValueType::kDataType, CUDNN_TYPE_DATA_TYPE);
STRETTO_SAME_VALUE(ValueType::kInt64, CUDNN_TYPE_INT64);
STRETTO_SAME_VALUE(ValueType::kFloat, CUDNN_TYPE_FLOAT);
STRETTO_SAME_VALUE(ValueType::kDouble, CUDNN_TYPE_DOUBLE);
STRETTO_SAME_VALUE(ValueType::kAddress, CUDNN_TYPE_VOID_PTR);
STRETTO_SAME_VALUE(ValueType::kConvolutionMode, CUDNN_TYPE_CONVOLUTION_MODE);
STRETTO_SAME_VALUE(ValueType::kHeuristicMode, CUDNN_TYPE_HEUR_MODE);
STRETTO_SAME_VALUE(ValueType::kNote, CUDNN_TYPE_NUMERICAL_NOTE);
STRETTO_SAME_VALUE(ValueType::kDescriptor, CUDNN_TYPE_BACKEND_DESCRIPTOR);
STRETTO_SAME_VALUE(Attribute::kConvolutionComputeType, CUDNN_ATTR_CONVOLUTION_COMP_TYPE);
STRETTO_SAME_VALUE(Attribute::kConvolutionMode, CUDNN_ATTR_CONVOLUTION_CONV_MODE);
STRETTO_SAME_VALUE(Attribute::kConvolutionDilations, CUDNN_ATTR_CONVOLUTION_DILATIONS);
STRETTO_SAME_VALUE(Attribute::kConvolutionStrides, CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES);
STRETTO_SAME_VALUE(Attribute::kConvolutionHighPaddings, CUDNN_ATTR_CONVOLUTION_POST_PADDINGS);
STRETTO_SAME_VALUE(Attribute::kConvolutionLowPaddings, CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS);
STRETTO_SAME_VALUE(Attribute::kConvolutionRank, CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS);
STRETTO_SAME_VALUE(Attribute::kHeuristicMode, CUDNN_ATTR_ENGINEHEUR_MODE);
STRETTO_SAME_VALUE(Attribute::kHeuristicGraph, CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH);
STRETTO_SAME_VALUE(Attribute::kHeuristicResults, CUDNN_ATTR_ENGINEHEUR_RESULTS);
STRETTO_SAME_VALUE(Attribute::kConfigurationEngine, CUDNN_ATTR_ENGINECFG_ENGINE);
STRETTO_SAME_VALUE(Attribute::kPlanHandle, CUDNN_ATTR_EXECUTION_PLAN_HANDLE);
STRETTO_SAME_VALUE(Attribute::kPlanConfiguration, CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG);
STRETTO_SAME_VALUE(Attribute::kPlanWorkspaceBytes, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE);
STRETTO_SAME_VALUE(Attribute::kGraphHandle, CUDNN_ATTR_OPERATIONGRAPH_HANDLE);
STRETTO_SAME_VALUE(Attribute::kGraphOperations, CUDNN_ATTR_OPERATIONGRAPH_OPS);
STRETTO_SAME_VALUE(Attribute::kTensorAlignment, CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT);
STRETTO_SAME_VALUE(Attribute::kTensorType, CUDNN_ATTR_TENSOR_DATA_TYPE);
STRETTO_SAME_VALUE(Attribute::kTensorDims, CUDNN_ATTR_TENSOR_DIMENSIONS);
STRETTO_SAME_VALUE(Attribute::kTensorStrides, CUDNN_ATTR_TENSOR_STRIDES);
STRETTO_SAME_VALUE(Attribute::kTensorId, CUDNN_ATTR_TENSOR_UNIQUE_ID);
STRETTO_SAME_VALUE(Attribute::kArraysIds, CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS);
STRETTO_SAME_VALUE(Attribute::kArraysAddresses, CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS);
STRETTO_SAME_VALUE(Attribute::kArraysWorkspace, CUDNN_ATTR_VARIANT_PACK_WORKSPACE);
STRETTO_SAME_VALUE(Attribute::kEngineNotes, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE);
static_assert(kMostNotes <= CUDNN_NUMERICAL_NOTE_TYPE_COUNT);

#define STRETTO_SAME_OPERATION(kind, prefix, w, x, y)                       \
  STRETTO_SAME_VALUE(attribute_of(kind, kAlpha), prefix##_ALPHA);           \
  STRETTO_SAME_VALUE(attribute_of(kind, kBeta), prefix##_BETA);             \
  STRETTO_SAME_VALUE(attribute_of(kind, kConvolution), prefix##_CONV_DESC); \
  STRETTO_SAME_VALUE(attribute_of(kind, kW), prefix##_##w);                 \
  STRETTO_SAME_VALUE(attribute_of(kind, kX), prefix##_##x);                 \
  STRETTO_SAME_VALUE(attribute_of(kind, kY), prefix##_##y)
STRETTO_SAME_OPERATION(Kind::kForward, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD, W, X, Y);
STRETTO_SAME_OPERATION(Kind::kBackwardData, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA, W, DX, DY);
STRETTO_SAME_OPERATION(Kind::kBackwardFilter, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER, DW, X, DY);

STRETTO_CUDNN_FUNCTIONS(STRETTO_SAME_FUNCTION)
#else
TEST(Cudnn, MatchesItsHeader) { GTEST_SKIP() << "cudnn_graph.h is not installed"; }
#endif

namespace stretto::cuda {

// This program has no doubles, and this much of the real library needs no GPU.
TEST(Cudnn, ItselfTakesTheDescriptionOfEachKindOfConvolution) {
  if (!open_nvidia_library({"libcudnn.so.9"})) GTEST_SKIP() << "cuDNN 9 is not installed";
  using cudnn::Kind;
  for (const Kind kind : {Kind::kForward, Kind::kBackwardData, Kind::kBackwardFilter}) {
    for (const ElementType type : {ElementType::kBF16, ElementType::kF16, ElementType::kF32, ElementType::kF64}) {
      CudnnConvolution grouped{.kind = kind,
                               .type = type,
                               .has_features_last = is_narrow_float(type),
                               .x = {{}, {2, 6, 10, 1}},
                               .w = {{}, {4, 3, 3, 1}},
                               .y = {{}, {2, 4, 3, 1}},
                               .strides = {3, 1},
                               .dilations = {2, 1},
                               .paddings = {1, 0}};
      EXPECT_NO_THROW(cudnn_operation(grouped));
      ++grouped.y.dims[2];
      EXPECT_THROW(cudnn_operation(grouped), Error);
    }
  }
}

}  // namespace stretto::cuda
