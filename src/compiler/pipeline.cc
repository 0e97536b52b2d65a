#include "compiler/pipeline.h"

#include "compiler/dump.h"
#include "compiler/interpreted_executable.h"
#include "cpu/backend.h"
#include "cpu/library/routine.h"
#include "passes/expand.h"
#include "passes/fuse.h"
#include "passes/layout.h"
#include "passes/prologue.h"
#include "passes/simplify.h"

namespace stretto {

std::unique_ptr<Executable> compile(Module module, const Flags& flags, std::string_view stored_code) {
  if (flags.interprets()) return compile_for(std::nullopt, std::move(module), flags, {});
  return compile_for(cpu::detect_machine(flags.max_isa, flags.threads), std::move(module), flags, stored_code);
}

std::unique_ptr<Executable> compile_for(const std::optional<cpu::Machine>& machine, Module module, const Flags& flags,
                                        std::string_view stored_code) {
  const Subnormals subnormals = flags.flushes_subnormals() ? Subnormals::kFlush : Subnormals::kKeep;
  const FloatModeScope mode(subnormals);
  const Dumps dumps(flags, module.name);
  dumps.write("before_optimizations", module);
  if (!machine) return make_interpreted_executable(std::move(module), subnormals);

  simplify(module);
  expand(module);
  lay_out(*module.entry, [&](ElementType type, int64_t rows) { return cpu::dot_panel_width(type, rows, *machine); });
  cpu::FusedProgram program{std::move(module)};
  program.prologue = split_off_prologue(*program.module.entry);
  fuse(*program.module.entry, cpu::has_routine, program.notes);
  if (program.prologue) fuse(*program.prologue, cpu::has_routine, program.notes);
  auto executable = cpu::make_executable(std::move(program), *machine, subnormals, stored_code);

  dumps.write("cpu_after_optimizations", executable->module());
  if (dumps.enabled()) dumps.write("cpu_after_optimizations-buffer-assignment", executable->describe_plan());
  return executable;
}

}  // namespace stretto
