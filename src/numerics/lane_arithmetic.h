// The arithmetic of FFTs and triangular solves. `V` is a float or a vector of them, so that the interpreter and the
// vector kernels share one definition. All is inlined, as the kernels require.
#pragma once

#include <type_traits>

#include "base/inlining.h"

namespace stretto {

template <typename V>
struct Complex {
  V re, im;
};

template <typename V>
STRETTO_INLINE Complex<V> operator+(Complex<V> a, Complex<V> b) {
  return {a.re + b.re, a.im + b.im};
}

template <typename V>
STRETTO_INLINE Complex<V> operator-(Complex<V> a, Complex<V> b) {
  return {a.re - b.re, a.im - b.im};
}

// `W` is `V` or its element type.
template <typename V, typename W>
STRETTO_INLINE Complex<V> operator*(Complex<V> a, Complex<W> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

template <typename V, typename W>
STRETTO_INLINE Complex<V> scaled(Complex<V> a, W factor) {
  return {a.re * factor, a.im * factor};
}

template <typename V>
STRETTO_INLINE Complex<V> times_minus_i(Complex<V> a) {
  return {a.im, -a.re};
}

template <typename V>
STRETTO_INLINE Complex<V> swapped(Complex<V> a) {
  return {a.im, a.re};
}

// The rest take real numbers too.

template <typename V>
STRETTO_INLINE V conjugate(V a) {
  return a;
}

template <typename V>
STRETTO_INLINE Complex<V> conjugate(Complex<V> a) {
  return {a.re, -a.im};
}

template <typename V>
STRETTO_INLINE V real_part(V a) {
  return a;
}

template <typename V>
STRETTO_INLINE V real_part(Complex<V> a) {
  return a.re;
}

// total - a * b, rounded once.
template <typename V>
STRETTO_INLINE V minus_product(V total, V a, V b) {
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_fmaf(-a, b, total);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_fma(-a, b, total);
  } else {
#if __has_builtin(__builtin_elementwise_fma)
    return __builtin_elementwise_fma(-a, b, total);
#else
    V result = {};
    STRETTO_UNROLL for (unsigned i = 0; i < sizeof(V) / sizeof(a[0]); ++i) result[i] =
        minus_product(total[i], a[i], b[i]);
    return result;
#endif
  }
}

template <typename V>
STRETTO_INLINE Complex<V> minus_product(Complex<V> total, Complex<V> a, Complex<V> b) {
  return {minus_product(minus_product(total.re, a.re, b.re), -a.im, b.im),
          minus_product(minus_product(total.im, a.re, b.im), a.im, b.re)};
}

template <typename V>
STRETTO_INLINE V quotient(V a, V b) {
  return a / b;
}

template <typename V>
STRETTO_INLINE Complex<V> quotient(Complex<V> a, V b) {
  return {a.re / b, a.im / b};
}

// Smith's method, which squares nothing and so seldom overflows.
template <typename V>
STRETTO_INLINE Complex<V> quotient(Complex<V> a, Complex<V> b) {
  const auto is_steep = (b.re < 0 ? -b.re : b.re) < (b.im < 0 ? -b.im : b.im);
  a = {is_steep ? a.im : a.re, is_steep ? -a.re : a.im};
  b = {is_steep ? b.im : b.re, is_steep ? -b.re : b.im};
  const V slope = b.im / b.re;
  return quotient(Complex<V>{a.re + a.im * slope, a.im - a.re * slope}, b.re + b.im * slope);
}

template <typename V>
STRETTO_INLINE V square_root(V a) {
  if constexpr (std::is_same_v<V, float>) {
    return __builtin_sqrtf(a);
  } else if constexpr (std::is_same_v<V, double>) {
    return __builtin_sqrt(a);
  } else {
    STRETTO_UNROLL for (unsigned i = 0; i < sizeof(V) / sizeof(a[0]); ++i) a[i] = square_root(+a[i]);
    return a;
  }
}

}  // namespace stretto
