"""Where examples came from, for messages."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class LinePlaces:
    """A line of one file for each example; or, with `offsets`, for each token of each sequence."""

    file: str
    lines: np.ndarray
    offsets: np.ndarray | None = None
    unit: str = "line"  # or "row", in a file that has no lines

    def __call__(self, example: int, token: int | None = None) -> str:
        if self.offsets is not None:
            example = min(self.offsets[example] + (token or 0), self.offsets[example + 1] - 1)
        return f"{self.file}, {self.unit} {self.lines[example]}"


@dataclass(frozen=True, eq=False)
class FilePlaces:
    """A file for each example."""

    files: Sequence[str]

    def __call__(self, example: int, token: int | None = None) -> str:
        return self.files[example]
