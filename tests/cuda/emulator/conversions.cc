// mov, cvt and cvta.
#include <algorithm>
#include <cmath>
#include <optional>

#include "cuda/emulator/warp.h"
#include "ir/float_format.h"

namespace stretto::ptx {
namespace {

bool is_real(Type type) { return type.kind == 'f' || type.kind == 'h' || type.kind == 't'; }
ElementType half_type(Type type) { return type.kind == 'h' ? ElementType::kBF16 : ElementType::kF16; }

template <typename Number>
uint64_t bits_of(Number value, Type type) {
  if (type.bits == 16) return encode_float(static_cast<double>(value), half_type(type));
  return type.bits == 32 ? to_bits(static_cast<float>(value)) : to_bits(static_cast<double>(value));
}

// Only between f32 and f64 does a NaN keep its sign and payload.
std::optional<uint64_t> converted_nan(Type to, Type from) {
  const bool is_wide = to.bits == 64 || from.bits == 64;
  const uint64_t top_bit = uint64_t{1} << (to.bits - 1);
  if (!is_real(to)) return is_wide ? top_bit : 0;
  return is_wide && to.bits > 16 ? std::nullopt : std::optional(top_bit - 1);
}

// It saturates.
uint64_t integer_of(double value, Type type) {
  const bool is_signed = type.kind == 's';
  const double half_range = static_cast<double>(uint64_t{1} << (type.bits - 1));
  if (value >= (is_signed ? half_range : 2 * half_range)) return ~uint64_t{0} >> (64 - type.bits + is_signed);
  if (!is_signed) return static_cast<uint64_t>(std::max(value, 0.0));
  return static_cast<int64_t>(std::max(value, -half_range));
}

// To nearest, with ties away from zero or to even.
uint64_t tf32_of(uint64_t bits, bool ties_away) {
  if (std::isnan(from_bits<float>(bits))) return 0x7fffe000;
  return (bits + 0xfff + (ties_away ? 1 : bits >> 13 & 1)) & 0xffffe000;
}

bool decode_cvt(Instruction& instruction) {
  if (instruction.has("sat") || instruction.has("rz") || instruction.has("rm") || instruction.has("rp")) return false;
  const Type to = instruction.types.at(0), from = instruction.types.at(1);
  if (to.kind == 't') {
    const bool ties_away = instruction.has("rna");
    return set_lanewise(instruction, [=](uint64_t a, auto...) { return tf32_of(a, ties_away); });
  }
  if (!is_real(from)) {
    const Width source(from), target(to);
    if (!is_real(to)) return set_lanewise(instruction, [=](uint64_t a, auto...) { return target(source(a)); });
    return set_lanewise(instruction, [=](uint64_t a, auto...) {
      return from.kind == 's' ? bits_of(source(a), to) : bits_of(a & source.mask, to);
    });
  }
  double (*whole)(double) = [](double value) { return value; };
  if (instruction.has("rni")) whole = std::nearbyint;
  if (instruction.has("rzi")) whole = std::trunc;
  if (instruction.has("rmi")) whole = std::floor;
  if (instruction.has("rpi")) whole = std::ceil;
  const bool flushes = instruction.has("ftz"), is_pair = instruction.operands.size() == 3;
  const auto convert = [=, nan = converted_nan(to, from)](uint64_t bits) {
    const double value = whole(flushes && from.bits == 32 ? flushed(from_bits<float>(bits)) : value_of(bits, from));
    if (std::isnan(value) && nan) return *nan;
    if (!is_real(to)) return integer_of(value, to);
    return flushes && to.bits == 32 ? to_bits(flushed(static_cast<float>(value))) : bits_of(value, to);
  };
  return set_lanewise(instruction, [=](uint64_t a, uint64_t b, auto...) {
    return is_pair ? convert(a) << 16 | convert(b) : convert(a);
  });
}

// Either side may be a list of the parts of the other.
void decode_mov(Instruction& instruction) {
  const std::vector<int>&to = instruction.operands.at(0).registers, &from = instruction.operands.at(1).registers;
  const auto offset = static_cast<uint64_t>(instruction.operands[1].offset);
  if (to.size() == 1 && from.size() == 1) {
    set_lanewise(instruction, [=](uint64_t a, auto...) { return a + offset; });
    return;
  }
  const int bits = instruction.types.at(0).bits;
  instruction.run = [=](Warp& warp, Mask lanes) {
    const Width part(bits / static_cast<int>(from.size()), false);
    for_each_lane(lanes, [&](int lane) {
      uint64_t whole = 0;
      for (size_t i = 0; i < from.size(); ++i) whole |= (warp.registers[from[i]][lane] & part.mask) << i * part.bits;
      for (size_t i = 0; i < to.size(); ++i) warp.registers[to[i]][lane] = whole >> i * bits / to.size();
    });
  };
}

}  // namespace

double value_of(uint64_t bits, Type type) {
  if (type.kind == 't') return from_bits<float>(bits & 0xffffe000);
  if (type.kind == 'h') return from_bits<float>(bits << 16);
  if (type.bits == 16) return decode_float(bits & 0xffff, ElementType::kF16);
  return type.bits == 32 ? from_bits<float>(bits) : from_bits<double>(bits);
}

bool decode_conversion(Instruction& instruction) {
  const std::string_view name = instruction.words[0];
  if (name == "cvt") return decode_cvt(instruction);
  if (name == "mov") {
    decode_mov(instruction);
    return true;
  }
  if (name != "cvta") return false;
  const uint64_t window = instruction.has("shared") ? kSharedWindow : instruction.has("local") ? kLocalWindow : 0;
  const uint64_t shift = (instruction.has("to") ? -window : window) + instruction.operands.at(1).offset;
  return set_lanewise(instruction, [=](uint64_t a, auto...) { return a + shift; });
}

}  // namespace stretto::ptx
