#pragma once

#include "pjrt/abi.h"
#include "pjrt/client.h"
#include "pjrt/ports.h"

namespace stretto::pjrt {

struct LogicalId {
  int replica = 0, partition = 0;
};

struct Program {
  std::string source, options;  // as they are stored
  Flags flags;
  std::string fingerprint;
  DeviceGrid grid;
  Dims device_ids;                     // by a device's number in the program
  std::vector<DeviceHandle*> devices;  // those of this process, in that order
  std::vector<LogicalId> logical_ids;  // of `devices`
  Ports parameters, results;
  Dims donated;  // the parameters that a run consumes
  std::shared_ptr<const LoadedProgram> loaded;
  std::shared_ptr<const Ensemble> ensemble;  // null for one device

  const Executable& executable() const { return loaded->executable(); }
};

// Both of PJRT's kinds of executable, loaded and not.
struct ProgramHandle {
  std::shared_ptr<const Program> program;
  std::atomic<bool> is_deleted = false;

  // Answers that must last as long as the handle.
  std::once_flag costs_counted;
  std::vector<NamedValue> costs;
};

}  // namespace stretto::pjrt
