#include "cuda/libraries/library_calls.h"

namespace stretto::cuda {

std::optional<FusionPlan> plan_library_call(const Instruction&, const Target&, const Flags&, const Knobs&) {
  return std::nullopt;
}

}  // namespace stretto::cuda
