#include "passes/accumulate_in_place.h"

#include <unordered_map>
#include <utility>

#include "passes/patterns.h"
#include "passes/sparse_terms.h"
#include "passes/trip_count.h"

namespace stretto {
namespace {

constexpr int kMaxRefinements = 8;

using Mask = std::vector<bool>;

// Which values of a computation are known to hold no -0. The computation may grow meanwhile.
class PlainZeros {
 public:
  PlainZeros(const Computation& computation, Mask parameters)
      : computation_(computation), parameters_(std::move(parameters)) {}

  bool of(const Instruction* value) {
    while (std::ssize(known_) <= value->id) known_.push_back(infer(*computation_.instructions()[known_.size()]));
    return known_[value->id];
  }
  Mask of(const Values& values) {
    Mask mask;
    for (Value value : values) mask.push_back(of(value));
    return mask;
  }

 private:
  bool infer(const Instruction& instruction) const {
    if (!is_float(instruction.shape.type)) return is_integer(instruction.shape.type);
    const auto operand = [&](int index) -> bool { return known_[instruction.operands[index]->id]; };
    switch (instruction.opcode) {
      case Opcode::kParameter:
        return instruction.position() < std::ssize(parameters_) && parameters_[instruction.position()];
      case Opcode::kConstant:
        return is_splat_of(&instruction, 0);
      case Opcode::kAdd:  // only -0 + -0 is -0
        return operand(0) || operand(1);
      case Opcode::kBroadcast:
      case Opcode::kDynamicSlice:
      case Opcode::kReshape:
      case Opcode::kSlice:
      case Opcode::kTranspose:
        return operand(0);
      case Opcode::kDynamicUpdateSlice:
      case Opcode::kPad:
        return operand(0) && operand(1);
      case Opcode::kSelect:
        return operand(1) && operand(2);
      case Opcode::kScatter:
        return operand(0) && (is_summing(instruction) || (is_overwriting(instruction) && operand(2)));
      default:
        return false;
    }
  }

  const Computation& computation_;
  Mask parameters_;
  Mask known_;  // by id
};

// Which operand of `instruction` is a sparse array that can be added into the other.
std::optional<int> sparse_term(const Instruction& instruction, PlainZeros& zeros) {
  if (!instruction.is(Opcode::kAdd)) return std::nullopt;
  for (int side : {1, 0}) {
    if (is_sparse(instruction.operands[side]) && zeros.of(instruction.operands[1 - side])) return side;
  }
  return std::nullopt;
}

// Of the states that start without -0, those that stay so.
Mask lasting_states(const Computation& body, Mask states) {
  for (int round = 0; round < kMaxRefinements; ++round) {
    Mask next = PlainZeros(body, states).of(body.results);
    for (size_t i = 0; i < next.size(); ++i) next[i] = next[i] && states[i];
    if (next == states) return states;
    states = std::move(next);
  }
  return Mask(states.size());
}

struct Addition {
  Value sum, before, term;
};

// The additions, latest first, by which a trip adds sparse arrays of like windows to the state at `position`.
// Empty if it does anything else to it.
std::vector<Addition> sparse_additions(const Computation& body, size_t position) {
  std::vector<Addition> chain;
  for (Value sum = body.results[position]; sum != body.parameters[position]; sum = chain.back().before) {
    if (!sum->is(Opcode::kAdd)) return {};
    const int side = is_sparse(sum->operands[1]) ? 1 : 0;
    Value term = sum->operands[side];
    if (!is_sparse(term) || !have_like_windows(*term, chain.empty() ? *term : *chain[0].term)) return {};
    chain.push_back({sum, sum->operands[1 - side], term});
  }
  return chain;
}

// For sums that may hold -0. After one addition it can only be within that term's window, so the loop carries the
// place of the latest window, and the next addition clears it. The first trip is peeled off, and adds whole arrays.
bool accumulate_after_first_trip(Computation& computation, Instruction& loop, const Mask& plain_states) {
  if (trip_count(loop).value_or(0) < 2 || loop.has_side_effect()) return false;
  Computation& body = loop.body(1);
  const size_t count = loop.operands.size();
  std::vector<std::vector<Addition>> chains;
  for (size_t position = 0; position < count; ++position) {
    std::vector<Addition> chain = plain_states[position] ? std::vector<Addition>{} : sparse_additions(body, position);
    if (chain.empty()) continue;
    body.results = joined(body.results, place_of(*chain[0].term));
    chains.push_back(std::move(chain));
  }
  if (chains.empty()) return false;

  const Values peeled = computation.inline_copy(body, loop.operands);
  std::copy_n(peeled.begin(), count, loop.operands.begin());
  std::unordered_map<Value, std::pair<Value, Values>> plans;  // by sum: its term, and the place of the term before
  for (const std::vector<Addition>& chain : chains) {
    Values place = place_of(*chain[0].term);
    for (Value& part : place) {
      part = add_state(loop, peeled[loop.operands.size()]);
      loop.shape.parts.push_back(part->shape);
    }
    for (size_t i = chain.size(); i-- > 0;) {
      plans[chain[i].sum] = {chain[i].term, std::exchange(place, place_of(*chain[i].term))};
    }
  }
  for (const auto& each : loop.bodies) put_parameters_first(*each);
  body.rewrite([&](Instruction& sum) -> Value {
    const auto plan = plans.find(&sum);
    if (plan == plans.end()) return nullptr;
    const auto& [term, earlier_place] = plan->second;
    Builder builder(body, &sum);
    Value added = add_into(builder, sum.operands[sum.operands[1] == term ? 0 : 1], *term);
    return clear_negative_zeros(builder, added, *term, earlier_place);
  });
  body.remove_dead();
  return true;
}

class Accumulator {
 public:
  bool changed() const { return changed_; }

  void visit(Computation& computation, const Mask& parameters, bool in_loop) {
    PlainZeros zeros(computation, parameters);
    const bool replaced = computation.rewrite([&](Instruction& instruction) -> Value {
      if (instruction.is(Opcode::kWhile)) visit_loop(computation, instruction, zeros);
      if (instruction.is(Opcode::kConditional)) {
        for (const auto& branch : instruction.bodies) visit(*branch, {}, in_loop);
      }
      const std::optional<int> side = in_loop ? sparse_term(instruction, zeros) : std::nullopt;
      if (!side) return nullptr;
      Builder builder(computation, &instruction);
      return add_into(builder, instruction.operands[1 - *side], *instruction.operands[*side]);
    });
    if (replaced) computation.remove_dead();
    changed_ |= replaced;
  }

 private:
  void visit_loop(Computation& computation, Instruction& loop, PlainZeros& zeros) {
    Computation& body = loop.body(1);
    const Mask states = lasting_states(body, zeros.of(loop.operands));
    changed_ |= accumulate_after_first_trip(computation, loop, states);
    visit(body, states, true);
  }

  bool changed_ = false;
};

}  // namespace

bool accumulate_in_place(Computation& computation) {
  Accumulator accumulator;
  accumulator.visit(computation, {}, false);
  return accumulator.changed();
}

}  // namespace stretto
