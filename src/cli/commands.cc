#include "cli/commands.h"

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "cli/ahead_of_time.h"
#include "cli/arrays.h"
#include "cli/module_file.h"
#include "cli/npy.h"
#include "cli/profile.h"
#include "cli/runner.h"
#include "compiler/pipeline.h"
#include "cuda/driver/gpu.h"
#include "ir/hlo_printer.h"
#include "ir/shape_inference.h"
#include "runtime/memory.h"

namespace stretto::cli {
namespace {

Module load(const std::string& path) {
  std::vector<std::string> warnings;
  Module module = load_module(path, warnings);
  for (const std::string& warning : warnings) fmt::print(stderr, "stretto: warning: {}\n", warning);
  return module;
}

std::vector<Literal> make_arguments(const Computation& entry, const Request& request) {
  const std::vector<Shape> shapes = shapes_of(entry.parameters);
  const size_t arrays = shapes.size() - std::count(shapes.begin(), shapes.end(), Shape::token());
  if (!request.inputs.empty() && request.inputs.size() != arrays) {
    fail(ErrorCode::kInvalidArgument, "the program has {} parameters, but --input is given {} times", arrays,
         request.inputs.size());
  }
  std::vector<Literal> arguments;
  size_t next = 0;
  for (const Shape& shape : shapes) {
    const std::string source = request.inputs.empty() || shape.is_token() ? "random" : request.inputs[next++];
    arguments.push_back(source == "random" ? random_array(shape, hash_combine(request.seed, arguments.size()))
                                           : read_npy(source, shape));
  }
  return arguments;
}

struct MemoryUse {
  double arguments = 0, results = 0, shared = 0, temporaries = 0;
  double total() const { return arguments + results - shared + temporaries; }
};

MemoryUse memory_use(const Executable& executable) {
  const Module& module = executable.module();
  const auto bytes = [](const Instruction* value) { return static_cast<double>(value->shape.bytes()); };
  MemoryUse use{.temporaries = static_cast<double>(executable.stats().temporary_bytes)};
  for (const Instruction* parameter : module.entry->parameters) use.arguments += bytes(parameter);
  for (const Instruction* result : module.entry->results) use.results += bytes(result);
  for (int64_t donor : module.donated_parameters) use.shared += donor >= 0 ? bytes(module.entry->parameters[donor]) : 0;
  return use;
}

void time_runs(Runner& runner, int count) {
  std::vector<double> seconds(count);
  for (double& time : seconds) time = runner.run();
  std::sort(seconds.begin(), seconds.end());
  fmt::print("time of {} runs: median {}, least {}, most {}\n", count,
             duration_text((seconds[(count - 1) / 2] + seconds[count / 2]) / 2), duration_text(seconds.front()),
             duration_text(seconds.back()));
}

// Observing takes time of its own, so these runs are not the timed ones.
void profile_runs(Runner& runner, int count) {
  Profile profile;
  double seconds = 0;
  for (int i = 0; i < count; ++i) seconds += runner.run(&profile);
  fmt::print("\n{}", profile.table(count, seconds));
}

bool check(const std::vector<Literal>& results, const std::vector<Literal>& expected) {
  bool same = true;
  for (size_t i = 0; i < results.size(); ++i) {
    const std::string difference = describe_difference(results[i], expected[i]);
    if (!difference.empty()) fmt::print("check: result {} differs from the interpreter's {}\n", i, difference);
    same &= difference.empty();
  }
  if (same) fmt::print("check: the same bits as the interpreter\n");
  return same;
}

void write_results(const std::vector<Literal>& results, const std::string& directory) {
  make_directories(directory);
  for (size_t i = 0; i < results.size(); ++i) {
    if (!results[i].shape().is_token()) write_npy(fmt::format("{}/result_{}.npy", directory, i), results[i]);
  }
}

}  // namespace

bool run_program(const Request& request) {
  const Module module = load(request.file);
  if (request.flags.uses_gpus()) cuda::configure_gpus(request.flags);
  const std::unique_ptr<Executable> executable = compile(module.clone(), request.flags);
  const MemoryUse use = memory_use(*executable);
  const double host_bytes = use.arguments + use.results + (request.flags.uses_gpus() ? 0 : use.temporaries);
  check_capacity(static_cast<int64_t>(std::min(host_bytes, 0x1p62)));
  Runner runner(*executable, make_arguments(*module.entry, request), request.flags);
  runner.run();
  const std::vector<Literal>& results = runner.results();
  for (size_t i = 0; i < results.size(); ++i) fmt::print("result {}: {}\n", i, summarise(results[i]));
  std::fflush(stdout);
  if (!request.output_directory.empty()) write_results(results, request.output_directory);
  if (request.repeats > 0) time_runs(runner, request.repeats);
  if (request.profile) profile_runs(runner, std::max(request.repeats, 1));
  return !request.check || check(runner.results(), runner.interpret(module));
}

void show_compiled(const Request& request) {
  Module module = load(request.file);
  const auto [executable, remarks] = request.target || !request.output_directory.empty()
                                         ? compile_ahead_of_time(request, std::move(module))
                                         : Compiled{compile(std::move(module), request.flags)};
  fmt::print("{}\n", print_hlo(executable->module(), {.metadata = request.metadata, .large_constants = false}));
  const MemoryUse use = memory_use(*executable);
  const std::pair<const char*, double> rows[] = {{"arguments", use.arguments},
                                                 {"results", use.results},
                                                 {"shared by donation", use.shared},
                                                 {"temporaries", use.temporaries},
                                                 {"total", use.total()},
                                                 {"machine code", static_cast<double>(executable->stats().code_bytes)}};
  for (const auto& [name, bytes] : rows) fmt::print("// {:<18} {:>14.0f} bytes\n", name, bytes);
  for (const std::string& remark : remarks) fmt::print("// {}\n", remark);
}

}  // namespace stretto::cli
