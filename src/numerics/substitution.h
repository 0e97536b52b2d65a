// The definitions of a triangular solve and of Cholesky's factorisation. Each element starts as the given one, loses
// its products one by one in ascending order, each by a fused multiply-add, and is divided by the diagonal.
// `E` is real or complex, and may hold a matrix in each lane.
#pragma once

#include "numerics/lane_arithmetic.h"
#include "numerics/triangular_form.h"

namespace stretto {

struct Substitution {
  int64_t order = 0;
  int64_t systems = 0;
  bool conjugates = false;
  bool unit_diagonal = false;
};

// Replaces B by X.
template <typename E>
STRETTO_INLINE void substitute(const Substitution& solve, const E* l, MatrixSteps l_steps, E* x, MatrixSteps x_steps) {
  const auto coefficient = [&](int64_t i, int64_t k) __attribute__((always_inline)) {
    return solve.conjugates ? conjugate(l[l_steps.at(i, k)]) : l[l_steps.at(i, k)];
  };
  for (int64_t i = 0; i < solve.order; ++i) {
    for (int64_t j = 0; j < solve.systems; ++j) {
      E value = x[x_steps.at(i, j)];
      for (int64_t k = 0; k < i; ++k) value = minus_product(value, x[x_steps.at(k, j)], coefficient(i, k));
      x[x_steps.at(i, j)] = solve.unit_diagonal ? value : quotient(value, coefficient(i, i));
    }
  }
}

// Replaces a dense matrix, of which the lower triangle is read, by its lower factor. If a pivot is not positive, every
// part of every element becomes NaN.
template <typename E>
STRETTO_INLINE void factor_cholesky(int64_t order, E* a, MatrixSteps steps) {
  using V = decltype(real_part(*a));
  V failure = {};
  for (int64_t j = 0; j < order; ++j) {
    V root = {};
    for (int64_t i = j; i < order; ++i) {
      E value = a[steps.at(i, j)];
      for (int64_t k = 0; k < j; ++k) value = minus_product(value, a[steps.at(i, k)], conjugate(a[steps.at(j, k)]));
      if (i == j) {
        failure = real_part(value) > 0 ? failure : V{} + __builtin_nanf("");
        root = square_root(real_part(value));
        a[steps.at(j, j)] = E{root};
      } else {
        a[steps.at(i, j)] = quotient(value, root);
        a[steps.at(j, i)] = E{};
      }
    }
  }
  V* const parts = reinterpret_cast<V*>(a);
  constexpr int64_t kElementBytes = sizeof(E);
  for (int64_t i = 0; i < order * order * kElementBytes / sizeof(V); ++i) parts[i] = failure == 0 ? parts[i] : failure;
}

}  // namespace stretto
