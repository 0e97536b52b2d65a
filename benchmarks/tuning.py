"""What tuning gains and costs, for cases as `run.py` defines them. Each is tuned from nothing, into a new directory.

"gain" is the untuned run time over the tuned, taken in turns. "warm" is the time to compile with that directory, which
is read afresh as another process would, over the time at level 0. A case whose bits change is an error.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

import jax
import measure
import numpy as np
from cases import find_cases

UNTUNED = {"xla_gpu_autotune_level": 0}


def timed_compile(lowered: Any, options: dict[str, Any]) -> tuple[Any, float]:
    jax.clear_caches()
    start = time.perf_counter()
    return lowered.compile(options), time.perf_counter() - start


def alternate(first: Any, second: Any, arguments: Any, seconds: float) -> list[tuple[float, float]]:
    """Pairs of times, taken call by call: a few percent are lost in the noise of longer turns."""

    def call(executable: Any) -> float:
        start = time.perf_counter()
        jax.block_until_ready(executable(*arguments))
        return time.perf_counter() - start

    pairs: list[tuple[float, float]] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end:
        times = [call(executable) for executable in (first, second, second, first)]
        pairs += [(times[0], times[1]), (times[3], times[2])]
    return pairs


def gain_of(name: str, file: Path, function: str, seconds: float, compiles: int) -> float:
    program, arguments, _ = measure.load(str(file), function)
    arguments = jax.device_put(arguments)
    lowered = jax.jit(program).lower(*arguments)
    with tempfile.TemporaryDirectory() as directory:
        store = {"xla_gpu_per_fusion_autotune_cache_dir": directory}
        untuned, _ = timed_compile(lowered, UNTUNED)
        tuned, tuning_seconds = timed_compile(lowered, store)
        warm = [timed_compile(lowered, store)[1] / timed_compile(lowered, UNTUNED)[1] for _ in range(compiles)]
        entries = [path.read_text() for path in Path(directory).glob("*.textproto")]
    results = [
        [np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(executable(*arguments))]
        for executable in (untuned, tuned)
    ]
    if results[0] != results[1]:
        raise SystemExit(f"{name}: tuning changed the bits")

    turns = alternate(untuned, tuned, arguments, seconds)
    gain = statistics.median(before / after for before, after in turns)
    changed = sum('value: ""' not in entry for entry in entries)
    warm_text = f"{statistics.median(warm):.2f}x" if warm else ""
    row = f"{name:26}{len(entries):8}{changed:8}{tuning_seconds:9.1f}s{warm_text:>8}"
    print(f"{row}{1e3 * min(before for before, _ in turns):10.2f}ms{gain:7.2f}x", flush=True)
    return gain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, default=[Path(__file__).parent / "programs"])
    parser.add_argument("-k", action="append", help="only cases whose name holds this; may be repeated")
    parser.add_argument("--seconds", type=float, default=3, help="how long the two executables take turns")
    parser.add_argument("--compiles", type=int, default=5, help="pairs of compiles for the warm ratio")
    options = parser.parse_args()
    cases = [case for case in find_cases(options.paths) if any(word in case[0] for word in options.k or [""])]
    if not cases:
        parser.error("no case matches")
    measure.start_up("stretto")
    print(f"{'case':26}{'kernels':>8}{'changed':>8}{'tuning':>10}{'warm':>8}{'untuned':>12}{'gain':>8}")
    gains = [gain_of(*case, options.seconds, options.compiles) for case in cases]
    print(
        f"gain: least {min(gains):.2f}x, geometric mean {statistics.geometric_mean(gains):.2f}x, most {max(gains):.2f}x"
    )


if __name__ == "__main__":
    main()
