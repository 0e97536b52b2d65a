#include <gtest/gtest.h>

#include "base/error.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "ir/parse_error.h"

namespace stretto {
namespace {

constexpr std::string_view kPartitioned =
    R"hlo(HloModule m, num_partitions=12, is_partitioned=true, devices_per_host=4, parameter_shardings={{dims={{3:4},{}}},{dims={{}}}}

maximum {
  parameter = f32[] parameter(0)
  parameter.1 = f32[] parameter(1)
  ROOT maximum = f32[] maximum(parameter, parameter.1)
}

ENTRY main {
  x = f32[12,2] parameter(0)
  n = s32[12] parameter(1)
  id = u32[] partition-id()
  a = (f32[36,2], f32[12,6]) all-gather(x, x), channel_id=1, replica_groups=[4,3]<=[3,4]T(1,0), use_global_device_ids=true, dimensions={0,1}, algorithm=bandwidth
  b = f32[12,2] all-reduce(x), channel_id=1, replica_groups={{0,1,2,3,4,5},{6,7,8,9,11,10}}, use_global_device_ids=true, timing=synchronous, to_apply=maximum
  c = f32[3,2] reduce-scatter(x), channel_id=1, replica_groups=[3,4]<=[12], use_global_device_ids=true, dimensions={0}, to_apply=maximum
  d = f32[12,2] all-to-all(x), channel_id=1, replica_groups=[6,2]<=[2,3,2]T(1,0,2), dimensions={1}
  e = f32[12,2] collective-broadcast(x), channel_id=1, replica_groups={{3,1}}
  f = f32[12,2] collective-permute(x), channel_id=1, source_target_pairs={{0,1},{1,0}}
  ROOT g = f32[12,2] ragged-all-to-all(x, x, n, n, n, n), channel_id=1, replica_groups=[1,12]<=[12]
}
)hlo";

constexpr std::string_view kSharded =
    R"hlo(HloModule m, num_partitions=4, is_partitioned=false, hosts={0,1,0,1}, result_shardings={{unknown}}

local {
  x = f32[2,6] parameter(0)
  ROOT y = f32[2,6] collective-permute(x), channel_id=1, source_target_pairs={}
}

ENTRY main {
  x = f32[4,6] parameter(0)
  a = f32[4,6] sharding(x), sharding={dims={{2:1,?},{?}} replicated={2:2} order={3,1,2,0}}
  b = f32[4,6] sharding(x), sharding={dims={{},{}} unreduced={4:1}}
  c = f32[4,6] sharding(x), sharding={dims={{},{}} only_device=3}
  ROOT d = f32[4,6] manual(a), axes={2:2}, operand_shardings={{dims={{4:1},{}}}}, result_shardings={{dims={{2:2},{2:1}}}}, to_apply=local
}
)hlo";

std::string module_text(std::string_view heading, std::string_view lines) {
  return fmt::format(
      "HloModule m{}\n"
      "add {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(b, a) }}\n"
      "less {{ a = f32[] parameter(0)  b = f32[] parameter(1)  c = subtract(a, b) }}\n"
      "sum {{ a = f32[4,6] parameter(0)  b = all-reduce(a) }}\n"
      "ENTRY e {{ x = f32[4,6] parameter(0) {} }}",
      heading, lines);
}

TEST(HloDevices, EveryOperationRoundTrips) {
  for (std::string_view text : {kPartitioned, kSharded}) EXPECT_EQ(print_hlo(parse_hlo(text)), text);
}

TEST(HloDevices, GroupsOfEveryFormBecomeDevices) {
  const std::string_view both = ", replica_count=2, num_partitions=3";
  const std::tuple<std::string_view, std::string_view, std::vector<Dims>> cases[] = {
      {"", "all-reduce(x), replica_groups=[3,2]<=[2,3]T(1,0)", {{0, 3}, {1, 4}, {2, 5}}},
      {"", "all-reduce(x), replica_groups=mesh['a'=2,'b'=3] {'a'}, to_apply=add", {{0, 3}, {1, 4}, {2, 5}}},
      {"", "all-reduce(x), replica_groups=mesh['a'=2,'b'=2] {'b','a'}", {{0, 2, 1, 3}}},
      {"", "all-reduce(x), replica_groups=mesh['a'=4] {'a':(1)2}", {{0, 2}, {1, 3}}},
      {"", "all-reduce(x), replica_groups=mesh['a'=2,'b'=2], device_ids=(3,2,1,0) {'b'}", {{3, 2}, {1, 0}}},
      {"", "all-reduce(x), replica_groups=mesh['a'=2,'b'=2], device_ids=([2,2]T(1,0)) {'b'}", {{0, 2}, {1, 3}}},
      {"", "all-reduce(x), replica_groups={}  z = collective-permute(x), source_target_pairs={{0,2}}", {{0, 1, 2}}},
      {", num_partitions=2", "all-reduce(x), replica_groups={{1,0}}", {{1, 0}}},
      {both, "all-reduce(x)", {{0, 1, 2, 3, 4, 5}}},
      {both, "all-reduce(x), replica_groups={}", {{0, 3}, {1, 4}, {2, 5}}},
      {both, "all-reduce(x), channel_id=1, replica_groups={{0},{1}}", {{0, 1, 2}, {3, 4, 5}}},
      {both, "all-reduce(x), channel_id=1, replica_groups={{0,1}}", {{0, 3, 1, 4, 2, 5}}},
      {both, "all-to-all(x), channel_id=1, replica_groups={{2,1,0}}, dimensions={1}", {{2, 1, 0}, {5, 4, 3}}},
      {both, "collective-permute(x), source_target_pairs={{1,0}}", {{3, 0}, {4, 1}, {5, 2}}}};
  for (const auto& [heading, line, groups] : cases) {
    const Module module = parse_hlo(module_text(heading, "y = " + std::string(line)));
    EXPECT_EQ(*module.entry->instructions()[1]->get<Collective>().groups, groups) << line;
    EXPECT_TRUE(module.distribution.is_partitioned) << line;
  }
}

TEST(HloDevices, OtherFormsAreMadeCanonical) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"s = f32[4,6] all-reduce-start(x), to_apply=add  y = f32[4,6] all-reduce-done(s)", "y = all-reduce(x)"},
      {"s = (f32[4,6], f32[24,6]) all-gather-start(x), dimensions={0}  y = f32[24,6] all-gather-done(s)",
       "y = all-gather(x), dimensions={0}"},
      {"s = ((f32[4,6]), f32[4,1]) reduce-scatter-start(x), dimensions={1}  y = f32[4,1] reduce-scatter-done(s)",
       "y = reduce-scatter(x), dimensions={1}"},
      {"s = ((f32[4,6]), f32[4,6], u32[]) async-start(x), calls=sum  t = ((f32[4,6]), f32[4,6], u32[]) async-update(s)"
       "  y = f32[4,6] async-done(t)",
       "y = all-reduce(x)"},
      {"y = (f32[4,6], f32[4,6]) all-to-all(x, x), replica_groups=[3,2]<=[6]",
       "a = f32[1,4,6] reshape(x)  b = f32[1,4,6] reshape(x)  c = concatenate(a, b), dimensions={0}"
       "  d = all-to-all(c), replica_groups=[3,2]<=[6], dimensions={0}  e = slice(d), slice={[0:1],[0:4],[0:6]}"
       "  f = f32[4,6] reshape(e)  g = slice(d), slice={[1:2],[0:4],[0:6]}  h = f32[4,6] reshape(g)  y = tuple(f, h)"},
      {"y = u32[] replica-id()", "a = partition-id()  b = u32[] constant(6)  y = divide(a, b)"},
      {"y = negate(x), sharding={devices=[2,3]<=[3,2]T(1,0)}  z = abs(y)",
       "a = negate(x)  y = sharding(a), sharding={dims={{2:1},{3:2}}}  z = abs(y)"},
      {"y = negate(x), sharding={devices=[2,3]<=[2,3]T(1,0)}  z = abs(y)",
       "a = negate(x)  y = sharding(a), sharding={dims={{2:3},{3:1}} order={0,3,1,4,2,5}}  z = abs(y)"},
      {"y = f32[4,6] custom-call(x), custom_call_target=\"Sharding\", backend_config=\"unspecified_dims=[1]\","
       " sharding={devices=[2,1,3]0,1,2,3,4,5 last_tile_dim_replicate}  z = abs(y)",
       "y = sharding(x), sharding={dims={{2:3},{?}}}  z = abs(y)"},
      {"y = all-reduce(x), sharding={replicated}  z = abs(y)", "y = all-reduce(x)  z = abs(y)"}};
  const auto normalised = [](std::string_view lines) {
    return print_hlo(parse_hlo(module_text(", num_partitions=6", lines)), {.names = false});
  };
  for (const auto& [written, meant] : cases) EXPECT_EQ(normalised(written), normalised(meant));
}

TEST(HloDevices, TheEntrysShardingsGoIntoTheDistribution) {
  const Module module = parse_hlo(
      "ENTRY e { x = f32[4] parameter(0), sharding={devices=[2]<=[2]}  y = f32[] parameter(1)"
      "  ROOT t = tuple(x, y), sharding={{replicated}, {maximal device=1}} }");
  EXPECT_EQ(print_hlo(module).find("HloModule module, num_partitions=2, is_partitioned=false, "
                                   "parameter_shardings={{dims={{2:1}}},{unknown}}, "
                                   "result_shardings={{dims={{}}},{dims={} only_device=1}}\n"),
            0);
}

TEST(HloDevices, ErrorsSayWhatIsWrong) {
  const std::pair<std::string_view, std::string_view> cases[] = {
      {"y = all-reduce(x), replica_groups={{0,1,2,4}}", "devices from 0 to 3, not 4"},
      {"y = all-reduce(x), replica_groups={{0,1},{1,2}}", "device 1 is in its groups twice"},
      {"y = all-reduce(x), replica_groups={{0,1}}", "device 2 is in none"},
      {"y = all-reduce(x), replica_groups={{0},{1,2,3}}", "devices in each group must be 1, not 3"},
      {"y = all-reduce(x), replica_groups=[2,4]<=[4]", "whose product is 4"},
      {"y = all-reduce(x), replica_groups=[1,99999999999]<=[99999999999]", "no more than"},
      {"y = all-reduce(x), replica_groups=mesh['a'=4] {'b'}", "an axis of the mesh"},
      {"y = all-reduce(x), to_apply=less", "one add, multiply"},
      {"y = collective-permute(x), source_target_pairs={{0,1},{2,1}}", "device 1 is a target twice"},
      {"y = reduce-scatter(x), dimensions={1}", "6 elements do not split evenly among 4"},
      {"y = all-to-all(x, x)", "an operand for each of 4 devices"},
      {"y = ragged-all-to-all(x, x, x, x, x, x)", "offsets must be integers"},
      {"y = sharding(x), sharding={dims={{2:1},{4:1}}}", "overlaps another"},
      {"y = sharding(x), sharding={dims={{3:1},{}}}", "does not fit 4 devices"},
      {"y = negate(x), sharding={devices=[4]<=[4]}", "tiles for 2 dimensions"},
      {"y = f32[4,6] manual(x), axes={2:1}, operand_shardings={dims={{2:1},{}}}, result_shardings={replicated},"
       " to_apply=sum",
       "must be (f32[2,6])"}};
  for (const auto& [line, message] : cases) {
    const std::string error = parse_error(module_text(", num_partitions=4", line));
    EXPECT_NE(error.find(message), std::string::npos) << error;
  }
}

TEST(HloDevices, DamagedTextNeverCrashes) {
  const std::string_view replacements[] = {"", "0", "-1", "7", "9223372036854775807", "x", "(", "}", ",", "[]", "?"};
  for (uint64_t seed = 1; seed <= 3000; ++seed) {
    std::string text(seed % 2 == 0 ? kPartitioned : kSharded);
    const uint64_t random = hash_combine(hash_combine(seed, 0), 1);
    text.replace(random % text.size(), (random >> 32) % 3, replacements[(random >> 40) % std::size(replacements)]);
    const std::string error = parse_error(text);
    ASSERT_TRUE(error == "no error" || error.starts_with("m.hlo:")) << error;
  }
}

}  // namespace
}  // namespace stretto
