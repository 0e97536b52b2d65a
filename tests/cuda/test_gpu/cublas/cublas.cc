// A double of cuBLAS, for its batched LU factorisation.
#include "cuda/libraries/cublas_api.h"
#include "cuda/test_gpu/lapack.h"

struct cublasContext : stretto::test_gpu::LibraryHandle {};

using namespace stretto;
using namespace stretto::cuda;
using namespace stretto::cuda::cublas;
using namespace stretto::test_gpu;

namespace {
namespace played {

void cublasCreate_v2(cublasContext** handle) { *handle = new cublasContext(); }
void cublasSetStream_v2(cublasContext* handle, CUstream_st* stream) { handle->set_stream(stream); }
const char* cublasGetStatusName(Status /*status*/) { return "CUBLAS_STATUS_INVALID_VALUE"; }

template <ElementType type>
void getrfBatched(cublasContext* handle, int n, Number* const* a, int lda, int* pivots, int* info, int count) {
  handle->use();
  STRETTO_DEMAND(n > 0 && lda >= n && count > 0);
  queue(handle->stream, "getrfBatched", [=](Turn& turn) {
    const auto* matrices = reinterpret_cast<Number* const*>(turn.read(a, int64_t{count} * sizeof *a));
    for (int64_t i = 0; i < count; ++i) {
      lapack(type, "getrf", n, n, turn.write(matrices[i], int64_t{lda} * n * byte_width(type)), lda,
             turn.write(pivots + i * n, int64_t{n} * sizeof *pivots), turn.write(info + i, sizeof *info));
    }
    return true;
  });
}

}  // namespace played
}  // namespace

#define STRETTO_EXPORT(...) STRETTO_EXPORT_ROUTINE(cublas, __VA_ARGS__)
STRETTO_CUBLAS_FUNCTIONS(STRETTO_EXPORT_PLAYED)
STRETTO_CUBLAS_ROUTINES(STRETTO_EXPORT)
