#pragma once

#include <array>

#include "base/flags.h"
#include "comm/fabric.h"
#include "cuda/driver/gpu.h"
#include "pjrt/abi.h"

namespace stretto::pjrt {

// The first is the default. Without a GPU, all are the host's ordinary memory.
constexpr std::array<std::string_view, 3> kMemoryKinds = {"device", "pinned_host", "unpinned_host"};

struct DeviceHandle;

struct Memory {
  const void* functions = nullptr;  // PJRT's table of them, which is optional
  DeviceHandle* device = nullptr;
  int kind = 0;
  std::string description;
  Residence residence;
};

// Also serves as its own description.
struct DeviceHandle {
  // `local_id` is its position among this process's devices, or -1 if it is another's.
  // `model` is a GPU like it, or null for the host.
  DeviceHandle(int id, int process, int local_id, const cuda::Gpu* model);

  bool is_addressable() const { return runner != nullptr; }
  // A GPU's is the number by which other users of CUDA know it.
  int hardware_id() const { return gpu != nullptr ? gpu->ordinal() : local_id; }

  int id, process, local_id;
  cuda::Gpu* gpu = nullptr;  // null if it is the host, or another process's
  std::string kind = "cpu", description, compute_capability;
  std::vector<NamedValue> attributes;
  std::array<Memory, kMemoryKinds.size()> memories;
  std::array<Memory*, kMemoryKinds.size()> memory_list = {};
  std::unique_ptr<cuda::Stream> import_stream;
  std::unique_ptr<Device> runner;  // null if it is another process's
};

struct Client {
  // Throws INVALID_ARGUMENT if there is none.
  DeviceHandle& device(int64_t id) const;

  bool has_gpus() const { return flags.uses_gpus(); }

  Flags flags;  // from the environment
  std::string version;
  int process = 0;
  std::shared_ptr<Fabric> fabric;
  std::vector<std::unique_ptr<DeviceHandle>> devices;  // of the whole job, by id
  std::vector<DeviceHandle*> device_list, addressable_devices;
  std::vector<Memory*> memory_list;  // of the addressable devices
};

}  // namespace stretto::pjrt
