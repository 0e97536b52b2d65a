#include "comm/path_log.h"

namespace stretto::comm {
namespace {

// A process gets no further past a difference than the collectives that it has in flight.
constexpr size_t kRememberedKeys = 1024;

}  // namespace

Error PathLog::parted_from(int64_t peer) const {
  return {ErrorCode::kFailedPrecondition,
          fmt::format("process {} does not reach the same collectives of {}: the processes took different branches or "
                      "numbers of trips",
                      peer, program_)};
}

Outcome PathLog::begin(const Group& group, Milestone& milestone) {
  Line& line = lines_[group.devices];
  milestone = {group.devices, line.count++, group.key};
  line.latest_keys.push_back(group.key);
  if (line.latest_keys.size() > kRememberedKeys) line.latest_keys.pop_front();
  while (const auto awaited = line.awaited.extract(milestone.index)) {
    if (awaited.mapped().second != group.key) return parted_from(awaited.mapped().first);
  }
  for (int64_t peer : group.party.other_hosts()) {
    if (Tally& tally = peers_[peer]; ++tally.own > tally.theirs) return parted_from(peer);
  }
  return {};
}

Outcome PathLog::peer_waits(int peer, const Milestone& milestone) {
  Line& line = lines_[milestone.devices];
  if (milestone.index >= line.count) {
    line.awaited.insert({milestone.index, {peer, milestone.key}});
    return {};
  }
  const uint64_t age = line.count - milestone.index;
  if (age > line.latest_keys.size() || line.latest_keys[line.latest_keys.size() - age] == milestone.key) return {};
  return parted_from(peer);
}

Outcome PathLog::peer_ended(int peer, int64_t collectives) {
  Tally& tally = peers_[peer];
  tally.theirs = collectives;
  return tally.own > tally.theirs ? Outcome(parted_from(peer)) : Outcome();
}

}  // namespace stretto::comm
