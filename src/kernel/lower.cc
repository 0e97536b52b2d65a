#include "kernel/lower.h"

#include <bit>
#include <utility>

#include "base/error.h"
#include "kernel/build_nest.h"
#include "numerics/scalar_operators.h"
#include "numerics/sum_order.h"
#include "passes/fusibility.h"
#include "passes/in_place.h"

namespace stretto {
namespace {

using Role = Variable::Role;

constexpr int64_t kLeastWorkToCut = 1 << 15;
// Processors fetch neighbouring lines, so cores that write narrower strips take memory from each other.
constexpr int64_t kLeastStripBytes = 512;
constexpr int64_t kMostSubtrees = 128;

std::vector<Variable> variables_over(const Dims& extents, Role role = Role::kParallel) {
  std::vector<Variable> variables;
  for (int64_t extent : extents) variables.push_back({extent, role});
  return variables;
}

Index part_of(const Index& index, size_t first, size_t count) {
  const auto part = std::span(index).subspan(first, count);
  return {part.begin(), part.end()};
}

std::vector<Scalar> scalars_of(const std::vector<Element>& elements) {
  std::vector<Scalar> scalars;
  for (const Element& element : elements) {
    scalars.push_back(element.value);
    if (element.imag) scalars.push_back(element.imag);
  }
  return scalars;
}

class FusionLowering {
 public:
  FusionLowering(const Instruction& fusion, const Dims& planes, int threads, std::optional<int64_t> subtrees)
      : fusion_(fusion), results_(fusion.body().results), planes_(planes), threads_(threads), subtrees_(subtrees) {}

  Kernel run() {
    const Instruction& first = *(results_[0]->is(Opcode::kGetTupleElement) ? results_[0]->operands[0] : results_[0]);
    const auto reduction = std::ranges::find_if(results_, has_own_loop);
    if (fusion_.get<Fusion>().kind == Fusion::Kind::kUnrolled) {
      lower_unrolled();
    } else if (reduction != results_.end()) {
      lower_reduction(**reduction);
    } else if (first.is(Opcode::kScatter)) {
      lower_scatter(first);
    } else if (first.shape.is_tuple()) {
      lower_reduction(first);
    } else if (updated_operand_count(first) > 0) {
      lower_update(first);
    } else if (results_.size() == 1 && first.is(Opcode::kConcatenate) && !is_pointwise(first)) {
      lower_concatenate(first);
    } else {
      // Any operation can be computed an element at a time, even one that fusion judged by operands now outside.
      lower_map();
    }
    return std::move(kernel_);
  }

 private:
  using Context = NestDraft;

  static bool has_own_loop(const Instruction* instruction) {
    return (instruction->is(Opcode::kReduce) || instruction->is(Opcode::kReduceWindow)) && !is_pointwise(*instruction);
  }

  int result_array(size_t result) const { return static_cast<int>(fusion_.operands.size() + result); }

  void add_nest(const std::vector<Variable>& domain, const std::function<void(Context&)>& fill) {
    kernel_.nests.push_back(build_nest(fusion_, planes_, domain, fill));
  }

  void store(Context& context, std::vector<Store>& stores, size_t result, const Affine& position, Element element) {
    add_store(stores, result_array(result), context.elements.stored_position(result_array(result), position), element);
  }

  void store_result(Context& context, size_t result, const Place& place) {
    const Element element = context.elements.element(*results_[result], place);
    store(context, context.nest.stores, result, flatten(place.index, place.dims), element);
  }

  void lower_unrolled() {
    add_nest({}, [&](Context& context) {
      for (size_t result = 0; result < results_.size(); ++result) {
        const Dims& dims = results_[result]->shape.dims;
        Dims coordinates(dims.size());
        do {
          store_result(context, result, {dims, constant_index(coordinates)});
        } while (next_index(coordinates, dims));
      }
    });
  }

  void lower_map() {
    const Dims& dims =
        std::ranges::max(results_, {}, [](const Instruction* result) { return result->shape.rank(); })->shape.dims;
    add_nest(variables_over(dims), [&](Context& context) {
      for (size_t result = 0; result < results_.size(); ++result) store_result(context, result, {dims, context.index});
    });
  }

  void lower_concatenate(const Instruction& root) {
    int64_t start = 0;
    for (const Instruction* operand : root.operands) {
      add_nest(variables_over(operand->shape.dims), [&](Context& context) {
        Index target = context.index;
        target[root.position()].constant += start;
        store(context, context.nest.stores, 0, flatten(target, root.shape.dims),
              context.elements.element_at(*operand, context.index));
      });
      start += operand->shape.dims[root.position()];
    }
  }

  void lower_update(const Instruction& root) {
    kernel_.updated_operands = 1;
    const Instruction& update = *root.operands[1];
    add_nest(variables_over(update.shape.dims), [&](Context& context) {
      Index target = context.elements.dynamic_start(root, 2, update.shape.dims);
      for (size_t i = 0; i < target.size(); ++i) target[i] = target[i] + context.index[i];
      store(context, context.nest.stores, 0, flatten(target, root.shape.dims),
            context.elements.element_at(update, context.index));
    });
  }

  // Updates can collide along a dimension unless it is a batch or runs along an operand dimension that no index moves.
  static std::vector<Variable> scatter_domain(const Instruction& root) {
    const auto& indexing = root.get<Indexing>();
    const Shape& updates = root.operands.back()->shape;
    std::vector<Variable> domain = variables_over(updates.dims, Role::kOrdered);
    const Dims along = windowed_operand_dims(indexing, root.operands[0]->shape.rank());
    for (size_t i = 0; i < along.size(); ++i) {
      const bool innermost = indexing.window_dims[i] == updates.rank() - 1;
      if (innermost || !contains(indexing.indexed_dims, along[i]))
        domain[indexing.window_dims[i]].role = Role::kParallel;
    }
    for (int64_t dim : pick(other_dims(updates.rank(), indexing.window_dims), indexing.indices_batching_dims)) {
      domain[dim].role = Role::kParallel;
    }
    return domain;
  }

  // Threads can each take a strip of the columns of all the updates.
  int64_t strip_count(const Instruction& root, const std::vector<Variable>& domain) const {
    const auto& indexing = root.get<Indexing>();
    const Shape& updates = root.operands.back()->shape;
    if (updates.elements() < kLeastWorkToCut || domain.front().role == Role::kParallel ||
        !contains(indexing.window_dims, updates.rank() - 1) ||
        contains(indexing.indexed_dims, windowed_operand_dims(indexing, root.operands[0]->shape.rank()).back())) {
      return 1;
    }
    for (int64_t strips = threads_; strips > 1; --strips) {
      const int64_t bytes = updates.dims.back() / strips * byte_width(updates.type);
      if (updates.dims.back() % strips == 0 && bytes >= kLeastStripBytes) return strips;
    }
    return 1;
  }

  // A window that is out of bounds is clamped, and then stores what was there.
  void lower_scatter(const Instruction& root) {
    const size_t count = kernel_.updated_operands = root.operands.size() / 2;
    const auto& indexing = root.get<Indexing>();
    const Shape& shape = root.operands[0]->shape;
    const Instruction& indices = *root.operands[count];
    Dims window(shape.rank(), 1);
    const Dims along = windowed_operand_dims(indexing, shape.rank());
    for (size_t i = 0; i < along.size(); ++i)
      window[along[i]] = root.operands.back()->shape.dims[indexing.window_dims[i]];

    std::vector<Variable> domain = scatter_domain(root);
    const int64_t strips = strip_count(root, domain);
    if (strips > 1) {
      domain.back().extent /= strips;
      domain.insert(domain.begin(), Variable{strips});
    }
    add_nest(domain, [&](Context& context) {
      if (strips > 1) {
        context.index.back() = context.index.back() + context.index[0] * domain.back().extent;
        context.index.erase(context.index.begin());
      }
      NestBuilder& builder = context.builder;
      Index target = window_coordinates(indexing, shape.rank(), context.index);
      Scalar inside = builder.graph().boolean(true);
      const std::vector<Element> start = context.elements.start_components(indices, indexing, context.index);
      for (size_t i = 0; i < start.size(); ++i) {
        const int64_t dim = indexing.indexed_dims[i];
        const int64_t room = shape.dims[dim] - window[dim];
        target[dim] = target[dim] + builder.clamped(start[i], indices.shape.type, room);
        inside = inside & unsigned_le(convert(start[i], indices.shape.type, ElementType::kS64).value, room);
      }
      const Affine position = flatten(target, shape.dims);
      std::vector<Element> arguments;
      for (size_t i = 0; i < count; ++i) {
        arguments.push_back(builder.load(Leaf::Kind::kReload, result_array(i), root.operands[i]->shape, position));
      }
      for (size_t i = 0; i < count; ++i) {
        arguments.push_back(context.elements.element_at(*root.operands[count + 1 + i], context.index));
      }
      const std::vector<Element> combined = apply_body(builder.graph(), root.body(), arguments);
      for (size_t i = 0; i < count; ++i) {
        store(context, context.nest.stores, i, position, select(inside, combined[i], arguments[i]));
      }
    });
  }

  Reduction::Order order_of(const Instruction& leader) const {
    if (!tree_combiner(leader.body())) return Reduction::Order::kLeftToRight;
    const bool rounds = std::ranges::any_of(results_, [](const Instruction* result) {
      if (!has_own_loop(result) || !is_inexact(result->shape.type)) return false;
      const std::optional<Opcode> combiner = tree_combiner(result->body());
      return combiner == Opcode::kAdd || combiner == Opcode::kMultiply;
    });
    return rounds ? Reduction::Order::kTree : Reduction::Order::kAny;
  }

  // Subtrees give threads work where results are few, and keep a reduction over leading dimensions within the cache.
  int64_t subtree_count(const Instruction& leader) const {
    const int64_t terms = term_count(leader);
    const int64_t results = leader.shape.result(0).elements();
    if (!leader.is(Opcode::kReduce) || !tree_combiner(leader.body())) return 1;
    if (subtrees_) return *subtrees_;
    int64_t cost = 0;
    for (const auto& instruction : fusion_.body().instructions()) {
      if (is_elementwise(instruction->opcode)) cost += element_cost(*instruction);
    }
    if (terms * results * (1 + cost / 4) < kLeastWorkToCut) return 1;
    const int64_t parallelism = std::max(4 * threads_, 16);
    const bool keeps_last = leader.dimensions().back() != leader.operands[0]->shape.rank() - 1;
    const int64_t leading = product(std::span(leader.operands[0]->shape.dims).first(leader.dimensions().front()));
    if ((keeps_last ? leading : results) >= parallelism || results >= parallelism * terms) return 1;
    const int64_t leaves = int64_t{1} << tree_depth(terms);
    const auto wanted = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(parallelism)));
    return std::min({leaves, wanted, kMostSubtrees});
  }

  // Carries the reduction through the nest, and returns its totals.
  static std::vector<Element> accumulate(Context& context, const Instruction& reduction, const Index& result,
                                         const Index& term) {
    ScalarGraph& graph = context.builder.graph();
    const std::optional<Opcode> combiner = tree_combiner(reduction.body());
    const std::vector<Element> terms = context.elements.terms(reduction, result, term);
    std::vector<Element> lhs, rhs, totals, start, combined;
    for (size_t i = 0; i < terms.size(); ++i) {
      ElementType type = reduction.operands[i]->shape.type;
      if (combiner) type = accumulator_type(*combiner, type);
      for (auto* list : {&lhs, &rhs, &totals}) list->push_back(context.builder.carried(type));
      if (!combiner) continue;
      start = {identity_element(graph, *combiner, type)};
      combined = {apply_binary(*combiner, type, lhs[0], rhs[0])};
    }
    if (!combiner) {
      start = context.elements.initial_values(reduction);
      combined = apply_body(graph, reduction.body(), joined(lhs, rhs));
    }
    for (size_t i = 0; i < scalars_of(terms).size(); ++i) {
      const auto id = [&](const std::vector<Element>& elements) { return scalars_of(elements)[i].id; };
      context.nest.reduction->accumulators.push_back(
          {id(start), id(terms), id(lhs), id(rhs), id(combined), id(totals)});
    }
    return totals;
  }

  // All the reductions of a fusion have the leader's shape and dimensions. Other results have its operand's size.
  void lower_reduction(const Instruction& leader) {
    const Dims& result_dims = leader.shape.result(0).dims;
    const Dims extents = term_dims(leader);
    const int64_t subtrees = subtree_count(leader);
    const Dims partial_dims = joined({subtrees}, result_dims);
    const Reduction::Order order = order_of(leader);
    const int top_levels = std::countr_zero(static_cast<uint64_t>(subtrees));
    const Dims bounds = subtree_bounds(product(extents), top_levels);
    const int depth = order == Reduction::Order::kTree ? tree_depth(product(extents)) - top_levels : 0;

    add_nest(joined(variables_over(partial_dims), variables_over(extents, Role::kReduced)), [&](Context& context) {
      Reduction& reduction = context.nest.reduction.emplace(Reduction{order, {}, bounds, depth, subtrees > 1 ? 0 : -1});
      const Index result = part_of(context.index, 1, result_dims.size());
      const Index term = part_of(context.index, partial_dims.size(), extents.size());
      const Affine position = flatten(context.index, partial_dims);
      if (order == Reduction::Order::kLeftToRight) {
        const std::vector<Element> totals = accumulate(context, leader, result, term);
        for (size_t i = 0; i < totals.size(); ++i) store(context, reduction.final_stores, i, position, totals[i]);
        return;
      }
      int temporary = result_array(results_.size());
      for (size_t i = 0; i < results_.size(); ++i) {
        if (!has_own_loop(results_[i])) {
          const Shape& input = leader.operands[0]->shape;
          const Dims order_of_dims = joined(other_dims(input.rank(), leader.dimensions()), leader.dimensions());
          store_result(context, i, {input.dims, pick(joined(result, term), inverse_permutation(order_of_dims))});
        } else if (const Element total = accumulate(context, *results_[i], result, term)[0]; subtrees > 1) {
          add_store(reduction.final_stores, temporary++, position, total);
        } else {
          store(context, reduction.final_stores, i, position, context.elements.finish(*results_[i], total));
        }
      }
    });
    if (subtrees > 1) add_up_subtrees(subtrees, result_dims);
  }

  void add_up_subtrees(int64_t subtrees, const Dims& dims) {
    add_nest(variables_over(dims), [&](Context& context) {
      kernel_.temporary_bytes.clear();
      const Affine position = flatten(context.index, dims);
      for (size_t i = 0; i < results_.size(); ++i) {
        if (!has_own_loop(results_[i])) continue;
        const Opcode combiner = tree_combiner(results_[i]->body()).value();
        const ElementType type = accumulator_type(combiner, results_[i]->shape.type);
        const int temporary = result_array(results_.size() + kernel_.temporary_bytes.size());
        kernel_.temporary_bytes.push_back(subtrees * product(dims) * byte_width(type));
        const std::function<Element(int64_t, int64_t)> total = [&](int64_t first, int64_t count) {
          if (count == 1)
            return context.builder.load(Leaf::Kind::kLoad, temporary, Shape{type}, position + first * product(dims));
          const Element left = total(first, count / 2);
          return apply_binary(combiner, type, left, total(first + count / 2, count / 2));
        };
        store(context, context.nest.stores, i, position, context.elements.finish(*results_[i], total(0, subtrees)));
      }
    });
  }

  const Instruction& fusion_;
  const std::vector<Instruction*>& results_;
  const Dims& planes_;
  const int threads_;
  const std::optional<int64_t> subtrees_;
  Kernel kernel_;
};

}  // namespace

Kernel lower_fusion(const Instruction& fusion, const Dims& planes, int threads, std::optional<int64_t> subtrees) {
  return FusionLowering(fusion, planes, threads, subtrees).run();
}

std::set<int64_t> leaf_lengths(const Dims& bounds, int depth) {
  std::set<int64_t> lengths;
  for (size_t i = 1; i < bounds.size(); ++i) lengths.insert(bounds[i] - bounds[i - 1]);
  for (int level = 0; level < depth; ++level) {
    for (int64_t length : std::exchange(lengths, {})) {
      const int64_t left = length > kLeafTerms ? first_half(length) : length;
      lengths.insert({left, length - left});
    }
  }
  return lengths;
}

}  // namespace stretto
