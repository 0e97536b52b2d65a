"""Times steps of two hosts with no flag set, and with each of the settings that XLA's guides suggest.

The programs and the rate-limited link are those of `overlap.py` and `hosts.py` in the yardsticks' folder. The settings
take turns, and times are medians. Needs root and two cores.
"""

import argparse
import statistics
import sys
from typing import Any

import two_hosts

COMBINED = [
    f"--xla_gpu_{kind}_combine_threshold_bytes={2**23}" for kind in ("all_gather", "reduce_scatter", "all_reduce")
]
PIPELINED = [f"--xla_gpu_enable_pipelined_{kind}=true" for kind in ("all_gather", "reduce_scatter", "all_reduce")]
FUSED = [
    f"--xla_tpu_enable_async_collective_fusion{part}=true" for part in ("", "_fuse_all_gather", "_fuse_all_reduce")
]
CHAINS = [
    "--xla_tpu_enable_ici_ag_pipelining=true",
    "--xla_tpu_enable_ag_backward_pipelining=true",
    "--xla_should_allow_loop_variant_parameter_in_chain=kEnabled",
    "--xla_should_add_loop_invariant_op_in_chain=kEnabled",
    "--xla_tpu_enable_data_parallel_all_reduce_opt=true",
    "--xla_tpu_data_parallel_opt_different_sized_ops=true",
]
SETTINGS = {
    "no flags": [],
    "GPU": [*PIPELINED, *COMBINED, "--xla_gpu_enable_while_loop_double_buffering=true"],
    "TPU": [*FUSED, *CHAINS, "--xla_enable_async_all_gather=kEnabled"],
    "windowed": [*PIPELINED, "--xla_jf_spmd_threshold_for_windowed_einsum_mib=0"],
}


def measure(overlap: Any, name: str, rate: float, rounds: int) -> list[float]:
    with overlap.hosts.two_hosts() as link:
        link.shape(rate * 1e6 / 8)
        pairs = []
        for port, flags in enumerate(SETTINGS.values(), overlap.FIRST_PORT):
            variables = {"JAX_PLATFORMS": "stretto", "STRETTO_FLAGS": " ".join(flags)}
            command = [sys.executable, overlap.__file__, "--child"]
            pairs.append([link.start(host, [*command, str(host), str(port), name], variables) for host in (0, 1)])
            overlap.step(link, pairs[-1])
        samples = [[overlap.step(link, pair)[0] for pair in pairs] for _ in range(rounds)]
    return [statistics.median(times) for times in zip(*samples, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    two_hosts.add_folder_option(parser)
    parser.add_argument("-k", default="", help="only programs whose name holds this")
    parser.add_argument("--rate", type=float, default=600, help="of the link, in Mbit/s")
    parser.add_argument("--rounds", type=int, default=9)
    options = parser.parse_args()
    overlap = two_hosts.load(options.yardsticks / "overlap.py")
    print(f"{'ms':17}" + "".join(f"{title:>10}" for title in SETTINGS) + "  no flags / best")
    for name in (name for name in overlap.PROGRAMS if options.k in name):
        times = measure(overlap, name, options.rate, options.rounds)
        cells = "".join(f"{seconds * 1e3:10.0f}" for seconds in times)
        print(f"{name:17}{cells}{times[0] / min(times[1:]):17.2f}", flush=True)


if __name__ == "__main__":
    main()
