#include "cuda/test_gpu/choice.h"

#include <cstdlib>

#include <dlfcn.h>

#include "base/error.h"
#include "base/text.h"

namespace stretto::test_gpu {
namespace {

// A double that has not been built fails the tests that need it, and no others.
[[gnu::constructor]] void load_doubles() {
  if (is_real()) return;
  for (std::string_view path : split(STRETTO_TEST_GPU_LIBRARIES, ':')) dlopen(std::string(path).c_str(), RTLD_NOW);
}

template <typename Function>
Function* driver_function(const char* name) {
  void* address = dlsym(dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD), name);
  if (address == nullptr) fail(ErrorCode::kFailedPrecondition, "the test driver is not loaded");
  return reinterpret_cast<Function*>(address);
}

}  // namespace

bool is_real() {
  const char* choice = std::getenv("STRETTO_TEST_GPU");
  return choice != nullptr && std::string_view(choice) == "real";
}

int64_t driver_calls(const std::string& function) {
  return driver_function<int64_t(const char*)>("stretto_test_gpu_calls")(function.c_str());
}

std::string take_fault() { return driver_function<const char*()>("stretto_test_gpu_take_fault")(); }

}  // namespace stretto::test_gpu
