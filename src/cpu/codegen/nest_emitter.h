#pragma once

#include "kernel/emit/scalar_emitter.h"
#include "kernel/loop_plan.h"

namespace stretto::cpu {

// Emits the nest's loops where the emitter stands. `tile` points to the tile's indices, if the plan has axes.
void emit_nest(Emitter& emitter, const Nest& nest, const LoopPlan& plan, std::vector<llvm::Value*> arrays,
               llvm::Value* tile);

}  // namespace stretto::cpu
