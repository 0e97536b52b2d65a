// A plan for people to read: one line a step, with the memory that it touches.
#pragma once

#include "runtime/plan.h"

namespace stretto {

std::string to_string(const std::vector<Location>& locations);
std::string to_string(const Sequence& sequence);
std::string to_string(const LoopStep& loop, const std::string& indent);

}  // namespace stretto
