#include "pjrt/device_options.h"

#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "base/log.h"
#include "base/protobuf_reader.h"

namespace stretto::pjrt {
namespace {

using protozero::pbf_reader;

enum AssignmentField : uint8_t { kReplicaCount = 1, kPartitionCount = 2, kPartition = 3, kReplicaIds = 1 };

// One occurrence of a repeated field, packed or not.
template <typename T>
void append_values(pbf_reader& field, std::vector<T>& values) {
  if (field.wire_type() == protozero::pbf_wire_type::varint) return values.push_back(static_cast<T>(field.get_int64()));
  for (int64_t value : field.get_packed_int64()) values.push_back(static_cast<T>(value));
}

// By partition, and then by replica.
std::vector<Dims> read_assignment(pbf_reader assignment) {
  std::vector<Dims> partitions;
  while (assignment.next(kPartition, protozero::pbf_wire_type::length_delimited)) {
    Dims& ids = partitions.emplace_back();
    for (pbf_reader partition = assignment.get_message(); partition.next(kReplicaIds);) append_values(partition, ids);
  }
  return partitions;
}

Dims in_program_order(const std::vector<Dims>& partitions, const DeviceGrid& grid) {
  if (partitions.empty()) return {};
  const auto fits = [&](const Dims& ids) { return std::ssize(ids) == grid.replicas; };
  if (std::ssize(partitions) != grid.partitions || !std::all_of(partitions.begin(), partitions.end(), fits)) {
    fail(ErrorCode::kInvalidArgument, "the device assignment is not for {} replicas of {} partitions", grid.replicas,
         grid.partitions);
  }
  Dims ids;
  for (int64_t replica = 0; replica < grid.replicas; ++replica) {
    for (const Dims& partition : partitions) ids.push_back(partition[replica]);
  }
  return ids;
}

DeviceOptions read_build_options(pbf_reader fields) {
  enum : uint8_t {
    kReplicas = 4,
    kPartitions = 5,
    kAssignment = 9,
    kChoosesResults = 12,
    kProfile = 14,
    kChoosesParameters = 18
  };
  DeviceOptions options;
  std::vector<Dims> assignment;
  while (fields.next()) {
    switch (fields.tag()) {
      case kReplicas:
        options.grid.replicas = fields.get_int64();
        break;
      case kPartitions:
        options.grid.partitions = fields.get_int64();
        break;
      case kAssignment:
        assignment = read_assignment(fields.get_message());
        break;
      case kChoosesResults:
        append_values(fields, options.chooses_results);
        break;
      case kProfile:
        if (!fields.get_view().empty())
          warn(
              "jax_enable_pgle has no effect; name a recorded profile with "
              "--xla_gpu_pgle_profile_file_or_directory_path");
        break;
      case kChoosesParameters:
        append_values(fields, options.chooses_parameters);
        break;
      default:
        fields.skip();
    }
  }
  options.ids = in_program_order(assignment, options.grid);
  return options;
}

void fix(std::vector<std::optional<Sharding>>& shardings, const std::vector<Instruction*>& values,
         const std::vector<bool>& chooses) {
  for (size_t i = 0; i < shardings.size(); ++i) {
    const size_t entry = chooses.size() == 1 ? 0 : i;
    if (entry < chooses.size() && chooses[entry]) continue;
    if (!shardings[i]) shardings[i] = Sharding{std::vector<Sharding::Dim>(values[i]->shape.rank())};
    for (Sharding::Dim& dim : shardings[i]->dims) dim.is_open = false;
  }
}

}  // namespace

DeviceOptions read_device_options(std::string_view options) {
  constexpr uint32_t kBuildOptions = 3;
  try {
    pbf_reader reader(options.data(), options.size());
    return reader.next(kBuildOptions) ? read_build_options(reader.get_message()) : DeviceOptions();
  } catch (const protozero::exception& error) {
    fail(ErrorCode::kInvalidArgument, "the compile options are damaged: {}", error.what());
  }
}

void fix_port_shardings(Module& module, const DeviceOptions& options) {
  fix(module.distribution.parameters, module.entry->parameters, options.chooses_parameters);
  fix(module.distribution.results, module.entry->results, options.chooses_results);
}

std::string assignment_proto(const DeviceGrid& grid, const Dims& ids) {
  std::string bytes;
  protozero::pbf_writer assignment(bytes);
  assignment.add_int64(kReplicaCount, grid.replicas);
  assignment.add_int64(kPartitionCount, grid.partitions);
  for (int64_t partition = 0; partition < grid.partitions; ++partition) {
    protozero::pbf_writer replicas(assignment, kPartition);
    for (int64_t replica = 0; replica < grid.replicas; ++replica) {
      replicas.add_int64(kReplicaIds, ids[replica * grid.partitions + partition]);
    }
  }
  return bytes;
}

}  // namespace stretto::pjrt
