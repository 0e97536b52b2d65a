#include "schedule/task_tree.h"

#include "passes/in_place.h"
#include "passes/trip_count.h"
#include "schedule/arena.h"

namespace stretto {
namespace {

class Builder {
 public:
  Builder(const Computation& computation, const TripCounts& trip_counts)
      : computation_(computation),
        trip_counts_(trip_counts),
        values_of_(computation.size()),
        tree_(std::make_unique<TaskTree>()),
        graph_(tree_->graph) {}

  std::unique_ptr<TaskTree> run(const Dims& donors = {}, bool is_loop_body = false) {
    tree_->computation = &computation_;
    tree_->is_loop_body = is_loop_body;
    for (const Instruction* parameter : computation_.parameters) add_input(*parameter, TaskValue::Kind::kParameter);
    graph_.parameter_count = static_cast<int>(graph_.values.size());
    for (const auto& instruction : computation_.instructions()) visit(*instruction);
    for (size_t i = 0; i < computation_.results.size(); ++i) {
      graph_.results.push_back(
          {values_of_[computation_.results[i]->id][0], donors.empty() ? -1 : static_cast<int>(donors[i])});
    }
    return std::move(tree_);
  }

 private:
  void add_input(const Instruction& instruction, TaskValue::Kind kind) {
    values_of_[instruction.id] = {static_cast<int>(graph_.values.size())};
    graph_.values.push_back({instruction.shape.bytes(), kind});
    tree_->makers.push_back(&instruction);
  }

  void visit(const Instruction& instruction) {
    std::vector<int>& values = values_of_[instruction.id];
    switch (instruction.opcode) {
      case Opcode::kParameter:
        return;
      case Opcode::kAfterAll:
      case Opcode::kConstant:
        return add_input(instruction, TaskValue::Kind::kConstant);
      case Opcode::kGetTupleElement:
        values = {values_of_[instruction.operands[0]->id][instruction.position()]};
        return;
      case Opcode::kOptimizationBarrier:
      case Opcode::kReshape:
      case Opcode::kSharding:
        values = operands_of(instruction);
        return;
      case Opcode::kWhile:
        add_loop(instruction);
        break;
      case Opcode::kConditional:
        add_branches(instruction);
        break;
      default:
        is_collective(instruction.opcode) ? add_collective(instruction) : add_kernel(instruction);
    }
    values = tree_->jobs.back().results;
  }

  std::vector<int> operands_of(const Instruction& instruction) const {
    std::vector<int> operands;
    for (const Instruction* operand : instruction.operands) operands.push_back(values_of_[operand->id][0]);
    return operands;
  }

  Job& add_job(const Instruction& instruction, Job::Kind kind) {
    Job& job = tree_->jobs.emplace_back(Job{&instruction, kind, operands_of(instruction)});
    graph_.tasks.push_back({.reads = job.operands, .has_side_effect = instruction.has_side_effect()});
    for (int i = 0; i < instruction.shape.result_count(); ++i) {
      const bool unchanged = instruction.is(Opcode::kWhile) && is_unchanged_state(instruction, i);
      job.results.push_back(unchanged ? job.operands[i] : add_output(instruction.shape.result(i).bytes()));
    }
    return job;
  }

  int add_output(int64_t bytes) { return tree_->add_output(static_cast<int>(graph_.tasks.size()) - 1, bytes); }
  void update_in_place(int input, int output) { graph_.tasks.back().overwrites.push_back({input, output, true}); }

  void add_kernel(const Instruction& instruction) {
    const Job& job = add_job(instruction, Job::Kind::kKernel);
    for (size_t i = 0; i < updated_operand_count(instruction); ++i) update_in_place(job.operands[i], job.results[i]);
    const auto* call = std::get_if<CustomCall>(&instruction.attributes);
    for (size_t i = 0; call != nullptr && i < call->aliased_operands.size(); ++i) {
      if (call->aliased_operands[i] >= 0) update_in_place(job.operands[call->aliased_operands[i]], job.results[i]);
    }
  }

  // The start's results are unfinished. Only the done reads them, and hands on their memory.
  void add_collective(const Instruction& instruction) {
    tree_->has_collectives = true;
    const std::vector<int> unfinished = add_job(instruction, Job::Kind::kStart).results;
    const Job& done = add_job(instruction, Job::Kind::kDone);
    for (size_t i = 0; i < unfinished.size(); ++i) {
      graph_.tasks.back().reads.push_back(unfinished[i]);
      update_in_place(unfinished[i], done.results[i]);
    }
  }

  void add_loop(const Instruction& instruction) {
    Job& job = add_job(instruction, Job::Kind::kControl);
    job.trip_count = trip_counts_(instruction);
    add_body(job, instruction.body(1), count_to(std::ssize(job.operands)), true);
    if (!job.trip_count) add_body(job, instruction.body(0), {}, false);
    for (size_t i = 0; i < job.operands.size(); ++i) {
      if (job.results[i] != job.operands[i]) update_in_place(job.operands[i], job.results[i]);
    }
    job.scratch = add_output(0);
  }

  void add_branches(const Instruction& instruction) {
    Job& job = add_job(instruction, Job::Kind::kControl);
    const Dims donors = branch_donors(instruction);
    for (size_t i = 0; i < donors.size(); ++i) {
      if (donors[i] >= 0) update_in_place(job.operands[1 + donors[i]], job.results[i]);
    }
    for (const auto& branch : instruction.bodies) add_body(job, *branch, donors, false);
    job.scratch = add_output(0);
  }

  void add_body(Job& job, const Computation& body, const Dims& donors, bool is_loop_body) {
    job.bodies.push_back(Builder(body, trip_counts_).run(donors, is_loop_body));
    if (job.bodies.back()->has_collectives) tree_->has_collectives = true;
  }

  const Computation& computation_;
  const TripCounts& trip_counts_;
  std::vector<std::vector<int>> values_of_;  // by instruction
  std::unique_ptr<TaskTree> tree_;
  TaskGraph& graph_;
};

}  // namespace

int TaskTree::add_output(int task, int64_t bytes) {
  graph.values.push_back({bytes});
  makers.push_back(jobs[task].instruction);
  return graph.tasks[task].writes.emplace_back(static_cast<int>(graph.values.size()) - 1);
}

std::unique_ptr<TaskTree> build_tasks(const Computation& computation, const Dims& donors,
                                      const TripCounts& trip_counts) {
  return Builder(computation, trip_counts).run(donors);
}

void for_each_tree(TaskTree& tree, const std::function<void(TaskTree&)>& visit) {
  for (Job& job : tree.jobs) {
    for (const auto& body : job.bodies) for_each_tree(*body, visit);
  }
  visit(tree);
}

void for_each_tree(const TaskTree& tree, const std::function<void(const TaskTree&)>& visit) {
  for (const Job& job : tree.jobs) {
    for (const auto& body : job.bodies) for_each_tree(static_cast<const TaskTree&>(*body), visit);
  }
  visit(tree);
}

ControlScratch lay_out_scratch(const Job& job, const Location& scratch) {
  std::vector<Lifetime> parts = {{0}, {1}};
  for (const auto& body : job.bodies) parts[0].bytes = std::max(parts[0].bytes, body->buffers.arena_bytes);
  for (int64_t bytes : job.bodies[0]->buffers.spare_bytes) parts.push_back({bytes});
  const ArenaLayout layout = lay_out_arena(parts);
  const auto part = [&](size_t i) {
    return Location{scratch.slot, scratch.offset + layout.offsets[i], parts[i].bytes};
  };
  ControlScratch result{part(0), part(1), {}, layout.bytes};
  for (size_t i = 2; i < parts.size(); ++i) result.spares.push_back(part(i));
  return result;
}

}  // namespace stretto
