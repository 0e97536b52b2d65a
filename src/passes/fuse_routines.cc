#include "passes/fuse_routines.h"

#include <unordered_set>

#include "base/error.h"
#include "ir/builder.h"
#include "passes/fusibility.h"
#include "passes/mark_tf32.h"
#include "passes/views.h"

namespace stretto {
namespace {

constexpr int64_t kLeastTransposedElements = 256;

// Whether the contraction can write its result in the order that `transpose` asks for.
bool absorbs(const Instruction& contraction, const Instruction& transpose) {
  if (!transpose.is(Opcode::kTranspose)) return false;
  if (contraction.is(Opcode::kConvolution)) return true;
  return contraction.is(Opcode::kDot) && transpose.dimensions().back() >= contraction.get<DotDims>().lhs_batch.size();
}

// A transpose that is stored as it is, and is better done in blocks than as part of its producer.
bool is_stored_transpose(const Instruction& stored) {
  if (!stored.is(Opcode::kTranspose) || stored.shape.elements() < kLeastTransposedElements) return false;
  const bool moves_last = stored.dimensions().back() != stored.shape.rank() - 1;
  return moves_last || !is_generated(*view_source(stored.operands[0]));
}

Instruction* source_for(const Instruction& operation, Instruction* operand) {
  if (!operation.is(Opcode::kConvolution)) return view_source(operand);
  return operand->is(Opcode::kTranspose) ? operand->operands[0] : operand;
}

Instruction* copy_views(Computation& body, const Instruction* source, const Instruction* value) {
  if (value == source) return body.add_parameter(source->shape);
  return body.add(value->with_operands({copy_views(body, source, value->operands[0])}));
}

Instruction* wrap(Computation& computation, const Instruction& operation, const Instruction* transpose,
                  bool takes_rounding = false) {
  auto body = std::make_unique<Computation>();
  std::vector<Instruction*> sources;
  std::vector<Instruction*> views;
  for (Instruction* operand : operation.operands) {
    sources.push_back(source_for(operation, takes_rounding && is_tf32_dot(operation) ? operand->operands[0] : operand));
    views.push_back(copy_views(*body, sources.back(), operand));
  }
  Instruction* root = body->add(operation.with_operands(views));
  if (transpose != nullptr) root = body->add(transpose->with_operands({root}));
  body->results = Builder(*body).results(root);
  Instruction* fusion =
      Builder(computation, &operation)
          .make(Opcode::kFusion, root->shape, sources, Fusion{Fusion::Kind::kRoutine}, only_body(std::move(body)));
  fusion->name = name_of(operation.opcode);
  return fusion;
}

}  // namespace

void fuse_routines(Computation& computation, const std::function<bool(const Instruction&)>& has_routine,
                   bool takes_rounding) {
  const auto users = computation.users();
  const std::unordered_set<const Instruction*> results(computation.results.begin(), computation.results.end());
  const auto is_routine = [&](const Instruction& instruction) {
    // Whether a dot is short depends on its batch, and the choice of tensor cores must not.
    return (!is_generated(instruction) || (takes_rounding && is_tf32_dot(instruction))) && has_routine(instruction);
  };
  std::unordered_set<const Instruction*> transposed;
  for (const auto& instruction : computation.instructions()) {
    const std::vector<Instruction*>& readers = users[instruction->id];
    if (readers.size() == 1 && !results.contains(&*instruction) && absorbs(*instruction, *readers[0]) &&
        is_routine(*instruction)) {
      transposed.insert(&*instruction);
    }
  }
  computation.rewrite([&](Instruction& instruction) -> Instruction* {
    if (transposed.contains(&instruction)) return nullptr;
    if (is_routine(instruction)) return wrap(computation, instruction, nullptr, takes_rounding);
    if (instruction.operands.size() != 1) return nullptr;
    Instruction& operand = *instruction.operands[0];
    if (transposed.contains(&operand)) return wrap(computation, operand, &instruction, takes_rounding);
    if (instruction.is(Opcode::kCopy) && is_stored_transpose(operand)) return wrap(computation, operand, nullptr);
    if (results.contains(&instruction) && is_stored_transpose(instruction))
      return wrap(computation, instruction, nullptr);
    return nullptr;
  });
  computation.remove_dead();
}

const Instruction& routine_operation(const Computation& body) {
  for (const auto& instruction : body.instructions()) {
    if (is_contraction(*instruction)) return *instruction;
  }
  const Instruction& root = *body.results[0];
  if (root.is(Opcode::kGetTupleElement)) return *root.operands[0];
  return root;
}

Strides operand_strides(const Instruction& operand) {
  const Instruction& view = operand.is(Opcode::kReducePrecision) ? *operand.operands[0] : operand;
  const Instruction* parameter = &view;
  while (!parameter->is(Opcode::kParameter)) parameter = parameter->operands[0];
  return strides_in(*parameter, view).value();
}

std::vector<Strides> routine_strides(const Computation& body) {
  const Instruction& operation = routine_operation(body);
  std::vector<Strides> arrays;
  for (const Instruction* operand : operation.operands) arrays.push_back(operand_strides(*operand));
  for (int i = 0; i < operation.shape.result_count(); ++i) {
    const Instruction& result = *body.results[i];
    const Instruction& stored = result.is(Opcode::kConvert) ? *result.operands[0] : result;
    Dims strides = row_major_strides(stored.shape.dims);
    if (stored.is(Opcode::kTranspose) && &stored != &operation)
      strides = pick(strides, inverse_permutation(stored.dimensions()));
    arrays.push_back({strides});
  }
  return arrays;
}

}  // namespace stretto
