// Arithmetic, logic and comparisons.
#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "cuda/emulator/warp.h"

namespace stretto::ptx {
namespace {

// Its arguments are a, b, c and d.
#define STRETTO_LANES(expression)                                                                         \
  set_lanewise(instruction,                                                                               \
               [=]([[maybe_unused]] uint64_t a, [[maybe_unused]] uint64_t b, [[maybe_unused]] uint64_t c, \
                   [[maybe_unused]] uint64_t d) -> uint64_t { return expression; })

uint64_t low_bits(uint64_t count) { return count >= 64 ? ~uint64_t{0} : (uint64_t{1} << count) - 1; }

uint64_t permute(uint64_t bytes, uint64_t selectors) {
  uint64_t result = 0;
  for (int i = 0; i < 4; ++i, selectors >>= 4) {
    const uint64_t byte = bytes >> 8 * (selectors & 7) & 0xff;
    result |= ((selectors & 8) != 0 ? (byte >> 7) * 0xff : byte) << 8 * i;
  }
  return result;
}

uint64_t extract_field(Width width, uint64_t value, int position, int length) {
  if (length == 0) return 0;
  const auto shifted = static_cast<uint64_t>(width.exact(value) >> std::min(position, 127));
  return Width(std::min(length, 64), width.sign != 0)(shifted);
}

uint64_t insert_field(uint64_t field, uint64_t base, int position, int length) {
  if (position >= 64) return base;
  const uint64_t mask = low_bits(length) << position;
  return (base & ~mask) | (field << position & mask);
}

bool decode_bitwise(Instruction& instruction, std::string_view name, Type type) {
  const Width width(type);
  const auto count = [](uint64_t value) { return static_cast<uint32_t>(value); };
  const auto pair = [](uint64_t low, uint64_t high) { return high << 32 | (low & 0xffffffff); };
  if (name == "and") return STRETTO_LANES(a & b);
  if (name == "or") return STRETTO_LANES(a | b);
  if (name == "xor") return STRETTO_LANES(a ^ b);
  if (name == "not") return STRETTO_LANES(~a);
  if (name == "selp") return STRETTO_LANES((c & 1) != 0 ? a : b);
  if (name == "shl") return STRETTO_LANES(count(b) >= 64 ? 0 : a << count(b));
  if (name == "shr" && type.kind == 's') return STRETTO_LANES(width(a) >> std::min(count(b), 63U));
  if (name == "shr") return STRETTO_LANES(count(b) >= 64 ? 0 : (a & width.mask) >> count(b));
  if (name == "popc") return STRETTO_LANES(std::popcount<uint64_t>(width(a)));
  if (name == "clz") return STRETTO_LANES(width.bits - std::bit_width<uint64_t>(width(a)));
  if (name == "bfe") return STRETTO_LANES(extract_field(width, a, b & 0xff, c & 0xff));
  if (name == "bfi") return STRETTO_LANES(insert_field(a, b, c & 0xff, d & 0xff));
  if (name == "prmt" && instruction.words.size() == 2) return STRETTO_LANES(permute(pair(a, b), c));
  if (name != "shf") return false;
  const bool wraps = instruction.has("wrap"), is_left = instruction.has("l");
  const auto shift = [=](uint64_t value) { return wraps ? count(value) & 31 : std::min(count(value), 32U); };
  return STRETTO_LANES(is_left ? pair(a, b) << shift(c) >> 32 : pair(a, b) >> shift(c));
}

bool decode_integer(Instruction& instruction, std::string_view name, Type type) {
  if (instruction.has("sat") || instruction.has("cc") || instruction.has("relu")) return false;
  const Width width(type);
  const bool adds = name == "mad";
  if (name == "add") return STRETTO_LANES(a + b);
  if (name == "sub") return STRETTO_LANES(a - b);
  if (name == "neg") fail(ErrorCode::kInvalidArgument, "NVIDIA's assembler may get '{}' wrong", instruction.text);
  if (name == "abs") return STRETTO_LANES(width(a) < 0 ? -a : a);
  if (name == "min") return STRETTO_LANES(width.rank(a) < width.rank(b) ? a : b);
  if (name == "max") return STRETTO_LANES(width.rank(a) > width.rank(b) ? a : b);
  if (name == "div") return STRETTO_LANES(width(b) == 0 ? -1 : width.exact(a) / width.exact(b));
  if (name == "rem") return STRETTO_LANES(width(b) == 0 ? -1 : width.exact(a) % width.exact(b));
  if (name != "mul" && !adds) return false;
  if (!instruction.has("hi")) return STRETTO_LANES(static_cast<uint64_t>(width(a)) * width(b) + (adds ? c : 0));
  if (type.bits < 64) return STRETTO_LANES((static_cast<uint64_t>(width(a)) * width(b) >> width.bits) + (adds ? c : 0));
  return STRETTO_LANES((static_cast<unsigned __int128>(width.exact(a)) * width.exact(b) >> width.bits) +
                       (adds ? c : 0));
}

// A NaN gives way to a number unless `keeps_nan`, and -0 is below +0.
template <typename T>
T extreme(T a, T b, bool is_maximum, bool keeps_nan) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == keeps_nan ? a : b;
  return (a == b ? std::signbit(a) : a < b) == is_maximum ? b : a;
}

template <typename T>
bool decode_real(Instruction& instruction, std::string_view name) {
  const bool flushes = instruction.has("ftz"), is_maximum = name == "max", keeps_nan = instruction.has("NaN");
  const auto mode = [kept = subnormal_bits_to_keep(flushes)](T value) -> T {
    if constexpr (sizeof(T) == 4) return flushed(value, kept);
    return value;
  };
  const auto in = [=](uint64_t bits) { return mode(from_bits<T>(bits)); };
  if (name == "copysign") return STRETTO_LANES(to_bits(std::copysign(in(b), in(a))));
  // A GPU's arithmetic has one f32 NaN, with every bit of its payload set.
  const auto out = [=](T value) -> uint64_t {
    return sizeof(T) == 4 && std::isnan(value) ? INT32_MAX : to_bits(mode(value));
  };
  // These are arithmetic too, and do not set a NaN's sign.
  if (name == "neg") return STRETTO_LANES(out(std::isnan(in(a)) ? in(a) : -in(a)));
  if (name == "abs") return STRETTO_LANES(out(std::isnan(in(a)) ? in(a) : std::abs(in(a))));
  if (name == "min" || name == "max") return STRETTO_LANES(out(extreme(in(a), in(b), is_maximum, keeps_nan)));
  if (!instruction.has("rn") || instruction.has("sat")) {
    fail(ErrorCode::kInvalidArgument, "'{}' is approximate, or may be contracted: it needs .rn", instruction.text);
  }
  if (name == "add") return STRETTO_LANES(out(in(a) + in(b)));
  if (name == "sub") return STRETTO_LANES(out(in(a)-in(b)));
  if (name == "mul") return STRETTO_LANES(out(in(a)*in(b)));
  if (name == "div") return STRETTO_LANES(out(in(a) / in(b)));
  if (name == "rcp") return STRETTO_LANES(out(1 / in(a)));
  if (name == "sqrt") return STRETTO_LANES(out(std::sqrt(in(a))));
  if (name == "fma") return STRETTO_LANES(out(std::fma(in(a), in(b), in(c))));
  return false;
}

enum Outcome { kBelow = 1, kEqual = 2, kAbove = 4, kUnordered = 8 };

template <typename T>
int outcome_of(T a, T b) {
  const int ordered = (a < b) * kBelow | (a == b) * kEqual | (a > b) * kAbove;
  return ordered == 0 ? kUnordered : ordered;
}

bool decode_comparison(Instruction& instruction, Type type) {
  static const std::map<std::string_view, int> kTests = {
      {"eq", kEqual},          {"ne", kBelow | kAbove}, {"lt", kBelow},      {"lo", kBelow},
      {"le", kBelow | kEqual}, {"ls", kBelow | kEqual}, {"gt", kAbove},      {"hi", kAbove},
      {"ge", kAbove | kEqual}, {"hs", kAbove | kEqual}, {"nan", kUnordered}, {"num", kBelow | kEqual | kAbove}};
  if (instruction.operands.size() != 3 || instruction.operands[0].registers.size() != 1) return false;
  const std::string_view word = instruction.words[1];
  const int test = word.ends_with('u') ? kTests.at(word.substr(0, 2)) | kUnordered : kTests.at(word);
  if (type.kind == 'f' && type.bits == 32) {
    const auto in = [kept = subnormal_bits_to_keep(instruction.has("ftz"))](uint64_t bits) {
      return flushed(from_bits<float>(bits), kept);
    };
    return STRETTO_LANES((outcome_of(in(a), in(b)) & test) != 0);
  }
  // It would flush f16's subnormals, which are always kept.
  if (instruction.has("ftz")) return false;
  if (type.kind == 'f' || type.kind == 'h')
    return STRETTO_LANES((outcome_of(value_of(a, type), value_of(b, type)) & test) != 0);
  const Width width(type);
  return STRETTO_LANES((outcome_of(width.rank(a), width.rank(b)) & test) != 0);
}

#undef STRETTO_LANES

}  // namespace

bool decode_arithmetic(Instruction& instruction) {
  if (instruction.types.size() != 1 || instruction.words.back().ends_with("x2")) return false;
  const std::string_view name = instruction.words[0];
  const Type type = instruction.types[0];
  if (name == "setp") return decode_comparison(instruction, type);
  if (decode_bitwise(instruction, name, type)) return true;
  if (type.kind == 's' || type.kind == 'u') return decode_integer(instruction, name, type);
  if (type.kind != 'f' || type.bits < 32) return false;
  return type.bits == 32 ? decode_real<float>(instruction, name) : decode_real<double>(instruction, name);
}

}  // namespace stretto::ptx
