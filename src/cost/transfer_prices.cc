#include "cost/transfer_prices.h"

#include <set>

#include "cost/s_curve.h"

namespace stretto {
namespace {

using Algorithm = Collective::Algorithm;

enum PermutePattern : uint8_t { kOneWay, kMutualPairs, kTwoWay };

int pattern_of(const std::vector<Dims>& pairs) {
  std::map<int64_t, int64_t> targets;
  for (const Dims& pair : pairs) targets[pair[0]] = pair[1];
  size_t relayed = 0;
  size_t returned = 0;
  for (const Dims& pair : pairs) {
    const auto onward = targets.find(pair[1]);
    if (onward == targets.end()) continue;
    ++relayed;
    if (onward->second == pair[0]) ++returned;
  }
  return relayed == 0 ? kOneWay : returned == pairs.size() ? kMutualPairs : kTwoWay;
}

// Of the two algorithms' prices, the one asked for, or else the better.
TransferCost choose(Algorithm algorithm, const TransferCost& latency_bound, const TransferCost& bandwidth) {
  if (algorithm == Algorithm::kUndecided) return std::ranges::min(bandwidth, latency_bound, {}, &TransferCost::seconds);
  return algorithm == Algorithm::kLatencyBound ? latency_bound : bandwidth;
}

}  // namespace

int64_t transfer_bytes(const Instruction& collective) {
  int64_t bytes = 0;
  for (int i = 0; i < collective.shape.result_count(); ++i) {
    const bool by_operand = collective.is(Opcode::kReduceScatter) || collective.is(Opcode::kRaggedAllToAll);
    bytes += (by_operand ? collective.operands[i]->shape : collective.shape.result(i)).bytes();
  }
  return bytes;
}

TransferPrices::TransferPrices(const Cluster& cluster, Dims islands) : cluster_(cluster), islands_(std::move(islands)) {
  std::map<int64_t, int64_t> sizes;
  for (int64_t island : islands_) island_size_ = std::max(island_size_, ++sizes[island]);

  std::map<Query, std::vector<Interpolator::Sample>> samples;
  for (const CollectiveRow& row : *cluster.collectives) {
    const Query query = row.opcode == Opcode::kCollectivePermute
                            ? Query{row.opcode, pattern_of(row.pairs), std::ssize(row.pairs)}
                            : Query{row.opcode, row.is_strided ? 1 : 0, row.group_size, row.group_count};
    const Interpolator::Sample sample{{static_cast<double>(query.members), static_cast<double>(row.bytes)},
                                      row.bytes_per_second};
    for (const Query& key : {query, {row.opcode, query.scheme, -1, -1}, {row.opcode, -1, -1, -1}})
      samples[key].push_back(sample);
  }
  for (auto& [key, rows] : samples) tables_[key] = Interpolator(std::move(rows), 2, 1);
}

int64_t TransferPrices::island_of(int64_t device) const { return device < std::ssize(islands_) ? islands_[device] : 0; }

Algorithm TransferPrices::unasked_algorithm(int64_t bytes) const {
  return cluster_.device.is_gpu || bytes <= kMostLatencyBoundBytes ? Algorithm::kUndecided : Algorithm::kBandwidth;
}

// As the S-curve counts them: a group that takes only a part of each host has a host for each member.
int64_t TransferPrices::hosts_spanned(const Instruction& collective) const {
  int64_t most = 1;
  for (const Dims& group : *collective.get<Collective>().groups) {
    std::set<int64_t> islands;
    for (int64_t device : group) islands.insert(island_of(device));
    const bool takes_whole_hosts = std::ssize(group) == std::ssize(islands) * island_size_;
    if (islands.size() > 1) most = std::max(most, takes_whole_hosts ? std::ssize(islands) : std::ssize(group));
  }
  return most;
}

const Interpolator* TransferPrices::rows_for(Query query) const {
  for (const Query& key : {query, {query.opcode, query.scheme, -1, -1}, {query.opcode, -1, -1, -1}}) {
    if (const auto found = tables_.find(key); found != tables_.end()) return &found->second;
  }
  return nullptr;
}

TransferCost TransferPrices::in_host(const Query& query, int64_t bytes, Algorithm algorithm) const {
  const auto formula = [&](int64_t members, Algorithm chosen) {
    return choose(chosen, in_host_formula(query.opcode, bytes, members, true, cluster_.in_host),
                  in_host_formula(query.opcode, bytes, members, false, cluster_.in_host));
  };
  TransferCost cost = formula(query.members, algorithm);
  if (const Interpolator* rows = rows_for(query)) {
    // The table holds the usual algorithm, at some sizes of group. The formula says how the others differ from that.
    const double members = std::clamp(static_cast<double>(query.members), rows->least()[0], rows->greatest()[0]);
    const double measured = formula(static_cast<int64_t>(members), unasked_algorithm(bytes)).seconds();
    const double seconds = rows->seconds({members, static_cast<double>(bytes)}, cluster_.interpolation) *
                           (measured > 0 ? cost.seconds() / measured : 1);
    const double latency = std::min(seconds, rows->seconds({members, 0}, Interpolation::kMultilinear));
    cost = {Link::kInHost, latency, seconds - latency, 0, PriceSource::kTable};
  }
  cost.core_seconds = cluster_.in_host.core_share * cost.wire_seconds;
  return cost;
}

TransferCost TransferPrices::cross_host(const Query& query, int64_t hosts, int64_t bytes, Algorithm algorithm) const {
  const DeviceRates& device = cluster_.device;
  const Network& network = cluster_.probed_network ? *cluster_.probed_network : cluster_.network;
  const int64_t members = query.opcode == Opcode::kCollectivePermute ? 2 : query.members;
  const auto size = static_cast<double>(bytes);
  const auto with_local_work = [&](TransferCost cost, double accessed, double summed) {
    const double local =
        accessed / device.memory_bytes_per_second +
        summed / static_cast<double>(device.vector_bytes * device.cores) / device.operations_per_second;
    cost.latency_seconds += local;
    if (!device.is_gpu) cost.core_seconds += local;
    cost.core_seconds = std::min(cost.core_seconds / static_cast<double>(device.cores), cost.seconds());
    return cost;
  };
  const bool reduces = query.opcode == Opcode::kAllReduce || query.opcode == Opcode::kReduceScatter;
  const bool has_shards = query.opcode == Opcode::kAllGather || query.opcode == Opcode::kReduceScatter;
  const double accessed = size + (has_shards ? size / static_cast<double>(members) : size);
  const TransferCost bandwidth =
      with_local_work(s_curve(query.opcode, bytes, members, hosts, network), accessed, reduces ? size : 0);
  // Only Stretto's own collectives would choose the direct exchange unasked.
  if (algorithm == Algorithm::kUndecided && device.is_gpu) return bandwidth;
  // With no pipeline of chunks, a whole message is also copied before it is used.
  const double inputs = query.opcode == Opcode::kAllReduce ? size * static_cast<double>(members) : size;
  const TransferCost direct = with_local_work(direct_exchange(query.opcode, bytes, members, hosts, network),
                                              accessed + 2 * inputs, reduces ? inputs : 0);
  return choose(algorithm, direct, bandwidth);
}

TransferCost TransferPrices::price(const Instruction& collective) const {
  const auto& attributes = collective.get<Collective>();
  const std::vector<Dims>& groups = *attributes.groups;
  if (attributes.group_size() < 2) return {};
  const Query query = collective.is(Opcode::kCollectivePermute)
                          ? Query{collective.opcode, pattern_of(groups), std::ssize(groups)}
                          : Query{collective.opcode, std::abs(groups[0][1] - groups[0][0]) > 1 ? 1 : 0,
                                  attributes.group_size(), std::ssize(groups)};
  const int64_t bytes = transfer_bytes(collective);
  const int64_t hosts = hosts_spanned(collective);
  const Algorithm algorithm =
      attributes.algorithm == Algorithm::kUndecided ? unasked_algorithm(bytes) : attributes.algorithm;
  return hosts > 1 ? cross_host(query, hosts, bytes, algorithm) : in_host(query, bytes, algorithm);
}

}  // namespace stretto
