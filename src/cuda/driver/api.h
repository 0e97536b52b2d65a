// The part of the CUDA driver's interface that Stretto uses, as CUDA 12.0 and later have it. tests/cuda/abi compares it
// with cuda.h.
#pragma once

#include <cstddef>

#include "cuda/driver/nvidia_library.h"

struct CUctx_st;
struct CUevent_st;
struct CUfunc_st;
struct CUgraph_st;
struct CUgraphExec_st;
struct CUgraphNode_st;
struct CUmod_st;
struct CUstream_st;

namespace stretto::cuda::api {

using Address = unsigned long long;  // CUdeviceptr

enum class Status : unsigned {
  kSuccess = 0,
  kInvalidValue = 1,
  kOutOfMemory = 2,
  kNotInitialized = 3,
  kDeinitialized = 4,
  kStubLibrary = 34,
  kNoDevice = 100,
  kEccUncorrectable = 214,
  kInvalidPtx = 218,
  kNvlinkUncorrectable = 220,
  kUnsupportedPtxVersion = 222,
  kContained = 226,
  kNotFound = 500,
  kNotReady = 600,
  kIllegalAddress = 700,
  kLaunchTimeout = 702,
  kPeerAccessAlreadyEnabled = 704,
  kAssert = 710,
  kHardwareStackError = 714,
  kIllegalInstruction = 715,
  kMisalignedAddress = 716,
  kInvalidAddressSpace = 717,
  kInvalidPc = 718,
  kLaunchFailed = 719,
  kMpsClientTerminated = 810,
  kGraphExecUpdateFailure = 910,
};

enum class DeviceAttribute : unsigned {
  kClockKilohertz = 13,
  kMultiprocessors = 16,
  kMemoryClockKilohertz = 36,
  kMemoryBusBits = 37,
  kL2Bytes = 38,
  kCapabilityMajor = 75,
  kCapabilityMinor = 76,
  kSharedBytesOptIn = 97,
};

enum class FunctionAttribute : unsigned { kMaxDynamicSharedBytes = 8 };
enum class JitOption : unsigned { kErrorLog = 5, kErrorLogBytes = 6 };
enum class CaptureMode : unsigned { kThreadLocal = 1, kRelaxed = 2 };

inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kEventBlockingSync = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kEventRecordExternal = 1;
inline constexpr unsigned kHostRegisterPortable = 1;

struct GraphUpdateResult {
  unsigned result;
  CUgraphNode_st* error_node;
  CUgraphNode_st* error_from_node;
};

// clang-format off
#define STRETTO_DRIVER_FUNCTIONS(X) \
  X(cuInit, Status(unsigned flags)) \
  X(cuDriverGetVersion, Status(int* version)) \
  X(cuGetErrorName, Status(Status status, const char** name)) \
  X(cuGetErrorString, Status(Status status, const char** text)) \
  X(cuDeviceGetCount, Status(int* count)) \
  X(cuDeviceGet, Status(int* device, int ordinal)) \
  X(cuDeviceGetName, Status(char* name, int length, int device)) \
  X(cuDeviceGetAttribute, Status(int* value, DeviceAttribute attribute, int device)) \
  X(cuDeviceTotalMem_v2, Status(size_t* bytes, int device)) \
  X(cuDeviceCanAccessPeer, Status(int* can_access, int device, int peer)) \
  X(cuDevicePrimaryCtxRetain, Status(CUctx_st** context, int device)) \
  X(cuCtxPushCurrent_v2, Status(CUctx_st* context)) \
  X(cuCtxPopCurrent_v2, Status(CUctx_st** context)) \
  X(cuCtxGetStreamPriorityRange, Status(int* least, int* greatest)) \
  X(cuCtxEnablePeerAccess, Status(CUctx_st* peer, unsigned flags)) \
  X(cuMemGetInfo_v2, Status(size_t* free, size_t* total)) \
  X(cuMemAlloc_v2, Status(Address* address, size_t bytes)) \
  X(cuMemFree_v2, Status(Address address)) \
  X(cuMemHostRegister_v2, Status(void* host, size_t bytes, unsigned flags)) \
  X(cuMemHostUnregister, Status(void* host)) \
  X(cuMemcpyHtoDAsync_v2, Status(Address to, const void* from, size_t bytes, CUstream_st* stream)) \
  X(cuMemcpyDtoHAsync_v2, Status(void* to, Address from, size_t bytes, CUstream_st* stream)) \
  X(cuMemcpyDtoDAsync_v2, Status(Address to, Address from, size_t bytes, CUstream_st* stream)) \
  X(cuMemcpyPeerAsync, Status(Address to, CUctx_st* to_context, Address from, CUctx_st* from_context, size_t bytes, \
                              CUstream_st* stream)) \
  X(cuMemsetD32Async, Status(Address to, unsigned word, size_t words, CUstream_st* stream)) \
  X(cuStreamCreateWithPriority, Status(CUstream_st** stream, unsigned flags, int priority)) \
  X(cuStreamDestroy_v2, Status(CUstream_st* stream)) \
  X(cuStreamSynchronize, Status(CUstream_st* stream)) \
  X(cuStreamWaitEvent, Status(CUstream_st* stream, CUevent_st* event, unsigned flags)) \
  X(cuStreamBeginCapture_v2, Status(CUstream_st* stream, CaptureMode mode)) \
  X(cuStreamEndCapture, Status(CUstream_st* stream, CUgraph_st** graph)) \
  X(cuEventCreate, Status(CUevent_st** event, unsigned flags)) \
  X(cuEventDestroy_v2, Status(CUevent_st* event)) \
  X(cuEventRecord, Status(CUevent_st* event, CUstream_st* stream)) \
  X(cuEventRecordWithFlags, Status(CUevent_st* event, CUstream_st* stream, unsigned flags)) \
  X(cuEventQuery, Status(CUevent_st* event)) \
  X(cuEventSynchronize, Status(CUevent_st* event)) \
  X(cuEventElapsedTime, Status(float* milliseconds, CUevent_st* start, CUevent_st* end)) \
  X(cuModuleLoadDataEx, Status(CUmod_st** module, const void* image, unsigned count, JitOption* options, \
                               void** values)) \
  X(cuModuleUnload, Status(CUmod_st* module)) \
  X(cuModuleGetFunction, Status(CUfunc_st** function, CUmod_st* module, const char* name)) \
  X(cuFuncSetAttribute, Status(CUfunc_st* function, FunctionAttribute attribute, int value)) \
  X(cuLaunchKernel, Status(CUfunc_st* function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
                           unsigned block_y, unsigned block_z, unsigned shared_bytes, CUstream_st* stream, \
                           void** parameters, void** extra)) \
  X(cuGraphInstantiateWithFlags, Status(CUgraphExec_st** executable, CUgraph_st* graph, unsigned long long flags)) \
  X(cuGraphExecUpdate_v2, Status(CUgraphExec_st* executable, CUgraph_st* graph, GraphUpdateResult* result)) \
  X(cuGraphLaunch, Status(CUgraphExec_st* executable, CUstream_st* stream)) \
  X(cuGraphExecDestroy, Status(CUgraphExec_st* executable)) \
  X(cuGraphDestroy, Status(CUgraph_st* graph))
// clang-format on

struct Driver {
  STRETTO_DRIVER_FUNCTIONS(STRETTO_TABLE_MEMBER)
};

}  // namespace stretto::cuda::api
