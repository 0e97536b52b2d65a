// What command buffers need to know of launches.
#include "cpu/launch.h"
#include "runtime/command_buffer.h"

namespace stretto::cpu {

Command TiledLaunch::command() const {
  const Stage& stage = stages[0];
  // A routine that is not small has threads of its own.
  if (!tiles.extents.empty() || stages.size() > 1 || (stage.routine && seconds >= kLeastThreadedSeconds)) return {};
  Command command{.can_run_beside_others = true, .seconds = seconds, .pool = pool};
  if (scratch.slot >= 0) command.writes.push_back(scratch);
  for (const Argument& argument : stage.arguments)
    (argument.is_written ? command.writes : command.reads).push_back(argument.location);
  if (stage.routine) return command;
  command.function = reinterpret_cast<NestFunction>((*code)[stage.function]);
  for (const Argument& argument : stage.arguments)
    command.arguments.push_back({argument.location.slot, argument.location.offset + argument.first_byte});
  return command;
}

std::vector<std::string_view> CompiledLoop::kinds() const { return {"WHILE"}; }

}  // namespace stretto::cpu
