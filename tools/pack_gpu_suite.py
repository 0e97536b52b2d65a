"""Packs the built plugin, the CUDA tests and the workloads into build-gpu/, which gpu_suite.py runs anywhere."""

import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "build-gpu"
MOST_BYTES = 64 << 20
SOURCES = ("benchmarks", "docs", "examples", "pyproject.toml", "python", "tests/python")
# Every system has these, and they must be its own.
SYSTEM_LIBRARIES = re.compile(r"lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def add_binaries(stage: Path) -> None:
    plugin = "python/stretto/libstretto_pjrt.so"
    binaries = {ROOT / plugin: stage / plugin, ROOT / "build/tests/cuda_suite": stage / "cuda_suite"}
    for binary in binaries:
        for name, path in re.findall(r"(\S+) => (/\S+)", output_of("ldd", binary)):
            if not SYSTEM_LIBRARIES.match(name):
                shutil.copy(path, place(stage / "lib" / name))
    binaries |= {file: stage / "doubles" / file.name for file in (ROOT / "build/tests/cuda/test_gpu").glob("*.so.*")}
    for binary, copy in binaries.items():
        output_of("strip", "--strip-unneeded", "-o", place(copy), binary)


def add_workloads(stage: Path) -> None:
    source = ROOT.parent / "shared/bench/workloads.py"
    if not source.exists():
        print("../shared is absent, so the workloads are left out", file=sys.stderr)
        return
    shutil.copy(source, place(stage.parent / "shared/bench/workloads.py"))
    output_of("env", "JAX_PLATFORMS=stretto", sys.executable, stage / "tests/python/gpu_workloads.py", stage)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        stage = Path(scratch) / "stretto"
        for name in output_of("git", "ls-files", "--cached", "--others", "--exclude-standard", *SOURCES).splitlines():
            if (ROOT / name).is_file():
                shutil.copy(ROOT / name, place(stage / name))
        add_binaries(stage)
        add_workloads(stage)
        shutil.copy(ROOT / "tools/gpu_suite.py", place(FOLDER / "run.py"))
        with tarfile.open(FOLDER / "files.tar.gz", "w:gz", compresslevel=3) as archive:
            archive.add(scratch, ".")
    size = sum(file.stat().st_size for file in FOLDER.iterdir())
    print(f"{FOLDER} holds {size / (1 << 20):.1f} MiB", file=sys.stderr)
    if size >= MOST_BYTES:
        sys.exit(f"that is more than {MOST_BYTES >> 20} MiB")


if __name__ == "__main__":
    main()
