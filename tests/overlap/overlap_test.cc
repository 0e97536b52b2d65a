// With --stretto_device=cuda in STRETTO_FLAGS, every case is also compiled for six GPUs and run on them.
#include <gtest/gtest.h>

#include "base/text.h"
#include "cost/unified_model.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "ir/verifier.h"
#include "overlap/create_overlap.h"
#include "overlap/programs.h"
#include "passes/simplify.h"
#include "passes/trip_count.h"
#include "random/arrays.h"
#include "random/check.h"
#include "random/sharding.h"
#include "schedule/forecast.h"
#include "spmd/partition.h"

namespace stretto {
namespace {

Flags flags_of(std::string_view text) {
  Flags flags = flags_from_environment();
  parse_flags(flags, "--stretto_subnormals=keep --xla_gpu_autotune_level=0 " + std::string(text), "the test",
              UnknownFlags::kReject);
  return flags;
}

std::unique_ptr<CostModel> model_of(const Module& module, const Flags& flags) {
  return make_cost_model(built_in_cluster("h100").value(), module.distribution, flags);
}

// How many there are of each collective and contraction, and each loop's trips and body: "all-gather dot*2 3x[dot]".
// A collective of several operands is all-reduce(2).
std::string outline(const Computation& computation) {
  std::map<std::string, int> counts;
  std::vector<std::string> parts, loops;
  for (const auto& instruction : computation.instructions()) {
    const std::string name(name_of(instruction->opcode));
    const size_t operands = instruction->operands.size();
    if (is_collective(instruction->opcode)) ++counts[operands == 1 ? name : fmt::format("{}({})", name, operands)];
    if (name == "dot" || name == "convolution") ++counts[name];
    if (name == "while")
      loops.push_back(fmt::format("{}x[{}]", trip_count(*instruction).value_or(-1), outline(instruction->body(1))));
  }
  for (const auto& [name, count] : counts) parts.push_back(count == 1 ? name : fmt::format("{}*{}", name, count));
  return join(joined(parts, loops), " ");
}

random::ByDevice arguments_for(const Module& module) {
  random::Random source(1);
  random::ByDevice arguments(module.distribution.device_count);
  for (std::vector<Literal>& own : arguments) {
    for (const Instruction* parameter : module.entry->parameters)
      own.push_back(random::random_literal(source, parameter->shape, {}));
  }
  return arguments;
}

// The outline after the passes, with no search. The interpreter must then give the same bits as before.
std::string outline_after(const std::string& text, const std::string& flag_text) {
  const Flags flags = flags_of(flag_text);
  const Module before = parse_hlo(text);
  Module after = before.clone();
  simplify(after);
  create_overlap(after, *model_of(after, flags), flags, {.budget = 0});
  verify(after);
  EXPECT_EQ(random::difference_on_devices(before, after, arguments_for(before)), "") << flag_text << print_hlo(after);
  if (flags.uses_gpus())
    EXPECT_EQ(random::fault_of_partitioned(before, arguments_for(before), flags), "") << flag_text << text;
  return outline(*after.entry);
}

struct Case {
  std::string text, flags, outline;
};

void check(const std::vector<Case>& cases) {
  for (const Case& one : cases)
    EXPECT_EQ(outline_after(one.text, one.flags), one.outline) << one.flags << "\n" << one.text;
}

const std::string kEarly = "--xla_gpu_enable_pipelined_all_gather=true ";
const std::string kLate = "--xla_gpu_enable_pipelined_all_reduce=true --xla_gpu_enable_pipelined_reduce_scatter=true ";
const std::string kDouble = "--xla_gpu_enable_while_loop_double_buffering=true ";
const std::string kWindowed = "--xla_jf_spmd_threshold_for_windowed_einsum_mib=0 ";
const std::string kFuseGather = "--xla_tpu_enable_async_collective_fusion_fuse_all_gather=true ";
const std::string kFuseReduce = "--xla_tpu_enable_async_collective_fusion_fuse_all_reduce=true ";

TEST(Loops, OfAnyLengthPassThroughEveryPass) {
  const std::string once = "all-gather dot*2 reduce-scatter", twice = "all-gather*2 dot*4 reduce-scatter*2";
  const std::string all = kEarly + kLate + kDouble;
  for (const std::string& flags : {kEarly, kLate, kDouble, all}) {
    check({{scan(0, kShardedTrip), flags, ""},
           {scan(1, kShardedTrip), flags, once},
           {scan(2, kShardedTrip), flags, twice}});
  }
  check({{scan(7, kShardedTrip), "", "7x[" + once + "]"},
         {scan(7, kShardedTrip), kEarly, once + " 6x[" + once + "]"},
         {scan(7, kShardedTrip), kLate, once + " 6x[" + once + "]"},
         {scan(3, kShardedTrip), kEarly + kLate, "all-gather*3 dot*6 reduce-scatter*3"},
         {scan(7, kShardedTrip), kEarly + kLate, twice + " 5x[" + once + "]"},
         {scan(6, kShardedTrip), kDouble, "3x[" + twice + "]"},
         {scan(7, kShardedTrip), kDouble, once + " 3x[" + twice + "]"},
         {scan(7, kShardedTrip), kEarly + kLate + kDouble, "all-gather*3 dot*6 reduce-scatter*3 2x[" + twice + "]"}});
}

TEST(Loops, APipelinedCollectiveAndTheDotOfItsTripAreIndependent) {
  for (const std::string& trip : {kGatheringTrip, kReducingTrip, kScatteringTrip}) {
    Module module = parse_hlo(scan(5, trip));
    simplify(module);
    const Flags flags = flags_of(kEarly + kLate);
    create_overlap(module, *model_of(module, flags), flags, {.budget = 0});
    const auto& steps = module.entry->instructions();
    const Computation& body = (*std::ranges::find(steps, Opcode::kWhile, &Instruction::opcode))->body(1);
    std::vector<bool> follows_one;
    for (const auto& step : body.instructions()) {
      const bool is_one = is_collective(step->opcode) || step->is(Opcode::kDot);
      const bool follows = std::ranges::any_of(step->operands, [&](auto* operand) { return follows_one[operand->id]; });
      EXPECT_FALSE(is_one && follows) << print_hlo(body);
      follows_one.push_back(is_one || follows);
    }
  }
}

TEST(Pipelining, TheMostSpecificFlagDecides) {
  const std::string across = scan(5, kGatheringTrip);
  const std::string within = scan(5,
                                  "  half = all-gather(w), dimensions={0}, replica_groups={{0,1},{2,3}}"
                                  "  full = concatenate(half, half), dimensions={0}" +
                                      kLayer + kNoStore);
  const std::string stays = "5x[all-gather dot]", moves = "all-gather dot 4x[all-gather dot]";
  const std::string reducing = scan(5, kReducingTrip), scattering = scan(5, kScatteringTrip);
  const std::string late = "all-reduce dot 4x[all-reduce dot]";
  check({{across, "--xla_gpu_enable_pipelined_all_gather=false", stays},
         {across, "--xla_gpu_pipeline_all_gather=on --xla_gpu_enable_pipelined_all_gather=false", moves},
         {across, kEarly + "--xla_gpu_pipeline_all_gather=off", stays},
         {across, "--xla_tpu_enable_ici_ag_pipelining=true", stays},
         {within, "--xla_tpu_enable_ici_ag_pipelining=true", moves},
         {within, kEarly + "--xla_tpu_enable_ici_ag_pipelining=false", stays},
         {across, "--xla_tpu_enable_ag_backward_pipelining=true", moves},
         {within, "--xla_tpu_enable_ag_backward_pipelining=true", stays},
         {across, kEarly + "--xla_tpu_enable_ag_backward_pipelining=false", stays},
         {reducing, "--xla_gpu_pipeline_all_reduce=on", late},
         {reducing, "--xla_tpu_enable_data_parallel_all_reduce_opt=true", late},
         {reducing, kLate + "--xla_tpu_enable_data_parallel_all_reduce_opt=false", "5x[all-reduce dot]"},
         {scattering, "--xla_gpu_pipeline_reduce_scatter=on", "dot reduce-scatter 4x[dot reduce-scatter]"},
         {scattering, kLate + "--xla_gpu_pipeline_reduce_scatter=explicit", "5x[dot reduce-scatter]"}});
}

TEST(Pipelining, ChainsFollowTheirFlags) {
  const std::string gather = "  full = all-gather(shard), dimensions={0}" + kLayer;
  const std::string variant = scan(
      5, "  corner = slice(stack), slice={[0:1],[0:2],[0:8]}  shard = f32[2,8] reshape(corner)" + gather + kNoStore);
  const std::string too_late = scan(5, "  shard = slice(x), slice={[0:2],[0:8]}" + gather + kNoStore);
  const std::string invariant = scan(
      5, "  factor = exponential(scale)  shard = multiply(w, factor)" + gather + "  sum = add(factor, w)" + store(2));
  const std::string stays = "5x[all-gather dot]", moves = "all-gather dot 4x[all-gather dot]";
  check({{variant, kEarly + "--xla_should_allow_loop_variant_parameter_in_chain=kEnabled", moves},
         {variant, kEarly + "--xla_should_allow_loop_variant_parameter_in_chain=kDisabled", stays},
         {too_late, kEarly + "--xla_should_allow_loop_variant_parameter_in_chain=kEnabled", stays},
         {invariant, kEarly + "--xla_should_add_loop_invariant_op_in_chain=kEnabled", moves},
         {invariant, kEarly + "--xla_should_add_loop_invariant_op_in_chain=kDisabled", stays},
         {scan(5, kGatheringTrip),
          kEarly + "--xla_should_add_loop_invariant_op_in_chain=kDisabled "
                   "--xla_should_allow_loop_variant_parameter_in_chain=kDisabled",
          moves}});
}

TEST(Pipelining, OnlyWhatIsMerelyStoredIsDeferred) {
  const std::string narrower =
      scan(5, kGradient + "  all = all-reduce(g)  sum = slice(all), slice={[2:4],[0:8]}  y = tanh(x)" + store(2));
  const std::string needed =
      scan(5, kGradient + "  sum = all-reduce(g)  y = slice(sum), slice={[0:4],[0:8]}" + store(8));
  const std::string stack_is_read = scan(5, kGradient +
                                                "  sum = all-reduce(g)  top = slice(stack), slice={[1:2],[0:4],[0:8]}"
                                                "  y = f32[4,8] reshape(top)" +
                                                store(8));
  const std::string stays = "5x[all-reduce dot]", moves = "all-reduce dot 4x[all-reduce dot]";
  check({{narrower, kLate + "--xla_tpu_data_parallel_opt_different_sized_ops=true", moves},
         {narrower, kLate + "--xla_tpu_data_parallel_opt_different_sized_ops=false", stays},
         {scan(5, kReducingTrip), kLate + "--xla_tpu_data_parallel_opt_different_sized_ops=false", moves},
         {needed, kLate, stays},
         {stack_is_read, kLate, stays}});
}

// Four of a kind, of 64 bytes each if they are all-reduces, and two that differ.
std::string four_of(std::string_view opcode, std::string_view first, std::string_view second) {
  return heading(4) + fmt::format(
                          "main {{ a = f32[4,4] parameter(0)  b = negate(a)  c = abs(a)  d = tanh(a)"
                          "  p = {0}(a){1}  q = {0}(b){2}  r = {0}(c){1}  s = {0}(d){2}  t = tuple(p, q, r, s) }}",
                          opcode, first, second);
}

TEST(Combiners, MergeWhatIsCompatibleUpToTheirThreshold) {
  const std::string reduces = four_of("all-reduce", "", "");
  const std::string gathers = four_of("all-gather", ", dimensions={0}", ", dimensions={1}");
  const std::string scatters = four_of("reduce-scatter", ", dimensions={0}", ", dimensions={1}");
  const std::string up_to = "--xla_gpu_all_reduce_combine_threshold_bytes=";
  const std::string maximum = "max { a = f32[] parameter(0)  b = f32[] parameter(1)  c = maximum(a, b) } main";
  std::string mixed = four_of("all-reduce", "", ", to_apply=max");
  mixed.replace(mixed.find("main"), 4, maximum);
  // Each gradient waits for a link of the chain, but not for the next.
  const std::string chain = heading(4) +
                            "main { a = f32[4] parameter(0)  b = all-reduce(a)  c = tanh(b)  d = all-reduce(c)"
                            "  e = abs(a)  f = all-reduce(e)  g = abs(d)  h = all-reduce(g)  t = tuple(f, h) }";
  check(
      {{reduces, up_to + "0", "all-reduce*4"},
       {reduces, up_to + "127", "all-reduce*4"},
       {reduces, up_to + "128", "all-reduce(2)*2"},
       {reduces, up_to + "255", "all-reduce all-reduce(3)"},
       {reduces, up_to + "9223372036854775807", "all-reduce(4)"},
       {four_of("all-reduce", "", ", replica_groups={{0,1},{2,3}}"), up_to + "256", "all-reduce(2)*2"},
       {mixed, up_to + "256", "all-reduce(2)*2"},
       {chain, up_to + "256", "all-reduce*2 all-reduce(2)"},
       {gathers, "--xla_gpu_all_gather_combine_threshold_bytes=1023", "all-gather all-gather(3)"},
       {gathers, "--xla_gpu_all_gather_combine_threshold_bytes=1024 --xla_gpu_enable_all_gather_combine_by_dim",
        "all-gather(2)*2"},
       {scatters, "--xla_gpu_reduce_scatter_combine_threshold_bytes=64", "reduce-scatter(4)"},
       {scatters, "--xla_gpu_reduce_scatter_combine_threshold_bytes=64 --xla_gpu_enable_reduce_scatter_combine_by_dim",
        "reduce-scatter(2)*2"}});
}

std::string scattered_dot(int devices, std::string_view type) {
  return heading(devices) +
         fmt::format(
             "main {{ a = {0}[{1},5] parameter(0)  b = {0}[5,7] parameter(1)  c = {0}[{1},7] dot(a, b), {2}"
             "  d = transpose(c), dimensions={{1,0}}  e = reduce-scatter(d), dimensions={{1}} }}",
             type, 2 * devices, kMatrixProduct);
}

TEST(WindowedEinsum, KeepsTheTreeOfEverySum) {
  const auto contracted = [](int devices, int window, std::string_view type) {
    return gathered_dot(devices, fmt::format("{}[{},3]", type, window), 0,
                        fmt::format("{}[5,{}]", type, devices * window),
                        fmt::format("y = {}[5,3] dot(other, full), {}", type, kMatrixProduct));
  };
  const std::string by_rows = gathered_dot(3, "f32[2,4]", 0, "f32[4,5]",
                                           "y = f32[6,5] dot(full, other), " + kMatrixProduct + "  t = tuple(y, full)");
  const std::string by_batch = gathered_dot(4, "f32[3,2]", 1, "f32[8,3,5]",
                                            "turned = transpose(full), dimensions={1,0}  y = f32[8,5] dot(turned, "
                                            "other), lhs_batch_dims={0}, rhs_batch_dims={0},"
                                            " lhs_contracting_dims={1}, rhs_contracting_dims={1}");
  const std::string one_mib =
      gathered_dot(2, "f32[256,512]", 0, "f32[512,2]", "y = f32[512,2] dot(full, other), " + kMatrixProduct);
  const std::string four_steps = "collective-permute*3 dot*4";
  check({{by_rows, kWindowed, "collective-permute*2 dot*3"},
         {by_batch, kWindowed, four_steps},
         {contracted(4, 129, "f32"), kWindowed, four_steps},
         {contracted(4, 300, "bf16"), kWindowed, four_steps},
         {contracted(4, 128, "f32"), kWindowed, "all-gather dot"},
         {contracted(3, 300, "f32"), kWindowed, "all-gather dot"},
         {contracted(3, 2, "s32"), kWindowed, "collective-permute*2 dot*3"},
         {scattered_dot(4, "f32"), kWindowed, four_steps},
         {scattered_dot(4, "bf16"), kWindowed, four_steps},
         {scattered_dot(6, "f32"), kWindowed, "collective-permute*5 dot*6"},
         {one_mib, "--xla_gpu_threshold_for_windowed_einsum_mib=1", "collective-permute dot*2"},
         {one_mib, "--xla_jf_spmd_threshold_for_windowed_einsum_mib=2", "all-gather dot"},
         {one_mib, "--xla_jf_spmd_threshold_for_windowed_einsum_mib=9223372036854775807", "all-gather dot"}});
}

const std::string kRowsGathered =
    gathered_dot(4, "f32[7,6]", 0, "f32[6,5]", "y = f32[28,5] dot(full, other), " + kMatrixProduct);
const std::string kConvolved =
    gathered_dot(4, "f32[3,2,8]", 1, "f32[2,9,8]",
                 "y = f32[2,7,8] convolution(other, full), window={size=3}, dim_labels=b0f_0io->b0f");

TEST(CollectiveFusion, CutsACollectiveAndItsKernelsAlike) {
  const std::string off = "--xla_tpu_enable_async_collective_fusion=false",
                    wide = "--xla_tpu_megacore_fusion_allow_ags=";
  const std::string both = gathered_dot(4, "f32[8,6]", 0, "f32[6,5]",
                                        "y = f32[32,5] dot(full, other), " + kMatrixProduct + "  z = all-reduce(y)");
  const std::string reshaped =
      gathered_dot(2, "f32[4,3,6]", 0, "f32[6,5]",
                   "flat = f32[24,6] reshape(full)  y = f32[24,5] dot(flat, other), " + kMatrixProduct);
  check({{kRowsGathered, kFuseGather, "all-gather*4 dot*4"},
         {reshaped, kFuseGather, "all-gather*4 dot*4"},
         {kRowsGathered, kFuseGather + off, "all-gather dot"},
         {kRowsGathered, kFuseGather + "--xla_enable_async_all_gather=kDisabled", "all-gather dot"},
         {kRowsGathered, kFuseReduce, "all-gather dot"},
         {perceptron(9, 6, 2), kFuseReduce, "all-reduce*8 dot*16"},
         {perceptron(3, 1, 1), kFuseReduce, "all-reduce*3 dot*6"},
         {perceptron(3, 1, 1), kFuseReduce + off, "all-reduce dot*2"},
         {perceptron(9, 6, 2), kFuseReduce + "--xla_gpu_enable_latency_hiding_scheduler=false", "all-reduce*2 dot*4"},
         {kConvolved, wide + "true", "all-gather*4 convolution*4"},
         {kConvolved, kFuseGather + wide + "false", "all-gather convolution"},
         {both, wide + "true", "all-gather*4 all-reduce*4 dot*4"},
         {both, kFuseGather + wide + "false", "all-gather*4 all-reduce dot*4"},
         {both, kFuseGather + "--xla_tpu_enable_async_collective_fusion_fuse_all_reduce=false",
          "all-gather*4 all-reduce dot*4"}});
}

TEST(CollectiveFusion, FollowsAChunkThroughOtherCollectives) {
  const std::string text =
      gathered_dot(2, "f32[20,6]", 0, "f32[6,4]",
                   "y = f32[40,4] dot(full, other), " + kMatrixProduct +
                       "  a = all-to-all(y), dimensions={0}  b = all-to-all(a), dimensions={1}"
                       "  c = collective-permute(b), source_target_pairs={{0,1}}  d = reduce-scatter(c), dimensions={0}"
                       "  e = all-gather(d), dimensions={1}");
  check({{text, kFuseGather, "all-gather*8 all-to-all*8 collective-permute*4 dot*4 reduce-scatter*4"}});
}

struct Searched {
  Module module;
  Estimate estimate;
};

Searched search(const std::string& text, const std::string& flag_text) {
  const Flags flags = flags_of(flag_text);
  Module module = parse_hlo(text);
  simplify(module);
  const auto model = model_of(module, flags);
  create_overlap(module, *model, flags);
  verify(module);
  Estimate estimate = forecast(*module.entry, *model, flags).scheduled;
  return {std::move(module), std::move(estimate)};
}

// Forty layers whose weights are gathered across hosts.
const std::string kLargeScan = R"(HloModule m, num_partitions=2, devices_per_host=1
  more { i = s32[] parameter(0)  x = f32[8192,4096] parameter(1)  weights = f32[40,2048,4096] parameter(2)
    n = s32[] constant(40)  test = compare(i, n), direction=LT }
  trip { i = s32[] parameter(0)  x = f32[8192,4096] parameter(1)  weights = f32[40,2048,4096] parameter(2)
    zero = s32[] constant(0)  one = s32[] constant(1)  next = add(i, one)
    row = dynamic-slice(weights, i, zero, zero), dynamic_slice_sizes={1,2048,4096}  w = f32[2048,4096] reshape(row)
    full = all-gather(w), dimensions={0}  y = f32[8192,4096] dot(x, full), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    state = tuple(next, y, weights) }
  main { x = f32[8192,4096] parameter(0)  weights = f32[40,2048,4096] parameter(1)  zero = s32[] constant(0)
    loop = while(zero, x, weights), condition=more, body=trip  y = copy(loop#1) })";

TEST(Search, HidesCommunicationWithNoFlagAndRepeats) {
  for (const std::string& text : {kLargeScan, perceptron(8192, 8192, 3)}) {
    const Searched plain = search(text, "--xla_gpu_enable_latency_hiding_scheduler=false"), found = search(text, "");
    const double hideable = std::min(plain.estimate.compute_seconds, plain.estimate.communication_seconds);
    EXPECT_GT(plain.estimate.step_seconds - found.estimate.step_seconds, 0.6 * hideable)
        << outline(*found.module.entry);
    EXPECT_EQ(print_hlo(search(text, "").module), print_hlo(found.module));
  }
}

TEST(Search, KeepsToTheFlagsAndToMemory) {
  const std::string forbidden =
      "--xla_gpu_enable_pipelined_all_gather=false --xla_tpu_enable_async_collective_fusion=false "
      "--xla_jf_spmd_threshold_for_windowed_einsum_mib=1000";
  const Searched plain = search(kLargeScan, forbidden);
  EXPECT_EQ(outline(*plain.module.entry), "40x[all-gather dot]");
  EXPECT_GT(search(kLargeScan, "").estimate.peak_bytes, plain.estimate.peak_bytes);
  const std::string limit = fmt::format("--stretto_memory_limit_bytes={}", plain.estimate.peak_bytes);
  EXPECT_LE(search(kLargeScan, limit).estimate.peak_bytes, plain.estimate.peak_bytes);
  EXPECT_EQ(outline(*search(four_of("all-reduce", "", ""), "").module.entry), "all-reduce(4)");
}

TEST(Search, ChangesNoBit) {
  const std::string summing = kGradient +
                              "  sum = all-reduce(g)  y = tanh(x)"
                              "  all = f32[7,8,8] broadcast(sum), dimensions={1,2}  new = add(stack, all)";
  for (const std::string& trip : {kShardedTrip, kReducingTrip, summing}) {
    for (int trips : {3, 7, 41}) {
      const Module before = parse_hlo(scan(trips, trip)), after = search(scan(trips, trip), "").module;
      EXPECT_EQ(outline(*after.entry).find(fmt::format("{}x[", trips)), std::string::npos) << trip;
      EXPECT_EQ(random::difference_on_devices(before, after, arguments_for(before)), "") << trips << trip;
    }
  }
}

std::string random_flags(random::Random& source) {
  const std::pair<const char*, std::vector<const char*>> choices[] = {
      {"gpu_enable_pipelined_all_gather", {"true", "true", "false"}},
      {"gpu_enable_pipelined_all_reduce", {"true", "true", "false"}},
      {"gpu_enable_pipelined_reduce_scatter", {"true", "true", "false"}},
      {"gpu_enable_while_loop_double_buffering", {"true", "false"}},
      {"gpu_all_reduce_combine_threshold_bytes", {"0", "256", "100000000"}},
      {"gpu_all_gather_combine_threshold_bytes", {"0", "256", "100000000"}},
      {"gpu_reduce_scatter_combine_threshold_bytes", {"0", "256", "100000000"}},
      {"gpu_enable_all_gather_combine_by_dim", {"true"}},
      {"jf_spmd_threshold_for_windowed_einsum_mib", {"0", "1"}},
      {"tpu_enable_async_collective_fusion_fuse_all_gather", {"true"}},
      {"tpu_enable_async_collective_fusion_fuse_all_reduce", {"true"}},
      {"tpu_megacore_fusion_allow_ags", {"true", "false"}},
      {"enable_async_all_gather", {"kEnabled", "kEnabled", "kDisabled"}},
      {"enable_async_collective_permute", {"kEnabled", "kDisabled"}},
      {"all_reduce_latency_bound_threshold_in_bytes", {"-1", "100000000"}},
      {"gpu_experimental_parallel_collective_overlap_limit", {"1", "3"}},
      {"memory_scheduler", {"kList", "kDfs", "kPostOrder"}}};
  std::string text;
  for (const auto& [name, values] : choices) {
    if (source.percent(60)) text += fmt::format("--xla_{}={} ", name, source.one_of(values));
  }
  return text;
}

TEST(RandomFlags, NeverChangeABitOfTheseProgramsOnceCompiled) {
  for (int seed = 0; seed < 40; ++seed) {
    random::Random source(seed);
    const int trips = static_cast<int>(source.between(0, 7));
    const Module module =
        parse_hlo(source.one_of({scan(trips, kShardedTrip), scan(trips, kReducingTrip), perceptron(9, 6, 2),
                                 scattered_dot(6, "bf16"), kRowsGathered, kConvolved}));
    const std::string flags = random_flags(source);
    EXPECT_EQ(random::fault_of_partitioned(module, arguments_for(module), flags_of(flags)), "") << seed << " " << flags;
  }
}

// OVERLAP_TEST_SEEDS asks for more.
TEST(RandomFlags, NeverChangeABitOfRandomShardedPrograms) {
  const char* wanted = std::getenv("OVERLAP_TEST_SEEDS");
  for (int seed = 0; seed < (wanted != nullptr ? std::stoi(wanted) : 40); ++seed) {
    random::Random source(seed);
    const std::vector<std::string> kinds = {"dot", "arithmetic", "reduce", "loop"};
    random::Program program = random::random_program(seed, seed % 2 == 0 ? kinds : std::vector<std::string>{});
    const std::string flag_text = random_flags(source);
    const Flags flags = flags_of(flag_text);
    random::distribute(program.module, seed);
    partition(program.module, flags);
    const Distribution& distribution = program.module.distribution;
    const random::ByDevice arguments =
        random::shards_of(program.arguments, distribution.parameters, distribution.device_count);
    EXPECT_EQ(random::fault_of_partitioned(program.module, arguments, flags), "") << seed << " " << flag_text;
  }
}

}  // namespace
}  // namespace stretto
