#include "tune/determinism.h"

#include "base/error.h"
#include "runtime/foreign_call.h"

namespace stretto::tune {

void require_determinism(const Computation& computation) {
  for (const auto& instruction : computation.instructions()) {
    for (const auto& body : instruction->bodies) require_determinism(*body);
    const auto* call = std::get_if<CustomCall>(&instruction->attributes);
    if (call == nullptr || !is_nondeterministic(call->target)) continue;
    fail(ErrorCode::kUnimplemented,
         "{} has no deterministic implementation: '{}' is registered as non-deterministic, and "
         "xla_gpu_exclude_nondeterministic_ops is set",
         describe(*instruction), call->target);
  }
}

}  // namespace stretto::tune
