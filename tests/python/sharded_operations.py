"""Operations under automatic sharding, against XLA and one device. `test_devices.py` runs these on eight devices."""

import random

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import NamedSharding, P, lax
from jax.sharding import Mesh

ROWS = np.array([3, 0, 15, 7, 7, 9, 1, 12])


def pool_gradient(a, b):
    return jax.grad(lambda a: lax.reduce_window(a, -jnp.inf, lax.max, (3, 3), (2, 2), "SAME").sum())(a)


def copy_rows(a, b):
    start = a.max().astype(int)
    return lax.dynamic_update_slice(a, lax.dynamic_slice(b, (start, 0), (4, 16)), (start - 4, 0))


def convolve(a, b):
    return lax.conv(a.reshape(2, 8, 16, 1), b[:4, :8, None, None].repeat(3, 2), (1, 1), "SAME")


# Of two matrices of 16 x 16.
FUNCTIONS = {
    "add": lambda a, b: a + b,
    "transpose": lambda a, b: (a.T, a.T * b),
    "dot": lambda a, b: a @ b,
    "two dots": lambda a, b: jnp.maximum(a @ b, 0) @ b.T,
    "gradient": jax.grad(lambda a, b: (jnp.abs(a @ b) * b).sum(), argnums=(0, 1)),
    "sums": lambda a, b: (a.sum(0), b.max(1), (a * b).sum()),
    "centre": lambda a, b: a - a.max(1, keepdims=True) + b.sum(0),
    "argmax": lambda a, b: (a.argmax(1), b.argmin(0)),
    "flatten": lambda a, b: (a.reshape(-1), b.reshape(4, 4, 16), a.reshape(2, 128), b.reshape(16, 2, 8)),
    "slices": lambda a, b: (a[4:12], b[:, ::2], a[1:], b[3], a[::-1]),
    "pad": lambda a, b: (jnp.pad(a, 4), jnp.pad(b, ((1, 2), (0, 0)))),
    "join": lambda a, b: (jnp.concatenate([a, b]), jnp.stack([a, b], 1), jnp.roll(a, 3, 1)),
    "tile": lambda a, b: (jnp.tile(a, (2, 1)), jnp.repeat(b, 2, 1), a[None] + b[:, None]),
    "masks": lambda a, b: (jnp.tril(a), jnp.tril(b), jnp.zeros_like(a), a + jnp.arange(16)),
    "take": lambda a, b: (a[ROWS], jnp.take_along_axis(a, jnp.abs(b).astype(int), 1)),
    "look up": lambda a, b: a[jnp.abs(b).astype(int)],
    "scatter": lambda a, b: (a.at[ROWS].add(b[:8]), b.at[:, 3].set(1.0), jnp.zeros(16).at[a.astype(int)].add(b)),
    "dynamic": copy_rows,
    "sort": lambda a, b: (jnp.sort(a, 0), jnp.argsort(b), lax.top_k(a, 2)),
    "cumulative": lambda a, b: (a.cumsum(0), lax.cummax(b, 1)),
    "fft": lambda a, b: (jnp.fft.fft(a), jnp.fft.rfft2(b)),
    "pool": lambda a, b: lax.reduce_window(a, 0.0, lax.add, (3, 3), (1, 1), "SAME"),
    "pool gradient": pool_gradient,
    "convolution": convolve,
    "scan": lambda a, b: lax.scan(lambda carry, row: (carry + row, carry * row), a[0], b),
    "loop": lambda a, b: lax.fori_loop(0, 3, lambda _, x: jnp.maximum(x, b) - x.max(0), a),
    "branches": lambda a, b: lax.cond(a.sum() > 0, lambda: a * 2, lambda: b - 1),
    "eigenvalues": lambda a, b: jnp.linalg.eigvalsh(a.reshape(16, 4, 4)),
    "random": lambda a, b: a + jax.random.uniform(jax.random.key(1), a.shape),
    "other generator": lambda a, b: a + jax.random.uniform(jax.random.key(1, impl="rbg"), a.shape),
}
SPECS = [P(), P("x"), P("y"), P(None, "x"), P(None, "y"), P("x", "y"), P("y", "x"), P(("x", "y")), P(None, ("y", "x"))]


def placed(platform, arrays, specs):
    mesh = Mesh(np.array(jax.devices(platform)).reshape(2, 4), ("x", "y"))
    return [jax.device_put(array, NamedSharding(mesh, spec)) for array, spec in zip(arrays, specs, strict=True)]


def layouts(shardings, results):
    """For each result, the part that each device has."""
    pairs = zip(jax.tree.leaves(shardings), jax.tree.leaves(results), strict=True)
    return [list(sharding.devices_indices_map(result.shape).values()) for sharding, result in pairs]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_results_are_those_of_one_device_and_lie_as_on_xla(name):
    function, choices = jax.jit(FUNCTIONS[name]), random.Random(name)
    # Small integers, whose sums are exact in any order.
    arrays = np.random.default_rng(0).integers(-9, 10, (2, 16, 16)).astype(np.float32)
    expected = function(*arrays)
    for _ in range(2):
        specs = choices.sample(SPECS, 2)
        actual = function(*placed("stretto", arrays, specs))
        jax.tree.map(np.testing.assert_array_equal, actual, expected)
        ours = jax.tree.map(lambda result: result.sharding, actual)
        theirs = function.lower(*placed("cpu", arrays, specs)).compile().output_shardings
        assert layouts(ours, actual) == layouts(theirs, actual), (specs, ours, theirs)


def test_random_bits_may_depend_on_the_sharding():
    def bits(spec, **options):
        sharding = placed("stretto", [np.zeros((8, 8))], [spec])[0].sharding
        generate = jax.jit(lambda key: jax.random.bits(key, (8, 8)), out_shardings=sharding, compiler_options=options)
        return np.asarray(generate(jax.random.key(5, impl="rbg")))

    unsafe = bits(P("x", "y"), xla_tpu_spmd_rng_bit_generator_unsafe=True)
    np.testing.assert_array_equal(bits(P("x", "y")), bits(P()))
    np.testing.assert_array_equal(bits(P("x", "y"), xla_tpu_spmd_rng_bit_generator_unsafe=True), unsafe)
    assert (unsafe != bits(P())).any()
    assert len(np.unique(unsafe)) == unsafe.size
