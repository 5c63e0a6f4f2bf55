"""The chain decoders and oracles against brute force."""

from itertools import pairwise, product

import numpy as np
import pytest

from structmargin.engine.objective import Objective
from structmargin.tasks.sequence.search.chain import Costs, Lattice, Sweep, split_links
from structmargin.tasks.sequence.search.fronts import FrontsTooLarge
from structmargin.tasks.sequence.search.most_violated import candidate_taggings, most_violated, search_lambda
from structmargin.tasks.sequence.search.ranking import k_best, max_marginals

OBJECTIVES = [Objective(1, r, p) for r in ("margin", "slack") for p in ("linear", "quadratic")]


class Case:
    """A random batch with every tagging's score. Seeds vary ties, barred links, edges and the truth's lead."""

    def __init__(self, seed):
        rng = np.random.default_rng(seed)
        self.k = k = int(rng.choice([1, 2, 2, 3, 3, 4, 9]))
        lengths = rng.integers(0, {1: 4, 2: 8, 3: 6, 4: 5, 9: 3}[k], 5)
        self.starts = np.concatenate([[0], np.cumsum(lengths)])
        n = self.starts[-1]

        def draw(*shape):
            return rng.integers(-1, 2, shape) / 2 if seed % 3 == 0 else rng.normal(size=shape) * 0.6

        self.truth = rng.integers(0, k, n).astype(np.int32)
        self.unary, self.links = draw(n, k), draw(k * k + 2 * k)
        self.unary[np.arange(n), self.truth] += seed % 4
        self.edges = draw(n, k * k) if seed % 5 < 2 else None
        if seed % 2:
            barred = rng.random(len(self.links)) < 0.3
            pairs, first, last = split_links(barred, k)
            for lo, hi in pairwise(self.starts):
                if lo < hi:
                    gold = self.truth[lo:hi]
                    pairs[gold[:-1], gold[1:]] = first[gold[0]] = last[gold[-1]] = False
            self.links[barred] = -np.inf
        self.real_costs = rng.random((k, k)) * 3 * (rng.random((k, k)) < 0.85) * (1 - np.eye(k))
        self.lattice = Lattice.build(self.starts, self.unary.copy(), self.links, self.edges)

    def score(self, lo, path):
        if not path:
            return 0.0
        pairs, first, last = split_links(self.links, self.k)
        total = first[path[0]] + last[path[-1]] + sum(self.unary[lo + t, j] for t, j in enumerate(path))
        for t, (i, j) in enumerate(pairwise(path), lo + 1):
            total += pairs[i, j] + (0 if self.edges is None else self.edges[t, i * self.k + j])
        return total

    def __iter__(self):
        for n, (lo, hi) in enumerate(pairwise(self.starts)):
            scores = {path: self.score(lo, path) for path in product(range(self.k), repeat=hi - lo)}
            yield n, slice(lo, hi), {path: score for path, score in scores.items() if score > -np.inf}


@pytest.mark.parametrize("seed", range(60))
def test_viterbi_k_best_and_max_marginals_equal_brute_force(seed):
    case = Case(seed)
    sweep = Sweep(case.lattice)
    best = sweep.decode()
    marginals = max_marginals(sweep)
    for n, tokens, scores in case:
        ranked = sorted(scores.values(), reverse=True)
        assert best[n] == pytest.approx(ranked[0])
        assert scores[tuple(sweep.paths[tokens])] == pytest.approx(ranked[0])
        for k in (1, 3, 40):
            found = k_best(sweep, n, k)
            assert len({tuple(path) for path, _ in found}) == len(found)
            assert [score for _, score in found] == pytest.approx(ranked[:k])
            assert [scores[tuple(path)] for path, _ in found] == pytest.approx(ranked[:k])
        expected = np.full((tokens.stop - tokens.start, case.k), -np.inf)
        for path, score in scores.items():
            for t, label in enumerate(path):
                expected[t, label] = max(expected[t, label], score)
        np.testing.assert_allclose(marginals[tokens], expected, atol=1e-12)


@pytest.mark.parametrize("seed", range(120))
def test_oracles_equal_brute_force(seed):
    case = Case(seed)
    sequences = list(case)
    for costs in (None, 1 - np.eye(case.k), case.real_costs):
        for objective in OBJECTIVES:
            table = None if costs is None else Costs(costs, case.truth)
            exact = cheap = most_violated(case.lattice, case.truth, table, objective)
            if costs is not None:
                cheap = search_lambda(Sweep(case.lattice), case.truth, table, objective)[0]
            offered = list(zip(*candidate_taggings(case.lattice, case.truth, table, objective, exact), strict=True))
            for n, tokens, scores in sequences:
                gold = tuple(case.truth[tokens])
                paths = np.array(list(scores), int).reshape(len(scores), -1)
                losses = (paths != gold).any(axis=1) * 1.0 if costs is None else costs[gold, paths].sum(axis=1)
                violations = objective.violation(losses, scores[gold] - np.array(list(scores.values())))
                assert max(exact.violation[n], 0) == pytest.approx(violations.max(), abs=1e-10)
                for found in (exact, cheap):
                    if found.violation[n] > 0:
                        index = list(scores).index(tuple(found.paths[tokens]))
                        assert (found.loss[n], found.violation[n]) == pytest.approx((losses[index], violations[index]))
                own = [stretch for stretch in offered if stretch[0] == n]
                assert bool(own) == (exact.violation[n] > 0)
                for rank, (_, start, end, loss) in enumerate(own):
                    pasted = case.truth.copy()
                    pasted[start:end] = exact.paths[start:end]
                    index = list(scores).index(tuple(pasted[tokens]))
                    assert loss == pytest.approx(losses[index])
                    assert violations[index] > -1e-12 if rank else violations[index] == pytest.approx(violations.max())


def test_the_most_violated_runs_are_offered_beside_a_tagging():
    unary = np.zeros((40, 2))
    unary[:, 1] = np.where(np.arange(40) % 2, -9, np.arange(40) / 100)
    lattice, truth = Lattice.build(np.array([0, 40]), unary, np.zeros(8)), np.zeros(40, np.int32)
    problem = lattice, truth, Costs(1 - np.eye(2), truth), Objective()
    stretches = candidate_taggings(*problem, most_violated(*problem))
    assert stretches.start.tolist() == [0, *range(38, 22, -2)]
    assert stretches.end.tolist() == [40, *range(39, 23, -2)]
    assert stretches.loss.tolist() == [20] + [1] * 8


def best_score_by_errors(unary, pairs, truth):
    """The unpruned error-counting program."""
    table = np.full((len(truth) + 1, unary.shape[1]), -np.inf)
    table[0] = 0
    for t, gold in enumerate(truth):
        reached = (table if t == 0 else (table[:, :, None] + pairs).max(axis=1)) + unary[t]
        table = np.roll(reached, 1, axis=0)
        table[:, gold] = reached[:, gold]
    return table.max(axis=1)


@pytest.mark.parametrize("lead", [0, 1, 2, 3, 5])
def test_pruning_loses_nothing_on_long_sequences(lead):
    rng, k, length = np.random.default_rng(lead), 5, 300
    truth = rng.integers(0, k, length).astype(np.int32)
    unary, pairs = rng.normal(size=(length, k)) * 0.5, rng.normal(size=(k, k)) * 0.5
    unary[np.arange(length), truth] += lead
    lattice = Lattice.build(np.array([0, length]), unary.copy(), np.r_[pairs.ravel(), np.zeros(2 * k)])
    best = best_score_by_errors(unary, pairs, truth)
    for objective in OBJECTIVES:
        expected = objective.violation(np.arange(length + 1.0), best[0] - best).max()
        found = most_violated(lattice, truth, Costs(1 - np.eye(k), truth), objective)
        assert max(found.violation[0], 0) == pytest.approx(expected, abs=1e-9)


def hidden_maximum():
    """The best gains with 1, 2 and 3 errors are −0.1, −0.45 and −0.72: the second lies under the others' chord."""
    unary = np.array([[0, -0.1], [0, -0.35], [0, -0.27]])
    edges = np.zeros((3, 4))
    edges[2, 1] = -5  # the last token may be wrong only after a wrong one
    edges[1, 1] = -5
    truth = np.zeros(3, np.int32)
    return Lattice.build(np.array([0, 3]), unary, np.zeros(8), edges), truth, Costs(1 - np.eye(2), truth)


def test_the_lambda_search_can_miss_the_maximum():
    slack = Objective(rescaling="slack")
    lattice, truth, costs = hidden_maximum()
    cheap, exact = search_lambda(Sweep(lattice), truth, costs, slack)[0], most_violated(lattice, truth, costs, slack)
    assert (cheap.loss[0], cheap.violation[0]) == pytest.approx((1, 0.9))
    assert (exact.loss[0], exact.violation[0]) == pytest.approx((2, 1.1))
    assert exact.paths.tolist() == [1, 1, 0]


def test_fronts_beyond_the_memory_limit_are_refused(monkeypatch):
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEARCH_BYTES", "60")
    with pytest.raises(FrontsTooLarge, match=r"STRUCTMARGIN_MAX_SEARCH_BYTES.*certify=False"):
        most_violated(*hidden_maximum(), Objective(rescaling="slack"))
    assert most_violated(*hidden_maximum(), Objective(rescaling="slack"), exact=False).loss.tolist() == [1]


@pytest.mark.parametrize("objective", OBJECTIVES)
def test_zero_weights_give_the_worst_tagging_at_once(objective):
    lattice = Lattice.build(np.array([0, 5, 5005]), np.zeros((5005, 2)), np.zeros(8))
    sweep = Sweep(lattice)
    assert sweep.decode().tolist() == [0, 0]
    assert not sweep.paths.any()
    truth = (np.arange(5005) % 2).astype(np.int32)
    assert most_violated(lattice, truth, Costs(1 - np.eye(2), truth), objective).loss.tolist() == [5, 5000]
