// Questions about an instruction that passes, prices and back ends all ask.
#pragma once

#include "ir/graph.h"

namespace stretto {

inline bool is_contraction(const Instruction& instruction) {
  return instruction.is(Opcode::kDot) || instruction.is(Opcode::kConvolution);
}

inline bool is_loop_fusion(const Instruction& instruction) {
  return instruction.is(Opcode::kFusion) && instruction.get<Fusion>().kind == Fusion::Kind::kLoop;
}

inline bool is_routine_fusion(const Instruction& instruction) {
  return instruction.is(Opcode::kFusion) && instruction.get<Fusion>().kind == Fusion::Kind::kRoutine;
}

}  // namespace stretto
