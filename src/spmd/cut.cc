#include "spmd/cut.h"

#include "numerics/sum_order.h"
#include "spmd/route.h"

namespace stretto::spmd {
namespace {

using enum Opcode;
using Assignment = std::vector<Axes>;  // by factor

// The arrays whose placements are tried, in every order.
constexpr size_t kMostSources = 3;
// A guess at the part of a shard that a shift moves.
constexpr double kShiftedShare = 0.25;
// To gather everything also has each device compute all of a result of which it needs a part.
constexpr double kPriceOfRepeatedWork = 2;

// The operands in which an operation is linear, all at once.
Dims linear_operands(const Instruction& op) {
  const auto adds = [&] { return tree_combiner(op.body()) == kAdd; };
  // clang-format off
  switch (op.opcode) {
    case kAdd: case kSubtract: case kConcatenate: case kPad:
      return count_to(std::ssize(op.operands));
    case kNegate: case kCopy: case kReal: case kImag: case kReshape: case kTranspose: case kSlice: case kReverse:
    case kDynamicSlice:
      return {0};
    case kConvert: case kDivide:
      return is_inexact(op.shape.type) && is_inexact(op.operands[0]->shape.type) ? Dims{0} : Dims{};
    case kSelect:             return {1, 2};
    case kDynamicUpdateSlice: return {0, 1};
    case kReduce:             return adds() ? Dims{0, 1} : Dims{};
    case kCumulative:         return adds() ? Dims{0} : Dims{};
    default:                  return {};
  }
  // clang-format on
}

class Chooser {
 public:
  Chooser(const Instruction& op, const Factors& factors, const std::vector<const Placement*>& placements,
          const OperandCost& operand_cost)
      : op_(op),
        factors_(factors),
        placements_(placements),
        operand_cost_(operand_cost),
        operands_(op.operands.size()) {
    if (op.shape.result_count() == 1 && !placements.back()->unreduced.empty()) carry_partial_sums();
  }

  Cut choose() {
    const Assignment start = agreed_sums();
    // Most operations need nothing moved.
    Assignment all = start;
    for (int array = std::ssize(placements_); array-- > 0;) all = extended(std::move(all), array);
    consider(all);
    if (best_cost_ == 0) return std::move(best_);

    const Dims from = sources();
    search(start, from);
    for (int64_t array : from) {
      if (array >= operands_) continue;
      const bool is_unusable = count_axes(extended(Assignment(factors_.list.size()), array)) == 0;
      best_.gathers_everything |= is_unusable && count_axes(best_.by_factor) == 0;
    }
    return std::move(best_);
  }

 private:
  const Shape& shape_of(int64_t array) const {
    return array < operands_ ? op_.operands[array]->shape : op_.shape.result(array - operands_);
  }
  Share share_of(int factor, Factor::Place place) const {
    return factors_.share(factor, place, placements_[place.array]->dims[place.dim]);
  }
  static int64_t count_axes(const Assignment& assignment) {
    int64_t count = 0;
    for (const Axes& axes : assignment) count += std::ssize(axes);
    return count;
  }

  // A linear operation whose result is wanted unreduced works on the parts as they are.
  void carry_partial_sums() {
    carried_by_operand_.resize(operands_);
    const bool is_product = op_.is(kMultiply) || op_.is(kDot) || op_.is(kConvolution);
    const Dims linear = is_product ? Dims{0, 1} : linear_operands(op_);
    for (int64_t operand : linear) {
      carried_by_operand_[operand] =
          without(among(placements_.back()->unreduced, placements_[operand]->unreduced), carried_);
      carried_ = joined(carried_, carried_by_operand_[operand]);
    }
    if (is_product) return;
    for (int64_t operand : linear) carried_by_operand_[operand] = carried_;
  }

  bool fits(const Assignment& assignment, int index, int64_t count) const {
    const Factor& factor = factors_.list[index];
    if (factor.kind == Factor::Kind::kWhole || factor.size / count < factor.least_shard) return false;
    if (factor.shard_multiple > 0 && factor.size % (count * factor.shard_multiple) != 0) return false;
    // In a product of factors, a shard must be one run of elements.
    for (const Factor::Place& place : factor.places) {
      if (factors_.at(place).size() > 1 && factor.size % count != 0) return false;
      for (int64_t major : factors_.at(place)) {
        if (major == index) break;
        if (ways(assignment[major]) != factors_.list[major].size) return false;
      }
    }
    return true;
  }

  bool try_to_add(Assignment& assignment, int factor, Axis axis) const {
    if (clashes(carried_, axis) ||
        std::ranges::any_of(assignment, [&](const Axes& axes) { return clashes(axes, axis); })) {
      return false;
    }
    if (!fits(assignment, factor, ways(assignment[factor]) * axis.size)) return false;
    assignment[factor].push_back(axis);
    return true;
  }

  void try_to_extend(Assignment& assignment, int factor, std::span<const Axis> axes) const {
    if (!is_prefix(assignment[factor], axes)) return;
    for (size_t i = assignment[factor].size(); i < axes.size() && try_to_add(assignment, factor, axes[i]);) ++i;
  }

  // With as many of one array's axes as still fit.
  Assignment extended(Assignment assignment, int array) const {
    for (int dim = 0; dim < std::ssize(placements_[array]->dims); ++dim) {
      if (placements_[array]->dims[dim].empty()) continue;
      for (int64_t factor : factors_.at({array, dim}))
        try_to_extend(assignment, factor, share_of(factor, {array, dim}).axes);
    }
    return assignment;
  }

  // A sum that all operands cut alike is split there, even where gathering them would move less: every device would
  // then do all the work.
  Assignment agreed_sums() const {
    Assignment assignment(factors_.list.size());
    if (!op_.is(kDot) && !op_.is(kConvolution) && !op_.is(kReduce)) return assignment;
    for (int index = 0; index < std::ssize(factors_.list); ++index) {
      const Factor& factor = factors_.list[index];
      if (factor.kind != Factor::Kind::kSummed) continue;
      std::span<const Axis> agreed = share_of(index, factor.places[0]).axes;
      for (const Factor::Place& place : factor.places)
        agreed = agreed.first(common_prefix(agreed, share_of(index, place).axes));
      try_to_extend(assignment, index, agreed);
    }
    return assignment;
  }

  // The first result and the largest operands, of those that are cut.
  Dims sources() const {
    Dims arrays;
    for (int64_t array = 0; array < operands_; ++array) {
      if (placements_[array]->is_split() && shape_of(array).elements() > 0) arrays.push_back(array);
    }
    std::ranges::sort(arrays, {}, [&](int64_t array) { return std::pair(-shape_of(array).bytes(), array); });
    const auto result = std::find_if(placements_.begin() + operands_, placements_.end(),
                                     [](const Placement* placement) { return placement->is_split(); });
    if (result != placements_.end()) arrays.insert(arrays.begin(), result - placements_.begin());
    if (arrays.size() > kMostSources) arrays.resize(kMostSources);
    return arrays;
  }

  void search(const Assignment& assignment, const Dims& arrays) {
    consider(assignment);
    for (int64_t array : arrays) {
      const Assignment next = extended(assignment, array);
      Dims others = arrays;
      std::erase(others, array);
      if (next != assignment) search(next, others);
      consider(with_displaced_axes(next, array));
    }
  }

  // An axis that cannot stay on its factor may cut another, for an all-to-all in place of an all-gather.
  Assignment with_displaced_axes(Assignment assignment, int array) const {
    for (const Axis& axis : placements_[array]->split_axes()) {
      for (const Dims& dim : factors_.arrays[array]) {
        for (int64_t index : dim) {
          const Factor& factor = factors_.list[index];
          const bool is_plain = factor.kind == Factor::Kind::kParallel && !factor.shifts;
          if (is_plain && factor.size % (ways(assignment[index]) * axis.size) == 0) try_to_add(assignment, index, axis);
        }
      }
    }
    return assignment;
  }

  Placement placement_of(const Assignment& assignment, int array) const {
    Placement placement = Placement::replicated(shape_of(array).rank());
    for (int dim = 0; dim < std::ssize(placement.dims); ++dim) {
      for (int64_t index : factors_.at({array, dim})) {
        const Axes& axes = assignment[index];
        // A device that has the whole dimension takes its range from that.
        const Factor& factor = factors_.list[index];
        const bool stays_whole = array < operands_ && factor.shifts && factor.kind == Factor::Kind::kParallel &&
                                 placements_[array]->dims[dim].empty() &&
                                 std::ranges::none_of(axes, [&](Axis axis) { return placements_[array]->uses(axis); });
        if (!stays_whole) placement.dims[dim] = joined(std::move(placement.dims[dim]), axes);
      }
    }
    if (array < operands_) {
      if (!carried_.empty()) placement.unreduced = carried_by_operand_[array];
      return placement;
    }
    placement.unreduced = carried_;
    for (size_t index = 0; index < assignment.size(); ++index) {
      if (factors_.list[index].kind != Factor::Kind::kSummed) continue;
      placement.unreduced = joined(std::move(placement.unreduced), assignment[index]);
    }
    return placement;
  }

  double shifted_elements(const Placement& placement, int array) const {
    double elements = 0;
    for (int dim = 0; dim < std::ssize(placement.dims); ++dim) {
      if (placement.dims[dim].empty() || !factors_.list[factors_.at({array, dim})[0]].shifts) continue;
      const int64_t smaller = std::min(shape_of(array).elements(), shape_of(operands_).elements());
      elements += kShiftedShare * static_cast<double>(smaller) / static_cast<double>(ways(placement.split_axes()));
    }
    return elements;
  }

  void consider(const Assignment& assignment) {
    if (contains(tried_, assignment)) return;
    tried_.push_back(assignment);
    Cut cut{assignment};
    double bytes = 0;
    bool is_wanted_cut = false;
    for (int array = 0; array < std::ssize(placements_); ++array) {
      const Shape& shape = shape_of(array);
      Placement placement = placement_of(assignment, array);
      if (array < operands_) {
        bytes += (operand_cost_(array, placement) + shifted_elements(placement, array)) * byte_width(shape.type);
        cut.operands.push_back(std::move(placement));
        continue;
      }
      is_wanted_cut |= placements_[array]->is_split();
      const ElementType sent = placement.unreduced.empty() ? shape.type : accumulator_type(kAdd, shape.type);
      bytes += plan_route(shape.dims, placement, *placements_[array]).elements_received * byte_width(sent);
      if (op_.is(kTopK)) {
        const int64_t candidates = product(placement.shard_dims(shape.dims)) * (ways(assignment.back()) - 1);
        bytes += static_cast<double>(candidates * byte_width(shape.type));
      }
      cut.results.push_back(std::move(placement));
    }
    if (count_axes(assignment) == 0 && is_wanted_cut) bytes *= kPriceOfRepeatedWork;
    const bool spreads_work = bytes == best_cost_ && count_axes(assignment) > count_axes(best_.by_factor);
    if (tried_.size() > 1 && bytes >= best_cost_ && !spreads_work) return;
    best_ = std::move(cut);
    best_cost_ = bytes;
  }

  const Instruction& op_;
  const Factors& factors_;
  const std::vector<const Placement*>& placements_;
  const OperandCost& operand_cost_;
  int64_t operands_;
  Axes carried_;
  std::vector<Axes> carried_by_operand_;
  std::vector<Assignment> tried_;
  Cut best_;
  double best_cost_ = 0;
};

}  // namespace

Cut choose_cut(const Instruction& op, const Factors& factors, const std::vector<const Placement*>& placements,
               const OperandCost& operand_cost) {
  return Chooser(op, factors, placements, operand_cost).choose();
}

}  // namespace stretto::spmd
