// Each kind of step, run on a GPU and compared with the interpreter.
#include <thread>

#include <gmock/gmock.h>

#include "base/error.h"
#include "compiler/pipeline.h"
#include "cuda/host_step.h"
#include "cuda/programs/on_gpu.h"
#include "cuda/programs/samples.h"
#include "cuda/test_gpu/choice.h"
#include "ir/hlo_parser.h"
#include "random/check.h"
#include "reference/interpreter.h"

namespace stretto::cuda {
namespace {

using testing::HasSubstr;

// Three buffers change places in each trip, and are large enough to be swapped in two pieces.
std::string rotating_loop(int trips, int64_t elements) {
  const std::string state = fmt::format(
      "i = s32[] parameter(0)\na = s32[{0}] parameter(1)\nb = s32[{0}] parameter(2)\nc = s32[{0}] parameter(3)\n",
      elements);
  return fmt::format(R"(
    condition {{ {0} n = s32[] constant({1})  ROOT more = compare(i, n), direction=LT }}
    body {{ {0} one = s32[] constant(1)  next = add(i, one)  ROOT state = tuple(next, b, c, a) }}
    ENTRY main {{
      a = s32[{2}] parameter(0)  b = s32[{2}] parameter(1)  c = s32[{2}] parameter(2)  zero = s32[] constant(0)
      ROOT loop = while(zero, a, b, c), condition=condition, body=body
    }})",
                     state, trips, elements);
}

TEST(GpuSteps, LoopsOfKnownAndUnknownLength) {
  for (int trips : {0, 1, 2, 3, 70}) {
    EXPECT_EQ(fault_on_gpu(program_of(smoothing_loop(std::to_string(trips)))), "") << trips;
    EXPECT_EQ(fault_on_gpu(with_bound(program_of(smoothing_loop()), trips)), "") << trips;
  }
}

TEST(GpuSteps, StateThatChangesPlacesEndsWhereItStarted) {
  for (const char* kinds : {"", "FUSION,WHILE"}) {
    const Flags flags =
        gpu_flags(fmt::format("--xla_gpu_enable_command_buffer={} --xla_gpu_graph_min_graph_size=1", kinds));
    for (int trips : {3, 4, 5}) EXPECT_EQ(fault_on_gpu(program_of(rotating_loop(trips, 5001)), flags), "") << trips;
  }
  const random::Program large = program_of(rotating_loop(4, (1 << 20) + 3));
  EXPECT_THAT(compile(large.module.clone(), gpu_flags())->describe_plan(), HasSubstr("becomes slot"));
  EXPECT_EQ(fault_on_gpu(large), "");
}

TEST(GpuSteps, BranchesTakeTheLastForAnIndexOutOfRange) {
  const random::Program program = program_of(R"(
    first { x = f32[33] parameter(0)  ROOT y = negate(x) }
    second { ROOT x = f32[33] parameter(0) }
    third { x = f32[33] parameter(0)  ROOT y = add(x, x) }
    ENTRY main {
      x = f32[33] parameter(0)  i = s32[] parameter(1)
      ROOT y = conditional(i, x), branch_computations={first, second, third}
    })");
  for (int index : {0, 1, 2, 3, -1}) EXPECT_EQ(fault_on_gpu(with_bound(program.clone(), index)), "") << index;
}

TEST(GpuSteps, EmptyArraysConstantsAndArgumentsAsResults) {
  EXPECT_EQ(fault_on_gpu(program_of(R"(
    x = f32[0,3] parameter(0)  y = s8[5] parameter(1)  c = s8[3] constant({1, 2, 3})  e = negate(x)
    ROOT all = tuple(e, y, c, y))")),
            "");
}

TEST(GpuSteps, RandomLoopsBranchesAndDonations) {
  const Flags flags = gpu_flags("--xla_gpu_enable_command_buffer=+WHILE --xla_gpu_graph_min_graph_size=2");
  for (uint64_t seed = 0, count = 0; count < 12; ++seed) {
    const random::Program program = random::random_program(seed, {"loop", "conditional", "arithmetic"});
    if (std::ranges::any_of(program.arguments, [](const Literal& it) { return it.shape().elements() > 1200; }))
      continue;
    EXPECT_EQ(fault_on_gpu(program, flags), "") << seed;
    ++count;
  }
}

TEST(GpuSteps, AFusionMayHaveMoreArraysThanAKernelHasParameters) {
  for (int count : {511, 512, 1030}) {
    std::string hlo;
    for (int i = 0; i < count; ++i) hlo += fmt::format("x{0} = f32[] parameter({0})\n", i);
    for (int i = 0; i + 1 < count; ++i) hlo += fmt::format("x{} = add(x{}, x{})\n", count + i, 2 * i, 2 * i + 1);
    const random::Program program = program_of(hlo);
    const bool has_list = compile(program.module.clone(), gpu_flags())->stats().temporary_bytes >= 8 * count;
    EXPECT_EQ(has_list, count >= 512);
    EXPECT_EQ(fault_on_gpu(program), "") << count;
  }
}

TEST(GpuSteps, ThePrologueRunsOnceOnEachGpu) {
  std::string table;
  for (int i = 0; i < 20000; ++i) table += fmt::format("{}{}", i == 0 ? "" : ",", i);
  const random::Program program = program_of(fmt::format(
      "x = f32[20000] parameter(0)  c = f32[20000] constant({{{}}})  once = multiply(c, c)  y = add(x, once)", table));
  const std::unique_ptr<Executable> executable = compile(program.module.clone(), gpu_flags());
  ASSERT_THAT(executable->describe_plan(), testing::StartsWith("once:"));
  for (Gpu* gpu : std::span(local_gpus()).first(std::min<size_t>(local_gpus().size(), 2))) {
    for (size_t kernels : {2, 1}) {
      const GpuArrays arrays(*executable, program.arguments, *gpu);
      Timeline timeline;
      arrays.run({.observer = &timeline});
      EXPECT_EQ(timeline.spans.size(), kernels);
      EXPECT_EQ(arrays.fault(random::expected_results(program)), "");
    }
  }
}

TEST(GpuSteps, ThreadsShareAProgramAndAGpu) {
  const std::string hlo = smoothing_loop();
  const std::unique_ptr<Executable> executable = compile(parse_hlo(hlo), gpu_flags("--xla_gpu_graph_min_graph_size=1"));
  std::vector<std::jthread> threads;
  for (int thread = 0; thread < 4; ++thread) {
    threads.emplace_back([&, thread] {
      const random::Program program = with_bound(program_of(hlo, thread), 5 + thread);
      const GpuArrays arrays(*executable, program.arguments);
      for (int run = 0; run < 3; ++run) arrays.run();
      EXPECT_EQ(arrays.fault(random::expected_results(program)), "");
    });
  }
}

TEST(GpuSteps, TheHostWaitsOnlyForVerdictsAndAtTheEnd) {
  if (test_gpu::is_real()) GTEST_SKIP() << "it counts calls of the test driver";
  const auto waits_of = [](const random::Program& program) {
    const std::unique_ptr<Executable> executable = compile(program.module.clone(), gpu_flags());
    const GpuArrays arrays(*executable, program.arguments);
    arrays.run();
    return calls_during({"cuStreamSynchronize", "cuEventSynchronize"}, [&] { arrays.run(); });
  };
  EXPECT_EQ(waits_of(program_of(smoothing_loop("20"))), 1);
  EXPECT_EQ(waits_of(with_bound(program_of(smoothing_loop()), 20)), 22);
}

// Adds the first operand's first element to each element of the last, in place if the two are aliased.
struct Shifter : HostCalls {
  void call(const Instruction& instruction, std::span<void* const> operands, std::span<void* const> results) override {
    EXPECT_EQ(operands.back() == results[0], !instruction.get<CustomCall>().aliased_operands.empty());
    if (fails) fail(ErrorCode::kAborted, "the handler gave up");
    const float shift = *static_cast<float*>(operands[0]);
    for (int64_t i = 0; i < instruction.shape.elements(); ++i)
      static_cast<float*>(results[0])[i] = static_cast<float*>(operands.back())[i] + shift;
  }
  bool fails = false;
};

TEST(GpuSteps, CustomCallsRunOnTheHostWithAWarning) {
  const random::Program program = program_of(R"(
    x = f32[70] parameter(0)  y = multiply(x, x)
    a = f32[70] custom-call(x, y), custom_call_target="shift", api_version=API_VERSION_TYPED_FFI, output_to_operand_aliasing={{}: (1, {})}
    b = f32[70] custom-call(y, a), custom_call_target="shift", api_version=API_VERSION_TYPED_FFI
    z = subtract(b, y))");
  testing::internal::CaptureStderr();
  const std::unique_ptr<Executable> executable = compile(program.module.clone(), gpu_flags());
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("shift (a) has no GPU kernel, so it runs on the host"));

  Shifter host{};
  const GpuArrays arrays(*executable, program.arguments);
  EXPECT_THAT([&] { arrays.run(); },
              testing::ThrowsMessage<Error>(HasSubstr("nothing here can run custom-call shift")));
  host.fails = true;
  EXPECT_THAT([&] { arrays.run({.host = &host}); }, testing::ThrowsMessage<Error>(HasSubstr("the handler gave up")));
  host.fails = false;
  arrays.run({.host = &host});
  const auto expected = interpret(*program.module.entry, program.arguments, {std::bind_front(&Shifter::call, &host)});
  EXPECT_EQ(arrays.fault(expected), "");
}

TEST(GpuSteps, TheInterpreterStandsInForAMissingKernel) {
  Module module = parse_hlo("main { x = f32[2] parameter(0)  y = add(x, x) }");
  const float subnormal[] = {1e-40F, 3};
  Gpu& gpu = *local_gpus()[0];
  const DeviceBlock x(gpu, 8), y(gpu, 8);
  gpu.upload(x.data(), reinterpret_cast<const std::byte*>(subnormal), 8);
  void* const operands[] = {x.data(), x.data()};
  void* const results[] = {y.data()};
  for (Subnormals mode : {Subnormals::kKeep, Subnormals::kFlush}) {
    interpret_on_host(*module.entry->results[0], {gpu.compute(), operands, results}, mode, nullptr);
    float sums[2] = {};
    gpu.compute().download(reinterpret_cast<std::byte*>(sums), y.data(), 8);
    EXPECT_THAT(sums, testing::ElementsAre(mode == Subnormals::kKeep ? 2 * subnormal[0] : 0, 6));
  }
}

}  // namespace
}  // namespace stretto::cuda
