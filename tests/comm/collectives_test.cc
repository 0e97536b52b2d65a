// The oracle against known values, and the algorithms against the oracle.
#include <gtest/gtest.h>

#include "comm/random_collectives.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "reference/array_function.h"
#include "reference/devices.h"

namespace stretto::pretend {
namespace {

using random::Random;
using Rows = std::vector<std::vector<float>>;

// Of `line` on x, which holds one row on each device.
Rows oracle(const std::string& shape, const std::string& line, const Rows& rows) {
  const Module module = parse_hlo(fmt::format(
      "HloModule m, num_partitions={}\nENTRY e {{\nx = {} parameter(0)\ny = {}\n}}", rows.size(), shape, line));
  const Shape& type = module.entry->parameters[0]->shape;
  std::vector<Arrays> arguments;
  for (const auto& row : rows)
    arguments.push_back({reference::converted(Literal(type.with_type(ElementType::kF32), row.data()), type.type)});
  Rows results;
  for (const Arrays& own : interpret_on_devices(*module.entry, arguments)) {
    const Literal wide = reference::converted(own[0], ElementType::kF32);
    results.emplace_back(wide.as<float>().begin(), wide.as<float>().end());
  }
  return results;
}

TEST(Oracle, MovesWhatEachCollectiveSays) {
  const Rows x = {{1, 2, 3, 4}, {5, 6, 7, 8}};
  EXPECT_EQ(oracle("f32[2,2]", "all-gather(x), dimensions={1}, replica_groups={{1,0}}", x),
            Rows(2, {5, 6, 1, 2, 7, 8, 3, 4}));
  EXPECT_EQ(oracle("f32[2,2]", "reduce-scatter(x), dimensions={1}", x), Rows({{6, 10}, {8, 12}}));
  EXPECT_EQ(oracle("f32[2,2]", "all-to-all(x), dimensions={1}", x), Rows({{1, 5, 3, 7}, {2, 6, 4, 8}}));
  EXPECT_EQ(oracle("f32[2,2]", "collective-permute(x), source_target_pairs={{0,1}}", x), Rows({{0, 0, 0, 0}, x[0]}));
  EXPECT_EQ(oracle("f32[2,2]", "collective-broadcast(x), replica_groups={{1,0}}", x), Rows(2, x[1]));
}

TEST(Oracle, SumsByTheHalvingTreeAndRoundsOnce) {
  // ((1 + big) - big) + (1 + 1).
  EXPECT_EQ(oracle("f32[]", "all-reduce(x)", {{1}, {0x1p30}, {-0x1p30}, {1}, {1}}), Rows(5, {2}));
  EXPECT_EQ(oracle("f32[]", "all-reduce(x)", {{0x1p30}, {1}, {-0x1p30}, {1}}), Rows(4, {0}));
  EXPECT_EQ(oracle("bf16[]", "all-reduce(x)", {{256}, {1}, {1}}), Rows(3, {258}));
}

void check_random_program(uint64_t seed, int64_t hosts, int64_t elements) {
  Random random(seed);
  Dims processes;
  for (int64_t host = 0; host < hosts; ++host)
    processes.resize(processes.size() + random.between(1, hosts == 1 ? 9 : 3), host);
  const auto [module, arguments, flags] = random_collectives(random, processes, elements);
  Job job(processes, static_cast<int>(random.one_of({1, 2, 8})));
  const auto expected = interpret_on_devices(*module.entry, arguments);
  ASSERT_EQ(first_difference(job.run(module, arguments, flags), expected), "") << "seed " << seed << "\n"
                                                                               << print_hlo(module);
  EXPECT_EQ(job.network().bytes_allocated(), 0);
}

class Hosts : public ::testing::TestWithParam<int> {};

TEST_P(Hosts, SmallCollectivesGiveTheOraclesBitsUnderAnyFlags) {
  for (int seed = 0; seed < 100 && !HasFailure(); ++seed) check_random_program(seed * 4 + GetParam(), GetParam(), 200);
}

// Large enough to be cut into grains, and handed to other threads.
TEST_P(Hosts, LargeOnesDoToo) {
  for (int seed = 0; seed < 6 && !HasFailure(); ++seed)
    check_random_program(seed * 4 + GetParam(), GetParam(), 100'000);
}

INSTANTIATE_TEST_SUITE_P(OneToFour, Hosts, ::testing::Range(1, 5));

}  // namespace
}  // namespace stretto::pretend
