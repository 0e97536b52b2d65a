"""Stretto on a GPU: its bits against the CPU's, its bf16 GEMM against cuBLAS, and its speed against XLA:GPU.

The first two need only the `stretto` command. The third needs JAX with its CUDA plugin, and runs XLA in its
deterministic mode. Every ratio is the rival's time over Stretto's, so more than 1 is better. Exits with 1 if results
differ or a program fails, and never for a slow one.
"""

import argparse
import array
import importlib.util
import json
import math
import os
import re
import statistics
import struct
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from cases import find_cases

HERE = Path(__file__).parent
ON_GPU = "--stretto_device=cuda"
UNITS = {"us": 1e-6, "ms": 1e-3, "s": 1.0}
GEMM = """ENTRY main {{
  a = bf16[{0},{0}] parameter(0)
  b = bf16[{0},{0}] parameter(1)
  ROOT c = bf16[{0},{0}] dot(a, b), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}
}}"""


class RunError(Exception):
    """`stretto run` failed."""


def stretto_run(program: Path, *options: object) -> str:
    command = [sys.executable, "-m", "stretto", "run", str(program), *map(str, options)]
    child = subprocess.run(command, capture_output=True, text=True)
    if child.returncode != 0:
        raise RunError(child.stderr.strip() or f"exit status {child.returncode}")
    return child.stdout


def median_seconds(output: str) -> float:
    ((number, unit),) = re.findall(r"median ([\d.e+-]+) ?(\w+)", output)
    return float(number) * UNITS[unit]


def header_of(npy: bytes) -> bytes:
    return npy[: npy.index(b"\n", 10) + 1]


def floats_of(npy: bytes) -> Sequence[float]:
    """Nothing, unless the file holds bf16, f16 or f32."""
    header = header_of(npy)
    data = npy[len(header) :]
    if b"'<V2'" in header:
        widened = bytearray(2 * len(data))
        widened[2::4], widened[3::4] = data[::2], data[1::2]
        return array.array("f", widened)
    if b"'<f2'" in header:
        return struct.unpack(f"<{len(data) // 2}e", data)
    return array.array("f", data if b"'<f4'" in header else b"")


def agree_within_rounding(first: bytes, second: bytes) -> bool:
    """Of two .npy files: within bf16's step at the largest element, since sums cancel."""
    expected = floats_of(first)
    if not expected or header_of(first) != header_of(second):
        return first == second
    step = 2**-7 * max(filter(math.isfinite, map(abs, expected)), default=0)
    pairs = zip(expected, floats_of(second), strict=True)
    return all(x == y or abs(x - y) <= step or (x != x and y != y) for x, y in pairs)


def have_same_bits(first: bytes, second: bytes) -> bool:
    """Of two .npy files. Any NaN stands for any other."""
    header = header_of(first)
    float_type = re.search(rb"'<(f4|c8|f8|c16)'", header)
    if first == second or float_type is None or len(first) != len(second) or not second.startswith(header):
        return first == second
    real, word = ("f", "I") if float_type[1] in (b"f4", b"c8") else ("d", "Q")
    columns = [array.array(code, data[len(header) :]) for code in (real, word) for data in (first, second)]
    return all(a == b or (x != x and y != y) for x, y, a, b in zip(*columns, strict=True))


def compare_bits(programs: list[Path], scratch: Path, jobs: int) -> bool:
    def verdict(program: Path) -> str:
        folders = [scratch / device / program.stem for device in ("cpu", "cuda")]
        try:
            for folder in folders:
                flags = f"--stretto_device={folder.parent.name}", "--stretto_subnormals=keep"
                stretto_run(program, *flags, "--xla_gpu_autotune_level=0", "--output", folder)
        except RunError as error:
            return f"FAILED: {error}"
        cpu, gpu = ([file.read_bytes() for file in sorted(folder.iterdir())] for folder in folders)
        if not cpu or len(cpu) != len(gpu):
            return f"FAILED: {len(gpu)} results for {len(cpu)}"
        if all(map(have_same_bits, cpu, gpu)):
            return "the same bits"
        on_tensor_cores = re.search(r"= b?f16\[.* (dot|convolution)\(", program.read_text())
        if on_tensor_cores and all(map(agree_within_rounding, cpu, gpu)):
            return "within the tensor cores' rounding"
        return "FAILED: other bits"

    print("Against the CPU, on random arguments")
    with ThreadPoolExecutor(jobs) as pool:
        verdicts = list(pool.map(verdict, programs))
    for program, text in zip(programs, verdicts, strict=True):
        print(f"  {program.stem:28}{text}", flush=True)
    return not any(text.startswith("FAILED") for text in verdicts)


def compare_with_cublas(sizes: list[int], scratch: Path, repeats: int) -> bool:
    print(
        f"bf16 GEMM, in TFLOP/s; the target is a ratio of 0.70\n  {'size':28}{'Stretto':>10}{'cuBLAS':>10}{'ratio':>8}"
    )
    for size in sizes:
        program = scratch / f"gemm_{size}.hlo"
        program.write_text(GEMM.format(size))
        rates = []
        try:
            for generated in ("true", "false"):
                output = stretto_run(program, ON_GPU, f"--xla_gpu_enable_triton_gemm={generated}", "--repeat", repeats)
                rates.append(2 * size**3 / median_seconds(output) / 1e12)
        except RunError as error:
            if not rates or "libcublas" not in str(error):
                print(f"  {size:<28}FAILED: {error}")
                return False
            print(f"  {size:<28}{rates[0]:10.1f}  not compared: {error}")
            continue
        print(f"  {size:<28}{rates[0]:10.1f}{rates[1]:10.1f}{rates[0] / rates[1]:8.2f}", flush=True)
    return True


def time_alone(programs: list[Path], repeats: int) -> None:
    print(f"Stretto alone, on random arguments\n  {'':28}{'ms':>10}")
    for program in programs:
        seconds = median_seconds(stretto_run(program, ON_GPU, "--repeat", repeats))
        print(f"  {program.stem:28}{seconds * 1e3:10.3f}", flush=True)


def has_platform(platform: str) -> bool:
    probe = [sys.executable, "-c", "import jax; jax.devices()"]
    environment = os.environ | {"JAX_PLATFORMS": platform, "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    return (
        bool(importlib.util.find_spec("jax"))
        and not subprocess.run(probe, env=environment, capture_output=True).returncode
    )


def compare_with_xla(cases: list[tuple[str, Path, str]], rival: str) -> bool:
    """XLA compiles all the cases at once. Each then has the GPU to itself, for Stretto's tuner and for both runs."""
    environment = os.environ | {
        "JAX_PLATFORMS": f"stretto,{rival}",
        "JAX_DEFAULT_MATMUL_PRECISION": "highest",  # XLA would otherwise round f32 operands to TF32.
        "JAX_ENABLE_COMPILATION_CACHE": "false",
        "STRETTO_FLAGS": ON_GPU,
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    children = [
        subprocess.Popen(
            [sys.executable, HERE / "measure.py", "compare_on_cue", file, function, rival],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        for _, file, function in cases
    ]
    for child in children:
        assert child.stdout
        child.stdout.readline()
    print(f"Against XLA on {rival}; the target is a mean of 1\n  {'':28}{'ms':>10}{'XLA':>10}{'ratio':>8}")
    ratios = []
    for (name, _, _), child in zip(cases, children, strict=True):
        output, _ = child.communicate("\n")
        row = json.loads(output.splitlines()[-1]) if child.returncode == 0 else None
        if row is None or not row["error_over_tolerance"] <= 1:
            print(f"  {name:28}FAILED: {'the results differ' if row else f'exit status {child.returncode}'}")
            continue
        ours, xla = row["run_seconds"]
        ratios.append(xla / ours)
        print(f"  {name:28}{ours * 1e3:10.3f}{xla * 1e3:10.3f}{ratios[-1]:8.2f}", flush=True)
    if ratios:
        print(f"  {'geometric mean':48}{statistics.geometric_mean(ratios):8.2f}")
    return len(ratios) == len(cases)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--programs", type=Path, nargs="*", default=[], help="HLO files, to compare with the CPU")
    parser.add_argument("--cases", type=Path, nargs="*", default=[], help="files of cases, as run.py takes them")
    parser.add_argument("-k", dest="keyword", default="", help="only the cases whose names contain this")
    parser.add_argument("--gemm", type=int, nargs="*", default=[4096, 8192], help="the sizes of square products")
    parser.add_argument("--repeat", type=int, default=30, help="the runs behind a median (default: 30)")
    parser.add_argument("--rival", default="cuda", help="XLA's platform (default: cuda)")
    parser.add_argument("--jobs", type=int, default=4, help="programs compared at once (default: 4)")
    options = parser.parse_args()
    if min(options.repeat, options.jobs, *options.gemm) < 1:
        parser.error("sizes, --repeat and --jobs must be at least 1")
    try:
        cases = [case for case in find_cases(options.cases) if options.keyword in case[0]]
    except (OSError, UnicodeDecodeError) as error:
        parser.error(str(error))

    with tempfile.TemporaryDirectory() as scratch:
        passes = compare_bits(options.programs, Path(scratch), options.jobs)
        passes &= compare_with_cublas(options.gemm, Path(scratch), options.repeat)
    if cases and has_platform(options.rival):
        passes &= compare_with_xla(cases, options.rival)
    elif passes:
        print(f"XLA is not compared: that needs cases, and a JAX that has the platform {options.rival}")
        time_alone(options.programs, options.repeat)
    return 0 if passes else 1


if __name__ == "__main__":
    sys.exit(main())
