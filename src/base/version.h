#pragma once

#include <string>
#include <string_view>

namespace stretto {

std::string_view version();

// The linker's hash of the library or program that holds this code. It tells apart builds of one version.
const std::string& build_id();

}  // namespace stretto
