#include "cpu/planner.h"

#include <limits>

#include "base/error.h"
#include "passes/in_place.h"
#include "schedule/order.h"

namespace stretto::cpu {
namespace {

constexpr double kUnbounded = std::numeric_limits<double>::infinity();
constexpr double kStepSeconds = 10e-9;

// What a task runs. A fusion has `works`, and any other instruction a step whose locations are still to be filled in.
struct Job {
  const Instruction* instruction = nullptr;
  std::vector<int> operands, results;
  std::vector<Work> works;
  bool shares_tiles = false;
  Step step;
  std::vector<int> scratch;  // the arena of its bodies, then a loop's verdict and spares
};

class Planner {
 public:
  Planner(Computation& computation, const Context& context)
      : computation_(computation),
        context_(context),
        values_of_(computation.size()),
        sequence_(std::make_unique<Sequence>()) {}

  // `donors` is empty, or has for each result the parameter that it replaces, or -1.
  std::unique_ptr<Sequence> run(const Dims& donors = {}, bool is_loop_body = false) {
    for (const Instruction* parameter : computation_.parameters) {
      values_of_[parameter->id] = {add_value(parameter->shape.bytes(), TaskValue::Kind::kParameter)};
    }
    graph_.parameter_count = static_cast<int>(graph_.values.size());
    for (const auto& instruction : computation_.instructions()) visit(*instruction);
    for (size_t i = 0; i < computation_.results.size(); ++i) {
      graph_.results.push_back(
          {values_of_[computation_.results[i]->id][0], donors.empty() ? -1 : static_cast<int>(donors[i])});
    }
    const TaskOrder order = order_tasks(graph_, [&](const std::vector<int>& tasks) { return share_tiles(tasks); });
    std::vector<Launches> launches = prepare_launches(order);
    add_steps(order, launches, assign_buffers(graph_, order, is_loop_body));
    reorder_instructions(order);
    return std::move(sequence_);
  }

 private:
  struct Launches {
    std::vector<LaunchBuilder> builders;
    int scratch = -1;
  };

  int add_value(int64_t bytes, TaskValue::Kind kind = TaskValue::Kind::kTemporary) {
    graph_.values.push_back({bytes, kind});
    return static_cast<int>(graph_.values.size()) - 1;
  }

  int add_output(Task& task, int64_t bytes) { return task.writes.emplace_back(add_value(bytes)); }

  void visit(const Instruction& instruction) {
    std::vector<int>& values = values_of_[instruction.id];
    switch (instruction.opcode) {
      case Opcode::kParameter:
        return;
      case Opcode::kAfterAll:
      case Opcode::kConstant:
        sequence_->constants.push_back(instruction.is(Opcode::kConstant) ? instruction.literal() : Literal());
        values = {add_value(instruction.shape.bytes(), TaskValue::Kind::kConstant)};
        return;
      case Opcode::kGetTupleElement:
        values = {values_of_[instruction.operands[0]->id][instruction.position()]};
        return;
      case Opcode::kReshape:
        values = values_of_[instruction.operands[0]->id];
        return;
      default:
        values = add_task(instruction);
    }
  }

  std::vector<int> add_task(const Instruction& instruction) {
    Job job{.instruction = &instruction};
    for (const Instruction* operand : instruction.operands) job.operands.push_back(values_of_[operand->id][0]);
    Task task{.reads = job.operands, .has_side_effect = instruction.has_side_effect()};
    for (int i = 0; i < instruction.shape.result_count(); ++i) {
      const bool unchanged =
          instruction.is(Opcode::kWhile) && instruction.body(1).results[i] == instruction.body(1).parameters[i];
      job.results.push_back(unchanged ? job.operands[i] : add_output(task, instruction.shape.result(i).bytes()));
    }
    switch (instruction.opcode) {
      case Opcode::kFusion:
        prepare_fusion(job, task);
        break;
      case Opcode::kWhile:
        prepare_loop(job, task);
        break;
      case Opcode::kConditional:
        prepare_branches(job, task);
        break;
      case Opcode::kCustomCall:
      case Opcode::kRecv:
      case Opcode::kSend:
        prepare_host_call(job, task);
        break;
      case Opcode::kPartitionId:
        job.step = PartitionIdStep{};
        break;
      default:
        if (!is_collective(instruction.opcode)) {
          fail(ErrorCode::kUnimplemented, "{} on {} is not supported", describe(instruction),
               to_string(instruction.shape));
        }
        job.step = StartStep{&instruction, sequence_->transfer_count++};
    }
    graph_.tasks.push_back(std::move(task));
    return jobs_.emplace_back(std::move(job)).results;
  }

  void prepare_fusion(Job& job, Task& task) {
    const Instruction& fusion = *job.instruction;
    std::vector<int> values = joined(job.operands, job.results);
    if (fusion.get<Fusion>().kind == Fusion::Kind::kRoutine) {
      job.works.push_back(routine_work(fusion, values, context_));
      job.shares_tiles = true;
    } else {
      const auto planes = context_.notes.planes.find(&fusion);
      Kernel kernel = lower_fusion(fusion, planes == context_.notes.planes.end() ? Dims{} : planes->second,
                                   context_.machine.threads);
      for (int64_t bytes : kernel.temporary_bytes) values.push_back(add_output(task, bytes));
      for (size_t i = 0; i < kernel.updated_operands; ++i)
        task.overwrites.push_back({job.operands[i], job.results[i], true});
      job.shares_tiles = kernel.nests.size() == 1 && kernel.updated_operands == 0;
      if (job.shares_tiles) find_overwrites(*kernel.nests[0], job, task);
      for (std::unique_ptr<Nest>& nest : kernel.nests)
        job.works.push_back(nest_work(fusion, std::move(nest), values, context_));
    }
    for (const Work& work : job.works) sequence_->seconds += kStepSeconds + work.footprint.seconds();
  }

  void find_overwrites(const Nest& nest, const Job& job, Task& task) const {
    const auto operand_count = static_cast<int>(job.operands.size());
    for (const auto& [input, output] : overwritable_arrays(nest)) {
      const Overwrite overwrite{job.operands[input], job.results[output - operand_count]};
      if (graph_.values[overwrite.input].bytes == graph_.values[overwrite.output].bytes)
        task.overwrites.push_back(overwrite);
    }
  }

  void prepare_loop(Job& job, Task& task) {
    const Instruction& instruction = *job.instruction;
    LoopStep loop;
    if (const auto known = context_.notes.trip_counts.find(&instruction.body(1));
        known != context_.notes.trip_counts.end()) {
      loop.trip_count = known->second;
    }
    if (!loop.trip_count) loop.condition = Planner(instruction.body(0), context_).run();
    loop.body = Planner(instruction.body(1), context_).run(count_to(static_cast<int64_t>(job.operands.size())), true);
    for (size_t i = 0; i < job.operands.size(); ++i) {
      loop.changes.push_back(job.results[i] != job.operands[i]);
      if (loop.changes.back()) task.overwrites.push_back({job.operands[i], job.results[i], true});
    }
    job.scratch = {add_output(task, std::max(loop.body->arena_bytes, loop.condition ? loop.condition->arena_bytes : 0)),
                   add_output(task, 1)};
    for (int64_t bytes : loop.body->spare_bytes) job.scratch.push_back(add_output(task, bytes));
    sequence_->seconds += loop.trip_count ? static_cast<double>(*loop.trip_count + 1) * loop.body->seconds : kUnbounded;
    job.step = std::move(loop);
  }

  void prepare_branches(Job& job, Task& task) {
    BranchStep step;
    int64_t arena_bytes = 0;
    double seconds = 0;
    const Dims donors = branch_donors(*job.instruction);
    for (size_t i = 0; i < donors.size(); ++i) {
      if (donors[i] >= 0) task.overwrites.push_back({job.operands[1 + donors[i]], job.results[i], true});
    }
    for (const auto& body : job.instruction->bodies) {
      const Sequence& branch = *step.branches.emplace_back(Planner(*body, context_).run(donors));
      arena_bytes = std::max(arena_bytes, branch.arena_bytes);
      seconds = std::max(seconds, branch.seconds);
    }
    job.scratch = {add_output(task, arena_bytes)};
    sequence_->seconds += seconds;
    job.step = std::move(step);
  }

  void prepare_host_call(Job& job, Task& task) {
    const auto* call = std::get_if<CustomCall>(&job.instruction->attributes);
    for (size_t i = 0; call != nullptr && i < call->aliased_operands.size(); ++i) {
      if (call->aliased_operands[i] >= 0)
        task.overwrites.push_back({job.operands[call->aliased_operands[i]], job.results[i], true});
    }
    sequence_->seconds = kUnbounded;
    job.step = HostStep{job.instruction};
  }

  bool share_tiles(const std::vector<int>& tasks) const {
    std::vector<const Footprint*> footprints;
    for (int task : tasks) {
      if (!jobs_[task].shares_tiles) return false;
      footprints.push_back(&jobs_[task].works[0].footprint);
    }
    return plan_tiles(footprints, context_.tile_target()).has_value();
  }

  std::vector<Launches> prepare_launches(const TaskOrder& order) {
    std::vector<size_t> last_read(graph_.values.size());
    for (size_t time = 0; time < order.size(); ++time) {
      for (int task : order[time]) {
        for (int value : graph_.tasks[task].reads) last_read[value] = time;
      }
    }
    for (const TaskResult& result : graph_.results) last_read[result.value] = order.size();

    std::vector<Launches> all(order.size());
    for (size_t time = 0; time < order.size(); ++time) {
      const std::vector<int>& group = order[time];
      const auto stays_inside = [&](int value) { return last_read[value] <= time; };
      std::vector<LaunchBuilder>& builders = all[time].builders;
      if (group.size() > 1) {
        std::vector<Work*> stages;
        for (int task : group) stages.push_back(jobs_[task].works.data());
        builders.emplace_back(stages, stays_inside, context_);
      } else {
        for (Work& work : jobs_[group[0]].works) builders.emplace_back(std::vector{&work}, stays_inside, context_);
      }
      int64_t scratch_bytes = 0;
      for (const LaunchBuilder& builder : builders) {
        scratch_bytes = std::max(scratch_bytes, builder.scratch_bytes());
        for (int value : builder.private_values()) graph_.values[value].kind = TaskValue::Kind::kPrivate;
      }
      if (scratch_bytes > 0) all[time].scratch = add_output(graph_.tasks[group[0]], scratch_bytes);
    }
    return all;
  }

  void add_steps(const TaskOrder& order, std::vector<Launches>& launches, BufferPlan buffers) {
    std::vector<Step>& steps = sequence_->steps;
    const auto add_copies = [&](const std::vector<Copy>& copies) {
      constexpr double kByteSeconds = 0.05e-9;
      for (const Copy& copy : copies)
        sequence_->seconds += kStepSeconds + static_cast<double>(copy.from.bytes) * kByteSeconds;
      steps.insert(steps.end(), copies.begin(), copies.end());
    };
    for (size_t time = 0; time < order.size(); ++time) {
      add_copies(buffers.copies_before[time]);
      const Location scratch = launches[time].scratch < 0 ? Location{} : buffers.locations[launches[time].scratch];
      for (LaunchBuilder& builder : launches[time].builders)
        steps.emplace_back(builder.build(buffers.locations, scratch));
      if (launches[time].builders.empty()) steps.push_back(located_step(jobs_[order[time][0]], buffers.locations));
      if (const auto* start = steps.empty() ? nullptr : std::get_if<StartStep>(&steps.back()))
        steps.emplace_back(DoneStep{start->instruction, start->transfer});
    }
    add_copies(buffers.final_copies);
    sequence_->result_slots = std::move(buffers.result_slots);
    sequence_->first_spare_slot = buffers.first_spare_slot;
    sequence_->spare_bytes = std::move(buffers.spare_bytes);
    sequence_->rotation = std::move(buffers.rotation);
    sequence_->arena_bytes = buffers.arena_bytes;
  }

  Step located_step(Job& job, const std::vector<Location>& locations) const {
    const auto locate = [&](std::span<const int> values) {
      std::vector<Location> places;
      for (int value : values) places.push_back(locations[value]);
      return places;
    };
    if (auto* host = std::get_if<HostStep>(&job.step)) {
      host->operands = locate(job.operands);
      host->results = locate(job.results);
      // An aliased operand that must survive has been copied to the result, and the handler may write through either.
      const auto* call = std::get_if<CustomCall>(&job.instruction->attributes);
      for (size_t i = 0; call != nullptr && i < call->aliased_operands.size(); ++i) {
        if (call->aliased_operands[i] >= 0) host->operands[call->aliased_operands[i]] = host->results[i];
      }
    } else if (auto* start = std::get_if<StartStep>(&job.step)) {
      start->operands = locate(job.operands);
      start->results = locate(job.results);
    } else if (auto* id = std::get_if<PartitionIdStep>(&job.step)) {
      id->result = locations[job.results[0]];
    } else if (auto* branch = std::get_if<BranchStep>(&job.step)) {
      branch->index = locations[job.operands[0]];
      branch->arguments = locate(std::span(job.operands).subspan(1));
      branch->results = locate(job.results);
      branch->arena = locations[job.scratch[0]];
    } else {
      auto& loop = std::get<LoopStep>(job.step);
      loop.state = locate(job.results);
      loop.arena = locations[job.scratch[0]];
      loop.verdict = locations[job.scratch[1]];
      loop.spares = locate(std::span(job.scratch).subspan(2));
      if (context_.functions.should_compile_whole(loop)) return compile_whole(*job.instruction, std::move(loop));
    }
    return std::move(job.step);
  }

  std::unique_ptr<Launch> compile_whole(const Instruction& instruction, LoopStep loop) const {
    auto compiled = std::make_unique<CompiledLoop>();
    compiled->instruction = &instruction;
    compiled->loop = std::move(loop);
    compiled->code = &context_.code;
    compiled->function = context_.functions.add_loop(*compiled);
    return compiled;
  }

  // Those that run nothing follow their last operand.
  void reorder_instructions(const TaskOrder& order) {
    Dims ranks(computation_.size());
    int64_t rank = 0;
    for (const std::vector<int>& group : order) {
      for (int task : group) ranks[jobs_[task].instruction->id] = ++rank;
    }
    std::vector<Instruction*> instructions;
    for (const auto& instruction : computation_.instructions()) {
      int64_t& own = ranks[instruction->id];
      for (const Instruction* operand : instruction->operands) own = std::max(own, ranks[operand->id]);
      instructions.push_back(instruction.get());
    }
    std::ranges::sort(instructions, {}, [&](const Instruction* instruction) {
      return std::pair(ranks[instruction->id], instruction->id);
    });
    computation_.reorder(instructions);
  }

  Computation& computation_;
  const Context& context_;
  std::vector<std::vector<int>> values_of_;  // by instruction
  TaskGraph graph_;
  std::vector<Job> jobs_;  // by task
  std::unique_ptr<Sequence> sequence_;
};

}  // namespace

std::unique_ptr<Sequence> plan(Computation& computation, const Dims& donated_parameters, const Context& context) {
  return Planner(computation, context).run(donated_parameters);
}

}  // namespace stretto::cpu
