#include "cli/flag_options.h"

#include <fmt/core.h>

namespace stretto::cli {

void add_flag_options(CLI::App& command, Flags& flags) {
  for (const FlagInfo& flag : flag_table()) {
    const auto set = [&](const std::vector<std::string>& values) {
      for (const std::string& value : values) set_flag(flags, flag.name, value, "the command line");
    };
    const std::string name = fmt::format("--{}", flag.name);
    CLI::Option* option = nullptr;
    if (flag.type == "bool") {
      option = command.add_flag(name)->each([set](const std::string& value) { set({value}); });
    } else {
      option = command.add_option_function<std::vector<std::string>>(name, set)->allow_extra_args(false);
    }
    option->trigger_on_parse()->group("");
  }
  command.footer("It also takes every flag that `stretto flags` lists.");
}

std::string given_flags_text(const Flags& flags) {
  std::string text;
  for (const auto& [name, source] : flags.sources) {
    if (const std::optional<std::string> value = flag_named(name)->get(flags)) text += flag_text(name, *value) + " ";
  }
  return text;
}

}  // namespace stretto::cli
