"""The workloads of ../shared/bench, at full size or at one that the emulator runs in a second.

As a program, it writes their HLO into full/ and reduced/ of the folder that it is given.
"""

import ast
import sys
from pathlib import Path

import pytest

SHARED = Path(__file__).parents[3] / "shared"
SOURCE = SHARED / "bench/workloads.py"

needs_workloads = pytest.mark.skipif(not SOURCE.exists(), reason="../shared is absent")

# For each workload, the integers of its source and what takes their places. Some sums stay longer than a leaf.
REDUCED_SIZES = {
    "matmul": {1024: 70},
    "matmul_bf16": {512: 40, 2048: 272, 1024: 48},
    "mlp_train": {784: 260, 1024: 24, 512: 20, 128: 18},
    "transformer_train": {2048: 40, 192: 16, 4: 1, 129: 21},
    "transformer_decode": {8: 2, 384: 16, 48: 3, 256: 18, 2048: 40},
    "attention": {1024: 34, 8: 2, 64: 8},
    "convnet_train": {32: 4, 64: 8, 128: 16, 16: 2},
    "lstm_train": {160: 13, 512: 32, 128: 8, 100: 4, 16: 3, 32: 5},
    "norm_gelu_softmax": {4096: 9, 768: 300},
    "ode_gradient_f64": {10_000: 12},
    "hmc_f64": {300: 3, 400: 260, 10: 2},
    "wave_stencil": {100: 5, 500: 36},
    "nbody": {1000: 37, 5: 2},
    "graph_network_gradient": {10_000: 30, 100_000: 200, 32: 8},
    "sort_and_top_k": {200_000: 2500, 32: 2, 32_000: 2100},
    "soft_k_means": {20_000: 270, 5: 2},
    "random_walks": {2000: 18, 1000: 270},
    "tiny_call": {},
}


def load(name, reduced):
    """The workload's function and arguments. Switches JAX to its precision."""
    import jax

    tree = ast.parse(SOURCE.read_text())
    cases = {node.name: node for node in tree.body if getattr(node, "name", "").startswith("case_")}
    assert set(cases) == {f"case_{each}" for each in REDUCED_SIZES}
    for node in ast.walk(cases[f"case_{name}"]):
        if reduced and isinstance(node, ast.Constant) and type(node.value) is int:
            node.value = REDUCED_SIZES[name].get(node.value, node.value)
    names = {}
    exec(compile(tree, SOURCE, "exec"), names)
    jax.config.update("jax_enable_x64", name.endswith("_f64"))
    return names[f"case_{name}"]()


def hlo_of(name, reduced):
    import jax

    function, arguments = load(name, reduced)
    return jax.jit(function).lower(*arguments).as_text("hlo")


if __name__ == "__main__":
    for size in ("full", "reduced"):
        folder = Path(sys.argv[1], size)
        folder.mkdir()
        for workload in REDUCED_SIZES:
            (folder / f"{workload}.hlo").write_text(hlo_of(workload, size == "reduced"))
