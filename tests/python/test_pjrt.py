"""What PJRT's header demands of a plugin, in calls that JAX does not make."""

import ctypes
import re
from pathlib import Path

import jax
import numpy as np
import pytest

from stretto import _jax_private, _library

SLOTS = re.findall(r"\bX\((\w+)\)", (Path(__file__).parents[2] / "src/pjrt/slots.h").read_text())
FIRST_SLOT, S32 = 5, 4


def words(*values):
    return np.array([value.ctypes.data if isinstance(value, np.ndarray) else value for value in values], np.uint64)


def call(name, *fields):
    """Each field is one word, or an array for its address. Gives the fields afterwards, or raises the error."""
    library = ctypes.CDLL(str(_library.PATH))
    library.GetPjrtApi.restype = ctypes.POINTER(ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p))
    args = words(8 * (2 + len(fields)), 0, *fields)
    failure = library.GetPjrtApi()[FIRST_SLOT + SLOTS.index(name)](args.ctypes.data)
    if failure and name not in ("Error_Message", "Error_Destroy"):
        message = ctypes.string_at(*call("Error_Message", failure, 0, 0)[1:]).decode()
        call("Error_Destroy", failure)
        raise RuntimeError(message)
    return args[2:].tolist()


@pytest.fixture
def client():
    options, name = words(56, 0, 0, 12, 1, 4, 1), np.frombuffer(b"device_count", np.uint8)
    options[2] = name.ctypes.data
    client = call("Client_Create", options, 1, 0, 0, 0, 0, 0)[-1]
    yield client
    call("Client_Destroy", client)


def from_host(client, array, strides):
    device = call("Client_LookupDevice", client, 0, 0)[-1]
    dims, strides = np.int64(array.shape), np.int64(strides)
    *_, done, buffer = call(
        "Client_BufferFromHostBuffer", client, array, S32, dims, len(dims), strides, len(strides), 0, device, 0, 0, 0, 0
    )
    call("Event_Destroy", done)
    return buffer


def test_a_default_assignment_fills_only_its_part_of_the_array(client):
    def assignment(replicas, partitions, room):
        ids = np.full(room, -1, np.int32)
        call("Client_DefaultDeviceAssignment", client, replicas | partitions << 32, room, ids)
        return ids.tolist()

    assert assignment(1, 3, 5) == [0, 1, 2, -1, -1]
    with pytest.raises(RuntimeError, match="room for 3"):
        assignment(2, 2, 3)
    with pytest.raises(RuntimeError, match="Stretto has 4"):
        assignment(1, 5, 5)


def test_strides_are_one_for_each_dimension_or_none(client):
    with pytest.raises(RuntimeError, match=r"1 strides for s32\[2,3\]"):
        from_host(client, np.zeros((2, 3), np.int32), [4])


def test_external_references_do_not_go_below_zero(client):
    buffer = from_host(client, np.zeros(3, np.int32), [])
    call("Buffer_IncreaseExternalReferenceCount", buffer)
    call("Buffer_DecreaseExternalReferenceCount", buffer)
    with pytest.raises(RuntimeError, match="no external reference"):
        call("Buffer_DecreaseExternalReferenceCount", buffer)
    call("Buffer_Destroy", buffer)


def test_an_optimised_program_is_never_cut_short(client):
    code = np.frombuffer(_jax_private.portable_bytecode(jax.jit(lambda x: -x).lower(1)), np.uint8)
    form, room = np.frombuffer(b"mlir", np.uint8), np.zeros(3, np.uint8)
    loaded = call("Client_Compile", client, words(48, 0, code, len(code), form, 4), 0, 0, 0)[-1]
    executable = call("LoadedExecutable_GetExecutable", loaded, 0)[-1]
    with pytest.raises(RuntimeError, match="does not fit in 3 bytes"):
        call("Executable_OptimizedProgram", executable, words(48, 0, room, 3, 0, 0))
    call("Executable_Destroy", executable)
    call("LoadedExecutable_Destroy", loaded)
