#include <unistd.h>

#include "base/error.h"
#include "base/log.h"
#include "base/text.h"
#include "calibrate/session.h"
#include "cli/module_file.h"
#include "cli/tuning.h"
#include "compiler/pipeline.h"

namespace stretto::cli {
namespace {

using tune::Outcome;

// Tells `listener` of each kernel the first time that any of the programs has it.
std::vector<Outcome> compile_all(const std::vector<std::string>& programs, const Flags& flags,
                                 const std::function<void()>& listener = {}) {
  std::vector<Outcome> outcomes;
  std::set<tune::Key> seen;
  const auto add = [&](const Outcome& outcome) {
    if (!seen.insert(outcome.key).second) return;
    outcomes.push_back(outcome);
    if (listener) listener();
  };
  for (const std::string& path : programs) {
    std::vector<std::string> warnings;
    Module module = load_module(path, warnings);
    for (const std::string& warning : warnings) warn("warning: {}", warning);
    compile(std::move(module), flags, {}, tune::make_tuner(flags, {}, add).get());
  }
  return outcomes;
}

std::string settings_text(const Settings& settings) { return settings.empty() ? "default" : to_string(settings); }

// The greatest saving first.
void print_gains(std::vector<Outcome> outcomes) {
  const size_t stored = std::erase_if(outcomes, [](const Outcome& it) { return it.source != Outcome::Source::kTimed; });
  std::ranges::sort(outcomes, {}, [](const Outcome& outcome) {
    return outcome.measurement.seconds - outcome.measurement.default_seconds;
  });
  static constexpr const char* kRow = "{:<44.44} {:>5} {:>10} {:>10} {:>6}  {}\n";
  if (!outcomes.empty()) fmt::print(kRow, "kernel", "tried", "default", "tuned", "gain", "settings");
  const auto print_row = [](const std::string& name, const tune::Measurement& found, const std::string& settings) {
    fmt::print(kRow, name, found.candidates, duration_text(found.default_seconds), duration_text(found.seconds),
               fmt::format("{:.2f}x", found.default_seconds / found.seconds), settings);
  };
  tune::Measurement total{.candidates = 0};
  for (const Outcome& outcome : outcomes) {
    print_row(outcome.name, outcome.measurement, settings_text(outcome.measurement.settings));
    total.candidates += outcome.measurement.candidates;
    total.default_seconds += outcome.measurement.default_seconds;
    total.seconds += outcome.measurement.seconds;
  }
  if (outcomes.size() > 1) print_row("all, each once", total, "");
  fmt::print("kernels timed: {}, already stored: {}\n", outcomes.size(), stored);
}

}  // namespace

Flags with_store(Flags flags, const std::string& store) {
  if (is_directory_store(store)) {
    flags.autotune_cache_dir = store;
    return flags;
  }
  flags.dump_autotune_results_to = store;
  if (access(tune::resolve_test_prefix(store).c_str(), F_OK) == 0) flags.load_autotune_results_from = store;
  return flags;
}

std::vector<Outcome> survey_programs(const std::vector<std::string>& programs, const std::string& store, Flags flags) {
  flags.autotune_cache_dir = flags.load_autotune_results_from = "";
  if (!store.empty()) flags = with_store(flags, store);
  flags.autotune_level = 0;
  flags.require_stored_tuning = flags.dump_as_text = false;
  flags.dump_autotune_results_to = flags.dump_to = flags.dump_pass_pattern = "";
  return compile_all(programs, flags);
}

void tune_programs(const std::vector<std::string>& programs, Flags flags) {
  flags.autotune_level = flags.autotune_level.value_or(tune::kUsualLevel);
  if (tune::tuning_level(flags) == 0) {
    fail(ErrorCode::kInvalidArgument,
         "nothing may be timed while xla_gpu_autotune_level is 0, or xla_gpu_exclude_nondeterministic_ops or "
         "xla_gpu_require_complete_aot_autotune_results is set");
  }
  // This also finds a fault in the last program, or a file that cannot be written, before any time is spent.
  const size_t kernels = survey_programs(programs, "", flags).size();
  tune::make_tuner(flags, {})->finish();
  std::vector<Outcome> outcomes;
  {
    calibrate::Progress progress("tuning", static_cast<double>(kernels), kernels > 0);
    outcomes = compile_all(programs, flags, [&] { progress.advance(1); });
  }
  print_gains(std::move(outcomes));
  if (flags.dump_autotune_results_to.empty() && !tune::updates_directory(flags))
    fmt::print("The results were not kept. Name a directory or a file with --store.\n");
}

}  // namespace stretto::cli
