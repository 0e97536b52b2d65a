#pragma once

#include "ir/graph.h"

namespace stretto {

// As `describe` for an instruction, but of an operation that is not one. `name` stands in for a missing op_name.
std::string describe(std::string_view operation, const Origin* origin, std::string_view name = {});

}  // namespace stretto
