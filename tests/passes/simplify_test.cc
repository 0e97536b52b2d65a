#include "passes/simplify.h"

#include "ir/hlo_parser.h"
#include "passes/rewrites.h"
#include "passes/trip_count.h"

namespace stretto {
namespace {

#define ADD_F32 "sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }\n"

constexpr Rewrite kArithmetic[] = {
    {"MergesCommutedOperands",
     "m { x = f32[4] parameter(0)  y = f32[4] parameter(1)  a = add(x, y)  b = add(y, x)  c = multiply(a, b) }",
     "m { x = f32[4] parameter(0)  y = f32[4] parameter(1)  a = add(x, y)  c = multiply(a, a) }"},
    {"KeepsFloatPlusZero", "m { x = f32[] parameter(0)  z = f32[] constant(0)  r = add(x, z) }"},
    {"KeepsFloatMinusNegativeZero", "m { x = f32[] parameter(0)  z = f32[] constant(-0)  r = subtract(x, z) }"},
    {"KeepsFloatTimesZero", "m { x = f32[] parameter(0)  z = f32[] constant(0)  r = multiply(x, z) }"},
    {"KeepsInexactDivision", "m { x = f32[] parameter(0)  c = f32[] constant(41)  r = divide(x, c) }"},
    {"DividesByPowerOfTwo", "m { x = f32[] parameter(0)  c = f32[] constant(-4)  r = divide(x, c) }",
     "m { x = f32[] parameter(0)  c = f32[] constant(-0.25)  r = multiply(x, c) }"},
    {"DropsTimesOne", "m { x = f32[3] parameter(0)  c = f32[3] constant({1,1,1})  y = multiply(c, x)  r = copy(y) }",
     "m { x = f32[3] parameter(0) }"},
    {"DropsIntegerPlusZero", "m { x = s32[] parameter(0)  z = s32[] constant(0)  r = add(z, x) }",
     "m { x = s32[] parameter(0) }"},
    {"DropsWideningRoundTrip", "m { x = bf16[9] parameter(0)  w = f32[9] convert(x)  r = bf16[9] convert(w) }",
     "m { x = bf16[9] parameter(0) }"},
    {"KeepsNarrowingRoundTrip", "m { x = f32[9] parameter(0)  w = bf16[9] convert(x)  r = f32[9] convert(w) }"},
    {"FoldsSmallConstants", "m { i = s32[3] iota(), iota_dimension=0  r = multiply(i, i) }",
     "m { r = s32[3] constant({0,1,4}) }"},
    {"KeepsLargeIotas", "m { i = s32[3000] iota(), iota_dimension=0  r = multiply(i, i) }"},
    {"ComputesBeforeBroadcasting",
     R"(m { x = f32[4] parameter(0)  b = f32[4,5] broadcast(x), dimensions={0}  r = exponential(b) })",
     R"(m { x = f32[4] parameter(0)  e = exponential(x)  r = f32[4,5] broadcast(e), dimensions={0} })"},
    {"ComputesWithoutUnitDimensions",
     R"(m { x = f32[4] parameter(0)  k = f32[4,1] reshape(x)  e = sqrt(k)
            r = f32[4,1,5] broadcast(e), dimensions={0,1} })",
     R"(m { x = f32[4] parameter(0)  e = sqrt(x)  r = f32[4,1,5] broadcast(e), dimensions={0} })"},
    {"DropsWrappingOfIndicesKnownNotNegative",
     R"(m { i = s32[500] iota(), iota_dimension=0  z = s32[] constant(0)  zs = s32[500] broadcast(z), dimensions={}
            n = s32[] constant(500)  ns = s32[500] broadcast(n), dimensions={}
            below = compare(i, zs), direction=LT  wrapped = add(i, ns)  r = select(below, wrapped, i) })",
     "m { i = s32[500] iota(), iota_dimension=0 }"},
    {"KeepsComparisonOfSumThatWraps",
     R"(m { x = u8[] parameter(0)  y = s8[] convert(x)  h = s8[] constant(100)  m = maximum(y, h)  s = add(m, h)
            r = compare(s, h), direction=GT })"},
    {"JoinsSumOfDisjointPads",
     R"(m { x = f32[2] parameter(0)  y = f32[3] parameter(1)  z = f32[] constant(0)
            a = pad(x, z), padding=3_0  b = pad(y, z), padding=0_2  r = add(a, b) })",
     R"(m { x = f32[2] parameter(0)  y = f32[3] parameter(1)  z = f32[] constant(0)
            z2 = f32[2] broadcast(z), dimensions={}  z3 = f32[3] broadcast(z), dimensions={}
            a = add(x, z2)  b = add(y, z3)  r = concatenate(b, a), dimensions={0} })"},
    {"KeepsSumOfOverlappingPads",
     R"(m { x = f32[3] parameter(0)  z = f32[] constant(0)
            a = pad(x, z), padding=2_0  b = pad(x, z), padding=0_2  r = add(a, b) })"},
    {"ReducesOneTermThroughItsLane",
     ADD_F32 "m { x = f32[] parameter(0)  i = f32[] parameter(1)  k = f32[1] reshape(x)"
             "    r = reduce(k, i), dimensions={0}, to_apply=sum }",
     "m { x = f32[] parameter(0)  i = f32[] parameter(1)  z = f32[] constant(0)  l = add(x, z)  r = add(l, i) }"},
    {"ReducesNothing",
     ADD_F32 "m { x = f32[0] parameter(0)  i = f32[] parameter(1)  r = reduce(x, i), dimensions={0}, to_apply=sum }",
     "m { x = f32[0] parameter(0)  i = f32[] parameter(1)  z = f32[] constant(0)  r = add(i, z) }"},
    {"KeepsTheFormOfScalarBodies",
     R"(sum { a = f32[] parameter(0)  b = f32[] parameter(1)  c = copy(b)  d = add(a, c) }
        m { x = f32[40] parameter(0)  i = f32[] parameter(1)  r = reduce(x, i), dimensions={0}, to_apply=sum })"},
    {"FoldsTransposeIntoDot",
     R"(m { x = f32[3,4] parameter(0)  y = f32[5,4] parameter(1)  t = transpose(y), dimensions={1,0}
            r = f32[3,5] dot(x, t), lhs_contracting_dims={1}, rhs_contracting_dims={0} })",
     R"(m { x = f32[3,4] parameter(0)  y = f32[5,4] parameter(1)
            r = f32[3,5] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={1} })"},
};

constexpr Rewrite kMovement[] = {
    {"ComposesTransposes",
     "m { x = f32[2,3,4] parameter(0)  t = transpose(x), dimensions={1,2,0}  r = transpose(t), dimensions={0,2,1} }",
     "m { x = f32[2,3,4] parameter(0)  r = transpose(x), dimensions={1,0,2} }"},
    {"TransposesUnitDimensionByReshape", "m { x = f32[2,1,4] parameter(0)  r = transpose(x), dimensions={1,0,2} }",
     "m { x = f32[2,1,4] parameter(0)  r = f32[1,2,4] reshape(x) }"},
    {"ReshapesBroadcast",
     "m { x = f32[4] parameter(0)  b = f32[2,3,4] broadcast(x), dimensions={2}  r = f32[6,4,1] reshape(b) }",
     "m { x = f32[4] parameter(0)  r = f32[6,4,1] broadcast(x), dimensions={1} }"},
    {"KeepsReshapeThatMixesBroadcast",
     "m { x = f32[4] parameter(0)  b = f32[3,4] broadcast(x), dimensions={1}  r = f32[4,3] reshape(b) }"},
    {"ComposesStridedSlices",
     "m { x = f32[30] parameter(0)  s = slice(x), slice={[1:30:2]}  r = slice(s), slice={[2:12:3]} }",
     "m { x = f32[30] parameter(0)  r = slice(x), slice={[5:24:6]} }"},
    {"SlicesOneOperandOfConcatenate",
     R"(m { x = f32[3] parameter(0)  y = f32[4] parameter(1)  c = concatenate(x, y), dimensions={0}
            r = slice(c), slice={[4:6]} })",
     "m { x = f32[3] parameter(0)  y = f32[4] parameter(1)  r = slice(y), slice={[1:3]} }"},
    {"SlicesBeforePadding",
     "m { x = f32[5] parameter(0)  z = f32[] parameter(1)  p = pad(x, z), padding=1_1  r = slice(p), slice={[2:7]} }",
     "m { x = f32[5] parameter(0)  z = f32[] parameter(1)  s = slice(x), slice={[1:5]}  r = pad(s, z), padding=0_1 }"},
    {"RejoinsSlices",
     R"(m { x = f32[7] parameter(0)  e = f32[0] parameter(1)  a = slice(x), slice={[0:3]}  b = slice(x), slice={[3:7]}
            r = concatenate(a, e, b), dimensions={0} })",
     "m { ROOT x = f32[7] parameter(0)  e = f32[0] parameter(1) }"},
    {"ClampsConstantStart",
     "m { x = f32[7] parameter(0)  i = s32[] constant(9)  r = f32[3] dynamic-slice(x, i), dynamic_slice_sizes={3} }",
     "m { x = f32[7] parameter(0)  r = slice(x), slice={[4:7]} }"},
    {"GathersOneIndexByDynamicSlice",
     R"(m { x = f32[7] parameter(0)  i = s32[] parameter(1)  v = s32[1] reshape(i)
            r = f32[3] gather(x, v), offset_dims={0}, collapsed_slice_dims={}, start_index_map={0},
                index_vector_dim=0, slice_sizes={3} })",
     "m { x = f32[7] parameter(0)  i = s32[] parameter(1)  r = f32[3] dynamic-slice(x, i), dynamic_slice_sizes={3} }"},
    {"GathersEvenStepsBySlice",
     R"(m { x = f32[7,2] parameter(0)  v = s32[3,1] constant({{1},{3},{5}})
            r = f32[2,3] gather(x, v), offset_dims={0}, collapsed_slice_dims={0}, start_index_map={0},
                index_vector_dim=1, slice_sizes={1,2} })",
     "m { x = f32[7,2] parameter(0)  s = slice(x), slice={[1:6:2],[0:2]}  r = transpose(s), dimensions={1,0} }"},
    {"ScattersOneIndexByDynamicUpdateSlice",
     ADD_F32 R"(m { x = f32[7] parameter(0)  i = u32[] parameter(1)  u = f32[3] parameter(2)  v = u32[1] reshape(i)
            r = scatter(x, v, u), update_window_dims={0}, inserted_window_dims={}, scatter_dims_to_operand_dims={0},
                index_vector_dim=0, to_apply=sum })",
     R"(m { x = f32[7] parameter(0)  i = u32[] parameter(1)  u = f32[3] parameter(2)  last = u32[] constant(4)
            fits = compare(i, last), direction=LE  all = pred[3] broadcast(fits), dimensions={}
            old = f32[3] dynamic-slice(x, i), dynamic_slice_sizes={3}  new = add(old, u)  w = select(all, new, old)
            r = dynamic-update-slice(x, w, i) })"},
    {"DropsUnreadSortOperand",
     R"(less { a = s32[] parameter(0)  b = s32[] parameter(1)  c = f32[] parameter(2)  d = f32[] parameter(3)
               r = compare(a, b), direction=LT }
        m { x = s32[9] parameter(0)  y = f32[9] parameter(1)  s = sort(x, y), dimensions={0}, to_apply=less
            r = get-tuple-element(s), index=0 })",
     R"(less { a = s32[] parameter(0)  b = s32[] parameter(1)  r = compare(a, b), direction=LT }
        m { x = s32[9] parameter(0)  y = f32[9] parameter(1)  s = sort(x), dimensions={0}, to_apply=less })"},
};

// A loop's bodies start with a counter `i` and an array `x`, and then take the parameters in `more`.
#define TEST_BELOW(trips, more)                                                                 \
  "test { i = s32[] parameter(0)  x = f32[4] parameter(1) " more "  n = s32[] constant(" #trips \
  ")  r = compare(i, n), direction=LT }\n"
#define STEP(more) \
  "step { i = s32[] parameter(0)  x = f32[4] parameter(1) " more "  one = s32[] constant(1)  j = add(i, one)\n"
#define START "m { x = f32[4] parameter(0)  y = f32[4] parameter(1)  z = s32[] constant(0)\n"
#define RUN(state) " w = while(" state "), condition=test, body=step  r = get-tuple-element(w), index=1 }"
#define Y "y = f32[4] parameter(2)"

constexpr Rewrite kControl[] = {
    {"InlinesOneTrip", TEST_BELOW(1, "") STEP("") "s = sine(x)  t = tuple(j, s) }" START RUN("z, x"),
     "m { x = f32[4] parameter(0)  y = f32[4] parameter(1)  s = sine(x) }"},
    {"SkipsNoTrips", TEST_BELOW(0, "") STEP("") "s = sine(x)  t = tuple(j, s) }" START RUN("z, x"),
     "m { ROOT x = f32[4] parameter(0)  y = f32[4] parameter(1) }"},
    {"DropsDeadState", TEST_BELOW(3, Y) STEP(Y) "s = sine(x)  d = add(y, x)  t = tuple(j, s, d) }" START RUN("z, x, y"),
     TEST_BELOW(3, "") STEP("") "s = sine(x)  t = tuple(j, s) }" START RUN("z, x")},
    {"MergesStatesThatStayEqual",
     TEST_BELOW(3, Y) STEP(Y) "s = multiply(x, y)  d = multiply(y, y)  t = tuple(j, s, d) }" START RUN("z, x, x"),
     TEST_BELOW(3, "") STEP("") "s = multiply(x, x)  t = tuple(j, s) }" START RUN("z, x")},
    {"KeepsStatesThatOnlyStartEqual",
     TEST_BELOW(3, Y) STEP(Y) "s = multiply(x, y)  t = tuple(j, s, y) }" START RUN("z, x, x")},
    {"HoistsInvariant",
     TEST_BELOW(3, Y) STEP(Y) "e = cosine(y)  s = add(x, e)  t = tuple(j, s, y) }" START RUN("z, x, y"),
     TEST_BELOW(3, Y) STEP(Y) "s = add(x, y)  t = tuple(j, s, y) }" START "e = cosine(y)" RUN("z, x, e")},
    {"SinksBroadcastConstant",
     TEST_BELOW(3, Y) STEP(Y) "s = add(x, y)  t = tuple(j, s, y) }" START
                              "c = f32[4] constant({2,2,2,2})" RUN("z, x, c"),
     TEST_BELOW(3, "") STEP("") "c = f32[] constant(2)  b = f32[4] broadcast(c), dimensions={} "
                                "s = add(x, b)  t = tuple(j, s) }" START RUN("z, x")},
    {"DropsWrappingOfCounter",
     TEST_BELOW(4, "") STEP("") R"(z = s32[] constant(0)  n = s32[] constant(4)  below = compare(i, z), direction=LT
         up = add(i, n)  k = select(below, up, i)  u = f32[1] constant({7})  s = dynamic-update-slice(x, u, k)
         t = tuple(j, s) })" START RUN("z, x"),
     TEST_BELOW(4, "")
         STEP("") "u = f32[1] constant({7})  s = dynamic-update-slice(x, u, i)  t = tuple(j, s) }" START RUN("z, x")},
    {"TakesLastBranchForIndexOutOfRange",
     R"(first { x = f32[4] parameter(0)  r = sine(x) }  second { x = f32[4] parameter(0)  r = cosine(x) }
        m { x = f32[4] parameter(0)  k = s32[] constant(-1)
            r = conditional(k, x), branch_computations={first, second} })",
     "m { x = f32[4] parameter(0)  r = cosine(x) }"},
};

class Simplify : public testing::TestWithParam<Rewrite> {};

TEST_P(Simplify, Rewrites) {
  const Rewrite& rewrite = GetParam();
  const Module before = parse_hlo(rewrite.before);
  Module after = before.clone();
  simplify(after);
  expect_same_graph(after, rewrite.after != nullptr ? rewrite.after : rewrite.before);
  expect_same_bits(before, after);
}

INSTANTIATE_TEST_SUITE_P(Arithmetic, Simplify, testing::ValuesIn(kArithmetic), name_of_rewrite);
INSTANTIATE_TEST_SUITE_P(Movement, Simplify, testing::ValuesIn(kMovement), name_of_rewrite);
INSTANTIATE_TEST_SUITE_P(Control, Simplify, testing::ValuesIn(kControl), name_of_rewrite);

std::optional<int64_t> trips_of(int start, const std::string& direction, int bound, int step) {
  const auto constant = [](int value) { return " c = s8[] constant(" + std::to_string(value) + ") "; };
  const Module module =
      parse_hlo("test { i = s8[] parameter(0)" + constant(bound) + "r = compare(i, c), direction=" + direction + " }" +
                "step { i = s8[] parameter(0)" + constant(step) + "r = add(i, c) }" +  //
                "m {" + constant(start) + "w = while(c), condition=test, body=step }");
  return trip_count(*module.entry->results[0]);
}

TEST(TripCount, FollowsTheCounterUnlessItWrapsRound) {
  EXPECT_EQ(trips_of(0, "LT", 10, 1), 10);
  EXPECT_EQ(trips_of(1, "LT", 10, 3), 3);
  EXPECT_EQ(trips_of(1, "LE", 10, 3), 4);
  EXPECT_EQ(trips_of(9, "GE", 0, -2), 5);
  EXPECT_EQ(trips_of(10, "LT", 10, 1), 0);
  EXPECT_EQ(trips_of(0, "LT", 127, 1), 127);
  EXPECT_EQ(trips_of(0, "LE", 127, 1), std::nullopt);
  EXPECT_EQ(trips_of(0, "LT", 127, 2), std::nullopt);
  EXPECT_EQ(trips_of(0, "LT", 10, -1), std::nullopt);
}

}  // namespace
}  // namespace stretto
