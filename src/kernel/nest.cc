#include "kernel/nest.h"

#include <set>

namespace stretto {
namespace {

template <typename NestType, typename Visit>
void for_each_store(NestType& nest, Visit visit) {
  for (auto& store : nest.stores) visit(store);
  if (!nest.reduction) return;
  for (auto& store : nest.reduction->final_stores) visit(store);
}

template <typename Visit>
void for_each_node_in(const Affine& index, Visit&& visit) {
  for (const Affine::Term& term : index.terms) {
    if (!term.atom.is_variable()) visit(term.atom.code);
  }
}

void append_affine(std::string& signature, const Affine& index) {
  append_number(signature, index.constant);
  append_number(signature, static_cast<int64_t>(index.terms.size()));
  for (const Affine::Term& term : index.terms) {
    append_number(signature, term.atom.code);
    append_number(signature, term.scale);
  }
}

}  // namespace

Interval Nest::range_of(Atom atom) const {
  return atom.is_variable() ? Interval{0, variables[atom.variable_number()].extent - 1} : node_ranges.at(atom);
}

Interval Nest::range_of(const Affine& index) const {
  Interval range{index.constant, index.constant};
  for (const auto& [atom, scale] : index.terms) {
    const Interval part = range_of(atom);
    range.low += scale * (scale > 0 ? part.low : part.high);
    range.high += scale * (scale > 0 ? part.high : part.low);
  }
  return range;
}

std::vector<int> Nest::variables_that(Variable::Role role) const {
  std::vector<int> numbers;
  for (int i = 0; i < variables.size(); ++i) {
    if (variables[i].role == role && variables[i].extent > 1) numbers.push_back(i);
  }
  return numbers;
}

int64_t Nest::iterations() const {
  int64_t count = 1;
  for (int i = 0; i < variables.size(); ++i) {
    if (!reduction || reduction->subtree_variable != i) count *= variables[i].extent;
  }
  return count;
}

void Nest::for_each_input(int32_t id, const std::function<void(int32_t)>& visit) const {
  for (int32_t operand : node(id).operands) {
    if (operand >= 0) visit(operand);
  }
  if (const Leaf* leaf = leaf_of(id)) {
    for_each_node_in(leaf->index, visit);
    if (leaf->guard >= 0) visit(leaf->guard);
  }
}

std::vector<int32_t> Nest::live_nodes() const {
  std::vector<bool> live(graph.nodes().size());
  const std::function<void(int32_t)> mark = [&](int32_t id) { live[id] = true; };
  for_each_store(*this, [&](const Store& store) {
    mark(store.value);
    for_each_node_in(store.index, mark);
  });
  if (reduction) {
    for (const Accumulator& carried : reduction->accumulators) {
      for (int32_t id : {carried.start, carried.term, carried.lhs, carried.rhs, carried.combined, carried.total})
        mark(id);
    }
  }
  std::vector<int32_t> ids;
  for (auto id = static_cast<int32_t>(live.size()); id-- > 0;) {
    if (!live[id]) continue;
    for_each_input(id, mark);
    ids.push_back(id);
  }
  std::ranges::reverse(ids);
  return ids;
}

void Nest::prune() {
  std::vector<Leaf> kept(leaves.size());
  for (int32_t id : live_nodes()) {
    if (const Leaf* leaf = leaf_of(id)) kept[node(id).immediate] = *leaf;
  }
  leaves = std::move(kept);
}

void Nest::for_each_index(const std::function<void(Affine&)>& visit) {
  for (Leaf& leaf : leaves) visit(leaf.index);
  for_each_store(*this, [&](Store& store) { visit(store.index); });
}

std::vector<Access> accesses_of(const Nest& nest) {
  std::vector<Access> accesses;
  for (int32_t id = 0; id < nest.graph.nodes().size(); ++id) {
    const Leaf* leaf = nest.leaf_of(id);
    if (leaf == nullptr || !leaf->is_load()) continue;
    accesses.push_back({leaf->array, &leaf->index, nest.node(id).type, false, leaf->guard >= 0});
  }
  for_each_store(nest, [&](const Store& store) {
    accesses.push_back({store.array, &store.index, nest.node(store.value).type, true});
  });
  return accesses;
}

uint64_t dependences_of(const Affine& index, const std::vector<uint64_t>& node_dependences) {
  uint64_t mask = 0;
  for (const auto& [atom, scale] : index.terms) {
    mask |= atom.is_variable() ? uint64_t{1} << atom.variable_number() : node_dependences[atom.code];
  }
  return mask;
}

std::vector<uint64_t> variable_dependences(const Nest& nest) {
  uint64_t everything = 0;
  uint64_t parallel = 0;
  for (int i = 0; i < nest.variables.size(); ++i) {
    if (nest.variables[i].extent == 1) continue;
    everything |= uint64_t{1} << i;
    if (nest.variables[i].role == Variable::Role::kParallel) parallel |= uint64_t{1} << i;
  }
  std::vector<uint64_t> masks(nest.graph.nodes().size());
  for (int32_t id = 0; id < masks.size(); ++id) {
    for (int32_t operand : nest.node(id).operands) masks[id] |= operand < 0 ? 0 : masks[operand];
    const Leaf* leaf = nest.leaf_of(id);
    if (leaf == nullptr) continue;
    masks[id] = dependences_of(leaf->index, masks) | (leaf->guard < 0 ? 0 : masks[leaf->guard]);
    if (leaf->kind == Leaf::Kind::kReload) masks[id] = everything;
    if (leaf->kind == Leaf::Kind::kCarried) masks[id] = parallel;
  }
  return masks;
}

int64_t iteration_cost(const Nest& nest) {
  auto cost = static_cast<int64_t>(nest.stores.size());
  for (int32_t id : nest.live_nodes()) {
    const ScalarOp op = nest.node(id).op;
    if (op == ScalarOp::kConstant || op == ScalarOp::kBitcast) continue;
    cost += op == ScalarOp::kDiv || op == ScalarOp::kSqrt ? 8 : 1;
  }
  return cost;
}

std::vector<std::pair<int, int>> overwritable_arrays(const Nest& nest) {
  if (nest.reduction) return {};
  std::map<int, std::vector<Access>> inputs, outputs;
  for (const Access& access : accesses_of(nest)) (access.writes ? outputs : inputs)[access.array].push_back(access);
  std::vector<std::pair<int, int>> pairs;
  for (const auto& [input, loads] : inputs) {
    for (const auto& output : outputs) {
      const auto is_overwritten_at_once = [&](const Access& load) {
        return std::ranges::any_of(output.second, [&](const Access& store) {
          return byte_width(store.type) == byte_width(load.type) && *store.index == *load.index;
        });
      };
      if (nest.iterations() == 1 || std::ranges::all_of(loads, is_overwritten_at_once))
        pairs.emplace_back(input, output.first);
    }
  }
  return pairs;
}

std::vector<int> renumber_arrays(Nest& nest) {
  std::map<int, int> numbers;
  std::vector<int> former;
  const auto renumber = [&](int& array) {
    const auto [entry, is_new] = numbers.try_emplace(array, former.size());
    if (is_new) former.push_back(array);
    array = entry->second;
  };
  for (Leaf& leaf : nest.leaves) {
    if (leaf.is_load()) renumber(leaf.array);
  }
  for_each_store(nest, [&](Store& store) { renumber(store.array); });
  return former;
}

Dims rebase_arrays(Nest& nest) {
  std::map<int, int64_t> starts;
  std::set<int> guarded;
  Dims bytes;
  for (const Access& access : accesses_of(nest)) {
    int64_t& start = starts.try_emplace(access.array, access.index->constant).first->second;
    start = std::min(start, access.index->constant);
    if (access.guarded) guarded.insert(access.array);
    if (guarded.contains(access.array)) start = 0;  // its bounds are part of the code
    bytes.resize(std::max<size_t>(bytes.size(), access.array + 1));
    bytes[access.array] = start * byte_width(access.type);
  }
  for (Leaf& leaf : nest.leaves) {
    if (leaf.is_load()) leaf.index.constant -= starts[leaf.array];
  }
  for_each_store(nest, [&](Store& store) { store.index.constant -= starts[store.array]; });
  return bytes;
}

void append_signature(const Nest& nest, std::string& signature) {
  const auto append = [&](auto... numbers) { (append_number(signature, static_cast<int64_t>(numbers)), ...); };
  append(nest.variables.size(), nest.graph.nodes().size(), nest.stores.size(), nest.node_ranges.size());
  for (const Variable& variable : nest.variables) append(variable.extent, variable.role);
  for (const ScalarNode& node : nest.graph.nodes()) {
    append(static_cast<int>(node.op) * 256 + static_cast<int>(node.type), node.operands[0], node.operands[1],
           node.operands[2], node.immediate);
  }
  for (const Leaf& leaf : nest.leaves) {
    append(leaf.kind, leaf.array, leaf.limit, leaf.guard);
    append_affine(signature, leaf.index);
  }
  for (const auto& [atom, range] : nest.node_ranges) append(atom.code, range.low, range.high);
  append(nest.reduction.has_value());
  if (const auto& reduction = nest.reduction) {
    append(reduction->order, reduction->subtree_variable, reduction->depth, reduction->accumulators.size(),
           reduction->final_stores.size());
    for (const Accumulator& carried : reduction->accumulators) {
      append(carried.start, carried.term, carried.lhs, carried.rhs, carried.combined, carried.total);
    }
  }
  for_each_store(nest, [&](const Store& store) {
    append(store.array, store.value);
    append_affine(signature, store.index);
  });
}

}  // namespace stretto
