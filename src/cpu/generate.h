#pragma once

#include "cpu/functions.h"

namespace stretto::cpu {

// ELF objects that define each function that has callers, under its `function_name`. They are generated in parallel.
// A build without LLVM throws UNIMPLEMENTED.
std::vector<std::string> generate_objects(const Functions& functions, Isa isa, Subnormals subnormals, ThreadPool& pool);

}  // namespace stretto::cpu
