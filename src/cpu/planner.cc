#include "cpu/planner.h"

#include <limits>

#include "base/error.h"
#include "schedule/grouping.h"
#include "schedule/memory_report.h"
#include "schedule/pricing.h"
#include "schedule/write_back.h"

namespace stretto::cpu {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kStepSeconds = 10e-9;

// The CPU's side of one computation's tasks. Constructing it lowers the fusions and groups them, and
// `prepare_launches` gives the groups their memory. Once the tree is scheduled, `build` makes the steps.
class Planner {
 public:
  Planner(TaskTree& tree, const Context& context)
      : tree_(tree), context_(context), parts_(tree.jobs.size()), sequence_(std::make_unique<Sequence>()) {
    for (int task = 0; task < parts_.size(); ++task) prepare(task);
    group_tasks(tree_, [&](const std::vector<int>& tasks) { return share_tiles(tasks); });
  }

  // It may be called again, with the groups in another order or another tuner. `context` must outlive `build`.
  void prepare_launches(const Context& context) {
    const TaskOrder& order = tree_.order;
    std::vector<size_t> last_read(tree_.graph.values.size());
    for (size_t time = 0; time < order.size(); ++time) {
      for (int task : order[time]) {
        for (int value : tree_.graph.tasks[task].reads) last_read[value] = time;
      }
    }
    for (const TaskResult& result : tree_.graph.results) last_read[result.value] = order.size();
    for (size_t time = 0; time < order.size(); ++time) {
      prepare_group(order[time], [&](int value) { return last_read[value] <= time; }, context);
      for (const auto& body : parts_[order[time][0]].bodies) body->prepare_launches(context);
    }
  }

  std::unique_ptr<Sequence> build() {
    BufferPlan& buffers = tree_.buffers;
    for (size_t value = 0; value < tree_.makers.size(); ++value) {
      if (tree_.graph.values[value].kind != TaskValue::Kind::kConstant) continue;
      const Instruction& constant = *tree_.makers[value];
      sequence_->constants.push_back(constant.is(Opcode::kConstant) ? constant.literal() : Literal());
    }
    for (size_t time = 0; time < tree_.order.size(); ++time) {
      add_copies(buffers.copies_before[time]);
      add_group(tree_.order[time]);
    }
    add_copies(buffers.final_copies);
    sequence_->result_slots = buffers.result_slots;
    sequence_->first_spare_slot = buffers.first_spare_slot;
    sequence_->spare_bytes = buffers.spare_bytes;
    sequence_->rotation = buffers.rotation;
    sequence_->arena_bytes = buffers.arena_bytes;
    return std::move(sequence_);
  }

 private:
  // What the CPU holds for a task.
  struct Part {
    std::vector<Work> works;  // of a fusion
    bool shares_tiles = false;
    std::vector<LaunchBuilder> launches;  // of the group that it leads
    int scratch = -1;                     // the value that they work in
    std::vector<std::unique_ptr<Planner>> bodies;
    int transfer = -1;
  };

  void prepare(int task) {
    const Job& job = tree_.jobs[task];
    const Instruction& instruction = *job.instruction;
    for (const auto& body : job.bodies) parts_[task].bodies.push_back(std::make_unique<Planner>(*body, context_));
    if (job.kind == Job::Kind::kStart) parts_[task].transfer = parts_[task + 1].transfer = sequence_->transfer_count++;
    if (job.kind != Job::Kind::kKernel) return;
    switch (instruction.opcode) {
      case Opcode::kFusion:
        return prepare_fusion(task);
      case Opcode::kCustomCall:
      case Opcode::kRecv:
      case Opcode::kSend:
        sequence_->seconds = kUnbounded;
        return;
      case Opcode::kPartitionId:
        return;
      default:
        fail(ErrorCode::kUnimplemented, "{} on {} is not supported", describe(instruction),
             to_string(instruction.shape));
    }
  }

  void prepare_fusion(int task) {
    const Job& job = tree_.jobs[task];
    const Instruction& fusion = *job.instruction;
    Part& part = parts_[task];
    std::vector<int> values = joined(job.operands, job.results);
    if (fusion.get<Fusion>().kind == Fusion::Kind::kRoutine) {
      part.works.push_back(routine_work(fusion, values, context_));
      part.shares_tiles = true;
    } else {
      const auto planes = context_.notes.planes.find(&fusion);
      Kernel kernel = lower_fusion(fusion, planes == context_.notes.planes.end() ? Dims{} : planes->second,
                                   context_.machine.threads);
      for (int64_t bytes : kernel.temporary_bytes) values.push_back(tree_.add_output(task, bytes));
      part.shares_tiles = kernel.nests.size() == 1 && kernel.updated_operands == 0;
      tree_.graph.tasks[task].overwrites = overwrites_of(kernel, job, part.shares_tiles);
      for (std::unique_ptr<Nest>& nest : kernel.nests)
        part.works.push_back(nest_work(fusion, std::move(nest), values, context_));
    }
    part.shares_tiles &= !context_.notes.limits.isolates(fusion);
    for (const Work& work : part.works) sequence_->seconds += kStepSeconds + work.footprint.seconds();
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

  bool share_tiles(const std::vector<int>& tasks) const {
    std::vector<const Footprint*> footprints;
    for (int task : tasks) {
      if (!parts_[task].shares_tiles) return false;
      footprints.push_back(&parts_[task].works[0].footprint);
    }
    return plan_tiles(footprints, context_.tile_target()).has_value();
  }

  void prepare_group(const std::vector<int>& group, const std::function<bool(int)>& stays_inside,
                     const Context& context) {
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

  void add_copies(const std::vector<Copy>& copies) {
    constexpr double kByteSeconds = 0.05e-9;
    for (const Copy& copy : copies) {
      sequence_->seconds += kStepSeconds + static_cast<double>(copy.from.bytes) * kByteSeconds;
      sequence_->steps.emplace_back(copy);
    }
  }

  void add_group(const std::vector<int>& group) {
    if (!tree_.jobs[group[0]].instruction->is(Opcode::kFusion)) {
      for (int task : group) sequence_->steps.push_back(step_of(tree_.jobs[task], parts_[task]));
      return;
    }
    Part& first = parts_[group[0]];
    const Location scratch = first.scratch < 0 ? Location{} : location_of(first.scratch);
    for (LaunchBuilder& launch : first.launches)
      sequence_->steps.emplace_back(launch.build(tree_.buffers.locations, scratch));
  }

  Location location_of(int value) const { return tree_.buffers.locations[value]; }

  std::vector<Location> locate(std::span<const int> values) const {
    std::vector<Location> places;
    for (int value : values) places.push_back(location_of(value));
    return places;
  }

  Step step_of(const Job& job, Part& part) {
    if (job.kind == Job::Kind::kStart)
      return StartStep{job.instruction, part.transfer, locate(job.operands), locate(job.results)};
    if (job.kind == Job::Kind::kDone) return DoneStep{job.instruction, part.transfer};
    if (job.instruction->is(Opcode::kWhile)) return loop_step(job, part);
    if (job.instruction->is(Opcode::kConditional)) return branch_step(job, part);
    if (job.instruction->is(Opcode::kPartitionId)) return PartitionIdStep{location_of(job.results[0])};
    return host_step(job);
  }

  Step loop_step(const Job& job, Part& part) {
    LoopStep loop{.trip_count = job.trip_count, .state = locate(job.results)};
    if (!job.trip_count) loop.condition = part.bodies[1]->build();
    loop.body = part.bodies[0]->build();
    for (size_t i = 0; i < job.operands.size(); ++i) loop.changes.push_back(job.results[i] != job.operands[i]);
    ControlScratch scratch = lay_out_scratch(job, location_of(job.scratch));
    loop.arena = scratch.arena;
    loop.verdict = scratch.verdict;
    loop.spares = std::move(scratch.spares);
    sequence_->seconds += job.trip_count ? static_cast<double>(*job.trip_count + 1) * loop.body->seconds : kUnbounded;
    if (!context_.functions.should_compile_whole(loop)) return loop;

    auto compiled = std::make_unique<CompiledLoop>();
    compiled->instruction = job.instruction;
    compiled->loop = std::move(loop);
    compiled->code = &context_.code;
    compiled->function = context_.functions.add_loop(*compiled);
    return compiled;
  }

  BranchStep branch_step(const Job& job, Part& part) {
    BranchStep step{.index = location_of(job.operands[0]),
                    .arguments = locate(std::span(job.operands).subspan(1)),
                    .results = locate(job.results),
                    .arena = lay_out_scratch(job, location_of(job.scratch)).arena};
    double seconds = 0;
    for (const auto& body : part.bodies)
      seconds = std::max(seconds, step.branches.emplace_back(body->build())->seconds);
    sequence_->seconds += seconds;
    return step;
  }

  // An aliased operand that must survive has been copied to the result, and the handler may write through either.
  HostStep host_step(const Job& job) const {
    HostStep step{job.instruction, locate(job.operands), locate(job.results)};
    const auto* call = std::get_if<CustomCall>(&job.instruction->attributes);
    for (size_t i = 0; call != nullptr && i < call->aliased_operands.size(); ++i) {
      if (call->aliased_operands[i] >= 0) step.operands[call->aliased_operands[i]] = step.results[i];
    }
    return step;
  }

  TaskTree& tree_;
  const Context& context_;
  std::vector<Part> parts_;  // by task
  std::unique_ptr<Sequence> sequence_;
};

}  // namespace

Plan plan(Computation& computation, const Dims& donated_parameters, std::string_view name, const Context& context,
          const CostModel& model, const Flags& flags) {
  const auto trip_count = [&](const Instruction& loop) -> std::optional<int64_t> {
    const auto known = context.notes.trip_counts.find(&loop.body(1));
    return known == context.notes.trip_counts.end() ? std::nullopt : std::optional(known->second);
  };
  const std::unique_ptr<TaskTree> tree = build_tasks(computation, donated_parameters, trip_count);
  if (tree->has_collectives) price_tasks(*tree, model, flags, kAssumedTrips);
  // Collectives are scheduled for untuned kernels, since processes may tune differently and must agree on their order.
  // Any other program is planned once, unless its tuned kernels do not fit.
  Context untuned = context;
  untuned.tuner = nullptr;
  Planner planner(*tree, untuned);
  planner.prepare_launches(tree->has_collectives ? untuned : context);
  ScheduleLog log = order_for_memory(*tree, flags, device_capacity(model, flags));
  if (!tree->has_collectives && context.tuner != nullptr && peak_bytes(*tree) > log.capacity_bytes) {
    planner.prepare_launches(untuned);
    log = order_for_memory(*tree, flags, log.capacity_bytes);
  }
  order_for_overlap(*tree, flags, Effort::kFull, log);
  check_fits(*tree, log, flags, name);
  if (tree->has_collectives && context.tuner != nullptr) {
    for (const Context* choice : std::initializer_list<const Context*>{&context, &untuned}) {
      planner.prepare_launches(*choice);
      for_each_tree(*tree, plan_buffers);
      if (peak_bytes(*tree) <= log.capacity_bytes) break;
    }
  }

  Plan result{planner.build(), write_back(*tree, computation)};
  if (!flags.dump_to.empty() || flags.dump_as_text) result.memory_report = memory_report(*tree, log, flags);
  return result;
}

}  // namespace stretto::cpu
