#include "random/arrays.h"

#include <cmath>
#include <limits>

#include "ir/elements.h"

namespace stretto::random {
namespace {

using enum ElementType;

struct WeightedType {
  ElementType type;
  int weight;
};

// clang-format off
constexpr WeightedType kTypes[] = {
    {kF32, 200}, {kF64, 40}, {kBF16, 40}, {kF16, 20}, {kC64, 12}, {kC128, 4}, {kPred, 20},
    {kS32, 50}, {kU32, 20}, {kS64, 12}, {kU64, 8}, {kS16, 6}, {kU16, 6}, {kS8, 12}, {kU8, 12},
    {kS4, 2}, {kU4, 2}, {kS2, 1}, {kU2, 1},
    {kF8E4M3FN, 3}, {kF8E5M2, 3}, {kF8E3M4, 1}, {kF8E4M3, 1}, {kF8E4M3FNUZ, 1}, {kF8E4M3B11FNUZ, 1},
    {kF8E5M2FNUZ, 1}, {kF8E8M0FNU, 1}, {kF4E2M1FN, 1}};

constexpr int64_t kEdgyExtents[] = {1, 2, 3, 3, 4, 5, 7, 8, 9, 15, 16, 17, 24, 31, 32, 33, 48, 63, 64, 65, 100, 127,
    128, 129, 255, 256, 257, 300, 511, 512, 513, 1000, 1024, 1025, 2049, 4096, 4099};
// clang-format on

void fill_floats(Random& random, const Literal& literal, double scale) {
  const int64_t style = random.below(10);
  for (int64_t i = 0, count = part_count(literal.shape()); i < count; ++i) {
    // Full mantissas show the order of a sum; few distinct values make ties and zeros.
    double value = style == 0 ? static_cast<double>(random.between(-4, 4)) / 2 : random.uniform(-2, 2);
    if (style == 1) value = std::ldexp(value, static_cast<int>(random.between(-8, 4)));
    // Each stays finite in its type, or as a convolution's weight it would be outside the promise.
    if (literal.shape().type == kF8E8M0FNU) value = value == 0 ? 1 : std::abs(value);
    if (bit_width(literal.shape().type) <= 8) value = std::clamp(value, -15.0, 15.0);
    set_element_value(literal, i, value * scale);
  }
}

void fill_integers(Random& random, const Literal& literal, int64_t index_limit) {
  const bool uses_all_bits = index_limit == 0 && random.percent(30);
  int64_t low = 0;
  int64_t high = index_limit - 1;
  if (index_limit == 0) {
    high = random.one_of({3, 9, 40, 1000});
    low = is_signed(literal.shape().type) ? -high : 0;
  } else if (random.percent(35)) {
    low -= 2;
    high += 2;
  }
  for (int64_t i = 0, count = part_count(literal.shape()); i < count; ++i) {
    set_element_bits(literal, i, uses_all_bits ? random.bits() : random.between(low, high));
  }
}

void add_special_value(Random& random, const Literal& literal) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const ElementType type = literal.shape().type;
  const int64_t position = random.below(part_count(literal.shape()));
  if (is_inexact(type)) {
    set_element_value(
        literal, position,
        random.one_of({std::nan(""), std::nan(""), kInfinity, -kInfinity, -0.0, 0.0, 1e-40, 3e38, -1e10}));
  } else {
    const uint64_t top_bit = uint64_t{1} << (bit_width(type) - 1);
    set_element_bits(literal, position, random.one_of<uint64_t>({0, ~uint64_t{0}, top_bit, top_bit - 1, 1ULL << 32}));
  }
}

}  // namespace

ElementType random_type(Random& random) { return random.weighted(kTypes).type; }

int64_t random_extent(Random& random, int64_t most) {
  if (most <= 1 || random.percent(20)) return random.between(1, most);
  const int64_t fitting = std::upper_bound(std::begin(kEdgyExtents), std::end(kEdgyExtents), most) - kEdgyExtents;
  return kEdgyExtents[random.below(fitting)];
}

Dims random_dims(Random& random, int64_t rank, int64_t elements) {
  Dims dims;
  for (int64_t left = rank; left > 0; --left) {
    // Leave the dimensions to come some room, and have the last use most of what remains.
    const auto share = static_cast<int64_t>(std::pow(elements, left == 1 ? 1 : 1.3 / static_cast<double>(left)));
    int64_t extent = random_extent(random, share);
    for (int tries = 0; left == 1 && extent < share / 3 && tries < 8; ++tries) extent = random_extent(random, share);
    dims.push_back(extent);
    elements /= extent;
  }
  return random.shuffled(dims);
}

Literal random_literal(Random& random, const Shape& shape, const Contents& contents) {
  Literal literal(shape);
  if (shape.bytes() == 0) return literal;
  if (is_inexact(shape.type)) {
    fill_floats(random, literal, contents.scale);
  } else {
    fill_integers(random, literal, contents.index_limit);
  }
  if (contents.may_be_special && random.percent(shape.elements() > 2 ? 50 : 10)) {
    const int64_t count = random.between(1, std::min<int64_t>(shape.elements() / 8, 5));
    for (int64_t i = 0; i < count; ++i) add_special_value(random, literal);
  }
  return literal;
}

}  // namespace stretto::random
