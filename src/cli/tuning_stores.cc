#include <cstring>

#include <unistd.h>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/tuning.h"
#include "compiler/target_machine.h"
#include "cpu/tunable_launch.h"
#include "cuda/driver/gpu.h"
#include "cuda/tuned_fusion.h"

namespace stretto::cli {
namespace {

using tune::Key;
using tune::Result;
using tune::ResultsDirectory;

ResultsDirectory::Contents read_store(const std::string& store) {
  const std::string path = tune::resolve_test_prefix(store);
  if (is_directory(path)) return ResultsDirectory(path).contents();
  return {tune::read_results_file(path)};
}

std::string this_device(const Flags& flags) {
  return flags.uses_gpus() ? cuda::tuning_device(cuda::local_gpus()[0]->description())
                           : cpu::tuning_device(target_machine(flags));
}

// Empty if it would not.
std::string_view why_missed(const Key& key, const Result& result, const std::string& device) {
  if (key.device != device) return "other device";
  if (!key.is_current()) return "other version";
  return tune::settings_of(result) ? "" : "no settings";
}

// A store may come from anywhere, and its text must not reach a terminal as commands.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c > '~'; }, ' ');
  return text;
}

// The shape and operation of the line that says most about the kernel.
std::string summary_of(const std::string& kernel) {
  const std::vector<std::string_view> lines = split(kernel, '\n');
  std::string_view chosen = lines[0];
  for (std::string_view mark : {"ROOT ", " reduce(", " dot(", " convolution("}) {
    const auto last = std::find_if(lines.rbegin(), lines.rend(),
                                   [&](std::string_view line) { return line.find(mark) != std::string_view::npos; });
    if (last != lines.rend()) chosen = *last;
  }
  if (const size_t equals = chosen.find(" = "); equals != std::string_view::npos) chosen.remove_prefix(equals + 3);
  const auto stages = std::ranges::count_if(lines, [](std::string_view line) { return line.starts_with("// stage"); });
  const std::string text(chosen.substr(0, chosen.find('(', 1)));
  return printable(stages > 1 ? fmt::format("{} and {} more", text, stages - 1) : text);
}

// Entries come sorted by device.
class EntryPrinter {
 public:
  void print(const Key& key, const Result& result, std::string_view remark) {
    if (device_ != key.device) fmt::print("{}\n", printable(*(device_ = key.device)));
    const std::optional<Settings> settings = tune::settings_of(result);
    const double seconds = tune::seconds_of(result);
    const std::string text = !settings ? "not Stretto's" : settings->empty() ? "default" : to_string(*settings);
    fmt::print("  {} {:<40.40} {:>10}  {}{}\n", key.digest(), summary_of(key.kernel),
               seconds > 0 ? duration_text(seconds) : "", printable(text),
               remark.empty() ? "" : fmt::format("  ({})", remark));
  }

 private:
  std::optional<std::string> device_;
};

// Returns how many entries would be missed.
size_t print_entries(const std::string& store, const Flags& flags, bool only_misses) {
  const ResultsDirectory::Contents contents = read_store(store);
  const std::string device = this_device(flags);
  EntryPrinter printer;
  size_t misses = contents.damaged.size();
  for (const auto& [key, result] : contents.results) {
    const std::string_view why = why_missed(key, result, device);
    misses += why.empty() ? 0 : 1;
    if (!only_misses || !why.empty()) printer.print(key, result, why);
  }
  for (const std::string& path : contents.damaged) fmt::print("{}  (damaged)\n", printable(path));
  fmt::print("{}: {} of {} entries would be missed at version {} on {}\n", store, misses,
             contents.results.size() + contents.damaged.size(), tune::kGeneratorVersion, device);
  return misses;
}

void remove_file(const std::string& path) {
  if (unlink(path.c_str()) != 0 && errno != ENOENT)
    fail(ErrorCode::kFailedPrecondition, "cannot remove '{}': {}", path, std::strerror(errno));
}

}  // namespace

bool is_directory_store(const std::string& store) {
  const std::string path = tune::resolve_test_prefix(store);
  if (access(path.c_str(), F_OK) == 0) return is_directory(path);
  return tune::format_of(path) == tune::Format::kBinary && !path.ends_with(".pb") && !path.ends_with(".binpb");
}

void list_stores(const std::vector<std::string>& stores, const Flags& flags) {
  for (const std::string& store : stores) print_entries(store, flags, false);
}

void merge_stores(const std::vector<std::string>& stores, const std::string& output) {
  const std::string path = tune::resolve_test_prefix(output);
  tune::Results merged;
  const bool is_file = !is_directory_store(output);
  if (is_file && access(path.c_str(), F_OK) == 0) merged = tune::read_results_file(path);
  for (const std::string& store : stores) {
    const ResultsDirectory::Contents contents = read_store(store);
    for (const std::string& damaged : contents.damaged) warn("{} is damaged, and is left out", damaged);
    for (const auto& [key, result] : contents.results) tune::put_result(merged, key, result);
  }
  if (is_file) {
    tune::write_results_file(path, merged);
  } else {
    const ResultsDirectory directory(path);
    directory.check_writable();
    for (const auto& [key, result] : merged) directory.write(key, result);
  }
  fmt::print("{}: wrote {} entries\n", output, merged.size());
}

bool show_misses(const std::string& store, const std::vector<std::string>& programs, const Flags& flags) {
  if (programs.empty()) return print_entries(store, flags, true) > 0;
  read_store(store);  // so that a misspelt name is an error
  const std::vector<tune::Outcome> kernels = survey_programs(programs, store, flags);
  size_t misses = 0;
  for (const tune::Outcome& kernel : kernels) {
    if (kernel.source != tune::Outcome::Source::kDefault) continue;
    fmt::print("  {} {}\n", kernel.key.digest(), printable(kernel.name));
    ++misses;
  }
  fmt::print("{}: {} of {} kernels have no result for {}\n", store, misses, kernels.size(), this_device(flags));
  return misses > 0;
}

void prune_store(const std::string& store, const Pruning& pruning, const Flags& flags) {
  ResultsDirectory::Contents contents = read_store(store);
  const std::string path = tune::resolve_test_prefix(store);
  const std::string device = this_device(flags);
  std::set<std::string> used;
  for (const tune::Outcome& kernel : survey_programs(pruning.programs, "", flags)) used.insert(kernel.key.kernel);
  const auto why_removed = [&](const Key& key, const Result& result) -> std::string_view {
    // XLA numbers its versions in its own way.
    if (!key.is_current() && tune::settings_of(result)) return "other version";
    if (key.device != device) return pruning.other_devices ? "other device" : "";
    return pruning.programs.empty() || used.contains(key.kernel) ? why_missed(key, result, device) : "unused";
  };

  std::vector<std::string> paths = joined(contents.damaged, contents.abandoned);
  for (const std::string& broken : contents.damaged) fmt::print("{}  (damaged)\n", printable(broken));
  for (const std::string& broken : contents.abandoned) fmt::print("{}  (abandoned)\n", printable(broken));
  EntryPrinter printer;
  std::erase_if(contents.results, [&](const auto& entry) {
    const std::string_view why = why_removed(entry.first, entry.second);
    if (why.empty()) return false;
    printer.print(entry.first, entry.second, why);
    paths.push_back(ResultsDirectory(path).path_of(entry.first));
    return true;
  });
  if (!pruning.is_dry_run && is_directory(path)) {
    std::ranges::for_each(paths, remove_file);
  } else if (!pruning.is_dry_run && !paths.empty()) {
    tune::write_results_file(path, contents.results);
  }
  fmt::print("{}: {} {}, and {} {}\n", store, pruning.is_dry_run ? "would remove" : "removed", paths.size(),
             pruning.is_dry_run ? "keep" : "kept", contents.results.size());
}

}  // namespace stretto::cli
