"""Measures one case. `run.py` starts this in a new process, and reads the JSON on its last line."""

import json
import runpy
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import timing
import work

# Of the relative error in the Euclidean norm, by a float's bits.
TOLERANCES = {64: 1e-8, 32: 1e-3, 16: 4e-2}
NARROW_FLOAT_TOLERANCE = 0.25


def load(path: str, function: str) -> tuple[Callable[..., Any], tuple[Any, ...], Callable[..., Any] | None]:
    """The case's function and arguments, and the file's `expected`, if it has one."""
    names = runpy.run_path(path)
    jax.config.update("jax_enable_x64", function.endswith("_f64") or bool(names.get("X64")))
    program, arguments = names[function]()
    return program, arguments, names.get("expected")


def start_up(platform: str) -> Any:
    """Compiles a trifle, so that a back end's one-off costs fall on no case. Gives its device."""
    device = jax.devices(platform)[0]
    jax.jit(lambda x: jnp.tanh(x @ x))(jax.device_put(np.ones((3, 3), np.float32), device)).block_until_ready()
    return device


def first_call(
    program: Callable[..., Any], arguments: Any, device: Any, **flags: Any
) -> tuple[Callable[[], Any], Any, float]:
    """A call that waits for the program, its result, and the seconds from StableHLO to that result."""
    placed = jax.block_until_ready(jax.device_put(arguments, device))
    with jax.default_device(device):
        lowered = jax.jit(program).lower(*placed)
    start = time.perf_counter()
    executable = lowered.compile(flags or None)

    def call() -> Any:
        return jax.block_until_ready(executable(*placed))

    return call, call(), time.perf_counter() - start


def disagreement(actual: Any, wanted: Any) -> float:
    """The error of one array, as a multiple of its type's tolerance. Integers, NaN and infinities must be equal."""
    actual, wanted = np.asarray(actual), np.asarray(wanted)
    if actual.shape != wanted.shape:
        return np.inf
    if not jnp.issubdtype(actual.dtype, jnp.inexact):
        return 0 if np.array_equal(actual, wanted) else np.inf
    tolerance = TOLERANCES.get(jnp.finfo(actual.dtype).bits, NARROW_FLOAT_TOLERANCE)
    wide = np.clongdouble if np.iscomplexobj(actual) else np.longdouble  # Squares of doubles must not overflow.
    actual, wanted = actual.astype(wide), wanted.astype(wide)
    finite = np.isfinite(actual) & np.isfinite(wanted)
    if not np.array_equal(actual[~finite], wanted[~finite], equal_nan=True):
        return np.inf
    return float(np.linalg.norm(actual[finite] - wanted[finite]) / (np.linalg.norm(wanted[finite]) or 1) / tolerance)


def compare(path: str, function: str, rounds: str) -> dict[str, Any]:
    program, arguments, expected = load(path, function)
    runs = [first_call(program, arguments, start_up(platform)) for platform in ("stretto", "cpu")]
    calls, (ours, xla), waits = zip(*runs, strict=True)
    seconds = timing.median_seconds_in_turns(calls, int(rounds))
    wanted = expected(*arguments) if expected else xla
    pairs = zip(jax.tree.leaves(ours), jax.tree.leaves(wanted), strict=True)
    return {
        "error_over_tolerance": max(disagreement(*pair) for pair in pairs),
        "run_seconds": seconds,
        # Work that a back end leaves to the first call counts as compilation.
        "compile_seconds": [max(wait - run, 1e-3) for wait, run in zip(waits, seconds, strict=True)],
        "work": vars(work.count(program, arguments)),
    }


def compare_on_cue(path: str, function: str, rival: str) -> dict[str, Any]:
    """Prints a line once XLA has compiled the case, and goes on when it is given one."""
    program, arguments, _ = load(path, function)
    xla_call, xla, _ = first_call(program, arguments, jax.devices(rival)[0], xla_gpu_deterministic_ops=True)
    input("compiled\n")
    call, ours, _ = first_call(program, arguments, jax.devices("stretto")[0])
    pairs = zip(jax.tree.leaves(ours), jax.tree.leaves(xla), strict=True)
    return {
        "error_over_tolerance": max(disagreement(*pair) for pair in pairs),
        "run_seconds": timing.median_seconds_in_turns([call, xla_call], 3),
    }


def peak_memory(path: str, function: str, platform: str) -> dict[str, Any]:
    program, arguments, _ = load(path, function)
    call = first_call(program, arguments, jax.devices(platform)[0])[0]
    for _ in range(3):
        call()
    # getrusage's figure would start from the parent's peak.
    status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return {"peak_bytes": 1024 * int(status["VmHWM"].split()[0])}


if __name__ == "__main__":
    task = {"compare": compare, "compare_on_cue": compare_on_cue, "peak_memory": peak_memory}[sys.argv[1]]
    print(json.dumps(task(*sys.argv[2:])))
