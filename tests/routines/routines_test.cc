#include <complex>
#include <numbers>

#include <gtest/gtest.h>

#include "base/error.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "numerics/comparator.h"
#include "numerics/float_mode.h"
#include "passes/expand.h"
#include "reference/interpreter.h"
#include "routines/trial.h"

namespace stretto::cpu {
namespace {

using fmt::format;
using Wide = std::complex<long double>;

std::string listed(const Dims& dims) {
  std::string text;
  for (int64_t dim : dims) text += format("{}{}", text.empty() ? "" : ",", dim);
  return text;
}

std::string entry(const std::vector<std::string>& types, const std::vector<Dims>& dims, const std::string& operation,
                  const std::string& attributes) {
  std::string text = "ENTRY main {\n";
  std::string names;
  for (size_t i = 0; i < types.size(); ++i) {
    text += format("  x{} = {}[{}] parameter({})\n", i, types[i], listed(dims[i % dims.size()]), i);
    names += format("{}x{}", i == 0 ? "" : ", ", i);
  }
  return text + format("  y = {}({}), {}\n}}\n", operation, names, attributes);
}

// Up to two further dimensions, which keep the array within about `most` elements.
Dims batch_for(Trial& trial, int64_t elements, int64_t most) {
  Dims dims;
  for (int64_t count = trial.between(0, 2); count > 0; --count) {
    const int64_t size = trial.among({1, 2, 3, 5, 8, 16, 17, 35, 70, 1100});
    if (elements * size > most) continue;
    dims.push_back(size);
    elements *= size;
  }
  return dims;
}

// Returns where it went.
int64_t insert_anywhere(Trial& trial, Dims& dims, int64_t size) {
  const int64_t dim = trial.between(0, std::ssize(dims));
  dims.insert(dims.begin() + dim, size);
  return dim;
}

std::string any_real_type(Trial& trial) {
  return trial.among({"f32", "f32", "f32", "f64", "f64", "s32", "u32", "s64", "u64", "bf16", "f16", "s16", "u8", "s4",
                      "pred", "f8e5m2"});
}

Fill any_keys(Trial& trial) {
  return trial.among(
      {Fill::kOrdinary, Fill::kOrdinary, Fill::kAnyBits, Fill::kFewValues, Fill::kClustered, Fill::kAscending});
}

// Instructions that leave one side's key in `name`. Floats may be canonicalised as JAX does it.
std::string key_of(const std::string& name, const std::string& source, const std::string& type, bool canonical) {
  if (!canonical) return format("  {} = {}", name, source);
  return format(R"(  {0}_x = {1}
  {0}_0 = {2}[] constant(0)
  {0}_nan = {2}[] constant(nan)
  {0}_is_0 = compare({0}_x, {0}_0), direction=EQ
  {0}_is_nan = compare({0}_x, {0}_x), direction=NE
  {0}_plain = select({0}_is_0, {0}_0, {0}_x)
  {0} = select({0}_is_nan, {0}_nan, {0}_plain))",
                name, source, type);
}

std::string lexicographic_comparator(Trial& trial, const std::vector<std::string>& types, int keys) {
  std::string text = "less {\n";
  for (int i = std::ssize(types) - 1; i >= 0; --i) {
    const bool is_float = types[i].find('f') != std::string::npos;
    const bool canonical = i < keys && is_float && trial.between(0, 2) > 0;
    for (int side : {0, 1}) {
      text += key_of(format("{}{}", "ab"[side], i), format("{}[] parameter({})", types[i], 2 * i + side), types[i],
                     canonical) +
              "\n";
    }
    if (i >= keys) continue;
    const std::string order = is_float && trial.between(0, 3) > 0 ? ", type=TOTALORDER" : "";
    const std::string sides = trial.between(0, 3) > 0 ? format("a{0}, b{0}", i) : format("b{0}, a{0}", i);
    text += format("  {}{} = compare({}), direction={}{}\n", i + 1 == keys ? "less" : "strict", i, sides,
                   trial.among({"LT", "GT"}), order);
    if (i + 1 == keys) continue;
    text += format(
        "  tie{0} = compare({1}), direction=EQ{2}\n  next{0} = and(tie{0}, less{3})\n  less{0} = or(strict{0}, "
        "next{0})\n",
        i, sides, order, i + 1);
  }
  return text + "}\n";
}

Wide wide_at(const Literal& literal, int64_t i) {
  if (!is_complex(literal.shape().type)) return element_value(literal, i);
  return {element_value(literal, 2 * i), element_value(literal, 2 * i + 1)};
}

TEST(Routines, Transpose) {
  Trial trial(1);
  for (int i = 0; i < 500; ++i) {
    const int64_t length = trial.among({1, 2, 3, 4, 7, 8, 31, 64, 130, 600});
    Dims dims = batch_for(trial, length, 30'000);
    insert_anywhere(trial, dims, length);
    if (trial.between(0, 2) == 0) dims.push_back(trial.between(1, 5));
    const std::string text = entry({trial.among({"u8", "bf16", "f32", "f64", "c128"})}, {dims}, "transpose",
                                   format("dimensions={{{}}}", listed(trial.permutation(std::ssize(dims)))));
    ASSERT_EQ(trial.check(text, Fill::kAnyBits), "");
  }
}

TEST(Routines, Cumulative) {
  Trial trial(2);
  for (int i = 0; i < 400; ++i) {
    const int64_t length =
        i % 20 == 0 ? trial.among({17'000, 65'537, 140'001}) : trial.among({1, 3, 16, 255, 256, 257, 777, 4099});
    Dims dims = batch_for(trial, length, i % 20 == 0 ? 300'000 : 40'000);
    const int64_t dim = insert_anywhere(trial, dims, length);
    const std::string type = trial.among({"f32", "f32", "f64", "s32", "u32", "s64", "u64"});
    const std::string combiner = trial.among({"add", "add", "multiply", "maximum", "minimum"});
    const std::string text =
        format("f {{\n  a = {0}[] parameter(0)\n  b = {0}[] parameter(1)\n  c = {1}(a, b)\n}}\n", type, combiner) +
        entry({type}, {dims}, "cumulative", format("dimensions={{{}}}, reverse={}, to_apply=f", dim, i % 3 == 0));
    const Fill fill = type[0] != 'f' ? Fill::kAnyBits
                      : combiner == "multiply"
                          ? Fill::kNearOne
                          : trial.among({Fill::kOrdinary, Fill::kOrdinary, Fill::kRareSpecials, Fill::kFewValues});
    ASSERT_EQ(trial.check(text, fill), "");
  }
}

TEST(Routines, SortByKeys) {
  Trial trial(3);
  for (int i = 0; i < 500; ++i) {
    const FloatModeScope mode(i % 2 == 0 ? Subnormals::kKeep : Subnormals::kFlush);
    const int64_t length = i % 16 == 0 ? trial.among({4096, 4097, 4500, 17'000})
                                       : trial.among({1, 2, 3, 5, 8, 9, 17, 40, 100, 256, 257, 1100});
    Dims dims = batch_for(trial, length, i % 16 == 0 ? 10'000 : i % 8 == 0 ? 5000 : 1000);
    const int64_t dim = insert_anywhere(trial, dims, length);
    std::vector<std::string> types(trial.among({1, 1, 1, 2, 3}));
    for (std::string& type : types) type = any_real_type(trial);
    const int keys = static_cast<int>(trial.between(1, std::ssize(types)));
    if (trial.between(0, 9) == 0) types.emplace_back("c128");
    const std::string text = lexicographic_comparator(trial, types, keys) +
                             entry(types, {dims}, "sort", format("dimensions={{{}}}, to_apply=less", dim));
    ASSERT_TRUE(sort_keys(parse_hlo(text).entry->instructions()[types.size()]->body())) << text;
    ASSERT_EQ(trial.check(text, any_keys(trial)), "");
  }
}

TEST(Routines, Argsort) {
  Trial trial(11);
  for (int i = 0; i < 16; ++i) {
    const std::vector<std::string> types = {trial.among({"f32", "s32", "f64", "bf16"}), "s32"};
    const std::string text = lexicographic_comparator(trial, types, 1) +
                             entry(types, {{trial.among({4097, 17'000})}}, "sort", "dimensions={0}, to_apply=less");
    ASSERT_EQ(trial.check(text, any_keys(trial), i % 4 == 0 ? Fill::kAlmostAscending : Fill::kAscending), "");
  }
}

std::string sort_by(const std::string& type, const std::string& instructions) {
  return format("less {{\n  a = {0}[] parameter(0)\n  b = {0}[] parameter(1)\n{1}\n}}\n", type, instructions) +
         entry({type}, {{3, 70}}, "sort", "dimensions={1}, to_apply=less");
}

TEST(Routines, SortByAnyComparator) {
  Trial trial(4);
  for (const char* comparison :
       {"c = compare(a, b), direction=NE", "c = compare(a, b), direction=LE", "c = compare(a, a), direction=LT",
        "n = negate(b)\n c = compare(a, n), direction=LT"}) {
    for (int i = 0; i < 5; ++i) ASSERT_EQ(trial.check(sort_by("f32", comparison), any_keys(trial)), "");
  }
}

TEST(Routines, HoistedKeysAreRecognisedAndSortAlike) {
  Trial trial(5);
  const auto by_key = [](const std::string& type, const std::string& key, const char* key_type) {
    return sort_by(type, key_of("p", key + "(a)", key_type, true) + "\n" + key_of("q", key + "(b)", key_type, true) +
                             "\n c = compare(p, q), direction=GT, type=TOTALORDER");
  };
  for (const std::string& text : {by_key("c64", "real", "f32"), by_key("f8e4m3fn", "abs", "f8e4m3fn"),
                                  sort_by("f8e4m3fnuz", "c = compare(a, b), direction=LT")}) {
    const Module before = parse_hlo(text);
    Module after = before.clone();
    expand(after);
    EXPECT_TRUE(sort_keys(after.entry->results[0]->operands[0]->body()));
    const Literal operand = trial.operand(before.entry->parameters[0]->shape, Fill::kAnyBits);
    EXPECT_EQ(interpret(*after.entry, {operand}), interpret(*before.entry, {operand}));
  }
}

TEST(Routines, TopK) {
  Trial trial(6);
  for (int i = 0; i < 300; ++i) {
    const int64_t length = i % 20 == 0 ? trial.among({5000, 17'000}) : trial.among({1, 8, 20, 64, 255, 256, 300, 1100});
    const int64_t k =
        std::clamp<int64_t>(trial.among<int64_t>({1, 2, 5, 40, length / 8, length / 8 + 1, length}), 1, length);
    const std::string type = i % 9 == 0 ? trial.among({"f8e8m0fnu", "f4e2m1fn", "f8e5m2fnuz"}) : any_real_type(trial);
    const std::string text = entry({type}, {joined(batch_for(trial, length, 2500), {length})}, "topk",
                                   format("k={}, largest={}", k, i % 3 > 0));
    ASSERT_EQ(trial.check(text, any_keys(trial)), "");
  }
}

std::string fft_text(const std::string& kind, bool is_double, const Dims& batch, const Dims& lengths) {
  Dims dims = joined(batch, lengths);
  if (kind == "IRFFT") dims.back() = dims.back() / 2 + 1;
  const char* type = kind == "RFFT" ? (is_double ? "f64" : "f32") : (is_double ? "c128" : "c64");
  return entry({type}, {dims}, "fft", format("fft_type={}, fft_length={{{}}}", kind, listed(lengths)));
}

TEST(Routines, Fft) {
  Trial trial(7);
  for (int i = 0; i < 400; ++i) {
    Dims lengths = {
        trial.among<int64_t>({trial.between(1, 140), trial.between(1, 2000), 1 << trial.between(0, 12), 1000})};
    if (i % 40 == 0) lengths = {trial.among({1 << 16, 30'011, 59'049})};
    if (i % 2 == 1) lengths = joined(batch_for(trial, lengths[0], 10'000), lengths);
    const std::string text = fft_text(trial.among({"FFT", "IFFT", "RFFT", "IRFFT"}), trial.between(0, 2) == 0,
                                      batch_for(trial, product(lengths), 20'000), lengths);
    ASSERT_EQ(trial.check(text, i % 10 == 1 ? Fill::kRareSpecials : Fill::kOrdinary), "");
  }
}

// Element (u, v) of a two-dimensional transform, by its formula.
Wide plain_transform(const std::string& kind, const Literal& x, const Dims& lengths, int64_t u, int64_t v) {
  const int64_t columns = x.shape().dims[1];
  const long double turn = (kind[0] == 'I' ? 2 : -2) * std::numbers::pi_v<long double>;
  Wide sum = 0;
  for (int64_t i = 0; i < lengths[0]; ++i) {
    for (int64_t j = 0; j < columns; ++j) {
      const long double weight = kind == "IRFFT" && j > 0 && 2 * j < lengths[1] ? 2 : 1;
      const long double turns = 1.0L * (i * u % lengths[0]) / lengths[0] + 1.0L * (j * v % lengths[1]) / lengths[1];
      sum += wide_at(x, i * columns + j) * std::polar(weight, turn * turns);
    }
  }
  if (kind[0] == 'I') sum /= product(lengths);
  return kind == "IRFFT" ? sum.real() : sum;
}

TEST(Definitions, FftIsAccurate) {
  Trial trial(8);
  for (int64_t length : {1, 2, 3, 4, 5, 6, 7, 8, 16, 30, 61, 67, 121, 134, 512, 1009, 2520}) {
    for (const std::string kind : {"FFT", "IFFT", "RFFT", "IRFFT"}) {
      for (bool is_double : {false, true}) {
        const Dims lengths = {length < 100 ? trial.between(1, 5) : 1, length};
        const Module module = parse_hlo(fft_text(kind, is_double, {}, lengths));
        const Literal x = trial.operand(module.entry->parameters[0]->shape, Fill::kOrdinary);
        const Literal y = interpret(*module.entry, {x})[0];
        const double typical = std::pow(product(lengths), kind[0] == 'I' ? -0.5 : 0.5);
        const int64_t columns = y.shape().dims[1];
        for (int64_t i = 0; i < y.shape().elements(); i += 1 + y.shape().elements() / 12) {
          ASSERT_LT(std::abs(wide_at(y, i) - plain_transform(kind, x, lengths, i / columns, i % columns)),
                    typical * (is_double ? 2e-15 : 1e-6))
              << kind << " " << length;
        }
      }
    }
  }
}

std::string solve_options(int choice) {
  return format("left_side={}, lower={}, unit_diagonal={}, transpose_a={}", (choice & 1) != 0, (choice & 2) != 0,
                (choice & 4) != 0, std::array{"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"}[choice / 8]);
}

TEST(Routines, CholeskyAndTriangularSolve) {
  Trial trial(9);
  for (int i = 0; i < 300; ++i) {
    const int64_t order = i % 25 == 0 ? 170 : trial.among({1, 2, 3, 4, 7, 16, 17, 32, 33, 70});
    const Dims batch = batch_for(trial, order * order, 10'000);
    const Dims square = joined(batch, {order, order});
    const std::string type = trial.among({"f32", "f32", "f64", "c64", "c128"});
    ASSERT_EQ(trial.check(entry({type}, {square}, "cholesky", format("lower={}", i % 2 == 0)), Fill::kDominant), "");
    const int choice = static_cast<int>(trial.between(0, 23));
    const int64_t systems = trial.among({1, 1, 2, 3, 8, 17, 40});
    const Dims sides = joined(batch, choice % 2 == 1 ? Dims{order, systems} : Dims{systems, order});
    ASSERT_EQ(
        trial.check(entry({type, type}, {square, sides}, "triangular-solve", solve_options(choice)), Fill::kDominant),
        "");
  }
}

TEST(Definitions, SolutionsMultiplyBack) {
  Trial trial(10);
  constexpr int64_t kOrder = 5;
  for (int choice = 0; choice < 24; ++choice) {
    const Module module =
        parse_hlo(entry({"c128", "c128"}, {{kOrder, kOrder}}, "triangular-solve", solve_options(choice)));
    const Literal a = trial.operand(module.entry->parameters[0]->shape, Fill::kOrdinary);
    const Literal b = trial.operand(a.shape(), Fill::kOrdinary);
    const Literal x = interpret(*module.entry, {a, b})[0];
    const auto coefficient = [&](int64_t i, int64_t j) {
      if (choice >= 8) std::swap(i, j);
      if (i == j && (choice & 4) != 0) return Wide(1);
      if ((choice & 2) != 0 ? j > i : j < i) return Wide(0);
      return choice >= 16 ? std::conj(wide_at(a, i * kOrder + j)) : wide_at(a, i * kOrder + j);
    };
    for (Dims at = {0, 0}; next_index(at, {kOrder, kOrder});) {
      Wide sum = 0;
      for (int64_t k = 0; k < kOrder; ++k) {
        sum += (choice & 1) != 0 ? coefficient(at[0], k) * wide_at(x, k * kOrder + at[1])
                                 : wide_at(x, at[0] * kOrder + k) * coefficient(k, at[1]);
      }
      ASSERT_LT(std::abs(sum - wide_at(b, at[0] * kOrder + at[1])), 1e-11) << solve_options(choice);
    }
  }
}

TEST(Definitions, CholeskyReadsOneTriangleAndFailsWhole) {
  const auto run = [](const std::string& shape, const char* value, const char* operation) {
    return interpret(*parse_hlo(format("ENTRY e {{\n a = {} constant({})\n b = {}\n}}", shape, value, operation)).entry,
                     {})[0];
  };
  EXPECT_EQ(run("bf16[2,2]", "{{4,nan},{2,10}}", "cholesky(a), lower=true"),
            run("bf16[2,2]", "{{2,0},{1,3}}", "copy(a)"));
  EXPECT_EQ(run("c64[2,2]", "{{(4,0),(2,4)},{(7,7),(14,0)}}", "cholesky(a), lower=false"),
            run("c64[2,2]", "{{(2,0),(1,2)},{(0,0),(3,0)}}", "copy(a)"));
  EXPECT_EQ(run("f32[2,2,2]", "{{{1,0},{1,1}},{{1,0},{0,4}}}", "cholesky(a), lower=true"),
            run("f32[2,2,2]", "{{{nan,nan},{nan,nan}},{{1,0},{0,2}}}", "copy(a)"));
}

}  // namespace
}  // namespace stretto::cpu
