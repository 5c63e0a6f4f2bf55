"""A predictor keeps a large tagger without its zeros, and gives exactly the results of the whole one."""

import pickle

import numpy as np
import pytest

import structmargin as sm
from structmargin.engine.scoring.packed import PackedScorer
from structmargin.engine.scoring.rows import SparseRows
from structmargin.engine.scoring.scorers import LinearScorer
from structmargin.storage import container
from structmargin.tasks.sequence.features.strings import Strings, count_stored, select_stored


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    """Its file, and sentences with words that it has seen and words that it has not."""
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("tagger") / "model"
    numbers = rng.integers(10**6, size=(400, 8)).tolist()
    X, y = [[f"é{n}" for n in own] for own in numbers], [[n % 60 for n in own] for own in numbers]
    with pytest.warns(UserWarning, match="max_iter"):
        sm.SequenceSVM(max_iter=2).fit(X[:350], y[:350]).prune(threshold=1e-3).save(path)
    with container.reading(path, "model") as state:  # A run of features loses its weights.
        stored = state["fitted"]["weights"]["unary"][0]
        matrix = sm.load(path).coef_.T
        matrix[100:900] = 0
        stored.update(LinearScorer(matrix, stored["intercept"]).to_state())
        container.write(path, "model", state)
    return path, X[::5]


def test_a_packed_tagger_gives_the_same_results(tagger):
    path, X = tagger
    estimator, predictor = sm.load(path), sm.load_predictor(path)
    assert predictor.predict_kbest(X, 3) == estimator.predict_kbest(X, 3)
    scorer = predictor._model.weights.unary[0]
    assert isinstance(scorer, PackedScorer) and "matrix" not in vars(scorer)
    assert scorer.n_features == predictor._model.n_features == len(estimator.feature_names_) - 800
    assert predictor.explain(X[0], 2, None) == estimator.explain(X[0], 2, None)
    assert pickle.loads(pickle.dumps(predictor)).predict_tokens(X) == estimator.predict_tokens(X)


def test_a_packed_tagger_takes_the_short_path(tagger, monkeypatch):
    predictor, X = sm.load_predictor(tagger[0]), tagger[1]
    expected = predictor.predict_tokens(X)
    monkeypatch.delattr(type(predictor._model.encoder), "encode")
    assert [predictor.predict_tokens([x])[0] for x in X] == expected


@pytest.mark.parametrize("part", ["names", "present", "values"])
@pytest.mark.parametrize("change", [lambda array: array[:-1], lambda array: np.append(array, array[-1:])])
def test_a_tagger_whose_parts_do_not_fit_is_refused(tagger, tmp_path, part, change):
    with container.reading(tagger[0], "model") as state:
        fitted = state["fitted"]
        owner = fitted["features"]["indexes"][0] if part == "names" else fitted["weights"]["unary"][0]
        owner[part] = change(owner[part])
        container.write(tmp_path / "model", "model", state)
    with pytest.raises(sm.ModelFileError, match="damaged"):
        sm.load_predictor(tmp_path / "model")


@pytest.mark.parametrize("n_parts", [3, 22])
def test_a_packed_scorer_is_the_matrix(n_parts):
    rng = np.random.default_rng(n_parts)
    matrix = rng.normal(size=(20_001, n_parts)) * (rng.random((20_001, n_parts)) < 0.1)
    whole = LinearScorer(matrix, rng.normal(size=n_parts))
    packed = PackedScorer.from_state(whole.to_state(), *matrix.shape)
    for values in (rng.normal(size=900), np.zeros(0)):
        rows = SparseRows(np.array([0, 300, 300, 900]), rng.integers(len(matrix), size=900), values, len(matrix))
        np.testing.assert_allclose(packed.scores(rows), whole.scores(rows), atol=1e-12)
    assert np.array_equal(packed.matrix, matrix)


def test_stored_strings_are_selected_across_pieces():
    rng = np.random.default_rng(0)
    texts = ["é" * n + str(k) for k, n in enumerate(rng.integers(30, size=30_000))] + ["", "x" * 600_000, "y"]
    kept, state = rng.random(len(texts)) < 0.5, Strings.of(texts).to_state()
    assert count_stored(state) == len(texts)
    selected = Strings.from_state(select_stored(state, kept), "names")
    assert selected.texts() == [text for text, keep in zip(texts, kept, strict=True) if keep]
