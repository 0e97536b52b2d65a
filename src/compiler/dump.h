// The files that --xla_dump_to asks for, named as XLA names them.
#pragma once

#include "base/flags.h"
#include "ir/graph.h"

namespace stretto {

// Those of one compilation. Without the flag it writes nothing.
class Dumps {
 public:
  Dumps(const Flags& flags, std::string_view module_name);

  bool enabled() const { return !directory_.empty(); }
  // Writes module_NNNN.<name>.<stage>.txt.
  void write(std::string_view stage, std::string_view text) const;
  void write(std::string_view stage, const Module& module) const;

 private:
  std::string directory_, name_;
  int number_ = 0;
};

}  // namespace stretto
