"""Pieces, growing weights and the pruned search: each gives what the plain way gives."""

import numpy as np
import pytest
from scipy import sparse

from structmargin import SequenceSVM, Template, load
from structmargin.engine.dual.coupling import coupled
from structmargin.engine.dual.working_sets import FlatSets
from structmargin.engine.objective import Objective
from structmargin.engine.scoring import growing, paged, renumbered
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.space import Block, Space
from structmargin.engine.solvers.piecewise_learner import PiecewiseLearner
from structmargin.storage import container
from structmargin.tasks.sequence import piecewise_problem
from structmargin.tasks.sequence.model import SequenceModel
from structmargin.tasks.sequence.search import pruned
from structmargin.tasks.sequence.search.chain import Costs, Lattice, Sweep
from tests import qp
from tests.tasks.sequence.brute import K, enumerate_outputs, flat_weights

pytestmark = pytest.mark.filterwarnings("ignore:Training stopped")
EDGES = Template("U0:%x[0,0]\nU1:%x[-1,0]/%x[0,0]\nB:%x[0,0]")


def text(lengths, n_labels=5, seed=0):
    """Words that mostly, but not always, tell their label."""
    rng = np.random.default_rng(seed)
    y = [rng.integers(0, n_labels, length) for length in lengths]
    X = [np.where(rng.random(len(tags)) < 0.85, tags, rng.integers(0, 3 * n_labels, len(tags))) for tags in y]
    return [[f"w{word}" for word in words] for words in X], [tags.tolist() for tags in y]


def assert_agree(one, other):
    assert one.converged_ and other.converged_
    assert max(one.dual_, other.dual_) <= min(one.primal_, other.primal_) * (1 + 1e-9)


def assert_primal_is_true(model, X, y):
    """The slacks are found again on whole sequences, by the weights that the model holds."""
    fitted = SequenceModel.with_defaults(**model.get_params(deep=False)).fit(X, y)
    slacks = fitted.slacks(X, y, Objective(model.C))
    assert fitted.results["slacks"] == pytest.approx(slacks, abs=1e-8)
    assert fitted.results["primal"] == pytest.approx(fitted.weights.squared_norm() / 2 + model.C * slacks.sum())
    assert fitted.results["primal"] == model.primal_


@pytest.mark.parametrize("seed", range(6))
def test_pieces_bracket_the_optimum_of_whole_sequences(monkeypatch, seed):
    monkeypatch.setattr(piecewise_problem, "_LONG", 4)
    monkeypatch.setattr(piecewise_problem, "_SPACING", 2)
    rng = np.random.default_rng(seed)
    y = [[0, 1, 2], [], *(rng.integers(0, K, length).tolist() for length in (6, 1, 4, 5))]
    X = [rng.normal(size=(len(tags), K)) + seed * np.eye(K)[tags] for tags in y]
    loss = rng.random((K, K)) * (1 - np.eye(K)) if seed % 2 else "hamming"
    weights, C = rng.random(len(y)) + 0.5, [0.05, 1, 20][seed % 3]
    model = SequenceSVM(C=C, loss=loss, tol=1e-5, max_iter=5000).fit(X, y, weights)
    outputs = enumerate_outputs(X, y, loss)
    qp.assert_brackets(model, qp.optimum(outputs, C, sample_weight=weights))
    assert model.primal_ == pytest.approx(qp.primal(flat_weights(model), outputs, C, sample_weight=weights))


@pytest.mark.parametrize("features", [None, EDGES])
def test_one_long_sequence_takes_few_passes_on_any_number_of_threads(features):
    X, y = text([3000, 7])
    model = SequenceSVM(features=features, max_iter=60, n_jobs=2).fit(X, y)
    assert model.converged_
    assert_primal_is_true(model.set_params(n_jobs=1), X, y)


def test_a_cut_may_lie_inside_a_chunk():
    tags = ["O", "B-X", "I-X", "I-X", "E-X", "S-Y", "O"] * 40
    X = [[f"{tag}{at % 3}" for at, tag in enumerate(tags)]]
    model = SequenceSVM().fit(X, [tags])
    assert model.converged_ and model.predict(X) == [tags]
    assert_primal_is_true(model, X, [tags])


@pytest.mark.parametrize("n_sets", [2, 5, 300])
def test_coupling_keeps_the_dual_and_its_bound(n_sets):
    rng = np.random.default_rng(n_sets)
    counts, groups = rng.integers(0, 7, n_sets + 3), np.r_[0, 0, 0, np.ones(n_sets, int)]
    owners = np.repeat(np.arange(len(counts)), counts)
    cells = np.column_stack(
        [np.tile([0, -1], len(counts)), np.zeros(2 * len(counts), int), np.arange(2 * len(counts)) % 6]
    )
    entry_cells, n = (2 * owners[:, None] + [0, 1]).ravel(), len(owners)
    sets = FlatSets(
        counts, 2 + 0 * counts, cells, rng.random(n), 2 * np.arange(n + 1), entry_cells, rng.normal(size=2 * n)
    )
    beta = rng.integers(0, 3, n) / 3
    beta /= np.maximum(np.bincount(owners, beta), 1)[owners]

    def totals(sets, beta, groups):
        group, sums = np.repeat(groups, sets.counts), np.zeros((2, 7))
        lengths = np.diff(sets.entry_bounds)
        places = np.repeat(group, lengths), sets.cells[sets.entry_cells, 2]
        np.add.at(sums, places, np.repeat(beta, lengths) * sets.coefficients)
        np.add.at(sums[:, 6], group, beta * sets.offsets)
        return sums

    state = coupled(sets, beta, groups, np.ones(len(groups)))
    joined = FlatSets.of(state)
    assert totals(joined, state["beta"], [0, 1]) == pytest.approx(totals(sets, beta, groups))
    assert np.bincount(np.repeat([0, 1], joined.counts), state["beta"]).max() <= 1 + 1e-15


@pytest.mark.parametrize("then", [{}, {"epsilon": 5.0}])
def test_a_checkpoint_holds_the_cuts(tmp_path, then):
    X, y = text([400, 5, 250])
    first = SequenceSVM(max_iter=7, tol=0, checkpoint=tmp_path / "run").fit(X, y)
    resumed = SequenceSVM(checkpoint=tmp_path / "run", **then).fit(X, y)
    assert resumed.history_[len(first.history_)]["dual"] >= 0.999 * first.dual_
    assert_agree(resumed, SequenceSVM().fit(X, y))


def test_a_checkpoint_of_whole_sequences_resumes(monkeypatch, tmp_path):
    X, y = text([220, 5])
    with monkeypatch.context() as patch:
        patch.setattr(piecewise_problem, "_LONG", 10**6)
        first = SequenceSVM(max_iter=9, checkpoint=tmp_path / "run").fit(X, y)
    with container.reading(tmp_path / "run", "checkpoint") as state:
        assert "cuts" not in state["sets"]
    resumed = SequenceSVM(checkpoint=tmp_path / "run").fit(X, y)
    assert resumed.history_[len(first.history_)]["dual"] >= 0.99 * first.dual_
    assert_agree(resumed, SequenceSVM().fit(X, y))


def test_a_warm_start_keeps_the_cuts_that_are_still_true():
    X, y = text([400, 300, 250])
    model = SequenceSVM(warm_start=True).fit(X[:2], y[:2])
    assert model.fit(X[:2], y[:2]).n_iter_ == 1
    assert_agree(model.fit(X, y), SequenceSVM().fit(X, y))
    assert_agree(model.fit(X[1:], y[1:]), SequenceSVM().fit(X[1:], y[1:]))


def test_an_interrupted_join_leaves_a_feasible_checkpoint(monkeypatch, tmp_path):
    X, y = text([400])

    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("structmargin.engine.dual.state.Dual.put", interrupt)
        SequenceSVM(checkpoint=tmp_path / "run").fit(X, y)
    assert_agree(SequenceSVM(checkpoint=tmp_path / "run").fit(X, y), SequenceSVM().fit(X, y))


def mixed_rows(X):
    """Sparse rows with values."""
    return [sparse.csr_array(np.eye(60)[[int(word[1:]) for word in words]] * 0.7) for words in X]


@pytest.mark.parametrize(
    ("convert", "params"),
    [
        (list, {}),
        (list, {"features": EDGES}),
        (list, {"C": 100.0, "tol": 1e-4, "rescaling": "slack"}),  # This needs exact solves.
        (list, {"solver": "cutting_plane"}),
        (mixed_rows, {"fit_intercept": False}),
        (lambda X: [[{word: 1.0, "size": len(word) / 2} for word in words] for words in X], {}),
    ],
)
@pytest.mark.parametrize("layout", [paged, renumbered])
def test_growing_weights_reach_the_same_optimum(monkeypatch, tmp_path, convert, params, layout):
    X, y = text([6] * 12, n_labels=20)
    X = convert(X)
    plain = SequenceSVM(**params).fit(X, y)
    monkeypatch.setattr(layout, "FEWEST_WEIGHTS", 1)
    monkeypatch.setattr(paged, "_HUGE", 1)
    monkeypatch.setattr(growing, "_WEIGHTS_AT_ONCE", 500)
    model = SequenceSVM(n_jobs=2, **params).fit(X, y)
    model.save(tmp_path / "model")
    assert_agree(model, plain)
    assert model.primal_ == SequenceSVM(n_jobs=1, **params).fit(X, y).primal_
    assert np.array_equal(load(tmp_path / "model").coef_, model.coef_)
    fitted = SequenceModel.with_defaults(**params).fit(X, y)
    has_one_block = params.get("features") is not EDGES
    assert isinstance(fitted.weights.unary[0], growing._DeferredScorer) == (layout is paged or has_one_block)
    assert fitted._certify(X, y, None)[0] == pytest.approx(model.primal_)


def test_renumbered_features_keep_their_curvatures_and_checkpoints(monkeypatch, tmp_path):
    X, y = text([6] * 30, n_labels=5)
    plain = SequenceModel.with_defaults(tol=1e-6).fit(X, y)
    SequenceSVM(max_iter=2, checkpoint=tmp_path / "run").fit(X, y)
    monkeypatch.setattr(renumbered, "FEWEST_WEIGHTS", 1)
    model = SequenceModel.with_defaults(tol=1e-6, checkpoint=tmp_path / "run").fit(X, y)
    assert isinstance(model.weights.unary[0], growing._DeferredScorer)
    assert np.allclose(model.weights.unary[0].matrix, plain.weights.unary[0].matrix, atol=5e-3)
    ours, theirs = (each.results["curvatures"]["blocks"][0] for each in (model, plain))
    assert ours["width"] == theirs["width"]
    assert ours["features"][ours["values"].argmax()] == theirs["features"][theirs["values"].argmax()]


@pytest.mark.parametrize("intercept", [False, True])
def test_rare_features_get_weights_only_when_their_rows_are_admitted(intercept):
    rows = SparseRows(np.arange(0, 13, 2), [0, 1, 0, 2, 0, 2, 0, 3, 0, 4, 0, 5], np.zeros(0), 7)
    space = renumbered.RenumberedSpace(Space([Block(rows, 2, intercept=intercept)], n_plain=1))
    assert space.size == 1 + 2 * 2
    with space.in_use():
        space.admit(np.array([[0, 4, 1], [-1, 0, 0], [0, 1, 0], [0, 4, 0]]))
        assert space.size == 1 + 2 * 4
        assert space.blocks[0].rows.indices.tolist() == [1, 0, 1, 3, 1, 3, 1, 0, 1, 2, 1, 0]
        assert intercept or rows.indices.tolist()[:2] == [0, 1]  # These may be the user's own.
    assert rows.indices.tolist() == [0, 1, 0, 2, 0, 2, 0, 3, 0, 4, 0, 5]
    assert space.given_order(space.own_order(np.arange(1.0, 9))).tolist() == [1, 2, 0, 4, 0, 6, 0, 0]


def test_many_labels_use_all_three_and_resume(monkeypatch, tmp_path):
    X, y = text([12] * 14, n_labels=60)
    with monkeypatch.context() as patch:
        patch.setattr(piecewise_problem, "MANY_LABELS", 10**6)
        plain = SequenceSVM(tol=0.05).fit(X, y)
    monkeypatch.setattr(paged, "FEWEST_WEIGHTS", 1)
    spaces, search = [], PiecewiseLearner.search
    monkeypatch.setattr(PiecewiseLearner, "search", lambda *a, **k: spaces.append(a[0].space) or search(*a, **k))
    SequenceSVM(max_iter=6, checkpoint=tmp_path / "run").fit(X, y)
    assert_agree(SequenceSVM(checkpoint=tmp_path / "run").fit(X, y), plain)
    assert isinstance(spaces[-1], paged.PagedSpace)


@pytest.mark.parametrize("seed", range(8))
def test_the_pruned_pass_fills_the_same_tables(monkeypatch, seed):
    """Seeds vary ties, forbidden transitions, labels that few may precede, and forbidden labels."""
    rng, k = np.random.default_rng(seed), 48 + 3 * seed
    starts, truth = np.array([0, 0, 1, 40, 120]), rng.integers(0, k, 120).astype(np.int32)
    unary, links = rng.normal(size=(120, k)) * 3, rng.normal(size=k * k + 2 * k)
    if seed % 3 == 0:
        unary, links = unary.round(), links.round()
    if seed % 2:
        pairs = links[: k * k].reshape(k, k)
        pairs[rng.random((k, k)) < np.where(np.arange(k) % 2, 0.96, 0.01)] = -np.inf
        unary[rng.random(unary.shape) < 0.2] = -np.inf
    lattice, sweeps = Lattice.build(starts, unary, links), []
    for many in (pruned.MANY_LABELS, 10**6):
        monkeypatch.setattr(pruned, "MANY_LABELS", many)
        assert pruned.pays(lattice.pairs, 120) == (many == 48)
        sweeps.append(sweep := Sweep(lattice))
        sweep.decode_against(truth, Costs(1 - np.eye(k), truth), np.full(4, 0.5), np.arange(4), False)
    assert np.array_equal(sweeps[0].paths, sweeps[1].paths)
    assert sweeps[0].forward[:, :k] == pytest.approx(sweeps[1].forward[:, :k])
