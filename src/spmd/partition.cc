#include "spmd/partition.h"

#include <map>

#include "spmd/prepare.h"
#include "spmd/sequence.h"

namespace stretto {
namespace {

using namespace spmd;
using Stated = std::vector<std::optional<Sharding>>;

bool has_shardings(Computation& entry) {
  bool found = false;
  for_each_sequence(entry, [&](Computation& computation) {
    for (const auto& op : computation.instructions()) found |= op->is(Opcode::kSharding) || op->is(Opcode::kManual);
  });
  return found;
}

// Completes the shardings of parameters or results. One that was given keeps its own order of devices.
void settle(Stated& stated, const std::vector<Placement>& placements, const Mesh& mesh) {
  stated.resize(placements.size());
  for (size_t i = 0; i < stated.size(); ++i) {
    std::optional<Sharding>& given = stated[i];
    if (given && std::ranges::none_of(given->dims, &Sharding::Dim::is_open)) continue;
    Sharding chosen = mesh.sharding(placements[i]);
    if (given && mesh.placement(*given).is_split()) chosen.devices = given->devices;
    given = std::move(chosen);
  }
}

// A parameter whose shards are not the size of its result's is offered to another result.
void match_donations(Module& module) {
  const Computation& entry = *module.entry;
  std::multimap<int64_t, int64_t> spare;  // by size
  for (size_t i = 0; i < module.donated_parameters.size(); ++i) {
    int64_t& donor = module.donated_parameters[i];
    if (donor < 0 || entry.parameters[donor]->shape.bytes() == entry.results[i]->shape.bytes()) continue;
    spare.emplace(entry.parameters[donor]->shape.bytes(), donor);
    donor = -1;
  }
  for (size_t i = 0; i < module.donated_parameters.size(); ++i) {
    const auto found = spare.lower_bound(entry.results[i]->shape.bytes());
    if (module.donated_parameters[i] >= 0 || found == spare.end() || found->first != entry.results[i]->shape.bytes())
      continue;
    module.donated_parameters[i] = found->second;
    spare.erase(found);
  }
}

std::unique_ptr<Computation> partition_entry(Setting& setting, const Computation& entry,
                                             const Distribution& distribution) {
  auto local = std::make_unique<Computation>();
  local->name = entry.name;
  Target target{*local, setting.devices_in(setting.mesh.order())};
  std::vector<Shard> arguments;
  for (const Instruction* parameter : entry.parameters) {
    const Placement& placement = setting.placements.parameters[parameter->position()];
    Instruction shard = parameter->with_operands({});
    shard.shape.dims = placement.shard_dims(parameter->shape.dims);
    arguments.push_back({local->add(std::move(shard)), parameter->shape.dims, placement});
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    ShardBuilder builder(target, entry.parameters[i]);
    const Sharding& sharding = *distribution.parameters[i];
    Value& value = arguments[i].value;
    value = reordered(builder, value, arguments[i].placement, setting.devices_in(sharding.devices), target.devices);
    if (sharding.only_device < 0 || value->shape.is_token()) continue;
    const Dims group = joined({sharding.only_device}, other_dims(distribution.device_count, {sharding.only_device}));
    value = builder.make(Opcode::kCollectiveBroadcast, {value}, Collective{std::vector<Dims>{group}});
  }
  local->results = partition_sequence(setting, entry, target, arguments, setting.placements.results);
  for (size_t i = 0; i < local->results.size(); ++i) {
    ShardBuilder builder(target, entry.results[i]);
    local->results[i] = reordered(builder, local->results[i], setting.placements.results[i], target.devices,
                                  setting.devices_in(distribution.results[i]->devices));
  }
  local->remove_dead();
  return local;
}

}  // namespace

void partition(Module& module, const Flags& flags) {
  Distribution& distribution = module.distribution;
  if (distribution.is_partitioned || (distribution.device_count == 1 && !has_shardings(*module.entry))) return;
  const Mesh mesh(module);
  prepare(*module.entry);
  const Placements placements = propagate(module, mesh, flags.unsafe_rng_partitioning);
  settle(distribution.parameters, placements.parameters, mesh);
  settle(distribution.results, placements.results, mesh);
  Setting setting{mesh, placements, distribution.device_count, flags.unsafe_rng_partitioning};
  module.entry = partition_entry(setting, *module.entry, distribution);
  distribution.is_partitioned = true;
  match_donations(module);
}

std::function<Sharding(const Instruction*, int64_t)> propagate_shardings(Module& module, const Flags& flags) {
  const Mesh mesh(module);
  prepare(*module.entry);
  auto placements = std::make_shared<const Placements>(propagate(module, mesh, flags.unsafe_rng_partitioning));
  return [mesh, placements](const Instruction* instruction, int64_t result) {
    return mesh.sharding(placements->of(*instruction, result));
  };
}

}  // namespace stretto
