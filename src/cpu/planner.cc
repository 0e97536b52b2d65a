#include "cpu/planner.h"

#include "base/error.h"
#include "runtime/command_buffer.h"
#include "runtime/memory.h"

namespace stretto::cpu {
namespace {

constexpr double kStepSeconds = 10e-9;
constexpr double kCopiedByteSeconds = 0.05e-9;

class LaunchPlanner final : public KernelPlanner {
 public:
  LaunchPlanner(TaskTree& tree, const Context& context)
      : tree_(tree), tuned_(context), untuned_(context), parts_(tree.jobs.size()) {
    untuned_.tuner = nullptr;
  }

  bool lower(int task) override {
    const Instruction& instruction = *tree_.jobs[task].instruction;
    if (is_host_call(instruction)) return false;
    if (!instruction.is(Opcode::kFusion)) {
      // Its size alone may be why it has no routine.
      for (const Instruction* operand : instruction.operands) check_capacity(operand->shape.bytes());
      fail(ErrorCode::kUnimplemented, "{} on {} is not supported", describe(instruction), to_string(instruction.shape));
    }
    lower_kernels(task);
    return true;
  }

  bool forms_group(const std::vector<int>& tasks) const override {
    std::vector<const Footprint*> footprints;
    for (int task : tasks) {
      if (!parts_[task].shares_tiles) return false;
      footprints.push_back(&parts_[task].works[0].footprint);
    }
    return plan_tiles(footprints, untuned_.tile_target()).has_value();
  }

  void prepare(const std::vector<int>& group, const std::function<bool(int)>& stays_inside, Tuning tuning) override {
    const Context& context = tuning == Tuning::kTuned ? tuned_ : untuned_;
    Part& first = parts_[group[0]];
    const auto suits = [&](const LaunchBuilder& launch) { return launch.suits(stays_inside, context); };
    if (!first.launches.empty() && std::ranges::all_of(first.launches, suits)) return;
    std::vector<TaskValue>& values = tree_.graph.values;
    const auto mark_private_values = [&](TaskValue::Kind kind) {
      for (const LaunchBuilder& launch : first.launches) {
        for (int value : launch.private_values()) values[value].kind = kind;
      }
    };
    mark_private_values(TaskValue::Kind::kTemporary);
    first.launches.clear();
    if (group.size() > 1 && first.shares_tiles) {
      std::vector<Work*> stages;
      for (int task : group) stages.push_back(parts_[task].works.data());
      first.launches.emplace_back(stages, stays_inside, context);
    } else {
      for (Work& work : first.works) first.launches.emplace_back(std::vector{&work}, stays_inside, context);
    }
    mark_private_values(TaskValue::Kind::kPrivate);
    int64_t scratch_bytes = 0;
    for (const LaunchBuilder& launch : first.launches) scratch_bytes = std::max(scratch_bytes, launch.scratch_bytes());
    if (first.scratch < 0 && scratch_bytes > 0) first.scratch = tree_.add_output(group[0], 0);
    if (first.scratch >= 0) values[first.scratch].bytes = scratch_bytes;
  }

  void add_steps(const std::vector<int>& group, Sequence& sequence) override {
    std::vector<const Instruction*> fusions;
    for (int task : group) {
      fusions.push_back(tree_.jobs[task].instruction);
      for (const Work& work : parts_[task].works) sequence.seconds += kStepSeconds + work.footprint.seconds();
    }
    const std::vector<std::string_view> kinds = kinds_of_fusions(fusions);  // once, as one may have many launches
    Part& first = parts_[group[0]];
    const std::vector<Location>& locations = tree_.buffers.locations;
    const Location scratch = first.scratch < 0 ? Location{} : locations[first.scratch];
    for (LaunchBuilder& builder : first.launches) {
      std::unique_ptr<TiledLaunch> launch = builder.build(locations, scratch);
      launch->fusion_kinds = kinds;
      sequence.steps.emplace_back(std::move(launch));
    }
  }

  Step finish_loop(const Instruction& instruction, LoopStep loop) override {
    if (!untuned_.functions.should_compile_whole(loop)) return loop;
    auto compiled = std::make_unique<CompiledLoop>();
    compiled->instruction = &instruction;
    compiled->loop = std::move(loop);
    compiled->code = &untuned_.code;
    compiled->function = untuned_.functions.add_loop(*compiled);
    return compiled;
  }

 private:
  // What the CPU holds for a fusion.
  struct Part {
    std::vector<Work> works;
    bool shares_tiles = false;
    std::vector<LaunchBuilder> launches;  // of the group that it leads
    int scratch = -1;                     // the value that they work in
  };

  void lower_kernels(int task) {
    const Job& job = tree_.jobs[task];
    const Instruction& fusion = *job.instruction;
    Part& part = parts_[task];
    std::vector<int> values = joined(job.operands, job.results);
    if (fusion.get<Fusion>().kind == Fusion::Kind::kRoutine) {
      part.works.push_back(routine_work(fusion, values, untuned_));
      part.shares_tiles = true;
    } else {
      const auto planes = untuned_.notes.planes.find(&fusion);
      Kernel kernel = lower_fusion(fusion, planes == untuned_.notes.planes.end() ? Dims{} : planes->second,
                                   untuned_.machine.threads);
      for (int64_t bytes : kernel.temporary_bytes) values.push_back(tree_.add_output(task, bytes));
      part.shares_tiles = kernel.nests.size() == 1 && kernel.updated_operands == 0;
      tree_.graph.tasks[task].overwrites = overwrites_of(kernel, job, part.shares_tiles);
      for (std::unique_ptr<Nest>& nest : kernel.nests)
        part.works.push_back(nest_work(fusion, std::move(nest), values, untuned_));
    }
    part.shares_tiles &= !untuned_.notes.limits.isolates(fusion);
  }

  std::vector<Overwrite> overwrites_of(const Kernel& kernel, const Job& job, bool is_one_nest) const {
    std::vector<Overwrite> overwrites;
    for (size_t i = 0; i < kernel.updated_operands; ++i) overwrites.push_back({job.operands[i], job.results[i], true});
    if (!is_one_nest) return overwrites;
    for (const auto& [input, output] : overwritable_arrays(*kernel.nests[0])) {
      const Overwrite overwrite{job.operands[input], job.results[output - job.operands.size()]};
      if (tree_.graph.values[overwrite.input].bytes == tree_.graph.values[overwrite.output].bytes)
        overwrites.push_back(overwrite);
    }
    return overwrites;
  }

  TaskTree& tree_;
  const Context& tuned_;
  Context untuned_;
  std::vector<Part> parts_;  // by task
};

}  // namespace

PlanningTarget planning_target(const Context& context, const CostModel& costs) {
  return {[&context](TaskTree& tree) { return std::make_unique<LaunchPlanner>(tree, context); },
          context.notes,
          costs,
          context.tuner != nullptr,
          kStepSeconds,
          kCopiedByteSeconds};
}

}  // namespace stretto::cpu
