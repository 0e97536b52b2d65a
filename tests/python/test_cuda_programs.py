"""Whole programs on CUDA: dumps, stored executables, profiles, host steps and the command."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from gpus import IS_REAL, gpu_environment, needs_test_driver

STORED = Path(__file__).parent / "stored"

LAYER = """HloModule layer, input_output_alias={ {}: (0, {}, may-alias) }
ENTRY main {
  x = f32[64,64] parameter(0)
  w = f32[64,64] parameter(1)
  y = f32[64,64] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT z = f32[64,64] reverse(y), dimensions={0}
}
"""


@pytest.fixture
def stretto(stretto):
    """Runs a line of the command beside layer.hlo."""
    Path("layer.hlo").write_text(LAYER)

    def run(line, status=0, on_gpu=False):
        return stretto(*line.split(" "), status=status, variables=gpu_environment() if on_gpu else {})

    return run


def test_run_gives_the_cpus_bits_and_times_its_kernels(stretto):
    printed = stretto("run layer.hlo --check --repeat 2 --profile --xla_gpu_autotune_level=0", on_gpu=True)
    assert printed.splitlines()[0] == stretto("run layer.hlo").splitlines()[0]
    assert "the same bits as the interpreter" in printed and re.search(r"% +1 +fusion.* named dot", printed)


def test_compile_writes_ptx_and_a_plan_with_no_gpu(stretto):
    Path("out").mkdir()
    Path("out/kernels.1.ptx").write_text("of an earlier program")
    assert "wrote launch_plan.txt and 1 .ptx file" in stretto("compile layer.hlo --target cuda:sm_90 --out out")
    assert sorted(os.listdir("out")) == ["kernels.0.ptx", "launch_plan.txt"]
    ptx = Path("out/kernels.0.ptx").read_text()
    launched = re.findall(r"launch (\w+) of kernels.0.ptx, grid", Path("out/launch_plan.txt").read_text())
    assert ".target sm_90" in ptx and launched and sorted(launched) == sorted(re.findall(r"\.entry (\w+)", ptx))
    if ptxas := shutil.which("ptxas", path=f"{os.environ['PATH']}:/usr/local/cuda/bin"):
        subprocess.run([ptxas, "-arch=sm_90", "out/kernels.0.ptx", "-o", "kernels.cubin"], check=True)


@needs_test_driver
def test_a_store_from_a_gpu_gives_the_same_kernels_without_one(stretto):
    store = "--xla_gpu_per_fusion_autotune_cache_dir=store"
    required = f"{store} --xla_gpu_require_complete_aot_autotune_results"
    stretto(f"compile layer.hlo --out there {store} --xla_gpu_autotune_level=1", on_gpu=True)
    assert "tuning result: 1 of 1" in stretto(f"compile layer.hlo --target cuda:sm_90 --out here {required}")
    for name in ("kernels.0.ptx", "launch_plan.txt"):
        assert Path("here", name).read_text() == Path("there", name).read_text()
    assert "tuning result: 0 of 1" in stretto(f"compile layer.hlo --target cuda:sm_80 {store}")
    assert "no tuning result is stored" in stretto(f"compile layer.hlo --target cuda:sm_80 {required}", status=2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target cuda:sm_70", "--target takes one of cuda:sm_80, cuda:sm_86"),
        ("--target sm_90", "cuda:sm_120, not 'sm_90'"),
        ("--out out", "needs --target or --stretto_device=cuda"),
        ("--target cuda:sm_90 --out layer.hlo", "cannot write to the directory 'layer.hlo': Not a directory"),
        ("--target cuda:sm_90 --out layer.hlo/out", "cannot make the directory 'layer.hlo/out'"),
        ("--target cuda:sm_90 --out ", "the directory's name is empty"),
        ("--target cuda:sm_90 --stretto_backend=interpreter", "the interpreter has no code"),
        ("--target cuda:sm_90 --stretto_memory_limit_bytes=1000", "layer needs"),
    ],
)
def test_bad_targets_and_directories(stretto, options, message):
    assert message in stretto(f"compile layer.hlo {options}", status=2)
    assert os.listdir() == ["layer.hlo"]


def test_a_warm_cache_generates_no_ptx_and_is_not_the_cpus(run_on_gpus, run_python, tmp_path):
    code = "print(jax.jit(lambda x: jnp.tanh(x).sum(0))(np.ones((99, 9), np.float32)).view('int32').tolist())"
    cache = {"JAX_COMPILATION_CACHE_DIR": tmp_path / "cache", "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0}
    expected = run_python(code, **cache)
    for origin in ("generated", "stored"):
        assert run_on_gpus(code, flags=f"--xla_dump_to={tmp_path}", variables=cache) == expected
        (plan,) = tmp_path.glob("*jit__lambda.sm_*_gpu_after_optimizations-buffer-assignment.txt")
        assert plan.read_text().split()[-1] == origin
    (ptx,) = tmp_path.glob("*jit__lambda.kernels.0.ptx")
    assert ".entry" in ptx.read_text() and len(list(tmp_path.glob("cache/jit__lambda*-cache"))) == 2


def test_stored_samples_callbacks_and_profiles(run_on_gpus, tmp_path):
    """Starting JAX takes longer than these checks, so they share it."""
    code = """
    import gzip, json, pathlib, sys
    from jax.experimental import io_callback, profiler
    folder = pathlib.Path(os.environ["FOLDER"])
    found = {}

    x = jnp.arange(5.0)
    fresh = jax.jit(lambda x: jnp.cumsum(x * 2) + 1).lower(x).compile().runtime_executable()
    header, _, _ = x.device.client.serialize_executable(fresh).partition(b"Stretto executable ")
    load = lambda sample: x.device.client.deserialize_executable(header + sample.read_bytes(), [x.device])
    samples = pathlib.Path(os.environ["STORED"]).glob("*.stretto")
    found["samples"] = {sample.stem: load(sample).execute([x])[0].tolist() for sample in samples}

    os.dup2(os.open(folder / "stderr", os.O_WRONLY | os.O_CREAT), 2)
    seen = found["seen"] = []
    def trip(i, x):
        io_callback(lambda x: seen.append(x.tolist()), None, x, ordered=True)
        return jax.pure_callback(lambda x: np.asarray(jnp.flip(x)), x, x) * 2
    found["looped"] = jax.jit(lambda x: jax.lax.fori_loop(0, 3, trip, x))(np.float32([1, 2])).tolist()

    def layers(x):
        for i in range(6):
            with jax.named_scope(f"layer{i}"):
                x = x - x.sum()
        return x
    compiled = jax.jit(layers).lower(np.ones(300, np.float32)).compile({"xla_tpu_rwb_fusion": False})
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        compiled(np.ones(300, np.float32)).block_until_ready()
    (trace,) = folder.rglob("perfetto_trace.json.gz")
    found["events"] = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    (folder / "costs.pb").write_bytes(profiler.get_profiled_instructions_proto(str(trace.parent)))
    (folder / "found").write_text(json.dumps(found))
    """
    run_on_gpus(code, variables={"FOLDER": tmp_path, "STORED": STORED})
    found = json.loads((tmp_path / "found").read_text())

    assert {"format_1", "format_1_cuda"} <= set(found["samples"])
    assert all(result == [1, 3, 7, 13, 21] for result in found["samples"].values())

    assert (found["seen"], found["looped"]) == ([[1, 2], [4, 2], [4, 8]], [16, 8])
    assert (tmp_path / "stderr").read_text().count("callbacks run on the host") == 1

    events = found["events"]
    (gpu,) = (e["pid"] for e in events if e.get("name") == "process_name" and "/device:GPU:" in e["args"]["name"])
    kernels = [e for e in events if e.get("pid") == gpu and e.get("args", {}).get("hlo_module") == "jit_layers"]
    assert {e["name"].split("/")[1] for e in kernels} == {f"layer{i}" for i in range(6)}
    assert IS_REAL or all(e["dur"] > 0 for e in kernels)
    assert sum(e.get("name") == "Launch command buffer" for e in events) == 1
    costs = (tmp_path / "costs.pb").read_bytes()
    assert all(e["args"]["hlo_op"].encode() in costs for e in kernels)


def test_a_profile_prices_the_next_compile(run_on_gpus, tmp_path):
    code = """
    import gzip, json, pathlib, re
    from jax.experimental import profiler
    folder = pathlib.Path(os.environ["FOLDER"])
    mesh = jax.sharding.Mesh(jax.devices(), ("x",))
    step = jax.shard_map(lambda x: jax.lax.psum(jnp.sqrt(x), "x"), mesh=mesh, in_specs=jax.P("x"), out_specs=jax.P())
    x = jax.device_put(np.ones((2, 5000), np.float32), jax.NamedSharding(mesh, jax.P("x")))
    compiled = jax.jit(step).lower(x).compile()
    with jax.profiler.trace(folder, create_perfetto_trace=True):
        compiled(x).block_until_ready()
    (trace,) = folder.rglob("perfetto_trace.json.gz")
    events = json.loads(gzip.decompress(trace.read_bytes()))["traceEvents"]
    (folder / "costs.pb").write_bytes(profiler.get_profiled_instructions_proto(str(trace.parent)))
    options = {"xla_gpu_pgle_profile_file_or_directory_path": f"{folder}/costs.pb", "xla_dump_to": f"{folder}/dump"}
    jax.jit(step, compiler_options=options).lower(x).compile()
    (schedule,) = (path.read_text() for path in folder.glob("dump/*gpu_after_optimizations.txt"))
    times = [event["dur"] for event in events if event.get("name") == "all-reduce"]
    print(json.dumps([times, *(re.search(f'{key}="(.*?)"', schedule)[1] for key in ("estimated_us", "priced_by"))]))
    """
    printed = run_on_gpus(code, gpus=2, libraries=["libnccl.so.2"], variables={"FOLDER": tmp_path})
    times, estimate, source = json.loads(printed)
    assert source == "profile" and len(times) == 2
    assert float(estimate) == pytest.approx(sum(times) / 2, rel=0.05)
