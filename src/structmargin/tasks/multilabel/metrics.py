"""Scores of predicted sets of labels."""

from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from structmargin.base.metrics import LabelReport
from structmargin.engine.scoring.rows import SparseRows

from .search.counts import Goal
from .targets import row_numbers


class Overlap(NamedTuple):
    """For each row, the number of true labels, of those that were predicted, and of the other predicted ones."""

    n_true: np.ndarray
    hits: np.ndarray
    extras: np.ndarray

    @classmethod
    def of(cls, truth: SparseRows, n_true: np.ndarray, predicted: SparseRows) -> "Overlap":
        """`n_true` also counts the true labels that the model lacks."""
        true, given = (row_numbers(sets) * sets.n_features + sets.indices for sets in (truth, predicted))
        hits = np.bincount(np.intersect1d(true, given, assume_unique=True) // truth.n_features, minlength=len(truth))
        return cls(n_true, hits, np.diff(predicted.indptr) - hits)

    @property
    def f1(self) -> np.ndarray:
        """Each row's F1, which is 1 where both sets are empty."""
        total = self.n_true + self.hits + self.extras
        return np.where(total == 0, 1.0, 2 * self.hits / np.maximum(total, 1))

    @property
    def n_wrong(self) -> np.ndarray:
        return self.n_true - self.hits + self.extras


def set_scores(
    truths: Sequence[Collection[Hashable]],
    predictions: Sequence[Collection[Hashable]],
    known: Collection[Hashable],
    goal: Goal,
) -> tuple[dict[str, float], LabelReport]:
    """The figures of `evaluate`, and the scores of each label that is `known` or true.

    They are scikit-learn's for a matrix with a column for each of those labels, but for the F1 of two empty sets.
    """
    right = [set(truth).intersection(predicted) for truth, predicted in zip(truths, predictions, strict=True)]
    n_true, n_given, hits = (np.array(list(map(len, sets))) for sets in (truths, predictions, right))
    overlap = Overlap(n_true, hits, n_given - hits)
    true, given, correct = (Counter(chain.from_iterable(sets)) for sets in (truths, predictions, right))
    report = LabelReport._of("labels", Counter({**dict.fromkeys(known, 0), **true}), given, correct)
    figures = {
        "loss": goal.losses(*overlap).mean(),
        "f1": overlap.f1.mean(),
        "accuracy": np.mean(overlap.n_wrong == 0),
        "micro_f1": report.f1,
        "macro_f1": np.mean([scores.f1 for scores in report.labels.values()]),
        "hamming_loss": overlap.n_wrong.mean() / len(report.labels),
    }
    return {name: float(figure) for name, figure in figures.items()}, report
