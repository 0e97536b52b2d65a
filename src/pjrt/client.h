#pragma once

#include <array>

#include "base/flags.h"
#include "runtime/device.h"

namespace stretto::pjrt {

// All are the host's memory. The first is the default.
constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host", "unpinned_host"};

struct DeviceHandle;

struct Memory {
  const void* functions = nullptr;  // PJRT's table of them, which is optional
  DeviceHandle* device = nullptr;
  int kind = 0;
  std::string description;
};

// Also serves as its own description.
struct DeviceHandle {
  explicit DeviceHandle(int id);

  int id;
  std::string description;
  std::array<Memory, kMemoryKinds.size()> memories;
  std::array<Memory*, kMemoryKinds.size()> memory_list = {};
  Device runner;
};

struct Client {
  Flags flags;  // from the environment
  std::string version;
  std::vector<std::unique_ptr<DeviceHandle>> devices;  // by id
  std::vector<DeviceHandle*> device_list;
  std::vector<Memory*> memory_list;
};

}  // namespace stretto::pjrt
