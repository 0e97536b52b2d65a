// The rows of the flag table, and how a value of each type is read and written.
#include <algorithm>
#include <cctype>
#include <limits>

#include "base/error.h"
#include "base/flags.h"
#include "base/parse_number.h"
#include "base/text.h"

namespace stretto {
namespace {

[[noreturn]] void reject(const FlagInfo& info, std::string_view takes, std::string_view text) {
  fail(ErrorCode::kInvalidArgument, "--{} takes {}, not '{}'", info.name, takes, text);
}

std::optional<int64_t> integer_in(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  return parse_number<int64_t>(text);
}

bool is_choice(const FlagInfo& info, std::string_view word) {
  const std::vector<std::string_view> choices = split(info.values, '|');
  return std::ranges::find(choices, word) != choices.end();
}

std::string_view choices_of(const FlagInfo& info) { return info.values.substr(info.values.find_first_not_of('|')); }

const WordList kUsualRecordedKinds = {
    "FUSION", "CUBLAS", "CUBLASLT", "CUDNN", "CONDITIONAL", "CUSTOM_CALL", "DYNAMIC_SLICE_FUSION"};

template <typename T>
struct Codec;

template <>
struct Codec<bool> {
  static constexpr std::string_view kType = "bool";
  static std::string write(bool value) { return value ? "true" : "false"; }
  static void read(const FlagInfo& info, std::string_view text, bool& value) {
    const std::string word = to_upper(text);
    if (word != "TRUE" && word != "1" && word != "FALSE" && word != "0") reject(info, "true or false", text);
    value = word == "TRUE" || word == "1";
  }
};

template <std::signed_integral T>
struct Codec<T> {
  static constexpr std::string_view kType = "int";
  static std::string write(T value) { return std::to_string(value); }
  static void read(const FlagInfo& info, std::string_view text, T& value) {
    const size_t dots = info.values.find("..");
    const int64_t least = integer_in(info.values.substr(0, dots)).value_or(0);
    const int64_t most = integer_in(info.values.substr(dots + 2)).value_or(std::numeric_limits<T>::max());
    const std::optional<int64_t> parsed = integer_in(text);
    if (!parsed || *parsed < least || *parsed > most) {
      reject(info, fmt::format("a whole number from {} to {}", least, most), text);
    }
    value = static_cast<T>(*parsed);
  }
};

template <>
struct Codec<std::string> {
  static constexpr std::string_view kType = "string";
  static std::string write(const std::string& value) { return value; }
  static void read(const FlagInfo& info, std::string_view text, std::string& value) {
    if (!info.values.empty() && !is_choice(info, text)) reject(info, fmt::format("one of {}", choices_of(info)), text);
    value = text;
  }
};

template <>
struct Codec<TriState> {
  static constexpr std::string_view kType = "tri-state";
  static std::string write(TriState value) {
    if (value == TriState::kAuto) return "kAuto";
    return value == TriState::kEnabled ? "kEnabled" : "kDisabled";
  }
  static void read(const FlagInfo& info, std::string_view text, TriState& value) {
    const std::string word = to_upper(text);
    if (word == "KAUTO" || word == "AUTO") {
      value = TriState::kAuto;
    } else if (word == "KENABLED" || word == "ENABLED" || word == "TRUE") {
      value = TriState::kEnabled;
    } else if (word == "KDISABLED" || word == "DISABLED" || word == "FALSE") {
      value = TriState::kDisabled;
    } else {
      reject(info, "one of kEnabled|kDisabled|kAuto", text);
    }
  }
};

template <>
struct Codec<WordList> {
  static constexpr std::string_view kType = "list";
  static std::string write(const WordList& value) { return join(value, ","); }
  static void read(const FlagInfo& info, std::string_view text, WordList& value) {
    const auto is_edit = [](std::string_view item) { return item.starts_with('+') || item.starts_with('-'); };
    const bool edits = is_edit(trim(text));
    WordList list = edits ? value : WordList();
    for (std::string_view item : trim(text).empty() ? std::vector<std::string_view>() : split(text, ',')) {
      item = trim(item);
      if (is_edit(item) != edits) reject(info, "either plain items or +ITEM and -ITEM", text);
      const std::string word = to_upper(item.substr(edits ? 1 : 0));
      if (!is_choice(info, word)) reject(info, fmt::format("a list of {}", choices_of(info)), item);
      std::erase(list, word);
      if (!item.starts_with('-')) list.push_back(word);
    }
    value = std::move(list);
  }
};

template <>
struct Codec<KeyValues> {
  static constexpr std::string_view kType = "key=value list";
  static std::string write(const KeyValues& value) {
    std::vector<std::string> parts;
    for (const auto& [key, text] : value) parts.push_back(fmt::format("{}={}", key, text));
    return join(parts, ",");
  }
  static void read(const FlagInfo& info, std::string_view text, KeyValues& value) {
    for (std::string_view part : split(text, ',')) {
      if (trim(part).empty()) continue;
      const size_t equals = part.find('=');
      if (equals == std::string_view::npos) reject(info, "a list of key=value", part);
      value[std::string(trim(part.substr(0, equals)))] = trim(part.substr(equals + 1));
    }
  }
};

template <typename T>
struct Codec<std::optional<T>> {
  static constexpr std::string_view kType = Codec<T>::kType;
  static std::optional<std::string> write(const std::optional<T>& value) {
    return value ? std::optional(Codec<T>::write(*value)) : std::nullopt;
  }
  static void read(const FlagInfo& info, std::string_view text, std::optional<T>& value) {
    T parsed = value.value_or(T());
    // The one list that can be unset is that of recorded steps, and edits start from what it then means.
    if constexpr (std::is_same_v<T, WordList>) parsed = value.value_or(kUsualRecordedKinds);
    Codec<T>::read(info, text, parsed);
    value = std::move(parsed);
  }
};

template <auto kMember>
FlagInfo row(std::string_view name, std::string_view topic, std::string_view values, std::string_view help,
             int traits) {
  using Value = Codec<std::remove_cvref_t<decltype(Flags().*kMember)>>;
  const auto get = [](const Flags& flags) -> std::optional<std::string> { return Value::write(flags.*kMember); };
  const auto set = [](Flags& flags, const FlagInfo& info, std::string_view text) {
    Value::read(info, text, flags.*kMember);
  };
  return {name, topic, Value::kType, values, help, traits, {}, get, set};
}

void add_alias(std::vector<FlagInfo>& table, std::string_view name, std::string_view first_name, int traits) {
  const auto first = std::ranges::find(table, first_name, &FlagInfo::name);
  FlagInfo alias = *first;
  alias.name = name;
  alias.alias_of = first_name;
  alias.traits = traits;
  table.insert(first + 1, alias);
}

std::vector<FlagInfo> make_table() {
  std::vector<FlagInfo> table;
  std::string_view topic;
#define STRETTO_ROW(type, member, name, initial, values, traits, help) \
  table.push_back(row<&Flags::member>(name, topic, values, help, traits));
#define STRETTO_TOPIC(title, rows) \
  topic = title;                   \
  rows(STRETTO_ROW)
#define STRETTO_ALIAS(name, first_name, traits) add_alias(table, name, first_name, traits);
  STRETTO_TOPIC("General", STRETTO_GENERAL_FLAGS)
  STRETTO_TOPIC("Autotuning and determinism", STRETTO_TUNING_FLAGS)
  STRETTO_TOPIC("Kernels", STRETTO_KERNEL_FLAGS)
  STRETTO_TOPIC("Memory", STRETTO_MEMORY_FLAGS)
  STRETTO_TOPIC("Overlap", STRETTO_OVERLAP_FLAGS)
  STRETTO_TOPIC("Loops and combining", STRETTO_LOOP_FLAGS)
  STRETTO_TOPIC("Cost model", STRETTO_COST_FLAGS)
  STRETTO_TOPIC("Transport", STRETTO_TRANSPORT_FLAGS)
  STRETTO_FLAG_ALIASES(STRETTO_ALIAS)
#undef STRETTO_ALIAS
#undef STRETTO_TOPIC
#undef STRETTO_ROW
  return table;
}

}  // namespace

std::span<const FlagInfo> flag_table() {
  // Never destroyed: other threads may compile while the process exits.
  static const auto& table = *new std::vector(make_table());
  return table;
}

bool Flags::user_named_autotune_cache() const {
  const auto source = sources.find("xla_gpu_per_fusion_autotune_cache_dir");
  return !autotune_cache_dir.empty() && (source == sources.end() || source->second != kSetByJax);
}

WordList Flags::recorded_step_kinds() const {
  if (command_buffer) return *command_buffer;
  if (!graph_level) return kUsualRecordedKinds;
  WordList kinds;
  if (*graph_level >= 1) kinds = {"FUSION"};
  if (*graph_level >= 2) kinds.insert(kinds.end(), {"CUBLAS", "CUBLASLT"});
  if (*graph_level >= 3) kinds.insert(kinds.end(), {"CUDNN", "CONVOLUTION"});
  return kinds;
}

}  // namespace stretto
