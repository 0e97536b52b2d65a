#pragma once

#include "ir/graph.h"

namespace stretto::cli {

// Reads HLO text or StableHLO bytecode. What can be read only inexactly is added to `warnings`.
Module load_module(const std::string& path, std::vector<std::string>& warnings);

}  // namespace stretto::cli
