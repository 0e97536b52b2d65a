#include "cli/npy.h"

#include "base/error.h"
#include "base/files.h"
#include "ir/builder.h"
#include "ir/elements.h"
#include "reference/interpreter.h"

namespace stretto::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kLengthOffset = kMagic.size() + 2;  // after the version
constexpr int64_t kHeaderAlignment = 64;

// NumPy's code for the type, without the byte order.
std::string type_code(ElementType type) {
  char kind = 'V';
  if (type == ElementType::kPred) kind = 'b';
  if (is_integer(type) && bit_width(type) >= 8) kind = is_signed(type) ? 'i' : 'u';
  if (is_float(type) && bit_width(type) >= 16 && type != ElementType::kBF16) kind = 'f';
  if (is_complex(type)) kind = 'c';
  return fmt::format("{}{}", kind, byte_width(type));
}

// As Python writes a tuple.
std::string tuple_text(const Dims& dims) {
  std::string text;
  for (int64_t dim : dims) text += fmt::format("{}{}", text.empty() ? "" : ", ", dim);
  return fmt::format("({}{})", text, dims.size() == 1 ? "," : "");
}

// Splits the header from `contents`, or gives nothing if it is not a .npy file.
std::string_view take_header(std::string_view& contents) {
  if (!contents.starts_with(kMagic) || contents.size() < kLengthOffset + sizeof(uint32_t)) return {};
  const size_t length_bytes = contents[kMagic.size()] == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
  uint32_t length = 0;
  std::memcpy(&length, contents.data() + kLengthOffset, length_bytes);
  const std::string_view header = contents.substr(kLengthOffset + length_bytes, length);
  contents.remove_prefix(kLengthOffset + length_bytes + header.size());
  return header;
}

// What follows 'key': in the header, up to `end`, without spaces or anything unprintable.
std::string header_value(std::string_view header, std::string_view key, char end) {
  const std::string label = fmt::format("'{}':", key);
  const size_t start = header.find(label);
  if (start == std::string_view::npos) return "";
  header.remove_prefix(start + label.size());
  std::string value(header.substr(0, header.find(end)));
  std::erase_if(value, [](char c) { return c <= ' ' || c > '~' || c == '\'' || c == '('; });
  return value.ends_with(',') ? value.substr(0, value.size() - 1) : value;
}

void swap_bytes(const Literal& array) {
  const int width = byte_width(part_type(array.shape().type));
  for (int64_t at = 0; at < array.shape().bytes(); at += width)
    std::reverse(array.data() + at, array.data() + at + width);
}

Literal from_column_major(const Literal& array) {
  const Shape& shape = array.shape();
  Dims order = count_to(shape.rank());
  std::reverse(order.begin(), order.end());
  Computation computation;
  Builder builder(computation);
  computation.results = {
      builder.transpose(builder.constant(array.reshaped({shape.type, pick(shape.dims, order)})), order)};
  return interpret(computation, {})[0];
}

// NumPy allows any bits beyond a narrow type's width, and any non-zero byte for true.
void clear_spare_bits(const Literal& array) {
  const bool is_pred = array.shape().type == ElementType::kPred;
  for (int64_t i = 0; i < array.shape().elements(); ++i) {
    const uint64_t bits = element_bits(array, i);
    set_element_bits(array, i, is_pred ? std::min<uint64_t>(bits, 1) : bits);
  }
}

}  // namespace

Literal read_npy(const std::string& path, const Shape& shape) {
  const std::string contents = read_file(path, {shape.bytes() + limits::kFileBytes.most, "bytes in the array's file"});
  std::string_view data = contents;
  const std::string_view header = take_header(data);
  const std::string type = header_value(header, "descr", ',');
  if (type.empty()) fail(ErrorCode::kInvalidArgument, "{}: expected a .npy file, as numpy.save writes", path);
  const std::string dims = header_value(header, "shape", ')');
  const std::string code = type_code(shape.type);
  // ml_dtypes gives one of its 8-bit floats the kind f.
  const bool has_type = type.substr(1) == code || (shape.type == ElementType::kF8E5M2 && type.substr(1) == "f1");
  if (!has_type || dims != header_value("'shape':" + tuple_text(shape.dims), "shape", ')')) {
    fail(ErrorCode::kInvalidArgument,
         "{}: expected {}, which is dtype {} and shape {}, but it holds dtype {} and shape ({})", path,
         to_string(shape), code, tuple_text(shape.dims), type.substr(1), dims);
  }
  if (std::ssize(data) != shape.bytes()) {
    fail(ErrorCode::kInvalidArgument, "{}: expected {} bytes of data, but it holds {}", path, shape.bytes(),
         data.size());
  }
  const Literal array(shape, data.data());
  if (type[0] == '>') swap_bytes(array);
  if (bit_width(shape.type) < 8) clear_spare_bits(array);
  return header_value(header, "fortran_order", ',') == "True" ? from_column_major(array) : array;
}

void write_npy(const std::string& path, const Literal& array) {
  const Shape& shape = array.shape();
  std::string header = fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': {}}}", type_code(shape.type),
                                   tuple_text(shape.dims));
  constexpr int64_t kPrefix = kLengthOffset + sizeof(uint16_t);
  header.resize(round_up(kPrefix + std::ssize(header) + 1, kHeaderAlignment) - kPrefix, ' ');
  header.back() = '\n';
  std::string contents(kMagic);
  contents += {1, 0, static_cast<char>(header.size() & 0xff), static_cast<char>(header.size() >> 8)};
  write_file(path, contents.append(header).append(reinterpret_cast<const char*>(array.data()), shape.bytes()));
}

}  // namespace stretto::cli
