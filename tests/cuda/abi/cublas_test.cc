#include "cuda/abi/same_abi.h"
#include "cuda/libraries/cusolver_api.h"

#if __has_include(<cublasLt.h>) && __has_include(<cusolverDn.h>)
#include <cublasLt.h>
#include <cusolverDn.h>

namespace cublas = stretto::cuda::cublas;
namespace cusolver = stretto::cuda::cusolver;

STRETTO_SAME_TYPE(cublas::Status, cublasStatus_t);
STRETTO_SAME_TYPE(cublas::DataType, cudaDataType);
STRETTO_SAME_TYPE(cublas::ComputeType, cublasComputeType_t);
STRETTO_SAME_TYPE(cublas::Operation, cublasOperation_t);
STRETTO_SAME_TYPE(cublas::Triangle, cublasFillMode_t);
STRETTO_SAME_TYPE(cublas::Side, cublasSideMode_t);
STRETTO_SAME_TYPE(cublas::LayoutAttribute, cublasLtMatrixLayoutAttribute_t);
STRETTO_SAME_TYPE(cublas::ProductAttribute, cublasLtMatmulDescAttributes_t);
STRETTO_SAME_TYPE(cublas::PreferenceAttribute, cublasLtMatmulPreferenceAttributes_t);
STRETTO_SAME_TYPE(cublas::Layout, cublasLtMatrixLayoutOpaque_t);
STRETTO_SAME_TYPE(cublas::Product, cublasLtMatmulDescOpaque_t);
STRETTO_SAME_TYPE(cublas::Preference, cublasLtMatmulPreferenceOpaque_t);
STRETTO_SAME_TYPE(cublas::Algorithm, cublasLtMatmulAlgo_t);
STRETTO_SAME_TYPE(cublas::Suggestion, cublasLtMatmulHeuristicResult_t);
STRETTO_SAME_TYPE(cusolver::Status, cusolverStatus_t);
STRETTO_SAME_TYPE(cusolver::Vectors, cusolverEigMode_t);

namespace stretto::cuda::cublas {

STRETTO_SAME_FIELD(Suggestion, algorithm, cublasLtMatmulHeuristicResult_t, algo);
STRETTO_SAME_FIELD(Suggestion, workspace_bytes, cublasLtMatmulHeuristicResult_t, workspaceSize);
STRETTO_SAME_FIELD(Suggestion, status, cublasLtMatmulHeuristicResult_t, state);

STRETTO_SAME_VALUE(Status::kSuccess, CUBLAS_STATUS_SUCCESS);
STRETTO_SAME_VALUE(Status::kAllocFailed, CUBLAS_STATUS_ALLOC_FAILED);
STRETTO_SAME_VALUE(Status::kInvalidValue, CUBLAS_STATUS_INVALID_VALUE);
STRETTO_SAME_VALUE(Status::kNotSupported, CUBLAS_STATUS_NOT_SUPPORTED);
STRETTO_SAME_VALUE(DataType::kF32, CUDA_R_32F);
STRETTO_SAME_VALUE(DataType::kF64, CUDA_R_64F);
STRETTO_SAME_VALUE(DataType::kF16, CUDA_R_16F);
STRETTO_SAME_VALUE(DataType::kC64, CUDA_C_32F);
STRETTO_SAME_VALUE(DataType::kC128, CUDA_C_64F);
STRETTO_SAME_VALUE(DataType::kBF16, CUDA_R_16BF);
STRETTO_SAME_VALUE(ComputeType::kF32, CUBLAS_COMPUTE_32F);
STRETTO_SAME_VALUE(ComputeType::kF64, CUBLAS_COMPUTE_64F);
STRETTO_SAME_VALUE(ComputeType::kTF32, CUBLAS_COMPUTE_32F_FAST_TF32);
STRETTO_SAME_VALUE(Operation::kNone, CUBLAS_OP_N);
STRETTO_SAME_VALUE(Operation::kTranspose, CUBLAS_OP_T);
STRETTO_SAME_VALUE(Operation::kAdjoint, CUBLAS_OP_C);
STRETTO_SAME_VALUE(Triangle::kLower, CUBLAS_FILL_MODE_LOWER);
STRETTO_SAME_VALUE(Triangle::kUpper, CUBLAS_FILL_MODE_UPPER);
STRETTO_SAME_VALUE(Side::kLeft, CUBLAS_SIDE_LEFT);
STRETTO_SAME_VALUE(Side::kRight, CUBLAS_SIDE_RIGHT);
STRETTO_SAME_VALUE(LayoutAttribute::kBatches, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT);
STRETTO_SAME_VALUE(LayoutAttribute::kBatchStride, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET);
STRETTO_SAME_VALUE(ProductAttribute::kOperationA, CUBLASLT_MATMUL_DESC_TRANSA);
STRETTO_SAME_VALUE(ProductAttribute::kOperationB, CUBLASLT_MATMUL_DESC_TRANSB);
STRETTO_SAME_VALUE(PreferenceAttribute::kWorkspaceBytes, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
STRETTO_SAME_VALUE(PreferenceAttribute::kReductions, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
STRETTO_SAME_VALUE(PreferenceAttribute::kAlignmentA, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES);
STRETTO_SAME_VALUE(PreferenceAttribute::kAlignmentB, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES);
STRETTO_SAME_VALUE(PreferenceAttribute::kAlignmentC, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES);
STRETTO_SAME_VALUE(PreferenceAttribute::kAlignmentD, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES);
STRETTO_SAME_VALUE(kReductionInComputeType, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
STRETTO_SAME_VALUE(kAnyReduction, CUBLASLT_REDUCTION_SCHEME_MASK);

STRETTO_CUBLASLT_FUNCTIONS(STRETTO_SAME_FUNCTION)
STRETTO_CUBLAS_FUNCTIONS(STRETTO_SAME_FUNCTION)

}  // namespace stretto::cuda::cublas

namespace stretto::cuda::cusolver {

STRETTO_SAME_VALUE(Status::kSuccess, CUSOLVER_STATUS_SUCCESS);
STRETTO_SAME_VALUE(Status::kNotInitialized, CUSOLVER_STATUS_NOT_INITIALIZED);
STRETTO_SAME_VALUE(Status::kAllocFailed, CUSOLVER_STATUS_ALLOC_FAILED);
STRETTO_SAME_VALUE(Status::kInvalidValue, CUSOLVER_STATUS_INVALID_VALUE);
STRETTO_SAME_VALUE(Status::kArchMismatch, CUSOLVER_STATUS_ARCH_MISMATCH);
STRETTO_SAME_VALUE(Status::kExecutionFailed, CUSOLVER_STATUS_EXECUTION_FAILED);
STRETTO_SAME_VALUE(Status::kInternalError, CUSOLVER_STATUS_INTERNAL_ERROR);
STRETTO_SAME_VALUE(Status::kNotSupported, CUSOLVER_STATUS_NOT_SUPPORTED);
STRETTO_SAME_VALUE(Vectors::kNo, CUSOLVER_EIG_MODE_NOVECTOR);
STRETTO_SAME_VALUE(Vectors::kYes, CUSOLVER_EIG_MODE_VECTOR);

STRETTO_CUSOLVER_FUNCTIONS(STRETTO_SAME_FUNCTION)
#if CUSOLVER_VERSION >= 11701
STRETTO_CUSOLVER_GEEV_FUNCTIONS(STRETTO_SAME_FUNCTION)
#endif

// Within each namespace, the tables' Number and Part are those of the symbol's letter.
#define STRETTO_SAME_ROUTINE(symbol, number, part, ...) \
  namespace of_##symbol {                               \
    using Number = number;                              \
    using Part = part;                                  \
    STRETTO_SAME_FUNCTION(symbol, __VA_ARGS__)          \
  }
#define STRETTO_SAME_ROUTINES(prefix, name, complex_name, ...)                 \
  STRETTO_SAME_ROUTINE(prefix##S##name, float, float, __VA_ARGS__)             \
  STRETTO_SAME_ROUTINE(prefix##D##name, double, double, __VA_ARGS__)           \
  STRETTO_SAME_ROUTINE(prefix##C##complex_name, cuComplex, float, __VA_ARGS__) \
  STRETTO_SAME_ROUTINE(prefix##Z##complex_name, cuDoubleComplex, double, __VA_ARGS__)
#define STRETTO_OF_SOLVER(...) STRETTO_SAME_ROUTINES(cusolverDn, __VA_ARGS__)
#define STRETTO_OF_BLAS(...) STRETTO_SAME_ROUTINES(cublas, __VA_ARGS__)
STRETTO_CUSOLVER_ROUTINES(STRETTO_OF_SOLVER)
STRETTO_CUBLAS_ROUTINES(STRETTO_OF_BLAS)

}  // namespace stretto::cuda::cusolver

namespace stretto::cuda::abi {

TEST(CublasAndCusolver, NameTheVersionOfEachFunctionThatTheHeadersDeclare) {
  for (const Symbol& symbol : std::initializer_list<Symbol>{STRETTO_CUBLASLT_FUNCTIONS(
           STRETTO_SYMBOL) STRETTO_CUBLAS_FUNCTIONS(STRETTO_SYMBOL) STRETTO_CUSOLVER_FUNCTIONS(STRETTO_SYMBOL)}) {
    EXPECT_EQ(symbol.in_table, symbol.in_header);
  }
}

}  // namespace stretto::cuda::abi
#else
TEST(CublasAndCusolver, MatchTheirHeaders) { GTEST_SKIP() << "cublasLt.h or cusolverDn.h is not installed"; }
#endif
