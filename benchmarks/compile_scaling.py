"""Times the compilation of a transformer's gradient with its layers unrolled, and again with ten times as many."""

import argparse
import statistics
from typing import Any

import jax
import jax.numpy as jnp
import machine
import measure
import numpy as np
import timing

TOKENS, WIDTH, HEADS = 24, 48, 4
SHAPES = {"qkv": (WIDTH, 3 * WIDTH), "out": (WIDTH, WIDTH), "up": (WIDTH, 4 * WIDTH), "down": (4 * WIDTH, WIDTH)}


def loss(layers: Any, x: Any) -> Any:
    for layer in layers:
        q, k, v = jnp.split((jax.nn.standardize(x) @ layer["qkv"]).reshape(TOKENS, 3 * HEADS, -1), 3, axis=1)
        x += jax.nn.dot_product_attention(q, k, v, is_causal=True).reshape(x.shape) @ layer["out"]
        x += jax.nn.gelu(jax.nn.standardize(x) @ layer["up"]) @ layer["down"]
    return jnp.mean(x**2)


def compile_seconds(depth: int, device: Any) -> float:
    """From StableHLO to the first result, less the time of a call."""
    rng = np.random.default_rng(0)
    layers = [{name: rng.standard_normal(shape, np.float32) / 20 for name, shape in SHAPES.items()}] * depth
    jax.clear_caches()
    call, _, wait = measure.first_call(jax.grad(loss), (layers, rng.random((TOKENS, WIDTH), np.float32)), device)
    return wait - statistics.median(timing.time_one_turn(call))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=4, help="of the smaller program (default: 4)")
    parser.add_argument("--platform", choices=["stretto", "cpu"], default="stretto", help="cpu is XLA")
    options = parser.parse_args()
    if options.layers < 1:
        parser.error("--layers must be at least 1")

    jax.config.update("jax_enable_compilation_cache", False)
    device = measure.start_up(options.platform)
    # The larger goes first, so that any code which a back end keeps between programs cannot flatter the growth.
    large, small = (compile_seconds(depth, device) for depth in (10 * options.layers, options.layers))
    print(f"{machine.description()}; {options.platform}")
    print(f"{options.layers} layers: {small:.3f} s; {10 * options.layers} layers: {large:.3f} s")
    print(f"ten times the layers take {large / small:.1f} times as long")


if __name__ == "__main__":
    main()
