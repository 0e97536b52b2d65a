// Reads the programs that JAX sends: MLIR bytecode in the VHLO and Shardy dialects.
#pragma once

#include <string_view>

#include "ir/graph.h"

namespace stretto {

// What `main` says about one of its parameters or results, besides its shape.
struct Annotations {
  std::string memory_kind;  // empty if it names none
  std::string layout_mode;  // empty, `default`, `auto`, or minor to major as in {1,0}
  bool is_donated = false;  // whether or not a result takes over its memory
};

struct Signature {
  std::vector<Annotations> parameters, results;
};

// The devices that a program is for. Device `replica * partitions + partition` is what the graph knows.
struct DeviceGrid {
  int64_t replicas = 1, partitions = 1;
  bool is_per_device = false;  // as a program for replicas always is

  int64_t count() const { return replicas * partitions; }
  bool needs_partitioning() const { return partitions > 1 && !is_per_device; }
};

// Custom calls that Python must see once their shardings are known. Their one attribute is the key of its function.
constexpr std::string_view kCustomPartitioning = "CustomSPMDPartitioning", kInspectSharding = "InspectSharding";

bool is_bytecode(std::string_view bytes);

// The module is verified, holds no dead code, and does not refer to `bytes`. Damaged input throws INVALID_ARGUMENT.
// An unsupported operation or type throws UNIMPLEMENTED, naming it and the user's source line.
// Without `devices`, it is for as many as it says.
Module import_bytecode(std::string_view bytes, Signature* signature = nullptr,
                       std::optional<DeviceGrid> devices = std::nullopt);

}  // namespace stretto
