#include "cuda/codegen/reduction_layout.h"

#include <bit>
#include <numeric>

#include "cuda/codegen/size_knob.h"
#include "kernel/lower.h"
#include "numerics/sum_order.h"

namespace stretto::cuda {
namespace {

constexpr int64_t kUsualBlockThreads = 256;
// For each multiprocessor: enough to keep memory busy, and all that it holds.
constexpr int64_t kEnoughThreads = 512, kResidentThreads = 2048;
constexpr int64_t kStaticSharedBytes = 48 << 10;
// The operations that a thread's terms in flight may take, and the sums that it may hold.
constexpr int64_t kMostCostInFlight = 512, kMostThreadSums = 32;
// A block of 1024 threads leaves each few registers.
constexpr int64_t kCheapTerm = 16;
constexpr int64_t kLeastThreadTerms = 4, kSectorResults = 8;
// A second launch pays where threads would have more terms than the first of these, and leaves them the second.
constexpr int64_t kMostThreadTerms = 128, kCutThreadTerms = 32, kMostSubtrees = 128;

class Designer {
 public:
  Designer(const Nest& nest, const Target& target, const Knobs& knobs)
      : nest_(nest),
        reduction_(*nest.reduction),
        knobs_(knobs),
        multiprocessors_(target.multiprocessors),
        cost_(std::max<int64_t>(iteration_cost(nest), 1)),
        sums_(std::ssize(reduction_.accumulators)),
        in_flight_(floor_of(std::min(kMostCostInFlight / cost_, kLeafLanes))),
        most_threads_(floor_of(std::min<int64_t>(cost_ <= kCheapTerm ? 1024 : 512, kStaticSharedBytes / 8 / sums_))),
        layout_{coalesced_space(nest, nest.variables_that(Variable::Role::kParallel)),
                ordered_space(nest, nest.variables_that(Variable::Role::kReduced))} {}

  ReductionLayout run() {
    // What is exact in any order follows the tree too.
    const bool has_tree = reduction_.order != Reduction::Order::kLeftToRight;
    if (has_tree) layout_.depth = tree_depth(reduction_.bounds[1] - reduction_.bounds[0]);
    lengths_ = leaf_lengths(reduction_.bounds, layout_.depth);
    layout_.leaf_lanes = has_tree ? kLeafLanes : 1;
    if (!has_tree) {
      choose_width(1);
    } else if (goes_along_rows()) {
      share_rows();
    } else {
      share_columns();
    }
    choose_rounds();
    choose_block();
    return layout_;
  }

 private:
  int64_t leaves() const { return int64_t{1} << layout_.depth; }

  bool goes_along_rows() const {
    const auto adjacency = [&](const ThreadSpace& space) {
      return space.digits.empty() ? -1 : adjacent_bytes(nest_, space.digits.back().back());
    };
    const bool usual = adjacency(layout_.terms) > adjacency(layout_.results) ||
                       layout_.results.size() < kSectorResults || layout_.results.extents.back() < kSectorResults;
    return knobs_.choose(
        "along", usual, [&] { return std::vector<Option<bool>>{{!usual, 1.3}}; },
        [](bool rows) { return std::string(rows ? "rows" : "columns"); });
  }

  // Narrower runs give more threads, of which there would be `threads` with runs of one term.
  void choose_width(int64_t threads) {
    int64_t widest = most_run_width(layout_.terms, std::min(2 * in_flight_, kLeafLanes));
    for (int64_t length : lengths_) widest = std::gcd(widest, length);
    int64_t usual = std::min({widest, in_flight_, usual_run_width(nest_, layout_.terms)});
    if (layout_.leaf_lanes > 1)
      usual =
          std::min({usual, floor_of(threads / (kEnoughThreads * multiprocessors_)), floor_of(kMostThreadSums / sums_)});
    layout_.width = choose_size(knobs_, "terms", usual, 1, widest);
  }

  void choose_workers(int64_t least, int64_t most) {
    const int64_t threads = layout_.results.size() * layout_.lane_threads;
    const int64_t usual = ceiling_of(ceil_div(kResidentThreads * multiprocessors_, 2 * threads));
    most = floor_of(most);
    layout_.workers = choose_size(knobs_, "workers", std::min(std::max(usual, least), most), 1, most);
  }

  void share_rows() {
    choose_width(layout_.results.size() * leaves() * kLeafLanes);
    layout_.lane_threads = kLeafLanes / layout_.width;
    // Workers within a warp cost only shuffles, and keep its reads together.
    choose_workers(kWarpThreads / layout_.lane_threads, std::min(leaves(), most_threads_ / layout_.lane_threads));
  }

  void share_columns() {
    const int64_t terms = reduction_.bounds[1] - reduction_.bounds[0];
    choose_workers(1, std::min({leaves() * kLeafLanes, terms / kLeastThreadTerms, most_threads_ / kWarpThreads}));
    const int64_t most = std::min(kLeafLanes, kLeafLanes * leaves() / layout_.workers);
    const int64_t usual = std::min({most, in_flight_, floor_of(kMostThreadSums / sums_)});
    layout_.lane_groups = kLeafLanes / choose_size(knobs_, "lanes", usual, 1, std::min(most, 2 * usual));
  }

  void choose_rounds() {
    const int64_t longest = std::max<int64_t>(ceil_div(*lengths_.rbegin(), layout_.round_terms()), 1);
    const int64_t room = floor_of(in_flight_ / std::max(layout_.thread_lanes(), layout_.width));
    const int64_t most = ceiling_of(longest);
    const int64_t rounds = choose_size(knobs_, "rounds", std::min(room, most), 1, std::min(2 * room, most));
    layout_.rounds = ceil_div(longest, ceil_div(longest, rounds));
  }

  // Shuffles need whole warps.
  void choose_block() {
    const int64_t each = layout_.result_threads(), results = layout_.results.size();
    const int64_t least = floor_of(kWarpThreads / each);
    const int64_t most = std::max(least, std::min(most_threads_ / each, ceiling_of(results)));
    int64_t usual = std::min(kUsualBlockThreads / each, floor_of(results / multiprocessors_));
    if (!layout_.is_along_rows()) usual = std::max<int64_t>(usual, kWarpThreads);
    layout_.block_results = choose_size(knobs_, "results", std::clamp(usual, least, most), least, most);
  }

  const Nest& nest_;
  const Reduction& reduction_;
  const Knobs& knobs_;
  const int64_t multiprocessors_, cost_, sums_, in_flight_, most_threads_;
  ReductionLayout layout_;
  std::set<int64_t> lengths_;  // of the leaves
};

}  // namespace

ReductionLayout lay_out_reduction(const Nest& nest, const Target& target, const Knobs& knobs) {
  return Designer(nest, target, knobs).run();
}

int64_t choose_subtrees(const Nest& nest, const Target& target, const Knobs& knobs) {
  if (nest.iterations() == 0) return 1;
  const ReductionLayout whole = lay_out_reduction(nest, target, {});
  const int64_t most = std::min(int64_t{1} << whole.depth, kMostSubtrees);
  const int64_t thread_terms = whole.terms.size() / whole.result_threads();
  const int64_t room = kResidentThreads * target.multiprocessors / (whole.results.size() * whole.result_threads());
  const int64_t usual = thread_terms > kMostThreadTerms ? floor_of(std::min(room, thread_terms / kCutThreadTerms)) : 1;
  return choose_size(knobs, "subtrees", std::min(usual, most), 1, most);
}

}  // namespace stretto::cuda
