// Which devices a collective joins. StableHLO counts replicas, partitions or both; the graph counts devices.
#pragma once

#include "import/translator.h"

namespace stretto::bytecode {

using Groups = std::vector<Dims>;

// The settings of a collective: its attributes, or what JAX writes in their place on a custom call.
class CollectiveSettings {
 public:
  explicit CollectiveSettings(const Site& site);

  // 0 if it is absent.
  int64_t integer(std::string_view name) const;
  // Of a collective whose ids, given a channel, count partitions.
  Groups groups() const;
  // Of all-gather, all-reduce and reduce-scatter, whose ids, given a channel, count devices or else replicas.
  Groups spanning_groups() const;
  Groups pairs() const;

 private:
  enum class Counting : uint8_t { kReplicas, kPartitions, kWholeReplicas, kDevices };

  std::optional<Attribute> find(std::string_view name) const;
  Groups rows(std::string_view name) const;
  Groups in_devices(Groups rows, Counting counting) const;
  Groups checked_groups(Counting counting) const;

  const Site& site_;
  std::string_view json_;
};

}  // namespace stretto::bytecode
