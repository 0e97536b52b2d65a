#include "ir/hlo/sharding_proto.h"

#include "ir/axis_digits.h"
#include "ir/hlo/proto_writer.h"

namespace stretto::hlo {
namespace {

enum Field : uint8_t { kType = 1, kTileCounts = 3, kDevices = 4, kReplicatesLast = 6, kLastKinds = 8 };
enum Kind : uint8_t { kReplicated = 0, kMaximal = 1, kTiled = 3, kUnreduced = 6 };

}  // namespace

std::string sharding_proto(const Sharding& sharding, int64_t device_count) {
  if (sharding.only_device >= 0) {
    return Message().integer(kType, kMaximal).integer(kTileCounts, 1).integer(kDevices, sharding.only_device).bytes();
  }
  Axes tiled, unreduced = sharding.unreduced;
  Dims counts;
  for (const Sharding::Dim& dim : sharding.dims) {
    counts.push_back(ways(dim.axes));
    tiled = joined(std::move(tiled), dim.axes);
  }
  std::sort(unreduced.begin(), unreduced.end(), [](const Axis& a, const Axis& b) { return a.stride > b.stride; });
  const int64_t terms = ways(unreduced), copies = device_count / product(counts) / terms;
  if (copies == device_count) return {};

  // The devices by tile, then by copy, and then by term.
  Dims devices(device_count), copies_seen(device_count / copies);
  for (int64_t position = 0; position < device_count; ++position) {
    const int64_t tile = index_along(tiled, position), term = index_along(unreduced, position);
    const int64_t copy = copies_seen[tile * terms + term]++;
    devices.at((tile * copies + copy) * terms + term) =
        sharding.devices->empty() ? position : (*sharding.devices)[position];
  }
  Message proto = Message().integer(kType, kTiled).integers(kTileCounts, counts).integers(kDevices, devices);
  if (copies > 1) proto.integer(kTileCounts, copies);
  if (terms == 1) return proto.integer(kReplicatesLast, copies > 1).bytes();
  if (copies > 1) proto.integer(kLastKinds, kReplicated);
  return proto.integer(kTileCounts, terms).integer(kLastKinds, kUnreduced).bytes();
}

}  // namespace stretto::hlo
