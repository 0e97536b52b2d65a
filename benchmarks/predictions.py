"""Sets the step times that `stretto plan --cluster local` predicts beside measured ones.

Run `stretto calibrate` first. `workloads FILE` times the case_* functions of a file on one device. `overlap FILE` times
the programs of the two-host yardstick at three link rates, and `flags FILE` under ten settings of the flags, to see how
far the predicted best is from the measured best. Those two need what the yardstick needs: root and two cores.
"""

import argparse
import importlib
import json
import os
import runpy
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jax
import timing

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
    command = [sys.executable, "-m", "stretto", "plan", str(module), "--cluster", "local", "--json", *options]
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
def more_flags(flags: str) -> Iterator[None]:
    before = os.environ.get("STRETTO_FLAGS", "")
    os.environ["STRETTO_FLAGS"] = f"{before} {flags}"
    try:
        yield
    finally:
        os.environ["STRETTO_FLAGS"] = before


def on_two_hosts(yardstick: Any, name: str, flags: str, megabits: float, rounds: int) -> tuple[float, float]:
    """The predicted and the measured step. Both the job and the plan are told the link's rate."""
    speed = f"--xla_gpu_analytical_latency_estimator_options=nic_speed_gbps={megabits * MEGABIT / 1e9}"
    with tempfile.TemporaryDirectory() as dumps, more_flags(f"{flags} {speed}"):
        with yardstick.hosts.two_hosts() as link, more_flags(f"--xla_dump_to={dumps}"):
            link.shape(megabits * MEGABIT)
            pair = yardstick.start(link, "stretto", name)
            seconds = [yardstick.step(link, pair)[0] for _ in range(rounds + 1)][1:]
        return predict(Path(dumps), "--hosts", "2", "--stretto_threads=1"), statistics.median(seconds)


def load_yardstick(options: argparse.Namespace) -> tuple[Any, list[str]]:
    sys.path.insert(0, str(options.file.parent))
    yardstick = importlib.import_module(options.file.stem)
    return yardstick, [name for name in yardstick.PROGRAMS if options.k in name]


def overlap(options: argparse.Namespace) -> Iterator[float]:
    yardstick, names = load_yardstick(options)
    for name in names:
        for megabits in options.rates:
            yield show(f"{name} at {megabits:g} Mbit/s", *on_two_hosts(yardstick, name, "", megabits, options.rounds))


def flags(options: argparse.Namespace) -> Iterator[float]:
    yardstick, names = load_yardstick(options)
    megabits = statistics.median_low(options.rates)
    for name in names:
        times = {}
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
