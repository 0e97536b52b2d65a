#include "cli/doctor_command.h"

#include <CLI/App.hpp>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "base/version.h"
#include "cli/arrays.h"
#include "cli/flag_options.h"
#include "cli/runner.h"
#include "comm/network/ucx_transport.h"
#include "compiler/pipeline.h"
#include "compiler/target_machine.h"
#include "cost/calibration_store.h"
#include "cpu/local_cluster.h"
#include "cuda/driver/driver.h"
#include "cuda/driver/gpu.h"
#include "cuda/local_cluster.h"
#include "ir/hlo_parser.h"
#include "numerics/version.h"
#include "runtime/available_cores.h"
#include "runtime/memory.h"

namespace stretto::cli {
namespace {

// A dot and a sum of more than one leaf, a math function, a sort and a loop.
constexpr std::string_view kCheckProgram = R"(
add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT sum = add(a, b) }
less { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT is_less = compare(a, b), direction=LT }
goes_on {
  trip = s32[] parameter(0)  x = f32[19,300] parameter(1)  w = f32[300,300] parameter(2)
  trips = s32[] constant(2)
  ROOT is_less = compare(trip, trips), direction=LT
}
layer {
  trip = s32[] parameter(0)  x = f32[19,300] parameter(1)  w = f32[300,300] parameter(2)
  one = s32[] constant(1)
  next = add(trip, one)
  product = dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  y = tanh(product)
  ROOT state = tuple(next, y, w)
}
ENTRY check {
  x = f32[19,300] parameter(0)  w = f32[300,300] parameter(1)
  first = s32[] constant(0)  zero = f32[] constant(0)
  loop = while(first, x, w), condition=goes_on, body=layer
  y = get-tuple-element(loop), index=1
  sums = reduce(y, zero), dimensions={1}, to_apply=add
  ROOT sorted = sort(sums), dimensions={0}, to_apply=less
})";
// What it gives on every machine.
constexpr std::string_view kCheckHash = "091c6d93a24f7e77";

JaxCheck jax_check = nullptr;

void heading(const char* title) { fmt::print("\n{}\n", title); }

void show(std::string_view name, std::string_view value) {
  fmt::print("  {:<18} {}\n", name, value);
  std::fflush(stdout);
}

// Shows what `find` says, or else why it cannot, after `excuse`.
bool show_or_excuse(std::string_view name, std::string_view excuse, const std::function<std::string()>& find) {
  try {
    show(name, find());
    return true;
  } catch (const Error& error) {
    show(name, fmt::format("{}: {}", excuse, error.what()));
    return false;
  }
}

std::string describe_gpus(const Flags& flags) {
  const std::vector<cuda::Gpu*>& gpus = cuda::local_gpus();
  for (const cuda::Gpu* gpu : gpus) {
    const cuda::GpuDescription& it = gpu->description();
    show(fmt::format("GPU {}", gpu->ordinal()),
         fmt::format("{}, sm_{}, {} multiprocessors, {}", it.name, it.architecture, it.multiprocessors,
                     bytes_text(it.memory_bytes)));
  }
  return fmt::format("{}, {}; the driver is for CUDA {}", gpus.size(),
                     flags.uses_gpus() ? "in use" : "used only with --stretto_device=cuda",
                     cuda::version_text(cuda::driver_version()));
}

void show_machine(const Flags& flags) {
  heading("Machine");
  const cpu::Machine machine = target_machine(flags);
  constexpr std::string_view kBf16Units[] = {"", ", with AVX-512 BF16", ", with AMX"};
  show("instruction set", fmt::format("{}{}", name_of(machine.isa), kBf16Units[static_cast<int>(machine.bf16_unit)]));
  show("threads", fmt::format("{}, of {} cores allowed", machine.threads, available_cores()));
  show("caches", fmt::format("{} and {}", bytes_text(machine.l1_bytes), bytes_text(machine.l2_bytes)));
  show("memory", bytes_text(memory_stats().capacity));
  show_or_excuse("network library", "none", network::describe_ucx);
  show_or_excuse("GPUs", "none", [&] { return describe_gpus(flags); });
}

void show_flags(const Flags& flags) {
  heading("Flags in force");
  for (const auto& [name, source] : flags.sources)
    fmt::print("  {}  ({})\n", flag_text(name, flag_named(name)->get(flags).value_or("")), source);
  if (flags.sources.empty()) fmt::print("  All have their defaults, which `stretto flags` lists.\n");
}

std::string describe_calibration(const Flags& flags) {
  const std::string root = calibration_root();
  if (root.empty()) return "none: neither HOME nor STRETTO_CALIBRATION_DIR is set";
  const bool is_gpu = flags.uses_gpus();
  std::string directory =
      root + "/" +
      (is_gpu ? cuda::gpu_type(cuda::local_gpus()[0]->description()) : cpu::machine_type(target_machine(flags)));
  if (read_cluster_directory(directory)) return directory;
  return fmt::format("{} (empty, so {} are used)", directory,
                     is_gpu ? "the GPU's published rates" : "the package's tables");
}

bool show_stores(const Flags& flags) {
  heading("Stores");
  const std::pair<const char*, std::string> tuning[] = {{"tuning cache", flags.autotune_cache_dir},
                                                        {"tuning, read from", flags.load_autotune_results_from},
                                                        {"tuning, written to", flags.dump_autotune_results_to}};
  for (const auto& [name, path] : tuning) show(name, path.empty() ? "none" : path);
  return show_or_excuse("calibration", "FAILED", [&] { return describe_calibration(flags); });
}

// A check leaves no files, and its programs are in no store.
Flags for_checks(Flags flags) {
  flags.dump_to = flags.autotune_cache_dir = flags.dump_autotune_results_to = "";
  flags.dump_as_text = flags.require_stored_tuning = false;
  return flags;
}

std::string check_bits(const Flags& flags) {
  const Module module = parse_hlo(kCheckProgram);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry->parameters)
    arguments.push_back(random_array(parameter->shape, arguments.size()));
  const std::unique_ptr<Executable> executable = compile(module.clone(), flags);
  Runner runner(*executable, std::move(arguments), flags);
  runner.run();
  const Literal& result = runner.results()[0];
  if (const std::string difference = describe_difference(result, runner.interpret(module)[0]); !difference.empty())
    fail(ErrorCode::kInternal, "compiled code differs from the interpreter {}", difference);
  if (!summarise(result).ends_with(kCheckHash))
    fail(ErrorCode::kInternal, "the result is {}, where other machines' hash is {}", summarise(result), kCheckHash);
  return "passed: the same bits as the interpreter, and as on every other machine";
}

bool examine(const Flags& flags) {
  fmt::print("Stretto\n");
  show("version", fmt::format("{} (build {}, numerics {})", version(), build_id(), kNumericsVersion));
  show("installed in", library_directory());
  bool is_well = true;
  heading("JAX");
  if (jax_check != nullptr) {
    is_well &= jax_check(given_flags_text(for_checks(flags)).c_str(),
                         [](const char* name, const char* text) { show(name, text); });
  }
  show_machine(flags);
  show_flags(flags);
  is_well &= show_stores(flags);
  heading("Self-check");
  is_well &= show_or_excuse("a small program", "FAILED", [&] { return check_bits(for_checks(flags)); });
  fmt::print("\n{}\n", is_well ? "All is well." : "Something is wrong: see FAILED above.");
  return is_well;
}

}  // namespace

void set_jax_check(JaxCheck check) { jax_check = check; }

void add_doctor_command(CLI::App& app, Flags& flags, int& status) {
  CLI::App* command = app.add_subcommand("doctor", "Describe this installation and machine, and check that they work");
  add_flag_options(*command, flags);
  command->callback([&] { status = examine(flags) ? 0 : 1; });
}

}  // namespace stretto::cli
