"""Sets the step times that `stretto plan --cluster local` predicts beside measured ones.

Run `stretto calibrate` first. `workloads FILE` times the case_* functions of a file on one device. `overlap FILE` times
the programs of the two-host yardstick at three link rates, and `flags FILE` under ten settings of the flags, to see how
far the predicted best is from the measured best. Those two calibrate the network at each rate, and need
what the yardstick needs: root and two cores.
"""

import argparse
import json
import os
import runpy
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import timing
import two_hosts

STRETTO = [sys.executable, "-m", "stretto"]
MEGABIT = 1e6 / 8
NO_PIPELINING = " ".join(
    f"--xla_gpu_enable_pipelined_{kind}=false" for kind in ("all_gather", "reduce_scatter", "all_reduce")
)
NO_CHUNKS = "--xla_tpu_enable_async_collective_fusion=false --xla_jf_spmd_threshold_for_windowed_einsum_mib=100000"
COMBINE_ALL = " ".join(
    f"--xla_gpu_{kind}_combine_threshold_bytes={2**30}" for kind in ("all_gather", "reduce_scatter", "all_reduce")
)
SETTINGS = {
    "no flags": "",
    "no latency hiding": "--xla_gpu_enable_latency_hiding_scheduler=false",
    "no pipelining": NO_PIPELINING,
    "all pipelined": NO_PIPELINING.replace("false", "true"),
    "scheduler alone": f"{NO_PIPELINING} {NO_CHUNKS}",
    "all combined": COMBINE_ALL,
    "double buffering": "--xla_gpu_enable_while_loop_double_buffering=true",
    "windowed einsum": "--xla_jf_spmd_threshold_for_windowed_einsum_mib=0",
    "fused all-reduce": "--xla_tpu_enable_async_collective_fusion_fuse_all_reduce=true",
    "one in flight": "--xla_gpu_experimental_parallel_collective_overlap_limit=1",
}


def predict(dumps: Path, *options: str) -> float:
    """The step time of the largest program in a directory of dumps."""
    module = max(dumps.glob("*.before_optimizations.txt"), key=lambda path: path.stat().st_size)
    command = [*STRETTO, "plan", str(module), "--cluster", "local", "--json", *options]
    return float(json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)["step_seconds"])


def show(name: str, predicted: float, measured: float) -> float:
    error = predicted / measured - 1
    print(f"{name:42}{predicted * 1e3:12.3f}{measured * 1e3:12.3f}{error:+8.0%}", flush=True)
    return abs(error)


def workloads(options: argparse.Namespace) -> Iterator[float]:
    for name, case in runpy.run_path(str(options.file)).items():
        if not name.startswith("case_") or options.k not in name:
            continue
        jax.config.update("jax_enable_x64", name.endswith("_f64"))
        program, arguments = case()
        placed = jax.device_put(arguments, jax.devices("stretto")[0])
        with tempfile.TemporaryDirectory() as dumps:
            executable = jax.jit(program).lower(*placed).compile({"xla_dump_to": dumps})
            predicted = predict(Path(dumps))

        def call(executable: Any = executable, placed: Any = placed) -> None:
            jax.block_until_ready(executable(*placed))

        call()
        yield show(name.removeprefix("case_"), predicted, timing.median_seconds_in_turns([call], options.rounds)[0])


@contextmanager
def calibrated_link(yardstick: Any, megabits: float) -> Iterator[None]:
    """A copy of this machine's calibration, with the network measured at that rate."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    stored = Path(os.environ.get("STRETTO_CALIBRATION_DIR") or cache / "stretto/calibration")
    with tempfile.TemporaryDirectory() as copy, mock.patch.dict(os.environ, STRETTO_CALIBRATION_DIR=copy):
        if stored.exists():
            shutil.copytree(stored, copy, dirs_exist_ok=True)
        command = [*STRETTO, "calibrate", "network", "--quick", "--processes=2"]
        command.append(f"--coordinator={yardstick.hosts.ADDRESSES[0]}:{yardstick.FIRST_PORT}")
        with yardstick.hosts.two_hosts() as link:
            link.shape(megabits * MEGABIT)
            for process in [link.start(host, [*command, f"--process={host}"], {}) for host in (0, 1)]:
                if process.child.wait(120):
                    sys.exit(process.errors())
        yield


def on_two_hosts(yardstick: Any, name: str, flags: str, megabits: float, rounds: int) -> tuple[float, float]:
    """The predicted and the measured step."""
    with tempfile.TemporaryDirectory() as dumps:
        flagged = mock.patch.dict(os.environ, STRETTO_FLAGS=f"{flags} --xla_dump_to={dumps}")
        with yardstick.hosts.two_hosts() as link, flagged:
            link.shape(megabits * MEGABIT)
            pair = yardstick.start(link, "stretto", name)
            seconds = [yardstick.step(link, pair)[0] for _ in range(rounds + 1)][1:]
        return predict(Path(dumps), "--hosts=2", "--stretto_threads=1", *flags.split()), statistics.median(seconds)


def load_yardstick(options: argparse.Namespace) -> tuple[Any, list[str]]:
    yardstick = two_hosts.load(options.file)
    return yardstick, [name for name in yardstick.PROGRAMS if options.k in name]


def overlap(options: argparse.Namespace) -> Iterator[float]:
    yardstick, names = load_yardstick(options)
    for megabits in options.rates:
        with calibrated_link(yardstick, megabits):
            for name in names:
                times = on_two_hosts(yardstick, name, "", megabits, options.rounds)
                yield show(f"{name} at {megabits:g} Mbit/s", *times)


def flags(options: argparse.Namespace) -> Iterator[float]:
    yardstick, names = load_yardstick(options)
    megabits = statistics.median_low(options.rates)
    for name in names:
        times = {}
        with calibrated_link(yardstick, megabits):
            for label, setting in SETTINGS.items():
                times[label] = on_two_hosts(yardstick, name, setting, megabits, options.rounds)
                show(f"{name}, {label}", *times[label])
        chosen = min(times, key=lambda label: times[label][0])
        regret = times[chosen][1] / min(measured for _, measured in times.values()) - 1
        print(f"{name}: the predicted best ({chosen}) takes {regret:.1%} longer than the measured best\n")
        yield regret


def main() -> None:
    tasks = {task.__name__: task for task in (workloads, overlap, flags)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("file", type=Path)
    parser.add_argument("-k", default="", help="only programs whose name holds this")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rates", type=float, nargs="+", default=[400, 1200, 3600], help="in Mbit/s")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "stretto")
    print(f"{'ms':42}{'predicted':>12}{'measured':>12}{'error':>8}")
    errors = list(tasks[options.task](options))
    print(f"median {statistics.median(errors):.1%}, worst {max(errors):.1%}")


if __name__ == "__main__":
    main()
