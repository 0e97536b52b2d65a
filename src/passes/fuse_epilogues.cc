#include "passes/fuse_epilogues.h"

#include <unordered_map>

#include "ir/builder.h"
#include "ir/instruction_kinds.h"
#include "passes/fuse_routines.h"

namespace stretto {
namespace {

// Beyond these, an epilogue's registers and code would slow the product down.
constexpr int kMostInstructions = 256;
constexpr size_t kMostArrays = 16;

bool is_product(const Instruction& instruction) {
  return is_routine_fusion(instruction) && is_contraction(routine_operation(instruction.body()));
}

// A product that waited for a collective could no longer overlap it.
bool comes_from_collective(const Instruction* value) {
  while (value->is(Opcode::kGetTupleElement) || value->is(Opcode::kReshape)) value = value->operands[0];
  return std::holds_alternative<Collective>(value->attributes);
}

// Whether the transposed elements still lie side by side along the product's rows or columns.
bool keeps_lines(const Instruction& transpose, const Instruction& product) {
  const int64_t last = transpose.dimensions().back(), rank = transpose.shape.rank();
  if (last == rank - 1) return true;
  const Instruction& operation = routine_operation(product.body());
  return operation.is(Opcode::kDot) && transpose.operands[0]->shape.dims == operation.shape.dims && last == rank - 2 &&
         last >= std::ssize(operation.get<DotDims>().lhs_batch);
}

// Whether each element of each result depends on one sum at most, and no two elements of a result on the same.
bool is_epilogue(const Instruction& consumer, size_t operand) {
  const Instruction& product = *consumer.operands[operand];
  const Computation& body = consumer.body();
  if (body.size() > kMostInstructions || consumer.operands.size() + body.results.size() > kMostArrays) return false;
  if (std::ranges::count(consumer.operands, &product) > 1) return false;
  // By id, for what depends on the sums: the last instruction that changed their order.
  std::vector<const Instruction*> orders(body.size());
  orders[body.parameters[operand]->id] = body.parameters[operand];
  for (const auto& instruction : body.instructions()) {
    if (instruction->is(Opcode::kDot)) return false;
    const Instruction*& order = orders[instruction->id];
    for (const Instruction* input : instruction->operands) {
      if (orders[input->id] == nullptr) continue;
      if (order != nullptr && order != orders[input->id]) return false;
      order = orders[input->id];
    }
    if (order == nullptr || instruction->is(Opcode::kParameter)) continue;
    if (instruction->is(Opcode::kTranspose) && keeps_lines(*instruction, product)) {
      order = instruction.get();
    } else if (!is_elementwise(instruction->opcode) && !instruction->is(Opcode::kReshape)) {
      return false;
    }
  }
  return std::ranges::all_of(body.results, [&](const Instruction* result) {
    return orders[result->id] != nullptr ||
           (is_elementwise(result->opcode) && result->shape.elements() == product.shape.elements());
  });
}

Instruction* make_fusion(Computation& computation, const Instruction& product, std::vector<Instruction*> operands,
                         std::unique_ptr<Computation> body) {
  std::vector<Shape> shapes;
  for (const Instruction* result : body->results) shapes.push_back(result->shape);
  Instruction* fusion = Builder(computation, &product)
                            .make(Opcode::kFusion, Shape::of_results(shapes), std::move(operands), product.attributes,
                                  only_body(std::move(body)));
  fusion->name = product.name;
  return fusion;
}

// With `keeps_sums`, the product's own result follows the consumer's.
Instruction* merge(Computation& computation, const Instruction& product, const Instruction& consumer, bool keeps_sums) {
  std::unique_ptr<Computation> body = product.body().clone();
  Instruction* sums = body->results[0];
  std::vector<Instruction*> operands = product.operands, arguments;
  for (Instruction* operand : consumer.operands) {
    if (operand != &product) operands.push_back(operand);
    arguments.push_back(operand == &product ? sums : body->add_parameter(operand->shape));
  }
  body->results = body->inline_copy(consumer.body(), arguments);
  if (keeps_sums) body->results.push_back(sums);
  return make_fusion(computation, product, std::move(operands), std::move(body));
}

// By id: how many instructions read each one, where being a result counts as one more.
std::vector<size_t> reader_counts(const Computation& computation, const std::vector<std::vector<Instruction*>>& users) {
  std::vector<size_t> counts;
  for (const std::vector<Instruction*>& readers : users) counts.push_back(readers.size());
  for (const Instruction* result : computation.results) ++counts[result->id];
  return counts;
}

}  // namespace

void absorb_conversions(Computation& computation) {
  const auto users = computation.users();
  const std::vector<size_t> readers = reader_counts(computation, users);
  std::unordered_map<const Instruction*, const Instruction*> products;  // by conversion
  for (const auto& product : computation.instructions()) {
    if (!is_product(*product) || readers[product->id] != 1 || users[product->id].empty()) continue;
    const Instruction* reader = users[product->id][0];
    if (reader->is(Opcode::kConvert) && byte_width(reader->shape.type) < byte_width(product->shape.type))
      products[reader] = product.get();
  }
  if (products.empty()) return;
  computation.rewrite([&](Instruction& instruction) -> Instruction* {
    const auto found = products.find(&instruction);
    if (found == products.end()) return nullptr;
    std::unique_ptr<Computation> body = found->second->body().clone();
    body->results = {body->add(instruction.with_operands(body->results))};
    return make_fusion(computation, *found->second, found->second->operands, std::move(body));
  });
  computation.remove_dead();
}

// Nothing before a product's first reader depends on it, so the merged fusion can stand where that reader stood.
void fuse_epilogues(Computation& computation) {
  struct Merge {
    const Instruction* product;
    bool keeps_sums;
  };
  const auto users = computation.users();
  const std::vector<size_t> readers = reader_counts(computation, users);
  std::unordered_map<const Instruction*, Merge> merges;  // by consumer; of two products the later is taken
  for (const auto& product : computation.instructions()) {
    if (!is_product(*product) || users[product->id].empty()) continue;
    const Instruction& consumer = *users[product->id][0];
    if (!is_loop_fusion(consumer) || std::ranges::any_of(consumer.operands, comes_from_collective)) continue;
    if (is_epilogue(consumer, position_of(consumer.operands, product.get())))
      merges[&consumer] = {product.get(), readers[product->id] > 1};
  }
  if (merges.empty()) return;

  std::unordered_map<const Instruction*, Instruction*> kept;  // by product
  const auto redirect = [&](std::vector<Instruction*>& values) {
    for (Instruction*& value : values) {
      if (const auto found = kept.find(value); found != kept.end()) value = found->second;
    }
  };
  computation.rewrite([&](Instruction& instruction) -> Instruction* {
    redirect(instruction.operands);
    const auto found = merges.find(&instruction);
    if (found == merges.end()) return nullptr;
    const auto [product, keeps_sums] = found->second;
    Instruction* merged = merge(computation, *product, instruction, keeps_sums);
    if (!keeps_sums) return merged;
    Builder builder(computation, product);
    kept[product] = builder.result(merged, merged->shape.result_count() - 1);
    return instruction.shape.is_tuple() ? merged : builder.result(merged, 0);
  });
  redirect(computation.results);
  computation.remove_dead();
}

}  // namespace stretto
