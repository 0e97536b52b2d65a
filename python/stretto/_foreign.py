"""Finds the handlers of custom calls: those registered for Stretto, or else for the CPU."""

import ctypes
import functools
import sys
from typing import Any

from stretto import PLATFORM, _jax_private, _library, _nondeterministic_targets

# By platform and name: a dictionary of capsules by stage, or a bare capsule for a target older than the FFI.
_targets: dict[tuple[str, str], Any] = {}


def _record_target(platform: str, name: str, handler: Any, api_version: int) -> None:
    is_bare = api_version > 0 and not isinstance(handler, dict)
    _targets[platform, name] = {"execute": handler} if is_bare else handler


def _record_type(description: dict[str, Any]) -> None:
    if "type_info" in description:
        type_id = ctypes.c_int64.from_address(_library.address_in(description["type_id"])).value
        _size, _extensions, deleter = (ctypes.c_void_p * 3).from_address(_library.address_in(description["type_info"]))
        _library.extension().register_type(type_id, deleter)


@functools.cache
def _blas_thread_controls() -> tuple[int | None, int | None]:
    """The getter and setter of the thread count of SciPy's BLAS, if jaxlib has imported it for its LAPACK handlers.

    Newer jaxlibs do without SciPy: they have a LAPACK of their own, which starts no threads.
    """
    cython_lapack = sys.modules.get("scipy.linalg.cython_lapack")
    if cython_lapack is None:
        return None, None
    library = ctypes.CDLL(cython_lapack.__file__)
    for name in ("scipy_openblas_{}_num_threads", "openblas_{}_num_threads"):
        if hasattr(library, name.format("set")):
            get, put = (ctypes.cast(library[name.format(verb)], ctypes.c_void_p).value for verb in ("get", "set"))
            return get, put
    return None, None


def _fill(name: str, target: _library.ForeignTarget) -> str | None:
    """Gives the reason if it cannot."""
    target.is_nondeterministic = name in _nondeterministic_targets
    handlers = _targets.get((PLATFORM, name)) or _targets.get(("cpu", name)) or _jax_private.cpu_target(name)
    if handlers is None:
        return "no handler is registered. Register one with jax.ffi.register_ffi_target(name, capsule, platform='cpu')"
    if not isinstance(handlers, dict):
        return "it is registered with api_version=0. Stretto calls only handlers of the XLA FFI, which is api_version=1"
    if name.startswith("lapack_"):
        _jax_private.initialize_lapack()
        target.get_library_threads, target.set_library_threads = _blas_thread_controls()
    try:
        target.stages[:] = [
            _library.address_in(handlers[stage]) if stage in handlers else None for stage in _library.STAGES
        ]
    except ValueError:
        return "what is registered for it is not a capsule or a dictionary of capsules"
    return None


@functools.cache
def _lasting_text(text: str) -> ctypes.Array[ctypes.c_char]:
    return ctypes.create_string_buffer(text.encode(errors="replace"))


def resolve(name: bytes, target: Any) -> int | None:
    try:
        refusal = _fill(name.decode(errors="replace"), target.contents)
    except Exception as error:  # ctypes would drop it.
        refusal = f"its library could not be set up: {error!r}"
    return None if refusal is None else ctypes.addressof(_lasting_text(refusal))


_resolver = _library.Resolver(resolve)


def install() -> None:
    _jax_private.watch_foreign_registrations(_record_target, _record_type)
    _library.extension().set_resolver(_resolver)
