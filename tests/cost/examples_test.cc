// Figures that follow from XLA's formulas and tables. Times are in microseconds.
#include <cmath>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/files.h"
#include "base/text_proto.h"
#include "cost/calibration_store.h"
#include "cost/kernel_prices.h"
#include "cost/s_curve.h"
#include "cost/unified_model.h"
#include "ir/hlo_parser.h"

namespace stretto {
namespace {

using enum Interpolation;
using enum Opcode;
using Sample = Interpolator::Sample;

constexpr int64_t kMib = 1 << 20;

TEST(WorkedExamples, SCurve) {
  const Network network{100e-6, 100e9, 100e-6, 100e-6, 4 * kMib};
  const std::pair<Opcode, std::array<double, 3>> cases[] = {{kAllGather, {284.40, 485.08, 885.41}},
                                                            {kReduceScatter, {284.40, 485.08, 885.41}},
                                                            {kAllReduce, {468.81, 870.15, 1670.82}},
                                                            {kAllToAll, {100.00, 1745.86, 4966.57}}};
  for (const auto& [opcode, times] : cases) {
    for (int i = 0; i < 3; ++i)
      EXPECT_NEAR(s_curve(opcode, 8 * kMib, 8 << i, 1 << i, network).seconds() * 1e6, times[i], 0.006);
  }
  EXPECT_NEAR(s_curve(kCollectivePermute, 8 * kMib, 2, 2, network).seconds() * 1e6, 485.98, 0.006);
  EXPECT_NEAR(s_curve(kCollectivePermute, 8 * kMib, 2, 1, network).seconds() * 1e6, 292.99, 0.006);
}

TEST(WorkedExamples, OneShotAndTwoShot) {
  const InHostLink link{360e9, 1e-6, 1.5e-6};
  EXPECT_NEAR(in_host_formula(kAllReduce, 128 << 10, 8, true, link).seconds() * 1e6, 5.049, 0.0006);
  EXPECT_NEAR(in_host_formula(kAllReduce, kMib, 8, false, link).seconds() * 1e6, 9.097, 0.0006);
}

TEST(WorkedExamples, WeightedAndNearest) {
  const Interpolator plane({{{8, 16}, 1}, {{8, 8}, 2}, {{16, 8}, 3}, {{16, 16}, 4}}, 2);
  const double cases[][4] = {{7, 9, 1.9444, 2}, {15, 17, 3.8333, 4}, {13, 8, 2.7222, 3}, {7, 7, 2, 2}};
  for (const auto& [x, y, weighted, nearest] : cases) {
    EXPECT_NEAR(x * y / plane.seconds({x, y}, kWeighted), weighted, 0.00006);
    EXPECT_DOUBLE_EQ(x * y / plane.seconds({x, y}, kNearest), nearest);
  }
}

double all_reduce_time(const Cluster& cluster, int64_t bytes, std::string_view groups,
                       std::string_view flag_text = "") {
  const Module module = parse_hlo(
      fmt::format("e {{ x = f32[{}] parameter(0)  y = all-reduce(x), replica_groups={} }}", bytes / 4, groups));
  Flags flags;
  parse_flags(flags, flag_text, "test", UnknownFlags::kReject);
  return make_cost_model(cluster, module.distribution, flags)->transfer(*module.entry->results[0]).seconds() * 1e6;
}

TEST(WorkedExamples, H100AcrossHosts) {
  Cluster h100 = *built_in_cluster("h100");
  // The figures are the network's alone.
  h100.device.memory_bytes_per_second = h100.device.operations_per_second = 1e30;
  EXPECT_NEAR(all_reduce_time(h100, 256 * kMib, "[1,32]<=[32]"), 3043.57, 0.006);
  EXPECT_NEAR(all_reduce_time(h100, 256 * kMib, "[8,4]<=[4,8]T(1,0)"), 17314.75, 0.006);
  EXPECT_NEAR(all_reduce_time(h100, 256 * kMib, "[1,32]<=[32]",
                              "--xla_gpu_analytical_latency_estimator_options=nic_speed_gbps=50"),
              1711.04, 0.006);
}

class XlaTables : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_directory(XLA_TABLES)) GTEST_SKIP() << "XLA's tables are not in " XLA_TABLES;
  }

  static const TextProto& collectives() {
    static const TextProto file = parse_text_proto(read_file(XLA_TABLES "/default_collective_perf_table.txtpb"), "c");
    return file;
  }
  static const TextProto& gemms() {
    static const TextProto file = parse_text_proto(read_file(XLA_TABLES "/default_matmul_perf_table.txtpb"), "g");
    return file;
  }
};

TEST_F(XlaTables, H100Gemms) {
  Cluster h100 = *built_in_cluster("h100");
  h100.gemms = read_gemm_table(gemms(), "sm_90");
  std::vector<Sample> samples;
  for (const auto& [size, types, rate] : *h100.gemms) {
    if (types == "bf16xbf16->bf16") samples.push_back({{1. * size.b, 1. * size.m, 1. * size.n, 1. * size.k}, rate / 2});
  }
  const Interpolator grid(samples, 4);
  const KernelPrices prices(h100);
  const std::tuple<GemmSize, double, double> cases[] = {{{1, 1024, 4096, 512}, 12.352, 12.352},
                                                        {{4, 256, 1024, 256}, 6.704, 6.704},
                                                        {{1, 4096, 2048, 4096}, 90.496, 90.496},
                                                        {{1, 1024, 4096, 513}, 12.376, 12.362},
                                                        {{1, 64, 64, 64}, 0.078, 4.992},
                                                        {{1, 1280, 1280, 1280}, 11.465, 11.137},
                                                        {{8, 8192, 8192, 8192}, 11152.66, 11152.66}};
  for (const auto& [size, weighted, multilinear] : cases) {
    const double tolerance = weighted > 1000 ? 0.006 : 0.0006;
    EXPECT_NEAR(grid.seconds({1. * size.b, 1. * size.m, 1. * size.n, 1. * size.k}, kWeighted) * 1e6, weighted,
                tolerance);
    const ElementType bf16 = ElementType::kBF16;
    EXPECT_NEAR(prices.price(GemmWork{size, bf16, bf16, bf16}).seconds * 1e6, multilinear, tolerance);
  }
}

TEST_F(XlaTables, H100AllReduce) {
  Cluster h100 = *built_in_cluster("h100");
  CollectiveTable rows = read_collective_table(collectives(), "sm_90");
  h100.collectives = rows;
  const auto time = [&](int64_t bytes, std::string_view method) {
    return all_reduce_time(h100, bytes, "[1,8]<=[8]",
                           fmt::format("--xla_gpu_analytical_latency_estimator_options=interpolation={}", method));
  };
  EXPECT_NEAR(time(20 * kMib, "nearest"), 181.600, 0.0006);
  EXPECT_NEAR(time(20 * kMib, "weighted"), 176.545, 0.0006);
  EXPECT_NEAR(time(20 * kMib, "multilinear"), 165.432, 0.0006);
  EXPECT_NEAR(time(8192 * kMib, "multilinear"), 37352.70, 0.006);
  std::erase_if(rows, [](const CollectiveRow& row) { return row.bytes > 1024 * kMib; });
  h100.collectives = rows;
  EXPECT_NEAR(time(8192 * kMib, "nearest"), 37767.16, 0.006);
}

TEST_F(XlaTables, SurviveBeingWritten) {
  const GemmTable products = read_gemm_table(gemms(), "sm_90");
  EXPECT_EQ(read_gemm_table(parse_text_proto(to_string(to_proto(products, "d"), true), "t"), "d"), products);
  const CollectiveTable transfers = read_collective_table(collectives(), "sm_90");
  EXPECT_EQ(transfers.size(), 330);
  EXPECT_EQ(read_collective_table(parse_text_proto(to_string(to_proto(transfers, "d")), "t"), "d"), transfers);
}

// The errors, in percent, of each method at points that are held out.
class Errors {
 public:
  void add(const Sample& point, const std::vector<Sample>& corners, int axes) {
    const Interpolator interpolator(corners, axes);
    const double measured = Interpolator({point}, axes).seconds(point.point, kNearest);
    for (Interpolation method : kMethods)
      errors_[method].push_back(100 * std::abs(interpolator.seconds(point.point, method) / measured - 1));
  }

  // A median and a 90th percentile for each method.
  void expect(size_t count, std::array<double, 8> figures) {
    for (size_t i = 0; i < figures.size(); ++i) {
      std::vector<double>& errors = errors_[kMethods[i / 2]];
      ASSERT_EQ(errors.size(), count);
      std::ranges::sort(errors);
      const double rank = (i % 2 == 0 ? 0.5 : 0.9) * static_cast<double>(count - 1);
      const auto below = static_cast<size_t>(rank);
      EXPECT_NEAR(std::lerp(errors[below], errors[below + 1], rank - std::floor(rank)), figures[i], 0.051)
          << name_of(kMethods[i / 2]);
    }
  }

 private:
  static constexpr Interpolation kMethods[] = {kNearest, kWeighted, kInverseDistance, kMultilinear};
  std::map<Interpolation, std::vector<double>> errors_;
};

TEST_F(XlaTables, LeaveOneCollectiveOut) {
  Errors errors;
  for (const std::string_view device : {"sm_90", "sm_100_B200", "sm_100_GB200", "sm_103"}) {
    std::map<std::tuple<Opcode, int64_t, int64_t, std::vector<Dims>>, std::vector<Sample>> all;
    for (const CollectiveRow& row : read_collective_table(collectives(), device))
      all[{row.opcode, row.group_count, row.group_size, row.pairs}].push_back({{1. * row.bytes}, row.bytes_per_second});
    for (auto& [key, series] : all) {
      std::ranges::sort(series, {}, &Sample::point);
      for (size_t i = 1; i + 1 < series.size(); ++i) errors.add(series[i], {series[i - 1], series[i + 1]}, 1);
    }
    if (device == "sm_100_B200") errors.expect(600, {57.7, 159.4, 20.6, 59.4, 10.3, 36.9, 7.4, 39.8});
  }
  errors.expect(2718, {65.0, 106.4, 22.2, 40.5, 4.3, 25.2, 2.2, 23.2});
}

TEST_F(XlaTables, LeaveOneGemmOut) {
  std::map<std::string, std::map<Interpolator::Point, double>> grids;
  for (const std::string device : {"sm_90", "sm_100_B200"}) {
    for (const auto& [size, types, rate] : read_gemm_table(gemms(), device))
      grids[device + types][{1. * size.b, 1. * size.m, 1. * size.n, 1. * size.k}] = rate;
  }
  Errors errors;
  for (const auto& [name, grid] : grids) {
    for (const auto& [point, rate] : grid) {
      std::vector<Sample> corners;
      for (int corner = 0; corner < 16; ++corner) {
        Interpolator::Point at = point;
        for (int axis = 0; axis < 4; ++axis) {
          const bool is_interior = at[axis] > grid.begin()->first[axis] && at[axis] < grid.rbegin()->first[axis];
          if (is_interior) at[axis] *= (corner >> axis & 1) != 0 ? 2 : 0.5;
        }
        corners.push_back({at, grid.at(at)});
      }
      if (corners[0].point != point) errors.add({point, rate}, corners, 4);
    }
  }
  errors.expect(3590, {207.9, 673.2, 19.1, 32.1, 10.9, 23.0, 4.1, 16.0});
}

}  // namespace
}  // namespace stretto
