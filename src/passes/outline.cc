#include "passes/outline.h"

#include <unordered_map>
#include <utility>

#include "base/error.h"
#include "ir/builder.h"

namespace stretto {
namespace {

class Outliner {
 public:
  Outliner(Computation& source, const std::vector<FusionGroup>& groups, const std::vector<bool>& inlined)
      : source_(source),
        groups_(groups),
        inlined_(inlined),
        group_of_(source.size(), -1),
        last_visitor_(source.size(), -1),
        copies_(source.size()),
        earlier_effect_(source.size()),
        contents_(groups.size()) {
    for (size_t group = 0; group < groups.size(); ++group) {
      for (const Instruction* output : groups[group].outputs) group_of_[output->id] = static_cast<int>(group);
    }
    for (size_t group = 0; group < groups.size(); ++group) collect(static_cast<int>(group));
  }

  Computation run() {
    result_.name = source_.name;
    Instruction* effect = nullptr;
    for (const auto& instruction : source_.instructions()) {
      if (instruction->has_side_effect()) earlier_effect_[instruction->id] = std::exchange(effect, instruction.get());
    }
    for (const auto& instruction : source_.instructions()) {
      const int group = group_of_[instruction->id];
      const bool stands_here = group < 0 ? !inlined_[instruction->id] : groups_[group].outputs.back() == &*instruction;
      if (stands_here) emit_with_inputs(instruction.get());
    }
    for (Instruction* result : source_.results) {
      emit_with_inputs(result);
      result_.results.push_back(copies_[result->id]);
    }
    result_.remove_dead();
    return std::move(result_);
  }

 private:
  struct Contents {
    std::vector<Instruction*> members;  // in the computation's order
    std::vector<Instruction*> inputs;   // in an order that equal fusions share
  };

  int64_t stored_operands(int group, const Instruction* member) const {
    return member == groups_[group].outputs[0] ? static_cast<int64_t>(groups_[group].stored_operands) : 0;
  }

  void collect(int group) {
    Contents& contents = contents_[group];
    std::vector<Instruction*> pending = groups_[group].outputs;
    contents.inputs.assign(pending[0]->operands.begin(),
                           pending[0]->operands.begin() + stored_operands(group, pending[0]));
    while (!pending.empty()) {
      Instruction* instruction = pending.back();
      pending.pop_back();
      if (std::exchange(last_visitor_[instruction->id], group) == group) continue;
      if (!inlined_[instruction->id] && group_of_[instruction->id] != group) {
        contents.inputs.push_back(instruction);
        continue;
      }
      contents.members.push_back(instruction);
      pending.insert(pending.end(), instruction->operands.rbegin(),
                     instruction->operands.rend() - stored_operands(group, instruction));
    }
    std::ranges::sort(contents.members, {}, &Instruction::id);
  }

  void emit_with_inputs(Instruction* first) {
    std::vector<Instruction*> pending = {first};
    while (!pending.empty()) {
      Instruction* instruction = pending.back();
      if (copies_[instruction->id] != nullptr) {
        pending.pop_back();
        continue;
      }
      const int group = group_of_[instruction->id];
      const size_t waiting = pending.size();
      const auto require = [&](Instruction* input) {
        if (input != nullptr && copies_[input->id] == nullptr) pending.push_back(input);
      };
      std::ranges::for_each(group < 0 ? instruction->operands : contents_[group].inputs, require);
      require(earlier_effect_[instruction->id]);
      if (pending.size() > waiting) continue;
      if (group < 0) {
        emit_unfused(*instruction);
      } else {
        emit_fusion(group);
      }
    }
  }

  std::vector<Instruction*> copies_of(std::vector<Instruction*> values) const {
    for (Instruction*& value : values) value = copies_[value->id];
    return values;
  }

  void emit_unfused(Instruction& instruction) {
    auto bodies = std::exchange(instruction.bodies, {});
    Instruction copy = instruction.with_operands(copies_of(instruction.operands));
    copy.bodies = std::move(bodies);
    copies_[instruction.id] = result_.add(std::move(copy));
  }

  void emit_fusion(int group) {
    const std::vector<Instruction*>& outputs = groups_[group].outputs;
    auto body = std::make_unique<Computation>();
    std::unordered_map<const Instruction*, Instruction*> inside;
    for (const Instruction* input : contents_[group].inputs) inside[input] = body->add_parameter(input->shape);
    const Instruction* heaviest = outputs.back();
    for (const Instruction* member : contents_[group].members) {
      std::vector<Instruction*> operands;
      for (int64_t i = 0; i < member->operands.size(); ++i) {
        operands.push_back(i < stored_operands(group, member) ? body->parameters[i] : inside.at(member->operands[i]));
      }
      inside[member] = body->add(member->with_operands(std::move(operands)));
      if (!member->bodies.empty() || member->is(Opcode::kDot)) heaviest = member;
    }
    for (const Instruction* output : outputs) {
      body->results = joined(body->results, Builder(*body).results(inside.at(output)));
    }
    std::vector<Shape> shapes;
    for (const Instruction* result : body->results) shapes.push_back(result->shape);

    Builder builder(result_, heaviest);
    Instruction* fusion = builder.make(Opcode::kFusion, Shape::of_results(shapes), copies_of(contents_[group].inputs),
                                       Fusion{groups_[group].kind}, only_body(std::move(body)));
    fusion->name = fmt::format("{}_fusion", name_of(heaviest->opcode));
    // An output that is a tuple is its group's only one.
    for (size_t i = 0; i < outputs.size(); ++i) {
      copies_[outputs[i]->id] = outputs.size() == 1 ? fusion : builder.result(fusion, static_cast<int64_t>(i));
    }
  }

  Computation& source_;
  const std::vector<FusionGroup>& groups_;
  const std::vector<bool>& inlined_;
  std::vector<int> group_of_;
  std::vector<int> last_visitor_;
  std::vector<Instruction*> copies_;
  std::vector<Instruction*> earlier_effect_;
  std::vector<Contents> contents_;
  Computation result_;
};

}  // namespace

void outline(Computation& computation, const std::vector<FusionGroup>& groups, const std::vector<bool>& inlined) {
  computation = Outliner(computation, groups, inlined).run();
}

}  // namespace stretto
