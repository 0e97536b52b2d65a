"""Parallel transformers communicate no more than they do on XLA."""

import os
import subprocess
import sys
from pathlib import Path


def test_no_kind_of_parallelism_sends_more_than_on_xla():
    script = Path(__file__).parents[2] / "benchmarks" / "communicated_bytes.py"
    # Machine code is not needed for counting.
    flags = {"STRETTO_FLAGS": "--stretto_backend=interpreter", "XLA_FLAGS": "--xla_backend_optimization_level=0"}
    child = subprocess.run(
        [sys.executable, script, "--layers", "1"], env=os.environ | flags, capture_output=True, text=True, timeout=600
    )
    assert child.returncode == 0, child.stderr
    assert "gathers them whole" not in child.stderr
    rows = [[int(count.replace(",", "")) for count in line.split()[-3:-1]] for line in child.stdout.splitlines()[1:]]
    assert len(rows) == 7
    assert all(0 < ours <= theirs for ours, theirs in rows), child.stdout
