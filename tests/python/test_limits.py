"""Inputs at the limits of docs/limits.md compile, and those past them are refused, under caps on memory and time."""

import importlib
import re
import subprocess
import sys
from pathlib import Path

import pytest
from jax._src.interpreters import mlir
from jax._src.lib import _jax
from jax.extend.mlir import ir

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/limits.md").read_text()
LIMITS = {things: int(most.replace(",", "")) for things, most in re.findall(r"^\| (.*) \| ([\d,]+) \|$", PAGE, re.M)}
CAPS = "ulimit -d 3000000 -t 30 -s 8192"  # KiB of data, seconds of CPU time, KiB of stack
SMALL = "main { x = f32[] parameter(0) }"


@pytest.fixture
def stretto(tmp_path):
    """Runs the command with a file that holds `contents`, which its arguments call `input`. Gives its errors."""

    def run(contents, *arguments):
        (tmp_path / "small").write_text(SMALL)
        with open(tmp_path / "input", "wb") as file:
            if isinstance(contents, int):
                file.truncate(contents)  # A hole takes no room.
            else:
                file.write(contents if isinstance(contents, bytes) else contents.encode())
        words = [word.replace("input", str(tmp_path / "input")) for word in arguments or ("compile", "input")]
        words = [str(tmp_path / word) if word == "small" else word for word in words]
        command = ["bash", "-c", f'{CAPS} && exec "$@"', "-", sys.executable, "-m", "stretto", *words]
        child = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
        assert child.returncode == (2 if child.stderr else 0), child.stderr[-1000:]
        return child.stderr

    return run


def complaint(things):
    return f"no more than {LIMITS[things]} {things}"


def bytecode(text):
    with mlir.make_ir_context():
        return _jax.mlir.serialize_portable_artifact(mlir.module_to_bytecode(ir.Module.parse(text)), "1.15.0", True)


def hlo_chain(count, step):
    """Each computation does `step`, which names the one before as F."""
    first = "test { x = f32[] parameter(0)  r = compare(x, x), direction=NE } f0 { x = f32[] parameter(0)  y = abs(x) }"
    return first + "".join(
        f"\nf{i + 1} {{ x = f32[] parameter(0) {step.replace('F', f'f{i}')} }}" for i in range(count)
    )


def function(name, body, shape="f32"):
    return f"func.func @{name}(%x: tensor<{shape}>) -> tensor<{shape}> {{ {body} \n return %y : tensor<{shape}> }}"


def bytecode_chain(count, step):
    first = function("f0", "%y = stablehlo.abs %x : tensor<f32>")
    names = [f"f{i}" for i in range(count)] + ["main"]
    return bytecode(first + "".join(function(names[i + 1], step.replace("F", names[i])) for i in range(count)))


def call(result, argument):
    return f"%{result} = func.call @F(%{argument}) : (tensor<f32>) -> tensor<f32>\n"


LOOP = f"""%y = stablehlo.while(%s = %x) : tensor<f32>
    cond {{ %r = stablehlo.compare NE, %s, %s : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %r : tensor<i1> }}
    do {{ {call("t", "s")} stablehlo.return %t : tensor<f32> }}"""


def of_shape(shape):
    return bytecode(function("main", f"%y = stablehlo.abs %x : tensor<{shape}>", shape))


@pytest.mark.parametrize(
    ("things", "program"),
    [
        ("levels of nesting of loops and branches", lambda n: hlo_chain(n, "y = while(x), condition=test, body=F")),
        ("levels of nesting of loops and branches", lambda n: bytecode_chain(n, LOOP)),
        ("levels of nesting of calls, loops and branches", lambda n: bytecode_chain(n - 1, call("y", "x"))),
        ("levels of nesting in a value", lambda n: f"main {{ x = {'(' * n}f32[]{')' * n} parameter(0) }}"),
        ("dimensions in an array", lambda n: f"main {{ x = f32[{'1,' * (n - 1)}2] parameter(0)  y = abs(x) }}"),
        ("dimensions in an array", lambda n: of_shape("1x" * n + "f32")),
        ("elements in an array", lambda n: f"main {{ x = s8[{n}] iota(), iota_dimension=0  y = s8[] constant(0) }}"),
        ("devices", lambda n: f"HloModule m, num_partitions={n}, is_partitioned=true {SMALL}"),
    ],
)
def test_a_program_compiles_at_a_limit_and_is_refused_past_it(stretto, things, program):
    assert stretto(program(LIMITS[things])) == ""
    assert complaint(things) in stretto(program(LIMITS[things] + 1))


@pytest.mark.parametrize(
    "program",
    [
        lambda: hlo_chain(60, "y = call(x), to_apply=F  z = call(y), to_apply=F"),
        lambda: bytecode_chain(60, call("z", "x") + call("y", "z")),
        lambda: (
            'main { x = f32[] custom-call(), custom_call_target="f", api_version=API_VERSION_TYPED_FFI,'
            " backend_config={a = dense<1> : tensor<1000000000xi64>} }"
        ),
    ],
    ids=["calls", "calls in bytecode", "a repeated value"],
)
def test_a_short_program_cannot_expand_without_end(stretto, program):
    assert complaint("instructions once calls are inlined") in stretto(program())


def test_files_are_refused_by_their_size(stretto):
    program, settings = "bytes in a program or a recorded run", "bytes in a file of settings"
    assert complaint(program) in stretto(LIMITS[program] + 1)
    assert complaint(settings) in stretto(LIMITS[settings] + 1, "plan", "small", "--cluster", "input")
    assert complaint(settings) in stretto("", "plan", "small", "--cluster", "/dev/zero")


def test_settings_are_refused_by_their_fields_and_their_nesting(stretto):
    fields, nesting = "fields in a file of settings", "levels of nesting in a value"
    assert complaint(fields) in stretto(f"a: [{'1,' * LIMITS[fields]}1]", "plan", "small", "--cluster", "input")
    assert complaint(nesting) in stretto("a {" * 1_000_000, "plan", "small", "--cluster", "input")


@pytest.mark.parametrize("operation", ["sort(x), dimensions={0}, to_apply=less", "topk(x), k=1, largest=true"])
def test_a_sort_that_no_machine_could_hold_is_out_of_memory(stretto, operation):
    less = "less { a = f32[] parameter(0)  b = f32[] parameter(1)  c = compare(a, b), direction=LT }"
    assert "Out of memory" in stretto(f"{less} main {{ x = f32[{2**40}] parameter(0)  y = {operation} }}")


@pytest.fixture
def kinds(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    return importlib.import_module("input_scaling").KINDS


# So wide a loop keeps a part of its state in memory, and so long a chain is followed in several steps.
@pytest.mark.parametrize(("kind", "size"), [("coupled loop state", 100), ("concatenate and slice", 200)])
def test_large_programs_equal_the_interpreter(stretto, kinds, kind, size):
    assert stretto(kinds[kind][0](size), "run", "input", "--check") == ""


# In quadratic time, these would pass the cap.
@pytest.mark.parametrize("kind", ["loop state", "operands of branches"])
def test_wide_programs_compile_within_the_caps(stretto, kinds, kind):
    assert stretto(kinds[kind][0](10_000)) == ""
