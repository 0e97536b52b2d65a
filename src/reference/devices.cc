#include "reference/devices.h"

#include <map>

#include "base/error.h"
#include "reference/operations.h"

namespace stretto {
namespace reference {
namespace {

// For each of the devices that take this path through the program.
using ByDevice = std::map<int64_t, Literals>;

class Lockstep {
 public:
  explicit Lockstep(const InterpretOptions& options) : options_(options) {}

  ByDevice run(const Computation& computation, const ByDevice& arguments) const {
    std::vector<ByDevice> values(computation.size());
    const auto values_of = [&](const std::vector<Instruction*>& instructions) {
      ByDevice all;
      for (const auto& [device, unused] : arguments) {
        Literals& own = all[device];
        for (const Instruction* instruction : instructions) own.push_back(values[instruction->id].at(device)[0]);
      }
      return all;
    };
    for (const auto& instruction : computation.instructions()) {
      ByDevice& value = values[instruction->id];
      if (instruction->is(Opcode::kParameter) || instruction->is(Opcode::kGetTupleElement)) {
        const ByDevice& lists = instruction->operands.empty() ? arguments : values[instruction->operands[0]->id];
        for (const auto& [device, list] : lists) value[device] = {list[instruction->position()]};
      } else {
        value = run(*instruction, values_of(instruction->operands));
      }
    }
    return values_of(computation.results);
  }

 private:
  ByDevice run(const Instruction& instruction, ByDevice operands) const {
    if (is_collective(instruction.opcode)) return exchange(instruction, operands);
    if (instruction.depends_on_devices()) {
      if (instruction.is(Opcode::kWhile)) return run_loop(instruction, std::move(operands));
      if (instruction.is(Opcode::kConditional)) return run_branches(instruction, operands);
    }
    InterpretOptions own = options_;
    for (auto& [device, list] : operands) {
      own.device = device;
      list = interpret_instruction(instruction, std::move(list), own);
    }
    return operands;
  }

  ByDevice run_loop(const Instruction& loop, ByDevice state) const {
    ByDevice finished;
    while (true) {
      for (const auto& [device, verdict] : run(loop.body(0), state)) {
        if (verdict[0].integer_at(0) == 0) finished.insert(state.extract(device));
      }
      if (state.empty()) return finished;
      state = run(loop.body(1), state);
    }
  }

  ByDevice run_branches(const Instruction& conditional, const ByDevice& operands) const {
    std::map<uint64_t, ByDevice> takers;
    for (const auto& [device, list] : operands) {
      const uint64_t branch = std::min<uint64_t>(list[0].integer_at(0), conditional.bodies.size() - 1);
      takers[branch][device] = {list.begin() + 1, list.end()};
    }
    ByDevice results;
    for (const auto& [branch, arguments] : takers) results.merge(run(*conditional.bodies[branch], arguments));
    return results;
  }

  static ByDevice exchange(const Instruction& collective, const ByDevice& operands) {
    ByDevice results;
    for (const auto& [device, unused] : operands) results[device] = zero_results(collective.shape);
    for (const Dims& group : *collective.get<Collective>().groups) {
      std::vector<Literals> members;
      for (int64_t device : group) {
        if (operands.contains(device)) members.push_back(operands.at(device));
      }
      if (members.empty()) continue;
      if (members.size() < group.size()) {
        fail(ErrorCode::kFailedPrecondition, "only {} of {} devices reach {}", members.size(), group.size(),
             describe(collective));
      }
      if (collective.is(Opcode::kCollectivePermute)) {
        results[group[1]] = members[0];
        continue;
      }
      std::vector<Literals> received = collective_results(collective, members);
      for (size_t rank = 0; rank < group.size(); ++rank) results[group[rank]] = std::move(received[rank]);
    }
    return results;
  }

  const InterpretOptions& options_;
};

}  // namespace
}  // namespace reference

std::vector<std::vector<Literal>> interpret_on_devices(const Computation& computation,
                                                       std::vector<std::vector<Literal>> arguments,
                                                       const InterpretOptions& options) {
  reference::ByDevice inputs;
  for (int64_t device = 0; device < std::ssize(arguments); ++device) {
    reference::check_arguments(computation, arguments[device]);
    inputs[device] = std::move(arguments[device]);
  }
  std::vector<std::vector<Literal>> results;
  for (auto& [device, own] : reference::Lockstep(options).run(computation, inputs)) results.push_back(std::move(own));
  return results;
}

}  // namespace stretto
