"""`stretto tune` and `stretto calibrate` on a GPU, and their results on a machine that has none."""

import re
from pathlib import Path

import pytest
from gpus import gpu_environment, needs_test_driver

PROGRAM = """ENTRY main {
  x = bf16[24,320] parameter(0)
  w = bf16[320,40] parameter(1)
  y = f32[24,40] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
  ROOT t = tanh(y)
}
"""
REQUIRE = "--xla_gpu_require_complete_aot_autotune_results"


@pytest.fixture
def stretto(stretto, tmp_path):
    """Runs the command beside a.hlo, with a calibration of its own."""
    (tmp_path / "a.hlo").write_text(PROGRAM)
    calibration = {"STRETTO_CALIBRATION_DIR": str(tmp_path / "calibration")}

    def run(*words, has_gpu=True, status=0):
        gpus = gpu_environment() if has_gpu else {"CUDA_VISIBLE_DEVICES": ""}
        return stretto(*words, status=status, variables=calibration | gpus)

    return run


def test_a_store_made_on_a_gpu_serves_it_and_a_machine_with_none(stretto, tmp_path):
    output = stretto("tune", "a.hlo", "--store", "tuned")
    assert "kernels timed: 1, already stored: 0" in output
    assert "other bits" not in output
    assert int(re.search(r"f32\[24,40\] +(\d+)", output)[1]) > 2
    assert "kernels timed: 0, already stored: 1" in stretto("tune", "a.hlo", "--store", "tuned")
    listed = stretto("tune", "list", "tuned")
    architecture = int(re.search(r"CUDA: sm_(\d+), .+, Multiprocessors: \d+", listed)[1])
    assert "0 of 1 entries would be missed" in listed
    assert "other device" in stretto("tune", "list", "tuned", has_gpu=False)

    # Which candidate wins is the GPU's affair, so the store is given a pick that shows.
    (entry,) = Path(tmp_path / "tuned").glob("*.textproto")
    entry.write_text(re.sub(r'value: "[^"]*"', 'value: "stages=2 tile=32x64"', entry.read_text()))
    stretto("tune", "merge", "tuned", "-o", "tuned.textproto", has_gpu=False)
    directory = "--xla_gpu_per_fusion_autotune_cache_dir=tuned"
    stretto("run", "a.hlo", directory, REQUIRE)
    for store in (directory, "--xla_gpu_load_autotune_results_from=tuned.textproto"):
        ahead = ["compile", "a.hlo", "--out", "out", store, REQUIRE]
        stretto(*ahead, f"--target=cuda:sm_{architecture}", has_gpu=False)
        plan = "".join(path.read_text() for path in (tmp_path / "out").iterdir() if path.suffix != ".ptx")
        assert "tuned to stages=2 tile=32x64" in plan
        assert "grid 1x1x1, 128 threads" in plan
        other = f"--target=cuda:sm_{80 if architecture != 80 else 90}"
        assert "no tuning result is stored" in stretto(*ahead, other, has_gpu=False, status=2)


def test_a_gpu_is_tuned_unless_the_level_forbids_it(stretto, tmp_path):
    stretto("compile", "a.hlo", "--xla_dump_to=unset")
    (log,) = (tmp_path / "unset").glob("*autotuning*")
    assert "timed among" in log.read_text()
    stretto("compile", "a.hlo", "--xla_dump_to=zero", "--xla_gpu_autotune_level=0")
    assert not list((tmp_path / "zero").glob("*autotuning*"))


def test_nothing_is_timed_ahead_of_time(stretto, tmp_path):
    flags = ["--xla_gpu_autotune_level=4", "--xla_gpu_per_fusion_autotune_cache_dir=tuned"]
    stretto("compile", "a.hlo", "--target=cuda:sm_90", "--out", "out", *flags, has_gpu=False)
    assert list((tmp_path / "out").glob("*.ptx"))
    assert not list((tmp_path / "tuned").glob("*.textproto"))


@needs_test_driver
def test_a_librarys_algorithms_are_candidates(stretto):
    gpu_environment(libraries=["libcublasLt.so.13"])
    output = stretto("tune", "a.hlo", "--store", "tuned", "--xla_gpu_enable_triton_gemm=false")
    assert int(re.search(r"f32\[24,40\] +(\d+)", output)[1]) > 1
    assert "other values" not in output
    assert "1 of 1 kernels have no result" in stretto("tune", "misses", "tuned", "a.hlo", status=1)


def test_calibration_is_stored_where_a_gpus_compiles_find_it(stretto, tmp_path):
    output = stretto("calibrate", "gemms", "--quick", "--stretto_memory_limit_bytes=2000000")
    assert "78 of 81 GEMMs did not fit" in output
    (folder,) = (tmp_path / "calibration").iterdir()
    assert "_sm_" in folder.name
    assert "is_gpu: true" in (folder / "cluster.txtpb").read_text()
    table = (folder / "gemms.txtpb").read_text()
    assert re.search(r'key: "sm_\d+', table)
    assert len(re.findall(r'flops { key: "\S+" value: [1-9]', table)) == 3
    stretto("compile", "a.hlo")
    (folder / "gemms.txtpb").write_text("entries {")
    assert "Run `stretto calibrate` again" in stretto("compile", "a.hlo", status=2)
