#include "cuda/codegen/thread_space.h"

#include <bit>
#include <numeric>

#include "cuda/codegen/gpu_emitter.h"
#include "kernel/emit/value_emitter.h"

namespace stretto::cuda {
namespace {

bool continues(const Nest& nest, int outer, int inner) {
  if (nest.reduction && (nest.reduction->subtree_variable == outer || nest.reduction->subtree_variable == inner)) {
    return false;
  }
  const auto holds = [&](const Affine& index) {
    return index.scale_of(outer) == index.scale_of(inner) * nest.variables[inner].extent;
  };
  return std::ranges::all_of(nest.leaves, holds, &Leaf::index) &&
         std::ranges::all_of(accesses_of(nest), [&](const Access& access) { return holds(*access.index); });
}

}  // namespace

void ThreadSpace::erase(size_t digit) {
  digits.erase(digits.begin() + digit);
  extents.erase(extents.begin() + digit);
}

void ThreadSpace::bind(size_t digit, Value* value, GpuEmitter& emitter, ValueEmitter& values) const {
  for (int variable : digits[digit])
    values.bind(variable, {variable == digits[digit].back() ? value : emitter.int64(0)});
}

void ThreadSpace::bind_all(Value* number, GpuEmitter& emitter, ValueEmitter& values) const {
  const std::vector<Value*> places = emitter.unflatten(number, extents);
  for (size_t digit = 0; digit < digits.size(); ++digit) bind(digit, places[digit], emitter, values);
}

ThreadSpace ordered_space(const Nest& nest, const std::vector<int>& variables) {
  ThreadSpace space;
  for (int variable : variables) {
    if (space.digits.empty() || !continues(nest, space.digits.back().back(), variable)) {
      space.digits.emplace_back();
      space.extents.push_back(1);
    }
    space.digits.back().push_back(variable);
    space.extents.back() *= nest.variables[variable].extent;
  }
  return space;
}

ThreadSpace coalesced_space(const Nest& nest, const std::vector<int>& variables) {
  ThreadSpace space = ordered_space(nest, variables);
  if (space.digits.empty()) return space;
  size_t best = space.digits.size() - 1;
  const auto merit = [&](size_t digit) { return adjacent_bytes(nest, space.digits[digit].back()); };
  for (size_t digit = best; digit-- > 0;) {
    if (merit(digit) > merit(best)) best = digit;
  }
  space.digits.push_back(space.digits[best]);
  space.extents.push_back(space.extents[best]);
  space.erase(best);
  return space;
}

double adjacent_bytes(const Nest& nest, int variable) {
  const std::vector<uint64_t> dependences = variable_dependences(nest);
  double total = 0;
  for (const Access& access : accesses_of(nest)) {
    if (!runs_along(*access.index, variable)) continue;
    double bytes = (access.writes ? 2 : 1) * byte_width(access.type);
    for (uint64_t rest = dependences_of(*access.index, dependences); rest != 0; rest &= rest - 1)
      bytes *= static_cast<double>(nest.variables[std::countr_zero(rest)].extent);
    total += bytes;
  }
  return total;
}

int64_t usual_run_width(const Nest& nest, const ThreadSpace& space) {
  if (space.digits.empty()) return 1;
  const int variable = space.digits.back().back();
  int64_t widest = 0;
  for (const Access& access : accesses_of(nest)) {
    if (runs_along(*access.index, variable))
      widest = std::max(widest, std::abs(access.index->scale_of(variable)) * byte_width(access.type));
  }
  return widest == 0 ? 1 : kArrayAlignment / widest;
}

int64_t most_run_width(const ThreadSpace& space, int64_t most) {
  if (space.digits.size() > 1) return std::gcd(space.extents.back(), most);
  return std::min<int64_t>(most, std::bit_floor<uint64_t>(space.size()));
}

}  // namespace stretto::cuda
