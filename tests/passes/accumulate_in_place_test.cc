#include <fmt/core.h>

#include "ir/hlo_parser.h"
#include "passes/rewrites.h"
#include "passes/simplify.h"

namespace stretto {
namespace {

// Each is of an index `k`, and an update `u` of two rows.
constexpr const char* kUpdateColumn = "sparse = dynamic-update-slice(zeros, u, i, k)";
constexpr const char* kUpdateThreeColumns = R"(wide = concatenate(u, u, u), dimensions={1}
    sparse = dynamic-update-slice(zeros, wide, i, k))";
#define SCATTER_BY_ROW                                                                                       \
  "at = s32[2,1] broadcast(k), dimensions={}  sparse = scatter(zeros, at, u), update_window_dims={1},"       \
  "inserted_window_dims={}, scatter_dims_to_operand_dims={1}, input_batching_dims={0}, index_vector_dim=1, " \
  "scatter_indices_batching_dims={0}, to_apply="
constexpr const char* kScatterThatCollides = R"(at = s32[2,1] broadcast(k), dimensions={}
    sparse = scatter(zeros, at, u), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={1},
        index_vector_dim=1, to_apply=sum)";

// Simplifies a loop that adds `sparse` to a sum full of `start`, once for each of three `indices`. One row of the
// update is -0.
bool updates_in_place(const char* start, const char* sparse, const char* indices) {
  const std::string text = fmt::format(R"(
      sum {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }}
      set {{ a = f32[] parameter(0)  b = f32[] parameter(1) }}
      test {{ i = s32[] parameter(0)  total = f32[2,200] parameter(1)  n = s32[] constant(3)
              r = compare(i, n), direction=LT }}
      step {{ i = s32[] parameter(0)  total = f32[2,200] parameter(1)  u = f32[2,1] constant({{{{-0}}, {{0.1}}}})
              list = s32[3] constant({{{}}})  one_index = s32[1] dynamic-slice(list, i), dynamic_slice_sizes={{1}}
              k = s32[] reshape(one_index)  zero = f32[] constant(0)  zeros = f32[2,200] broadcast(zero), dimensions={{}}
              {}
              next = add(total, sparse)  one = s32[] constant(1)  j = add(i, one)  t = tuple(j, next) }}
      m {{ c = f32[] constant({})  start = f32[2,200] broadcast(c), dimensions={{}}  i = s32[] constant(0)
           w = while(i, start), condition=test, body=step  r = get-tuple-element(w), index=1 }})",
                                       indices, sparse, start);
  SCOPED_TRACE(text);
  const Module before = parse_hlo(text);
  Module after = before.clone();
  simplify(after);
  expect_same_bits(before, after);
  const Instruction& reader = *after.entry->results[0];
  return !reader.operands[0]->body(1).results[reader.position()]->is(Opcode::kAdd);
}

TEST(AccumulateInPlace, KeepsTheSignOfEveryZero) {
  for (const char* start : {"0", "-0"}) {
    for (const char* sparse : {kUpdateColumn, SCATTER_BY_ROW "sum", SCATTER_BY_ROW "set"}) {
      for (const char* indices : {"1, 2, 3", "4, 4, 5", "4, 5, 4", "-1, -2, 0", "199, 200, 300"}) {
        EXPECT_TRUE(updates_in_place(start, sparse, indices));
      }
    }
  }
}

TEST(AccumulateInPlace, TakesOverlappingWindowsOnlyWithoutNegativeZeros) {
  EXPECT_TRUE(updates_in_place("0", kUpdateThreeColumns, "1, 2, 3"));
  EXPECT_FALSE(updates_in_place("-0", kUpdateThreeColumns, "1, 2, 3"));
}

TEST(AccumulateInPlace, KeepsTheOrderOfUpdatesThatCollide) {
  EXPECT_FALSE(updates_in_place("0", kScatterThatCollides, "1, 2, 1"));
}

}  // namespace
}  // namespace stretto
