// Flags, cluster files, and the protos that flags name. What they accept must price a program.
#include <cmath>

#include "base/error.h"
#include "base/text.h"
#include "cost/calibration_store.h"
#include "cost/profile.h"
#include "cost/unified_model.h"
#include "fuzz/targets.h"
#include "ir/hlo_parser.h"
#include "pjrt/compile_options.h"
#include "pjrt/device_options.h"
#include "plan/recorded_run.h"
#include "schedule/forecast.h"
#include "tune/results.h"

namespace stretto::fuzz {
namespace {

constexpr std::string_view kProgram = R"(HloModule m, num_partitions=4, is_partitioned=true, devices_per_host=2
main {
  x = bf16[96,96] parameter(0)
  product = bf16[96,96] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  near = bf16[96,96] all-reduce(product), replica_groups={{0,1},{2,3}}
  far = bf16[192,96] all-gather(x), dimensions={0}, replica_groups={{0,2},{1,3}}
  moved = bf16[96,96] collective-permute(near), source_target_pairs={{0,1},{1,0}}
  y = bf16[96,96] exponential(moved)
  ROOT both = tuple(y, far)
})";

void price_program(const Cluster& cluster, const Flags& flags) {
  static const Module module = parse_hlo(kProgram);
  const std::unique_ptr<CostModel> model = make_cost_model(cluster, module.distribution, flags);
  const double seconds = forecast(*module.entry, *model, flags, {.effort = Effort::kQuick}).scheduled.step_seconds;
  STRETTO_CHECK(std::isfinite(seconds) && seconds >= 0);
}

Cluster cluster_with_tables() {
  Cluster cluster = *built_in_cluster("h100");
  const std::string types = gemm_types(ElementType::kBF16, ElementType::kBF16, ElementType::kBF16);
  cluster.gemms = GemmTable{{{1, 64, 64, 64}, types, 1e12}, {{1, 128, 64, 256}, types, 3e12}};
  cluster.collectives = CollectiveTable{{Opcode::kAllReduce, 2, 2, {}, 1024, 1e9},
                                        {Opcode::kAllReduce, 1, 4, {}, 65536, 2e9},
                                        {Opcode::kAllGather, 2, 2, {}, 4096, 1e9, true},
                                        {Opcode::kCollectivePermute, 1, 1, {{0, 1}, {1, 0}}, 4096, 1e9}};
  cluster.custom_call_seconds = {{"kernel", 1e-3}};
  cluster.probed_network.emplace();
  return cluster;
}

void read_tuning_results(std::string_view input, tune::Format format) {
  const tune::Results results = tune::parse_results(input, format, "input");
  for (const auto& [key, result] : results) {
    tune::settings_of(result);
    tune::seconds_of(result);
  }
  for (const tune::Format written : {tune::Format::kText, tune::Format::kBinary}) {
    must_succeed([&] { tune::parse_results(tune::print_results(results, written), written, "output"); });
  }
}

// The first byte of an input picks one. jax_seeds.py knows their order.
constexpr void (*kProtoReaders[])(std::string_view) = {
    [](std::string_view input) { read_tuning_results(input, tune::Format::kText); },
    [](std::string_view input) { read_tuning_results(input, tune::Format::kBinary); },
    [](std::string_view input) {
      Cluster cluster = *built_in_cluster("h100");
      read_tables(file_holding(input), cluster);
      price_program(cluster, {});
    },
    [](std::string_view input) { const Profile profile(file_holding(input), "m"); },
    [](std::string_view input) { const Profile profile(file_holding(input, ".pb"), "m"); },
    [](std::string_view input) {
      pjrt::apply_compile_options({}, pjrt::canonical_options(input));
      pjrt::read_device_options(input);
    },
    [](std::string_view input) { plan::read_recorded_run(file_holding(input)); },
};

}  // namespace

bool run_flags(std::string_view input) {
  return accepts([&] {
    would_end_jaxlib(input);
    Flags flags;
    parse_flags(flags, file_holding(input), "input",
                input.size() % 8 == 0 ? UnknownFlags::kReject : UnknownFlags::kSkip);
    must_succeed([&] {
      Flags again;
      parse_flags(again, join(changed_flags(flags, 0), " "), "output", UnknownFlags::kReject);
      STRETTO_CHECK(changed_flags(again, 0) == changed_flags(flags, 0));
    });
    flags.recorded_step_kinds();
    flags.matmul_table_path = flags.collective_table_path = flags.profile_path = "";
    price_program(*built_in_cluster("h100"), flags);
  });
}

bool run_cluster(std::string_view input) {
  return accepts([&] {
    const Cluster cluster = parse_cluster(input, "input");
    must_succeed([&] { parse_cluster(to_string(cluster), "output"); });
    price_program(cluster, {});
  });
}

bool run_protos(std::string_view input) {
  return !input.empty() &&
         accepts([&] { kProtoReaders[static_cast<uint8_t>(input[0]) % std::size(kProtoReaders)](input.substr(1)); });
}

Seeds flags_seeds() {
  Seeds seeds = {"--xla_dump_to='a b' --xla_gpu_enable_command_buffer=\"+WHILE,-FUSION\"\n--xla_gpu_deterministic_ops",
                 "--xla_gpu_analytical_latency_estimator_options=nccl_op_launch_us=4,nic_speed_gbps=5,chunk_prep_us=6,"
                 "rtt_us=7,chunk_size_bytes=8,gpus_per_node=2,partition_size=2,interpolation=nearest"};
  for (const FlagInfo& info : flag_table()) seeds.push_back(flag_text(info.name, info.get({}).value_or("1")));
  return seeds;
}

Seeds cluster_seeds() {
  Seeds seeds = {to_string(cluster_with_tables())};
  for (const std::string_view name : built_in_cluster_names()) {
    seeds.push_back(to_string(*built_in_cluster(name)));
    seeds.push_back(fmt::format("base: '{}' # \\\nnetwork < chunk_bytes: 4e6 >; name: \"\\x41\\u00e9\"", name));
  }
  return seeds;
}

Seeds protos_seeds() {
  using namespace std::string_literals;
  const Cluster cluster = cluster_with_tables();
  return {'\0' + stored_sample("python/stored/autotune_3.textproto"),
          '\1' + stored_sample("python/stored/autotune_3.pb"),
          '\2' + to_string(to_proto(*cluster.gemms, cluster.device.table_key), true),
          '\2' + to_string(to_proto(*cluster.collectives, cluster.device.table_key), true),
          "\3costs { name: 'f::y' cost_us: 2.5 } latencies [{ source: 'near-start' target: 'b' latency_us: 7 }]",
          "\4\n\f\n\1y\21\0\0\0\0\0\0\4@"s};
}

}  // namespace stretto::fuzz
