// Devices in HLO text: lists of them, shardings, and the heading's description of a module's distribution.
//
// XLA's shardings are read. Those that are written are Stretto's own, since they say more. An axis is size:stride,
// and ? leaves a dimension open:
//   {dims={{2:4,2:1},{?}} replicated={2:2} unreduced={} order={1,0,...} only_device=3}
#pragma once

#include <map>

#include "ir/collectives.h"
#include "ir/hlo/field_reader.h"

namespace stretto::hlo {

// What a text says about its devices. Replicas and partitions are folded: replica * partitions + partition.
class TextDevices {
 public:
  TextDevices() = default;
  explicit TextDevices(const FieldReader& heading);

  // Without a number in the heading, there are as many devices as the text has named so far.
  bool is_stated() const { return is_stated_; }
  int64_t replicas() const { return replicas_; }
  int64_t partitions() const { return partitions_; }
  int64_t count() const { return replicas_ * partitions_; }
  void note(int64_t device, Scanner place);
  // Equal lists share their memory.
  DeviceGroups shared(const std::vector<Dims>& groups);

  // Whether anything that was read depends on `count` being final.
  bool has_used_count = false;

 private:
  bool is_stated_ = false;
  int64_t replicas_ = 1, partitions_ = 1;
  std::map<std::vector<Dims>, DeviceGroups> groups_;
};

// {{0,1},{2,3}}, [2,2]<=[2,2]T(1,0), or mesh['x'=2,'y'=2] {'x'}.
std::vector<Dims> read_groups(Scanner scanner, TextDevices& devices);
// Long regular ones take the second form.
std::string print_groups(const std::vector<Dims>& groups, bool may_be_compact = true);

Axes read_axes(Scanner scanner, TextDevices& devices);
std::string print_axes(const Axes& axes);

// One for each of `shapes`, from a list in braces or from one sharding that stands for all.
// {unknown} and {manual} give nothing.
using Shardings = std::vector<std::optional<Sharding>>;
Shardings read_shardings(Scanner scanner, const std::vector<Shape>& shapes, TextDevices& devices);
std::string print_sharding(const Sharding& sharding);
std::string print_shardings(const Shardings& shardings);

// Fills in the hosts and those shardings that the heading has.
void read_distribution(const FieldReader& heading, TextDevices& devices, Module& module);
// Fields for the heading, each after a comma.
std::string print_distribution(const Distribution& distribution);

}  // namespace stretto::hlo
