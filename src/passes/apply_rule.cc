#include "passes/apply_rule.h"

#include <unordered_set>
#include <utility>

#include "passes/equivalence.h"

namespace stretto {
namespace {

// A rule can chase a value down a chain as long as the program. This bounds the stack, and the time for each chase.
constexpr int kMaxDepth = 100;

struct ValueHash {
  size_t operator()(const Instruction* instruction) const {
    const bool any_order = is_commutative(*instruction);
    uint64_t operands = 0;
    for (const Instruction* operand : instruction->operands) {
      operands = any_order ? operands + hash_combine(1, operand->id) : hash_combine(operands + 1, operand->id);
    }
    return hash_combine(operation_hash(*instruction), operands);
  }
};

struct SameValue {
  bool operator()(const Instruction* a, const Instruction* b) const {
    if (a->opcode != b->opcode) return false;
    const bool swapped = is_commutative(*a) && a->operands[0] == b->operands[1] && a->operands[1] == b->operands[0];
    return (swapped || a->operands == b->operands) && same_operation(*a, *b);
  }
};

class Rewriter {
 public:
  Rewriter(Computation& output, const Rule& rule, int expected_size) : output_(output), rule_(rule) {
    known_.reserve(expected_size);
  }

  bool changed() const { return changed_; }

  // Moves the instructions of `source` to the output, and returns what `results` became.
  Values splice(const Computation& source, Values results, int depth) {
    Values moved;            // every result of every instruction
    std::vector<int> first;  // by id: where its results start in `moved`
    const auto translate = [&](Values& values) {
      for (Value& value : values) {
        const bool local = value->id < source.size() && source.instructions()[value->id].get() == value;
        if (local) value = moved[first[value->id]];
      }
    };
    for (const auto& instruction : source.instructions()) {
      if (instruction->is(Opcode::kGetTupleElement)) {
        first.push_back(first[instruction->operands[0]->id] + static_cast<int>(instruction->position()));
        continue;
      }
      translate(instruction->operands);
      first.push_back(static_cast<int>(moved.size()));
      emit(*instruction, depth, moved);
    }
    translate(results);
    return results;
  }

 private:
  void emit(Instruction& instruction, int depth, Values& results) {
    if (instruction.is(Opcode::kParameter)) return results.push_back(output_.add(std::move(instruction)));
    if (const auto found = known_.find(&instruction); found != known_.end()) {
      changed_ = true;
      return append_results(*found, results);
    }
    Computation scratch;
    Builder builder(scratch, &instruction);
    if (Replacement replacement = depth < kMaxDepth ? rule_(builder, instruction) : std::nullopt) {
      changed_ = true;
      for (Value value : splice(scratch, std::move(*replacement), depth + 1)) results.push_back(value);
      return;
    }
    Value added = output_.add(std::move(instruction));
    if (added->shape.is_tuple()) Builder(output_, added).results(added);
    if (!added->has_side_effect()) known_.insert(added);
    append_results(added, results);
  }

  // In the output, a tuple is directly followed by a get-tuple-element for each part.
  void append_results(Value value, Values& results) const {
    const int first = value->shape.is_tuple() ? value->id + 1 : value->id;
    for (int i = 0; i < value->shape.result_count(); ++i) results.push_back(output_.instructions()[first + i].get());
  }

  Computation& output_;
  const Rule& rule_;
  std::unordered_set<Instruction*, ValueHash, SameValue> known_;
  bool changed_ = false;
};

}  // namespace

bool apply_rule(Computation& computation, const Rule& rule) {
  const Computation old = std::exchange(computation, {});
  computation.name = old.name;
  Rewriter rewriter(computation, rule, old.size());
  computation.results = rewriter.splice(old, old.results, 0);
  computation.remove_dead();
  return rewriter.changed();
}

}  // namespace stretto
