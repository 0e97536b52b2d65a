// The way from a verified graph to something that runs.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "base/flags.h"
#include "runtime/executable.h"

namespace stretto {

std::unique_ptr<Executable> compile(Module module, const Flags& flags);

}  // namespace stretto
