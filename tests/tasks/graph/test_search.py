"""The searches of graphs, against brute force."""

import itertools

import networkx as nx
import numpy as np
import pytest

from structmargin.engine.objective import Objective
from structmargin.errors import InputError
from structmargin.tasks.graph.search.arrays import POTTS, EdgeScores
from structmargin.tasks.graph.search.branching import Effort
from structmargin.tasks.graph.search.labelling import CUT, ELIMINATION, MESSAGE_PASSING, best_labellings, max_marginals
from structmargin.tasks.graph.search.most_violated import Scored, most_violated
from structmargin.tasks.graph.search.plan import Plan
from tests import qp


def full_tables(edges, n_labels):
    tables = [np.eye(n_labels) if table == POTTS else edges.tables[table] for table in edges.table]
    return np.reshape(tables, (-1, n_labels, n_labels)) * edges.scale[:, None, None]


def scores_of(labellings, nodes, ends, edges):
    tables = full_tables(edges, nodes.shape[1])
    pairs = tables[np.arange(len(ends)), labellings[..., ends[:, 0]], labellings[..., ends[:, 1]]]
    return nodes[np.arange(len(nodes)), labellings].sum(-1) + pairs.sum(-1)


def every_labelling(nodes):
    return np.array(list(itertools.product(range(nodes.shape[1]), repeat=len(nodes))))


def random_case(seed, n_labels=None, attractive=False):
    """A graph with repeated edges, lone nodes, labels that are ruled out, and often ties."""
    random = np.random.default_rng(seed)
    n_labels = n_labels or int(random.integers(1, 5))
    n = int(random.integers(2, {1: 6, 2: 11, 3: 8, 4: 7}[n_labels]))
    ends = random.integers(n, size=(random.integers(4 * n), 2))
    ends = ends[ends[:, 0] != ends[:, 1]]

    def draw(*shape):
        return random.integers(-2, 3, shape) * 1.0 if seed % 3 == 0 else random.standard_normal(shape)

    nodes = draw(n, n_labels)
    banned = random.random(nodes.shape) < 0.15
    banned[np.arange(n), random.integers(n_labels, size=n)] = False
    nodes[banned] = -np.inf
    tables, scale = draw(3, n_labels, n_labels), draw(len(ends))
    if attractive:
        tables[:, 0, 0] += np.abs(tables).sum(axis=(1, 2)) + 1
        scale = np.abs(scale) / 2
    return nodes, ends, EdgeScores(tables, random.integers(-1, 3, len(ends)).astype(np.int32), scale)


def without_elimination(plan):
    plan.exact[:] = False
    return plan


def test_elimination_equals_brute_force():
    for seed in range(200):
        nodes, ends, edges = random_case(seed)
        found = best_labellings(Plan.of(len(nodes), ends, nodes.shape[1]), nodes, edges)
        best = scores_of(every_labelling(nodes), nodes, ends, edges).max()
        assert found.methods[0] == ELIMINATION and found.bounds[0] == found.scores[0] == pytest.approx(best)
        assert scores_of(found.labels, nodes, ends, edges) == pytest.approx(best)


def test_the_cut_equals_brute_force():
    for seed in range(200):
        nodes, ends, edges = random_case(seed, 2, attractive=True)
        found = best_labellings(without_elimination(Plan.of(len(nodes), ends, 2)), nodes, edges)
        best = scores_of(every_labelling(nodes), nodes, ends, edges).max()
        assert found.methods[0] == CUT and found.bounds[0] == pytest.approx(best)
        assert scores_of(found.labels, nodes, ends, edges) == pytest.approx(best)


@pytest.mark.parametrize("seed", range(6))
def test_the_cut_equals_elimination_on_long_strips(seed):
    random = np.random.default_rng(seed)
    ends = np.array(nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 150)).edges)
    nodes, edges = random.standard_normal((600, 2)), EdgeScores.potts(random.random(len(ends)) * (1 + seed))
    exact = best_labellings(Plan.of(600, ends, 2), nodes, edges)
    cut = best_labellings(without_elimination(Plan.of(600, ends, 2)), nodes, edges)
    assert (exact.methods[0], cut.methods[0]) == (ELIMINATION, CUT) and np.array_equal(exact.labels, cut.labels)


def test_the_bound_is_never_below_the_maximum_and_branching_closes_it():
    n_loose = 0
    for seed in range(200):
        nodes, ends, edges = random_case(seed)
        plan = without_elimination(Plan.of(len(nodes), ends, nodes.shape[1]))
        best = scores_of(every_labelling(nodes), nodes, ends, edges).max()
        messages = np.random.default_rng(seed).standard_normal((len(ends), nodes.shape[1]))
        for effort in (Effort(1), Effort(), Effort(2, branches=2, tolerance=0.3), Effort(branches=10_000)):
            start = nodes.argmax(axis=1) if seed % 2 else None
            found = best_labellings(plan, nodes, edges, effort=effort, start=start, messages=messages)
            assert found.scores[0] == pytest.approx(scores_of(found.labels, nodes, ends, edges))
            assert found.bounds[0] >= best - 1e-9
            n_loose += effort == Effort() and found.bounds[0] > best + 0.01
        assert found.scores[0] == pytest.approx(best) and found.bounds[0] == pytest.approx(best, abs=1e-6)
    assert n_loose > 10


def test_graphs_are_searched_together_as_they_are_alone():
    cases = [random_case(seed, 3) for seed in range(8)]
    plan = Plan([len(c[0]) for c in cases], [len(c[1]) for c in cases], np.vstack([c[1] for c in cases]), 3)
    chosen = np.array([5, 0, 5, 7, 2])
    nodes = np.vstack([cases[g][0] for g in chosen])
    edges = EdgeScores.each(np.vstack([full_tables(cases[g][2], 3) for g in chosen]))
    best = [scores_of(every_labelling(cases[g][0]), *cases[g]).max() for g in chosen]
    assert best_labellings(plan, nodes, edges, chosen).scores == pytest.approx(best)
    found = best_labellings(without_elimination(plan), nodes, edges, chosen, effort=Effort(branches=10_000))
    assert found.scores == pytest.approx(best)


@pytest.mark.parametrize(("n", "method"), [(14, ELIMINATION), (18, MESSAGE_PASSING)])
def test_many_rows_share_a_full_graph(n, method):
    random = np.random.default_rng(0)
    ends = np.column_stack(np.triu_indices(n, 1))
    nodes = random.standard_normal((3, n, 2))
    edges = EdgeScores.shared(np.array([[0, 0], [0, 1]]), random.standard_normal(len(ends)))
    found = best_labellings(Plan.of(n, ends, 2), nodes, edges, effort=Effort(branches=1000))
    sets, pairs = (np.arange(2**n)[:, None] >> np.arange(n) & 1) * 1.0, np.zeros((n, n))
    pairs[tuple(ends.T)] = edges.scale
    totals = sets @ (nodes[..., 1] - nodes[..., 0]).T + ((sets @ pairs) * sets).sum(axis=1, keepdims=True)
    assert (found.methods == method).all() and np.array_equal(found.labels, sets[totals.argmax(axis=0)])


def test_a_forest_is_exact_however_large():
    n = 20_000
    ends = np.column_stack([np.arange(1, n), np.random.default_rng(0).integers(np.arange(1, n)) // 50])
    assert Plan.of(n, ends, 3000).exact[0]


def test_unusable_input_is_refused():
    plan, edges = Plan.of(2, np.array([[0, 1]]), 2), EdgeScores.potts(np.ones(1))
    for nodes in (np.zeros((3, 2)), np.full((2, 2), -np.inf), np.full((2, 2), np.nan)):
        with pytest.raises(InputError, match="scores must"):
            best_labellings(plan, nodes, edges)
    for ends in ([[0, 2]], [[1, 1]], [[-1, 0]]):
        with pytest.raises(InputError, match="two different nodes"):
            Plan.of(2, np.array(ends), 2)


def test_max_marginals_equal_brute_force():
    for seed in range(100):
        nodes, ends, edges = random_case(seed)
        labellings = every_labelling(nodes)
        scores, wanted = scores_of(labellings, nodes, ends, edges), np.full(nodes.shape, -np.inf)
        np.maximum.at(wanted, (np.arange(len(nodes)), labellings), scores[:, None] - scores.max())
        assert max_marginals(Plan.of(len(nodes), ends, nodes.shape[1]), nodes, edges) == pytest.approx(wanted, abs=1e-9)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_the_most_violated_labelling_is_found_or_bounded(rescaling, penalty):
    objective = Objective(1.0, rescaling, penalty)
    for seed in range(60):
        nodes, ends, edges = random_case(seed, 2 + seed % 2)
        random, (n, k) = np.random.default_rng(seed), nodes.shape
        truth = nodes.argmax(axis=1).astype(np.int32)
        whole = seed % 4 > 0
        losses = (random.integers(4, size=(n, k)) / 2 if whole else random.random((n, k))) * (1 - np.eye(k)[truth])
        labellings = every_labelling(nodes)
        labellings = labellings[np.isfinite(scores_of(labellings, nodes, ends, edges))]

        def violations(labels, nodes=nodes, ends=ends, edges=edges, truth=truth, losses=losses):
            margins = scores_of(truth, nodes, ends, edges) - scores_of(labels, nodes, ends, edges)
            return objective.violation(losses[np.arange(len(nodes)), labels].sum(-1), margins)

        for plan in (Plan.of(n, ends, k), without_elimination(Plan.of(n, ends, k))):
            scored = Scored(plan, nodes, edges, np.zeros(1, np.int64))
            found = most_violated(scored, truth, losses, objective, True, effort=Effort(), start=truth, messages=None)
            assert objective.violation(found.losses, found.margins)[0] == pytest.approx(violations(found.labels))
            assert found.bounds[0] >= violations(labellings).max() - 1e-9
            if plan.exact[0] and whole:
                assert found.bounds[0] == pytest.approx(violations(found.labels), abs=1e-8)


@pytest.mark.parametrize("shuffled", [False, True])
def test_threads_share_a_large_graph_and_change_nothing(shuffled):
    random, side = np.random.default_rng(0), 130
    numbers = (random.permutation if shuffled else np.arange)(side * side).reshape(side, side)
    pairs = (numbers[:, :-1], numbers[:, 1:]), (numbers[:-1], numbers[1:])
    ends = np.vstack([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    # A third label that is ruled out keeps the cut from being used, and the cut then gives the true maximum.
    nodes, edges = random.standard_normal((side * side, 3)) - [0, 0, np.inf], EdgeScores.potts(random.random(len(ends)))
    best = best_labellings(Plan.of(len(nodes), ends, 2), nodes[:, :2], edges).scores[0]
    plan = Plan.of(len(nodes), ends, 3)
    one, two = (best_labellings(plan, nodes, edges, effort=Effort(sweeps=20), n_jobs=n) for n in (1, 2))
    assert plan.sections[0][-1] > 0.9 * len(nodes)
    assert np.array_equal(one.labels, two.labels) and one.bounds[0] == two.bounds[0]
    assert 0.995 * best < one.scores[0] <= best + 1e-6 and best - 1e-6 <= one.bounds[0] < 1.001 * best
