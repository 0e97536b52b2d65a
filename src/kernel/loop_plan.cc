#include "kernel/loop_plan.h"

#include <bit>

#include "numerics/sum_order.h"
#include "passes/fusibility.h"

namespace stretto {
namespace {

using Role = Variable::Role;

constexpr int64_t kLeastInteriorIterations = 1024;
constexpr int64_t kMostWidth = 64;

bool has_ordered(const Nest& nest) { return !nest.variables_that(Role::kOrdered).empty(); }
int subtree_variable(const Nest& nest) { return nest.reduction ? nest.reduction->subtree_variable : -1; }

std::vector<int> loop_variables(const Nest& nest) {
  std::vector<int> variables = joined(nest.variables_that(Role::kParallel), nest.variables_that(Role::kOrdered));
  std::ranges::sort(variables);
  return variables;
}

// Prices each way of vectorising a nest, in machine operations per iteration.
class VectorCosts {
 public:
  VectorCosts(const Nest& nest, const VectorTarget& target)
      : nest_(nest),
        accesses_(accesses_of(nest)),
        dependences_(variable_dependences(nest)),
        cost_(iteration_cost(nest)) {
    int widest = 1;
    for (const Access& access : accesses_) widest = std::max(widest, byte_width(access.type));
    for (int32_t id : nest.live_nodes()) {
      if (is_float(nest.node(id).type) || widest < 4)
        widest = std::max(widest, std::min(byte_width(nest.node(id).type), 4));
    }
    lanes_ = target.register_bytes / widest;
  }

  int64_t lanes() const { return lanes_; }
  int64_t operations() const { return cost_; }
  const std::vector<Access>& accesses() const { return accesses_; }

  // Whether lanes along `variable` lie at places that no stride describes.
  bool is_scattered(const Access& access, int variable) const {
    return std::ranges::any_of(access.index->terms, [&](const Affine::Term& term) {
      return !term.atom.is_variable() && (dependences_[term.atom.code] >> variable & 1) != 0;
    });
  }

  bool has_scattered(int variable) const {
    return std::ranges::any_of(accesses_, [&](const Access& access) { return access_cost(access, variable, 8) >= 16; });
  }

  double cost(int variable) const {
    if (variable < 0) return static_cast<double>(cost_);
    const Variable& along = nest_.variables[variable];
    const int64_t lanes = std::min(lanes_, along.extent);
    auto sum = static_cast<double>(cost_);
    if (along.extent <= kUnrolledExtent && has_conditions_on(variable)) sum *= 4;
    for (const Access& access : accesses_) sum += static_cast<double>(access_cost(access, variable, lanes));
    if (along.role == Role::kReduced) {
      const bool straddles = nest_.variables_that(Role::kReduced).size() > 1 && along.extent % kLeafLanes != 0;
      sum += (straddles ? 150.0 : 40.0) / static_cast<double>(along.extent);
    } else if (nest_.reduction) {
      sum += 2;
    }
    return sum * static_cast<double>(ceil_div(along.extent, lanes)) / static_cast<double>(along.extent);
  }

  std::vector<int> vector_loops(const std::vector<int>& loops) const {
    std::vector<int> candidates;
    for (int variable : loops) {
      const bool free = nest_.variables[variable].role == Role::kParallel && variable != subtree_variable(nest_);
      if (free && (variable == loops.back() || !has_ordered(nest_))) candidates.push_back(variable);
    }
    const std::vector<int> reduced = nest_.variables_that(Role::kReduced);
    if (!reduced.empty() && nest_.reduction->order != Reduction::Order::kLeftToRight &&
        nest_.variables[reduced.back()].extent >= kLeafLanes) {
      candidates.push_back(reduced.back());
    }
    return candidates;
  }

  // Of the cheapest, the innermost.
  int best(const std::vector<int>& loops) const {
    int best = -1;
    for (int variable : vector_loops(loops)) best = cost(variable) <= cost(best) ? variable : best;
    return best;
  }

 private:
  // Unrolling a short loop decides such conditions, where lanes would compute every side.
  bool has_conditions_on(int variable) const {
    return std::ranges::any_of(nest_.leaves, [&](const Leaf& leaf) {
      return leaf.kind == Leaf::Kind::kInRange && leaf.index.scale_of(variable) != 0;
    });
  }

  int64_t access_cost(const Access& access, int variable, int64_t lanes) const {
    const int64_t stride = std::abs(access.index->scale_of(variable));
    if (is_scattered(access, variable)) return 3 * lanes;
    if (stride <= 1) return 0;
    return stride <= kUnrolledExtent && !access.guarded ? 2 * stride : 2 * lanes;
  }

  const Nest& nest_;
  const std::vector<Access> accesses_;
  const std::vector<uint64_t> dependences_;
  const int64_t cost_;
  int64_t lanes_ = 1;
};

// A transposed input uses each cache line whole if the loop along it runs inside the vector loop.
void move_transposed_loop_inward(const Nest& nest, const VectorCosts& costs, LoopPlan& plan) {
  if (nest.reduction || has_ordered(nest) || plan.loops.back() != plan.vector_variable) return;
  for (const Access& access : costs.accesses()) {
    if (std::abs(access.index->scale_of(plan.vector_variable)) * byte_width(access.type) < 64) continue;
    const auto along = std::ranges::find_if(plan.loops, [&](int loop) { return access.index->scale_of(loop) == 1; });
    if (along == plan.loops.end()) continue;
    std::rotate(along, along + 1, plan.loops.end());
    return;
  }
}

std::string number_label(int number) { return std::to_string(number); }

int choose_vector_loop(const VectorCosts& costs, const std::vector<int>& loops, const Knobs& knobs) {
  const int usual = costs.best(loops);
  const auto options = [&] {
    std::vector<Option<int>> list;
    for (int variable : costs.vector_loops(loops)) list.push_back({variable, costs.cost(variable) / costs.cost(usual)});
    return list;
  };
  return knobs.choose("lanes", usual, options, number_label);
}

// Only a loop along which some array is dense is worth trying there.
void choose_innermost(const Nest& nest, const VectorCosts& costs, const Knobs& knobs, std::vector<int>& loops) {
  if (nest.reduction || has_ordered(nest)) return;
  const auto options = [&] {
    std::vector<Option<int>> list;
    for (int loop : loops) {
      if (std::ranges::any_of(costs.accesses(), [&](const Access& it) { return it.index->scale_of(loop) == 1; }))
        list.push_back({loop});
    }
    return list;
  };
  const auto chosen = std::ranges::find(loops, knobs.choose("innermost", loops.back(), options, number_label));
  std::rotate(chosen, chosen + 1, loops.end());
}

// `with_width` completes the plan for a preferred width.
template <typename WithWidth>
LoopPlan choose_unrolling(int64_t usual, int64_t lanes, const Knobs& knobs, const WithWidth& with_width) {
  const auto options = [&] {
    std::vector<Option<LoopPlan>> list;
    for (int64_t width = std::max<int64_t>(lanes / 2, 1); width <= std::min(8 * lanes, kMostWidth); width *= 2)
      list.push_back({with_width(width), width < lanes ? 1.5 : 1});
    return list;
  };
  return knobs.choose("width", with_width(usual), options,
                      [](const LoopPlan& plan) { return number_label(plan.width); });
}

// Several registers at once give the processor independent chains to overlap.
int64_t preferred_width(const Nest& nest, const VectorCosts& costs, int variable, const VectorTarget& target) {
  const bool long_chain = costs.operations() > 16 && costs.operations() < 500;
  int64_t registers = long_chain || target.register_bytes <= 16 ? 4 : 2;
  if (nest.reduction && costs.operations() <= 16) registers = std::max<int64_t>(registers, 128 / target.register_bytes);
  // Column sums read short rows whole, and so read the array once, in order.
  const Variable& along = nest.variables[variable];
  const bool fills_eight = along.extent == 8 * costs.lanes() && along.extent <= kMostWidth;
  if (nest.reduction && along.role != Role::kReduced && fills_eight && costs.operations() <= 32) registers = 8;
  if (costs.has_scattered(variable) || nest.iterations() < 256) registers = 1;
  return std::min<int64_t>(costs.lanes() * registers, kMostWidth);
}

// A multiple of the sum's lanes, unless the last vector of each leaf would then repeat too much.
int width_along_terms(const Nest& nest, int64_t preferred, int variable) {
  const int64_t length = ceil_div(nest.reduction->bounds[1], int64_t{1} << nest.reduction->depth);
  int64_t width = std::max(preferred, kLeafLanes);
  const auto wastes = [&] { return round_up(length, width) * 10 > round_up(length, kLeafLanes) * 11; };
  while (width > kLeafLanes && (width > std::min(length - 1, nest.variables[variable].extent) || wastes())) width /= 2;
  return static_cast<int>(width);
}

// `lengths` are those of the ranges that the vector loop may be given.
void choose_width(const Dims& lengths, int64_t preferred, int64_t lanes, bool may_overlap, LoopPlan& plan) {
  auto width =
      static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(std::min(preferred, std::ranges::min(lengths)))));
  const auto divides = [&](int64_t candidate) {
    return std::ranges::all_of(lengths, [&](int64_t length) { return length % candidate == 0; });
  };
  while (width > lanes && !divides(width) && std::ranges::min(lengths) < 6 * width) width /= 2;
  plan.width = static_cast<int>(width);
  if (divides(width)) return;
  plan.tail = may_overlap ? LoopPlan::Tail::kOverlap : LoopPlan::Tail::kNarrow;
  if (lengths.size() == 1 || lengths[0] % width == 0) plan.tail_width = static_cast<int>(lengths.back() % width);
}

// Narrows the box to where the condition holds for every term, if it limits one loop and most of the box is left.
bool narrow_to(const Nest& nest, const Leaf& condition, std::vector<Interval>& box) {
  Affine looped;
  for (const Affine::Term& term : condition.index.terms) {
    if (!term.atom.is_variable()) return false;
    if (nest.variables[term.atom.variable_number()].role != Role::kReduced) looped.terms.push_back(term);
  }
  if (looped.terms.size() != 1) return false;
  const auto [atom, scale] = looped.terms[0];
  Interval rest = nest.range_of(condition.index - looped);
  if (scale < 0) rest = {condition.limit - 1 - rest.high, condition.limit - 1 - rest.low};
  Interval& side = box[atom.variable_number()];
  const Interval narrowed{std::max(side.low, -floor_div(rest.low, std::abs(scale))),
                          std::min(side.high, floor_div(condition.limit - 1 - rest.high, std::abs(scale)))};
  if (3 * (narrowed.high - narrowed.low + 1) < 2 * (nest.range_of(atom).high + 1)) return false;
  side = narrowed;
  return true;
}

void find_interior(const Nest& nest, LoopPlan& plan) {
  if (nest.iterations() < kLeastInteriorIterations) return;
  std::vector<Interval> box;
  for (const Variable& variable : nest.variables) box.push_back({0, variable.extent - 1});
  std::vector<int32_t>& truths = plan.interior_truths;
  for (int32_t id : nest.live_nodes()) {
    const ScalarNode& node = nest.node(id);
    const Leaf* leaf = nest.leaf_of(id);
    const bool follows =
        node.op == ScalarOp::kAnd && contains(truths, node.operands[0]) && contains(truths, node.operands[1]);
    if (follows || (leaf != nullptr && leaf->kind == Leaf::Kind::kInRange && narrow_to(nest, *leaf, box)))
      truths.push_back(id);
  }
  if (!truths.empty()) plan.interior = std::move(box);
}

bool try_to_merge(Nest& nest, int outer, int inner) {
  const int64_t extent = nest.variables[inner].extent;
  bool as_one = nest.variables[outer].role == nest.variables[inner].role && outer != subtree_variable(nest);
  nest.for_each_index([&](Affine& index) { as_one &= index.scale_of(outer) == index.scale_of(inner) * extent; });
  if (!as_one) return false;
  const Affine change = Affine(Atom::variable(outer)) * (1 - extent) - Affine(Atom::variable(inner));
  nest.for_each_index([&](Affine& index) {
    if (const int64_t scale = index.scale_of(inner); scale != 0) index = index + change * scale;
  });
  nest.variables[outer].extent *= extent;
  nest.variables[inner].extent = 1;
  return true;
}

}  // namespace

void merge_variables(Nest& nest, const std::vector<int>& axes) {
  int outer = -1;
  for (int inner = 0; inner < nest.variables.size(); ++inner) {
    if (nest.variables[inner].extent == 1) continue;
    const bool allowed = outer >= 0 && !contains(axes, inner) && (!contains(axes, outer) || outer == axes.back());
    if (!allowed || !try_to_merge(nest, outer, inner)) outer = inner;
  }
}

Footprint footprint_of(const Nest& nest, const std::vector<int>& values, const VectorTarget& target) {
  const VectorCosts costs(nest, target);
  std::vector<int> variables = loop_variables(nest);
  const int vector_variable = costs.best(variables);
  const auto stays_whole = [&](int variable) {
    return nest.variables[variable].role == Role::kOrdered || (vector_variable >= 0 && variable > vector_variable);
  };
  variables.erase(std::ranges::find_if(variables, stays_whole), variables.end());
  Footprint footprint;
  for (int variable : variables) {
    footprint.dimensions.push_back(
        {nest.variables[variable].extent, variable == vector_variable ? costs.lanes() : 1, variable});
  }
  for (const Access& access : costs.accesses()) {
    const int64_t unit = byte_width(access.type);
    Footprint::Touch touch{values[access.array], access.writes, access.index->constant * unit, unit};
    for (const auto& [atom, scale] : access.index->terms) {
      const int dimension = atom.is_variable() ? static_cast<int>(position_of(variables, atom.variable_number())) : -1;
      touch.terms.push_back({dimension, scale * unit, nest.range_of(atom).high + 1, !atom.is_variable()});
    }
    footprint.touches.push_back(std::move(touch));
  }
  footprint.operations = static_cast<double>(nest.iterations()) * costs.cost(vector_variable);
  return footprint;
}

LoopPlan plan_loops(Nest& nest, const Tiles& tiles, const std::vector<int>& axes, bool in_place,
                    const VectorTarget& target, const Knobs& knobs) {
  merge_variables(nest, axes);
  LoopPlan plan{.axes = axes, .loops = loop_variables(nest)};
  const int ranged = axes.empty() ? -1 : axes.back();
  if (ranged >= 0) plan.range_scale = nest.variables[ranged].extent / tiles.extents.back();
  std::erase_if(plan.loops, [&](int variable) { return variable != ranged && contains(axes, variable); });
  find_interior(nest, plan);

  const VectorCosts costs(nest, target);
  const int variable = plan.vector_variable = choose_vector_loop(costs, plan.loops, knobs);
  if (variable < 0) return plan;
  if (nest.variables[variable].role == Role::kReduced) {
    return choose_unrolling(preferred_width(nest, costs, variable, target), costs.lanes(), knobs, [&](int64_t width) {
      plan.width = width_along_terms(nest, width, variable);
      return plan;
    });
  }
  move_transposed_loop_inward(nest, costs, plan);
  choose_innermost(nest, costs, knobs, plan.loops);
  const int last = plan.loops.back();
  plan.unrolls_last =
      !nest.reduction && last != variable && last != ranged && nest.variables[last].extent <= kUnrolledExtent;
  Dims lengths = {nest.variables[variable].extent};
  if (variable == ranged) lengths = {tiles.step * plan.range_scale, tiles.last_step() * plan.range_scale};
  const int64_t usual = plan.unrolls_last ? costs.lanes() : preferred_width(nest, costs, variable, target);
  return choose_unrolling(usual, costs.lanes(), knobs, [&](int64_t width) {
    LoopPlan complete = plan;
    choose_width(lengths, width, costs.lanes(), !in_place, complete);
    return complete;
  });
}

void append_signature(const LoopPlan& plan, std::string& signature) {
  for (const std::vector<int>* list : {&plan.axes, &plan.loops}) {
    append_number(signature, static_cast<int64_t>(list->size()));
    for (int variable : *list) append_number(signature, variable);
  }
  for (int64_t number : Dims{plan.range_scale, plan.vector_variable, plan.width, static_cast<int>(plan.tail),
                             plan.tail_width, plan.unrolls_last ? 1 : 0}) {
    append_number(signature, number);
  }
}

}  // namespace stretto
