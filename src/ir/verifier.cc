#include "ir/verifier.h"

#include "ir/shape_rules.h"
#include "ir/verifier_devices.h"

namespace stretto {
namespace {

using shape_rules::require;

[[noreturn]] void reject(const Instruction& instruction, std::string_view reason) {
  fail(ErrorCode::kInvalidArgument, "{}: {}", describe(instruction), reason);
}

bool is_among_first(int count, const Computation& computation, const Instruction* value) {
  return value != nullptr && value->id >= 0 && value->id < count &&
         computation.instructions()[value->id].get() == value;
}

void verify_instruction(const Computation& computation, const Instruction& instruction) {
  for (const Instruction* operand : instruction.operands) {
    if (!is_among_first(instruction.id, computation, operand)) {
      reject(instruction, "an operand does not come before it in its computation");
    }
  }
  for (const auto& body : instruction.bodies) {
    if (body == nullptr) reject(instruction, "a body is missing");
    verify(*body);
    if (const Instruction* misfit = has_scalar_bodies(instruction.opcode) ? first_non_scalar(*body) : nullptr) {
      reject(instruction, "its body may hold only element-wise operations on scalars, not " + describe(*misfit));
    }
  }
  verify_shape(instruction);
  if (instruction.is(Opcode::kParameter) && (instruction.position() >= std::ssize(computation.parameters) ||
                                             computation.parameters[instruction.position()] != &instruction)) {
    reject(instruction, "its number is repeated or out of range");
  }
}

}  // namespace

bool has_scalar_bodies(Opcode opcode) {
  using enum Opcode;
  return contains(
      std::initializer_list<Opcode>{kCumulative, kReduce, kReduceWindow, kScatter, kSelectAndScatter, kSort}, opcode);
}

const Instruction* first_non_scalar(const Computation& body) {
  for (const auto& instruction : body.instructions()) {
    const bool is_leaf = instruction->is(Opcode::kParameter) || instruction->is(Opcode::kConstant);
    if (instruction->shape.rank() > 0 || !(is_leaf || is_elementwise(instruction->opcode))) return instruction.get();
  }
  return nullptr;
}

void verify_shape(const Instruction& instruction) {
  const Shape expected = infer_shape(instruction);
  if (instruction.shape == expected) return;
  reject(instruction, fmt::format("its shape must be {}, not {}", to_string(expected), to_string(instruction.shape)));
}

void verify(const Computation& computation) {
  for (int id = 0; id < computation.size(); ++id) {
    const Instruction& instruction = *computation.instructions()[id];
    if (instruction.id != id) reject(instruction, "its id is not its position");
    verify_instruction(computation, instruction);
  }
  for (size_t i = 0; i < computation.parameters.size(); ++i) {
    const Instruction* parameter = computation.parameters[i];
    require(is_among_first(computation.size(), computation, parameter) && parameter->is(Opcode::kParameter) &&
                parameter->position() == i,
            "computation '{}' lacks parameter {}", computation.name, i);
  }
  for (const Instruction* result : computation.results) {
    require(is_among_first(computation.size(), computation, result), "a result of computation '{}' is not in it",
            computation.name);
    if (result->shape.is_tuple()) reject(*result, "a computation's result must not be a tuple");
  }
}

void verify(const Module& module) {
  require(module.entry != nullptr, "the module has no entry computation");
  const Computation& entry = *module.entry;
  verify(entry);
  verify_devices(module);
  if (module.donated_parameters.empty()) return;
  shape_rules::require_count(module.donated_parameters.size(), entry.results.size(), "donations");
  std::vector<bool> taken(entry.parameters.size());
  for (size_t i = 0; i < entry.results.size(); ++i) {
    const int64_t donor = module.donated_parameters[i];
    if (donor == -1) continue;
    require(donor >= 0 && donor < std::ssize(taken) && !taken[donor] &&
                entry.parameters[donor]->shape.bytes() == entry.results[i]->shape.bytes(),
            "result {} cannot take over the memory of parameter {}", i, donor);
    taken[donor] = true;
  }
}

}  // namespace stretto
