#pragma once

#include "kernel/emit/value_emitter.h"
#include "kernel/loop_plan.h"

namespace stretto::cpu {

// With all parallel variables bound: emits the loops over the terms, in the promised order, and the final stores.
void emit_reduction(Emitter& emitter, const Nest& nest, const LoopPlan& plan, ValueEmitter& values);

}  // namespace stretto::cpu
