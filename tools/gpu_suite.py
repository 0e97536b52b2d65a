"""Runs the CUDA tests and the benchmark on this machine's GPUs, from the archive beside this file.

It needs NVIDIA's driver and Python 3.11. With JAX and pytest it also runs the Python tests, and with JAX's CUDA plugin
it times XLA. Exits with 1 if anything fails, and with 2 if there is no GPU.
"""

import argparse
import importlib.util
import os
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from pathlib import Path

ARCHIVE = Path(__file__).with_name("files.tar.gz")
PARTS = ("c++", "python", "benchmark")
BENCHMARKS_SHARE = 0.4  # of the time, which tests that hang cannot take from it
ONE_KERNEL = "ENTRY main { x = f32[4] parameter(0)  y = negate(x) }"
ONE_PRODUCT = """ENTRY main {
  x = f32[64,64] parameter(0)
  y = dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
}"""

Command = list[str | Path]


class Suite:
    def __init__(self, folder: Path, options: argparse.Namespace) -> None:
        self.root, self.options = folder / "stretto", options
        self.deadline = time.monotonic() + options.seconds
        self.failures: list[str] = []
        self.left_out: list[str] = []
        libraries = [self.root / "lib", *([self.root / "doubles"] if options.rehearse else libraries_from_pip())]
        self.environment = os.environ | {
            "LD_LIBRARY_PATH": prepended(libraries, "LD_LIBRARY_PATH"),
            "PYTHONPATH": prepended([self.root / "python"], "PYTHONPATH"),
            "STRETTO_TEST_GPU": "real",
            "STRETTO_TEST_GPU_COUNT": "1",
            "XDG_CACHE_HOME": str(folder / "cache"),
        }

    def why_it_fails(self, program: str, *flags: str) -> str:
        (self.root / "one.hlo").write_text(program)
        command = [sys.executable, "-m", "stretto", "run", "one.hlo", "--stretto_device=cuda", *flags]
        child = subprocess.run(command, cwd=self.root, env=self.environment, capture_output=True, text=True)
        return "" if child.returncode == 0 else child.stderr.strip() or f"exit status {child.returncode}"

    def start(self, command: Command, log: Path | None = None, **variables: str) -> subprocess.Popen[bytes]:
        output = log.open("wb") if log else None
        environment = self.environment | variables
        return subprocess.Popen(command, cwd=self.root, env=environment, stdout=output, stderr=output, process_group=0)

    def finish(self, name: str, child: subprocess.Popen[bytes], deadline: float) -> None:
        try:
            if child.wait(max(deadline - time.monotonic(), 0)) != 0:
                self.failures.append(name)
        except subprocess.TimeoutExpired:
            self.failures.append(f"{name}, out of time")
        finally:
            stop(child)

    def test_commands(self) -> dict[str, tuple[Command, dict[str, str]]]:
        jobs = max(self.options.jobs // 2, 1)
        commands: dict[str, tuple[Command, dict[str, str]]] = {}
        for shard in range(jobs if "c++" in self.options.parts else 0):
            variables = {"GTEST_TOTAL_SHARDS": str(jobs), "GTEST_SHARD_INDEX": str(shard)}
            commands[f"C++ tests, part {shard + 1} of {jobs}"] = ["./cuda_suite", "--gtest_brief=1"], variables
        if "python" not in self.options.parts:
            return commands
        if not all(map(importlib.util.find_spec, ("jax", "pytest"))):
            self.left_out.append("the Python tests, which need JAX and pytest")
            return commands
        files = sorted(file for file in (self.root / "tests/python").glob("test_*.py") if uses_gpus(file))
        workers = ["-n", str(jobs)] if jobs > 1 and importlib.util.find_spec("xdist") else []
        return commands | {"Python tests": ([sys.executable, "-m", "pytest", "-q", "-rs", *workers, *files], {})}

    def run_tests(self) -> None:
        commands = self.test_commands()
        logs = {name: self.root / f"{number}.log" for number, name in enumerate(commands)}
        children = {name: self.start(command, logs[name], **more) for name, (command, more) in commands.items()}
        reserved = BENCHMARKS_SHARE * self.options.seconds if "benchmark" in self.options.parts else 0
        try:
            for name, child in children.items():
                self.finish(name, child, self.deadline - reserved)
                print(f"== {name}\n{logs[name].read_text(errors='replace')}", flush=True)
        finally:
            for child in children.values():
                stop(child)

    def run_benchmark(self) -> None:
        print("== Benchmark", flush=True)
        programs = sorted((self.root / ("reduced" if self.options.rehearse else "full")).glob("*.hlo"))
        cases = list(self.root.parent.glob("shared/bench/workloads.py"))
        if not cases:
            self.left_out.append("the workloads, since ../shared was absent when this was built")
        if "libcublas" in self.why_it_fails(ONE_PRODUCT, "--xla_gpu_enable_triton_gemm=false"):
            self.left_out.append("the comparison with cuBLAS, which is not installed")
        command: Command = [sys.executable, "benchmarks/gpu.py", "--programs", *programs, "--cases", *cases]
        command += ["--jobs", str(max(self.options.jobs // 2, 1))]
        if self.options.rehearse:
            command += ["--gemm", "64", "--repeat", "1", "--rival", "cpu", "-k", "tiny_call"]
        self.finish("the benchmark", self.start(command), self.deadline)


def libraries_from_pip() -> list[Path]:
    """The plugin looks for them beside its own package, which lies elsewhere here."""
    package = importlib.util.find_spec("nvidia")
    folders = package.submodule_search_locations if package else None
    return [library for folder in folders or [] for library in sorted(Path(folder).glob("*/lib"))]


def prepended(folders: list[Path], variable: str) -> str:
    return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))


def uses_gpus(test_file: Path) -> bool:
    return any(name in test_file.read_text() for name in ("run_on_gpus", "gpu_environment"))


def stop(child: subprocess.Popen[bytes]) -> None:
    if child.poll() is None:
        os.killpg(child.pid, signal.SIGKILL)
        child.wait()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rehearse", action="store_true", help="over the test driver, with small benchmarks")
    parser.add_argument("--only", dest="parts", nargs="+", choices=PARTS, default=PARTS, help="run these parts")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="processes at once")
    parser.add_argument("--seconds", type=float, help="stop what runs longer (default: 570, or 3600 to rehearse)")
    options = parser.parse_args()
    options.seconds = options.seconds or (3600 if options.rehearse else 570)
    if not ARCHIVE.exists():
        parser.error(f"{ARCHIVE} is missing; ./dev gpu-build makes it")

    start = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        with tarfile.open(ARCHIVE) as archive:
            archive.extraction_filter = getattr(tarfile, "data_filter", None)
            archive.extractall(folder)
        suite = Suite(Path(folder), options)
        if reason := suite.why_it_fails(ONE_KERNEL):
            print(
                f"{reason}\nNothing was tested. --rehearse runs the same steps over the test driver.", file=sys.stderr
            )
            return 2
        suite.run_tests()
        if "benchmark" in options.parts:
            suite.run_benchmark()
    for part in suite.left_out:
        print(f"Left out: {part}")
    for name in suite.failures:
        print(f"FAILED: {name}")
    where = "over the test driver, so its times mean nothing" if options.rehearse else "on the GPU"
    print(f"{'Failed' if suite.failures else 'Passed'} in {time.monotonic() - start:.0f} s {where}")
    return 1 if suite.failures else 0


if __name__ == "__main__":
    sys.exit(main())
