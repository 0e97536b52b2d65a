#include "cost/s_curve.h"

namespace stretto {
namespace {

constexpr double kWithPacketHeaders = 1.025;

// `count` pieces of `bytes` each, in `rounds` that each wait for a round trip.
TransferCost pieces(double count, double rounds, int64_t bytes, const Network& network) {
  const int64_t chunks = bytes / network.chunk_bytes + (bytes % network.chunk_bytes != 0 ? 1 : 0);
  return {.link = Link::kCrossHost,
          .latency_seconds = network.launch_seconds + count * static_cast<double>(chunks) * network.chunk_seconds +
                             rounds * network.round_trip_seconds,
          .wire_seconds = count * kWithPacketHeaders * static_cast<double>(bytes) / network.bytes_per_second,
          .core_seconds = count * static_cast<double>(bytes) * network.core_seconds_per_byte,
          .source = PriceSource::kSCurve};
}

}  // namespace

TransferCost s_curve(Opcode opcode, int64_t bytes, int64_t members, int64_t hosts, const Network& network) {
  const int64_t per_host = std::max<int64_t>(members / hosts, 1);
  const double ring = static_cast<double>(members - 1) / static_cast<double>(per_host);
  const auto in_turn = [&](double count, int64_t piece) { return pieces(count, count, piece, network); };
  switch (opcode) {
    case Opcode::kAllGather:
    case Opcode::kReduceScatter:
      return in_turn(ring, bytes / members);
    case Opcode::kAllReduce:
      return in_turn(2 * ring, bytes / members);
    case Opcode::kAllToAll:
    case Opcode::kRaggedAllToAll:
      return in_turn(static_cast<double>(per_host * (hosts - 1)), bytes / std::max<int64_t>(members - 1, 1));
    default:
      return in_turn(1.0 / static_cast<double>(per_host), bytes);
  }
}

TransferCost direct_exchange(Opcode opcode, int64_t bytes, int64_t members, int64_t hosts, const Network& network) {
  const int64_t on_own_host = members / hosts;
  const auto others = static_cast<double>(members - on_own_host);
  if (opcode == Opcode::kCollectivePermute) return pieces(1, 1, bytes, network);
  const bool sends_whole = opcode == Opcode::kAllReduce || opcode == Opcode::kCollectiveBroadcast;
  return pieces(others, 1, sends_whole ? bytes : bytes / members, network);
}

TransferCost in_host_formula(Opcode opcode, int64_t bytes, int64_t members, bool one_shot, const InHostLink& link) {
  const auto others = static_cast<double>(members - 1);
  const double shots = opcode == Opcode::kAllReduce && !one_shot ? 2 : 1;
  double share = others / static_cast<double>(members);  // of the bytes, that a member reads in a shot
  if (opcode == Opcode::kAllReduce && one_shot) share = others;
  if (opcode == Opcode::kCollectivePermute || opcode == Opcode::kCollectiveBroadcast) share = 1;
  return {.latency_seconds = link.launch_seconds + shots * link.barrier_seconds,
          .wire_seconds = shots * share * static_cast<double>(bytes) / link.bytes_per_second};
}

}  // namespace stretto
