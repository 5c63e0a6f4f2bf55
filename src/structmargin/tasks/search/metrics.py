"""How well scores rank each sequence's family above all other sequences."""

import numpy as np
from numpy.typing import ArrayLike

from structmargin.errors import InputError
from structmargin.native.threads import Threads
from structmargin.tasks.alignment.search.arrays import Sequences
from structmargin.tasks.homology.database import Ranker, codes_of


def precisions(own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The precision at each homologue, from the best down. In a tie, to within rounding, the decoy comes first."""
    own, found = np.sort(own)[::-1], np.arange(1, len(own) + 1)
    return found / (found + len(others) - np.searchsorted(np.sort(others), own - 1e-12 * np.abs(own)))


def ranking_quality(
    ranker: Ranker, sequences: Sequences, families: np.ndarray, n_queries: int | None = None
) -> np.ndarray:
    """For each sequence as a query against all others: its average precision, and 1 if its best hit is a homologue.

    Both are NaN for a sequence that is alone in its family. With `n_queries`, only the first so many are queries.
    """
    if len(families) > 1 and (families == families[0]).all():
        raise InputError("all sequences are of one family, so any ranking is right. Give two or more families")

    def quality(query: int) -> tuple[float, float]:
        codes, related = codes_of(sequences, query), families == families[query]
        relatives, strangers = np.flatnonzero(related), np.flatnonzero(~related)
        if len(relatives) < 2:
            return np.nan, np.nan
        own = ranker.exact(codes, sequences, relatives[relatives != query])[0]
        rivals = strangers[ranker.bounds(codes, sequences, strangers) >= own.min()]
        found = precisions(own, ranker.exact(codes, sequences, rivals)[0])
        return float(found.mean()), float(found[0] == 1)

    with Threads(ranker.n_jobs) as threads:
        return np.array(threads.map(quality, range(len(families))[:n_queries])).reshape(-1, 2)


def mean_quality(quality: np.ndarray, sample_weight: ArrayLike = 1.0) -> tuple[float, float]:
    """The means of those two measures, over the queries that have a homologue."""
    weights = ~np.isnan(quality[:, 0]) * np.asarray(sample_weight, np.float64)
    if not weights.any():
        raise InputError("no family has two sequences, so there is no homologue to find")
    precision, first = np.average(np.nan_to_num(quality), axis=0, weights=weights)
    return float(precision), float(first)
