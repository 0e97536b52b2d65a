"""Counts the bytes that each device receives in a transformer's training step, in Stretto's program and in XLA's.

Nothing is run. A collective counts as in a ring: an all-reduce of n bytes among k devices as 2 n (k - 1) / k.
"""

import argparse
import math
import re
from collections import Counter

import jax
from programs.parallel_transformers import KINDS, training_step

SIZES = {"b": 16, "s": 256, "m": 256, "h": 8, "w": 32, "f": 1024, "v": 2048, "e": 8}
COLLECTIVE = re.compile(
    r" = (.*?) (all-gather|all-reduce|all-to-all|reduce-scatter|collective-permute|collective-broadcast)\((.*)"
)


def array_bytes(shapes: str) -> int:
    arrays = re.findall(r"[a-z](\d*)\w*\[([\d,]*)\]", shapes.replace("bf16", "f16"))
    return sum(int(bits or 8) // 8 * math.prod(map(int, re.findall(r"\d+", dims))) for bits, dims in arrays)


def group_size(fields: str, devices: int) -> int:
    if listed := re.search(r"replica_groups=\{\{([\d,]+)", fields):
        return listed[1].count(",") + 1
    if compact := re.search(r"replica_groups=\[\d+,(\d+)\]", fields):
        return int(compact[1])
    if mesh := re.search(r"replica_groups=mesh\[(.*?)\].*?\{('.*?)\}", fields):
        sizes = dict(re.findall(r"'(\w+)'=(\d+)", mesh[1]))
        return math.prod(int(part or sizes[axis]) for axis, part in re.findall(r"'(\w+)'(?::\(\d+\)(\d+))?", mesh[2]))
    return devices


def received_bytes(program: str, devices: int) -> Counter[str]:
    """By kind of collective, for a program whose loops hold none."""
    received: Counter[str] = Counter()
    for shapes, kind, fields in COLLECTIVE.findall(program):
        k = group_size(fields, devices)
        others = (k - 1) / k
        share = {"all-gather": others, "all-to-all": others, "all-reduce": 2 * others, "reduce-scatter": k - 1}
        received[kind] += round(array_bytes(shapes) * share.get(kind, 1))
    return received


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, choices=[2, 4, 8], default=8)
    parser.add_argument("--layers", type=int, default=2)
    parser.add_argument("--only", choices=KINDS, action="append", help="may be repeated")
    parser.add_argument("--details", action="store_true", help="list the bytes by kind of collective")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "stretto,cpu")
    jax.config.update("jax_num_cpu_devices", options.devices)

    print(f"{'parallelism':26}{'Stretto':>12}{'XLA':>12}{'ratio':>8}")
    for name in options.only or KINDS:
        counts = []
        for platform in ("stretto", "cpu"):
            step, arguments = training_step(KINDS[name], jax.devices(platform), options.layers, SIZES)
            counts.append(received_bytes(step.lower(*arguments).compile().as_text(), options.devices))
        ours, theirs = (count.total() for count in counts)
        print(f"{name:26}{ours:12,}{theirs:12,}{ours / theirs:8.2f}", flush=True)
        for kind in sorted(counts[0] | counts[1]) if options.details else []:
            print(f"  {kind:24}{counts[0][kind]:12,}{counts[1][kind]:12,}")


if __name__ == "__main__":
    main()
