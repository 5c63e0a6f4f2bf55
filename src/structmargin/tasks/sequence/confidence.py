"""Margins of predicted tokens and spans."""

from typing import Any, NamedTuple

import numpy as np

from structmargin.naming import public

from .chunks import chunks, split_tag
from .rules import INSIDE, OPEN


@public
class Token(NamedTuple):
    """A predicted label, with the best tagging's lead over the best one that gives this token another label."""

    label: Any
    margin: float
    probability: float | None  # that the label is right; None until the model is calibrated


@public
class Span(NamedTuple):
    """A predicted chunk over tokens start:end, with the least score lost by changing its tags or lengthening it."""

    label: str
    start: int
    end: int
    margin: float
    probability: float | None  # that the chunk is exactly right; None until the model is calibrated


def regrets(marginals: np.ndarray, path: np.ndarray) -> np.ndarray:
    """The score that is lost by forcing each label on each token, from the max-marginals; inf for the path's own."""
    taken = np.arange(len(path)), path
    lost = np.maximum(marginals[taken][:, None] - marginals, 0.0)
    lost[taken] = np.inf
    return lost


class SpanMargins:
    """Finds the chunks of a path and their margins.

    A chunk changes if one of its tokens gets another label, or if the token before or after it joins it. Its margin is
    the least regret of those changes.
    """

    def __init__(self, classes: list[str]) -> None:
        self._classes = classes
        tags = [split_tag(label) for label in classes]
        self._continues = [prefix in INSIDE for prefix, _ in tags]
        self._can_be_continued = [prefix in OPEN for prefix, _ in tags]
        self._of_type: dict[str, list[int]] = {}
        for code, (_, kind) in enumerate(tags):
            self._of_type.setdefault(kind, []).append(code)

    def __call__(self, path: np.ndarray, lost: np.ndarray) -> list[tuple[str, int, int, float]]:
        codes, tokens = path.tolist(), lost.min(axis=1).tolist()
        spans = []
        for kind, start, end in chunks([self._classes[code] for code in codes]):
            margins = tokens[start:end]
            if end < len(codes) and self._can_be_continued[codes[end - 1]]:
                margins += [lost[end, code] for code in self._of_type[kind] if self._continues[code]]
            if start > 0 and self._continues[codes[start]]:
                margins += [lost[start - 1, code] for code in self._of_type[kind] if self._can_be_continued[code]]
            spans.append((kind, start, end, float(min(margins))))
        return spans
