#include "passes/equivalence.h"

namespace stretto {
namespace {

bool same_ids(const std::vector<Instruction*>& a, const std::vector<Instruction*>& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(), [](auto* x, auto* y) { return x->id == y->id; });
}

bool same_computation(const Computation& a, const Computation& b) {
  if (a.size() != b.size() || !same_ids(a.results, b.results)) return false;
  for (int id = 0; id < a.size(); ++id) {
    const Instruction& x = *a.instructions()[id];
    const Instruction& y = *b.instructions()[id];
    if (!same_ids(x.operands, y.operands) || !same_operation(x, y)) return false;
  }
  return true;
}

// Only the attributes that often tell apart the many readers of one value.
uint64_t hash_attributes(uint64_t seed, const Attributes& attributes) {
  constexpr int64_t kHashedBytes = 64;
  if (const auto* position = std::get_if<Position>(&attributes)) return hash_combine(seed, position->value);
  if (const auto* dimensions = std::get_if<Dimensions>(&attributes)) return hash_dims(seed, dimensions->dims);
  if (const auto* slice = std::get_if<Slice>(&attributes)) return hash_dims(seed, slice->starts);
  if (const auto* padding = std::get_if<Padding>(&attributes)) return hash_dims(seed, padding->low);
  if (const auto* literal = std::get_if<Literal>(&attributes)) {
    const int64_t count = std::min(literal->shape().bytes(), kHashedBytes);
    for (int64_t i = 0; i < count; ++i) seed = hash_combine(seed, static_cast<uint64_t>(literal->data()[i]));
  }
  return seed;
}

}  // namespace

bool same_operation(const Instruction& a, const Instruction& b) {
  return a.opcode == b.opcode && a.shape == b.shape && a.attributes == b.attributes &&
         std::equal(a.bodies.begin(), a.bodies.end(), b.bodies.begin(), b.bodies.end(),
                    [](const auto& x, const auto& y) { return same_computation(*x, *y); });
}

uint64_t operation_hash(const Instruction& instruction) {
  const uint64_t kind = static_cast<uint64_t>(instruction.opcode) << 8 | static_cast<uint64_t>(instruction.shape.type);
  return hash_attributes(hash_dims(hash_combine(1, kind), instruction.shape.dims), instruction.attributes);
}

bool is_commutative(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kAdd:
    case Opcode::kAnd:
    case Opcode::kOr:
    case Opcode::kXor:
      return true;
    case Opcode::kMultiply:
    case Opcode::kMaximum:
    case Opcode::kMinimum:
      return !is_complex(instruction.shape.type);
    default:
      return false;
  }
}

}  // namespace stretto
