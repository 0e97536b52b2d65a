"""Counts a program's arithmetic and its compulsory bytes, from the jaxpr, so that no back end marks its own work.

A multiply-add is two operations, and moving data is none. A `scan`, which includes a `fori_loop` with fixed bounds,
counts by its trips. A `while_loop` counts once, and the result says so.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.extend.core as core
import numpy as np

_SIMPLE = (
    "abs add add_any and ceil clamp convert_element_type div eq floor ge gt integer_pow is_finite le lt max min mul ne "
    "neg not or rem round rsqrt select_n shift_left shift_right_arithmetic shift_right_logical sign sqrt square sub xor"
)
_POLYNOMIALS = "acos asin atan atan2 cos erf erf_inv erfc exp exp2 expm1 lgamma log log1p logistic pow sin tan tanh"
_HASHES = "random_bits random_fold_in random_split threefry2x32"

# For each element of the result: a polynomial is about ten multiply-adds, and Threefry is twenty rounds of four steps.
_OPERATIONS_PER_RESULT = {
    name: cost for names, cost in ((_SIMPLE, 1), (_POLYNOMIALS, 20), (_HASHES, 80)) for name in names.split()
}


@dataclass
class Work:
    operations: float = 0  # On 32 bits. One on 64 bits counts twice, as a vector holds half as many.
    compulsory_bytes: int = 0  # Each argument read once, and each result written once.
    has_unknown_trips: bool = False


def _convolution_operations(equation: Any) -> float:
    kernel, parameters = equation.invars[1].aval, equation.params
    terms = kernel.size / kernel.shape[parameters["dimension_numbers"].rhs_spec[0]]
    return float(2 * equation.outvars[0].aval.size * terms / math.prod(parameters["lhs_dilation"]))


def _operations(equation: Any) -> float:
    name, parameters = equation.primitive.name, equation.params
    operands, result = [variable.aval for variable in equation.invars], equation.outvars[0].aval
    count = 0.0
    if name in _OPERATIONS_PER_RESULT:
        count = _OPERATIONS_PER_RESULT[name] * result.size
    elif name == "dot_general":
        count = 2 * result.size * math.prod(operands[0].shape[d] for d in parameters["dimension_numbers"][0][0])
    elif name == "conv_general_dilated":
        count = _convolution_operations(equation)
    elif name == "fft":
        count = 5 * min(operands[0].size, result.size) * math.log2(math.prod(parameters["fft_lengths"]))
    elif name in ("cholesky", "lu"):
        count = result.size * result.shape[-1] * (2 if name == "lu" else 1) / 3
    elif name == "triangular_solve":
        count = result.size * operands[0].shape[-1]
    elif name == "sort":
        count = result.size * math.log2(result.shape[parameters["dimension"]] or 1)
    elif name.startswith(("reduce_window", "select_and_scatter")):
        count = min(operands[0].size, result.size) * math.prod(parameters["window_dimensions"])
    elif name.startswith(("reduce", "arg", "cum", "top_k")):
        count = operands[0].size
    elif name.startswith("scatter-"):
        count = operands[-1].size
    return count * (2 if count and result.dtype in (np.float64, np.complex128) else 1)


def _live_equations(jaxpr: Any) -> list[Any]:
    """Differentiation leaves equations whose results nothing reads."""
    needed, live = set(map(id, jaxpr.outvars)), []
    for equation in reversed(jaxpr.eqns):
        if needed.intersection(map(id, equation.outvars)):
            needed.update(map(id, equation.invars))
            live.append(equation)
    return live


def _jaxpr_operations(jaxpr: Any, work: Work) -> float:
    total = 0.0
    for equation in _live_equations(jaxpr):
        name, parameters = equation.primitive.name, equation.params
        if name == "custom_linear_solve":
            bodies = [parameters["jaxprs"].solve.jaxpr]  # The others serve its derivatives.
        else:
            bodies = list(core.jaxprs_in_params(parameters))
        counts = [_jaxpr_operations(body, work) for body in bodies]
        trips = parameters["length"] if name == "scan" else 1
        total += _operations(equation) + (min(counts) if name == "cond" else trips * sum(counts))
        work.has_unknown_trips |= name == "while"
    return total


def count(program: Callable[..., Any], arguments: tuple[Any, ...]) -> Work:
    traced = jax.make_jaxpr(program)(*arguments)
    work = Work(compulsory_bytes=sum(a.size * a.dtype.itemsize for a in (*traced.in_avals, *traced.out_avals)))
    work.operations = _jaxpr_operations(traced.jaxpr, work)
    return work
