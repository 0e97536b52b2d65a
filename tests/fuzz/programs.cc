// Bytecode, HLO text and serialised executables. What they accept goes on through the printers and the passes.
#include "base/error.h"
#include "compiler/pipeline.h"
#include "compiler/serialise.h"
#include "cpu/local_cluster.h"
#include "cpu/object_loader.h"
#include "fuzz/targets.h"
#include "import/import.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "ir/hlo_proto.h"
#include "ir/verifier.h"
#include "pjrt/compile_options.h"
#include "pjrt/custom_partitioning.h"
#include "pjrt/device_options.h"
#include "pjrt/ports.h"
#include "random/sharding.h"
#include "schedule/forecast.h"
#include "spmd/partition.h"

namespace stretto::fuzz {
namespace {

constexpr int64_t kMostInstructions = 200, kMostDevices = 16;
constexpr size_t kMostSeedBytes = 4000;

int64_t size_of(const Computation& computation) {
  int64_t size = computation.size();
  for (const auto& instruction : computation.instructions()) {
    for (const auto& body : instruction->bodies) size += size_of(*body);
  }
  return size;
}

bool is_small(const Module& module) {
  return size_of(*module.entry) <= kMostInstructions && module.distribution.device_count <= kMostDevices;
}

// All of the pipeline before kernels. No array is allocated, so they may be of any size.
void run_passes(Module module) {
  static const Flags flags;
  static const cpu::Machine machine = cpu::detect_machine("", 2);
  static const Cluster cluster = cpu::uncalibrated_cluster(machine);
  Dumps dumps(flags, module.name);
  partition(module, flags);
  prepare(module, dumps);
  must_succeed([&] { verify(module); });
  const std::unique_ptr<CostModel> costs = make_cost_model(cluster, module.distribution, flags);
  FusedProgram program{std::move(module)};
  optimise(program, cpu_target(machine, *costs), flags, dumps);
  forecast(*program.module.entry, *costs, flags);
}

void use(Module module) {
  if (!is_small(module)) return;
  must_succeed([&] {
    parse_hlo(print_hlo(module));
    hlo_proto_with_config(module);
  });
  accepts([&] { run_passes(std::move(module)); });
}

// As the plugin does, up to the passes. The options may name files, so their flags go unused.
void load_source(const StoredProgram& stored) {
  pjrt::apply_compile_options({}, pjrt::canonical_options(stored.options));
  const pjrt::DeviceOptions options = pjrt::read_device_options(stored.options);
  pjrt::AnsweredSource source(stored.source);
  Signature signature;
  Module module = import_bytecode(source.bytecode, &signature, options.grid);
  if (!is_small(module)) return;
  pjrt::fix_port_shardings(module, options);
  if (options.grid.needs_partitioning()) pjrt::apply_custom_partitioning(module, {}, source);
  pjrt::choose_layouts(module, signature);
  pjrt::transpose_ports(module, signature);
  must_succeed([&] { verify(module); });
}

void load_code(std::string_view code) {
  const size_t start = code.find("\177ELF");
  if (start != std::string_view::npos) const cpu::LoadedCode loaded({std::string(code.substr(start))});
}

std::string with_right_checksum(std::string_view bytes) {
  std::string mended(bytes.substr(0, std::max(bytes.size(), sizeof(uint64_t)) - sizeof(uint64_t)));
  const uint64_t sum = checksum(mended);
  return mended.append(reinterpret_cast<const char*>(&sum), sizeof sum);
}

}  // namespace

bool run_bytecode(std::string_view input) {
  return accepts([&] { use(import_bytecode(input)); });
}

bool run_hlo(std::string_view input) {
  std::vector<std::string> warnings;
  return accepts([&] { use(parse_hlo(input, "input", &warnings)); });
}

bool run_executable(std::string_view input) {
  const std::string bytes = with_right_checksum(input);
  StoredProgram stored;
  if (!accepts([&] { stored = deserialise(bytes); })) return false;
  const bool has_code = accepts([&] { load_code(stored.code); });
  return accepts([&] { load_source(stored); }) && has_code;
}

Seeds bytecode_seeds() { return {stored_sample("import/sample.mlirbc")}; }

Seeds hlo_seeds() {
  Seeds seeds;
  for (uint64_t seed = 0; seed < 300; ++seed) {
    Module module = random::random_program(seed).module;
    if (seed % 3 == 0) random::distribute(module, seed);
    std::string text = print_hlo(module, {.large_constants = false});
    if (text.size() <= kMostSeedBytes) seeds.push_back(std::move(text));
  }
  return seeds;
}

Seeds executable_seeds() {
  Seeds seeds;
  for (const char* path : {"python/stored/format_1.stretto", "python/stored/sharded/answered_source_1.stretto"}) {
    const std::string sample = stored_sample(path);
    seeds.push_back(sample.substr(sample.find("Stretto executable")));
  }
  return seeds;
}

}  // namespace stretto::fuzz
