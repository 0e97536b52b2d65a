#pragma once

#include "base/flags.h"

namespace stretto::pjrt {

// The flags that a serialised CompileOptionsProto asks for, over those given.
Flags apply_compile_options(Flags flags, std::string_view options);

// The same message with the entries of its maps in order. jaxlib writes them in another order in each process.
std::string canonical_options(std::string_view options);

}  // namespace stretto::pjrt
