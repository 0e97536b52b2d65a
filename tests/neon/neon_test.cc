// Compiles programs for NEON, and has an emulated AArch64 process compare them with this machine's interpreter.
#include <filesystem>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/files.h"
#include "compiler/pipeline.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "numerics/float_mode.h"
#include "random/arrays.h"
#include "random/literal_file.h"
#include "random/program.h"
#include "reference/interpreter.h"

namespace stretto::random {
namespace {

constexpr int kSeeds = 150;

// The files stay in a folder named after the test, so that a failure can be run again by hand.
class Neon : public testing::Test {
 protected:
  Neon() {
    std::filesystem::remove_all(folder_);
    make_directories(folder_);
  }

  void store(const Program& program, const std::string& subnormals = "keep") {
    const std::string path = fmt::format("{}/{}.hlo", folder_, program.module.name);
    const std::string text = print_hlo(program.module);
    const std::string options =
        fmt::format("--stretto_threads={} --stretto_subnormals={}", program.threads, subnormals);
    Flags flags;
    parse_flags(flags, options, path, UnknownFlags::kReject);
    write_file(path, text);
    write_file(path + ".flags", options);
    write_literals(path + ".args", program.arguments);
    try {
      const cpu::Machine machine{cpu::Isa::kNeon, program.threads};
      write_file(path + ".code", compile_for(machine, parse_hlo(text), flags)->stored_code());
    } catch (const Error& error) {
      FAIL() << path << ": " << error.what();
    }
    const FloatModeScope mode(flags.flushes_subnormals() ? Subnormals::kFlush : Subnormals::kKeep);
    write_literals(path + ".results", interpret(*program.module.entry, program.arguments));
    files_.push_back(program.module.name + ".hlo");
  }

  void expect_the_same_bits() const {
    std::string command = fmt::format("cd '{}' && '{}' '{}' >report", folder_, QEMU_PATH, RUNNER_PATH);
    std::string expected;
    for (const std::string& file : files_) {
      command += " " + file;
      expected += file + ": the same\n";
    }
    EXPECT_EQ(std::system(command.c_str()), 0);
    EXPECT_EQ(read_file(folder_ + "/report"), expected) << "in " << folder_;
  }

 private:
  const std::string folder_ =
      fmt::format("{}_{}", RUNNER_PATH, testing::UnitTest::GetInstance()->current_test_info()->name());
  std::vector<std::string> files_;
};

TEST_F(Neon, RandomPrograms) {
  for (int seed = 0; seed < kSeeds; ++seed) store(random_program(seed));
  expect_the_same_bits();
}

// Its operands are random bits, which cover every exponent, or else ordinary and special values.
Program math_program(Opcode opcode, ElementType type, bool of_random_bits) {
  Shape shape{type, {1001}};
  Program program;
  Random random(static_cast<uint64_t>(opcode));
  std::string parameters;
  for (int i = 0; i < arity_of(opcode); ++i) {
    Literal& argument =
        program.arguments.emplace_back(random_literal(random, shape, {.may_be_special = true, .scale = 3}));
    for (int64_t byte = 0; of_random_bits && byte < shape.bytes(); ++byte) {
      argument.data()[byte] = static_cast<std::byte>(random.below(256));
    }
    parameters += fmt::format("x{0} = {1} parameter({0})\n", i, to_string(shape));
  }
  program.module = parse_hlo(fmt::format("HloModule m\nENTRY main {{\n{}ROOT y = {} {}({})\n}}", parameters,
                                         to_string(shape), name_of(opcode), arity_of(opcode) == 1 ? "x0" : "x0, x1"));
  program.module.name = fmt::format("{}_{}{}", name_of(opcode), name_of(type), of_random_bits ? "_bits" : "");
  return program;
}

TEST_F(Neon, MathFunctions) {
  using enum Opcode;
  for (Opcode opcode : {kAcos, kAcosh, kAsin,  kAsinh, kAtanh, kCbrt,     kCeil,      kCos,       kCosh,  kErf,
                        kExp,  kExpm1, kFloor, kLog,   kLog1p, kLogistic, kRoundAway, kRoundEven, kRsqrt, kSin,
                        kSinh, kSqrt,  kTan,   kTanh,  kAtan2, kDivide,   kMaximum,   kMinimum,   kPower, kRemainder}) {
    for (ElementType type : {ElementType::kF32, ElementType::kF64}) {
      for (bool of_random_bits : {false, true}) store(math_program(opcode, type, of_random_bits));
    }
  }
  expect_the_same_bits();
}

TEST_F(Neon, SubnormalsAreFlushedOrKept) {
  for (const char* subnormals : {"flush", "keep"}) {
    Program program{parse_hlo(R"(HloModule m
      ENTRY main {
        x = f32[5] parameter(0)
        ROOT y = f32[5] multiply(x, x)
      })")};
    const float values[] = {1e-20F, -1e-21F, 1e-10F, 0, 3e-22F};
    program.module.name = subnormals;
    program.arguments.emplace_back(program.module.entry->parameters[0]->shape, values);
    store(program, subnormals);
  }
  expect_the_same_bits();
}

}  // namespace
}  // namespace stretto::random
