#include <gtest/gtest.h>

#include "base/error.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "ir/parse_error.h"

namespace stretto {
namespace {

// A partly manual shard_map with two operands and results, and in it one without operands and one without results.
constexpr std::string_view kDump = R"hlo(HloModule m, num_partitions=8,
  frontend_attributes={xla.sdy.meshes={empty = #sdy.mesh<[]>, mesh = #sdy.mesh<["a"=2, "b"=4]>}}
xla.sdy.manual_computation_body.1 { id = u32[] partition-id()  ROOT r = u32[1] reshape(id) }
xla.sdy.manual_computation_body.2 { x = f32[4,3] parameter(0)  ROOT t = () tuple() }
xla.sdy.manual_computation_body.3 {
  x = f32[4,12] parameter(0)
  y = f32[] parameter(1)
  c = u32[1] call(), to_apply=xla.sdy.manual_computation_body.1
  ids = u32[4] custom-call(c), custom_call_target="xla.sdy.LocalToGlobalShape", frontend_attributes={
    xla.sdy.manual_axes="#sdy<manual_axes{\"b\"}>",xla.sdy.out_shardings="#sdy.sharding_per_value<[<@mesh, [{\"b\"}]>]>"}
  l = f32[4,3] custom-call(x), custom_call_target="xla.sdy.GlobalToLocalShape", frontend_attributes={
    xla.sdy.in_shardings="#sdy.sharding_per_value<[<@mesh, [{}, {\"b\"}]>]>",xla.sdy.manual_axes="#sdy<manual_axes{\"b\"}>"}
  none = () call(l), to_apply=xla.sdy.manual_computation_body.2
  ROOT t = (f32[4,12], u32[4]) tuple(x, ids)
}
ENTRY e {
  x = f32[8,12] parameter(0), sharding={replicated}, frontend_attributes={xla.sdy.sharding=
    "#sdy.sharding<mesh<[\"c\"=8], device_ids=[7,6,5,4,3,2,1,0]>, [{\"c\"}, {}]>"}
  y = f32[] parameter(1)
  s = f32[8,12] custom-call(x), custom_call_target="Sharding", sharding={replicated}, frontend_attributes={
    xla.sdy.sharding="#sdy.sharding_per_value<[<@mesh, [{?}p1, {\"b\":(2)2}], replicated={\"a\"}>]>"}
  l = (f32[4,12], f32[]) custom-call(s, y), custom_call_target="xla.sdy.GlobalToLocalShape", frontend_attributes={
    xla.sdy.in_shardings="#sdy.sharding_per_value<[<@mesh, [{\"a\", ?}, {\"b\":(1)2}]>, <@mesh, []>]>",
    xla.sdy.manual_axes="#sdy<manual_axes{\"a\"}>"}
  l0 = f32[4,12] get-tuple-element(l), index=0
  c = (f32[4,12], u32[4]) call(l0, l#1), to_apply=xla.sdy.manual_computation_body.3
  ROOT g = (f32[8,12], u32[4]) custom-call(c#0, c#1), custom_call_target="xla.sdy.LocalToGlobalShape",
    frontend_attributes={xla.sdy.manual_axes="#sdy<manual_axes{\"a\"}>",
    xla.sdy.out_shardings="#sdy.sharding_per_value<[<@mesh, [{\"a\"}, {?}]>, <@mesh, [{}]>]>"}
})hlo";

TEST(HloShardy, ShardMapsBecomeManuals) {
  const std::string text = print_hlo(parse_hlo(kDump));
  for (const char* part :
       {"is_partitioned=false", "parameter_shardings={{dims={{8:1},{}} order={7,6,5,4,3,2,1,0}},{unknown}}",
        "sharding={dims={{?},{2:1}} replicated={2:4}}", "u32[4] manual(), axes={4:1}", "() manual(x), axes={4:1}",
        "manual(sharding, y), axes={2:4}", "operand_shardings={{dims={{2:4,?},{2:2}}},{dims={}}}",
        "result_shardings={{dims={{2:4},{?}}},{dims={{}}}}"})
    EXPECT_NE(text.find(part), std::string::npos) << part << "\n" << text;
  EXPECT_EQ(text.find("custom-call"), std::string::npos) << text;
  EXPECT_EQ(parse_error(text), "no error");
}

TEST(HloShardy, FaultsAreNamedWithTheirPlace) {
  const std::string_view cases[][3] = {{"mesh = ", "other = ", "the name of a mesh"},
                                       {"\"b\"=4", "\"b\"=2", "a mesh of 8 devices, not 4"},
                                       {"\"b\"=4", "\"z\"=4", "the name of an axis"},
                                       {"(2)2", "(2)4", "a part of an axis of size 4"},
                                       {"7,6,", "7,7,", "each of its devices once"},
                                       {", <@mesh, []>", "", "2 shardings"},
                                       {"[{}]", "[]", "a sharding of 1 dimensions"},
                                       {"in_shardings", "x", "the frontend attribute 'xla.sdy.in_shardings'"},
                                       {"manual_axes{\\\"a\\\"}", "manual_axes{}", "the same manual axes"},
                                       {"l0, l#1", "l0, y", "all the results of one call"},
                                       {"c#0, c#1", "l0, l#1", "all the results of one call"},
                                       {"tuple(x, ids)", "tuple(l, ids)", "shards to go only"},
                                       {"ROOT g", "ROOT r = get-tuple-element(c), index=0 g", "not shards"}};
  for (const auto& [from, to, message] : cases) {
    std::string text(kDump);
    const std::string error = parse_error(text.replace(text.find(from), from.size(), to));
    EXPECT_TRUE(error.starts_with("m.hlo:") && error.find(message) != std::string::npos) << message << "\n" << error;
  }
}

TEST(HloShardy, DamagedTextNeverCrashes) {
  const std::string_view replacements[] = {"", "0", "-1", "7", "9223372036854775807", "x", "(", "}", ",", "[]", "?"};
  for (uint64_t seed = 1; seed <= 3000; ++seed) {
    std::string text(kDump);
    const uint64_t random = hash_combine(hash_combine(seed, 0), 1);
    text.replace(random % text.size(), (random >> 32) % 3, replacements[(random >> 40) % std::size(replacements)]);
    const std::string error = parse_error(text);
    ASSERT_TRUE(error == "no error" || error.starts_with("m.hlo:")) << error;
  }
}

}  // namespace
}  // namespace stretto
