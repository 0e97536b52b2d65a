#include "random/variation.h"

#include <optional>

#include "base/error.h"
#include "base/text.h"

namespace stretto::random {
namespace {

using Words = std::vector<std::string>;

// Where the table's type and range do not say which values are worth trying. None means that the flag is left alone.
std::optional<Words> listed_values(std::string_view name) {
  static const std::map<std::string_view, Words> lists = {
      {"xla_tpu_spmd_rng_bit_generator_unsafe", {}},  // it changes bits
      {"stretto_memory_limit_bytes", {"200000000"}},
      {"xla_gpu_memory_limit_slop_factor", {"1", "95"}},
      {"xla_gpu_graph_min_graph_size", {"0", "1", "2"}},
      {"xla_gpu_experimental_parallel_collective_overlap_limit", {"1", "2", "99"}},
      {"xla_jf_spmd_threshold_for_windowed_einsum_mib", {"0", "0", "1"}},
      // With each device priced as a host, collectives overlap kernels.
      {"xla_gpu_analytical_latency_estimator_options", {"partition_size=1", "partition_size=2,nic_speed_gbps=0.01"}},
      {"megascale_target_dma_size", {"1000", "70000"}},
      {"megascale_sparse_reduction_threshold", {"0", "100", "900"}},
      {"megascale_max_reduction_shard_size", {"1000", "70000"}},
      {"megascale_chunk_size", {"0", "1000", "70000"}},
      {"megascale_grpc_premap_memory_bytes", {}},
      {"stretto_peer_timeout_seconds", {}}};
  const auto found = lists.find(name);
  return found == lists.end() ? std::nullopt : std::optional(found->second);
}

Words values_of(const FlagInfo& info, Random& random) {
  if (std::optional<Words> listed = listed_values(info.name)) return *listed;
  if (info.type == "bool") return {"true", "false"};
  if (info.type == "tri-state") return {"kEnabled", "kDisabled"};
  if (info.values.empty()) return {};  // a path or a name
  if (info.type == "int") {
    const size_t dots = info.values.find("..");
    const std::string least(info.values.substr(0, dots)), most(info.values.substr(dots + 2));
    if (most.empty()) return {least, "100", "5000", "1000000000"};
    return {std::to_string(random.between(std::stoll(least), std::stoll(most)))};
  }
  Words words;
  for (std::string_view word : split(info.values, '|')) words.emplace_back(word);
  if (info.type != "list") return words;
  std::erase_if(words, [&](const std::string&) { return random.percent(50); });
  return {join(words, ",")};
}

bool may_vary(const FlagInfo& info) {
  if (info.name == "stretto_max_isa" || info.name == "stretto_subnormals") return true;
  return info.alias_of.empty() && info.topic != "General" && !info.topic.starts_with("Autotuning");
}

}  // namespace

void vary_flags(Flags& flags, uint64_t seed) {
  const int chance = Random(seed).one_of({10, 35, 70});
  for (const FlagInfo& info : flag_table()) {
    // Each flag draws by its name, so a seed keeps its meaning when a flag is given or added.
    uint64_t hash = seed;
    for (char letter : info.name) hash = hash_combine(hash, letter);
    Random random(hash);
    const bool always_varies = info.topic == "General" || info.type == "key=value list";
    if (!may_vary(info) || flags.sources.contains(info.name) || !random.percent(always_varies ? 80 : chance)) continue;
    const Words values = values_of(info, random);
    if (!values.empty()) set_flag(flags, info.name, random.one_of(values));
  }
}

Settings RandomTuner::pick(const Tunable& kernel) {
  Settings settings;
  if (chance_ == 0) return settings;
  // A setting can change the alternatives of the knobs after it.
  for (std::set<std::string> passed;;) {
    KnobPanel panel{settings, true};
    kernel.plan(panel);
    STRETTO_CHECK(panel.applied.size() == settings.size());
    const auto knob = std::ranges::find_if(
        panel.knobs, [&](const Knob& each) { return passed.insert(each.name).second && random_.percent(chance_); });
    if (knob == panel.knobs.end()) return settings;
    settings[knob->name] = random_.one_of(knob->alternatives).value;
  }
}

}  // namespace stretto::random
