#include "compiler/dump.h"

#include <atomic>
#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <regex>
#include <utility>

#include "base/error.h"
#include "base/files.h"
#include "ir/hlo_printer.h"

namespace stretto {
namespace {

constexpr size_t kLongestFileName = 255;

std::string directory_for(const Flags& flags) {
  const std::string& flag = flags.dump_to;
  if (flag.empty() && (flags.dump_as_text || !flags.dump_pass_pattern.empty())) return "-";
  if (flag != "sponge" && flag != "test_undeclared_outputs_dir") return flag;
  const char* directory = std::getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  if (directory == nullptr)
    fail(ErrorCode::kInvalidArgument, "--xla_dump_to={} needs TEST_UNDECLARED_OUTPUTS_DIR", flag);
  return directory;
}

std::function<bool(const std::string&)> matcher_of(const std::string& pattern) {
  if (pattern.empty()) return nullptr;
  try {
    return [expression = std::regex(pattern)](const std::string& pass) { return std::regex_search(pass, expression); };
  } catch (const std::regex_error& error) {
    fail(ErrorCode::kInvalidArgument, "--xla_dump_hlo_pass_re takes a regular expression, not '{}': {}", pattern,
         error.what());
  }
}

}  // namespace

Dumps::Dumps(const Flags& flags, std::string_view module_name)
    : directory_(directory_for(flags)), is_wanted_(matcher_of(flags.dump_pass_pattern)) {
  static std::atomic<int> modules = 0;
  number_ = modules++;
  for (unsigned char c : module_name)
    name_ += std::isalnum(c) != 0 || c == '-' || c == '.' ? static_cast<char>(c) : '_';
  if (!enabled()) return;
  std::string changed;
  for (const std::string& flag : changed_flags(flags, 0)) changed += flag + "\n";
  write_named("debug_options", changed);
}

void Dumps::write(std::string_view stage, std::string_view text) const {
  write_named(fmt::format("{}.txt", stage), text);
}

void Dumps::between_passes(std::string_view next, const Module& module) {
  const std::string last = std::exchange(last_pass_, std::string(next));
  if (!is_wanted_ || (!is_wanted_(last) && !is_wanted_(last_pass_))) return;
  write(fmt::format("{:04}.stretto.after_{}.before_{}", step_++, last, next), module);
}

void Dumps::write_named(std::string_view suffix, std::string_view text) const {
  if (!enabled()) return;
  std::string file = fmt::format("module_{:04}.{}.{}", number_, name_, suffix);
  if (file.size() > kLongestFileName) file = fmt::format("module_{:04}.{}", number_, suffix);
  if (directory_ == "-") {
    fmt::print("// {}\n{}\n", file, text);
    std::fflush(stdout);
    return;
  }
  make_directories(directory_);
  write_file(directory_ + "/" + file, text);
}

void Dumps::write(std::string_view stage, const Module& module) const {
  if (enabled()) write(stage, print_hlo(module));
}

}  // namespace stretto
