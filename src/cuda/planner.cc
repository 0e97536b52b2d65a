#include "cuda/planner.h"

#include "base/log.h"
#include "base/small_array.h"
#include "cuda/codegen/address_lists.h"
#include "cuda/codegen/row_kernel.h"
#include "cuda/gpu_processor.h"
#include "cuda/libraries/library_calls.h"
#include "ir/instruction_kinds.h"
#include "ir/own_targets.h"
#include "passes/fuse_routines.h"
#include "runtime/plan_text.h"

namespace stretto::cuda {
namespace {

// Rough, since they only tell a brief program from a long one.
constexpr double kCopySeconds = 2e-6;
constexpr double kCopiedByteSeconds = 2e-12;

// The launches and the library call of one instruction, or the kernel that it shares with later ones.
class KernelStep final : public Launch {
 public:
  struct Parts {
    const Instruction& instruction;
    std::vector<Location> arrays;
    std::vector<std::string_view> kinds;
    Settings settings;
    std::vector<const Instruction*> followers;
  };

  KernelStep(Parts parts, const KernelSet& kernels, int plan)
      : parts_(std::move(parts)), kernels_(kernels), plan_(plan) {}

  void run(Slots slots, const RunOptions& options) const override {
    const size_t count = parts_.arrays.size();
    const SmallArray<std::byte*, 64> addresses(count);
    for (size_t i = 0; i < count; ++i) addresses[i] = address_of(parts_.arrays[i], slots);
    GpuProcessor::behind(options).queue(parts_.instruction, plan_, {addresses.data(), count}, parts_.kinds.empty());
  }

  std::string describe(const std::string& indent) const override {
    const auto& [instruction, arrays, kinds, settings, followers] = parts_;
    std::string text = fmt::format("{}{} {} on {}\n", indent, instruction.name, to_string(instruction.shape),
                                   stretto::to_string(arrays));
    for (const Instruction* follower : followers)
      text += fmt::format("{}  then, row by row, {} {}\n", indent, follower->name, to_string(follower->shape));
    if (!settings.empty()) text += fmt::format("{}  tuned to {}\n", indent, stretto::to_string(settings));
    for (const std::string& line : kernels_.describe(plan_)) text += fmt::format("{}  {}\n", indent, line);
    return text;
  }

  std::vector<std::string_view> kinds() const override { return parts_.kinds; }
  Command command() const override { return {.arguments = parts_.arrays}; }

 private:
  const Parts parts_;
  const KernelSet& kernels_;
  const int plan_;
};

void warn_of_host_step(const Instruction& instruction) {
  if (instruction.is(Opcode::kSend) || instruction.is(Opcode::kRecv))
    return warn("callbacks run on the host, so the GPU waits for them and for the copies of their arrays");
  const bool is_call = instruction.is(Opcode::kCustomCall);
  if (is_call && instruction.get<CustomCall>().target == kSink) return;
  const Instruction& operation = is_routine_fusion(instruction) ? routine_operation(instruction.body()) : instruction;
  warn("{} has no GPU kernel, so it runs on the host{} while the GPU waits", describe(operation),
       is_call ? "" : ", slowly,");
}

class LaunchPlanner final : public KernelPlanner {
 public:
  LaunchPlanner(TaskTree& tree, const Context& context) : tree_(tree), context_(context), parts_(tree.jobs.size()) {}

  bool lower(int task) override {
    const Instruction& instruction = *tree_.jobs[task].instruction;
    Part& part = parts_[task];
    part.untuned = plan_for(instruction, {});
    part.untuned ? note_overwrites(task) : warn_of_host_step(instruction);
    return part.untuned.has_value();
  }

  std::optional<int64_t> scratch_bytes_of(const Instruction& collective) const override {
    return context_.collectives.scratch_bytes(collective);
  }

  bool forms_group(const std::vector<int>& tasks) const override {
    const std::vector<RowStage> stages = row_stages(tasks);
    return !stages.empty() && can_share_rows(stages, context_.site.target);
  }

  void prepare(const std::vector<int>& group, const std::function<bool(int)>& /*stays_inside*/,
               Tuning tuning) override {
    if (group.size() > 1) return;
    const int task = group[0];
    const Instruction& instruction = *tree_.jobs[task].instruction;
    Part& part = parts_[task];
    part.tuned = {};
    if (tuning == Tuning::kTuned && instruction.is(Opcode::kFusion)) {
      const auto planner = [&](const Knobs& knobs) {
        return knobs.are_all_default() ? part.untuned : plan_for(instruction, knobs);
      };
      part.tuned = plan_tuned(instruction, planes_of(instruction), planner, context_.site);
    }
    note_overwrites(task);
    int64_t bytes = 0;
    for (int64_t temporary : part.chosen().temporary_bytes) bytes = add_bytes(bytes, room_for(temporary));
    if (part.scratch < 0 && !part.chosen().temporary_bytes.empty()) part.scratch = tree_.add_output(task, 0);
    if (part.scratch >= 0) tree_.graph.values[part.scratch].bytes = bytes;
  }

  void add_steps(const std::vector<int>& group, Sequence& sequence) override {
    if (group.size() > 1) return add_rows(group, sequence);
    const Job& job = tree_.jobs[group[0]];
    const Instruction& instruction = *job.instruction;
    Part& part = parts_[group[0]];
    FusionPlan& plan = part.chosen();
    const std::vector<Location>& locations = tree_.buffers.locations;
    KernelStep::Parts step{instruction, {}, {}, std::move(part.tuned.settings)};
    for (int value : joined(job.operands, job.results)) step.arrays.push_back(locations[value]);
    for (int64_t offset = 0; int64_t bytes : plan.temporary_bytes) {
      step.arrays.push_back({locations[part.scratch].slot, locations[part.scratch].offset + offset, bytes});
      offset += room_for(bytes);
    }
    if (plan.library_call) {
      step.kinds = plan.library_call->kinds;
    } else {
      step.kinds = instruction.is(Opcode::kFusion) ? kinds_of_fusions({&job.instruction, 1})
                                                   : std::vector<std::string_view>{"CUSTOM_CALL"};
    }
    sequence.seconds += context_.costs.kernel(instruction).seconds;
    const int number = context_.kernels.add(std::move(plan), instruction.name);
    sequence.steps.emplace_back(std::make_unique<KernelStep>(std::move(step), context_.kernels, number));
  }

 private:
  struct Part {
    std::optional<FusionPlan> untuned;
    TunedPlan tuned;
    int scratch = -1;                            // the value that holds the plan's temporaries
    mutable std::optional<SharedNest> row_nest;  // once it has been asked for

    FusionPlan& chosen() { return tuned.plan ? *tuned.plan : *untuned; }
  };

  static int64_t room_for(int64_t bytes) { return round_up(bytes, Block::kAlignment); }

  // Empty if one of the tasks can be no stage.
  std::vector<RowStage> row_stages(const std::vector<int>& tasks) const {
    std::vector<RowStage> stages;
    for (int task : tasks) {
      const Job& job = tree_.jobs[task];
      const Part& part = parts_[task];
      if (!part.untuned || context_.notes.limits.isolates(*job.instruction)) return {};
      if (!part.row_nest) part.row_nest = row_nest_of(*job.instruction, planes_of(*job.instruction), *part.untuned);
      const SharedNest& nest = *part.row_nest;
      if (nest == nullptr || (stages.empty() && !nest->reduction)) return {};
      stages.push_back({job.instruction, nest, joined(job.operands, job.results)});
    }
    return stages;
  }

  void add_rows(const std::vector<int>& group, Sequence& sequence) {
    const std::vector<RowStage> stages = row_stages(group);
    KernelStep::Parts step{*stages[0].fusion};
    std::vector<const Instruction*> fusions;
    for (const RowStage& stage : stages) {
      for (int value : stage.arrays) step.arrays.push_back(tree_.buffers.locations[value]);
      sequence.seconds += context_.costs.kernel(*fusions.emplace_back(stage.fusion)).seconds;
    }
    step.kinds = kinds_of_fusions(fusions);
    step.followers = {fusions.begin() + 1, fusions.end()};
    const int number = context_.kernels.add(plan_rows(stages, context_.site.target), stages[0].fusion->name);
    sequence.steps.emplace_back(std::make_unique<KernelStep>(std::move(step), context_.kernels, number));
  }

  Dims planes_of(const Instruction& fusion) const {
    const auto planes = context_.notes.planes.find(&fusion);
    return planes == context_.notes.planes.end() ? Dims{} : planes->second;
  }

  std::optional<FusionPlan> plan_for(const Instruction& instruction, const Knobs& knobs) const {
    const TuningSite& site = context_.site;
    if (is_routine_fusion(instruction) || instruction.is(Opcode::kCustomCall)) {
      if (std::optional<FusionPlan> call = plan_library_call(instruction, site.target, site.flags, knobs)) return call;
    }
    if (!instruction.is(Opcode::kFusion)) return std::nullopt;
    std::optional<FusionPlan> plan = plan_fusion(instruction, planes_of(instruction), site.target, knobs);
    if (plan) list_surplus_addresses(*plan, instruction.operands.size() + instruction.shape.result_count());
    return plan;
  }

  void note_overwrites(int task) {
    const Job& job = tree_.jobs[task];
    const FusionPlan& plan = parts_[task].chosen();
    std::vector<Overwrite>& overwrites = tree_.graph.tasks[task].overwrites;
    if (job.instruction->is(Opcode::kCustomCall)) {
      // A library's call makes its own copy of an aliased operand that must survive.
      for (Overwrite& overwrite : overwrites) overwrite.required = false;
      return;
    }
    overwrites.clear();
    for (size_t i = 0; i < plan.updated_operands; ++i) overwrites.push_back({job.operands[i], job.results[i], true});
    for (const auto& [input, output] : plan.overwritable)
      overwrites.push_back({job.operands[input], job.results[output - job.operands.size()]});
  }

  TaskTree& tree_;
  const Context& context_;
  std::vector<Part> parts_;  // by task
};

}  // namespace

PlanningTarget planning_target(const Context& context) {
  return {[&context](TaskTree& tree) { return std::make_unique<LaunchPlanner>(tree, context); },
          context.notes,
          context.costs,
          context.site.tuner != nullptr,
          kCopySeconds,
          kCopiedByteSeconds};
}

}  // namespace stretto::cuda
