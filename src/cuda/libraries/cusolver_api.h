// The part of cuSOLVER that Stretto uses. tests/cuda/abi compares it with NVIDIA's headers.
#pragma once

#include "cuda/libraries/cublas_api.h"

struct cusolverDnContext;
struct cusolverDnParams;
struct gesvdjInfo;
struct syevjInfo;

namespace stretto::cuda::cusolver {

using cublas::DataType, cublas::Number, cublas::Operation, cublas::Part, cublas::Side, cublas::Triangle;

enum class Status : unsigned {
  kSuccess = 0,
  kNotInitialized = 1,
  kAllocFailed = 2,
  kInvalidValue = 3,
  kArchMismatch = 4,
  kExecutionFailed = 6,
  kInternalError = 7,
  kNotSupported = 9,
};
enum class Vectors : unsigned { kNo = 0, kYes = 1 };

using Handle = cusolverDnContext*;

// clang-format off
#define STRETTO_CUSOLVER_FUNCTIONS(X) \
  X(cusolverDnCreate, Status(Handle* handle)) \
  X(cusolverDnSetStream, Status(Handle handle, CUstream_st* stream)) \
  X(cusolverDnCreateParams, Status(cusolverDnParams** settings)) \
  X(cusolverDnCreateSyevjInfo, Status(syevjInfo** settings)) \
  X(cusolverDnCreateGesvdjInfo, Status(gesvdjInfo** settings))

// These came with CUDA 12.6 update 2.
#define STRETTO_CUSOLVER_GEEV_FUNCTIONS(X) \
  X(cusolverDnXgeev_bufferSize, Status(Handle, cusolverDnParams*, Vectors left, Vectors right, int64_t n, DataType, \
                                       const void* a, int64_t lda, DataType, const void* w, DataType, const void* vl, \
                                       int64_t ldvl, DataType, const void* vr, int64_t ldvr, DataType compute, \
                                       size_t* device_bytes, size_t* host_bytes)) \
  X(cusolverDnXgeev, Status(Handle, cusolverDnParams*, Vectors left, Vectors right, int64_t n, DataType, void* a, \
                            int64_t lda, DataType, void* w, DataType, void* vl, int64_t ldvl, DataType, void* vr, \
                            int64_t ldvr, DataType compute, void* device_work, size_t device_bytes, void* host_work, \
                            size_t host_bytes, int* info))

// As STRETTO_CUBLAS_ROUTINES, after cusolverDn. `lwork` counts Numbers.
#define STRETTO_CUSOLVER_ROUTINES(X) \
  X(getrf_bufferSize, getrf_bufferSize, Status(Handle, int m, int n, Number* a, int lda, int* lwork)) \
  X(getrf, getrf, Status(Handle, int m, int n, Number* a, int lda, Number* work, int* pivots, int* info)) \
  X(geqrf_bufferSize, geqrf_bufferSize, Status(Handle, int m, int n, Number* a, int lda, int* lwork)) \
  X(geqrf, geqrf, Status(Handle, int m, int n, Number* a, int lda, Number* tau, Number* work, int lwork, int* info)) \
  X(orgqr_bufferSize, ungqr_bufferSize, Status(Handle, int m, int n, int k, const Number* a, int lda, \
                                               const Number* tau, int* lwork)) \
  X(orgqr, ungqr, Status(Handle, int m, int n, int k, Number* a, int lda, const Number* tau, Number* work, int lwork, \
                         int* info)) \
  X(ormqr_bufferSize, unmqr_bufferSize, Status(Handle, Side, Operation, int m, int n, int k, const Number* a, int lda, \
                                               const Number* tau, const Number* c, int ldc, int* lwork)) \
  X(ormqr, unmqr, Status(Handle, Side, Operation, int m, int n, int k, const Number* a, int lda, const Number* tau, \
                         Number* c, int ldc, Number* work, int lwork, int* info)) \
  X(sytrd_bufferSize, hetrd_bufferSize, Status(Handle, Triangle, int n, const Number* a, int lda, const Part* d, \
                                               const Part* e, const Number* tau, int* lwork)) \
  X(sytrd, hetrd, Status(Handle, Triangle, int n, Number* a, int lda, Part* d, Part* e, Number* tau, Number* work, \
                         int lwork, int* info)) \
  X(syevd_bufferSize, heevd_bufferSize, Status(Handle, Vectors, Triangle, int n, const Number* a, int lda, \
                                               const Part* w, int* lwork)) \
  X(syevd, heevd, Status(Handle, Vectors, Triangle, int n, Number* a, int lda, Part* w, Number* work, int lwork, \
                         int* info)) \
  X(syevjBatched_bufferSize, heevjBatched_bufferSize, Status(Handle, Vectors, Triangle, int n, const Number* a, \
                                                             int lda, const Part* w, int* lwork, syevjInfo*, \
                                                             int count)) \
  X(syevjBatched, heevjBatched, Status(Handle, Vectors, Triangle, int n, Number* a, int lda, Part* w, Number* work, \
                                       int lwork, int* info, syevjInfo*, int count)) \
  X(gesvd_bufferSize, gesvd_bufferSize, Status(Handle, int m, int n, int* lwork)) \
  X(gesvd, gesvd, Status(Handle, signed char jobu, signed char jobvt, int m, int n, Number* a, int lda, Part* s, \
                         Number* u, int ldu, Number* vt, int ldvt, Number* work, int lwork, Part* rwork, int* info)) \
  X(gesvdjBatched_bufferSize, gesvdjBatched_bufferSize, Status(Handle, Vectors, int m, int n, const Number* a, \
                                                               int lda, const Part* s, const Number* u, int ldu, \
                                                               const Number* v, int ldv, int* lwork, gesvdjInfo*, \
                                                               int count)) \
  X(gesvdjBatched, gesvdjBatched, Status(Handle, Vectors, int m, int n, Number* a, int lda, Part* s, Number* u, \
                                         int ldu, Number* v, int ldv, Number* work, int lwork, int* info, gesvdjInfo*, \
                                         int count))
// clang-format on

struct Functions {
  STRETTO_CUSOLVER_FUNCTIONS(STRETTO_TABLE_MEMBER)
};

struct GeevFunctions {
  STRETTO_CUSOLVER_GEEV_FUNCTIONS(STRETTO_TABLE_MEMBER)
};

// Of one element type, under the real types' names.
struct Routines {
#define STRETTO_ROUTINE_MEMBER(name, complex_name, ...) STRETTO_TABLE_MEMBER(name, __VA_ARGS__)
  STRETTO_CUSOLVER_ROUTINES(STRETTO_ROUTINE_MEMBER)
  STRETTO_CUBLAS_ROUTINES(STRETTO_ROUTINE_MEMBER)
#undef STRETTO_ROUTINE_MEMBER
};

}  // namespace stretto::cuda::cusolver
