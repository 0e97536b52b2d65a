#include "cuda/libraries/library_calls.h"

#include "cuda/libraries/contraction_calls.h"
#include "cuda/libraries/lapack_calls.h"
#include "ir/instruction_kinds.h"
#include "passes/fuse_routines.h"

namespace stretto::cuda {
namespace {

// Null unless the value is a view of an operand, which may be rounded to TF32.
Builder::Value copy_of_operand(CallPlanner& planner, const Instruction& value) {
  if (value.is(Opcode::kParameter)) return planner.array(value.position());
  if (!is_view(value) && !value.is(Opcode::kReducePrecision)) return nullptr;
  Builder::Value source = copy_of_operand(planner, *value.operands[0]);
  return source != nullptr ? planner.computation().add(value.with_operands({source})) : nullptr;
}

std::optional<FusionPlan> plan_contraction(const Instruction& fusion, const Target& target, const Flags& flags,
                                           const Knobs& knobs) {
  if (fusion.operands.size() != 2 || fusion.shape.is_tuple()) return std::nullopt;
  const Instruction* operation = fusion.body().results[0];
  if (operation->is(Opcode::kConvert)) operation = operation->operands[0];
  const bool is_transposed = operation->is(Opcode::kTranspose);
  const Dims order = is_transposed ? operation->dimensions() : count_to(fusion.shape.rank());
  if (is_transposed) operation = operation->operands[0];
  // Sums of integers are exact, whoever makes them.
  if (!is_contraction(*operation) || !is_float(operation->shape.type)) return std::nullopt;

  CallPlanner planner(fusion, target);
  const BareContraction contraction{.planner = planner,
                                    .operation = *operation,
                                    .lhs = copy_of_operand(planner, *operation->operands[0]),
                                    .rhs = copy_of_operand(planner, *operation->operands[1]),
                                    .stored_order = order,
                                    .knobs = knobs};
  if (contraction.lhs == nullptr || contraction.rhs == nullptr) return std::nullopt;
  const bool is_planned = operation->is(Opcode::kDot)
                              ? plan_cublaslt_call(contraction, target)
                              : plan_cudnn_call(contraction, flags.exclude_nondeterministic_ops);
  return is_planned ? std::optional(planner.finish()) : std::nullopt;
}

}  // namespace

std::optional<FusionPlan> plan_library_call(const Instruction& instruction, const Target& target, const Flags& flags,
                                            const Knobs& knobs) {
  if (instruction.is(Opcode::kCustomCall)) return plan_lapack_call(instruction, target);
  if (flags.fused_gemm || !is_routine_fusion(instruction)) return std::nullopt;
  return plan_contraction(instruction, target, flags, knobs);
}

}  // namespace stretto::cuda
