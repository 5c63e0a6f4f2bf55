"""Pinned and barred brackets: from what users give to the unary chains that each span may have."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from numbers import Integral
from typing import NamedTuple

import numpy as np

from structmargin.errors import ExampleError, InputError

from .search.cky import CLOSED, FREE, Masks
from .trees import Phrase

Span = tuple[int, int]


@dataclass(frozen=True)
class Condition:
    """What must hold of the labels of the phrases over one span. A unary chain gives a span several."""

    pinned: bool = False  # there is a phrase
    barred: bool = False  # there is none
    choices: frozenset[frozenset[str]] = frozenset()  # of each set, a label is there
    absent: frozenset[str] = frozenset()
    exactly: tuple[str, ...] | None = None  # all the labels, from the top down

    def admits(self, labels: tuple[str, ...]) -> bool:
        if (self.barred if labels else self.pinned) or self.exactly not in (None, labels):
            return False
        return self.absent.isdisjoint(labels) and not any(choice.isdisjoint(labels) for choice in self.choices)


class Constraints(NamedTuple):
    """The conditions on some spans of a sentence, and the one on all other spans."""

    spans: dict[Span, Condition]
    others: Condition = Condition()

    @classmethod
    def only(cls, phrases: Iterable[Phrase]) -> "Constraints":
        """Allow only the tree that has these phrases."""
        labels: dict[Span, tuple[str, ...]] = {}
        for label, i, j in phrases:
            labels[i, j] = (*labels.get((i, j), ()), label)
        return cls({span: Condition(pinned=True, exactly=own) for span, own in labels.items()}, Condition(barred=True))

    @property
    def pins(self) -> list[Span]:
        return [span for span, condition in self.spans.items() if condition.pinned]


def read_allowed(allowed: object, lengths: np.ndarray, labels: Collection[str]) -> list[Constraints | None]:
    """Check the argument `allowed` of the prediction methods. A sentence with no constraints gets None."""
    if isinstance(allowed, str | bytes | Mapping | set) or not isinstance(allowed, Iterable):
        raise InputError(f"allowed must be a list with an entry for each sentence, not {type(allowed).__name__}")
    entries = list(allowed)
    if len(entries) != len(lengths):
        raise InputError(f"X has {len(lengths)} sentences, but allowed has {len(entries)} entries")
    constraints = []
    for example, (entry, length) in enumerate(zip(entries, lengths.tolist(), strict=True)):
        try:
            constraints.append(_read_entry(entry, length, labels))
        except InputError as error:
            raise ExampleError(example, str(error)) from None
    return constraints


def _read_entry(entry: object, length: int, known: Collection[str]) -> Constraints | None:
    if entry is None:
        return None
    if not isinstance(entry, Mapping):
        raise InputError(f"an entry of allowed must be None or a dict of brackets, not {type(entry).__name__}")
    spans: dict[Span, Condition] = {}
    for bracket, value in entry.items():
        label, span = _read_bracket(bracket, length)
        old = spans.get(span, Condition())
        if isinstance(value, bool | np.bool_):
            wanted, labels = bool(value), [] if label is None else [label]
        elif label is None and isinstance(value, str | list | tuple | set | frozenset) and value:
            wanted, labels = True, [value] if isinstance(value, str) else list(value)
        else:
            kinds = "True, False, a label or a set of labels" if label is None else "True or False"
            raise InputError(f"the bracket {bracket!r} must be given {kinds}, not {value!r:.60}")
        for name in labels:
            if not isinstance(name, str) or name not in known:
                raise InputError(f"the bracket {span} names {name!r:.60}, which is not a phrase label of the grammar")
        if wanted:
            new = replace(old, pinned=True, choices=old.choices | {frozenset(labels)} if labels else old.choices)
        else:
            new = replace(old, absent=old.absent.union(labels)) if labels else replace(old, barred=True)
        if (new.pinned and new.barred) or any(choice <= new.absent for choice in new.choices):
            raise InputError(f"the bracket {span} is both pinned and barred")
        spans[span] = new
    constraints = Constraints(spans)
    _require_nested(constraints.pins)
    return constraints if spans else None


def _read_bracket(bracket: object, length: int) -> tuple[str | None, Span]:
    parts = list(bracket) if isinstance(bracket, tuple) else []
    label = parts.pop(0) if parts and isinstance(parts[0], str) else None
    if len(parts) != 2 or not all(isinstance(part, Integral) and not isinstance(part, bool) for part in parts):
        raise InputError(f"a bracket must be (start, end) or (label, start, end), not {bracket!r:.60}")
    start, end = map(int, parts)
    if not 0 <= start < end <= length:
        raise InputError(f"the bracket {bracket!r} needs 0 ≤ start < end ≤ {length}, the number of words")
    return label, (start, end)


def _require_nested(pins: list[Span]) -> None:
    path: list[Span] = []
    for start, end in sorted(pins, key=lambda span: (span[0], -span[1])):
        while path and path[-1][1] <= start:
            path.pop()
        if path and path[-1][1] < end:
            raise InputError(f"the pinned brackets {path[-1]} and {(start, end)} cross")
        path.append((start, end))


def chain_masks(
    constraints: Sequence[Constraints | None], lengths: np.ndarray, chain_labels: Sequence[tuple[str, ...]]
) -> Masks:
    """The masks of a batch. Closing the spans that cross a pinned one forces every binary tree to have it."""
    rows = {Condition(): FREE, Condition(pinned=True, barred=True): CLOSED}
    of_span = []
    for own, length in zip(constraints, lengths.tolist(), strict=True):
        grid = np.full((length + 1, length + 1), FREE, np.int32)  # [end, start]
        if own is not None:
            grid[:] = rows.setdefault(own.others, len(rows))
            for (i, j), condition in own.spans.items():
                grid[j, i] = rows.setdefault(condition, len(rows))
            for i, j in own.pins:
                grid[i + 1 : j, :i] = grid[j + 1 :, i + 1 : j] = CLOSED
        of_span.append(grid[np.tri(length + 1, k=-1, dtype=bool)])
    distinct = {labels: number for number, labels in enumerate(dict.fromkeys([*chain_labels, ()]))}
    admitted = np.array([list(map(condition.admits, distinct)) for condition in rows])
    return Masks(np.concatenate(of_span), admitted.take([distinct[labels] for labels in (*chain_labels, ())], axis=1))
