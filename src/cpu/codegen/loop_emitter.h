#pragma once

#include "cpu/functions.h"
#include "kernel/emit/scalar_emitter.h"

namespace stretto::cpu {

// Emits a LoopFunction, with all its nests inline. Small buffers become variables of the function, which LLVM then
// keeps in registers.
llvm::Function* emit_loop_function(Emitter& emitter, const std::string& name, const CompiledLoop& loop,
                                   const Functions& functions);

}  // namespace stretto::cpu
