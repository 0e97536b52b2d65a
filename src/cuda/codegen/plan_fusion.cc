// Which kind of kernel each fusion gets.
#include "cuda/codegen/kernel.h"
#include "cuda/codegen/nest_kernels.h"

namespace stretto::cuda {

std::optional<FusionPlan> plan_fusion(const Instruction& fusion, const Dims& planes, const Target& /*target*/) {
  if (fusion.get<Fusion>().kind != Fusion::Kind::kRoutine) return plan_nests(fusion, planes);
  return std::nullopt;
}

}  // namespace stretto::cuda
