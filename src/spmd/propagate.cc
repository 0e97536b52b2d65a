#include "spmd/propagate.h"

#include <map>

#include "ir/own_targets.h"
#include "spmd/flow.h"

namespace stretto::spmd {
namespace {

using enum Opcode;
using Nodes = std::vector<int>;

Flow::Kind link_kind(const Instruction& op) {
  const bool only_adds_unit_dims = op.is(kBroadcast) && op.shape.elements() == op.operands[0]->shape.elements();
  if (op.is(kReshape) || op.is(kTranspose) || only_adds_unit_dims) return Flow::Kind::kView;
  if (op.is(kDynamicSlice) || op.is(kDynamicUpdateSlice)) return Flow::Kind::kDynamicWindow;
  if (op.is(kCustomCall) && op.get<CustomCall>().target == kShardAlike) return Flow::Kind::kEdge;
  return op.is(kBroadcast) ? Flow::Kind::kBroadcast : Flow::Kind::kOther;
}

// Lays a module out as nodes and links. Arrays that must lie alike, such as a loop's state, share one node.
class Propagation {
 public:
  Propagation(const Mesh& mesh, bool free_random_bits) : mesh_(mesh), free_random_bits_(free_random_bits) {}

  Placements run(const Module& module) {
    const Computation& entry = *module.entry;
    const Nodes parameters = add_stated(entry.parameters, module.distribution.parameters);
    const Nodes results = add_stated(entry.results, module.distribution.results);
    const Nodes returned = add_sequence(entry, parameters);
    for (size_t i = 0; i < results.size(); ++i) tie(Flow::Kind::kEdge, {returned[i]}, results[i]);
    apply_constraints();
    // What is asked of the results counts before all else.
    std::rotate(links_.begin(), links_.end() - std::ssize(results), links_.end());
    for (PendingLink& link : links_) flow_.add_link(link.kind, std::move(link.factors), std::move(link.nodes));
    flow_.run();

    placements_.parameters = for_user(parameters, module.distribution.parameters);
    placements_.results = for_user(results, module.distribution.results);
    for (size_t i = 0; i < is_settled_.size(); ++i) placements_.distinct.push_back(std::move(flow_.node(i).placement));
    return std::move(placements_);
  }

 private:
  struct PendingLink {
    Flow::Kind kind;
    std::shared_ptr<const Factors> factors;
    Nodes nodes;
  };

  int add_node(const Shape& shape, bool is_settled = false) {
    is_settled_.push_back(is_settled);
    return flow_.add_node(shape);
  }

  int add_node(const Shape& shape, const Sharding& sharding) {
    const int index = add_node(shape, true);
    Flow::Node& node = flow_.node(index);
    node.placement = mesh_.placement(sharding).without(manual_);
    node.barred = mesh_.primes(sharding.replicated);
    for (size_t dim = 0; dim < sharding.dims.size(); ++dim) node.is_open[dim] = sharding.dims[dim].is_open;
    return index;
  }

  Nodes add_stated(const std::vector<Instruction*>& values, const std::vector<std::optional<Sharding>>& given) {
    Nodes nodes;
    for (size_t i = 0; i < values.size(); ++i) {
      nodes.push_back(!given.empty() && given[i] ? add_node(values[i]->shape, *given[i]) : add_node(values[i]->shape));
    }
    return nodes;
  }

  std::vector<Placement> for_user(const Nodes& nodes, const std::vector<std::optional<Sharding>>& given) const {
    std::vector<Placement> placements;
    for (size_t i = 0; i < nodes.size(); ++i) {
      const Flow::Node& node = flow_.node(nodes[i]);
      Placement placement = node.placement.evened(node.shape->dims);
      if (given.empty() || !given[i]) placement.unreduced.clear();
      for (size_t dim = 0; dim < placement.dims.size(); ++dim) {
        const Axes stated = !given.empty() && given[i] ? mesh_.primes(given[i]->dims[dim].axes) : Axes{};
        placement.dims[dim] = mesh_.nameable(placement.dims[dim]);
        if (placement.dims[dim].size() < stated.size()) placement.dims[dim] = stated;
      }
      placements.push_back(std::move(placement));
    }
    return placements;
  }

  // Links arrays whose dimensions all correspond.
  void tie(Flow::Kind kind, Nodes sources, int target) {
    const Shape& shape = *flow_.node(target).shape;
    const int count = static_cast<int>(sources.size());
    std::shared_ptr<const Factors>& factors = identities_[{count, shape.rank()}];
    if (!factors) factors = std::make_shared<Factors>(Factors::identity(shape.dims, count, 1));
    sources.push_back(target);
    links_.push_back({kind, factors, std::move(sources)});
  }

  // For what merely passes arrays on. A partial sum stays one.
  void tie_edge(const Nodes& sources, int target) {
    for (int source : sources) {
      Axes& unreduced = flow_.node(target).placement.unreduced;
      if (unreduced.empty()) unreduced = flow_.node(source).placement.unreduced;
    }
    tie(Flow::Kind::kEdge, sources, target);
  }

  Nodes nodes_of(std::span<Instruction* const> values) {
    Nodes nodes;
    for (const Instruction* value : values) {
      nodes.push_back(placements_.by_instruction.at(value)[0]);
      ++flow_.node(nodes.back()).uses;
    }
    return nodes;
  }

  // Returns the nodes of its results.
  Nodes add_sequence(const Computation& computation, const Nodes& parameters) {
    for (const auto& instruction : computation.instructions()) {
      Nodes nodes = instruction->is(kParameter) ? Nodes{parameters[instruction->position()]} : add(*instruction);
      placements_.by_instruction[instruction.get()] = std::move(nodes);
    }
    return nodes_of(computation.results);
  }

  Nodes add(const Instruction& op) {
    if (op.is(kGetTupleElement)) return {placements_.by_instruction.at(op.operands[0])[op.position()]};
    const Nodes operands = nodes_of(op.operands);
    if (op.is(kSharding)) return {add_constraint(operands[0], op.shape, op.get<Sharding>())};
    if (op.is(kManual)) return add_manual(op, operands);
    if (op.is(kWhile)) return add_loop(op, operands);
    const bool is_edge = op.is(kConditional) || op.is(kOptimizationBarrier);
    Nodes results;
    for (int i = 0; i < op.shape.result_count(); ++i) results.push_back(add_node(op.shape.result(i), is_edge));
    if (op.is(kConditional)) {
      add_branches(op, Nodes(operands.begin() + 1, operands.end()), results);
    } else if (op.is(kOptimizationBarrier)) {
      for (size_t i = 0; i < results.size(); ++i) tie_edge({operands[i]}, results[i]);
    } else if (is_elementwise(op.opcode)) {
      tie(Flow::Kind::kElementwise, operands, results[0]);
    } else if (!operands.empty()) {
      links_.push_back(
          {link_kind(op), std::make_shared<Factors>(factors_of(op, free_random_bits_)), joined(operands, results)});
    }
    return results;
  }

  int add_constraint(int operand, const Shape& shape, const Sharding& sharding) {
    const int node = add_node(shape, sharding);
    if (sharding.only_device >= 0) return node;
    tie(Flow::Kind::kElementwise, {operand}, node);
    constraints_[operand].push_back(node);
    // Only the operation itself can leave its sum unfinished, so it must know before the edges that follow are tied.
    if (!is_settled_[operand] && flow_.node(operand).uses == 1) {
      flow_.node(operand).placement.unreduced = flow_.node(node).placement.unreduced;
    }
    return node;
  }

  // A closed constraint is also the sharding of its operand, unless that has another.
  void apply_constraints() {
    for (const auto& [index, constraints] : constraints_) {
      Flow::Node& operand = flow_.node(index);
      const Flow::Node& first = flow_.node(constraints[0]);
      const bool is_agreed = std::ranges::all_of(constraints, [&](int other) {
        return flow_.node(other).placement == first.placement && !contains(flow_.node(other).is_open, true);
      });
      if (is_settled_[index]) continue;
      if (operand.uses > std::ssize(constraints)) operand.placement.unreduced.clear();
      if (!is_agreed) continue;
      operand.placement.dims = first.placement.dims;
      operand.is_open = first.is_open;
    }
  }

  Nodes add_loop(const Instruction& loop, const Nodes& initial) {
    const Computation& body = loop.body(1);
    Nodes state = initial;
    for (size_t i = 0; i < state.size(); ++i) {
      if (body.results[i] == body.parameters[i]) {
        flow_.node(state[i]).uses -= 2;  // to be passed in and passed on is no use of it
        continue;
      }
      state[i] = add_node(loop.shape.result(i), true);
      flow_.node(state[i]).placement.unreduced = flow_.node(initial[i]).placement.unreduced;
    }
    add_sequence(loop.body(0), state);
    const Nodes next = add_sequence(body, state);
    for (size_t i = 0; i < state.size(); ++i) {
      if (state[i] != initial[i]) tie_edge({initial[i], next[i]}, state[i]);
    }
    return state;
  }

  void add_branches(const Instruction& conditional, const Nodes& arguments, const Nodes& results) {
    for (int argument : arguments) --flow_.node(argument).uses;  // only what the branches do with it counts
    std::vector<Nodes> sources(results.size());
    for (const auto& branch : conditional.bodies) {
      const Nodes returned = add_sequence(*branch, arguments);
      for (size_t i = 0; i < results.size(); ++i) sources[i].push_back(returned[i]);
    }
    for (size_t i = 0; i < results.size(); ++i) tie_edge(sources[i], results[i]);
  }

  // Links an array outside a manual computation to its part inside. Only free axes cross.
  void tie_part(int outer, int inner, const Axes& manual) {
    Flow::Node& whole = flow_.node(outer);
    whole.barred = joined(whole.barred, manual);
    const int64_t rank = whole.shape->rank();
    auto factors = std::make_shared<Factors>(Dims{rank, rank}, 1);
    for (int64_t dim = 0; dim < rank; ++dim) {
      factors->add({.size = ways(among(whole.placement.dims[dim], manual)), .propagates = false}, {dim, -1});
      factors->add({flow_.node(inner).shape->dims[dim]}, {dim, dim});
    }
    links_.push_back({Flow::Kind::kEdge, std::move(factors), {outer, inner}});
  }

  Nodes add_manual(const Instruction& manual, const Nodes& operands) {
    const auto& attributes = manual.get<Manual>();
    const Axes axes = without(mesh_.primes(attributes.axes), manual_);
    Nodes wholes, parts, results;
    for (size_t i = 0; i < operands.size(); ++i) {
      wholes.push_back(add_constraint(operands[i], manual.operands[i]->shape, attributes.operand_shardings[i]));
    }
    const Axes outer_manual = manual_;
    manual_ = joined(manual_, axes);
    for (size_t i = 0; i < operands.size(); ++i) {
      parts.push_back(add_node(manual.body().parameters[i]->shape, attributes.operand_shardings[i]));
      tie_part(wholes[i], parts[i], axes);
    }
    const Nodes returned = add_sequence(manual.body(), parts);
    manual_ = outer_manual;
    for (size_t i = 0; i < returned.size(); ++i) {
      results.push_back(add_node(manual.shape.result(i), attributes.result_shardings[i]));
      tie_part(results[i], returned[i], axes);
    }
    return results;
  }

  const Mesh& mesh_;
  bool free_random_bits_;
  Axes manual_;  // around the computation that is being added
  Flow flow_;
  std::vector<PendingLink> links_;
  std::vector<bool> is_settled_;      // by node: a constraint on it does not become its own sharding
  std::map<int, Nodes> constraints_;  // by the node that they constrain
  std::map<std::pair<int, int64_t>, std::shared_ptr<const Factors>> identities_;  // by operands and rank
  Placements placements_;
};

}  // namespace

Placements propagate(const Module& module, const Mesh& mesh, bool free_random_bits) {
  return Propagation(mesh, free_random_bits).run(module);
}

}  // namespace stretto::spmd
