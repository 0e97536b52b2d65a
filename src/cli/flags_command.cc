#include "cli/flags_command.h"

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace stretto::cli {
namespace {

using Json = nlohmann::ordered_json;

std::string source_of(const FlagInfo& info, const Flags& flags) {
  const auto source = flags.sources.find(info.first_name());
  return source == flags.sources.end() ? "default" : source->second;
}

std::string shown_value(const FlagInfo& info, const Flags& flags) {
  const std::string value = info.get(flags).value_or("unset");
  return value.empty() ? "empty" : value;
}

Json json_value(const FlagInfo& info, const Flags& flags) {
  const std::optional<std::string> value = info.get(flags);
  if (!value) return nullptr;
  return info.type == "bool" || info.type == "int" ? Json::parse(*value) : Json(*value);
}

std::string help_of(const FlagInfo& info) {
  return info.alias_of.empty() ? std::string(info.help) : fmt::format("Another name for {}.", info.alias_of);
}

std::string values_in_markdown(const FlagInfo& info) {
  if (info.values.empty()) return std::string(info.type);
  if (info.type == "int") {
    const std::vector<std::string_view> ends = split(info.values, '.');
    return ends.back().empty() ? fmt::format("{} or more", ends[0]) : fmt::format("{} to {}", ends[0], ends.back());
  }
  std::vector<std::string> words;
  for (std::string_view word : split(info.values, '|')) {
    if (!word.empty()) words.push_back(fmt::format("`{}`", word));
  }
  return (info.type == "list" ? "list of " : "") + join(words, ", ");
}

}  // namespace

std::string flags_as_table(const Flags& flags) {
  size_t width = 0;
  for (const FlagInfo& info : flag_table()) width = std::max(width, info.name.size());
  std::string text;
  std::string_view topic;
  for (const FlagInfo& info : flag_table()) {
    if (info.topic != topic) text += fmt::format("{}{}\n", text.empty() ? "" : "\n", topic = info.topic);
    text +=
        fmt::format("  --{:<{}}  {:<10}  ({})\n", info.name, width, shown_value(info, flags), source_of(info, flags));
  }
  return text;
}

std::string flags_as_json(const Flags& flags) {
  Json list = Json::array();
  for (const FlagInfo& info : flag_table()) {
    list.push_back({{"name", info.name},
                    {"type", info.type},
                    {"default", json_value(info, Flags())},
                    {"help", help_of(info)},
                    {"values", info.values},
                    {"value", json_value(info, flags)},
                    {"source", source_of(info, flags)},
                    {"known_to_jaxlib", (info.traits & kKnownToJaxlib) != 0}});
  }
  return list.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string flags_as_markdown() {
  std::string text;
  std::string_view topic;
  for (const FlagInfo& info : flag_table()) {
    if (info.topic != topic) {
      text += fmt::format("{}## {}\n\n| Flag | Values | Default | Meaning |\n| --- | --- | --- | --- |\n",
                          text.empty() ? "" : "\n", topic = info.topic);
    }
    text += fmt::format("| `{}` | {} | {} | {} |\n", info.name, values_in_markdown(info), shown_value(info, Flags()),
                        help_of(info));
  }
  return text;
}

}  // namespace stretto::cli
