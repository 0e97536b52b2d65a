// What command buffers need to know of launches.
#include "cpu/launch.h"

namespace stretto::cpu {
namespace {

int count_of(const std::vector<Stage>& stages, std::initializer_list<Opcode> opcodes, bool only_routines) {
  int count = 0;
  for (const Stage& stage : stages) {
    if (only_routines && !stage.routine) continue;
    for (const auto& instruction : stage.fusion->body().instructions())
      count += contains(opcodes, instruction->opcode) ? 1 : 0;
  }
  return count;
}

}  // namespace

// The names are those of what would run it on a GPU, where attention is cuDNN's.
std::vector<std::string_view> TiledLaunch::kinds() const {
  if (count_of(stages, {Opcode::kConvolution}, true) > 0) return {"CONVOLUTION"};
  const int dots = count_of(stages, {Opcode::kDot}, true);
  if (dots > 1) return {"CUBLAS", "CUBLASLT", "CUDNN"};
  if (dots > 0) return {"CUBLAS", "CUBLASLT"};
  if (count_of(stages, {Opcode::kDynamicSlice, Opcode::kDynamicUpdateSlice}, false) > 0)
    return {"FUSION", "DYNAMIC_SLICE_FUSION"};
  return {"FUSION"};
}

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
