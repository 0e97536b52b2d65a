"""The text to learn, which is already on the machine."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

LICENCES = Path("/usr/share/common-licenses")


@dataclass(frozen=True)
class Corpus:
    source: str
    alphabet: str
    tokens: NDArray[np.int32]  # positions in the alphabet

    def decode(self, tokens: NDArray[np.int32]) -> str:
        return "".join(self.alphabet[token] for token in tokens)

    def batches(self, count: int, rows: int, length: int) -> NDArray[np.int32]:
        """Random stretches of the text, the same ones every time."""
        starts = np.random.RandomState(0).randint(len(self.tokens) - length + 1, size=(count, rows))
        return np.lib.stride_tricks.sliding_window_view(self.tokens, length)[starts]


def _read(licences: Path) -> tuple[str, str]:
    files = [path for path in sorted(licences.glob("*")) if path.is_file() and not path.is_symlink()]
    if files:
        return str(licences), " ".join(path.read_text("utf-8", errors="replace") for path in files)
    from pydoc_data.topics import topics

    return "Python's help topics", " ".join(topics.values())


def load(licences: Path = LICENCES) -> Corpus:
    source, text = _read(licences)
    text = re.sub(r"\s+", " ", text)
    alphabet, tokens = np.unique(list(text), return_inverse=True)
    return Corpus(source, "".join(alphabet), tokens.astype(np.int32))
