#include "random/steps.h"

#include "base/error.h"
#include "base/files.h"
#include "ir/builder.h"
#include "ir/hlo_printer.h"
#include "numerics/float_mode.h"
#include "random/literal_file.h"
#include "reference/interpreter.h"

namespace stretto::random {
namespace {

using Literals = std::vector<Literal>;

class StepWriter {
 public:
  explicit StepWriter(std::string stem) : stem_(std::move(stem)) {}

  Literals write(const std::string& name, const Computation& computation, const Literals& arguments) {
    const std::string path = fmt::format("{}.{:04}.hlo", stem_, written_++);
    Literals results = interpret(computation, arguments);
    write_file(path, print_hlo(Module{name, computation.clone()}));
    write_literals(path + ".args", arguments);
    write_literals(path + ".results", results);
    return results;
  }

  void walk(const Computation& computation, const Literals& arguments) {
    std::vector<Literals> values;
    for (const auto& instruction : computation.instructions()) {
      Literals operands;
      for (const Instruction* operand : instruction->operands) operands = joined(operands, values[operand->id]);
      if (instruction->is(Opcode::kParameter) || instruction->is(Opcode::kGetTupleElement)) {
        values.push_back({(operands.empty() ? arguments : operands)[instruction->position()]});
      } else if (instruction->is(Opcode::kConstant)) {
        values.push_back({instruction->literal()});
      } else {
        values.push_back(step(*instruction, operands));
      }
    }
  }

 private:
  Literals step(const Instruction& instruction, const Literals& operands) {
    if (instruction.is(Opcode::kWhile) && interpret(instruction.body(0), operands)[0].integer_at(0) != 0)
      walk(instruction.body(1), operands);
    if (instruction.is(Opcode::kConditional)) {
      const auto branch = std::min<uint64_t>(operands[0].integer_at(0), instruction.bodies.size() - 1);
      walk(*instruction.bodies[branch], {operands.begin() + 1, operands.end()});
    }
    Computation alone;
    for (const Literal& operand : operands) alone.add_parameter(operand.shape());
    alone.results = Builder(alone).results(alone.add(instruction.with_operands(alone.parameters)));
    return write(std::string(name_of(instruction.opcode)), alone, operands);
  }

  const std::string stem_;
  int written_ = 0;
};

}  // namespace

void write_steps(const Program& program, const std::string& directory) {
  const FloatModeScope mode(Subnormals::kKeep);
  make_directories(directory);
  StepWriter writer(directory + "/" + program.module.name);
  writer.walk(*program.module.entry, program.arguments);
  writer.write("program", *program.module.entry, program.arguments);
}

}  // namespace stretto::random
