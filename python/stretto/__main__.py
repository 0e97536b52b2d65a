"""The `stretto` command, whose code is in the plugin's library."""

import ctypes
import os
import signal
import sys
from typing import Any

from stretto import _library


def _resolve_by_way_of_jax(name: bytes, target: Any) -> int | None:
    """Only a program with custom calls waits for JAX to be imported."""
    from stretto import _foreign

    _foreign.install()  # Takes this function's place from now on.
    return _foreign.resolve(name, target)


def main() -> int:
    # Python's own handlers would wait for the library to return.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    extension = _library.extension()
    resolver = _library.Resolver(_resolve_by_way_of_jax)
    extension.set_resolver(resolver)
    arguments = [b"stretto", *map(os.fsencode, sys.argv[1:])]
    return int(extension.run_command_line(len(arguments), (ctypes.c_char_p * len(arguments))(*arguments)))


if __name__ == "__main__":
    sys.exit(main())
