// `make_sample.py` shows the sample as text. What operations compute is tested through JAX, in `test_import.py`.
#include "import/import.h"

#include <optional>

#include <gmock/gmock.h>

#include "base/error.h"
#include "base/files.h"

namespace stretto {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

const std::string& sample() {
  static const std::string bytes = read_file(SAMPLE_PATH);
  return bytes;
}

const Instruction& first(const Computation& computation, Opcode opcode) {
  for (const auto& instruction : computation.instructions()) {
    if (instruction->is(opcode)) return *instruction;
  }
  fail(ErrorCode::kNotFound, "there is no {}", name_of(opcode));
}

std::optional<Error> error_of(const std::string& bytes) {
  try {
    import_bytecode(bytes);
  } catch (const Error& error) {
    return error;
  }
  return std::nullopt;
}

TEST(Import, KeepsNamesAndSourceLinesThroughCalls) {
  const Module module = import_bytecode(sample());
  EXPECT_EQ(module.name, "sample");
  EXPECT_EQ(module.entry->parameters[0]->name, "params_x");
  EXPECT_EQ(describe(first(*module.entry, Opcode::kSin)), "sine (jit(f)/jit(wave)/sin at model.py:12)");
}

TEST(Import, ReadsDonationsAndAnnotations) {
  Signature signature;
  EXPECT_THAT(import_bytecode(sample(), &signature).donated_parameters, ElementsAre(1, 0, -1));
  EXPECT_TRUE(signature.parameters.at(2).is_donated);
  EXPECT_EQ(signature.parameters[0].memory_kind, "pinned_host");
  EXPECT_EQ(signature.results.at(1).layout_mode, "{0,1}");
}

TEST(Import, CopiesConstantsIntoLoopsAndThreadsOtherCaptures) {
  const Module module = import_bytecode(sample());
  const Instruction& loop = first(*module.entry, Opcode::kWhile);
  ASSERT_EQ(loop.operands.size(), 3);
  EXPECT_EQ(loop.operands[2], module.entry->parameters[0]);
  EXPECT_EQ(loop.body(1).results[2], loop.body(1).parameters[2]);
  const std::span<uint8_t> mask = first(loop.body(1), Opcode::kSelect).operands[0]->literal().as<uint8_t>();
  EXPECT_THAT(Dims(mask.begin(), mask.end()), ElementsAre(1, 0, 1, 0, 0, 1));
}

TEST(Import, TransposesAroundForeignCalls) {
  const Module module = import_bytecode(sample());
  const Instruction& instruction = first(*module.entry, Opcode::kCustomCall);
  EXPECT_EQ(to_string(instruction.operands[0]->shape), "f32[3,2]");
  EXPECT_EQ(to_string(instruction.shape), "f32[3,2]");
  const auto& call = instruction.get<CustomCall>();
  EXPECT_THAT(call.operand_layouts, ElementsAre(Dims{0, 1}));
  EXPECT_THAT(call.aliased_operands, ElementsAre(0));
  ASSERT_EQ(call.attributes.size(), 2);
  EXPECT_EQ(call.attributes[0].numbers, Literal::scalar(ElementType::kF32, 1.5F));
  EXPECT_EQ(call.attributes[1].text, "a");
}

TEST(Import, RefusesText) { EXPECT_THAT(error_of("HloModule m").value().what(), HasSubstr("not MLIR bytecode")); }

TEST(Import, NamesEveryTruncation) {
  for (size_t size = 0; size < sample().size(); ++size) {
    const std::optional<Error> error = error_of(sample().substr(0, size));
    ASSERT_TRUE(error) << size;
    EXPECT_EQ(error->code(), ErrorCode::kInvalidArgument) << size;
    EXPECT_THAT(error->what(), HasSubstr("truncated")) << size;
  }
}

// A damaged file may still be a valid program. If not, the error must blame the input.
TEST(Import, SurvivesDamageToEveryByte) {
  for (size_t position = 0; position < sample().size(); ++position) {
    for (int flipped : {0x01, 0x02, 0x0c, 0x80, 0xff}) {
      std::string damaged = sample();
      damaged[position] = static_cast<char>(damaged[position] ^ flipped);
      const std::optional<Error> error = error_of(damaged);
      EXPECT_TRUE(!error || error->code() != ErrorCode::kInternal) << position << ": " << error->what();
    }
  }
}

}  // namespace
}  // namespace stretto
