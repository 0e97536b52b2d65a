#include "calibrate/collective_trial.h"

#include <cstring>
#include <future>

#include "calibrate/session.h"
#include "ir/builder.h"

namespace stretto::calibrate {
namespace {

std::vector<Dims> groups_of(const CollectiveRow& row) {
  if (row.opcode == Opcode::kCollectivePermute) return row.pairs;
  std::vector<Dims> groups(row.group_count);
  for (int64_t device = 0; device < row.group_count * row.group_size; ++device) {
    groups[row.is_strided ? device % row.group_count : device / row.group_size].push_back(device);
  }
  return groups;
}

int64_t device_count(const CollectiveRow& row) {
  return row.opcode == Opcode::kCollectivePermute ? std::ssize(row.pairs) : row.group_count * row.group_size;
}

}  // namespace

Module collective_program(const CollectiveRow& row, Collective::Algorithm algorithm) {
  Module module = {"calibration", std::make_unique<Computation>()};
  module.distribution = {.device_count = device_count(row), .is_partitioned = true};
  const int64_t elements = row.bytes / 4 / (row.opcode == Opcode::kAllGather ? row.group_size : 1);
  const bool has_dimension = row.opcode != Opcode::kAllReduce && row.opcode != Opcode::kCollectivePermute;
  const Collective attributes = {.groups = groups_of(row), .dims = Dims(has_dimension ? 1 : 0), .algorithm = algorithm};
  Instruction* operand = module.entry->add_parameter({ElementType::kF32, {elements}});
  module.entry->results = {Builder(*module.entry).make(row.opcode, {operand}, attributes)};
  return module;
}

int64_t bytes_per_device(const CollectiveRow& row) {
  const bool has_shards = row.opcode == Opcode::kAllGather || row.opcode == Opcode::kReduceScatter;
  return row.bytes + row.bytes / (has_shards ? row.group_size : 1);
}

double time_collective(const Fabric& fabric, const Module& program, const Flags& flags, int runs) {
  const Instruction& collective = *program.entry->results[0];
  const Placement placement = {count_to(program.distribution.device_count), *program.distribution.hosts};
  const auto ensemble = fabric.connect(program, placement, program_fingerprint(program), flags);
  const std::vector<std::unique_ptr<Communicator>> communicators = ensemble->begin_run();
  std::vector<Block> blocks;
  for (size_t device = 0; device < communicators.size(); ++device) {
    for (const Shape& shape : {collective.operands[0]->shape, collective.shape}) blocks.emplace_back(shape.bytes());
  }
  const auto serve = [&](size_t device) {
    void* operand = std::memset(blocks[2 * device].data(), 0, blocks[2 * device].size());
    void* result = blocks[2 * device + 1].data();
    const auto run = [&] { communicators[device]->start(collective, {&operand, 1}, {&result, 1})->wait(); };
    run();
    // In pairs, since the device that arrives last at one run tends to be the first at the next.
    std::vector<double> times;
    for (int i = 0; i < runs; i += 2) times.push_back((seconds_of(run) + seconds_of(run)) / 2);
    return median(times);
  };
  std::vector<std::future<double>> others;
  for (size_t device = 1; device < communicators.size(); ++device) {
    others.push_back(std::async(std::launch::async, serve, device));
  }
  double seconds = serve(0);
  for (std::future<double>& other : others) seconds = std::max(seconds, other.get());
  return seconds;
}

int runs_within(double budget_seconds, double seconds_each) {
  return static_cast<int>(std::clamp(budget_seconds / seconds_each, 2.0, 20.0));
}

}  // namespace stretto::calibrate
