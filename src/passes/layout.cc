#include "passes/layout.h"

#include <map>
#include <unordered_set>

#include "ir/builder.h"
#include "passes/fusibility.h"
#include "passes/hoist_invariants.h"
#include "passes/views.h"

namespace stretto {
namespace {

// With so many rows a dot is cut into tiles, each of which would pack the right operand again.
constexpr int64_t kLeastRowsToShare = 192;
constexpr int64_t kMostSharedBytes = 4 << 20;
constexpr int64_t kLeastTableReuse = 16;

Dims free_dims(const Instruction& operand, const Dims& batch, const Dims& contracting) {
  return other_dims(operand.shape.rank(), joined(batch, contracting));
}

bool is_library_dot(const Instruction& instruction) {
  return instruction.is(Opcode::kDot) && !is_pointwise(instruction) && is_float(instruction.shape.type);
}

// The same dot with its operands exchanged, and where each of the original's dimensions is in its result.
std::pair<Instruction*, Dims> exchanged(Builder& builder, const Instruction& dot) {
  const auto& dims = dot.get<DotDims>();
  const auto batch = static_cast<int64_t>(dims.lhs_batch.size());
  const auto right = static_cast<int64_t>(free_dims(*dot.operands[1], dims.rhs_batch, dims.rhs_contracting).size());
  Dims places = count_to(dot.shape.rank());
  std::rotate(places.begin() + batch, places.begin() + batch + right, places.end());
  const DotDims mirrored{dims.rhs_batch, dims.lhs_batch, dims.rhs_contracting, dims.lhs_contracting};
  return {builder.dot(dot.operands[1], dot.operands[0], mirrored, dot.shape.type), places};
}

// Makes the right operand the one that gives the stored result its last dimension.
void orient_dots(Computation& computation) {
  std::unordered_set<const Instruction*> read_once;
  const auto users = computation.users();
  for (const auto& instruction : computation.instructions()) {
    if (is_library_dot(*instruction) && users[instruction->id].size() == 1) read_once.insert(&*instruction);
  }
  for (const Instruction* result : computation.results) read_once.erase(result);
  const auto comes_from_left = [](const Instruction& dot, int64_t dim) {
    const auto& dims = dot.get<DotDims>();
    return dim >= dims.lhs_batch.size() && dim < dot.operands[0]->shape.rank() - dims.lhs_contracting.size();
  };
  computation.rewrite([&](Instruction& instruction) -> Instruction* {
    Builder builder(computation, &instruction);
    if (is_library_dot(instruction) && instruction.shape.rank() > 0 &&
        comes_from_left(instruction, instruction.shape.rank() - 1)) {
      return exchanged(builder, instruction).first;
    }
    if (!instruction.is(Opcode::kTranspose) || !read_once.contains(instruction.operands[0])) return nullptr;
    if (!comes_from_left(*instruction.operands[0], instruction.dimensions().back())) return nullptr;
    const auto [dot, places] = exchanged(builder, *instruction.operands[0]);
    return builder.transpose(dot, pick(places, instruction.dimensions()));
  });
  computation.remove_dead();
}

class LayoutChooser {
 public:
  LayoutChooser(Computation& computation, bool is_loop_body, const PanelWidth& panel_width)
      : computation_(computation), panel_width_(panel_width) {
    for (size_t i = 0; is_loop_body && i < computation.parameters.size(); ++i) {
      if (computation.results[i] == computation.parameters[i]) invariant_.insert(computation.parameters[i]);
    }
  }

  void run() {
    find_summed_along_last();
    find_dots_beside_code();
    computation_.rewrite([&](Instruction& instruction) -> Instruction* {
      if (is_library_dot(instruction)) return pack_right_operand(instruction);
      return instruction.is(Opcode::kBroadcast) ? turn_table(instruction) : nullptr;
    });
    computation_.remove_dead();
  }

 private:
  // What flows, element by element, into a reduction of the last dimension alone.
  void find_summed_along_last() {
    for (int id = computation_.size(); id-- > 0;) {
      const Instruction& instruction = *computation_.instructions()[id];
      const bool sums_last = instruction.is(Opcode::kReduce) &&
                             instruction.dimensions() == Dims{instruction.operands[0]->shape.rank() - 1};
      if (sums_last || (is_elementwise(instruction.opcode) && summed_along_last_.contains(&instruction))) {
        summed_along_last_.insert(instruction.operands.begin(), instruction.operands.end());
      }
    }
  }

  // Only these can come to share tiles with other work.
  void find_dots_beside_code() {
    for (const auto& instruction : computation_.instructions()) {
      for (Instruction* operand : instruction->operands) {
        const Instruction* source = view_source(operand);
        if (is_view(*instruction) || (!is_generated(*source) && !is_library_dot(*source))) continue;
        if (is_generated(*instruction) || is_library_dot(*instruction)) beside_code_.insert({source, &*instruction});
      }
    }
  }

  Instruction* stored_transpose(Builder& builder, Instruction* operand, const Dims& dims, const Dims& permutation) {
    Instruction*& copy = copies_[{operand, dims, permutation}];
    if (copy == nullptr)
      copy = builder.unary(Opcode::kCopy, builder.transpose(builder.reshape(operand, dims), permutation));
    return copy;
  }

  Instruction* turn_table(const Instruction& broadcast) {
    const Dims& dims = broadcast.shape.dims;
    const Dims& placement = broadcast.dimensions();
    Instruction* table = broadcast.operands[0];
    const int64_t rank = table->shape.rank();
    if (rank < 2 || placement[rank - 2] != broadcast.shape.rank() - 2) return nullptr;
    const bool narrow = dims.back() <= 4 || (dims.back() <= kUnrolledTerms && summed_along_last_.contains(&broadcast));
    if (!narrow || dims[dims.size() - 2] < 8 || table->shape.elements() * kLeastTableReuse > product(dims))
      return nullptr;
    Builder builder(computation_, &broadcast);
    Dims turn = count_to(rank);
    std::swap(turn[rank - 1], turn[rank - 2]);
    return builder.broadcast(builder.transpose(stored_transpose(builder, table, table->shape.dims, turn), turn), dims,
                             placement);
  }

  Instruction* pack_right_operand(const Instruction& dot) {
    const auto& dims = dot.get<DotDims>();
    Instruction* lhs = dot.operands[0];
    Instruction* rhs = dot.operands[1];
    const Dims free = free_dims(*rhs, dims.rhs_batch, dims.rhs_contracting);
    if (free.size() != 1) return nullptr;
    const int64_t rows = product(pick(lhs->shape.dims, free_dims(*lhs, dims.lhs_batch, dims.lhs_contracting)));
    const int64_t columns = rhs->shape.dims[free[0]];
    const Instruction* source = view_source(rhs);
    const bool invariant = invariant_.contains(source) || (!invariant_.empty() && source->is(Opcode::kConstant));
    // Narrow operands are widened as they are packed, which each tile would do anyway.
    const bool shared = rows >= kLeastRowsToShare && rhs->shape.bytes() <= kMostSharedBytes &&
                        rhs->shape.type == dot.shape.type && beside_code_.contains(&dot);
    if (!invariant && !shared) return nullptr;

    int64_t width = panel_width_(rhs->shape.type, rows);
    const bool along_columns = strides_in(*source, *rhs).value().strides[free[0]] == 1;
    if (rows == 1 || columns % width != 0) width = columns;
    if (width == columns && (along_columns || columns == 1)) return nullptr;

    Dims split = rhs->shape.dims;
    split[free[0]] = width;
    split.insert(split.begin() + free[0], columns / width);
    const auto moved = [&](Dims list) {
      for (int64_t& dim : list) dim += dim > free[0] ? 1 : 0;
      return list;
    };
    const Dims permutation =
        joined(joined(moved(dims.rhs_batch), {free[0]}), joined(moved(dims.rhs_contracting), {free[0] + 1}));
    DotDims packed{dims.lhs_batch, count_to(static_cast<int64_t>(dims.rhs_batch.size())), dims.lhs_contracting};
    for (size_t i = 0; i < dims.rhs_contracting.size(); ++i)
      packed.rhs_contracting.push_back(static_cast<int64_t>(dims.rhs_batch.size() + 1 + i));
    Builder builder(computation_, &dot);
    Instruction* result = builder.dot(lhs, stored_transpose(builder, rhs, split, permutation), packed, dot.shape.type);
    return builder.reshape(result, dot.shape.dims);
  }

  Computation& computation_;
  const PanelWidth& panel_width_;
  std::unordered_set<const Instruction*> invariant_;
  std::unordered_set<const Instruction*> summed_along_last_;
  std::unordered_set<const Instruction*> beside_code_;
  std::map<std::tuple<const Instruction*, Dims, Dims>, Instruction*> copies_;
};

// transpose(reshape(dot)) becomes reshape(transpose(dot)) where the reshape only joins the panels, so that the dot can
// still write its result in the transposed order.
void move_transposes_to_dots(Computation& computation) {
  computation.rewrite([&](Instruction& transpose) -> Instruction* {
    if (!transpose.is(Opcode::kTranspose) || !transpose.operands[0]->is(Opcode::kReshape)) return nullptr;
    const Dims& joined_dims = transpose.operands[0]->shape.dims;
    Instruction* dot = transpose.operands[0]->operands[0];
    const int64_t last = transpose.shape.rank() - 1;
    if (!dot->is(Opcode::kDot) || dot->shape.rank() != last + 2 || transpose.dimensions().back() != last ||
        !std::equal(joined_dims.begin(), joined_dims.end() - 1, dot->shape.dims.begin())) {
      return nullptr;
    }
    Builder builder(computation, &transpose);
    return builder.reshape(builder.transpose(dot, joined(transpose.dimensions(), {last + 1})), transpose.shape.dims);
  });
  computation.remove_dead();
}

void lay_out_sequence(Computation& computation, bool is_loop_body, const PanelWidth& panel_width) {
  for (const auto& instruction : computation.instructions()) {
    if (instruction->is(Opcode::kWhile)) lay_out_sequence(instruction->body(1), true, panel_width);
    if (!instruction->is(Opcode::kConditional)) continue;
    for (const auto& branch : instruction->bodies) lay_out_sequence(*branch, false, panel_width);
  }
  orient_dots(computation);
  LayoutChooser(computation, is_loop_body, panel_width).run();
  move_transposes_to_dots(computation);
}

}  // namespace

void lay_out(Computation& entry, const PanelWidth& panel_width) {
  lay_out_sequence(entry, false, panel_width);
  for_each_sequence(entry, [](Computation& computation) { hoist_invariants(computation); });
}

}  // namespace stretto
