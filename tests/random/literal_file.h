// A program's arguments or results as a file: their bytes, one array after another.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace stretto::random {

void write_literals(const std::string& path, const std::vector<Literal>& literals);

// An array for each of `values`, or nothing if the file's size does not fit their shapes.
std::optional<std::vector<Literal>> read_literals(const std::string& path, const std::vector<Instruction*>& values);

}  // namespace stretto::random
