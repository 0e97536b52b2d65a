#include "compiler/pipeline.h"

#include "compiler/dump.h"
#include "compiler/interpreted_executable.h"

namespace stretto {

std::unique_ptr<Executable> compile(Module module, const Flags& flags, std::string_view /*stored_code*/) {
  const Subnormals subnormals = flags.flushes_subnormals() ? Subnormals::kFlush : Subnormals::kKeep;
  const FloatModeScope mode(subnormals);
  const Dumps dumps(flags, module.name);
  dumps.write("before_optimizations", module);
  return make_interpreted_executable(std::move(module), subnormals);
}

}  // namespace stretto
