"""A plan as a page, as a trace, in Python, and beside a profile."""

import html
import itertools
import json
import re
import shutil
import subprocess
import sys

import jax
import jax.numpy as jnp
import pytest
from jax.sharding import AbstractMesh, AxisType, NamedSharding
from jax.sharding import PartitionSpec as P
from test_distributed import run_job

import stretto

HOSTILE = "</script><img src=x onerror='document.title=1'><!--{{data}}&amp;"
MODULE = f"""HloModule step, num_partitions=16
ENTRY main {{
  w = bf16[512,8192] parameter(0)
  x = bf16[4096,8192] parameter(1)
  v = bf16[8192,8192] parameter(2)
  whole = all-gather(w), dimensions={{0}}, metadata={{op_name="{HOSTILE}"}}
  hidden = dot(x, v), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  y = dot(hidden, whole), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
  small = slice(y), slice={{[0:64], [0:8192]}}
  ROOT total = all-reduce(small)
}}
"""

# Uses the page as a person would, and leaves what it saw in the document.
VISIT = """<script>
const seen = {title: document.title, images: document.images.length, text: byId("tables").textContent, spans: []};
const canvas = byId("timeline"), box = canvas.getBoundingClientRect();
const row = timeline.rows.findLast((it) => it.label === "Cross-host"), first = row.events[0];
const point = {clientX: box.left + timeline.xOf((first.start + first.end) / 2), clientY: box.top + row.top + 5};
seen.colour = [...timeline.pen.getImageData(point.clientX - box.left, row.top + 1, 1, 1).data];
canvas.dispatchEvent(new PointerEvent("pointermove", point));
seen.tooltip = byId("tooltip").textContent;
for (const act of [() => canvas.dispatchEvent(new WheelEvent("wheel", {...point, deltaY: -300})),
                   () => canvas.dispatchEvent(new KeyboardEvent("keydown", {key: "+"})),
                   () => byId("zoom-reset").click()]) {
  act();
  seen.spans.push(timeline.span / timeline.whole);
}
document.body.replaceChildren(element("pre", "", JSON.stringify(seen)));
</script>"""


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "step.hlo").write_text(MODULE)

    def run(*options, file="step.hlo", status=0):
        command = [sys.executable, "-m", "stretto", "plan", file, *map(str, options)]
        child = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
        assert child.returncode == status, child.stderr
        return child.stderr if status else child.stdout

    return run


def test_page_works_in_a_browser_and_keeps_names_text(plan, tmp_path):
    browser = shutil.which("chromium") or shutil.which("google-chrome")
    if browser is None:
        pytest.skip("Chromium is not installed")
    plan("--html=page.html", "--what-if=network=2x", "--search", "--xla_tpu_enable_async_collective_fusion=false")
    page = tmp_path / "page.html"
    assert "://" not in page.read_text()
    page.write_text(page.read_text() + VISIT)
    options = ["--headless", "--no-sandbox", "--disable-background-networking", f"--user-data-dir={tmp_path}/browser"]
    shown = subprocess.run(
        [browser, *options, "--dump-dom", page.as_uri()], capture_output=True, text=True, timeout=120
    )
    seen = json.loads(html.unescape(re.search("<pre>(.*)</pre>", shown.stdout)[1]))
    assert (seen["title"], seen["images"]) == ("step on h100", 0)
    assert all(words in seen["text"] for words in (HOSTILE, "network=2x", "Search", "Critical path"))
    assert HOSTILE in seen["tooltip"] and "128 MiB among 16 devices" in seen["tooltip"]
    assert seen["colour"] == [0xC9, 0x8A, 0x12, 0xFF]
    assert seen["spans"][1] < seen["spans"][0] < seen["spans"][2] == 1


def test_trace_holds_both_orders(plan, tmp_path):
    figures = json.loads(plan("--trace=trace.json", "--json"))
    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    slices = sorted((event for event in events if event["ph"] == "X"), key=lambda event: (event["tid"], event["ts"]))
    for process, step in ((1, figures), (2, figures["unscheduled"])):
        end = max(event["ts"] + event["dur"] for event in slices if event["pid"] == process)
        assert end * 1e-6 == pytest.approx(step["step_seconds"], rel=1e-4)
        memory = [event["args"]["bytes"] for event in events if event["ph"] == "C" and event["pid"] == process]
        assert max(memory) == pytest.approx(step["peak_bytes"], rel=1e-4)
    assert all(a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"] + 1e-6 for a, b in itertools.pairwise(slices))
    assert HOSTILE in {event["args"]["source"] for event in slices}


def test_bad_outputs_and_profiles_name_the_cause(plan, tmp_path):
    assert "would overwrite the program" in plan("--html=./step.hlo", status=2)
    assert (tmp_path / "step.hlo").read_text() == MODULE
    assert "cannot write 'no/page.html'" in plan("--html=no/page.html", status=2)
    assert "holds no .xplane.pb" in plan("--profile=.", status=2)
    assert "is not a JAX profile" in plan("--profile=step.hlo", status=2)
    (tmp_path / "empty.xplane.pb").write_bytes(b"")
    assert "no run of step" in plan("--profile=.", status=2)


def test_plans_a_function_on_an_abstract_mesh():
    mesh = AbstractMesh((64,), ("data",), (AxisType.Auto,))

    def shaped(shape, *spec):
        return jax.ShapeDtypeStruct(shape, jnp.bfloat16, sharding=NamedSharding(mesh, P(*spec)))

    def gradient(w, x):
        return jax.grad(lambda w: jnp.tanh(x @ w).sum())(w)

    arguments = shaped((4096, 4096)), shaped((64 * 1024, 4096), "data")
    plan = stretto.plan(gradient, *arguments, cluster="b200", what_if="network=2x")
    assert (plan.devices, plan.hosts, plan.gemm_flops) == (64, 8, 2 * 2 * 1024 * 4096 * 4096)
    assert plan.what_if[0]["step_seconds"] < plan.step_seconds
    assert repr(plan).startswith("jit_gradient on b200")
    assert html.unescape(re.search('srcdoc="([^"]*)"', plan._repr_html_())[1]) == plan.html
    with pytest.raises(ValueError, match="h1000"):
        stretto.plan(jax.jit(gradient), *arguments, cluster="h1000")


def test_reads_back_a_real_run(plan, tmp_path):
    code = f"""
    step = jax.jit(lambda x: x.T @ x, compiler_options={{"xla_dump_to": f"{tmp_path}/dump{{me}}"}})
    x = sharded(np.ones((512, 400), np.float32))
    step(x).block_until_ready()
    with jax.profiler.trace(f"{tmp_path}/profile{{me}}"):
        step(x).block_until_ready()
    """
    arena = "--megascale_grpc_premap_memory_bytes=4096"
    run_job(code, [arena, arena])
    (dump,) = tmp_path.glob("dump0/*before_optimizations.txt")
    options = "--cluster=local", "--hosts=2", "--profile=profile0"
    report = json.loads(plan(*options, "--json", file=dump))
    step, compute, _, *parts = report["profile"]
    assert step["predicted_seconds"] == report["step_seconds"]
    assert step["measured_seconds"] > compute["measured_seconds"] > 0
    assert any(part["name"].startswith("all-reduce") for part in parts)  # Which ones take longest varies.
    assert 4096 < int(report["advice"][0]["flags"].removeprefix("--megascale_grpc_premap_memory_bytes=")) < 1 << 30
    assert "Beside the profile" in plan(*options, file=dump)


@pytest.mark.parametrize(
    ("operation", "milliseconds", "numbers", "flags"),
    [
        ("whole", 10, {"bytes": 1 << 27, "send_gap_ns": 4_000_000}, ["--megascale_target_dma_size=1048576"]),
        ("whole", 30, {"bytes": 1 << 27, "send_gap_ns": 4_000_000}, []),
        ("total", 20, {"bytes": 1 << 20, "reducers": 4}, ["--megascale_sparse_reduction_threshold=1048576"]),
        ("total", 20, {"bytes": 1 << 20, "reducers": 1}, []),
        ("total", 0.2, {"bytes": 1 << 20, "reducers": 4}, []),
    ],
)
def test_diagnoses_the_transport(plan, tmp_path, operation, milliseconds, numbers, flags):
    keys = ["hlo_module", "hlo_op", *numbers]
    values = ['str_value: "step"', f'str_value: "{operation}"', *(f"int64_value: {n}" for n in numbers.values())]
    stats = [f"stats {{ metadata_id: {i} {value} }}" for i, value in enumerate(values, 1)]
    names = " ".join(f'stat_metadata {{ key: {i} value {{ name: "{key}" }} }}' for i, key in enumerate(keys, 1))
    lasting = f"duration_ps: {int(milliseconds * 1e9)}"
    space = f"""planes {{ {names} lines {{ events {{ {lasting} {stats[0]} }} }}
        lines {{ name: "Communication Transport" events {{ {lasting} {" ".join(stats)} }} }} }}"""
    (tmp_path / "run.xplane.pb").write_bytes(jax.profiler.ProfileData.text_proto_to_serialized_xspace(space))
    advice = json.loads(plan("--profile=run.xplane.pb", "--json"))["advice"]
    assert [entry["flags"] for entry in advice if "megascale" in entry["flags"]] == flags
