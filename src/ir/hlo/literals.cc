#include "ir/hlo/literals.h"

#include <bit>
#include <cmath>
#include <optional>

#include "base/parse_number.h"
#include "ir/elements.h"
#include "ir/float_format.h"

namespace stretto::hlo {
namespace {

std::optional<uint64_t> parse_hex(std::string_view text) {
  return text.starts_with("0x") ? parse_number<uint64_t>(text.substr(2), 16) : std::nullopt;
}

std::optional<uint64_t> parse_float(std::string_view text, ElementType type) {
  if (text.starts_with('+')) text.remove_prefix(1);
  // By way of a double, an f32 would be rounded twice.
  if (const auto single = type == ElementType::kF32 ? parse_number<float>(text) : std::nullopt) {
    return std::bit_cast<uint32_t>(*single);
  }
  const auto value = parse_number<double>(text);
  return value ? std::optional(encode_float(*value, type)) : std::nullopt;
}

std::optional<uint64_t> parse_integer(std::string_view text, ElementType type) {
  if (type == ElementType::kPred && (text == "true" || text == "false")) return text == "true" ? 1 : 0;
  const int spare = 64 - bit_width(type);
  if (is_signed(type)) {
    const auto value = parse_number<int64_t>(text);
    return value && (*value << spare) >> spare == *value ? std::optional<uint64_t>(*value) : std::nullopt;
  }
  const auto value = parse_number<uint64_t>(text);
  return value && (*value << spare) >> spare == *value ? value : std::nullopt;
}

uint64_t mantissa_mask(const FloatFormat& format) { return (uint64_t{1} << format.mantissa_bits) - 1; }

// The (0x1) that may follow nan.
uint64_t read_payload(Scanner& scanner, uint64_t nan, ElementType type) {
  if (!scanner.accept("(")) return nan;
  Scanner start = scanner;
  const FloatFormat format = float_format(type);
  const uint64_t payload = parse_hex(scanner.numeral()).value_or(0);
  if (payload == 0 || payload > mantissa_mask(format))
    start.expected(fmt::format("a payload that a NaN of {} holds", name_of(type)));
  scanner.expect(")");
  return format.has_infinity() ? (nan & ~mantissa_mask(format)) | payload : nan;
}

void read_part(Scanner& scanner, const Literal& literal, int64_t position) {
  const ElementType type = part_type(literal.shape().type);
  Scanner start = scanner;
  const std::string_view text = scanner.numeral();
  std::optional<uint64_t> bits = parse_hex(text);
  if (!bits) bits = is_float(type) ? parse_float(text, type) : parse_integer(text, type);
  if (!bits) start.expected(fmt::format("a value of type {}", name_of(type)));
  set_element_bits(literal, position, text.ends_with("nan") ? read_payload(scanner, *bits, type) : *bits);
}

template <typename... Arguments>
std::string digits_of(Arguments... arguments) {
  char buffer[32];
  return {buffer, std::to_chars(buffer, buffer + sizeof(buffer), arguments...).ptr};
}

std::string print_nan(uint64_t bits, ElementType type) {
  const FloatFormat format = float_format(type);
  if (bits == format.nan_bits()) return "nan";
  std::string text = (bits & format.sign_bit()) != 0 ? "-nan" : "nan";
  if ((bits & ~format.sign_bit()) == format.nan_bits()) return text;
  return fmt::format("{}({:#x})", text, bits & mantissa_mask(format));
}

// The fewest digits that read back as the same bits.
std::string print_float(uint64_t bits, ElementType type) {
  const double value = decode_float(bits, type);
  if (std::isnan(value)) return print_nan(bits, type);
  if (type == ElementType::kF32) return digits_of(std::bit_cast<float>(static_cast<uint32_t>(bits)));
  constexpr double kLargeWholeNumber = 1e6;
  if (type == ElementType::kF64 || (value == std::trunc(value) && std::abs(value) < kLargeWholeNumber))
    return digits_of(value);
  for (int digits = 3;; ++digits) {
    std::string text = digits_of(value, std::chars_format::general, digits);
    if (parse_float(text, type) == bits) return text;
  }
}

std::string print_part(const Literal& literal, int64_t position, Notation notation) {
  const ElementType type = part_type(literal.shape().type);
  const uint64_t bits = element_bits(literal, position);
  if (type == ElementType::kPred) return bits != 0 ? "true" : "false";
  if (is_integer(type)) return is_signed(type) ? digits_of(literal.integer_at(position)) : digits_of(bits);
  std::string text = print_float(bits, type);
  if (notation == Notation::kHlo) return text;
  if (!std::isfinite(decode_float(bits, type))) return fmt::format("{:#x}", bits);
  return text.find('.') != std::string::npos ? text : text.insert(std::min(text.find('e'), text.size()), ".0");
}

std::string_view opener(Notation notation) { return notation == Notation::kHlo ? "{" : "["; }
std::string_view closer(Notation notation) { return notation == Notation::kHlo ? "}" : "]"; }

void print_from(std::string& text, const Literal& literal, int dim, int64_t& position, Notation notation) {
  const Shape& shape = literal.shape();
  if (dim < shape.rank()) {
    text += opener(notation);
    for (int64_t i = 0; i < shape.dims[dim]; ++i) {
      if (i > 0) text += ", ";
      print_from(text, literal, dim + 1, position, notation);
    }
    text += closer(notation);
  } else if (is_complex(shape.type)) {
    text +=
        fmt::format("({}, {})", print_part(literal, position, notation), print_part(literal, position + 1, notation));
    position += 2;
  } else {
    text += print_part(literal, position++, notation);
  }
}

void read_from(Scanner& scanner, const Literal& literal, int dim, int64_t& position, Notation notation) {
  if (dim == literal.shape().rank()) return read_element(scanner, literal, position++);
  const int64_t count = literal.shape().dims[dim];
  scanner.expect(opener(notation));
  for (int64_t i = 0; i < count; ++i) {
    if (i > 0 && !scanner.accept(",")) scanner.expected(fmt::format("',' and {} more in dimension {}", count - i, dim));
    read_from(scanner, literal, dim + 1, position, notation);
  }
  if (!scanner.accept(closer(notation))) {
    scanner.expected(fmt::format("'{}' after the {} of dimension {}", closer(notation), count, dim));
  }
}

}  // namespace

std::string print_literal(const Literal& literal, Notation notation) {
  std::string text;
  int64_t position = 0;
  print_from(text, literal, 0, position, notation);
  return text;
}

void read_element(Scanner& scanner, const Literal& literal, int64_t position) {
  if (!is_complex(literal.shape().type)) return read_part(scanner, literal, position);
  scanner.expect("(");
  read_part(scanner, literal, 2 * position);
  scanner.expect(",");
  read_part(scanner, literal, 2 * position + 1);
  scanner.expect(")");
}

Literal read_literal(Scanner& scanner, const Shape& shape, Notation notation) {
  if (kind_of(shape.type) == TypeKind::kOther)
    scanner.reject(fmt::format("a {} cannot be a constant", name_of(shape.type)));
  // Checked first, so that a short text cannot claim much memory.
  if (shape.elements() > scanner.remaining()) scanner.expected(fmt::format("{} values", shape.elements()));
  Literal literal(shape);
  int64_t position = 0;
  read_from(scanner, literal, 0, position, notation);
  return literal;
}

}  // namespace stretto::hlo
