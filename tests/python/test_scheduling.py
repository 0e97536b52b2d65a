"""The schedulers, as a user of JAX meets them."""

import subprocess
import sys
from pathlib import Path


def test_flags_on_four_devices(monkeypatch):
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "4")
    tests = Path(__file__).with_name("scheduled_on_four_devices.py")
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", tests]
    child = subprocess.run(command, capture_output=True, text=True, timeout=600)
    assert child.returncode == 0, child.stdout + child.stderr


def test_the_planned_peak_is_what_the_process_comes_to_use(run_python):
    code = """
        def status(key):
            with open("/proc/self/status") as lines:
                return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(key))

        def loss(weights, x):
            return jnp.sum(jax.lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)[0] ** 2)

        arguments = jax.block_until_ready((jnp.ones((8, 64, 64)), jnp.ones((32768, 64))))
        step = jax.jit(jax.grad(loss)).lower(*arguments).compile()
        plan = step.memory_analysis()
        before = status("VmRSS")
        jax.block_until_ready(step(*arguments))
        print((status("VmHWM") - before) / (plan.temp_size_in_bytes + plan.output_size_in_bytes))
    """
    ratio = float(run_python(code))
    print(f"measured over planned: {ratio:.3f}")
    assert 0.9 < ratio < 1.1


def test_the_limit_is_detected(run_python):
    code = """
        count = jax.devices()[0].memory_stats()["bytes_limit"] // 4
        try:
            jax.jit(jnp.sort).lower(jax.ShapeDtypeStruct((count // 1024, 1024), jnp.float32)).compile()
        except jax.errors.JaxRuntimeError as error:
            print(error)
    """
    assert run_python(code).startswith("RESOURCE_EXHAUSTED: Out of memory: jit_sort needs")
