#include "cuda/libraries/loading.h"

#include "base/error.h"
#include "cuda/driver/driver.h"

namespace stretto::cuda {
namespace {

constexpr const char* kVendorKernels = "xla_gpu_enable_triton_gemm=false";
constexpr const char* kLinearAlgebra = "this program's linear algebra";

// A driver runs the libraries of older releases, and not those of newer ones.
SharedLibrary open_for_driver(const char* of_cuda_13, const char* of_cuda_12) {
  constexpr int kCuda13 = 13000;
  return driver_version() >= kCuda13 ? open_nvidia_library({of_cuda_13, of_cuda_12})
                                     : open_nvidia_library({of_cuda_12});
}

SharedLibrary required(SharedLibrary library, const char* name, const char* user, const char* package) {
  if (library) return library;
  fail(ErrorCode::kFailedPrecondition,
       "{} needs NVIDIA's {}, which cannot be loaded ({}). Install it, as with `pip install {}`, or put its folder in "
       "LD_LIBRARY_PATH",
       user, name, library.failure(), package);
}

}  // namespace

SharedLibrary load_cublaslt() {
  return required(open_for_driver("libcublasLt.so.13", "libcublasLt.so.12"), "cuBLASLt", kVendorKernels,
                  "nvidia-cublas-cu12");
}

SharedLibrary load_cublas() {
  return required(open_for_driver("libcublas.so.13", "libcublas.so.12"), "cuBLAS", kLinearAlgebra,
                  "nvidia-cusolver-cu12");
}

SharedLibrary load_cusolver() {
  return required(open_for_driver("libcusolver.so.12", "libcusolver.so.11"), "cuSOLVER", kLinearAlgebra,
                  "nvidia-cusolver-cu12");
}

SharedLibrary load_cudnn() {
  return required(open_nvidia_library({"libcudnn.so.9"}), "cuDNN 9", kVendorKernels, "nvidia-cudnn-cu12");
}

cublas::DataType cublas_type(ElementType type) {
  switch (type) {
    case ElementType::kF16:
      return cublas::DataType::kF16;
    case ElementType::kBF16:
      return cublas::DataType::kBF16;
    case ElementType::kF32:
      return cublas::DataType::kF32;
    case ElementType::kF64:
      return cublas::DataType::kF64;
    case ElementType::kC64:
      return cublas::DataType::kC64;
    default:
      STRETTO_CHECK(type == ElementType::kC128);
      return cublas::DataType::kC128;
  }
}

}  // namespace stretto::cuda
