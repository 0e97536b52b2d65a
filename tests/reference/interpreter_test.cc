// Expected values are derived by hand. In f32, 16777216 + 1 rounds back to 16777216, while adding 2 is exact, so a
// sum of that number and two ones shows whether the ones met first.
#include "reference/interpreter.h"

#include <cmath>
#include <map>

#include <gmock/gmock.h>

#include "base/error.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "numerics/float_mode.h"

namespace stretto {
namespace {

using testing::ElementsAre;
using testing::ElementsAreArray;
using testing::HasSubstr;
using testing::ThrowsMessage;
using Numbers = std::vector<double>;
using Nonzeros = std::map<int64_t, double>;

constexpr double kBig = 16777216;
constexpr double kOnesMet = kBig + 2;
constexpr double kOnesLost = kBig;

constexpr const char* kBodies = R"(
add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = add(a, b) }
add_bf16 { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT r = add(a, b) }
multiply { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = multiply(a, b) }
maximum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = maximum(a, b) }
at_least { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT r = compare(a, b), direction=GE }
append_digit {
  a = f32[] parameter(0)  b = f32[] parameter(1)  ten = f32[] constant(10)
  shifted = multiply(a, ten)
  ROOT r = add(shifted, b)
}
)";

// The elements of all results. The entry may use `zero` and the bodies above, and have one parameter.
Numbers results_of(const std::string& entry, const Nonzeros& argument = {}, const std::string& bodies = "") {
  const Module module = parse_hlo(kBodies + bodies + "ENTRY main {\n zero = f32[] constant(0)\n" + entry + "\n}");
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry->parameters) arguments.emplace_back(parameter->shape);
  for (const auto& [position, value] : argument) set_element_value(arguments[0], position, value);
  Numbers numbers;
  for (const Literal& result : interpret(*module.entry, arguments)) {
    for (int64_t i = 0; i < part_count(result.shape()); ++i) numbers.push_back(element_value(result, i));
  }
  return numbers;
}

double sum_of(int length, const Nonzeros& terms) {
  return results_of(
      fmt::format("x = f32[{}] parameter(0)\n r = reduce(x, zero), dimensions={{0}}, to_apply=add", length), terms)[0];
}

double dot_with_ones(const char* type, int length, const Nonzeros& terms) {
  return results_of(fmt::format(R"(
    x = {0}[{1}] parameter(0)  one = {0}[] constant(1)  ones = {0}[{1}] broadcast(one), dimensions={{}}
    r = f32[] dot(x, ones), lhs_contracting_dims={{0}}, rhs_contracting_dims={{0}})",
                                type, length),
                    terms)[0];
}

Numbers cumulative_sum(int length, const Nonzeros& terms, bool reverse = false) {
  return results_of(
      fmt::format("x = f32[{}] parameter(0)\n r = cumulative(x), dimensions={{0}}, reverse={}, to_apply=add", length,
                  reverse),
      terms);
}

TEST(Interpreter, ALeafHasSixteenLanesThatFoldByHalving) {
  EXPECT_EQ(sum_of(40, {{0, kBig}, {1, 1}, {17, 1}}), kOnesMet);
  EXPECT_EQ(sum_of(40, {{0, kBig}, {16, 1}, {32, 1}}), kOnesLost);
  EXPECT_EQ(sum_of(40, {{0, kBig}, {8, 1}, {24, 1}}), kOnesMet);
  EXPECT_EQ(sum_of(16, {{0, kBig}, {1, 1}, {9, 1}}), kOnesMet);
  EXPECT_EQ(sum_of(16, {{0, kBig}, {4, 1}, {8, 1}}), kOnesLost);
  EXPECT_EQ(sum_of(3, {{0, 1}, {1, kBig}, {2, 1}}), kOnesMet);
  EXPECT_EQ(sum_of(3, {{0, 1}, {1, 1}, {2, kBig}}), kOnesLost);
}

TEST(Interpreter, LongSumsSplitAtTheHalfRoundedUp) {
  EXPECT_EQ(sum_of(256, {{0, kBig}, {144, 1}, {160, 1}}), kOnesLost);
  EXPECT_EQ(sum_of(257, {{0, kBig}, {144, 1}, {160, 1}}), kOnesMet);
  EXPECT_EQ(sum_of(257, {{0, kBig}, {128, 1}, {144, 1}}), kOnesLost);
  // 513 = (129 + 128) + 256.
  EXPECT_EQ(sum_of(513, {{0, kBig}, {129, 1}, {256, 1}}), kOnesMet);
  EXPECT_EQ(sum_of(513, {{0, kBig}, {256, 1}, {257, 1}}), kOnesLost);
  EXPECT_EQ(sum_of(513, {{257, kBig}, {257 + 144, 1}, {257 + 160, 1}}), kOnesLost);
}

TEST(Interpreter, ADotIsAChainWithinEachLeaf) {
  EXPECT_EQ(dot_with_ones("f32", 3, {{0, kBig}, {1, 1}, {2, 1}}), kOnesLost);
  EXPECT_EQ(dot_with_ones("f32", 3, {{0, 1}, {1, 1}, {2, kBig}}), kOnesMet);
  EXPECT_EQ(dot_with_ones("f32", 256, {{0, kBig}, {129, 1}, {130, 1}}), kOnesLost);
  EXPECT_EQ(dot_with_ones("f32", 257, {{0, kBig}, {129, 1}, {130, 1}}), kOnesMet);
  EXPECT_EQ(dot_with_ones("f32", 257, {{0, kBig}, {128, 1}, {129, 1}}), kOnesLost);
  EXPECT_EQ(dot_with_ones("f64", 3, {{0, kBig}, {1, 1}, {2, 1}}), kOnesMet);
}

TEST(Interpreter, ABf16DotAddsEvenAndOddChainsByBlocks) {
  EXPECT_EQ(dot_with_ones("bf16", 64, {{0, kBig}, {1, 1}, {3, 1}}), kOnesMet);
  EXPECT_EQ(dot_with_ones("bf16", 64, {{0, kBig}, {2, 1}, {4, 1}}), kOnesLost);
  EXPECT_EQ(dot_with_ones("bf16", 64, {{0, kBig}, {32, 1}, {33, 1}}), kOnesMet);
  EXPECT_EQ(dot_with_ones("bf16", 64, {{0, kBig}, {31, 1}, {32, 1}}), kOnesLost);
  // The second leaf starts at 129, so its second block starts at 161.
  EXPECT_EQ(dot_with_ones("bf16", 257, {{129, kBig}, {160, 1}, {161, 1}}), kOnesLost);
  EXPECT_EQ(dot_with_ones("bf16", 257, {{129, kBig}, {161, 1}, {162, 1}}), kOnesMet);
}

TEST(Interpreter, SubnormalsObeyTheModeExceptInBf16Dots) {
  const FloatModeScope keeping(Subnormals::kKeep);
  EXPECT_EQ(dot_with_ones("f32", 1, {{0, 0x1p-130}}), 0x1p-130);
  EXPECT_EQ(dot_with_ones("bf16", 1, {{0, 0x1p-130}}), 0);
  EXPECT_EQ(dot_with_ones("bf16", 3, {{0, 0x1.8p-126}, {2, -0x1p-126}}), 0);
  const FloatModeScope flushing(Subnormals::kFlush);
  EXPECT_EQ(dot_with_ones("f32", 1, {{0, 0x1p-130}}), 0);
}

TEST(Interpreter, ACumulativeSumRunsInBlocks) {
  EXPECT_EQ(cumulative_sum(600, {{0, kBig}, {254, 1}, {255, 1}})[255], kOnesLost);
  EXPECT_EQ(cumulative_sum(600, {{0, kBig}, {255, 1}, {256, 1}})[599], kOnesLost);
  EXPECT_EQ(cumulative_sum(600, {{0, kBig}, {256, 1}, {257, 1}})[257], kOnesMet);
  EXPECT_EQ(cumulative_sum(600, {{599, kBig}, {343, 1}, {342, 1}}, true)[0], kOnesMet);
  EXPECT_EQ(cumulative_sum(600, {{599, kBig}, {344, 1}, {343, 1}}, true)[0], kOnesLost);
  // The totals of blocks 256 and 257 lie in a second block of totals.
  EXPECT_EQ(cumulative_sum(259 * 256, {{0, kBig}, {256 * 256, 1}, {257 * 256, 1}}).back(), kOnesMet);
  EXPECT_EQ(cumulative_sum(259 * 256, {{0, kBig}, {255 * 256, 1}, {256 * 256, 1}}).back(), kOnesLost);
}

TEST(Interpreter, SumsStartAtPositiveZeroButScansAtTheirFirstTerm) {
  EXPECT_FALSE(std::signbit(results_of(R"(
    x = f32[1] constant({-0})  init = f32[] constant(-0)  r = reduce(x, init), dimensions={0}, to_apply=add)")[0]));
  EXPECT_FALSE(std::signbit(dot_with_ones("f32", 1, {{0, -0.0}})));
  EXPECT_TRUE(std::signbit(cumulative_sum(2, {{0, -0.0}})[0]));
}

struct Case {
  const char* claim;
  const char* entry;
  Numbers expected;
};

// clang-format off
const Case kCases[] = {
  {"the init is added once, last", R"(
    x = f32[2] constant({1, 1})  init = f32[] constant(16777216)
    r = reduce(x, init), dimensions={0}, to_apply=add)", {kOnesMet}},
  {"bf16 sums are carried in f32", R"(
    x = bf16[2] constant({256, 1})  init = bf16[] constant(1)
    r = reduce(x, init), dimensions={0}, to_apply=add_bf16)", {258}},
  {"a bf16 scan rounds each output once", R"(
    x = bf16[3] constant({256, 1, 1})  r = cumulative(x), dimensions={0}, to_apply=add_bf16)", {256, 256, 258}},
  {"an empty reduction gives the init", R"(
    x = f32[2,0] constant({{}, {}})  init = f32[] constant(7)
    r = reduce(x, init), dimensions={1}, to_apply=multiply)", {7, 7}},
  {"other bodies fold from the init in row-major order", R"(
    x = f32[2,2,2] constant({{{1, 2}, {3, 4}}, {{5, 6}, {7, 8}}})  init = f32[] constant(9)
    r = reduce(x, init), dimensions={0,2}, to_apply=append_digit)", {91256, 93478}},
  {"other scans fold from the first term", R"(
    x = f32[3] constant({1, 2, 3})
    r = cumulative(x), dimensions={0}, reverse=true, to_apply=append_digit)", {321, 32, 3}},
  {"under a sum, padding and holes hold the identity", R"(
    x = f32[2] constant({1, 2})  init = f32[] constant(10)
    r = reduce-window(x, init), window={size=3 pad=1_1 lhs_dilate=2}, to_apply=add)", {11, 13, 12}},
  {"under a fold, they hold the init", R"(
    x = f32[2] constant({1, 2})  init = f32[] constant(9)
    r = reduce-window(x, init), window={size=3 pad=1_1 lhs_dilate=2}, to_apply=append_digit)", {9919, 9192, 9929}},
  {"holes keep their place among the lanes", R"(
    x = f32[3] constant({1, 16777216, 1})
    r = reduce-window(x, zero), window={size=17 lhs_dilate=8}, to_apply=add)", {kOnesMet}},
  {"a window may cut its operand", R"(
    x = f32[7] constant({9, 1, 5, 2, 3, 4, 0})
    r = reduce-window(x, zero), window={size=2 stride=2 pad=-1_0 rhs_dilate=2}, to_apply=maximum)", {2, 4}},
  {"a dot does not round its products", R"(
    a = f32[2] constant({-1, 1.000244140625})  b = f32[2] constant({1.00048828125, 1.000244140625})
    r = f32[] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0})", {0x1p-24}},
  {"contracting dimensions count as listed", R"(
    a = f32[2,2] constant({{1, 16777216}, {1, 0}})  b = f32[2,2] constant({{1, 1}, {1, 1}})
    rows = f32[] dot(a, b), lhs_contracting_dims={0,1}, rhs_contracting_dims={0,1}
    columns = f32[] dot(a, b), lhs_contracting_dims={1,0}, rhs_contracting_dims={1,0}
    r = tuple(rows, columns))", {kOnesLost, kOnesMet}},
  {"integer dots wrap in the result's type", R"(
    a = s8[2] constant({100, -3})
    narrow = s8[] dot(a, a), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    wide = s32[] dot(a, a), lhs_contracting_dims={0}, rhs_contracting_dims={0}
    r = tuple(narrow, wide))", {25, 10009}},
  {"a dot of predicates is an or of ands", R"(
    a = pred[2,3] constant({{true, true, false}, {false, false, true}})  b = pred[3] constant({true, true, false})
    r = pred[2] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0})", {1, 0}},
  {"a complex dot is four real ones", R"(
    a = c64[2] constant({(16777216, 16777216), (1, 0)})  b = c64[2] constant({(1, 1), (1, 4)})
    r = c64[] dot(a, b), lhs_contracting_dims={0}, rhs_contracting_dims={0})", {0, 2 * kBig + 4}},
  {"a convolution's terms go by feature, then by place", R"(
    x = f32[1,2,2] constant({{{1, 16777216}, {1, 0}}})  k = f32[2,2,1] constant({{{1}, {1}}, {{1}, {1}}})
    r = f32[1,1,1] convolution(x, k), window={size=2}, dim_labels=b0f_0io->b0f)", {kOnesMet}},
  {"a convolution skips padding", R"(
    x = f32[1,1,1] constant({{{3}}})  k = f32[2,1,1] constant({{{inf}}, {{2}}})
    r = f32[1,1,1] convolution(x, k), window={size=2 pad=1_0}, dim_labels=b0f_0io->b0f)", {6}},
  {"a convolution dilates and reverses", R"(
    x = f32[1,3,1] constant({{{1}, {2}, {3}}})  k = f32[2,1,1] constant({{{1}}, {{10}}})
    r = f32[1,4,1] convolution(x, k), window={size=2 lhs_dilate=2 rhs_reversal=1}, dim_labels=b0f_0io->b0f)",
    {10, 2, 20, 3}},
  {"groups of features, and of the batch", R"(
    x = f32[2,2] constant({{1, 2}, {3, 4}})  row = f32[1,2] constant({{10, 100}})
    features = f32[2,2] convolution(x, row), dim_labels=bf_io->bf, feature_group_count=2
    batches = f32[1,2] convolution(x, x), dim_labels=bf_io->bf, batch_group_count=2
    r = tuple(features, batches))", {10, 200, 30, 400, 7, 22}},
  {"negative and interior padding", R"(
    x = f32[3] constant({1, 2, 3})
    cut = pad(x, zero), padding=-1_-2_2  gone = pad(x, zero), padding=-4_3
    r = tuple(cut, gone))", {0, 0, 2, 0, 0, 0}},
  {"dynamic starts clamp", R"(
    x = f32[3] constant({1, 2, 3})  huge = u64[] constant(18446744073709551615)  low = s64[] constant(-9223372036854775808)
    last = f32[2] dynamic-slice(x, huge), dynamic_slice_sizes={2}
    r = dynamic-update-slice(x, last, low))", {2, 3, 3}},
  {"a gather clamps within its batch", R"(
    x = f32[2,3] constant({{1, 2, 3}, {4, 5, 6}})  i = s32[2,1] constant({{7}, {-1}})
    r = f32[2,2] gather(x, i), offset_dims={1}, collapsed_slice_dims={}, start_index_map={1},
        operand_batching_dims={0}, start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,2})",
    {2, 3, 4, 5}},
  {"a scatter follows the updates' order, and drops whole windows", R"(
    x = f32[3] constant({0, 0, 0})  i = s32[4,1] constant({{0}, {1}, {2}, {-1}})
    u = f32[2,4] constant({{1, 2, 3, 4}, {5, 6, 7, 8}})
    r = scatter(x, i, u), update_window_dims={0}, inserted_window_dims={}, scatter_dims_to_operand_dims={0},
        index_vector_dim=1, to_apply=append_digit)", {1, 25, 6}},
  {"select-and-scatter takes the first of equals, and never padding", R"(
    x = f32[3] constant({-1, -1, -2})  source = f32[5] constant({1, 2, 3, 4, 5})
    r = select-and-scatter(x, source, zero), window={size=2 pad=2_1}, select=at_least, scatter=append_digit)",
    {23, 4, 5}},
  {"top-k gives ties to the lower index", R"(
    x = f32[5] constant({-0, 3, 0, 3, -1})  r = (f32[3], s32[3]) topk(x), k=3, largest=true)", {3, 3, 0, 1, 3, 2}},
  // These two are the known answers that Random123 publishes for a key and counter of zero.
  {"threefry", R"(
    s = u64[2] constant({0, 0})  r = (u64[2], u32[2]) rng-bit-generator(s), algorithm=rng_three_fry)",
    {0, 1, 0x6b200159, 0x99ba4efe}},
  {"philox", R"(
    s = u64[2] constant({0, 0})  r = (u64[2], u32[4]) rng-bit-generator(s), algorithm=rng_default)",
    {0, 1, 0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
};
// clang-format on

TEST(Interpreter, GivesTheDefinedResults) {
  for (const auto& [claim, entry, expected] : kCases) {
    SCOPED_TRACE(claim);
    EXPECT_THAT(results_of(entry), ElementsAreArray(expected));
  }
}

TEST(Interpreter, SortsAreStableAndSurviveAnyComparator) {
  const auto order_by = [](const char* direction) {
    return results_of(R"(
      x = f32[5] constant({2, 1, 2, 1, 0})  i = s32[5] iota(), iota_dimension=0
      s = sort(x, i), dimensions={0}, to_apply=order
      r = get-tuple-element(s), index=1)",
                      {},
                      fmt::format(R"(order {{
      a = f32[] parameter(0)  b = f32[] parameter(1)  i = s32[] parameter(2)  j = s32[] parameter(3)
      r = compare(a, b), direction={} }})",
                                  direction));
  };
  EXPECT_THAT(order_by("LT"), ElementsAre(4, 1, 3, 0, 2));
  EXPECT_THAT(order_by("NE"), testing::UnorderedElementsAre(0, 1, 2, 3, 4));
}

TEST(Interpreter, RunsLoopsAndBranches) {
  constexpr const char* kControl = R"(
    small { a = f32[] parameter(0)  b = f32[] parameter(1)  limit = f32[] constant(20)  r = compare(b, limit), direction=LT }
    fibonacci { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b)  r = tuple(b, c) })";
  EXPECT_THAT(
      results_of("one = f32[] constant(1)  r = while(zero, one), condition=small, body=fibonacci", {}, kControl),
      ElementsAre(13, 21));
  for (const auto& [index, expected] : Nonzeros{{-1, 12}, {0, 7}, {1, 12}, {2, 12}}) {
    EXPECT_THAT(results_of(R"(
      i = s32[] parameter(0)  a = f32[] constant(3)  b = f32[] constant(4)
      r = conditional(i, a, b), branch_computations={add, multiply})",
                           {{0, index}}),
                ElementsAre(expected));
  }
}

TEST(Interpreter, AnEndlessLoopCanBeCancelledFromAHostCall) {
  const Module module = parse_hlo(R"(
    always { x = f32[] parameter(0)  r = pred[] constant(true) }
    step { x = f32[] parameter(0)  r = f32[] custom-call(x), custom_call_target="count" }
    ENTRY main { x = f32[] constant(0)  r = while(x), condition=always, body=step })");
  std::atomic<bool> cancelled = false;
  int calls = 0;
  const auto host = [&](const Instruction&, auto, auto) { cancelled = ++calls == 3; };
  EXPECT_THAT([&] { interpret(*module.entry, {}, {host, &cancelled}); }, ThrowsMessage<Error>(HasSubstr("cancelled")));
  EXPECT_EQ(calls, 3);
  EXPECT_THAT([&] { interpret(*module.entry, {}); }, ThrowsMessage<Error>(HasSubstr("custom-call count")));
}

TEST(Interpreter, AnAliasedHostCallWorksOnACopy) {
  Computation computation;
  Instruction* x = computation.add_parameter({ElementType::kF32});
  computation.results = {computation.add({Opcode::kCustomCall, x->shape, {x}, CustomCall{.aliased_operands = {0}}}), x};
  const auto host = [](const Instruction&, auto operands, auto) { *static_cast<float*>(operands[0]) += 1; };
  const std::vector<Literal> results = interpret(computation, {scalar_literal(ElementType::kF32, 5)}, {host});
  EXPECT_EQ(element_value(results[0], 0), 6);
  EXPECT_EQ(element_value(results[1], 0), 5);
  EXPECT_THAT([&] { interpret(computation, {scalar_literal(ElementType::kS8, 5)}); },
              ThrowsMessage<Error>(HasSubstr("argument 0 should be f32[], but is s8[]")));
}

}  // namespace
}  // namespace stretto
