// Calls of cuSOLVER, and of cuBLAS for what that lacks.
#pragma once

#include "cuda/codegen/kernel.h"
#include "cuda/libraries/cusolver_api.h"
#include "cuda/libraries/loading.h"

namespace stretto::cuda {

// An array with a part for each matrix of a batch.
struct BatchArray {
  int array = -1;  // or none
  int64_t bytes_each = 0;
};

// What no two threads may use at once.
struct SolverHandles {
  cusolver::Handle solver = nullptr;
  cublasContext* blas = nullptr;
  cusolverDnParams* settings = nullptr;
  syevjInfo* jacobi_eigh = nullptr;
  gesvdjInfo* jacobi_svd = nullptr;
};

// One run of a call. Only the library knows how much scratch memory it needs, so that comes from the GPU's pool, and
// the run waits for its stream before giving it back.
class Solver {
 public:
  struct Call {
    std::string routine;  // after its library
    ElementType type = ElementType::kF32;
    int64_t batches = 1, rows = 1, columns = 1;
    int64_t most_at_once = 1;
    std::function<void(Solver&)> step;  // queues the work for `count` matrices
  };

  static LibraryCall library_call(const Call& call);

  Solver(const Solver&) = delete;
  ~Solver();

  const cusolver::Routines& routines() const { return routines_; }
  static const cusolver::GeevFunctions& geev();
  const SolverHandles& handles() const { return handles_; }

  int count() const { return static_cast<int>(std::min(call_.most_at_once, call_.batches - first_)); }
  // The part of the step's first matrix.
  std::byte* at(const BatchArray& array) const;
  int* integers_at(const BatchArray& array) const { return reinterpret_cast<int*>(at(array)); }
  // On the GPU: the addresses of the parts of all the step's matrices.
  std::byte* const* addresses_of(const BatchArray& array);

  // Each of these gives up what it gave before.
  std::byte* scratch(int64_t bytes);
  std::byte* host_scratch(size_t bytes);
  // Scratch memory for as many numbers as a routine has asked for.
  std::byte* work(int numbers) { return scratch(int64_t{numbers} * byte_width(call_.type)); }

  // Calls a function whose first parameter is a handle, and throws if it fails.
  template <typename... Parameters>
  void run(cusolver::Status (*function)(cusolver::Handle, Parameters...), std::type_identity_t<Parameters>... values) {
    check(function(handles_.solver, values...));
  }
  template <typename... Parameters>
  void run(cublas::Status (*function)(cublasContext*, Parameters...), std::type_identity_t<Parameters>... values) {
    check(function(handles_.blas, values...));
  }

 private:
  class SpareHandles;

  Solver(const Call& call, Stream& stream, std::span<std::byte* const> arrays);

  void check(cusolver::Status status) const;
  void check(cublas::Status status) const;

  const Call& call_;
  Stream& stream_;
  std::span<std::byte* const> arrays_;
  const cusolver::Routines& routines_;
  const Gpu::Scope scope_;
  SpareHandles& spare_;
  SolverHandles handles_;
  int64_t first_ = 0;
  DeviceBlock scratch_;
  int64_t scratch_bytes_ = 0;
  std::vector<std::byte> host_scratch_;
};

}  // namespace stretto::cuda
