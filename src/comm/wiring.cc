#include "comm/wiring.h"

#include <map>
#include <set>

#include "base/error.h"
#include "comm/roll_call.h"
#include "ir/builder.h"

namespace stretto::comm {
namespace {

void check_groups(const Instruction& collective, int64_t devices) {
  const bool is_permute = collective.is(Opcode::kCollectivePermute);
  // A permute may name each device once as a source and once as a target.
  std::vector<bool> seen(2 * devices);
  int64_t named = 0;
  for (const Dims& group : *collective.get<Collective>().groups) {
    for (int64_t rank = 0; rank < std::ssize(group); ++rank, ++named) {
      const int64_t device = group[rank];
      if (device < 0 || device >= devices) {
        fail(ErrorCode::kInvalidArgument, "{} names device {} of {}", describe(collective), device, devices);
      }
      auto role = seen[is_permute && rank > 0 ? devices + device : device];
      if (role) fail(ErrorCode::kInvalidArgument, "{} names device {} twice", describe(collective), device);
      role = true;
    }
  }
  if (named < devices && !is_permute && !collective.is(Opcode::kCollectiveBroadcast)) {
    fail(ErrorCode::kInvalidArgument, "the groups of {} hold {} of {} devices", describe(collective), named, devices);
  }
}

class Wirer {
 public:
  Wirer(Wiring& wiring, Dims processes, int own_process)
      : wiring_(wiring),
        processes_(std::move(processes)),
        own_process_(own_process),
        local_numbers_(processes_.size(), -1) {
    for (int64_t device = 0; device < std::ssize(processes_); ++device) {
      if (processes_[device] != own_process) continue;
      local_numbers_[device] = std::ssize(wiring.local_devices);
      wiring.local_devices.push_back(device);
    }
  }

  void visit(const Computation& computation, Cargo cargo, bool is_nested) {
    for (const auto& instruction : computation.instructions()) {
      if (is_collective(instruction->opcode)) add_site(*instruction, cargo, is_nested);
      for (const auto& body : instruction->bodies) visit(*body, cargo, true);
    }
  }

  const Instruction* add_formality(Cargo cargo) {
    const Collective attributes = {.groups = std::vector<Dims>{count_to(std::ssize(processes_))},
                                   .dims = {0},
                                   .algorithm = Collective::Algorithm::kLatencyBound};
    Instruction* words = wiring_.formalities.add_parameter({ElementType::kU8, {sizeof(RollCall::Greeting)}});
    const Instruction* gather = Builder(wiring_.formalities).make(Opcode::kAllGather, {words}, attributes);
    add_site(*gather, cargo, false);
    return gather;
  }

  const std::set<int64_t>& neighbours() const { return neighbours_; }

 private:
  void add_site(const Instruction& collective, Cargo cargo, bool is_nested) {
    check_groups(collective, std::ssize(processes_));
    const auto& attributes = collective.get<Collective>();
    const auto number = static_cast<int>(wiring_.sites.size());
    Site& site = wiring_.sites[&collective] = {number, std::vector<std::vector<Seat>>(wiring_.local_devices.size())};

    uint64_t& hash = wiring_.identity.collectives;
    hash = hash_dims(hash, {static_cast<int64_t>(collective.opcode), static_cast<int64_t>(attributes.algorithm),
                            static_cast<int64_t>(attributes.combiner)});
    // Sites are numbered in scheduled order, and names are given before it: only they tell apart two of one shape.
    hash = hash_dims(hash + std::hash<std::string>()(collective.name), attributes.dims);
    for (const Instruction* operand : collective.operands)
      hash = hash_dims(hash + static_cast<uint64_t>(operand->shape.type), operand->shape.dims);

    for (int64_t index = 0; index < std::ssize(*attributes.groups); ++index) {
      const Dims& devices = (*attributes.groups)[index];
      hash = hash_dims(hash, devices);
      Party party(collective, pick(processes_, devices), own_process_);
      wiring_.crosses_processes |= party.crosses_processes();
      wiring_.may_diverge |= party.crosses_processes() && is_nested;
      if (party.local_ranks.empty()) continue;
      party.first_reducer = number + index;
      neighbours_.insert(party.hosts.begin(), party.hosts.end());
      const Group& group = wiring_.groups.emplace_back(std::move(party), uint64_t{1} * number << 32 | index,
                                                       hash_dims(0, devices), cargo);
      for (int64_t rank : group.party.local_ranks) site.seats[local_numbers_[devices[rank]]].push_back({&group, rank});
    }
  }

  Wiring& wiring_;
  const Dims processes_;
  const int own_process_;
  Dims local_numbers_;  // by device
  std::set<int64_t> neighbours_;
};

std::string title_of(const Module& module) {
  constexpr size_t kMostParameters = 8;
  std::string title = module.name + "(";
  for (size_t i = 0; i < std::min(module.entry->parameters.size(), kMostParameters); ++i)
    title += (i > 0 ? ", " : "") + to_string(module.entry->parameters[i]->shape);
  return title + (module.entry->parameters.size() > kMostParameters ? ", ...)" : ")");
}

}  // namespace

const Route& Group::route(const Shaping& shaping) const {
  // Not call_once's own retry: it hangs after an exception on some platforms.
  std::call_once(routed_, [&] {
    try {
      if (cargo == Cargo::kNone) {
        route_ = route_roll_call(party);
        return;
      }
      const bool reduces = party.collective->is(Opcode::kAllReduce) || party.collective->is(Opcode::kReduceScatter);
      route_ = reduces ? route_reduction(party, shaping) : route_movement(party, shaping);
    } catch (const std::exception&) {
      failure_ = current_error();
    }
  });
  if (failure_) throw Error(*failure_);
  return route_;
}

Wiring::Wiring(const Module& module, const Placement& placement, int own_process, uint64_t fingerprint, Shaping shaping,
               Cargo cargo)
    : name(module.name),
      title(title_of(module)),
      identity{fingerprint, 0, hash_dims(0, placement.device_ids), shaping} {
  const Dims processes =
      placement.processes.empty() ? Dims(placement.device_ids.size(), own_process) : placement.processes;
  Wirer wirer(*this, processes, own_process);
  wirer.visit(*module.entry, cargo, false);
  if (cargo == Cargo::kNone && !sites.empty()) {
    greeting = wirer.add_formality(Cargo::kData);
    farewell = wirer.add_formality(Cargo::kNone);
  }

  std::map<int64_t, uint64_t> masks;
  for (size_t device = 0; device < processes.size(); ++device) {
    masks[processes[device]] |= uint64_t{1} << placement.device_ids[device] % 64;
  }
  Dims sorted_ids = placement.device_ids;
  std::ranges::sort(sorted_ids);
  device_set = hash_dims(0, sorted_ids);
  device_mask = masks[own_process];
  for (int64_t process : wirer.neighbours()) {
    if (process != own_process) neighbours.push_back({static_cast<int>(process), masks[process]});
  }
}

}  // namespace stretto::comm
