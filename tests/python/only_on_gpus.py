"""What only GPUs do. test_cuda.py runs this in a process that has two, or the machine's only one."""

import ctypes
import gc

import gpus
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.errors import JaxRuntimeError

CUDA, CUDA_HOST = 2, 3
LAST = jax.device_count() - 1


def on(number, kind="device"):
    return jax.sharding.SingleDeviceSharding(jax.devices()[number], memory_kind=kind)


def in_use(number):
    gc.collect()
    return jax.devices()[number].memory_stats()["bytes_in_use"]


class Lent:
    """Another library's array, as far as DLPack can tell. `edit` may change the DLTensor's 64-bit words."""

    def __init__(self, array, edit=lambda words: None):
        self.array, self.edit = array, edit

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()

    def __dlpack__(self, *, stream=None, **_):
        self.stream, capsule = stream, self.array.__dlpack__(stream=stream)
        get = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        self.edit(
            (ctypes.c_uint64 * 6).from_address(get(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor"))
        )
        return capsule


def test_devices_describe_themselves():
    first, last = jax.devices()[0], jax.devices()[LAST]
    assert first.device_kind == last.device_kind != "cpu"
    assert (first.platform, last.local_hardware_id) == ("stretto", LAST)
    assert first.core_count > 0
    assert f"sm_{first.compute_capability.replace('.', '')}" in first.client.platform_version


@gpus.needs_test_driver
def test_programs_run_on_the_gpu_unless_they_ask_for_the_host():
    def launches(**options):
        before = gpus.driver_calls("cuLaunchKernel")
        y = jax.jit(jnp.tanh, compiler_options=options)(jax.device_put(np.float32([0.1, -2, 9]), on(LAST)))
        assert y.sharding == on(LAST)
        return np.asarray(y).tobytes(), gpus.driver_calls("cuLaunchKernel") - before

    bits, count = launches()
    assert count == 1
    assert launches(stretto_device="cpu") == launches(stretto_backend="interpreter") == (bits, 0)


@pytest.mark.parametrize("size", [3, 300_001])
def test_arrays_move_between_gpus_and_kinds_of_memory(size):
    host = np.arange(size, dtype=np.int32)
    x = jax.device_put(host, on(0))
    pinned, unpinned = "pinned_host", "unpinned_host"
    for place in [(LAST,), (LAST, pinned), (0, unpinned), (0,), (LAST, unpinned), (0, pinned), (LAST,)]:
        x = jax.device_put(x, on(*place))
        assert x.sharding == on(*place)
    np.testing.assert_array_equal(x, host)


def test_each_gpu_counts_its_own_memory_and_not_the_hosts():
    expected = [in_use(number) for number in range(LAST + 1)]
    arrays = [jax.device_put(np.zeros(1000, np.uint8), on(LAST, kind)) for kind in ("device", "pinned_host")]
    expected[LAST] += arrays[0].nbytes
    assert [in_use(number) for number in range(LAST + 1)] == expected


def test_running_out_of_memory_names_the_gpu_and_the_next_call_works():
    size = jax.devices()[LAST].memory_stats()["bytes_limit"] + 1
    fill = jax.jit(
        lambda x: jnp.full((size // 1024 + 1, 1024), x), compiler_options={"stretto_memory_limit_bytes": 2 * size}
    )
    with pytest.raises((JaxRuntimeError, ValueError), match=f"RESOURCE_EXHAUSTED: Out of memory .* on GPU {LAST}"):
        fill(jax.device_put(np.uint8(1), on(LAST))).block_until_ready()
    assert jax.device_put(1, on(LAST)) + 1 == 2


@pytest.mark.parametrize("dtype", [jnp.float32, jnp.bfloat16, jnp.bool_, jnp.float8_e5m2])
def test_dlpack_shares_a_gpus_memory_both_ways(dtype):
    host = np.arange(6).reshape(2, 3).astype(dtype)
    before = in_use(LAST)
    lent = Lent(jax.device_put(host, on(LAST)))
    assert lent.__dlpack_device__() == (CUDA, LAST)
    borrowed = jnp.from_dlpack(lent, copy=False)
    assert lent.stream
    assert (borrowed.unsafe_buffer_pointer(), borrowed.sharding) == (lent.array.unsafe_buffer_pointer(), on(LAST))
    lent.array.delete()
    assert in_use(LAST) == before + host.nbytes
    np.testing.assert_array_equal(np.asarray(borrowed), host, strict=True)
    del borrowed
    assert in_use(LAST) == before


def test_an_array_shared_by_dlpack_is_never_written():
    add = jax.jit(lambda x: x + 1, donate_argnums=0)
    x = jnp.zeros(4)
    first, second = jnp.from_dlpack(Lent(x)), jnp.from_dlpack(Lent(x))
    assert add(first).tolist() == add(x).tolist() == [1] * 4
    assert second.tolist() == [0] * 4


def test_dlpack_copies_when_asked_and_when_the_address_is_misaligned():
    x = jax.device_put(np.arange(5.0))
    copy = jnp.from_dlpack(Lent(x), copy=True)
    assert copy.unsafe_buffer_pointer() != x.unsafe_buffer_pointer() and copy.tolist() == x.tolist()

    def drop_first(words):
        words[0] += 4
        ctypes.c_int64.from_address(words[3]).value -= 1

    assert (jnp.from_dlpack(Lent(x, drop_first)) * 2).tolist() == [2, 4, 6, 8]


def test_dlpack_crosses_to_the_host_only_by_a_copy():
    x = jnp.from_dlpack(np.float32([1, 2]))
    assert x.__dlpack_device__() == (CUDA, 0)
    assert np.from_dlpack(x, device="cpu").tolist() == [1, 2]
    with pytest.raises(BufferError, match="copied to the CPU"):
        np.from_dlpack(x, device="cpu", copy=False)
    pinned = jax.device_put(x, on(0, "pinned_host"))
    assert pinned.__dlpack_device__() == (CUDA_HOST, 0)
    assert jnp.from_dlpack(Lent(pinned)).tolist() == np.from_dlpack(pinned).tolist() == [1, 2]
