#include "job/job.h"

#include <atomic>
#include <mutex>
#include <random>

#include "base/error.h"
#include "comm/network/arena.h"
#include "comm/network/probe.h"
#include "comm/network/ucx_transport.h"
#include "compiler/target_machine.h"
#include "cost/job_cluster.h"
#include "cpu/local_cluster.h"
#include "cuda/collectives/gpu_fabric.h"
#include "cuda/driver/pinned_memory.h"
#include "cuda/local_cluster.h"
#include "job/members.h"

namespace stretto::job {
namespace {

using Members = std::vector<Member>;

std::mutex latest_mutex;
std::weak_ptr<Fabric> latest;

network::Interface first_choice_of_interface(const JobOptions& options, const Flags& flags) {
  if (!flags.network_interface.empty()) return network::interface_named(flags.network_interface);
  if (options.coordinator.empty()) {
    fail(ErrorCode::kInvalidArgument, "the coordinator's address is unknown, so --stretto_network_interface is needed");
  }
  return network::interface_toward(options.coordinator);
}

// On its own host the coordinator's name often means 127.0.1.1, which the other hosts cannot reach.
network::Interface final_interface(const Members& members, int process, const Flags& flags) {
  const network::Interface& own = members[process].interface;
  if (!own.is_loopback || !flags.network_interface.empty()) return own;
  const auto remote = std::ranges::find_if(members, [](const Member& other) { return !other.interface.is_loopback; });
  return remote == members.end() ? own : network::interface_toward(remote->interface.address);
}

network::TransportSettings transport_settings(const Members& members, int process, uint64_t job, const Flags& flags) {
  network::TransportSettings settings = {
      .process = process,
      .job = job,
      .interface = final_interface(members, process, flags),
      .arena_bytes = flags.arena_bytes.value_or(network::default_arena_bytes(members[process].memory_bytes)),
      .timeout_seconds = static_cast<double>(flags.peer_timeout_seconds)};
  for (const Member& member : members) settings.hosts.push_back(member.host);
  if (flags.uses_gpus()) settings.arena = cuda::staging_arena(settings.arena_bytes);
  return settings;
}

int64_t most_devices(const Members& members) { return std::ranges::max(members, {}, &Member::devices).devices; }

// With this process's tables.
Cluster job_cluster(const Members& members, const cpu::Machine& machine, const Flags& flags) {
  Flags tables;
  tables.collective_table_path = flags.collective_table_path;
  tables.matmul_table_path = flags.matmul_table_path;
  if (flags.uses_gpus())
    return with_flags(cuda::local_cluster(cuda::local_gpus()[0]->description(), most_devices(members)), tables);
  Cluster cluster = with_flags(cpu::local_cluster(machine, most_devices(members)), tables);
  for (const Member& member : members) {
    cluster.device.memory_bytes = std::min(cluster.device.memory_bytes, member.memory_bytes / member.devices);
  }
  return cluster;
}

// Process 0 probes its link to a process on another machine, if there is one.
int probed_process(const Members& members) {
  int process = static_cast<int>(members.size()) - 1;
  while (process > 1 && members[process].boot_id == members[0].boot_id) --process;
  return process;
}

void probe(Transport& transport, const Members& members, TextProto& record) {
  const int other = probed_process(members);
  if (!std::ranges::all_of(members, &Member::measures)) return;
  if (transport.process() == other) network::probe_link(transport, 0);
  if (transport.process() != 0) return;
  const network::LinkMeasurement link = network::probe_link(transport, other);
  record.add_number("round_trip_seconds", link.round_trip_seconds);
  record.add_number("bytes_per_second", link.bytes_per_second);
  record.add_number("core_seconds_per_byte", link.core_seconds_per_byte);
}

Network probed_network(const Cluster& cluster, const TextProto& record) {
  constexpr double kWireBytesPerByte = 1.025;  // The S-curve adds this for packet headers.
  Network network = cluster.network;
  network.round_trip_seconds = record.number_of("round_trip_seconds");
  network.bytes_per_second = kWireBytesPerByte * record.number_of("bytes_per_second") / cluster.devices_per_host;
  network.core_seconds_per_byte = record.number_of("core_seconds_per_byte");
  return network;
}

}  // namespace

std::shared_ptr<Fabric> make_fabric(const Flags& flags, std::shared_ptr<Transport> transport) {
  if (flags.uses_gpus()) return std::make_shared<cuda::GpuFabric>(std::move(transport));
  return std::make_shared<Fabric>(std::move(transport));
}

Job join_job(const JobOptions& options, const std::function<Flags()>& read_flags) {
  Job job;
  if (options.process_count <= 1) {
    set_job_machine(std::nullopt);
    set_job_cluster(std::nullopt);
    job.flags = read_flags();
    job.device_counts = {job.flags.device_count};
    job.fabric = make_fabric(job.flags, nullptr);
    return job;
  }
  if (options.store == nullptr) fail(ErrorCode::kInvalidArgument, "a job needs jax.distributed.initialize");
  static std::atomic<int> clients = 0;
  network::Rendezvous rendezvous(*options.store, fmt::format("job/{}", clients++), options.process,
                                 options.process_count);

  const std::vector<TextProto> introductions = rendezvous.exchange([&](TextProto& record) {
    job.flags = read_flags();
    describe_this_process(job.flags, first_choice_of_interface(options, job.flags), record);
    std::random_device random;
    record.add_integer("job", int64_t{random()} << 31 ^ random());
  });
  const Members members = read_members(introductions);
  cpu::Machine machine = members[0].machine;
  for (const Member& member : members) {
    machine = least_of(machine, member.machine);
    job.device_counts.push_back(member.devices);
  }

  std::shared_ptr<network::UcxTransport> transport;
  const std::vector<TextProto> listeners = rendezvous.exchange([&](TextProto& record) {
    const uint64_t number = introductions[0].integer_of("job");
    transport = network::make_ucx_transport(transport_settings(members, options.process, number, job.flags));
    record.add_string("address", transport->address());
    if (options.process == 0) record.add_string("cluster", to_string(job_cluster(members, machine, job.flags)));
  });
  std::vector<std::string> addresses;
  for (const TextProto& record : listeners) addresses.push_back(record.string_of("address"));

  Cluster cluster;
  const TextProto measured = rendezvous.exchange([&](TextProto& record) {
    transport->connect(addresses);
    network::largest_of_all(*transport, 0);  // Fails if a peer cannot be reached.
    // NCCL does not use this link.
    if (!job.flags.uses_gpus()) probe(*transport, members, record);
    cluster = parse_cluster(listeners[0].string_of("cluster"), "process 0's description of the job");
  })[0];
  if (measured.find("bytes_per_second") != nullptr) cluster.probed_network = probed_network(cluster, measured);

  set_job_machine(machine);
  set_job_cluster(std::move(cluster));
  set_flag(job.flags, "stretto_threads", std::to_string(machine.threads), "the job");
  job.flags.collective_table_path = job.flags.matmul_table_path = "";
  const std::lock_guard lock(latest_mutex);
  latest = job.fabric = make_fabric(job.flags, std::move(transport));
  return job;
}

std::shared_ptr<Fabric> latest_fabric() {
  const std::lock_guard lock(latest_mutex);
  return latest.lock();
}

}  // namespace stretto::job
