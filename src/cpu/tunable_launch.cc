#include "cpu/tunable_launch.h"

#include "base/error.h"
#include "cpu/local_cluster.h"
#include "cpu/rig.h"
#include "ir/hlo_printer.h"

namespace stretto::cpu {
namespace {

// Of what passes between the nests of one fusion.
Shape temporary_shape(const Nest& nest, int array) {
  Shape shape{ElementType::kU8, {0}};
  for (const Access& access : accesses_of(nest)) {
    if (access.array != array) continue;
    int64_t count = nest.range_of(*access.index).high + 1;
    if (is_float(access.type)) {
      shape.type = access.type == ScalarType::kF32 ? ElementType::kF32 : ElementType::kF64;
    } else if (access.type == ScalarType::kBool) {
      shape.type = ElementType::kPred;
    } else {
      count *= byte_width(access.type);
    }
    shape.dims[0] = std::max(shape.dims[0], count);
  }
  return shape;
}

Shape shape_of(const Work& work, size_t array) {
  const Instruction& fusion = *work.fusion;
  const int64_t operands = std::ssize(fusion.operands);
  const int64_t number = work.nest ? work.fusion_arrays[array] : static_cast<int64_t>(array);
  if (number < operands) return fusion.operands[number]->shape;
  if (number < operands + fusion.shape.result_count()) return fusion.shape.result(number - operands);
  return temporary_shape(*work.nest, static_cast<int>(array));
}

Work copy_of(const Work& work) {
  Work copy{.fusion = work.fusion, .routine = work.routine, .values = work.values, .footprint = work.footprint};
  if (work.nest) copy.nest = std::make_unique<Nest>(*work.nest);
  return copy;
}

}  // namespace

std::string tuning_device(const Machine& machine) {
  return fmt::format("CPU: {}, Threads: {}, L1 cache: {} KB, L2 cache: {} KB", machine_type(machine), machine.threads,
                     machine.l1_bytes >> 10, machine.l2_bytes >> 10);
}

TunableLaunch::TunableLaunch(const std::vector<Work*>& stages, const std::function<bool(int)>& stays_inside,
                             const Context& context)
    : stages_(stages), context_(context) {
  for (const Work* work : stages) {
    for (size_t array = 0; array < work->values.size(); ++array) {
      if (slot_of(work->values[array]) == std::ssize(arrays_))
        arrays_.push_back({work->values[array], shape_of(*work, array)});
    }
    for (const Footprint::Touch& touch : work->footprint.touches) {
      if (!touch.writes) continue;
      Array& array = arrays_[slot_of(touch.value)];
      array.is_written = true;
      array.is_output = stages.size() == 1 || !stays_inside(touch.value);
    }
  }
}

int64_t TunableLaunch::slot_of(int value) const {
  return std::ranges::find(arrays_, value, &Array::value) - arrays_.begin();
}

// Even a small contraction has ways to run that differ severalfold, and trying one generates no code.
bool TunableLaunch::is_heavy() const {
  if (std::ranges::any_of(stages_, [](const Work* work) { return work->routine && work->routine->contracts(); }))
    return true;
  double seconds = 0;
  for (const Work* work : stages_) seconds += work->footprint.seconds();
  return (stages_.size() > 1 || stages_[0]->nest) && seconds >= kLeastThreadedSeconds;
}

const Instruction& TunableLaunch::instruction() const {
  return *std::ranges::max(stages_, {}, [](const Work* work) {
            return std::pair(work->routine && work->routine->contracts(), work->footprint.seconds());
          })->fusion;
}

std::string TunableLaunch::device() const { return tuning_device(context_.machine); }

// A fusion's text does not say which of its nests this is, how its arrays are laid out, or where they go.
std::string TunableLaunch::text() const {
  std::string text;
  for (size_t stage = 0; stage < stages_.size(); ++stage) {
    const Work& work = *stages_[stage];
    text += fmt::format("// stage {} on", stage);
    for (int value : work.values)
      text += fmt::format(" {}{}", arrays_[slot_of(value)].is_output ? "out" : "a", slot_of(value));
    if (work.nest) {
      text += ", loops";
      for (const Variable& variable : work.nest->variables) text += fmt::format(" {}", variable.extent);
    }
    if (const auto planes = context_.notes.planes.find(work.fusion); planes != context_.notes.planes.end()) {
      text += ", planes";
      for (int64_t count : planes->second) text += fmt::format(" {}", count);
    }
    text += "\n" + print_hlo(work.fusion->body(), {.metadata = false, .names = false});
  }
  return text;
}

TunableLaunch::Standalone TunableLaunch::standalone(KnobPanel& panel, Functions& functions,
                                                    const CodeTable& code) const {
  std::vector<Work> copies;
  std::vector<Work*> stages;
  copies.reserve(stages_.size());
  for (const Work* work : stages_) stages.push_back(&copies.emplace_back(copy_of(*work)));
  std::vector<Location> locations(std::ranges::max(arrays_, {}, &Array::value).value + 1);
  for (int slot = 0; slot < arrays_.size(); ++slot)
    locations[arrays_[slot].value] = {slot, 0, arrays_[slot].shape.bytes()};

  const Context context{context_.machine, functions, code, context_.pool, context_.notes};
  LaunchBuilder builder(stages, [&](int value) { return !arrays_[slot_of(value)].is_output; }, context, &panel);
  Standalone alone{nullptr, builder.scratch_bytes(), builder.private_values()};
  alone.launch = builder.build(locations, {static_cast<int>(arrays_.size())});
  return alone;
}

void TunableLaunch::plan(KnobPanel& panel) const {
  Functions functions;
  standalone(panel, functions, {});
}

std::unique_ptr<Rig> TunableLaunch::rig(const std::function<Literal(const Shape&)>& contents) const {
  return make_rig(*this, contents);
}

}  // namespace stretto::cpu
