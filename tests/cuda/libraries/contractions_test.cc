// Whole programs whose dots and convolutions go to cuBLASLt and cuDNN. Their operands are small integers, so any order
// of sums gives the interpreter's bits.
#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/error.h"
#include "compiler/pipeline.h"
#include "cuda/libraries/loading.h"
#include "cuda/programs/on_gpu.h"
#include "cuda/test_gpu/choice.h"
#include "ir/builder.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "ir/hlo_printer.h"
#include "random/check.h"
#include "random/random.h"
#include "reference/interpreter.h"

namespace stretto::cuda {
namespace {

using random::Random;
using testing::HasSubstr;
using testing::Not;
using Value = Builder::Value;
using enum ElementType;

class Libraries : public testing::Test {
  void SetUp() override {
    try {
      load_cublaslt();
      load_cudnn();
    } catch (const Error& error) {
      if (!test_gpu::is_real()) throw;
      GTEST_SKIP() << error.what();
    }
  }
};

Flags flags_with(const std::string& more = "") { return gpu_flags("--xla_gpu_enable_triton_gemm=false " + more); }

Module module_of(const std::string& body) { return parse_hlo("ENTRY main {\n" + body + "\n}"); }

std::vector<Literal> arguments_for(const Module& module, double unit = 1) {
  Random random(1);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : module.entry->parameters) {
    const Literal& array = arguments.emplace_back(parameter->shape);
    const double scale = arguments.size() == 1 ? unit : 1;
    for (int64_t i = 0; i < part_count(array.shape()); ++i) set_element_value(array, i, scale * random.between(-3, 3));
  }
  return arguments;
}

Literal run(const Executable& executable, const std::vector<Literal>& arguments) {
  const GpuArrays arrays(executable, arguments);
  arrays.run();
  return arrays.results()[0];
}

// Real libraries may go by way of Fourier or Winograd transforms, which round.
void expect_equal(const Literal& expected, const Literal& actual, const std::string& context,
                  bool tells_tf32_apart = false) {
  if (!test_gpu::is_real()) {
    EXPECT_EQ(random::difference(expected, actual), "") << context;
    return;
  }
  for (int64_t i = 0; i < part_count(expected.shape()); ++i) {
    const double wanted = element_value(expected, i);
    const double tolerance = tells_tf32_apart ? 0x1p-10 : 0.05 + 0.02 * std::abs(wanted);
    ASSERT_NEAR(element_value(actual, i), wanted, tolerance) << context;
  }
}

// Returns the plan.
std::string check(Module module, const Flags& flags = flags_with("--xla_gpu_exclude_nondeterministic_ops"),
                  double unit = 1) {
  const std::vector<Literal> arguments = arguments_for(module, unit);
  const Literal expected = interpret(*module.entry, arguments)[0];
  const std::string text = print_hlo(module);
  const std::unique_ptr<Executable> executable = compile(std::move(module), flags);
  expect_equal(expected, run(*executable, arguments), text + executable->describe_plan(), unit != 1);
  return executable->describe_plan();
}

// A program with one contraction, whose arrays may be views.
class RandomProgram : public Builder {
 public:
  RandomProgram(Module& module, uint64_t seed)
      : Builder(*(module.entry = std::make_unique<Computation>())),
        random_(seed),
        type_(random_.one_of({kF32, kF32, kBF16, kF16, kF64})),
        result_type_(is_narrow_float(type_) && random_.percent(40) ? kF32 : type_) {}

  void add_dot() {
    const auto extents = [&](int64_t least_rank, int64_t least) {
      Dims dims(random_.between(least_rank, 2));
      for (int64_t& extent : dims) extent = random_.between(least, least + 4);
      return dims;
    };
    const Dims batch = extents(0, 1), terms = joined({random_.between(17, 24)}, Dims(random_.below(2), 2));
    DotDims dims;
    const auto side = [&](Dims& batch_dims, Dims& contracting) {
      const Dims all = joined(joined(batch, terms), extents(0, 2)), order = random_.shuffled(count_to(std::ssize(all)));
      const Dims places = inverse_permutation(order);
      batch_dims = {places.begin(), places.begin() + std::ssize(batch)};
      contracting = {places.begin() + std::ssize(batch), places.begin() + std::ssize(batch) + std::ssize(terms)};
      return operand(pick(all, order));
    };
    Value lhs = side(dims.lhs_batch, dims.lhs_contracting), rhs = side(dims.rhs_batch, dims.rhs_contracting);
    finish(dot(lhs, rhs, dims, result_type_));
  }

  void add_convolution() {
    const int64_t rank = random_.one_of({1, 2, 2, 2, 3}), groups = random_.one_of({1, 1, 2, 3});
    const bool is_transposed = random_.percent(35),
               has_large_window = !is_transposed && rank == 2 && random_.percent(40);
    Convolution conv;
    (random_.percent(70) ? conv.feature_groups : conv.batch_groups) = groups;
    const int64_t batch = random_.between(1, 2), inputs = random_.between(1, 4),
                  outputs = groups * random_.between(1, 3);
    Dims input = {batch * conv.batch_groups, inputs * conv.feature_groups}, kernel = {outputs, inputs};
    Dims output = {batch, outputs};
    while (std::ssize(conv.window) < rank) {
      const WindowDim dim{.size = has_large_window ? random_.between(5, 7) : random_.between(1, 4),
                          .stride = is_transposed && random_.percent(90) ? 1 : random_.between(1, 3),
                          .low = random_.between(-1, 4),
                          .high = random_.between(-1, 4),
                          .base_dilation = is_transposed ? random_.between(1, 3) : 1,
                          .window_dilation = random_.between(1, 2),
                          .reversed = random_.percent(20)};
      const int64_t length = random_.between(2, rank == 3 ? 4 : 9);
      const int64_t room = (length - 1) * dim.base_dilation + dim.low + dim.high - (dim.size - 1) * dim.window_dilation;
      if (room < 0) continue;
      conv.window.push_back(dim);
      input.push_back(length);
      kernel.push_back(dim.size);
      output.push_back(room / dim.stride + 1);
    }
    const auto laid_out = [&](const Dims& dims, int64_t& first, int64_t& second, Dims& spatial) {
      const Dims order = random_.percent(50) ? count_to(rank + 2) : random_.shuffled(count_to(rank + 2));
      const Dims places = inverse_permutation(order);
      std::tie(first, second, spatial) = std::tuple(places[0], places[1], Dims(places.begin() + 2, places.end()));
      return pick(dims, order);
    };
    Value lhs = operand(laid_out(input, conv.input_batch, conv.input_feature, conv.input_spatial));
    Value rhs = operand(laid_out(kernel, conv.kernel_output_feature, conv.kernel_input_feature, conv.kernel_spatial));
    const Dims result = laid_out(output, conv.output_batch, conv.output_feature, conv.output_spatial);
    finish(make(Opcode::kConvolution, Shape{result_type_, result}, {lhs, rhs}, conv));
  }

 private:
  Value operand(const Dims& dims) {
    Dims starts(dims.size()), whole = dims;
    const int64_t sliced = random_.below(std::ssize(dims));
    if (random_.percent(30)) whole[sliced] += starts[sliced] = random_.between(1, 3);
    return slice(computation().add_parameter({type_, whole}), starts, whole);
  }

  void finish(Value value) {
    const Dims order = count_to(value->shape.rank());
    computation().results = {transpose(value, random_.percent(40) ? random_.shuffled(order) : order)};
  }

  Random random_;
  ElementType type_, result_type_;
};

// How many of the programs' plans hold each word.
std::map<std::string, int> check_random(void (RandomProgram::*add)(), int programs,
                                        const std::vector<std::string>& words) {
  std::map<std::string, int> counts;
  for (int seed = 0; seed < programs; ++seed) {
    Module module;
    (RandomProgram(module, seed).*add)();
    const std::string plan = check(std::move(module));
    for (const std::string& word : words) counts[word] += plan.find(word) != std::string::npos ? 1 : 0;
  }
  return counts;
}

TEST_F(Libraries, RandomDotsEqualTheInterpreter) {
  for (const auto& [word, count] : check_random(&RandomProgram::add_dot, 80, {"cuBLASLt", "^T", "bf16[", "f64["}))
    EXPECT_GE(count, word == "cuBLASLt" ? 60 : 5) << word;
}

TEST_F(Libraries, RandomConvolutionsEqualTheInterpreter) {
  const std::vector<std::string> words = {"cuDNN forward", "backward-data", "backward-filter", "features-last"};
  for (const auto& [word, count] : check_random(&RandomProgram::add_convolution, 100, words))
    EXPECT_GE(count, 10) << word;
}

constexpr const char* kDot = R"(a = f32[24,40] parameter(0)  b = f32[40,20] parameter(1)
    c = dot(a, b), lhs_contracting_dims={1}, rhs_contracting_dims={0})";
constexpr const char* kConvolution = R"(x = f32[2,4,8,8] parameter(0)  w = f32[6,4,3,3] parameter(1)
    y = convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01)";

TEST_F(Libraries, ServeOnlyWhenAskedAndOnlyFloats) {
  for (const char* body : {kDot, kConvolution})
    EXPECT_THAT(check(module_of(body), flags_with("--xla_gpu_enable_triton_gemm")), Not(HasSubstr("call ")));
  EXPECT_THAT(check(module_of(R"(a = s32[24,40] parameter(0)
                                 c = dot(a, a), lhs_contracting_dims={1}, rhs_contracting_dims={1})")),
              Not(HasSubstr("call ")));
}

TEST_F(Libraries, CopyNothingThatTheyCanReadInPlace) {
  for (const char* body : {kDot, kConvolution,
                           R"(q = bf16[20,3,24] parameter(0)  k = bf16[32,3,24] parameter(1)
                              s = dot(q, k), lhs_batch_dims={1}, rhs_batch_dims={1}, lhs_contracting_dims={2},
                                  rhs_contracting_dims={2})",
                           R"(x = bf16[2,8,8,8] parameter(0)  w = bf16[16,3,3,8] parameter(1)
                              y = convolution(x, w), window={size=3x3 stride=2x2 pad=1_0x1_0},
                                  dim_labels=b01f_o01i->b01f)"}) {
    EXPECT_THAT(check(module_of(body)), testing::AllOf(HasSubstr("call cu"), Not(HasSubstr("launch "))));
  }
}

TEST_F(Libraries, UseTf32OnlyWhereItIsAskedFor) {
  constexpr double kFinerThanTf32 = 1 + 0x1p-12;
  const Flags flags = flags_with("--xla_gpu_exclude_nondeterministic_ops");
  EXPECT_THAT(check(module_of(kDot), flags, kFinerThanTf32), Not(HasSubstr("TF32")));
  EXPECT_THAT(check(module_of(kConvolution), flags, kFinerThanTf32), HasSubstr("without tensor cores"));
  // It rounds up, where a tensor core alone would cut.
  EXPECT_THAT(check(module_of(R"(a = f32[24,40] parameter(0)  b = f32[40,20] parameter(1)
                                 x = reduce-precision(a), exponent_bits=8, mantissa_bits=10
                                 y = reduce-precision(b), exponent_bits=8, mantissa_bits=10
                                 c = dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0})"),
                    flags, 1 - 0x1p-14),
              HasSubstr("in TF32"));
}

TEST_F(Libraries, TheDeterminismFlagsDropEnginesThatDoNotRepeat) {
  const std::vector<Literal> arguments = arguments_for(module_of(kConvolution));
  const auto repeats = [&](const std::string& flag) {
    const std::unique_ptr<Executable> executable = compile(module_of(kConvolution), flags_with(flag));
    return run(*executable, arguments) == run(*executable, arguments);
  };
  EXPECT_TRUE(repeats("--xla_gpu_exclude_nondeterministic_ops"));
  EXPECT_TRUE(repeats("--xla_gpu_deterministic_ops"));
  EXPECT_TRUE(test_gpu::is_real() || !repeats(""));
}

TEST_F(Libraries, TheTunerFindsTheQuickestAlgorithm) {
  if (test_gpu::is_real()) GTEST_SKIP() << "only the doubles' times are known";
  const Flags flags = flags_with("--xla_gpu_autotune_level=4");
  EXPECT_THAT(check(module_of(kDot), flags), HasSubstr(", algorithm 2"));
  EXPECT_THAT(check(module_of(kConvolution), flags), HasSubstr(", algorithm 4"));
}

TEST_F(Libraries, GraphsRecordTheKindsThatAreListed) {
  if (test_gpu::is_real()) GTEST_SKIP() << "it looks into the test driver";
  const auto launches = [](const std::string& body, const std::string& kinds) {
    const std::unique_ptr<Executable> executable =
        compile(module_of(body), flags_with("--xla_gpu_exclude_nondeterministic_ops --xla_gpu_graph_min_graph_size=1 "
                                            "--xla_gpu_enable_command_buffer=" +
                                            kinds));
    const std::vector<Literal> arguments = arguments_for(executable->module());
    const Literal expected = interpret(*module_of(body).entry, arguments)[0];
    const int64_t before = test_gpu::driver_calls("cuGraphLaunch");
    for (int i = 0; i < 3; ++i) expect_equal(expected, run(*executable, arguments), body);
    return test_gpu::driver_calls("cuGraphLaunch") - before;
  };
  EXPECT_GT(launches(kDot, "CUBLASLT"), 0);
  EXPECT_EQ(launches(kDot, "FUSION,CONVOLUTION"), 0);
  EXPECT_GT(launches(kConvolution, "CONVOLUTION"), 0);
  EXPECT_EQ(launches(kConvolution, "FUSION,CUBLAS"), 0);
}

}  // namespace
}  // namespace stretto::cuda
