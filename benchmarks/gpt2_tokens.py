"""Times the GPT-2 example on both back ends in turns, beside the bandwidth that its weights allow.

It needs the `examples` extra, and downloads the weights on its first run.
"""

import statistics
import sys
import time
from pathlib import Path
from typing import Any

import jax
import machine

ROUNDS = 7
TOKENS = 24


def main() -> None:
    sys.path.insert(0, str(Path(__file__).parents[1] / "examples"))
    gpt2: Any = __import__("gpt2")
    config, tokenizer, weights = gpt2.load(gpt2.find(gpt2.MODEL))
    prompt = tokenizer.encode(gpt2.PROMPT).ids
    # A token reads one row of the positions' table, and none of the checkpoint's attention masks.
    read = sum(w.nbytes for name, w in weights.items() if name != "wpe.weight" and not name.endswith(".attn.bias"))
    copies = {name: jax.device_put(weights, jax.devices(name)[0]) for name in ("stretto", "cpu")}

    rates: dict[str, list[float]] = {"stretto": [], "cpu": [], "bandwidth": []}
    for _ in range(ROUNDS):
        for name, copy in copies.items():
            with jax.default_device(jax.devices(name)[0]):
                times = [time.perf_counter() for _ in gpt2.generate(config, copy, prompt, TOKENS)]
            rates[name].append((TOKENS - 2) / (times[-1] - times[1]))  # The first two tokens compile.
        rates["bandwidth"].append(machine.bandwidth(read) / read)

    ours, peer, limit = (statistics.median(samples) for samples in rates.values())
    print(f"tokens a second: Stretto {ours:.1f}, XLA {peer:.1f}, ratio {ours / peer:.2f}")
    print(f"reading {read / 1e6:.0f} MB a token allows {limit:.1f}, of which Stretto reaches {ours / limit:.0%}")


if __name__ == "__main__":
    main()
