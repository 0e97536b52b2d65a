#include "passes/fusibility.h"

#include <numeric>

namespace stretto {
namespace {

constexpr int64_t kAlwaysUnrolledElements = 4;
constexpr int64_t kUnrolledElements = 16;
constexpr int64_t kRecomputedCost = 6;

// A short chain of multiply-adds beats a call of the library.
bool is_short_dot(const Instruction& dot) {
  const ElementType type = dot.shape.type;
  if (dot.operands[0]->shape.type != type || is_narrow_float(type) || is_complex(type)) return false;
  const int64_t terms = term_count(dot);
  const int64_t batch = product(pick(dot.operands[0]->shape.dims, dot.get<DotDims>().lhs_batch));
  return terms <= 4 || (terms <= kUnrolledTerms && terms * dot.shape.elements() / batch <= 128);
}

int64_t operation_cost(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kDivide:
    case Opcode::kSqrt:
    case Opcode::kRsqrt:
      return 8;
    case Opcode::kCos:
    case Opcode::kErf:
    case Opcode::kExp:
    case Opcode::kExpm1:
    case Opcode::kLog:
    case Opcode::kLog1p:
    case Opcode::kLogistic:
    case Opcode::kRemainder:
    case Opcode::kSin:
    case Opcode::kTanh:
      return 25;
    case Opcode::kAcos:
    case Opcode::kAcosh:
    case Opcode::kAsin:
    case Opcode::kAsinh:
    case Opcode::kAtan2:
    case Opcode::kAtanh:
    case Opcode::kCbrt:
    case Opcode::kCosh:
    case Opcode::kPower:
    case Opcode::kSinh:
    case Opcode::kTan:
      return 60;
    case Opcode::kGather:
      return 3;
    default:
      return term_count(instruction);
  }
}

bool gathers_rows(const Instruction& instruction) {
  return instruction.is(Opcode::kGather) && instruction.shape.rank() > 0 &&
         instruction.get<Indexing>().slice_sizes.back() >= 8 &&
         contains(instruction.get<Indexing>().window_dims, instruction.shape.rank() - 1);
}

// Choosing between operands is cheap where one of them is nearly always chosen, as in a roll, and free along a last
// dimension so short that its loop is unrolled.
bool is_cheap_choice(const Instruction& concatenate) {
  const int64_t dim = concatenate.position();
  const int64_t extent = concatenate.shape.dims[dim];
  const auto& operands = concatenate.operands;
  if (dim == concatenate.shape.rank() - 1 && extent <= kUnrolledExtent) return true;
  return operands.size() <= 3 &&
         std::ranges::all_of(operands, [](const Instruction* it) { return is_index_arithmetic(*it); }) &&
         std::ranges::any_of(operands, [&](const Instruction* it) { return it->shape.dims[dim] * 8 >= extent * 7; });
}

// Such an update mostly reads the array too, as a stencil does, and so could not be made in place.
bool replaces_most(const Instruction& update) {
  return update.operands[1]->shape.elements() * 4 >= update.shape.elements() * 3 &&
         std::all_of(update.operands.begin() + 2, update.operands.end(),
                     [](const Instruction* start) { return start->is(Opcode::kConstant); });
}

bool can_unroll(const Instruction& instruction) {
  const bool selects = instruction.is(Opcode::kConcatenate) || instruction.is(Opcode::kDynamicUpdateSlice);
  return (selects || is_pointwise(instruction)) && instruction.shape.elements() <= kUnrolledElements;
}

}  // namespace

bool is_index_arithmetic(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kBroadcast:
    case Opcode::kDynamicSlice:
    case Opcode::kIota:
    case Opcode::kPad:
    case Opcode::kReshape:
    case Opcode::kReverse:
    case Opcode::kSlice:
    case Opcode::kTranspose:
      return true;
    default:
      return false;
  }
}

int64_t term_count(const Instruction& instruction) {
  if (instruction.is(Opcode::kReduce)) {
    return product(pick(instruction.operands[0]->shape.dims, instruction.dimensions()));
  }
  if (instruction.is(Opcode::kDot)) {
    return product(pick(instruction.operands[0]->shape.dims, instruction.get<DotDims>().lhs_contracting));
  }
  int64_t terms = 1;
  if (instruction.is(Opcode::kReduceWindow)) {
    for (const WindowDim& dim : instruction.get<Window>().dims) terms *= dim.size;
  }
  return terms;
}

bool is_pointwise(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
      return !instruction.shape.is_tuple() && term_count(instruction) <= kUnrolledTerms;
    case Opcode::kDot:
      return is_short_dot(instruction);
    case Opcode::kConcatenate:
      return is_cheap_choice(instruction);
    case Opcode::kDynamicUpdateSlice:
      return replaces_most(instruction);
    case Opcode::kGather:
      return true;
    default:
      return is_elementwise(instruction.opcode) || is_index_arithmetic(instruction);
  }
}

bool is_generated(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::kConcatenate:
    case Opcode::kDynamicUpdateSlice:
    case Opcode::kReduce:
    case Opcode::kReduceWindow:
    case Opcode::kScatter:
      return true;
    default:
      return is_pointwise(instruction);
  }
}

int64_t element_cost(const Instruction& instruction) {
  if (is_index_arithmetic(instruction) || instruction.is(Opcode::kConcatenate)) return 0;
  const bool complex = !instruction.operands.empty() && is_complex(instruction.operands[0]->shape.type);
  return operation_cost(instruction) * (complex ? 4 : 1);
}

// Small arrays are judged a connected region at a time, as passing between scalars and vectors costs too. Vectors
// win on long element-wise chains, and lose where elements keep moving between lanes.
std::vector<bool> find_unrolled(const Computation& computation) {
  const auto is_debatable = [](const Instruction& instruction) {
    return can_unroll(instruction) && instruction.shape.elements() > kAlwaysUnrolledElements;
  };
  std::vector<int> regions(computation.size());
  std::iota(regions.begin(), regions.end(), 0);
  const auto region_of = [&](int id) {
    while (regions[id] != id) id = regions[id] = regions[regions[id]];
    return id;
  };
  for (const auto& instruction : computation.instructions()) {
    if (!is_debatable(*instruction)) continue;
    for (const Instruction* operand : instruction->operands) {
      const bool links = is_debatable(*operand) && !operand->is(Opcode::kBroadcast);
      if (links) regions[region_of(operand->id)] = region_of(instruction->id);
    }
  }

  std::vector<int64_t> saving(computation.size());
  for (const auto& instruction : computation.instructions()) {
    if (!is_debatable(*instruction) || instruction->is(Opcode::kBroadcast)) continue;
    const int64_t elements = instruction->shape.elements();
    const int64_t cost = element_cost(*instruction);
    const bool stays_in_lanes = is_elementwise(instruction->opcode) || instruction->is(Opcode::kReshape) ||
                                instruction->is(Opcode::kIota) || instruction->is(Opcode::kDynamicSlice);
    const int64_t as_vectors = stays_in_lanes ? cost * 3 : (cost + 2) * elements + 30;
    saving[region_of(instruction->id)] += as_vectors - cost * elements;
  }

  std::vector<bool> unrolled(computation.size());
  for (const auto& instruction : computation.instructions()) {
    unrolled[instruction->id] =
        can_unroll(*instruction) && (!is_debatable(*instruction) || saving[region_of(instruction->id)] > 0);
  }
  return unrolled;
}

std::vector<bool> find_recomputable(const Computation& computation) {
  struct Chain {
    int64_t cost = 0;
    std::vector<const Instruction*> sources;
  };
  std::vector<Chain> chains(computation.size());
  std::vector<bool> recomputable(computation.size());
  for (const auto& owned : computation.instructions()) {
    const Instruction& instruction = *owned;
    Chain& chain = chains[instruction.id];
    chain.sources = {&instruction};
    if (instruction.is(Opcode::kIota) || (instruction.is(Opcode::kConstant) && instruction.shape.rank() == 0)) {
      chain.sources.clear();
    } else if (instruction.is(Opcode::kBroadcast) || instruction.is(Opcode::kReshape)) {
      chain = chains[instruction.operands[0]->id];
    } else if (is_index_arithmetic(instruction)) {
      chain.cost = chains[instruction.operands[0]->id].cost;
    } else if (gathers_rows(instruction)) {
      recomputable[instruction.id] = true;
    } else if (is_elementwise(instruction.opcode) && !instruction.is(Opcode::kCopy)) {
      Chain longer{element_cost(instruction)};
      int64_t read = 0;
      for (const Instruction* operand : instruction.operands) {
        longer.cost += chains[operand->id].cost;
        for (const Instruction* source : chains[operand->id].sources) {
          if (contains(longer.sources, source)) continue;
          longer.sources.push_back(source);
          read += source->shape.elements();
        }
      }
      recomputable[instruction.id] = longer.cost <= kRecomputedCost && read * 2 <= instruction.shape.elements() * 3;
      if (recomputable[instruction.id]) chain = std::move(longer);
    }
  }
  return recomputable;
}

void for_each_reshape_group(const Dims& from, const Dims& to,
                            const std::function<void(size_t, size_t, size_t, size_t)>& visit) {
  size_t i = 0;
  size_t j = 0;
  while (true) {
    while (i < from.size() && from[i] == 1) ++i;
    while (j < to.size() && to[j] == 1) ++j;
    if (i == from.size() || j == to.size()) return;
    const size_t first_from = i;
    const size_t first_to = j;
    int64_t from_elements = from[i++];
    int64_t to_elements = to[j++];
    while (from_elements != to_elements) {
      if (from_elements < to_elements) {
        from_elements *= from[i++];
      } else {
        to_elements *= to[j++];
      }
    }
    visit(first_from, i, first_to, j);
  }
}

}  // namespace stretto
