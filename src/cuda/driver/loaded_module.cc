#include "base/error.h"
#include "base/text.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/recovery.h"

namespace stretto::cuda {

LoadedModule::LoadedModule(Gpu& gpu, const std::string& ptx) : gpu_(&gpu) {
  const Gpu::Scope scope(gpu);
  for (CUmod_st* retired : gpu.take_retired_modules()) driver().cuModuleUnload(retired);
  char log[4096] = {};
  const api::Status status = retry_with_room(gpu, [&] {
    api::JitOption options[] = {api::JitOption::kErrorLog, api::JitOption::kErrorLogBytes};
    // A number takes the place of a pointer.
    void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};  // NOLINT(performance-no-int-to-ptr)
    return driver().cuModuleLoadDataEx(&handle_, ptx.c_str(), std::size(options), options, values);
  });
  try {
    check_status(status, "cuModuleLoadDataEx");
  } catch (const Error& error) {
    if (log[0] == '\0') throw;
    fail(error.code(), "{}; its assembler says: {}", error.what(), trim(log));
  }
}

LoadedModule::LoadedModule(LoadedModule&& other) noexcept
    : gpu_(other.gpu_), handle_(std::exchange(other.handle_, nullptr)) {}

LoadedModule::~LoadedModule() {
  if (handle_ != nullptr) gpu_->retire(handle_);
}

CUfunc_st* LoadedModule::function(const std::string& name, int64_t dynamic_shared_bytes) const {
  const Gpu::Scope scope(*gpu_);
  CUfunc_st* function = nullptr;
  // The driver may load a kernel's code only now.
  const api::Status status =
      retry_with_room(*gpu_, [&] { return driver().cuModuleGetFunction(&function, handle_, name.c_str()); });
  if (status == api::Status::kNotFound) fail(ErrorCode::kInternal, "the loaded PTX has no kernel named {}", name);
  check_status(status, "cuModuleGetFunction");
  if (dynamic_shared_bytes > 0) {
    STRETTO_CALL_DRIVER(cuFuncSetAttribute, function, api::FunctionAttribute::kMaxDynamicSharedBytes,
                        static_cast<int>(dynamic_shared_bytes));
  }
  return function;
}

}  // namespace stretto::cuda
