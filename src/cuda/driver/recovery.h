// Calls of the driver that may fail without an error.
#pragma once

#include <exception>

#include "cuda/driver/api.h"
#include "cuda/driver/gpu.h"

namespace stretto::cuda {

// Runs clean-up in the GPU's context. It is dropped where the driver is out of reach: after a fault or a fork, or at
// exit.
template <typename CleanUp>
void quietly(const Gpu& gpu, const CleanUp& clean_up) noexcept {
  try {
    const Gpu::Scope scope(gpu);
    clean_up();
  } catch (const std::exception&) {
    return;
  }
}

// For a call that takes memory of the driver's own, which the pool may be keeping from it.
template <typename Call>
api::Status retry_with_room(Gpu& gpu, const Call& call) {
  const api::Status status = call();
  return status == api::Status::kOutOfMemory && gpu.trim_memory() ? call() : status;
}

}  // namespace stretto::cuda
