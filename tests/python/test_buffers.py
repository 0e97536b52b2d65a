"""Moving, sharing, donating and freeing arrays."""

import gc
from concurrent.futures import ThreadPoolExecutor

import gpus
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.errors import JaxRuntimeError
from jax.experimental.layout import Format, Layout


def aligned(values):
    room = np.empty(values.nbytes + 64, np.uint8)
    start = -room.ctypes.data % 64
    result = room[start : start + values.nbytes].view(values.dtype).reshape(values.shape)
    result[...] = values
    return result


def sharding(kind="device"):
    return jax.device_put(0).sharding.with_memory_kind(kind)


@jax.jit
def slow_copy(x, steps=30 if gpus.IS_IN_USE else 3000):
    """Takes long enough to be queued."""
    return jax.lax.fori_loop(0, steps, lambda _, x: jnp.roll(x, 1), x)


@pytest.mark.parametrize("dtype", ["bool", "int4", "uint2", "int8", "float8_e5m2", "bfloat16", "float32", "complex64"])
def test_any_strides_round_trip(dtype):
    whole = (np.arange(3 * 37 * 41).reshape(3, 37, 41) % 7 - 3).astype(getattr(jnp, dtype))
    views = [whole, whole.T, whole[::-1, ::2, 1:], whole.transpose(1, 0, 2), whole[:0], whole[1, 2, 3, ...]]
    for view in [*views, np.broadcast_to(whole[0, :, :1], (2, 37, 5))]:
        array = jax.device_put(view)
        np.testing.assert_array_equal(np.asarray(array), view, strict=True)


@gpus.needs_host_memory
def test_aligned_numpy_is_shared_and_never_written():
    host = aligned(np.arange(100, dtype=np.float32))
    array = jax.device_put(host, may_alias=True)
    assert array.unsafe_buffer_pointer() == host.ctypes.data == np.asarray(array).ctypes.data
    np.testing.assert_array_equal(jnp.asarray(host, copy=False), host)
    assert jax.jit(lambda x: x + 1, donate_argnums=0)(array)[0] == 1
    assert host[0] == 0


@pytest.mark.parametrize("size", [5, 300_000])
def test_donation_reuses_memory_and_deletes_the_input(size):
    x = jnp.ones(size)
    address = x.unsafe_buffer_pointer()
    y = jax.jit(lambda x: x * 3, donate_argnums=0)(x)
    assert y.unsafe_buffer_pointer() == address
    np.testing.assert_array_equal(y, np.full(size, 3))
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        x + 1


def test_donation_spares_views_and_queued_readers():
    add = jax.jit(lambda x: x + 1, donate_argnums=0)
    x = jnp.zeros(10)
    view = np.asarray(x)
    np.testing.assert_array_equal(add(x), np.ones(10))
    np.testing.assert_array_equal(view, np.zeros(10))

    x = jnp.zeros(10)
    queued = slow_copy(slow_copy(jnp.zeros(10))) + x
    np.testing.assert_array_equal(add(x), np.ones(10))
    np.testing.assert_array_equal(queued, np.zeros(10))


def test_buffer_donated_and_passed_again_is_an_error():
    x = jnp.ones(3)
    with pytest.raises((JaxRuntimeError, ValueError), match="passed twice"):
        jax.jit(jnp.add, donate_argnums=0)(x, x)
    assert x.sum() == 3


def test_wrong_shape_is_an_error():
    compiled = jax.jit(jnp.sin).lower(jnp.ones(3)).compile()
    with pytest.raises(JaxRuntimeError, match=r"argument 0 is f32\[4\].*takes f32\[3\]"):
        compiled.runtime_executable().execute_sharded([jnp.ones(4)])


def test_layouts():
    host = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    first, second = (Format(Layout(major_to_minor=order), sharding()) for order in [(2, 0, 1), (1, 2, 0)])
    x = jax.device_put(host, first)
    y = jax.jit(lambda x: x + 1, in_shardings=first, out_shardings=second)(x)
    assert (x.format.layout.major_to_minor, y.format.layout.major_to_minor) == ((2, 0, 1), (1, 2, 0))
    np.testing.assert_array_equal(y, host + 1)
    np.testing.assert_array_equal(y * x, (host + 1) * host)


@pytest.mark.parametrize("kind", ["pinned_host", "unpinned_host"])
def test_memory_kinds(kind):
    x = jax.device_put(slow_copy(jnp.arange(3.0)), sharding(kind))
    y = jax.jit(lambda x: jax.device_put(x, jax.memory.Space.Device) * 2, out_shardings=sharding(kind))(x)
    assert x.sharding.memory_kind == y.sharding.memory_kind == kind
    np.testing.assert_array_equal(y, [0, 2, 4])


def test_device_put_to_and_from_the_cpu():
    there = jax.device_put(jnp.arange(4), jax.devices("cpu")[0])
    back = jax.device_put(there, jax.devices()[0])
    assert (there.device.platform, back.device.platform) == ("cpu", "stretto")
    np.testing.assert_array_equal(back, np.arange(4))


@gpus.needs_host_memory
def test_dlpack_shares_memory_both_ways():
    x = jnp.arange(6.0).reshape(2, 3)
    exported = np.from_dlpack(x)
    assert exported.ctypes.data == x.unsafe_buffer_pointer()
    del x
    np.testing.assert_array_equal(exported, [[0, 1, 2], [3, 4, 5]])

    host = aligned(np.arange(6, dtype=np.float32).reshape(2, 3))
    imported = jnp.from_dlpack(host, copy=False)
    assert (imported.device.platform, imported.unsafe_buffer_pointer()) == ("stretto", host.ctypes.data)
    np.testing.assert_array_equal(jnp.from_dlpack(host.T) + 1, host.T + 1)


@gpus.needs_host_memory
def test_dlpack_with_pytorch():
    torch = pytest.importorskip("torch")
    tensor = torch.from_dlpack(jnp.arange(4, dtype=jnp.bfloat16))
    back = jnp.from_dlpack(tensor * 2)
    assert (back.device.platform, back.dtype, back.tolist()) == ("stretto", jnp.bfloat16, [0, 2, 4, 6])


def test_memory_stats_follow_arrays():
    def in_use():
        return jax.devices()[0].memory_stats()["bytes_in_use"]

    gc.collect()
    before = in_use()
    x = jax.jit(lambda: jnp.ones(1 << 20, np.uint8))().block_until_ready()
    assert in_use() == before + (1 << 20)
    x.delete()
    assert in_use() == before


def test_many_threads_compile_and_call():
    def work(index):
        step = jax.jit(lambda x: x + index, donate_argnums=0)
        x = slow_copy(jnp.zeros(index + 1, np.int32), 50)
        for _ in range(100):
            x = step(x)
        return x.tolist()

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, range(16))) == [[100 * index] * (index + 1) for index in range(16)]


def test_endless_program_neither_blocks_others_nor_the_exit(run_python):
    """A GPU takes programs in turn, so there only a transfer passes it."""
    code = f"""
        add = jax.jit(lambda x: x + 1).lower(1).compile()
        endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x >= 0, jnp.sqrt, x))(2.0)
        print(endless.is_ready(), {"jax.device_put(2)" if gpus.IS_IN_USE else "add(1)"})
    """
    assert run_python(code) == "False 2"
