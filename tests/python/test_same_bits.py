"""The promise: threads, instruction sets, `jit` and the rest of the batch change no bit of a result."""

import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

ROWS = 37


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def attention(x, w):
    scores = jnp.einsum("bqd,bkd->bqk", x @ w, x)
    return jnp.einsum("bqk,bkd->bqd", jax.nn.softmax(scores * 0.01), x)


def normalised_layer(x, w):
    return jax.nn.standardize(jax.nn.gelu(x @ w))


def input_gradient(x, w):
    return jax.grad(lambda x: jnp.sum(jnp.tanh(x @ w * 0.1) ** 2))(x)


def convolution(x, w):
    return lax.conv(x, w, (1, 1), "SAME").sum((2, 3))


def recurrence(x, w):
    return lax.fori_loop(0, 5, lambda _, state: jnp.sin(state @ w) * 0.3 + x, x)


def long_sums(x, w):
    return jnp.cumsum(x * w + 1, axis=1) / jnp.exp(x).sum(axis=1, keepdims=True)


# Each row of a result depends on that row of the first argument alone. Most are large enough for threads.
PROGRAMS = {
    attention: (normal(ROWS, 33, 40), normal(40, 40)),
    normalised_layer: (normal(ROWS, 777), normal(777, 301)),
    input_gradient: (normal(ROWS, 300), normal(300, 515)),
    convolution: (normal(ROWS, 30, 13, 11), normal(19, 30, 3, 3)),
    recurrence: (normal(ROWS, 7), normal(7, 7)),
    long_sums: (normal(ROWS, 9001), normal(9001)),
}


def bits(array):
    assert np.isfinite(array).all()
    return np.asarray(array).view(np.uint32)


@pytest.fixture(params=PROGRAMS, scope="module")
def case(request):
    program, arguments = request.param, PROGRAMS[request.param]
    return program, arguments, bits(jax.jit(program)(*arguments))


@pytest.mark.parametrize(
    "flags", [{"stretto_threads": 1}, {"stretto_threads": 7}, {"stretto_max_isa": "avx2"}], ids=str
)
def test_flags(case, flags):
    program, arguments, expected = case
    np.testing.assert_array_equal(bits(jax.jit(program, compiler_options=flags)(*arguments)), expected)


def test_one_operation_at_a_time(case):
    program, arguments, expected = case
    with jax.disable_jit():
        np.testing.assert_array_equal(bits(program(*map(jnp.asarray, arguments))), expected)


@pytest.mark.parametrize("rows", [slice(5, 6), slice(30, 34)], ids=["one row", "four rows"])
def test_smaller_batch(case, rows):
    program, (x, w), expected = case
    np.testing.assert_array_equal(bits(jax.jit(program)(x[rows], w)), expected[rows])


def test_the_interpreter_agrees_with_xla_and_numpy():
    root = Path(__file__).parents[2]
    if not (root / "build/tests/random/random_programs").exists():
        pytest.skip("random_programs is not built")
    command = [sys.executable, root / "tests/cross_check/check.py", "--first=13", "--count=9"]
    child = subprocess.run(command, capture_output=True, text=True)
    assert child.returncode == 0, child.stdout + child.stderr
    assert "XLA, operations, equal" in child.stdout and "NumPy, operations, equal" in child.stdout
