"""Sharded programs on GPUs: their bits, their traces and their jobs, and the flags' own tests run there again."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from gpus import UNTUNED, gpu_environment, needs_test_driver, on_like_devices
from test_calibrate import calibrate
from test_distributed import devices, run_job, spare_address

NCCL = ("libnccl.so.2",)

# Training with sharded weights and rows. It prints a hash of what this process can see of the results.
TRAINING = """
import hashlib
from jax import NamedSharding, P, lax
mesh = jax.sharding.Mesh(np.array(jax.devices()).reshape(2, 2), ("rows", "columns"))
random = np.random.default_rng(0)

def normal(shape, *spec):
    array = random.standard_normal(shape, np.float32) / 4
    return jax.make_array_from_callback(shape, NamedSharding(mesh, P(*spec)), array.__getitem__)

def loss(weights, x):
    def layer(x, w):
        return lax.with_sharding_constraint(jax.nn.softmax(x @ w) + x, NamedSharding(mesh, P("rows"))), None
    return jnp.square(lax.scan(layer, x, weights)[0]).mean()

@jax.jit
def step(weights, x):
    value, gradient = jax.value_and_grad(loss)(weights, x)
    narrow = jax.shard_map(lambda a: lax.psum(a.astype(jnp.bfloat16), ("rows", "columns")), mesh=mesh,
                           in_specs=P(("columns", "rows")), out_specs=P())
    weights = lax.with_sharding_constraint(weights - gradient, NamedSharding(mesh, P(None, "rows", "columns")))
    return weights, lax.with_sharding_constraint((value, weights.sum(0), narrow(x)), NamedSharding(mesh, P()))

weights, x = normal((3, 24, 24), None, "rows", "columns"), normal((40, 24), "rows")
for _ in range(2):
    weights, seen = step(weights, x)
print(hashlib.sha256(b"".join(np.asarray(part).tobytes() for part in seen)).hexdigest())
"""

# Prints, for each GPU, the most kernels that ran wholly within one collective.
OVERLAP = """
import glob, json

def chain(x):
    moved = lax.psum(jnp.tile(x, (512, 1)), "rows")
    for _ in range(4):
        x = jnp.sort(jnp.tanh(x), axis=0)
    return x + moved[-1]

mapped = jax.shard_map(chain, mesh=mesh, in_specs=P("rows"), out_specs=P("rows"), check_vma=False)
for hides in True, False:
    options = {"xla_gpu_enable_latency_hiding_scheduler": hides, "xla_tpu_enable_async_collective_fusion": False}
    compiled = jax.jit(mapped, compiler_options=options).lower(x).compile()
    with jax.profiler.trace(folder := f"{os.environ['FOLDER']}/{hides}"):
        compiled(x).block_until_ready()
    (path,) = glob.glob(f"{folder}/**/*.xplane.pb", recursive=True)
    counts = []
    for plane in jax.profiler.ProfileData.from_file(path).planes:
        lines = {line.name.split()[-1]: list(line.events) for line in plane.lines if "GPU" in plane.name}
        for sum_ in lines.get("Communication", []):
            counts.append(sum(sum_.start_ns <= it.start_ns and it.end_ns <= sum_.end_ns for it in lines["Compute"]))
    print(json.dumps(counts))
"""


def test_training_has_the_cpus_bits_and_collectives_overlap_kernels(run_python, run_on_gpus, tmp_path):
    on_cpu = run_python(TRAINING, JAX_NUM_CPU_DEVICES=4)
    printed = run_on_gpus(TRAINING + OVERLAP, 4, "--xla_gpu_autotune_level=0", NCCL, variables={"FOLDER": tmp_path})
    on_gpus, hidden, exposed = printed.splitlines()
    assert on_gpus == on_cpu
    assert len(json.loads(hidden)) == 4 and min(json.loads(hidden)) > 0
    assert json.loads(exposed) == [0] * 4

    ending = """
if me == 1:
    time.sleep(1)  # Its last messages must have left.
    os.kill(os.getpid(), signal.SIGKILL)
print(error_of(lambda: jax.block_until_ready(step(weights, x))))
os._exit(0)  # JAX would wait for the dead one.
"""
    survivor, killed = run_job(
        TRAINING + ending, [f"--stretto_device=cuda --xla_gpu_autotune_level=0 {devices(2)}"] * 2, [0, -signal.SIGKILL]
    )
    assert survivor.split()[0] == killed == on_cpu
    assert "lost process 1" in survivor


def test_a_callback_may_run_programs_unless_they_have_collectives_too(run_on_gpus):
    code = """
        total = jax.pmap(lambda a: jax.lax.psum(a, "i"), "i")
        def around(inner):
            shape = jax.ShapeDtypeStruct((), np.float32)
            call = lambda a: jax.pure_callback(lambda a: np.asarray(inner(np.full(2, a)))[0], shape, a)
            return jax.pmap(lambda a: jax.lax.psum(call(jax.lax.psum(a, "i")), "i"), "i")(np.ones(2))
        try: around(total).block_until_ready()
        except Exception as error: print("cannot run another such program" in str(error))
        print(around(jax.pmap(lambda a: a + 1)))
    """
    assert run_on_gpus(code, 2, libraries=NCCL) == "True\n[6. 6.]"


@needs_test_driver
def test_an_old_nccl_is_named_and_other_programs_still_run(run_on_gpus):
    code = """
        try: jax.pmap(lambda a: jax.lax.psum(a, "i"), "i")(np.ones(2)).block_until_ready()
        except Exception as error: print(error)
        print(jax.pmap(lambda a: a + 1)(np.ones(2)))
    """
    printed = run_on_gpus(code, 2, libraries=NCCL, nccl_version=21205)
    assert re.fullmatch(r".*collectives between GPUs need NCCL 2.18 or newer, and this is 2.12\n\[2. 2.\]", printed)


def test_calibration_measures_collectives_within_a_process_and_across_a_job(tmp_path):
    variables = gpu_environment(2, libraries=NCCL)
    child = calibrate(tmp_path / "alone", "collectives", memory=100_000, **variables)
    assert child.returncode == 0, child.stderr
    (table,) = (path.read_text() for path in tmp_path.glob("alone/*_sm_*/collectives.txtpb"))
    opcodes = re.findall(r'opcode: "(.*?)"', table)
    assert set(opcodes) == {"all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute"}
    rates = list(map(float, re.findall(r"throughput_bytes_per_sec: (\S+)", table)))
    assert len(rates) == len(opcodes) and min(rates) > 0

    address = spare_address()

    def run(process):
        job = [f"--coordinator={address}", "--processes=2", f"--process={process}"]
        own = on_like_devices({"STRETTO_FLAGS": "--stretto_device=cuda"}, process)
        return calibrate(tmp_path / str(process), *job, memory=4_000_000, JAX_COORDINATOR_BIND_ADDRESS=address, **own)

    with ThreadPoolExecutor(2) as pool:
        children = list(pool.map(run, range(2)))
    assert [child.returncode for child in children] == [0, 0], [child.stderr for child in children]
    (stored,) = {path.read_text() for path in tmp_path.glob("[01]/*_sm_*/cluster.txtpb")}
    rate = float(re.search(r"\bnetwork {[^}]*bytes_per_second: (\S+)", stored)[1])
    assert rate == pytest.approx(1e9 * float(re.search(r"network: (\S+) GB/s", children[0].stdout)[1]), rel=1e-3)


# By file: how many GPUs its own process needs, and the tests that are about the CPU.
RERUNS = {
    "test_autotuning.py": (1, ""),
    "test_collectives.py": (1, "arena_runs_out"),
    "test_cost_flags.py": (1, ""),
    "test_distributed.py": (1, ""),
    "test_kernel_flags.py": (1, ""),
    "test_overlap.py": (1, ""),
    "scheduled_on_four_devices.py": (4, ""),
    "on_eight_devices.py": (8, ""),
    "sharded_operations.py": (8, ""),
}


@pytest.mark.skipif(not os.environ.get("STRETTO_TEST_GPU_FLAGS"), reason="`./dev test-gpu-flags` runs it")
@pytest.mark.parametrize("name", RERUNS)
def test_the_cpus_tests_pass_on_gpus(name):
    count, left_out = RERUNS[name]
    choice = " and ".join(f"not {words}" for words in left_out.split())
    flags = "" if name == "test_autotuning.py" else UNTUNED
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-k", choice, Path(__file__).with_name(name)],
        env=os.environ | gpu_environment(count, flags, NCCL) | {"JAX_NUM_CPU_DEVICES": str(count)},
        capture_output=True,
        text=True,
        timeout=1200,
    )
    assert child.returncode == 0, child.stdout + child.stderr
