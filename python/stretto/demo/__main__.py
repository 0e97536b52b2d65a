"""Trains a small transformer on Stretto, compares its speed with XLA's, and shows that threads change no bit."""

import argparse
import sys
import textwrap

import jax
import numpy as np

from stretto import PLATFORM
from stretto.demo import corpus, model
from stretto.demo.training import Run, train

BATCH_ROWS = 16
XLA_STEPS = 100
SAMPLE_LENGTH = 400


def _parse_steps() -> int:
    parser = argparse.ArgumentParser(prog="python -m stretto.demo", description=__doc__)
    parser.add_argument("--steps", type=int, default=1000, help="how many steps to train for (%(default)s)")
    steps: int = parser.parse_args().steps
    if not 1 <= steps <= 100_000:
        parser.error("--steps must be from 1 to 100000")
    return steps


def _print_sample(text: corpus.Corpus, run: Run) -> None:
    prompt = text.tokens[: model.CONTEXT]
    keys = jax.random.split(jax.random.key(1), SAMPLE_LENGTH)
    tokens = jax.jit(model.continuation)(run.weights, prompt, keys)
    print(f"\nThe loss went from {run.losses[0]:.2f} to {run.losses[-1]:.2f}. The model writes:\n")
    print(textwrap.indent(textwrap.fill(text.decode(np.asarray(tokens)), 76), "    "), end="\n\n", flush=True)


def main() -> int:
    steps = _parse_steps()
    jax.config.update("jax_platforms", f"{PLATFORM},cpu")
    text = corpus.load()
    batches = text.batches(steps, BATCH_ROWS, model.CONTEXT + 1)
    weights = jax.device_get(model.initial_weights(jax.random.key(0), len(text.alphabet)))
    size = sum(array.size for array in jax.tree.leaves(weights))
    print(jax.devices()[0].client.platform_version.splitlines()[-1])
    print(f"Training {size:,} weights on {len(text.tokens):,} characters of {text.source}.\n", flush=True)

    on_all = train("Stretto, all threads", weights, batches, PLATFORM)
    _print_sample(text, on_all)
    on_xla = train("XLA, to compare speed", weights, batches[:XLA_STEPS], "cpu")
    on_one = train("Stretto again, one thread", weights, batches, PLATFORM, stretto_threads=1)

    print(f"\n{'':22}{'step time':>10}   hash of the weights")
    for name, run in (("Stretto, one thread", on_one), ("Stretto, all threads", on_all)):
        print(f"{name:22}{run.step_seconds * 1e3:7.1f} ms   {run.weights_hash()}")
    print(f"{'XLA, all threads':22}{on_xla.step_seconds * 1e3:7.1f} ms")
    is_same = on_one.weights_hash() == on_all.weights_hash()
    print(f"\nStretto runs at {on_xla.step_seconds / on_all.step_seconds:.2f} times XLA's speed.", end=" ")
    print("The weights are the same bits on one thread and on all." if is_same else "THE WEIGHTS DIFFER: a bug.")
    return 0 if is_same else 1


if __name__ == "__main__":
    sys.exit(main())
