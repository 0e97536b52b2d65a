#include "ir/hlo/shapes.h"

#include "ir/shape_inference.h"

namespace stretto::hlo {
namespace {

// A brace after a shape may also open a computation.
bool at_layout(Scanner scanner) {
  if (!scanner.accept("{")) return false;
  const char next = scanner.peek();
  return is_digit(next) || next == ':' || next == '}';
}

Dims read_layout(Scanner& scanner, int64_t rank) {
  if (!at_layout(scanner)) return {};
  Scanner inside = scanner;
  inside.expect("{");
  Dims layout;
  while (is_digit(inside.peek())) {
    layout.push_back(inside.integer());
    inside.accept(",");
  }
  const Dims dims = count_to(rank);
  if (!std::is_permutation(layout.begin(), layout.end(), dims.begin(), dims.end())) {
    scanner.expected(fmt::format("a layout that lists each of {} dimensions once", rank));
  }
  if (inside.accept("}")) {
    scanner = inside;
  } else {
    scanner.skip_value();  // tiles and memory spaces
  }
  return std::is_sorted(layout.rbegin(), layout.rend()) ? Dims{} : layout;
}

Shape read_leaf(Scanner& scanner) {
  Scanner start = scanner;
  const auto type = element_type_named(scanner.word("a shape"));
  if (!type || type == ElementType::kTuple) start.expected("an element type, such as f32");
  Shape shape{*type};
  scanner.list("[", "]", [&] {
    if (scanner.peek() == '<' || scanner.peek() == '?') {
      scanner.reject("dynamic dimensions are not supported", ErrorCode::kUnimplemented);
    }
    shape.dims.push_back(scanner.integer());
  });
  try {
    check_shape(shape);
  } catch (const Error& error) {
    start.reject(error.what(), error.code());
  }
  return shape;
}

Shape read_nested(Scanner& scanner, std::vector<Dims>& layouts, int depth) {
  scanner.check(limits::kValueDepth, depth);
  Shape shape;
  if (scanner.peek() == '(') {
    scanner.list("(", ")", [&] { shape.parts.push_back(read_nested(scanner, layouts, depth + 1)); });
  } else {
    shape = read_leaf(scanner);
    layouts.push_back(read_layout(scanner, shape.rank()));
  }
  return shape;
}

}  // namespace

bool at_shape(Scanner scanner) {
  return scanner.peek() == '(' || (!scanner.numeral().empty() && scanner.peek() == '[');
}

WrittenShape read_shape(Scanner& scanner) {
  WrittenShape written;
  written.shape = read_nested(scanner, written.layouts, 0);
  return written;
}

std::vector<Shape> leaves_of(const Shape& shape) {
  if (!shape.is_tuple()) return {shape};
  std::vector<Shape> leaves;
  for (const Shape& part : shape.parts) leaves = joined(std::move(leaves), leaves_of(part));
  return leaves;
}

int64_t leaf_count(const Shape& shape) {
  int64_t count = shape.is_tuple() ? 0 : 1;
  for (const Shape& part : shape.parts) count += leaf_count(part);
  return count;
}

bool is_flat(const Shape& shape) { return std::ranges::none_of(shape.parts, &Shape::is_tuple); }

LeafRange find_part(const Shape& shape, const Dims& path, bool is_known_flat) {
  const Shape* reached = &shape;
  int64_t count = 0;
  for (int64_t index : path) {
    if (index < 0 || index >= std::ssize(reached->parts)) {
      fail(ErrorCode::kInvalidArgument, "{} has no element {}", to_string(*reached), index);
    }
    if (is_known_flat) count = index;
    for (int64_t i = 0; i < index && !is_known_flat; ++i) count += leaf_count(reached->parts[i]);
    reached = &reached->parts[index];
  }
  return {count, leaf_count(*reached)};
}

}  // namespace stretto::hlo
