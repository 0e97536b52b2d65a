// Compiles programs for NEON, and has an emulated AArch64 process compare them with this machine's interpreter.
#include <filesystem>

#include <gtest/gtest.h>

#include "base/error.h"
#include "base/files.h"
#include "compiler/pipeline.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "numerics/float_mode.h"
#include "random/literal_file.h"
#include "random/pinned_programs.h"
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

TEST_F(Neon, PinnedPrograms) {
  for (const Program& program : pinned_programs()) store(program);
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
