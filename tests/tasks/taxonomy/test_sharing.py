"""`node_weights="auto"`: what it chooses, and that the choice survives every way of training and storing."""

import pickle
from itertools import combinations

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone

from benchmarks.datasets.taxonomy import clinc150
from structmargin import InputError, MulticlassSVM, TaxonomySVM, load
from structmargin.metrics import tree_loss
from structmargin.tasks.taxonomy import sharing
from structmargin.tasks.taxonomy.moments import linear_moments
from structmargin.tasks.taxonomy.naming import Hierarchy

CLASSES = [f"{branch}/{k}" for branch, size in (("bag", 8), ("kin", 3), ("near", 3)) for k in range(size)]


def catalogue(per_class, seed=0):
    """Short rows with a common direction. The classes in `bag` are unrelated, and those of another branch are not."""
    rng, topics = np.random.default_rng(seed), np.random.default_rng(0).normal(size=(len(CLASSES) + 2, 200))
    topics[8:11] += topics[-1]
    topics[11:14] += topics[-2]
    codes = np.arange(per_class * len(CLASSES)) % len(CLASSES)
    return (topics[codes] + rng.normal(size=(len(codes), 200)) + 0.5) / 25, np.array(CLASSES)[codes]


def chosen(model):
    return model.node_weights_.tolist(), model.intercept_scaling_


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
@pytest.mark.parametrize("per_class", [1, 2, 10])
def test_a_mixed_bag_shares_less_than_related_classes(per_class, kernel):
    model = TaxonomySVM(kernel=kernel).fit(*catalogue(per_class))
    weights = dict(zip(model.nodes_, model.node_weights_, strict=True))
    assert 0 < 1.2 * weights["bag"] < min(weights["kin"], weights["near"])


def test_the_ratios_equal_means_over_pairs_of_classes():
    X, y = catalogue(3)
    weights, hierarchy = np.random.default_rng(1).random(len(y)), Hierarchy.build(None, CLASSES, "/")
    moments = linear_moments(X, hierarchy.encode(y.tolist()), weights, len(hierarchy.taxonomy))
    means = np.array([np.average(X[y == label], 0, weights[y == label]) for label in CLASSES])
    means -= means.mean(axis=0)
    branches, products = [label.split("/")[0] for label in CLASSES], {}
    for a, b in combinations(range(len(CLASSES)), 2):
        products.setdefault(branches[a] if branches[a] == branches[b] else None, []).append(means[a] @ means[b])
    similarity = {branch: np.mean(values) for branch, values in products.items()}
    own = np.mean([mean @ mean - similarity[branch] for mean, branch in zip(means, branches, strict=True)])
    expected = [(similarity[branch] - similarity[None]) / own for branch in ("bag", "kin", "near")]
    assert sharing._shared_ratios(moments, hierarchy.taxonomy)[1:4] == pytest.approx(expected)


def test_the_choice_is_the_same_for_the_same_data_in_another_form():
    X, y = catalogue(3)
    X[X < 0.06] = 0
    counts = np.arange(len(y)) % 4
    weighted = TaxonomySVM(tol=1e-4).fit(X, y, counts)
    rows, labels = np.repeat(X, counts, axis=0)[::-1], np.repeat(y, counts)[::-1]
    for other in (clone(weighted).fit(rows, labels), clone(weighted).fit(sparse.csr_array(rows), labels)):
        assert chosen(other) == chosen(weighted) and np.array_equal(other.centre_, weighted.centre_)
        assert other.primal_ == pytest.approx(weighted.primal_, rel=2e-4)
    gram = TaxonomySVM(kernel="precomputed").fit(rows @ rows.T, labels)
    assert chosen(gram)[0] == chosen(weighted)[0]


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_files_and_pickles_keep_the_choice(kernel, tmp_path):
    X, y = catalogue(2)
    model = TaxonomySVM(kernel=kernel).fit(X, y)
    model.save(tmp_path / "model")
    assert model.intercept_scaling_ < 1
    for other in (load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert chosen(other) == chosen(model) and np.array_equal(other.node_intercept_, model.node_intercept_)
        assert np.array_equal(other.decision_function(X), model.decision_function(X))


@pytest.mark.parametrize("rescaling", ["margin", "slack"])
def test_a_warm_start_keeps_its_constraints_when_more_data_changes_the_weights(rescaling):
    X, y = catalogue(6)
    model = TaxonomySVM(warm_start=True, tol=1e-4, rescaling=rescaling).fit(X[:-14], y[:-14])
    before, cold = chosen(model), clone(model).fit(X, y)
    model.fit(X, y)
    assert before[0] != chosen(model)[0] and chosen(model) == chosen(cold)
    assert model.primal_ == pytest.approx(cold.primal_, rel=2e-4) and model.dual_ <= cold.primal_
    assert model.history_[0]["dual"] > cold.history_[0]["dual"]
    assert model.fit(X, y[::-1]).primal_ == pytest.approx(clone(model).fit(X, y[::-1]).primal_, rel=2e-4)


def test_a_checkpoint_resumes(tmp_path):
    X, y = catalogue(3)
    first = TaxonomySVM(tol=0.3, checkpoint=tmp_path / "state").fit(X, y)
    resumed = clone(first).set_params(tol=1e-4).fit(X, y)
    assert resumed.history_[: first.n_iter_] == first.history_
    assert resumed.primal_ == pytest.approx(TaxonomySVM(tol=1e-4).fit(X, y).primal_, rel=2e-4)


@pytest.mark.slow
def test_a_cluster_makes_the_same_choice():
    dask = pytest.importorskip("distributed")
    from structmargin.distributed import fit

    X, y = catalogue(3)
    rows, weights = sparse.csr_array(np.where(X < 0.06, 0, X)), 1 + np.arange(len(y)) % 3
    shards = [(rows[part], y[part], weights[part]) for part in np.array_split(np.argsort(y), 3)]
    with dask.Client(processes=False, n_workers=1, threads_per_worker=1, dashboard_address=None) as client:
        model = fit(TaxonomySVM(), shards, client)
    local = TaxonomySVM().fit(rows, y, weights)
    assert chosen(model) == chosen(local) and np.array_equal(model.centre_, local.centre_)
    assert model.dual_ <= local.primal_ and local.dual_ <= model.primal_


def test_there_is_nothing_to_choose_without_shared_nodes():
    X, y = catalogue(2)
    flat = MulticlassSVM(tol=1e-4).fit(X, y).primal_
    for params in ({"separator": ">"}, {"share_weights": False, "loss": "zero_one"}):
        assert TaxonomySVM(tol=1e-4, **params).fit(X, y).primal_ == pytest.approx(flat, rel=2e-4)


def test_without_an_intercept_the_rows_are_not_centred():
    model = TaxonomySVM(fit_intercept=False).fit(*catalogue(2))
    assert not model.centre_.any() and not model.intercept_.any() and len(set(model.node_weights_)) > 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, 3.0])
def test_rows_that_are_all_alike_predict_the_commonest_class(value):
    model = TaxonomySVM(loss="zero_one").fit(np.full((6, 2), value), ["a/x", "a/y", "b/z", "b/z", "b/z", "b/z"])
    assert model.predict([[value, value]]).tolist() == ["b/z"]


def test_another_word_is_refused():
    with pytest.raises(InputError, match="node_weights must be 'auto' or None"):
        TaxonomySVM(node_weights="best").fit(*catalogue(1))


def test_a_lopsided_tree_does_not_lose_to_a_flat_model(data):
    splits = clinc150(data, 4, 0, "pairs, all queries", "lopsided")
    flat, plain, default = (
        tree_loss(splits.dev[1], model.fit(*splits.train).predict(splits.dev[0]))
        for model in (MulticlassSVM(), TaxonomySVM(node_weights=None), TaxonomySVM())
    )
    assert default < 1.03 * flat < plain


@pytest.mark.parametrize(("per_class", "centred"), [(10, [0, 1]), (50, [0])])
def test_with_many_examples_only_frequent_features_are_centred(per_class, centred):
    y = np.repeat(["a/1", "a/2", "b/1", "b/2"], per_class)
    X = np.column_stack([np.arange(len(y)) % step == 0 for step in (1, 10)]).astype(float)
    assert np.flatnonzero(TaxonomySVM().fit(sparse.csr_array(X), y).centre_).tolist() == centred
