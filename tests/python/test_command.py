"""The `stretto` command, run as a user runs it."""

import os
import re
import subprocess
import sys
import tarfile
from pathlib import Path

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

MODULES = Path(__file__).parents[3] / "shared/data/hlo/modules.tar.xz"

DOUBLE = """HloModule double, input_output_alias={ {}: (0, {}, may-alias) }
ENTRY main {
  x = TYPE[2,3] parameter(0)
  ROOT y = TYPE[2,3] add(x, x), metadata={op_name="twice"}
}
"""

# Sends XLA:CPU's dump of a program with control flow, layouts and LAPACK calls, and its results, to the current folder.
XLA_SCRIPT = """
import jax, jax.numpy as jnp, numpy as np
def program(x, i):
    looped = jax.lax.fori_loop(0, i[0], lambda j, x: x.at[j].add(1), x)
    chosen = jax.lax.switch(i[1], [jnp.sin, jnp.cumsum(x, 1).__mul__, jnp.transpose], looped)
    factor = jnp.linalg.cholesky(x @ x.T + jnp.eye(4))
    return chosen, factor, jax.lax.top_k(x, 2)[1], x[i].T, jnp.argsort(x), jax.lax.bitcast_convert_type(x, "uint8")
arguments = np.random.default_rng(0).normal(size=(4, 4)).astype("float32"), np.array([3, 1], "int32")
np.savez("expected", *jax.jit(program)(*arguments))
np.save("x", arguments[0])
np.save("i", arguments[1])
"""

# The command, with a handler for every custom call that gives another answer each time.
UNSTEADY_SCRIPT = """
import ctypes, itertools, sys
import stretto.__main__ as command
counter = itertools.count()
def word(address): return ctypes.c_void_p.from_address(address).value
@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def handler(frame):
    first_result = word(word(frame + 112))
    (ctypes.c_int32 * 3).from_address(word(first_result + 24))[:] = [7, next(counter), 7]
def resolve(name, target): target.contents.stages[3] = ctypes.cast(handler, ctypes.c_void_p)
command._resolve_by_way_of_jax = resolve
sys.exit(command.main())
"""


def write_double(element_type="f32"):
    Path("m.hlo").write_text(DOUBLE.replace("TYPE", element_type))
    return "m.hlo"


@pytest.mark.parametrize(
    ("element_type", "dtype", "order"),
    [
        ("f32", "<f4", "C"),
        ("f64", ">f8", "F"),
        ("c64", ">c8", "C"),
        ("s8", "i1", "F"),
        ("bf16", ml_dtypes.bfloat16, "C"),
    ],
)
def test_arrays_come_from_and_go_to_npy_files(stretto, element_type, dtype, order):
    x = np.arange(-2, 4).reshape(2, 3).astype(dtype, order=order)
    np.save("x.npy", x)
    output = stretto("run", write_double(element_type), "--input", "x.npy", "--output", "out", "--repeat", 3, "--check")
    np.testing.assert_array_equal(np.load("out/result_0.npy").view((x + x).dtype), x + x)
    assert "time of 3 runs" in output
    assert "the same bits" in output


def test_random_inputs_follow_the_seed(stretto):
    first, again, other = (stretto("run", write_double(), "--seed", seed) for seed in (1, 1, 2))
    assert first == again != other


def test_check_reports_a_difference(stretto):
    Path("m.hlo").write_text('main { y = s32[3] custom-call(), custom_call_target="unsteady" }')
    output = stretto("run", "m.hlo", "--check", status=1, start=("-c", UNSTEADY_SCRIPT))
    assert "in 1 of 3 elements, first at {1}: 0, not 1" in output


def test_profile_lists_kernels(stretto):
    output = stretto("run", write_double(), "--profile")
    assert re.search(r"% +1  .*twice.* -> f32\[2,3\]", output)


def test_compile_shows_a_program_that_runs_and_its_memory(stretto):
    output = stretto("compile", write_double())
    assert re.search(r"shared by donation +24 bytes", output)
    Path("scheduled.hlo").write_text(output)
    assert stretto("run", "scheduled.hlo", "--stretto_backend=interpreter") == stretto("run", "m.hlo")


def test_reads_its_own_dumps(stretto):
    expected = stretto("run", write_double(), "--xla_dump_to=dumps")
    dumps = sorted(Path("dumps").glob("*optimizations.txt"))
    assert dumps
    assert [stretto("run", dump) for dump in dumps] == [expected] * len(dumps)


def test_runs_bytecode(stretto):
    exported = jax.export.export(jax.jit(lambda: jnp.arange(4.0) ** 2), platforms=["cpu"])()
    Path("m.mlirbc").write_bytes(exported.mlir_module_serialized)
    assert "f32[4] {0, 1, 4, 9}" in stretto("run", "m.mlirbc", "--check")


def test_runs_what_xla_dumps(stretto):
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "XLA_FLAGS": "--xla_dump_to=dumps"}
    subprocess.run([sys.executable, "-c", XLA_SCRIPT], env=environment, check=True)
    dumps = list(Path("dumps").glob("*jit_program.*_optimizations.txt"))
    assert len(dumps) == 2
    for dump in dumps:
        stretto("run", dump, "-i", "x.npy", "-i", "i.npy", "-o", "out", "--check")
        for index, expected in enumerate(np.load("expected.npz").values()):
            np.testing.assert_allclose(np.load(f"out/result_{index}.npy"), expected, rtol=1e-5, atol=1e-6)


def test_compiles_real_modules(stretto):
    if not MODULES.exists():
        pytest.skip(f"{MODULES} is absent")
    with tarfile.open(MODULES) as archive:
        texts = [archive.extractfile(member).read() for member in archive if re.search(r"run/.*\.hlo$", member.name)]
    assert texts
    for text in texts:
        Path("m.hlo").write_bytes(text)
        assert "ENTRY" in stretto("compile", "m.hlo")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["absent.hlo"], "absent.hlo"),
        (["broken.hlo"], "broken.hlo:4:28: expected ',' or ')'\n  ROOT y = f32[2,3] add(x  x)"),
        (["m.hlo", "-i", "m.hlo"], "m.hlo: expected a .npy file"),
        (["m.hlo", "-i", "wrong.npy"], "expected f32[2,3], which is dtype f4 and shape (2, 3), but it holds dtype f8"),
        (["m.hlo", "-i", "short.npy"], "expected 24 bytes of data, but it holds 20"),
        (["m.hlo", "-i", "random", "-i", "random"], "--input is given 2 times"),
        (["m.hlo", "--repeat", "0"], "--repeat"),
        (["m.hlo", "--stretto_threads=many"], "stretto_threads"),
        (["huge.hlo"], "Out of memory"),
        (["foreign.hlo"], "register_ffi_target"),
    ],
)
def test_bad_input_is_named(stretto, arguments, message):
    text = Path(write_double()).read_text()
    Path("broken.hlo").write_text(text.replace("x, x", "x  x"))
    Path("huge.hlo").write_text(text.replace("2,3", "2000000,3000000000"))
    Path("foreign.hlo").write_text(text.replace("add(x, x)", 'custom-call(x), custom_call_target="unheard_of"'))
    np.save("wrong.npy", np.zeros((2, 3)))
    np.save("short.npy", np.zeros((2, 3), "float32"))
    os.truncate("short.npy", os.path.getsize("short.npy") - 4)
    assert message in stretto("run", *arguments, status=2)
