"""Runs clang-tidy on C++ files of the checkout, with the flags in build/compile_commands.json.

Nearly all of clang-tidy's time on a file goes to the standard headers. So the files of a folder are checked together,
as one unit that includes them all. Files whose private names collide with their neighbours' go to another unit.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
# The Python tests compile their own FFI handlers against these.
FFI_HEADERS = Path(sysconfig.get_path("platlib")) / "jaxlib" / "include"

Flags = tuple[str, ...]


@dataclass(frozen=True)
class Unit:
    flags: Flags
    sources: list[Path]

    def run(self, *command: str) -> subprocess.CompletedProcess[str]:
        """Runs a command on the unit's text, whose path takes the place of {}, with the flags at the end."""
        with tempfile.NamedTemporaryFile("w", suffix=".cc", dir=BUILD) as file:
            file.writelines(f'#include "{path}"  // NOLINT(bugprone-suspicious-include)\n' for path in self.sources)
            file.flush()
            words = [file.name if word == "{}" else word for word in command]
            return subprocess.run(
                [*words, *self.flags, "-isystem", str(FFI_HEADERS)], cwd=BUILD, capture_output=True, text=True
            )


def flags_by_source() -> dict[Path, list[Flags]]:
    """A kernel has several sets of flags, one for each instruction set."""
    found = defaultdict(list)
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        found[Path(entry["file"]).resolve()].append(tuple(words[1 : words.index("-o")]))
    return found


def sources_for(path: Path) -> list[Path]:
    """A header is checked through its source file, or else through those beside it."""
    if path.with_suffix(".cc").exists():
        return [path.with_suffix(".cc")]
    return list(path.parent.glob("*.cc"))


def group(paths: list[Path]) -> list[Unit]:
    known = flags_by_source()
    groups = defaultdict(list)
    for source in sorted({source for path in paths for source in sources_for(path.resolve())}):
        # A file that this build leaves out borrows the flags of the nearest one.
        nearest = max(known, key=lambda other: len(os.path.commonpath([source, other])))
        for flags in known[nearest]:
            groups[source.parent, flags].append(source)
    return [Unit(flags, sources) for (_, flags), sources in groups.items()]


def split_at_collisions(unit: Unit) -> list[Unit]:
    if len(unit.sources) == 1:
        return [unit]
    parsed = unit.run("clang++-19", "-fsyntax-only", "-w", "-ferror-limit=0", "{}")
    if parsed.returncode == 0:
        return [unit]
    blamed = {line.partition(":")[0] for line in parsed.stderr.splitlines() if " error: " in line}
    moved = [source for source in unit.sources[1:] if str(source) in blamed] or unit.sources[1::2]
    kept = [source for source in unit.sources if source not in moved]
    return [part for sources in (kept, moved) for part in split_at_collisions(replace(unit, sources=sources))]


def is_clean(unit: Unit) -> bool:
    result = unit.run("clang-tidy-19", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "{}", "--")
    if result.returncode != 0:
        print((result.stdout or result.stderr).replace(f"{ROOT}/", ""), end="", flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="how many units to check at once")
    parser.add_argument("paths", nargs="+", type=Path, help="sources and headers")
    options = parser.parse_args()
    with ThreadPoolExecutor(options.jobs) as pool:
        units = [unit for parts in pool.map(split_at_collisions, group(options.paths)) for unit in parts]
        units.sort(key=lambda unit: -len(unit.sources))
        failures = list(pool.map(is_clean, units)).count(False)
    print(f"clang-tidy: {failures} of {len(units)} units have findings")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
