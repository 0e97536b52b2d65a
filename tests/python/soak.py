"""Threads compile, run, donate and drop programs at once, in rounds. Fails if what the process holds between rounds
grows: memory, mappings, threads or file descriptors."""

import argparse
import contextlib
import ctypes
import gc
import itertools
import logging
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

os.environ |= {"JAX_PLATFORMS": "stretto,cpu", "JAX_NUM_CPU_DEVICES": "4"}

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.experimental import serialize_executable

THREADS = 4
LEAST_ROUNDS = 4
# How far the most in the second half of the rounds may pass the most in the first. The threads that free idle memory
# and serve handlers come and go.
SLACK = {"resident KiB": 32 << 10, "heap KiB": 1 << 10, "array bytes": 0, "mappings": 32, "threads": 2, "files": 0}


def size_up_to(random, most):
    """One of a few, since JAX keeps about 1 KB for ever for each shape that it has traced."""
    return most // random.integers(1, 8)


def whole_numbers(random, *shape):
    return random.integers(-3, 4, shape).astype(np.float32)


def donate(random):
    x, w = whole_numbers(random, size_up_to(random, 600), 64), np.eye(64, dtype=np.float32)
    step = jax.jit(lambda x: x @ w + 1, donate_argnums=0)
    state = jnp.array(x)
    for _ in range(20):
        state = step(state)
    np.testing.assert_array_equal(state, x + 20)


def drop_while_running(random):
    loop = jax.jit(lambda trips, x: lax.fori_loop(0, trips, lambda _, x: jnp.cos(x), x))
    x = jax.device_put(whole_numbers(random, size_up_to(random, 50_000)), random.choice(jax.devices()))
    for trips in range(10):
        loop(trips, x)
    x.delete()


def communicate(random):
    devices = random.permutation(jax.devices())[: random.integers(2, 5)]
    x = whole_numbers(random, 12 * size_up_to(random, 50), 33)
    sharded = jax.device_put(x, jax.NamedSharding(jax.sharding.Mesh(devices, ("x",)), jax.P("x")))
    np.testing.assert_array_equal(jax.jit(lambda x: x.T @ x)(sharded), x.T @ x)


def call_out(random):
    x = np.diag(np.arange(17 + size_up_to(random, 23), dtype=np.float32))
    values = jax.jit(lambda x: jnp.linalg.eigvalsh(jax.pure_callback(np.transpose, x, x)))(x)
    np.testing.assert_allclose(values, x.diagonal())


def store_and_load(random):
    x = whole_numbers(random, size_up_to(random, 5000))
    stored = serialize_executable.serialize(jax.jit(lambda x: jnp.sort(x).cumsum()).lower(x).compile())
    loaded = serialize_executable.deserialize_and_load(*stored, execution_devices=jax.devices()[:1])
    np.testing.assert_array_equal(loaded(x), np.sort(x).cumsum())


def fail(random):
    x = whole_numbers(random, size_up_to(random, 50_000))
    for function in (lambda x: jax.pure_callback(np.linalg.inv, x, x + 1), jax.ffi.ffi_call("missing", x)):
        with contextlib.suppress(jax.errors.JaxRuntimeError, ValueError):
            jax.jit(function)(x).block_until_ready()
            raise AssertionError("it did not fail")


JOBS = (donate, drop_while_running, communicate, call_out, store_and_load, fail)


class MallocInfo(ctypes.Structure):
    _fields_ = (("before", ctypes.c_size_t * 4), ("mapped", ctypes.c_size_t), ("between", ctypes.c_size_t * 2),
                ("in_use", ctypes.c_size_t), ("after", ctypes.c_size_t * 2))  # fmt: skip


def holdings():
    # Each device takes its programs in order, so those that were dropped have ended when this has.
    for device in jax.devices():
        jax.jit(lambda n: lax.fori_loop(0, n, lambda _, x: x + 1, n))(jax.device_put(1, device)).block_until_ready()
    jax.clear_caches()
    gc.collect()
    libc = ctypes.CDLL(None)
    libc.mallinfo2.restype = MallocInfo
    heap = libc.mallinfo2()
    stats = jax.devices()[0].memory_stats()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE")
    return {
        "resident KiB": resident >> 10,
        "heap KiB": (heap.in_use + heap.mapped) >> 10,
        "array bytes": stats["bytes_in_use"],
        "mappings": len(Path("/proc/self/maps").read_text().splitlines()),
        "threads": len(os.listdir("/proc/self/task")),
        "files": len(os.listdir("/proc/self/fd")),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30, help="how long to go on (30)")
    end = time.monotonic() + 60 * parser.parse_args().minutes
    logging.disable()  # JAX logs each failed callback.
    seeds, samples, next_report = itertools.count(), [], 0
    while len(samples) < LEAST_ROUNDS or time.monotonic() < end:
        with ThreadPoolExecutor(THREADS) as threads:
            for done in [threads.submit(job, np.random.default_rng(next(seeds))) for job in JOBS * 2]:
                done.result()
        samples.append(holdings())
        if time.monotonic() > next_report:
            print(f"round {len(samples)}: {samples[-1]}", flush=True)
            next_report = time.monotonic() + 60

    print(f"{len(samples)} rounds, {next(seeds)} jobs, {time.process_time():.0f} s of CPU. The most in each half:")
    is_flat = True
    for name, slack in SLACK.items():
        values = [sample[name] for sample in samples]
        early, late = max(values[: len(values) // 2]), max(values[len(values) // 2 :])
        print(f"  {name}: {early}, {late}{', which is too much' * (late > early + slack)}")
        is_flat &= late <= early + slack
    return 0 if is_flat else 1


if __name__ == "__main__":
    sys.exit(main())
