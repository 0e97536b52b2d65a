#include <bit>
#include <cmath>
#include <cstring>
#include <random>

#include <gtest/gtest.h>

#include "base/error.h"
#include "ir/float_format.h"
#include "numerics/operation.h"
#include "numerics/scalar_operators.h"

namespace stretto {
namespace {

using enum ElementType;
using enum Opcode;
using Bits = std::vector<uint64_t>;

constexpr double kInf = INFINITY;
constexpr double kNan = NAN;

std::vector<ElementType> types_where(bool (*predicate)(ElementType)) {
  std::vector<ElementType> types;
  for (int i = 0; i < static_cast<int>(kToken); ++i) {
    if (predicate(static_cast<ElementType>(i))) types.push_back(static_cast<ElementType>(i));
  }
  return types;
}

// Each value is in the low bits of its own word.
Bits run(const Operation& operation, const Bits& a, const Bits& b = {}) {
  const auto pack = [width = byte_width(operation.from)](Bits values) {
    auto* bytes = reinterpret_cast<char*>(values.data());
    for (size_t i = 0; i < values.size(); ++i) std::memmove(bytes + i * width, &values[i], width);
    return values;
  };
  const Bits packed = operation.on<uint64_t>(pack(a), pack(b));
  const int width = byte_width(operation.to);
  Bits result(a.size());
  for (size_t i = 0; i < a.size(); ++i) {
    std::memcpy(&result[i], reinterpret_cast<const char*>(packed.data()) + i * width, width);
  }
  return result;
}

// All values of a small type. For others, runs of ones and zeros, which make ties and near ties.
Bits samples(ElementType type) {
  const int width = bit_width(type);
  Bits values;
  std::mt19937_64 random(1);
  for (uint64_t i = 0; i < (width <= 8 ? 1U << width : 3000); ++i) {
    const uint64_t round = (random() >> random() % width) & ~low_bits(static_cast<int>(random() % width));
    const uint64_t wide = (round >> (i % 2) * (64 - width)) + random() % 3 - 1;
    values.push_back((width <= 8 ? i : wide) & low_bits(width));
  }
  if (!is_float(type)) return values;
  for (double value = 0x1p-20; value < 0x1p70; value *= 2) {
    for (const double factor : {1.0, -1.0, 1.0625, 1.1875, 1 + 0x1p-8, 1 + 0x1p-11, 1.9375}) {
      const uint64_t bits = encode_float(value * factor, type);
      values.insert(values.end(), {(bits - 1) & low_bits(width), bits, (bits + 1) & low_bits(width)});
    }
  }
  values.insert(values.end(), {encode_float(kInf, type), encode_float(-kInf, type), encode_float(-0.0, type)});
  return values;
}

long double value_of(uint64_t bits, ElementType type) {
  if (is_float(type)) return decode_float(bits, type);
  const bool is_negative = is_signed(type) && (bits >> (bit_width(type) - 1)) != 0;
  return bits - (is_negative ? std::ldexp(1.0L, bit_width(type)) : 0);
}

uint64_t rounded(long double value, ElementType type) {
  auto nearest = static_cast<double>(value);
  // Rounding to odd first makes the second rounding the only one.
  if (type != kF64 && nearest != value && std::bit_cast<uint64_t>(nearest) % 2 == 0) {
    nearest = std::nextafter(nearest, value > nearest ? kInf : -kInf);
  }
  return encode_float(nearest, type);
}

uint64_t converted(long double value, ElementType from, ElementType to) {
  if (to == kPred) return value != 0 ? 1 : 0;
  if (is_float(to)) return rounded(value, to);
  if (is_float(from)) {
    const long double end = std::ldexp(1.0L, bit_width(to) - (is_signed(to) ? 1 : 0));
    value = std::isnan(value) ? 0 : std::clamp(std::trunc(value), is_signed(to) ? -end : 0, end - 1);
  }
  return (value < 0 ? -static_cast<uint64_t>(-value) : static_cast<uint64_t>(value)) & low_bits(bit_width(to));
}

bool are_same(uint64_t a, uint64_t b, ElementType type) {
  return a == b || (is_float(type) && std::isnan(decode_float(a, type)) && std::isnan(decode_float(b, type)));
}

TEST(ElementwiseTest, ConversionsRoundOnce) {
  const auto types = types_where([](ElementType type) { return !is_complex(type); });
  for (const ElementType from : types) {
    const Bits values = samples(from);
    for (const ElementType to : types) {
      const Bits results = run({kConvert, from, to}, values);
      for (size_t i = 0; i < values.size(); ++i) {
        const long double value = value_of(values[i], from);
        if (are_same(results[i], converted(value, from, to), to)) continue;
        ADD_FAILURE() << name_of(from) << " " << std::hexfloat << value << " to " << name_of(to) << ": " << results[i];
        break;
      }
    }
  }
}

TEST(ElementwiseTest, NarrowArithmeticRoundsOnce) {
  for (const ElementType type : types_where(is_narrow_float)) {
    const Bits a = samples(type);
    Bits b = a;
    std::shuffle(b.begin(), b.end(), std::mt19937_64(2));
    const std::array results = {run({kAdd, type}, a, b), run({kMultiply, type}, a, b), run({kDivide, type}, a, b)};
    for (size_t i = 0; i < a.size(); ++i) {
      const long double x = value_of(a[i], type);
      const long double y = value_of(b[i], type);
      const std::array exact = {x + y, x * y, x / y};
      for (int k = 0; k < 3; ++k) {
        // These formats have no place for a NaN, or end where f32 does.
        if (type == kF4E2M1FN ? std::isnan(exact[k]) : type == kF8E8M0FNU && exact[k] < 0x1p-149) continue;
        ASSERT_TRUE(are_same(results[k][i], rounded(exact[k], type), type))
            << name_of(type) << k << " " << x << " " << y;
      }
    }
  }
}

TEST(ElementwiseTest, IntegerEdges) {
  struct Case {
    Opcode opcode;
    ElementType type;
    int64_t a, b, expected;
  };
  // clang-format off
  const Case cases[] = {
      {kDivide, kS32, 7, 0, -1},       {kDivide, kS32, INT32_MIN, -1, INT32_MIN},  {kDivide, kS4, -8, -1, -8},
      {kDivide, kU8, 7, 0, 255},       {kDivide, kS64, -7, 2, -3},                 {kRemainder, kS16, -7, 0, -7},
      {kRemainder, kS8, -7, 2, -1},    {kRemainder, kS64, INT64_MIN, -1, 0},       {kShiftLeft, kS32, 1, 32, 0},
      {kShiftLeft, kU4, 3, 3, 8},      {kShiftRightLogical, kS8, -1, -1, 0},       {kShiftRightLogical, kS4, -1, 1, 7},
      {kShiftRightArithmetic, kS32, -5, 99, -1},  {kShiftRightArithmetic, kU4, 8, 1, 12},
      {kPower, kS32, 3, 5, 243},       {kPower, kS32, 2, -1, 0},                   {kPower, kS8, -1, -3, -1},
      {kPower, kU64, 0, 0, 1},         {kPower, kU32, 2, 64, 0},                   {kClz, kU2, 1, 0, 1},
      {kClz, kS64, 0, 0, 64},          {kPopcount, kS4, -1, 0, 4},                 {kAbs, kS8, -128, 0, -128},
      {kSign, kS2, -2, 0, -1},         {kMaximum, kS4, -1, 2, 2},                  {kMinimum, kU32, -1, 2, 2},
      {kNot, kU4, 5, 0, 10},           {kAdd, kPred, 1, 1, 1},                     {kMultiply, kU16, -1, -1, 1},
  };
  // clang-format on
  for (const auto& [opcode, type, a, b, expected] : cases) {
    const uint64_t mask = low_bits(bit_width(type));
    EXPECT_EQ(run({opcode, type}, {a & mask}, {b & mask})[0], expected & mask) << name_of(opcode) << name_of(type);
  }
}

TEST(ElementwiseTest, FloatEdges) {
  struct Case {
    Opcode opcode;
    double a, b, expected;
  };
  // clang-format off
  const Case cases[] = {
      {kRoundAway, 2.5, 0, 3},  {kRoundAway, -0.25, 0, -0.0},  {kRoundEven, 2.5, 0, 2},  {kCeil, -0.5, 0, -0.0},
      {kSign, -0.0, 0, -0.0},   {kSign, kNan, 0, kNan},        {kSign, -kInf, 0, -1},    {kRemainder, -7, 2, -1},
      {kExp, 0, 0, 1},          {kCos, 0, 0, 1},               {kLogistic, 0, 0, 0.5},   {kLogistic, kInf, 0, 1},
      {kTanh, -kInf, 0, -1},    {kErf, 9, 0, 1},               {kCbrt, -27, 0, -3},      {kPower, 10, 2, 100},
      {kPower, -3, 3, -27},     {kPower, 49, 0.5, 7},          {kLog, -1, 0, kNan},      {kExpm1, -kInf, 0, -1},
  };
  // clang-format on
  for (const ElementType type : {kF16, kBF16, kF32, kF64}) {
    for (const auto& [opcode, a, b, expected] : cases) {
      const uint64_t result = run({opcode, type}, {encode_float(a, type)}, {encode_float(b, type)})[0];
      EXPECT_TRUE(are_same(result, encode_float(expected, type), type)) << name_of(opcode) << name_of(type) << a;
    }
  }
  EXPECT_EQ((Operation{kRoundAway, kF32}.on<float, float>({0x1.fffffep-2, 0x1.000002p23})),
            (std::vector<float>{0, 0x1.000002p23}));
}

// In the total order.
constexpr std::array kRanked = {-kNan, -kInf, -3.0, -0.0, 0.0, 0x1p-20, 3.0, 65280.0, kInf, kNan};

TEST(ElementwiseTest, ExtremaAndTheTotalOrder) {
  for (const ElementType type : {kF16, kBF16, kF32, kF64}) {
    for (size_t i = 0; i < kRanked.size(); ++i) {
      for (size_t j = 0; j < kRanked.size(); ++j) {
        const uint64_t a = encode_float(kRanked[i], type);
        const uint64_t b = encode_float(kRanked[j], type);
        EXPECT_EQ(run({kCompare, type, kPred, Comparison{Direction::kLt, true}}, {a}, {b})[0], i < j);
        for (const Opcode opcode : {kMaximum, kMinimum}) {
          const size_t winner = opcode == kMaximum ? std::max(i, j) : std::min(i, j);
          const uint64_t expected =
              encode_float(kRanked[i] != kRanked[i] || kRanked[j] != kRanked[j] ? kNan : kRanked[winner], type);
          EXPECT_TRUE(are_same(run({opcode, type}, {a}, {b})[0], expected, type)) << name_of(type) << i << j;
          // Constants take shorter ways.
          ScalarGraph graph;
          const Element x = {graph.bits(scalar_type(type), a)};
          const Element folded = apply_binary(opcode, type, x, {graph.bits(scalar_type(type), b)});
          EXPECT_TRUE(are_same(folded.value.node().immediate, expected, type)) << name_of(type) << i << j;
        }
      }
    }
  }
}

TEST(ElementwiseTest, IdentitiesChangeNothing) {
  for (const ElementType type : {kPred, kS4, kU8, kS64, kF8E4M3FN, kBF16, kF32}) {
    for (const Opcode opcode : {kAdd, kMultiply, kMaximum, kMinimum, kAnd, kOr, kXor}) {
      if (is_float(type) && (opcode == kAnd || opcode == kOr || opcode == kXor)) continue;
      ScalarGraph graph;
      const Bits values = samples(type);
      const Bits identity(values.size(), identity_element(graph, opcode, type).value.node().immediate);
      const Bits results = run({opcode, type}, values, identity);
      for (size_t i = 0; i < values.size(); ++i) {
        ASSERT_TRUE(are_same(results[i], values[i], type) || value_of(results[i], type) == value_of(values[i], type))
            << name_of(opcode) << name_of(type) << values[i];
      }
    }
  }
}

TEST(ElementwiseTest, ReducePrecision) {
  const std::vector<float> values = {1 + 0x1p-11, 1 + 0x3p-11, -65520, 65519, -0x1p-15, 0x1p-14};
  EXPECT_EQ((Operation{kReducePrecision, kF32, kF32, Precision{5, 10}}.on<float>(values)),
            (std::vector<float>{1, 1 + 0x1p-9, -INFINITY, 65504, -0.0, 0x1p-14}));
  const Bits results = run({kReducePrecision, kF16, kF16, Precision{5, 1}}, {encode_float(-1.3, kF16), 0x7c01});
  EXPECT_EQ(decode_float(results[0], kF16), -1.5);
  EXPECT_TRUE(std::isnan(decode_float(results[1], kF16)));
}

TEST(ElementwiseTest, ChainsOfBf16StayWide) {
  ScalarGraph graph;
  const Element x = {graph.input(ScalarType::kI16, 0)};
  const Element square = apply_binary(kMultiply, kBF16, x, x);
  EXPECT_EQ(operation_count(apply_binary(kAdd, kBF16, square, x).value) - operation_count(square.value), 6);
}

TEST(ElementwiseTest, NamesAnUndefinedOperation) { EXPECT_THROW(run({kSin, kS32}, {1}), Error); }

}  // namespace
}  // namespace stretto
