"""Spans in taggings with plain labels, such as the fields of an address: each run of equal labels is one."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from itertools import groupby
from typing import TypeVar

import numpy as np

from structmargin.base.partial_labels import OUTSIDE, is_known

L = TypeVar("L", bound=Hashable)

# About half of the runs of parts of speech have a label that their sentence has had before, and a tenth of the tokens
# have their neighbour's. Fields seldom come back, and states or languages go on for many tokens.
_RETURNING, _CONTINUING = 0.2, 0.3


def runs_of(tags: Iterable[L]) -> list[tuple[L, int, int]]:
    """Each run of equal labels other than O: its label, its first token, and the token after its last."""
    found, start = [], 0
    for label, same in groupby(tags):
        end = start + sum(1 for _ in same)
        if label != OUTSIDE:
            found.append((label, start, end))
        start = end
    return found


def count_runs(taggings: Sequence[Sequence[Hashable]]) -> Counter[str]:
    """The counts for `are_fields`, from up to 2,000 evenly spaced taggings."""
    counts = Counter[str]()
    for tags in taggings[:: max(len(taggings) // 1000, 1)]:
        known = [tag for tag in tags if is_known(tag)]
        labels = [label for label, _ in groupby(known)]
        counts.update(tokens=len(known), runs=len(labels), returns=len(labels) - len(set(labels)))
    return counts


def are_fields(classes: Sequence[Hashable], counts: Counter[str]) -> bool:
    """Whether plain labels mark stretches of tokens, and not single tokens as parts of speech do."""
    continuing = counts["tokens"] - counts["runs"] > _CONTINUING * counts["tokens"]
    return OUTSIDE in classes or continuing or counts["returns"] <= _RETURNING * counts["runs"]


def run_margins(classes: Sequence[L], path: np.ndarray, lost: np.ndarray) -> list[tuple[L, int, int, float]]:
    """The runs of a path, each with the least score lost by relabelling one of its tokens or adding a neighbour.

    `lost` holds the score that is lost by forcing each label on each token.
    """
    codes, tokens = path.tolist(), lost.min(axis=1).tolist()
    spans = []
    for label, start, end in runs_of(classes[code] for code in codes):
        neighbours = [lost[token, codes[start]] for token in (start - 1, end) if 0 <= token < len(codes)]
        spans.append((label, start, end, float(min(tokens[start:end] + neighbours))))
    return spans
