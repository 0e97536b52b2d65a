"""Exports an array in a GPU's memory through DLPack, which jaxlib does only for its own GPU platforms."""

import ctypes
import weakref
from typing import Any

import numpy as np

from stretto import _library

CUDA, CUDA_HOST = 2, 3  # DLPack's kinds of device

# DLPack's codes for the types that NumPy does not export.
_TYPE_CODES = {
    "bfloat16": 4,
    "float8_e3m4": 7,
    "float8_e4m3": 8,
    "float8_e4m3b11fnuz": 9,
    "float8_e4m3fn": 10,
    "float8_e4m3fnuz": 11,
    "float8_e5m2": 12,
    "float8_e5m2fnuz": 13,
    "float8_e8m0fnu": 14,
}


class _Tensor(ctypes.Structure):
    """The start of a DLTensor."""

    _fields_ = (
        ("data", ctypes.c_void_p),
        ("device_kind", ctypes.c_int32),
        ("device_id", ctypes.c_int32),
        ("rank", ctypes.c_int32),
        ("type_code", ctypes.c_uint8),
    )


class _Held:
    """Keeps an array's memory as it is, and describes it to NumPy, which never reads it."""

    def __init__(self, array: Any, dtype: np.dtype[Any]) -> None:
        strides, stride = [0] * array.ndim, dtype.itemsize
        for axis in reversed(array.format.layout.major_to_minor):
            strides[axis], stride = stride, stride * array.shape[axis]
        address = array.unsafe_buffer_pointer()
        held = _library.extension().hold_addressed()
        weakref.finalize(self, _library.extension().let_go, held).atexit = False
        self.__array_interface__ = {
            "version": 3,
            "data": (address, False),
            "typestr": dtype.str,
            "shape": array.shape,
            "strides": tuple(strides),
        }


def device_of(array: Any) -> tuple[int, int] | None:
    """DLPack's name for where an array of Stretto's lies, unless that is the host's ordinary memory."""
    (device,) = array.devices()
    kind = {"device": CUDA, "pinned_host": CUDA_HOST}.get(array.sharding.memory_kind)
    return None if kind is None or device.device_kind == "cpu" else (kind, device.local_hardware_id)


def export(array: Any, device: tuple[int, int]) -> Any:
    """It waits until the array is written, so the consumer's stream need not. NumPy makes the capsule, since its
    deleter is safe on any thread."""
    code = _TYPE_CODES.get(array.dtype.name)
    if code is None and array.dtype.isbuiltin == 2:
        raise BufferError(f"DLPack cannot carry {array.dtype} from a GPU")
    dtype = array.dtype if code is None else np.dtype(f"u{array.dtype.itemsize}")
    capsule = np.asarray(_Held(array, dtype)).__dlpack__()
    tensor = _Tensor.from_address(_library.address_in(capsule))
    tensor.device_kind, tensor.device_id = device
    if code is not None:
        tensor.type_code = code
    return capsule
