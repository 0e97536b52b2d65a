#include "spmd/axes.h"

namespace stretto::spmd {

bool clashes(const Axes& axes, Axis axis) {
  return std::ranges::any_of(axes, [&](Axis other) {
    return other.stride % (axis.stride * axis.size) != 0 && axis.stride % (other.stride * other.size) != 0;
  });
}

size_t common_prefix(std::span<const Axis> a, std::span<const Axis> b) {
  return std::mismatch(a.begin(), a.end(), b.begin(), b.end()).first - a.begin();
}

Axes without(Axes axes, const Axes& others) {
  std::erase_if(axes, [&](Axis axis) { return contains(others, axis); });
  return axes;
}

Axes Placement::split_axes() const {
  Axes all;
  for (const Axes& axes : dims) all.insert(all.end(), axes.begin(), axes.end());
  return all;
}

bool Placement::is_split() const {
  return std::ranges::any_of(dims, [](const Axes& axes) { return !axes.empty(); });
}

bool Placement::uses(Axis axis) const {
  return clashes(unreduced, axis) || std::ranges::any_of(dims, [&](const Axes& axes) { return clashes(axes, axis); });
}

Dims Placement::shard_dims(const Dims& extents) const {
  Dims shard = extents;
  for (size_t dim = 0; dim < dims.size(); ++dim) shard[dim] = ceil_div(extents[dim], ways(dims[dim]));
  return shard;
}

Placement Placement::evened(const Dims& extents) const {
  Placement even = *this;
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    while (extents[dim] % ways(even.dims[dim]) != 0) even.dims[dim].pop_back();
  }
  return even;
}

Placement Placement::without(const Axes& axes) const {
  Placement rest{{}, spmd::without(unreduced, axes)};
  for (const Axes& dim : dims) rest.dims.push_back(spmd::without(dim, axes));
  return rest;
}

}  // namespace stretto::spmd
