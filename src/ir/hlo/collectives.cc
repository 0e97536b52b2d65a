// The collectives of HLO text, and the other operations that depend on devices.
#include "ir/hlo/line.h"
#include "ir/shape_inference.h"

namespace stretto::hlo {
namespace {

using enum Opcode;

// What the numbers in an instruction's groups stand for.
enum class GroupMode : uint8_t { kDevices, kReplicas, kPartitions, kReplicasWithAllPartitions };

GroupMode mode_of(Opcode opcode, const FieldReader& fields, const std::vector<Dims>& groups,
                  const TextDevices& devices) {
  if (!devices.is_stated() || fields.has_word("use_global_device_ids", "true")) return GroupMode::kDevices;
  const bool has_channel = fields.find("channel_id").has_value();
  if (has_channel && !has_combiner(opcode) && opcode != kAllGather) return GroupMode::kPartitions;
  // For brevity: numbers that cannot be those of replicas are devices.
  const auto is_first = [](const Dims& group) { return std::ranges::count(group, 0) == std::ssize(group); };
  if (devices.replicas() == 1 && !std::ranges::all_of(groups, is_first)) return GroupMode::kDevices;
  return has_channel ? GroupMode::kReplicasWithAllPartitions : GroupMode::kReplicas;
}

std::vector<Dims> as_devices(std::vector<Dims> groups, GroupMode mode, const TextDevices& devices) {
  if (mode == GroupMode::kDevices) return groups;
  const int64_t partitions = devices.partitions();
  const bool of_partitions = mode == GroupMode::kPartitions;
  const int64_t others = of_partitions ? devices.replicas() : partitions;
  std::vector<Dims> folded;
  for (const Dims& group : groups) {
    for (int64_t other = 0; other < others; ++other) {
      if (other == 0 || mode != GroupMode::kReplicasWithAllPartitions) folded.emplace_back();
      for (int64_t id : group)
        folded.back().push_back(of_partitions ? other * partitions + id : id * partitions + other);
    }
  }
  return folded;
}

std::vector<Dims> device_groups(Opcode opcode, const FieldReader& fields, TextDevices& devices) {
  const bool is_permute = opcode == kCollectivePermute;
  std::optional<Scanner> field = is_permute ? fields.get("source_target_pairs") : fields.find("replica_groups");
  std::vector<Dims> groups = field ? read_groups(*field, devices) : std::vector<Dims>{};
  const GroupMode mode = field ? mode_of(opcode, fields, groups, devices) : GroupMode::kDevices;
  const int64_t ids = mode == GroupMode::kDevices      ? devices.count()
                      : mode == GroupMode::kPartitions ? devices.partitions()
                                                       : devices.replicas();
  for (const Dims& group : groups) {
    if (std::ranges::any_of(group, [&](int64_t id) { return id >= ids; }))
      field->expected(
          fmt::format("{} from 0 to {}", mode == GroupMode::kPartitions ? "partitions" : "replicas", ids - 1));
  }
  if (groups.empty() && !is_permute) {
    devices.has_used_count = true;
    groups = {count_to(ids)};
  }
  return as_devices(std::move(groups), mode, devices);
}

Opcode read_combiner(const FieldReader& fields, const FindCallee& find_callee) {
  std::optional<Scanner> field = fields.find("to_apply");
  if (!field) return kAdd;
  Scanner start = *field;
  const std::optional<Opcode> combiner = collective_combiner_of(*find_callee(*field).computation);
  if (!combiner) {
    start.reject("expected a computation that is one add, multiply, maximum, minimum, and, or or xor",
                 ErrorCode::kUnimplemented);
  }
  return *combiner;
}

// XLA's other form has one operand and one result for each member of a group.
Leaves exchange_operands(Builder& builder, Builder::Values operands, Collective collective) {
  if (std::ssize(operands) != collective.group_size()) {
    fail(ErrorCode::kInvalidArgument, "expected the attribute 'dimensions', or an operand for each of {} devices",
         collective.group_size());
  }
  const Dims dims = operands[0]->shape.dims;
  for (Instruction*& operand : operands) operand = builder.reshape(operand, joined({1}, operand->shape.dims));
  collective.dims = {0};
  Instruction* exchanged = builder.make(kAllToAll, {builder.concatenate(operands, 0)}, collective);
  Leaves leaves;
  for (int64_t i = 0; i < std::ssize(operands); ++i)
    leaves.push_back({builder.reshape(builder.slice_along(exchanged, 0, i, i + 1), dims)});
  return leaves;
}

Leaves append_collective(Builder& builder, const Line& line, Opcode opcode, const FindCallee& find_callee) {
  Attributes attributes;
  FieldReader fields = line.fields;
  visit_fields(opcode, attributes, fields);
  Collective collective = std::get<Collective>(attributes);
  collective.groups = line.devices->shared(device_groups(opcode, fields, *line.devices));
  if (has_combiner(opcode)) collective.combiner = read_combiner(fields, find_callee);
  const Builder::Values operands = values_of(builder, line.operands);
  if (opcode == kAllToAll && !fields.find("dimensions") && !operands.empty())
    return exchange_operands(builder, operands, collective);
  if (has_collective_dims(opcode)) collective.dims = fields.get("dimensions").integers();
  if (collective.dims.size() == 1) collective.dims = Dims(operands.size(), collective.dims[0]);
  return results_of(builder.make(opcode, operands, collective));
}

Instruction* device_number(Builder& builder, const TextDevices& devices, bool of_replica) {
  const int64_t own = of_replica ? devices.replicas() : devices.partitions();
  if (!devices.is_stated() || own == devices.count()) return partition_id(builder);
  Instruction* device = partition_id(builder);
  return builder.binary(of_replica ? kDivide : kRemainder, device,
                        builder.full(device->shape, static_cast<double>(devices.partitions())));
}

std::vector<Sharding> known_shardings(const Line& line, std::string_view name, const std::vector<Shape>& shapes) {
  std::vector<Sharding> known;
  for (const std::optional<Sharding>& sharding : read_shardings(line.fields.get(name), shapes, *line.devices)) {
    if (!sharding) line.fields.get(name).expected("shardings that are not unknown or manual");
    known.push_back(*sharding);
  }
  return known;
}

Leaves append_manual(Builder& builder, const Line& line, const FindCallee& find_callee) {
  const Builder::Values operands = values_of(builder, line.operands);
  const std::vector<Shape> results = leaves_of(written_shape(line).shape);
  const Manual manual{read_axes(line.fields.get("axes"), *line.devices),
                      known_shardings(line, "operand_shardings", shapes_of(operands)),
                      known_shardings(line, "result_shardings", results)};
  Scanner body = line.fields.get("to_apply");
  return results_of(builder.make(kManual, Shape::of_results(results), operands, manual,
                                 only_body(find_callee(body).computation->clone())));
}

}  // namespace

bool is_about_devices(std::string_view name) {
  const std::optional<Opcode> opcode = opcode_named(name);
  return name == "replica-id" || opcode == kPartitionId || opcode == kManual || opcode == kSharding ||
         (opcode && is_collective(*opcode));
}

Leaves append_device_operation(Builder& builder, const Line& line, const FindCallee& find_callee) {
  const std::optional<Opcode> opcode = opcode_named(line.opcode);
  const int arity = opcode ? arity_of(*opcode) : 0;
  const Builder::Values operands = arity > 0 ? values_of(builder, line.operands) : Builder::Values{};
  if (arity >= 0 && (std::ssize(line.operands) != arity || std::ssize(operands) != arity))
    fail(ErrorCode::kInvalidArgument, "expected {} arrays as operands of {}", arity, line.opcode);
  if (!opcode || opcode == kPartitionId) return {{device_number(builder, *line.devices, !opcode)}};
  if (opcode == kManual) return append_manual(builder, line, find_callee);
  if (opcode != kSharding) return append_collective(builder, line, *opcode, find_callee);
  return {{builder.make(kSharding, operands, known_shardings(line, "sharding", shapes_of(operands))[0])}};
}

}  // namespace stretto::hlo
