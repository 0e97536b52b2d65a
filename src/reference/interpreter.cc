#include "reference/interpreter.h"

#include <unordered_map>

#include "base/error.h"
#include "reference/array_function.h"
#include "reference/operations.h"
#include "reference/views.h"

namespace stretto {
namespace reference {
namespace {

bool has_no_elements(const Shape& shape) {
  for (int i = 0; i < shape.result_count(); ++i) {
    if (shape.result(i).bytes() > 0) return false;
  }
  return true;
}

// Operations on arrays that are not element-wise, and run no sequence of instructions.
Literals compute(const Instruction& instruction, const Literals& operands) {
  switch (instruction.opcode) {
    case Opcode::kConstant:
      return {instruction.literal()};
    case Opcode::kIota:
      return {iota(instruction)};
    case Opcode::kBroadcast:
      return {broadcast(instruction, operands[0])};
    case Opcode::kConcatenate:
      return {concatenate(instruction, operands)};
    case Opcode::kDynamicSlice:
      return {dynamic_slice(instruction, operands)};
    case Opcode::kDynamicUpdateSlice:
      return {dynamic_update_slice(operands)};
    case Opcode::kGather:
      return {gather(instruction, operands[0], operands[1])};
    case Opcode::kPad:
      return {padded(operands[0], operands[1], instruction.get<Padding>())};
    case Opcode::kReshape:
      return {operands[0].reshaped(instruction.shape)};
    case Opcode::kReverse:
      return {reverse(instruction, operands[0])};
    case Opcode::kSlice:
      return {slice(instruction, operands[0])};
    case Opcode::kTranspose:
      return {transposed(operands[0], instruction.dimensions())};
    case Opcode::kConvolution:
      return {convolution(instruction, operands[0], operands[1])};
    case Opcode::kCumulative:
      return {cumulative(instruction, operands[0])};
    case Opcode::kDot:
      return {dot(instruction, operands[0], operands[1])};
    case Opcode::kReduce:
      return reduce(instruction, operands);
    case Opcode::kReduceWindow:
      return reduce_window(instruction, operands);
    case Opcode::kScatter:
      return scatter(instruction, operands);
    case Opcode::kSelectAndScatter:
      return {select_and_scatter(instruction, operands)};
    case Opcode::kSort:
      return sort(instruction, operands);
    case Opcode::kTopK:
      return top_k(instruction, operands[0]);
    case Opcode::kFft:
      return {fft(instruction, operands[0])};
    case Opcode::kCholesky:
      return {cholesky(instruction, operands[0])};
    case Opcode::kTriangularSolve:
      return {triangular_solve(instruction, operands[0], operands[1])};
    case Opcode::kRngBitGenerator:
      return random_bits(instruction, operands[0]);
    case Opcode::kOptimizationBarrier:
      return operands;
    default:
      fail(ErrorCode::kUnimplemented, "the interpreter cannot run {}", describe(instruction));
  }
}

// By id: the id of the last instruction that reads each one. Results are read after the end.
std::vector<int> last_reads(const Computation& computation) {
  std::vector<int> last(computation.size());
  for (const auto& instruction : computation.instructions()) {
    last[instruction->id] = instruction->id;
    for (const Instruction* operand : instruction->operands) last[operand->id] = instruction->id;
  }
  for (const Instruction* result : computation.results) last[result->id] = computation.size();
  return last;
}

class Interpreter {
 public:
  explicit Interpreter(const InterpretOptions& options) : options_(options) {}

  Literals run(const Computation& computation, Literals arguments) {
    const std::vector<int> last_read = last_reads(computation);
    std::vector<Literals> values(computation.size());
    const auto values_of = [&](const std::vector<Instruction*>& instructions) {
      Literals literals;
      literals.reserve(instructions.size());
      for (const Instruction* instruction : instructions) literals.push_back(values[instruction->id][0]);
      return literals;
    };
    for (const auto& instruction : computation.instructions()) {
      if (options_.cancelled != nullptr && options_.cancelled->load(std::memory_order_relaxed)) {
        fail(ErrorCode::kCancelled, "the run was cancelled");
      }
      Literals& value = values[instruction->id];
      if (instruction->is(Opcode::kParameter)) {
        value.push_back(std::move(arguments[instruction->position()]));
      } else if (instruction->is(Opcode::kGetTupleElement)) {
        value.push_back(values[instruction->operands[0]->id][instruction->position()]);
      } else {
        value = run(*instruction, values_of(instruction->operands));
      }
      for (const Instruction* operand : instruction->operands) {
        if (last_read[operand->id] == instruction->id) values[operand->id].clear();
      }
    }
    return values_of(computation.results);
  }

  Literals run(const Instruction& instruction, Literals operands) {
    switch (instruction.opcode) {
      case Opcode::kWhile:
        return run_loop(instruction, std::move(operands));
      case Opcode::kConditional:
        return run_branch(instruction, std::move(operands));
      case Opcode::kFusion:
        return run(instruction.body(), std::move(operands));
      case Opcode::kCustomCall:
      case Opcode::kSend:
      case Opcode::kRecv:
        return call_out(options_.host, instruction, operands);
      case Opcode::kPartitionId:
        return {Literal::scalar(ElementType::kU32, static_cast<uint32_t>(options_.device))};
      default:
        if (has_no_elements(instruction.shape)) return zero_results(instruction.shape);
        if (is_collective(instruction.opcode)) return call_out(options_.collective, instruction, operands);
        if (is_elementwise(instruction.opcode)) return {run_elementwise(instruction, operands)};
        return compute(instruction, operands);
    }
  }

 private:
  Literal run_elementwise(const Instruction& instruction, const Literals& operands) {
    if (open_loops_ == 0) return ArrayFunction(instruction).map(operands);
    return functions_in_loops_.try_emplace(&instruction, instruction).first->second.map(operands);
  }

  Literals run_loop(const Instruction& loop, Literals state) {
    ++open_loops_;
    while (run(loop.body(0), state)[0].integer_at(0) != 0) state = run(loop.body(1), std::move(state));
    if (--open_loops_ == 0) functions_in_loops_.clear();
    return state;
  }

  Literals run_branch(const Instruction& conditional, Literals operands) {
    const auto index = static_cast<uint64_t>(operands[0].integer_at(0));
    operands.erase(operands.begin());
    return run(*conditional.bodies[std::min<uint64_t>(index, conditional.bodies.size() - 1)], std::move(operands));
  }

  static Literals call_out(const InterpretOptions::Handler& handler, const Instruction& instruction,
                           const Literals& operands) {
    if (!handler) fail(ErrorCode::kUnimplemented, "nothing is registered to run {}", describe(instruction));
    Literals results = zero_results(instruction.shape);
    std::vector<void*> operand_pointers;
    std::vector<void*> result_pointers;
    for (const Literal& operand : operands) operand_pointers.push_back(operand.data());
    for (const Literal& result : results) result_pointers.push_back(result.data());
    if (instruction.is(Opcode::kCustomCall)) {
      const Dims& aliased = instruction.get<CustomCall>().aliased_operands;
      for (size_t i = 0; i < aliased.size(); ++i) {
        if (aliased[i] < 0) continue;
        // The operand may have other readers, so the callee works on a copy.
        std::memcpy(results[i].data(), operands[aliased[i]].data(), results[i].shape().bytes());
        operand_pointers[aliased[i]] = results[i].data();
      }
    }
    handler(instruction, operand_pointers, result_pointers);
    return results;
  }

  const InterpretOptions& options_;
  int open_loops_ = 0;
  std::unordered_map<const Instruction*, ArrayFunction> functions_in_loops_;
};

}  // namespace

Literals zero_results(const Shape& shape) {
  Literals results;
  for (int i = 0; i < shape.result_count(); ++i) results.emplace_back(shape.result(i));
  return results;
}

void check_arguments(const Computation& computation, const Literals& arguments) {
  if (arguments.size() != computation.parameters.size()) {
    fail(ErrorCode::kInvalidArgument, "the program takes {} arguments, but was given {}", computation.parameters.size(),
         arguments.size());
  }
  for (size_t i = 0; i < arguments.size(); ++i) {
    const Shape& expected = computation.parameters[i]->shape;
    if (arguments[i].shape() == expected) continue;
    fail(ErrorCode::kInvalidArgument, "argument {} should be {}, but is {}", i, to_string(expected),
         to_string(arguments[i].shape()));
  }
}

}  // namespace reference

std::vector<Literal> interpret(const Computation& computation, std::vector<Literal> arguments,
                               const InterpretOptions& options) {
  reference::check_arguments(computation, arguments);
  return reference::Interpreter(options).run(computation, std::move(arguments));
}

std::vector<Literal> interpret_instruction(const Instruction& instruction, std::vector<Literal> operands,
                                           const InterpretOptions& options) {
  return reference::Interpreter(options).run(instruction, std::move(operands));
}

}  // namespace stretto
