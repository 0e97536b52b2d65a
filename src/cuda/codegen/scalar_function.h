// Element-wise arithmetic for kernels that are written by hand, so that it has the one definition.
#pragma once

#include "cuda/codegen/gpu_emitter.h"
#include "ir/graph.h"

namespace stretto::cuda {

// The first result of a body on scalars, which must be real. A complex parameter takes two arguments.
Value* emit_body(GpuEmitter& emitter, const Computation& body, const std::vector<Value*>& arguments);

// In which an element of a real type is loaded and stored. That of a pred is a byte.
llvm::Type* stored_type(GpuEmitter& emitter, ElementType type);

}  // namespace stretto::cuda
