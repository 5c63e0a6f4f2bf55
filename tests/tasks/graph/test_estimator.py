"""`GraphSVM` against an independent QP over all labellings, and as users call it."""

import itertools
import warnings

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from structmargin import Graph, GraphSVM, InputError, LimitError, load, load_predictor
from structmargin.tasks.graph import model as graph_model
from structmargin.tasks.graph import problem
from structmargin.tasks.graph.search import ordering, plan
from structmargin.tasks.graph.search.branching import Effort
from tests import qp
from tests.tasks.graph.brute import all_outputs, psi, weights_of

TIGHT = {"C": 1.0, "tol": 1e-4}


def tiny_graphs(seed, edge_features=True, n_labels=3):
    """A full graph, a triangle with a repeated edge and a lone node, two separate edges, a chain, and no edge."""
    random, X, y = np.random.default_rng(seed), [], []
    shapes = [list(itertools.combinations(range(4), 2)), [(0, 1), (1, 2), (2, 0), (0, 1)], [(0, 2), (3, 1)]]
    for edges in [*shapes, [(0, 1), (1, 2), (2, 3)], []]:
        y.append(random.permutation(4) % n_labels)
        features = random.random((len(edges), 2)) if edge_features else None
        X.append(Graph(random.normal(size=(4, 2)) + y[-1][:, None], np.reshape(edges, (-1, 2)), features))
    return X, y


@pytest.fixture
def no_elimination(monkeypatch):
    def refused(*arguments):
        found = ordering.elimination_orders(*arguments)
        return found._replace(widths=0 * found.widths, scopes=found.scopes[:0], cells=found.cells + np.inf)

    monkeypatch.setattr(plan, "elimination_orders", refused)


@pytest.mark.parametrize("pairwise", ["full", "symmetric", "potts"])
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_the_optimum_is_that_of_the_qp_over_all_labellings(pairwise, rescaling, penalty):
    X, y = tiny_graphs(0, edge_features=penalty == "linear")
    costs, weights = np.array([[0, 1, 2], [1, 0, 0.5], [3, 1, 0]]), np.random.default_rng(0).integers(3, size=(5, 4))
    examples, by_graph = all_outputs(X, y, pairwise, costs=costs, weights=weights), [1, 2, 0.5, 0, 1]
    bounded = range(1 + (penalty == "linear")) if pairwise == "potts" else ()
    best = qp.optimum(examples, 1, rescaling, penalty, by_graph, nonnegative=bounded)
    solver = qp.SOLVERS[pairwise == "symmetric"]
    model = GraphSVM(pairwise=pairwise, loss=costs, rescaling=rescaling, penalty=penalty, solver=solver, **TIGHT)
    qp.assert_brackets(model.fit(X, y, by_graph, node_weight=weights), best)
    slacks = qp.slacks(weights_of(model), examples, rescaling, penalty) * np.sign(by_graph)
    assert model.slacks_ == pytest.approx(slacks, abs=1e-6) and model.search_gap_ == 0


@pytest.mark.parametrize("form", ["summed", "sparse", "summed and sparse", "kernel", "few slacks"])
def test_every_layout_of_the_weights_has_that_optimum(monkeypatch, form):
    X, y = tiny_graphs(1)
    best = qp.optimum(all_outputs(X, y, "full"), 1)
    if "summed" in form:
        monkeypatch.setattr(graph_model, "_MANY_ROWS", 1)
    if "sparse" in form:
        X = [Graph(sparse.csr_array(x.nodes), x.edges, sparse.csr_array(x.edge_features)) for x in X]
    if form == "few slacks":
        monkeypatch.setattr(problem, "_LARGE_EXAMPLE", 1)
    kernel = {"kernel": "poly", "degree": 1, "gamma": 1.0} if form == "kernel" else {}
    qp.assert_brackets(GraphSVM(**TIGHT, **kernel).fit(X, y), best)


def frustrated():
    """Triangles whose edges prefer unequal labels, of which there are two. The LP relaxation is loose on them."""
    random, edges = np.random.default_rng(0), np.array(list(itertools.combinations(range(5), 2)))
    y = [random.permutation(5) % 2 for _ in range(6)]
    return [Graph(random.normal(size=(5, 2)) + labels[:, None] / 2, edges) for labels in y], y


@pytest.mark.parametrize("params", [{}, {"solver": "cutting_plane"}, {"kernel": "poly", "degree": 1, "gamma": 1.0}])
def test_the_certificate_holds_where_the_search_is_not_exact(monkeypatch, no_elimination, params):
    X, y = frustrated()
    examples = all_outputs(X, y, "full", 2)
    best = qp.optimum(examples, 1)
    qp.assert_brackets(GraphSVM(C=1, **params).fit(X, y), best, gap=0.01)
    for name in ("_QUICK", "_FULL"):
        monkeypatch.setattr(problem, name, Effort(branches=0))
    with pytest.warns(ConvergenceWarning, match="is the search's"):
        model = GraphSVM(C=1, **params).fit(X, y)
    qp.assert_brackets(model, best, gap=1)
    assert model.search_gap_ > 0.01 and model.searches_ == {"message passing": 6}
    if "kernel" not in params:
        assert model.primal_ >= qp.primal(weights_of(model), examples, 1)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS[1:])
def test_other_formulations_are_bounded_where_the_search_is_not_exact(no_elimination, rescaling, penalty):
    X, y = frustrated()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model = GraphSVM(C=1, rescaling=rescaling, penalty=penalty).fit(X, y)
    qp.assert_brackets(model, qp.optimum(all_outputs(X, y, "full", 2), 1, rescaling, penalty), gap=1)


def test_potts_weights_stay_at_zero_where_labels_repel_and_the_cut_is_exact(no_elimination):
    X, y = frustrated()
    model = GraphSVM(pairwise="potts", **TIGHT).fit(X, y)
    qp.assert_brackets(model, qp.optimum(all_outputs(X, y, "potts", 2), 1, nonnegative=[0]))
    assert model.searches_ == {"graph cut": 6} and 0 <= model.edge_coef_[0, 0, 0] < 1e-3


def test_a_chain_given_as_a_graph_has_the_taggers_optimum():
    """The tagger also has weights for the first and the last label, which two more features give to the graph."""
    from structmargin import SequenceSVM

    random = np.random.default_rng(0)
    y = [(start + np.arange(n)) % 3 for start, n in zip(range(12), itertools.cycle([1, 9, 30]), strict=False)]
    rows = [np.eye(3)[labels] + random.normal(size=(len(labels), 3)) for labels in y]
    chains = [(np.column_stack([x, np.eye(len(x))[:, [0, -1]]]), [(k, k + 1) for k in range(len(x) - 1)]) for x in rows]
    for rescaling in ("margin", "slack"):
        tagger, model = SequenceSVM(rescaling=rescaling, **TIGHT).fit(rows, y), GraphSVM(rescaling=rescaling, **TIGHT)
        assert model.fit(chains, y).primal_ == pytest.approx(tagger.primal_, rel=2e-4) and model.gap_ <= 1e-4


def noisy_grids(n, shape=(7, 8)):
    random = np.random.default_rng(0)
    y = [np.array(list("abc"))[(np.indices(shape).sum(axis=0) + random.integers(9)) // 5 % 3] for _ in range(n)]
    cells = [(labels[..., None] == np.array(list("abc"))) + 0.6 * random.normal(size=(*shape, 3)) for labels in y]
    return [Graph.grid(each, 8, directions=True) for each in cells], y


def test_grids_keep_their_shape_and_the_model_does_not_depend_on_the_threads(monkeypatch, tmp_path):
    monkeypatch.setattr(problem, "_CALL_NANOSECONDS", 1)
    X, y = noisy_grids(8)
    one, two = (GraphSVM(n_jobs=n, tol=0.1).fit(X[:6], y[:6]) for n in (1, 2))
    assert np.array_equal(one.edge_coef_, two.edge_coef_) and one.primal_ == two.primal_
    assert one.searches_ == {"message passing": 6} and one.edge_coef_.shape == (3, 3, 4)
    assert one.score(X[6:], y[6:]) > 0.9 and one.predict(X[6]).shape == one.predict_margins(X)[0].shape == (7, 8)
    one.save(tmp_path / "model")
    for other in (load(tmp_path / "model"), load_predictor(tmp_path / "model")):
        assert np.array_equal(other.predict(X)[7], one.predict(X[7]))
    found = one.decode(X[7], {(2, 3): "c", 0: {"b", "c"}})
    assert found.labels[2, 3] == "c" and found.labels[0, 0] != "a" and found.score <= found.bound
    assert found.searches == ("message passing",) and found.score < one.decode(X[7]).bound + 1e-9


def test_a_grid_has_each_neighbour_once():
    for neighbours, reach in ((4, 1), (8, 2)):
        cells = list(itertools.product(range(3), range(4)))
        near = {
            (a, b)
            for a, b in itertools.combinations(range(12), 2)
            if np.sum(np.subtract(cells[a], cells[b]) ** 2) <= reach
        }
        assert sorted(map(tuple, np.sort(Graph.grid(np.zeros((3, 4)), neighbours).edges))) == sorted(near)


def test_scores_pins_and_margins_equal_brute_force():
    X, y = tiny_graphs(2)
    model, labellings = GraphSVM(C=1).fit(X, y), np.array(list(itertools.product(range(3), repeat=4)))
    allowed = [None, {1: 0}, [None, (0, 2), None, 1], None, {}]
    fits = [True, labellings[:, 1] == 0, (labellings[:, 1] != 1) & (labellings[:, 3] == 1), True, True]
    for x, fit, found, margins in zip(
        X, fits, model.decode(X, allowed), model.predict_margins(X, allowed), strict=True
    ):
        scores = np.where(fit, [weights_of(model) @ psi(x, z, "full") for z in labellings], -np.inf)
        assert found.score == found.bound == pytest.approx(scores.max())
        assert np.array_equal(found.labels, labellings[scores.argmax()])
        rivals = np.where(labellings != found.labels, scores[:, None], -np.inf).max(axis=0)
        assert margins == pytest.approx(scores.max() - rivals)


def test_tables_networkx_and_graphs_without_nodes():
    club = nx.karate_club_graph()
    for node in club:
        club.nodes[node].update(side=club.nodes[node]["club"][0] if node % 3 else "?", size=club.degree(node))
    club = nx.relabel_nodes(club, "member {}".format)
    graph, labels = Graph.from_networkx(club, ["side", "size"], "weight"), dict(club.nodes(data="club"))
    empty = Graph(pd.DataFrame({"side": [], "size": []}), [])
    model = GraphSVM(pairwise="potts", C=1).fit([empty, graph], [[], labels])
    pinned = model.predict([graph, empty], [{"member 0": "Mr. Hi", "member 33": "Officer"}, None])
    assert np.mean(pinned[0] == list(labels.values())) > 0.9 and len(pinned[1]) == 0 and model.slacks_[0] == 0
    reordered = Graph(pd.DataFrame(graph.nodes)[["size", "side"]], graph.edges, graph.edge_features)
    assert np.array_equal(model.predict(reordered), model.predict(graph)) and model.predict([]) == []


def test_a_warm_start_notices_changed_features():
    X, y = tiny_graphs(3)
    model = GraphSVM(pairwise="potts", warm_start=True, **TIGHT).fit(X, y)
    X = [Graph(x.nodes, x.edges, 5 * x.edge_features[::-1]) for x in X]
    qp.assert_brackets(model.fit(X, y), qp.optimum(all_outputs(X, y, "potts"), 1, nonnegative=[0, 1]))


NODES = np.eye(3)


@pytest.mark.parametrize(("labels", "kind"), [([3, 5, 3], "i"), ([True, False, True], "b"), (["a", "b", "a"], "U")])
def test_labels_come_back_in_their_own_type(labels, kind):
    found = GraphSVM(C=10).fit((NODES, [[0, 1]]), labels).predict((NODES, [[0, 1]]))
    assert found.tolist() == labels and found.dtype.kind == kind


@pytest.mark.parametrize(
    ("graph", "labels", "message"),
    [
        ((NODES, [[0, 1], [1, 3]]), "abc", "graph 1: edge 1 leads to node 3, which does not exist"),
        ((NODES, [[0, -1]]), "abc", "graph 1: edge 0 leads to node -1"),
        ((NODES, [[0, 1.5]]), "abc", "graph 1: edge 0 leads to node 1.5"),
        ((NODES, [[0, 1], [2, 2]]), "abc", "graph 1: edge 1 is a loop"),
        ((NODES, [[0, 1], [2]]), "abc", r"graph 1: edge 1 is \[2\]"),
        ((NODES, [[0, 1, 2], [1, 2, 0]]), "abc", "graph 1: .*Transpose"),
        ((NODES, [[0, 1], [1, 2]], [[1], [1, 2]]), "abc", "graph 1: edge 1 has 2 features, but edge 0 has 1"),
        ((NODES, [[0, 1], [1, 2]], [1]), "abc", "graph 1: it has 2 edges, but 1 rows"),
        ((NODES, [[0, 1]], [np.nan]), "abc", "graph 1: edge 0: feature 0 is NaN"),
        ((NODES, [[0, 1]], [-1]), "abc", "graph 1: edge 0 has a negative feature"),
        ((NODES, [[0, 1]]), "abc", "graph 1: its edges have no features, where the model's have 1"),
        ((NODES, []), "ab", "graph 1: it has 3 nodes, but 2 labels"),
        ((NODES, []), ["a", 0.5, "b"], "graph 1, node 1: Unknown label type"),
        ((NODES * [[1], [1], [np.nan]], []), "abc", "graph 1, node 2: feature 0 is NaN"),
        ((NODES[:, :2], []), "abc", "graph 1: its nodes have 2 features"),
        (NODES, "abc", "graph 1: it must be a Graph"),
    ],
)
def test_a_fault_names_the_graph_and_the_place(graph, labels, message):
    with pytest.raises(InputError, match=message):
        GraphSVM(pairwise="potts").fit([(NODES, [[0, 1]], [1]), graph], [list("abc"), list(labels)])


def test_bad_pins_and_graphs_beyond_the_limit_are_refused(monkeypatch):
    X, y = tiny_graphs(0)
    model = GraphSVM().fit(X, y)
    for allowed, message in [({4: 0}, "names the node 4"), ({1: 7}, "node 1: in allowed"), ({1: []}, "no label")]:
        with pytest.raises(InputError, match=message):
            model.predict(X[0], allowed)
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEARCH_BYTES", "500")
    with pytest.raises(LimitError, match="graph 0: the memory"):
        model.predict(X)
