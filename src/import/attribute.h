#pragma once

#include <optional>

#include "import/tables.h"
#include "ir/graph.h"

namespace stretto::bytecode {

// A builtin or VHLO attribute, decoded at each call. Asking for what it does not hold throws INVALID_ARGUMENT.
class Attribute {
 public:
  enum class Kind : uint8_t {
    kOther,
    kEnumerator,
    kBoolean,
    kNumber,
    kText,
    kTensor,
    kType,
    kArray,
    kDictionary,
    kAlias,
    kNamedLocation,
    kCallLocation,
    kFileLocation,
    kFusedLocation,
    kSymbol,
    kShardy,  // any of that dialect's, which `shardy.h` decodes
  };
  struct Named;
  // A custom call's result takes over an operand's memory. The paths lead into tuples.
  struct Alias {
    Dims result_path;
    int64_t operand = 0;
    Dims operand_path;
  };

  Attribute(Tables& tables, uint64_t index);

  Kind kind() const { return kind_; }
  uint64_t index() const { return index_; }

  int64_t integer() const;        // of an enumerator, a boolean or an integer
  std::string_view text() const;  // of a string or a symbol
  const Type& type() const;
  // A boolean, a number or a tensor. A tensor that is stored as one repeated element gives that scalar.
  Literal compact_literal() const;
  Literal literal() const;
  Dims integers() const;  // of a tensor, flattened
  std::vector<Attribute> elements() const;
  std::vector<Named> entries() const;
  std::optional<Attribute> find(std::string_view name) const;
  Alias alias() const;
  // Of a location: its name, and the innermost of its Python frames. What it does not say is left empty.
  Origin origin() const;

  // Its number in its dialect, and its encoded fields.
  uint64_t code() const { return code_; }
  Cursor payload_of(Kind expected, const char* description) const;

 private:
  Cursor payload() const { return {payload_, "an attribute"}; }
  Attribute child(Cursor& cursor) const { return {*tables_, cursor.varint()}; }

  Tables* tables_;
  uint64_t index_;
  Kind kind_ = Kind::kOther;
  uint64_t code_ = 0;
  std::string_view payload_;
};

struct Attribute::Named {
  std::string_view name;
  Attribute value;
};

}  // namespace stretto::bytecode
