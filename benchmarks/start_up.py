"""Times a new process from before `import jax` to the result of its first call, on Stretto and on XLA:CPU."""

import argparse
import os
import statistics
import subprocess
import sys

FIRST_CALL = """
import time
start = time.perf_counter()
import jax
{prelude}
jax.jit(lambda x: jax.numpy.tanh(x) * 2 + 1)(1.0).block_until_ready()
print(time.perf_counter() - start, jax.default_backend())
"""
# XLA's process must not pay for finding and loading the plugin.
WITHOUT_STRETTO = "import sys, types; sys.modules['stretto'] = types.SimpleNamespace(initialize=lambda: None)"


def seconds_to_first_result(platform: str) -> float:
    code = FIRST_CALL.format(prelude=WITHOUT_STRETTO if platform == "cpu" else "")
    environment = {name: value for name, value in os.environ.items() if name != "JAX_PLATFORMS"}
    seconds, used = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True).split()
    if used != platform:
        sys.exit(f"the process for {platform} ran on {used}")
    return float(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15, help="processes of each kind (%(default)s)")
    rounds = parser.parse_args().rounds
    pairs = [(seconds_to_first_result("stretto"), seconds_to_first_result("cpu")) for _ in range(rounds)]
    ours, theirs = (statistics.median(times) * 1e3 for times in zip(*pairs, strict=True))
    difference = statistics.median(a - b for a, b in pairs) * 1e3
    print(f"Stretto {ours:.0f} ms, XLA:CPU {theirs:.0f} ms; the median difference is {difference:+.0f} ms")


if __name__ == "__main__":
    main()
