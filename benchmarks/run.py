"""Times programs on Stretto and on XLA:CPU, and checks that the two agree.

A case is a function named `case` or `case_NAME` that returns `(fn, args)`: a function to jit, and a tuple of NumPy
pytrees. It gets 64-bit types if its name ends in `_f64` or its file sets `X64 = True`. If the file defines
`expected(*args)`, that gives the right result in place of XLA.

Each case has a process of its own, in which the back ends take turns. Every ratio is XLA's figure over Stretto's, so
more than 1 is better. "Of limit" is the least time that the machine allows, over Stretto's: the arithmetic at the rate
of NumPy's matrix product, or the arguments and results at the bandwidth of the cache that holds them, whichever takes
longer. A ">" marks a case with a loop of unknown trips, which was counted once. Arithmetic is counted as
written, so a case whose work the compiler can avoid may pass 100%.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import chart
import machine
from cases import find_cases

HERE = Path(__file__).parent
TIME_LIMIT_SECONDS = 600

Row = dict[str, Any]


class CaseError(Exception):
    """A case gave no result, or a wrong one."""


def in_child(platforms: str, *arguments: object) -> Row:
    command = [sys.executable, str(HERE / "measure.py"), *map(str, arguments)]
    environment = os.environ | {"JAX_PLATFORMS": platforms, "JAX_ENABLE_COMPILATION_CACHE": "false"}
    try:
        child = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=TIME_LIMIT_SECONDS)
    except subprocess.TimeoutExpired:
        raise CaseError(f"no result after {TIME_LIMIT_SECONDS} s") from None
    if child.returncode != 0:
        raise CaseError("\n    ".join([f"exit status {child.returncode}", *child.stderr.splitlines()[-4:]]))
    return dict(json.loads(child.stdout.splitlines()[-1]))


def both(stretto: float, xla: float) -> dict[str, float]:
    return {"stretto": stretto, "xla": xla, "ratio": xla / stretto}


def measure(file: Path, function: str, options: argparse.Namespace) -> Row:
    row = in_child("stretto,cpu", "compare", file, function, options.rounds)
    if not row["error_over_tolerance"] <= 1:
        raise CaseError(f"the error is {row['error_over_tolerance']:.3g} times the tolerance")
    for figure in ("run_seconds", "compile_seconds"):
        row[figure] = both(*row[figure])
    if options.memory:
        peaks = [in_child(name, "peak_memory", file, function, name)["peak_bytes"] for name in ("stretto", "cpu")]
        row["peak_bytes"] = both(*peaks)
    operations, footprint = row["work"]["operations"], row["work"]["compulsory_bytes"]
    limits = {"arithmetic": operations / machine.peak_flops(), "memory": footprint / machine.bandwidth(footprint)}
    row["bound_by"] = max(limits, key=limits.__getitem__)
    row["share_of_limit"] = limits[row["bound_by"]] / row["run_seconds"]["stretto"]
    return row


# Each figure's heading, the factor to the heading's unit, and its decimal places.
COLUMNS = {"run_seconds": ("run ms", 1e3, 3), "compile_seconds": ("compile ms", 1e3, 0), "peak_bytes": ("MB", 1e-6, 0)}


def format_row(row: Row, figures: list[str]) -> str:
    cells = []
    for figure in figures:
        (_, factor, places), values = COLUMNS[figure], row[figure]
        cells.append(f"{values['stretto'] * factor:12.{places}f}{values['xla'] * factor:10.{places}f}")
        cells.append(f"{values['ratio']:8.2f}")
    share = f"{'>' if row['work']['has_unknown_trips'] else ''}{row['share_of_limit']:.0%}"
    return f"{''.join(cells)}{share:>10} {row['bound_by']}"


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="*", type=Path, default=[HERE / "programs"], help="files or folders of cases")
    parser.add_argument("-k", dest="keyword", default="", help="only the cases whose names contain this")
    parser.add_argument("--rounds", type=int, default=7, help="turns for each back end (default: 7)")
    parser.add_argument("--memory", action="store_true", help="also peak resident memory, in a process per back end")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write every figure here")
    parser.add_argument("--chart", type=Path, metavar="FILE.svg", help="draw the run-time ratios here")
    options = parser.parse_args()
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    for output in (options.json, options.chart):
        if output and not output.parent.is_dir():
            parser.error(f"the folder {output.parent} does not exist")
    try:
        options.cases = [case for case in find_cases(options.paths) if options.keyword in case[0]]
    except (OSError, UnicodeDecodeError) as error:
        parser.error(str(error))
    if not options.cases:
        parser.error("no case matches")
    names = [name for name, _, _ in options.cases]
    if repeated := sorted({name for name in names if names.count(name) > 1}):
        parser.error(f"more than one case is named {', '.join(repeated)}")
    return options


def main() -> int:
    options = parse_options()
    figures = [figure for figure in COLUMNS if options.memory or figure != "peak_bytes"]
    setting = f"{machine.description()}, JAX {version('jax')}"
    width = max(len("geometric mean"), *(len(name) for name, _, _ in options.cases))
    print(f"{setting}; NumPy's f32 matrix product reaches {machine.peak_flops() / 1e9:.0f} GFLOP/s")
    print(" " * width + "".join(f"{COLUMNS[f][0]:>12}{'XLA':>10}{'ratio':>8}" for f in figures) + f"{'of limit':>10}")

    rows, failures = {}, {}
    for name, file, function in options.cases:
        try:
            rows[name] = measure(file, function, options)
            print(f"{name:{width}}{format_row(rows[name], figures)}", flush=True)
        except CaseError as error:
            failures[name] = str(error)
            print(f"{name:{width}}  FAILED: {error}", flush=True)

    means = {f: statistics.geometric_mean(row[f]["ratio"] for row in rows.values()) for f in figures if rows}
    print(f"{'geometric mean':{width}}" + "".join(f"{mean:30.2f}" for mean in means.values()))
    if failures:
        print(f"{len(failures)} of {len(options.cases)} failed, and are not in the means")
    if options.json:
        report = {"setting": setting, "peak_flops": machine.peak_flops(), "mean_ratios": means}
        options.json.write_text(json.dumps(report | {"cases": rows, "failures": failures}, indent=2) + "\n")
    if options.chart and rows:
        ratios = {name: row["run_seconds"]["ratio"] for name, row in rows.items()}
        options.chart.write_text(chart.draw(ratios, list(failures), setting), encoding="utf-8")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
