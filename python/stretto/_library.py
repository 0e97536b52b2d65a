"""The plugin's shared library, and the extension of PJRT through which it asks for foreign functions and custom
partitionings, and offers the command line."""

import ctypes
import functools
from pathlib import Path

PATH = Path(__file__).with_name("libstretto_pjrt.so")

_EXTENSION_KIND = 0x53545254
STAGES = ("instantiate", "prepare", "initialize", "execute")


class ForeignTarget(ctypes.Structure):
    """As in src/runtime/foreign_call.h."""

    _fields_ = (
        ("stages", ctypes.c_void_p * len(STAGES)),
        ("get_library_threads", ctypes.c_void_p),
        ("set_library_threads", ctypes.c_void_p),
        ("is_nondeterministic", ctypes.c_bool),
    )


Resolver = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_char_p, ctypes.POINTER(ForeignTarget))
InterruptQuestion = ctypes.CFUNCTYPE(ctypes.c_bool)
JobStarter = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.c_int, ctypes.c_int, ctypes.c_char_p)
JaxCheck = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p, ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p))


class Text(ctypes.Structure):
    _fields_ = (("data", ctypes.c_void_p), ("size", ctypes.c_size_t))

    def __bytes__(self) -> bytes:
        return ctypes.string_at(self.data, self.size)


class PartitioningQuestion(ctypes.Structure):
    """As in src/pjrt/custom_partitioning.h."""

    _fields_ = (
        ("key", Text),
        ("only_inspects", ctypes.c_bool),
        ("has_rule", ctypes.c_bool),
        ("operand_count", ctypes.c_size_t),
        ("array_count", ctypes.c_size_t),
        ("shapes", ctypes.POINTER(Text)),
        ("shardings", ctypes.POINTER(Text)),
        ("replies", ctypes.c_void_p),
        ("reply", ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_size_t)),
    )


Partitioner = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.POINTER(PartitioningQuestion))


class Extension(ctypes.Structure):
    """As in src/pjrt/plugin.cc. Other extensions share its first three fields."""

    _fields_ = (
        ("struct_size", ctypes.c_size_t),
        ("kind", ctypes.c_int),
        ("next", ctypes.c_void_p),
        ("set_resolver", ctypes.CFUNCTYPE(None, Resolver)),
        ("set_partitioner", ctypes.CFUNCTYPE(None, Partitioner)),
        ("register_type", ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_void_p)),
        ("run_command_line", ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.POINTER(ctypes.c_char_p))),
        ("must_hide_from_jaxlib", ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_char_p)),
        ("leave_job", ctypes.CFUNCTYPE(None, ctypes.c_char_p)),
        ("set_job_starter", ctypes.CFUNCTYPE(None, JobStarter)),
        ("set_jax_check", ctypes.CFUNCTYPE(None, JaxCheck)),
        ("is_asked_for_gpus", ctypes.CFUNCTYPE(ctypes.c_bool)),
        ("hold_addressed", ctypes.CFUNCTYPE(ctypes.c_void_p)),
        ("let_go", ctypes.CFUNCTYPE(None, ctypes.c_void_p)),
        ("watch_interrupts", ctypes.CFUNCTYPE(None, ctypes.c_void_p, InterruptQuestion)),
        ("cancel_compiles", ctypes.CFUNCTYPE(None)),
        ("cancel_compiles_for_exit", ctypes.c_void_p),
    )


_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(("PyCapsule_GetName", ctypes.pythonapi))
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address_in(capsule: object) -> int:
    return int(_capsule_pointer(capsule, _capsule_name(capsule)))


@functools.cache
def extension() -> Extension:
    if not PATH.exists():
        raise FileNotFoundError(f"{PATH} is missing. In a checkout, build it with ./dev setup.")
    get_api = ctypes.CDLL(str(PATH)).GetPjrtApi
    get_api.restype = ctypes.POINTER(ctypes.c_void_p)
    found = Extension.from_address(get_api()[1])
    while found.kind != _EXTENSION_KIND:
        found = Extension.from_address(found.next)
    if found.struct_size != ctypes.sizeof(Extension):
        raise ImportError(f"{PATH} is of another version of Stretto. In a checkout, build it again with ./dev setup.")
    return found
