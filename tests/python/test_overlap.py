"""The passes that create overlap, on JAX programs: their flags show in dumps and traces, and change no bit."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest
from gpus import IS_IN_USE as ON_GPUS
from jax.experimental import io_callback

PRELUDE = """
import glob, json
from pathlib import Path
from jax.sharding import NamedSharding, PartitionSpec as P
mesh = jax.sharding.Mesh(np.array(jax.devices()), ("x",))
rng = np.random.default_rng(0)

def place(array, *spec):
    return jax.lax.with_sharding_constraint(array, NamedSharding(mesh, P(*spec)))

def normal(shape, *spec):
    return jax.device_put(rng.standard_normal(shape, np.float32), NamedSharding(mesh, P(*spec)))

def bits(results):
    return [np.asarray(leaf).tobytes() for leaf in jax.tree.leaves(results)]
"""

SCAN = """
def step(weights, x):
    layer = lambda x, w: (place(jnp.tanh(x @ place(w)), "x"), None)
    loss, grads = jax.value_and_grad(lambda weights: jax.lax.scan(layer, x, weights)[0].sum())(weights)
    return loss, place(grads, None, "x")

arguments = normal((5, 12, 12), None, "x"), normal((8, 12), "x")
expected = bits(jax.jit(step, compiler_options={"stretto_backend": "interpreter"})(*arguments))
reports = []
for number, options in enumerate(json.loads(os.environ["OPTIONS"])):
    folder = Path(os.environ["FOLDER"], str(number))
    assert bits(jax.jit(step, compiler_options=options | {"xla_dump_to": str(folder)})(*arguments)) == expected, options
    reports.append("".join(path.read_text() for path in folder.glob("*step.overlap.txt")))
print(json.dumps(reports))
"""


def test_flags_act_on_a_differentiated_scan(run_python, tmp_path):
    effects = {
        "pipelining: all-gather": {"xla_gpu_enable_pipelined_all_gather": True},
        "pipelining: reduce-scatter": {"xla_gpu_enable_pipelined_reduce_scatter": True},
        "double buffering": {"xla_gpu_enable_while_loop_double_buffering": True},
        "windowed einsum": {"xla_jf_spmd_threshold_for_windowed_einsum_mib": 0},
        "collective fusion": {"xla_tpu_enable_async_collective_fusion_fuse_all_gather": True},
        "combining: all-gather": {
            "xla_gpu_enable_while_loop_double_buffering": True,
            "xla_gpu_all_gather_combine_threshold_bytes": 2**20,
        },
    }
    # With no scheduler there is no search, so only the flags act.
    plain = {"xla_gpu_enable_latency_hiding_scheduler": False}
    options = json.dumps([plain, *effects.values()])
    without, *reports = json.loads(run_python(PRELUDE + SCAN, OPTIONS=options, FOLDER=tmp_path, JAX_NUM_CPU_DEVICES=4))
    assert without == ""
    for effect, report in zip(effects, reports, strict=True):
        assert effect in report


TRACED = """
arguments = normal((64, 32), None, "x"), normal((32, 16), "x")
step = lambda x, w: place(x @ w)
fused = jax.jit(step, compiler_options={"xla_tpu_enable_async_collective_fusion_fuse_all_reduce": True})
assert bits(fused(*arguments)) == bits(jax.jit(step)(*arguments))
with jax.profiler.trace(os.environ["FOLDER"]):
    fused(*arguments).block_until_ready()
profile = jax.profiler.ProfileData.from_file(glob.glob(os.environ["FOLDER"] + "/**/*.xplane.pb", recursive=True)[0])
events = [event for plane in profile.planes for line in plane.lines for event in line.events]
spans = lambda name: [(event.start_ns, event.end_ns) for event in events if event.name == name]
kernels = {event.name.split("/")[-1] for event in events if "fused_step_1/" in event.name}
print(json.dumps([spans("fused_step_1"), spans("all-reduce"), sorted(kernels)]))
"""


def test_the_trace_shows_chunks_inside_their_fused_step(run_python, tmp_path):
    steps, transfers, kernels = json.loads(run_python(PRELUDE + TRACED, FOLDER=tmp_path, JAX_NUM_CPU_DEVICES=4))
    assert kernels == [f"chunk_{number}_of_4" for number in (1, 2, 3, 4)]
    assert (len(steps), len(transfers)) == (4, 16 if ON_GPUS else 4), "each GPU has its own"
    for start, end in transfers:
        assert any(first <= start and end <= last for first, last in steps)


@pytest.mark.parametrize("trips", [0, 1, 2, 5])
def test_double_buffering_keeps_effects_in_order(trips):
    seen = []

    def trip(total, value):
        io_callback(lambda total: seen.append(int(total)), None, total, ordered=True)
        return total + value, None

    options = {"xla_gpu_enable_while_loop_double_buffering": True}
    total = jax.jit(lambda values: jax.lax.scan(trip, 0, values)[0], compiler_options=options)(np.arange(1, trips + 1))
    jax.effects_barrier()
    assert [*seen, int(total)] == [count * (count + 1) // 2 for count in range(trips + 1)]


LARGE_SCAN = """
def step(weights, x):
    layer = lambda x, w: (place(jnp.tanh(x @ place(w)), "x"), None)
    loss = lambda weights: jnp.mean((jax.lax.scan(layer, x, weights)[0] - x) ** 2)
    value, grads = jax.value_and_grad(loss)(weights)
    return value, place(weights - 0.1 * grads, None, None, "x"), place(grads, None, None, "x")

array = lambda shape, *spec: jax.ShapeDtypeStruct(shape, np.float32, sharding=NamedSharding(mesh, P(*spec)))
jax.jit(step).lower(array((6, 1024, 1024), None, None, "x"), array((1024, 1024), "x")).compile({"xla_dump_to": "."})
"""

SLOW_HOSTS = """
version: 1
name: "slow"
device {
  is_gpu: false cores: 1 cache_bytes: 524288 vector_bytes: 32 operations_per_second: 5e9 launch_seconds: 1e-6
  memory_bytes_per_second: 16e9 cache_bytes_per_second: 96e9 gemm_flops { key: "f32" value: 60e9 } gemm_efficiency: 0.9
}
devices_per_host: 1
in_host { bytes_per_second: 1e10 launch_seconds: 7e-6 }
network {
  bytes_per_second: 75e6 launch_seconds: 3e-5 chunk_seconds: 2e-5 round_trip_seconds: 6e-5 chunk_bytes: 4194304
}
"""


def test_early_pipelining_does_not_keep_the_search_from_windowed_einsums(run_python, stretto, tmp_path):
    run_python(PRELUDE + LARGE_SCAN, JAX_NUM_CPU_DEVICES=2)
    Path("slow.txtpb").write_text(SLOW_HOSTS)
    plan = [
        "plan",
        next(tmp_path.glob("*step.before_optimizations.txt")),
        "--cluster=slow.txtpb",
        "--hosts=2",
        "--json",
    ]
    found, windowed = (
        json.loads(stretto(*plan, *flags))["step_seconds"]
        for flags in ([], ["--xla_jf_spmd_threshold_for_windowed_einsum_mib=0"])
    )
    assert found <= 1.01 * windowed
