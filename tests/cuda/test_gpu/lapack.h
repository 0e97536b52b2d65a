// The doubles of cuSOLVER and cuBLAS leave the arithmetic to the system's LAPACK.
#pragma once

#include <dlfcn.h>

#include "cuda/test_gpu/library_double.h"

// The X of a table of routines, which are templates in the namespace `played`.
#define STRETTO_EXPORT_ROUTINE(prefix, name, complex_name, ...)                                       \
  STRETTO_EXPORT_AS(prefix##S##name, played::name<::stretto::ElementType::kF32>, __VA_ARGS__)         \
  STRETTO_EXPORT_AS(prefix##D##name, played::name<::stretto::ElementType::kF64>, __VA_ARGS__)         \
  STRETTO_EXPORT_AS(prefix##C##complex_name, played::name<::stretto::ElementType::kC64>, __VA_ARGS__) \
  STRETTO_EXPORT_AS(prefix##Z##complex_name, played::name<::stretto::ElementType::kC128>, __VA_ARGS__)

namespace stretto::test_gpu {

// Fortran takes everything by address, and then the lengths of its strings.
template <typename... Arguments>
void lapack(ElementType type, const char* name, const Arguments&... values) {
  static void* const library = dlopen("liblapack.so.3", RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(ErrorCode::kFailedPrecondition, "the double of cuSOLVER needs liblapack.so.3");
  const bool is_wide = part_type(type) == ElementType::kF64;
  void* routine = dlsym(library, fmt::format("{}{}_", (is_complex(type) ? "cz" : "sd")[is_wide], name).c_str());
  STRETTO_CHECK(routine != nullptr);
  const auto address = []<typename T>(const T& value) -> const void* {
    if constexpr (std::is_pointer_v<T>) {
      return value;
    } else {
      return &value;
    }
  };
  reinterpret_cast<void (*)(decltype(address(values))..., size_t, size_t)>(routine)(address(values)..., 1, 1);
}

}  // namespace stretto::test_gpu
