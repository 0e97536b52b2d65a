#include "import/attribute.h"

#include "base/error.h"
#include "ir/graph_budget.h"

namespace stretto::bytecode {
namespace {

using Kind = Attribute::Kind;
using enum Attribute::Kind;

constexpr uint64_t kFileRangeCode = 22;
constexpr int kMaxLocationDepth = 64;

constexpr std::pair<uint64_t, Kind> kBuiltinKinds[] = {
    {0, kArray},          {1, kDictionary},
    {2, kText},           {8, kNumber},
    {10, kCallLocation},  {11, kFileLocation},
    {12, kFusedLocation}, {13, kFusedLocation},
    {14, kNamedLocation}, {kFileRangeCode, kFileLocation},
    {4, kSymbol},
};

constexpr std::pair<uint64_t, Kind> kVhloKinds[] = {
    {1, kArray},       {2, kBoolean}, {3, kEnumerator}, {4, kEnumerator},  {5, kEnumerator},  {6, kDictionary},
    {7, kEnumerator},  {8, kNumber},  {9, kNumber},     {10, kAlias},      {11, kEnumerator}, {12, kEnumerator},
    {13, kEnumerator}, {14, kText},   {15, kTensor},    {16, kEnumerator}, {17, kType},
};

Kind kind_with_code(std::span<const std::pair<uint64_t, Kind>> kinds, uint64_t code) {
  for (const auto& [known, kind] : kinds) {
    if (known == code) return kind;
  }
  return kOther;
}

Literal clear_spare_bits(Literal literal) {
  const int width = bit_width(literal.shape().type);
  if (width >= 8) return literal;
  for (uint8_t& element : literal.as<uint8_t>()) element &= (1 << width) - 1;
  return literal;
}

Literal unpack_booleans(const Shape& shape, std::string_view bytes) {
  Literal literal(shape);
  int64_t bit = 0;
  for (uint8_t& element : literal.as<uint8_t>()) {
    element = (bytes[bit / 8] >> (bit % 8)) & 1;
    ++bit;
  }
  return literal;
}

Literal read_tensor(const Shape& shape, std::string_view bytes) {
  const int64_t size = std::ssize(bytes);
  if (shape.elements() == 0) return Literal(shape);
  if (shape.type == ElementType::kPred) {
    const bool is_splat = size == 1 && (bytes[0] == '\0' || bytes[0] == '\xff');
    if (!is_splat && size == ceil_div(shape.elements(), 8)) return unpack_booleans(shape, bytes);
  }
  if (size == byte_width(shape.type)) return clear_spare_bits({Shape{shape.type}, bytes.data()});
  if (size == shape.bytes()) return clear_spare_bits({shape, bytes.data()});
  fail_damaged(fmt::format("a constant of shape {} holds {} bytes", to_string(shape), size));
}

}  // namespace

Attribute::Attribute(Tables& tables, uint64_t index) : tables_(&tables), index_(index) {
  const Entry& entry = entry_of(tables.attributes, index, "attribute");
  if (entry.dialect == Dialect::kOther) return;
  Cursor cursor(entry.bytes, "an attribute");
  code_ = cursor.varint();
  kind_ = entry.dialect == Dialect::kVhlo ? kind_with_code(kVhloKinds, code_) : kind_with_code(kBuiltinKinds, code_);
  if (entry.dialect == Dialect::kShardy) kind_ = kShardy;
  payload_ = cursor.rest();
}

Cursor Attribute::payload_of(Kind expected, const char* description) const {
  if (kind_ != expected) fail_damaged(fmt::format("attribute number {} should be {}", index_, description));
  return payload();
}

int64_t Attribute::integer() const {
  if (kind_ == kEnumerator || kind_ == kBoolean) return static_cast<int64_t>(payload().varint());
  payload_of(kNumber, "an integer");
  return integers()[0];
}

std::string_view Attribute::text() const {
  const Attribute string = kind_ == kSymbol ? Attribute(*tables_, payload().varint()) : *this;
  return entry_of(tables_->strings, string.payload_of(kText, "a string").varint(), "string");
}

const Type& Attribute::type() const { return tables_->type(payload_of(kType, "a type").varint()); }

Literal Attribute::compact_literal() const {
  if (kind_ == kBoolean) return Literal::scalar(ElementType::kPred, payload().varint() != 0);
  Cursor cursor = kind_ == kNumber ? payload() : payload_of(kTensor, "a tensor");
  const Type& type = tables_->type(cursor.varint());
  if (kind_ == kTensor) return read_tensor(type.as_array(), cursor.blob());
  const ElementType element = type.as_element();
  if (is_complex(element)) fail_damaged("a number has a complex type");
  const int64_t bits = bit_width(element) <= 8 ? cursor.byte() : cursor.signed_varint();
  return clear_spare_bits(Literal::scalar(element, bits));
}

Literal Attribute::literal() const {
  Literal compact = compact_literal();
  if (kind_ != kTensor) return compact;
  GraphBudget::spend(compact.shape().bytes());
  const Shape& shape = tables_->type(payload().varint()).as_array();
  return shape == compact.shape() ? compact : repeated(compact, shape);
}

Dims Attribute::integers() const {
  const Literal tensor = literal();
  if (is_inexact(tensor.shape().type)) fail_damaged(fmt::format("attribute number {} should hold integers", index_));
  GraphBudget::spend(tensor.shape().with_type(ElementType::kS64).bytes());
  Dims values(tensor.shape().elements());
  for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = tensor.integer_at(i);
  return values;
}

std::vector<Attribute> Attribute::elements() const {
  Cursor cursor = payload_of(kArray, "an array");
  std::vector<Attribute> elements;
  for (size_t count = cursor.count(); count > 0; --count) elements.push_back(child(cursor));
  return elements;
}

std::vector<Attribute::Named> Attribute::entries() const {
  Cursor cursor = payload_of(kDictionary, "a dictionary");
  std::vector<Named> entries;
  for (size_t count = cursor.count(); count > 0; --count) entries.push_back({child(cursor).text(), child(cursor)});
  return entries;
}

std::optional<Attribute> Attribute::find(std::string_view name) const {
  for (const Named& entry : entries()) {
    if (entry.name == name) return entry.value;
  }
  return std::nullopt;
}

Attribute::Alias Attribute::alias() const {
  Cursor cursor = payload_of(kAlias, "an alias");
  return {cursor.signed_varints(), cursor.signed_varint(), cursor.signed_varints()};
}

// JAX nests: name("primitive:", name("name stack", call(name("function", file), callers))), each part optional.
Origin Attribute::origin() const {
  Origin origin;
  Attribute location = *this;
  bool in_frames = false;
  for (int depth = 0; depth < kMaxLocationDepth; ++depth) {
    Cursor cursor = location.payload();
    if (location.kind_ == kFileLocation) {
      origin.file = child(cursor).text();
      if (location.code_ != kFileRangeCode || cursor.count() > 0) origin.line = static_cast<int>(cursor.varint());
      break;
    }
    if (location.kind_ == kNamedLocation) {
      const std::string_view name = child(cursor).text();
      if (!in_frames && origin.op_name.empty() && !name.ends_with(':')) origin.op_name = name;
    } else if (location.kind_ == kCallLocation) {
      in_frames = true;
    } else if (location.kind_ != kFusedLocation || cursor.count() == 0) {
      break;
    }
    location = child(cursor);
  }
  return origin;
}

}  // namespace stretto::bytecode
