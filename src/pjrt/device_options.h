// What a serialised CompileOptionsProto says about devices.
#pragma once

#include "import/import.h"

namespace stretto::pjrt {

struct DeviceOptions {
  DeviceGrid grid;
  Dims ids;  // by a device's number in the program; empty if the choice is Stretto's
  // Whether the partitioner may choose each one's sharding. A single entry holds for all, and none means no.
  std::vector<bool> chooses_parameters, chooses_results;
};

DeviceOptions read_device_options(std::string_view options);

// Replicates what the program does not shard and the partitioner may not.
void fix_port_shardings(Module& module, const DeviceOptions& options);

// A serialised DeviceAssignmentProto.
std::string assignment_proto(const DeviceGrid& grid, const Dims& ids);

}  // namespace stretto::pjrt
