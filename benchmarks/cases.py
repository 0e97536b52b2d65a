"""Finds the cases that `run.py` describes, without importing them."""

import re
from pathlib import Path


def find_cases(paths: list[Path]) -> list[tuple[str, Path, str]]:
    """Each case's name, file and function."""
    return [
        (function.partition("_")[2] or file.stem, file, function)
        for path in paths
        for file in (sorted(path.glob("*.py")) if path.is_dir() else [path])
        for function in re.findall(r"^def (case(?:_\w+)?)\(", file.read_text(), re.MULTILINE)
    ]
