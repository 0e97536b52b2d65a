"""NVIDIA's assembler, on the PTX of real programs at full size. With STRETTO_TEST_ALL_PTX=1, on all of them."""

import os
import re
import shutil
import subprocess
import sys
import tarfile

import pytest
from gpu_workloads import REDUCED_SIZES, SHARED, needs_workloads

TAKES_ALL = os.environ.get("STRETTO_TEST_ALL_PTX") == "1"
MODULES = SHARED / "data/hlo/modules.tar.xz"

pytestmark = [needs_workloads, pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not installed")]

# Without .rn the assembler may contract a multiply and an add.
OUTSIDE_THE_PROMISE = re.compile(
    r"""\b(add|sub|mul|mad|fma|div|rcp|sqrt)(?![\w.]*\.rn\b)[\w.]*\.b?f(16|32|64)(x2)?\s
      | \.approx\b
      | \b(atom|red)\.[\w.]*\.b?f(16|32|64)""",
    re.VERBOSE,
)


def check_assembly(path, folder):
    for architecture in ("sm_80", "sm_90"):
        out = folder / architecture
        command = [sys.executable, "-m", "stretto", "compile", path, "--target", f"cuda:{architecture}", "--out", out]
        compiled = subprocess.run(command, capture_output=True, text=True)
        assert compiled.returncode == 0, compiled.stderr
        assert "on the host" not in compiled.stderr
        files = sorted(out.glob("*.ptx"))
        assert files
        for file in files:
            assert not OUTSIDE_THE_PROMISE.search(file.read_text()), file
            assembled = subprocess.run(
                ["ptxas", "-v", f"-arch={architecture}", "-o", os.devnull, file], capture_output=True, text=True
            )
            assert assembled.returncode == 0, assembled.stderr
            spills = dict(re.findall(r"properties for (\w+)\n.*?(\d+) bytes spill stores", assembled.stderr))
            assert len(spills) >= file.read_text().count(".entry ")
            assert not [kernel for kernel, spilled in spills.items() if spilled != "0"], file


def test_the_pattern_knows_the_promise():
    for fault in ("add.f32 ", "mul.ftz.f32 ", "div.full.f32 ", "ex2.approx.f32 ", "fma.rz.f64 ", "red.global.add.f32 "):
        assert OUTSIDE_THE_PROMISE.search(fault), fault
    for exact in ("add.rn.ftz.f32 ", "fma.rn.f64 ", "mul.wide.s32 ", "atom.global.add.u32 ", "neg.f32 "):
        assert not OUTSIDE_THE_PROMISE.search(exact), exact


@pytest.mark.parametrize("name", REDUCED_SIZES if TAKES_ALL else ["norm_gelu_softmax"])
def test_workloads_assemble(name, run_python, tmp_path, request):
    run_python(f"""
        import sys; sys.path.append({str(request.path.parent)!r})
        import gpu_workloads
        with open({str(tmp_path / "program.hlo")!r}, "w") as file:
            file.write(gpu_workloads.hlo_of({name!r}, reduced=False))""")
    check_assembly(tmp_path / "program.hlo", tmp_path)


def module_names():
    if not TAKES_ALL or not MODULES.exists():
        return ["run/topk_logits_k10_1x50000_bf16.hlo"]
    with tarfile.open(MODULES) as archive:
        return [name for name in archive.getnames() if re.fullmatch(r"run/.*\.hlo", name)]


@pytest.mark.parametrize("name", module_names())
def test_modules_assemble(name, tmp_path):
    with tarfile.open(MODULES) as archive:
        member = next(each for each in archive if each.name == name)
        (tmp_path / "program.hlo").write_bytes(archive.extractfile(member).read())
    check_assembly(tmp_path / "program.hlo", tmp_path)
