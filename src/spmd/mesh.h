// The mesh that a module's shardings imply, and the way between its axes and the partitioner's prime ones.
#pragma once

#include "ir/graph.h"
#include "spmd/axes.h"

namespace stretto::spmd {

class Mesh {
 public:
  // `module` is verified. Throws INVALID_ARGUMENT if a manual computation cuts by a free axis first.
  explicit Mesh(const Module& module);

  // The order of devices in which the program works: that of its first sharding that cuts anything.
  const Shared<Dims>& order() const { return order_; }

  Axes primes(const Axes& axes) const;
  Placement placement(const Sharding& sharding) const;
  Sharding sharding(const Placement& placement) const;
  // The longest prefix that is made of whole axes of the mesh, which is all that JAX can name.
  Axes nameable(Axes axes) const;

 private:
  void take_in(const Sharding& sharding);
  void take_in(const Axes& axes);
  Axes joined_within_mesh_axes(const Axes& primes) const;

  Dims borders_;  // the strides at which an axis of the mesh begins or ends, ascending
  Shared<Dims> order_;
  bool has_order_ = false;
};

}  // namespace stretto::spmd
