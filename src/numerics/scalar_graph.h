// Straight-line arithmetic on machine scalars, in operations that give the same bits on every machine.
// Element-wise operations and math functions are defined once, as code that builds such a graph. The interpreter
// evaluates the graph, and back ends translate it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

namespace stretto {

// Integers have no sign; operations do.
enum class ScalarType : uint8_t { kBool, kI8, kI16, kI32, kI64, kF32, kF64 };

constexpr bool is_float(ScalarType type) { return type == ScalarType::kF32 || type == ScalarType::kF64; }
// In memory a bool is a byte that holds 0 or 1.
constexpr int byte_width(ScalarType type) {
  constexpr int kWidths[] = {1, 1, 2, 4, 8, 4, 8};
  return kWidths[static_cast<int>(type)];
}

// Where a result is called unspecified it is some value, which must not reach an output. Nothing traps but division.
enum class ScalarOp : uint8_t {
  kConstant,  // `immediate` holds the bits
  kInput,     // `immediate` is a number that the graph's user gives a meaning
  // Floats, or integers that wrap.
  kAdd,
  kSub,
  kMul,
  // Floats.
  kDiv,
  kFma,
  kSqrt,
  kNeg,
  kAbs,
  kFloor,
  kCeil,
  kTrunc,
  kRoundEven,
  kLesser,   // a < b ? a : b
  kGreater,  // a > b ? a : b
  // Integers. A divisor must not be 0, nor -1 under the least signed value.
  kSignedDiv,
  kUnsignedDiv,
  kSignedRem,
  kUnsignedRem,
  kSignedMin,
  kSignedMax,
  kUnsignedMin,
  kUnsignedMax,
  kShiftLeft,  // unspecified for counts from the width up, as are the next two
  kShiftRightLogical,
  kShiftRightArithmetic,
  kPopcount,
  kLeadingZeros,
  // Integers and bools.
  kAnd,
  kOr,
  kXor,
  // Comparisons. With a NaN only kNe is true. kLt and kLe take floats or signed integers.
  kEq,
  kNe,
  kLt,
  kLe,
  kUnsignedLt,
  kUnsignedLe,
  kSelect,
  // Conversions to the node's type.
  kBitcast,
  kZeroExtend,  // from a bool too
  kSignExtend,
  kTruncate,
  kFloatToFloat,
  kSignedToFloat,
  kUnsignedToFloat,
  kFloatToSigned,  // towards zero; unspecified out of range, as is the next
  kFloatToUnsigned,
  kHalfToFloat,  // the i16 bits of an IEEE half to f32
  kFloatToHalf,
  kLookup,  // entry `a` (i32, in range) of the table that `immediate` numbers
  // routine(a, b, c) for a routine that `immediate` numbers: large code that is seldom needed. It may be read only
  // as the chosen side of a kSelectRare, so that back ends can skip it.
  kCall,
  kSelectRare,  // as kSelect, where the condition is seldom true and the second operand is a kCall
};

struct ScalarNode {
  ScalarOp op = ScalarOp::kConstant;
  ScalarType type = ScalarType::kBool;
  std::array<int32_t, 3> operands = {-1, -1, -1};  // earlier nodes, or -1
  uint64_t immediate = 0;
  bool operator==(const ScalarNode&) const = default;
};

class ScalarGraph;

// A node of a graph. `scalar_operators.h` has the arithmetic.
struct Scalar {
  ScalarGraph* graph = nullptr;
  int32_t id = -1;

  explicit operator bool() const { return graph != nullptr; }
  const ScalarNode& node() const;
  ScalarType type() const { return node().type; }
  bool is_constant() const { return node().op == ScalarOp::kConstant; }
};

class ScalarGraph {
 public:
  // Equal nodes are made once. Constants fold, and so do identities that are exact, such as a select on a constant.
  Scalar make(ScalarOp op, ScalarType type, Scalar a = {}, Scalar b = {}, Scalar c = {}, uint64_t immediate = 0);
  Scalar input(ScalarType type, uint64_t number) { return make(ScalarOp::kInput, type, {}, {}, {}, number); }
  Scalar bits(ScalarType type, uint64_t value);  // cut to the type's width
  Scalar integer(ScalarType type, int64_t value) { return bits(type, static_cast<uint64_t>(value)); }
  Scalar real(ScalarType type, double value);
  Scalar boolean(bool value) { return bits(ScalarType::kBool, value ? 1 : 0); }

  // Many are needed by no result, so translate only those that the results reach.
  const std::vector<ScalarNode>& nodes() const { return nodes_; }

  // The f32 that the bits of a bf16 are known to equal, so that a chain of operations need not pack and unpack.
  void note_widened(Scalar bits, Scalar value) { widened_.emplace(bits.id, value.id); }
  Scalar widened(Scalar bits);

 private:
  Scalar intern(const ScalarNode& node);
  int32_t& slot_of(const ScalarNode& node);

  std::vector<ScalarNode> nodes_;
  std::vector<int32_t> slots_;  // a hash table of node numbers, at most half full
  std::unordered_map<int32_t, int32_t> widened_;
};

inline const ScalarNode& Scalar::node() const { return graph->nodes()[id]; }

// What a kCall runs. Its inputs are numbered from 0, and it holds no kCall itself.
struct ScalarRoutine {
  ScalarGraph graph;
  std::vector<ScalarType> input_types;
  int32_t result = -1;
};

// Routines and tables have fixed numbers, the same in every process.
const ScalarRoutine& scalar_routine(uint64_t number);
// The bits of each entry, in the type of the kLookup that reads it.
std::span<const uint64_t> scalar_table(uint64_t number);

}  // namespace stretto
