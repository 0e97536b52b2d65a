#include "passes/scatter_all_reduces.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ir/hlo_parser.h"
#include "passes/transpose_partial_sums.h"
#include "reference/devices.h"

namespace stretto {
namespace {

// Whether the sum becomes a reduce-scatter, when device i keeps the two columns from `offsets`[i].
bool scatters(const char* offsets, const char* last_line = "", bool assume_own_part = false) {
  const Module before = parse_hlo(fmt::format(R"(e {{
      id = partition-id()  number = f32[] convert(id)  base = f32[3,4] broadcast(number), dimensions={{}}
      columns = f32[3,4] iota(), iota_dimension=1  shifted = add(base, columns)  x = sine(shifted)
      sum = all-reduce(x), replica_groups={{{{0,2}},{{3,1}}}}
      table = s32[4] constant({{{}}})  entry = s32[1] dynamic-slice(table, id), dynamic_slice_sizes={{1}}
      start = s32[] reshape(entry)  zero = s32[] constant(0)
      part = f32[3,2] dynamic-slice(sum, zero, start), dynamic_slice_sizes={{3,2}}  {} }})",
                                              offsets, last_line));
  Module after = before.clone();
  scatter_all_reduces(after, assume_own_part);
  const std::vector<std::vector<Literal>> no_arguments(4);
  if (!assume_own_part) {
    EXPECT_EQ(interpret_on_devices(*after.entry, no_arguments), interpret_on_devices(*before.entry, no_arguments));
  }
  return after.entry->results[0]->is(Opcode::kReduceScatter);
}

TEST(ScatterAllReduces, OnlyWhereEachMemberKeepsItsOwnPart) {
  EXPECT_TRUE(scatters("0, 2, 2, 0"));
  EXPECT_FALSE(scatters("0, 0, 2, 2"));
  EXPECT_FALSE(scatters("0, 2, 2, 0", "both = tuple(part, sum)"));
  EXPECT_TRUE(scatters("1, 1, 1, 1", "", true));
}

TEST(ScatterAllReduces, InAScanWhoseGradientIsTransposed) {
  const std::string state = "i = s32[] parameter(0)  x = f32[3,4] parameter(1)  start = s32[] parameter(2)";
  const Module before = parse_hlo("more {" + state + R"( n = s32[] constant(2)  test = compare(i, n), direction=LT }
    trip {)" + state + R"( one = s32[] constant(1)  next = add(i, one)  y = sine(x)
      g = f32[4,4] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0}
      sum = all-reduce(g), replica_groups={{0,1}}  turned = transpose(sum), dimensions={1,0}
      slot = f32[1,4,4] reshape(turned)  zero = s32[] constant(0)
      part = dynamic-slice(slot, zero, start, zero), dynamic_slice_sizes={1,2,4}  rows = f32[2,4] reshape(part)
      new = dynamic-update-slice(x, rows, zero, zero)  state = tuple(next, new, start) }
    e { id = partition-id()  number = s32[] convert(id)  start = add(number, number)  zero = s32[] constant(0)
      x = f32[3,4] iota(), iota_dimension=1  loop = while(zero, x, start), condition=more, body=trip })");
  const std::vector<std::vector<Literal>> no_arguments(2);
  for (const bool transposes_first : {false, true}) {
    Module after = before.clone();
    if (transposes_first) transpose_partial_sums(after);
    scatter_all_reduces(after);
    EXPECT_EQ(interpret_on_devices(*after.entry, no_arguments), interpret_on_devices(*before.entry, no_arguments));
    const auto& steps = after.entry->results[0]->operands[0]->body(1).instructions();
    const auto scatter = std::ranges::find(steps, Opcode::kReduceScatter, &Instruction::opcode);
    ASSERT_NE(scatter, steps.end());
    EXPECT_EQ((*scatter)->operands[0]->is(Opcode::kTranspose), transposes_first);
  }
}

}  // namespace
}  // namespace stretto
