"""Precision, recall and F1 for each label of a tagging, and the confusions between labels."""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from itertools import chain, compress
from typing import Any

import numpy as np

from structmargin.errors import ExampleError, InputError

from .partial_labels import MASK, all_known, is_mask, normalised, resolved


@dataclass(frozen=True)
class Scores:
    """Counts, and the shares that follow from them. A share of nothing is 0."""

    n_true: int
    n_predicted: int
    n_correct: int

    @property
    def precision(self) -> float:
        return self.n_correct / max(self.n_predicted, 1)

    @property
    def recall(self) -> float:
        return self.n_correct / max(self.n_true, 1)

    @property
    def f1(self) -> float:
        return 2 * self.n_correct / max(self.n_true + self.n_predicted, 1)


@dataclass(frozen=True)
class LabelReport(Scores):
    """Scores pooled over all labels, and those of each. `mode` says what was counted; `str()` gives a table."""

    mode: str
    labels: dict[Any, Scores]

    @classmethod
    def _of(cls, mode: str, true: Counter[Any], predicted: Counter[Any], correct: Counter[Any]) -> "LabelReport":
        names = sorted({*true, *predicted}, key=lambda label: (isinstance(label, str), label))
        labels = {label: Scores(true[label], predicted[label], correct[label]) for label in names}
        return cls(true.total(), predicted.total(), correct.total(), mode, labels)

    def __str__(self) -> str:
        rows = [(_printable(label), scores) for label, scores in self.labels.items()] + [("(all)", self)]
        width = max(len(self.mode), *(len(name) for name, _ in rows))
        lines = [f"{self.mode:<{width}}  precision  recall      F1     true  predicted"]
        for name, row in rows:
            shares = f"{row.precision:9.4f}  {row.recall:6.4f}  {row.f1:6.4f}"
            lines.append(f"{name:<{width}}  {shares}  {row.n_true:7}  {row.n_predicted:9}")
        return "\n".join(lines)


def token_report(y_true: Iterable[Sequence[Hashable]], y_pred: Iterable[Sequence[Hashable]]) -> LabelReport:
    """Precision, recall and F1 of each label, token by token. Pooled, all three are the accuracy.

    Tokens whose true label is unknown are left out.
    """
    true: Counter[Hashable] = Counter()
    predicted: Counter[Hashable] = Counter()
    correct: Counter[Hashable] = Counter()
    for (label, guess), count in _label_pairs(y_true, y_pred).items():
        true[label] += count
        predicted[guess] += count
        correct[label] += count * (label == guess)
    return LabelReport._of("tokens", true, predicted, correct)


def confusions(
    y_true: Iterable[Sequence[Hashable]], y_pred: Iterable[Sequence[Hashable]]
) -> dict[tuple[Hashable, Hashable], int]:
    """How many tokens have each wrong pair of (true, predicted) labels, the most frequent first."""
    return {pair: count for pair, count in _label_pairs(y_true, y_pred).most_common() if pair[0] != pair[1]}


def paired(
    y_true: Iterable[Sequence[Hashable]], y_pred: Iterable[Sequence[Hashable]]
) -> list[tuple[list[Any], list[Any]]]:
    """Each true tagging with its prediction, checked to be as long."""
    truths, predictions = as_taggings(y_true), as_taggings(y_pred)
    if len(truths) != len(predictions):
        raise InputError(f"there are {len(truths)} true taggings but {len(predictions)} predicted ones")
    pairs = list(zip(truths, predictions, strict=True))
    for number, (truth, prediction) in enumerate(pairs):
        if len(truth) != len(prediction):
            raise ExampleError(number, f"has {len(truth)} true labels but {len(prediction)} predicted ones")
    return pairs


def resolved_pairs(
    y_true: Iterable[Sequence[Hashable]], y_pred: Iterable[Sequence[Hashable]]
) -> list[tuple[list[Any], list[Any]]]:
    """Like `paired`, with each true label as the class to score against, or None where that is not known."""
    pairs, flat = paired(y_true, y_pred), chain.from_iterable
    if all_known(flat(truth for truth, _ in pairs), masked=True):
        return pairs
    truths = [normalised(truth) for truth, _ in pairs]
    masked = is_mask(list(set(flat(truths)))) and MASK not in flat(guess for _, guess in pairs)
    return [
        (list(map(resolved, normalised(truth, masked), guess)), guess)
        for truth, (_, guess) in zip(truths, pairs, strict=True)
    ]


def known_pairs(
    y_true: Iterable[Sequence[Hashable]], y_pred: Iterable[Sequence[Hashable]]
) -> list[tuple[list[Any], list[Any]]]:
    """Like `resolved_pairs`, without the positions whose label is not known."""
    pairs = []
    for truth, guess in resolved_pairs(y_true, y_pred):
        if None in truth:
            kept = [label is not None for label in truth]
            truth, guess = list(compress(truth, kept)), list(compress(guess, kept))
        pairs.append((truth, guess))
    return pairs


def as_taggings(y: Iterable[Any]) -> list[list[Any]]:
    taggings = []
    for number, tags in enumerate(y):
        if isinstance(tags, str | Mapping) or not (isinstance(tags, Sized) and isinstance(tags, Iterable)):
            raise ExampleError(number, f"expected a list of labels, not {tags!r}")
        taggings.append(tags.tolist() if hasattr(tags, "tolist") else list(tags))
    return taggings


def _label_pairs(
    y_true: Iterable[Sequence[Hashable]], y_pred: Iterable[Sequence[Hashable]]
) -> Counter[tuple[Hashable, Hashable]]:
    return Counter(pair for truth, guess in known_pairs(y_true, y_pred) for pair in zip(truth, guess, strict=True))


def _printable(label: object) -> str:
    return str(label) if str(label).isprintable() else repr(label)


def total_cost(
    wrong: Mapping[tuple[Hashable, Hashable], int], costs: np.ndarray | None, codes: Mapping[Any, int]
) -> float:
    """Of counted (true, predicted) pairs. A label that the model lacks costs 1, like any pair without a stated cost."""
    each = (1 if costs is None or true not in codes else costs[codes[true], codes[given]] for true, given in wrong)
    return float(sum(cost * count for cost, count in zip(each, wrong.values(), strict=True)))
