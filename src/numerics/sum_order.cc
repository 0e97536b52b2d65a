#include "numerics/sum_order.h"

namespace stretto {

Dims leaf_bounds(int64_t terms) { return subtree_bounds(terms, tree_depth(terms)); }

int tree_depth(int64_t terms) { return terms > kLeafTerms ? 1 + tree_depth(first_half(terms)) : 0; }

Dims subtree_bounds(int64_t terms, int level) {
  Dims bounds = {0, terms};
  for (int above = 0; above < level; ++above) {
    Dims finer = {0};
    for (size_t i = 1; i < bounds.size(); ++i) {
      const int64_t length = bounds[i] - bounds[i - 1];
      finer.push_back(bounds[i - 1] + (length > kLeafTerms ? first_half(length) : length));
      finer.push_back(bounds[i]);
    }
    bounds = std::move(finer);
  }
  return bounds;
}

std::optional<Opcode> tree_combiner(const Computation& body) {
  if (body.parameters.size() != 2 || body.results.size() != 1) return std::nullopt;
  const Instruction& root = *body.results[0];
  if (!std::ranges::is_permutation(root.operands, body.parameters)) return std::nullopt;
  switch (root.opcode) {
    case Opcode::kAdd:
      return root.opcode;
    case Opcode::kMultiply:
    case Opcode::kMaximum:
    case Opcode::kMinimum:
    case Opcode::kAnd:
    case Opcode::kOr:
    case Opcode::kXor:
      return is_complex(root.shape.type) ? std::nullopt : std::optional(root.opcode);
    default:
      return std::nullopt;
  }
}

ElementType accumulator_type(Opcode combiner, ElementType type) {
  const bool rounds = combiner == Opcode::kAdd || combiner == Opcode::kMultiply;
  return rounds && is_narrow_float(type) ? ElementType::kF32 : type;
}

}  // namespace stretto
