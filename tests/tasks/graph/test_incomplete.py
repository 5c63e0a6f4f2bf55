"""Unknown and partly known labels of nodes: the rounds against an independent QP and brute force, and the files."""

import json
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from structmargin import Graph, GraphSVM, load
from structmargin.base.partial_labels import Observed, agrees
from structmargin.base.trainer import LocalTrainer
from structmargin.tasks.graph import model as graph_model
from structmargin.tasks.graph.propagation import guess_labels
from tests import qp
from tests.cli.commands import run
from tests.tasks.graph.brute import psi, weights_of
from tests.tasks.graph.test_commands import community, write
from tests.tasks.graph.test_estimator import no_elimination, tiny_graphs  # noqa: F401

pytestmark = pytest.mark.usefixtures("in_empty_folder")

COSTS = np.array([[0, 0.3, 2.5], [1.7, 0, 0.4], [0.9, 1.2, 0]])
OBSERVED = [[0, None, 2, None], [None, 1, {0, 2}, None], [2, None, 0, None], [{1, 2}, None, None, 0], [1, 0, None, 2]]
# The nodes of components of which nothing is known. They have no slack, where each component has its own.
UNINFORMED = [[], [3], [1, 3], [], [2]]
LABELLINGS = np.array(list(product(range(3), repeat=4)))


def allowed(label):
    return range(3) if label is None else list(label) if isinstance(label, set) else [label]


def outputs(x, observed, truth, pairwise, fixed=()):
    costs, own = np.array([COSTS[allowed(label)].min(axis=0) for label in observed]), psi(x, np.array(truth), pairwise)
    rivals = [z for z in LABELLINGS if all(z[node] == truth[node] for node in fixed)]
    return [(costs[range(4), z].sum(), own - psi(x, z, pairwise)) for z in rivals]


def assert_rounds_are_true(monkeypatch, pairwise_kind, rescaling="margin", penalty="linear"):
    X, solves, solve = tiny_graphs(0)[0], [], LocalTrainer._solve

    def recording(trainer, settings):
        solution, problem = solve(trainer, settings), trainer._problem
        if trainer.stage:
            truths = problem.truth[np.argsort(problem.components.nodes)].reshape(5, 4)
            solves.append((truths, solution.weights, dict(solution.results)))
        return solution

    monkeypatch.setattr(LocalTrainer, "_solve", recording)
    settings, latent = {"C": 0.7, "rescaling": rescaling, "penalty": penalty}, []
    model = GraphSVM(pairwise=pairwise_kind, loss=COSTS, tol=1e-4, max_rounds=30, **settings).fit(X, OBSERVED)
    fixed = UNINFORMED if (rescaling, penalty) == ("margin", "linear") else [()] * 5
    completions = [
        [outputs(x, observed, truth, pairwise_kind) for truth in product(*map(allowed, observed))]
        for x, observed in zip(X, OBSERVED, strict=True)
    ]
    for truths, weights, results in solves:
        assert all(map(agrees, (frozenset(allowed(label)) for own in OBSERVED for label in own), truths.flat))
        posed = list(map(outputs, X, OBSERVED, truths, [pairwise_kind] * 5, fixed))
        best = qp.optimum(posed, **settings, nonnegative=[0, 1] if pairwise_kind == "potts" else [])
        assert results["dual"] - 1e-6 <= best <= results["primal"] + 1e-6
        model._model.finish(weights)
        w = weights_of(model)
        assert results["primal"] == pytest.approx(qp.primal(w, posed, **settings), rel=1e-4)
        least = [each[qp.slacks(w, each, rescaling, penalty).argmin()] for each in completions]
        latent.append(pytest.approx(qp.primal(w, least, **settings), rel=1e-4 if "message" in str(results) else 1e-7))
    assert model.settled_ and model.gap_ <= 1e-4 and model.n_rounds_ == len(model.objectives_)
    assert all(value in latent for value in model.objectives_) and model.objectives_[-1] == latent[-1]
    assert all(after <= before * (1 + 2e-4) for before, after in pairwise(model.objectives_))
    return model


@pytest.mark.parametrize(
    ("kind", "form"), list(zip(["full", "potts", "symmetric", "full"], qp.FORMULATIONS, strict=True))
)
def test_each_round_brackets_its_qp_and_reports_the_latent_objective(monkeypatch, kind, form):
    assert_rounds_are_true(monkeypatch, kind, *form)


@pytest.mark.usefixtures("no_elimination")
def test_the_same_by_message_passing_with_summed_constraints(monkeypatch):
    monkeypatch.setattr(graph_model, "_MANY_ROWS", 1)
    assert list(assert_rounds_are_true(monkeypatch, "potts").searches_) == ["message passing"]


def latent_objective(model, X, observed, w=None):
    w = weights_of(model) if w is None else w
    completions = [
        [outputs(x, y, z, "full") for z in product(*map(allowed, y))] for x, y in zip(X, observed, strict=True)
    ]
    return qp.primal(w, [each[qp.slacks(w, each).argmin()] for each in completions], model.C)


def test_a_kernel_reports_the_latent_objective():
    X = tiny_graphs(0)[0]
    model = GraphSVM(kernel="poly", degree=1, gamma=1.0, loss=COSTS, C=0.7).fit(X, OBSERVED)
    nodes = np.column_stack([[X[graph].nodes[node] for graph, node in model.support_], np.ones(len(model.support_))])
    w = np.r_[model.edge_coef_.transpose(2, 0, 1).ravel(), (model.dual_coef_ @ nodes).T.ravel()]
    assert model.objectives_[-1] == pytest.approx(latent_objective(model, X, OBSERVED, w)) and model.settled_


def test_labels_are_guessed_only_where_neighbours_agree():
    ends, known = np.array(list(pairwise(range(120)))), np.arange(120) % 3 == 0
    for labels, is_guessed in ((np.arange(120) // 30 % 2, True), (np.arange(120) % 2, False)):
        guesses, leads = guess_labels(
            ends, Observed(np.where(known, labels, 2), np.array([[1, 0], [0, 1], [1, 1]]) > 0)
        )
        assert leads.any() == is_guessed and np.array_equal(guesses[known], labels[known])
        assert not is_guessed or np.mean(guesses == labels) > 0.95


def network():
    """The graph, all its labels, and the same with three in four unknown."""
    sizes, pairs, labels = community()
    return Graph({"size": sizes}, pairs), labels, np.where(np.arange(60) % 8 < 2, labels, None)


def test_every_spelling_of_an_unknown_label_in_python():
    graph, labels, partly = network()
    model = GraphSVM().fit(graph, partly)
    assert np.mean(model.predict(graph, partly) == labels) > 0.9 and model.classes_.tolist() == ["blue", "red"]
    assert model.score(graph, partly) == np.mean((model.predict(graph) == labels)[np.not_equal(partly, None)])
    numbers, is_open = (labels == "red").astype(int), np.equal(partly, None)
    for y in [
        pd.Series(partly, dtype="string"),
        {node: label for node, label in enumerate(partly) if label},
        np.where(is_open, np.nan, numbers),
        np.ma.array(numbers, mask=is_open),
        np.where(is_open, -100, numbers),
    ]:
        other = GraphSVM().fit(graph, y)
        assert other.objectives_ == model.objectives_ and other.score(graph, y) == model.score(graph, partly)
        assert np.array_equal(other.predict(graph, y) == other.classes_[1], model.predict(graph, partly) == "red")
    whole = GraphSVM().fit(graph, labels)
    assert (whole.n_rounds_, whole.objectives_) == (1, [whole.primal_]) and "round" not in whole.history_[0]


def test_a_checkpoint_resumes_in_the_last_round():
    X = tiny_graphs(0)[0]
    first = GraphSVM(C=0.7, checkpoint="state").fit(X, OBSERVED)
    again = GraphSVM(C=0.7, checkpoint="state").fit(X, OBSERVED)
    assert again.history_[: len(first.history_)] == first.history_ and again.settled_
    # The last round is solved a little further, which may change a completion and so add a round.
    assert again.objectives_[: first.n_rounds_] == pytest.approx(first.objectives_, rel=0.01)


def table(name, cells, header="node,size,label"):
    rows = (f"n{k},{size},{cell}" for k, (size, cell) in enumerate(zip(community()[0], cells, strict=True)))
    Path(name).write_text("\n".join([header, *rows]) + "\n")
    Path("e.csv").write_text("source,target\n" + "".join(f"n{a},n{b}\n" for a, b in community()[1]))
    return name, "--edges", "e.csv"


def train(*arguments):
    return run("train", "graph", *arguments, "-q", "-o", "model", "--force", "--json")


def test_two_commands_fill_the_blanks_of_a_table():
    _, labels, partly = network()
    partly[0] = "blue"  # against all evidence
    data = table("n.csv", [label or "" for label in partly])
    assert "unknown or a choice for 44 of 60 nodes" in train(*data).err and load("model").settled_
    filled = run("predict", "model", *data)
    found = np.array([line.split("\t")[1] for line in filled.out.splitlines()])
    assert all(map(agrees, partly, found)) and np.mean(found == labels) > 0.85 and "--no-pin" in filled.err
    unpinned = run("predict", "model", *data, "--no-pin").out
    assert unpinned.startswith("n0\tred") and run("predict", "model", *table("all.csv", labels[::-1])).out == unpinned
    scores = run("evaluate", "model", *data, "--json").json
    guesses = np.array([line.split("\t")[1] for line in unpinned.splitlines()])
    assert scores["n_nodes"] == 16 and scores["accuracy"] == np.sum(guesses == partly) / 16
    assert run("report", "model", *data, "-o", "page.html").status == 0
    assert "of 16 nodes wrong" in Path("page.html").read_text()
    tuned = run("tune", "graph", *data, "--grid", "0.1", "--held-out", "0.25", "-o", "tuned", "--json").json
    assert tuned["score"] in (0.75, 1)  # of the four labelled nodes that are held out


def test_every_file_gives_the_model_that_python_does():
    graph, _, partly = network()
    partly[2] = {"red", "blue"}
    wanted, sizes = GraphSVM().fit(graph, partly).primal_, graph.nodes["size"].tolist()

    def cells(unknown, choice):
        return [choice if isinstance(label, set) else label or unknown for label in partly]

    whole = {"nodes": sizes, "edges": graph.edges}
    listed = enumerate(zip(sizes, cells(None, ["red", "blue"]), strict=True))
    nodes = [{"id": f"n{k}", "size": size} | ({"label": cell} if cell else {}) for k, (size, cell) in listed]
    for data in [
        [*table("a.csv", cells("?", "red|blue"), "node,size,side"), "--unknown", "?", "--either", "|"],
        table("b.csv", cells("null", " ")),
        [write(Path("c.jsonl"), *nodes), "--edges", "e.csv"],
        [write(Path("d.jsonl"), whole | {"labels": cells(None, ["red", "blue"])})],
        [write(Path("e.jsonl"), whole | {"labels": cells(-100, "")})],
        [write(Path("f.jsonl"), whole | {"labels": cells("NA", "red/blue")}), "--unknown", "NA", "--either", "/"],
    ]:
        assert train(*data).json["primal"] == pytest.approx(wanted), data
    filled = json.loads(run("predict", "model", "f.jsonl").out)["prediction"]
    assert all(agrees(label, guess) for label, guess in zip(partly[3:], filled[3:], strict=True))
    assert run("evaluate", "model", "f.jsonl", "--json").json["n_nodes"] == 17


def test_a_last_column_of_remarks_is_not_taken_for_labels_with_holes():
    cells = [f"{label},{'moved away' * (k % 9 == 0)}" for k, label in enumerate(community()[2])]
    assert "'note' has empty cells" in train(*table("n.csv", cells, "node,size,side,note")).err
