// How arrays are spread over devices. A program's devices are numbered from 0, in the order of its device assignment.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "base/integers.h"

namespace stretto {

// A value that is cheap to copy, since many instructions carry the same list of a thousand devices.
template <typename T>
class Shared {
 public:
  Shared() = default;
  Shared(T value) : value_(std::make_shared<const T>(std::move(value))) {}

  const T& operator*() const {
    static const T empty;
    return value_ ? *value_ : empty;
  }
  const T* operator->() const { return &**this; }
  bool operator==(const Shared& other) const { return value_ == other.value_ || **this == *other; }

 private:
  std::shared_ptr<const T> value_;
};

// A mesh's axis, or a part of one, as a digit of a device's position: position / stride % size.
struct Axis {
  int64_t size = 1;
  int64_t stride = 1;
  bool operator==(const Axis&) const = default;
};
using Axes = std::vector<Axis>;  // the most significant first

// A dimension of n elements on k devices has shards of ceil(n / k); the last ones may be partly or wholly padding.
// The array is repeated along every axis that is not named. As an attribute it belongs to `sharding`.
struct Sharding {
  struct Dim {
    Axes axes;
    bool is_open = false;  // propagation may split it further
    bool operator==(const Dim&) const = default;
  };
  std::vector<Dim> dims;     // one for each of the array's
  Axes replicated;           // propagation must not use these
  Axes unreduced;            // the array is the sum of what the devices along these hold
  Shared<Dims> devices;      // the device at each position; empty if position i is device i
  int64_t only_device = -1;  // if set, the whole array is there and nowhere else
  bool operator==(const Sharding&) const = default;
};

// manual. Its body sees arrays cut along `axes`; the other axes stay the partitioner's, inside it too.
struct Manual {
  Axes axes;
  std::vector<Sharding> operand_shardings, result_shardings;
  bool operator==(const Manual&) const = default;
};

// How a module is spread over devices.
struct Distribution {
  int64_t device_count = 1;
  // The process that holds each device. Empty if one holds them all.
  Shared<Dims> hosts;
  // Once it is set, the module is what each device runs: its arrays are shards, it has no `sharding` or `manual`, and
  // every sharding below is known.
  bool is_partitioned = false;
  // Empty, or one for each parameter and result. The partitioner chooses those that are missing.
  std::vector<std::optional<Sharding>> parameters, results;

  int64_t host_of(int64_t device) const { return hosts->empty() ? 0 : (*hosts)[device]; }
  bool operator==(const Distribution&) const = default;
};

}  // namespace stretto
