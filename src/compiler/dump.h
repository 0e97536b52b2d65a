// The files that --xla_dump_to asks for, named as XLA names them.
#pragma once

#include <functional>

#include "base/flags.h"
#include "ir/graph.h"

namespace stretto {

// Those of one compilation. Without the flags it writes nothing.
class Dumps {
 public:
  // Writes the flags that are not at their defaults.
  Dumps(const Flags& flags, std::string_view module_name);

  bool enabled() const { return !directory_.empty(); }
  // Writes module_NNNN.<name>.<stage>.txt.
  void write(std::string_view stage, std::string_view text) const;
  void write(std::string_view stage, const Module& module) const;
  // Writes the module if --xla_dump_hlo_pass_re matches the pass that has just run, or the `next`.
  void between_passes(std::string_view next, const Module& module);
  // Writes module_NNNN.<name>.<suffix>, if it is enabled.
  void write_named(std::string_view suffix, std::string_view text) const;

 private:
  std::string directory_, name_;
  int number_ = 0;
  std::function<bool(const std::string& pass)> is_wanted_;
  std::string last_pass_ = "pipeline-start";
  int step_ = 0;
};

}  // namespace stretto
