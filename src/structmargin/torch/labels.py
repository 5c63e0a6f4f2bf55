"""The labels of tokens and nodes: known, unknown, or one of a choice."""

from collections.abc import Callable, Hashable, Sequence

import numpy as np
from torch import Tensor

from structmargin.base.labels import Labels
from structmargin.base.partial_labels import Observed
from structmargin.errors import InputError

from .tensors import Values, array_of, integers_of

Blame = Callable[[int, str], InputError]  # makes the error for the token or node with this number


def labels_of(name: str, given: Values, shape: tuple[int, ...]) -> np.ndarray:
    """For scores of this shape: a number for each place, or booleans that mark each place's choice of labels."""
    array = array_of(name, given)
    if array.dtype == bool and array.shape == shape:
        return array
    if array.dtype == bool or array.shape != shape[:-1]:
        wanted = f"integers of the shape {shape[:-1]} or booleans of the shape {shape}"
        raise InputError(f"{name} must be {wanted} to fit the scores, not {array.dtype} of the shape {array.shape}")
    return integers_of(name, array)


def chosen(labels: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Of what `labels_of` gives, the entries at some places, which count through the whole batch."""
    return (labels.reshape(-1, labels.shape[-1]) if labels.dtype == bool else labels.reshape(-1)).take(places, axis=0)


def are_known(labels: np.ndarray, n_labels: int) -> bool:
    """Whether each of the labels that `chosen` gives is a class."""
    return labels.dtype != bool and (
        not len(labels) or 0 <= labels[labels.argmin()] <= labels[labels.argmax()] < n_labels
    )


def observed(labels: np.ndarray, n_labels: int, unknown: int | None, blame: Blame) -> Observed:
    """Check and encode the labels that `chosen` gives. The number `unknown` stands for any label."""
    single = np.eye(n_labels, dtype=bool)
    if labels.dtype == bool:
        counts, rows = labels.sum(axis=1), labels.argmax(axis=1)
        for place in np.flatnonzero(counts == 0)[:1]:
            raise blame(int(place), "the choice of labels leaves none")
        others, numbers = np.unique(labels[counts > 1], axis=0, return_inverse=True)
        rows[counts > 1] = n_labels + 1 + numbers.reshape(-1)
    else:
        others, is_unknown = single[:0], labels == unknown
        for place in np.flatnonzero(((labels < 0) | (labels >= n_labels)) & ~is_unknown)[:1]:
            raise blame(int(place), f"the label {labels[place]} is not among the labels 0 to {n_labels - 1}")
        rows = np.where(is_unknown, n_labels, labels)
    return Observed(rows.astype(np.int32), np.vstack([single, np.ones(n_labels, bool), others]))


def cost_matrix(loss: object, names: Sequence[Hashable]) -> np.ndarray:
    """[true, predicted] costs from "hamming", a mapping, or a matrix, which may be a tensor."""
    if isinstance(loss, str):
        return 1 - np.eye(len(names))
    return Labels(np.fromiter(names, object, len(names))).cost_matrix(plain_costs(loss))


def plain_costs(loss: object) -> object:
    """The parameter `loss`, with an array in place of a tensor."""
    return array_of("loss", loss) if isinstance(loss, Tensor) else loss
