"""The `stretto` command, whose code is in the plugin's library."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from typing import Any

from stretto import PLATFORM, _doctor, _library


def _resolve_by_way_of_jax(name: bytes, target: Any) -> int | None:
    """Only a program with custom calls waits for JAX to be imported."""
    from stretto import _foreign

    _foreign.install()  # Takes this function's place from now on.
    return _foreign.resolve(name, target)


def _start_job(coordinator: bytes, processes: int, process: int, flags: bytes) -> bool:
    """As in src/cli/calibrate_command.h."""
    import jax

    os.environb[b"STRETTO_FLAGS"] = flags
    try:
        numbers = (number if number >= 0 else None for number in (processes, process))
        jax.distributed.initialize(os.fsdecode(coordinator) or None, *numbers)
        jax.devices(PLATFORM)
    except Exception as error:
        print(f"stretto: {error}", file=sys.stderr)
        return False
    return True


def _check_jax(flags: bytes, show: Callable[[bytes, bytes], None]) -> bool:
    """As in src/cli/doctor_command.h."""
    os.environb[b"STRETTO_FLAGS"] = flags
    return _doctor.check_jax(lambda name, value: show(os.fsencode(name), os.fsencode(value)))


def main() -> int:
    # Python's own handlers would wait for the library to return.
    for number in (signal.SIGINT, signal.SIGPIPE):
        signal.signal(number, signal.SIG_DFL)
    extension = _library.extension()
    resolver = _library.Resolver(_resolve_by_way_of_jax)
    extension.set_resolver(resolver)
    starter = _library.JobStarter(_start_job)
    extension.set_job_starter(starter)
    check = _library.JaxCheck(_check_jax)
    extension.set_jax_check(check)
    arguments = [b"stretto", *map(os.fsencode, sys.argv[1:])]
    return int(extension.run_command_line(len(arguments), (ctypes.c_char_p * len(arguments))(*arguments)))


if __name__ == "__main__":
    sys.exit(main())
