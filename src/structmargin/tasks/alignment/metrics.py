"""How much of a reference alignment a prediction recovers, and how well scores pick out a homologue."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import InputError

from .alignment import Alignment
from .batch import in_example
from .references import alignment_of, reference_for

LOSSES = ("pairs", "q", "zero_one")


def missed_pairs(references: Sequence[object], predictions: Sequence[object]) -> tuple[np.ndarray, np.ndarray]:
    """For each reference, how many of its trusted pairs the prediction lacks, and how many it has."""
    if len(references) != len(predictions):
        raise InputError(f"there are {len(references)} references and {len(predictions)} predictions")
    counts = np.zeros((2, len(references)), np.int64)
    for k, (reference, prediction) in enumerate(zip(references, predictions, strict=True)):
        with in_example(k):
            predicted = alignment_of(prediction)
            counts[:, k] = _missed(reference_for(reference, predicted.a, predicted.b), predicted)
    return counts[0], counts[1]


def _missed(reference: Alignment, predicted: Alignment) -> tuple[int, int]:
    partners, found = np.full(len(predicted.a), -1), predicted.pairs
    wanted = reference.pairs.compress(reference.trusted, axis=0)
    partners[found[:, 0]] = found[:, 1]
    return int(np.count_nonzero(partners[wanted[:, 0]] != wanted[:, 1])), len(wanted)


def alignment_loss(loss: str, missed: np.ndarray, trusted: np.ndarray) -> np.ndarray:
    """One of LOSSES, from the counts that `missed_pairs` gives."""
    if loss == "q":
        return missed / np.maximum(trusted, 1)
    return np.asarray(missed if loss == "pairs" else missed > 0, np.float64)


def mean_q(missed: np.ndarray, trusted: np.ndarray, sample_weight: ArrayLike | None = None) -> float:
    weights = (trusted > 0) * (1.0 if sample_weight is None else np.asarray(sample_weight, np.float64))
    if not weights.any():
        raise InputError("no reference has a trusted pair, so Q is not defined")
    return float(np.average(1 - alignment_loss("q", missed, trusted), weights=weights))


def q_score(y_true: Sequence[object], y_pred: Sequence[object], sample_weight: ArrayLike | None = None) -> float:
    """Q: the share of trusted pairs recovered, averaged over the references that have any.

    Each alignment is an `Alignment` or two gapped strings.
    """
    return mean_q(*missed_pairs(y_true, y_pred), sample_weight)


def homologues_found(homologues: Sequence[int] | np.ndarray, scores: Sequence[np.ndarray]) -> np.ndarray:
    """Whether each homologue scores above all other candidates. A tie, to within rounding, is a miss."""
    floors = [some[index] - 1e-12 * abs(some[index]) for index, some in zip(homologues, scores, strict=True)]
    return np.array([np.count_nonzero(some >= floor) == 1 for floor, some in zip(floors, scores, strict=True)], bool)
