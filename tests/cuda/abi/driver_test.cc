#include "cuda/abi/same_abi.h"
#include "cuda/driver/api.h"

#if __has_include(<cuda.h>)
#include <cuda.h>

using namespace stretto::cuda::api;

STRETTO_SAME_TYPE(Status, CUresult);
STRETTO_SAME_TYPE(DeviceAttribute, CUdevice_attribute);
STRETTO_SAME_TYPE(FunctionAttribute, CUfunction_attribute);
STRETTO_SAME_TYPE(JitOption, CUjit_option);
STRETTO_SAME_TYPE(CaptureMode, CUstreamCaptureMode);
STRETTO_SAME_TYPE(GraphUpdateResult, CUgraphExecUpdateResultInfo);
STRETTO_SAME_FIELD(GraphUpdateResult, result, CUgraphExecUpdateResultInfo, result);
STRETTO_SAME_FIELD(GraphUpdateResult, error_node, CUgraphExecUpdateResultInfo, errorNode);
STRETTO_SAME_FIELD(GraphUpdateResult, error_from_node, CUgraphExecUpdateResultInfo, errorFromNode);

STRETTO_SAME_VALUE(Status::kSuccess, CUDA_SUCCESS);
STRETTO_SAME_VALUE(Status::kInvalidValue, CUDA_ERROR_INVALID_VALUE);
STRETTO_SAME_VALUE(Status::kOutOfMemory, CUDA_ERROR_OUT_OF_MEMORY);
STRETTO_SAME_VALUE(Status::kNotInitialized, CUDA_ERROR_NOT_INITIALIZED);
STRETTO_SAME_VALUE(Status::kDeinitialized, CUDA_ERROR_DEINITIALIZED);
STRETTO_SAME_VALUE(Status::kStubLibrary, CUDA_ERROR_STUB_LIBRARY);
STRETTO_SAME_VALUE(Status::kNoDevice, CUDA_ERROR_NO_DEVICE);
STRETTO_SAME_VALUE(Status::kEccUncorrectable, CUDA_ERROR_ECC_UNCORRECTABLE);
STRETTO_SAME_VALUE(Status::kInvalidPtx, CUDA_ERROR_INVALID_PTX);
STRETTO_SAME_VALUE(Status::kUnsupportedPtxVersion, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
STRETTO_SAME_VALUE(Status::kNvlinkUncorrectable, CUDA_ERROR_NVLINK_UNCORRECTABLE);
STRETTO_SAME_VALUE(Status::kMpsClientTerminated, CUDA_ERROR_MPS_CLIENT_TERMINATED);
#if CUDA_VERSION >= 12080
STRETTO_SAME_VALUE(Status::kContained, CUDA_ERROR_CONTAINED);
#endif
STRETTO_SAME_VALUE(Status::kNotFound, CUDA_ERROR_NOT_FOUND);
STRETTO_SAME_VALUE(Status::kNotReady, CUDA_ERROR_NOT_READY);
STRETTO_SAME_VALUE(Status::kIllegalAddress, CUDA_ERROR_ILLEGAL_ADDRESS);
STRETTO_SAME_VALUE(Status::kLaunchTimeout, CUDA_ERROR_LAUNCH_TIMEOUT);
STRETTO_SAME_VALUE(Status::kPeerAccessAlreadyEnabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
STRETTO_SAME_VALUE(Status::kAssert, CUDA_ERROR_ASSERT);
STRETTO_SAME_VALUE(Status::kHardwareStackError, CUDA_ERROR_HARDWARE_STACK_ERROR);
STRETTO_SAME_VALUE(Status::kIllegalInstruction, CUDA_ERROR_ILLEGAL_INSTRUCTION);
STRETTO_SAME_VALUE(Status::kMisalignedAddress, CUDA_ERROR_MISALIGNED_ADDRESS);
STRETTO_SAME_VALUE(Status::kInvalidAddressSpace, CUDA_ERROR_INVALID_ADDRESS_SPACE);
STRETTO_SAME_VALUE(Status::kInvalidPc, CUDA_ERROR_INVALID_PC);
STRETTO_SAME_VALUE(Status::kLaunchFailed, CUDA_ERROR_LAUNCH_FAILED);
STRETTO_SAME_VALUE(Status::kGraphExecUpdateFailure, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
STRETTO_SAME_VALUE(DeviceAttribute::kClockKilohertz, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
STRETTO_SAME_VALUE(DeviceAttribute::kMultiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
STRETTO_SAME_VALUE(DeviceAttribute::kMemoryClockKilohertz, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
STRETTO_SAME_VALUE(DeviceAttribute::kMemoryBusBits, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
STRETTO_SAME_VALUE(DeviceAttribute::kL2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
STRETTO_SAME_VALUE(DeviceAttribute::kCapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
STRETTO_SAME_VALUE(DeviceAttribute::kCapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
STRETTO_SAME_VALUE(DeviceAttribute::kSharedBytesOptIn, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
STRETTO_SAME_VALUE(FunctionAttribute::kMaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
STRETTO_SAME_VALUE(JitOption::kErrorLog, CU_JIT_ERROR_LOG_BUFFER);
STRETTO_SAME_VALUE(JitOption::kErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
STRETTO_SAME_VALUE(CaptureMode::kThreadLocal, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
STRETTO_SAME_VALUE(CaptureMode::kRelaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
STRETTO_SAME_VALUE(kStreamNonBlocking, CU_STREAM_NON_BLOCKING);
STRETTO_SAME_VALUE(kEventBlockingSync, CU_EVENT_BLOCKING_SYNC);
STRETTO_SAME_VALUE(kEventDisableTiming, CU_EVENT_DISABLE_TIMING);
STRETTO_SAME_VALUE(kEventRecordExternal, CU_EVENT_RECORD_EXTERNAL);
STRETTO_SAME_VALUE(kHostRegisterPortable, CU_MEMHOSTREGISTER_PORTABLE);

STRETTO_DRIVER_FUNCTIONS(STRETTO_SAME_FUNCTION)

namespace stretto::cuda::abi {

static_assert(!Same<Status(unsigned), CUresult(int)>::value);
static_assert(!Same<Status(int*), CUresult(const int*)>::value);
static_assert(!Same<Status(int), CUresult(int, int)>::value);
static_assert(!Same<Status(JitOption), CUresult(CUresult)>::value);

TEST(Driver, NamesTheVersionOfEachFunctionThatTheHeaderDeclares) {
  for (const Symbol& symbol : std::initializer_list<Symbol>{STRETTO_DRIVER_FUNCTIONS(STRETTO_SYMBOL)}) {
    // Its second version, with the same signature, came only with CUDA 12.8.
    if (symbol.in_table != "cuEventElapsedTime") EXPECT_EQ(symbol.in_table, symbol.in_header);
  }
}

}  // namespace stretto::cuda::abi
#else
TEST(Driver, MatchesItsHeader) { GTEST_SKIP() << "cuda.h is not installed"; }
#endif
