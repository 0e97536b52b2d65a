#include "tune/autotuner.h"

#include <mutex>

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "runtime/trace.h"

namespace stretto::tune {
namespace {

using Source = Outcome::Source;

constexpr std::string_view kPickPrefix = "pick ";

// What outlasts a compilation.
class ProcessResults {
 public:
  // Never destroyed, since other threads may be compiling while the process exits.
  static ProcessResults& instance() {
    static auto* results = new ProcessResults;
    return *results;
  }

  // Two searches at once would spoil each other's times.
  std::mutex searching;

  const Results& loaded(const std::string& path) {
    const std::lock_guard lock(mutex_);
    if (const auto known = files_.find(path); known != files_.end()) return known->second;
    const Results& results = files_.emplace(path, read_results_file(path)).first->second;
    all_.insert(results.begin(), results.end());
    dumped_.clear();
    return results;
  }

  std::optional<Result> timed(const Key& key) {
    const std::lock_guard lock(mutex_);
    const Result* result = find_result(timed_, key);
    return result != nullptr ? std::optional(*result) : std::nullopt;
  }

  void add(const Key& key, const Result& result, bool was_timed) {
    const std::lock_guard lock(mutex_);
    if (was_timed) timed_[key] = result;
    const Result* known = find_result(all_, key);
    if (known != nullptr && settings_of(*known) == settings_of(result)) return;
    put_result(all_, key, result);
    dumped_.clear();
  }

  void dump(const std::string& path) {
    const std::lock_guard lock(mutex_);
    if (dumped_.contains(path) && access(path.c_str(), F_OK) == 0) return;
    write_results_file(path, all_);
    dumped_.insert(path);
  }

 private:
  std::mutex mutex_;
  std::map<std::string, Results> files_;
  Results timed_, all_;
  std::set<std::string> dumped_;  // the files that hold all of `all_`
};

// Lines of a digest and its settings.
std::map<std::string, Settings> picks_in(std::string_view stored_code) {
  std::map<std::string, Settings> picks;
  while (stored_code.starts_with(kPickPrefix)) {
    const std::string_view line = stored_code.substr(0, stored_code.find('\n')).substr(kPickPrefix.size());
    const std::string_view digest = line.substr(0, line.find(' '));
    picks[std::string(digest)] = parse_settings(line.substr(digest.size()));
    stored_code.remove_prefix(std::min(stored_code.size(), kPickPrefix.size() + line.size() + 1));
  }
  return picks;
}

bool are_valid(const Settings& settings, const Tunable& kernel) {
  if (settings.empty()) return true;
  KnobPanel panel{settings};
  kernel.plan(panel);
  return panel.applied.size() == settings.size();
}

std::string describe(const Outcome& outcome) {
  constexpr const char* kSources[] = {"from the executable", "from the file", "from the directory",
                                      "timed earlier",       "timed",         "not tuned"};
  const Measurement& found = outcome.measurement;
  std::string text = fmt::format("{} {}: {}, {}", outcome.key.digest(), outcome.name,
                                 found.settings.empty() ? "the default" : to_string(found.settings),
                                 kSources[static_cast<int>(outcome.source)]);
  if (outcome.source != Source::kTimed) return text + "\n";
  return text + fmt::format(" among {} candidates, {} to {}\n", found.candidates, duration_text(found.default_seconds),
                            duration_text(found.seconds));
}

class Autotuner final : public Tuner {
 public:
  Autotuner(const Flags& flags, std::string_view stored_code, std::function<void(const Outcome&)> listener)
      : flags_(flags),
        level_(tuning_level(flags)),
        dump_path_(resolve_test_prefix(flags.dump_autotune_results_to)),
        kept_(picks_in(stored_code)),
        listener_(std::move(listener)) {
    if (!flags.load_autotune_results_from.empty())
      loaded_ = &process_.loaded(resolve_test_prefix(flags.load_autotune_results_from));
    if (!flags.autotune_cache_dir.empty()) directory_.emplace(resolve_test_prefix(flags.autotune_cache_dir));
    if (updates_directory(flags_)) directory_->create();
  }

  Settings pick(const Tunable& kernel) override {
    if (!kernel.is_heavy()) return {};
    const Key key{kernel.device(), kernel.text()};
    auto known = outcomes_.find(key);
    if (known == outcomes_.end()) {
      known = outcomes_.emplace(key, decide(key, kernel)).first;
      Outcome& outcome = known->second;
      outcome.key = key;
      outcome.name = fmt::format("{} {}", kernel.instruction().name, to_string(kernel.instruction().shape));
      log_ += describe(outcome);
      if (listener_) listener_(outcome);
    }
    return known->second.measurement.settings;
  }

  std::string stored_picks() const override {
    std::string text;
    for (const auto& [key, outcome] : outcomes_) {
      if (outcome.source == Source::kDefault) continue;
      text += fmt::format("{}{} {}\n", kPickPrefix, key.digest(), to_string(outcome.measurement.settings));
    }
    return text;
  }

  std::string finish() override {
    if (!dump_path_.empty()) process_.dump(dump_path_);
    return log_;
  }

 private:
  // What this process has timed counts only where timing is allowed, so that level 0 depends on its stores alone.
  Outcome decide(const Key& key, const Tunable& kernel) {
    if (std::optional<Outcome> outcome = kernel.has_device() ? from_stores(key, kernel) : from_any_device(key, kernel))
      return *outcome;
    if (flags_.require_stored_tuning) {
      fail(ErrorCode::kNotFound,
           "xla_gpu_require_complete_aot_autotune_results is set, and no tuning result is stored for {}, {}, on '{}'. "
           "Tune the program on such a device first",
           stretto::describe(kernel.instruction()), to_string(kernel.instruction().shape), key.device);
    }
    if (level_ == 0 || !kernel.has_device()) return {};
    if (updates_directory(flags_)) directory_->check_writable();

    const std::lock_guard lock(process_.searching);
    std::optional<Outcome> outcome = accept(key, kernel, process_.timed(key), Source::kProcess, "this process");
    if (!outcome) outcome = measure(key, kernel);
    const Measurement& found = outcome->measurement;
    if (outcome->source != Source::kDefault && updates_directory(flags_))
      directory_->write(key, make_result(found.settings, found.seconds));
    return *outcome;
  }

  std::optional<Outcome> from_stores(const Key& key, const Tunable& kernel) {
    std::optional<Outcome> outcome;
    if (const auto kept = kept_.empty() ? kept_.end() : kept_.find(key.digest()); kept != kept_.end())
      outcome = accept(key, kernel, make_result(kept->second, 0), Source::kExecutable, "the executable");
    if (const Result* result = loaded_ != nullptr ? find_result(*loaded_, key) : nullptr; result && !outcome)
      outcome = accept(key, kernel, *result, Source::kFile, flags_.load_autotune_results_from);
    if (!directory_) return outcome;
    if (!outcome) return accept(key, kernel, directory_->read(key), Source::kDirectory, flags_.autotune_cache_dir);
    // JAX's compilation cache may hold the executable, and the directory should still end up complete.
    if (outcome->source == Source::kExecutable && updates_directory(flags_) && !directory_->read(key))
      directory_->write(key, make_result(outcome->measurement.settings, 0));
    return outcome;
  }

  // Of the devices that would do, the first by name that has a result.
  std::optional<Outcome> from_any_device(const Key& key, const Tunable& kernel) {
    if (!stored_devices_) {
      stored_devices_.emplace();
      const auto add = [&](const Results& results) {
        for (const auto& [stored, result] : results) stored_devices_->insert(stored.device);
      };
      if (loaded_ != nullptr) add(*loaded_);
      if (directory_ && is_directory(directory_->path())) add(directory_->contents().results);
    }
    for (const std::string& device : *stored_devices_) {
      if (!device.starts_with(key.device)) continue;
      if (std::optional<Outcome> outcome = from_stores({device, key.kernel}, kernel)) return outcome;
    }
    return std::nullopt;
  }

  std::optional<Outcome> accept(const Key& key, const Tunable& kernel, const std::optional<Result>& result,
                                Source source, std::string_view place) {
    if (!result) return std::nullopt;
    std::optional<Settings> settings = settings_of(*result);
    if (!settings || !are_valid(*settings, kernel)) {
      warn("the tuning result for {} in {} is ignored: its settings{} are not valid for that kernel",
           stretto::describe(kernel.instruction()), place,
           settings ? fmt::format(" ({:.200})", to_string(*settings)) : "");
      return std::nullopt;
    }
    process_.add(key, *result, false);
    return Outcome{.source = source, .measurement = {std::move(*settings), seconds_of(*result)}};
  }

  Outcome measure(const Key& key, const Tunable& kernel) {
    const int64_t start_ns = trace_clock_ns();
    Measurement found;
    try {
      found = search(kernel, level_);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::kResourceExhausted) throw;
      warn("{} is not tuned: {}", stretto::describe(kernel.instruction()), error.what());
      return {};
    }
    trace_event("Autotuning", {"Time candidates",
                               start_ns,
                               trace_clock_ns(),
                               {{"hlo_op", kernel.instruction().name}, {"candidates", int64_t{found.candidates}}}});
    process_.add(key, make_result(found.settings, found.seconds), true);
    return {.source = Source::kTimed, .measurement = std::move(found)};
  }

  ProcessResults& process_ = ProcessResults::instance();
  const Flags flags_;
  const int level_;
  const std::string dump_path_;
  const std::map<std::string, Settings> kept_;  // by digest
  const std::function<void(const Outcome&)> listener_;
  const Results* loaded_ = nullptr;
  std::optional<ResultsDirectory> directory_;
  std::optional<std::set<std::string>> stored_devices_;
  std::map<Key, Outcome> outcomes_;
  std::string log_;
};

}  // namespace

int tuning_level(const Flags& flags) {
  if (flags.require_stored_tuning || flags.exclude_nondeterministic_ops) return 0;
  if (flags.autotune_level) return static_cast<int>(*flags.autotune_level);
  const bool names_a_store = flags.user_named_autotune_cache() || !flags.dump_autotune_results_to.empty();
  return names_a_store || flags.uses_gpus() ? kUsualLevel : 0;
}

bool updates_directory(const Flags& flags) {
  return !flags.autotune_cache_dir.empty() && tuning_level(flags) > 0 &&
         flags.autotune_cache_mode == "AUTOTUNE_CACHE_MODE_UPDATE";
}

std::unique_ptr<Tuner> make_tuner(const Flags& flags, std::string_view stored_code,
                                  std::function<void(const Outcome&)> listener) {
  const bool has_store = !flags.autotune_cache_dir.empty() || !flags.load_autotune_results_from.empty() ||
                         !flags.dump_autotune_results_to.empty() || stored_code.starts_with(kPickPrefix);
  if (!has_store && !listener && !flags.require_stored_tuning && tuning_level(flags) == 0) return nullptr;
  return std::make_unique<Autotuner>(flags, stored_code, std::move(listener));
}

}  // namespace stretto::tune
