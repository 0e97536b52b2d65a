#pragma once

#include <array>

#include "base/flags.h"
#include "comm/fabric.h"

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
  // `local_id` is its position among this process's devices, or -1 if it is another's.
  DeviceHandle(int id, int process, int local_id);

  bool is_addressable() const { return runner != nullptr; }

  int id, process, local_id;
  std::string description;
  std::array<Memory, kMemoryKinds.size()> memories;
  std::array<Memory*, kMemoryKinds.size()> memory_list = {};
  std::unique_ptr<Device> runner;  // null if it is another process's
};

struct Client {
  // Throws INVALID_ARGUMENT if there is none.
  DeviceHandle& device(int64_t id) const;

  Flags flags;  // from the environment
  std::string version;
  int process = 0;
  std::shared_ptr<Fabric> fabric;
  std::vector<std::unique_ptr<DeviceHandle>> devices;  // of the whole job, by id
  std::vector<DeviceHandle*> device_list, addressable_devices;
  std::vector<Memory*> memory_list;  // of the addressable devices
};

}  // namespace stretto::pjrt
