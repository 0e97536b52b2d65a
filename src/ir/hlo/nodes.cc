#include "ir/hlo/nodes.h"

#include <map>

#include "ir/collectives.h"
#include "ir/hlo/shapes.h"
#include "ir/shape_inference.h"
#include "ir/unique_names.h"

namespace stretto::hlo {
namespace {

using enum Opcode;

struct NodeModule {
  Naming naming;
  std::vector<NodeComputation> computations;
  UniqueNames computation_names, node_names;
  std::map<std::pair<Opcode, ElementType>, int64_t> combiners;  // their positions
};

class Unflattener {
 public:
  explicit Unflattener(NodeModule& module) : module_(module) {}

  // Returns the computation's position.
  int64_t run(const Computation& computation, bool takes_one_operand, std::string_view role) {
    positions_.resize(computation.size());
    add_parameters(computation, takes_one_operand && computation.parameters.size() != 1);
    for (const auto& instruction : computation.instructions()) {
      if (!instruction->is(kParameter)) positions_[instruction->id] = add_instruction(*instruction);
    }
    const int64_t root = as_one(computation.results);
    name_nodes();
    const std::string name = legal_name(module_.naming == Naming::kFresh ? "" : computation.name, role);
    module_.computations.push_back({module_.computation_names.take(name), std::move(nodes_), root});
    return std::ssize(module_.computations) - 1;
  }

 private:
  int64_t add(std::string_view opcode, Shape shape, Dims operands, const Instruction* source = nullptr,
              int64_t number = 0) {
    nodes_.push_back({"", opcode, std::move(shape), std::move(operands), {}, source, number});
    return std::ssize(nodes_) - 1;
  }

  Dims positions_of(std::span<Instruction* const> values) const {
    Dims positions;
    for (const Instruction* value : values) positions.push_back(positions_[value->id]);
    return positions;
  }

  int64_t as_one(std::span<Instruction* const> values) {
    if (values.size() == 1) return positions_[values[0]->id];
    return add("tuple", tuple_of(shapes_of(values)), positions_of(values));
  }

  void add_parameters(const Computation& computation, bool as_tuple) {
    const Dims tuple = as_tuple ? Dims{add("parameter", tuple_of(shapes_of(computation.parameters)), {})} : Dims{};
    for (const Instruction* parameter : computation.parameters) {
      positions_[parameter->id] = add(name_of(as_tuple ? kGetTupleElement : kParameter), parameter->shape, tuple,
                                      parameter, parameter->position());
    }
  }

  // XLA splits a transfer in two, and its data is one value.
  int64_t add_transfer(const Instruction& instruction) {
    const Shape context{ElementType::kU32};
    const int64_t token = positions_[instruction.operands.back()->id];
    if (instruction.is(kSend)) {
      const int64_t data = as_one(std::span(instruction.operands).first(instruction.operands.size() - 1));
      const int64_t start =
          add("send", tuple_of({nodes_[data].shape, context, Shape::token()}), {data, token}, &instruction);
      return add("send-done", Shape::token(), {start}, &instruction);
    }
    std::vector<Shape> data = leaves_of(instruction.shape);
    data.pop_back();
    const int64_t start =
        add("recv", tuple_of({Shape::of_results(data), context, Shape::token()}), {token}, &instruction);
    return add("recv-done", instruction.shape, {start}, &instruction);
  }

  Dims operands_of(const Instruction& instruction) {
    if (instruction.is(kWhile) || instruction.is(kOptimizationBarrier)) return {as_one(instruction.operands)};
    if (!instruction.is(kConditional)) return positions_of(instruction.operands);
    const int64_t arguments = as_one(std::span(instruction.operands).subspan(1));
    return joined({positions_[instruction.operands[0]->id]}, Dims(instruction.bodies.size(), arguments));
  }

  int64_t combiner_position(const Instruction& collective) {
    const std::pair key(collective.get<Collective>().combiner, collective.operands[0]->shape.type);
    if (!module_.combiners.contains(key)) {
      const std::shared_ptr<const Computation> body = binary_body(key.first, key.second);
      module_.combiners[key] = Unflattener(module_).run(*body, false, name_of(key.first));
      module_.computations.back().made = body;
    }
    return module_.combiners[key];
  }

  int64_t add_instruction(const Instruction& instruction) {
    if (instruction.is(kSend) || instruction.is(kRecv)) return add_transfer(instruction);
    const int64_t number = instruction.is(kGetTupleElement) ? instruction.position() : 0;
    const int64_t position =
        add(name_of(instruction.opcode), instruction.shape, operands_of(instruction), &instruction, number);
    const bool takes_one_operand = instruction.is(kWhile) || instruction.is(kConditional);
    const std::string role = fmt::format("{}_body", name_of(instruction.opcode));
    for (const auto& body : instruction.bodies) {
      nodes_[position].callees.push_back(Unflattener(module_).run(*body, takes_one_operand, role));
    }
    if (has_combiner(instruction.opcode)) nodes_[position].callees.push_back(combiner_position(instruction));
    return position;
  }

  // The graph's own instructions choose first, so that reading and printing again changes no name.
  void name_nodes() {
    UniqueNames local;
    UniqueNames& names = module_.naming == Naming::kUniqueInModule ? module_.node_names : local;
    for (Node& node : nodes_) {
      if (node.source == nullptr || node.opcode.ends_with("-done")) continue;
      node.name = names.take(
          legal_name(module_.naming == Naming::kFresh ? "" : node.source->name, name_of(node.source->opcode)));
    }
    for (Node& node : nodes_) {
      if (node.name.empty())
        node.name = names.take(node.opcode == "parameter" ? "arguments" : node.opcode == "tuple" ? "values" : "done");
    }
  }

  NodeModule& module_;
  std::vector<Node> nodes_;
  Dims positions_;  // of each instruction's node, by id
};

}  // namespace

std::vector<NodeComputation> to_nodes(const Computation& entry, Naming naming) {
  NodeModule module{naming};
  Unflattener(module).run(entry, false, "main");
  return std::move(module.computations);
}

std::string legal_name(std::string_view name, std::string_view fallback) {
  std::string legal(name.empty() ? fallback : name);
  std::replace_if(legal.begin(), legal.end(), [](char c) { return !is_word_character(c); }, '_');
  return is_word_start(legal[0]) ? legal : "_" + legal;
}

}  // namespace stretto::hlo
