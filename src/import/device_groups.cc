#include "import/device_groups.h"

#include <nlohmann/json.hpp>

#include "base/error.h"
#include "ir/graph_budget.h"

namespace stretto::bytecode {
namespace {

// Of a JSON object. A missing member gives `T()`.
template <typename T>
T json_member(std::string_view text, std::string_view name) {
  if (name == "all_gather_dim") name = "all_gather_dimension";
  if (name == "source_target_pairs") name = "permutation";
  try {
    // Copying a deeply nested value would overflow the stack.
    nlohmann::json object = nlohmann::json::parse(text);
    const nlohmann::json& member = object[std::string(name)];
    if (member.is_boolean()) return nlohmann::json(member.get<bool>() ? 1 : 0).get<T>();
    return member.is_null() ? T() : member.get<T>();
  } catch (const nlohmann::json::exception& error) {
    fail_damaged(fmt::format("a collective's {} cannot be read: {}", name, error.what()));
  }
}

void check_distinct(const Groups& groups, int64_t device_count) {
  std::vector<bool> seen(device_count);
  for (const Dims& group : groups) {
    for (int64_t device : group) {
      if (seen[device]) fail(ErrorCode::kInvalidArgument, "it names device {} twice", device);
      seen[device] = true;
    }
  }
}

}  // namespace

CollectiveSettings::CollectiveSettings(const Site& site) : site_(site) {
  const std::optional<Attribute> notes = site.find_attribute("mhlo.frontend_attributes");
  const std::optional<Attribute> json = notes ? notes->find("async_collective_config") : std::nullopt;
  if (json) json_ = json->text();
}

std::optional<Attribute> CollectiveSettings::find(std::string_view name) const {
  const std::optional<Attribute> config = site_.find_attribute("backend_config");
  return config && config->kind() == Attribute::Kind::kDictionary ? config->find(name) : site_.find_attribute(name);
}

int64_t CollectiveSettings::integer(std::string_view name) const {
  if (!json_.empty()) return json_member<int64_t>(json_, name);
  const std::optional<Attribute> attribute = find(name);
  return attribute ? attribute->integer() : 0;
}

Groups CollectiveSettings::rows(std::string_view name) const {
  if (!json_.empty()) return json_member<Groups>(json_, name);
  const std::optional<Attribute> attribute = find(name);
  if (!attribute) fail(ErrorCode::kInvalidArgument, "the attribute {} is missing", name);
  const Dims ids = attribute->integers();
  if (ids.empty()) return {};
  const Shape shape = attribute->literal().shape();
  if (shape.rank() != 2) fail(ErrorCode::kInvalidArgument, "{} has the shape {}", name, to_string(shape));
  Groups rows;
  for (auto row = ids.begin(); row != ids.end(); row += shape.dims[1]) rows.emplace_back(row, row + shape.dims[1]);
  return rows;
}

// There are several replicas or several partitions, never both, so ids count either all devices or a single thing.
Groups CollectiveSettings::in_devices(Groups rows, Counting counting) const {
  const DeviceGrid& devices = site_.translator.devices();
  int64_t ids = counting == Counting::kPartitions ? devices.partitions : devices.replicas;
  if (counting == Counting::kDevices) ids = devices.count();
  for (const Dims& row : rows) {
    for (int64_t id : row) {
      if (id < 0 || id >= ids) fail(ErrorCode::kInvalidArgument, "it names device {}, and there are {}", id, ids);
    }
  }
  if (ids == devices.count() || rows.empty()) return rows;
  if (counting == Counting::kWholeReplicas) return {count_to(devices.count())};
  if (rows[0].size() > 2) fail(ErrorCode::kInvalidArgument, "it names device 0 twice");
  Groups alone;
  for (int64_t device = 0; device < devices.count(); ++device) alone.emplace_back(rows[0].size(), device);
  return alone;
}

Groups CollectiveSettings::checked_groups(Counting counting) const {
  const DeviceGrid& devices = site_.translator.devices();
  Groups groups = rows("replica_groups");
  for (Dims& group : groups) std::erase(group, -1);  // which pads the smaller ones
  std::erase(groups, Dims{});
  if (groups.empty()) {
    const int64_t ids = counting == Counting::kPartitions ? devices.partitions : devices.replicas;
    groups = {count_to(counting == Counting::kDevices ? devices.count() : ids)};
  }
  groups = in_devices(std::move(groups), counting);
  GraphBudget::spend(groups);
  check_distinct(groups, devices.count());
  return groups;
}

Groups CollectiveSettings::groups() const {
  return checked_groups(integer("channel_id") > 0 ? Counting::kPartitions : Counting::kReplicas);
}

Groups CollectiveSettings::spanning_groups() const {
  if (integer("channel_id") <= 0) return checked_groups(Counting::kReplicas);
  return checked_groups(integer("use_global_device_ids") != 0 ? Counting::kDevices : Counting::kWholeReplicas);
}

Groups CollectiveSettings::pairs() const {
  const Groups pairs =
      in_devices(rows("source_target_pairs"), integer("channel_id") > 0 ? Counting::kPartitions : Counting::kReplicas);
  GraphBudget::spend(pairs);
  Dims sources, targets;
  for (const Dims& pair : pairs) {
    if (pair.size() != 2) fail(ErrorCode::kInvalidArgument, "a source and a target are {} devices", pair.size());
    sources.push_back(pair[0]);
    targets.push_back(pair[1]);
  }
  for (const Dims& ends : {sources, targets}) check_distinct({ends}, site_.translator.devices().count());
  return pairs;
}

}  // namespace stretto::bytecode
