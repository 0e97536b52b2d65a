#include "cpu/launch_builder.h"

#include "cpu/tunable_launch.h"
#include "schedule/arena.h"

namespace stretto::cpu {
namespace {

constexpr int64_t kLineBytes = 64;

bool writes_over_input(const Footprint& footprint, const std::vector<Location>& locations) {
  for (const Footprint::Touch& store : footprint.touches) {
    const Location& target = locations[store.value];
    if (!store.writes || target.slot < 0) continue;
    for (const Footprint::Touch& load : footprint.touches) {
      const Location& source = locations[load.value];
      if (!load.writes && source.slot == target.slot && source.offset == target.offset) return true;
    }
  }
  return false;
}

}  // namespace

Work nest_work(const Instruction& fusion, std::unique_ptr<Nest> nest, const std::vector<int>& values,
               const Context& context) {
  Work work{.fusion = &fusion, .nest = std::move(nest)};
  work.fusion_arrays = renumber_arrays(*work.nest);
  for (int array : work.fusion_arrays) work.values.push_back(values[array]);
  work.footprint = footprint_of(*work.nest, work.values, context.vector_target());
  return work;
}

Work routine_work(const Instruction& fusion, const std::vector<int>& values, const Context& context) {
  Work work{.fusion = &fusion, .routine = RoutineCall(fusion), .values = values};
  work.footprint = work.routine->footprint(values, context.machine);
  return work;
}

LaunchBuilder::LaunchBuilder(std::vector<Work*> stages, const std::function<bool(int)>& stays_inside,
                             const Context& context, KnobPanel* panel)
    : stages_(std::move(stages)),
      context_(context),
      panel_(panel),
      plan_{{}, {{}}},
      launch_(std::make_unique<TiledLaunch>()) {
  Work& first = *stages_[0];
  if (stages_.size() == 1 && first.nest && first.footprint.seconds() >= kLeastThreadedSeconds) {
    merge_variables(*first.nest, {});
    first.footprint = footprint_of(*first.nest, first.values, context.vector_target());
  }
  if (panel == nullptr && context.tuner != nullptr) {
    launch_->settings = context.tuner->pick(TunableLaunch(stages_, stays_inside, context));
    if (!launch_->settings.empty()) picked_ = std::make_unique<KnobPanel>(KnobPanel{launch_->settings});
    panel_ = picked_.get();
  }
  // A routine that is alone shares out its work itself.
  if (stages_.size() > 1 || first.nest) {
    std::vector<const Footprint*> footprints;
    for (const Work* work : stages_) footprints.push_back(&work->footprint);
    plan_ = plan_tiles(footprints, context.tile_target()).value();
    if (panel_ != nullptr) plan_ = adjust_tiles(footprints, plan_, context.tile_target(), Knobs(panel_));
  }

  const Tiles& tiles = launch_->tiles = plan_.tiles;
  launch_->code = &context.code;
  launch_->pool = &context.pool;
  for (size_t i = 0; i < stages_.size(); ++i) {
    Stage& stage = launch_->stages.emplace_back(Stage{.fusion = stages_[i]->fusion});
    launch_->seconds += stages_[i]->footprint.seconds();
    const std::optional<RoutineCall>& call = stages_[i]->routine;
    if (!call) continue;
    const auto plan_routine = [&](int64_t length) {
      std::unique_ptr<Routine> routine = call->plan(plan_.axes[i], length, context.machine, knobs_of(i));
      launch_->worker_bytes = std::max(launch_->worker_bytes, round_up(routine->scratch_bytes(), kLineBytes));
      return routine;
    };
    stage.routine = plan_routine(tiles.step);
    if (!tiles.extents.empty() && tiles.last_step() != tiles.step) stage.last_routine = plan_routine(tiles.last_step());
  }
  if (stages_.size() > 1) place_private_values(stays_inside);
}

bool LaunchBuilder::suits(const std::function<bool(int)>& stays_inside, const Context& context) const {
  if (context.tuner == nullptr) return launch_->settings.empty();
  return launch_->settings == context.tuner->pick(TunableLaunch(stages_, stays_inside, context));
}

Knobs LaunchBuilder::knobs_of(size_t stage) const {
  if (panel_ == nullptr || stages_.size() == 1) return Knobs(panel_);
  double seconds = 0;
  for (const Work* work : stages_) seconds += work->footprint.seconds();
  return Knobs(panel_, static_cast<int>(stage), stages_[stage]->footprint.seconds() / seconds);
}

void LaunchBuilder::place_private_values(const std::function<bool(int)>& stays_inside) {
  std::map<int, Lifetime> lifetimes;
  for (int i = 0; i < stages_.size(); ++i) {
    for (const Footprint::Touch& touch : stages_[i]->footprint.touches) {
      if (lifetimes.contains(touch.value)) {
        lifetimes[touch.value].last = i;
      } else if (touch.writes && stays_inside(touch.value)) {
        // One more scalar, for the other half of a complex number.
        const int64_t bytes = tile_span(touch, plan_.tiles, plan_.axes[i]) + touch.scalar_bytes;
        if (bytes * context_.machine.threads < tile_span(touch, {}, {})) lifetimes[touch.value] = {bytes, i, i};
      }
    }
  }
  std::vector<Lifetime> list;
  for (const auto& [value, lifetime] : lifetimes) list.push_back(lifetime);
  const ArenaLayout layout = lay_out_arena(list);
  for (const auto& [value, lifetime] : lifetimes) {
    const int64_t offset = layout.offsets[private_offsets_.size()];
    private_offsets_[value] = launch_->worker_bytes + offset;
  }
  launch_->worker_bytes += layout.bytes;
}

std::vector<int> LaunchBuilder::private_values() const {
  std::vector<int> values;
  for (const auto& [value, offset] : private_offsets_) values.push_back(value);
  return values;
}

int64_t LaunchBuilder::scratch_bytes() const {
  return launch_->worker_bytes * (plan_.tiles.extents.empty() ? 1 : context_.machine.threads);
}

// A nest indexes whole arrays and a routine only its tile, while a private value holds only the tile. So an address
// moves forwards with the tile for a routine's ordinary array, and backwards for a nest's private one.
Argument LaunchBuilder::argument(size_t stage, size_t array, const std::vector<Location>& locations) const {
  const Work& work = *stages_[stage];
  const int value = work.values[array];
  const auto room = private_offsets_.find(value);
  const bool is_private = room != private_offsets_.end();
  Argument argument{is_private ? Location{.offset = room->second} : locations[value]};
  argument.is_written = std::ranges::any_of(
      work.footprint.touches, [&](const Footprint::Touch& touch) { return touch.writes && touch.value == value; });
  if (work.routine) argument.first_byte = work.routine->first_byte(array);
  if (is_private == work.routine.has_value()) return argument;
  const std::vector<Footprint::Touch>& touches = work.footprint.touches;
  const Footprint::Touch& touch =
      work.routine ? touches[array] : *std::ranges::find(touches, value, &Footprint::Touch::value);
  for (int axis : plan_.axes[stage]) argument.shifts.push_back(touch.stride_along(axis) * (is_private ? -1 : 1));
  return argument;
}

std::unique_ptr<TiledLaunch> LaunchBuilder::build(const std::vector<Location>& locations, Location scratch) {
  launch_->scratch = scratch;
  for (size_t i = 0; i < stages_.size(); ++i) {
    Work& work = *stages_[i];
    Stage& stage = launch_->stages[i];
    for (size_t array = 0; array < work.values.size(); ++array)
      stage.arguments.push_back(argument(i, array, locations));
    if (!work.nest) continue;
    const Dims first_bytes = rebase_arrays(*work.nest);
    for (size_t array = 0; array < first_bytes.size(); ++array) stage.arguments[array].first_byte = first_bytes[array];
    std::vector<int> axes;
    for (int dimension : plan_.axes[i]) axes.push_back(work.footprint.dimensions[dimension].variable);
    const bool in_place = writes_over_input(work.footprint, locations);
    LoopPlan loops = plan_loops(*work.nest, plan_.tiles, axes, in_place, context_.vector_target(), knobs_of(i));
    stage.function = context_.functions.add_nest(std::move(work.nest), std::move(loops));
  }
  return std::move(launch_);
}

}  // namespace stretto::cpu
