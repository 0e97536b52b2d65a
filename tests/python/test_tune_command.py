"""`stretto tune`, the stored formats, and stores under processes that race, die or run out of room."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

STORED = Path(__file__).parent / "stored"
XLA_FILES = Path(__file__).parents[3] / "shared/data/xla-tables/autotune"

# The command, where no file may grow past 300 bytes. Reaching that kills it, or else fails the write.
LIMITED = """
import resource, signal, sys
import stretto.__main__ as command
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, (300, 300))
signal.signal(signal.SIGXFSZ, signal.{})
sys.exit(command.main())
"""


def write_dots(name, *columns):
    lines = ["x = f32[24,40] parameter(0)"]
    for i, n in enumerate(columns, 1):
        lines.append(f"w{i} = f32[40,{n}] parameter({i})")
        lines.append(f"y{i} = f32[24,{n}] dot(x, w{i}), lhs_contracting_dims={{1}}, rhs_contracting_dims={{0}}")
    lines.append(f"ROOT all = tuple({', '.join(f'y{i + 1}' for i in range(len(columns)))})")
    Path(name).write_text("ENTRY main {\n" + "\n".join(lines) + "\n}\n")


@pytest.fixture
def start(tmp_path, monkeypatch):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    monkeypatch.chdir(tmp_path)
    write_dots("a.hlo", 31, 47)
    write_dots("b.hlo", 47, 65)

    def start(*words, on_limit=None):
        program = ["-c", LIMITED.format(on_limit)] if on_limit else ["-m", "stretto"]
        command = [sys.executable, "-B", *program, *map(str, words)]
        return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    return start


@pytest.fixture
def tune(start):
    def run(*words, status=0, **options):
        child = start("tune", *words, **options)
        output, _ = child.communicate(timeout=120)
        assert child.returncode == status, output
        return output

    return run


@pytest.mark.parametrize("store", ["store", "store.textproto", "store.pb"])
def test_tunes_ahead_of_time_into_any_store(tune, store):
    output = tune("a.hlo", "--store", store)
    assert "100%" in output and "kernels timed: 2, already stored: 0" in output
    assert re.search(r"^dot\S* f32\[24,31\] +\d+ +[\d.]+ .?s +[\d.]+ .?s +\d+\.\d\dx  \S", output, re.M)
    assert Path(store).is_dir() == (store == "store")
    assert re.search(r"f32\[24,65\]\n.*1 of 2 kernels have no result", tune("misses", store, "b.hlo", status=1))
    assert "kernels timed: 1, already stored: 2" in tune("a.hlo", "b.hlo", "-s", store)
    assert "0 of 3 kernels" in tune("misses", store, "a.hlo", "b.hlo")
    assert "3 of 3 entries would be missed" in tune("misses", store, "--stretto_threads=37", status=1)
    assert "removed 1, and kept 2" in tune("prune", store, "--keep-for", "b.hlo")
    assert sorted(re.findall(r"(f32\S+) dot", tune("list", store))) == ["f32[24,47]", "f32[24,65]"]


def test_merges_and_prunes(tune):
    tune("a.hlo", "-s", "mine")
    tune("b.hlo", "-s", "theirs.txt", "--stretto_threads=37")
    first = sorted(Path("mine").glob("*.textproto"))[0]
    Path("old.txt").write_text(re.sub(r"  version: \d+", "  version: 999", first.read_text()))
    assert "wrote 5 entries" in tune("merge", "mine", "theirs.txt", "old.txt", "-o", "all")
    Path("all", first.name).write_text("version: 3 results {")
    for name in ("all/tmp/stretto-old.tmp", "all/tmp/stretto-in-progress.tmp", "all/notes.textproto"):
        Path(name).touch()
    os.utime("all/tmp/stretto-old.tmp", (0, 0))

    reasons = re.findall(r"\((.*)\)$", tune("misses", "all", status=1), re.M)
    assert sorted(reasons) == ["damaged", "other device", "other device", "other version"]
    assert "would remove 3, and keep 3" in tune("prune", "all", "--dry-run")
    assert "removed 3, and kept 3" in tune("prune", "all")
    assert "removed 2, and kept 1" in tune("prune", "all", "--other-devices")
    assert Path("all/notes.textproto").exists() and Path("all/tmp/stretto-in-progress.tmp").exists()


def test_mistakes_are_reported_before_any_timing(tune):
    assert "FILE is required" in tune(status=2)
    assert "cannot read 'c.hlo'" in tune("a.hlo", "c.hlo", "-s", "store", status=2)
    assert "nothing may be timed" in tune("a.hlo", "--xla_gpu_autotune_level=0", status=2)
    assert "tuning:" not in tune("a.hlo", "-s", "a.hlo/results.txt", status=2)
    assert "a.hlo: these are not tuning results" in tune("b.hlo", "-s", "a.hlo", status=2)
    for command in ("list", "prune", "misses"):
        assert "cannot read 'store'" in tune(command, "store", status=2)
    assert "were not kept" in tune("a.hlo")


def test_every_released_format_is_still_read(tune):
    """The samples hold the same two results, one of them in XLA's own terms."""
    for source, target in [("autotune_3.textproto", "autotune_3.pb"), ("autotune_3.pb", "autotune_3.textproto")]:
        tune("merge", STORED / source, "-o", target)
        assert Path(target).read_bytes() == (STORED / target).read_bytes()
    shutil.copytree(STORED / "autotune_directory", "directory")
    listing = tune("list", "directory")
    assert "f32[24,31] dot" in listing and "blocks=12x2" in listing and "damaged" not in listing


@pytest.mark.skipif(not XLA_FILES.is_dir(), reason="../shared is absent")
def test_xlas_own_files_load_and_survive_both_forms(tune):
    for path in XLA_FILES.iterdir():
        assert "kernels timed: 2" in tune("a.hlo", f"--xla_gpu_load_autotune_results_from={path}")
    assert "wrote 5 entries" in tune("merge", *XLA_FILES.iterdir(), "-o", "direct.txt")
    tune("merge", "direct.txt", "-o", "binary.pb")
    tune("merge", "binary.pb", "-o", "back.txt")
    assert Path("back.txt").read_text() == Path("direct.txt").read_text()
    assert "removed 0, and kept 5" in tune("prune", "binary.pb")


def test_eight_processes_fill_a_directory_while_some_die_in_a_write(start, tune):
    names = [f"{i}.hlo" for i in range(8)]
    for i, name in enumerate(names):
        write_dots(name, 17 + i, 30, 31)
    directory = "--xla_gpu_per_fusion_autotune_cache_dir=store"
    doomed = [start("compile", name, directory, on_limit="SIG_DFL") for name in names[:3]]
    others = [start("compile", name, directory) for name in names[3:]]
    outputs = [child.communicate(timeout=120)[0] for child in doomed + others]
    assert [child.returncode for child in doomed + others] == [-25] * 3 + [0] * 5, outputs
    assert not any("ignored" in output for output in outputs)
    assert [path.stat().st_size for path in Path("store/tmp").iterdir()] == [300] * 3
    assert "0 of 7 entries would be missed" in tune("list", "store")
    assert "0 of 7 kernels" in tune("misses", "store", *names[3:])


def test_a_full_disk_leaves_the_earlier_file_whole(tune):
    tune("a.hlo", "-s", "results.txt")
    Path("link.txt").symlink_to("results.txt")
    before = Path("results.txt").read_bytes()
    for name in ("results.txt", "link.txt"):
        assert f"not written to '{name}'" in tune("b.hlo", "-s", name, on_limit="SIG_IGN", status=2)
    assert Path("results.txt").read_bytes() == before and not list(Path().glob("*.tmp"))
    Path("results.txt").chmod(0o660)
    tune("b.hlo", "-s", "link.txt")
    assert Path("results.txt").stat().st_mode & 0o777 == 0o660
    assert Path("link.txt").is_symlink() and len(Path("results.txt").read_bytes()) > len(before)
