"""Checks the interpreter against XLA:CPU and NumPy on random programs, each operation on the interpreter's operands.
Exits with 1 if a result is beyond its tolerance for no known reason."""

import argparse
import collections
import subprocess
import sys
import tempfile
from pathlib import Path

import by_numpy
import numpy as np
from by_xla import Xla
from differences import verdicts
from steps import Step

GENERATOR = Path(__file__).parents[2] / "build/tests/random/random_programs"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed (0)")
    parser.add_argument("--count", type=int, default=300, help="how many programs (300)")
    options = parser.parse_args()
    np.seterr(all="ignore")
    sources = {"XLA": Xla().results_of, "NumPy": by_numpy.results_of}
    counts = collections.Counter()
    for seed in range(options.first, options.first + options.count):
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run([GENERATOR, "--steps", folder, "--first", str(seed), "--count", "1"], check=True)
            steps = [Step(path) for path in sorted(Path(folder).glob("*.hlo"))]
        for source, results_of in sources.items():
            counts.update(verdicts(steps, source, results_of))
    for (source, what, found), count in sorted(counts.items()):
        print(f"{source}, {what}, {found}: {count}")
    return int(any(found == "UNEXPLAINED" for _, _, found in counts))


if __name__ == "__main__":
    sys.exit(main())
