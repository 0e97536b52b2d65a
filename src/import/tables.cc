#include "import/tables.h"

#include <limits>

#include "base/error.h"
#include "base/input_limits.h"
#include "ir/graph_budget.h"
#include "ir/shape_inference.h"

namespace stretto::bytecode {
namespace {

constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();

enum VhloType : uint8_t {
  kComplex = 1,
  kTensor = 20,
  kTensorWithEncoding = 21,
  kToken = 22,
  kTuple = 23,
  kQuantized = 24,
  kUnrankedTensor = 25,
  kQuantizedPerAxis = 30,
  kNone = 33,
  kTensorFloat32 = 34,
  kF6E2M3FN = 38,
  kF6E3M2FN = 39,
  kBuffer = 41,
  kFuture = 42,
};

// Code 9 is MLIR's index type.
constexpr std::pair<uint64_t, ElementType> kVhloElementTypes[] = {
    {0, ElementType::kPred},        {2, ElementType::kBF16},        {3, ElementType::kF16},
    {4, ElementType::kF32},         {5, ElementType::kF64},         {6, ElementType::kF8E4M3FN},
    {7, ElementType::kF8E5M2},      {9, ElementType::kS64},         {10, ElementType::kS4},
    {11, ElementType::kS8},         {12, ElementType::kS16},        {13, ElementType::kS32},
    {14, ElementType::kS64},        {15, ElementType::kU4},         {16, ElementType::kU8},
    {17, ElementType::kU16},        {18, ElementType::kU32},        {19, ElementType::kU64},
    {27, ElementType::kF8E4M3FNUZ}, {28, ElementType::kF8E5M2FNUZ}, {29, ElementType::kF8E4M3B11FNUZ},
    {31, ElementType::kS2},         {32, ElementType::kU2},         {35, ElementType::kF8E4M3},
    {36, ElementType::kF8E3M4},     {37, ElementType::kF4E2M1FN},   {40, ElementType::kF8E8M0FNU},
};

[[noreturn]] void fail_unsupported(std::string_view types) {
  fail(ErrorCode::kUnimplemented, "{} are not supported", types);
}

Type element_type(ElementType element) { return {Type::Kind::kElement, element}; }
Type value_type(Shape shape) { return {.kind = Type::Kind::kValue, .arrays = {std::move(shape)}}; }

// Only integers matter, as the types of the module's own attributes.
Type decode_builtin_type(Cursor cursor) {
  constexpr uint64_t kInteger = 0;
  constexpr uint64_t kUnsigned = 2;
  if (cursor.varint() != kInteger) return {};
  const uint64_t width_and_sign = cursor.varint();
  const uint64_t width = width_and_sign >> 2;
  if (width == 1) return element_type(ElementType::kPred);
  if (width != 8 && width != 16 && width != 32 && width != 64) return {};
  return element_type(integer_type(static_cast<int>(width), (width_and_sign & 3) != kUnsigned));
}

}  // namespace

ElementType Type::as_element() const {
  if (kind != Kind::kElement) fail_damaged("expected an element type");
  return element;
}

const Shape& Type::as_array() const {
  if (arrays.size() != 1 || arrays[0].is_token()) fail_damaged("expected a tensor type");
  return arrays[0];
}

size_t Type::offset_of(int64_t part) const {
  entry_of(parts, part, "tuple element");
  size_t offset = 0;
  for (int64_t i = 0; i < part; ++i) offset += parts[i]->arrays.size();
  return offset;
}

const Type& Tables::type(uint64_t index, int depth) {
  const Entry& entry = entry_of(types, index, "type");
  decoded_types_.resize(types.size());
  if (decoded_types_[index] != nullptr) return *decoded_types_[index];
  limits::kValueDepth.check(depth);
  const Cursor cursor(entry.bytes, "a type");
  Type decoded;
  if (entry.dialect == Dialect::kVhlo) decoded = decode_vhlo_type(cursor, depth + 1);
  if (entry.dialect == Dialect::kBuiltin) decoded = decode_builtin_type(cursor);
  decoded_types_[index] = std::make_unique<Type>(std::move(decoded));
  return *decoded_types_[index];
}

Type Tables::decode_vhlo_type(Cursor cursor, int depth) {
  const uint64_t code = cursor.varint();
  for (const auto& [known, element] : kVhloElementTypes) {
    if (known == code) return element_type(element);
  }
  switch (code) {
    case kComplex: {
      const ElementType part = type(cursor.varint(), depth).as_element();
      if (part != ElementType::kF32 && part != ElementType::kF64) {
        fail_unsupported(fmt::format("complex numbers of {}", name_of(part)));
      }
      return element_type(complex_type(part));
    }
    case kTensorWithEncoding:
      cursor.varint();
      return decode_tensor(cursor, depth);
    case kTensor:
    case kBuffer:
      return decode_tensor(cursor, depth);
    case kToken:
      return value_type(Shape::token());
    case kTuple:
    case kFuture:  // stands for its values, since only scheduling makes anything asynchronous
      return decode_tuple(cursor, depth);
    case kNone:
      return {Type::Kind::kNone};
    case kTensorFloat32:
      return {Type::Kind::kTensorFloat32};
    case kQuantized:
    case kQuantizedPerAxis:
      fail_unsupported("quantized types");
    case kUnrankedTensor:
      fail_unsupported("tensors of unknown rank");
    case kF6E2M3FN:
    case kF6E3M2FN:
      fail_unsupported("6-bit floats");
    default:
      fail_unsupported(fmt::format("types with the VHLO code {}", code));
  }
}

Type Tables::decode_tensor(Cursor& cursor, int depth) {
  Dims dims = cursor.signed_varints();
  Shape shape{type(cursor.varint(), depth).as_element(), std::move(dims)};
  if (contains(shape.dims, kDynamic)) fail_unsupported("shapes that are not known at compile time");
  check_shape(shape);
  return value_type(std::move(shape));
}

Type Tables::decode_tuple(Cursor& cursor, int depth) {
  Type tuple{Type::Kind::kValue};
  for (size_t count = cursor.count(); count > 0; --count) {
    const Type& part = *tuple.parts.emplace_back(&type(cursor.varint(), depth));
    GraphBudget::spend(Shape{.parts = part.arrays});
    tuple.arrays = joined(std::move(tuple.arrays), part.arrays);
  }
  return tuple;
}

}  // namespace stretto::bytecode
