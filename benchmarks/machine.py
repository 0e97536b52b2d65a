"""Measures the machine's limits with NumPy alone, on the cores that this process may use."""

import functools
import os
import platform
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import timing

CORES = len(os.sched_getaffinity(0))


def description() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return f"{models[0] if models else platform.machine()}, {CORES} {'core' if CORES == 1 else 'cores'}"


@functools.cache
def peak_flops() -> float:
    """The best rate of NumPy's f32 matrix product."""
    size = 1536 if CORES <= 8 else 4608
    a, b, product = np.ones((3, size, size), np.float32)
    seconds = min(min(timing.time_one_turn(lambda: np.matmul(a, b, out=product))) for _ in range(5))
    return 2 * size**3 / seconds


def bandwidth(footprint: int) -> float:
    """Bytes a second, when all cores read a buffer of this size again and again from whichever cache holds it."""
    words = max(footprint // CORES, 1 << 16) // 4
    # One call makes many passes without Python's lock. NumPy's maximum of integers keeps up with the caches.
    shares = [np.broadcast_to(np.ones(words, np.int32), (max((1 << 26) // words, 1), words)) for _ in range(CORES)]
    with ThreadPoolExecutor(CORES) as pool:
        seconds = min(timing.time_one_turn(lambda: list(pool.map(lambda share: share.max(axis=1), shares))))
    return sum(share.nbytes for share in shares) / seconds
