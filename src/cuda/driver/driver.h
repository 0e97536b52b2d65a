// The CUDA driver of this process, and its failures as Errors.
#pragma once

#include "cuda/driver/api.h"

namespace stretto::cuda {

// Loads and initialises it at the first call. Throws one sentence if it is missing or too old, or finds no GPU.
const api::Driver& driver();
// The newest CUDA that it supports, as in 12040 for 12.4.
int driver_version();
inline std::string version_text(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

// Throws FAILED_PRECONDITION, as "Stretto cannot use CUDA, because <reason>".
[[noreturn]] void refuse_cuda(const std::string& reason);
// Throws unless `status` is success.
void check_status(api::Status status, const char* function);

// Keeps the process's exit from shutting the driver down under this thread. Throws in the child of a fork, and once
// the process is exiting.
void enter_driver();
void leave_driver() noexcept;
// The child of a fork can use nothing that its parent had of CUDA.
bool is_in_forked_child();
void refuse_in_forked_child();

inline api::Address address_of(const std::byte* memory) { return reinterpret_cast<api::Address>(memory); }

}  // namespace stretto::cuda

#define STRETTO_CALL_DRIVER(function, ...) \
  ::stretto::cuda::check_status(::stretto::cuda::driver().function(__VA_ARGS__), #function)
