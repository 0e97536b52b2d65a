"""`stretto calibrate`, kept brief by a small memory limit."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from xml.etree import ElementTree

import pytest
from test_distributed import spare_address


def calibrate(root, *arguments, memory=2_000_000, **variables):
    command = [sys.executable, "-m", "stretto", "calibrate", "--quick", f"--stretto_memory_limit_bytes={memory}"]
    environment = os.environ | variables | {"STRETTO_CALIBRATION_DIR": str(root)}
    return subprocess.run([*command, *arguments], env=environment, capture_output=True, text=True, timeout=120)


def test_it_stores_tables_and_plots_where_compiles_find_them(tmp_path, run_python):
    child = calibrate(tmp_path)
    assert child.returncode == 0, child.stderr
    assert "78 of 81 GEMMs did not fit in 2000000 bytes" in child.stderr
    assert "rates of GEMMs have not levelled off" in child.stderr
    assert re.search(r"\d+ of 135 collectives did not fit", child.stderr)
    assert child.stderr.count("100%") == 2
    (folder,) = tmp_path.iterdir()
    assert "bf16xbf16->f32" in (folder / "gemms.txtpb").read_text()
    table = (folder / "collectives.txtpb").read_text()
    for opcode in ("all-reduce", "all-gather", "reduce-scatter", "all-to-all", "collective-permute"):
        assert opcode in table
        assert f"{opcode}, 8 devices" in "".join(ElementTree.parse(folder / "collectives.svg").getroot().itertext())

    code = """
    mesh = jax.sharding.Mesh(np.array(jax.devices()), ("x",))
    x = jax.device_put(np.ones((64, 64), np.float32), jax.NamedSharding(mesh, jax.P("x")))
    try:
        print(int(jax.jit(lambda x: (x.T @ x).max())(x)))
    except Exception as error:
        print(error)
    """
    variables = {"STRETTO_CALIBRATION_DIR": tmp_path, "JAX_NUM_CPU_DEVICES": 2}
    assert run_python(code, **variables) == "64"
    (folder / "gemms.txtpb").write_text("entries {")
    assert re.search("gemms.txtpb.* line 1", run_python(code, **variables))
    child = calibrate(tmp_path, "gemms")
    assert (child.returncode, "replacing a calibration that cannot be read" in child.stderr) == (0, True)


def test_all_processes_of_a_job_fit_the_same_network(tmp_path):
    address = spare_address()

    def run(process):
        job = [f"--coordinator={address}", "--processes=3", f"--process={process}"]
        return calibrate(tmp_path / str(process), *job, memory=20_000_000, JAX_COORDINATOR_BIND_ADDRESS=address)

    with ThreadPoolExecutor(3) as pool:
        children = list(pool.map(run, range(3)))
    assert [child.returncode for child in children] == [0] * 3, [child.stderr for child in children]
    rate = float(re.search(r"network: (\S+) GB/s", children[0].stdout)[1])
    (stored,) = {path.read_text() for path in tmp_path.glob("*/*/cluster.txtpb")}
    stored_rate = float(re.search(r"\bnetwork {[^}]*bytes_per_second: (\S+)", stored)[1])
    assert stored_rate == pytest.approx(rate * 1e9, rel=1e-3)
    assert len(list(tmp_path.glob("*/*/network.svg"))) == 3


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["gemm"], "gemm not in"),
        (["--output", "/dev/null/x"], "cannot make the directory '/dev/null/x'"),
        (["--stretto_memory_limit_bytes=1"], "no GEMMs fit in 1 bytes"),
        (["--processes=2"], "requires --coordinator"),
        (["--coordinator=127.0.0.1:1", "--processes=2", "--process=2"], "process_id < num_processes"),
    ],
)
def test_bad_input_stores_nothing(tmp_path, arguments, expected):
    child = calibrate(tmp_path, *arguments)
    assert child.returncode == 2
    assert expected in child.stderr
    assert not list(tmp_path.glob("*/*"))
