#include "spmd/device_lists.h"

#include "base/error.h"

namespace stretto::spmd {
namespace {

Dims key_of(const Axes& axes) {
  Dims key = {std::ssize(axes)};
  for (const Axis& axis : axes) key.insert(key.end(), {axis.size, axis.stride});
  return key;
}

// The position of the first device of the group along `axes`.
int64_t leader_of(const Axes& axes, int64_t position) {
  int64_t leader = position;
  for (const Axis& axis : axes) leader -= position / axis.stride % axis.size * axis.stride;
  return leader;
}

}  // namespace

DeviceGroups DeviceLists::groups(const Axes& axes) {
  const auto [entry, is_new] = groups_.try_emplace(key_of(axes));
  if (!is_new) return entry->second;
  std::vector<Dims> lists;
  Dims list_of_leader(count_);
  for (int64_t position = 0; position < count_; ++position) {
    const int64_t leader = leader_of(axes, position);
    if (leader == position) {
      list_of_leader[leader] = std::ssize(lists);
      lists.emplace_back(ways(axes));
    }
    lists[list_of_leader[leader]][index_along(axes, position)] = device_at(position);
  }
  return entry->second = std::move(lists);
}

DeviceGroups DeviceLists::pairs(const Axes& axes, const Dims& moves) {
  const auto [entry, is_new] = pairs_.try_emplace(joined(key_of(axes), moves));
  if (!is_new) return entry->second;
  std::vector<Dims> lists;
  const DeviceGroups all = groups(axes);
  for (const Dims& group : *all) {
    for (size_t i = 0; i < moves.size(); i += 2) lists.push_back({group[moves[i]], group[moves[i + 1]]});
  }
  return entry->second = std::move(lists);
}

DeviceGroups DeviceLists::rearrangement(const Axes& from, const Axes& to, const Axes& fixed) {
  const auto [entry, is_new] = rearrangements_.try_emplace(joined(joined(key_of(from), key_of(to)), key_of(fixed)));
  if (!is_new) return entry->second;
  const Axes added = without(to, from);
  const Axes involved = joined(from, added);
  const bool is_one_mesh = std::ranges::none_of(added, [&](Axis axis) { return clashes(from, axis); });
  // A device keeps a shard that it needs. The others trade among those that agree with them on all other axes.
  std::vector<Dims> lists;
  std::vector<std::pair<int64_t, int64_t>> offered, wanted;  // circle and shard as one number; the device
  for (int64_t position = 0; position < count_; ++position) {
    const int64_t circle = count_ * (is_one_mesh ? leader_of(involved, position) : index_along(fixed, position));
    const int64_t has = index_along(from, position);
    const int64_t needs = index_along(to, position);
    if (has == needs) {
      lists.push_back({device_at(position), device_at(position)});
    } else {
      offered.emplace_back(circle + has, device_at(position));
      wanted.emplace_back(circle + needs, device_at(position));
    }
  }
  std::ranges::sort(offered);
  std::ranges::sort(wanted);
  for (size_t i = 0; i < offered.size(); ++i) {
    STRETTO_CHECK(offered[i].first == wanted[i].first);
    lists.push_back({offered[i].second, wanted[i].second});
  }
  std::ranges::sort(lists);
  return entry->second = std::move(lists);
}

DeviceGroups DeviceLists::reordering(const DeviceLists& other) const {
  std::vector<Dims> lists;
  for (int64_t position = 0; position < count_; ++position) {
    lists.push_back({device_at(position), other.device_at(position)});
  }
  return lists;
}

}  // namespace stretto::spmd
