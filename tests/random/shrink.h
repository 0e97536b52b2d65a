#pragma once

#include <functional>

#include "random/program.h"

namespace stretto::random {

// A smaller program for which `fails` is still true. Its arguments may be values from the middle of the original.
// `program` comes from `random_program`.
Program shrunk(Program program, const std::function<bool(const Program&)>& fails);

}  // namespace stretto::random
