"""Runs the tests on Stretto, with XLA:CPU beside it as the yardstick."""

import os
import subprocess
import sys
import textwrap

import pytest
from gpus import gpu_environment, on_like_devices

os.environ["JAX_PLATFORMS"] = "stretto,cpu"


@pytest.fixture
def run_python():
    """Runs code in a new process, with more environment variables. Gives what it printed."""

    def run(code, **variables):
        prelude = "import os, jax, jax.numpy as jnp, numpy as np\n"
        child = subprocess.run(
            [sys.executable, "-c", prelude + textwrap.dedent(code)],
            env=os.environ | {name: str(value) for name, value in on_like_devices(variables).items()},
            capture_output=True,
            text=True,
            timeout=300,
        )
        assert child.returncode == 0, child.stderr
        return child.stdout.strip()

    return run


@pytest.fixture
def stretto(tmp_path, monkeypatch):
    """Runs the command in an empty folder, checks its exit status, and gives all that it printed."""
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0, start=("-m", "stretto"), variables=()):
        command = [sys.executable, *start, *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=environment | dict(variables), timeout=300)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def on_xla():
    """Calls a function, under `jit`, on XLA:CPU."""
    import jax

    def call(function, *arguments):
        with jax.default_device(jax.devices("cpu")[0]):
            return jax.jit(function)(*arguments)

    return call


@pytest.fixture
def run_on_gpus(run_python):
    """As `run_python`, on GPUs. It takes the arguments of `gpu_environment`, and the code may `import gpus`."""

    def run(code, *arguments, variables=(), **settings):
        path = os.pathsep.join(filter(None, [os.path.dirname(__file__), os.environ.get("PYTHONPATH")]))
        return run_python(code, **gpu_environment(*arguments, **settings) | {"PYTHONPATH": path} | dict(variables))

    return run
