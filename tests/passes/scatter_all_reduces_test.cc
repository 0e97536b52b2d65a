#include "passes/scatter_all_reduces.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "ir/hlo_parser.h"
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

}  // namespace
}  // namespace stretto
