#include "base/knobs.h"

#include "base/text.h"

namespace stretto {

std::string to_string(const Settings& settings) {
  std::vector<std::string> words;
  for (const auto& [name, value] : settings) words.emplace_back(name).append("=").append(value);
  return join(words, " ");
}

Settings parse_settings(std::string_view text) {
  Settings settings;
  for (std::string_view word : split(text, ' ')) {
    if (word.empty()) continue;
    const size_t equals = word.find('=');
    settings[std::string(word.substr(0, equals))] = equals == std::string_view::npos ? "" : word.substr(equals + 1);
  }
  return settings;
}

}  // namespace stretto
