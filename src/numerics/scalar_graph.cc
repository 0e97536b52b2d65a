#include "numerics/scalar_graph.h"

#include "base/integers.h"
#include "numerics/float_mode.h"
#include "numerics/scalar_loops.h"
#include "numerics/scalar_operators.h"

namespace stretto {
namespace {

using enum ScalarOp;

static_assert(std::endian::native == std::endian::little, "folding reads a value from the start of its immediate");

bool commutes(ScalarOp op) {
  constexpr std::array kOps = {kAdd, kMul, kFma,       kAnd,       kOr,          kXor,
                               kEq,  kNe,  kSignedMin, kSignedMax, kUnsignedMin, kUnsignedMax};
  return contains(kOps, op);
}

bool has_bits(Scalar a, uint64_t bits) {
  return a.is_constant() && a.node().immediate == (bits & low_bits(bit_width(a.type())));
}

Scalar operand_of(Scalar a, int index) { return {a.graph, a.node().operands[index]}; }

// Whether `a` is `op` of something and a constant.
bool has_constant_operand(Scalar a, ScalarOp op) { return a.node().op == op && operand_of(a, 1).is_constant(); }

bool is_subnormal(ScalarType type, uint64_t bits) {
  const uint64_t magnitude = bits & ~sign_bit(type);
  return is_float(type) && magnitude != 0 && magnitude >> mantissa_bits(type) == 0;
}

// Arithmetic that meets a subnormal is left to run time, where the mode is known.
Scalar fold(ScalarOp op, ScalarType type, const std::array<Scalar, 3>& operands) {
  const bool obeys_mode = op != kBitcast && op != kNeg && op != kAbs;
  std::array<uint64_t, 3> values = {};
  for (int i = 0; i < 3 && operands[i]; ++i) {
    if (!operands[i].is_constant()) return {};
    values[i] = operands[i].node().immediate;
    if (obeys_mode && is_subnormal(operands[i].type(), values[i])) return {};
  }
  const FloatModeScope mode(Subnormals::kKeep);
  uint64_t result = 0;
  scalar_loop(op, type, operands[0].type())(&result, values.data(), &values[1], &values[2], 1);
  return obeys_mode && is_subnormal(type, result) ? Scalar{} : operands[0].graph->bits(type, result);
}

Scalar simplify_select(ScalarOp op, Scalar condition, Scalar a, Scalar b) {
  if (has_bits(condition, 0) || a.id == b.id) return b;
  if (op == kSelectRare) return {};
  if (has_bits(condition, 1)) return a;
  if (has_constant_operand(condition, kXor)) return select(operand_of(condition, 0), b, a);
  if (a.type() != ScalarType::kBool) return {};
  if (a.is_constant()) return has_bits(a, 1) ? condition | b : ~condition & b;
  if (b.is_constant()) return has_bits(b, 1) ? ~condition | a : condition & a;
  return {};
}

Scalar simplify_conversion(ScalarOp op, ScalarType type, Scalar a) {
  if (a.type() == type) return a;
  const ScalarOp inner = a.node().op;
  if (op == inner && op != kFloatToFloat) return cast(op, operand_of(a, 0), type);
  if (op == kTruncate && (inner == kZeroExtend || inner == kSignExtend)) {
    return resize(operand_of(a, 0), type, inner == kSignExtend);
  }
  return {};
}

Scalar simplify_equal_integers(ScalarOp op, Scalar a) {
  switch (op) {
    case kSub:
    case kXor:
      return like(a, 0);
    case kAnd:
    case kOr:
    case kSignedMin:
    case kSignedMax:
    case kUnsignedMin:
    case kUnsignedMax:
      return a;
    case kEq:
    case kLe:
    case kUnsignedLe:
      return a.graph->boolean(true);
    case kNe:
    case kLt:
    case kUnsignedLt:
      return a.graph->boolean(false);
    default:
      return {};
  }
}

Scalar simplify_integer_and_constant(ScalarOp op, Scalar a, Scalar constant) {
  const bool associates = op == kAdd || op == kMul || op == kAnd || op == kOr || op == kXor;
  if (associates && has_constant_operand(a, op)) {
    return apply_op(op, operand_of(a, 0), apply_op(op, operand_of(a, 1), constant));
  }
  const auto identity_or_absorbing = [&](uint64_t identity, uint64_t absorbing) {
    if (has_bits(constant, identity)) return a;
    return has_bits(constant, absorbing) ? constant : Scalar{};
  };
  switch (op) {
    case kSub:
      return a + -constant;
    case kAdd:
    case kXor:
    case kShiftLeft:
    case kShiftRightLogical:
    case kShiftRightArithmetic:
      return has_bits(constant, 0) ? a : Scalar{};
    case kSignedDiv:
    case kUnsignedDiv:
      return has_bits(constant, 1) ? a : Scalar{};
    case kMul:
      return identity_or_absorbing(1, 0);
    case kAnd:
      return identity_or_absorbing(~uint64_t{0}, 0);
    case kOr:
      return identity_or_absorbing(0, ~uint64_t{0});
    default:
      return {};
  }
}

// An existing or cheaper node with the same bits, if there is one.
Scalar simplify(ScalarOp op, ScalarType type, Scalar a, Scalar b, Scalar c) {
  if (op == kSelect || op == kSelectRare) return simplify_select(op, a, b, c);
  if (const Scalar folded = fold(op, type, {a, b, c})) return folded;
  if (op >= kBitcast && op <= kFloatToFloat) return simplify_conversion(op, type, a);
  if (op == kNeg && a.node().op == kNeg) return operand_of(a, 0);
  if (op == kAbs && (a.node().op == kNeg || a.node().op == kAbs)) return abs(operand_of(a, 0));
  if (!b || is_float(a.type())) return {};
  if (a.id == b.id) return simplify_equal_integers(op, a);
  return b.is_constant() ? simplify_integer_and_constant(op, a, b) : Scalar{};
}

uint64_t hash_of(const ScalarNode& node) {
  uint64_t hash = static_cast<uint64_t>(node.op) << 8 | static_cast<uint64_t>(node.type);
  for (int32_t operand : node.operands) hash = hash * 0x100003 + static_cast<uint32_t>(operand);
  return hash_combine(hash_combine(hash, node.immediate), node.immediate >> 32);
}

}  // namespace

Scalar ScalarGraph::make(ScalarOp op, ScalarType type, Scalar a, Scalar b, Scalar c, uint64_t immediate) {
  if (a && op != kLookup && op != kCall) {
    // Constants go last, and other operands in order, so that a + b and b + a are one node.
    if (b && commutes(op) && std::pair(a.is_constant(), a.id) > std::pair(b.is_constant(), b.id)) std::swap(a, b);
    if (const Scalar simpler = simplify(op, type, a, b, c)) return simpler;
  }
  return intern({op, type, {a.id, b.id, c.id}, immediate});
}

Scalar ScalarGraph::bits(ScalarType type, uint64_t value) {
  return intern({.op = kConstant, .type = type, .immediate = value & low_bits(bit_width(type))});
}

Scalar ScalarGraph::real(ScalarType type, double value) {
  if (type == ScalarType::kF32) return bits(type, std::bit_cast<uint32_t>(static_cast<float>(value)));
  if (type == ScalarType::kF64) return bits(type, std::bit_cast<uint64_t>(value));
  return integer(type, static_cast<int64_t>(value));
}

Scalar ScalarGraph::widened(Scalar bits) {
  const auto found = widened_.find(bits.id);
  return found == widened_.end() ? Scalar{} : Scalar{this, found->second};
}

int32_t& ScalarGraph::slot_of(const ScalarNode& node) {
  const size_t mask = slots_.size() - 1;
  size_t i = hash_of(node) & mask;
  while (slots_[i] >= 0 && nodes_[slots_[i]] != node) i = (i + 1) & mask;
  return slots_[i];
}

Scalar ScalarGraph::intern(const ScalarNode& node) {
  const auto count = static_cast<int32_t>(nodes_.size());
  if (2 * nodes_.size() >= slots_.size()) {
    slots_.assign(std::max<size_t>(64, 4 * slots_.size()), -1);
    for (int32_t id = 0; id < count; ++id) slot_of(nodes_[id]) = id;
  }
  int32_t& slot = slot_of(node);
  if (slot < 0) {
    slot = count;
    nodes_.push_back(node);
  }
  return {this, slot};
}

}  // namespace stretto
