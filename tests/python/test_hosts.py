"""A job on four hosts, which are network namespaces on a bridge of their own."""

import subprocess
from contextlib import ExitStack

import pytest
from test_distributed import Host, run_job

COUNT = 4


def hold(stack, *prefix, script):
    """Keeps namespaces alive until the stack unwinds, and gives the number of the process in them."""
    command = [*prefix, "sh", "-ec", f"{script}; echo ready; exec cat"]
    holder = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    if not holder.stdout.readline():
        pytest.skip("this user cannot make network namespaces, or iproute2 is missing")
    return holder.pid


@pytest.fixture
def hosts():
    with ExitStack() as stack:
        bridge = "ip link add switch type bridge; ip link set switch up"
        switch = hold(stack, "unshare", "--user", "--map-root-user", "--net", script=bridge)
        made = []
        for number in range(COUNT):
            # UCX looks for interfaces in /sys.
            script = f"""mount -t sysfs sysfs /sys; ip link set lo up
                echo 10.9.0.{number + 1} > /proc/sys/kernel/hostname
                ip link add wire type veth peer name port{number} netns {switch}
                nsenter --target={switch} --net ip link set port{number} master switch up
                ip address add 10.9.0.{number + 1}/24 dev wire; ip link set wire up"""
            in_switch = ["nsenter", f"--target={switch}", "--user", "--preserve-credentials"]
            holder = hold(stack, *in_switch, "unshare", "--net", "--mount", "--uts", script=script)
            enter = ["nsenter", f"--target={holder}", "--user", "--preserve-credentials", "--net", "--mount", "--uts"]
            # As where a host's own name means a loopback address.
            made.append(Host(enter, "10.9.0.1:7000" if number else "127.0.1.1:7000", "0.0.0.0:7000"))
        yield made


def test_four_hosts_find_their_interfaces_and_name_the_one_that_is_cut_off(hosts):
    code = """
    import subprocess
    assert total() == 12
    if me == 3:
        time.sleep(0.5)
        subprocess.run(["ip", "link", "set", "wire", "down"], check=True)
    print(error_of(total) or error_of(total))
    if me < 3:
        assert total(jax.devices()[:3]) == 12
    time.sleep(2 if me == 0 else 0.5)
    os._exit(0)
    """
    printed = run_job(code, ["--stretto_peer_timeout_seconds=3"] * COUNT, hosts=hosts, JAX_PLATFORMS="stretto")
    assert all("lost process 3 (10.9.0.4)" in text for text in printed[:3]), printed
    assert "lost process" in printed[3]
