"""The training problem of search: a query's homologues must outscore its decoys.

A query has H homologues, each with one alignment, and a list of decoys. An output picks D of the decoys, aligns the
query to each, and says which of the H × D pairs of a homologue and a decoy are in the wrong order. Its loss is the
share of those pairs: one minus the area under the start of the ROC curve. Its δΨ is the sum, over those pairs, of the
homologue's features less the decoy's, divided by H × D × `margin`. So under the default objective, a query's slack is
the mean hinge loss of its homologues against its D best decoys.
"""

from typing import NamedTuple

import numpy as np

from structmargin.engine.latent import Changes, LatentProblem
from structmargin.engine.objective import Objective
from structmargin.engine.problem import PLAIN, Candidates, fingerprint
from structmargin.engine.scoring.space import Space
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of
from structmargin.tasks.alignment.batch import best_of
from structmargin.tasks.alignment.counts import Layout, differences
from structmargin.tasks.alignment.search.arrays import Paths, Sequences
from structmargin.tasks.homology.database import Ranker, codes_of, laid_out

# The feature of a subject's length is this times its logarithm, so that its one weight is regularised less.
LENGTH_SCALE = 5.0
N_HOMOLOGUES, N_DECOYS, _N_LISTED = 4, 4, 64
_MOST_QUERIES, _MOST_RELATIVES, _MOST_STRANGERS = 2048, 64, 1024  # more are sampled, so that time has a bound
_SAFE_LEAD, _AIM = 2.0, 0.25  # in margins


def with_flanks(sequences: Sequences, share: float) -> Sequences:
    """Put a share of the sequences between random residues, about half as many as a usual sequence has.

    Families are often cut to one domain, and scores learned from them alone would favour subjects of the query's
    length. In a database of whole proteins, that is no sign of homology.
    """
    random, lengths = np.random.default_rng(0), np.diff(sequences.starts)
    pieces, mean = [codes_of(sequences, number) for number in range(len(lengths))], lengths.mean() / 4
    for number in random.permutation(len(pieces))[: round(share * len(pieces))]:
        left, right = (random.choice(sequences.codes, int(random.exponential(mean))) for _ in range(2))
        pieces[number] = np.concatenate([left, pieces[number], right])
    return laid_out(pieces)


class Shortlist(NamedTuple):
    """The numbers of the sequences that one query is trained to rank."""

    homologues: np.ndarray
    decoys: np.ndarray


def shortlists_of(
    ranker: Ranker, sequences: Sequences, families: np.ndarray, margin: float, first: int = 0
) -> dict[int, Shortlist]:
    """For each query, its best decoys under the ranker's scores, and the homologues that score closest to those.

    A homologue that leads by far teaches nothing, and a query that has only such homologues is left out. So are the
    sequences before the `first`.
    """
    order = np.random.default_rng(0).permutation(len(families))
    by_family = order[np.argsort(families[order], kind="stable")]
    members = np.split(by_family, bounds_of(np.bincount(families))[1:-1])
    # Taking the families' members in turns keeps a large family from crowding out the others.
    in_turns = by_family[np.argsort(np.concatenate([np.arange(len(own)) for own in members]), kind="stable")]
    if len(members) > _MOST_QUERIES:
        in_turns = order
    queries = in_turns[(np.bincount(families)[families[in_turns]] > 1) & (in_turns >= first)][:_MOST_QUERIES]
    pool = np.sort(in_turns[:_MOST_STRANGERS])

    def choose(query: int) -> Shortlist:
        codes, relatives = codes_of(sequences, query), members[families[query]][:_MOST_RELATIVES]
        relatives, strangers = relatives[relatives != query], pool[families[pool] != families[query]]
        scores = ranker.bounds(codes, sequences, strangers)
        is_apart = np.isfinite(scores)  # a stranger that is nearly the query is no decoy
        scores, strangers = scores[is_apart], strangers[is_apart]
        if not len(strangers):
            return Shortlist(relatives[:0], strangers)
        # The best decoys under one weight of the length would all be too short or too long, and mislead that weight.
        shifts = ranker.length.scores(sequences, strangers)
        ranks = [np.argsort(np.argsort(-scores - more * shifts, kind="stable")) for more in (-0.5, 0, 1)]
        best = np.argsort(np.min(ranks, axis=0), kind="stable")[:_N_LISTED]
        leads = (ranker.bounds(codes, sequences, relatives) - scores.max()) / margin
        closest = np.argsort(np.abs(leads - _AIM), kind="stable")[:N_HOMOLOGUES]
        return Shortlist(relatives[closest[leads[closest] < _SAFE_LEAD]], strangers[best])

    with Threads(ranker.n_jobs) as threads:
        chosen = zip(queries.tolist(), threads.map(choose, queries), strict=True)
    return {query: own for query, own in chosen if len(own.homologues)}


class _Features(NamedTuple):
    """Ψ of several alignments, as the entries of a sparse matrix with a row for each."""

    rows: np.ndarray
    indices: np.ndarray
    values: np.ndarray


class SearchProblem(LatentProblem):
    """The last weight is that of the subject's length. The homologues are first aligned under `ranker`."""

    batch_size, grain = 16, 2

    def __init__(
        self,
        ranker: Ranker,
        layout: Layout,
        sequences: Sequences,
        shortlists: dict[int, Shortlist],
        prior: np.ndarray,
        margin: float,
    ) -> None:
        self.layout, self.sequences, self.shortlists, self.margin = layout, sequences, shortlists, margin
        self.alphabet, self.length = ranker.alphabet, ranker.length
        self.space, self.n_examples = Space([], layout.size + 1, prior), len(sequences.starts) - 1
        self._n_jobs = ranker.n_jobs
        self._align_homologues(ranker)
        lengths = np.diff(sequences.starts)
        cells = sum(int(lengths[query] * lengths[own.decoys].sum()) for query, own in shortlists.items())
        self._cost = (cells / 2 + 300_000 * len(shortlists)) / self.n_examples + 1_000

    def _align_homologues(self, ranker: Ranker) -> None:
        def truth(query: int) -> _Features:
            pairs = self._pairs(query, self.shortlists[query].homologues)
            return self._features(pairs, best_of(ranker.scores, self.sequences, pairs)[0])

        with Threads(self._n_jobs) as threads:
            self.truths = dict(zip(self.shortlists, threads.map(truth, self.shortlists), strict=True))

    def complete(self, w: np.ndarray) -> Changes:
        before = self.fingerprints()
        self._align_homologues(self._ranker(w))
        return Changes(self.fingerprints() != before)

    @staticmethod
    def _pairs(query: int, subjects: np.ndarray) -> np.ndarray:
        return np.column_stack([np.full(len(subjects), query), subjects])

    def _features(self, pairs: np.ndarray, paths: Paths) -> _Features:
        empty, each = Paths(paths.steps, np.zeros_like(paths.spans)), np.arange(len(pairs))
        bounds, indices, values = differences(self.layout, self.sequences, pairs, paths, pairs, empty)
        return _Features(
            np.append(np.repeat(each, np.diff(bounds)), each),
            np.append(indices, np.full(len(pairs), self.layout.size)),
            np.append(values, LENGTH_SCALE * self.length.features(self.sequences, pairs[:, 1])),
        )

    def _ranker(self, w: np.ndarray) -> Ranker:
        length = self.length._replace(weight=LENGTH_SCALE * w[-1])
        return Ranker(self.alphabet, self.layout.scores(w[:-1], True), length)

    def search_cost(self, objective: Objective) -> float:
        return self._cost

    def search(self, examples: np.ndarray, w: np.ndarray, objective: Objective, exact: bool) -> Candidates:
        """Of the outputs with k pairs in the wrong order, the most violated has the best decoys and least leads."""
        ranker, found = self._ranker(w), []
        for query in filter(self.shortlists.__contains__, examples.tolist()):
            codes, truth = codes_of(self.sequences, query), self.truths[query]
            subjects, paths = ranker.best(codes, self.sequences, self.shortlists[query].decoys, N_DECOYS)
            decoys = self._features(self._pairs(query, subjects), paths)
            own, others = (np.bincount(some.rows, some.values * w[some.indices]) for some in (truth, decoys))
            leads = np.subtract.outer(own, others)
            order, unit = np.argsort(leads, axis=None, kind="stable"), 1 / (leads.size * self.margin)
            losses = np.arange(1, leads.size + 1) / leads.size
            violations = objective.violation(losses, unit * np.cumsum(leads.ravel()[order]))
            if violations[last := int(violations.argmax())] <= 0:
                continue
            swapped = np.zeros(leads.shape)
            swapped.flat[order[: last + 1]] = 1
            values = np.append(
                truth.values * swapped.sum(axis=1)[truth.rows], -decoys.values * swapped.sum(axis=0)[decoys.rows]
            )
            indices, where = np.unique(np.append(truth.indices, decoys.indices), return_inverse=True)
            cells = np.zeros((len(indices), 3), np.int32)
            cells[:, 0], cells[:, 2] = PLAIN, indices
            start, coefficients = np.array([0, len(cells)]), unit * np.bincount(where, values)
            found.append(Candidates(np.array([query]), losses[last : last + 1], start, cells, coefficients))
        return Candidates.join(found)

    def fingerprints(self) -> np.ndarray:
        settings = fingerprint(self.layout.table, self.layout.gaps, self.margin, self.length.shortest)
        prints = np.full(self.n_examples, settings, np.uint64)
        for query, own in self.shortlists.items():
            subjects = (codes_of(self.sequences, number) for number in (query, *own.decoys))
            prints[query] = fingerprint(settings, *subjects, *self.truths[query])
        return prints
