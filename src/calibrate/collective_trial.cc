#include "calibrate/collective_trial.h"

#include <cstring>
#include <future>

#include "calibrate/session.h"
#include "cuda/collectives/collective_rig.h"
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

std::vector<double> time_on_host(Communicator& member, const Instruction& collective, int runs) {
  const Block from(collective.operands[0]->shape.bytes()), to(collective.shape.bytes());
  void* operand = std::memset(from.data(), 0, from.size());
  void* result = to.data();
  const auto run = [&] { member.start(collective, {&operand, 1}, {&result, 1})->wait(); };
  run();
  std::vector<double> times(runs);
  for (double& seconds : times) seconds = seconds_of(run);
  return times;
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
  const Placement placement = {count_to(program.distribution.device_count), *program.distribution.hosts};
  const auto ensemble = fabric.connect(program, placement, program_fingerprint(program), flags);
  std::optional<cuda::CollectiveRig> rig;
  if (flags.uses_gpus()) rig.emplace(program, flags, cuda::local_gpus()[0]->description());
  const std::vector<std::unique_ptr<Communicator>> communicators = ensemble->begin_run();
  const auto serve = [&](size_t device) {
    Communicator& member = *communicators[device];
    try {
      // In pairs, since the device that arrives last at one run tends to be the first at the next.
      const auto even_runs = static_cast<int>(round_up(runs, 2));
      const std::vector<double> times = rig ? rig->time(member, *cuda::local_gpus()[device], even_runs)
                                            : time_on_host(member, *program.entry->results[0], even_runs);
      std::vector<double> means;
      for (size_t i = 0; i < times.size(); i += 2) means.push_back((times[i] + times[i + 1]) / 2);
      return median(means);
    } catch (const std::exception&) {
      member.abort(current_error());
      throw;
    }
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
