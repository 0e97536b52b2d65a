#include "compiler/pipeline.h"

#include "base/cancellation.h"
#include "base/error.h"
#include "comm/choose_algorithms.h"
#include "compiler/back_end.h"
#include "compiler/dump.h"
#include "compiler/interpreted_executable.h"
#include "compiler/target_machine.h"
#include "cpu/backend.h"
#include "cpu/library/routine.h"
#include "cpu/local_cluster.h"
#include "ir/unique_names.h"
#include "passes/expand.h"
#include "passes/fuse.h"
#include "passes/layout.h"
#include "passes/mark_tf32.h"
#include "passes/prologue.h"
#include "passes/scatter_all_reduces.h"
#include "passes/simplify.h"
#include "passes/transpose_partial_sums.h"
#include "runtime/planned_executable.h"
#include "spmd/partition.h"
#include "tune/autotuner.h"
#include "tune/determinism.h"

namespace stretto {
namespace {

auto pass_runner(const Module& module, Dumps& dumps) {
  return [&](std::string_view name, const auto& run) {
    stop_if_cancelled();
    dumps.between_passes(name, module);
    run();
  };
}

// The overlap passes judge memory before fusion, so a form that they chose may not fit where the plain one does.
template <typename Finish>
auto with_memory_fallback(Module module, PassTarget target, const Finish& finish) {
  if (module.distribution.device_count > 1) {
    try {
      return finish(module.clone(), target);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kResourceExhausted) throw;
    }
    target.overlap.budget = 0;
  }
  return finish(std::move(module), target);
}

BackEnd cpu_back_end(const cpu::Machine& machine, const Flags& flags) {
  return {"cpu", false,
          [&](const Module& module) { return cpu::cost_model_for(machine, module, flags, cpu::Probe::kIgnore); },
          [&](const CostModel& costs) { return cpu_target(machine, costs); },
          [&](FusedProgram program, Subnormals subnormals, std::string_view stored_code, Tuner* tuner) {
            return cpu::make_executable(std::move(program), machine, flags, subnormals, stored_code, tuner);
          }};
}

// With no back end, it is for the interpreter.
std::unique_ptr<Executable> compile_with(const std::optional<BackEnd>& back_end, Module module, const Flags& flags,
                                         std::string_view stored_code, Tuner* tuner) {
  const Subnormals subnormals = flags.flushes_subnormals() ? Subnormals::kFlush : Subnormals::kKeep;
  const FloatModeScope mode(subnormals);
  Dumps dumps(flags, module.name);
  const auto pass = pass_runner(module, dumps);
  dumps.write("before_optimizations", module);
  if (flags.exclude_nondeterministic_ops) tune::require_determinism(*module.entry);
  pass("partition", [&] { partition(module, flags); });
  if (!back_end) return make_interpreted_executable(std::move(module), subnormals);

  prepare(module, dumps);
  const std::unique_ptr<CostModel> costs = back_end->structure_costs(module);
  const std::unique_ptr<Tuner> own_tuner = tuner == nullptr ? tune::make_tuner(flags, stored_code) : nullptr;
  if (own_tuner) tuner = own_tuner.get();
  auto executable = with_memory_fallback(std::move(module), back_end->pass_target(*costs),
                                         [&](Module form, const PassTarget& target) {
                                           FusedProgram program{std::move(form)};
                                           optimise(program, target, flags, dumps);
                                           dumps.between_passes("pipeline-end", program.module);
                                           return back_end->finish(std::move(program), subnormals, stored_code, tuner);
                                         });
  if (tuner != nullptr) dumps.write("autotuning", tuner->finish());

  if (!dumps.enabled()) return executable;
  const std::string stem = back_end->name + "_after_optimizations";
  dumps.write(stem, executable->describe_schedule());
  dumps.write(stem + "-buffer-assignment", executable->describe_plan());
  dumps.write(stem + "-memory-usage-report", executable->describe_memory());
  if (!back_end->dumps_code) return executable;
  for (const auto& [name, ptx] : ptx_files(*executable)) dumps.write_named(name, ptx);
  return executable;
}

}  // namespace

std::unique_ptr<Executable> compile(Module module, const Flags& flags, std::string_view stored_code, Tuner* tuner) {
  if (flags.interprets()) return compile_for(std::nullopt, std::move(module), flags);
  if (!flags.uses_gpus()) return compile_for(target_machine(flags), std::move(module), flags, stored_code, tuner);
  const auto [gpu, description] = target_gpu();
  return compile_for_gpu(description, std::move(module), flags, stored_code, tuner, &gpu);
}

std::unique_ptr<Executable> compile_for(const std::optional<cpu::Machine>& machine, Module module, const Flags& flags,
                                        std::string_view stored_code, Tuner* tuner) {
  return compile_with(machine ? std::optional(cpu_back_end(*machine, flags)) : std::nullopt, std::move(module), flags,
                      stored_code, tuner);
}

std::unique_ptr<Executable> compile_for_gpu(const cuda::GpuDescription& gpu, Module module, const Flags& flags,
                                            std::string_view stored_code, Tuner* tuner, cuda::Gpu* live) {
  return compile_with(cuda_back_end(gpu, live, flags), std::move(module), flags, stored_code, tuner);
}

std::vector<std::pair<std::string, std::string_view>> ptx_files(const Executable& executable) {
  std::vector<std::pair<std::string, std::string_view>> files;
  for (const std::string& ptx : dynamic_cast<const PlannedExecutable&>(executable).objects())
    files.emplace_back(fmt::format("kernels.{}.ptx", files.size()), ptx);
  return files;
}

void prepare(Module& module, Dumps& dumps, bool lacks_constants) {
  const auto pass = pass_runner(module, dumps);
  pass("reduce-scatter-creator", [&] { scatter_all_reduces(module, lacks_constants); });
  pass("simplify", [&] { simplify(module); });
  pass("partial-sum-transposer", [&] { transpose_partial_sums(module); });
}

void optimise(FusedProgram& program, const PassTarget& target, const Flags& flags, Dumps& dumps) {
  Module& module = program.module;
  const auto pass = pass_runner(module, dumps);
  pass("expand", [&] { target.expand(module); });
  pass("overlap", [&] {
    const OverlapReport report = create_overlap(module, target.costs, flags, target.overlap);
    if (dumps.enabled() && !report.empty()) dumps.write("overlap", to_string(report));
  });
  if (target.has_own_collectives)
    pass("collective-algorithms", [&] { choose_algorithms(module, flags, target.costs); });
  if (target.panel_width) pass("layout", [&] { lay_out(*module.entry, target.panel_width); });
  pass("prologue", [&] { program.prologue = split_off_prologue(*module.entry); });
  if (target.overlap.has_tensor_cores) mark_tf32_dots(*module.entry, program.prologue.get());
  program.notes.limits = {flags.reduce_broadcast_fusion, flags.fused_gemm, target.has_epilogues};
  pass("fusion", [&] { fuse(*module.entry, target.has_routine, program.notes); });
  if (program.prologue) fuse(*program.prologue, target.has_routine, program.notes);
  name_uniquely(*module.entry);
}

PassTarget cpu_target(const cpu::Machine& machine, const CostModel& costs) {
  return {costs,
          expand,
          cpu::has_routine,
          [machine](ElementType type, int64_t rows) { return cpu::dot_panel_width(type, rows, machine); },
          {.doubts_network = true}};
}

}  // namespace stretto
