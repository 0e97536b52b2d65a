"""`stretto plan`, run as a user runs it."""

import json
import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

DATA = Path(__file__).parents[3] / "shared/data"

# Eight layers, each of whose weights is gathered from 16 devices.
LAYERS = """HloModule layers, entry_computation_layout={(bf16[8,512,8192], bf16[4096,8192])->bf16[4096,8192]}
test {
  i = s32[] parameter(0)  x = bf16[4096,8192] parameter(1)  w = bf16[8,512,8192] parameter(2)
  n = s32[] constant(8)
  ROOT more = compare(i, n), direction=LT
}
layer {
  i = s32[] parameter(0)  x = bf16[4096,8192] parameter(1)  w = bf16[8,512,8192] parameter(2)
  zero = s32[] constant(0)  one = s32[] constant(1)  next = add(i, one)
  slab = bf16[1,512,8192] dynamic-slice(w, i, zero, zero), dynamic_slice_sizes={1,512,8192}
  shard = bf16[512,8192] reshape(slab)
  whole = all-gather(shard), replica_groups=[1,16]<=[16], dimensions={0}, metadata={op_name="jit(f)/weights"}
  y = dot(x, whole), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT state = tuple(next, y, w)
}
ENTRY main {
  w = bf16[8,512,8192] parameter(0)  x = bf16[4096,8192] parameter(1)  zero = s32[] constant(0)
  stack = while(zero, x, w), condition=test, body=layer
  ROOT y = get-tuple-element(stack), index=1
}
"""
LAYER_FLOPS = 2 * 4096 * 8192 * 8192

# Layers, width, heads, key heads, hidden width, sequences on a device; and the layer's products that run again.
LLAMAS = {
    "hlo_llama31_8b_bf16_2x8": (32, 4096, 32, 8, 14336, 2, ""),
    "hlo_llama31_70b_bf16_16x8": (80, 8192, 64, 8, 28672, 2, "all but the last"),
    "hlo_llama31_405b_bf16_64x8": (126, 16384, 128, 8, 53248, 1, "all but the last"),
    "hlo_llama31_405b_fp8_16x8": (126, 16384, 128, 8, 53248, 1, "all but the last"),
}


def command(*arguments, status=0):
    child = subprocess.run(
        [sys.executable, "-m", "stretto", "plan", *map(str, arguments)], capture_output=True, text=True, timeout=300
    )
    assert child.returncode == status, child.stderr
    return child.stderr if status else child.stdout


def plan(*arguments):
    report = json.loads(command(*arguments, "--json"))
    rounding = 1 + 1e-9
    assert report["lower_bound_seconds"] <= report["step_seconds"] * rounding
    assert report["step_seconds"] <= report["unscheduled"]["step_seconds"] * rounding
    assert report["step_seconds"] == pytest.approx(report["compute_seconds"] + report["exposed_communication_seconds"])
    return report


@pytest.fixture
def write(tmp_path):
    def write(text, name="module.hlo"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture(scope="module")
def real_modules(tmp_path_factory):
    if not DATA.exists():
        pytest.skip(f"XLA's modules and tables are not in {DATA}")
    folder = tmp_path_factory.mktemp("modules")
    with tarfile.open(DATA / "hlo/modules.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return {path.stem: path for path in folder.rglob("plan/*.hlo")}


def test_the_report_names_what_is_exposed(write):
    text = command(write(LAYERS), "--cluster", "h100", "--hosts", 2)
    for part in "2 hosts, 16 devices", "Lower bound", "FLOP utilisation", "jit(f)/weights", "S-curve", "No GPU cluster":
        assert part in text
    report = plan(write(LAYERS))
    assert report["gemm_flops"] == 8 * LAYER_FLOPS
    assert report["step_seconds"] < 0.8 * (report["compute_seconds"] + report["communication_seconds"])
    exposed = plan(write(LAYERS), "--xla_gpu_enable_latency_hiding_scheduler=false")
    assert exposed["exposed_communication_seconds"] == pytest.approx(exposed["communication_seconds"])
    assert "--xla_gpu_enable_latency_hiding_scheduler=true" in [advice["flags"] for advice in exposed["advice"]]


def test_what_if_sets_changes_side_by_side(write):
    changes = ["network=800Gbit/s", "gpu=gb200", "memory=100MB", "network=0.5x,gpu=h200"]
    report = plan(write(LAYERS), *(f"--what-if={change}" for change in changes))
    faster, rack, small, both = report["what_if"]
    assert faster["network_bytes_per_second"] == 100e9 and faster["step_seconds"] < report["step_seconds"]
    assert rack["hosts"] == 4 and "S-curve" not in rack["seconds_by_source"]
    assert report["fits"] and not small["fits"]
    assert (both["cluster"], both["network_bytes_per_second"]) == ("h200", 25.002e9)
    assert "It does not fit" in command(write(LAYERS), "--stretto_memory_limit_bytes=100000000")


def test_a_cluster_file_changes_a_built_in_one(write):
    mine = write('\ufeffbase: "h100"\r\ndevices_per_host: 4  # half\r\ndevice { memory_bytes: 40e9 }\r\n', "mine.txtpb")
    report = plan(write(LAYERS), "--cluster", mine, "--hosts", 4)
    assert (report["hosts"], report["capacity_bytes"]) == (4, 40e9)
    local = plan(write(LAYERS), "--cluster", "local", "--hosts", 2)
    assert local["step_seconds"] > 100 * report["step_seconds"] and "caveat" not in local


def test_search_prints_flags_that_jaxlib_accepts_and_that_give_its_step(write):
    search = plan(write(LAYERS), "--search")["search"]
    assert search["best"]["step_seconds"] < 0.8 * search["start_seconds"]
    assert search["gains"][0]["flag"] == "--xla_gpu_enable_pipelined_all_gather=true"
    again = plan(write(LAYERS), *search["best"]["flags"].split())
    assert again["step_seconds"] == search["best"]["step_seconds"]
    (flags,) = re.findall(r'^export XLA_FLAGS="(.*)"$', command(write(LAYERS), "--search"), re.MULTILINE)
    assert flags == search["xla_flags"]
    # Without the plugin, which would take the flags that jaxlib does not know.
    start = "from jaxlib import xla_client; xla_client.CompileOptions().executable_build_options.debug_options"
    subprocess.run([sys.executable, "-c", start], env=os.environ | {"XLA_FLAGS": flags}, check=True)


def test_lines_to_paste_survive_a_shell(write):
    def in_shell(script):
        return subprocess.run(["sh", "-c", script], capture_output=True, text=True, check=True).stdout

    profile = f"--xla_gpu_pgle_profile_file_or_directory_path={write('', 'my $run.pbtxt')}"
    text = command(write(LAYERS), "--search", profile, "--xla_gpu_disable_async_collectives", "")
    exports = "".join(re.findall(r"^export .*\n", text, re.MULTILINE))
    assert profile.replace("=", '="', 1) + '"' in in_shell(exports + 'echo "$XLA_FLAGS"')
    # jaxlib exits on an empty list.
    assert "--xla_gpu_disable_async_collectives=" in in_shell(exports + 'echo "$STRETTO_FLAGS"')
    call = write(LAYERS.replace("constant(8)", 'custom-call(x), custom_call_target="it\'s $new"'))
    (advice,) = [advice["flags"] for advice in plan(call)["advice"] if advice["flags"].startswith("--cost")]
    assert in_shell("echo " + advice) == "--cost it's $new=TIME\n"


def test_an_output_never_replaces_an_input(write):
    mine = write('base: "h100"', "mine.txtpb")
    assert "would overwrite the cluster" in command(write(LAYERS), "--cluster", mine, "--json-to", mine, status=2)
    assert "would overwrite the profile" in command(write(LAYERS), "--profile", mine, "--trace", mine, status=2)
    assert mine.read_text() == 'base: "h100"'


def test_what_is_not_known_is_reported_and_can_be_given(write):
    call = 'custom-call(x), custom_call_target="a<b>\\033[2J"'
    text = LAYERS.replace("constant(8)", call).replace("constant(0)", call, 1)
    report = plan(write(text))
    assert report["unknown_loops"] == [{"name": "stack", "assumed_trips": 8}]
    (call,) = report["unknown_custom_calls"]
    assert call["target"] == "a<b>\033[2J" and call["seconds"] > 0
    shown = command(write(text))
    assert "--trips stack=N" in shown and "--cost 'a<b>" in shown and "\033" not in shown
    for trips in "5", "stack=5":
        given = plan(write(text), "--trips", trips, "--cost", call["target"] + "=2s")
        assert given["gemm_flops"] == 5 * LAYER_FLOPS and given["seconds_by_source"]["given cost"] >= 10
        assert given["unknown_loops"] == given["unknown_custom_calls"] == []


@pytest.mark.parametrize(
    "text, options, message",
    [
        (LAYERS, ["--hosts", 3], "replica groups span 16 devices, which on h100 is 2 hosts of 8"),
        (LAYERS, ["--hosts", 3, "--cluster", "local"], "3 hosts cannot share evenly"),
        (LAYERS, ["--cluster", "h1000"], "unknown cluster 'h1000': it is not a file, nor one of h100, h200"),
        (LAYERS, ["--what-if", "net=3"], "--what-if takes network="),
        (LAYERS, ["--what-if", "memory=80"], "a size such as 141GB"),
        (LAYERS, ["--what-if", "network=-1"], "a speed such as"),
        (LAYERS, ["--cost", "f=3"], "a time with its unit"),
        (LAYERS, ["--trips", "stack=1.5"], "a whole number"),
        (LAYERS, ["--tables", Path(__file__).parent], "holds no table"),
        (LAYERS[: LAYERS.index("ENTRY")], [], "looks truncated: it ends before its ENTRY"),
        ("HloModule m\nadd { x = f32[] parameter(0) }", [], "looks truncated"),
        (LAYERS[:-20], [], "looks truncated: it ends inside its ENTRY"),
    ],
    ids=range(12),
)
def test_bad_input_names_its_cause(write, text, options, message):
    assert message in command(write(text), *options, status=2)


def test_xla_dumps_are_planned_before_and_after_partitioning(run_python, tmp_path):
    run_python(
        """
        from jax.sharding import Mesh, NamedSharding, PartitionSpec as P
        mesh = Mesh(np.array(jax.devices()), ("x",))
        def step(w, x):
            def layer(x, w):
                return jax.lax.with_sharding_constraint(jnp.tanh(x @ w), NamedSharding(mesh, P("x"))), None
            return jax.grad(lambda w: jax.lax.scan(layer, x, w)[0].sum())(w)
        w = jax.ShapeDtypeStruct((3, 256, 256), "float32", sharding=NamedSharding(mesh, P(None, "x")))
        x = jax.ShapeDtypeStruct((1024, 256), "float32", sharding=NamedSharding(mesh, P("x")))
        jax.jit(step, out_shardings=w.sharding).lower(w, x).compile()
        """,
        JAX_PLATFORMS="cpu",
        XLA_FLAGS=f"--xla_force_host_platform_device_count=16 --xla_dump_to={tmp_path}",
    )
    for stage in "before_optimizations", "cpu_after_optimizations":
        (dump,) = tmp_path.glob(f"*jit_step.{stage}.txt")
        report = plan(dump, "--hosts", 2)
        # Three products for each layer. Peeling a trip shows that the gradient of the input is not needed.
        assert report["gemm_flops"] / (2 * 64 * 256 * 256) in (8, 9), stage
        assert report["communication_seconds"] > 0 and report["unknown_loops"] == []


@pytest.mark.parametrize("name", LLAMAS)
def test_llama_steps_do_the_arithmetic_of_their_dimensions(real_modules, name):
    layers, width, heads, key_heads, hidden, sequences, recomputed = LLAMAS[name]
    length, vocabulary = 8192, 128256
    weights = 2 * width * width * (1 + key_heads / heads) + 3 * width * hidden
    causal_attention = 2 * length * width
    layer = 6 * weights + 3.5 * causal_attention
    if recomputed:
        layer += 2 * (weights - width * hidden) + causal_attention
    report = plan(real_modules[name], "--what-if", "network=2x")
    assert report["flops"] == pytest.approx(sequences * length * (layers * layer + 6 * width * vocabulary), rel=0.1)
    assert report["unknown_custom_calls"] == report["unknown_loops"] == []
    assert report["what_if"][0]["step_seconds"] <= 1.01 * report["step_seconds"]


@pytest.mark.parametrize("name", ["hlo_llama3_8b_cp_bf16_1x4", "hlo_mixtral_8x7b_bf16_1x8"])
def test_measured_tables_price_one_host(real_modules, name):
    sources = plan(real_modules[name], "--hosts", 1, "--tables", DATA / "xla-tables")["seconds_by_source"]
    assert sources["table"] > 0.5 * sum(sources.values())
