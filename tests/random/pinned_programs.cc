#include "random/pinned_programs.h"

#include <cmath>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/elements.h"
#include "ir/hlo_parser.h"
#include "random/random.h"

namespace stretto::random {
namespace {

using enum Opcode;
using enum ElementType;

struct Text {
  std::string_view name, entry;
};

constexpr std::string_view kBodies = R"(
  sum { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = add(a, b) }
  sum64 { a = f64[] parameter(0)  b = f64[] parameter(1)  ROOT c = add(a, b) }
  sum16 { a = bf16[] parameter(0)  b = bf16[] parameter(1)  ROOT c = add(a, b) }
  product { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = multiply(a, b) }
  fold { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = subtract(b, a) }
  greater { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = compare(a, b), direction=GE })";

constexpr Text kTexts[] = {
    {"reduce", R"(x = f32[7,10001] parameter(0)  y = f64[601,19] parameter(1)  z = f32[] parameter(2)
                  w = f64[] parameter(3)
                  rows = reduce(x, z), dimensions={1}, to_apply=sum
                  all = reduce(x, z), dimensions={0,1}, to_apply=sum
                  short = reduce(x, z), dimensions={0}, to_apply=sum
                  columns = reduce(y, w), dimensions={0}, to_apply=sum64
                  ROOT results = tuple(rows, all, short, columns))"},
    {"reduce_bf16", R"(x = bf16[90,777] parameter(0)  z = bf16[] parameter(1)
                       ROOT y = reduce(x, z), dimensions={1}, to_apply=sum16)"},
    {"product", R"(x = f32[9,601] parameter(0)  z = f32[] parameter(1)  c = cosh(x)  near_one = tanh(c)
                   ROOT y = reduce(near_one, z), dimensions={1}, to_apply=product)"},
    {"fold", R"(x = f32[9,601] parameter(0)  z = f32[] parameter(1)
                ROOT y = reduce(x, z), dimensions={1}, to_apply=fold)"},
    {"reduce_window", R"(x = f32[23,41] parameter(0)  z = f32[] parameter(1)
                         ROOT y = reduce-window(x, z), window={size=17x19 pad=3_1x2_4 lhs_dilate=1x2}, to_apply=sum)"},
    {"cumulative", R"(x = f32[70001] parameter(0)  y = bf16[600,3] parameter(1)
                      long = cumulative(x), dimensions={0}, to_apply=sum
                      back = cumulative(y), dimensions={0}, reverse=true, to_apply=sum16
                      ROOT results = tuple(long, back))"},
    {"scatter", R"(x = f32[5,3] parameter(0)  rows = u8[300,1] parameter(1)  updates = f32[300,3] parameter(2)
                   ROOT y = scatter(x, rows, updates), update_window_dims={1}, inserted_window_dims={0},
                     scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum)"},
    {"select_and_scatter", R"(x = f32[90] parameter(0)  source = f32[82] parameter(1)  z = f32[] parameter(2)
                              ROOT y = select-and-scatter(x, source, z), window={size=9}, select=greater, scatter=sum)"},
    {"dot", R"(x = f32[37,601] parameter(0)  w = f32[601,53] parameter(1)  v = f32[601] parameter(2)
               y = f64[9,300] parameter(3)  z = c64[5,300] parameter(4)
               matrix = dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
               vector = dot(x, v), lhs_contracting_dims={1}, rhs_contracting_dims={0}
               wide = dot(y, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}
               complex = dot(z, z), lhs_contracting_dims={1}, rhs_contracting_dims={1}
               ROOT results = tuple(matrix, vector, wide, complex))"},
    {"dot_narrow", R"(x = bf16[96,601] parameter(0)  w = bf16[601,80] parameter(1)  h = f16[9,300] parameter(2)
                      pairs = f32[96,80] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
                      halves = dot(h, h), lhs_contracting_dims={1}, rhs_contracting_dims={1}
                      ROOT results = tuple(pairs, halves))"},
    {"convolution", R"(x = f32[2,31,9,9] parameter(0)  w = f32[5,31,3,3] parameter(1)
                       a = bf16[2,31,9,9] convert(x)  b = bf16[5,31,3,3] convert(w)
                       y = convolution(x, w), window={size=3x3 pad=1_1x1_1}, dim_labels=bf01_oi01->bf01
                       z = f32[2,5,7,7] convolution(a, b), window={size=3x3}, dim_labels=bf01_oi01->bf01
                       ROOT results = tuple(y, z))"},
    {"fft", R"(x = c64[3,840] parameter(0)  prime = c128[127] parameter(1)  y = f32[6,20] parameter(2)
               mixed = fft(x), fft_type=FFT, fft_length={840}
               bluestein = fft(prime), fft_type=IFFT, fft_length={127}
               real = fft(y), fft_type=RFFT, fft_length={6,20}
               back = fft(real), fft_type=IRFFT, fft_length={6,20}
               ROOT results = tuple(mixed, bluestein, real, back))"},
    {"triangular", R"(x = f32[70,300] parameter(0)  b = f32[70,9] parameter(1)
                      gram = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={1}
                      factor = cholesky(gram), lower=true
                      solved = triangular-solve(factor, b), left_side=true, lower=true, transpose_a=TRANSPOSE
                      ROOT results = tuple(factor, solved))"},
    {"random_bits", R"(state = u64[2] parameter(0)
                       a = (u64[2], u32[99]) rng-bit-generator(state), algorithm=rng_three_fry
                       b = (u64[2], u32[99]) rng-bit-generator(state), algorithm=rng_philox
                       first = get-tuple-element(a), index=1  second = get-tuple-element(b), index=1
                       ROOT results = tuple(first, second))"},
};

constexpr Opcode kComplexFunctions[] = {kAbs,   kAcos,   kAcosh, kAsin,  kAsinh, kAtan2, kAtanh,    kCbrt,     kCos,
                                        kCosh,  kDivide, kExp,   kExpm1, kLog,   kLog1p, kLogistic, kMultiply, kPower,
                                        kRsqrt, kSign,   kSin,   kSinh,  kSqrt,  kTan,   kTanh};
constexpr Opcode kRealFunctions[] = {kErf, kMaximum, kMinimum, kRemainder, kRoundAway, kRoundEven};

// Half of the values are moderate, and the others have any exponent. The first are special, each with each in two
// arguments, unless they are complex: there the sign of a NaN, which is outside the promise, can choose another sign.
Literal math_argument(ElementType type, int position) {
  constexpr double kSpecial[] = {0.0, -0.0, 1, -1, 0.5, 2.5, -3, INFINITY, -INFINITY, NAN};
  constexpr int64_t kCount = std::size(kSpecial);
  const int widest = is_complex(type) ? 6 : type == kF64 ? 1075 : 150;
  Random random(position);
  Literal literal(Shape{type, {2001}});
  for (int64_t i = 0; i < part_count(literal.shape()); ++i) {
    const int range = i % 2 == 0 ? 3 : widest;
    const auto exponent = static_cast<int>(random.between(-range, range));
    const double value = std::ldexp(random.uniform(-2, 2), exponent);
    const bool is_special = !is_complex(type) && i < kCount * kCount;
    set_element_value(literal, i, is_special ? kSpecial[position == 0 ? i % kCount : i / kCount] : value);
  }
  return literal;
}

Program empty_program(std::string_view name) { return {{std::string(name), std::make_unique<Computation>()}}; }

Instruction* add_argument(Program& program, ElementType type, int position) {
  return program.module.entry->add_parameter(program.arguments.emplace_back(math_argument(type, position)).shape());
}

Program math_function(Opcode opcode, const std::vector<ElementType>& types) {
  Program program = empty_program(name_of(opcode));
  Computation& entry = *program.module.entry;
  for (ElementType type : types) {
    Builder::Values operands;
    for (int i = 0; i < arity_of(opcode); ++i) operands.push_back(add_argument(program, type, i));
    entry.results.push_back(Builder(entry).make(opcode, operands));
  }
  return program;
}

Program conversions() {
  Program program = empty_program("convert");
  Computation& entry = *program.module.entry;
  Instruction* operand = add_argument(program, kF64, 0);
  Instruction* single = add_argument(program, kF32, 0);
  for (ElementType type : {kF32, kBF16, kS64, kU64}) entry.results.push_back(Builder(entry).convert(operand, type));
  for (ElementType type : {kF16, kBF16, kF8E5M2, kF8E4M3FN, kF8E4M3FNUZ, kF8E8M0FNU, kF4E2M1FN, kS32, kU32, kS8, kU4})
    entry.results.push_back(Builder(entry).convert(single, type));
  return program;
}

}  // namespace

std::vector<Literal> pinned_arguments(const Computation& computation, uint64_t seed) {
  Random random(seed);
  std::vector<Literal> arguments;
  for (const Instruction* parameter : computation.parameters) {
    const Literal& literal = arguments.emplace_back(parameter->shape);
    const bool is_index = is_integer(parameter->shape.type);
    for (int64_t i = 0; i < part_count(parameter->shape); ++i)
      set_element_value(literal, i, is_index ? random.uniform(0, 5) : random.uniform(-2, 2));
  }
  return arguments;
}

std::vector<Program> pinned_programs() {
  std::vector<Program> programs;
  for (Opcode opcode : kComplexFunctions) programs.push_back(math_function(opcode, {kF32, kF64, kBF16, kC64, kC128}));
  for (Opcode opcode : kRealFunctions) programs.push_back(math_function(opcode, {kF32, kF64, kF16}));
  programs.push_back(conversions());
  for (const auto& [name, entry] : kTexts) {
    Module module = parse_hlo(fmt::format("HloModule {}\n{}\nENTRY main {{\n{}\n}}", name, kBodies, entry));
    std::vector<Literal> arguments = pinned_arguments(*module.entry, 0);
    programs.push_back({std::move(module), std::move(arguments), 3});
  }
  return programs;
}

}  // namespace stretto::random
