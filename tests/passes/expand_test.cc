#include "passes/expand.h"

#include <fmt/core.h>

#include "ir/hlo_parser.h"
#include "passes/rewrites.h"
#include "passes/simplify.h"

namespace stretto {
namespace {

Module expanded(const std::string& text) {
  SCOPED_TRACE(text);
  const Module before = parse_hlo(text);
  Module after = before.clone();
  simplify(after);
  expand(after);
  expect_same_bits(before, after);
  return after;
}

std::vector<const Instruction*> find_all(const Module& module, Opcode opcode) {
  std::vector<const Instruction*> found;
  for (const auto& instruction : module.entry->instructions()) {
    if (instruction->is(opcode)) found.push_back(instruction.get());
  }
  return found;
}

TEST(Expand, RemovesBarriersWithoutMergingTheirSides) {
  expect_same_graph(
      expanded("m { x = f32[4] parameter(0)  b = opt-barrier(x)  s = sine(x)  t = sine(b)  r = add(s, t) }"),
      "m { x = f32[4] parameter(0)  s = sine(x)  t = sine(x)  r = add(s, t) }");
}

TEST(Expand, GeneratesTheInterpretersRandomBits) {
  for (const char* algorithm : {"rng_three_fry", "rng_philox", "rng_default"}) {
    for (const char* bits : {"u32[]", "u32[3,4,5]", "u8[3,7,5]", "u16[9]", "u64[3,3]", "u32[0]"}) {
      for (int words : {2, 3}) {
        const Module module = expanded(
            fmt::format("m {{ s = u64[{0}] parameter(0)  r = (u64[{0}], {1}) rng-bit-generator(s), algorithm={2} }}",
                        words, bits, algorithm));
        EXPECT_TRUE(find_all(module, Opcode::kRngBitGenerator).empty());
      }
    }
  }
}

TEST(Expand, CarriesPhiloxCounterIntoItsHighHalf) {
  expanded(R"(m { s = u64[3] constant({5, 18446744073709551613, 7})
                  r = (u64[3], u32[999]) rng-bit-generator(s), algorithm=rng_philox })");
}

TEST(Expand, ContractsInTheTypesOfBackEnds) {
  struct Case {
    const char *operand, *result, *multiplied, *summed;
  };
  constexpr Case kCases[] = {{"bf16", "bf16", "bf16", "f32"}, {"f16", "f16", "f32", "f32"},
                             {"f32", "f64", "f64", "f64"},    {"c64", "c64", "f32", "f32"},
                             {"pred", "pred", "s8", "s32"},   {"u8", "u8", "s8", "s32"},
                             {"u8", "s32", "s32", "s32"},     {"s8", "u16", "s8", "s32"},
                             {"u64", "u64", "s64", "s64"},    {"s8", "f32", "f32", "f32"}};
  for (const Case& each : kCases) {
    const Module module = expanded(fmt::format(R"(m {{ x = {0}[3,5] parameter(0)  y = {0}[5,4] parameter(1)
        r = {1}[3,4] dot(x, y), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}} }})",
                                               each.operand, each.result));
    const auto dots = find_all(module, Opcode::kDot);
    ASSERT_FALSE(dots.empty());
    for (const Instruction* dot : dots) {
      EXPECT_EQ(name_of(dot->operands[0]->shape.type), each.multiplied);
      EXPECT_EQ(name_of(dot->shape.type), each.summed);
    }
  }
}

TEST(Expand, ScansByLibraryOrByLoop) {
  struct Case {
    const char *type, *combiner;
    int scans;
  };
  constexpr Case kCases[] = {{"bf16", "add", 1}, {"u8", "multiply", 1}, {"pred", "or", 1},     {"f16", "minimum", 1},
                             {"c64", "add", 2},  {"s32", "xor", 0},     {"f32", "subtract", 0}};
  for (const Case& each : kCases) {
    for (bool reverse : {false, true}) {
      const Module module =
          expanded(fmt::format(R"(f {{ a = {0}[] parameter(0)  b = {0}[] parameter(1)  c = {1}(a, b) }}
          m {{ x = {0}[2,300] parameter(0)  r = cumulative(x), dimensions={{1}}, reverse={2}, to_apply=f }})",
                               each.type, each.combiner, reverse));
      const auto scans = find_all(module, Opcode::kCumulative);
      EXPECT_EQ(scans.size(), each.scans);
      for (const Instruction* scan : scans) EXPECT_EQ(bit_width(scan->shape.type), 32);
    }
  }
}

TEST(Expand, ScattersOnlyWhereWindowsOverlap) {
  struct Case {
    const char *window, *source;
    int scatters;
  };
  constexpr Case kCases[] = {{"size=2x2 stride=2x2", "3,4", 0},
                             {"size=2x2 stride=3x2 pad=2_1x1_0", "3,4", 0},
                             {"size=3x3 stride=2x2 pad=1_1x1_1", "4,4", 1}};
  for (const Case& each : kCases) {
    const Module module = expanded(fmt::format(R"(
        ge {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=GE }}
        sum {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }}
        m {{ x = f32[7,8] parameter(0)  s = f32[{}] parameter(1)  i = f32[] parameter(2)
             r = select-and-scatter(x, s, i), window={{{}}}, select=ge, scatter=sum }})",
                                               each.source, each.window));
    EXPECT_TRUE(find_all(module, Opcode::kSelectAndScatter).empty());
    EXPECT_EQ(find_all(module, Opcode::kScatter).size(), each.scatters);
  }
}

TEST(Expand, FindsArgmaxAndArgminByTwoPlainReductions) {
  for (const char* type : {"f32", "bf16", "s8"}) {
    for (const char* direction : {"GT", "LT"}) {
      const Module module = expanded(fmt::format(R"(
          f {{ a = {0}[] parameter(0)  i = s32[] parameter(1)  b = {0}[] parameter(2)  j = s32[] parameter(3)
               better = compare(a, b), direction={1}  nan = compare(a, a), direction=NE  wins = or(better, nan)
               equal = compare(a, b), direction=EQ  earlier = compare(i, j), direction=LT  ties = and(equal, earlier)
               stays = or(wins, ties)  v = select(wins, a, b)  k = select(stays, i, j)  t = tuple(v, k) }}
          m {{ x = {0}[200,3] parameter(0)  init = {0}[] parameter(1)  z = s32[] constant(0)
               i = s32[200,3] iota(), iota_dimension=1  both = reduce(x, i, init, z), dimensions={{1}}, to_apply=f
               r = get-tuple-element(both), index=1 }})",
                                                 type, direction));
      const auto reductions = find_all(module, Opcode::kReduce);
      ASSERT_EQ(reductions.size(), 2);
      for (const Instruction* reduce : reductions) EXPECT_FALSE(reduce->shape.is_tuple());
    }
  }
}

}  // namespace
}  // namespace stretto
