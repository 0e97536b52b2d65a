"""What a stranger does after installing. `./dev test-install` runs it."""

import re

import pytest

TWO_PROCESSES = """
import socket, subprocess, sys
PROCESS = '''
import sys, jax, numpy as np
jax.distributed.initialize(sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1])
rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
numbers = jax.make_array_from_callback((100_000,), rows, np.arange(100_000, dtype=np.int32).__getitem__)
print(jax.default_backend(), jax.device_count(), int((numbers % 7).sum()))
'''
with socket.create_server(("127.0.0.1", 0)) as spare:
    address = f"127.0.0.1:{spare.getsockname()[1]}"
job = [subprocess.Popen([sys.executable, "-c", PROCESS, address, str(number)]) for number in range(2)]
sys.exit(any([process.wait(120) for process in job]))
"""

# Numba, jaxlib and Triton each bring an LLVM; PyTorch and SciPy each bring a BLAS.
NEIGHBOURS = """
import sys, numpy as np
matrix = np.random.default_rng(0).normal(size=(200, 200)).astype("float32") + 20 * np.eye(200, dtype="float32")

def with_stretto(x):
    import jax, jax.numpy as jnp
    assert jax.default_backend() == "stretto"
    return np.asarray(jax.jit(lambda x: jnp.tanh(jnp.linalg.inv(x) @ x.T))(x))

def with_torch(x):
    import torch
    x = torch.from_numpy(x)
    return torch.tanh(torch.linalg.inv(x) @ x.T).numpy()

def with_numba(x):
    import numba
    return numba.njit(lambda x: np.tanh(np.linalg.inv(x) @ np.ascontiguousarray(x.T)))(x)

def with_scipy(x):
    import scipy.linalg
    return np.tanh(scipy.linalg.inv(x) @ x.T)

results = [globals()["with_" + name](matrix) for name in sys.argv[1:]]
for result in results:
    np.testing.assert_allclose(result, results[0], atol=1e-3)
assert np.float32(1e-40) * np.float32(0.5) > 0, "something left subnormals flushed"

import jax.numpy as jnp, torch
print(torch.from_dlpack(jnp.from_dlpack(torch.arange(4.0)) * 2).tolist())
"""

PROGRAM = "x = f32[3] iota(), iota_dimension=0  ROOT y = f32[3] multiply(x, x)"


def test_the_wheel_is_portable_and_small(wheel):
    assert "manylinux" in wheel.name
    assert wheel.stat().st_size < 100e6


def test_the_fresh_debian_has_nothing_that_builds_stretto(from_wheel):
    packages = from_wheel("dpkg-query", "--show", "--showformat=${Package}\n").split()
    assert "python3" in packages
    assert not [name for name in packages if re.search(r"clang|llvm|ucx|fmt|cmake|^(g\+\+|gcc|binutils)$", name)]


def test_the_demo_runs(installed):
    assert "the same bits on one thread and on all" in installed("python", "-m", "stretto.demo", "--steps=20")


def test_two_processes_form_a_job(installed):
    total = sum(number % 7 for number in range(100_000))
    assert installed("python", "-c", TWO_PROCESSES).splitlines() == [f"stretto 2 {total}"] * 2


def test_the_command_runs_and_finds_its_own_network_library(installed):
    report = installed("stretto", "doctor")
    assert "All is well." in report
    assert re.search(r"network library .*site-packages/stretto/ucx/", report)
    assert "{0, 1, 4}" in installed("sh", "-c", f"echo 'main {{ {PROGRAM} }}' > m.hlo && stretto run m.hlo --check")


@pytest.mark.parametrize("order", ["stretto torch numba scipy stretto", "scipy numba torch stretto numba torch"])
def test_it_shares_a_process_with_pytorch_numba_and_scipy(from_wheel, order):
    assert from_wheel("python", "-c", NEIGHBOURS, *order.split()).strip() == "[0.0, 2.0, 4.0, 6.0]"
