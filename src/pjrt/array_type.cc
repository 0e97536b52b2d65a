#include "pjrt/array_type.h"

#include <charconv>

#include "base/error.h"

namespace stretto::pjrt {

ArrayType ArrayType::with_layout(const Shape& shape, const Dims& minor_to_major) {
  ArrayType type = {shape, Dims(minor_to_major.rbegin(), minor_to_major.rend())};
  const Dims all = count_to(shape.rank());
  if (!std::is_permutation(all.begin(), all.end(), minor_to_major.begin(), minor_to_major.end())) {
    fail(ErrorCode::kInvalidArgument, "{} is not a layout of {}", type.layout_text(), to_string(shape));
  }
  return type;
}

ArrayType ArrayType::with_layout(const Shape& shape, std::string_view layout) {
  if (!layout.starts_with('{')) return row_major(shape);
  if (layout.find('(') != layout.npos) {
    fail(ErrorCode::kUnimplemented, "the layout {} is tiled or packed; Stretto's only order dimensions", layout);
  }
  Dims minor_to_major;
  const char* const end = layout.data() + layout.size();
  for (const char* separator = layout.data(); separator != end;) {
    int64_t dim = 0;
    const auto [next, error] = std::from_chars(separator + 1, end, dim);
    if (error != std::errc()) break;
    minor_to_major.push_back(dim);
    separator = next;
  }
  return with_layout(shape, minor_to_major);
}

Dims ArrayType::byte_strides() const {
  Dims strides = pick(row_major_strides(shape_in_memory().dims), inverse_permutation(major_to_minor));
  for (int64_t& stride : strides) stride *= byte_width(shape.type);
  return strides;
}

std::string ArrayType::layout_text() const {
  std::string text;
  for (size_t i = major_to_minor.size(); i-- > 0;) text += std::to_string(major_to_minor[i]) + (i > 0 ? "," : "");
  return "{" + text + "}";
}

}  // namespace stretto::pjrt
