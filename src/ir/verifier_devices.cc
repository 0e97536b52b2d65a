#include "ir/verifier_devices.h"

#include <set>

#include "ir/shape_rules.h"

namespace stretto {
namespace {

using enum Opcode;
using shape_rules::require;
using shape_rules::require_count;

class DeviceVerifier {
 public:
  explicit DeviceVerifier(const Distribution& distribution)
      : is_partitioned_(distribution.is_partitioned), count_(distribution.device_count) {}

  void check(const Computation& computation) {
    for (const auto& instruction : computation.instructions()) {
      try {
        check(*instruction);
      } catch (const Error& error) {
        fail(error.code(), "{}: {}", describe(*instruction), error.what());
      }
      for (const auto& body : instruction->bodies) check(*body);
    }
  }

  void check(const std::vector<std::optional<Sharding>>& shardings, const std::vector<Instruction*>& values,
             std::string_view what) const {
    if (shardings.empty()) return;
    require_count(shardings.size(), values.size(), fmt::format("shardings of {}s", what));
    for (size_t i = 0; i < values.size(); ++i) {
      if (!shardings[i]) continue;
      require(std::ssize(shardings[i]->dims) == values[i]->shape.rank(),
              "the sharding of {} {} must have {} dimensions, not {}", what, i, values[i]->shape.rank(),
              shardings[i]->dims.size());
      check(*shardings[i]);
    }
  }

 private:
  void check(const Instruction& instruction) {
    if (is_collective(instruction.opcode)) return check_groups(instruction);
    if (!instruction.is(kSharding) && !instruction.is(kManual)) return;
    require(!is_partitioned_, "it has no place in a partitioned module");
    if (instruction.is(kSharding)) return check(instruction.get<Sharding>());
    const auto& manual = instruction.get<Manual>();
    check_axes(manual.axes);
    for (const Sharding& sharding : joined(manual.operand_shardings, manual.result_shardings)) check(sharding);
  }

  void take(std::vector<bool>& taken, int64_t device, std::string_view what) const {
    require(device >= 0 && device < count_, "device {} is out of range for {} devices", device, count_);
    require(!taken[device], "device {} is {} twice", device, what);
    taken[device] = true;
  }

  void check_groups(const Instruction& instruction) {
    const std::vector<Dims>& groups = *instruction.get<Collective>().groups;
    if (!checked_.emplace(&groups, instruction.opcode).second) return;
    std::vector<bool> taken(count_);
    if (instruction.is(kCollectivePermute)) {
      std::vector<bool> targets(count_);
      for (const Dims& pair : groups) {
        take(taken, pair[0], "a source");
        take(targets, pair[1], "a target");
      }
      return;
    }
    require(!groups.empty(), "it has no groups");
    for (const Dims& group : groups) {
      for (int64_t device : group) take(taken, device, "in its groups");
    }
    const int64_t missing = position_of(taken, false);
    require(missing < 0 || instruction.is(kCollectiveBroadcast), "device {} is in none of its groups", missing);
  }

  void check_axes(Axes axes) const {
    std::ranges::sort(axes, {}, &Axis::stride);
    int64_t covered = 1;
    for (const Axis& axis : axes) {
      if (axis.size == 1) continue;
      require(axis.size > 0 && axis.stride > 0 && count_ % axis.stride == 0 && count_ / axis.stride % axis.size == 0,
              "an axis of size {} and stride {} does not fit {} devices", axis.size, axis.stride, count_);
      require(axis.stride % covered == 0, "the axis of size {} and stride {} overlaps another", axis.size, axis.stride);
      covered = axis.size * axis.stride;
    }
  }

  void check(const Sharding& sharding) const {
    Axes axes = joined(sharding.replicated, sharding.unreduced);
    for (const Sharding::Dim& dim : sharding.dims) axes = joined(std::move(axes), dim.axes);
    check_axes(std::move(axes));
    require(sharding.only_device >= -1 && sharding.only_device < count_, "device {} is out of range for {} devices",
            sharding.only_device, count_);
    if (sharding.devices->empty()) return;
    require_count(sharding.devices->size(), count_, "devices in a sharding");
    std::vector<bool> taken(count_);
    for (int64_t device : *sharding.devices) take(taken, device, "in a sharding");
  }

  bool is_partitioned_;
  int64_t count_;
  std::set<std::pair<const void*, Opcode>> checked_;  // instructions share their lists of groups
};

}  // namespace

void verify_devices(const Module& module) {
  const Distribution& distribution = module.distribution;
  require(distribution.device_count > 0, "the number of devices must be positive, not {}", distribution.device_count);
  if (!distribution.hosts->empty()) require_count(distribution.hosts->size(), distribution.device_count, "hosts");
  for (int64_t host : *distribution.hosts) require(host >= 0, "a host's number must not be negative, as {} is", host);
  DeviceVerifier verifier(distribution);
  verifier.check(distribution.parameters, module.entry->parameters, "parameter");
  verifier.check(distribution.results, module.entry->results, "result");
  verifier.check(*module.entry);
}

}  // namespace stretto
