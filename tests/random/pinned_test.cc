// The bits of the numerics version. A change that is meant to alter a hash must raise the version.
#include <cmath>
#include <map>
#include <set>

#include <gtest/gtest.h>

#include "base/error.h"
#include "compiler/target_machine.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "numerics/version.h"
#include "random/check.h"
#include "random/pinned_programs.h"
#include "reference/devices.h"

namespace stretto::random {
namespace {

static_assert(kNumericsVersion == 1, "these are the hashes of another version");

const std::map<std::string, std::string> kHashes = {
    {"abs", "c7989ed6993b033c"},
    {"acos", "4073b6ef1cc5e494"},
    {"acosh", "c1aabe9183578e8e"},
    {"asin", "4fac9591969c1056"},
    {"asinh", "5d5ed80400566e71"},
    {"atan2", "6f6d1a7234c6f0e8"},
    {"atanh", "062e7cf2e9193399"},
    {"cbrt", "f2fc8809f82da08b"},
    {"cosine", "a7a660f269237945"},
    {"cosh", "fa70b17c81367a45"},
    {"divide", "85e88052a0e99d9d"},
    {"exponential", "a78ca21d5ca1f868"},
    {"exponential-minus-one", "8741e99b381326e8"},
    {"log", "497c3e7f00bf9bdc"},
    {"log-plus-one", "8d064771a4f0ba00"},
    {"logistic", "b592d572db96561c"},
    {"multiply", "8ecb8301daad0bea"},
    {"power", "0ce87182362b6584"},
    {"rsqrt", "42120957465ea35d"},
    {"sign", "3f67a6dfa5071c08"},
    {"sine", "9a7f15366c7fc103"},
    {"sinh", "aad9cc2d551e07c1"},
    {"sqrt", "d05859e5ed6b0007"},
    {"tan", "b0ae0bc829e7ab07"},
    {"tanh", "79345e9b1ec96306"},
    {"erf", "f5910cff4906599d"},
    {"maximum", "6aeedeed38cd003c"},
    {"minimum", "80339a8bd87a3e90"},
    {"remainder", "f6260198cd71e27c"},
    {"round-nearest-afz", "4f5f3f591915066a"},
    {"round-nearest-even", "d0b4581d06d50160"},
    {"convert", "da61474e41401eaf"},
    {"reduce", "72ad8f1d50597761"},
    {"reduce_bf16", "a2fbe4b4e7cf8a6a"},
    {"product", "5ea6aea76ae261e0"},
    {"fold", "4509137d2ea9b47b"},
    {"reduce_window", "f4369c0ca27af697"},
    {"cumulative", "68a46492cd5498cc"},
    {"scatter", "e691b2caac75bcf6"},
    {"select_and_scatter", "035e8226712a9400"},
    {"dot", "aa5fbe9faad37aef"},
    {"dot_narrow", "f43cab7706530de0"},
    {"convolution", "a6d5dd5fbeb32955"},
    {"fft", "6683cf2e3924d1df"},
    {"triangular", "c2fe521ca40c97fa"},
    {"random_bits", "40814f2c80ed20e6"},
    {"all_reduce", "403fa2c581bc065b"},
};

std::string hash_of(const std::vector<Literal>& results) {
  uint64_t hash = 1;
  for (const Literal& result : results) {
    for (int64_t i = 0, count = part_count(result.shape()); i < count; ++i)
      hash = hash_combine(hash, std::isnan(element_value(result, i)) ? ~uint64_t{0} : element_bits(result, i));
  }
  return fmt::format("{:016x}", hash);
}

void expect_pinned(const std::string& name, const std::vector<Literal>& results) {
  EXPECT_EQ(hash_of(results), kHashes.contains(name) ? kHashes.at(name) : "") << "for " << name;
}

// The caps under which this machine runs different code.
std::vector<std::string> instruction_sets() {
  std::set<std::pair<cpu::Isa, cpu::Bf16Unit>> seen;
  std::vector<std::string> caps;
  for (const char* cap : {"", "avx512", "avx2"}) {
    const cpu::Machine machine = cpu::detect_machine(cap, 1);
    if (seen.emplace(machine.isa, machine.bf16_unit).second) caps.emplace_back(cap);
  }
  return caps;
}

TEST(PinnedBits, AreTheInterpretersAndEachInstructionSets) {
  for (const Program& program : pinned_programs()) {
    const std::vector<Literal> expected = expected_results(program);
    expect_pinned(program.module.name, expected);
    const bool may_flush = hash_of(expected_results(program, Subnormals::kFlush)) == hash_of(expected);
    for (const std::string& cap : instruction_sets()) {
      Flags flags = flags_for(program);
      flags.max_isa = cap;
      if (may_flush) flags.subnormals = "flush";
      EXPECT_EQ(fault_of_runs(*compile_varied(program.module.clone(), flags, {}), program, expected), "")
          << program.module.name << " with --stretto_max_isa=" << cap;
    }
  }
}

TEST(PinnedBits, AreThoseOfSumsAcrossDevices) {
  const Module module = parse_hlo(R"(HloModule m, num_partitions=7, is_partitioned=true
    ENTRY main {
      x = f32[700] parameter(0)  y = bf16[700] parameter(1)
      a = all-reduce(x)  b = all-reduce(y)  c = reduce-scatter(x), dimensions={0}
      ROOT results = tuple(a, b, c)
    })");
  ByDevice arguments;
  for (int device = 0; device < 7; ++device) arguments.push_back(pinned_arguments(*module.entry, device));
  expect_pinned("all_reduce", interpret_on_devices(*module.entry, arguments)[3]);
  EXPECT_EQ(fault_of_partitioned(module, arguments, {}), "");
}

}  // namespace
}  // namespace stretto::random
