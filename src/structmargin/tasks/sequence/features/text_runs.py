"""Runs of capitalised words, such as "Banco de la Nación", whose tokens should learn from each other's context."""

import re
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from .columns import ABSENT, Columns

RUN_COLUMNS = ("run", "run_first", "run_last", "before_run", "after_run")
_LONGEST_LINK = 3  # letters in a word that may join two capitalised ones
_RUN = re.compile(b"C(?:s{0,2}C)*")  # over a letter for each token: C if it is capitalised, and s if it is short


def run_columns(words: Columns, shapes: Sequence[str], starts: np.ndarray) -> Columns:
    """For each token in a run: the run's text, its first and last words, and the words before and after it.

    `words` are in lower case, and `shapes` has the shape of each of its rows. One or two short words between
    capitalised ones belong to the run. Tokens outside any run have no cells.
    """
    kinds = [
        "C" if shape[:1] == "X" else "s" if len(word) <= _LONGEST_LINK and word.isalpha() else "."
        for word, shape in zip(words.cells, shapes, strict=True)
    ]
    letters = np.frombuffer("".join(kinds).encode(), np.uint8).take(words.ids).tobytes()
    tokens = np.array(words.cells, object).take(words.ids).tolist()
    cells: list[str] = []
    ids = np.empty(len(tokens), np.int32)
    ids.fill(ABSENT)
    for start, stop in pairwise(starts.tolist()):
        for run in _RUN.finditer(letters, start, stop):
            first, end = run.span()
            ids[first:end] = len(cells) // len(RUN_COLUMNS)
            before, after = tokens[first - 1] if first > start else "_B-1", tokens[end] if end < stop else "_B+1"
            cells += " ".join(tokens[first:end]), tokens[first], tokens[end - 1], before, after
    return Columns(cells, len(RUN_COLUMNS), ids)
