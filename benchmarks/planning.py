"""Plans each HLO module of a directory, and shows how long that takes and how near the step is to its lower bound.

The last column is the most that the step grows from one network speed to the next faster one.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

SPEEDS = ["0.25x", "0.5x", "1x", "2x", "4x"]


def plan(module: Path, options: list[str]) -> tuple[Any, float, int]:
    """The report, the seconds that it took, and the peak of the process's memory in bytes."""
    start = time.perf_counter()
    command = [sys.executable, "-m", "stretto", "plan", str(module), "--json", *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout
        report = json.load(child.stdout)
        usage = os.wait4(child.pid, 0)[2]
    return report, time.perf_counter() - start, usage.ru_maxrss * 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `stretto plan`.")
    parser.add_argument("directory", type=Path)
    arguments, options = parser.parse_known_args()
    print("| Module | Planned in | Using | Step | Over the lower bound | Peak memory | Faster network |")
    print("| --- |" + " ---: |" * 6)
    ratios = []
    for module in sorted(arguments.directory.glob("*.hlo")):
        report, seconds, resident = plan(module, options)
        ratios.append(report["step_seconds"] / report["lower_bound_seconds"])
        growth = ""
        if report["hosts"] > 1:
            changes = [f"--what-if=network={speed}" for speed in SPEEDS]
            steps = [other["step_seconds"] for other in plan(module, options + changes)[0]["what_if"]]
            growth = f"{max(fast / slow for slow, fast in zip(steps, steps[1:], strict=False)) - 1:+.1%}"
        print(
            f"| `{module.stem}` | {seconds:.1f} s | {resident / 2**20:.0f} MiB | {report['step_seconds']:.2f} s "
            f"| {ratios[-1]:.3f} | {report['peak_bytes'] / 2**30:.1f} GiB | {growth} |",
            flush=True,
        )
    print(f"\nmean over the lower bound: {statistics.mean(ratios):.3f}")


if __name__ == "__main__":
    main()
