#pragma once

#include "base/flags.h"

namespace stretto::pjrt {

// The flags that a serialised CompileOptionsProto asks for, over those given.
Flags apply_compile_options(Flags flags, std::string_view options);

}  // namespace stretto::pjrt
