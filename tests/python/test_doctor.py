"""`stretto doctor`."""

import os
import re
import subprocess
import sys

import jax


def doctor(*options, **variables):
    command = [sys.executable, "-m", "stretto", "doctor", *options]
    child = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    return child.returncode, child.stdout


def test_it_shows_what_is_in_force_and_leaves_no_files(tmp_path):
    status, report = doctor(
        "--stretto_threads=3",
        STRETTO_FLAGS=f"--xla_gpu_per_fusion_autotune_cache_dir={tmp_path}/tuning --xla_dump_to={tmp_path}/dumps",
        XLA_FLAGS="--xla_force_host_platform_device_count=2",
        STRETTO_CALIBRATION_DIR=f"{tmp_path}/calibration",
    )
    assert status == 0, report
    for line in (
        rf"versions +jax {re.escape(jax.__version__)}, .*",
        r"Stretto's devices +2 of kind .*",
        r"instruction set +(avx2|avx512|neon).*",
        r"threads +3, .*",
        r"network library +UCX 1\..*",
        r"--stretto_threads=3 +\(the command line\)",
        r"--xla_force_host_platform_device_count=2 +\(XLA_FLAGS\)",
        rf"tuning cache +{tmp_path}/tuning",
        rf"calibration +{tmp_path}/calibration/\w+ \(empty.*",
        r"a call through JAX +passed",
        r"a small program +passed.*",
    ):
        assert re.search(f"^  {line}$", report, re.MULTILINE), (line, report)
    assert not list(tmp_path.iterdir())


def test_it_fails_when_jax_would_not_use_stretto_and_still_checks_the_rest():
    status, report = doctor(JAX_PLATFORMS="cpu")
    assert status == 1
    assert "cpu; JAX_PLATFORMS=stretto changes that" in report
    assert re.search("a call through JAX +FAILED", report)
    assert re.search("a small program +passed", report)
