"""What becomes of Stretto's work on Ctrl-C, at a fork and at exit."""

import atexit
import ctypes
import signal
from collections.abc import Callable
from typing import Any

from stretto import _jax_private, _library

# Any other handler is the user's, and decides for itself what stops.
_means_stop = _library.InterruptQuestion(lambda: signal.getsignal(signal.SIGINT) is signal.default_int_handler)


def install(client_options: Callable[[], Any]) -> None:
    extension = _library.extension()
    extension.watch_interrupts(ctypes.cast(ctypes.pythonapi.PyErr_CheckSignals, ctypes.c_void_p), _means_stop)
    atexit.register(extension.watch_interrupts, None, _library.InterruptQuestion())
    # A daemon thread's compile would otherwise go on while the library's globals are destroyed.
    ctypes.pythonapi.Py_AtExit(ctypes.c_void_p(extension.cancel_compiles_for_exit))
    _jax_private.cancel_abandoned_compiles(extension.cancel_compiles)
    _jax_private.enable_compiling_after_fork(client_options)
