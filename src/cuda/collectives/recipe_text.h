// A recipe, for people to read.
#pragma once

#include <functional>
#include <string>

#include "cuda/collectives/recipe.h"

namespace stretto::cuda {

using KernelLines = std::function<std::vector<std::string>(const CollectiveKernel&)>;

// Whole lines, indented. #N is an array, as in Place.
std::string to_string(const Recipe& recipe, const KernelLines& launches_of);

}  // namespace stretto::cuda
