"""Each flag of the schedulers shows in the dump, and changes no bit. `test_scheduling.py` runs this."""

import re
import subprocess
import sys
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.errors import JaxRuntimeError

MESH = jax.sharding.Mesh(jax.devices("stretto"), ("x",))
KINDS = ["all-gather", "all-reduce", "all-to-all", "collective-permute", "reduce-scatter"]
# Each device is priced as a host, and the passes that merge or cut collectives stay out of the way.
NETWORK = {
    "xla_gpu_analytical_latency_estimator_options": "partition_size=1,nic_speed_gbps=0.2",
    "xla_gpu_all_gather_combine_threshold_bytes": 0,
    "xla_tpu_enable_async_collective_fusion": False,
    "xla_jf_spmd_threshold_for_windowed_einsum_mib": 2**40,
}


def on_mesh(function):
    return jax.shard_map(function, mesh=MESH, in_specs=jax.P("x"), out_specs=jax.P("x"), check_vma=False)


@on_mesh
def every_kind(x):
    moved = [
        lax.all_gather(x, "x", tiled=True),
        lax.psum(x + 1, "x"),
        lax.all_to_all(x + 2, "x", 0, 0, tiled=True),
        lax.ppermute(x + 3, "x", [(i, (i + 1) % 4) for i in range(4)]),
        lax.psum_scatter(x + 4, "x", tiled=True),
    ]
    for _ in range(8):
        x = jnp.sort(jnp.tanh(x @ x), axis=0)
    return x + sum(jnp.sin(part).sum(0) for part in moved)


@on_mesh
def gathered_layers(x):
    """Each gather can start at once, and is four times the size of anything else."""
    y = x
    for layer in range(8):
        whole = lax.all_gather(jnp.roll(x, layer, 1), "x", tiled=True)
        y = jnp.sort(jnp.tanh(y @ whole.T).reshape(128, 4, 128).sum(1), axis=0)
    return y


def uneven_branches(x):
    """Written breadth first, with every large array made before any is used."""
    wide = [jnp.sort(jnp.tile(x + i, (2 + i % 3, 1)), axis=0) for i in range(6)]
    narrow = jnp.sort(x, axis=1)
    for part in wide:
        narrow = jnp.sort(narrow + part[:512], axis=0)
    return narrow


class Compiled(NamedTuple):
    bits: bytes
    text: str  # of the entry computation
    report: str
    temporaries: int

    def number(self, pattern):
        return float(re.search(pattern.replace("N", r"([\d.]+)"), self.report)[1])

    def asynchronous(self):
        return sorted(set(re.findall(r" ([a-z-]+)-start\(", self.text)))

    def window(self, kind):
        """How many kernels run between the first such collective's start and its done."""
        return re.search(rf" {kind}-start\((.*?) {kind}-done\(", self.text, re.DOTALL)[1].count(" fusion(")

    def most_in_flight(self):
        return max(np.cumsum([1 if end == "start" else -1 for end in re.findall(r"-(start|done)\(", self.text)]))

    def attempts(self):
        return [tuple(map(int, found)) for found in re.findall(r"limit (\d+) bytes, peak (\d+) bytes", self.report)]


@pytest.fixture
def build(tmp_path_factory):
    """Compiles and runs a function with some flags, and checks its bits against the run before."""
    earlier = {}

    def run(function, **flags):
        folder = tmp_path_factory.mktemp("dump")
        x = np.random.default_rng(0).standard_normal((512, 128), np.float32)
        program = jax.jit(function).lower(x).compile(NETWORK | flags | {"xla_dump_to": str(folder)})
        result = Compiled(
            np.asarray(program(x)).tobytes(),
            next(folder.glob("*after_optimizations.txt")).read_text().split("ENTRY")[1],
            next(folder.glob("*memory-usage-report.txt")).read_text(),
            program.memory_analysis().temp_size_in_bytes,
        )
        assert earlier.setdefault(function, result.bits) == result.bits
        return result

    return run


def test_collectives_overlap_unless_latency_hiding_is_off(build):
    on = build(every_kind)
    assert on.asynchronous() == KINDS
    assert len(re.findall(r'-start\(.*estimated_us="[\d.]+",exposed_us="[\d.]+"', on.text)) == len(KINDS)
    assert on.number("lower bound N") <= on.number("step N") < on.number("unscheduled N")
    for name in "xla_gpu_enable_latency_hiding_scheduler", "xla_tpu_enable_latency_hiding_scheduler":
        off = build(every_kind, **{name: False}, xla_enable_async_all_gather="kEnabled")
        assert off.asynchronous() == []
        assert off.temporaries <= on.temporaries
        assert off.number("exposed N") == pytest.approx(off.number("communication N"))


def test_turning_latency_hiding_off_takes_no_more_memory():
    """With no transfer to hide, all the layers of this step could share tiles."""

    def step(weights, x):
        def loss(weights):
            y = x
            for w in weights:
                y = jnp.tanh(y @ w)
            return jnp.mean((y - x) ** 2)

        return jax.tree.map(lambda w, gradient: w - 0.1 * gradient, weights, jax.grad(loss)(weights))

    def square(*spec):
        return jax.ShapeDtypeStruct((1024, 1024), np.float32, sharding=jax.NamedSharding(MESH, jax.P(*spec)))

    lowered = jax.jit(step).lower([square()] * 6, square("x"))
    on, off = (
        lowered.compile(NETWORK | {"xla_gpu_enable_latency_hiding_scheduler": hides}).memory_analysis()
        for hides in (True, False)
    )
    assert off.temp_size_in_bytes <= on.temp_size_in_bytes


SWITCHES = [
    ("all-gather", "xla_enable_async_all_gather", "kEnabled", "kDisabled"),
    ("collective-permute", "xla_enable_async_collective_permute", "kEnabled", "kDisabled"),
    ("all-to-all", "xla_tpu_enable_async_all_to_all", True, False),
]


@pytest.mark.parametrize(("kind", "flag", "on", "off"), SWITCHES)
def test_async_flags_are_binding(build, kind, flag, on, off):
    assert build(every_kind, **{flag: off}).asynchronous() == [other for other in KINDS if other != kind]
    # Within a host a transfer takes the cores for itself, so only the flag makes it overlap.
    assert build(every_kind, **{flag: on}, xla_gpu_analytical_latency_estimator_options="").window(kind) > 0


def test_list_of_synchronous_collectives(build):
    assert build(every_kind, xla_gpu_disable_async_collectives="ALLREDUCE,REDUCESCATTER").asynchronous() == [
        "all-gather",
        "all-to-all",
        "collective-permute",
    ]
    assert build(every_kind, xla_gpu_disable_async_collectives="ALLCOLLECTIVES").asynchronous() == []


def test_limit_on_collectives_in_flight(build):
    assert build(every_kind).most_in_flight() > 2
    for limit in 1, 2:
        limited = build(every_kind, xla_gpu_experimental_parallel_collective_overlap_limit=limit)
        assert limited.most_in_flight() == limit


def test_a_slower_network_gets_more_work_between_start_and_done(build):
    @on_mesh
    def beside_a_chain(x):
        y, moved = jnp.tile(x, (8, 1)), lax.all_gather(x, "x", tiled=True)
        for _ in range(24):
            y = jnp.sort(jnp.tanh(y), axis=0)
        return y[:512] + moved

    def window(rate):
        # The usual latencies would outlast the whole chain on a GPU.
        options = f"partition_size=1,nic_speed_gbps={rate},nccl_op_launch_us=1,chunk_prep_us=1,rtt_us=1"
        return build(beside_a_chain, xla_gpu_analytical_latency_estimator_options=options).window("all-gather")

    assert window(0.05) > window(50) > 0


def test_the_memory_limit_holds_overlap_back(build):
    free = build(gathered_layers)
    least = build(gathered_layers, xla_tpu_enable_latency_hiding_scheduler=False)
    fixed = int(free.number("results: N"))
    assert least.temporaries < free.temporaries
    room = (least.temporaries + free.temporaries) // 2
    assert build(gathered_layers, stretto_memory_limit_bytes=fixed + room).temporaries <= room
    halved = build(gathered_layers, stretto_memory_limit_bytes=fixed + 2 * room, xla_gpu_memory_limit_slop_factor=50)
    assert halved.temporaries <= room == halved.attempts()[0][0]


@pytest.mark.parametrize("reruns", [0, 1, 5])
def test_reruns_lower_the_limit(build, reruns):
    limit = 10 << 20  # Of which 1% is too little for any order.
    flags = {"stretto_memory_limit_bytes": limit, "xla_gpu_memory_limit_slop_factor": 1}
    compiled = build(gathered_layers, **flags, xla_latency_hiding_scheduler_rerun=reruns)
    limits, peaks = zip(*compiled.attempts(), strict=True)
    assert limits == pytest.approx([limits[0] * 0.9**attempt for attempt in range(reruns + 1)], abs=10)
    assert compiled.temporaries <= peaks[0]


def test_memory_schedulers(build):
    peaks = {}
    for name in "kList", "kDfs", "kPostOrder", "kDefault", "kBrkga":
        compiled = build(uneven_branches, xla_memory_scheduler=name)
        peaks[name] = compiled.number(f"memory scheduler {name}: took .*, peak N bytes")
        assert peaks[name] == compiled.temporaries
    assert len(set(peaks.values())) > 1
    assert peaks["kBrkga"] <= peaks["kDefault"] <= min(peaks["kList"], peaks["kDfs"], peaks["kPostOrder"])


def test_the_scheduled_dump_can_be_read_back(tmp_path):
    jax.jit(every_kind).lower(np.zeros((512, 128), np.float32)).compile(NETWORK | {"xla_dump_to": str(tmp_path)})
    dump = next(tmp_path.glob("*after_optimizations.txt"))
    assert "all-gather-start" in dump.read_text()
    subprocess.run([sys.executable, "-m", "stretto", "plan", dump, "--cluster", "local"], check=True)


def test_tuning_leaves_the_schedule_alone(build):
    assert build(every_kind, xla_gpu_autotune_level=1).text == build(every_kind).text


def test_a_program_that_cannot_fit_names_its_buffers_and_the_remedies(build):
    peak = int(build(uneven_branches, xla_memory_scheduler="kBrkga").number("peak: N"))
    build(uneven_branches, xla_memory_scheduler="kBrkga", stretto_memory_limit_bytes=peak)
    with pytest.raises(JaxRuntimeError, match="RESOURCE_EXHAUSTED: Out of memory") as raised:
        build(uneven_branches, stretto_memory_limit_bytes=peak - 1)
    assert f"scheduled_on_four_devices.py:{uneven_branches.__code__.co_firstlineno + 2}" in str(raised.value)
    assert "--xla_memory_scheduler=kBrkga" in str(raised.value)
