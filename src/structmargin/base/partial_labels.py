"""Labels that are unknown or partly known, for the tasks that label each token or node.

In y, `None` or NaN is an unknown label, and a set is a choice of labels.
"""

from collections.abc import Container, Hashable, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from structmargin import limits
from structmargin.errors import ExampleError

from .labels import Labels

MASK = -100  # the label with which PyTorch and Hugging Face leave a token out of the loss
UNKNOWN_TEXTS = ("", str(MASK))  # the marks of an unknown label in any file. Readers give JSON's null as one of these.
DEFAULT_MARKS = ("null",)  # the further marks, unless `--unknown` names others
OUTSIDE = "O"  # the label of a token that is in no span


@dataclass(frozen=True)
class AnyBut:
    """A label of which it is only known that it is none of these."""

    labels: frozenset[Hashable]


def is_unknown_text(text: str, marks: Sequence[str] | None, classes: Container[str] = ()) -> bool:
    """Whether a file's cell says that the label is unknown.

    `marks` are those of `--unknown`, if it was given. A trained model's `classes`, as text, go before the others.
    """
    if marks and text in marks:
        return True
    return text not in classes and (text.strip() in UNKNOWN_TEXTS or (not marks and text in DEFAULT_MARKS))


def is_known(label: object) -> bool:
    """Whether one of the labels that `normalised` gives is a single class."""
    return label is not None and not isinstance(label, frozenset | AnyBut)


def is_unknown(label: object, masked: bool) -> bool:
    """Whether a label as the user gave it says nothing. With `masked`, that includes `MASK`."""
    return _normalised(label, masked) is None


def normalised(labels: list[object], masked: bool = False) -> list[Hashable]:
    """The labels with None for each unknown one and a frozenset for each choice. With `masked`, `MASK` is unknown.

    A list that needs no change is returned itself.
    """
    if all_known(labels, masked):
        return labels
    return [_normalised(label, masked) for label in labels]


def all_known(labels: Iterable[object], masked: bool = False) -> bool:
    try:
        distinct = set(labels)
    except TypeError:
        return False
    return all(is_known(label) and _normalised(label, masked) is not None for label in distinct)


def _normalised(label: object, masked: bool) -> Hashable:
    if type(label) is str:
        return label
    if isinstance(label, Set):
        return next(iter(label)) if len(label) == 1 else frozenset(label)
    is_missing = type(label).__name__ == "NAType" or (isinstance(label, float | np.floating) and np.isnan(label))
    return None if is_missing or (masked and np.isscalar(label) and label == MASK) else label


def is_mask(classes: Sequence[object]) -> bool:
    """Whether `MASK` is among these training labels as a mark. Beside other negative numbers it is a class."""
    return [label for label in classes if isinstance(label, int | float) and label < 0] == [MASK]


def survey_labels(labels: list[Hashable]) -> np.ndarray:
    """Like `Labels.survey`, for normalised labels: the classes that they name."""
    if all_known(labels):
        return Labels.survey(labels)
    named = [(at, name) for at, label in enumerate(labels) for name in _names(label)]
    try:
        return Labels.survey([name for _, name in named])
    except ExampleError as error:
        raise ExampleError(named[error.example][0], error.cause) from None


def _names(label: Hashable) -> Iterable[Hashable]:
    if isinstance(label, AnyBut):
        return ()
    return label if isinstance(label, frozenset) else () if label is None else (label,)


def agrees(label: Hashable, guess: Hashable) -> bool:
    """Whether a class is one of those that a normalised label allows."""
    if isinstance(label, AnyBut):
        return guess not in label.labels
    return label is None or (guess in label if isinstance(label, frozenset) else guess == label)


def resolved(label: Hashable, guess: Hashable) -> Hashable:
    """The class to score a prediction against, or None if the label cannot tell whether it is right.

    A choice gives the prediction if that is among it, and otherwise one of its own. But unmarked text, of which it is
    only known what it is not, proves no entity right.
    """
    if isinstance(label, AnyBut):
        return OUTSIDE if guess == OUTSIDE or not agrees(label, guess) else None
    if isinstance(label, frozenset):
        return guess if guess in label else OUTSIDE if OUTSIDE in label else min(label, key=str, default=None)
    return label


def scored_pairs(labels: Iterable[Hashable], guesses: Iterable[Hashable]) -> list[tuple[Hashable, Hashable]]:
    """The `resolved` label and the prediction, at each position that can be scored."""
    pairs = ((resolved(label, guess), guess) for label, guess in zip(labels, guesses, strict=True))
    return [pair for pair in pairs if pair[0] is not None]


class Observed(NamedTuple):
    """What is known of each position's label: position t may have the classes marked in `choices[rows[t]]`.

    With K classes, row k < K is class k alone, and row K is an unknown label.
    """

    rows: np.ndarray  # int32 (positions,)
    choices: np.ndarray  # bool (rows, K)

    @classmethod
    def of(cls, classes: Labels, labels: list[Hashable]) -> "Observed":
        """Encode normalised labels. An error's sample number is the position in the list."""
        names = classes.classes.tolist()
        open_ = [] if all_known(labels) else [at for at, label in enumerate(labels) if not is_known(label)]
        others = list(dict.fromkeys([None, *(labels[at] for at in open_)]))
        limits.WEIGHT_BYTES.check(24 * len(names) * len(others), f"{len(others):,} different choices of labels")
        numbers = {label: row for row, label in enumerate(others, len(names))}
        rows = classes.encode([label if is_known(label) else names[0] for label in labels] if open_ else labels)
        rows[open_] = [numbers[labels[at]] for at in open_]
        choices = np.array([[agrees(label, name) for name in names] for label in others], bool)
        for label, allowed in zip(others, choices, strict=True):
            if not allowed.any():
                raise ExampleError(labels.index(label), "the choice of labels leaves none")
        return cls(rows, np.vstack([np.eye(len(names), dtype=bool), choices]))

    @property
    def known(self) -> np.ndarray:
        """Each position's class, or −1 where it has a choice."""
        return np.where(self.rows < self.choices.shape[1], self.rows, np.int32(-1))

    @property
    def barriers(self) -> np.ndarray:
        """For each row, what to add to the classes' scores so that a search obeys it: 0 or −inf."""
        return np.where(self.choices, 0.0, -np.inf)

    def costs(self, costs: np.ndarray) -> np.ndarray:
        """Extend [true, predicted] costs to all rows: a prediction costs the least that any allowed class charges."""
        return np.vstack([costs, *(costs[allowed].min(axis=0) for allowed in self.choices[len(costs) :])])
