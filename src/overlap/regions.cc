#include "overlap/regions.h"

#include <set>

namespace stretto::overlap {
namespace {

using enum Opcode;

// How far a region looks for a further collective.
constexpr int kMostContractionsBetween = 6;
constexpr size_t kMostMembers = 2000;

}  // namespace

bool may_be_fused(const Instruction& collective, const Policy& policy) {
  const Flags& flags = policy.flags;
  const bool reduces = collective.is(kAllReduce) || collective.is(kReduceScatter);
  return collective.operands.size() == 1 && flags.collective_fusion != false && policy.may_overlap(collective) &&
         !(collective.is(kAllGather) && flags.fuse_all_gather == false) && !(reduces && flags.fuse_all_reduce == false);
}

RegionFinder::RegionFinder(const Computation& computation, const Policy& policy)
    : computation_(computation),
      policy_(policy),
      users_(computation.users()),
      claimed_(computation.size()),
      is_result_(computation.size()) {
  for (Value result : computation.results) is_result_[result->id] = true;
}

std::optional<Region> RegionFinder::grow(const Instruction& collective, int64_t dim, int64_t chunks) const {
  const auto& attributes = collective.get<Collective>();
  const bool is_joined = !collective.is(kReduceScatter) && contains(attributes.dims, dim);
  const int64_t outer = is_joined ? attributes.group_size() : 1;
  const int64_t extent = collective.shape.dims[dim] / outer;
  if (extent < 2) return std::nullopt;
  // The shorter the length, the more reshapes it passes.
  Region region{extent % chunks == 0 ? chunks : extent};
  const std::optional<Cuts> cuts = spread_cut(collective, 1, {dim, outer, extent / region.length});
  if (!cuts) return std::nullopt;
  region.members[collective.id] = *cuts;
  add_readers(region, collective);
  add_producers(region);
  return region;
}

void RegionFinder::claim(const Region& region) {
  for (const auto& [id, cuts] : region.members) claimed_[id] = true;
}

bool RegionFinder::may_join(const Region& region, const Instruction& instruction) const {
  if (claimed_[instruction.id] || region.members.size() >= kMostMembers) return false;
  if (is_collective(instruction.opcode) && !may_be_fused(instruction, policy_)) return false;
  if (policy_.flags.fuse_all_gather_widely != false || !(instruction.is(kAllGather) || is_wide_partner(instruction)))
    return true;
  return std::ranges::none_of(region.members, [&](const auto& entry) {
    const Instruction& member = *computation_.instructions()[entry.first];
    return instruction.is(kAllGather) ? is_wide_partner(member) : member.is(kAllGather);
  });
}

void RegionFinder::add_readers(Region& region, const Instruction& collective) const {
  std::map<int, int> contractions = {{collective.id, 0}};  // by member: how many since the last collective
  std::set<int> pending;
  for (Value user : users_[collective.id]) pending.insert(user->id);
  for (; !pending.empty(); pending.erase(pending.begin())) {
    const Instruction& reader = *computation_.instructions()[*pending.begin()];
    std::optional<Cuts> cuts;
    bool fits = may_join(region, reader);
    int since = kMostContractionsBetween;
    for (size_t i = 0; fits && i < reader.operands.size(); ++i) {
      const auto source = region.members.find(reader.operands[i]->id);
      if (source == region.members.end()) continue;
      if (!cuts) cuts = spread_cut(reader, i, source->second.back());
      fits = cuts && (*cuts)[i] == source->second.back();
      since = std::min(since, contractions[source->first]);
    }
    since = is_collective(reader.opcode) ? 0 : since + (is_contraction(reader) ? 1 : 0);
    if (!fits || since > kMostContractionsBetween) continue;
    region.members[reader.id] = std::move(*cuts);
    contractions[reader.id] = since;
    for (Value user : users_[reader.id]) pending.insert(user->id);
  }
  std::set<int> kept;
  for (auto entry = contractions.rbegin(); entry != contractions.rend(); ++entry) {
    const auto [id, since] = *entry;
    if (is_collective(computation_.instructions()[id]->opcode) ||
        std::ranges::any_of(users_[id], [&](Value user) { return kept.contains(user->id); })) {
      kept.insert(id);
    } else if (since > 1) {
      region.members.erase(id);
    }
  }
}

void RegionFinder::add_producers(Region& region) const {
  std::set<int, std::greater<>> pending;
  const auto offer_operands = [&](int id) {
    for (Value operand : computation_.instructions()[id]->operands) {
      if (!region.members.contains(operand->id)) pending.insert(operand->id);
    }
  };
  for (const auto& [id, cuts] : region.members) offer_operands(id);
  for (; !pending.empty(); pending.erase(pending.begin())) {
    const Instruction& producer = *computation_.instructions()[*pending.begin()];
    std::set<Cut> wanted;
    for (Value user : users_[producer.id]) {
      const auto member = region.members.find(user->id);
      for (size_t i = 0; i < user->operands.size(); ++i) {
        if (user->operands[i] == &producer) wanted.insert(member == region.members.end() ? Cut{} : member->second[i]);
      }
    }
    if (wanted.size() != 1 || wanted.begin()->dim < 0 || is_result_[producer.id] || !may_join(region, producer))
      continue;
    std::optional<Cuts> cuts = spread_cut(producer, producer.operands.size(), *wanted.begin());
    if (!cuts) continue;
    region.members[producer.id] = std::move(*cuts);
    offer_operands(producer.id);
  }
}

}  // namespace stretto::overlap
