// Which kind of kernel each fusion gets.
#include <fmt/core.h>

#include "cuda/codegen/kernel.h"
#include "cuda/codegen/nest_kernels.h"
#include "cuda/codegen/product_kernels.h"
#include "cuda/codegen/routines.h"
#include "ir/hlo_printer.h"
#include "passes/fuse_routines.h"

namespace stretto::cuda {
namespace {

std::optional<FusionPlan> plan_routine(const RoutineArrays& arrays, const Target& target, const Knobs& knobs) {
  switch (arrays.operation.opcode) {
    case Opcode::kCumulative:
      return plan_cumulative(arrays, target, knobs);
    case Opcode::kSort:
    case Opcode::kTopK:
      return plan_sort(arrays, knobs);
    case Opcode::kFft:
      return plan_fft(arrays);
    case Opcode::kCholesky:
      return plan_cholesky(arrays);
    case Opcode::kTriangularSolve:
      return plan_triangular_solve(arrays);
    default:
      return std::nullopt;
  }
}

}  // namespace

bool has_routine(const Instruction& instruction) {
  constexpr Opcode kRoutines[] = {
      Opcode::kCholesky, Opcode::kConvolution, Opcode::kCumulative, Opcode::kDot,
      Opcode::kFft,      Opcode::kSort,        Opcode::kTopK,       Opcode::kTriangularSolve};
  return std::ranges::count(kRoutines, instruction.opcode) > 0;
}

std::optional<FusionPlan> plan_fusion(const Instruction& fusion, const Dims& planes, const Target& target,
                                      const Knobs& knobs) {
  if (fusion.get<Fusion>().kind != Fusion::Kind::kRoutine || routine_operation(fusion.body()).is(Opcode::kTranspose))
    return plan_nests(fusion, planes, target, knobs);
  if (is_contraction(routine_operation(fusion.body()))) return plan_product(fusion, target, knobs);
  std::optional<FusionPlan> plan =
      plan_routine({routine_operation(fusion.body()), routine_strides(fusion.body())}, target, knobs);
  if (!plan) return plan;
  const std::string text = print_hlo(Module{"", fusion.body().clone()}, {.metadata = false, .names = false});
  for (size_t i = 0; i < plan->launches.size(); ++i) {
    KernelLaunch& launch = plan->launches[i];
    const std::string name =
        launch.code.signature.starts_with(kRepeatedKernel) ? "kernel" : "launch " + std::to_string(i);
    launch.code.signature = fmt::format("{} of {}{}", name, text, launch.code.signature);
    launch.code.arrays = static_cast<int>(launch.arrays.size() + launch.tables.size());
  }
  return plan;
}

}  // namespace stretto::cuda
