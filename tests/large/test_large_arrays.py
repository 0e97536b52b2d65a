"""Arrays of more than 2^31 elements. `./dev test-large` runs these, which need about 11 GB of memory."""

import gc
import os
import sys
from pathlib import Path

os.environ |= {"JAX_PLATFORMS": "stretto,cpu", "JAX_NUM_CPU_DEVICES": "2", "JAX_ENABLE_X64": "1"}
os.environ["STRETTO_FLAGS"] = "--stretto_memory_limit_bytes=9000000000"  # No program may widen a whole array.
sys.path.append(str(Path(__file__).parents[1] / "python"))

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from test_distributed import run_job

ROWS, COLUMNS = 46_360, 46_351
SIZE = ROWS * COLUMNS
assert SIZE > 2**31 + 1_000_000
# Row i of the matrix is row i % PERIOD of this, so that NumPy can give each expected result from a small array. The
# period is odd, so an offset that wraps round finds other values.
PERIOD = 61
BLOCK = np.random.default_rng(0).integers(-100, 100, (PERIOD, COLUMNS), np.int8)
REPEATS = ROWS // PERIOD
POSITIONS = np.array([0, 2**31 - 1, 2**31, 2**31 + 1, 2**31 + 999_999, SIZE - 1])
VALUES = BLOCK.ravel()[POSITIONS % BLOCK.size]


def assert_repeats(array, block):
    """With no temporary of the array's size."""
    for part in np.asarray(array).reshape(REPEATS, *block.shape):
        assert np.array_equal(part, block)


@pytest.fixture(scope="module")
def matrix():
    """In NumPy's memory, aligned so that the device shares it."""
    memory = np.empty(SIZE + 64, np.int8)
    aligned = memory[-memory.ctypes.data % 64 :][:SIZE]
    aligned.reshape(REPEATS, *BLOCK.shape)[:] = BLOCK
    return aligned.reshape(ROWS, COLUMNS)


@pytest.fixture(autouse=True)
def free_memory():
    yield
    gc.collect()


def test_element_wise(matrix):
    assert_repeats(jax.jit(lambda x: jnp.abs(x) * 3 + (x >> 1))(matrix.ravel()), np.abs(BLOCK) * 3 + (BLOCK >> 1))
    assert_repeats(jax.jit(lambda x, row: x - row)(matrix, BLOCK[0]), BLOCK - BLOCK[0])


def test_data_movement(matrix):
    assert_repeats(jax.jit(lambda x: x[::-1])(matrix.ravel()), BLOCK[::-1, ::-1])
    transposed = np.asarray(jax.jit(jnp.transpose)(matrix))
    assert np.array_equal(transposed[:, -PERIOD:], BLOCK.T) and np.array_equal(transposed[-1], matrix[:, -1])


def test_iota():
    counts = jax.jit(lambda: (lax.iota(np.int64, SIZE) >> 25).astype(np.int8))()
    np.testing.assert_array_equal(np.asarray(counts)[POSITIONS], POSITIONS >> 25)


def test_reductions(matrix):
    def total(x, axis=None):
        return jax.jit(lambda x: x.sum(axis, dtype=np.int64))(x)

    assert total(matrix.ravel()) == REPEATS * BLOCK.sum(dtype=np.int64)
    np.testing.assert_array_equal(total(matrix, 0), REPEATS * BLOCK.sum(0, dtype=np.int64))
    assert_repeats(total(matrix, 1), BLOCK.sum(1, dtype=np.int64))
    # In f64 these sums are exact, and follow the tree.
    assert jax.jit(lambda x: x.astype(np.float64).sum())(matrix) == REPEATS * BLOCK.sum(dtype=np.int64)


def test_argmax(matrix):
    assert (
        jax.jit(lambda x: jnp.where(lax.iota(np.int64, SIZE) == SIZE - 5, 127, x).argmax())(matrix.ravel()) == SIZE - 5
    )


def test_dots(matrix):
    def dot(a, b):
        return jax.jit(lambda a, b: jnp.dot(a, b, preferred_element_type=np.int32))(a, b)

    wide = BLOCK.astype(np.int32)
    assert_repeats(dot(matrix, BLOCK[0]), wide @ wide[0])
    assert_repeats(dot(matrix, BLOCK[:5].T), wide @ wide[:5].T)
    np.testing.assert_array_equal(dot(np.ones((3, ROWS), np.int8), matrix), [REPEATS * wide.sum(0)] * 3)
    assert dot(matrix.ravel(), matrix.ravel()) == (REPEATS * (wide**2).sum(dtype=np.int64)).astype(np.int32)
    assert_repeats(dot(matrix[:, :3], BLOCK[:3]), wide[:, :3] @ wide[:3])


def test_gathers_and_slices(matrix):
    np.testing.assert_array_equal(jax.jit(lambda x, i: x[i])(matrix.ravel(), POSITIONS), VALUES)
    rows, columns = np.int32(np.divmod(POSITIONS, COLUMNS))
    np.testing.assert_array_equal(jax.jit(lambda x, i, j: x[i, j])(matrix, rows, columns), VALUES)
    np.testing.assert_array_equal(
        jax.jit(lambda x, i: lax.dynamic_slice(x, [i], [3]))(matrix.ravel(), 2**31 - 1), VALUES[1:4]
    )
    assert_repeats(jax.jit(lambda x, i: x[i])(BLOCK, np.arange(ROWS, dtype=np.int32) % PERIOD), BLOCK)


def test_scatter(matrix):
    result = jax.jit(lambda x, i: x.at[i].add(1))(matrix.ravel(), POSITIONS)
    np.testing.assert_array_equal(np.asarray(result)[POSITIONS], VALUES + 1)


def test_transfers_from_the_host_and_between_devices(matrix):
    reversed_rows = jax.device_put(matrix[::-1])
    assert_repeats(jax.device_put(reversed_rows, jax.devices()[1]), BLOCK[::-1])


def test_a_collective(matrix):
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    sharded = jax.device_put(matrix, jax.NamedSharding(mesh, jax.P("x")))
    for shard in jax.jit(lambda x: x, out_shardings=jax.NamedSharding(mesh, jax.P()))(sharded).addressable_shards:
        assert_repeats(shard.data, BLOCK)


def test_a_transfer_between_processes():
    code = f"""
    source, target = (NamedSharding(jax.sharding.Mesh([device], ("x",)), P()) for device in jax.devices())
    x = jax.jit(lambda: (jax.lax.iota(np.int64, {SIZE}) >> 25).astype(np.int8), out_shardings=source)()
    for shard in jax.device_put(x, target).addressable_shards:
        print(np.asarray(shard.data)[{POSITIONS.tolist()}])
    """
    assert run_job(code, ["", ""], JAX_NUM_CPU_DEVICES="1") == ["", str(np.int8(POSITIONS >> 25))]
