"""Installs Stretto as a user would. Each fixture gives a function that runs a command there, outside the checkout."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
# Kept between runs, since they take minutes to fetch.
DOWNLOADS = CHECKOUT / "build-install"
NEIGHBOURS = ["numba", "scipy", "torch"]

ENTER_ROOT = """
root=$1; shift
mount -t proc proc "$root/proc"; mount --rbind /sys "$root/sys"; mount --rbind /dev "$root/dev"
exec chroot "$root" env -i -C /tmp HOME=/root PATH=/venv/bin:/usr/bin:/bin "$@"
"""


def output_of(*command, **options):
    child = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=3600, **options)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def minimal_debian():
    root = DOWNLOADS / "debian"
    if not root.exists():
        unfinished = root.with_suffix(".new")
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        output_of("debootstrap", "--variant=minbase", "--include=python3-venv", "bookworm", unfinished)
        unfinished.rename(root)
    # In a job, JAX also starts XLA's CPU client, which looks up the host's name.
    (root / "etc/hosts").write_text(f"127.0.0.1 localhost {socket.gethostname()}\n")
    return root


@pytest.fixture(scope="session")
def wheel():
    (path,) = (CHECKOUT / "dist").glob("stretto-*.whl")
    return path


@pytest.fixture(scope="session")
def from_wheel(wheel):
    """In Debian 12 with nothing but Python."""
    root = minimal_debian()

    def run(*command):
        return output_of("unshare", "--mount", "sh", "-ec", ENTER_ROOT, "sh", root, *command)

    pip = [sys.executable, "-m", "pip"]
    output_of(
        *pip, "download", "--python-version=3.11", "--only-binary=:all:", "-d", root / "wheels", wheel, *NEIGHBOURS
    )
    shutil.copy(wheel, root / "wheels")
    run("python3", "-m", "venv", "/venv")
    run("pip", "uninstall", "--yes", "stretto")
    run("pip", "install", "--no-index", "--no-compile", "--find-links=/wheels", f"/wheels/{wheel.name}", *NEIGHBOURS)
    return run


@pytest.fixture(scope="session")
def from_git(tmp_path_factory):
    """Of the last commit, on this machine, since it must be compiled."""
    folder = tmp_path_factory.mktemp("from_git")
    output_of(sys.executable, "-m", "venv", folder / "venv")
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "JAX_PLATFORMS")}
    environment["PATH"] = f"{folder}/venv/bin:{environment['PATH']}"

    def run(*command):
        return output_of(*command, cwd=folder, env=environment)

    # With the build folder where a checkout has it, ccache knows the files.
    run("pip", "install", "--config-settings", "build-dir=build", f"git+{CHECKOUT.as_uri()}")
    return run


@pytest.fixture(params=["from_wheel", "from_git"])
def installed(request):
    return request.getfixturevalue(request.param)
