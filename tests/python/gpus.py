"""The GPUs that tests run on: the test driver's, or with STRETTO_TEST_GPU=real the machine's own."""

import ctypes
import functools
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

IS_REAL = os.environ.get("STRETTO_TEST_GPU") == "real"
DOUBLES = Path(__file__).parents[2] / "build/tests/cuda/test_gpu"

IS_IN_USE = "--stretto_device=cuda" in os.environ.get("STRETTO_FLAGS", "")  # by this process
UNTUNED = "--xla_gpu_autotune_level=0"  # The emulator takes minutes to time a large kernel's candidates.

needs_host_memory = pytest.mark.skipif(IS_IN_USE, reason="a GPU's arrays are not in the host's memory")
needs_test_driver = pytest.mark.skipif(IS_REAL, reason="it looks into the test driver")


def gpu_environment(gpus=1, flags="", libraries=(), **settings):
    """The variables that put a new process on that many GPUs. Skips the test if they are not to be had.

    `flags` join --stretto_device=cuda. `libraries` are the file names of the doubles needed beside the driver.
    `settings` are those of tests/cuda/test_gpu/driver/settings.h; a real GPU ignores them.
    """
    variables = {"STRETTO_FLAGS": f"--stretto_device=cuda {flags}".strip()}
    if IS_REAL:
        if _real_gpus() < gpus:
            pytest.skip(f"it needs {gpus} GPUs, and this machine has {_real_gpus()}")
        visible = os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(map(str, range(gpus))))
        return variables | {"CUDA_VISIBLE_DEVICES": ",".join(visible.split(",")[:gpus])}
    for library in ("libcuda.so.1", *libraries):
        if not (DOUBLES / library).exists():
            pytest.skip(f"the double of {library} is not built: run `ninja -C build test_gpu`")
    variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, [str(DOUBLES), os.environ.get("LD_LIBRARY_PATH")]))
    return variables | {
        f"STRETTO_TEST_GPU_{name.upper()}": str(value) for name, value in {"count": gpus, **settings}.items()
    }


def two_gpus_or_one():
    """For a test that shows more on two, and should still run on a machine that has one."""
    return 1 if IS_REAL and _real_gpus() < 2 else 2


def on_like_devices(variables, taken=0):
    """The variables of a process that a test starts. If it or the test is on GPUs, it gets one for each of its devices.

    `taken` is how many of the machine's real GPUs the job's earlier processes have.
    """
    asks = "--stretto_device=cuda" in variables.get("STRETTO_FLAGS", "")
    has_gpus = {"STRETTO_TEST_GPU_COUNT", "CUDA_VISIBLE_DEVICES"} & variables.keys()
    if has_gpus or not (asks or IS_IN_USE):
        return variables
    count = device_count(variables)
    flags = variables.get("STRETTO_FLAGS", "")
    if UNTUNED in os.environ.get("STRETTO_FLAGS", ""):
        flags = f"{UNTUNED} {flags}"
    result = variables | gpu_environment(taken * IS_REAL + count, flags)
    if IS_REAL:
        result["CUDA_VISIBLE_DEVICES"] = ",".join(result["CUDA_VISIBLE_DEVICES"].split(",")[taken:])
    return result


def device_count(variables):
    flag = re.search(r"device_count=(\d+)", variables.get("STRETTO_FLAGS", ""))
    return int(variables.get("JAX_NUM_CPU_DEVICES", flag[1] if flag else 1))


def driver_calls(function):
    """In a process on the test driver: how often the function, named without its version, has been called."""
    count = ctypes.CDLL("libcuda.so.1").stretto_test_gpu_calls
    count.restype = ctypes.c_int64
    return count(function.encode())


@functools.cache
def _real_gpus():
    code = """import ctypes
driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
print(count.value)"""
    return int(subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout)
