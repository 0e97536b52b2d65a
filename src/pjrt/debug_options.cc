#include "pjrt/debug_options.h"

#include <algorithm>

#include "base/protobuf_reader.h"

namespace stretto::pjrt {
namespace {

using protozero::pbf_reader;

struct Field {
  uint32_t number;
  std::string_view flag;
  int64_t usual = 0;  // of a number; strings are empty
};

constexpr uint32_t kCacheMode = 324;
constexpr int64_t kUsualCombinedBytes = (30 << 20) + 7;

// Lists and maps are left out: only XLA_FLAGS reaches them, and its text has been read.
constexpr Field kFields[] = {
    {109, "xla_dump_to"},
    {111, "xla_dump_hlo_pass_re"},
    {112, "xla_dump_hlo_as_text"},
    {123, "xla_gpu_autotune_level", 4},
    {148, "xla_gpu_deterministic_ops"},
    {157, "xla_gpu_all_reduce_combine_threshold_bytes", kUsualCombinedBytes},
    {186, "xla_gpu_enable_latency_hiding_scheduler"},
    {188, "xla_gpu_enable_triton_gemm", 1},
    {208, "xla_gpu_graph_min_graph_size", 5},
    {210, "xla_gpu_pgle_profile_file_or_directory_path"},
    {212, "xla_gpu_all_gather_combine_threshold_bytes", kUsualCombinedBytes},
    {213, "xla_gpu_reduce_scatter_combine_threshold_bytes", kUsualCombinedBytes},
    {222, "xla_gpu_dump_autotune_results_to"},
    {223, "xla_gpu_load_autotune_results_from"},
    {248, "xla_gpu_enable_while_loop_double_buffering"},
    {254, "xla_gpu_enable_all_gather_combine_by_dim"},
    {257, "xla_gpu_enable_reduce_scatter_combine_by_dim"},
    {260, "xla_gpu_memory_limit_slop_factor", 95},
    {265, "xla_gpu_threshold_for_windowed_einsum_mib", 100000},
    {284, "xla_gpu_require_complete_aot_autotune_results"},
    {297, "xla_gpu_exclude_nondeterministic_ops"},
    {310, "xla_gpu_per_fusion_autotune_cache_dir"},
    {kCacheMode, "xla_gpu_experimental_autotune_cache_mode", 1},
    {336, "xla_gpu_experimental_parallel_collective_overlap_limit", 1},
    {356, "xla_gpu_enable_analytical_sol_latency_estimator", 1},
    {377, "xla_gpu_experimental_collective_perf_table_path"},
    {383, "xla_gpu_experimental_matmul_perf_table_path"},
};

// Empty if the field is at its default.
std::string unusual_value(const Field& field, pbf_reader& reader) {
  if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) return reader.get_string();
  if (reader.wire_type() != protozero::pbf_wire_type::varint) throw protozero::unknown_pbf_wire_type_exception();
  const int64_t value = reader.get_int64();
  if (field.number == kCacheMode) return value == 2 ? "AUTOTUNE_CACHE_MODE_READ" : "";
  return value == field.usual ? "" : std::to_string(value);
}

void apply_fields(Flags& flags, pbf_reader options) {
  while (options.next()) {
    const Field* field = std::ranges::find(kFields, options.tag(), &Field::number);
    if (field == std::end(kFields) || flags.sources.contains(flag_named(field->flag)->first_name())) {
      options.skip();
    } else if (const std::string value = unusual_value(*field, options); !value.empty()) {
      set_flag(flags, field->flag, value, kSetByJax);
    }
  }
}

}  // namespace

void apply_debug_options(Flags& flags, std::string_view compile_options) {
  constexpr uint32_t kBuildOptions = 3, kDebugOptions = 3;
  constexpr auto kMessage = protozero::pbf_wire_type::length_delimited;
  for (pbf_reader options(compile_options.data(), compile_options.size()); options.next(kBuildOptions, kMessage);) {
    for (pbf_reader build = options.get_message(); build.next(kDebugOptions, kMessage);) {
      apply_fields(flags, build.get_message());
    }
  }
}

}  // namespace stretto::pjrt
