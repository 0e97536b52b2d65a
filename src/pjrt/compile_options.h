#pragma once

#include "base/flags.h"

namespace stretto::pjrt {

// The flags that a serialised CompileOptionsProto asks for, over those given. Throws UNIMPLEMENTED if it asks for
// several devices.
Flags apply_compile_options(Flags flags, std::string_view options);

}  // namespace stretto::pjrt
