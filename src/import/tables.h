// The strings, types and attributes of a bytecode file, to which its operations refer by number. Types and attributes
// are decoded when asked for, so those that mean nothing to Stretto need not be understood.
#pragma once

#include <memory>

#include "import/cursor.h"
#include "ir/shape.h"

namespace stretto::bytecode {

enum class Dialect : uint8_t { kBuiltin, kVhlo, kShardy, kOther };

// An encoded type or attribute. One that is stored as text counts as of another dialect.
struct Entry {
  Dialect dialect = Dialect::kOther;
  std::string_view bytes;
};

struct Type {
  enum class Kind : uint8_t {
    kElement,
    kValue,  // a tensor, a token, or a tuple of values
    kTensorFloat32,
    kNone,
    kForeign,  // of the other dialects, whose operations only pass values on
  };
  Kind kind = Kind::kForeign;
  ElementType element = ElementType::kTuple;
  std::vector<Shape> arrays;       // of a value, with tuples flattened
  std::vector<const Type*> parts;  // of a tuple

  // These throw unless the type is of that kind.
  ElementType as_element() const;
  const Shape& as_array() const;

  // Where a part of a tuple begins among its arrays.
  size_t offset_of(int64_t part) const;
};

class Tables {
 public:
  std::vector<std::string_view> strings;
  std::vector<Entry> attributes, types;

  // Throws UNIMPLEMENTED for dynamic shapes, and for element types that the graph lacks.
  const Type& type(uint64_t index, int depth = 0);

 private:
  Type decode_vhlo_type(Cursor cursor, int depth);
  Type decode_tensor(Cursor& cursor, int depth);
  Type decode_tuple(Cursor& cursor, int depth);

  std::vector<std::unique_ptr<Type>> decoded_types_;
};

}  // namespace stretto::bytecode
