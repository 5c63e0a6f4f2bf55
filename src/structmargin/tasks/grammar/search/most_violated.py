"""The searches over a batch of sentences: the best tree, and the most violated one under each loss and objective."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from structmargin import limits
from structmargin.engine.objective import Objective

from . import cky, derivations, fixed_point, forests, sparse_cky
from .cky import Batch, Tables

LOSSES = ("brackets", "f1", "zero_one")
_EDGE_BYTES = 80  # an edge, its score and its two items
_ENTRY_BYTES = 28  # an entry of a front: five integers and a score
_GRID_BYTES = 20  # a cell of the grid in which a front is built: a score and three integers
_FIRST_CAPACITY = 4096  # the least size of the exact search's buffers, which grow fourfold when they are full
_ROUNDS = 3  # parses in the search over λ; each gives a candidate, so few are needed
_TYPICAL_ERRORS = 4.0  # the spurious and missed brackets of the tree that the first λ aims at


class Trees(NamedTuple):
    """A derivation for each sentence of a batch, in the layout of `Batch.truth`. It is undefined unless `found`."""

    nodes: np.ndarray
    found: np.ndarray

    @classmethod
    def room_for(cls, batch: Batch) -> "Trees":
        count = len(batch.word_start) - 1
        return cls(np.zeros((2 * len(batch.tags) - count, 5), np.int32), np.zeros(count, bool))

    @classmethod
    def joined(cls, batches: Sequence["Trees"]) -> "Trees":
        if len(batches) == 1:
            return batches[0]
        return cls(*map(np.concatenate, zip((np.zeros((0, 5), np.int32), np.zeros(0, bool)), *batches, strict=True)))


class _Evaluation(NamedTuple):
    """Each tree of a batch against its true tree."""

    loss: np.ndarray
    margin: np.ndarray  # the truth's score minus the tree's
    errors: np.ndarray  # the spurious and missed brackets


class _Forests(NamedTuple):
    """The pruned parse forests of a batch, as `forests.forests` writes them."""

    edges: np.ndarray
    edge_scores: np.ndarray
    bounds: np.ndarray
    n_items: int


def best_trees(tables: Tables, batch: Batch, faster: sparse_cky.Index | fixed_point.Plan | None = None) -> Trees:
    """The highest-scoring derivations of sentences that are not empty.

    An index is for a batch without span features, and a plan for one with them. Neither changes the result.
    """
    trees = Trees.room_for(batch)
    if isinstance(faster, sparse_cky.Index):
        chart = sparse_cky.Chart.room_for(tables, faster, int(np.diff(batch.word_start).max()))
        sparse_cky.parse(tables, faster, batch, chart, *trees)
        return trees
    if faster is not None:
        fixed_point.parse(tables, faster, batch, fixed_point.Chart.room_for(tables, faster, batch), *trees)
    if not trees.found.all():
        derivations.parse(tables, batch, cky.new_chart(tables, batch), np.zeros(len(trees.found)), *trees)
    return trees


def tree_scores(tables: Tables, batch: Batch, trees: Trees) -> np.ndarray:
    """The score of each derivation, or −inf where none was found."""
    out = np.empty((3, len(trees.found)))
    derivations.measure(tables, batch._replace(truth=trees.nodes), *trees, out)
    return np.where(trees.found, out[0], cky.IMPOSSIBLE)


def bracket_loss(loss: str, right: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Spurious plus missed brackets, or 1 − F₁, which is their share of all brackets."""
    errors = predicted + true - 2 * right
    return errors / np.maximum(predicted + true, 1) if loss == "f1" else errors


def needs_one_parse(loss: str, objective: Objective) -> bool:
    """Whether one parse finds the most violated tree."""
    return loss == "zero_one" or (loss == "brackets" and objective.additive)


def worst_case_steps(tables: Tables, lengths: np.ndarray, loss: str) -> np.ndarray:
    """Estimate the steps of each sentence's exact search without pruning: edges times pairs of front entries."""
    n = lengths.astype(np.float64)
    edges = n**3 / 6 * _common_rules(tables) + n**2 * len(tables.chain) / 20
    return edges * n ** (1 + (loss == "f1"))


def _common_rules(tables: Tables) -> float:
    """Estimate how many rules apply at a typical split point.

    A rule counts in full if both children are phrases that can be built in more than three ways. Other rules seldom
    apply, and count a fiftieth.
    """
    builders = np.diff(tables.starts[cky.BY_PARENT]) + np.diff(tables.starts[cky.BY_TOP]) - 1
    common = int((builders[tables.binary[: tables.hook_start[-1], cky.LEFT : cky.RIGHT + 1]].min(axis=1) > 3).sum())
    return common + (len(tables.binary) - common) / 50


class Oracle:
    """Finds violated trees for one batch, which holds the true derivations."""

    def __init__(self, tables: Tables, batch: Batch, loss: str, objective: Objective) -> None:
        self.tables, self.batch, self.loss, self.objective = tables, batch, loss, objective
        self.count = len(batch.word_start) - 1
        self.chart = cky.new_chart(tables, batch)
        self.true_score, _, self.true_size = self._measure(Trees(batch.truth, np.ones(self.count, bool)))

    def search(self, exact: bool) -> list[tuple[Trees, np.ndarray]]:
        """One or more sets of violated trees, each with its losses. With `exact`, they include the most violated."""
        if self.loss == "zero_one":
            trees = Trees.room_for(self.batch)
            derivations.best_wrong_parse(self.tables, self.batch, self.chart, *trees)
        elif needs_one_parse(self.loss, self.objective):
            trees = _parse(self.tables, self.batch, self.chart, np.ones(self.count))
        elif exact:
            trees = self._search_fronts()
        else:
            return self._search_lambda()
        return [self._violated(trees, self._evaluate(trees))]

    def _measure(self, trees: Trees) -> np.ndarray:
        out = np.empty((3, self.count))
        derivations.measure(self.tables, self.batch, *trees, out)
        return out

    def _evaluate(self, trees: Trees) -> _Evaluation:
        score, right, size = self._measure(trees)
        loss = np.ones(self.count) if self.loss == "zero_one" else bracket_loss(self.loss, right, size, self.true_size)
        return _Evaluation(loss, self.true_score - score, size + self.true_size - 2 * right)

    def _violated(self, trees: Trees, evaluation: _Evaluation) -> tuple[Trees, np.ndarray]:
        is_violated = self.objective.violation(evaluation.loss, evaluation.margin) > 0
        return Trees(trees.nodes, trees.found & is_violated), evaluation.loss

    def _search_lambda(self) -> list[tuple[Trees, np.ndarray]]:
        """The approximate search: maximise score + λ·errors for a few values of λ.

        If a parse gives the true brackets, λ is tripled. Otherwise it moves halfway, on a log scale, to the rate at
        which the violation trades errors for score at that parse, and it shrinks by a factor of four at most.
        """
        p, q = self.objective.powers
        typical_loss = np.full(self.count, _TYPICAL_ERRORS)
        if self.loss == "f1":
            typical_loss /= np.maximum(2 * self.true_size, _TYPICAL_ERRORS)
        rewards, results = q * typical_loss ** (q - p) / _TYPICAL_ERRORS, []
        for _ in range(_ROUNDS):
            trees = _parse(self.tables, self.batch, self.chart, rewards)
            loss, margin, errors = evaluation = self._evaluate(trees)
            results.append(self._violated(trees, evaluation))
            rate = q * ((1 - margin) if p else loss**q) / np.maximum(errors, 1)
            rewards = np.where(errors == 0, 3 * rewards, np.sqrt(rewards * np.maximum(rate, rewards / 16)))
        return results

    def _search_fronts(self) -> Trees:
        """The exact search: prune the parse forests, and compute a Pareto front for each of their items."""
        from .fronts import most_violated

        longest, chain = int(np.diff(self.batch.word_start).max()), int(np.diff(self.tables.label_start).max())
        shape = (int(self.true_size.max()) + 1, (2 * longest - 1) * chain + 1)
        limits.SEARCH_BYTES.check(_GRID_BYTES * shape[0] * shape[1], "the exact search for trees")
        forest = self._forests(self.true_size + shape[1] if self.loss == "brackets" else np.ones(self.count))
        truths, trees = np.stack([self.true_score, self.true_size]), Trees.room_for(self.batch)
        capacity = _FIRST_CAPACITY + 4 * forest.n_items
        settings = (self.loss == "f1", self.objective.powers, shape)
        while not most_violated(*forest, truths, *settings, capacity, self.batch.word_start, *trees):
            capacity *= 4
            limits.SEARCH_BYTES.check(capacity * _ENTRY_BYTES, "the exact search for trees")
        return trees

    def _forests(self, largest_loss: np.ndarray) -> _Forests:
        """The forests, without the trees whose margin is so wide that even the largest loss would not be violated."""
        p, q = self.objective.powers
        floors = self.true_score - largest_loss ** (q - p) - 1e-9 * (1 + np.abs(self.true_score))
        splits = int((np.diff(self.batch.word_start) ** 3).sum()) // 6
        capacity = _FIRST_CAPACITY + min(splits * int(_common_rules(self.tables)), 2**20)
        bounds = np.zeros(self.count + 1, np.int64)
        while True:
            edges, edge_scores = np.empty((capacity, 10), np.int32), np.empty(capacity)
            n_items = forests.forests(self.tables, self.batch, self.chart, floors, edges, edge_scores, bounds)
            if n_items >= 0:
                return _Forests(edges, edge_scores, bounds, n_items)
            capacity *= 4
            limits.SEARCH_BYTES.check(capacity * _EDGE_BYTES, "the exact search for trees")


def _parse(tables: Tables, batch: Batch, chart: cky.Chart, rewards: np.ndarray) -> Trees:
    trees = Trees.room_for(batch)
    derivations.parse(tables, batch, chart, rewards, *trees)
    return trees
