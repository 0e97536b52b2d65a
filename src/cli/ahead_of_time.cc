#include "cli/ahead_of_time.h"

#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "base/text.h"
#include "compiler/pipeline.h"
#include "cuda/driver/gpu.h"
#include "tune/autotuner.h"

namespace stretto::cli {
namespace {

// An architecture stands for its commonest GPU, whose figures decide only schedules and default tiles.
const cuda::GpuDescription kTypicalGpus[] = {
    {"A100", 80, 108, 163 << 10, 40 << 20, int64_t{79} << 30, 1.41e9, 2039e9},
    {"RTX A6000", 86, 84, 99 << 10, 6 << 20, int64_t{47} << 30, 1.8e9, 768e9},
    {"L40S", 89, 142, 99 << 10, 96 << 20, int64_t{44} << 30, 2.52e9, 864e9},
    {"H100", 90, 132, 227 << 10, 50 << 20, int64_t{79} << 30, 1.98e9, 3352e9},
    {"B200", 100, 148, 227 << 10, 126 << 20, int64_t{178} << 30, 1.965e9, 7672e9},
    {"GB300", 103, 152, 227 << 10, 129 << 20, int64_t{276} << 30, 2.07e9, 7928e9},
    {"RTX 5090", 120, 170, 99 << 10, 96 << 20, int64_t{31} << 30, 2.41e9, 1792e9},
};

const cuda::GpuDescription& gpu_for(const std::string& target) {
  std::vector<std::string> names;
  for (const cuda::GpuDescription& gpu : kTypicalGpus) {
    if (names.emplace_back(fmt::format("cuda:sm_{}", gpu.architecture)) == target) return gpu;
  }
  fail(ErrorCode::kInvalidArgument, "--target takes one of {}, not '{}'", join(names, ", "), target);
}

std::string write_files(const Executable& executable, const std::string& directory) {
  const auto modules = ptx_files(executable);
  for (const auto& [name, ptx] : modules) replace_file(fmt::format("{}/{}", directory, name), ptx);
  // An earlier program's further modules would be taken for this one's.
  size_t stale = modules.size();
  while (std::remove(fmt::format("{}/kernels.{}.ptx", directory, stale).c_str()) == 0) ++stale;
  replace_file(directory + "/launch_plan.txt", executable.describe_plan());
  return fmt::format("wrote launch_plan.txt and {} .ptx file{} to {}", modules.size(), modules.size() == 1 ? "" : "s",
                     directory);
}

}  // namespace

Compiled compile_ahead_of_time(const Request& request, Module module) {
  Flags flags = request.flags;
  if (flags.interprets()) fail(ErrorCode::kInvalidArgument, "the interpreter has no code for --target or --out");
  const cuda::GpuDescription* gpu = request.target ? &gpu_for(*request.target) : nullptr;
  if (gpu != nullptr) {
    flags.device = "cuda";
    flags.autotune_level = 0;
  } else if (!flags.uses_gpus()) {
    fail(ErrorCode::kInvalidArgument, "--out writes a GPU's code, so it needs --target or --stretto_device=cuda");
  }
  if (!request.output_directory.empty()) make_writable_directory(request.output_directory);

  int tuned = 0, untuned = 0;
  const std::unique_ptr<Tuner> tuner = tune::make_tuner(flags, {}, [&](const tune::Outcome& outcome) {
    ++(outcome.source == tune::Outcome::Source::kDefault ? untuned : tuned);
  });
  Compiled compiled;
  compiled.executable = gpu != nullptr ? compile_for_gpu(*gpu, std::move(module), flags, {}, tuner.get())
                                       : compile(std::move(module), flags, {}, tuner.get());
  compiled.remarks.push_back(fmt::format("kernels with a tuning result: {} of {}", tuned, tuned + untuned));
  if (!request.output_directory.empty())
    compiled.remarks.push_back(write_files(*compiled.executable, request.output_directory));
  return compiled;
}

}  // namespace stretto::cli
