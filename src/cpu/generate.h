#pragma once

#include "cpu/functions.h"

namespace stretto::cpu {

// ELF objects that define each function from `first` on that has callers, under its `function_name`. They are generated
// in parallel. A build without LLVM throws UNIMPLEMENTED.
std::vector<std::string> generate_objects(const Functions& functions, Isa isa, Subnormals subnormals, ThreadPool& pool,
                                          size_t first = 0);

}  // namespace stretto::cpu
