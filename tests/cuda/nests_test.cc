// Loop fusions, sorts and scans, each with every alternative of its knobs.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cuda/candidates.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "random/arrays.h"

namespace stretto::cuda {
namespace {

using testing::HasSubstr;
using testing::IsSupersetOf;

constexpr const char* kBodies = R"(
  add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
  max { a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) }
  less { a = f32[] parameter(0)  b = f32[] parameter(1)  c = subtract(a, b) }
  add64 { a = f64[] parameter(0)  b = f64[] parameter(1)  c = add(a, b) }
  count { a = s32[] parameter(0)  b = s32[] parameter(1)  c = add(a, b) }
  last { a = c64[] parameter(0)  ROOT b = c64[] parameter(1) }
  total { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=LT, type=TOTALORDER }
  partial { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=GT }
  two_keys {
    a = s8[] parameter(0)  b = s8[] parameter(1)  c = f64[] parameter(2)  d = f64[] parameter(3)
    e = c64[] parameter(4)  f = c64[] parameter(5)
    above = compare(a, b), direction=GT  tied = compare(a, b), direction=EQ
    below = compare(c, d), direction=LT, type=TOTALORDER  later = and(tied, below)  result = or(above, later) }
  no_order { a = s32[] parameter(0)  b = s32[] parameter(1)  c = xor(a, b)  d = compare(c, a), direction=LT }
)";

// With one multiprocessor, small arrays get the defaults of large ones.
constexpr Target kNarrowTarget{80, Subnormals::kKeep, 1};

Module module_of(const std::string& body) {
  return parse_hlo(std::string(kBodies) + "ENTRY main {\n zero = f32[] constant(0)\n" + body + "\n}");
}

std::vector<Literal> arguments_of(const Module& module, const random::Contents& contents) {
  random::Random random(1);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry->parameters)
    arguments.push_back(random::random_literal(random, parameter->shape, contents));
  return arguments;
}

void check(CandidateSweep& sweep, const std::string& body, const random::Contents& contents = {}) {
  Module module = module_of(body);
  const std::vector<Literal> arguments = arguments_of(module, contents);
  ++sweep.seed;
  EXPECT_EQ(fault_of_candidates(std::move(module), arguments, sweep), "") << body;
}

// The last fusion of a program, which must read only parameters and constants.
struct LoneFusion {
  Module module;
  const Instruction* fusion = nullptr;

  explicit LoneFusion(const std::string& body) : module(module_of(body)) {
    fuse_for_gpu(module);
    for (const auto& instruction : module.entry->instructions()) {
      if (instruction->is(Opcode::kFusion)) fusion = &*instruction;
    }
  }
  FusionPlan plan(const Target& target = kNarrowTarget) const { return plan_fusion(*fusion, {}, target).value(); }
  KernelRun run(const FusionPlan& plan) const {
    const std::vector<Literal> arguments = arguments_of(module, {});
    std::vector<Literal> operands;
    for (const Instruction* operand : fusion->operands)
      operands.push_back(operand->is(Opcode::kConstant) ? operand->literal() : arguments.at(operand->position()));
    return run_kernels(*fusion, plan, operands);
  }
};

std::string sum_of(const std::string& shape, const std::string& dims, const std::string& body = "add") {
  return fmt::format("x = f32[{}] parameter(0)  y = reduce(x, zero), dimensions={{{}}}, to_apply={}", shape, dims,
                     body);
}

TEST(Maps, EachCandidate) {
  CandidateSweep sweep{kNarrowTarget};
  check(sweep, "x = f32[2051] parameter(0)  p = pred[2051] parameter(1)  n = negate(x)  y = select(p, x, n)");
  check(sweep,
        "x = bf16[40,24] parameter(0)  b = bf16[24] parameter(1)  w = bf16[40,24] broadcast(b), dimensions={1}"
        "  r = reverse(x), dimensions={1}  y = add(r, w)");
  sweep.tries_each = false;
  check(sweep, "x = c64[1030] parameter(0)  s = slice(x), slice={[1:1030]}  y = multiply(s, s)");
  check(sweep,
        "x = f32[34,40] parameter(0)  p = pad(x, zero), padding=1_1x0_0  q = f32[36,40] parameter(1)  y = add(p, q)");
  check(sweep,
        "x = f64[9,48] parameter(0)  i = s32[50,1] parameter(1)  y = f64[50,48] gather(x, i), offset_dims={1}, "
        "collapsed_slice_dims={0}, start_index_map={0}, index_vector_dim=1, slice_sizes={1,48}",
        {.index_limit = 9});
  EXPECT_THAT(sweep.tried, IsSupersetOf({"width=1", "width=8", "runs=4", "threads=512"}));
}

// NVIDIA's assembler gets these wrong if they use PTX's neg, which the emulator therefore refuses.
TEST(Maps, NegateIntegers) {
  for (const char* type : {"s8", "s16", "s32", "s64"}) {
    Module module = module_of(fmt::format(R"(x = {0}[40] parameter(0)  y = {0}[40] parameter(1)
        a = abs(x)  m = maximum(a, y)  n = negate(x)  w = s64[40] convert(n)  all = tuple(m, w))",
                                          type));
    const std::vector<Literal> arguments = arguments_of(module, {});
    set_element_bits(arguments[0], 0, uint64_t{1} << (bit_width(arguments[0].shape().type) - 1));
    EXPECT_EQ(fault_of_kernels(std::move(module), arguments), "") << type;
  }
}

TEST(Maps, AConcatenationIsOneLaunch) {
  const std::string body =
      "a = f32[2051] parameter(0)  b = f32[1] parameter(1)  c = f32[900] parameter(2) "
      "y = concatenate(a, b, c, a), dimensions={0}";
  CandidateSweep sweep{kNarrowTarget, 2, false};
  check(sweep, body);
  EXPECT_EQ(LoneFusion(body).plan().launches.size(), 1);
}

TEST(Transposes, EachCandidate) {
  CandidateSweep sweep{kNarrowTarget, 1};
  check(sweep, "x = bf16[2,130,70] parameter(0)  y = transpose(x), dimensions={0,2,1}");
  check(sweep,
        "x = f32[64,9] parameter(0)  t = transpose(x), dimensions={1,0}  z = f32[9,64] parameter(1)  y = add(t, z)");
  EXPECT_THAT(sweep.tried, IsSupersetOf({"tile=32", "tile=none"}));
}

TEST(Reductions, EachCandidate) {
  CandidateSweep sweep{kNarrowTarget, 4};
  check(sweep, sum_of("5,1536", "1"));
  check(sweep, sum_of("1027,9", "0"));
  EXPECT_THAT(sweep.tried, IsSupersetOf({"along=rows", "along=columns", "subtrees=8", "terms=16", "lanes=1", "rounds=1",
                                         "workers=1", "results=4"}));
}

TEST(Reductions, FollowTheTreeAtOddSizes) {
  CandidateSweep sweep{.mixtures = 1, .tries_each = false};
  for (const char* shape : {"2,17", "33,255", "3,257", "18,513", "1,70001"}) {
    for (const char* dim : {"0", "1"}) check(sweep, sum_of(shape, dim));
  }
  check(sweep, sum_of("6,9,100", "0,2"));
  check(sweep, sum_of("9,700", "1", "max"), {.may_be_special = true});
  check(sweep, sum_of("40,72", "1", "less"));
  check(sweep,
        "x = f32[7,520] parameter(0)  e = exponential(x)  s = reduce(e, zero), dimensions={1}, to_apply=add  y = "
        "tuple(e, s)");
  check(sweep, "x = f32[20,30] parameter(0)  y = reduce-window(x, zero), window={size=5x7 pad=2_2x3_3}, to_apply=add");
}

std::string scatter_of(const std::string& type, const std::string& body, int places, int updates, int row) {
  return fmt::format(
      "x = {0}[{2},{4}] parameter(0)  i = s32[{3},1] parameter(1)  u = {0}[{3},{4}] parameter(2) "
      "y = scatter(x, i, u), update_window_dims={{1}}, inserted_window_dims={{0}}, "
      "scatter_dims_to_operand_dims={{0}}, index_vector_dim=1, to_apply={1}",
      type, body, places, updates, row);
}

TEST(Scatters, ApplyCollidingUpdatesInOrder) {
  CandidateSweep sweep{kNarrowTarget, 1};
  check(sweep, scatter_of("f32", "add", 20, 300, 5), {.index_limit = 22});
  sweep.tries_each = false;
  check(sweep, scatter_of("f32", "less", 3, 2500, 1), {.index_limit = 3});
  check(sweep, scatter_of("c64", "last", 40, 90, 2), {.index_limit = 40});
  check(sweep, scatter_of("s32", "count", 7, 500, 3), {.index_limit = 8});
  check(sweep,
        "x = f32[40] parameter(0)  i = s32[30,1] parameter(1)  u = f32[30,6] parameter(2)  y = scatter(x, i, u), "
        "update_window_dims={1}, inserted_window_dims={}, scatter_dims_to_operand_dims={0}, index_vector_dim=1, "
        "to_apply=add",
        {.index_limit = 38});
  EXPECT_THAT(sweep.tried, IsSupersetOf({"scatter=loop", "updates_in_flight=8", "sort_threads=32"}));
}

TEST(Scatters, AreParallel) {
  const LoneFusion scatter(scatter_of("f32", "add", 1000, 100000, 32));
  for (const KernelLaunch& launch : scatter.plan().launches) EXPECT_GE(launch.grid[0], 32);
}

TEST(Sorts, EachCandidate) {
  const random::Contents special{.may_be_special = true};
  CandidateSweep sweep{kNarrowTarget, 1};
  check(sweep, "x = f32[2,300] parameter(0)  y = sort(x), dimensions={1}, to_apply=total", special);
  sweep.tries_each = false;
  check(sweep, "x = f32[4200] parameter(0)  y = sort(x), dimensions={0}, to_apply=total", special);
  check(sweep,
        "a = s8[37,70] parameter(0)  b = f64[37,70] parameter(1)  c = c64[37,70] parameter(2) "
        "y = sort(a, b, c), dimensions={0}, to_apply=two_keys",
        {.index_limit = 4});
  check(sweep, "x = bf16[2,4500] parameter(0)  y = topk(x), k=7, largest=true", special);
  check(sweep, "x = u32[90,3] parameter(0)  y = topk(x), k=2, largest=false", special);
  EXPECT_THAT(sweep.tried, IsSupersetOf({"sorted_items=2", "sorted_items=16", "sort_threads=32"}));
}

TEST(Sorts, TakeAnyComparator) {
  CandidateSweep sweep;
  check(sweep, "x = f32[3,75] parameter(0)  y = sort(x), dimensions={1}, to_apply=partial", {.may_be_special = true});
  check(sweep, "x = s32[2,100] parameter(0)  y = sort(x), dimensions={1}, to_apply=no_order");
}

TEST(Scans, EachCandidate) {
  CandidateSweep sweep{kNarrowTarget, 0};
  check(sweep, "x = f32[3,1100] parameter(0)  y = cumulative(x), dimensions={1}, to_apply=add");
  sweep.tries_each = false;
  check(sweep, "x = f32[66100] parameter(0)  y = cumulative(x), dimensions={0}, reverse=true, to_apply=add");
  check(sweep, "x = f64[2,520,19] parameter(0)  y = cumulative(x), dimensions={1}, to_apply=add64");
  check(sweep, "x = f32[300,7] parameter(0)  y = cumulative(x), dimensions={1}, to_apply=max",
        {.may_be_special = true});
  EXPECT_THAT(sweep.tried, IsSupersetOf({"segments=2", "segments=16"}));
}

TEST(Maps, MathFunctionsAndRandomBits) {
  CandidateSweep sweep{kNarrowTarget, 0, false};
  for (const char* type : {"f32", "f64"}) {
    std::string body = fmt::format("x = {0}[515] parameter(0)  w = {0}[515] parameter(1)", type), names = "x";
    for (const std::string name : {"exponential", "exponential-minus-one",
                                   "log",         "log-plus-one",
                                   "tanh",        "logistic",
                                   "erf",         "sine",
                                   "cosine",      "tan",
                                   "asin",        "acos",
                                   "sinh",        "cosh",
                                   "asinh",       "acosh",
                                   "atanh",       "cbrt",
                                   "rsqrt",       "sqrt",
                                   "atan2",       "power",
                                   "remainder"}) {
      const bool is_binary = name == "atan2" || name == "power" || name == "remainder";
      body += fmt::format("  of_{0} = {0}({1})", name, is_binary ? "x, w" : "x");
      names += ", of_" + name;
    }
    check(sweep, fmt::format("{}  y = tuple({})", body, names),
          {.may_be_special = true, .scale = type[1] == '3' ? 1 : 1e10});
  }
  check(sweep, "s = u64[2] parameter(0)  y = (u64[2], u32[1001]) rng-bit-generator(s), algorithm=rng_three_fry");
}

TEST(Kernels, ReadAndWriteWholeSectors) {
  for (const std::string& body : std::vector<std::string>{
           "x = f32[8195] parameter(0)  y = add(x, x)",
           "x = f32[3,72,104] parameter(0)  y = transpose(x), dimensions={0,2,1}",
           "x = f32[9,1000] parameter(0)  y = cumulative(x), dimensions={1}, to_apply=add",
           "x = f32[200,64] parameter(0)  y = cumulative(x), dimensions={0}, to_apply=add",
           sum_of("37,1024", "1"),
           sum_of("1031,64", "0"),
           sum_of("131072", "0"),
       }) {
    const LoneFusion lone(body);
    const ptx::Counts counts = lone.run(lone.plan()).counts;
    EXPECT_GT(counts.global_bytes, 0) << body;
    // The arrays start in the middle of a sector, so a run of 64 bytes touches three.
    EXPECT_LE(counts.global_sectors * 32, counts.global_bytes * 8 / 5) << body;
  }
}

TEST(Kernels, MoveSixteenBytesAtOnce) {
  for (const std::string& body : {std::string("x = bf16[8192] parameter(0)  y = negate(x)"), sum_of("64,1024", "1")}) {
    const LoneFusion lone(body);
    const std::string ptx = lone.run(lone.plan()).ptx;
    EXPECT_THAT(ptx, HasSubstr("ld.global.v4")) << body;
    EXPECT_THAT(ptx, testing::Not(testing::ContainsRegex("ld.global.[bfu](16|32)"))) << body;
  }
}

}  // namespace
}  // namespace stretto::cuda
