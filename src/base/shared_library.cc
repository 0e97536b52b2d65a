#include "base/shared_library.h"

#include <dlfcn.h>

#include "base/error.h"

namespace stretto {

SharedLibrary::SharedLibrary(const std::string& name, int mode)
    : handle_(dlopen(name.c_str(), RTLD_LAZY | RTLD_LOCAL | mode)) {
  if (const char* failure = handle_ == nullptr ? dlerror() : nullptr) failure_ = failure;
}

SharedLibrary SharedLibrary::open(const std::string& name) { return {name, 0}; }

SharedLibrary SharedLibrary::already_loaded(const std::string& name) { return {name, RTLD_NOLOAD}; }

void* SharedLibrary::find(const char* symbol) const { return dlsym(handle_, symbol); }

void* SharedLibrary::require(const char* symbol, const char* release) const {
  void* found = find(symbol);
  if (found == nullptr) fail(ErrorCode::kFailedPrecondition, "Stretto needs {} or newer: {}", release, dlerror());
  return found;
}

}  // namespace stretto
