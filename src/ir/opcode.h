// The one table of operations. They mean what they mean in HLO; `attributes.h` says what each carries.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace stretto {

// Name, HLO spelling, number of operands (-1 for any), and whether it is element-wise. All operands of an
// element-wise operation have the result's dimensions: nothing is broadcast implicitly.
#define STRETTO_OPCODES(X)                                    \
  X(kParameter, "parameter", 0, false)                        \
  X(kConstant, "constant", 0, false)                          \
  X(kIota, "iota", 0, false)                                  \
  X(kGetTupleElement, "get-tuple-element", 1, false)          \
  X(kAbs, "abs", 1, true)                                     \
  X(kAcos, "acos", 1, true)                                   \
  X(kAcosh, "acosh", 1, true)                                 \
  X(kAsin, "asin", 1, true)                                   \
  X(kAsinh, "asinh", 1, true)                                 \
  X(kAtanh, "atanh", 1, true)                                 \
  X(kBitcastConvert, "bitcast-convert", 1, true)              \
  X(kCbrt, "cbrt", 1, true)                                   \
  X(kCeil, "ceil", 1, true)                                   \
  X(kClz, "count-leading-zeros", 1, true)                     \
  X(kConvert, "convert", 1, true)                             \
  X(kCopy, "copy", 1, true)                                   \
  X(kCos, "cosine", 1, true)                                  \
  X(kCosh, "cosh", 1, true)                                   \
  X(kErf, "erf", 1, true)                                     \
  X(kExp, "exponential", 1, true)                             \
  X(kExpm1, "exponential-minus-one", 1, true)                 \
  X(kFloor, "floor", 1, true)                                 \
  X(kImag, "imag", 1, true)                                   \
  X(kIsFinite, "is-finite", 1, true)                          \
  X(kLog, "log", 1, true)                                     \
  X(kLog1p, "log-plus-one", 1, true)                          \
  X(kLogistic, "logistic", 1, true)                           \
  X(kNegate, "negate", 1, true)                               \
  X(kNot, "not", 1, true)                                     \
  X(kPopcount, "popcnt", 1, true)                             \
  X(kReal, "real", 1, true)                                   \
  X(kReducePrecision, "reduce-precision", 1, true)            \
  X(kRoundAway, "round-nearest-afz", 1, true)                 \
  X(kRoundEven, "round-nearest-even", 1, true)                \
  X(kRsqrt, "rsqrt", 1, true)                                 \
  X(kSign, "sign", 1, true)                                   \
  X(kSin, "sine", 1, true)                                    \
  X(kSinh, "sinh", 1, true)                                   \
  X(kSqrt, "sqrt", 1, true)                                   \
  X(kTan, "tan", 1, true)                                     \
  X(kTanh, "tanh", 1, true)                                   \
  X(kAdd, "add", 2, true)                                     \
  X(kAnd, "and", 2, true)                                     \
  X(kAtan2, "atan2", 2, true)                                 \
  X(kCompare, "compare", 2, true)                             \
  X(kComplex, "complex", 2, true)                             \
  X(kDivide, "divide", 2, true)                               \
  X(kMaximum, "maximum", 2, true)                             \
  X(kMinimum, "minimum", 2, true)                             \
  X(kMultiply, "multiply", 2, true)                           \
  X(kOr, "or", 2, true)                                       \
  X(kPower, "power", 2, true)                                 \
  X(kRemainder, "remainder", 2, true)                         \
  X(kShiftLeft, "shift-left", 2, true)                        \
  X(kShiftRightArithmetic, "shift-right-arithmetic", 2, true) \
  X(kShiftRightLogical, "shift-right-logical", 2, true)       \
  X(kSubtract, "subtract", 2, true)                           \
  X(kXor, "xor", 2, true)                                     \
  X(kClamp, "clamp", 3, true)                                 \
  X(kSelect, "select", 3, true)                               \
  X(kBroadcast, "broadcast", 1, false)                        \
  X(kConcatenate, "concatenate", -1, false)                   \
  X(kDynamicSlice, "dynamic-slice", -1, false)                \
  X(kDynamicUpdateSlice, "dynamic-update-slice", -1, false)   \
  X(kGather, "gather", 2, false)                              \
  X(kPad, "pad", 2, false)                                    \
  X(kReshape, "reshape", 1, false)                            \
  X(kReverse, "reverse", 1, false)                            \
  X(kSlice, "slice", 1, false)                                \
  X(kTranspose, "transpose", 1, false)                        \
  X(kConvolution, "convolution", 2, false)                    \
  X(kCumulative, "cumulative", 1, false)                      \
  X(kDot, "dot", 2, false)                                    \
  X(kFft, "fft", 1, false)                                    \
  X(kReduce, "reduce", -1, false)                             \
  X(kReduceWindow, "reduce-window", -1, false)                \
  X(kScatter, "scatter", -1, false)                           \
  X(kSelectAndScatter, "select-and-scatter", 3, false)        \
  X(kSort, "sort", -1, false)                                 \
  X(kTopK, "topk", 1, false)                                  \
  X(kCholesky, "cholesky", 1, false)                          \
  X(kRngBitGenerator, "rng-bit-generator", 1, false)          \
  X(kTriangularSolve, "triangular-solve", 2, false)           \
  X(kAllGather, "all-gather", -1, false)                      \
  X(kAllReduce, "all-reduce", -1, false)                      \
  X(kAllToAll, "all-to-all", -1, false)                       \
  X(kCollectiveBroadcast, "collective-broadcast", -1, false)  \
  X(kCollectivePermute, "collective-permute", -1, false)      \
  X(kRaggedAllToAll, "ragged-all-to-all", 6, false)           \
  X(kReduceScatter, "reduce-scatter", -1, false)              \
  X(kPartitionId, "partition-id", 0, false)                   \
  X(kManual, "manual", -1, false)                             \
  X(kSharding, "sharding", 1, false)                          \
  X(kAfterAll, "after-all", -1, false)                        \
  X(kConditional, "conditional", -1, false)                   \
  X(kCustomCall, "custom-call", -1, false)                    \
  X(kFusion, "fusion", -1, false)                             \
  X(kOptimizationBarrier, "opt-barrier", -1, false)           \
  X(kRecv, "recv", 1, false)                                  \
  X(kSend, "send", -1, false)                                 \
  X(kWhile, "while", -1, false)

enum class Opcode : uint8_t {
#define STRETTO_ENUMERATOR(name, ...) name,
  STRETTO_OPCODES(STRETTO_ENUMERATOR)
#undef STRETTO_ENUMERATOR
};

std::string_view name_of(Opcode opcode);
std::optional<Opcode> opcode_named(std::string_view name);
int arity_of(Opcode opcode);
bool is_elementwise(Opcode opcode);
constexpr bool is_collective(Opcode opcode) { return opcode >= Opcode::kAllGather && opcode <= Opcode::kReduceScatter; }

}  // namespace stretto
