#include <cmath>
#include <cstdlib>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/files.h"
#include "cost/calibration_store.h"
#include "cost/unified_model.h"
#include "ir/hlo_parser.h"

namespace stretto {
namespace {

constexpr std::string_view kProgram = R"(
  x = bf16[256,256] parameter(0)
  product = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  wave = sine(x)
  near = all-reduce(x), replica_groups=[2,8]<=[16]
  far = all-gather(x), replica_groups=[1,16]<=[16], dimensions={0})";

// A directory for one test's files.
std::string scratch() {
  static const std::string root = [] {
    std::string pattern = testing::TempDir() + "cost_test.XXXXXX";
    return std::string(mkdtemp(pattern.data()));
  }();
  const std::string directory = root + "/" + testing::UnitTest::GetInstance()->current_test_info()->name();
  make_directories(directory);
  return directory;
}

std::string file_of(std::string_view text, const std::string& name = "") {
  static int count = 0;
  const std::string path = fmt::format("{}/{}", scratch(), name.empty() ? fmt::format("{}.txtpb", ++count) : name);
  write_file(path, text);
  return path;
}

struct Priced {
  explicit Priced(std::string_view flag_text = "", std::string_view program = kProgram,
                  const Cluster& cluster = *built_in_cluster("h100"))
      : module(parse_hlo(fmt::format("e {{ {} }}", program))) {
    Flags flags;
    parse_flags(flags, flag_text, "test", UnknownFlags::kReject);
    model = make_cost_model(cluster, module.distribution, flags, {"step"});
  }

  const Instruction& operator[](std::string_view name) const {
    return **std::ranges::find(module.entry->instructions(), name, [](const auto& it) { return it->name; });
  }
  KernelCost kernel(std::string_view name) const { return model->kernel((*this)[name]); }
  TransferCost transfer(std::string_view name) const { return model->transfer((*this)[name]); }

  Module module;
  std::unique_ptr<CostModel> model;
};

std::string error_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

std::string gemm_flag(std::string_view rows, std::string_view device = "sm_90") {
  return "--xla_gpu_experimental_matmul_perf_table_path=" +
         file_of(fmt::format("entries {{ key: '{}' value {{\n{} }} }}", device, rows));
}

std::string gemm_row(int m, int n, std::string_view rate) {
  return fmt::format("entries {{ b: 1 m: {} n: {} k: 256 flops {{ key: 'bf16xbf16->bf16' value: {} }} }}\n", m, n,
                     rate);
}

std::string collective_flag(const std::vector<std::pair<int, std::string>>& rows) {
  std::string text;
  for (const auto& [elements, rate] : rows) {
    text += fmt::format(
        "entries {{ instruction {{ opcode: 'all-reduce' shape {{ element_type: F32 dimensions: {} }} "
        "iota_collective_device_list {{ num_replica_groups: 1 num_devices_per_group: 8 }} }} "
        "network_throughput_bytes_per_sec: {} }}\n",
        elements, rate);
  }
  return "--xla_gpu_experimental_collective_perf_table_path=" + file_of("entries { key: 'sm_90' value {" + text + "}}");
}

#define EXPECT_HAS(text, part) EXPECT_NE(std::string(text).find(part), std::string::npos) << (text)

TEST(CostModel, EachPartPricesItsOwn) {
  const std::string tables = gemm_flag(gemm_row(256, 256, "1e12")) + " " + collective_flag({{32768, "1e9"}});
  const Priced priced(tables);
  EXPECT_EQ(priced.kernel("product").source, PriceSource::kTable);
  EXPECT_DOUBLE_EQ(priced.kernel("product").seconds, 2.0 * 256 * 256 * 256 / 1e12);
  EXPECT_EQ(priced.kernel("wave").source, PriceSource::kFusionModel);
  EXPECT_EQ(priced.transfer("near").source, PriceSource::kTable);
  EXPECT_DOUBLE_EQ(priced.transfer("near").seconds(), 131072 / 1e9);
  EXPECT_EQ(priced.transfer("far").source, PriceSource::kSCurve);
  EXPECT_EQ(priced.transfer("far").link, Link::kCrossHost);

  const Priced peaks(tables + " --xla_gpu_enable_analytical_sol_latency_estimator=false");
  EXPECT_EQ(peaks.kernel("product").source, PriceSource::kSpecification);
  EXPECT_EQ(peaks.transfer("near").source, PriceSource::kSpecification);
  EXPECT_DOUBLE_EQ(peaks.transfer("far").wire_seconds, priced.transfer("far").wire_seconds);
  EXPECT_LT(peaks.transfer("far").latency_seconds, priced.transfer("far").latency_seconds / 10);
}

TEST(CostModel, EveryEstimatorOptionCounts) {
  const std::string flag = "--xla_gpu_analytical_latency_estimator_options=";
  const double usual = Priced(flag + "rtt_us=-1,future_key=-1").transfer("far").seconds();
  EXPECT_EQ(usual, Priced().transfer("far").seconds());
  for (const char* slower : {"nccl_op_launch_us=90", "nic_speed_gbps=0.5", "chunk_prep_us=50", "rtt_us=100",
                             "chunk_size_bytes=1024", "gpus_per_node=2", "gpus_per_node=16,partition_size=4"}) {
    EXPECT_GT(Priced(flag + slower).transfer("far").seconds(), usual) << slower;
  }
  EXPECT_EQ(Priced(flag + "gpus_per_node=16").transfer("far").link, Link::kInHost);
  EXPECT_HAS(error_of([&] { Priced{flag + "nic_sped_gbps=3"}; }),
             "no key 'nic_sped_gbps'; did you mean nic_speed_gbps");
  for (const char* bad : {"rtt_us=0", "rtt_us=nan", "rtt_us=inf", "rtt_us=fast", "rtt_us=-3", "gpus_per_node=1.5"})
    EXPECT_HAS(error_of([&] { Priced{flag + bad}; }), "must be a positive");
}

TEST(CostModel, AProfileOverridesEstimates) {
  const std::string flag = "--xla_gpu_pgle_profile_file_or_directory_path=";
  const std::string text = file_of(R"(costs { name: "abc::product" cost_us: 7 } costs { name: "wave" cost_us: -1 }
                                      latencies { source: "far-start" target: "far-done" latency_us: 9 })",
                                   "step.pbtxt");
  for (const std::string& path : {text, scratch()}) {
    const Priced priced(flag + path);
    EXPECT_DOUBLE_EQ(priced.kernel("product").seconds, 7e-6);
    EXPECT_DOUBLE_EQ(priced.transfer("far").seconds(), 9e-6);
    EXPECT_EQ(priced.transfer("far").source, PriceSource::kProfile);
    EXPECT_EQ(priced.kernel("wave").seconds, Priced().kernel("wave").seconds);
  }
  const std::string binary("\x0a\x0f\x0a\x04wave\x11\0\0\0\0\0\0\0\x40", 17);
  EXPECT_DOUBLE_EQ(Priced(flag + file_of(binary, "a.pb")).kernel("wave").seconds, 2e-6);
  EXPECT_HAS(error_of([&] { Priced{flag + file_of(binary.substr(0, 12), "b.pb")}; }), "b.pb is not a binary");
}

TEST(CostModel, AFlawedTableSaysWhatIsUsedInstead) {
  const std::string good = gemm_row(128, 256, "1e12") + gemm_row(512, 256, "1e12");
  const std::tuple<std::string, std::string, PriceSource> cases[] = {
      {gemm_flag(good + gemm_row(256, 256, "0")), "line 4. They are interpolated", PriceSource::kTable},
      {gemm_flag(good + gemm_row(256, 256, "-5")), "have no positive rate", PriceSource::kTable},
      {gemm_flag(good + gemm_row(128, 512, "1e12")), "lacks 1 of the 4 rows", PriceSource::kTable},
      {gemm_flag(gemm_row(256, 256, "nan")), "by its peak rates", PriceSource::kSpecification},
      {gemm_flag(good, "sm_80"), "no GEMMs for sm_90 (its devices: sm_80)", PriceSource::kSpecification},
      {collective_flag({{256, "1e9"}}), "no rows for all-gather, reduce-scatter", PriceSource::kSpecification},
      {collective_flag({{256, "1e9"}, {4096, "1e9"}}), "between 1024 and 16384 bytes", PriceSource::kSpecification},
  };
  for (const auto& [flag, warning, source] : cases) {
    testing::internal::CaptureStderr();
    const KernelCost cost = Priced(flag).kernel("product");
    const std::string printed = testing::internal::GetCapturedStderr();
    EXPECT_HAS(printed, warning);
    EXPECT_EQ(cost.source, source);
    EXPECT_TRUE(cost.seconds > 0 && cost.seconds < 1e-4) << cost.seconds;
  }
  EXPECT_HAS(error_of([&] { Priced{gemm_flag(good + "entries { b: one }")}; }), ".txtpb, line 4: b must be");
  EXPECT_HAS(error_of([&] { Priced{gemm_flag(gemm_row(0, 1, "1"))}; }), "line 2: m must be positive");
  EXPECT_HAS(error_of([&] { Priced{"--xla_gpu_experimental_matmul_perf_table_path=/absent"}; }), "'/absent'");
}

TEST(CostModel, NoPriceIsNegativeOrNotFinite) {
  const std::string extremes = gemm_flag(gemm_row(1, 1, "0.001")) + " " + collective_flag({{1, "1e30"}}) +
                               " --xla_gpu_analytical_latency_estimator_options=nic_speed_gbps=1e-9,chunk_size_bytes=1";
  for (const std::string& flags : {std::string(), extremes}) {
    for (const char* size : {"0,0", "1,1", "3,3", "1000000,1000000"}) {
      std::string program(kProgram);
      const Priced priced(flags, program.replace(program.find("256,256"), 7, size));
      for (const double seconds : {priced.kernel("product").seconds, priced.kernel("wave").seconds,
                                   priced.transfer("near").wire_seconds, priced.transfer("far").latency_seconds}) {
        EXPECT_TRUE(seconds >= 0 && std::isfinite(seconds)) << size;
      }
    }
  }
}

TEST(CostModel, LibraryCallsArePricedByTheirArithmetic) {
  const std::string program = R"(
    a = bf16[4,512,128] parameter(0)
    b = bf16[4,256,128] parameter(1)
    q = bf16[2,1024,16,64] parameter(2)
    gemm = (bf16[4,512,256], s8[64]) custom-call(a, b), custom_call_target="__cublas$lt$matmul"
    cudnn = (bf16[2,16,1024,64], f32[2,16,1024], u8[0]) custom-call(q, q, q), custom_call_target="__cudnn$fmhaSoftmax"
    causal = bf16[2,1024,16,64] custom-call(q, q, q), custom_call_target="__cudnn$fmhaSoftmax",
        backend_config={"cudnn_fmha_backend_config":{"mask_type":"CAUSAL"}}
    engine = bf16[2,1024,16,64] custom-call(q, q, q), custom_call_target="te_fused_attn_backward_ffi",
        backend_config={attn_heads = 16, input_batch = 2, q_max_seqlen = 1024, kv_max_seqlen = 1024, head_dim = 64,
                        mask_type = 2}
    mine = f32[] custom-call(), custom_call_target="mine")";
  const Priced priced("", program);
  const double scores = 2.0 * 2 * 16 * 1024 * 1024 * 64;
  EXPECT_EQ(priced.kernel("gemm").flops, 2.0 * 4 * 512 * 256 * 128);
  EXPECT_EQ(priced.kernel("cudnn").flops, 2 * scores);
  EXPECT_EQ(priced.kernel("causal").flops, scores);
  EXPECT_EQ(priced.kernel("engine").flops, 2.5 * scores);
  EXPECT_EQ(priced.kernel("mine").source, PriceSource::kUnknown);
  EXPECT_GT(priced.kernel("mine").seconds, 0);
  const Cluster given = parse_cluster("base: 'h100' custom_call_seconds { key: 'mine' value: 0.25 }", "given");
  EXPECT_EQ(Priced("", program, given).kernel("mine").seconds, 0.25);
}

TEST(Cluster, IsStoredAndReadBack) {
  Cluster cluster = *built_in_cluster("gb200");
  cluster.probed_network = Network{.bytes_per_second = 1.0 / 3};
  cluster.gemms = GemmTable{{{1, 2, 3, 4}, "f32xf32->f32", 5e9}};
  cluster.collectives = CollectiveTable{{Opcode::kReduceScatter, 2, 4, {}, 4096, 1e9, true},
                                        {Opcode::kCollectivePermute, 1, 1, {{0, 1}}, 3, 7}};
  EXPECT_EQ(parse_cluster(to_string(cluster), "text"), cluster);
  EXPECT_EQ(read_cluster_directory(scratch()), std::nullopt);
  write_cluster_directory(cluster, scratch());
  EXPECT_EQ(read_cluster_directory(scratch()), cluster);
}

TEST(Cluster, AFileOfVersion1IsRead) {
  const Cluster cluster = parse_cluster(R"(
      version: 1
      device { cores: 2 memory_bytes: 8e9 memory_bytes_per_second: 2e10 gemm_flops { key: "f32" value: 1e11 } }
      in_host { bytes_per_second: 8e9 core_share: 1 }
      network { bytes_per_second: 1.25e9 round_trip_seconds: 6e-05 })",
                                        "mine");
  EXPECT_EQ(cluster.device.memory_bytes, 8'000'000'000);
  EXPECT_EQ(cluster.network.round_trip_seconds, 60e-6);
  const std::pair<const char*, const char*> mistakes[] = {
      {"base: 'h10'", "line 1: there is no built-in cluster 'h10'; did you mean h100?"},
      {"base: 'h100'\nnetwork { byte_per_second: 1 }", "line 2: unknown field byte_per_second; did you mean bytes_per"},
      {"base: 'h100' network { bytes_per_second: 0 }", "bytes_per_second must be from"},
      {"base: 'h100' devices_per_host: 2.5", "must be a whole number"},
      {"", "give device { memory_bytes_per_second }"},
      {"version: 2", "needs a newer Stretto"}};
  for (const auto& mistake : mistakes) EXPECT_HAS(error_of([&] { parse_cluster(mistake.first, "f"); }), mistake.second);
}

}  // namespace
}  // namespace stretto
