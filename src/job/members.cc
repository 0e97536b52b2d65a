#include "job/members.h"

#include <climits>
#include <map>

#include <sched.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include "base/error.h"
#include "base/files.h"
#include "base/integers.h"
#include "base/log.h"
#include "base/text.h"
#include "base/version.h"
#include "comm/network/frame.h"
#include "compiler/target_machine.h"
#include "cuda/driver/gpu.h"
#include "cuda/local_cluster.h"
#include "numerics/version.h"
#include "runtime/memory.h"

namespace stretto::job {
namespace {

// The job takes the least of the first two, and the rest from process 0.
constexpr std::string_view kReconciledFlags[] = {"stretto_threads", "stretto_max_isa",
                                                 "xla_gpu_experimental_collective_perf_table_path",
                                                 "xla_gpu_experimental_matmul_perf_table_path"};
constexpr std::string_view kMessageFlags[] = {"megascale_target_dma_size", "megascale_sparse_reduction_threshold",
                                              "megascale_max_reduction_shard_size", "megascale_chunk_size",
                                              "stretto_peer_timeout_seconds"};

// What must be equal in all processes. The versions come first, since another version's record may lack anything else.
void add_terms(const Flags& flags, const char* architecture, TextProto& record) {
  const auto add = [&](std::string_view name, std::string_view value) {
    TextProto& term = record.add_message("term");
    term.add_string("name", name);
    term.add_string("value", value);
  };
  add("Stretto's version",
      fmt::format("{} (numerics {}, messages {})", version(), kNumericsVersion, network::kWireVersion));
  add("the architecture", architecture);
  if (flags.uses_gpus()) add("the kind of GPU", cuda::gpu_type(cuda::local_gpus()[0]->description()));
  const Flags defaults;
  for (const FlagInfo& info : flag_table()) {
    const std::string_view name = info.name;
    const bool affects_code = (info.traits & kAffectsCode) != 0 && !contains(std::span(kReconciledFlags), name);
    if (!info.alias_of.empty() || !(affects_code || contains(std::span(kMessageFlags), name))) continue;
    if (info.get(flags) != info.get(defaults)) add(fmt::format("--{}", name), info.get(flags).value_or("none"));
  }
}

void check_terms(const TextProto& first, const TextProto& other, size_t process) {
  const auto value_in = [](const TextProto& record, const std::string& name) -> std::string {
    for (const TextProto* term : record.all("term")) {
      if (term->string_of("name") == name) return "'" + term->string_of("value") + "'";
    }
    return "the default";
  };
  for (const TextProto* term : joined(first.all("term"), other.all("term"))) {
    const std::string name = term->string_of("name");
    if (value_in(first, name) == value_in(other, name)) continue;
    fail(ErrorCode::kFailedPrecondition,
         "the processes of this job differ in {}: process 0 has {}, and process {} has {}", name, value_in(first, name),
         process, value_in(other, name));
  }
  if (first.string_of("build") != other.string_of("build")) {
    warn("the processes of this job run different builds of Stretto {}", version());
  }
}

std::string boot_id(const char* host) {
  try {
    return std::string(trim(read_file("/proc/sys/kernel/random/boot_id")));
  } catch (const Error&) {
    return host;
  }
}

void add_cores(TextProto& record) {
  cpu_set_t set;
  CPU_ZERO(&set);
  sched_getaffinity(0, sizeof set, &set);
  uint64_t hash = 0;
  for (int core = 0; core < CPU_SETSIZE; ++core) hash = CPU_ISSET(core, &set) ? hash_combine(hash, core + 1) : hash;
  record.add_string("core_set", std::to_string(hash));
  record.add_integer("cores", CPU_COUNT(&set));
}

int64_t integer_between(const TextProto& record, std::string_view name, int64_t least, int64_t most) {
  const int64_t value = record.integer_of(name);
  if (value < least || value > most)
    record.reject(fmt::format("{} must be from {} to {}, not {}", name, least, most, value));
  return value;
}

template <typename Enum>
Enum choice_of(const TextProto& record, std::string_view name, Enum last) {
  return static_cast<Enum>(integer_between(record, name, 0, static_cast<int64_t>(last)));
}

std::string core_key(const TextProto& record) { return record.string_of("boot_id") + record.string_of("core_set"); }

}  // namespace

void describe_this_process(const Flags& flags, const network::Interface& interface, TextProto& record) {
  utsname names = {};
  uname(&names);
  struct sysinfo memory = {};
  sysinfo(&memory);
  const cpu::Machine machine = cpu::detect_machine(flags.max_isa, flags.threads);
  add_terms(flags, names.machine, record);
  record.add_string("build", build_id());
  record.add_string("host", names.nodename);
  record.add_string("boot_id", boot_id(names.nodename));
  record.add_integer("devices", flags.device_count);
  record.add_string("interface", interface.name);
  record.add_string("address", interface.address);
  record.add_integer("is_loopback", interface.is_loopback);
  record.add_integer("isa", static_cast<int>(machine.isa));
  record.add_integer("bf16_unit", static_cast<int>(machine.bf16_unit));
  record.add_integer("l1_bytes", machine.l1_bytes);
  record.add_integer("l2_bytes", machine.l2_bytes);
  record.add_integer("threads", machine.threads);
  if (flags.threads == 0) add_cores(record);
  record.add_integer("memory_limit", memory_stats().capacity);
  record.add_integer("machine_memory", static_cast<int64_t>(memory.totalram + memory.totalswap) * memory.mem_unit);
  record.add_integer("measures",
                     flags.autotune_level != 0 && !flags.exclude_nondeterministic_ops && !flags.require_stored_tuning);
}

std::vector<Member> read_members(std::span<const TextProto> records) {
  std::map<std::string, int64_t> on_machine, on_cores;
  for (size_t process = 0; process < records.size(); ++process) {
    check_terms(records[0], records[process], process);
    ++on_machine[records[process].string_of("boot_id")];
    ++on_cores[core_key(records[process])];
  }
  std::vector<Member> members;
  for (const TextProto& record : records) {
    int64_t threads = integer_between(record, "threads", 1, INT_MAX);
    if (const int64_t cores = record.integer_of("cores")) {
      threads = std::clamp<int64_t>(cores / on_cores[core_key(record)], 1, threads);
    }
    const std::string boot = record.string_of("boot_id");
    members.push_back(
        {.host = record.string_of("host"),
         .devices = integer_between(record, "devices", 1, limits::kDevices.most),
         .interface = {record.string_of("interface"), record.string_of("address"),
                       record.integer_of("is_loopback") != 0},
         .machine = {choice_of(record, "isa", cpu::Isa::kNeon), static_cast<int>(threads),
                     integer_between(record, "l1_bytes", 1, INT_MAX), integer_between(record, "l2_bytes", 1, INT_MAX),
                     choice_of(record, "bf16_unit", cpu::Bf16Unit::kAmx)},
         .memory_bytes = std::min(integer_between(record, "memory_limit", 0, INT64_MAX),
                                  integer_between(record, "machine_memory", 0, INT64_MAX) / on_machine[boot]),
         .boot_id = boot,
         .measures = record.integer_of("measures") != 0});
  }
  return members;
}

}  // namespace stretto::job
