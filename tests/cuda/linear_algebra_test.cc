// The kernels of Fourier transforms, triangular solves and Cholesky's factorisation, against the interpreter's bits.
#include <cmath>
#include <set>

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "cuda/kernel_harness.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "random/arrays.h"

namespace stretto::cuda {
namespace {

using Edit = std::function<void(const Literal& first_argument)>;

Module module_of(const std::string& body) { return parse_hlo("ENTRY main {\n" + body + "\n}"); }

ptx::Counts check(const std::string& body, const Edit& edit = {}) {
  Module module = module_of(body);
  random::Random random(1);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry->parameters)
    arguments.push_back(random::random_literal(random, parameter->shape, {}));
  if (edit) edit(arguments[0]);
  ptx::Counts counts;
  std::vector<std::string> on_host;
  EXPECT_EQ(fault_of_kernels(std::move(module), arguments, &counts, &on_host), "") << body;
  EXPECT_TRUE(on_host.empty()) << body;
  return counts;
}

// `lengths` end with `last`.
std::string fft_of(const std::string& kind, int64_t last, const std::string& lengths = "", const char* batch = "3",
                   bool is_wide = false) {
  const char* type = kind == "RFFT" ? (is_wide ? "f64" : "f32") : (is_wide ? "c128" : "c64");
  return fmt::format("x = {}[{},{}{}] parameter(0)\n y = fft(x), fft_type={}, fft_length={{{}{}}}", type, batch,
                     lengths, kind == "IRFFT" ? last / 2 + 1 : last, kind, lengths, last);
}

constexpr const char* kFftKinds[] = {"FFT", "IFFT", "RFFT", "IRFFT"};

TEST(Fft, EachKindAtShortOddAndPrimeLengths) {
  for (const char* kind : kFftKinds) {
    for (int length : {1, 2, 7, 48, 67, 134}) check(fft_of(kind, length, "", "3", length == 48));
  }
  check(fft_of("FFT", 2 * 23, "", "90"));
}

TEST(Fft, LinesOnBothSidesOfWhatABlockHolds) {
  check(fft_of("FFT", 4096, "", "1"));
  check(fft_of("IFFT", 4320, "", "2"));
  check(fft_of("RFFT", 2 * 2053, "", "1"));
  check(fft_of("IRFFT", 2 * 2560, "", "1", true));
}

TEST(Fft, SeveralDimensionsAndViews) {
  for (const char* kind : kFftKinds) check(fft_of(kind, 6, "3,10,", "2"));
  check(fft_of("FFT", 3, "640,", "1"));
  check(R"(x = f32[25,7] parameter(0)  s = slice(x), slice={[1:25:2], [2:7]}  t = transpose(s), dimensions={1,0}
           y = fft(t), fft_type=RFFT, fft_length={12})");
}

TEST(Fft, NaNAndInfinityStayInTheirLines) {
  for (const char* kind : kFftKinds) {
    check(fft_of(kind, 20), [](const Literal& x) {
      set_element_value(x, 1, NAN);
      set_element_value(x, part_count(x.shape()) - 2, INFINITY);
    });
  }
}

TEST(Fft, MovesWholeSectors) {
  for (const std::string& body : {fft_of("FFT", 1024), fft_of("FFT", 8192, "", "1"), fft_of("FFT", 256, "32,", "1")}) {
    const ptx::Counts counts = check(body);
    EXPECT_LE(counts.global_sectors * 32, counts.global_bytes * 8 / 5) << body;
  }
}

// Element (i, i) of each matrix, or its real part.
void set_diagonal(const Literal& matrices, int64_t matrix, int64_t i, double value) {
  const int64_t order = matrices.shape().dims.back(), parts = is_complex(matrices.shape().type) ? 2 : 1;
  set_element_value(matrices, ((matrix * order + i) * order + i) * parts, value);
}

void make_dominant(const Literal& matrices) {
  const Dims& dims = matrices.shape().dims;
  for (int64_t i = 0; i < dims[0] * dims[1]; ++i) set_diagonal(matrices, i / dims[1], i % dims[1], 500.0 + i % 7);
}

std::string solve_of(const char* type, int order, int systems, int choice) {
  const bool is_left = (choice & 1) != 0;
  constexpr const char* kTransposes[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"};
  return fmt::format(
      "a = {0}[2,{1},{1}] parameter(0)\n b = {0}[2,{2},{3}] parameter(1)\n"
      "x = triangular-solve(a, b), left_side={4}, lower={5}, unit_diagonal={6}, transpose_a={7}",
      type, order, is_left ? order : systems, is_left ? systems : order, is_left, (choice & 2) != 0, choice % 5 == 4,
      kTransposes[choice / 4]);
}

TEST(TriangularSolve, EachSideTriangleAndTranspose) {
  for (int choice = 0; choice < 12; ++choice) check(solve_of("c64", 5, 3, choice), make_dominant);
}

TEST(TriangularSolve, SeveralBlocks) {
  check(solve_of("f32", 70, 37, 3), make_dominant);
  check(solve_of("f64", 33, 1, 1), make_dominant);
  check(solve_of("f32", 64, 5, 2), make_dominant);
  check(solve_of("c64", 35, 2, 9), make_dominant);
}

TEST(TriangularSolve, ZeroAndNaNOnTheDiagonal) {
  check(solve_of("c128", 9, 2, 3), [](const Literal& a) {
    set_diagonal(a, 0, 4, NAN);
    set_diagonal(a, 1, 6, 0);
  });
}

std::string cholesky_of(const char* type, int batch, int order, bool lower) {
  return fmt::format("a = {0}[{1},{2},{2}] parameter(0)\n l = cholesky(a), lower={3}", type, batch, order, lower);
}

TEST(Cholesky, AMatrixThatFailsLeavesTheOthersAlone) {
  for (const auto& [type, order] : {std::pair("f32", 1), {"f64", 5}, {"c128", 12}, {"f32", 97}, {"c64", 34}}) {
    check(cholesky_of(type, 5, order, order % 3 != 1 || order == 97), [](const Literal& a) {
      const int64_t last = a.shape().dims.back() - 1;
      make_dominant(a);
      set_diagonal(a, 1, 0, 0);
      set_diagonal(a, 2, last / 2, NAN);
      set_diagonal(a, 3, last, -1);
    });
  }
}

TEST(Cholesky, WholeBlocksOfAView) {
  check(R"(a = f32[2,97,97] parameter(0)  s = slice(a), slice={[0:2], [1:97], [1:97]}  l = cholesky(s), lower=true)",
        make_dominant);
  check(cholesky_of("f32", 1, 96, false), make_dominant);
}

TEST(Cholesky, ALargeOneNeedsFewKernels) {
  for (const auto& [order, count] : {std::pair(4096, 4), {4099, 7}}) {
    Module module = module_of(cholesky_of("f32", 1, order, true));
    fuse_for_gpu(module);
    std::set<std::string> kernels;
    for (const auto& instruction : module.entry->instructions()) {
      if (!instruction->is(Opcode::kFusion)) continue;
      const FusionPlan plan = plan_fusion(*instruction, {}, kExactTarget).value();
      for (const KernelLaunch& launch : plan.launches) kernels.insert(launch.code.signature);
    }
    EXPECT_EQ(kernels.size(), count);
  }
}

}  // namespace
}  // namespace stretto::cuda
