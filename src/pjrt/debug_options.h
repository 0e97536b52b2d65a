#pragma once

#include <string_view>

#include "base/flags.h"

namespace stretto::pjrt {

// Sets the flags that the DebugOptions of a CompileOptionsProto hold at another value than jaxlib's default, unless
// the user has given them already. jaxlib fills in every field, so a default says nothing about what the user wants.
void apply_debug_options(Flags& flags, std::string_view compile_options);

}  // namespace stretto::pjrt
