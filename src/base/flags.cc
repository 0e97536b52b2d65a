#include "base/flags.h"

#include <algorithm>
#include <cstdlib>

#include "base/error.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"

namespace stretto {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

std::string_view take_until(std::string_view& text, std::string_view stops) {
  std::string_view taken = text.substr(0, text.find_first_of(stops));
  text.remove_prefix(taken.size());
  return taken;
}

void skip_blanks(std::string_view& text) { text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size())); }

// What follows a flag's `=`. An unclosed quote runs to the end.
std::string take_value(std::string_view& text) {
  if (!text.starts_with('"') && !text.starts_with('\'')) return std::string(take_until(text, kBlanks));
  const char quote = text[0];
  std::string value;
  size_t i = 1;
  for (; i < text.size() && text[i] != quote; ++i) {
    if (quote == '"' && text[i] == '\\' && i + 1 < text.size()) ++i;
    value += text[i];
  }
  text.remove_prefix(std::min(i + 1, text.size()));
  return value;
}

void parse_list(Flags& flags, std::string_view text, std::string_view source, UnknownFlags unknown) {
  for (skip_blanks(text); text.starts_with('-'); skip_blanks(text)) {
    std::string_view word = take_until(text, "= \t\r\n");
    std::optional<std::string> value;
    if (text.starts_with('=')) {
      text.remove_prefix(1);
      value = take_value(text);
    }
    const FlagInfo* info = word.starts_with("--") ? flag_named(word.substr(2)) : nullptr;
    if (info == nullptr) {
      if (unknown == UnknownFlags::kReject || word.starts_with("--stretto_")) {
        fail(ErrorCode::kInvalidArgument, "unknown flag {}; did you mean --{}?", word, nearest_flag(word));
      }
      warn_if_misspelt(word, source);
    } else if (!value && info->type != "bool") {
      fail(ErrorCode::kInvalidArgument, "{0} needs a value, as in {0}=VALUE", word);
    } else {
      set_flag(flags, info->name, value.value_or("true"), source);
    }
  }
  if (!text.empty()) warn("{}: ignoring '{}', which does not start with a flag", source, trim(text));
}

}  // namespace

const FlagInfo* flag_named(std::string_view name) {
  const auto found = std::ranges::find(flag_table(), name, &FlagInfo::name);
  return found == flag_table().end() ? nullptr : &*found;
}

std::string_view nearest_flag(std::string_view name) {
  std::vector<std::string_view> names;
  for (const FlagInfo& info : flag_table()) names.push_back(info.name);
  return nearest_word(without_dashes(name), names);
}

void warn_if_misspelt(std::string_view name, std::string_view source) {
  constexpr size_t kMostSlips = 2;
  const std::string_view word = without_dashes(name);
  std::vector<std::string_view> names;
  for (const FlagInfo& info : flag_table()) {
    if (info.name.size() + kMostSlips >= word.size() && word.size() + kMostSlips >= info.name.size())
      names.push_back(info.name);
  }
  const std::string_view nearest = nearest_word(word, names);
  if (names.empty() || edit_distance(word, nearest) > kMostSlips) return;
  warn("{}: unknown flag {}; did you mean --{}?", source, name, nearest);
}

bool set_flag(Flags& flags, std::string_view name, std::string_view value, std::string_view source) {
  const FlagInfo* info = flag_named(name);
  if (info == nullptr) return false;
  info->set(flags, *info, value);
  flags.sources[info->first_name()] = source;
  return true;
}

void parse_flags(Flags& flags, std::string_view text, std::string_view source, UnknownFlags unknown) {
  try {
    skip_blanks(text);
    if (text.empty() || text.starts_with('-')) return parse_list(flags, text, source, unknown);
    parse_list(flags, without_byte_order_mark(read_file(std::string(trim(text)))), source, unknown);
  } catch (const Error& error) {
    const char* hint = text.starts_with('-') ? "" : " does not start with --, so it names a file of flags";
    fail(ErrorCode::kInvalidArgument, "{}{}: {}", source, hint, error.what());
  }
}

Flags flags_from_environment() {
  Flags flags;
  auto read = [&](const char* variable, UnknownFlags unknown) {
    if (const char* text = std::getenv(variable)) parse_flags(flags, text, variable, unknown);
  };
  read("XLA_FLAGS", UnknownFlags::kSkip);
  read("LIBTPU_INIT_ARGS", UnknownFlags::kSkip);
  read("STRETTO_FLAGS", UnknownFlags::kReject);
  return flags;
}

bool would_end_jaxlib(std::string_view word) {
  if (!word.starts_with("--")) return false;
  Flags flags;
  try {
    // It also warns of a misspelt name, while the process is still there to do so.
    parse_list(flags, word, "XLA_FLAGS", UnknownFlags::kSkip);
  } catch (const Error&) {
    return true;
  }
  const FlagInfo* info = flag_named(word.substr(2, word.find('=') - 2));
  if (info == nullptr) return false;
  const bool clears_a_list = info->name == "xla_gpu_disable_async_collectives" && flags.synchronous_collectives.empty();
  return (info->traits & kKnownToJaxlib) == 0 || clears_a_list;
}

std::string flag_text(std::string_view name, std::string_view value) {
  if (value.find_first_of(" \t\r\n'\"") == std::string_view::npos) return fmt::format("--{}={}", name, value);
  std::string escaped;
  for (char character : value) {
    if (character == '"' || character == '\\') escaped += '\\';
    escaped += character;
  }
  return fmt::format("--{}=\"{}\"", name, escaped);
}

std::vector<std::string> changed_flags(const Flags& flags, int traits) {
  const Flags defaults;
  std::vector<std::string> words;
  for (const FlagInfo& info : flag_table()) {
    const std::optional<std::string> value = info.get(flags);
    if (info.alias_of.empty() && (info.traits & traits) == traits && value && value != info.get(defaults)) {
      words.push_back(flag_text(info.name, *value));
    }
  }
  return words;
}

std::string code_flags_text(const Flags& flags) { return join(changed_flags(flags, kAffectsCode), " "); }

}  // namespace stretto
