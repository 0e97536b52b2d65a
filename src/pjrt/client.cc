#include "pjrt/client.h"

#include "compiler/serialise.h"
#include "job/job.h"
#include "pjrt/api_table.h"
#include "pjrt/key_value_store.h"

namespace stretto::pjrt {
namespace {

struct CreateArgs : Header {
  List<NamedValue> options;
  StoreCallbacks store;
  Client* client;
};

std::optional<int64_t> integer_option(List<NamedValue> options, std::string_view name) {
  for (const NamedValue& option : options) {
    if (view_of(option.name) == name && option.kind == NamedValue::kInteger) return option.value.integer;
  }
  return std::nullopt;
}

std::string text_option(List<NamedValue> options, std::string_view name) {
  for (const NamedValue& option : options) {
    if (view_of(option.name) == name && option.kind == NamedValue::kString) return {option.value.text, option.count};
  }
  return {};
}

std::vector<int> integers_option(List<NamedValue> options, std::string_view name) {
  for (const NamedValue& option : options) {
    if (view_of(option.name) == name && option.kind == NamedValue::kIntegers)
      return {option.value.integers, option.value.integers + option.count};
  }
  return {};
}

// `counts` holds the number of devices of each process. Ids follow the order of the processes.
void add_devices(Client& client, const Dims& counts) {
  const cuda::Gpu* model = client.has_gpus() ? cuda::local_gpus()[0] : nullptr;
  for (int process = 0; process < std::ssize(counts); ++process) {
    for (int local_id = 0; local_id < counts[process]; ++local_id) {
      const auto id = static_cast<int>(client.devices.size());
      DeviceHandle& device = *client.devices.emplace_back(
          std::make_unique<DeviceHandle>(id, process, process == client.process ? local_id : -1, model));
      client.device_list.push_back(&device);
      if (!device.is_addressable()) continue;
      client.addressable_devices.push_back(&device);
      client.memory_list.insert(client.memory_list.end(), device.memory_list.begin(), device.memory_list.end());
    }
  }
}

Flags client_flags(List<NamedValue> options) {
  Flags flags = flags_from_environment();
  if (const std::optional<int64_t> count = integer_option(options, "device_count")) {
    set_flag(flags, "xla_force_host_platform_device_count", std::to_string(*count), "jax_num_cpu_devices");
  }
  if (flags.uses_gpus()) {
    cuda::configure_gpus(flags, integers_option(options, "visible_devices"));
    flags.device_count = static_cast<int>(cuda::local_gpus().size());
  }
  return flags;
}

void create(CreateArgs& args) {
  CoordinatorStore store(args.store);
  const job::JobOptions options = {
      .process = static_cast<int>(integer_option(args.options, "node_id").value_or(0)),
      .process_count = static_cast<int>(integer_option(args.options, "num_nodes").value_or(1)),
      .coordinator = text_option(args.options, "coordinator_address"),
      .store = args.store.get != nullptr ? &store : nullptr};
  job::Job job = job::join_job(options, [&] { return client_flags(args.options); });
  auto client = std::make_unique<Client>();
  client->flags = std::move(job.flags);
  client->version = describe_target(client->flags);
  client->process = options.process;
  client->fabric = std::move(job.fabric);
  add_devices(*client, job.device_counts);
  args.client = client.release();
}

struct LookUpArgs : Header {
  Client* client;
  int id;
  DeviceHandle* device;
};

void look_up_device(LookUpArgs& args) { args.device = &args.client->device(args.id); }

void look_up_addressable_device(LookUpArgs& args) {
  const auto& devices = args.client->addressable_devices;
  const auto found = std::ranges::find(devices, args.id, &DeviceHandle::hardware_id);
  if (found == devices.end())
    fail(ErrorCode::kInvalidArgument, "this process has no device with the local id {}", args.id);
  args.device = *found;
}

struct AssignmentArgs : Header {
  Client* client;
  int replicas, partitions;
  size_t size;
  int* ids;
};

void default_assignment(AssignmentArgs& args) {
  const int64_t count = int64_t{args.replicas} * args.partitions;
  if (count < 1 || count > args.size || count > std::ssize(args.client->devices)) {
    fail(ErrorCode::kInvalidArgument, "{} replicas of {} partitions: there is room for {} devices, and Stretto has {}",
         args.replicas, args.partitions, args.size, args.client->devices.size());
  }
  for (int id = 0; id < count; ++id) args.ids[id] = id;
}

struct DeviceAttributes {
  List<NamedValue> attributes;
  void* owner = nullptr;
  void (*deleter)(void*) = [](void*) {};
};

struct DescriptionAttributes {
  size_t count = 0;
  const NamedValue* attributes = nullptr;
};

struct Statistic {
  int64_t value = 0;
  bool is_set = false;
};

struct StatisticsArgs : Header {
  DeviceHandle* device;
  int64_t bytes_in_use;
  Statistic peak_bytes_in_use, allocations, largest_allocation, limit, reserved, peak_reserved, reservable,
      largest_free_block, pool, peak_pool;
};

void statistics(StatisticsArgs& args) {
  const MemoryStats stats = args.device->gpu != nullptr ? args.device->gpu->memory_stats() : memory_stats();
  args.bytes_in_use = stats.bytes_in_use;
  args.peak_bytes_in_use = {stats.peak_bytes_in_use, true};
  args.allocations = {stats.allocations, true};
  args.largest_allocation = {stats.largest_allocation, true};
  args.limit = {stats.capacity, true};
  args.pool = {stats.bytes_in_use + stats.cached_bytes, true};
  for (Statistic* unknown :
       {&args.reserved, &args.peak_reserved, &args.reservable, &args.largest_free_block, &args.peak_pool}) {
    unknown->is_set = false;
  }
}

void add_device(ApiTable& api) {
  const Entry description = entry_on([](DeviceHandle& device) { return text_of(device.description); });
  api[Slot::DeviceDescription_Id] = entry_on([](DeviceHandle& device) { return device.id; });
  api[Slot::DeviceDescription_ProcessIndex] = entry_on([](DeviceHandle& device) { return device.process; });
  api[Slot::DeviceDescription_Attributes] = entry_on(
      [](DeviceHandle& device) { return DescriptionAttributes{device.attributes.size(), device.attributes.data()}; });
  api[Slot::DeviceDescription_Kind] = entry_on([](DeviceHandle& device) { return text_of(device.kind); });
  api[Slot::DeviceDescription_DebugString] = description;
  api[Slot::DeviceDescription_ToString] = description;
  api[Slot::Device_GetDescription] = entry_on([](DeviceHandle& device) { return &device; });
  api[Slot::Device_GetAttributes] =
      entry_on([](DeviceHandle& device) { return DeviceAttributes{list_of(device.attributes)}; });
  api[Slot::Device_IsAddressable] = entry_on([](DeviceHandle& device) { return device.is_addressable(); });
  api[Slot::Device_LocalHardwareId] = entry_on([](DeviceHandle& device) { return device.hardware_id(); });
  api[Slot::Device_AddressableMemories] = entry_on([](DeviceHandle& device) { return list_of(device.memory_list); });
  api[Slot::Device_DefaultMemory] = entry_on([](DeviceHandle& device) { return device.memory_list[0]; });
  api[Slot::Device_MemoryStats] = entry<statistics>;
}

void add_memory(ApiTable& api) {
  const Entry description = entry_on([](Memory& memory) { return text_of(memory.description); });
  api[Slot::Memory_Id] =
      entry_on([](Memory& memory) { return memory.device->id * static_cast<int>(kMemoryKinds.size()) + memory.kind; });
  api[Slot::Memory_Kind] = entry_on([](Memory& memory) { return text_of(kMemoryKinds[memory.kind]); });
  api[Slot::Memory_Kind_Id] = entry_on([](Memory& memory) { return memory.kind; });
  api[Slot::Memory_DebugString] = description;
  api[Slot::Memory_ToString] = description;
  api[Slot::Memory_AddressableByDevices] =
      entry_on([](Memory& memory) { return List<DeviceHandle*>{&memory.device, 1}; });
}

// Under the names that XLA:GPU uses.
void describe_gpu(DeviceHandle& device, const cuda::GpuDescription& gpu) {
  device.kind = gpu.name;
  device.compute_capability = fmt::format("{}.{}", gpu.architecture / 10, gpu.architecture % 10);
  const auto integer = [](const char* name, int64_t value) {
    return NamedValue{.name = text_of(name), .kind = NamedValue::kInteger, .value = {.integer = value}};
  };
  device.attributes = {{.name = text_of("compute_capability"),
                        .value = {.text = device.compute_capability.c_str()},
                        .count = device.compute_capability.size()},
                       integer("core_count", gpu.multiprocessors),
                       integer("shared_memory_per_block_optin", gpu.shared_bytes)};
}

}  // namespace

DeviceHandle::DeviceHandle(int id, int process, int local_id, const cuda::Gpu* model)
    : id(id), process(process), local_id(local_id), description(fmt::format("StrettoDevice(id={})", id)) {
  if (model != nullptr) describe_gpu(*this, model->description());
  if (model != nullptr && local_id >= 0) gpu = cuda::local_gpus()[local_id];
  if (local_id >= 0) runner = std::make_unique<Device>(gpu);
  const Residence residences[] = {{gpu}, {gpu, gpu != nullptr}, {}};
  for (int i = 0; i < std::ssize(kMemoryKinds); ++i) {
    memories[i] = {nullptr, this, i, fmt::format("StrettoMemory(device={}, kind={})", id, kMemoryKinds[i]),
                   residences[i]};
    memory_list[i] = &memories[i];
  }
}

DeviceHandle& Client::device(int64_t id) const {
  if (id < 0 || id >= std::ssize(devices)) {
    fail(ErrorCode::kInvalidArgument, "there is no device {}; Stretto has {}", id, devices.size());
  }
  return *devices[id];
}

void add_client(ApiTable& api) {
  api[Slot::Client_Create] = entry<create>;
  api[Slot::Client_Destroy] = destroyer<Client>();
  api[Slot::Client_PlatformName] = entry_on([](Client&) { return text_of("stretto"); });
  api[Slot::Client_PlatformVersion] = entry_on([](Client& client) { return text_of(client.version); });
  api[Slot::Client_ProcessIndex] = entry_on([](Client& client) { return client.process; });
  api[Slot::Client_UpdateGlobalProcessInfo] = entry_on([](Client&) {});
  api[Slot::Client_Devices] = entry_on([](Client& client) { return list_of(client.device_list); });
  api[Slot::Client_AddressableDevices] = entry_on([](Client& client) { return list_of(client.addressable_devices); });
  api[Slot::Client_LookupDevice] = entry<look_up_device>;
  api[Slot::Client_LookupAddressableDevice] = entry<look_up_addressable_device>;
  api[Slot::Client_AddressableMemories] = entry_on([](Client& client) { return list_of(client.memory_list); });
  api[Slot::Client_DefaultDeviceAssignment] = entry<default_assignment>;
  add_device(api);
  add_memory(api);
}

}  // namespace stretto::pjrt
