#include "overlap/windowed_einsum.h"

#include <bit>

#include "base/error.h"
#include "ir/collectives.h"
#include "ir/elements.h"
#include "numerics/sum_order.h"
#include "numerics/tensor_order.h"
#include "overlap/pipelining_flags.h"
#include "passes/patterns.h"

namespace stretto::overlap {
namespace {

using enum Opcode;

// The search does not try smaller arrays or larger groups.
constexpr int64_t kLeastTriedBytes = 1 << 20;
constexpr int64_t kMostTriedMembers = 8;

// Who exchanges with whom. At step s, the member of rank r receives from `source(r, s)`. With a power of two of
// members that is r xor s, so that neighbours in the tree of steps are neighbours in the tree of ranks.
class Rounds {
 public:
  Rounds(Builder& builder, const DeviceGroups& groups)
      : builder_(builder), groups_(groups), count_(std::ssize(groups->front())) {}

  int64_t count() const { return count_; }
  bool keeps_tree() const { return std::has_single_bit(static_cast<uint64_t>(count_)); }
  int64_t source(int64_t rank, int64_t step) const { return keeps_tree() ? rank ^ step : (rank + step) % count_; }
  // Also the step at which `rank` receives from `other`.
  int64_t before(int64_t other, int64_t rank) const {
    return keeps_tree() ? other ^ rank : (other - rank + count_) % count_;
  }

  Value exchange(Value value, int64_t step) const {
    if (step == 0) return value;
    std::vector<Dims> pairs;
    for (const Dims& group : *groups_) {
      for (int64_t rank = 0; rank < count_; ++rank) pairs.push_back({group[source(rank, step)], group[rank]});
    }
    return collective_permute(builder_, value, pairs);
  }

  // The starts of a window that is whole but for `dim`, where it begins at `offset(the device's rank)`.
  Values starts(int64_t rank, int64_t dim, const std::function<int64_t(int64_t)>& offset) const {
    const Literal table(Shape{ElementType::kS64, {std::ssize(*groups_) * count_}});
    for (const Dims& group : *groups_) {
      for (int64_t member = 0; member < count_; ++member) set_element_bits(table, group[member], offset(member));
    }
    Values all(rank, full_of_integer(builder_, {ElementType::kS64}, 0));
    all[dim] = builder_.reshape(builder_.dynamic_slice(builder_.constant(table), {partition_id(builder_)}, {1}), {});
    return all;
  }

  // One of `count` equal windows along `dim`, whose number depends on the device's rank.
  Value read(Value array, int64_t dim, const std::function<int64_t(int64_t)>& window) const {
    Dims sizes = array->shape.dims;
    sizes[dim] /= count_;
    return builder_.dynamic_slice(
        array, starts(array->shape.rank(), dim, [&](int64_t rank) { return window(rank) * sizes[dim]; }), sizes);
  }

  // Puts the windows, which are by step, in the order of their sources.
  Value assemble(const Values& windows, int64_t dim) const {
    Shape shape = windows[0]->shape;
    const int64_t size = shape.dims[dim];
    shape.dims[dim] *= count_;
    Value whole = builder_.broadcast(builder_.constant(Literal(Shape{shape.type})), shape.dims);
    for (int64_t step = 0; step < count_; ++step) {
      whole = builder_.dynamic_update_slice(
          whole, windows[step], starts(shape.rank(), dim, [&](int64_t rank) { return source(rank, step) * size; }));
    }
    return whole;
  }

 private:
  Builder& builder_;
  DeviceGroups groups_;
  int64_t count_;
};

Value sum_by_tree(Builder& builder, std::span<const Value> leaves, ElementType type) {
  if (leaves.size() == 1) return builder.convert(leaves[0], type);
  const size_t half = first_half(std::ssize(leaves));
  Value first = sum_by_tree(builder, leaves.first(half), type);
  return builder.binary(kAdd, first, sum_by_tree(builder, leaves.subspan(half), type));
}

// One index of a dot: where it is in the two operands and in the result, or -1.
struct DotIndex {
  int64_t operand[2] = {-1, -1};
  int64_t result = -1;
};

// Those of the result in its order, and then the contracting ones in theirs.
std::vector<DotIndex> indices_of(const Instruction& dot) {
  const auto& dims = dot.get<DotDims>();
  std::vector<DotIndex> indices;
  const auto add = [&](int64_t lhs, int64_t rhs) { indices.push_back({{lhs, rhs}, std::ssize(indices)}); };
  for (size_t i = 0; i < dims.lhs_batch.size(); ++i) add(dims.lhs_batch[i], dims.rhs_batch[i]);
  for (int64_t dim : other_dims(dot.operands[0]->shape.rank(), joined(dims.lhs_batch, dims.lhs_contracting)))
    add(dim, -1);
  for (int64_t dim : other_dims(dot.operands[1]->shape.rank(), joined(dims.rhs_batch, dims.rhs_contracting)))
    add(-1, dim);
  for (size_t i = 0; i < dims.lhs_contracting.size(); ++i)
    indices.push_back({{dims.lhs_contracting[i], dims.rhs_contracting[i]}});
  return indices;
}

// A value as some conversions, copies and transposes of another, the innermost of which is last.
struct Passage {
  Value source;
  int64_t dim = -1;  // of the source, if one of the value was asked about
  Values steps;

  Passage(Value value, int64_t value_dim) : source(value), dim(value_dim) {
    while (source->is(kConvert) || source->is(kCopy) || source->is(kTranspose)) {
      if (source->is(kTranspose)) dim = source->dimensions()[dim];
      steps.push_back(source);
      source = source->operands[0];
    }
  }

  Value apply(Builder& builder, Value window) const {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const Dims& dims = window->shape.dims;
      window = repeat_on(builder, **step, {window}, (*step)->is(kTranspose) ? pick(dims, (*step)->dimensions()) : dims);
    }
    return window;
  }
};

// The type in which a dot's partial sums are exact parts of its sum, if `windows` along `index` are subtrees.
std::optional<ElementType> partial_sum_type(const Instruction& dot, const DotIndex& index, int64_t windows,
                                            const Policy& policy) {
  const ElementType type = dot.shape.type, operand = dot.operands[0]->shape.type;
  if (is_integer(type) && is_integer(operand)) return bit_width(type) >= 32 ? std::optional(type) : std::nullopt;
  const Dims& contracting = dot.get<DotDims>().lhs_contracting;
  const Dims& extents = dot.operands[0]->shape.dims;
  const int64_t position = position_of(contracting, index.operand[0]);
  const int64_t terms = product(pick(extents, contracting));
  const bool are_subtrees = product(pick(extents, Dims(contracting.begin(), contracting.begin() + position))) == 1 &&
                            std::has_single_bit(static_cast<uint64_t>(windows)) && 2 * terms / windows > kLeafTerms;
  if (!are_subtrees || !is_float(type) || !is_float(operand)) return std::nullopt;
  if (policy.has_tensor_cores && is_narrow_float(operand) && !are_tensor_subtrees(terms, windows)) return std::nullopt;
  return type == ElementType::kF64 || operand == ElementType::kF64 ? ElementType::kF64 : ElementType::kF32;
}

// Whether a flag asks for something of this collective, so that the search must not turn it into permutes.
bool has_flags_that_need(const Instruction& collective, const Policy& policy) {
  const Flags& flags = policy.flags;
  if (pipelining_flag(collective, policy)) return true;
  if (collective.is(kReduceScatter)) return flags.reduce_scatter_combine_bytes.has_value();
  return flags.all_gather_combine_bytes || flags.all_gather_latency_bound_bytes || flags.fuse_all_gather == true ||
         flags.fuse_all_gather_widely == true || flags.async_all_gather == TriState::kEnabled;
}

class Windower {
 public:
  Windower(Computation& computation, Policy& policy, const std::function<bool(const Instruction&, int64_t)>& is_wanted)
      : computation_(computation), policy_(policy), is_wanted_(is_wanted) {}

  void run() {
    if (std::ranges::none_of(computation_.instructions(), [](const auto& one) { return one->is(kDot); })) return;
    for (const Values& users : computation_.users()) read_once_.push_back(users.size() == 1);
    for (Value result : computation_.results) read_once_[result->id] = false;
    Values scatters;
    for (const auto& instruction : computation_.instructions()) {
      if (instruction->is(kReduceScatter) && can_window_scatter(*instruction)) scatters.push_back(instruction.get());
    }
    replace_instructions(computation_, [&](Builder& builder, const Instruction& instruction) {
      return replace_with(contains(scatters, &instruction) ? window_scatter(builder, instruction) : nullptr);
    });
    window_gathers();
  }

 private:
  struct Site {
    Value gather;
    int side;
    DotIndex index;
    Passage passage;
  };

  bool can_window_scatter(const Instruction& scatter) const {
    const auto& attributes = scatter.get<Collective>();
    if (scatter.shape.is_tuple() || attributes.combiner != kAdd || scatter.shape.type == ElementType::kPred)
      return false;
    const Passage passage(scatter.operands[0], attributes.dims[0]);
    return passage.source->is(kDot) &&
           std::ranges::all_of(joined(passage.steps, {passage.source}),
                               [&](Value one) { return read_once_[one->id]; }) &&
           is_wanted_(scatter, scatter.operands[0]->shape.bytes());
  }

  Value window_scatter(Builder& builder, const Instruction& scatter) {
    const Rounds rounds(builder, scatter.get<Collective>().groups);
    const Passage passage(scatter.operands[0], scatter.get<Collective>().dims[0]);
    const Instruction& dot = *passage.source;
    const DotIndex index = indices_of(dot)[passage.dim];
    Values leaves(rounds.count());
    // The device's own window comes last, while the others travel.
    for (int64_t step = rounds.count(); step-- > 0;) {
      Values operands = dot.operands;
      for (int side = 0; side < 2; ++side) {
        if (index.operand[side] < 0) continue;
        operands[side] =
            rounds.read(operands[side], index.operand[side], [&](int64_t rank) { return rounds.before(rank, step); });
      }
      Value partial = builder.dot(operands[0], operands[1], dot.get<DotDims>(), dot.shape.type);
      leaves[step] = rounds.exchange(passage.apply(builder, partial), step);
    }
    if (!rounds.keeps_tree()) {
      Value by_step = builder.concatenate(leaves, 0);
      for (int64_t other = 0; other < rounds.count(); ++other)
        leaves[other] = rounds.read(by_step, 0, [&](int64_t rank) { return rounds.before(other, rank); });
    }
    note(dot, scatter);
    return builder.convert(sum_by_tree(builder, leaves, accumulator_type(kAdd, scatter.shape.type)),
                           scatter.shape.type);
  }

  // Where a dot reads a gathered dimension, in the larger array if there are two.
  std::optional<Site> find_site(const Instruction& dot) const {
    std::optional<Site> best;
    for (const DotIndex& index : indices_of(dot)) {
      for (int side = 0; side < 2; ++side) {
        if (index.operand[side] < 0) continue;
        const Passage passage(dot.operands[side], index.operand[side]);
        Value gather = passage.source;
        if (!gather->is(kAllGather) || gather->get<Collective>().dims[0] != passage.dim) continue;
        if (index.result < 0 && !partial_sum_type(dot, index, gather->get<Collective>().group_size(), policy_))
          continue;
        if ((!best || gather->shape.bytes() > best->gather->shape.bytes()) &&
            is_wanted_(*gather, gather->shape.bytes()))
          best = {gather, side, index, passage};
      }
    }
    return best;
  }

  void window_gathers() {
    std::map<const Instruction*, Site> sites;
    std::map<const Instruction*, Values> windows;  // by gather, and then by step
    for (const auto& instruction : computation_.instructions()) {
      const std::optional<Site> site = instruction->is(kDot) ? find_site(*instruction) : std::nullopt;
      if (!site) continue;
      sites.emplace(instruction.get(), *site);
      windows[site->gather];
      note(*instruction, *site->gather);
    }
    if (sites.empty()) return;
    replace_instructions(computation_, [&](Builder& builder, const Instruction& instruction) -> Replacement {
      if (const auto site = sites.find(&instruction); site != sites.end())
        return Values{window_dot(builder, instruction, site->second, windows[site->second.gather])};
      const auto found = windows.find(&instruction);
      if (found == windows.end()) return std::nullopt;
      // Its other readers get it from the same permutes.
      const Rounds rounds(builder, instruction.get<Collective>().groups);
      for (int64_t step = 0; step < rounds.count(); ++step)
        found->second.push_back(rounds.exchange(instruction.operands[0], step));
      return Values{rounds.assemble(found->second, instruction.get<Collective>().dims[0])};
    });
  }

  Value window_dot(Builder& builder, const Instruction& dot, const Site& site, const Values& windows) const {
    const Rounds rounds(builder, site.gather->get<Collective>().groups);
    const bool sums = site.index.result < 0;
    const ElementType type = sums ? partial_sum_type(dot, site.index, rounds.count(), policy_).value() : dot.shape.type;
    const int other = 1 - site.side;
    Values partials;
    for (int64_t step = 0; step < rounds.count(); ++step) {
      Values operands = dot.operands;
      operands[site.side] = site.passage.apply(builder, windows[step]);
      if (const int64_t dim = site.index.operand[other]; dim >= 0)
        operands[other] = rounds.read(operands[other], dim, [&](int64_t rank) { return rounds.source(rank, step); });
      partials.push_back(builder.dot(operands[0], operands[1], dot.get<DotDims>(), type));
    }
    return sums ? builder.convert(sum_by_tree(builder, partials, type), dot.shape.type)
                : rounds.assemble(partials, site.index.result);
  }

  void note(const Instruction& dot, const Instruction& collective) {
    policy_.changes.push_back(fmt::format("windowed einsum: {} and its {} take {} steps", describe(dot),
                                          name_of(collective.opcode), collective.get<Collective>().group_size()));
  }

  Computation& computation_;
  Policy& policy_;
  const std::function<bool(const Instruction&, int64_t)>& is_wanted_;
  std::vector<bool> read_once_;  // by id, before any change
};

}  // namespace

void window_einsums(Computation& entry, Policy& policy) {
  const Flags& flags = policy.flags;
  std::optional<bool> chosen;
  const std::function is_wanted = [&](const Instruction& collective, int64_t bytes) {
    const int64_t members = collective.get<Collective>().group_size();
    if (members < 2 || bytes == 0) return false;
    if (flags.windowed_einsum_mib >= 0) return bytes >> 20 >= flags.windowed_einsum_mib;
    if (bytes < kLeastTriedBytes || members > kMostTriedMembers || !policy.may_overlap(collective) ||
        has_flags_that_need(collective, policy))
      return false;
    if (!chosen) chosen = policy.ask({.key = "windowed einsums", .alternatives = {1}, .forks = true}) == 1;
    return *chosen;
  };
  for_each_sequence(entry, [&](Computation& computation) { Windower(computation, policy, is_wanted).run(); });
}

}  // namespace stretto::overlap
