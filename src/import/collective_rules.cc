// Collectives, in the forms of `Collective`. Those among single devices exchange nothing, and become what they mean.
#include "base/error.h"
#include "import/device_groups.h"
#include "import/rules.h"
#include "ir/canonical.h"
#include "ir/collectives.h"

namespace stretto::bytecode {
namespace {

using enum Opcode;

bool are_alone(const Groups& groups) {
  return std::all_of(groups.begin(), groups.end(), [](const Dims& group) { return group.size() == 1; });
}

bool are_even(const Groups& groups) {
  return std::all_of(groups.begin(), groups.end(), [&](const Dims& group) { return group.size() == groups[0].size(); });
}

void require_per_device(const Site& site) {
  if (!site.translator.is_per_device()) {
    fail(ErrorCode::kInvalidArgument, "in a sharded program, only a manual computation may hold a collective");
  }
}

Value exchange(Site& site, Opcode opcode, Values operands, const Groups& groups, Dims dims = {},
               Opcode combiner = kAdd) {
  require_per_device(site);
  if (!are_even(groups)) fail(ErrorCode::kInvalidArgument, "its groups differ in size");
  return site.make(opcode, std::move(operands), Collective{groups, std::move(dims), combiner});
}

template <typename Function>
Values for_each_operand(Site& site, Function function) {
  Values results;
  for (Value operand : site.operands) results.push_back(function(operand));
  return results;
}

// Whether the device that runs it is one of these, for each element.
Value is_among(Site& site, const Dims& devices, const Dims& dims) {
  Literal table(Shape{ElementType::kPred, {site.translator.devices().count()}});
  for (int64_t device : devices) table.as<uint8_t>()[device] = 1;
  Value own = site.dynamic_slice(site.constant(table), {partition_id(site)}, {1});
  return site.broadcast(site.reshape(own, {}), dims);
}

Values all_gather(Site& site) {
  const CollectiveSettings settings(site);
  const Groups groups = settings.spanning_groups();
  if (are_alone(groups)) return site.operands;
  return for_each_operand(site, [&](Value operand) {
    return exchange(site, kAllGather, {operand}, groups, {settings.integer("all_gather_dim")});
  });
}

Values all_to_all(Site& site) {
  const CollectiveSettings settings(site);
  const Groups groups = settings.groups();
  if (are_alone(groups)) return site.operands;
  const int64_t split = settings.integer("split_dimension"), concat = settings.integer("concat_dimension");
  const int64_t members = std::ssize(groups[0]);
  return for_each_operand(site, [&](Value operand) {
    Value exchanged = exchange(site, kAllToAll, {operand}, groups, {split});
    if (split == concat) return exchanged;
    // The sender becomes a dimension of its own, which moves to just before the one that it joins.
    Dims dims = operand->shape.dims;
    dims[split] /= members;
    Dims with_sender = dims;
    with_sender.insert(with_sender.begin() + split, members);
    entry_of(dims, concat, "dimension") *= members;
    Dims order = other_dims(std::ssize(with_sender), {split});
    order.insert(order.begin() + concat, split);
    return site.reshape(site.transpose(site.reshape(exchanged, with_sender), order), dims);
  });
}

Values ragged_all_to_all(Site& site) {
  return {exchange(site, kRaggedAllToAll, site.operands, CollectiveSettings(site).groups())};
}

Values collective_broadcast(Site& site) {
  const Groups groups = CollectiveSettings(site).groups();
  if (are_alone(groups) && std::ssize(groups) == site.translator.devices().count()) return site.operands;
  return {exchange(site, kCollectiveBroadcast, {site.operand(0)}, groups)};
}

Values collective_permute(Site& site) { return {permute(site, site.operand(0), CollectiveSettings(site).pairs())}; }

std::unique_ptr<Computation> reducer_of(Site& site) {
  if (site.operation.regions.empty()) {
    const std::vector<Attribute> called = site.attribute("called_computations").elements();
    const Operation& function = site.translator.function(entry_of(called, 0, "called function").text());
    return canonical::scalar_body(*site.translator.translate_function(function));
  }
  return canonical::scalar_body(*site.translator.translate_closed_regions(site)[0]);
}

// By the halving tree, as a combiner would. Small floats are summed in f32.
Value fold(Site& site, std::span<const Value> parts, const Computation& reducer) {
  if (parts.size() == 1) return parts[0];
  const ElementType type = parts[0]->shape.type;
  if (is_float(type) && bit_width(type) < 32 && collective_combiner_of(reducer) == kAdd) {
    Values wide;
    for (Value part : parts) wide.push_back(site.convert(part, ElementType::kF32));
    return site.convert(fold(site, wide, *binary_body(kAdd, ElementType::kF32)), type);
  }
  const size_t half = (parts.size() + 1) / 2;
  Value first = fold(site, parts.first(half), reducer);
  return canonical::map(site, {first, fold(site, parts.subspan(half), reducer)}, reducer)[0];
}

Values equal_parts(Site& site, Value whole, int64_t dim, int64_t count) {
  const int64_t size = whole->shape.dims[dim] / count;
  Values parts;
  for (int64_t i = 0; i < count; ++i) parts.push_back(site.slice_along(whole, dim, i * size, (i + 1) * size));
  return parts;
}

// The arrays of a group's members.
Values gather_parts(Site& site, Value operand, const Groups& groups) {
  Value stacked = exchange(site, kAllGather, {site.reshape(operand, joined({1}, operand->shape.dims))}, groups, {0});
  Values parts = equal_parts(site, stacked, 0, std::ssize(groups[0]));
  for (Value& part : parts) part = site.reshape(part, operand->shape.dims);
  return parts;
}

Value all_reduce(Site& site, Value operand, const Groups& groups, const Computation& reducer) {
  if (are_even(groups)) {
    const std::optional<Opcode> combiner = collective_combiner_of(reducer);
    return combiner ? exchange(site, kAllReduce, {operand}, groups, {}, *combiner)
                    : fold(site, gather_parts(site, operand, groups), reducer);
  }
  const Values parts = gather_parts(site, operand, {count_to(site.translator.devices().count())});
  Value result = operand;
  for (const Dims& group : groups) {
    Value is_member = is_among(site, group, operand->shape.dims);
    result = site.select(is_member, fold(site, pick(parts, group), reducer), result);
  }
  return result;
}

Value reduce_scatter(Site& site, Value operand, const Groups& groups, const Computation& reducer) {
  const int64_t dim = CollectiveSettings(site).integer("scatter_dimension");
  if (const std::optional<Opcode> combiner = collective_combiner_of(reducer)) {
    return exchange(site, kReduceScatter, {operand}, groups, {dim}, *combiner);
  }
  Value exchanged = exchange(site, kAllToAll, {operand}, groups, {dim});
  return fold(site, equal_parts(site, exchanged, dim, std::ssize(groups[0])), reducer);
}

template <auto kReduce>
Values reduction(Site& site) {
  const Groups groups = CollectiveSettings(site).spanning_groups();
  const std::unique_ptr<Computation> reducer = reducer_of(site);
  if (reducer->parameters.size() != 2 || reducer->results.size() != 1) {
    fail(ErrorCode::kInvalidArgument, "its body must take two values and give one");
  }
  return for_each_operand(site, [&](Value operand) {
    Value converted = site.convert(operand, reducer->results[0]->shape.type);
    return are_alone(groups) ? converted : kReduce(site, converted, groups, *reducer);
  });
}

// Outside a manual computation, JAX asks for a partition's number only to find its place on an axis of size 1.
Values device_number(Site& site, int64_t count) {
  return count > 1 && site.translator.is_per_device() ? Values{partition_id(site)} : zeros(site);
}

constexpr NamedRule kCollectiveRules[] = {
    {"all_gather", all_gather},
    {"all_reduce", reduction<all_reduce>},
    {"all_to_all", all_to_all},
    {"collective_broadcast", collective_broadcast},
    {"collective_permute", collective_permute},
    {"partition_id", [](Site& site) { return device_number(site, site.translator.devices().partitions); }},
    {"reduce_scatter", reduction<reduce_scatter>},
    {"replica_id", [](Site& site) { return device_number(site, site.translator.devices().replicas); }},
};

}  // namespace

std::span<const NamedRule> collective_rules() { return kCollectiveRules; }

Value permute(Site& site, Value operand, const std::vector<Dims>& pairs) {
  if (pairs.empty()) return site.full(operand->shape, 0);
  const bool stays = std::all_of(pairs.begin(), pairs.end(), [](const Dims& pair) { return pair[0] == pair[1]; });
  if (stays && std::ssize(pairs) == site.translator.devices().count()) return operand;
  return exchange(site, kCollectivePermute, {operand}, pairs);
}

std::optional<Values> translate_collective_call(Site& site, std::string_view target) {
  if (target == "ragged_all_to_all") return ragged_all_to_all(site);
  if (!target.ends_with("-start") && !target.ends_with("-done")) return std::nullopt;
  std::string name(target.substr(0, target.rfind('-')));
  std::replace(name.begin(), name.end(), '-', '_');
  const Rule rule = find_rule(kCollectiveRules, name);
  if (rule == nullptr) return std::nullopt;
  return target.ends_with("-done") ? site.operands : rule(site);
}

}  // namespace stretto::bytecode
