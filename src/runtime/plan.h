// A compiled program as the executor runs it: sequences of steps on a table of addresses.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "numerics/float_mode.h"
#include "runtime/executable.h"
#include "schedule/buffers.h"

namespace stretto {

using Slots = std::byte* const*;

inline std::byte* address_of(const Location& location, Slots slots) { return slots[location.slot] + location.offset; }

class CommandBuffer;
class ThreadPool;

// A launch as a command buffer records it.
struct Command {
  using Function = void (*)(void* const* arrays, const int64_t* tile);

  // If so, it takes one thread, and touches no memory but what is listed.
  bool can_run_beside_others = false;
  std::vector<Location> reads, writes;
  double seconds = 0;
  ThreadPool* pool = nullptr;
  // Set if the launch is no more than a call on the addresses of the arguments, with no tile.
  Function function = nullptr;
  std::vector<Location> arguments;
};

// Work that a back end has prepared.
class Launch {
 public:
  virtual ~Launch() = default;
  virtual void run(Slots slots, const RunOptions& options) const = 0;
  // Whole lines, each starting with `indent`.
  virtual std::string describe(const std::string& indent) const = 0;
  // The words of xla_gpu_enable_command_buffer, any of which lets it be recorded.
  virtual std::vector<std::string_view> kinds() const { return {}; }
  // Asked once the program's code is loaded.
  virtual Command command() const { return {}; }
};

struct Sequence;

// The state is updated where it lies.
struct LoopStep {
  std::unique_ptr<Sequence> condition, body;
  std::optional<int64_t> trip_count;  // if it is known, there is no condition
  std::vector<Location> state;
  std::vector<bool> changes;  // by part of the state; the others may be read-only
  Location verdict;           // the condition's result
  Location arena;             // of the condition and the body, in turn
  std::vector<Location> spares;
};

struct BranchStep {
  std::vector<std::unique_ptr<Sequence>> branches;
  Location index;
  std::vector<Location> arguments, results;
  Location arena;
};

struct HostStep {
  const Instruction* instruction = nullptr;
  std::vector<Location> operands, results;
};

// A collective is in flight from its start to the done of the same sequence that names the same `transfer`. Until
// then nothing may write to its operands or touch its results, which overlap no operand.
struct StartStep {
  const Instruction* instruction = nullptr;
  int transfer = 0;
  std::vector<Location> operands, results;
};

struct DoneStep {
  const Instruction* instruction = nullptr;
  int transfer = 0;
};

struct PartitionIdStep {
  Location result;
};

using Step =
    std::variant<std::unique_ptr<Launch>, Copy, LoopStep, BranchStep, HostStep, StartStep, DoneStep, PartitionIdStep>;

// `schedule/buffers.h` gives the order of the slots.
struct Sequence {
  std::vector<Step> steps;
  std::vector<std::shared_ptr<const CommandBuffer>> command_buffers;  // in the order of their steps
  std::vector<int> result_slots;
  int first_spare_slot = 0;
  Dims spare_bytes;
  std::vector<std::pair<int, int>> rotation;
  std::vector<Literal> constants;
  int transfer_count = 0;
  int64_t arena_bytes = 0;
  double seconds = 0;  // a rough estimate for one core

  int first_constant_slot() const { return first_spare_slot + static_cast<int>(spare_bytes.size()); }
  int slot_count() const { return first_constant_slot() + static_cast<int>(constants.size()); }
};

// Allocates the arena and runs the steps, in the given floating-point mode.
void execute(const Sequence& sequence, std::span<void* const> arguments, std::span<void* const> results,
             Subnormals subnormals, const RunOptions& options);

[[noreturn]] void throw_cancelled();

}  // namespace stretto
