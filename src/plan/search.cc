#include "plan/search.h"

#include "base/text.h"

namespace stretto::plan {
namespace {

struct Knob {
  std::string_view flag;
  std::string_view values;       // between bars
  std::string_view in_xla = "";  // its default there, where that is not Stretto's
  std::string_view opcode = "";  // it matters only to a program that has this operation
};

constexpr std::string_view kThresholds = "0|1048576|31457287|268435456|2147483648|17179869184";

constexpr Knob kKnobs[] = {
    {"xla_gpu_enable_latency_hiding_scheduler", "true|false"},
    {"xla_gpu_enable_pipelined_all_gather", "true|false", "false", "while"},
    {"xla_gpu_enable_pipelined_reduce_scatter", "true|false", "true", "while"},
    {"xla_gpu_enable_pipelined_all_reduce", "true|false", "false", "while"},
    {"xla_gpu_enable_while_loop_double_buffering", "true|false", "false", "while"},
    {"xla_gpu_experimental_parallel_collective_overlap_limit", "1|2|4|16", "1"},
    {"xla_gpu_all_gather_combine_threshold_bytes", kThresholds, "31457287", "all-gather"},
    {"xla_gpu_reduce_scatter_combine_threshold_bytes", kThresholds, "31457287", "reduce-scatter"},
    {"xla_gpu_all_reduce_combine_threshold_bytes", kThresholds, "31457287", "all-reduce"},
    {"xla_gpu_threshold_for_windowed_einsum_mib", "0|64|100000", "100000"},
    {"xla_gpu_memory_limit_slop_factor", "95|100"},
    {"xla_memory_scheduler", "kDefault|kList|kDfs"},
};

// XLA has these only for TPUs, so on a GPU there is nothing to try.
constexpr Knob kCpuKnobs[] = {
    {"xla_tpu_enable_async_collective_fusion", "true|false"},
    {"xla_should_allow_loop_variant_parameter_in_chain", "kEnabled|kDisabled", "", "while"},
    {"xla_should_add_loop_invariant_op_in_chain", "kEnabled|kDisabled", "", "while"},
};
constexpr std::string_view kNotOnGpus = "--xla_tpu_enable_async_collective_fusion=false";

// Tried only by a program that does not fit.
constexpr Knob kMemoryKnobs[] = {{"xla_latency_hiding_scheduler_rerun", "5"}, {"xla_memory_scheduler", "kBrkga"}};

// A windowed einsum has a dot for each device, so on many it takes long to plan.
constexpr int64_t kMostWindowedDevices = 16;
constexpr int kRounds = 2;
// A smaller share of the step is below what the model can tell apart.
constexpr double kLeastGain = 0.001;

struct Score {
  double seconds = 0;
  int64_t peak_bytes = 0, excess_bytes = 0;

  bool beats(const Score& other) const {
    if ((excess_bytes == 0) != (other.excess_bytes == 0)) return excess_bytes == 0;
    // If neither fits, memory comes first, unless it is nearly the same.
    const auto saved = static_cast<double>(other.excess_bytes - excess_bytes);
    if (std::abs(saved) > 0.01 * static_cast<double>(peak_bytes)) return saved > 0;
    return seconds < other.seconds * (1 - kLeastGain);
  }
};

using Choices = std::map<std::string_view, std::string_view>;  // by flag

class Searcher {
 public:
  Searcher(const Planner& planner, const Request& request)
      : planner_(planner), request_(request), start_(planner.flags()) {
    std::vector<Knob> knobs(std::begin(kKnobs), std::end(kKnobs));
    if (!planner.is_gpu()) knobs.insert(knobs.end(), std::begin(kCpuKnobs), std::end(kCpuKnobs));
    for (const Knob& knob : knobs) {
      const bool is_given = start_.sources.contains(flag_named(knob.flag)->first_name());
      if (planner.is_gpu() && !is_given && !knob.in_xla.empty()) set_flag(start_, knob.flag, knob.in_xla);
      if (knob.flag.find("windowed") != std::string_view::npos && planner.device_count() > kMostWindowedDevices)
        continue;
      if (knob.opcode.empty() || planner.has(*opcode_named(knob.opcode))) knobs_.push_back(knob);
    }
    if (planner.is_gpu()) parse_flags(start_, kNotOnGpus, "the search", UnknownFlags::kReject);
  }

  Search run() {
    best_score_ = score({});
    if (best_score_.excess_bytes > 0) knobs_.insert(knobs_.end(), std::begin(kMemoryKnobs), std::end(kMemoryKnobs));
    for (const Knob& knob : knobs_) most_ += kRounds * std::ssize(split(knob.values, '|')) + 1;

    // Pipelining pays only once every kind of collective in the loop has it, which no single change finds.
    Choices together;
    for (const Knob& knob : knobs_) {
      if (knob.values.starts_with("true") && knob.flag.find("pipelined") != std::string_view::npos)
        together[knob.flag] = "true";
    }
    consider(together);
    for (int round = 0; round < kRounds; ++round) {
      for (const Knob& knob : knobs_) {
        for (const std::string_view value : split(knob.values, '|')) {
          Choices changed = best_;
          changed[knob.flag] = value;
          consider(changed);
        }
      }
    }
    drop_what_does_not_matter();
    return result();
  }

 private:
  Flags flags_of(const Choices& choices) const {
    Flags flags = start_;
    for (const auto& [flag, value] : choices) set_flag(flags, flag, value);
    return flags;
  }

  Score score(const Choices& choices) {
    const Flags flags = flags_of(choices);
    const auto [entry, is_new] = scores_.try_emplace(code_flags_text(flags));
    if (!is_new) return entry->second;
    const Plan plan = planner_.plan(flags, false);
    const int64_t peak = plan.scheduled.peak_bytes;
    return entry->second = {plan.scheduled.step_seconds, peak, std::max<int64_t>(peak - plan.capacity_bytes, 0)};
  }

  void consider(const Choices& choices) {
    if (const Score tried = score(choices); tried.beats(best_score_))
      std::tie(best_, best_score_) = std::tie(choices, tried);
    report_progress();
  }

  void report_progress() {
    if (request_.progress) request_.progress(++tried_, most_, best_score_.seconds);
  }

  static Choices without(Choices choices, std::string_view flag) {
    choices.erase(flag);
    return choices;
  }

  void drop_what_does_not_matter() {
    const Score found = best_score_;
    for (const auto& [flag, value] : Choices(best_)) {
      const Score rest = score(without(best_, flag));
      if (!found.beats(rest)) std::tie(best_, best_score_) = std::pair(without(best_, flag), rest);
      report_progress();
    }
  }

  Search result() {
    Search search{planner_.plan(flags_of(best_), request_.with_timeline)};
    for (const auto& [flag, value] : best_) {
      const Score rest = score(without(best_, flag));
      search.gains.push_back({flag_text(flag, value), (flag_named(flag)->traits & kKnownToJaxlib) != 0,
                              rest.seconds - best_score_.seconds, rest.peak_bytes - best_score_.peak_bytes});
    }
    std::ranges::sort(search.gains, std::greater(), &Gain::seconds);
    for (const FlagInfo& flag : flag_table()) {
      const bool is_given = request_.flags.sources.contains(flag.name) && (flag.traits & kAffectsCode) != 0;
      const auto is_replaced = [&](const auto& choice) { return flag_named(choice.first)->first_name() == flag.name; };
      const std::optional<std::string> value = is_given ? flag.get(request_.flags) : std::nullopt;
      if (!value || std::ranges::any_of(best_, is_replaced)) continue;
      const std::string text = flag_text(flag.name, *value);
      search.kept.push_back({text, !would_end_jaxlib(text)});
    }
    search.start_seconds = score({}).seconds;
    search.settings_tried = std::ssize(scores_);
    if (request_.progress) request_.progress(most_, most_, best_score_.seconds);
    return search;
  }

  const Planner& planner_;
  const Request& request_;
  Flags start_;
  std::vector<Knob> knobs_;
  std::map<std::string, Score> scores_;  // by the flags' text
  Choices best_;
  Score best_score_;
  int64_t tried_ = 0, most_ = 2;
};

}  // namespace

Search search_flags(const Planner& planner, const Request& request) { return Searcher(planner, request).run(); }

}  // namespace stretto::plan
