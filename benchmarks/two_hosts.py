"""Finds the yardstick `overlap.py`, whose programs run on two pretend hosts with a rate-limited link."""

import argparse
import importlib
import sys
from pathlib import Path
from typing import Any


def add_folder_option(parser: argparse.ArgumentParser) -> None:
    folder = Path(__file__).resolve().parents[2] / "shared/bench"
    parser.add_argument("--yardsticks", type=Path, default=folder, help="the folder of overlap.py and hosts.py")


def load(file: Path) -> Any:
    sys.path.insert(0, str(file.parent))  # It imports its neighbours.
    return importlib.import_module(file.stem)
