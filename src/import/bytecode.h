// Reads MLIR bytecode into a tree of operations, without knowing what any of them means.
#pragma once

#include "import/attribute.h"

namespace stretto::bytecode {

// Values are numbered once for the whole file, and each is defined before it is used.
using ValueId = uint32_t;

struct OperationName {
  std::string_view dialect;
  std::string_view stem;  // without VHLO's version suffix
  std::vector<std::string_view> properties;
};

struct Operation;

// At most one block, as in all of StableHLO.
struct Region {
  std::vector<ValueId> arguments;
  std::vector<std::optional<uint64_t>> argument_locations;
  std::vector<Operation> operations;
};

struct Operation {
  uint32_t name = 0;
  bool is_isolated = false;  // whether its regions use no value from outside
  uint64_t location = 0;
  std::optional<uint64_t> dictionary;
  std::string_view properties;
  std::vector<ValueId> operands, results;
  std::vector<Region> regions;
};

// It refers to the bytes that it was read from.
struct File {
  Tables tables;
  std::vector<OperationName> names;
  std::vector<uint64_t> value_types;  // by ValueId
  Operation module;

  const Type& type_of(ValueId value) { return tables.type(value_types[value]); }
  // One of the operation's properties, or an entry of its dictionary.
  std::optional<Attribute> find_attribute(const Operation& operation, std::string_view name);
  Attribute attribute(const Operation& operation, std::string_view name);
};

inline constexpr std::string_view kMagic = "ML\xefR";

File read_file(std::string_view bytes);

// The names of an operation's own attributes, which are stored without them. `?` ends those that may be absent.
std::vector<std::string_view> property_names(std::string_view dialect, std::string_view versioned_name);

}  // namespace stretto::bytecode
