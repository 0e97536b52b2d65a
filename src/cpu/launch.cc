#include "cpu/launch.h"

#include "base/error.h"
#include "base/small_array.h"
#include "runtime/plan_text.h"
#include "runtime/trace.h"

namespace stretto::cpu {
namespace {

template <typename Body>
void observed(StepObserver* observer, const Instruction& instruction, const Body& body) {
  const int64_t start = observer != nullptr ? trace_clock_ns() : 0;
  body();
  if (observer != nullptr) observer->step_ran(instruction, start, trace_clock_ns());
}

}  // namespace

void TiledLaunch::run(Slots slots, const RunOptions& options) const {
  std::byte* memory = scratch.slot < 0 ? nullptr : address_of(scratch, slots);
  if (tiles.extents.empty()) return run_tile(0, slots, memory, options.observer);
  pool->parallel_for(tiles.count(), [&](int64_t number, int worker) {
    run_tile(number, slots, memory + worker * worker_bytes, options.observer);
  });
}

void TiledLaunch::run_tile(int64_t number, Slots slots, std::byte* worker_scratch, StepObserver* observer) const {
  std::array<int64_t, kMostAxes + 1> tile;
  const size_t axes = tiles.extents.size();
  bool is_last_range = false;
  if (axes > 0) {
    const int64_t range = number % tiles.ranges();
    is_last_range = range == tiles.ranges() - 1;
    tile[axes - 1] = range * tiles.step;
    tile[axes] = is_last_range ? tiles.extents.back() : tile[axes - 1] + tiles.step;
    number /= tiles.ranges();
    for (size_t axis = axes - 1; axis-- > 0; number /= tiles.extents[axis]) tile[axis] = number % tiles.extents[axis];
  }
  for (const Stage& stage : stages) {
    const SmallArray<void*, 64> arrays(stage.arguments.size());
    for (size_t i = 0; i < stage.arguments.size(); ++i) {
      const auto& [location, shifts, first_byte, is_written] = stage.arguments[i];
      std::byte* address = (location.slot < 0 ? worker_scratch : slots[location.slot]) + location.offset + first_byte;
      for (size_t axis = 0; axis < shifts.size(); ++axis) address += tile[axis] * shifts[axis];
      arrays[i] = address;
    }
    observed(observer, *stage.fusion, [&] {
      if (stage.function >= 0)
        return reinterpret_cast<NestFunction>((*code)[stage.function])(arrays.data(), tile.data());
      (is_last_range && stage.last_routine ? stage.last_routine : stage.routine)
          ->run(arrays.data(), worker_scratch, *pool);
    });
  }
}

void CompiledLoop::run(Slots slots, const RunOptions& options) const {
  static const std::atomic<bool> kNever = false;
  const std::atomic<bool>* cancelled = options.cancelled != nullptr ? options.cancelled : &kNever;
  const SmallArray<std::byte*, 64> arrays(loop.state.size() + 1);
  for (size_t i = 0; i < loop.state.size(); ++i) arrays[i] = address_of(loop.state[i], slots);
  arrays[loop.state.size()] = address_of(loop.arena, slots);
  observed(options.observer, *instruction, [&] {
    if (reinterpret_cast<LoopFunction>((*code)[function])(arrays.data(), constants.data(), cancelled))
      throw_cancelled();
  });
}

std::string TiledLaunch::describe(const std::string& indent) const {
  std::string text = settings.empty() ? "" : fmt::format("{}tuned to {}\n", indent, to_string(settings));
  std::string inner = indent;
  if (!tiles.extents.empty()) {
    std::string extents;
    for (int64_t extent : tiles.extents) extents += fmt::format("{}{}", extents.empty() ? "" : "x", extent);
    text += fmt::format("{}{} tiles of {} in {}\n", indent, tiles.count(), tiles.step, extents);
    inner += "  ";
  }
  for (const Stage& stage : stages) {
    std::vector<Location> locations;
    for (const Argument& argument : stage.arguments) locations.push_back(argument.location);
    text += fmt::format("{}{} {} by {} on {}\n", inner, stage.fusion->name, to_string(stage.fusion->shape),
                        stage.routine ? "the library" : "f" + std::to_string(stage.function), to_string(locations));
  }
  return text;
}

std::string CompiledLoop::describe(const std::string& indent) const {
  return fmt::format("{}compiled whole as f{}\n{}", indent, function, to_string(loop, indent + "  "));
}

}  // namespace stretto::cpu
