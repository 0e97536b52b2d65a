"""The README and the manual: their commands run, and their links and file names lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# The reader's own program, which the pages call train.py or model.py.
TRAIN = """
import contextlib, os, jax, jax.numpy as jnp, numpy as np
rows = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("batch",)), jax.P("batch"))
x = jax.device_put(np.ones((64, 128), np.float32), rows)
def step(w, x):
    return w - jax.grad(lambda w: jnp.tanh(x @ w).sum())(w)
with jax.profiler.trace("profile") if "PROFILE" in os.environ else contextlib.nullcontext():
    jax.jit(step)(np.ones((128, 128), np.float32), x).block_until_ready()
"""
# What the pages' Python takes for granted.
NAMES = """
import ctypes, jax, jax.numpy as jnp, numpy as np
weights, batch = np.ones((4, 4), np.float32), np.ones((16, 4), np.float32)
loss = lambda weights, batch: jnp.tanh(batch @ weights).sum()
capsule = jax.ffi.pycapsule(ctypes.CDLL(None).getpid)
"""
ENVIRONMENTS = {
    "README.md": {"JAX_NUM_CPU_DEVICES": "64"},
    "planning.md": {"JAX_NUM_CPU_DEVICES": "16", "PROFILE": "1"},
}


def blocks_of(page, language):
    return [code for kind, code in BLOCK.findall(page.read_text()) if kind == language]


def name_of(page):
    return str(page.relative_to(ROOT))


def assert_has_options(text, words):
    for option in (word.partition("=")[0] for word in words if word.startswith("--")):
        assert re.search(rf"{option}\b", text), f"no {option}"


def is_only_read(line):
    """Checks a command that takes minutes, root, the network, a GPU or a cluster, without running it."""
    words = [word for word in shlex.split(line, comments=True) if not re.match(r"[A-Z_]+=", word)]
    match words:
        case ["./dev", command, *_]:
            assert re.search(rf"^  {command} ", (ROOT / "dev").read_text(), re.MULTILINE), line
        case ["sudo", "apt-get", "install", *packages]:
            assert set(packages) <= set(re.findall(r"[\w+-]+", (ROOT / "tools/setup.sh").read_text())), line
        case ["pip", "install", *_]:
            pass  # ./dev test-install
        case ["python", script, *options] if "/" in script:
            assert_has_options((ROOT / script).read_text(), options)
        case ["python", "-m", "stretto.demo", *options]:
            assert_has_options((ROOT / "python/stretto/demo/__main__.py").read_text(), options)
        case ["stretto", command, *options] if "--stretto_device=cuda" in options:
            usage = subprocess.check_output([sys.executable, "-m", "stretto", command, "--help"], text=True)
            assert_has_options(usage, [word for word in options if "_" not in word])
        case _ if "calibrate" in words:
            usage = subprocess.check_output([sys.executable, "-m", "stretto", "calibrate", "--help"], text=True)
            assert_has_options(usage, [word for word in words[words.index("calibrate") :] if "_" not in word])
        case _:
            return False
    return True


def run(command, folder, page):
    environment = os.environ | ENVIRONMENTS.get(page.name, {}) | {"HOME": str(folder)}
    environment["PATH"] = f"{Path(sys.executable).parent}:{environment['PATH']}"
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    child = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=600)
    assert child.returncode == 0, child.stdout[-2000:] + child.stderr[-4000:]


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page, "sh")], ids=name_of)
def test_its_commands_run(page, tmp_path):
    for name in ("train.py", "model.py"):
        (tmp_path / name).write_text(TRAIN)
    scripts = []
    for block in blocks_of(page, "sh"):
        lines = [line for line in block.replace("\\\n", " ").splitlines() if not is_only_read(line)]
        scripts.append("\n".join(["(", *lines, ":", ")"]))
    run(["bash", "-exc", "\n".join(scripts)], tmp_path, page)


@pytest.mark.parametrize("page", [page for page in PAGES if blocks_of(page, "python")], ids=name_of)
def test_its_python_runs(page, tmp_path):
    run([sys.executable, "-c", "\n".join([NAMES, *blocks_of(page, "python")])], tmp_path, page)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_its_links_and_files_exist(page):
    text = BLOCK.sub("", page.read_text())
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_of(target), f"{path}#{anchor}"
    for path in re.findall(r"`([\w/*]+/[\w*]+\.(?:cc|h|py|sh))`", text):
        assert any(ROOT.glob(path)) or any((ROOT / "src").glob(f"**/{path}")), path


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"^\| \[docs/(\S+)\]", (ROOT / "README.md").read_text(), re.MULTILINE))
    assert listed == {page.name for page in (ROOT / "docs").glob("*.md")}


def test_the_page_for_users_of_xla_has_each_documented_flag():
    facts = ROOT.parent / "shared/facts/flags.md"
    if not facts.exists():
        pytest.skip(f"{facts} is absent")
    documented = set(re.findall(r"^\| `(\w+)` \| [LARC] \|", facts.read_text(), re.MULTILINE))
    assert len(documented) == 49
    table = (ROOT / "docs/from-xla.md").read_text().partition("## A slow step")[0]
    assert set(re.findall(r"`((?:xla|megascale)_\w+)`", table)) == documented
