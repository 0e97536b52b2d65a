"""An operation's results by NumPy and SciPy, in f64 for floats, where they have the operation."""

import functools
import re

import numpy as np
import scipy.special
from steps import is_inexact, widened

FUNCTIONS = {
    **{name: getattr(np, name) for name in ["abs", "acos", "acosh", "asin", "asinh", "atanh", "atan2", "cbrt", "ceil"]},
    **{name: getattr(np, name) for name in ["copy", "cosh", "floor", "imag", "log", "real", "sign", "sinh", "sqrt"]},
    **{name: getattr(np, name) for name in ["tan", "tanh", "add", "subtract", "multiply", "maximum", "minimum"]},
    **{name: getattr(np, f"bitwise_{name}") for name in ["and", "or", "xor", "not"]},
    "cosine": np.cos,
    "sine": np.sin,
    "erf": scipy.special.erf,
    "exponential": np.exp,
    "exponential-minus-one": scipy.special.expm1,
    "log-plus-one": scipy.special.log1p,
    "logistic": lambda x: 1 / (1 + np.exp(-x)),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "is-finite": np.isfinite,
    "negate": np.negative,
    "round-nearest-even": np.rint,
    "clamp": lambda low, x, high: np.minimum(np.maximum(x, low), high),
    "select": np.where,
    "complex": lambda real, imag: np.stack([real, imag], -1).view(np.complex128)[..., 0],
}
# On integers, NumPy rounds or overflows in its own way.
FLOAT_FUNCTIONS = {"divide": np.divide, "remainder": np.fmod, "power": np.power}
COMPARISONS = {
    "EQ": np.equal,
    "NE": np.not_equal,
    "LT": np.less,
    "LE": np.less_equal,
    "GT": np.greater,
    "GE": np.greater_equal,
}


def broadcast(operation, x):
    shape = operation.types[0][1]
    return np.broadcast_to(np.expand_dims(x, tuple({*range(len(shape))} - {*operation.numbers("dimensions")})), shape)


def iota(operation):
    return np.indices(operation.types[0][1])[operation.numbers("iota_dimension")]


def compare(operation, x, y):
    return None if "type" in operation.attributes else COMPARISONS[operation.attributes["direction"]](x, y)


def convert(operation, x):
    dtype = operation.types[0][0]
    if is_inexact(x.dtype) and not is_inexact(dtype):
        return None  # NumPy leaves what is out of range undefined.
    return x if dtype.kind == "c" else x.real


def sliced(operation, x):
    return x[tuple(slice(*map(int, part.split(":"))) for part in re.findall(r"[\d:]+", operation.attributes["slice"]))]


def window_at(x, sizes, starts):
    starts = [
        min(max(int(start), 0), extent - size) for start, extent, size in zip(starts, x.shape, sizes, strict=True)
    ]
    return tuple(slice(start, start + size) for start, size in zip(starts, sizes, strict=True))


def dynamic_update_slice(_, x, update, *starts):
    x = x.copy()
    x[window_at(x, update.shape, starts)] = update
    return x


def dot(operation, x, y):
    left, right = list(range(x.ndim)), list(range(x.ndim, x.ndim + y.ndim))
    for kind in ("batch", "contracting"):
        for a, b in zip(operation.numbers(f"lhs_{kind}_dims"), operation.numbers(f"rhs_{kind}_dims"), strict=True):
            right[b] = a
    result = [*operation.numbers("lhs_batch_dims"), *sorted({*left} ^ {*right})]
    dtype = widened(np.zeros((), operation.types[0][0])).dtype
    return np.einsum(x.astype(dtype), left, y.astype(dtype), right, result)


def fft(operation, x):
    lengths = operation.numbers("fft_length")
    return getattr(np.fft, operation.attributes["fft_type"].lower() + "n")(x, lengths, range(-len(lengths), 0))


def cholesky(operation, x):
    try:
        return np.linalg.cholesky(x, upper="lower" not in operation.attributes) if np.isfinite(x).all() else None
    except np.linalg.LinAlgError:
        return None


def triangular_solve(operation, a, b):
    form = operation.attributes
    if not (np.isfinite(a).all() and np.isfinite(b).all()):
        return None
    a = np.tril(a) if "lower" in form else np.triu(a)
    a = np.where(np.eye(a.shape[-1], dtype=bool), 1, a) if "unit_diagonal" in form else a
    a = {"NO_TRANSPOSE": a, "TRANSPOSE": a.mT, "ADJOINT": a.mT.conj()}[form["transpose_a"]]
    try:
        return np.linalg.solve(a, b) if "left_side" in form else np.linalg.solve(a.mT, b.mT).mT
    except np.linalg.LinAlgError:
        return None


OPERATIONS = {
    "broadcast": broadcast,
    "cholesky": cholesky,
    "compare": compare,
    "concatenate": lambda operation, *parts: np.concatenate(parts, *operation.numbers("dimensions")),
    "convert": convert,
    "dot": dot,
    "dynamic-slice": lambda operation, x, *starts: x[window_at(x, operation.types[0][1], starts)],
    "dynamic-update-slice": dynamic_update_slice,
    "fft": fft,
    "iota": iota,
    "reshape": lambda operation, x: x.reshape(operation.types[0][1]),
    "reverse": lambda operation, x: np.flip(x, operation.numbers("dimensions")),
    "slice": sliced,
    "transpose": lambda operation, x: x.transpose(operation.numbers("dimensions")),
    "triangular-solve": triangular_solve,
}


def reduce(combiner, operation, x, init):
    return combiner.reduce(x, operation.numbers("dimensions"), x.dtype, initial=init[()])


def cumulative(combiner, operation, x):
    (axis,) = operation.numbers("dimensions")
    flip = functools.partial(np.flip, axis=axis if "reverse" in operation.attributes else ())
    return flip(combiner.accumulate(flip(x), axis, x.dtype))


def results_of(step):
    operands = [widened(operand) for operand in step.operands]
    with np.errstate(all="ignore"):
        if step.opcode in FUNCTIONS or (step.opcode in FLOAT_FUNCTIONS and is_inexact(operands[0].dtype)):
            result = (FUNCTIONS | FLOAT_FUNCTIONS)[step.opcode](*operands)
        elif step.opcode in OPERATIONS:
            result = OPERATIONS[step.opcode](step.operation, *operands)
        elif step.opcode in ("reduce", "cumulative") and len(step.inside) == 1:
            function = reduce if step.opcode == "reduce" else cumulative
            result = function(FUNCTIONS[step.inside[0].opcode], step.operation, *operands)
        else:
            result = None
        return None if result is None else [np.asarray(result).astype(step.results[0].dtype)]
