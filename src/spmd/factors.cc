#include "spmd/factors.h"

namespace stretto::spmd {

Factors::Factors(const Dims& ranks, int operands) : operand_count(operands) {
  for (int64_t rank : ranks) arrays.emplace_back(rank);
}

Factors Factors::identity(const Dims& extents, int operands, int results) {
  Factors factors(Dims(operands + results, std::ssize(extents)), operands);
  for (size_t dim = 0; dim < extents.size(); ++dim) factors.add_to_all({extents[dim]}, dim);
  return factors;
}

void Factors::add(Factor factor, const Dims& dims) {
  for (int array = 0; array < std::ssize(dims); ++array) {
    if (dims[array] < 0) continue;
    factor.places.push_back({array, static_cast<int>(dims[array])});
    arrays[array][dims[array]].push_back(std::ssize(list));
  }
  list.push_back(std::move(factor));
}

void Factors::add_to_all(Factor factor, int64_t dim) {
  Dims dims;
  for (const std::vector<Dims>& array : arrays) dims.push_back(dim < std::ssize(array) ? dim : -1);
  add(std::move(factor), dims);
}

// Axes fill the factors of a dimension from the major one on, and pass to the next only when one is cut to single
// elements.
Share Factors::share(int factor, Factor::Place place, const Axes& axes) const {
  std::span<const Axis> rest = axes;
  for (int64_t candidate : at(place)) {
    if (candidate == at(place).back()) break;
    int64_t uncut = list[candidate].size;
    size_t taken = 0;
    while (taken < rest.size() && uncut % rest[taken].size == 0) uncut /= rest[taken++].size;
    if (candidate == factor) return {rest.first(taken), taken == rest.size()};
    if (uncut != 1) return {};
    rest = rest.subspan(taken);
  }
  return {rest, true};
}

Instruction* behind_shardings(Instruction* value) {
  while (value->is(Opcode::kSharding)) value = value->operands[0];
  return value;
}

}  // namespace stretto::spmd
