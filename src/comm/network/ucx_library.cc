#include "comm/network/ucx_library.h"

#include <cstdlib>

#include <dlfcn.h>
#include <unistd.h>

#include "base/error.h"
#include "base/files.h"

namespace stretto::network {
namespace {

constexpr const char* kLibrary = "libucp.so.0";
// Each needs only those before it. The loader finds them by name among what is loaded, so no search path is needed.
constexpr const char* kBundle[] = {"libnuma.so.1", "libucm.so.0", "libucs.so.0", "libuct.so.0", kLibrary};

void* open_library(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (handle == nullptr) {
    fail(ErrorCode::kFailedPrecondition, "a job of several processes needs UCX (Debian's libucx0): {}", dlerror());
  }
  return handle;
}

void* open_ucx() {
  if (void* loaded = dlopen(kLibrary, RTLD_LAZY | RTLD_NOLOAD)) return loaded;
  // Left alone, UCX takes over signal handlers, patches libc's mmap and logs to standard output.
  ScopedEnvironment environment;
  environment.set_unless_given("UCX_ERROR_SIGNALS", "");
  environment.set_unless_given("UCX_DEBUG_SIGNO", "0");
  environment.set_unless_given("UCX_MEM_EVENTS", "no");
  environment.set_unless_given("UCX_LOG_FILE", "stderr");
  environment.set_unless_given("UCX_WARN_UNUSED_ENV_VARS", "no");
  const std::string folder = library_directory() + "/ucx/";
  if (access((folder + kLibrary).c_str(), R_OK) != 0) return open_library(kLibrary);
  environment.set("UCX_MODULE_DIR", folder + "ucx");
  void* handle = nullptr;
  for (const char* name : kBundle) {
    if (access((folder + name).c_str(), R_OK) == 0) handle = open_library(folder + name);
  }
  return handle;
}

UcxLibrary load() {
  void* handle = open_ucx();
  const auto find = [&](const char* name) {
    void* function = dlsym(handle, name);
    if (function == nullptr) fail(ErrorCode::kFailedPrecondition, "Stretto needs UCX 1.13 or newer: {}", dlerror());
    return function;
  };
#define STRETTO_FIND(name) reinterpret_cast<decltype(&::name)>(find(#name)),
  return {STRETTO_UCX_FUNCTIONS(STRETTO_FIND)};
#undef STRETTO_FIND
}

}  // namespace

const UcxLibrary& ucx() {
  static const UcxLibrary library = load();
  return library;
}

void check_ucx(ucs_status_t status, const char* action) {
  if (status != UCS_OK) fail(ErrorCode::kUnavailable, "UCX cannot {}: {}", action, ucx().ucs_status_string(status));
}

ScopedEnvironment::~ScopedEnvironment() {
  for (const char* name : added_) unsetenv(name);
  for (const auto& [name, value] : replaced_) setenv(name, value.c_str(), 1);
}

void ScopedEnvironment::set(const char* name, const std::string& value) {
  if (const char* given = std::getenv(name)) {
    replaced_.emplace_back(name, given);
  } else {
    added_.push_back(name);
  }
  setenv(name, value.c_str(), 1);
}

void ScopedEnvironment::set_unless_given(const char* name, const std::string& value) {
  if (std::getenv(name) == nullptr) set(name, value);
}

}  // namespace stretto::network
