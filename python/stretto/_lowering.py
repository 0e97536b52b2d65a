"""Chooses each primitive's lowering rule. Stretto takes the CPU's, so that libraries which name `cpu` work unchanged,
except where JAX's default suits it better."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import mlir

from stretto import PLATFORM, _jax_private

Rule = Callable[..., Any]

# The CPU's rules for these work round XLA:CPU's gaps, or call code that is outside the promise of equal bits.
_DEFAULT_IS_BETTER = frozenset(
    {
        "bcsr_dot_general",
        "cholesky",
        "conv_general_dilated",
        "digamma",
        "dot_general",
        "lgamma",
        "random_gamma_grad",
        "select_and_scatter_add",
        "threefry2x32",
        "triangular_solve",
    }
)

# LAPACK serves matrices with more rows or columns than this. The size alone decides, so that a matrix gets the same
# bits in any batch.
_LARGEST_WITHOUT_LAPACK = {"lu": 16, "geqrf": 16, "householder_product": 16, "ormqr": 16}
_LAPACK_TYPES = frozenset(map(np.dtype, ("float32", "float64", "complex64", "complex128")))


def _by_size(largest: int, lapack: Rule, default: Rule, context: Any, *operands: Any, **parameters: Any) -> Any:
    matrix = context.avals_in[0]
    is_small = all(isinstance(size, int) and size <= largest for size in matrix.shape[-2:])
    if is_small or matrix.dtype not in _LAPACK_TYPES:
        return _jax_private.lower_unsharded(default, context, *operands, **parameters)
    return lapack(context, *operands, **parameters)


def _as_the_cpu(key: str, default: Rule, context: Any, *operands: Any, **parameters: Any) -> Any:
    """Gives Stretto the CPU's branch of `lax.platform_dependent`, unless it has one of its own."""
    branches = parameters.get(key)
    if branches is not None and not any(PLATFORM in (names or ()) for names in branches):
        parameters[key] = tuple((*names, PLATFORM) if "cpu" in (names or ()) else names for names in branches)
    return default(context, *operands, **parameters)


def _call_exported(default: Rule, context: Any, *operands: Any, exported: Any) -> Any:
    """Runs what was exported for the CPU, unless it was exported for Stretto too."""
    if PLATFORM not in exported.platforms:
        names = tuple(PLATFORM if name == "cpu" else name for name in exported.platforms)
        exported = dataclasses.replace(exported, platforms=names)
    return default(context, *operands, exported=exported)


def _multiply_add(a: Any, b: Any, c: Any) -> Any:
    return a * b + c


def _fma(*operands: Any) -> Any:
    """A dot is a chain of fused multiply-adds, so one of two terms rounds once. It starts at +0, and so loses -0."""
    dtype = operands[0].dtype
    a, b, c = (x.astype(np.float32) if dtype.itemsize < 4 else x for x in jnp.broadcast_arrays(*operands))
    fused = jnp.vecdot(jnp.stack([c, a], axis=-1), jnp.stack([jnp.ones_like(b), b], axis=-1))
    return lax.select(c == 0, _multiply_add(a, b, c), fused).astype(dtype)


def _exp2(x: Any) -> Any:
    return lax.pow(lax.full_like(x, 2), x)


def _log2(x: Any) -> Any:
    fraction, exponent = jnp.frexp(x.astype(np.float32) if x.dtype.itemsize < 4 else x)
    is_low = fraction < 0.5**0.5
    whole = lax.select(is_low, exponent - 1, exponent).astype(fraction.dtype)
    return (whole + lax.log(lax.select(is_low, 2 * fraction, fraction)) * math.log2(math.e)).astype(x.dtype)


# The version of StableHLO that Stretto reads lacks these. jaxlib refuses to write the first two in it, and writes the
# others in forms that are inexact at powers of two.
_NEWER_OPERATIONS: dict[str, Callable[..., Any]] = {
    "fma": _fma,
    "fmuladd": _multiply_add,
    "exp2": _exp2,
    "log2": _log2,
}


def _if_real(function: Callable[..., Any], default: Rule, context: Any, *operands: Any, **parameters: Any) -> Any:
    if jnp.issubdtype(context.avals_out[0].dtype, np.complexfloating):
        return default(context, *operands, **parameters)
    return mlir.lower_fun(function, multiple_results=False)(context, *operands)


# jaxlib expands these only for floats of 16 bits or more.
_NEED_WIDE_FLOATS = frozenset({"bessel_i1e", "erf", "erfc"})


def _widened(primitive: str, default: Rule, context: Any, operand: Any, **parameters: Any) -> Any:
    dtype = context.avals_out[0].dtype
    if dtype.itemsize > 1:
        return default(context, operand, **parameters)
    function = getattr(lax, primitive)
    return mlir.lower_fun(lambda x: function(x.astype(np.float32)).astype(dtype), multiple_results=False)(
        context, operand
    )


def choose_rule(primitive: str, cpu: Rule | None, default: Rule | None) -> Rule | None:
    """The rule for a primitive that has none registered for Stretto. None stands for the default."""
    if default is None:
        return cpu
    if primitive == "platform_index":
        return functools.partial(_as_the_cpu, "platforms", default)
    if primitive == "cond":
        return functools.partial(_as_the_cpu, "branches_platforms", default)
    if primitive == "call_exported":
        return functools.partial(_call_exported, default)
    if primitive in _NEWER_OPERATIONS:
        return functools.partial(_if_real, _NEWER_OPERATIONS[primitive], default)
    if primitive in _NEED_WIDE_FLOATS:
        return functools.partial(_widened, primitive, cpu or default)
    if cpu is not None and primitive in _LARGEST_WITHOUT_LAPACK:
        return functools.partial(_by_size, _LARGEST_WITHOUT_LAPACK[primitive], cpu, default)
    return None if primitive in _DEFAULT_IS_BETTER else cpu
