"""What carriers share where inputs are feature rows, or outputs are made of labels."""

import copy

import numpy as np

from structmargin.engine.inheritance import positions, prefix
from structmargin.engine.scoring.rows import Rows, SparseRows
from structmargin.engine.scoring.scorers import LinearScorer, Scorer
from structmargin.errors import InputError
from structmargin.tables.growing import grown
from structmargin.tables.rows import resized
from structmargin.tables.table import Table

from .labels import Labels
from .rows import RowEncoder


def grown_encoder(old: RowEncoder, X: object) -> tuple[RowEncoder, Rows]:
    """A copy that also has the features of X, and the rows of X. A matrix may have gained columns if it is sparse."""
    new = copy.copy(old)
    if old.table:
        new.table, rows = grown(old.table, Table.from_any(X))
    elif old.columns is None and (isinstance(X, SparseRows) or hasattr(X, "tocsr")) and not old.function:
        rows = old._numeric(X)
        assert isinstance(rows, SparseRows)
        if isinstance(X, SparseRows) or rows.n_features > old.n_features:
            rows = resized(rows, max(rows.n_features, old.n_features))
        else:
            rows = old.rows(X)
    else:
        rows = old.rows(X)
    new.n_features = rows.shape[1]
    return new, rows


def feature_positions(new: RowEncoder, old: RowEncoder) -> np.ndarray:
    """By name where both have names, and else by number."""
    names, earlier = new.feature_names, old.feature_names
    if names is None or earlier is None:
        return prefix(new.n_features, old.n_features)
    return positions(occurrences(names.tolist()), occurrences(earlier.tolist()))


def occurrences(names: list[str]) -> list[str] | list[tuple[str, int]]:
    """Keys that tell equal names apart, such as those of the column `a=b` and of the category `b` in the column `a`."""
    if len(set(names)) == len(names):
        return names
    seen: dict[str, int] = {}
    keys = []
    for name in names:
        seen[name] = seen.get(name, -1) + 1
        keys.append((name, seen[name]))
    return keys


def label_positions(new: Labels, old: Labels) -> np.ndarray:
    return positions(new.numbers, old.numbers)


def with_old_labels(old: Labels, found: np.ndarray) -> list[np.ndarray]:
    """The surveys whose merger has the old labels, in their own type, and those found among the new examples."""
    added = [label for label in found.tolist() if label not in old.numbers]
    if added and isinstance(added[0], str) != isinstance(known := old.classes.tolist()[0], str):
        raise InputError(f"the model's labels are of the kind {known!r}, and {added[0]!r} is of another")
    return [old.classes, Labels.survey(added)]


def linear(scorer: Scorer) -> LinearScorer:
    """Models with a kernel are refused before any carrier is made."""
    assert isinstance(scorer, LinearScorer)
    return scorer
