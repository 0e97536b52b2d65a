#include <map>
#include <unordered_map>

#include "passes/equivalence.h"
#include "passes/patterns.h"
#include "passes/simplify_rules.h"
#include "passes/trip_count.h"

namespace stretto {
namespace {

// Larger constants fold no further, so a body gains nothing by seeing them.
constexpr int64_t kMaxSunkElements = 4096;
// Telling states apart can take a round for each of them.
constexpr int kMaxRefinements = 8;

// The operands that the bodies get as their parameters.
Values inputs_of(const Instruction& instruction) {
  return {instruction.operands.begin() + (instruction.is(Opcode::kConditional) ? 1 : 0), instruction.operands.end()};
}

// By position: whether a body does anything with the input but hand it on to the next trip.
std::vector<bool> read_inputs(const Instruction& instruction) {
  std::vector<bool> read(instruction.body().parameters.size());
  const auto note = [&](Value value) {
    if (value->is(Opcode::kParameter)) read[value->position()] = true;
  };
  for (const auto& body : instruction.bodies) {
    for (const auto& reader : body->instructions())
      std::for_each(reader->operands.begin(), reader->operands.end(), note);
    const bool is_trip = instruction.is(Opcode::kWhile) && body == instruction.bodies[1];
    for (int64_t i = 0; i < std::ssize(body->results); ++i) {
      if (!is_trip || !is_unchanged_state(instruction, i)) note(body->results[i]);
    }
  }
  return read;
}

// By id: a number shared by the values that are equal whenever the parameters of one group are.
Dims number_values(const Computation& body, const Dims& groups) {
  Dims numbers;
  const auto same_number = [&](Value a, Value b) { return numbers[a->id] == numbers[b->id]; };
  std::unordered_map<uint64_t, const Instruction*> seen;
  for (const auto& value : body.instructions()) {
    if (value->is(Opcode::kParameter)) {
      numbers.push_back(body.parameters[groups[value->position()]]->id);
      continue;
    }
    uint64_t hash = operation_hash(*value);
    for (Value operand : value->operands) hash = hash_combine(hash, numbers[operand->id]);
    const Instruction& first = *seen.try_emplace(hash, value.get()).first->second;
    const bool same = &first != value.get() && same_operation(first, *value) && !first.has_side_effect() &&
                      std::equal(first.operands.begin(), first.operands.end(), value->operands.begin(),
                                 value->operands.end(), same_number);
    numbers.push_back(same ? first.id : value->id);
  }
  return numbers;
}

// By position: the first with the same key.
Dims group_by(const std::vector<std::pair<int64_t, int64_t>>& keys) {
  std::map<std::pair<int64_t, int64_t>, int64_t> firsts;
  Dims groups;
  for (const auto& key : keys) groups.push_back(firsts.try_emplace(key, std::ssize(groups)).first->second);
  return groups;
}

// By position: the first input that always equals it. For a loop, it assumes that states which start equal stay so,
// and splits the groups for which a trip does not bear that out. Differentiated scans stack many residuals twice.
Dims equal_inputs(const Instruction& instruction, const Values& inputs, const std::vector<bool>& read) {
  Dims distinct = count_to(std::ssize(inputs));
  std::vector<std::pair<int64_t, int64_t>> keys;
  for (int64_t i : distinct) keys.emplace_back(inputs[i]->id, read[i] && !inputs[i]->shape.is_token() ? -1 : i);
  Dims groups = group_by(keys);
  if (!instruction.is(Opcode::kWhile)) return groups;
  for (int round = 0; round < kMaxRefinements && groups != distinct; ++round) {
    const Dims numbers = number_values(instruction.body(1), groups);
    for (int64_t i : distinct) keys[i] = {groups[i], numbers[instruction.body(1).results[i]->id]};
    Dims refined = group_by(keys);
    if (refined == groups) return groups;
    groups = std::move(refined);
  }
  return distinct;
}

bool is_cheap_source(Value value) {
  return value->is(Opcode::kIota) || (value->is(Opcode::kConstant) && value->shape.elements() <= kMaxSunkElements);
}

// How the bodies get each input from now on. Those that they no longer read stay until `remove_dead_results`.
struct Rewiring {
  Dims groups;             // the input to read in its place
  std::vector<bool> sunk;  // whether it is computed inside instead
  Values added;            // the operands of sunk broadcasts, in order, which become further inputs
};

std::unique_ptr<Computation> rewire(const Computation& old, const Values& inputs, const Rewiring& rewiring,
                                    bool is_trip) {
  auto body = std::make_unique<Computation>();
  body->name = old.name;
  for (Value input : joined(inputs, rewiring.added)) body->add_parameter(input->shape);
  for (Value parameter : old.parameters) body->parameters[parameter->position()]->name = parameter->name;
  Values arguments;
  size_t next_added = inputs.size();
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!rewiring.sunk[i]) {
      arguments.push_back(rewiring.groups[i] == i ? body->parameters[i] : arguments[rewiring.groups[i]]);
      continue;
    }
    Values sources;
    for (Value source : inputs[i]->operands) {
      sources.push_back(is_cheap_source(source) ? body->add(source->with_operands({}))
                                                : body->parameters[next_added++]);
    }
    arguments.push_back(body->add(inputs[i]->with_operands(std::move(sources))));
  }
  body->results = body->inline_copy(old, arguments);
  if (!is_trip) return body;
  body->results.resize(body->parameters.size());
  for (size_t i = 0; i < body->parameters.size(); ++i) {
    if (i >= inputs.size() || arguments[i] != body->parameters[i]) body->results[i] = body->parameters[i];
  }
  return body;
}

// Has the bodies read one of each group of equal inputs, and make constants, iotas and broadcasts for themselves.
Replacement rewire_inputs(Builder& builder, const Instruction& instruction) {
  const bool is_loop = instruction.is(Opcode::kWhile);
  const Values inputs = inputs_of(instruction);
  const std::vector<bool> read = read_inputs(instruction);
  Rewiring rewiring{equal_inputs(instruction, inputs, read), std::vector<bool>(inputs.size()), {}};
  bool changes = false;
  for (int64_t i = 0; i < std::ssize(inputs); ++i) {
    const bool repeated = rewiring.groups[i] != i;
    const bool fixed = !is_loop || is_unchanged_state(instruction, i);
    const bool is_broadcast = inputs[i]->is(Opcode::kBroadcast);
    rewiring.sunk[i] = read[i] && fixed && !repeated && (is_broadcast || is_cheap_source(inputs[i]));
    if (rewiring.sunk[i] && is_broadcast && !is_cheap_source(inputs[i]->operands[0])) {
      rewiring.added.push_back(inputs[i]->operands[0]);
    }
    changes |= repeated || rewiring.sunk[i];
  }
  if (!changes) return std::nullopt;

  Builder::Bodies bodies;
  for (const auto& body : instruction.bodies) {
    bodies.push_back(rewire(*body, inputs, rewiring, is_loop && body == instruction.bodies[1]));
  }
  const Values results = builder.results(
      builder.make(instruction.opcode, joined(instruction.operands, rewiring.added), {}, std::move(bodies)));
  return is_loop ? pick(results, rewiring.groups) : results;
}

Replacement inline_short_loop(Builder& builder, const Instruction& loop) {
  const std::optional<int64_t> trips = trip_count(loop);
  const auto& tests = loop.body(0).instructions();
  const auto has_effect = [](const auto& instruction) { return instruction->has_side_effect(); };
  if (!trips || *trips > 1 || std::any_of(tests.begin(), tests.end(), has_effect)) return std::nullopt;
  return *trips == 0 ? loop.operands : builder.computation().inline_copy(loop.body(1), loop.operands);
}

Replacement inline_known_branch(Builder& builder, const Instruction& conditional) {
  const int64_t last = std::ssize(conditional.bodies) - 1;
  const std::optional<int64_t> index = last == 0 ? 0 : integer_splat_of(conditional.operands[0]);
  if (!index) return std::nullopt;
  const Computation& branch = *conditional.bodies[*index < 0 || *index > last ? last : *index];
  return builder.computation().inline_copy(branch, inputs_of(conditional));
}

}  // namespace

Replacement simplify_control(Builder& builder, const Instruction& instruction) {
  Replacement inlined = instruction.is(Opcode::kWhile) ? inline_short_loop(builder, instruction)
                                                       : inline_known_branch(builder, instruction);
  return inlined ? inlined : rewire_inputs(builder, instruction);
}

}  // namespace stretto
