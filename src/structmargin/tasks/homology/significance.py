"""E-values, from a query's scores against shuffled sequences of the database.

Learned scores need not obey Karlin and Altschul's formulas, so the distribution of chance scores is measured instead.
"""

import math
from heapq import nsmallest
from itertools import cycle, islice
from typing import NamedTuple

import numpy as np

_N_SHUFFLES = 1024
_FEWEST_SHUFFLES = 256
_MOST_RESIDUES = 2**20  # in all shuffles, unless the fewest have more
_TAIL = 1 / 16  # the share of chance scores that the exponential tail is fitted to


class Sample:
    """Sequences drawn evenly from a stream, with a fixed seed."""

    def __init__(self) -> None:
        self._random = np.random.default_rng(0)
        self._kept: list[tuple[float, np.ndarray]] = []

    def add(self, codes: np.ndarray, starts: np.ndarray) -> None:
        """Each sequence gets a random key, and those with the lowest keys are kept."""
        keys = self._random.random(len(starts) - 1)
        new = [(keys[k], codes[starts[k] : starts[k + 1]].copy()) for k in np.argsort(keys)[:_N_SHUFFLES]]
        self._kept = nsmallest(_N_SHUFFLES, [*self._kept, *new], key=lambda item: item[0])

    def shuffles(self) -> list[np.ndarray]:
        """Unrelated sequences with the stream's lengths and compositions. A short stream is used several times."""
        mean_length = max(1.0, float(np.mean([len(codes) for _, codes in self._kept])))
        count = min(_N_SHUFFLES, max(_FEWEST_SHUFFLES, int(_MOST_RESIDUES / mean_length)))
        return [self._random.permutation(codes) for _, codes in islice(cycle(self._kept), count)]


class Chance(NamedTuple):
    """A Gumbel distribution of one query's scores against unrelated sequences."""

    location: float
    scale: float

    @classmethod
    def fit(cls, scores: np.ndarray, least_scale: float) -> "Chance":
        """Only the highest scores count, since the subjects' lengths and compositions blur the rest."""
        highest = np.sort(scores)[-int(_TAIL * len(scores)) - 1 :]
        scale = max(float(np.mean(highest[1:] - highest[0])), least_scale)
        return cls(float(highest[0]) + scale * math.log(-math.log1p(-_TAIL)), scale)

    def log_tail(self, score: float) -> float:
        """The logarithm of the chance that an unrelated sequence scores at least this."""
        z = (score - self.location) / self.scale
        return -z if z > 30 else math.log(-math.expm1(-math.exp(min(-z, 30))))
