"""The runner of JAX's tests, on a suite whose outcomes are known."""

import subprocess
import sys
from pathlib import Path

import pytest

RUNNER = Path(__file__).parents[2] / "tools" / "jax_suite.py"
SUITE = """
import os, jax, pytest
from jax._src import test_util

def test_runs_as_a_cpu(): assert (jax.default_backend(), test_util.device_under_test()) == ("stretto", "cpu")
def test_dies(): jax.default_backend() == "cpu" or os._exit(1)
def test_skips(): pytest.skip()
def test_fails_on_both(): assert False
"""


def test_survives_a_crash_and_counts_only_what_passes_on_xla(tmp_path):
    pytest.importorskip("absl", reason="JAX's test utilities need absl-py")
    (tmp_path / "tests").mkdir()
    (tmp_path / "tests" / "known_test.py").write_text(SUITE)
    command = [sys.executable, RUNNER, tmp_path, "known_test", "--results", tmp_path / "results"]
    child = subprocess.run(command, capture_output=True, text=True)
    difference, _, _, total, share = child.stdout.splitlines()
    assert difference == "crashed: known_test test_dies"
    assert total.split() == ["all", "1", "1", "1", "1"]
    assert share.startswith("50.00%") and child.returncode == 1
