#include <cmath>

#include "base/error.h"
#include "calibrate/collective_trial.h"
#include "calibrate/collectors.h"
#include "calibrate/fit.h"
#include "comm/network/probe.h"
#include "cost/unified_model.h"

namespace stretto::calibrate {
namespace {

constexpr Opcode kOpcodes[] = {Opcode::kAllReduce, Opcode::kAllGather, Opcode::kReduceScatter};

struct Sample {
  Module program;
  double bytes, seconds;
};

// With one device in each process.
Module program_across(int processes, Opcode opcode, int64_t bytes) {
  Module program = collective_program({.opcode = opcode, .group_size = processes, .bytes = bytes},
                                      Collective::Algorithm::kBandwidth);
  program.distribution.hosts = count_to(processes);
  return program;
}

double predicted_seconds(const Sample& sample, Cluster cluster, const Network& network) {
  cluster.network = network;
  cluster.gemms = {};
  cluster.collectives = {};
  return make_cost_model(cluster, sample.program.distribution, Flags())
      ->transfer(*sample.program.entry->results[0])
      .seconds();
}

// The model's price is linear in these three, so its factors are found by asking it.
Network network_with(const std::vector<double>& constants) {
  return {.launch_seconds = constants[1],
          .bytes_per_second = 1 / constants[0],
          .chunk_seconds = 0,
          .round_trip_seconds = constants[2]};
}

Observation observation_of(const Sample& sample, const Cluster& cluster) {
  constexpr double kStep = 1e-6;
  const std::vector<double> origin = {1e-18, 0, 0};
  Observation observation = {sample.seconds, predicted_seconds(sample, cluster, network_with(origin))};
  for (size_t i = 0; i < origin.size(); ++i) {
    std::vector<double> constants = origin;
    constants[i] += kStep;
    observation.factors.push_back((predicted_seconds(sample, cluster, network_with(constants)) - observation.fixed) /
                                  kStep);
  }
  return observation;
}

// Sizes grow until one takes too long. Every decision rests on the slowest process's time, so all take the same.
std::vector<Sample> measure(const Session& session, const Fabric& fabric) {
  Transport& transport = *fabric.transport();
  const double longest_seconds = session.quick ? 0.2 : 1;
  const int64_t growth = session.quick ? 4 : 2, most_bytes = session.quick ? 64 << 20 : int64_t{2} << 30;
  const int processes = transport.process_count();
  const double memory_bytes = -network::largest_of_all(transport, -static_cast<double>(session.memory_bytes));
  Dims sizes;
  for (int64_t bytes = 1 << 10; bytes <= most_bytes; bytes *= growth) sizes.push_back(round_up(bytes, 4 * processes));
  Progress progress("network", static_cast<double>(std::size(kOpcodes) * sizes.size()), transport.process() == 0);
  std::vector<Sample> samples;
  int64_t skipped = 0;
  for (Opcode opcode : kOpcodes) {
    double seconds = 1e-4;
    for (int64_t bytes : sizes) {
      const bool fits = 3.0 * bytes <= memory_bytes;
      if (seconds < longest_seconds && fits) {
        Module program = program_across(processes, opcode, bytes);
        const int runs = runs_within(longest_seconds, seconds * static_cast<double>(growth));
        seconds = network::largest_of_all(transport, time_collective(fabric, program, session.flags, runs));
        samples.push_back({std::move(program), static_cast<double>(bytes), seconds});
      } else if (seconds < longest_seconds) {
        ++skipped;
      }
      progress.advance(1);
    }
  }
  if (transport.process() == 0)
    warn_of_skipped_points("transfers", skipped, std::size(kOpcodes) * sizes.size(), session);
  return samples;
}

}  // namespace

Chart collect_network(const Session& session, const Fabric& fabric, Cluster& cluster) {
  Transport& transport = *fabric.transport();
  const std::vector<Sample> samples = measure(session, fabric);
  const int process = transport.process();
  // NCCL takes no core from a GPU's kernels.
  const bool probes = process < 2 && !session.flags.uses_gpus();
  const double core_seconds = probes ? network::probe_link(transport, 1 - process).core_seconds_per_byte : 0;
  const double core_seconds_per_byte = network::largest_of_all(transport, core_seconds);
  std::vector<Observation> observations;
  for (const Sample& sample : samples) observations.push_back(observation_of(sample, cluster));
  const std::vector<double> constants = samples.empty() ? std::vector<double>{0} : fit_constants(observations);
  if (constants[0] == 0)
    fail(ErrorCode::kFailedPrecondition, "no transfer was large enough to show the network's rate");
  cluster.network = network_with(constants);
  cluster.network.core_seconds_per_byte = core_seconds_per_byte;

  Chart chart = {fmt::format("Collectives across {} processes, by their size", transport.process_count()), "B", "B/s"};
  std::vector<Curve> fitted;
  std::vector<double> errors;
  for (Opcode opcode : kOpcodes) {
    const auto colour = static_cast<int>(fitted.size());
    chart.curves.push_back({std::string(name_of(opcode)), Curve::Style::kDots, colour});
    fitted.push_back({fmt::format("{}, fitted", name_of(opcode)), Curve::Style::kLine, colour});
    for (const Sample& sample : samples) {
      if (!sample.program.entry->results[0]->is(opcode)) continue;
      const double predicted = predicted_seconds(sample, cluster, cluster.network);
      chart.curves.back().points.push_back({sample.bytes, sample.bytes / sample.seconds});
      fitted.back().points.push_back({sample.bytes, sample.bytes / predicted});
      errors.push_back(std::abs(predicted / sample.seconds - 1));
    }
  }
  if (process == 0) {
    warn_unless_level("transfers between processes", chart.curves);
    fmt::print("network: {:.4g} GB/s, round trip {:.0f} µs, launch {:.0f} µs; median error of the fit {:.0f}%\n",
               cluster.network.bytes_per_second / 1e9, cluster.network.round_trip_seconds * 1e6,
               cluster.network.launch_seconds * 1e6, 100 * median(errors));
  }
  chart.curves = joined(chart.curves, fitted);
  return chart;
}

}  // namespace stretto::calibrate
