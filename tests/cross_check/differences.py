"""How near another implementation's results must be to the interpreter's, and the known reasons why some are not."""

import ml_dtypes
import numpy as np
from by_numpy import FUNCTIONS
from steps import is_inexact, read_operations, widened

MATH = {
    *("acos", "acosh", "asin", "asinh", "atan2", "atanh", "cbrt", "cosh", "cosine", "erf", "exponential", "log"),
    *("exponential-minus-one", "log-plus-one", "logistic", "power", "rsqrt", "sine", "sinh", "tan", "tanh"),
}
COMPLEX_MATH = MATH | {"abs", "divide", "multiply", "sign", "sqrt"}
FOLDS = {"reduce", "reduce-window", "select-and-scatter"}
SUMS = FOLDS | {"cumulative", "dot", "convolution", "scatter"}
ROUTINES = {"fft", "cholesky", "triangular-solve"}
COMPOUND = {"while", "conditional", "program"}


def largest(array):
    return np.abs(array[np.isfinite(array)]).max(initial=0)


def tolerance(step, expected):
    """For each element. Operations that are not named here must be exact."""
    size, info = np.abs(widened(expected)), ml_dtypes.finfo(expected.dtype)
    epsilon, carried = float(info.eps), min(float(info.eps), 2.0**-23)
    last_place = epsilon * np.maximum(size, float(info.smallest_normal))
    if step.opcode in SUMS | ROUTINES | COMPOUND:
        terms = max((operand.size for operand in step.operands), default=1)
        operands = [largest(widened(operand)) for operand in step.operands if is_inexact(operand.dtype)]
        scale = max(largest(size), np.prod(operands) if step.opcode in ("dot", "convolution") else max([0, *operands]))
        return last_place + carried * (8 + terms**0.5) * scale
    if step.opcode in COMPLEX_MATH and step.operands[0].dtype.kind == "c":
        return 32 * last_place
    return last_place * max(1, 8 * carried / epsilon) if step.opcode in MATH else 0


def wrong_elements(step, expected, given, exactly=False):
    """Any NaN stands for any other."""
    a, b = widened(expected), widened(given)
    wrong = (a != b) & ((a == a) | (b == b))
    if exactly or not is_inexact(expected.dtype):
        return wrong
    return wrong & ~(np.isfinite(a) & (np.abs(a - b) <= tolerance(step, expected)))


def is_subnormal(array):
    if not is_inexact(array.dtype):
        return np.zeros(array.shape, bool)
    parts = np.abs([widened(array).real, widened(array).imag])
    return ((parts > 0) & (parts < min(float(ml_dtypes.finfo(array.dtype).smallest_normal), 2.0**-126))).any(0)


def among(step, test, wrong):
    """Where `test` holds of an operand or a result: element by element, if the operation works so."""
    found = [test(array) for array in step.operands + step.results]
    if step.opcode not in SUMS | ROUTINES | {"sort"} and all(each.shape == wrong.shape for each in found):
        return np.any(found, axis=0)
    return any(each.any() for each in found)


# Each reason says which of the wrong elements it may explain. docs/numerics.md describes them.


def flushed_subnormals(step, wrong):
    return among(step, is_subnormal, wrong)


def narrow_intermediates(step, _):
    is_narrow = any(is_inexact(result.dtype) and result.itemsize < 4 for result in step.results)
    return is_narrow and step.opcode in SUMS | {"logistic"}


def combiner_that_is_not_associative(step, _):
    """The generator scales the running value in these, or swaps two of them."""
    is_pair = len(step.results) == 2 and not any(each.opcode == "compare" for each in step.inside)
    return step.opcode in FOLDS and (is_pair or any(each.opcode == "constant" for each in step.inside))


def initial_value_that_is_no_identity(step, _):
    if step.opcode not in FOLDS or len(step.results) > 1:
        return False
    combine, terms = FUNCTIONS[step.inside[-1].opcode], widened(step.operands[0])
    return not np.array_equal(combine(widened(step.operands[-1]), terms), terms, equal_nan=True)


def imaginary_diagonal(step, _):
    return step.opcode == "cholesky" and np.diagonal(step.operands[0], 0, -2, -1).imag.any()


def rank_of_an_unsigned_nan(step, wrong):
    is_ranked = step.opcode in ("sort", "topk") or "TOTALORDER" in step.text
    return is_ranked and among(step, lambda array: (array != array) & ("fnuz" in array.dtype.name), wrong)


def earlier_difference(step, _):
    return step.opcode in COMPOUND and step.follows_a_difference


def merged_scatter_operands(step, _):
    """The scatter alone, whose operands XLA cannot merge, is still compared."""
    return step.opcode == "program" and any(
        each.opcode == "scatter" and len(set(each.types)) < len(each.types) for each in read_operations(step.text)
    )


def overflow_along_the_way(step, wrong):
    return step.opcode in SUMS and among(
        step, lambda array: np.isfinite(array) & (np.abs(widened(array)) > 1e38), wrong
    )


REASONS = {
    "NumPy": [overflow_along_the_way],
    "XLA": [
        earlier_difference,
        combiner_that_is_not_associative,
        initial_value_that_is_no_identity,
        narrow_intermediates,
        imaginary_diagonal,
        rank_of_an_unsigned_nan,
        flushed_subnormals,
        overflow_along_the_way,
        merged_scatter_operands,
    ],
}


def report(step, source, ours, theirs, wrong):
    at = tuple(np.argwhere(wrong)[0])
    operands = [str(operand[at]) for operand in step.operands if operand.shape == wrong.shape]
    print(f"{step.name}: {step.opcode} on {ours.dtype} differs in {wrong.sum()} of {wrong.size} places.", end=" ")
    print(f"The interpreter gives {ours[at]} and {source} {theirs[at]}, from {operands}")


def verdict(step, source, results):
    """'no answer', 'equal', 'within tolerance', the name of a reason, or 'UNEXPLAINED'."""
    if results is None:
        return "no answer"
    pairs = list(zip(step.results, results, strict=True))
    assert all((ours.dtype, ours.shape) == (theirs.dtype, theirs.shape) for ours, theirs in pairs), step.name
    if not any(wrong_elements(step, *pair, exactly=True).any() for pair in pairs):
        return "equal"
    found = "within tolerance"
    for pair in pairs:
        wrong = wrong_elements(step, *pair)
        for reason in REASONS[source]:
            if wrong.any() and (explained := wrong & reason(step, wrong)).any():
                wrong, found = wrong & ~explained, reason.__name__.replace("_", " ")
        if wrong.any():
            report(step, source, *pair, wrong)
            return "UNEXPLAINED"
    return found


def verdicts(steps, source, results_of):
    """For the steps of one program, in their order."""
    has_differed = False
    for step in steps:
        step.follows_a_difference = has_differed
        found = verdict(step, source, results_of(step))
        has_differed |= found not in ("equal", "no answer")
        yield source, "programs" if step.opcode == "program" else "operations", found
