"""The tuner's levels, its two kinds of store, and repeatable builds."""

import os
import re

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gpus import IS_IN_USE as ON_GPUS
from jax.errors import JaxRuntimeError
from jax.experimental import serialize_executable

LEVEL = "xla_gpu_autotune_level"
DIRECTORY = "xla_gpu_per_fusion_autotune_cache_dir"
DUMP = "xla_gpu_dump_autotune_results_to"
LOAD = "xla_gpu_load_autotune_results_from"
COMPLETE = "xla_gpu_require_complete_aot_autotune_results"

# A process remembers what it has timed, so each test has sizes of its own.
SIZES = iter(range(33, 1000, 2))


def layers(x, *weights):
    for w in weights:
        x = jnp.tanh(x @ w)
    return x


class Model:
    """Two small layers, each of whose dots is a kernel to tune."""

    def __init__(self, folders):
        self.folders = folders
        self.sizes = [next(SIZES) for _ in range(3)]

    def compile(self, **options):
        """Checks the bits. Gives where each kernel's settings came from."""
        rng = np.random.default_rng(0)
        shapes = zip([20, *self.sizes], self.sizes, strict=False)
        self.arguments = [rng.standard_normal(shape, np.float32) for shape in shapes]
        lowered = jax.jit(layers).lower(*self.arguments)
        self.dump = self.folders.mktemp("dump")
        options = {name: str(value) for name, value in options.items()}
        self.compiled = lowered.compile({**options, "xla_dump_to": str(self.dump)})
        expected = lowered.compile({"stretto_backend": "interpreter"})(*self.arguments)
        np.testing.assert_array_equal(self.compiled(*self.arguments), expected)
        return self.sources()

    def sources(self):
        logs = sorted(self.dump.glob("*.autotuning.txt"))
        return re.findall(r", (from the \w+|timed earlier|timed|not tuned)", logs[-1].read_text()) if logs else []

    def plan(self):
        return sorted(self.dump.glob("*buffer-assignment.txt"))[-1].read_text()


@pytest.fixture
def model(tmp_path_factory):
    return Model(tmp_path_factory)


def entries(directory):
    return sorted(directory.glob("*.textproto"))


def set_settings(path, settings):
    path.write_text(re.sub(r'value: ".*"', f'value: "{settings}"', path.read_text()))


def test_only_a_gpu_is_tuned_unasked(model):
    assert model.compile() == (["timed"] * 2 if ON_GPUS else [])


@pytest.mark.parametrize("level", range(1, 6))
def test_levels_above_zero_time(model, level):
    assert model.compile(**{LEVEL: 0}) == []
    assert model.compile(**{LEVEL: level}) == ["timed"] * 2
    assert model.compile(**{LEVEL: level}) == ["timed earlier"] * 2


def test_level_zero_depends_on_its_stores_alone(model, tmp_path):
    model.compile(**{LEVEL: 4})
    assert model.compile(**{LEVEL: 0, DIRECTORY: tmp_path}) == ["not tuned"] * 2
    assert not entries(tmp_path)


def test_directory_is_made_and_grows_by_new_kernels_only(model, tmp_path):
    store = {DIRECTORY: tmp_path / "new" / "store"}
    assert model.compile(**store) == ["timed"] * 2
    assert model.compile(**store) == model.compile(**store, **{LEVEL: 0}) == ["from the directory"] * 2
    model.sizes[-1] = next(SIZES)
    assert model.compile(**store) == ["from the directory", "timed"]
    assert len(entries(store[DIRECTORY])) == 3
    assert ON_GPUS or model.compile(**store, stretto_threads=5) == ["timed"] * 2, "another device"


def test_read_mode_never_writes(model, tmp_path):
    mode = {"xla_gpu_experimental_autotune_cache_mode": "AUTOTUNE_CACHE_MODE_READ"}
    assert model.compile(**mode, **{DIRECTORY: tmp_path / "store"}) == ["timed"] * 2
    assert not list(tmp_path.iterdir())


def test_jax_passes_a_directory_by_itself(run_python, tmp_path):
    def kernels_stored(flags):
        code = "jax.jit(jnp.matmul)(np.ones((40, 50), 'float32'), np.ones((50, 60), 'float32'))"
        run_python(
            code, JAX_COMPILATION_CACHE_DIR=tmp_path, JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0, XLA_FLAGS=flags
        )
        return len(list(tmp_path.rglob("*.textproto")))

    assert [kernels_stored(""), kernels_stored(f"--{LEVEL}=4")] == [int(ON_GPUS), 1]


@pytest.mark.parametrize("name", ["results.txt", "results.textproto", "results.pb"])
def test_file_is_dumped_and_loaded_by_path(model, tmp_path, name):
    assert model.compile(**{DUMP: tmp_path / name}) == ["timed"] * 2
    assert (tmp_path / name).read_bytes().startswith(b"\x08\x03" if name.endswith("pb") else b"version: 3\n")
    assert model.compile(**{LOAD: tmp_path / name, COMPLETE: True}) == ["from the file"] * 2
    (tmp_path / name).unlink()
    model.sizes[-1] = next(SIZES)
    assert model.compile(**{LOAD: tmp_path / name, LEVEL: 4}) == ["from the file", "timed"], "it is loaded once"


def test_dump_to_the_outputs_directory_and_load_by_workspace_prefix(model, tmp_path, monkeypatch):
    dump, load = {DUMP: "TEST_UNDECLARED_OUTPUTS_DIR/r.textproto"}, {LOAD: "TEST_WORKSPACE/r.textproto"}
    for options, variable, value in [
        (dump, "TEST_UNDECLARED_OUTPUTS_DIR", tmp_path),
        (load, "TEST_SRCDIR", tmp_path.parent),
        (load, "TEST_WORKSPACE", tmp_path.name),
    ]:
        monkeypatch.delenv(variable, raising=False)
        with pytest.raises(JaxRuntimeError, match=f"FAILED_PRECONDITION.*variable {variable}"):
            model.compile(**options)
        monkeypatch.setenv(variable, str(value))
    assert model.compile(**dump) == ["timed"] * 2
    assert (tmp_path / "r.textproto").exists()
    assert model.compile(**load) == ["from the file"] * 2


def test_file_comes_before_the_directory_and_reads_the_same_from_windows(model, tmp_path):
    model.compile(**{DIRECTORY: tmp_path, DUMP: tmp_path / "all.txt"})
    (tmp_path / "windows.txt").write_bytes(
        b"\xef\xbb\xbf" + (tmp_path / "all.txt").read_bytes().replace(b"\n", b"\r\n")
    )
    assert model.compile(**{DIRECTORY: tmp_path, LOAD: tmp_path / "windows.txt"}) == ["from the file"] * 2


def test_incomplete_store_fails_at_once(model, tmp_path):
    model.compile(**{DIRECTORY: tmp_path})
    model.sizes[-1] = next(SIZES)
    with pytest.raises(JaxRuntimeError, match=rf"NOT_FOUND.*dot_general.*f32\[20,{model.sizes[-1]}\]"):
        model.compile(**{DIRECTORY: tmp_path, COMPLETE: True, LEVEL: 4})
    assert len(entries(tmp_path)) == 2


@pytest.mark.parametrize(
    ("name", "contents", "error"),
    [
        ("missing.txt", None, "FAILED_PRECONDITION.*missing.txt.*No such file"),
        ("cut.txt", b"version: 3\nresults {\n  device: ", "INVALID_ARGUMENT.*cut.txt, line 3"),
        ("old.txt", b"version: 2\n", "INVALID_ARGUMENT.*old.txt.*version 2"),
        ("old.pb", b"\x08\x02", "INVALID_ARGUMENT.*old.pb.*version 2"),
        ("empty.txt", b"", "INVALID_ARGUMENT.*version 0"),
        ("misspelt.txt", b"version: 3\nresult {}", "INVALID_ARGUMENT.*did you mean results"),
        ("kind.txt", b'version: 3\nresults { result { run_time { nanos: "x" } } }', "INVALID_ARGUMENT.*line 2"),
        ("text.pb", b"version: 3\n", "INVALID_ARGUMENT.*text.pb.*must end in .txt"),
    ],
)
def test_bad_results_file(model, tmp_path, name, contents, error):
    if contents is not None:
        (tmp_path / name).write_bytes(contents)
    with pytest.raises(JaxRuntimeError, match=error):
        model.compile(**{LOAD: tmp_path / name})


def test_unwritable_stores_are_named(model, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "locked").mkdir(0o555)
    for name in ["file", "file/below"] + ["locked"] * (os.geteuid() != 0):
        with pytest.raises(JaxRuntimeError, match=f"FAILED_PRECONDITION.*{tmp_path / name}' is not writable"):
            model.compile(**{DIRECTORY: tmp_path / name})
    with pytest.raises(JaxRuntimeError, match=r"FAILED_PRECONDITION.*not written to .*file/r\.txt"):
        model.compile(**{DUMP: tmp_path / "file/r.txt"})


@pytest.mark.parametrize("settings", ["blocks=0x0", "kernel=outer,axis9,99x99x1,512bit", "tile_size=3", "=", None])
def test_invalid_or_torn_entry_is_a_miss_with_a_warning(model, tmp_path, capfd, settings):
    model.compile(**{DIRECTORY: tmp_path})
    entry = entries(tmp_path)[0]
    if settings is None:
        entry.write_text(entry.read_text()[:200])
    else:
        set_settings(entry, settings)
    assert sorted(model.compile(**{DIRECTORY: tmp_path, LEVEL: 0})) == ["from the directory", "not tuned"]
    assert "is ignored" in capfd.readouterr().err
    model.compile(**{DIRECTORY: tmp_path})
    assert model.compile(**{DIRECTORY: tmp_path, COMPLETE: True}) == ["from the directory"] * 2, "it is replaced"


def test_entries_of_another_version_are_misses_and_none_is_the_current(model, tmp_path):
    model.compile(**{DUMP: tmp_path / "all.txt"})
    miss = "timed earlier" if ON_GPUS else "not tuned"
    for name, line, source in [("newer.txt", "  version: 999\n", miss), ("none.txt", "", "from the file")]:
        (tmp_path / name).write_text(re.sub(r"  version: \d+\n", line, (tmp_path / "all.txt").read_text()))
        assert model.compile(**{LOAD: tmp_path / name}) == [source] * 2


def test_serialised_executable_keeps_its_picks(model, tmp_path):
    model.sizes, pick = (model.sizes, "tile=none") if ON_GPUS else ([200, 300, 310], "split=1tasks,1subtrees")
    options = {DIRECTORY: tmp_path, "stretto_threads": 2}
    model.compile(stretto_threads=2)
    untuned_schedule = model.compiled.as_text()
    model.compile(**options)
    for entry in entries(tmp_path):
        set_settings(entry, "" if "tanh" in entry.read_text() and not ON_GPUS else pick)
    model.compile(**options, **{COMPLETE: True})
    plan = model.plan()
    assert f"tuned to {pick}" in plan
    assert model.compiled.as_text() == untuned_schedule
    stored = serialize_executable.serialize(model.compiled)
    for entry in entries(tmp_path):
        entry.unlink()
    loaded = serialize_executable.deserialize_and_load(*stored)
    assert set(model.sources()) == {"from the executable"}
    assert model.plan() == plan.replace("generated", "stored")
    np.testing.assert_array_equal(loaded(*model.arguments), model.compiled(*model.arguments))


def test_builds_repeat_across_processes(run_python, tmp_path):
    code = """
        import hashlib, pathlib, shutil
        def step(x, w):
            return jax.grad(lambda w: jax.nn.softmax(jnp.tanh(x @ w) @ w.T).var())(w)
        lowered = jax.jit(step).lower(np.ones((128, 160), "float32"), np.ones((160, 192), "float32"))
        dump, store = pathlib.Path(os.environ["DUMP"]), {"xla_gpu_per_fusion_autotune_cache_dir": os.environ["STORE"]}
        lowered.compile(store)
        for options in [{"xla_gpu_autotune_level": 0}, {"xla_gpu_exclude_nondeterministic_ops": True}, store]:
            executable = lowered.compile({**options, "xla_dump_to": str(dump)}).runtime_executable()
            texts = [path.read_bytes() for path in sorted(dump.iterdir())]
            assert len(texts) > 2 and b"timed" not in b"".join(texts)
            print([hashlib.sha256(part).hexdigest() for part in [executable.serialize(), *texts]])
            shutil.rmtree(dump)
    """
    first, second = (run_python(code, DUMP=tmp_path / "dump", STORE=tmp_path / "store") for _ in range(2))
    assert first == second


@pytest.mark.parametrize("flag", ["xla_gpu_exclude_nondeterministic_ops", "xla_gpu_deterministic_ops"])
def test_excluding_nondeterminism_times_nothing_and_refuses_marked_calls(model, tmp_path, flag):
    import stretto

    assert model.compile(**{flag: True, LEVEL: 4, DIRECTORY: tmp_path}) == ["not tuned"] * 2

    def racy_step(_, x):
        with jax.named_scope("histogram"):
            return jax.ffi.ffi_call("racy_sum", jax.ShapeDtypeStruct(x.shape, x.dtype))(x)

    stretto.register_nondeterministic("racy_sum")
    lowered = jax.jit(lambda x: jax.lax.fori_loop(0, 5, racy_step, x)).lower(jnp.ones(3))
    with pytest.raises(
        JaxRuntimeError, match=r"UNIMPLEMENTED.*histogram.*'racy_sum' is registered as non-deterministic"
    ):
        lowered.compile({flag: True})
    with pytest.raises(JaxRuntimeError, match="no handler is registered"):
        lowered.compile()
    factor = jax.jit(jnp.linalg.eigvalsh, compiler_options={flag: True})(jnp.diag(jnp.array([2.0, 1.0])))
    assert factor.tolist() == [1, 2]
