#include "ir/hlo/foreign_attributes.h"

#include <cctype>

#include "ir/graph_budget.h"
#include "ir/hlo/literals.h"
#include "ir/shape_inference.h"

namespace stretto::hlo {
namespace {

using Kind = ForeignAttribute::Kind;

std::string print_type(ElementType type) {
  if (is_complex(type)) return fmt::format("complex<{}>", name_of(part_type(type)));
  if (is_float(type)) return std::string(name_of(type));
  return fmt::format("{}i{}", is_unsigned(type) ? "u" : "", bit_width(type));
}

ElementType read_type(Scanner& scanner) {
  if (scanner.accept("complex<")) {
    const bool is_single = scanner.accept("f32>");
    if (!is_single) scanner.expect("f64>");
    return is_single ? ElementType::kC64 : ElementType::kC128;
  }
  Scanner start = scanner;
  std::string name(scanner.word("a type"));
  if (name == "i1") return ElementType::kPred;
  for (char& c : name) c = static_cast<char>(std::tolower(c));
  if (name.starts_with("ui") || name.starts_with("si")) name.erase(1, 1);
  if (name.starts_with('i')) name[0] = 's';
  const auto type = element_type_named(name);
  if (!type || kind_of(*type) == TypeKind::kOther) start.expected("a type, such as i32 or f32");
  return *type;
}

// Bytes that need it are escaped as two hexadecimal digits.
std::string print_string(std::string_view text) {
  std::string result = "\"";
  for (char c : text) {
    const bool is_plain = c >= ' ' && c <= '~' && c != '"' && c != '\\';
    result += is_plain ? std::string(1, c) : fmt::format("\\{:02X}", static_cast<unsigned char>(c));
  }
  return result + '"';
}

std::string read_string(Scanner& scanner) {
  const std::string_view raw = scanner.raw_quoted();
  const auto is_hex = [&](size_t i) {
    return i < raw.size() && std::isxdigit(static_cast<unsigned char>(raw[i])) != 0;
  };
  std::string text;
  for (size_t i = 0; i < raw.size(); ++i) {
    if (raw[i] != '\\') {
      text += raw[i];
    } else if (is_hex(i + 1) && is_hex(i + 2)) {
      text += static_cast<char>(std::stoi(std::string(raw.substr(i + 1, 2)), nullptr, 16));
      i += 2;
    } else {
      text += unescaped(raw[++i]);
    }
  }
  return text;
}

std::string print_numbers(const Literal& numbers) {
  const Shape& shape = numbers.shape();
  std::string values = print_literal(numbers, Notation::kMlir);
  if (shape == Shape{ElementType::kPred}) return values;
  if (shape.rank() == 0 && !is_complex(shape.type)) return values + " : " + print_type(shape.type);
  std::string dims;
  for (int64_t dim : shape.dims) dims += fmt::format("{}x", dim);
  return fmt::format("dense<{}> : tensor<{}{}>", values, dims, print_type(shape.type));
}

// After `array<`: i64: 1, 2>
Literal read_array(Scanner& scanner) {
  const ElementType type = read_type(scanner);
  std::string bytes;
  while (scanner.accept(bytes.empty() ? ":" : ",")) {
    const Literal element = read_literal(scanner, {type});
    bytes.append(reinterpret_cast<const char*>(element.data()), byte_width(type));
  }
  scanner.expect(">");
  return {{type, {std::ssize(bytes) / byte_width(type)}}, bytes.data()};
}

// After `dense<`: [1, 2]> : tensor<2xi32>
Literal read_dense(Scanner& scanner) {
  Scanner values = scanner;
  scanner.skip_past('>');
  scanner.expect(":");
  scanner.expect("tensor<");
  Shape shape;
  while (is_digit(scanner.peek())) {
    shape.dims.push_back(scanner.integer());
    scanner.expect("x");
  }
  shape.type = read_type(scanner);
  scanner.expect(">");
  check_shape(shape);
  if (values.peek() == '[') return read_literal(values, shape, Notation::kMlir);
  // MLIR writes one value for an array that is full of it.
  return shape.elements() == 0 ? Literal(shape) : repeated(read_literal(values, {shape.type}), shape);
}

Literal read_numbers(Scanner& scanner) {
  if (scanner.accept("array<")) return read_array(scanner);
  if (scanner.accept("dense<")) return read_dense(scanner);
  Scanner value = scanner;
  const std::string_view text = scanner.numeral();
  ElementType type = text.find('.') == std::string_view::npos ? ElementType::kS64 : ElementType::kF64;
  if (text == "true" || text == "false") type = ElementType::kPred;
  if (scanner.accept(":")) type = read_type(scanner);
  return read_literal(value, {type});
}

std::string print_value(const ForeignAttribute& attribute) {
  if (attribute.kind == Kind::kString) return print_string(attribute.text);
  return attribute.kind == Kind::kNumbers ? print_numbers(attribute.numbers)
                                          : print_foreign_attributes(attribute.entries);
}

}  // namespace

std::string print_foreign_attributes(const std::vector<ForeignAttribute>& attributes) {
  std::string text;
  for (const ForeignAttribute& attribute : attributes) {
    const std::string& name = attribute.name;
    const bool is_word = is_word_start(name[0]) && std::all_of(name.begin(), name.end(), is_word_character);
    text +=
        fmt::format("{}{} = {}", text.empty() ? "" : ", ", is_word ? name : print_string(name), print_value(attribute));
  }
  return "{" + text + "}";
}

std::vector<ForeignAttribute> read_foreign_attributes(Scanner& scanner, int depth) {
  scanner.check(limits::kValueDepth, depth);
  std::vector<ForeignAttribute> attributes;
  scanner.list("{", "}", [&] {
    ForeignAttribute& attribute = attributes.emplace_back();
    attribute.name = scanner.peek() == '"' ? read_string(scanner) : std::string(scanner.word("an attribute's name"));
    scanner.expect("=");
    if (scanner.peek() == '"') {
      attribute.text = read_string(scanner);
    } else if (scanner.peek() == '{') {
      attribute.kind = Kind::kDictionary;
      attribute.entries = read_foreign_attributes(scanner, depth + 1);
    } else {
      attribute.kind = Kind::kNumbers;
      attribute.numbers = read_numbers(scanner);
    }
  });
  std::sort(attributes.begin(), attributes.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  return attributes;
}

}  // namespace stretto::hlo
