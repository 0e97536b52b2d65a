"""Fits the polynomials of the math functions. Needs mpmath and NumPy.

    python tools/fit_coefficients.py | clang-format-19 > src/numerics/math_coefficients.h

New coefficients change results, so raise the version in src/numerics/version.h with them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import mpmath as mp
import numpy as np

mp.mp.dps = 90
Function = Callable[[Any], Any]
POINTS = 240
DIGITS = (24, 53)


@dataclass
class Fit:
    """A polynomial P that makes the largest of weight * (P - target) small. Pairs are for f32 and f64."""

    name: str
    meaning: str
    target: Function
    weight: Function
    low: float
    highs: tuple[float, float]
    terms: tuple[int, int]


def odd_tail(function: Function) -> Function:
    """The P in function(x) = x + x^3 P(x^2)."""
    return lambda z: (function(mp.sqrt(z)) / mp.sqrt(z) - 1) / z


def exp_tail(r: Any) -> Any:
    return (mp.expm1(r) - r) / r**2


def erfc_root(u: Any) -> Any:
    return mp.root(mp.erfc(1 + u), 4)


def erfc_root_weight(u: Any) -> Any:
    """The slope of the fourth power, raised at the far end so that erf reaches exactly 1 there."""
    return 4 * (erfc_root(u) + 1e-4) ** 3


# fmt: off
FITS = [
    Fit("kExp", "e^r = 1 + r + r^2 P(r)", exp_tail, lambda r: r**2 / mp.exp(r), -0.3467, (0.3467, 0.3467), (5, 10)),
    Fit("kPreciseExp", "The same, more closely", exp_tail, abs, -0.3467, (0.3467, 0.3467), (6, 11)),
    Fit("kCoth", "r coth(r) = 1 + r^2 P(r^2)", odd_tail(lambda r: r**2 * mp.coth(r)), abs, 0, (0.0301, 0.0301), (2, 5)),
    Fit("kLog", "log(1 + f) = f + f^2 P(f)", lambda f: (mp.log1p(f) - f) / f**2, abs, -0.2929, (0.4143, 0), (8, 0)),
    Fit("kAtanh", "2 atanh(s) = 2 s + s^3 P(s^2)", lambda z: 2 * odd_tail(mp.atanh)(z), lambda z: z / 2,
        0, (0, 0.02944), (0, 7)),
    Fit("kPreciseAtanh", "atanh(s) = s + s^3 / 3 + s^5 P(s^2)", lambda z: (odd_tail(mp.atanh)(z) - mp.mpf(1) / 3) / z,
        lambda z: z**2, 0, (0.02944, 0.02944), (3, 7)),
    Fit("kSin", "sin(r) = r + r^3 P(r^2)", odd_tail(mp.sin), abs, 0, (0.66, 0.617), (3, 6)),
    Fit("kCos", "cos(r) = 1 + r^2 P(r^2)", odd_tail(lambda r: r * mp.cos(r)), abs, 0, (0.66, 0.617), (4, 7)),
    Fit("kTan", "tan(r) = r + r^3 P(r^2)", odd_tail(mp.tan), abs, 0, (0.66, 0.617), (7, 14)),
    Fit("kAtan", "atan(q) = q + q^3 P(q^2)", odd_tail(mp.atan), abs, 0, (1, 1), (9, 20)),
    Fit("kAsin", "asin(s) = s + s^3 P(s^2)", odd_tail(mp.asin), abs, 0, (0.25, 0.25), (5, 12)),
    Fit("kErf", "erf(x) = x + x P(x^2)", lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1, lambda z: 1,
        0, (1, 1), (7, 12)),
    Fit("kErfc", "erfc(1 + u) = P(u)^4", erfc_root, erfc_root_weight, 0, (3, 5), (9, 21)),
]
# fmt: on


def orthonormalise(columns: list[Any]) -> tuple[list[Any], list[Any]]:
    """Gram-Schmidt. Also gives the length that each column had left."""
    basis: list[Any] = []
    lengths = []
    for column in columns:
        for earlier in basis:
            column = column - earlier * mp.fdot(earlier, column)
        lengths.append(mp.norm(column))
        basis.append(column / lengths[-1])
    return basis, lengths


def minimax(basis: list[Any], values: Any) -> list[Any]:
    """Least squares in full precision, then Lawson's reweighting, in doubles, on what that leaves."""
    projections = [mp.fdot(column, values) for column in basis]
    rest = np.array(values - sum(column * p for column, p in zip(basis, projections, strict=True)), dtype=float)
    matrix = np.array(basis, dtype=float).T
    weights = np.ones(POINTS)
    for _ in range(200):
        root = np.sqrt(weights)
        step = np.linalg.lstsq(matrix * root[:, None], rest * root)[0]
        weights *= np.abs(rest - matrix @ step)
        weights = weights / weights.sum() + 1e-12
    return [p + s for p, s in zip(projections, step, strict=True)]


def solve(fit: Fit, precision: int) -> tuple[list[float], float]:
    """The coefficients from the lowest up, and the error. Each is rounded before the rest are fitted again."""
    width = fit.highs[precision] - fit.low
    points = [fit.low + width * (1 - mp.cospi((i + mp.mpf(0.5)) / POINTS)) / 2 for i in range(POINTS)]
    weights = np.array([fit.weight(x) for x in points])
    values = weights * np.array([fit.target(x) for x in points])
    columns = [weights * np.array(points) ** power for power in reversed(range(fit.terms[precision]))]
    basis, lengths = orthonormalise(columns)
    coefficients = []
    while basis:
        exact = minimax(basis, values)[-1] / lengths.pop()
        with mp.workprec(DIGITS[precision]):
            coefficients.append(float(+exact))
        values = values - columns.pop() * coefficients[-1]
        basis.pop()
    return coefficients, float(max(abs(values)))


def main() -> None:
    print("// Written by tools/fit_coefficients.py. Errors are those of the fit alone, in units of 2^-24 and 2^-53.")
    print('#pragma once\n\n#include "numerics/math_support.h"\n\nnamespace stretto::math {\n')
    for fit in FITS:
        solved = [solve(fit, precision) if fit.terms[precision] else ([], 0) for precision in (0, 1)]
        errors = " and ".join(f"{e * 2**digits:.2g}" for (_, e), digits in zip(solved, DIGITS, strict=True) if e)
        single = ", ".join(f"{np.float32(c)!s}F" for c in solved[0][0])
        double = ", ".join(map(repr, solved[1][0]))
        print(f"// {fit.meaning}, within {errors}.")
        print(f"constexpr Polynomial {fit.name} = {{{{{single}}}, {{{double}}}}};\n")
    words = two_over_pi_words(38)
    print("// The bits of 2 / pi in words of 32, from 64 places before the point.")
    print(f"constexpr uint64_t kTwoOverPi[] = {{0, 0, {', '.join(f'{word:#010x}' for word in words)}}};\n")
    print("}  // namespace stretto::math")


def two_over_pi_words(count: int) -> list[int]:
    with mp.workprec(32 * count + 64):
        bits = int(mp.ldexp(2 / mp.pi, 32 * count))
    return [bits >> (32 * place) & 0xFFFFFFFF for place in reversed(range(count))]


if __name__ == "__main__":
    main()
