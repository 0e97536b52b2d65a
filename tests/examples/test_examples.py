"""Runs each example as a user would, in a process of its own, on Stretto and on XLA:CPU."""

import functools
import importlib.util
import os
import pickle
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"

LIBRARIES = {
    "gpt2": ["huggingface_hub", "safetensors", "tokenizers"],
    "flax_training": ["flax", "optax"],
    "diffrax_fit": ["diffrax", "optax"],
    "numpyro_nuts": ["numpyro"],
}

SAVE_RESULTS = """
import pathlib, pickle, runpy, sys, jax
results = runpy.run_path(sys.argv[1], run_name="__main__")["results"]
pathlib.Path(sys.argv[2]).write_bytes(pickle.dumps(jax.device_get(results)))
"""


def require_libraries(example):
    if missing := [name for name in LIBRARIES[example] if importlib.util.find_spec(name) is None]:
        pytest.skip(f"{example} needs {', '.join(missing)}: pip install '.[examples]'")


def run_python(platform, *arguments, one_core=False):
    """Gives what it printed."""
    pin = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))] if one_core else []
    command = [*pin, sys.executable, *map(str, arguments)]
    environment = os.environ | {"JAX_PLATFORMS": platform}
    child = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert child.returncode == 0, child.stderr
    assert child.stdout.endswith(f"on {platform}\n")
    return child.stdout


@functools.cache
def results(example, platform, one_core=False):
    require_libraries(example)
    with tempfile.NamedTemporaryFile() as file:
        run_python(platform, "-c", SAVE_RESULTS, EXAMPLES / f"{example}.py", file.name, one_core=one_core)
        return pickle.load(file)


@pytest.fixture
def gpt2_folder():
    require_libraries("gpt2")
    example = runpy.run_path(str(EXAMPLES / "gpt2.py"))
    try:
        return example["find"](example["MODEL"])
    except OSError as error:
        pytest.skip(f"the weights of {example['MODEL']} cannot be downloaded: {error}")


def test_gpt2_chooses_the_same_64_tokens_as_xla(gpt2_folder):
    ours, xla = (
        run_python(platform, EXAMPLES / "gpt2.py", "--model", gpt2_folder, "--tokens", 64).splitlines()[:-1]
        for platform in ("stretto", "cpu")
    )
    assert ours == xla
    assert len(" ".join(ours).split()) > 40


def test_flax_learns_as_on_xla():
    ours, xla = (results("flax_training", platform) for platform in ("stretto", "cpu"))
    np.testing.assert_allclose(ours["losses"], xla["losses"], rtol=1e-3)
    assert ours["accuracy"] > 0.9


def test_diffrax_finds_the_rates_by_the_same_gradients_as_xla():
    ours, xla = (results("diffrax_fit", platform) for platform in ("stretto", "cpu"))
    np.testing.assert_allclose(ours["gradients"], xla["gradients"], rtol=0, atol=1e-6)
    np.testing.assert_allclose(ours["rates"], [1.1, 0.4, 0.1, 0.4], rtol=0.03)


def test_nuts_finds_the_same_posterior_as_xla():
    ours, xla = (results("numpyro_nuts", platform) for platform in ("stretto", "cpu"))
    assert ours.keys() == xla.keys() == {"slopes", "spread", "intercepts"}
    for name in xla:
        # With a thousand effective draws each, these bounds are over four standard errors.
        deviation = xla[name].std((0, 1))
        np.testing.assert_array_less(abs(ours[name].mean((0, 1)) - xla[name].mean((0, 1))), 0.2 * deviation)
        np.testing.assert_allclose(ours[name].std((0, 1)), deviation, rtol=0.2)


@pytest.mark.parametrize("example", ["flax_training", "diffrax_fit", "numpyro_nuts"])
def test_the_bits_repeat_on_one_core(example):
    first, second = results(example, "stretto"), results(example, "stretto", one_core=True)
    assert {name: x.tobytes() for name, x in first.items()} == {name: x.tobytes() for name, x in second.items()}
