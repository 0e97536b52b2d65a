// A function on elements, applied across arrays of them.
#pragma once

#include "ir/graph.h"
#include "numerics/scalar_evaluator.h"

namespace stretto::reference {

class ArrayFunction {
 public:
  // A body on scalars.
  explicit ArrayFunction(const Computation& body);
  // An element-wise instruction.
  explicit ArrayFunction(const Instruction& instruction);
  static ArrayFunction binary(Opcode opcode, ElementType type);

  // Each pointer is to `count` adjacent elements. An output may be the very memory of an input.
  void run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs, int64_t count);

  // For a function with one result.
  Literal map(const std::vector<Literal>& operands);
  // For a predicate, on single elements.
  bool holds(std::span<const std::byte* const> inputs);
  // For a function of two operands with one result.
  void combine(const std::byte* lhs, const std::byte* rhs, std::byte* result, int64_t count);
  void combine_into(std::byte* totals, const std::byte* terms, int64_t count) { combine(totals, terms, totals, count); }

 private:
  // Where one column of scalars lies: a complex array has two.
  struct Column {
    size_t array = 0;
    int64_t offset = 0;
    int64_t stride = 0;
  };
  static std::vector<Column> columns_of(const std::vector<Instruction*>& arrays);

  ScalarEvaluator evaluator_;
  ElementType result_type_;
  std::vector<Column> input_columns_, output_columns_;
  std::vector<InputColumn> inputs_;
  std::vector<OutputColumn> outputs_;
};

// A body on scalars that applies one operation to its parameters.
Computation one_operation(Opcode opcode, ElementType result_type, const std::vector<ElementType>& operand_types,
                          Attributes attributes = {});

// Returns `operand` itself if it has that type.
Literal converted(const Literal& operand, ElementType type);

}  // namespace stretto::reference
