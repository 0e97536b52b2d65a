// Finds NVIDIA's libraries, and fills tables of their functions.
#pragma once

#include <initializer_list>
#include <type_traits>

#include "base/shared_library.h"

namespace stretto::cuda {

// The first of `sonames` that the process has already, as it may from PyTorch or XLA; or else the first that is on the
// system's search path, in pip's `nvidia` packages beside this one, or in the toolkit under $CUDA_HOME or
// /usr/local/cuda. If there is none, the result is false and holds the system's reason.
SharedLibrary open_nvidia_library(std::initializer_list<const char*> sonames);

}  // namespace stretto::cuda

// A table is a macro that calls X(symbol, signature) for each function. These make its struct's members, and their
// values from the SharedLibrary `library`, whose oldest fit version is named by `release`.
#define STRETTO_TABLE_MEMBER(symbol, ...) std::add_pointer_t<__VA_ARGS__> symbol;
#define STRETTO_TABLE_VALUE(symbol, ...) library.function<__VA_ARGS__>(#symbol, release),
