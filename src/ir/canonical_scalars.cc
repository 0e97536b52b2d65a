// `map` and `scalar_body`. A function of scalars may use small arrays inside, as jnp.select does. Each is followed
// element by element, so that moving data costs nothing and only element-wise operations remain.
#include "base/error.h"
#include "ir/canonical.h"
#include "ir/source_index.h"

namespace stretto::canonical {
namespace {

constexpr int64_t kMaxElements = 64;

using Elements = Values;  // of one array, in row-major order
using Arrays = std::vector<Elements>;

int64_t offset_of(const Dims& index, const Dims& dims) {
  int64_t offset = 0;
  for (size_t dim = 0; dim < dims.size(); ++dim) offset = offset * dims[dim] + index[dim];
  return offset;
}

// The element of the operands that a data movement puts at `index`, or null for any other operation.
Value moved_element(const Instruction& instruction, const Arrays& operands, Dims index) {
  size_t source = 0;
  switch (instruction.opcode) {
    case Opcode::kReshape:
      return operands[0][offset_of(index, instruction.shape.dims)];
    case Opcode::kConcatenate: {
      const int64_t dim = instruction.position();
      const auto extent = [&] { return instruction.operands[source]->shape.dims[dim]; };
      for (; index[dim] >= extent(); ++source) index[dim] -= extent();
      break;
    }
    default:
      if (!to_source_index(instruction, index)) return nullptr;
  }
  return operands[source][offset_of(index, instruction.operands[source]->shape.dims)];
}

// Folding from left to right would not keep the promised order of such a sum or product.
bool rounds_in_a_tree(const Computation& body) {
  return std::any_of(body.results.begin(), body.results.end(), [](Value root) {
    return is_inexact(root->shape.type) && (root->is(Opcode::kAdd) || root->is(Opcode::kMultiply));
  });
}

// Appends, for each scalar of a body, an array of `dims`.
class Scalariser {
 public:
  Scalariser(Builder& builder, Dims dims) : builder_(builder), dims_(std::move(dims)) {}

  Values apply_to_scalars(const Computation& body, const Values& arguments) {
    const auto is_scalar = [](Value value) { return value->shape.rank() == 0; };
    if (arguments.size() != body.parameters.size() ||
        !std::all_of(body.parameters.begin(), body.parameters.end(), is_scalar) ||
        !std::all_of(body.results.begin(), body.results.end(), is_scalar)) {
      fail(ErrorCode::kInvalidArgument, "a body should take {} scalars, and give scalars", arguments.size());
    }
    Arrays arrays;
    for (Value argument : arguments) arrays.push_back({argument});
    Values results;
    for (const Elements& result : apply(body, arrays)) results.push_back(result[0]);
    return results;
  }

 private:
  Arrays apply(const Computation& body, const Arrays& arguments) {
    std::vector<Arrays> results;  // by id
    const auto arrays_of = [&](const Values& values) {
      Arrays arrays;
      for (Value value : values) arrays.push_back(results[value->id][0]);
      return arrays;
    };
    for (const auto& instruction : body.instructions()) {
      if (instruction->is(Opcode::kParameter)) {
        results.push_back({arguments[instruction->position()]});
      } else if (instruction->is(Opcode::kGetTupleElement)) {
        results.push_back({results[instruction->operands[0]->id][instruction->position()]});
      } else {
        results.push_back(apply(*instruction, arrays_of(instruction->operands)));
      }
    }
    return arrays_of(body.results);
  }

  Arrays apply(const Instruction& instruction, const Arrays& operands) {
    const Shape& shape = instruction.shape;
    if (instruction.is(Opcode::kConditional)) return select_branch(instruction, operands);
    if (instruction.is(Opcode::kOptimizationBarrier) || instruction.is(Opcode::kSharding)) return operands;
    if (instruction.is(Opcode::kReduce) && !rounds_in_a_tree(instruction.body())) return fold(instruction, operands);
    if (shape.is_tuple() || shape.elements() > kMaxElements) refuse(instruction);
    Elements elements;
    for (Dims index(shape.rank()); std::ssize(elements) < shape.elements(); next_index(index, shape.dims)) {
      elements.push_back(element(instruction, operands, index));
    }
    return {elements};
  }

  Value element(const Instruction& instruction, const Arrays& operands, const Dims& index) {
    const ElementType type = instruction.shape.type;
    const int64_t offset = offset_of(index, instruction.shape.dims);
    if (is_elementwise(instruction.opcode)) {
      Instruction copy = instruction.with_operands({});
      for (const Elements& operand : operands) copy.operands.push_back(operand[offset]);
      copy.shape.dims = dims_;
      return builder_.computation().add(std::move(copy));
    }
    if (instruction.is(Opcode::kConstant)) {
      const Literal scalar({type}, instruction.literal().data() + offset * byte_width(type));
      return builder_.broadcast(builder_.constant(scalar), dims_);
    }
    if (instruction.is(Opcode::kIota)) {
      return builder_.full({type, dims_}, static_cast<double>(index[instruction.position()]));
    }
    Value moved = moved_element(instruction, operands, index);
    if (moved == nullptr) refuse(instruction);
    return moved;
  }

  // Runs every branch, and keeps the results of the one that the index names.
  Arrays select_branch(const Instruction& conditional, const Arrays& operands) {
    const Arrays arguments(operands.begin() + 1, operands.end());
    Value index = operands[0][0];
    Arrays chosen = apply(*conditional.bodies.back(), arguments);
    for (int branch = 0; branch + 1 < std::ssize(conditional.bodies); ++branch) {
      Value is_taken = builder_.compare(Direction::kEq, index, builder_.full(index->shape, branch));
      const Arrays results = apply(conditional.body(branch), arguments);
      for (size_t i = 0; i < chosen.size(); ++i) {
        for (size_t j = 0; j < chosen[i].size(); ++j)
          chosen[i][j] = builder_.select(is_taken, results[i][j], chosen[i][j]);
      }
    }
    return chosen;
  }

  Arrays fold(const Instruction& reduce, const Arrays& operands) {
    const size_t count = operands.size() / 2;
    const Dims& dims = reduce.operands[0]->shape.dims;
    const Dims kept = other_dims(std::ssize(dims), reduce.dimensions());
    const Shape& shape = reduce.shape.result(0);
    if (shape.elements() > kMaxElements) refuse(reduce);
    Arrays totals;
    for (size_t i = 0; i < count; ++i) totals.emplace_back(shape.elements(), operands[count + i][0]);
    Dims index(dims.size());
    for (size_t offset = 0; offset < operands[0].size(); ++offset, next_index(index, dims)) {
      const int64_t target = offset_of(pick(index, kept), shape.dims);
      Values arguments;
      for (size_t i = 0; i < count; ++i) arguments.push_back(totals[i][target]);
      for (size_t i = 0; i < count; ++i) arguments.push_back(operands[i][offset]);
      const Values results = apply_to_scalars(reduce.body(), arguments);
      for (size_t i = 0; i < count; ++i) totals[i][target] = results[i];
    }
    return totals;
  }

  [[noreturn]] static void refuse(const Instruction& instruction) {
    fail(ErrorCode::kUnimplemented, "{} of shape {} is not supported in a function that combines or compares elements",
         describe(instruction), to_string(instruction.shape));
  }

  Builder& builder_;
  Dims dims_;
};

}  // namespace

Values map(Builder& builder, const Values& operands, const Computation& body) {
  return Scalariser(builder, operands.empty() ? Dims{} : operands[0]->shape.dims).apply_to_scalars(body, operands);
}

std::unique_ptr<Computation> scalar_body(const Computation& body) {
  auto result = std::make_unique<Computation>();
  result->name = body.name;
  for (const Instruction* parameter : body.parameters) result->add(parameter->with_operands({}));
  Builder builder(*result);
  result->results = map(builder, result->parameters, body);
  result->remove_dead();
  return result;
}

}  // namespace stretto::canonical
