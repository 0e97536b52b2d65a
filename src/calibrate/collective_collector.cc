#include "calibrate/collective_trial.h"
#include "calibrate/collectors.h"
#include "calibrate/fit.h"
#include "cost/s_curve.h"
#include "cuda/driver/gpu.h"
#include "job/job.h"

namespace stretto::calibrate {
namespace {

using enum Opcode;
using Algorithm = Collective::Algorithm;

constexpr Opcode kOpcodes[] = {kAllReduce, kAllGather, kReduceScatter, kAllToAll, kCollectivePermute};

struct Series {
  CollectiveRow scheme;
  int64_t members;
  Dims sizes;  // that fit in memory

  int64_t devices() const { return members * scheme.group_count; }
  double work(int64_t bytes) const { return static_cast<double>(devices() * (bytes + (1 << 20))); }
};

// Rail-aligned is one group of neighbours. The other scheme is two groups of every second device, which run at once.
std::vector<Series> all_series(bool quick) {
  Dims sizes;
  for (int64_t bytes = 1 << 10; bytes <= (quick ? 64 << 20 : int64_t{2} << 30); bytes *= quick ? 4 : 2)
    sizes.push_back(bytes);
  std::vector<Series> all;
  for (Opcode opcode : kOpcodes) {
    for (int64_t members : {2, 4, 8}) {
      if (opcode == kCollectivePermute) {
        all.push_back({{.opcode = opcode}, members, sizes});
        for (int64_t i = 0; i < members; ++i) all.back().scheme.pairs.push_back({i, (i + 1) % members});
        continue;
      }
      all.push_back({{opcode, 1, members}, members, sizes});
      if (!quick)
        all.push_back(
            {{.opcode = opcode, .group_count = 2, .group_size = members, .is_strided = true}, members, sizes});
    }
  }
  return all;
}

CollectiveRow row_of(const Series& series, int64_t bytes) {
  CollectiveRow row = series.scheme;
  row.bytes = bytes;
  return row;
}

Curve empty_curve(const Series& series) {
  using enum Curve::Style;
  const CollectiveRow& scheme = series.scheme;
  Curve curve = {
      fmt::format("{}, {} devices{}", name_of(scheme.opcode), series.members, scheme.is_strided ? ", strided" : "")};
  if (series.members > 2) curve.style = series.members == 4 ? kDashes : kDots;
  curve.colour = static_cast<int>(position_of(std::span(kOpcodes), scheme.opcode));
  return curve;
}

Observation observation_of(const CollectiveRow& row, int64_t members, bool one_shot, double seconds) {
  const auto price = [&](const InHostLink& link) {
    return in_host_formula(row.opcode, row.bytes, members, one_shot, link);
  };
  return {
      seconds, 0, {price({1, 0, 0}).wire_seconds, price({1, 1, 0}).latency_seconds, price({1, 0, 1}).latency_seconds}};
}

class Collector {
 public:
  explicit Collector(const Session& session)
      : fabric_(job::make_fabric(session.flags, nullptr)),
        flags_(session.flags),
        budget_seconds_(session.quick ? 0.05 : 0.5) {}

  // Each row has the better algorithm's rate, in the better of two passes: one interruption can outlast all the runs of
  // a small collective.
  Curve measure(const Series& series, Progress& progress) {
    std::vector<double> rates(series.sizes.size());
    for (int pass = 0; pass < kPasses; ++pass) {
      for (size_t i = 0; i < rates.size(); ++i) {
        const auto bytes = static_cast<double>(series.sizes[i]);
        const int runs = runs_within(budget_seconds_, i == 0 ? 1e-5 : bytes / rates[i - 1]);
        for (Algorithm algorithm : {Algorithm::kBandwidth, Algorithm::kLatencyBound}) {
          if (algorithm == Algorithm::kLatencyBound && series.sizes[i] > kLargestLatencyBoundBytes) continue;
          rates[i] = std::max(rates[i], bytes / time(row_of(series, series.sizes[i]), series, algorithm, runs));
        }
        progress.advance(series.work(series.sizes[i]) / kPasses);
      }
    }
    Curve curve = empty_curve(series);
    for (size_t i = 0; i < rates.size(); ++i) {
      table.emplace_back(row_of(series, series.sizes[i])).bytes_per_second = rates[i];
      curve.points.push_back({static_cast<double>(series.sizes[i]), rates[i]});
    }
    return curve;
  }

  CollectiveTable table;
  std::vector<Observation> observations;  // of two devices, which are the least likely to share a core

 private:
  static constexpr int kPasses = 2;
  static constexpr int64_t kLargestLatencyBoundBytes = 4 << 20;

  double time(const CollectiveRow& row, const Series& series, Algorithm algorithm, int runs) {
    const double seconds = time_collective(*fabric_, collective_program(row, algorithm), flags_, runs);
    if (series.devices() == 2)
      observations.push_back(observation_of(row, 2, algorithm == Algorithm::kLatencyBound, seconds));
    return seconds;
  }

  const std::shared_ptr<Fabric> fabric_;
  const Flags& flags_;
  double budget_seconds_;
};

}  // namespace

Chart collect_collectives(const Session& session, Cluster& cluster) {
  std::vector<Series> all = all_series(session.quick);
  const bool on_gpus = session.flags.uses_gpus();
  if (on_gpus) std::erase_if(all, [](const Series& it) { return it.devices() > std::ssize(cuda::local_gpus()); });
  int64_t points = 0, skipped = 0;
  double work = 0;
  for (Series& series : all) {
    points += std::ssize(series.sizes);
    skipped += std::erase_if(series.sizes, [&](int64_t bytes) {
      // Each GPU has memory of its own, and needs about the operand's size again as scratch.
      return (on_gpus ? 2 : series.devices()) * bytes_per_device(row_of(series, bytes)) > session.memory_bytes;
    });
    for (int64_t bytes : series.sizes) work += series.work(bytes);
  }
  warn_of_skipped_points("collectives", skipped, points, session);

  Collector collector(session);
  Chart chart = {"Collectives within a process, by their size", "B", "B/s"};
  {
    Progress progress("collectives", work);
    for (const Series& series : all) {
      chart.curves.push_back(collector.measure(series, progress));
    }
  }
  warn_unless_level("collectives", chart.curves);
  std::erase_if(chart.curves, [](const Curve& curve) { return curve.name.ends_with("strided"); });
  cluster.collectives = std::move(collector.table);
  const std::vector<double> constants = fit_constants(collector.observations);
  if (constants[0] > 0) cluster.in_host = {1 / constants[0], constants[1], constants[2], cluster.in_host.core_share};
  return chart;
}

}  // namespace stretto::calibrate
