"""Checks that each folder of src/ uses only those that come before it in CMakeLists.txt.

The two back ends do not use each other either, LLVM's headers stay in the folders that emit code, and JAX's private
API stays in one module.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

BACK_ENDS = {"cpu", "cuda"}
EMITTING_FOLDERS = {"emit", "codegen"}
INCLUDE = re.compile(r'\s*#\s*include\s+[<"]([^>"]+)[>"]')
PRIVATE_JAX = re.compile(r"\b(jax\._src|jaxlib\._|from jax import _src)")


def folder_order(root: Path) -> list[str]:
    (names,) = re.findall(r"foreach\(folder ([^)]*)\)", (root / "CMakeLists.txt").read_text())
    return list(names.split())


def folder_of(path: str, order: list[str]) -> str | None:
    return max((folder for folder in order if path.startswith(folder + "/")), key=len, default=None)


def fault_of(source: str, included: str, order: list[str]) -> str | None:
    if included.startswith("llvm"):
        return None if Path(source).parent.name in EMITTING_FOLDERS else "only code generators may use LLVM"
    if ".." in included.split("/"):
        return "name headers from src/"
    user, used = folder_of(source, order), folder_of(included, order)
    if user is None:
        return "its folder is not in CMakeLists.txt"
    if used is None:
        return None
    if order.index(used) > order.index(user):
        return f"{used}/ comes after {user}/"
    if {user.split("/")[0], used.split("/")[0]} == BACK_ENDS:
        return "neither back end may know the other"
    return None


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    return enumerate(path.read_text(encoding="utf-8").splitlines(), 1)


def faults(root: Path) -> Iterator[str]:
    order = folder_order(root)
    for path in sorted(path for path in (root / "src").rglob("*") if path.suffix in (".h", ".cc")):
        source = path.relative_to(root / "src").as_posix()
        for number, line in numbered_lines(path):
            if (match := INCLUDE.match(line)) and (fault := fault_of(source, match[1], order)):
                yield f"src/{source}:{number}: includes {match[1]}, but {fault}"
    for path in sorted((root / "python").rglob("*.py")):
        for number, line in numbered_lines(path):
            if path.name != "_jax_private.py" and PRIVATE_JAX.search(line):
                yield f"{path.relative_to(root)}:{number}: JAX's private API belongs in _jax_private.py"


def main() -> int:
    found = list(faults(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).resolve().parents[1]))
    print("\n".join(found) or "Each folder uses only those above it.")
    return int(bool(found))


if __name__ == "__main__":
    sys.exit(main())
