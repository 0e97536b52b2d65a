// From fusions to launches.
#pragma once

#include "cpu/functions.h"
#include "cpu/routine_call.h"
#include "kernel/lower.h"
#include "passes/fuse.h"
#include "runtime/tunable.h"

namespace stretto::cpu {

// What all the launches of one program share.
struct Context {
  Machine machine;
  Functions& functions;
  const CodeTable& code;
  ThreadPool& pool;
  const FusionNotes& notes;
  Tuner* tuner = nullptr;
  Subnormals subnormals = Subnormals::kFlush;

  VectorTarget vector_target() const { return {machine.vector_bytes()}; }
  TileTarget tile_target() const { return {machine.threads, machine.l2_bytes}; }
};

// One stage to be: a nest or a routine.
struct Work {
  const Instruction* fusion = nullptr;
  std::unique_ptr<Nest> nest;
  std::optional<RoutineCall> routine;
  std::vector<int> values;  // by array
  Footprint footprint;
  std::vector<int> fusion_arrays;  // by array of the nest: its number in the kernel
};

// `values` names the kernel's arrays.
Work nest_work(const Instruction& fusion, std::unique_ptr<Nest> nest, const std::vector<int>& values,
               const Context& context);
Work routine_work(const Instruction& fusion, const std::vector<int>& values, const Context& context);

// A launch is made in two steps, as buffer assignment needs to know its scratch memory and it needs to know the
// buffers.
class LaunchBuilder {
 public:
  // `plan_tiles` must accept the stages. Of the values for which `stays_inside` holds, those that are worth it get room
  // for only one tile. Without a `panel`, the context's tuner gives the settings.
  LaunchBuilder(std::vector<Work*> stages, const std::function<bool(int value)>& stays_inside, const Context& context,
                KnobPanel* panel = nullptr);

  // Whether one made anew for that context would have the same settings.
  bool suits(const std::function<bool(int value)>& stays_inside, const Context& context) const;
  std::vector<int> private_values() const;
  int64_t scratch_bytes() const;

  // Takes the stages' nests. `locations` is by value.
  std::unique_ptr<TiledLaunch> build(const std::vector<Location>& locations, Location scratch);

 private:
  Knobs knobs_of(size_t stage) const;
  void place_private_values(const std::function<bool(int value)>& stays_inside);
  Argument argument(size_t stage, size_t array, const std::vector<Location>& locations) const;

  std::vector<Work*> stages_;
  const Context& context_;
  std::unique_ptr<KnobPanel> picked_;
  KnobPanel* panel_;
  TilePlan plan_;
  std::unique_ptr<TiledLaunch> launch_;
  std::map<int, int64_t> private_offsets_;
};

}  // namespace stretto::cpu
