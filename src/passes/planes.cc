#include "passes/planes.h"

#include <map>

#include "ir/instruction_kinds.h"
#include "passes/in_place.h"

namespace stretto {
namespace {

constexpr int64_t kMostPlanes = 7;
constexpr int64_t kLeastPlaneElements = 64;

// A result of an instruction.
using Array = std::pair<int, int64_t>;

Array array_behind(const Instruction* value) {
  while (value->is(Opcode::kReshape)) value = value->operands[0];
  return value->is(Opcode::kGetTupleElement) ? Array{value->operands[0]->id, value->position()} : Array{value->id, 0};
}

// The size of the trailing dimensions, if that is small and the rest is long.
int64_t plane_count(const Shape& shape) {
  int64_t planes = 1;
  for (auto dim = shape.dims.rbegin(); dim != shape.dims.rend(); planes *= *dim++) {
    if (*dim > kMostPlanes)
      return planes <= kMostPlanes && shape.elements() >= planes * kLeastPlaneElements ? planes : 1;
  }
  return 1;
}

}  // namespace

void choose_planes(const Computation& fused, Planes& chosen) {
  std::map<Array, int64_t> planes;
  for (const auto& instruction : fused.instructions()) {
    if (instruction->is(Opcode::kReshape) || instruction->is(Opcode::kGetTupleElement)) continue;
    const bool generated = is_loop_fusion(*instruction);
    const size_t fixed = generated ? updated_operand_count(*instruction) : instruction->operands.size();
    for (size_t i = 0; i < fixed; ++i) planes.erase(array_behind(instruction->operands[i]));
    for (int i = 0; generated && fixed == 0 && i < instruction->shape.result_count(); ++i) {
      if (const int64_t count = plane_count(instruction->shape.result(i)); count > 1)
        planes[{instruction->id, i}] = count;
    }
  }
  for (const Instruction* result : fused.results) planes.erase(array_behind(result));

  for (const auto& instruction : fused.instructions()) {
    if (!is_loop_fusion(*instruction)) continue;
    Dims counts;
    const auto add = [&](const Array& array) { counts.push_back(planes.contains(array) ? planes[array] : 1); };
    for (const Instruction* operand : instruction->operands) add(array_behind(operand));
    for (int i = 0; i < instruction->shape.result_count(); ++i) add({instruction->id, i});
    if (std::ranges::max(counts) > 1) chosen[instruction.get()] = std::move(counts);
  }
}

}  // namespace stretto
