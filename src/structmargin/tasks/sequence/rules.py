"""Which taggings are allowed: chunk schemes, forbidden transitions, and labels pinned at prediction.

A transition is a (previous, next) pair of labels, where None is the start or the end of the sequence.
"""

import warnings
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import NamedTuple

import numpy as np

from structmargin.base.partial_labels import MASK, is_known, is_unknown
from structmargin.errors import ExampleError, InputError, InputWarning, TokenWarning
from structmargin.io.output import listed, quoted
from structmargin.parameters import require_choice

from .chunks import is_chunk_tagging, split_tag

SCHEMES = ("bio", "iob1", "bioes", "none")
# Up to this share of chunks may open with an illegal tag and count as annotation errors. More suggest another scheme.
_MOST_MISTAGGED = 0.1
OPEN = ("B", "I")  # the prefixes after which a chunk can continue
INSIDE = ("I", "E")  # the prefixes that continue a chunk
_END = object()  # stands for the start or the end where None is an unknown label

Transitions = Counter[tuple[Hashable, Hashable]]


class _IllegalTransition(NamedTuple):
    """A transition in the training data that the rules forbid. `token` is the position of its second label."""

    example: int
    token: int
    previous: Hashable
    label: Hashable


def is_legal(scheme: str, previous: Hashable, label: Hashable) -> bool:
    if scheme == "none":
        return True
    (before, old), (prefix, new) = split_tag(previous or "O"), split_tag(label or "O")
    if scheme == "bioes":
        return (prefix in INSIDE and old == new) if before in OPEN else prefix not in INSIDE
    return prefix != ("I" if scheme == "bio" else "B") or (before != "O" and old == new)


def count_transitions(taggings: Iterable[Sequence[Hashable]]) -> Transitions:
    """The transitions between labels that are known."""
    padded: list[Hashable] = [_END]
    for tags in taggings:
        padded += tags
        padded.append(_END)
    known = ((pair, n) for pair, n in Counter(pairwise(padded)).items() if all(map(is_known, pair)))
    return Counter({(None if a is _END else a, None if b is _END else b): n for (a, b), n in known})


def _transition_codes(starts: np.ndarray, codes: np.ndarray, k: int) -> np.ndarray:
    """Number each transition as previous·(k + 1) + next, where label k stands for the start or the end.

    A sequence has one transition more than it has tokens, so those of sequence i begin at starts[i] + i.
    """
    padded = np.insert(codes.astype(np.int64), starts, k)
    return padded[:-1] * (k + 1) + padded[1:]


def choose_scheme(setting: str | bool | None, classes: list[Hashable], seen: Transitions) -> str:
    """The scheme that `constraints=setting` means for these labels and their training transitions."""
    if setting is None or setting is False:
        return "none"
    require_choice("constraints", setting, ("auto", *SCHEMES))
    if setting == "none" or (setting == "auto" and not is_chunk_tagging(classes)):
        return "none"
    if not is_chunk_tagging(classes):
        raise InputError(
            f"constraints={setting!r} needs chunk tags such as B-PER, and the labels are {listed(classes)}"
        )
    prefixes = {split_tag(label)[0] for label in classes}
    marks_ends = bool(prefixes - {"B", "I", "O"})
    if setting != "auto":
        if marks_ends and setting != "bioes":
            raise InputError(f"constraints={setting!r} takes B, I and O tags, and the labels are {listed(classes)}")
        return str(setting)
    illegal = {name: sum(n for pair, n in seen.items() if not is_legal(name, *pair)) for name in SCHEMES}
    if marks_ends:
        if not illegal["bioes"]:
            return "bioes"
    else:
        # Most chunks do not follow one of their own type. Such a chunk opens with B in BIO and with I in IOB1.
        scheme = min(("bio", "iob1"), key=illegal.__getitem__)
        if illegal[scheme] <= _MOST_MISTAGGED * (illegal["bio"] + illegal["iob1"]):
            return scheme
    warnings.warn(
        "the labels look like chunk tags but follow none of BIO, IOB1 and BIOES, so every transition is allowed; "
        "set constraints to choose",
        InputWarning,
        stacklevel=2,
    )
    return "none"


def _repaired_tag(scheme: str, previous: Hashable, label: Hashable) -> Hashable:
    """The label itself if it may follow `previous`, and otherwise the tag that opens the same chunk legally."""
    if scheme not in ("bio", "iob1") or is_legal(scheme, previous, label):
        return label
    return ("B" if scheme == "bio" else "I") + str(label)[1:]


def mended_labels(scheme: str, seen: Transitions) -> list[Hashable]:
    """The labels that `repair` will write, which the data itself may lack."""
    return [repaired for previous, label in seen if (repaired := _repaired_tag(scheme, previous, label)) != label]


def openers(scheme: str, classes: list[Hashable]) -> list[Hashable]:
    """The B tag of each I tag in BIO. An unknown label may have to be one that the known labels lack."""
    return [_repaired_tag(scheme, None, label) for label in classes if scheme == "bio"]


class Rules:
    """The allowed transitions between a model's labels."""

    def __init__(self, classes: list[Hashable], scheme: str, forbidden: object) -> None:
        self.classes, self.scheme = classes, scheme
        self.objects = np.array(classes, object)  # to look up many labels at once
        self._names = [*classes, None]
        self._codes = {label: code for code, label in enumerate(classes)}
        k = len(classes)
        self._allowed = np.ones((k + 1, k + 1), bool)
        if scheme != "none":
            self._allowed[:] = [[is_legal(scheme, a, b) for b in self._names] for a in self._names]
        for pair in () if forbidden is None else forbidden if isinstance(forbidden, Iterable) else [forbidden]:
            if not isinstance(pair, tuple | list | np.ndarray) or len(pair) != 2:
                raise InputError(f"forbidden must hold (previous, next) pairs of labels, not {quoted(pair)}")
            self._allowed[tuple(k if label is None else self._code(label, "forbidden") for label in pair)] = False
        self._allowed[k, k] = True
        links = np.concatenate([self._allowed[:k, :k].ravel(), self._allowed[k, :k], self._allowed[:k, k]])
        self.barriers = np.where(links, 0.0, -np.inf)  # in the layout of `split_links`

    def _code(self, label: Hashable, where: str) -> int:
        try:
            return self._codes[label]
        except (KeyError, TypeError):
            raise InputError(f"{where} names {label!r}, which is not among the labels {listed(self.classes)}") from None

    def repair(self, starts: np.ndarray, truth: np.ndarray, warn: bool = True) -> np.ndarray:
        """Correct the chunks that open with the wrong prefix. Any other forbidden transition is an error.

        The code −1 is a label that is not known, which may stand beside any other.
        """
        truth, illegal = truth.copy(), self._illegal_transitions(starts, truth)
        repairs = []
        for example, token, previous, label in illegal:
            repaired = _repaired_tag(self.scheme, previous, label)
            if repaired != label and repaired in self._codes:
                truth[starts[example] + token] = self._codes[repaired]
                repairs.append((example, token, label, repaired))
        for example, token, previous, label in self._illegal_transitions(starts, truth) if illegal else ():
            why = "is forbidden" if is_legal(self.scheme, previous, label) else f"breaks the {self.scheme} scheme"
            step = f"{'the start' if previous is None else quoted(previous)} followed by "
            step += "the end" if label is None else quoted(label)
            raise ExampleError(example, f"{step} {why}", token - (label is None))
        if repairs and warn:
            example, token, label, repaired = repairs[0]
            before = f"repaired {len(repairs):,} tag(s) that break the {self.scheme} scheme; the first is at "
            after = f", where {quoted(label)} became {quoted(repaired)}"
            warnings.warn(TokenWarning(before, example, token, after), stacklevel=2)
        return truth

    def _illegal_transitions(self, starts: np.ndarray, truth: np.ndarray) -> list[_IllegalTransition]:
        if self._allowed.all():
            return []
        pairs, opens = _transition_codes(starts, truth, len(self.classes)), starts + np.arange(len(starts))
        are_known = _transition_codes(starts, truth < 0, 0) == 0
        places = np.flatnonzero(are_known & ~self._allowed.ravel().take(pairs, mode="clip"))
        examples = np.searchsorted(opens, places, side="right") - 1
        names = self._names
        return [
            _IllegalTransition(
                example,
                int(place - opens[example]),
                names[pairs[place] // len(names)],
                names[pairs[place] % len(names)],
            )
            for example, place in zip(examples.tolist(), places.tolist(), strict=True)
        ]

    def pin(self, unary: np.ndarray, allowed: object, example: int) -> None:
        """In one sequence's (tokens, labels) scores, set to −inf the labels that `allowed` leaves out."""
        if allowed is None:
            return
        if not isinstance(allowed, Mapping):
            allowed = allowed.tolist() if hasattr(allowed, "tolist") else allowed
            if isinstance(allowed, str) or not isinstance(allowed, Sequence) or len(allowed) != len(unary):
                cause = (
                    f"allowed must be None, a dict by position, or a list with an entry for each of {len(unary)} tokens"
                )
                raise ExampleError(example, cause)
            allowed = dict(enumerate(allowed))
        for token, labels in allowed.items():
            if not isinstance(token, Integral) or not -len(unary) <= int(token) < len(unary):
                raise ExampleError(example, f"allowed names position {token!r}, and there are {len(unary)} tokens")
            if not is_unknown(labels, masked=MASK not in self.classes):
                several = isinstance(labels, Iterable) and not isinstance(labels, str)
                try:
                    codes = [self._code(label, "allowed") for label in (labels if several else [labels])]
                except InputError as error:
                    raise ExampleError(example, str(error), int(token)) from None
                barred = np.ones(len(self.classes), bool)
                barred[codes] = False
                unary[int(token), barred] = -np.inf
