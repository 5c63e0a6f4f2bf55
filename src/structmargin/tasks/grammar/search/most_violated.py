"""The searches over a batch of sentences: the best tree, and the most violated one under each loss and objective."""

from typing import NamedTuple

import numpy as np

from structmargin import limits
from structmargin.engine.objective import Objective

from . import cky, sparse_cky
from . import derivations as cky_derivations
from . import forests as cky_forests
from .cky import Batch, Tables

LOSSES = ("brackets", "f1", "zero_one")
_EDGE_BYTES = 80  # an edge, its score and its two items
_ENTRY_BYTES = 28
_ROUNDS = 3  # parses in the search over λ


class Trees(NamedTuple):
    """A derivation for each sentence of a batch, laid out as `Batch.truth` is. Rows of one not found mean nothing."""

    nodes: np.ndarray
    found: np.ndarray

    @classmethod
    def room_for(cls, batch: Batch) -> "Trees":
        count = len(batch.word_start) - 1
        return cls(np.zeros((2 * len(batch.tags) - count, 5), np.int32), np.zeros(count, bool))


def best_trees(tables: Tables, batch: Batch, index: sparse_cky.Index | None = None) -> Trees:
    """The highest-scoring derivations. Every sentence has a word or more. An index is for a model of rules alone."""
    if index is None:
        return _parse(tables, batch, cky.new_chart(tables, batch), np.zeros(len(batch.word_start) - 1))
    trees, chart = Trees.room_for(batch), sparse_cky.Chart.room_for(tables, index, int(np.diff(batch.word_start).max()))
    sparse_cky.parse(tables, index, batch, chart, *trees)
    return trees


def bracket_loss(loss: str, right: np.ndarray, predicted: np.ndarray, true: np.ndarray) -> np.ndarray:
    """Spurious plus missed brackets, or 1 − F₁, which is their share of all brackets."""
    errors = predicted + true - 2 * right
    return errors / np.maximum(predicted + true, 1) if loss == "f1" else errors


def is_simple(loss: str, objective: Objective) -> bool:
    """Whether one parse finds the most violated tree."""
    return loss == "zero_one" or (loss == "brackets" and objective.additive)


def worst_case_steps(tables: Tables, lengths: np.ndarray, loss: str) -> np.ndarray:
    """Roughly the steps of each sentence's exact search where nothing can be pruned: edges times pairs of entries."""
    n = lengths.astype(np.float64)
    edges = n**3 / 6 * _common_rules(tables) + n**2 * len(tables.chain) / 20
    return edges * n ** (1 + (loss == "f1"))


def _common_rules(tables: Tables) -> float:
    """Roughly the rules that apply at a split. One with a tag, or with a child that few rules build, seldom does."""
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
            cky_derivations.parse_wrongly(self.tables, self.batch, self.chart, *trees)
        elif is_simple(self.loss, self.objective):
            trees = _parse(self.tables, self.batch, self.chart, np.ones(self.count))
        elif exact:
            trees = self._by_fronts()
        else:
            return self._by_rewards()
        return [self._violated(trees, *self._judge(trees)[:2])]

    def _measure(self, trees: Trees) -> np.ndarray:
        out = np.empty((3, self.count))
        cky_derivations.measure(self.tables, self.batch, *trees, out)
        return out

    def _judge(self, trees: Trees) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The trees' losses, margins and numbers of spurious and missed brackets."""
        score, right, size = self._measure(trees)
        loss = np.ones(self.count) if self.loss == "zero_one" else bracket_loss(self.loss, right, size, self.true_size)
        return loss, self.true_score - score, size + self.true_size - 2 * right

    def _violated(self, trees: Trees, loss: np.ndarray, margin: np.ndarray) -> tuple[Trees, np.ndarray]:
        return Trees(trees.nodes, trees.found & (self.objective.violation(loss, margin) > 0)), loss

    def _by_rewards(self) -> list[tuple[Trees, np.ndarray]]:
        """Maximise score + λ·errors, moving λ towards the rate at which the violation trades errors for score."""
        p, q = self.objective.powers
        typical = 4 / np.maximum(2 * self.true_size, 4) if self.loss == "f1" else np.full(self.count, 4.0)
        rewards, results = q * typical ** (q - p) / 4, []
        for _ in range(_ROUNDS):
            trees = _parse(self.tables, self.batch, self.chart, rewards)
            loss, margin, errors = self._judge(trees)
            results.append(self._violated(trees, loss, margin))
            rate = q * ((1 - margin) if p else loss**q) / np.maximum(errors, 1)
            rewards = np.where(errors == 0, 3 * rewards, np.sqrt(rewards * np.maximum(rate, rewards / 16)))
        return results

    def _by_fronts(self) -> Trees:
        from .fronts import most_violated

        longest, chain = int(np.diff(self.batch.word_start).max()), int(np.diff(self.tables.label_start).max())
        shape = (int(self.true_size.max()) + 1, (2 * longest - 1) * chain + 1)
        limits.SEARCH_BYTES.check(20 * shape[0] * shape[1], "the exact search for trees")
        forests = self._forests(self.true_size + shape[1] if self.loss == "brackets" else np.ones(self.count))
        truths, trees = np.stack([self.true_score, self.true_size]), Trees.room_for(self.batch)
        room = 4096 + 4 * forests[3]
        settings = (self.loss == "f1", self.objective.powers, shape)
        while not most_violated(*forests, truths, *settings, room, self.batch.word_start, *trees):
            room *= 4
            limits.SEARCH_BYTES.check(room * _ENTRY_BYTES, "the exact search for trees")
        return trees

    def _forests(self, largest_loss: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """The forests without the trees whose margin is so wide that not even the largest loss violates it."""
        p, q = self.objective.powers
        floors = self.true_score - largest_loss ** (q - p) - 1e-9 * (1 + np.abs(self.true_score))
        splits = int((np.diff(self.batch.word_start) ** 3).sum()) // 6
        room, bounds = 4096 + min(splits * int(_common_rules(self.tables)), 2**20), np.zeros(self.count + 1, np.int64)
        while True:
            edges, gains = np.empty((room, 10), np.int32), np.empty(room)
            n_items = cky_forests.forests(self.tables, self.batch, self.chart, floors, edges, gains, bounds)
            if n_items >= 0:
                return edges, gains, bounds, n_items
            room *= 4
            limits.SEARCH_BYTES.check(room * _EDGE_BYTES, "the exact search for trees")


def _parse(tables: Tables, batch: Batch, chart: cky.Chart, rewards: np.ndarray) -> Trees:
    trees = Trees.room_for(batch)
    cky_derivations.parse(tables, batch, chart, rewards, *trees)
    return trees
