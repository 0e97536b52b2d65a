"""The flags that shape kernels and command buffers: each shows in the dump or the trace, and changes no bit."""

import gzip
import json
import re
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gpus import IS_IN_USE as ON_GPUS
from jax import lax


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.fixture
def dumped(tmp_path_factory):
    """Checks a function against the interpreter, and gives its fusions' operations and its plan."""

    def check(fn, *args, **options):
        lowered = jax.jit(fn).lower(*args)
        folder = tmp_path_factory.mktemp("dump")
        got = lowered.compile({"stretto_threads": 3, "xla_dump_to": str(folder), **options})(*args)
        plan = next(folder.glob("*buffer-assignment.txt")).read_text()
        # NVIDIA's libraries have bits of their own.
        compare = partial(np.testing.assert_allclose, atol=1e-3) if "call cu" in plan else np.testing.assert_array_equal
        jax.tree.map(compare, got, lowered.compile({"stretto_backend": "interpreter"})(*args))
        module = next(folder.glob("*after_optimizations.txt")).read_text()
        bodies = [set(re.findall(r" ([a-z-]+)\(", body)) for body in module.split("\n}")[:-2]]
        return bodies, plan

    return check


def tile_groups(plan):
    """The names of the stages of each launch that has several."""
    groups = [re.findall(r"^  ([a-z_]+)", group, re.M) for group in re.findall(r"tiles of.*\n((?:  .*\n)+)", plan)]
    return [set(group) for group in groups if len(group) > 1]


def test_rwb_fusion(dumped):
    _, fused = dumped(jax.nn.softmax, normal(701, 333))
    _, apart = dumped(jax.nn.softmax, normal(701, 333), xla_tpu_rwb_fusion=False)
    if ON_GPUS:
        assert fused.count("launch k") == 1 and apart.count("launch k") >= 3
        return
    assert any("reduce_fusion" in group for group in tile_groups(fused)) and "tile+" in fused
    assert not any("reduce_fusion" in group for group in tile_groups(apart)) and "tile+" not in apart


@pytest.mark.parametrize("shape", [(3,), (500, 3)])
def test_rwb_fusion_of_a_short_reduce(dumped, shape):
    def normalise(x):
        return x / x.sum(-1, keepdims=True)

    for allowed in (True, False):
        bodies, _ = dumped(normalise, normal(*shape), xla_tpu_rwb_fusion=allowed)
        is_fused = any({"reduce", "divide"} <= body for body in bodies)
        assert allowed or not is_fused
        assert is_fused or not allowed or len(shape) > 1


def test_triton_gemm(dumped):
    def layer(x, w):
        return jnp.tanh(jnp.sin(x) @ w)

    for allowed in (True, False):
        bodies, plan = dumped(layer, normal(2001, 64), normal(64, 70), xla_gpu_enable_triton_gemm=allowed)
        if ON_GPUS:
            assert any({"dot", "tanh"} <= body for body in bodies) == allowed == ("call cuBLASLt" not in plan)
        else:
            assert any("dot" in group for group in tile_groups(plan)) == allowed
        for rows in (3, 300):
            bodies, _ = dumped(layer, normal(rows, 3), normal(3, 3), xla_gpu_enable_triton_gemm=allowed)
            assert any("dot" in body and body & {"sine", "tanh"} for body in bodies) == allowed


def mixed(x, w, kernel):
    """Steps of every kind, in a chain, so that none can join another."""
    x = jnp.sort(jnp.cumsum(x, 0) + 1, 1) @ w
    x = lax.conv(x[None, None], kernel, (1, 1), "SAME")[0, 0]
    x = lax.cond(x[0, 0] > 0, lambda x: jnp.sort(x, 0), lambda x: jnp.sort(-x, 1), x)
    x = lax.fori_loop(0, 3, lambda _, x: jnp.sort(x.T, 1), x)
    return jnp.linalg.eigh(x, symmetrize_input=False)[0]


def recorded(plan):
    """Words for the entry's steps that are in command buffers."""
    words, left = set(), 0
    for line in plan.splitlines()[1:]:
        if found := re.match(r"command buffer \d+ replays the next (\d+)", line):
            left = int(found[1])
        elif left > 0 and not line.startswith(" "):
            left -= 1
            words.add(re.match(r"[a-z-]*", line)[0])
    return words & {"sort", "dot", "convolution", "branch", "loop", "custom-call"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "sort dot branch custom-call"),
        ({"xla_gpu_enable_command_buffer": ""}, ""),
        ({"xla_gpu_enable_command_buffer": "CUBLAS,WHILE"}, "dot"),
        ({"xla_gpu_enable_command_buffer": "+WHILE,+CONVOLUTION,-CUSTOM_CALL"}, "sort dot branch loop convolution"),
        ({"xla_gpu_graph_level": 0}, ""),
        ({"xla_gpu_graph_level": 1}, "sort"),
        ({"xla_gpu_graph_level": 2}, "sort dot"),
        ({"xla_gpu_graph_level": 3}, "sort dot convolution"),
        ({"xla_gpu_graph_level": 3, "xla_gpu_enable_command_buffer": "CONVOLUTION"}, "convolution"),
        ({"xla_gpu_graph_min_graph_size": 100}, ""),
    ],
)
def test_kinds_of_step_that_are_recorded(dumped, options, expected):
    arguments = normal(20, 20), normal(20, 20), normal(1, 1, 5, 5)
    _, plan = dumped(mixed, *arguments, **{"xla_gpu_graph_min_graph_size": 1, **options})
    assert recorded(plan) == set(expected.split()) - ({"branch", "custom-call"} if ON_GPUS else set())


def test_one_recording_is_replayed_on_any_buffers_by_many_threads(tmp_path):
    def updates(parameters):
        stepped = [jnp.sin(p - jnp.tanh(p)) for p in parameters]
        return stepped, sum(p.max() for p in stepped)

    inputs = [[normal(2000 + 37 * i) + run for i in range(24)] for run in range(6)]
    lowered = jax.jit(updates).lower(inputs[0])
    compiled = lowered.compile({"stretto_threads": 3})
    plain = lowered.compile({"xla_gpu_enable_command_buffer": ""})
    expected = [plain(arguments) for arguments in inputs]

    with jax.profiler.trace(tmp_path, create_perfetto_trace=True):
        traced = jax.block_until_ready([compiled(arguments) for arguments in inputs])
        jax.block_until_ready(plain(inputs[0]))
    events = json.loads(gzip.decompress(next(tmp_path.rglob("perfetto_trace.json.gz")).read_bytes()))["traceEvents"]
    events = sorted((event for event in events if "command buffer" in event.get("name", "")), key=lambda e: e["ts"])
    names = [event["name"] for event in events if event["name"] != "Update command buffer"]
    assert names == ["Record command buffer"] + ["Launch command buffer"] * len(inputs)
    assert ON_GPUS or int(events[0]["args"]["parallel_chains"]) > 1

    with ThreadPoolExecutor(3) as pool:
        replayed = list(pool.map(compiled, inputs))
    jax.tree.map(np.testing.assert_array_equal, [traced, replayed], [expected, expected])
