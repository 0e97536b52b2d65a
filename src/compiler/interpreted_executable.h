#pragma once

#include "numerics/float_mode.h"
#include "runtime/executable.h"

namespace stretto {

// Runs `module` as it is, on the interpreter.
std::unique_ptr<Executable> make_interpreted_executable(Module module, Subnormals subnormals);

}  // namespace stretto
