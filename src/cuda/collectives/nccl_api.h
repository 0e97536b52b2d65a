// The part of NCCL's interface that Stretto uses, as NCCL 2.18 and later have it. tests/cuda/abi compares it with
// nccl.h.
#pragma once

#include <climits>
#include <cstddef>

#include "cuda/driver/nvidia_library.h"

struct CUstream_st;
struct ncclComm;

namespace stretto::cuda::nccl {

inline constexpr int kOldestVersion = 21800;

enum class Status : unsigned {
  kSuccess = 0,
  kInvalidArgument = 4,
  kInvalidUsage = 5,
  kRemoteError = 6,
  kInProgress = 7,
};

enum class DataType : unsigned { kUint8 = 1 };

struct UniqueId {
  char bytes[128];
};

// A later NCCL reads `size` bytes, and gives the fields that it has added their defaults.
struct Config {
  static constexpr int kUndefined = INT_MIN;

  size_t size = sizeof(Config);
  unsigned magic = 0xcafebeef;
  unsigned version = kOldestVersion;
  int blocking = kUndefined;
  int cluster_size = kUndefined;
  int least_blocks = kUndefined, most_blocks = kUndefined;
  const char* network = nullptr;
};

// clang-format off
#define STRETTO_NCCL_FUNCTIONS(X) \
  X(ncclGetVersion, Status(int* version)) \
  X(ncclGetErrorString, const char*(Status status)) \
  X(ncclGetLastError, const char*(ncclComm* communicator)) \
  X(ncclGetUniqueId, Status(UniqueId* id)) \
  X(ncclCommInitRankConfig, Status(ncclComm** communicator, int ranks, UniqueId id, int rank, Config* config)) \
  X(ncclCommGetAsyncError, Status(ncclComm* communicator, Status* status)) \
  X(ncclCommAbort, Status(ncclComm* communicator)) \
  X(ncclGroupStart, Status()) \
  X(ncclGroupEnd, Status()) \
  X(ncclSend, Status(const void* from, size_t count, DataType type, int peer, ncclComm* communicator, \
                     CUstream_st* stream)) \
  X(ncclRecv, Status(void* to, size_t count, DataType type, int peer, ncclComm* communicator, CUstream_st* stream))
// clang-format on

struct Library {
  STRETTO_NCCL_FUNCTIONS(STRETTO_TABLE_MEMBER)
};

}  // namespace stretto::cuda::nccl
