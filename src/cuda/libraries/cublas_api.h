// The part of cuBLAS and cuBLASLt that Stretto uses, as CUDA 12.0 and later have it. tests/cuda/abi compares it with
// NVIDIA's headers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cuda/driver/nvidia_library.h"

struct CUstream_st;
struct cublasContext;
struct cublasLtContext;

namespace stretto::cuda::cublas {

enum class Status : unsigned { kSuccess = 0, kAllocFailed = 3, kInvalidValue = 7, kNotSupported = 15 };
enum class DataType : unsigned { kF32 = 0, kF64 = 1, kF16 = 2, kC64 = 4, kC128 = 5, kBF16 = 14 };
enum class ComputeType : unsigned { kF32 = 68, kF64 = 70, kTF32 = 77 };
enum class Operation : unsigned { kNone = 0, kTranspose = 1, kAdjoint = 2 };
enum class Triangle : unsigned { kLower = 0, kUpper = 1 };
enum class Side : unsigned { kLeft = 0, kRight = 1 };

// Each says what type its value has.
enum class LayoutAttribute : unsigned { kBatches = 5 /* int32 */, kBatchStride = 6 /* int64 */ };
enum class ProductAttribute : unsigned { kOperationA = 3 /* int32 */, kOperationB = 4 /* int32 */ };
enum class PreferenceAttribute : unsigned {
  kWorkspaceBytes = 1,  // uint64, and the others uint32
  kReductions = 3,
  kAlignmentA = 5,
  kAlignmentB = 6,
  kAlignmentC = 7,
  kAlignmentD = 8,
};

// Ways to add up the parts of a sum that is split among blocks.
inline constexpr uint32_t kReductionInComputeType = 2;
inline constexpr uint32_t kAnyReduction = 7;

struct Layout {
  uint64_t data[8];
};
struct Product {
  uint64_t data[32];
};
struct Preference {
  uint64_t data[8];
};
struct Algorithm {
  uint64_t data[8];
};
struct Suggestion {
  Algorithm algorithm;
  size_t workspace_bytes;
  Status status;
  float waves;
  int reserved[4];
};

// An element of the type that a routine's letter names, and the real part of one.
using Number = std::byte;
using Part = std::byte;

// clang-format off
#define STRETTO_CUBLASLT_FUNCTIONS(X) \
  X(cublasLtCreate, Status(cublasLtContext** handle)) \
  X(cublasLtGetStatusName, const char*(Status status)) \
  X(cublasLtMatrixLayoutCreate, Status(Layout** layout, DataType type, uint64_t rows, uint64_t columns, \
                                       int64_t leading)) \
  X(cublasLtMatrixLayoutSetAttribute, Status(Layout* layout, LayoutAttribute attribute, const void* value, \
                                             size_t bytes)) \
  X(cublasLtMatrixLayoutDestroy, Status(Layout* layout)) \
  X(cublasLtMatmulDescCreate, Status(Product** product, ComputeType compute, DataType scale)) \
  X(cublasLtMatmulDescSetAttribute, Status(Product* product, ProductAttribute attribute, const void* value, \
                                           size_t bytes)) \
  X(cublasLtMatmulDescDestroy, Status(Product* product)) \
  X(cublasLtMatmulPreferenceCreate, Status(Preference** preference)) \
  X(cublasLtMatmulPreferenceSetAttribute, Status(Preference* preference, PreferenceAttribute attribute, \
                                                 const void* value, size_t bytes)) \
  X(cublasLtMatmulPreferenceDestroy, Status(Preference* preference)) \
  X(cublasLtMatmulAlgoGetHeuristic, Status(cublasLtContext* handle, Product* product, Layout* a, Layout* b, Layout* c, \
                                           Layout* d, Preference* preference, int most, Suggestion* suggestions, \
                                           int* count)) \
  X(cublasLtMatmul, Status(cublasLtContext* handle, Product* product, const void* alpha, const void* a, \
                           Layout* a_layout, const void* b, Layout* b_layout, const void* beta, const void* c, \
                           Layout* c_layout, void* d, Layout* d_layout, const Algorithm* algorithm, void* workspace, \
                           size_t workspace_bytes, CUstream_st* stream))

#define STRETTO_CUBLAS_FUNCTIONS(X) \
  X(cublasCreate_v2, Status(cublasContext** handle)) \
  X(cublasSetStream_v2, Status(cublasContext* handle, CUstream_st* stream)) \
  X(cublasGetStatusName, const char*(Status status))

// X(name for real types, name for complex ones, signature). A symbol is cublas, one of S, D, C and Z, and the name.
#define STRETTO_CUBLAS_ROUTINES(X) \
  X(getrfBatched, getrfBatched, cublas::Status(cublasContext* handle, int n, Number* const* a, int lda, int* pivots, \
                                               int* info, int count))
// clang-format on

struct LtFunctions {
  STRETTO_CUBLASLT_FUNCTIONS(STRETTO_TABLE_MEMBER)
};

struct Functions {
  STRETTO_CUBLAS_FUNCTIONS(STRETTO_TABLE_MEMBER)
};

}  // namespace stretto::cuda::cublas
