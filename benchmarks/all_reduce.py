"""Times an f32 all-reduce on Stretto and on XLA:CPU, in turns: in one process, or across several with Gloo as the peer.

A size is that of one device's array. A time is the median of calls from Python that each wait for their result.
With --link, the two processes run on pretend hosts whose link has that rate, and the figure is the share of the rate
that the array's bytes get. That needs root, and the folder that holds hosts.py on PYTHONPATH.
"""

import argparse
import importlib
import json
import os
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import jax
import machine
import numpy as np
import timing

PLATFORMS = ("stretto", "cpu")
SIZES = [1024 * 4**step for step in range(10)]
LINK_SIZE = 64 << 20
ENVIRONMENT = {"JAX_PLATFORMS": ",".join(PLATFORMS)}

Seconds = list[list[float]]  # by size, then by platform


def prepare(platform: str, size: int) -> Callable[[], object]:
    """Compiles the all-reduce and checks its result."""
    mesh = jax.sharding.Mesh(np.array(jax.devices(platform)), ("x",))
    split, whole = jax.P("x"), jax.P()
    row = np.arange(size // 4, dtype=np.float32) % 1000
    x = jax.make_array_from_callback((mesh.size * row.size,), jax.NamedSharding(mesh, split), lambda _: row)
    total = jax.jit(jax.shard_map(lambda x: jax.lax.psum(x, "x"), mesh=mesh, in_specs=split, out_specs=whole))
    if not np.array_equal(total(x).addressable_data(0), row * mesh.size):
        raise SystemExit(f"{platform} is wrong at {size} bytes")
    return lambda: total(x).block_until_ready()


def measure(size: int, rounds: int) -> list[float]:
    calls = [prepare(platform, size) for platform in PLATFORMS]
    samples: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, seconds in zip(calls, samples, strict=True):
            timing.wait_until_idle()
            call()  # Brings the processes into step. For the same reason, the count must not depend on the clock.
            for _ in range(min(max((16 << 20) // size, 1), 50)):
                start = time.perf_counter()
                call()
                seconds.append(time.perf_counter() - start)
    return [statistics.median(seconds) for seconds in samples]


def serve(options: argparse.Namespace) -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Gloo prints too.
    jax.config.update("jax_num_cpu_devices", options.devices)
    address, process = options.child
    if options.processes > 1:
        jax.distributed.initialize(
            address,
            options.processes,
            int(process),
            cluster_detection_method="deactivate",
            coordinator_bind_address=address,
        )
    print(json.dumps([measure(size, options.rounds) for size in options.sizes]), file=answers, flush=True)


def child_command(address: str, process: int) -> list[str]:
    return [sys.executable, *sys.argv, "--child", address, str(process)]


def run_here(processes: int) -> Seconds:
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    children = [
        subprocess.Popen(child_command(address, process), env=os.environ | ENVIRONMENT, stdout=subprocess.PIPE)
        for process in range(processes)
    ]
    answers = [child.communicate()[0] for child in children]
    if any(child.returncode for child in children):
        raise SystemExit("a process failed")
    seconds: Seconds = json.loads(answers[0])
    return seconds


def run_across_link(bytes_per_second: float) -> Seconds:
    try:
        hosts = importlib.import_module("hosts")
    except ImportError:
        raise SystemExit("--link needs the folder that holds hosts.py on PYTHONPATH") from None
    with hosts.two_hosts() as link:
        link.shape(bytes_per_second)
        pair = [link.start(host, child_command(f"{hosts.ADDRESSES[0]}:7700", host), ENVIRONMENT) for host in (0, 1)]
        seconds: Seconds = [process.answer(600) for process in pair][0]
        return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--processes", type=int, default=1)
    parser.add_argument("--devices", type=int, help="in each process (default: 2 in all, or 1 each)")
    parser.add_argument("--link", type=float, metavar="MBIT", help="the rate of a link between two pretend hosts")
    parser.add_argument("--sizes", type=int, nargs="+", metavar="BYTES", help="default: 1 KiB to 256 MiB")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--child", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    options.processes = 2 if options.link else options.processes
    options.devices = options.devices or (2 if options.processes == 1 else 1)
    options.sizes = options.sizes or ([LINK_SIZE] if options.link else SIZES)
    if min(options.processes, options.devices, options.rounds, min(options.sizes) // 4) < 1:
        parser.error("counts must be positive, and sizes at least 4")
    if options.child:
        return serve(options)

    rate = options.link and options.link * 1e6 / 8
    seconds = run_across_link(rate) if rate else run_here(options.processes)
    print(f"{machine.description()}; processes x devices: {options.processes} x {options.devices}")
    print(f"{'bytes':>10}{'Stretto, us':>14}{'XLA, us':>14}{'speed-up':>10}")
    for size, (ours, peer) in zip(options.sizes, seconds, strict=True):
        shares = f"   of the link: {size / ours / rate:.1%} and {size / peer / rate:.1%}" if rate else ""
        print(f"{size:>10}{ours * 1e6:>14.0f}{peer * 1e6:>14.0f}{peer / ours:>10.2f}{shares}")
    print(f"geometric mean {statistics.geometric_mean(peer / ours for ours, peer in seconds):.2f}")


if __name__ == "__main__":
    main()
