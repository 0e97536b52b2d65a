// Within the partitioner every axis has a prime size: a mesh axis of 12 is three of them. A part of a mesh axis is then
// nothing special, and lists of axes compare like any lists.
#pragma once

#include "ir/axis_digits.h"

namespace stretto::spmd {

// Whether `axis` cannot be used beside `axes`: it is one of them, or cuts across one from another mesh.
bool clashes(const Axes& axes, Axis axis);
size_t common_prefix(std::span<const Axis> a, std::span<const Axis> b);
inline bool is_prefix(std::span<const Axis> a, std::span<const Axis> b) { return common_prefix(a, b) == a.size(); }
Axes without(Axes axes, const Axes& others);
// Those of `axes` that are among `others`.
inline Axes among(const Axes& axes, const Axes& others) { return without(axes, without(axes, others)); }

// How an array lies on the devices.
struct Placement {
  std::vector<Axes> dims;
  Axes unreduced;  // in the order of the sum's terms

  static Placement replicated(int64_t rank) { return {std::vector<Axes>(rank)}; }

  // The axes of all dimensions, in order.
  Axes split_axes() const;
  bool is_split() const;
  bool uses(Axis axis) const;
  Dims shard_dims(const Dims& extents) const;
  // With each dimension cut by as many of its axes as divide it.
  Placement evened(const Dims& extents) const;
  Placement without(const Axes& axes) const;

  bool operator==(const Placement&) const = default;
};

}  // namespace stretto::spmd
