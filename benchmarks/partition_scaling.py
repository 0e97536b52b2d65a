"""Times the compilation of a transformer's training step for 8 devices and for 1,024. Nothing is run."""

import argparse
import os
import time

import jax
import machine
from programs.parallel_transformers import KINDS, training_step

SIZES = {"b": 1024, "s": 16, "m": 1024, "h": 8, "w": 32, "f": 1024, "v": 2048, "e": 1024}


def compile_seconds(kind: str, devices: int, layers: int) -> float:
    step, arguments = training_step(KINDS[kind], jax.devices()[:devices], layers, SIZES)
    lowered = step.lower(*arguments)
    start = time.perf_counter()
    lowered.compile()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=4)
    parser.add_argument("--repeats", type=int, default=3, help="the shortest time counts (default: 3)")
    parser.add_argument("--kind", choices=[name for name in KINDS if name.startswith(("data", "fully"))])
    parser.add_argument(
        "--partition-only", action="store_true", help="stop after partitioning, as the interpreter does"
    )
    options = parser.parse_args()
    jax.config.update("jax_platforms", "stretto")
    jax.config.update("jax_num_cpu_devices", 1024)
    jax.config.update("jax_enable_compilation_cache", False)
    if options.partition_only:
        os.environ["STRETTO_FLAGS"] = os.environ.get("STRETTO_FLAGS", "") + " --stretto_backend=interpreter"

    kind = options.kind or "fully sharded and tensor"
    pairs = [[compile_seconds(kind, devices, options.layers) for devices in (1024, 8)] for _ in range(options.repeats)]
    many, few = (min(times) for times in zip(*pairs, strict=True))
    print(f"{machine.description()}; {kind}, {options.layers} layers")
    print(f"8 devices: {few:.3f} s; 1,024 devices: {many:.3f} s; {many / few:.2f} times as long")


if __name__ == "__main__":
    main()
