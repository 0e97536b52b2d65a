// What the CPU back end gives the executor to run.
#pragma once

#include "cpu/library/routine.h"
#include "kernel/tiling.h"
#include "runtime/plan.h"

namespace stretto::cpu {

// The addresses of a program's generated functions, by number. They are filled in once the code is loaded.
using CodeTable = std::vector<void*>;

// `tile` holds an index for each axis, then the end of the last one's range.
using NestFunction = void (*)(void* const* arrays, const int64_t* tile);
// `arrays` holds the loop's state, then its arena, so that no code depends on where routines keep their scratch memory.
// Returns whether it was cancelled.
using LoopFunction = bool (*)(std::byte* const* arrays, std::byte* const* constants,
                              const std::atomic<bool>* cancelled);

struct Argument {
  Location location;  // with no slot, it lies in the worker's scratch memory
  Dims shifts;        // by axis: the bytes by which the address moves with the tile's index
  int64_t first_byte = 0;
  bool is_written = false;
};

struct Stage {
  const Instruction* fusion = nullptr;
  std::vector<Argument> arguments;
  int function = -1;  // a generated nest, or else:
  std::unique_ptr<Routine> routine;
  std::unique_ptr<Routine> last_routine;  // for the last range, if its length differs
};

// Runs its stages on each tile.
struct TiledLaunch final : Launch {
  void run(Slots slots, const RunOptions& options) const override;
  std::string describe(const std::string& indent) const override;
  std::vector<std::string_view> kinds() const override { return fusion_kinds; }
  Command command() const override;
  void run_tile(int64_t number, Slots slots, std::byte* worker_scratch, StepObserver* observer) const;

  Settings settings;  // what tuning changed
  Tiles tiles;
  std::vector<Stage> stages;
  std::vector<std::string_view> fusion_kinds;
  Location scratch;  // each worker's part starts with that of the routines
  int64_t worker_bytes = 0;
  double seconds = 0;  // roughly, on one core
  const CodeTable* code = nullptr;
  ThreadPool* pool = nullptr;
};

// A loop that is one generated function.
struct CompiledLoop final : Launch {
  void run(Slots slots, const RunOptions& options) const override;
  std::string describe(const std::string& indent) const override;
  std::vector<std::string_view> kinds() const override;

  const Instruction* instruction = nullptr;
  LoopStep loop;
  std::vector<std::byte*> constants;  // of all the sequences inside
  int function = -1;
  const CodeTable* code = nullptr;
};

}  // namespace stretto::cpu
