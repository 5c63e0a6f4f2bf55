"""One sequence a call gives what a batch gives, also when threads share the model."""

import random
import sys
import threading
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import sparse

import structmargin
from structmargin import InputError, SequenceSVM, Template, TextFeatures
from structmargin.tasks.sequence.features import text
from structmargin.tasks.sequence.features.columns import MANY_TOKENS
from structmargin.tasks.sequence.features.sequences import SequenceEncoder

pytestmark = pytest.mark.filterwarnings("ignore:Training stopped")

WORDS = [
    "Ana",
    "Banco",
    "de",
    "la",
    "y",
    "para",
    "",
    "É",
    "e\u0301",
    "日本",
    "カナ",
    "x\0y",
    "12,5",
    "_B-1",
    "İ",
    "\ud800",
]
NEW_WORDS = ["Oslo", "del", "한국", "ひら", "7b"]


def columns(words):
    return [[word, str(len(word))] for word in words]


def flat_dicts(words):
    return [{"word": word, "title": word.istitle(), "length": len(word) / 2} for word in words]


def nested_dicts(words):
    own = flat_dicts(words)
    return [token | {"previous": own[i - 1] if i else {"start": True}} for i, token in enumerate(own)]


def numbers(words):
    return np.array([[len(word), word.istitle(), word.isalpha()] for word in words], float).reshape(-1, 3)


FORMS = {
    "words": (list, {}),
    "narrow": (list, {"features": TextFeatures(window=0, affixes=0)}),
    "gazetteer": (columns, {"features": TextFeatures(window=3, gazetteers={"banks": ["Banco de la", "Ana"]})}),
    "template": (columns, {"features": Template("U0:%x[0,0]\nU1:%x[-1,0]/%x[2,1]\nU2:bias\nB0:%x[0,1]")}),
    "hashed": (list, {"n_hash": 64}),
    "lists": (columns, {}),
    "flat dicts": (flat_dicts, {}),
    "nested dicts": (nested_dicts, {}),
    "function": (list, {"features": lambda words, i: {"word": words[i], "first": i == 0}}),
    "dense": (numbers, {}),
    "sparse": (lambda words: sparse.csr_array(numbers(words)), {}),
    "words and vectors": (lambda words: (words, numbers(words)), {}),
}


def sentences(seed, words, n):
    rng = random.Random(seed)
    return [rng.choices(words, k=rng.randrange(10)) for _ in range(n)]


def tags(words):
    names = [word.istitle() for word in words]
    return ["O" if not name else "I-x" if i and names[i - 1] else "B-x" for i, name in enumerate(names)]


@pytest.fixture(scope="module", params=FORMS)
def case(request):
    """A model, and new sequences with enough tokens for a batch to share the names of features."""
    form, params = FORMS[request.param]
    train, test = sentences(0, WORDS, 40), sentences(1, WORDS + NEW_WORDS, 80)
    assert sum(map(len, test)) > MANY_TOKENS and [] in test
    model = SequenceSVM(max_iter=5, **params).fit(list(map(form, train)), list(map(tags, train)))
    return model, list(map(form, test))


def test_one_call_equals_a_batch(case):
    model, X = case
    batch = model.predict(X)
    assert len({label for labels in batch for label in labels}) == 3
    assert [model.predict([x])[0] for x in X] == batch
    for x, scores, spans in zip(X, model.max_marginals(X), model.predict_spans(X), strict=True):
        np.testing.assert_allclose(model.max_marginals([x])[0], scores, rtol=0, atol=1e-12)
        assert [span[:3] for span in model.predict_spans([x])[0]] == [span[:3] for span in spans]


@pytest.mark.parametrize("form", ["narrow", "gazetteer", "template"])
def test_a_sequence_has_the_same_features_alone_and_in_a_batch(form):
    make, params = FORMS[form]
    X = list(map(make, sentences(2, WORDS + NEW_WORDS, 300)))
    assert [params["features"].transform([x])[0] for x in X] == params["features"].transform(X)


@pytest.fixture
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    yield
    sys.setswitchinterval(interval)


def test_eight_threads_give_the_results_of_one(case, frequent_switches, tmp_path):
    model, X = case
    expected = [model.predict_tokens([x]) for x in X]
    if not callable(
        model.features
    ):  # a model that is read anew has yet to build its tables, which the threads race to do
        model.save(tmp_path / "model.ssvm")
        model = structmargin.load_predictor(tmp_path / "model.ssvm")
    start = threading.Barrier(8)

    def tag_all(seed):
        order = random.Random(seed).sample(range(len(X)), len(X))
        start.wait()
        found = {number: model.predict_tokens([X[number]]) for number in order}
        return [found[number] for number in range(len(X))]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(tag_all, range(8))) == [expected] * 8


def test_a_character_class_is_never_seen_half_made(monkeypatch):
    """Another thread may look a character up while this one is still reading its name."""
    classes, seen, name = text._CharacterClasses(), [], unicodedata.name
    with monkeypatch.context() as patch:
        patch.setattr(unicodedata, "name", lambda *given: seen.append(dict(classes)) or name(*given))
        assert "日".translate(classes) == "C"
    assert seen == [{}]


def test_one_call_starts_no_pool(monkeypatch):
    train = sentences(0, WORDS, 40)
    model = SequenceSVM(max_iter=5).fit(train, list(map(tags, train))).set_params(n_jobs=2)
    monkeypatch.delattr(ThreadPoolExecutor, "__init__")
    assert model.predict([["Ana", "y"]]) == [["B-x", "O"]]


@pytest.mark.parametrize("form", ["words", "gazetteer", "hashed", "lists", "flat dicts", "nested dicts"])
def test_named_features_take_the_short_path(form, monkeypatch):
    make, params = FORMS[form]
    train = sentences(0, WORDS, 40)
    model = SequenceSVM(max_iter=5, **params).fit(list(map(make, train)), list(map(tags, train)))
    expected = model.max_marginals([make(train[0])] * 2)[0]
    monkeypatch.delattr(SequenceEncoder, "encode")
    np.testing.assert_array_equal(model.max_marginals([make(train[0])])[0], expected)


@pytest.mark.parametrize(
    ("x", "limit", "message"),
    [
        ([{"b": 1.0}, {"a": 1e308}], None, "scores overflow"),
        ([{"b": 1.0}, {"a": -1e308}], None, "scores overflow"),
        ([{"b": 1.0}, {"a": np.nan}], None, "not a finite number"),
        ([{"b": 1.0}, "a"], None, "expected a dict"),
        ([{"a": 1.0}], None, "allow no tagging"),
        ([{"a": 1.0}] * 2, "SEQUENCE_LENGTH", "above the limit"),
        ([{"a": 1.0}] * 2, "SEARCH_BYTES", "above the limit"),
    ],
)
def test_one_call_refuses_what_a_batch_refuses(x, limit, message, monkeypatch):
    model = SequenceSVM(C=100, forbidden=[(None, "y"), ("x", None)])
    model.fit([[{"a": 0.01}, {"b": 0.01}, {"b": 0.01}], [{"a": 0.01}, {"a": 0.01}, {"b": 0.01}]], [[*"xyy"], [*"xxy"]])
    if limit:
        monkeypatch.setenv(f"STRUCTMARGIN_MAX_{limit}", "1")
    with pytest.raises(InputError, match=message) as alone:
        model.predict([x])
    with pytest.raises(InputError) as in_batch:
        model.predict([x, x])
    assert str(alone.value) == str(in_batch.value)
