// The price of a collective: by the table or a formula within a host, and by the S-curve across hosts.
#pragma once

#include "cost/cluster.h"
#include "cost/cost_model.h"
#include "cost/interpolator.h"

namespace stretto {

// A latency-bound transfer is neither shared among threads nor overlapped, which its price alone does not show.
// So on a CPU none above this size is chosen unasked.
constexpr int64_t kMostLatencyBoundBytes = 32 << 10;

// Of its results, but of a reduce-scatter's operands.
int64_t transfer_bytes(const Instruction& collective);

class TransferPrices {
 public:
  // `islands` has, by device, a number that it shares with those that its in-host link reaches; empty if that is all.
  TransferPrices(const Cluster& cluster, Dims islands);

  TransferCost price(const Instruction& collective) const;

 private:
  // What a table's rows are looked up by. A permute's pairs are its members, and its scheme is their pattern.
  struct Query {
    Opcode opcode = Opcode::kAllReduce;
    int scheme = 0;
    int64_t members = 1, groups = 1;
    auto operator<=>(const Query&) const = default;
  };

  int64_t island_of(int64_t device) const;
  Collective::Algorithm unasked_algorithm(int64_t bytes) const;
  int64_t hosts_spanned(const Instruction& collective) const;
  TransferCost in_host(const Query& query, int64_t bytes, Collective::Algorithm algorithm) const;
  TransferCost cross_host(const Query& query, int64_t hosts, int64_t bytes, Collective::Algorithm algorithm) const;
  const Interpolator* rows_for(Query query) const;

  Cluster cluster_;
  Dims islands_;
  int64_t island_size_ = 1;               // of the largest
  std::map<Query, Interpolator> tables_;  // over (members, bytes); -1 in a key stands for any
};

}  // namespace stretto
