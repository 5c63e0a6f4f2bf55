"""The worst mistakes of the tasks that give a class to a row."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from structmargin.tables.table import Table, as_strings

from .drawing.markup import Markup, joined, shown, tag
from .page import Section, example
from .subject import Data, Subject, mistakes_section, worst

_ROWS_AT_ONCE, _MOST_COLUMNS, _MOST_CHARACTERS = 1024, 8, 300


class RowScorer(Protocol):
    def scores(self, X: object, /) -> np.ndarray:
        """A score for each row and class."""


def mistakes(
    subject: Subject[RowScorer],
    data: Data,
    columns: np.ndarray,
    losses: np.ndarray,
    names: Callable[[int], Sequence[object]],
) -> Section:
    """`columns` has each truth's column in the task's scores, or −1. `losses` is NaN where the prediction is right."""
    wrong, margins = np.flatnonzero(~np.isnan(losses)), np.full(len(losses), -1.0)
    known = wrong[columns[wrong] >= 0]
    for start in range(0, len(known) if subject.n_examples else 0, _ROWS_AT_ONCE):
        some = known[start : start + _ROWS_AT_ONCE]
        scores = subject.task.scores(data.inputs(some))
        margins[some] = scores.max(axis=1) - scores[np.arange(len(some)), columns[some]]
    parts = []
    for k in worst(subject, ~np.isnan(losses), np.nan_to_num(losses), margins):
        true, predicted = map(shown, names(k))
        lead = f"margin {margins[k]:.3g}" if columns[k] >= 0 else "the model lacks the true class"
        details = f"loss {losses[k]:g} · {lead} · {data.place(k)}"
        parts.append(example(f"{true} taken for {predicted}", details, excerpt(data.inputs(np.array([k])))))
    order = "The costliest come first, and then those where the prediction leads the truth by the widest margin."
    return mistakes_section(data, len(wrong), order, parts)


def excerpt(row: object) -> Markup | None:
    """The start of a table's row, with its text before its numbers."""
    if not isinstance(row, Table):
        return None
    columns = sorted(zip(row.names, row.columns, strict=True), key=lambda column: column[1].dtype != object)
    cells = []
    for name, column in columns[:_MOST_COLUMNS]:
        text = " ".join(as_strings(column)[0].split())
        cut = text[:_MOST_CHARACTERS] + "…" * (len(text) > _MOST_CHARACTERS)
        cells.append(tag("span", tag("small", shown(name)), " ", tag("bdi", cut), class_="chip"))
    more = len(columns) - len(cells)
    return tag("p", joined(cells), tag("span", f"and {more:,} more") if more else None)
