"""The demo, with few steps."""

import re
import subprocess
import sys

from stretto.demo import corpus


def demo(*arguments):
    return subprocess.run([sys.executable, "-m", "stretto.demo", *arguments], capture_output=True, text=True)


def test_it_learns_and_reports():
    result = demo("--steps", "20")
    assert result.returncode == 0, result.stderr
    assert "20/20" in result.stderr
    first, last = map(float, re.search(r"loss went from (\S+) to (\S+)\.", result.stdout).groups())
    assert last < first - 0.5
    assert len(re.search(r"writes:\n\n(.*?)\n\n", result.stdout, re.DOTALL)[1]) > 300
    one, every = re.findall(r"^Stretto, .* ms +([0-9a-f]{16})$", result.stdout, re.MULTILINE)
    assert one == every
    assert re.search(r"^XLA, .* ms$", result.stdout, re.MULTILINE)


def test_bad_step_count_is_named():
    result = demo("--steps", "0")
    assert result.returncode == 2
    assert "--steps must be" in result.stderr


def test_text_is_the_licences_or_else_pythons_help(tmp_path):
    fallback = corpus.load(tmp_path)
    assert "assert statement" in fallback.decode(fallback.tokens).lower()

    (tmp_path / "GPL-3").write_text("free\n\n  software")
    (tmp_path / "GPL").symlink_to("GPL-3")
    text = corpus.load(tmp_path)
    assert text.decode(text.tokens) == "free software"
    assert {text.decode(row) for row in text.batches(1, 20, 12)[0]} == {"free softwar", "ree software"}
