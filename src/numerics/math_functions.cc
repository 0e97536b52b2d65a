#include "numerics/math_functions.h"

#include <mutex>

#include "base/error.h"
#include "numerics/math_coefficients.h"

namespace stretto {
namespace {

using math::Routine;

// An f32 routine computes in f64.
void build_routine(uint64_t number, ScalarRoutine& routine) {
  const auto kind = static_cast<Routine>(number / 2);
  const ScalarType type = number % 2 == 0 ? ScalarType::kF32 : ScalarType::kF64;
  const auto next_input = [&] {
    routine.input_types.push_back(type);
    return to_f64(routine.graph.input(type, routine.input_types.size() - 1));
  };
  const Scalar x = next_input();
  const Scalar result =
      kind == Routine::kRemainder ? math::remainder_routine(x, next_input()) : math::trigonometry_routine(kind, x);
  routine.result = cast(ScalarOp::kFloatToFloat, result, type).id;
}

}  // namespace

Scalar math::apply(Opcode opcode, Scalar a, Scalar b) {
  // clang-format off
  switch (opcode) {
    case Opcode::kAcos:      return acos(a);
    case Opcode::kAcosh:     return acosh(a);
    case Opcode::kAsin:      return asin(a);
    case Opcode::kAsinh:     return asinh(a);
    case Opcode::kAtan2:     return atan2(a, b);
    case Opcode::kAtanh:     return atanh(a);
    case Opcode::kCbrt:      return cbrt(a);
    case Opcode::kCos:       return cos(a);
    case Opcode::kCosh:      return cosh(a);
    case Opcode::kErf:       return erf(a);
    case Opcode::kExp:       return exp(a);
    case Opcode::kExpm1:     return expm1(a);
    case Opcode::kLog:       return log(a);
    case Opcode::kLog1p:     return log1p(a);
    case Opcode::kLogistic:  return logistic(a);
    case Opcode::kPower:     return pow(a, b);
    case Opcode::kRemainder: return remainder(a, b);
    case Opcode::kRsqrt:     return 1 / sqrt(a);
    case Opcode::kSin:       return sin(a);
    case Opcode::kSinh:      return sinh(a);
    case Opcode::kTan:       return tan(a);
    case Opcode::kTanh:      return tanh(a);
    default:                 return {};
  }
  // clang-format on
}

const ScalarRoutine& scalar_routine(uint64_t number) {
  constexpr size_t kCount = 2 * static_cast<size_t>(Routine::kCount);
  static std::array<ScalarRoutine, kCount> routines;
  static std::array<std::once_flag, kCount> built;
  STRETTO_CHECK(number < kCount);
  std::call_once(built[number], [&] { build_routine(number, routines[number]); });
  return routines[number];
}

std::span<const uint64_t> scalar_table(uint64_t number) {
  STRETTO_CHECK(number == static_cast<uint64_t>(math::Table::kTwoOverPi));
  return math::kTwoOverPi;
}

}  // namespace stretto
