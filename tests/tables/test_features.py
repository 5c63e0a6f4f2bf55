"""TableFeatures: numbers, categories and text."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from structmargin import TableFeatures
from structmargin.errors import InputError, InputWarning, ModelFileError

pytestmark = pytest.mark.filterwarnings("error::structmargin.errors.InputWarning")

TEXTS = ["The cat sat on the mat", "A dog, a cat; déjà vu!", "Dogs sat and sat", "The cat sat on the mat"]
COLUMNS = {"age": [20, 30, 40, 70], "colour": ["red", "blue", "red", "green"], "note": TEXTS}


def dense(matrix):
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def test_kinds_and_names():
    features = TableFeatures(min_count=2).fit(COLUMNS)
    assert features.kinds_ == {"age": "number", "colour": "category", "note": "text"}
    names = ["age", "colour=red", "note:cat", "note:mat", "note:on", "note:sat", "note:the"]
    assert features.get_feature_names_out().tolist() == names
    assert dense(features.transform(COLUMNS))[:, 1].tolist() == [1, 0, 1, 0]


def test_numbers_are_scaled_as_scikit_learn_scales_them():
    X = np.random.default_rng(0).normal(size=(50, 4)) * [1, 1e6, 0, 1] + [0, 0, 0.1, 1e9]
    assert np.allclose(TableFeatures().fit_transform(X), StandardScaler().fit_transform(X), atol=1e-5)
    assert np.array_equal(TableFeatures(scale=False).fit_transform(X), X)


@pytest.mark.parametrize(("ngrams", "min_count"), [(1, 1), (2, 1), (3, 2)])
def test_text_is_scikit_learns_tf_idf(ngrams, min_count):
    peer = TfidfVectorizer(token_pattern=r"\w+", sublinear_tf=True, ngram_range=(1, ngrams), min_df=min_count)
    ours, new = TableFeatures(ngrams=ngrams, min_count=min_count), ["the CAT sat sat", "", "unknown"]
    assert np.allclose(dense(ours.fit_transform(TEXTS)), peer.fit_transform(TEXTS).toarray())
    assert np.allclose(dense(ours.transform(new)), peer.transform(new).toarray())


def test_words_of_other_scripts():
    names = TableFeatures().fit(["東京 हिन्दी cafe\u0301 CAFÉ"]).get_feature_names_out()
    assert names.tolist() == ["text:café", "text:हिन्दी", "text:京", "text:東"]


def test_every_form_of_table_gives_the_same():
    frame = pd.DataFrame(COLUMNS)
    features = TableFeatures().fit(COLUMNS)
    expected = dense(features.transform(COLUMNS))
    forms = [frame, frame.convert_dtypes(), frame.astype(str), frame.to_dict("records"), frame.to_numpy()]
    for X in [*forms, frame.to_numpy().tolist()]:
        assert np.array_equal(dense(TableFeatures().fit_transform(X)), expected)
        assert np.array_equal(dense(features.transform(X)), expected)
    shuffled = frame[["note", "age", "colour"]].rename(columns=str.upper).assign(extra=1)
    assert np.array_equal(dense(features.transform(shuffled)), expected)
    assert features.transform(frame[:0]).shape == (0, expected.shape[1])


def test_missing_cells():
    frame = pd.DataFrame({"x": pd.array([1, None, 5], "Int64"), "c": ["a", None, "NA"]})
    with pytest.warns(InputWarning, match="numbers are missing in 'x'"):
        features = TableFeatures().fit(frame)
    assert features.get_feature_names_out().tolist() == ["x", "x is missing", "c is missing", "c=a"]
    assert dense(features.transform(frame)).tolist() == [[-1, 0, 0, 1], [0, 1, 1, 0], [1, 0, 1, 0]]
    with pytest.warns(InputWarning, match="numbers are missing in 'x'"):
        assert TableFeatures(scale=False).fit({"x": [1, 3]}).transform({"x": [None]}).tolist() == [[2]]
    with pytest.warns(InputWarning, match="every cell is empty in 'y'"):
        TableFeatures().fit({"x": [1, 3], "y": ["", None]})


def test_a_category_has_one_spelling():
    features = TableFeatures(kinds={"C": "category"}).fit({"c": [1, "True", "São Paulo"]})
    found = features.transform({"c": ["1.0", " Sa\u0303o\u00a0Paulo", True, "new"]})
    assert dense(found).tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 0, 0]]
    assert TableFeatures().fit(pd.DataFrame({"c": pd.Categorical([1, 2])})).kinds_ == {"c": "category"}


def test_suspicious_categories_draw_warnings():
    with pytest.warns(InputWarning, match="in column 'c', 'RED', 'red' differ only in case"):
        TableFeatures().fit({"c": ["red", "RED", "blue"]})
    with pytest.warns(InputWarning, match="most values in 'day' were not seen in training"):
        TableFeatures().fit({"day": ["Monday"] * 2}).transform({"day": ["Mon"] * 10})


def test_dates_in_a_frame_are_numbers():
    frame = pd.DataFrame({"day": pd.to_datetime(["2024-01-01", "2024-01-03"])})
    assert TableFeatures().fit_transform(frame).tolist() == [[-1], [1]]


def test_shards_give_the_same_features_as_the_whole():
    frame = pd.DataFrame({**COLUMNS, "code": ["1", "1", "x", "y"]}).iloc[[0, 1, 2, 3, 2]]
    whole, sharded = TableFeatures().fit(frame), TableFeatures()
    sharded._adopt([pickle.loads(pickle.dumps(sharded._survey(part))) for part in (frame[:2], frame[:0], frame[2:])])
    assert sharded.get_feature_names_out().tolist() == whole.get_feature_names_out().tolist()
    assert np.allclose(dense(sharded.transform(frame)), dense(whole.transform(frame)))


def test_it_is_a_scikit_learn_transformer():
    features = TableFeatures(ngrams=2, kinds={"age": "ignore"})
    with pytest.raises(NotFittedError):
        features.transform(COLUMNS)
    pipeline = make_pipeline(features, LogisticRegression(C=100)).fit(pd.DataFrame(COLUMNS), [0, 1, 2, 0])
    assert pickle.loads(pickle.dumps(pipeline)).predict(pd.DataFrame(COLUMNS)).tolist() == [0, 1, 2, 0]
    assert features.feature_names_in_.tolist() == ["colour", "note"]
    assert repr(clone(features).set_params(kinds=None)) == "TableFeatures(ngrams=2)"


def test_state():
    features = TableFeatures().fit(COLUMNS)
    restored = TableFeatures._from_state(features._to_state())
    assert np.array_equal(dense(restored.transform(COLUMNS)), dense(features.transform(COLUMNS)))
    with pytest.raises(ModelFileError, match="damaged"):
        TableFeatures._from_state(TableFeatures()._to_state(), fitted=True)
    for column, part, value in [
        (0, 2, 0.0),
        (1, 0, ["a", "a"]),
        (2, 2, np.ones(2)),
        (2, 0, None),
        (0, 4, ";"),
        (1, 1, "x"),
    ]:
        state = features._to_state()
        state["encoders"][column][2][part] = value
        with pytest.raises(ModelFileError, match="damaged"):
            TableFeatures._from_state(state)


@pytest.mark.parametrize(
    ("X", "params", "cause"),
    [
        ({"x": [1, np.inf]}, {}, "sample 1: column 'x' holds inf"),
        ({"x": ["1", "inf"]}, {}, "sample 1: column 'x' holds inf"),
        ({"x": [1, 2, "3 kg"]}, {}, "sample 2: column 'x' holds numbers, but '3 kg' is not one"),
        ({"x": [1e308, -1e308]}, {}, "too large"),
        ({"x": [1, [2]]}, {}, "sample 1: column 'x' holds a list"),
        ({"x": [1, 2], "y": [1]}, {}, "column 'y' has 1 cells, but 'x' has 2"),
        ([[1, 2], [3]], {}, "row 1 has 1 cells"),
        (pd.DataFrame([[1, 2]], columns=["a", "a"]), {}, "two columns are called 'a'"),
        ("text", {}, "X must be a data frame"),
        ([1, 2], {}, "Reshape"),
        ([], {}, "no rows"),
        (["?!"], {}, "no features"),
        (COLUMNS, {"kinds": {"size": "text"}}, "a kind is given for column 'size'"),
        (COLUMNS, {"kinds": {"age": "time"}}, "kinds must map"),
        (COLUMNS, {"kinds": {"age": "date"}}, "column 'age' holds dates, but '20' is not one"),
        (COLUMNS, {"decimal": ";"}, "decimal must be one of"),
        (COLUMNS, {"ngrams": 0}, "ngrams must be"),
    ],
)
def test_bad_input_to_fit(X, params, cause):
    with pytest.raises(InputError, match=cause):
        TableFeatures(**params).fit(X)


@pytest.mark.parametrize(
    ("X", "cause"),
    [
        ({"age": [1], "note": ["a"]}, "the table lacks 'colour'"),
        ([[1, "red"]], "X has 2 columns, but 3 were fitted"),
        ({**COLUMNS, "age": [1, 2, "old", 3]}, "sample 2: column 'age' holds numbers, but 'old'"),
    ],
)
def test_bad_input_to_transform(X, cause):
    with pytest.raises(InputError, match=cause):
        TableFeatures().fit(COLUMNS).transform(X)
