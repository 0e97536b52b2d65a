#pragma once

#include "ir/graph.h"

namespace stretto::cli {

// Reads HLO text or StableHLO bytecode. What can be read only inexactly is added to `warnings`. With
// `expects_dump`, a text that has a heading must have an ENTRY too.
Module load_module(const std::string& path, std::vector<std::string>& warnings, bool expects_dump = false);

}  // namespace stretto::cli
