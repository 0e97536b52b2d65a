#include "cuda/codegen/thread_space.h"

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

int64_t adjacent_bytes(const Nest& nest, int variable) {
  int64_t bytes = 0;
  for (const Access& access : accesses_of(nest)) {
    // A reduction stores once for all its terms.
    const int weight = !access.writes ? 1 : nest.reduction ? 0 : 2;
    if (runs_along(*access.index, variable)) bytes += weight * byte_width(access.type);
  }
  return bytes;
}

}  // namespace stretto::cuda
