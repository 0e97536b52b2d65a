// Built for AArch64, without LLVM. Runs the programs that neon_test has stored, and prints a line for each.
#include <cstdio>

#include "base/error.h"
#include "base/files.h"
#include "compiler/pipeline.h"
#include "ir/hlo_parser.h"
#include "random/check.h"
#include "random/literal_file.h"

namespace stretto::random {
namespace {

std::string fault_of_stored(const std::string& path) {
  try {
    Flags flags;
    parse_flags(flags, read_file(path + ".flags"), path, UnknownFlags::kReject);
    Program program{parse_hlo(read_file(path), path)};
    const Computation& entry = *program.module.entry;
    program.arguments = read_literals(path + ".args", entry.parameters).value();
    const std::unique_ptr<Executable> executable = compile_for(
        cpu::Machine{cpu::Isa::kNeon, flags.threads}, program.module.clone(), flags, read_file(path + ".code"));
    return fault_of_runs(*executable, program, read_literals(path + ".results", entry.results).value());
  } catch (const std::exception& error) {
    return fmt::format("error: {}", error.what());
  }
}

}  // namespace
}  // namespace stretto::random

int main(int count, char** paths) {
  for (int i = 1; i < count; ++i) {
    // The name goes first, to show which program crashed.
    std::printf("%s: ", paths[i]);
    std::fflush(stdout);
    const std::string fault = stretto::random::fault_of_stored(paths[i]);
    std::puts(fault.empty() ? "the same" : fault.c_str());
  }
}
