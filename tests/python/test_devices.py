"""Runs the tests that need a process of their own, since JAX fixes its devices when it starts."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import pytest


@pytest.mark.parametrize("name", ["on_eight_devices.py", "sharded_operations.py"])
def test_programs_on_several_devices(name):
    tests = Path(__file__).with_name(name)
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": "8"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert child.returncode == 0, child.stdout + child.stderr


@pytest.mark.parametrize(("setting", "count"), [({}, "3"), ({"JAX_NUM_CPU_DEVICES": 5}, "5")])
def test_number_of_devices(run_python, setting, count):
    flag = "--xla_force_host_platform_device_count=3"
    assert run_python("print(jax.device_count('stretto'))", XLA_FLAGS=flag, **setting) == count


def test_no_devices_is_an_error(run_python):
    code = """
        try:
            jax.devices()
        except RuntimeError as error:
            print(error)
    """
    assert "xla_force_host_platform_device_count" in run_python(code, JAX_NUM_CPU_DEVICES=0)


def test_persistent_cache_of_a_sharded_program(run_python, tmp_path):
    code = """
        events = []
        jax.monitoring.register_event_listener(lambda event, **_: events.append(event.split("/")[-1]))
        rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("x",)), jax.P("x"))
        x = jax.device_put(np.arange(8.0).reshape(4, 2), rows)
        events.clear()
        y = jax.jit(lambda x: x - x.sum(0))(x)
        print(np.asarray(y).sum(), y.sharding.is_equivalent_to(rows, 2), "cache_hits" in events)
    """
    variables = {
        "JAX_NUM_CPU_DEVICES": 4,
        "JAX_COMPILATION_CACHE_DIR": tmp_path,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    }
    assert [run_python(code, **variables) for _ in range(2)] == ["-84.0 True False", "-84.0 True True"]


@pytest.mark.skipif(jax.__version_info__ >= (0, 11), reason="newer JAX has dropped GSPMD")
def test_gspmd_on_over_a_hundred_devices_in_another_order(run_python):
    code = """
        from jax._src.sharding_impls import GSPMDSharding
        proto = jax._src.lib.xla_client.OpSharding()
        proto.type, proto.replicate_on_last_tile_dim = proto.Type.OTHER, True
        proto.tile_assignment_dimensions, proto.tile_assignment_devices = [51, 2], [i * 5 % 102 for i in range(102)]
        x = jax.device_put(np.arange(51), GSPMDSharding(jax.devices(), proto))
        print(jax.jit(lambda x: (x * x).sum())(x))
    """
    assert run_python(code, JAX_NUM_CPU_DEVICES=102, JAX_USE_SHARDY_PARTITIONER=0) == "42925"
