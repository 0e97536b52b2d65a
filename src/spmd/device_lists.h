// The lists of devices that collectives carry. Each is made once and shared, so that the time to partition hardly grows
// with the number of devices.
#pragma once

#include <map>

#include "ir/collectives.h"
#include "spmd/axes.h"

namespace stretto::spmd {

class DeviceLists {
 public:
  DeviceLists(int64_t count, Shared<Dims> order) : count_(count), order_(std::move(order)) {}

  int64_t count() const { return count_; }
  // The device at each position; empty if position i is device i.
  const Shared<Dims>& order() const { return order_; }

  // The devices that differ only along `axes`, each group in the order of their shards.
  DeviceGroups groups(const Axes& axes);
  // In each of those groups, member moves[2 i] sends to member moves[2 i + 1].
  DeviceGroups pairs(const Axes& axes, const Dims& moves);
  // Takes each shard from where `from` has it to where `to` does, which cut as many ways. None moves along `fixed`.
  DeviceGroups rearrangement(const Axes& from, const Axes& to, const Axes& fixed);
  // Takes what is at each position here to the same position there.
  DeviceGroups reordering(const DeviceLists& other) const;

 private:
  int64_t device_at(int64_t position) const { return order_->empty() ? position : (*order_)[position]; }

  int64_t count_;
  Shared<Dims> order_;
  std::map<Dims, DeviceGroups> groups_, pairs_, rearrangements_;
};

}  // namespace stretto::spmd
