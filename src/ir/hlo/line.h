// One instruction of HLO text, read but not yet part of the graph.
#pragma once

#include "ir/hlo/devices.h"
#include "ir/hlo/shapes.h"

namespace stretto::hlo {

// An array or token within a value. A result of an operation that has several gets its get-tuple-element only when
// something reads it.
struct Leaf {
  Instruction* instruction = nullptr;
  int64_t result = 0;
};
using Leaves = std::vector<Leaf>;

// What a name in the text stands for.
struct NamedValue {
  WrittenShape written;
  Leaves leaves;
  bool has_flat_shape = is_flat(written.shape);
};

struct Line {
  std::optional<WrittenShape> written;
  std::string_view opcode;
  std::vector<const NamedValue*> operands;
  FieldReader fields;
  TextDevices* devices = nullptr;
};

struct Callee {
  std::unique_ptr<Computation> computation;
  std::vector<Shape> parameters;  // as written, tuples and all
  Shape result;
  Shardings parameter_shardings, result_shardings;  // by leaf; empty if the text gives none
};

// Reads a computation's name, and gives that computation for copying.
using FindCallee = std::function<const Callee&(Scanner&)>;

// Appends what the line means, unless it is a parameter or a constant. The caller verifies what was appended.
Leaves append_line(Builder& builder, const Line& line, const FindCallee& find_callee);
Leaves append_custom_call(Builder& builder, const Line& line);
// Collectives, partition-id, replica-id, sharding and manual.
bool is_about_devices(std::string_view name);
Leaves append_device_operation(Builder& builder, const Line& line, const FindCallee& find_callee);

// Whether it is an operation that `append_line` or the parser knows.
bool is_supported_opcode(std::string_view opcode);

// The shape as written, which this line needs.
const WrittenShape& written_shape(const Line& line);
Builder::Values values_of(Builder& builder, std::span<const NamedValue* const> operands);
NamedValue element_of(Builder& builder, const NamedValue& tuple, int64_t index);
Leaves results_of(Instruction* instruction);
Leaves as_leaves(const Builder::Values& values);

}  // namespace stretto::hlo
