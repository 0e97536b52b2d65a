#include "numerics/operation.h"

#include "numerics/scalar_evaluator.h"

namespace stretto {

Element Operation::build(ScalarGraph& graph) const {
  Instruction operand{.shape = {from}};
  Instruction instruction{.opcode = opcode, .shape = {to}, .attributes = attributes};
  std::vector<Element> operands;
  for (int i = 0; i < arity_of(opcode); ++i) {
    instruction.operands.push_back(&operand);
    const Scalar value = graph.input(scalar_type(from), 2 * i);
    operands.push_back({value, is_complex(from) ? graph.input(scalar_type(from), 2 * i + 1) : Scalar{}});
  }
  return apply_elementwise(instruction, operands);
}

void Operation::run(std::span<const void* const> operands, void* result, int64_t count) const {
  ScalarGraph graph;
  const Element element = build(graph);
  std::vector<InputColumn> inputs;
  for (int i = 0; i < arity_of(opcode); ++i) {
    inputs.push_back({operands[i], byte_width(from)});
    inputs.push_back({static_cast<const char*>(operands[i]) + byte_width(from) / 2, byte_width(from)});
  }
  const size_t parts = is_complex(to) ? 2 : 1;
  const std::array results = {element.value, element.imag};
  const std::array outputs = {OutputColumn{result, byte_width(to)},
                              OutputColumn{static_cast<char*>(result) + byte_width(to) / 2, byte_width(to)}};
  ScalarEvaluator(graph, std::span(results).first(parts)).run(inputs, std::span(outputs).first(parts), count);
}

int operation_count(Scalar result) {
  const std::vector<ScalarNode>& nodes = result.graph->nodes();
  std::vector<bool> needed(nodes.size());
  needed[result.id] = true;
  int count = 0;
  for (int id = result.id; id >= 0; --id) {
    const ScalarNode& node = nodes[id];
    if (!needed[id] || node.operands[0] < 0) continue;
    if (node.op != ScalarOp::kBitcast && node.op != ScalarOp::kCall) ++count;
    for (int32_t operand : node.operands) {
      if (operand >= 0) needed[operand] = true;
    }
  }
  return count;
}

}  // namespace stretto
