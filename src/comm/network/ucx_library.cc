#include "comm/network/ucx_library.h"

#include <cstdlib>

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/shared_library.h"

namespace stretto::network {
namespace {

constexpr const char* kLibrary = "libucp.so.0";
// Each needs only those before it. The loader finds them by name among what is loaded, so no search path is needed.
constexpr const char* kDependencies[] = {"libnuma.so.1", "libucm.so.0", "libucs.so.0", "libuct.so.0"};

SharedLibrary open_library(const std::string& path) {
  SharedLibrary library = SharedLibrary::open(path);
  if (!library) {
    fail(ErrorCode::kFailedPrecondition, "a job of several processes needs UCX (Debian's libucx0): {}",
         library.failure());
  }
  return library;
}

SharedLibrary open_ucx() {
  if (SharedLibrary loaded = SharedLibrary::already_loaded(kLibrary)) return loaded;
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
  for (const char* name : kDependencies) {
    if (access((folder + name).c_str(), R_OK) == 0) open_library(folder + name);
  }
  return open_library(folder + kLibrary);
}

UcxLibrary load() {
  const SharedLibrary library = open_ucx();
#define STRETTO_FIND(name) library.function<decltype(::name)>(#name, "UCX 1.13"),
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
