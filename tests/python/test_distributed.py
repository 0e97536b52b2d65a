"""Jobs of several processes on this machine, joined over the loopback interface."""

import os
import signal
import socket
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import pytest
from gpus import device_count, on_like_devices

PRELUDE = """
import os, signal, socket, sys, time, jax, jax.numpy as jnp, numpy as np
from jax.sharding import NamedSharding, PartitionSpec as P
address, bind, count, me = *sys.argv[1:3], *map(int, sys.argv[3:])
jax.distributed.initialize(address, count, me, cluster_detection_method="deactivate", coordinator_bind_address=bind)

def sharded(array, devices=None):
    sharding = NamedSharding(jax.sharding.Mesh(np.array(devices or jax.devices()), ("x",)), P("x"))
    return jax.make_array_from_callback(array.shape, sharding, array.__getitem__, dtype=array.dtype)

def total(devices=None):
    return int(jax.jit(jnp.sum)(sharded(np.ones(12, np.int32), devices)))

def error_of(function):
    try:
        function()
    except Exception as error:
        return str(error)
"""


def spare_address():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return f"127.0.0.1:{spare.getsockname()[1]}"


class Host(NamedTuple):
    enter: list[str]  # runs the command that follows on this host
    coordinator: str
    bind: str


def run_job(code, flags, statuses=None, hosts=None, **variables):
    """Runs code in one process for each text of flags. Gives what each printed."""
    address = spare_address()
    environments, taken = [], 0
    for own in flags:
        wanted = variables | {"STRETTO_FLAGS": f"--megascale_grpc_premap_memory_bytes=4000000 {own}"}
        environments.append(os.environ | on_like_devices(wanted, taken))
        taken += device_count(wanted)

    def run(process):
        host = hosts[process] if hosts else Host([], address, address)
        arguments = [host.coordinator, host.bind, str(len(flags)), str(process)]
        command = [*host.enter, sys.executable, "-uc", PRELUDE + textwrap.dedent(code), *arguments]
        return subprocess.run(command, env=environments[process], capture_output=True, text=True, timeout=120)

    with ThreadPoolExecutor(len(flags)) as pool:
        children = list(pool.map(run, range(len(flags))))
    errors = "\n".join(child.stderr for child in children)
    assert [child.returncode for child in children] == (statuses or [0] * len(flags)), errors
    return [child.stdout.strip() for child in children]


def devices(count):
    return f"--xla_force_host_platform_device_count={count}"


def test_a_single_process_loads_no_network_library(run_python):
    code = "jnp.arange(3).sum().block_until_ready(); print('libucs' in open('/proc/self/maps').read())"
    assert run_python(code) == "False"


@pytest.mark.parametrize("counts", [(2, 1, 1), (1, 1, 1, 1)])
def test_all_processes_see_all_devices_and_get_one_device_s_bits(counts):
    code = """
    x = np.random.default_rng(0).standard_normal((1024, 300), np.float32)
    gram = jax.jit(lambda x: x.T @ x)
    assert np.asarray(gram(sharded(x))).tobytes() == np.asarray(gram(x)).tobytes()
    assert jax.process_index() == me and {device.process_index for device in jax.local_devices()} == {me}
    print([(device.id, device.process_index) for device in jax.devices()], jax.devices()[0].client.platform_version)
    """
    flags = [devices(count) for count in counts]
    flags[0] += " --stretto_threads=3"
    flags[1] += " --stretto_threads=1"
    printed = run_job(code, flags)
    processes = [process for process, count in enumerate(counts) for _ in range(count)]
    assert len(set(printed)) == 1
    assert printed[0].startswith(str(list(enumerate(processes))))
    assert "1 threads" in printed[0] or "--stretto_threads=1" in printed[0]


def test_device_put_moves_arrays_between_processes():
    code = """
    halves = jax.devices()[:2], jax.devices()[2:]
    for array in (np.arange(6, dtype=np.int8), np.zeros((2, 0), np.float32), np.arange(700_002, dtype=np.float32)):
        source, target = sharded(array, halves[0]), sharded(array, halves[1]).sharding
        moved = jax.device_put(source, target)
        assert len(moved.addressable_shards) == 2 * me
        for shard in moved.addressable_shards:
            np.testing.assert_array_equal(shard.data, array[shard.index])
    """
    run_job(code, [devices(2)] * 2)


@pytest.mark.parametrize(
    ("flag", "expected"),
    [
        (
            "--megascale_chunk_size=7",
            "differ in --megascale_chunk_size: process 0 has the default, and process 1 has '7'",
        ),
        ("--xla_memory_scheduler=kDfs", "differ in --xla_memory_scheduler"),
        ("--stretto_network_interface=nowhere", "process 1 cannot join the job: --stretto_network_interface: no"),
        (f"--megascale_grpc_premap_memory_bytes={2**62}", "process 1 cannot join the job: --megascale_grpc_premap"),
        ("--stretto_thread=1", "process 1 cannot join the job: STRETTO_FLAGS: unknown flag"),
    ],
)
def test_what_is_wrong_in_one_process_fails_all_at_start_up(flag, expected):
    for printed in run_job("print(error_of(jax.devices))", ["", flag]):
        assert expected in printed


def test_a_killed_process_is_named_and_the_others_go_on():
    code = """
    assert total() == 12
    if me == 2:
        time.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)
    print(error_of(total))
    assert total(jax.devices()[:2]) == 12
    time.sleep(0.5 if me else 2)  # JAX ends the processes that outlive its coordinator.
    os._exit(0)  # JAX would wait for the dead one.
    """
    for printed in run_job(code, [""] * 3, [0, 0, -signal.SIGKILL])[:2]:
        assert "lost process 2" in printed


def test_a_slow_process_is_waited_for_and_a_silent_one_is_not():
    code = """
    jax.devices()
    time.sleep(3 * me)
    assert total() == 12
    if me == 1:
        if os.fork() == 0:
            time.sleep(4)
            os.kill(os.getppid(), signal.SIGCONT)
            os._exit(0)
        time.sleep(0.2)
        os.kill(os.getpid(), signal.SIGSTOP)
    print(error_of(total) or error_of(total))  # The first sum's data may have come while it was stopped.
    """
    printed = run_job(code, ["--stretto_peer_timeout_seconds=2"] * 2)
    assert "lost process 1" in printed[0]
    assert "--stretto_peer_timeout_seconds" in printed[0]
    assert "lost process 0" in printed[1]


def test_an_uncaught_exception_reaches_those_that_wait():
    code = """
    assert total() == 12
    if me == 1:
        raise ValueError("no data")
    print(error_of(total))
    """
    assert "has left the job: ValueError: no data" in run_job(code, [""] * 2, [0, 1])[0]


@pytest.mark.parametrize(
    ("ending", "status", "reason"),
    [("sys.exit(3)", 3, ""), ("jax.distributed.shutdown(); sys.exit()", 0, ""), ("fail_tidily()", 1, ": KeyError: 7")],
)
def test_a_process_that_ends_early_does_what_it_has_queued_and_is_not_waited_for(ending, status, reason):
    code = f"""
    def fail_tidily():
        try:
            jax.block_until_ready((totals, moved))
            raise KeyError(7)
        finally:
            jax.distributed.shutdown()

    x, add = sharded(np.ones(12, np.int32)), jax.jit(jnp.sum)
    assert add(x) == 12
    if me == 0:
        time.sleep(1)  # The other reaches its end with all that follows still queued.
    totals = [add(x) for _ in range(5)]
    moved = jax.device_put(sharded(np.arange(4), jax.devices()[:1]), sharded(np.arange(4), jax.devices()[1:]).sharding)
    if me == 1:
        {ending}
    assert [int(each) for each in totals] == [12] * 5
    print(error_of(total))
    """
    assert run_job(code, [""] * 2, [0, status])[0].endswith(f"has left the job{reason}")


def test_stray_connections_do_no_harm_and_the_job_listens_on_one_interface():
    code = """
    def listeners():
        own = {os.path.realpath(f"/proc/self/fd/{name}").rpartition("/")[2] for name in os.listdir("/proc/self/fd")}
        rows = [line.split() for name in ("tcp", "tcp6") if os.path.exists(f"/proc/net/{name}")
                for line in open(f"/proc/net/{name}")]
        return {row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own}

    jax.config.update("jax_cpu_collectives_implementation", None)
    before = listeners()
    assert total() == 12
    ((host, port),) = (listener.split(":") for listener in listeners() - before)
    assert host == "0100007F"
    strays = [socket.create_connection(("127.0.0.1", int(port, 16))) for _ in range(4)]
    strays[1].close()
    strays[2].sendall(b"GET / HTTP/1.1\\r\\n\\r\\n")
    strays[3].sendall(b"\\0")
    time.sleep(0.2)
    assert total() == 12
    """
    run_job(code, [""] * 2)
