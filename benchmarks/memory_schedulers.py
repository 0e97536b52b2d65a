"""Prints the MiB of temporaries that each memory scheduler plans for the cases of `run.py`, and for XLA:CPU's."""

import argparse
from pathlib import Path

import jax
import measure
import run
from cases import find_cases

SCHEDULERS = ["kList", "kDfs", "kPostOrder", "kDefault", "kBrkga"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", type=Path, nargs="*", default=[run.HERE / "programs"])
    parser.add_argument("-k", default="", help="only cases whose name holds this")
    options = parser.parse_args()
    jax.config.update("jax_platforms", "stretto,cpu")
    print(f"{'':24}" + "".join(f"{title:>12}" for title in [*SCHEDULERS, "XLA:CPU"]))
    for name, file, function in find_cases(options.paths):
        if options.k not in name:
            continue
        program, arguments, _ = measure.load(str(file), function)
        lowered = jax.jit(program).lower(*arguments)
        compiled = [lowered.compile({"xla_memory_scheduler": scheduler}) for scheduler in SCHEDULERS]
        with jax.default_device(jax.devices("cpu")[0]):
            compiled.append(jax.jit(program).lower(*arguments).compile())
        sizes = [executable.memory_analysis().temp_size_in_bytes / 2**20 for executable in compiled]
        print(f"{name:24}" + "".join(f"{size:12.2f}" for size in sizes), flush=True)


if __name__ == "__main__":
    main()
