// Short programs on four devices: which collectives each needs, how its results lie, and that no bit changes.
#include "spmd/partition.h"

#include <gtest/gtest.h>

#include "base/error.h"
#include "ir/hlo_parser.h"
#include "random/arrays.h"
#include "random/check.h"

namespace stretto {
namespace {

struct Case {
  const char* name;
  // A sharding is @ and a list with one item for each dimension: x and y are the axes of a 2 x 2 mesh, d is both, and
  // ? leaves the dimension open. Axes after ! are unreduced.
  const char* lines;
  const char* collectives;
  const char* result;
  const char* on_one_device = nullptr;  // if that is more than a matter of dropping the shardings
};

constexpr std::string_view kBodies = R"(
  add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
  add16 { a = bf16[] parameter(0)  b = bf16[] parameter(1)  c = add(a, b) }
  sum { a = s32[] parameter(0)  b = s32[] parameter(1)  c = add(a, b) }
  max { a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) }
  minus { a = f32[] parameter(0)  b = f32[] parameter(1)  c = subtract(a, b) }
  less { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=LT, type=TOTALORDER }
  ge { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=GE }
  more { s = (s32[], f32[8,8]) parameter(0)  i = get-tuple-element(s), index=0  n = s32[] constant(3)
         c = compare(i, n), direction=LT }
  trip { s = (s32[], f32[8,8]) parameter(0)  i = get-tuple-element(s), index=0  a = get-tuple-element(s), index=1
         one = s32[] constant(1)  j = add(i, one)  b = multiply(a, a)  t = (s32[], f32[8,8]) tuple(j, b) }
  goes_on { s = (s32[], f32[8,8], f32[8,8]) parameter(0)  i = get-tuple-element(s), index=0  n = s32[] constant(3)
            c = compare(i, n), direction=LT }
  layer { s = (s32[], f32[8,8], f32[8,8]) parameter(0)  i = get-tuple-element(s), index=0  one = s32[] constant(1)
          a = get-tuple-element(s), index=1  w = get-tuple-element(s), index=2  j = add(i, one)
          b = f32[8,8] dot(a, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
          t = (s32[], f32[8,8], f32[8,8]) tuple(j, b, w) }
  flip { a = f32[4,8] parameter(0)  b = f32[4,8] reverse(a), dimensions={0} }
)";

std::string axes_text(std::string_view names) {
  std::string text;
  for (char name : names) {
    text += text.empty() ? "" : ",";
    text += name == 'x' ? "2:2" : name == 'y' ? "2:1" : name == 'd' ? "4:1" : "?";
  }
  return "{" + text + "}";
}

std::string sharding_text(std::string_view brief) {
  const size_t mark = std::min(brief.find('!'), brief.size());
  std::string dims;
  for (size_t start = 0; start < mark;) {
    const size_t end = std::min(brief.find(',', start), mark);
    const std::string_view names = brief.substr(start, end - start);
    dims += (start == 0 ? "" : ",") + axes_text(names == "-" ? "" : names);
    start = end + 1;
  }
  return "{dims={" + dims + "}" + (mark < brief.size() ? " unreduced=" + axes_text(brief.substr(mark + 1)) : "") + "}";
}

Module module_of(std::string lines) {
  for (size_t at = 0; (at = lines.find(" @", at)) != std::string::npos;) {
    const size_t end = std::min(lines.find_first_of(" \n", at + 1), lines.size());
    lines.replace(at, end - at, ", sharding=" + sharding_text(lines.substr(at + 2, end - at - 2)));
  }
  return parse_hlo(fmt::format("HloModule m, num_partitions=4 {} ENTRY e {{ {} }}", kBodies, lines));
}

std::string collectives_of(const Module& module) {
  std::string text;
  for_each_sequence(*module.entry, [&](Computation& computation) {
    for (const auto& op : computation.instructions()) {
      if (!is_collective(op->opcode)) continue;
      text += fmt::format("{}{} {}", text.empty() ? "" : ", ", name_of(op->opcode), to_string(op->shape));
      if (&computation != module.entry.get()) text += " in a body";
    }
  });
  return text;
}

std::string brief_of(const Sharding& sharding) {
  const auto names = [](const Axes& axes) {
    std::string text;
    for (const Axis& axis : axes) text += axis.size == 4 ? "d" : axis.stride == 2 ? "x" : "y";
    return text.empty() ? "-" : text;
  };
  std::string text;
  for (const Sharding::Dim& dim : sharding.dims) text += (text.empty() ? "" : ",") + names(dim.axes);
  return text;
}

random::Program program_of(const std::string& lines) {
  random::Program program{module_of(lines)};
  random::Random random(7);
  for (const Instruction* parameter : program.module.entry->parameters) {
    program.arguments.push_back(random::random_literal(random, parameter->shape, {.index_limit = 8}));
  }
  return program;
}

std::vector<Literal> results_on_one_device(random::Program program) {
  program.module.entry->rewrite([](Instruction& op) { return op.is(Opcode::kSharding) ? op.operands[0] : nullptr; });
  program.module.entry->remove_dead();
  return random::expected_results(program);
}

Flags exact_flags() {
  Flags flags;
  flags.subnormals = "keep";
  return flags;
}

// clang-format off
constexpr Case kCases[] = {
  // Resharding
  {"Slices", "a = f32[8,8] parameter(0) @x,-  b = copy(a) @x,y", "", "x,y"},
  {"Gathers", "a = f32[8,8] parameter(0) @x,y  b = copy(a) @x,-", "all-gather f32[4,8]", "x,-"},
  {"SlicesBeforeItGathers", "a = f32[8,8] parameter(0) @x,-  b = copy(a) @-,y", "all-gather f32[8,4]", "-,y"},
  {"MovesAnAxis", "a = f32[8,8] parameter(0) @d,-  b = copy(a) @-,d", "all-to-all f32[2,8]", "-,d"},
  {"SwapsAxes", "a = f32[8,8] parameter(0) @x,y  b = copy(a) @y,x", "collective-permute f32[4,4]", "y,x"},
  {"ChangesTheOrderOfDevices",
   "a = f32[8] parameter(0) @d  b = copy(a), sharding={dims={{4:1}} order={3,1,0,2}}",
   "collective-permute f32[2]", "d"},
  {"BroadcastsFromOneDevice", "a = f32[8] parameter(0), sharding={dims={{}} only_device=2}  b = negate(a) @d",
   "collective-broadcast f32[8]", "d"},

  // Propagation
  {"ReachesAParameter", "a = f32[8,8] parameter(0)  b = negate(a) @y,x", "", "y,x"},
  {"JoinsOperands", "a = f32[8,8] parameter(0) @x,-  b = f32[8,8] parameter(1) @-,y  c = add(a, b)", "", "x,y"},
  {"FillsOnlyOpenDimensions",
   "a = f32[8,8] parameter(0) @x,y  b = f32[8,8] sharding(a) @-,?  c = negate(b)", "all-gather f32[8,4]", "-,y"},
  {"RespectsReplicatedAxes",
   "a = f32[8] parameter(0) @x  b = f32[8] sharding(a), sharding={dims={{?}} replicated={2:2}}  c = negate(b)",
   "all-gather f32[8]", "-"},
  {"SplitsADimension", "a = f32[16] parameter(0) @xy  b = f32[2,8] reshape(a)", "", "x,y"},
  {"GivesNoResultAPartOfAnAxis", "a = f32[16] parameter(0) @d  b = f32[2,8] reshape(a)",
   "all-gather f32[2,4], all-gather f32[2,8]", "-,-"},
  {"CrossesALoop",
   "a = f32[8,8] parameter(0) @y,x  i = s32[] constant(0)  s = (s32[], f32[8,8]) tuple(i, a)"
   " w = (s32[], f32[8,8]) while(s), condition=more, body=trip  b = get-tuple-element(w), index=1", "", "y,x"},
  {"GathersASmallInvariantBeforeTheLoop",
   "a = f32[8,8] parameter(0) @d,-  w = f32[8,8] parameter(1) @d,-  i = s32[] constant(0)"
   " s = (s32[], f32[8,8], f32[8,8]) tuple(i, a, w)  l = (s32[], f32[8,8], f32[8,8]) while(s), condition=goes_on, body=layer"
   " b = get-tuple-element(l), index=1", "all-gather f32[8,8]", "d,-"},
  {"LeavesFreeAxesToThePartitioner",
   "a = f32[8,8] parameter(0) @x,y  b = f32[8,8] manual(a), axes={2:2}, operand_shardings={{dims={{2:2},{?}}}},"
   " result_shardings={{dims={{2:2},{?}}}}, to_apply=flip", "", "x,y",
   "a = f32[8,8] parameter(0)  b = f32[2,4,8] reshape(a)  c = reverse(b), dimensions={1}  d = f32[8,8] reshape(c)"},

  // Sums, whose shards here are whole subtrees
  {"AddsPartialProducts",
   "a = f32[3,1024] parameter(0) @-,d  b = f32[1024,5] parameter(1) @d,-"
   " c = f32[3,5] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}", "all-reduce f32[3,5]", "-,-"},
  {"RoundsSmallFloatsOnce",
   "a = bf16[4,1024] parameter(0) @-,d  b = bf16[1024,5] parameter(1) @d,-"
   " c = bf16[4,5] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0} @d,-",
   "reduce-scatter f32[1,5]", "d,-"},
  {"SumsComplexProductsByParts",
   "a = c64[1024] parameter(0) @d  c = c64[] dot(a, a), lhs_contracting_dims={0}, rhs_contracting_dims={0}",
   "all-reduce f32[], all-reduce f32[], all-reduce f32[], all-reduce f32[]", ""},
  {"GathersTheSmallerOperand",
   "a = f32[64,8] parameter(0) @d,-  b = f32[8,8] parameter(1) @d,-"
   " c = f32[64,8] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0}", "all-gather f32[8,8]", "d,-"},
  {"AddsTheInitialValueLast",
   "a = bf16[1024,6] parameter(0) @yx,-  i = bf16[] parameter(1)  b = reduce(a, i), dimensions={0}, to_apply=add16",
   "all-reduce f32[6]", "-"},
  {"ScattersTheMinorAxisFirst",
   "a = f32[1024,8] parameter(0) @xy,-  i = f32[] parameter(1)  b = reduce(a, i), dimensions={0}, to_apply=add @y",
   "reduce-scatter f32[4], all-reduce f32[4]", "y"},
  {"KeepsTheTreeWhenTheMajorAxisIsScattered",
   "a = f32[1024,8] parameter(0) @xy,-  i = f32[] parameter(1)  b = reduce(a, i), dimensions={0}, to_apply=add @x",
   "reduce-scatter f32[2], all-gather f32[4]", "x"},
  {"KeepsTheTreeWhenAxesChangePlaces",
   "a = f32[1024,4,6] parameter(0) @xy,-,-  i = f32[] parameter(1)"
   " b = reduce(a, i), dimensions={0}, to_apply=add @y,x", "reduce-scatter f32[1,2,3]", "y,x"},
  {"MasksPadding",
   "a = f32[7] parameter(0) @-  b = exponential(a)  c = f32[7] sharding(b) @d  n = negate(c)"
   " i = f32[] constant(-inf)  r = reduce(n, i), dimensions={0}, to_apply=max", "all-reduce f32[]", ""},
  {"AddsUnreducedArraysBeforeReducingThem",
   "a = s32[3,8] parameter(0) @-,d  b = s32[8,3] parameter(1) @d,-"
   " p = s32[3,3] dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0} @-,-!d"
   " t = s32[3,3] transpose(p), dimensions={1,0} @-,-!d  s = add(p, t) @-,-!d  r = copy(s) @-,-",
   "all-reduce s32[3,3]", "-,-"},
  {"ScansByBlocks", "a = f32[3072] parameter(0) @d  b = cumulative(a), dimensions={0}, to_apply=add",
   "all-gather f32[12]", "d"},
  {"ScansByBlocksFromTheEnd",
   "a = bf16[2,1024] parameter(0) @-,d  b = cumulative(a), dimensions={1}, reverse=true, to_apply=add16",
   "all-gather f32[2,4]", "-,d"},
  {"FoldsInOnePiece",
   "a = f32[8,8] parameter(0) @d,-  i = f32[] parameter(1)  b = reduce(a, i), dimensions={0}, to_apply=minus",
   "all-to-all f32[2,8], all-gather f32[8]", "-"},

  // Halos
  {"ConvolvesWithAHalo",
   "a = f32[1,16,2] parameter(0) @-,d,-  k = f32[3,2,2] parameter(1) @-,-,-"
   " c = f32[1,16,2] convolution(a, k), window={size=3 pad=1_1}, dim_labels=b0f_0io->b0f",
   "collective-permute f32[1,1,2], collective-permute f32[1,1,2]", "-,d,-"},
  {"SumsAKernelsGradientOverShards",
   "a = f32[1,1024,1] parameter(0) @-,d,-  k = f32[1024,1,2] parameter(1) @d,-,-"
   " c = f32[1,3,2] convolution(a, k), window={size=1024 pad=1_1}, dim_labels=b0f_0io->b0f",
   "collective-permute f32[1,1,1], collective-permute f32[1,1,1], all-reduce f32[1,3,2]", "-,-,-"},
  {"CutsGroups",
   "a = f32[1,5,8] parameter(0) @-,-,d  k = f32[3,2,12] parameter(1) @-,-,d"
   " c = f32[1,3,12] convolution(a, k), window={size=3}, dim_labels=b0f_0io->b0f, feature_group_count=4", "", "-,-,d"},
  {"PoolsWithinShards",
   "a = f32[16] parameter(0) @d  i = f32[] constant(-inf)  b = reduce-window(a, i), window={size=2 stride=2}, to_apply=max",
   "", "d"},
  {"ScattersThroughOverlappingWindows",
   "a = f32[64] parameter(0) @d  s = f32[32] parameter(1) @d  i = f32[] constant(0)"
   " b = select-and-scatter(a, s, i), window={size=3 stride=2 pad=1_1}, select=ge, scatter=add",
   "collective-permute f32[1], collective-permute f32[2], collective-permute f32[1]", "d"},
  {"Shifts", "a = f32[16] parameter(0) @d  z = f32[] parameter(1)  b = f32[16] pad(a, z), padding=1_-1",
   "collective-permute f32[1]", "d"},
  {"TakesOneRow", "a = f32[16,8] parameter(0) @x,y  b = slice(a), slice={[11:12], [0:8]}", "all-reduce u32[1,4]", "-,y"},
  {"Reverses", "a = f32[16] parameter(0) @d  b = reverse(a), dimensions={0}", "collective-permute f32[4]", "d"},

  // Indexing
  {"LooksUpACutTable",
   "t = f32[64,3] parameter(0) @d,-  i = s32[2,1] parameter(1) @-,-  g = f32[2,3] gather(t, i), offset_dims={1},"
   " collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,3}",
   "all-reduce u32[2,3]", "-,-"},
  {"UpdatesACutTable",
   "t = f32[8,3] parameter(0) @d,-  i = s32[5,1] parameter(1) @-,-  u = f32[5,3] parameter(2) @-,-"
   " s = scatter(t, i, u), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0},"
   " index_vector_dim=1, to_apply=add", "", "d,-"},
  {"CountsOnEachDevice",
   "t = s32[8] parameter(0) @-  i = s32[64,1] parameter(1) @d,-  u = s32[64] parameter(2) @d  s = scatter(t, i, u),"
   " update_window_dims={}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum",
   "all-reduce s32[8]", "-"},
  {"ReadsARowFromItsOwner",
   "a = f32[16,3] parameter(0) @d,-  i = s32[] parameter(1)  b = dynamic-slice(a, i, i), dynamic_slice_sizes={1,3}",
   "all-reduce u32[1,3]", "-,-"},
  {"WritesAcrossShards",
   "a = f32[16] parameter(0) @d  u = f32[6] parameter(1) @-  i = s32[] parameter(2)  b = dynamic-update-slice(a, u, i)",
   "", "d"},

  // Routines
  {"SortsAfterMovingTheAxis", "a = f32[8,8] parameter(0) @-,d  b = sort(a), dimensions={1}, to_apply=less",
   "all-to-all f32[8,2], all-to-all f32[2,8]", "-,d"},
  {"TakesTheBestOfEachShard",
   "a = f32[3,64] parameter(0) @-,d  t = (f32[3,2], s32[3,2]) topk(a), k=2, largest=true  i = get-tuple-element(t), index=1",
   "all-gather s32[3,8], all-gather f32[3,8]", "-,-"},
  {"TransformsOneDimensionAtATime", "a = c64[8,12] parameter(0) @d,-  b = fft(a), fft_type=IFFT, fft_length={8,12}",
   "all-to-all c64[2,12], all-to-all c64[8,3]", "d,-"},
  {"SkipsAheadInPhilox",
   "s = u64[2] parameter(0) @-  r = (u64[2], u32[8,6]) rng-bit-generator(s), algorithm=rng_philox"
   " t = get-tuple-element(r), index=0  q = (u64[2], u32[8,6]) rng-bit-generator(t), algorithm=rng_philox"
   " a = get-tuple-element(r), index=1  b = get-tuple-element(q), index=1  c = xor(a, b) @x,y", "", "x,y"},
  {"SkipsAheadInThreefry",
   "s = u64[2] parameter(0) @-  r = (u64[2], u32[8,3]) rng-bit-generator(s), algorithm=rng_three_fry"
   " b = get-tuple-element(r), index=1 @d,-", "", "d,-"},
};
// clang-format on

class Partition : public testing::TestWithParam<Case> {};

TEST_P(Partition, NeedsTheseCollectivesAndKeepsTheBits) {
  const Case& test = GetParam();
  Module module = module_of(test.lines);
  partition(module, {});
  EXPECT_EQ(collectives_of(module), test.collectives);
  EXPECT_EQ(brief_of(*module.distribution.results[0]), test.result);
  const auto expected = results_on_one_device(program_of(test.on_one_device ? test.on_one_device : test.lines));
  EXPECT_EQ(random::fault_of_partitioning(program_of(test.lines), expected, exact_flags()), "");
}

INSTANTIATE_TEST_SUITE_P(Cases, Partition, testing::ValuesIn(kCases), [](const auto& info) { return info.param.name; });

TEST(Partitioner, WarnsWhenItGathersEverything) {
  Module module = module_of(R"(a = f32[8] parameter(0) @d
      b = sort(a), dimensions={0}, to_apply=less, metadata={source_file="model.py" source_line=12})");
  testing::internal::CaptureStderr();
  partition(module, {});
  EXPECT_NE(testing::internal::GetCapturedStderr().find("model.py:12"), std::string::npos);
  EXPECT_EQ(collectives_of(module), "all-gather f32[8]");
}

TEST(Partitioner, MakesOnlyItsOwnRandomBitsWhenAllowed) {
  const auto generated = [](bool is_unsafe) {
    Module module = module_of(
        "s = u64[2] parameter(0) @-  r = (u64[2], u32[3,8]) rng-bit-generator(s), algorithm=rng_philox"
        " b = get-tuple-element(r), index=1 @-,d");
    Flags flags;
    flags.unsafe_rng_partitioning = is_unsafe;
    partition(module, flags);
    for (const auto& op : module.entry->instructions()) {
      if (op->is(Opcode::kRngBitGenerator)) return op->shape.result(1).dims;
    }
    return Dims{};
  };
  EXPECT_EQ(generated(false), (Dims{3, 8}));
  EXPECT_EQ(generated(true), (Dims{3, 2}));
}

Module call_with_rule(const std::string& rule) {
  Module module =
      module_of(R"(a = f32[8,6,6] parameter(0) @x,y,-  b = f32[8,6] custom-call(a), custom_call_target="f")");
  std::get<CustomCall>(module.entry->results[0]->attributes).sharding_rule = rule;
  partition(module, {});
  return module;
}

TEST(Partitioner, CutsACustomCallAlongItsBatch) {
  const Module module = call_with_rule("([i, j, k])->([i, l]) {i=8, j=6, k=6, l=6}, custom");
  EXPECT_EQ(collectives_of(module), "all-to-all f32[4,3,6], all-gather f32[4,6]");
  EXPECT_EQ(brief_of(*module.distribution.results[0]), "x,-");
}

TEST(Partitioner, RejectsRulesThatDoNotFit) {
  for (const char* rule : {"(", "([i, j, k])", "([i, j, k, l])->([i, j])", "([i, j, k], [i])->([i, j])", "()->([i, j])",
                           "([i, j, k])->([i, j]) {i=-1}", "([ij, k, l])->([i, j]) {i=3, j=6}", "([ii])->([])",
                           "([i, j, k])->([i, j]) {i=8} sum={i}"}) {
    EXPECT_THROW(call_with_rule(rule), Error) << rule;
  }
}

TEST(Partitioner, RejectsAFreeAxisBeforeAManualOne) {
  const char* lines =
      "a = f32[8,8] parameter(0)  b = f32[8,8] manual(a), axes={2:1}, operand_shardings={{dims={{2:2,2:1},{}}}},"
      " result_shardings={{dims={{2:1},{}}}}, to_apply=flip";
  EXPECT_THROW(fault_of_partitioning(program_of(lines), {}, {}), Error);
}

TEST(Partitioner, GivesADonationToAResultOfItsSize) {
  Module module =
      module_of(R"(a = f32[8] parameter(0) @d  b = negate(a) @-  c = abs(a) @d  t = (f32[8], f32[8]) tuple(b, c))");
  module.donated_parameters = {0, -1};
  partition(module, {});
  EXPECT_EQ(module.donated_parameters, (Dims{-1, 0}));
}

}  // namespace
}  // namespace stretto
