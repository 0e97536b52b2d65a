#include "numerics/math_functions.h"

#include "base/error.h"

namespace stretto {

Scalar math::apply(Opcode, Scalar, Scalar) { return {}; }

const ScalarRoutine& scalar_routine(uint64_t number) { fail(ErrorCode::kInternal, "no routine {}", number); }
std::span<const uint64_t> scalar_table(uint64_t number) { fail(ErrorCode::kInternal, "no table {}", number); }

}  // namespace stretto
