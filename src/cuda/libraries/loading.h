// What the uses of NVIDIA's libraries have in common.
#pragma once

#include <map>
#include <mutex>
#include <optional>

#include "cuda/driver/gpu.h"
#include "cuda/driver/nvidia_library.h"
#include "cuda/libraries/cublas_api.h"
#include "ir/element_type.h"

namespace stretto::cuda {

// The tuner chooses among this many of the algorithms that a library suggests.
constexpr int kCandidateAlgorithms = 8;

// These throw FAILED_PRECONDITION, saying what needs the library and how to get it.
SharedLibrary load_cublaslt();
SharedLibrary load_cublas();
SharedLibrary load_cusolver();
SharedLibrary load_cudnn();

cublas::DataType cublas_type(ElementType type);

// The GPU's own T, which is made with its context current and lasts as long as the process. Making it may wait for the
// GPU, and so for a collective, so it holds up no other GPU.
template <typename T>
T& one_for(Gpu& gpu) {
  struct Slot {
    std::mutex mutex;
    std::optional<T> value;
  };
  static std::mutex mutex;
  static auto& slots = *new std::map<const Gpu*, Slot>();
  std::unique_lock all(mutex);
  Slot& slot = slots[&gpu];
  all.unlock();
  const std::lock_guard own(slot.mutex);
  const Gpu::Scope scope(gpu);
  return slot.value ? *slot.value : slot.value.emplace(gpu);
}

// A library takes memory for its handle straight from the driver, so it may need some that the pool is holding.
template <typename Status, typename Handle>
Status create_handle(Gpu& gpu, Status (*create)(Handle*), Handle* handle) {
  const Status status = create(handle);
  return status != Status::kSuccess && gpu.trim_memory() ? create(handle) : status;
}

// Scratch memory among a plan's temporaries, aligned as cuBLASLt asks.
struct Workspace {
  static constexpr int64_t kAlignment = 256;

  int array = -1;  // which is longer by the alignment
  int64_t bytes = 0;

  std::byte* in(std::span<std::byte* const> arrays) const {
    return arrays[array] + -reinterpret_cast<uintptr_t>(arrays[array]) % kAlignment;
  }
};

}  // namespace stretto::cuda
