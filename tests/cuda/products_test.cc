// Dots and convolutions on the emulator: each candidate of the tuner against the interpreter.
#include <cmath>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cuda/candidates.h"
#include "cuda/codegen/product_tiling.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "passes/fuse_routines.h"
#include "random/arrays.h"
#include "random/check.h"

namespace stretto::cuda {
namespace {

using random::Program;
using testing::IsSupersetOf;

constexpr Target kHopper{90, Subnormals::kKeep, 132, 227 << 10};

Module module_of(const std::string& body) { return parse_hlo("ENTRY main {\n" + body + "\n}"); }

std::vector<Literal> arguments_for(const Module& module) {
  random::Random random(1);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry->parameters)
    arguments.push_back(random::random_literal(random, parameter->shape, {}));
  return arguments;
}

// Returns the settings that it tried.
std::set<std::string> check(const std::string& body, CandidateSweep sweep) {
  Module module = module_of(body);
  const std::vector<Literal> arguments = arguments_for(module);
  EXPECT_EQ(fault_of_candidates(std::move(module), arguments, sweep), "") << body;
  return sweep.tried;
}
std::set<std::string> check_each(const std::string& body) { return check(body, {.target = kHopper, .mixtures = 1}); }
void check_some(const std::string& body) {
  check(body, {.mixtures = 1, .tries_each = false, .seed = std::hash<std::string>()(body)});
}

// Of the program's only fusion.
KernelRun run(const std::string& body, const std::vector<Literal>& arguments, const Settings& settings = {},
              const Target& target = kHopper) {
  Module module = module_of(body);
  fuse_for_gpu(module);
  KernelRun result;
  int fusions = 0;
  for_each_fusion(*module.entry, arguments, [&](const Instruction& fusion, const auto& operands, const auto&) {
    KnobPanel panel{settings};
    result = run_kernels(fusion, plan_fusion(fusion, {}, target, Knobs(&panel)).value(), operands, target);
    EXPECT_EQ(panel.applied.size(), settings.size()) << body;
    ++fusions;
  });
  EXPECT_EQ(fusions, 1) << body;
  return result;
}

// `layout` has a letter for each side: t if its terms are adjacent, and l if its lines are. The result is `z`.
std::string dot(const std::string& type, int64_t rows, int64_t columns, int64_t terms, std::string_view layout = "tl") {
  const std::string sum = type == "s8" ? "s32" : type == "f64" || type == "s32" || type == "s64" ? type : "f32";
  std::string text;
  for (int side : {0, 1}) {
    const int64_t lines = side == 0 ? rows : columns;
    const std::string dims =
        layout[side] == 't' ? fmt::format("{},{}", lines, terms) : fmt::format("{},{}", terms, lines);
    text += type != "tf32" ? fmt::format("x{0} = {1}[{2}] parameter({0})\n", side, type, dims)
                           : fmt::format(
                                 "p{0} = f32[{1}] parameter({0})\n"
                                 "x{0} = reduce-precision(p{0}), exponent_bits=8, mantissa_bits=10\n",
                                 side, dims);
  }
  return text + fmt::format("z = {}[{},{}] dot(x0, x1), lhs_contracting_dims={{{:d}}}, rhs_contracting_dims={{{:d}}}\n",
                            sum, rows, columns, layout[0] == 't', layout[1] == 't');
}

std::string convolution(const std::string& type, const char* image, const char* kernel, const char* attributes) {
  return fmt::format("x = {0}[{1}] parameter(0)\n w = {0}[{2}] parameter(1)\n z = convolution(x, w), {3}\n", type,
                     image, kernel, attributes);
}

TEST(Dots, EachCandidateOfChains) {
  EXPECT_THAT(check_each(dot("f32", 131, 132, 35)), IsSupersetOf({"tile=128x128", "tile=16x128", "tile=16x16"}));
  EXPECT_THAT(check_each(dot("f32", 1, 132, 1027)), IsSupersetOf({"tile=4x128", "split=1", "split=4", "tile=1x128"}));
  EXPECT_THAT(check_each(dot("f64", 130, 3, 70, "tt")), IsSupersetOf({"tile=128x1", "tile=128x16"}));
}

TEST(Dots, EachCandidateOnTensorCores) {
  EXPECT_THAT(check_each(dot("bf16", 130, 136, 328)), IsSupersetOf({"tile=128x256", "tile=256x128", "tile=16x16"}));
  EXPECT_THAT(check_each(dot("f16", 9, 8, 8200, "tt")), IsSupersetOf({"split=1", "split=2", "stages=2", "stages=5"}));
}

// The sizes give copies of 16, 8 and 4 bytes, and of single elements.
TEST(Dots, EachTypeLayoutAndAlignment) {
  for (const std::string type : {"f32", "f64", "s32", "s64", "s8", "bf16", "f16", "tf32"}) {
    check_some(dot(type, 48, 32, 144, "lt"));
    check_some(dot(type, 20, 34, 84, type == "bf16" || type == "tf32" ? "ll" : "tl"));
    check_some(dot(type, 19, 17, 131, type == "s8" || type == "f16" ? "tt" : "tl"));
  }
}

TEST(Dots, OnBothSidesOfALeaf) {
  for (int terms : {17, 32, 33, 256, 257, 513, 1024}) {
    for (const char* tile : {"none", "16x16"}) {
      const std::string body = dot("f32", 9, 20, terms);
      const Program program{module_of(body), arguments_for(module_of(body))};
      EXPECT_EQ(random::difference(random::expected_results(program)[0],
                                   run(body, program.arguments, {{"tile", tile}, {"split", "1"}}).results[0]),
                "")
          << body << tile;
    }
  }
  for (int terms : {1, 4096, 4097}) check_some(dot("bf16", 3, 5, terms));
}

TEST(Dots, ALongSumIsSharedOutAndJoinedInPasses) {
  const std::string body = dot("f32", 1, 2, 40001);
  check(body, {.mixtures = 1, .tries_each = false});
  const Program program{module_of(body), arguments_for(module_of(body))};
  const KernelRun result = run(body, program.arguments, {{"split", "256"}});
  EXPECT_EQ(
      random::difference(random::expected_results(program)[0].reshaped(result.results[0].shape()), result.results[0]),
      "");
  EXPECT_THAT(result.ptx, testing::HasSubstr("kernel_2"));
}

TEST(Dots, BatchesViewsAndWideIndices) {
  for (const char* type : {"f32", "bf16"}) {
    check_some(fmt::format(R"(x = {0}[300,4,6] parameter(0)  y = {0}[300,6,7] parameter(1)
      z = f32[300,4,7] dot(x, y), lhs_batch_dims={{0}}, rhs_batch_dims={{0}}, lhs_contracting_dims={{2}},
          rhs_contracting_dims={{1}})",
                           type));
    check_some(fmt::format(R"(x = {0}[8,5,3,4,6] parameter(0)  y = {0}[6,3,24,8] parameter(1)
      s = slice(y), slice={{[0:6], [0:3], [3:21], [0:8]}}
      z = f32[3,5,4,18] dot(x, s), lhs_batch_dims={{2}}, rhs_batch_dims={{1}}, lhs_contracting_dims={{4,0}},
          rhs_contracting_dims={{0,3}}
      t = transpose(z), dimensions={{3,0,2,1}})",
                           type));
  }
  const std::string wide = R"(x = bf16[2,1100000] parameter(0)  y = bf16[40,24] parameter(1)
      s = slice(x), slice={[0:2], [8:48]}
      z = f32[2,24] dot(s, y), lhs_contracting_dims={1}, rhs_contracting_dims={0})";
  check_some(wide);
  Module module = module_of(wide);
  fuse_for_gpu(module);
  EXPECT_EQ(matrices_of(routine_operation(module.entry->results[0]->body()))->index_bits(), 64);
}

// Sums of small whole numbers are exact, so even tensor cores must give the interpreter's.
TEST(Dots, InfinityAndNanReachTheirOwnResultsOnly) {
  for (const std::string type : {"f32", "bf16", "f16", "tf32"}) {
    const std::string body = dot(type, 21, 18, 45);
    Program program{module_of(body), arguments_for(module_of(body))};
    for (const Literal& argument : program.arguments) {
      const int64_t count = argument.shape().elements();
      for (int64_t i = 0; i < count; ++i) set_element_value(argument, i, static_cast<double>(i * 7 % 5 - 2));
      set_element_value(argument, 0, INFINITY);
      set_element_value(argument, 100, -INFINITY);
      set_element_bits(argument, count - 1, ~uint64_t{0});
    }
    for (const Target& target : {kExactTarget, kHopper}) {
      const KernelRun result = run(body, program.arguments, {{"tile", "32x32"}}, target);
      EXPECT_EQ(random::difference(random::expected_results(program)[0], result.results[0]), "") << body;
      EXPECT_EQ(result.counts.matrix_instructions > 0, type != "f32");
    }
  }
}

TEST(Dots, PaddingKeepsASumThatUnderflowsToMinusZero) {
  const std::string body = dot("f32", 9, 20, 513);
  const std::vector<Literal> arguments = arguments_for(module_of(body));
  std::ranges::fill(arguments[0].as<float>(), -1e-30F);
  std::ranges::fill(arguments[1].as<float>(), 1e-30F);
  for (const char* tile : {"none", "16x16"}) {
    const KernelRun result = run(body, arguments, {{"tile", tile}}, {.subnormals = Subnormals::kFlush});
    EXPECT_THAT(result.results[0].as<uint32_t>(), testing::Each(0x80000000)) << tile;
  }
}

TEST(Dots, TensorCoresGiveARowTheSameBitsInAnyBatch) {
  for (const auto& [type, terms] : {std::pair("bf16", 4200), std::pair("tf32", 12)}) {
    const std::string whole = dot(type, 40, 8, terms), single = dot(type, 1, 8, terms);
    std::vector<Literal> arguments = arguments_for(module_of(whole));
    const Literal all = run(whole, arguments).results[0];
    arguments[0] = Literal({arguments[0].shape().type, {1, terms}}, arguments[0].data());
    const KernelRun one = run(single, arguments);
    EXPECT_GT(one.counts.matrix_instructions, 0);
    EXPECT_EQ(random::difference(Literal(one.results[0].shape(), all.data()), one.results[0]), "") << type;
  }
}

TEST(Dots, LargeTilesFetchWholeSectorsAndLoadFromAllBanks) {
  for (const auto& [type, tile] :
       {std::pair("bf16", "128x256"), std::pair("tf32", "64x64"), std::pair("f32", "128x64")}) {
    for (const char* layout : {"tl", "lt"}) {
      const std::string body = dot(type, 128, type == std::string("bf16") ? 256 : 64, 64, layout);
      const ptx::Counts counts = run(body, arguments_for(module_of(body)), {{"tile", tile}}).counts;
      // The arrays start in the middle of a sector, so a run of 32 bytes touches two.
      EXPECT_LE(counts.global_sectors * 32, counts.global_bytes * 2) << body;
      EXPECT_EQ(counts.bank_conflicts, 0) << body;
    }
  }
}

TEST(Epilogues, AreFusedAndGiveTheInterpretersBits) {
  const auto bias = [](int rows, int columns) {
    return fmt::format("b = f32[{1}] parameter(2)  c = f32[{0},{1}] broadcast(b), dimensions={{1}}  s = add(z, c)\n",
                       rows, columns);
  };
  for (const std::string& body : {
           dot("bf16", 40, 48, 64) + bias(40, 48) + "t = tanh(s)  h = bf16[40,48] convert(t)",
           dot("f32", 37, 21, 600) + bias(37, 21) +
               "r = f32[37,21] parameter(3)  m = multiply(s, r)  all = tuple(m, z)",
           dot("f16", 24, 40, 32) + bias(24, 40) + "t = transpose(s), dimensions={1,0}  e = exponential(t)",
           dot("f32", 20, 32, 40) + bias(20, 32) + "r = f32[20,4,8] reshape(s)  t = transpose(r), dimensions={1,0,2}",
           dot("f32", 20, 32, 40) + bias(20, 32) + "p = compare(s, z), direction=GT",
           dot("f32", 20, 32, 40) + bias(20, 32) + "p = complex(s, z)",
           dot("s8", 33, 32, 70) + "f = f32[33,32] convert(z)  i = f32[33,32] iota(), iota_dimension=0  m = add(f, i)",
           convolution("f32", "2,3,6,6", "16,3,3,3", "window={size=3x3}, dim_labels=bf01_oi01->bf01") +
               "b = f32[16] parameter(2)  c = f32[2,16,4,4] broadcast(b), dimensions={1}  m = maximum(z, c)",
       }) {
    run(body, arguments_for(module_of(body)));
    check(body, {.mixtures = 2, .tries_each = false});
  }
}

// A GPU's NaN has low bits that a plain rounding would carry into the sign.
TEST(Epilogues, KeepANanThroughArithmeticInBf16) {
  const std::string body = dot("bf16", 9, 16, 24) + "h = bf16[9,16] convert(z)  s = add(h, h)  m = multiply(s, h)";
  const std::vector<Literal> arguments = arguments_for(module_of(body));
  set_element_value(arguments[0], 0, NAN);
  const KernelRun result = run(body, arguments);
  for (int64_t i = 0; i < 32; ++i) EXPECT_EQ(std::isnan(element_value(result.results[0], i)), i < 16) << i;
  EXPECT_THAT(result.ptx, testing::Not(testing::HasSubstr("32767")));
}

TEST(Epilogues, ThatDifferInAConstantAreDifferentKernels) {
  std::set<std::string> signatures;
  for (const char* scale : {"2", "3"}) {
    Module module = module_of(dot("f32", 20, 20, 20) + "k = f32[] constant(" + scale +
                              ")  c = f32[20,20] broadcast(k), dimensions={}  m = multiply(z, c)");
    fuse_for_gpu(module);
    signatures.insert(plan_fusion(*module.entry->results[0], {}, kHopper)->launches.at(0).code.signature);
  }
  EXPECT_EQ(signatures.size(), 2);
}

TEST(Convolutions, EachCandidate) {
  const char* same = "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f";
  EXPECT_THAT(check_each(convolution("f32", "2,9,8,3", "3,3,3,68", same)), IsSupersetOf({"tile=128x64", "tile=16x16"}));
  EXPECT_THAT(check_each(convolution("bf16", "2,9,8,8", "3,3,8,72", same)),
              IsSupersetOf({"tile=128x128", "tile=16x16"}));
}

TEST(Convolutions, EachKindOfWindow) {
  for (const std::string type : {"f32", "bf16"}) {
    for (const std::string& body : {
             convolution(type, "2,5,9,8", "12,5,3,2",
                         "window={size=3x2 stride=2x1 pad=2_0x-1_3}, dim_labels=bf01_oi01->bf01"),
             convolution(type, "2,5,4,16", "3,3,8,16",
                         "window={size=3x3 pad=2_1x2_2 lhs_dilate=2x3 rhs_reversal=1x1}, dim_labels=b01f_01oi->b01f"),
             convolution(type, "5,11,9,8", "5,11,9,16", "window={size=11x9 pad=1_1x1_1}, dim_labels=f01b_i01o->01bf"),
             convolution(type, "2,19,16", "3,8,24",
                         "window={size=3 rhs_dilate=4}, dim_labels=b0f_0io->b0f, feature_group_count=2"),
             convolution(type, "3,6,7,8", "1,1,8,16", "window={size=1x1}, dim_labels=b01f_01io->b01f"),
             convolution(type, "2,7,6,12", "3,3,1,12",
                         "window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f, feature_group_count=12"),
             convolution(type, "7,9,9,6", "7,9,9,6",
                         "window={size=9x9 pad=1_1x1_1}, dim_labels=f01b_i01o->01bf, batch_group_count=6"),
         }) {
      check_some(body);
    }
  }
}

// Small whole numbers have exact sums, so the program that copies its operands can be compared with the one given.
TEST(Convolutions, OnTensorCoresAreGivenTheirFeaturesLast) {
  const std::string window = "window={size=3x2 pad=1_1x0_1}, dim_labels=";
  for (const std::string& body : {
           convolution("bf16", "2,16,5,7", "24,16,3,2", (window + "bf01_oi01->bf01").c_str()),
           "p = bf16[2,16,7,5] parameter(0)  x = transpose(p), dimensions={0,3,2,1}  w = bf16[3,2,16,8] parameter(1)\n"
           "z = convolution(x, w), " +
               window + "b01f_01io->b01f",
       }) {
    Program program{module_of(body), arguments_for(module_of(body))};
    for (const Literal& argument : program.arguments) {
      for (int64_t i = 0; i < argument.shape().elements(); ++i)
        set_element_value(argument, i, static_cast<double>(i * i % 11 % 3 - 1));
    }
    const Literal expected = random::expected_results(program)[0];
    fuse_for_gpu(program.module);
    const auto has_whole_runs = [](const Instruction& fusion, const auto&, const auto&) {
      if (fusion.name != "convolution") return;
      const Matrix input = matrices_of(routine_operation(fusion.body()))->operands[0];
      EXPECT_EQ(input.run_along(input.terms, 8), 8);
    };
    const Literal actual = for_each_fusion(*program.module.entry, program.arguments, has_whole_runs)[0];
    EXPECT_EQ(random::difference(expected, actual), "") << body;
    EXPECT_EQ(program.module.entry->results[0]->name, "convolution");
    check_some(body);
  }
}

TEST(Convolutions, FewOutputFeaturesStayOffTensorCores) {
  for (const char* type : {"bf16", "f16"}) {
    for (const auto& [kernel, is_on_them] : {std::pair("3,20,7", false), std::pair("3,20,8", true)}) {
      const std::string body = convolution(type, "2,9,20", kernel, "window={size=3}, dim_labels=b0f_0io->b0f");
      EXPECT_EQ(run(body, arguments_for(module_of(body))).counts.matrix_instructions > 0, is_on_them) << body;
      check_some(body);
    }
  }
}

}  // namespace
}  // namespace stretto::cuda
