"""Times square matrix products on Stretto and on NumPy's BLAS, in turns. Each waits until the other's threads sleep.

OpenBLAS falls back to an old kernel on a CPU that it does not know. OPENBLAS_VERBOSE=2 shows its choice, and
OPENBLAS_CORETYPE (Haswell, SkylakeX and so on) overrides it.
"""

import argparse
import sys
from typing import Any

import jax
import machine
import measure
import numpy as np
import timing


def gigaflops(size: int, dtype: Any, device: Any, rounds: int) -> list[float]:
    """Stretto's rate and NumPy's."""
    a, b = np.random.default_rng(size).standard_normal((2, size, size), dtype)
    product = a @ b
    call, result, _ = measure.first_call(lambda x, y: x @ y, (a, b), device)
    if measure.disagreement(result, product) > 1:
        sys.exit(f"the {np.dtype(dtype)} products of size {size} differ")
    seconds = timing.median_seconds_in_turns([call, lambda: np.matmul(a, b, out=product)], rounds)
    return [2 * size**3 / each / 1e9 for each in seconds]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[256, 512, 1024, 2048, 4096])
    parser.add_argument("--rounds", type=int, default=5, help="turns for each (default: 5)")
    options = parser.parse_args()
    if min(options.rounds, *options.sizes) < 1:
        parser.error("sizes and --rounds must be at least 1")

    jax.config.update("jax_enable_x64", True)
    device = measure.start_up("stretto")
    print(f"{machine.description()}; GFLOP/s\n{'type':8}{'size':>6}{'Stretto':>10}{'NumPy':>10}{'share':>8}")
    for dtype in (np.float32, np.float64):
        for size in options.sizes:
            ours, blas = gigaflops(size, dtype, device, options.rounds)
            print(f"{np.dtype(dtype).name:8}{size:6}{ours:10.1f}{blas:10.1f}{ours / blas:8.0%}", flush=True)


if __name__ == "__main__":
    main()
