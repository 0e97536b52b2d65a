// NVIDIA's assembler, on kernels of real sizes.
#include <cstdlib>

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "cuda/kernel_harness.h"
#include "ir/hlo_parser.h"

namespace stretto::cuda {
namespace {

constexpr const char* kModule = R"(
  add { a = f32[] parameter(0)  b = f32[] parameter(1)  c = add(a, b) }
  ENTRY main {
    x = f32[2048,2048] parameter(0)  h = bf16[2048,2048] parameter(1)  d = f64[2048,2048] parameter(2)
    image = f32[32,56,56,64] parameter(3)  filter = f32[3,3,64,128] parameter(4)  zero = f32[] constant(0)
    single = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    half = f32[2048,2048] dot(h, h), lhs_contracting_dims={1}, rhs_contracting_dims={0}
    wide = dot(d, d), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    features = convolution(image, filter), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f
    sines = sine(single)  turned = transpose(half), dimensions={1,0}  ratios = divide(sines, turned)
    rows = reduce(ratios, zero), dimensions={1}, to_apply=add
    sums = cumulative(rows), dimensions={0}, to_apply=add
    long = bf16[8192,8192] parameter(5)  pixels = bf16[64,28,28,512] parameter(6)  taps = bf16[3,3,512,512] parameter(7)
    leaves = dot(long, long), lhs_contracting_dims={1}, rhs_contracting_dims={1}
    maps = convolution(pixels, taps), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f
    rounded = reduce-precision(x), exponent_bits=8, mantissa_bits=10
    tf32 = dot(rounded, rounded), lhs_contracting_dims={0}, rhs_contracting_dims={1}
    ROOT all = tuple(sums, wide, features, leaves, maps, tf32)
  })";

TEST(Assembler, TakesEachKindOfKernelWithoutSpills) {
  if (std::system("command -v ptxas > /dev/null") != 0) GTEST_SKIP() << "ptxas is not installed";
  Module module = parse_hlo(kModule);
  fuse_for_gpu(module);
  for (const Target& target : {Target{.shared_bytes = 163 << 10}, Target{90, Subnormals::kFlush, 132, 227 << 10}}) {
    std::vector<KernelCode> codes;
    for (const auto& instruction : module.entry->instructions()) {
      if (!instruction->is(Opcode::kFusion)) continue;
      const FusionPlan plan = plan_fusion(*instruction, {}, target).value();
      for (const KernelLaunch& launch : plan.launches) codes.push_back(launch.code);
    }
    std::vector<NamedKernel> kernels;
    for (const KernelCode& code : codes) kernels.push_back({fmt::format("kernel_{}", kernels.size()), &code});
    const std::string text = generate_ptx(kernels, target);
    // The emulator refuses what is approximate or could be contracted.
    EXPECT_EQ(ptx::Module(text).architecture(), target.architecture);
    const std::string log = assemble(text, target.architecture);
    EXPECT_THAT(log, testing::HasSubstr(" 0 bytes spill stores"));
    EXPECT_THAT(log, testing::Not(testing::ContainsRegex("[1-9][0-9]* bytes spill")));
  }
}

}  // namespace
}  // namespace stretto::cuda
