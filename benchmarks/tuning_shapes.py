"""Single kernels of awkward shapes, as cases for `tuning.py`."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

Case = tuple[Callable[..., Any], tuple[Any, ...]]


def normal(*shape: int) -> Any:
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


def case_column_sums() -> Case:
    return lambda x: (x * x).sum(0), (normal(16384, 64),)


def case_thin_gemm() -> Case:
    return jnp.matmul, (normal(20, 1500), normal(1500, 900))


def case_long_gemm() -> Case:
    return lambda x, y: x.T @ y, (normal(20000, 50), normal(20000, 70))


def case_batch_of_small_gemms() -> Case:
    return jnp.matmul, (normal(500, 23, 40), normal(500, 40, 23))


def case_pointwise_convolution() -> Case:
    return lambda x, k: lax.conv(x, k, (2, 2), "SAME"), (normal(8, 48, 30, 30), normal(96, 48, 1, 1))


def case_convolution_weight_gradient() -> Case:
    def gradient(x: Any, cotangent: Any) -> Any:
        return lax.conv_general_dilated(x, cotangent, (1, 1), [(1, 1)] * 2, dimension_numbers=("CHWN", "IHWO", "HWNC"))

    return gradient, (normal(16, 16, 16, 64), normal(16, 16, 16, 64))


def case_transposed_add() -> Case:
    return lambda x, y: x + y.T, (normal(1000, 1000), normal(1000, 1000))
