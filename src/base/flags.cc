#include "base/flags.h"

#include <charconv>
#include <cstdio>
#include <cstdlib>
#include <optional>

#include "base/error.h"
#include "base/files.h"

namespace stretto {
namespace {

constexpr std::string_view kBlanks = " \t\r\n";
// Far more than any machine has cores, and few enough to start.
constexpr int kLargestCount = 4096;

void parse_value(const FlagInfo& info, std::string_view text, int& value) {
  std::string_view digits = text.starts_with('+') ? text.substr(1) : text;
  int parsed = 0;
  auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), parsed);
  if (error != std::errc() || end != digits.data() + digits.size() || parsed < 0 || parsed > kLargestCount) {
    fail(ErrorCode::kInvalidArgument, "--{} takes a whole number from 0 to {}, not '{}'", info.name, kLargestCount,
         text);
  }
  value = parsed;
}

void parse_value(const FlagInfo& info, std::string_view text, std::string& value) {
  std::string choices = fmt::format("|{}|", info.choices);
  bool is_choice = text.find('|') == text.npos && choices.find(fmt::format("|{}|", text)) != choices.npos;
  if (!info.choices.empty() && !is_choice) {
    fail(ErrorCode::kInvalidArgument, "--{} takes one of {}, not '{}'", info.name,
         info.choices.substr(info.choices.find_first_not_of('|')), text);
  }
  value = text;
}

#define STRETTO_ROW(type, member, name, initial, choices, affects_code, help) \
  {name,                                                                      \
   choices,                                                                   \
   help,                                                                      \
   affects_code,                                                              \
   [](const Flags& flags) { return fmt::format("{}", flags.member); },        \
   [](Flags& flags, const FlagInfo& info, std::string_view value) { parse_value(info, value, flags.member); }},
constexpr FlagInfo kTable[] = {STRETTO_FLAG_TABLE(STRETTO_ROW)};
#undef STRETTO_ROW

const FlagInfo* flag_named(std::string_view name) {
  for (const FlagInfo& info : kTable) {
    if (info.name == name) return &info;
  }
  return nullptr;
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

[[noreturn]] void reject_unknown(std::string_view word) {
  std::string known;
  for (const FlagInfo& info : kTable) known += fmt::format(" --{}", info.name);
  fail(ErrorCode::kInvalidArgument, "unknown flag {}; the flags are{}", word, known);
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
      if (unknown == UnknownFlags::kReject || word.starts_with("--stretto_")) reject_unknown(word);
    } else if (!value) {
      fail(ErrorCode::kInvalidArgument, "{0} needs a value, as in {0}=VALUE", word);
    } else {
      info->set(flags, *info, *value);
    }
  }
  if (!text.empty()) fmt::print(stderr, "stretto: {}: ignoring '{}', which does not start with a flag\n", source, text);
}

}  // namespace

std::span<const FlagInfo> flag_table() { return kTable; }

bool set_flag(Flags& flags, std::string_view name, std::string_view value) {
  const FlagInfo* info = flag_named(name);
  if (info != nullptr) info->set(flags, *info, value);
  return info != nullptr;
}

void parse_flags(Flags& flags, std::string_view text, std::string_view source, UnknownFlags unknown) {
  try {
    skip_blanks(text);
    if (text.empty() || text.starts_with('-')) return parse_list(flags, text, source, unknown);
    parse_list(flags, read_file(std::string(text)), source, unknown);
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

std::string code_flags_text(const Flags& flags) {
  std::string text;
  for (const FlagInfo& info : kTable) {
    if (!info.affects_code || info.get(flags) == info.get(Flags())) continue;
    text += fmt::format("{}--{}={}", text.empty() ? "" : " ", info.name, info.get(flags));
  }
  return text;
}

}  // namespace stretto
