#!/usr/bin/env python3
"""Runs JAX's own tests on Stretto, as they would run on a CPU, and says which of the failures pass on XLA:CPU.

The checkout must be of the installed JAX's version, and its tests need absl-py and hypothesis. Outcomes, with each
failure's message, are kept in the results folder. A later run goes on from them; delete the folder to start afresh.
"""

import argparse
import collections
import json
import os
import subprocess
import sys
from pathlib import Path

from jax_suite_plugin import append_to_journal, read_journal

SUITES = (
    "lax_test",
    "lax_numpy_test",
    "lax_numpy_indexing_test",
    "lax_control_flow_test",
    "lax_autodiff_test",
    "linalg_test",
    "random_test",
    "fft_test",
    "nn_test",
    "api_test",
    "shard_map_test",
    "pjit_test",
    "pmap_test",
)
FAILURES = ("failed", "crashed")
COLUMNS = ("passed", "skipped", "fail on both", "fail on Stretto only")


def with_outcome(journal, *outcomes):
    return [test for test, record in read_journal(journal).items() if record["outcome"] in outcomes]


def run_pytest(source, platforms, journal, cases, only=None):
    """Runs the tests that the journal lacks, starting again after each one that ends the process."""
    command = [sys.executable, "-m", "pytest", "-p", "jax_suite_plugin", "-p", "no:cacheprovider", "-q", "-s"]
    command += ["-c", os.devnull, "-W", "error", "--assert=plain", "--tb=native", "--no-summary"]
    command += [f"--rootdir={source.parent}", f"--journal={journal}", str(source)]
    if only:
        journal.with_suffix(".only").write_text(json.dumps(only))
        command.append(f"--only={journal.with_suffix('.only')}")
    search_path = [Path(__file__).parent, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    environment = os.environ | {
        "JAX_PLATFORMS": platforms,
        "JAX_NUM_GENERATED_CASES": str(cases),
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, search_path)),
    }
    log = journal.with_suffix(".log")
    while True:
        crashes = with_outcome(journal, "crashed")
        # In the results folder, since the checkout's own `jax` must not hide the installed one.
        with log.open("a") as output:
            child = subprocess.run(command, env=environment, cwd=journal.parent, stdout=output, stderr=output)
        if with_outcome(journal, "crashed") == crashes:
            break
    no_tests_left = 5
    if child.returncode not in (0, 1, no_tests_left):
        sys.exit(f"pytest ended with status {child.returncode} outside any test; see {log}")


def run_suite(suite, options):
    """Gives the suite's counts by column, and the records of the tests that fail on Stretto only."""
    source = options.checkout.resolve() / "tests" / f"{suite}.py"
    ours, theirs = (options.results.resolve() / f"{suite}.{options.cases}.{side}.jsonl" for side in ("stretto", "xla"))
    if not options.failed:
        run_pytest(source, "stretto,cpu", ours, options.cases)
    elif earlier := with_outcome(ours, *FAILURES, "pending"):
        for test in earlier:
            append_to_journal(ours, test, "pending")
        run_pytest(source, "stretto,cpu", ours, options.cases, only=earlier)
    failures = with_outcome(ours, *FAILURES)
    if set(failures) - set(read_journal(theirs)):
        run_pytest(source, "cpu", theirs, options.cases, only=failures)
    records, passing_on_xla = read_journal(ours), set(with_outcome(theirs, "passed"))
    differences = [records[test] for test in failures if test in passing_on_xla]
    counts = len(with_outcome(ours, "passed")), len(with_outcome(ours, "skipped"))
    return dict(zip(COLUMNS, (*counts, len(failures) - len(differences), len(differences)), strict=True)), differences


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkout", type=Path, help="a checkout of JAX")
    parser.add_argument("suites", nargs="*", default=SUITES, help="files of its tests/ folder, without .py")
    parser.add_argument("--cases", type=int, default=10, help="samples of each generated test (default: 10)")
    parser.add_argument("--results", type=Path, default=Path("build/jax_suite"), help="(default: build/jax_suite)")
    parser.add_argument("--failed", action="store_true", help="run only the earlier failures again")
    parser.add_argument("--min-pass", type=float, default=0.98, help="least share that must pass (default: 0.98)")
    options = parser.parse_intermixed_args()
    for suite in options.suites:
        if not (options.checkout / "tests" / f"{suite}.py").is_file():
            parser.error(f"{options.checkout} has no tests/{suite}.py")
    return options


def main():
    options = parse_options()
    options.results.mkdir(parents=True, exist_ok=True)
    rows, total = {}, collections.Counter()
    for suite in options.suites:
        rows[suite], differences = run_suite(suite, options)
        total.update(rows[suite])
        for record in differences:
            print(f"{record['outcome']}: {suite} {record['test']}", flush=True)
    print(f"{'':24}", *COLUMNS, sep="  ")
    for name, counts in (rows | {"all": total}).items():
        print(f"{name:24}", *(f"{counts[column]:{len(column)}}" for column in COLUMNS), sep="  ")
    share = total["passed"] / max(total["passed"] + total["fail on Stretto only"], 1)
    print(f"{share:.2%} of the tests that pass on either back end pass on Stretto")
    return share < options.min_pass


if __name__ == "__main__":
    sys.exit(main())
