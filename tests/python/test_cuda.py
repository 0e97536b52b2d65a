"""Choosing CUDA, and the runtime's tests again on GPUs."""

import ctypes
import os
import re
import subprocess
import sys
from pathlib import Path

import jax
import pytest
from gpus import gpu_environment, needs_test_driver, two_gpus_or_one
from jax.errors import JaxRuntimeError
from test_distributed import run_job

NO_DRIVER = r"Stretto cannot use CUDA, because NVIDIA's driver is not installed \([^()\n]*\)"


@pytest.fixture
def no_driver():
    try:
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        return
    pytest.skip("this machine has NVIDIA's driver")


def python(*arguments, **variables):
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=os.environ | variables, cwd=Path(__file__).parent, capture_output=True, text=True, timeout=600
    )


def test_the_runtimes_tests_pass_on_gpus():
    count = two_gpus_or_one()
    files = "only_on_gpus.py", "test_buffers.py", "test_callbacks.py", "test_executables.py"
    child = python("-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", "not cache", *files, **gpu_environment(count))
    assert child.returncode == 0, child.stdout + child.stderr


@pytest.mark.parametrize("platforms", ["", "stretto"])
def test_without_a_driver_jax_says_one_sentence_each_time(no_driver, platforms):
    code = """import jax
for _ in range(2):
    try: jax.numpy.ones(1)
    except RuntimeError as error: print(error)"""
    child = python("-c", code, STRETTO_FLAGS="--stretto_device=cuda", JAX_PLATFORMS=platforms)
    assert re.fullmatch(f"({NO_DRIVER}\n)\\1", child.stdout), child.stdout + child.stderr


def test_without_a_driver_the_command_says_one_sentence(no_driver, tmp_path):
    (tmp_path / "m.hlo").write_text("ENTRY m { x = f32[2] parameter(0)  ROOT y = add(x, x) }")
    child = python("-m", "stretto", "run", tmp_path / "m.hlo", "--stretto_device=cuda")
    assert child.returncode == 2 and re.fullmatch(f"stretto: {NO_DRIVER}\n", child.stderr), child.stderr


@needs_test_driver  # JAX's own CUDA plugin, where it is installed, loads the driver.
def test_gpus_are_not_used_unless_asked_for(run_on_gpus):
    code = 'print(jnp.ones(2).sum().device.device_kind, "libcuda" in open("/proc/self/maps").read())'
    assert run_on_gpus(code, variables={"STRETTO_FLAGS": ""}) == "cpu False"


def test_one_program_cannot_ask_for_gpus():
    with pytest.raises(JaxRuntimeError, match="put --stretto_device=cuda in STRETTO_FLAGS"):
        jax.jit(abs, compiler_options={"stretto_device": "cuda"})(1)


def test_a_process_may_take_some_of_the_gpus_and_of_their_memory(run_on_gpus):
    code = """
        jax.config.update("jax_cuda_visible_devices", "1")
        (device,) = jax.devices()
        print(device.id, device.local_hardware_id, device.memory_stats()["bytes_limit"], jnp.ones(3).sum())
    """
    assert run_on_gpus(code, 2, "--stretto_memory_limit_bytes=9000000") == "0 1 9000000 3.0"


@needs_test_driver
def test_a_fault_on_the_gpu_is_an_error_and_the_process_exits_cleanly(run_on_gpus):
    code = """
        try: print(jnp.arange(3) * 2)
        except Exception as error: print(error)
    """
    assert "CUDA takes no more until the process restarts" in run_on_gpus(code, fail="cuLaunchKernel:1:700")


@needs_test_driver
def test_arrays_move_between_processes_which_each_pin_one_arena():
    code = """
    import re
    array = np.arange(70_001, dtype=np.float32)
    moved = jax.device_put(sharded(array, jax.devices()[:1]), sharded(array, jax.devices()[1:]).sharding)
    maps = open("/proc/self/smaps").read()
    unshared = re.findall(r"^Size: +(\\d+) kB\\n(?:(?!VmFlags).*\\n)*VmFlags:.* dc ", maps, re.M)
    print([(shard.data == array).all().item() for shard in moved.addressable_shards], sum(map(int, unshared)) // 32768)
    """
    variables = gpu_environment(1, "--megascale_grpc_premap_memory_bytes=33554432")
    assert run_job(code, [variables.pop("STRETTO_FLAGS")] * 2, **variables) == ["[] 1", "[True] 1"]


def test_doctor_shows_and_checks_the_gpus():
    count = two_gpus_or_one()
    child = python("-m", "stretto", "doctor", **gpu_environment(count))
    assert child.returncode == 0, child.stdout + child.stderr
    assert re.search(
        rf"^  GPU {count - 1} +.*, sm_\d+, .*\n  GPUs +{count}, in use; the driver is for CUDA 1\d\.\d+$",
        child.stdout,
        re.M,
    )
