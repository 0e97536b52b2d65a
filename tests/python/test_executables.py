"""Looking at compiled programs, storing them, and profiling them."""

import gzip
import json
import pickle
from pathlib import Path

import jax
import jax.extend.backend
import jax.numpy as jnp
import numpy as np
import pytest
from jax.errors import JaxRuntimeError
from jax.experimental import serialize_executable


def layer(x, w):
    with jax.named_scope("dense"):
        return jnp.tanh(x @ w)


ARGUMENTS = np.full((32, 64), 0.125, np.float32), np.full((64, 64), 0.25, np.float32)


@pytest.fixture(scope="module")
def compiled():
    return jax.jit(layer, donate_argnums=0).lower(*ARGUMENTS).compile()


def test_text_costs_and_memory(compiled):
    assert "HloModule jit_layer" in compiled.as_text() and " tanh(" in compiled.as_text()
    costs = compiled.cost_analysis()
    assert (costs["flops"], costs["transcendentals"]) == (2 * 32 * 64 * 64, 32 * 64)
    memory = compiled.memory_analysis()
    assert memory.argument_size_in_bytes == sum(argument.nbytes for argument in ARGUMENTS)
    assert memory.output_size_in_bytes == memory.alias_size_in_bytes == ARGUMENTS[0].nbytes


def test_serialised_executable_gives_the_same_bits(compiled):
    stored = serialize_executable.serialize(compiled)
    loaded = serialize_executable.deserialize_and_load(*stored, execution_devices=jax.devices()[:1])
    np.testing.assert_array_equal(loaded(*ARGUMENTS), compiled(*ARGUMENTS))


def test_stored_program_that_calls_lapack_runs_in_a_new_process(run_python, tmp_path):
    compiled = jax.jit(jnp.linalg.eigvalsh).lower(jnp.eye(2)).compile()
    (tmp_path / "stored").write_bytes(pickle.dumps(serialize_executable.serialize(compiled)))
    code = """
        import pickle
        from jax.experimental.serialize_executable import deserialize_and_load
        stored = pickle.load(open(os.environ["STORED"], "rb"))
        print(deserialize_and_load(*stored, execution_devices=jax.devices()[:1])(np.float32([[2, 0], [0, 1]])))
    """
    assert run_python(code, STORED=tmp_path / "stored") == "[1. 2.]"


def test_damaged_executable_is_an_error(compiled):
    backend = jax.extend.backend.get_backend()
    whole = backend.serialize_executable(compiled.runtime_executable())
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for damaged, reason in [(bytes(flipped), "it is damaged"), (whole[:-50], "cut short|[Ff]ail")]:
        with pytest.raises(JaxRuntimeError, match=reason):
            backend.deserialize_executable(damaged, backend.devices(), None)


def test_persistent_cache(run_python, tmp_path):
    code = """
        import warnings
        events = []
        jax.monitoring.register_event_listener(lambda event, **_: events.append(event.split("/")[-1]))
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            result = jax.jit(lambda x: (x @ x).sum())(np.ones((9, 9), np.float32))
        print(result, "hit" if "cache_hits" in events else "miss", *(warning.message for warning in caught))
    """

    def run(flags=""):
        return run_python(
            code, JAX_COMPILATION_CACHE_DIR=tmp_path, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0, STRETTO_FLAGS=flags
        )

    assert [run(), run(), run("--stretto_subnormals=keep")] == ["729.0 miss", "729.0 hit", "729.0 miss"]
    for entry in tmp_path.glob("*-cache"):
        entry.write_bytes(entry.read_bytes()[:100])
    assert run().startswith("729.0 miss Error reading persistent compilation cache entry")


def test_a_warm_cache_generates_no_code(run_python, tmp_path):
    def origin_of_code():
        run_python(
            "jax.jit(lambda x: jnp.tanh(x).sum(0))(np.ones((99, 9), np.float32))",
            JAX_COMPILATION_CACHE_DIR=tmp_path / "cache",
            JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0,
            STRETTO_FLAGS=f"--xla_dump_to={tmp_path}",
        )
        (plan,) = tmp_path.glob("*buffer-assignment.txt")
        return plan.read_text().split()[-1]

    assert [origin_of_code(), origin_of_code()] == ["generated", "stored"]


@pytest.mark.parametrize("sample", sorted((Path(__file__).parent / "stored").glob("*.stretto")), ids=lambda p: p.stem)
def test_executables_of_every_released_format_still_run(sample):
    """Each sample holds `cumsum(x * 2) + 1` for five floats, without the header that jaxlib puts before it."""
    x = jnp.arange(5.0)
    device = x.device
    fresh = jax.jit(lambda x: jnp.cumsum(x * 2) + 1).lower(x).compile().runtime_executable()
    header, _, _ = device.client.serialize_executable(fresh).partition(b"Stretto executable ")
    loaded = device.client.deserialize_executable(header + sample.read_bytes(), [device])
    assert loaded.execute([x])[0].tolist() == [1, 3, 7, 13, 21]


def test_profile_shows_programs_and_steps_by_jaxs_names(compiled, tmp_path):
    with jax.profiler.trace(tmp_path, create_perfetto_trace=True):
        compiled(*ARGUMENTS).block_until_ready()
    (path,) = tmp_path.rglob("perfetto_trace.json.gz")
    events = json.loads(gzip.decompress(path.read_bytes()))["traceEvents"]
    ours = [event for event in events if event.get("args", {}).get("hlo_module") == "jit_layer"]
    (whole,) = (event for event in ours if event["name"] == "jit_layer")
    steps = [event for event in ours if event["name"].startswith("jit(layer)/dense/")]
    assert steps and all(whole["ts"] <= step["ts"] <= whole["ts"] + whole["dur"] for step in steps)
    assert "test_executables.py" in steps[0]["args"]["source"]
