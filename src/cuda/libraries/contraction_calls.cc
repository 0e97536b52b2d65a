#include "cuda/libraries/contraction_calls.h"

namespace stretto::cuda {

int BareContraction::choose_algorithm() const {
  const auto options = [] {
    std::vector<Option<int>> ranks;
    for (int rank = 1; rank < kCandidateAlgorithms; ++rank) ranks.push_back({rank, 1 + 0.01 * rank});
    return ranks;
  };
  return knobs.choose("algorithm", 0, options, [](int rank) { return std::to_string(rank); });
}

Builder::Value BareContraction::result() const {
  Builder::Value view = planner.transpose(planner.array(2), inverse_permutation(stored_order));
  return view->shape.type == lhs->shape.type ? view : planner.convert(view, operation.shape.type);
}

void BareContraction::assign_result(Builder::Value value) const {
  planner.assign(planner.array(2),
                 planner.convert(planner.transpose(value, stored_order), planner.array(2)->shape.type));
}

}  // namespace stretto::cuda
