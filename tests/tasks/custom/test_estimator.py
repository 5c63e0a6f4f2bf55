"""StructuralSVM as an estimator: arbitrary objects, errors, processes, files and shards."""

import os
import pickle
import threading
from collections import Counter, defaultdict, namedtuple
from dataclasses import dataclass
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning, NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from structmargin import InputError, InputWarning, ModelFileError, StructuralSVM, load
from structmargin.engine.objective import Objective
from structmargin.tasks.custom.model import StructuralModel
from tests import qp
from tests.stored import structural as stored
from tests.tasks.custom.own_structures import (
    SUBSETS,
    AwkwardError,
    Decoded,
    Failing,
    Listed,
    Plain,
    Served,
    Squared,
    delta,
    problem,
    psi,
    variant,
)

pytestmark = pytest.mark.filterwarnings("error")
X, Y = problem(0, n=20)


class Opaque:
    def __init__(self, value):
        self.value = value

    def refuse(self, *_):
        raise AssertionError("an input or output was hashed, compared or looked into")

    __hash__ = __eq__ = __ne__ = __lt__ = __gt__ = __bool__ = __len__ = __iter__ = refuse


def opaque(structure):
    """The same structure on inputs and outputs that allow nothing."""

    def wrapped(name, method):
        def call(*arguments):
            result = method(*(given.value if isinstance(given, Opaque) else given for given in arguments))
            if name == "outputs":
                return map(Opaque, result)
            return Opaque(result) if "argmax" in name or name == "most_violated" else result

        return call

    names = "joint_feature joint_kernel loss argmax loss_augmented_argmax most_violated outputs".split()  # noqa: SIM905
    return SimpleNamespace(**{n: wrapped(n, getattr(structure, n)) for n in names if getattr(structure, n, None)})


@pytest.mark.parametrize("solver", qp.SOLVERS)
@pytest.mark.parametrize("kind", [Decoded, Listed, Served, Squared])
def test_outputs_are_never_hashed_or_compared(kind, solver):
    settings, weights = {"C": 0.1, "solver": solver, "warm_start": True}, [1, 0, 1, 2, 1]
    inputs, outputs = list(map(Opaque, X[:5])), list(map(Opaque, Y[:5]))
    model = StructuralSVM(opaque(kind()), **settings).fit(inputs, outputs, weights)
    plain = StructuralSVM(kind(), **settings).fit(X[:5], Y[:5], weights)
    assert model.primal_ == pytest.approx(plain.primal_, 0.02)
    assert model.score(inputs, outputs) == plain.score(X[:5], Y[:5])


def test_score_is_minus_the_mean_loss():
    model, weights = StructuralSVM(Decoded()).fit(X, Y), np.arange(20)
    losses = list(map(delta, Y, model.predict(X)))
    assert model.score(X, Y, weights) == pytest.approx(-np.average(losses, weights=weights))
    assert model.score(X, Y) < 0 and model.predict([]) == []
    with pytest.raises(InputError, match="no examples"):
        model.score([], [])


@pytest.mark.parametrize("container", [list, iter, pd.DataFrame, sparse.csr_array, sparse.coo_matrix])
def test_any_collection_of_inputs(container):
    def row(x):
        return x.toarray().ravel() if sparse.issparse(x) else np.asarray(x)

    structure = variant(Listed, joint_feature=lambda self, x, y: psi(row(x), y))
    model, expected = StructuralSVM(structure).fit(container(X), pd.Series(Y)), StructuralSVM(Listed()).fit(X, Y)
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    assert model.predict(container(X)) == expected.predict(X)


def test_prepare_gets_the_data_as_given_and_runs_once_on_a_copy():
    structure = variant(Listed, prepare=lambda self, X, y: self.seen.append(X.shape))
    structure.seen = []
    model = StructuralSVM(structure).fit(X, Y).fit(X, Y, [0] + [1] * 19)
    assert structure.seen == [] and model.structure_.seen == [(19, 2)]


@pytest.mark.parametrize("solver", qp.SOLVERS)
def test_a_bad_oracle_draws_a_warning_and_no_gap(solver):
    def tiring(self, x, y_true, w):
        self.calls += 1
        return Decoded.loss_augmented_argmax(self, x, y_true, w) if self.calls < 30 else y_true

    with pytest.warns(
        ConvergenceWarning, match=r"sample \d+ returned an output that is less violated.*check_structure"
    ):
        model = StructuralSVM(variant(Decoded, calls=0, loss_augmented_argmax=tiring), solver=solver).fit(X, Y)
    assert np.isnan([model.primal_, model.gap_]).all()
    StructuralSVM(variant(Decoded, calls=0, loss_augmented_argmax=tiring, exact=False), solver=solver).fit(X, Y)


def test_a_model_that_learned_nothing_says_so():
    with pytest.warns(InputWarning, match="Every weight is 0"):
        StructuralSVM(variant(Decoded, loss_augmented_argmax=lambda self, x, y_true, w: y_true)).fit(X, Y)


def on_sample_3(value, otherwise=psi):
    return lambda self, x, y: value if x[0] == X[3, 0] else otherwise(x, y)


def holding(structure, **attributes):
    vars(structure).update(attributes)
    return structure


OUTSIDE = sparse.csr_array(([1.0], [8], [0, 1]), shape=(1, 8))


@pytest.mark.parametrize(
    ("structure", "message"),
    [
        (Decoded, r"pass Decoded\(\), not the class"),
        (None, r"needs the method loss"),
        (variant(Decoded, joint_feature=None), "needs joint_feature"),
        (variant(Squared, outputs=None), "both joint_kernel.* and outputs"),
        (Plain(), r"needs argmax\(x, w\) or outputs"),
        (variant(Served, most_violated=None), r"needs loss_augmented_argmax\(x, y_true, w\)"),
        (holding(Decoded(), lock=threading.Lock()), "cannot be copied"),
        (variant(Decoded, exact="no"), "exact must be True or False"),
        (variant(Decoded, nonnegative=[8]), r"indices below 8, not \[8\]"),
        (variant(Decoded, nonnegative=[0.5]), "indices below 8"),
        (variant(Squared, nonnegative=np.array([0, 1])), "need joint_feature"),
        (variant(Decoded, loss=lambda self, a, b: 1), r"sample 0: loss\(y, y\) is 1"),
        (variant(Decoded, loss=lambda self, a, b: -delta(a, b)), r"sample \d+: loss returned -"),
        (variant(Decoded, loss=lambda self, a, b: np.nan), "sample 0: loss returned nan"),
        (variant(Decoded, loss=lambda self, a, b: np.not_equal(a, b)), "sample 0: loss returned array"),
        (variant(Decoded, joint_feature=on_sample_3(np.ones(9))), "sample 3: .* 9 features here and 8 before"),
        (variant(Decoded, joint_feature=on_sample_3(np.ones((2, 4)))), r"sample 3: .* shape \(2, 4\)"),
        (variant(Decoded, joint_feature=on_sample_3(None)), "sample 3: joint_feature returned None"),
        (variant(Decoded, joint_feature=on_sample_3({"a": 1})), "sample 3: .* not a 1-D array"),
        (variant(Decoded, joint_feature=on_sample_3([[1], 2])), "sample 3: .* not a 1-D array"),
        (variant(Decoded, joint_feature=on_sample_3(np.ones(8) * 1j)), "sample 3: .* real numbers"),
        (variant(Decoded, joint_feature=on_sample_3(np.full(8, np.inf))), "sample 3: .* NaN or infinite"),
        (variant(Decoded, joint_feature=on_sample_3(OUTSIDE)), "sample 3: .* index outside its 8 columns"),
        (variant(Decoded, joint_feature=lambda self, x, y: []), "sample 0: .* not empty"),
        (variant(Listed, outputs=lambda self, x: []), "sample 0: outputs returned nothing"),
        (variant(Listed, outputs=lambda self, x: count()), "sample 0: .* set STRUCTMARGIN_MAX_OUTPUTS"),
        (variant(Squared, joint_kernel=lambda self, *_: np.nan), "sample 0: joint_kernel returned nan"),
        (variant(Decoded, scores=lambda self, x, w: w.sort()), "loss_augmented_argmax raised .* work on a copy"),
    ],
)
def test_a_fault_is_named(structure, message):
    with pytest.raises(InputError, match=message):
        StructuralSVM(structure).fit(X, Y)


@pytest.mark.parametrize("kind", [Decoded, Listed])
def test_nan_in_a_wrong_output_alone_is_found(kind):
    def joint_feature(self, x, y):
        return psi(x, y) * (np.nan if x[0] == X[3, 0] and y != Y[3] else 1)

    with pytest.raises(InputError, match=r"sample 3: .* NaN or infinite"):
        StructuralSVM(variant(kind, joint_feature=joint_feature)).fit(X, Y)


@pytest.mark.parametrize(
    ("kind", "settings", "data", "message"),
    [
        (Decoded, {"prior": np.ones(3)}, (X, Y), "8 finite numbers"),
        (Decoded, {"prior": np.full(8, np.nan)}, (X, Y), "8 finite numbers"),
        (Decoded, {"prior": "zeros"}, (X, Y), "prior must be a vector"),
        (Squared, {"prior": np.ones(8)}, (X, Y), "need joint_feature"),
        (Decoded, {}, (X, Y[1:]), "20 examples but y has 19"),
        (Decoded, {}, ([], []), "no training examples"),
        (Decoded, {}, ({"a": X}, Y), "not in a mapping"),
    ],
)
def test_bad_settings_and_data(kind, settings, data, message):
    with pytest.raises(InputError, match=message):
        StructuralSVM(kind(), **settings).fit(*data)


@pytest.mark.parametrize("chosen", [slice(6, None), range(6, 8), {6, 7}, [-1, -2], np.arange(8) > 5])
def test_ways_to_name_nonnegative_weights(chosen):
    expected = StructuralSVM(variant(Listed, nonnegative=[6, 7]), prior=-np.ones(8), C=0.01).fit(X, Y).coef_
    model = StructuralSVM(variant(Listed, nonnegative=chosen), prior=-np.ones(8), C=0.01).fit(X, Y)
    assert model.coef_.tolist() == expected.tolist() and expected[:6].max() < 0 <= expected[6:].min()


def test_processes_give_the_same_model():
    home = os.getpid()

    def scores(self, x, w):
        assert os.getpid() != home
        return Decoded.scores(self, x, w)

    one = StructuralSVM(Served(), rescaling="slack").fit(X, Y)
    two = StructuralSVM(variant(Served, scores=scores), rescaling="slack", n_jobs=2).fit(X, Y)
    assert (two.coef_.tolist(), two.primal_, two.dual_) == (one.coef_.tolist(), one.primal_, one.dual_)
    assert two.predict(X) == one.predict(X)


@pytest.mark.parametrize("kind", [Listed, Squared])
def test_listed_outputs_give_the_same_model_with_two_jobs(kind):
    one, two = (StructuralSVM(kind(), C=0.1, n_jobs=n_jobs).fit(X[:6], Y[:6]) for n_jobs in (1, 2))
    assert (one.primal_, one.dual_, one.predict(X)) == (two.primal_, two.dual_, two.predict(X))


def test_a_structure_that_cannot_reach_another_process_is_explained():
    structure = variant(Decoded, prepare=lambda self, X, y: setattr(self, "lock", threading.Lock()))
    assert StructuralSVM(structure).fit(X, Y).converged_
    with pytest.raises(InputError, match=r"cannot be pickled.*Use n_jobs=1"):
        StructuralSVM(structure, n_jobs=2).fit(X, Y)


@pytest.mark.parametrize("kind", [Decoded, Squared])
def test_clone_pickle_save_and_load(kind, tmp_path):
    model = StructuralSVM(kind(), C=3, prior=np.ones(8) if kind is Decoded else None)
    for _ in range(2):
        assert "C=3" in repr(model) and pickle.loads(pickle.dumps(model)).C == clone(model).C == 3
        with pytest.raises(NotFittedError):
            clone(model).predict(X)
        model.fit(X[:6], Y[:6])
    model.save(path := tmp_path / "model")
    load(path, structure=kind()).save(path)
    for other in (pickle.loads(pickle.dumps(model)), load(path, structure=kind())):
        assert (other.predict(X), other.gap_, other.C) == (model.predict(X), model.gap_, 3)
        assert clone(other).fit(X[:6], Y[:6]).primal_ == model.primal_
        assert hasattr(other, "coef_") == (kind is Decoded) != hasattr(other, "support_")
    with pytest.raises(ModelFileError, match=r"load\(path, structure=\.\.\.\)"):
        load(path)
    with pytest.raises(ModelFileError, match="trained on a structure with joint_"):
        load(path, structure=Squared() if kind is Decoded else Decoded())


class Scaled(Listed, BaseEstimator):
    def __init__(self, scale=1.0):
        self.scale = scale

    def joint_feature(self, x, y):
        return self.scale * psi(x, y)


def test_grid_search_in_a_pipeline_on_two_processes():
    grid = {"structuralsvm__C": [0.1, 1], "structuralsvm__structure__scale": [0.1, 1.0]}
    pipeline = make_pipeline(StandardScaler(), StructuralSVM(Scaled()))
    one, two = (GridSearchCV(pipeline, grid, cv=2, n_jobs=n, error_score="raise").fit(X, Y) for n in (1, 2))
    scores = two.cv_results_["mean_test_score"].tolist()
    assert scores == one.cv_results_["mean_test_score"].tolist() and len(set(scores)) > 1


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_oracles_error_comes_back_with_its_example(n_jobs):
    model = StructuralSVM(Failing(X[13]), n_jobs=n_jobs)
    message = "sample 13: the structure's loss_augmented_argmax raised AwkwardError: solver gave up"
    with pytest.raises(InputError, match=message) as caught:
        model.fit(X, Y, [0, 0] + [1] * 18)
    assert caught.value.example == 13
    assert (
        isinstance(caught.value.__cause__, AwkwardError) if n_jobs == 1 else "in scores" in str(caught.value.__cause__)
    )
    with pytest.raises(InputError, match="sample 13: the structure's argmax raised AwkwardError"):
        model.set_params(n_jobs=1).fit(X[:8], Y[:8]).set_params(n_jobs=n_jobs).predict(X)


def test_loading_with_other_settings_warns(tmp_path):
    StructuralSVM(Scaled(2.0)).fit(X, Y).save(path := tmp_path / "model")
    assert load(path, structure=Scaled(2.0)).structure_.scale == 2
    with pytest.warns(InputWarning, match=r"scale=2\.0, but this one has 1\.0"):
        load(path, structure=Scaled())


def test_what_prepare_learned_is_saved(tmp_path):
    (model := stored.train()).save(path := tmp_path / "model")
    loaded = load(path, **stored.OBJECTS)
    assert loaded.structure_.words == model.structure_.words and not hasattr(stored.OBJECTS["structure"], "words")
    assert loaded.predict(stored.INPUTS) == model.predict(stored.INPUTS) == [{"fruit"}, {"fruit", "red"}, set(), set()]


@dataclass(slots=True)
class Slotted:
    subsets: list | None = None
    joint_feature, loss = staticmethod(psi), staticmethod(delta)

    def prepare(self, X, y):
        self.subsets = sorted(set(y))

    def outputs(self, x):
        return self.subsets


def test_attributes_in_slots_are_saved(tmp_path):
    StructuralSVM(Slotted()).fit(X, Y).save(path := tmp_path / "model")
    assert load(path, structure=Slotted()).structure_.subsets == sorted(set(Y))


Size = namedtuple("Size", "rows")


@pytest.mark.parametrize(
    ("fresh", "learn"),
    [
        (StandardScaler(), lambda old: old.fit(X)),
        (defaultdict(int), lambda old: old.update(a=1) or old),
        (None, lambda old: Counter("aab")),
        ([], lambda old: [Size(3)]),
        ({}, lambda old: {frozenset("ab"): 0}),
    ],
)
def test_what_a_file_cannot_hold_must_come_prepared(fresh, learn, tmp_path):
    structure = variant(Listed, prepare=lambda self, X, y: setattr(self, "state", learn(self.state)))
    model = StructuralSVM(holding(structure, state=fresh)).fit(X, Y)
    model.save(path := tmp_path / "model")
    with pytest.raises(ModelFileError, match="prepare set the structure's state"):
        load(path, structure=structure)
    assert load(path, structure=model.structure_).predict(X) == model.predict(X)


def test_a_kernel_model_of_arbitrary_objects_says_to_pickle(tmp_path):
    model = StructuralSVM(opaque(Squared())).fit(list(map(Opaque, X[:3])), list(map(Opaque, Y[:3])))
    with pytest.raises(InputError, match="Pickle the model"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_shards_give_the_same_space_and_features_as_one():
    def shipped(value):
        return pickle.loads(pickle.dumps(value))

    model, texts, tags = StructuralSVM(stored.Tags()), stored.TEXTS, stored.TAGS
    whole, task = model._new_model(), model._new_model()
    one = whole.prepare(texts, tags)
    shards = [(texts[:1], tags[:1]), ([], []), (texts[1:], tags[1:])]
    task.adopt([shipped(task.survey(*shard)) for shard in shards])
    last, w = shipped(task).problem(*shards[-1]), np.linspace(-1, 1, one.space.size)
    assert vars(task.structure) == vars(whole.structure) and last.space.size == one.space.size
    objective = Objective()
    here, there = last.search(np.arange(3), w, objective, True), one.search(np.arange(1, 4), w, objective, True)
    assert len(here.cells) and all(np.array_equal(a, b) for a, b in zip(here[1:], there[1:], strict=True))


def test_shards_that_disagree_need_merge():
    task = StructuralModel(StructuralSVM(Slotted()).get_params())
    task.adopt([task.survey(X[:8], SUBSETS), task.survey(X[8:16], SUBSETS[::-1])])
    assert task.structure.subsets == SUBSETS
    with pytest.raises(InputError, match=r"set subsets differently on different shards. Add merge\(shards\)"):
        task.adopt([task.survey(X[:8], SUBSETS), task.survey(X[:2], SUBSETS[:2])])
