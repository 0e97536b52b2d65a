"""The weights of sharded_training.py depend on nothing but the number of steps."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("orbax.checkpoint", reason="sharded_training needs Orbax: pip install '.[examples]'")

EXAMPLE = Path(__file__).parents[2] / "examples" / "sharded_training.py"

SMALL_MESSAGES = (
    "--megascale_target_dma_size=1000 --megascale_sparse_reduction_threshold=0 --megascale_chunk_size=100 "
    "--megascale_max_reduction_shard_size=3000 --megascale_grpc_premap_memory_bytes=5000"
)
ONE_EXCHANGE = (
    "--xla_all_reduce_latency_bound_threshold_in_bytes=1000000 --megascale_sparse_reduction_threshold=1000000 "
    "--xla_all_gather_latency_bound_threshold_in_bytes=1000000 --megascale_grpc_premap_memory_bytes=0"
)


def start(folder, processes, devices, flags=""):
    options = [f"--processes={processes}", f"--devices={devices}", f"--checkpoints={folder}", "--steps=60"]
    environment = os.environ | {"JAX_PLATFORMS": "stretto", "STRETTO_FLAGS": flags}
    command = [sys.executable, EXAMPLE, *options]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True, start_new_session=True)


def finish(child):
    try:
        printed = child.communicate(timeout=600)[0]
    finally:
        if child.poll() is None:
            os.killpg(child.pid, signal.SIGKILL)
    assert child.returncode == 0
    assert printed.endswith("on stretto\n")
    return printed


def weights(printed):
    return re.search(r"weights (\w+)", printed)[1]


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    return finish(start(tmp_path_factory.mktemp("reference"), 1, 4))


def test_it_learns(reference):
    assert float(re.findall(r"loss (\S+)", reference)[-1]) < 1


@pytest.mark.parametrize(
    ("processes", "devices", "flags"),
    [(1, 1, ""), (2, 2, ""), (2, 2, ONE_EXCHANGE), (4, 1, SMALL_MESSAGES)],
    ids=["1x1", "2x2", "2x2 in one exchange", "4x1 in small messages"],
)
def test_the_layout_and_the_flags_change_no_bit(reference, tmp_path, processes, devices, flags):
    assert weights(finish(start(tmp_path, processes, devices, flags))) == weights(reference)


def test_a_killed_job_resumes_on_another_layout(reference, tmp_path):
    # Saving step 40 first waits for step 20 to be stored.
    with start(tmp_path, 2, 2) as child:
        assert any(line.startswith("step   40") for line in child.stdout)
        os.killpg(child.pid, signal.SIGKILL)
    printed = finish(start(tmp_path, 4, 1))
    assert re.search("resumed after step (20|40)", printed)
    assert weights(printed) == weights(reference)
