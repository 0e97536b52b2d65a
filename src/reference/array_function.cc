#include "reference/array_function.h"

#include "numerics/elementwise.h"

namespace stretto::reference {
namespace {

ScalarEvaluator evaluator_of(const Computation& body) {
  ScalarGraph graph;
  std::vector<Element> arguments;
  uint64_t inputs = 0;
  for (const Instruction* parameter : body.parameters) {
    const ElementType type = parameter->shape.type;
    Element& argument = arguments.emplace_back();
    argument.value = graph.input(scalar_type(type), inputs++);
    if (is_complex(type)) argument.imag = graph.input(scalar_type(type), inputs++);
  }
  std::vector<Scalar> results;
  for (const Element& result : apply_body(graph, body, arguments)) {
    results.push_back(result.value);
    if (result.imag) results.push_back(result.imag);
  }
  return {graph, results};
}

Computation scalar_form(const Instruction& instruction) {
  std::vector<ElementType> operand_types;
  operand_types.reserve(instruction.operands.size());
  for (const Instruction* operand : instruction.operands) operand_types.push_back(operand->shape.type);
  Computation body = one_operation(instruction.opcode, instruction.shape.type, operand_types, instruction.attributes);
  body.results[0]->name = instruction.name;
  body.results[0]->origin = instruction.origin;
  return body;
}

}  // namespace

ArrayFunction::ArrayFunction(const Computation& body)
    : evaluator_(evaluator_of(body)),
      result_type_(body.results[0]->shape.type),
      input_columns_(columns_of(body.parameters)),
      output_columns_(columns_of(body.results)),
      inputs_(input_columns_.size()),
      outputs_(output_columns_.size()) {}

ArrayFunction::ArrayFunction(const Instruction& instruction) : ArrayFunction(scalar_form(instruction)) {}

ArrayFunction ArrayFunction::binary(Opcode opcode, ElementType type) {
  return ArrayFunction(one_operation(opcode, type, {type, type}));
}

std::vector<ArrayFunction::Column> ArrayFunction::columns_of(const std::vector<Instruction*>& arrays) {
  std::vector<Column> columns;
  for (size_t array = 0; array < arrays.size(); ++array) {
    const ElementType type = arrays[array]->shape.type;
    const int width = byte_width(type);
    columns.push_back({array, 0, width});
    if (is_complex(type)) columns.push_back({array, width / 2, width});
  }
  return columns;
}

void ArrayFunction::run(std::span<const std::byte* const> inputs, std::span<std::byte* const> outputs, int64_t count) {
  for (size_t i = 0; i < inputs_.size(); ++i) {
    const Column& column = input_columns_[i];
    inputs_[i] = {inputs[column.array] + column.offset, column.stride};
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    const Column& column = output_columns_[i];
    outputs_[i] = {outputs[column.array] + column.offset, column.stride};
  }
  evaluator_.run(inputs_, outputs_, count);
}

Literal ArrayFunction::map(const std::vector<Literal>& operands) {
  Literal result(operands[0].shape().with_type(result_type_));
  std::vector<const std::byte*> inputs;
  inputs.reserve(operands.size());
  for (const Literal& operand : operands) inputs.push_back(operand.data());
  run(inputs, std::array{result.data()}, result.shape().elements());
  return result;
}

bool ArrayFunction::holds(std::span<const std::byte* const> inputs) {
  std::byte result{};
  run(inputs, std::array{&result}, 1);
  return result != std::byte{};
}

void ArrayFunction::combine(const std::byte* lhs, const std::byte* rhs, std::byte* result, int64_t count) {
  run(std::array{lhs, rhs}, std::array{result}, count);
}

Computation one_operation(Opcode opcode, ElementType result_type, const std::vector<ElementType>& operand_types,
                          Attributes attributes) {
  Computation body;
  for (ElementType type : operand_types) body.add_parameter({type});
  body.results = {body.add({opcode, {result_type}, body.parameters, std::move(attributes)})};
  return body;
}

Literal converted(const Literal& operand, ElementType type) {
  if (operand.shape().type == type) return operand;
  return ArrayFunction(one_operation(Opcode::kConvert, type, {operand.shape().type})).map({operand});
}

}  // namespace stretto::reference
