#include "schedule/write_back.h"

#include <unordered_map>

#include "base/error.h"
#include "schedule/estimate.h"

namespace stretto {
namespace {

using Notes = std::unordered_map<const Instruction*, std::string>;

Notes estimates_of_collectives(const TaskTree& tree) {
  Notes notes;
  if (!tree.has_collectives) return notes;
  for (const CollectiveTime& time : estimate_of(tree).collectives) {
    notes[time.instruction] =
        fmt::format(R"(estimated_us="{:.2f}",exposed_us="{:.2f}",link="{}",priced_by="{}")", time.cost.seconds() * 1e6,
                    time.exposed_seconds / time.runs * 1e6, time.cost.link == Link::kInHost ? "in-host" : "cross-host",
                    name_of(time.cost.source));
  }
  return notes;
}

// Those that run nothing follow their last operand.
void reorder_instructions(const TaskTree& tree, Computation& computation) {
  Dims ranks(computation.size());
  int64_t rank = 0;
  for (const std::vector<int>& group : tree.order) {
    for (int task : group) ranks[tree.jobs[task].instruction->id] = ++rank;
  }
  std::vector<Instruction*> instructions;
  for (const auto& instruction : computation.instructions()) {
    int64_t& own = ranks[instruction->id];
    for (const Instruction* operand : instruction->operands) own = std::max(own, ranks[operand->id]);
    instructions.push_back(instruction.get());
  }
  std::ranges::sort(instructions, {},
                    [&](const Instruction* instruction) { return std::pair(ranks[instruction->id], instruction->id); });
  computation.reorder(instructions);
}

void write(const TaskTree& tree, Computation& computation, Notes& notes, std::vector<Flight>& flights) {
  std::vector<const Instruction*> started;  // since the last instruction that has a place of its own
  for (const std::vector<int>& group : tree.order) {
    const Job& job = tree.jobs[group[0]];
    Instruction& instruction = *computation.instructions()[job.instruction->id];
    if (job.kind == Job::Kind::kStart) {
      const bool is_async = group.size() == 1;
      std::get<Collective>(instruction.attributes).timing =
          is_async ? Collective::Timing::kAsynchronous : Collective::Timing::kSynchronous;
      if (is_async) {
        started.push_back(&instruction);
        continue;
      }
      flights.push_back({&instruction, nullptr, notes[&instruction]});
    }
    for (const Instruction* collective : started) flights.push_back({collective, &instruction, notes[collective]});
    started.clear();
    for (const auto& body : instruction.bodies) {
      for (const auto& part : job.bodies) {
        if (part->computation == body.get()) write(*part, *body, notes, flights);
      }
    }
  }
  reorder_instructions(tree, computation);
}

}  // namespace

std::vector<Flight> write_back(const TaskTree& tree, Computation& computation) {
  Notes notes = estimates_of_collectives(tree);
  std::vector<Flight> flights;
  write(tree, computation, notes, flights);
  return flights;
}

}  // namespace stretto
