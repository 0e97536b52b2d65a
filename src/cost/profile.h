// Recorded times of instructions, in the format of XLA's profile-guided latency estimator.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "ir/graph.h"

namespace stretto {

class Profile {
 public:
  Profile() = default;
  // `path` is a ProfiledInstructionsProto, binary if it ends in .pb and text otherwise, or a directory that holds
  // MODULE.pbtxt or MODULE.pb. A directory with neither gives an empty profile and a warning.
  Profile(const std::string& path, std::string_view module_name);

  // By the instruction's name, or else by JAX's name for it.
  std::optional<double> seconds(const Instruction& instruction) const;

 private:
  void read_text(const std::string& path);
  void read_binary(const std::string& path);
  void add(std::string_view name, double microseconds, bool is_latency, const std::string& path);

  std::map<std::string, double, std::less<>> costs_, latencies_;
};

}  // namespace stretto
