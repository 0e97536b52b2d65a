"""Runs the tests on Stretto, with XLA:CPU beside it as the yardstick."""

import os
import subprocess
import sys
import textwrap

import pytest

os.environ["JAX_PLATFORMS"] = "stretto,cpu"


@pytest.fixture
def run_python():
    """Runs code in a new process, with more environment variables. Gives what it printed."""

    def run(code, **variables):
        prelude = "import os, jax, jax.numpy as jnp, numpy as np\n"
        child = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(code)],
            env=os.environ | {name: str(value) for name, value in variables.items()},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert child.returncode == 0, child.stderr
        return child.stdout.strip()

    return run


@pytest.fixture
def on_xla():
    """Calls a function, under `jit`, on XLA:CPU."""
    import jax

    def call(function, *arguments):
        with jax.default_device(jax.devices("cpu")[0]):
            return jax.jit(function)(*arguments)

    return call
