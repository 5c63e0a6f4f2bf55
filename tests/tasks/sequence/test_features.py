import enum
import gzip
import importlib.util
import pickle
import random
import re
import sysconfig
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from structmargin import InputError, LimitError, ModelFileError, TableFeatures, Template, TextFeatures
from structmargin.tasks.sequence.features import attributes, cpython, lexicon, sequences
from structmargin.tasks.sequence.features.sequences import SequenceEncoder
from structmargin.tasks.sequence.features.strings import Strings


def fitted(X, **params):
    encoder = SequenceEncoder(params)
    return encoder, encoder.fit_encode(X)


def named(rows, names):
    """Each row as {name: value}."""
    matrix = rows.to_scipy().toarray()
    names = names(range(matrix.shape[1]))
    return [{names[i]: row[i] for i in np.flatnonzero(row)} for row in matrix]


def features_of(X, **params):
    encoder, encoded = fitted(X, **params)
    found = named(encoded.sparse, encoder.feature_names)
    assert named(encoder.encode(X).sparse, encoder.feature_names) == found
    return found


def expand_plainly(line, tokens, position):
    def cell(match):
        at = position + int(match[1])
        return f"_B{at}" if at < 0 else f"_B+{at - len(tokens) + 1}" if at >= len(tokens) else tokens[at][int(match[2])]

    return re.sub(r"%x\[(-?\d+),(\d+)\]", cell, line)


def random_sentences(seed, n=30):
    rng = random.Random(seed)
    cells = ["a", "b", "a/b", "/", "ab", "", "_B-1", "é", "日本", "x\0y", "a long cell, of many bytes"]
    return [[rng.choices(cells, k=2) for _ in range(rng.randrange(9))] for _ in range(n)]


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(sequences, "_BATCH", {"named": 7, "columns": 7})


@pytest.mark.parametrize("kept_bits", [2**64 - 1, 0, 2**32 + 3])
def test_lexicon_equals_a_dict(kept_bits, monkeypatch):
    def colliding(data, starts, codes, quick_hash=lexicon._quick_hash):
        quick_hash(data, starts, codes)
        codes &= np.uint64(kept_bits)

    def odd_one_in():
        return "a" * rng.randrange(20) + rng.choice(["", *"b\0ÿ\ud800"]) + "a" * rng.randrange(25)

    monkeypatch.setattr(lexicon, "_quick_hash", colliding)
    rng, table, expected = random.Random(0), lexicon.Lexicon(), {}
    for count in (0, 1, 40, 256, 257, 1000, 1000):
        texts = [odd_one_in() for _ in range(count)]
        assert table.find(Strings.of(texts)).tolist() == [expected.get(text, -1) for text in texts]
        assert table.add(Strings.of(texts)).tolist() == [expected.setdefault(text, len(expected)) for text in texts]
    assert pickle.loads(pickle.dumps(table)).strings.texts() == list(expected)


@pytest.fixture(params=["compiled", "python"])
def either_reader(request, monkeypatch):
    """The reader that calls CPython's C API, and the one that free-threaded builds use."""
    if request.param == "compiled" and not cpython.ENABLED:
        pytest.skip("the compiled reader is off")
    monkeypatch.setattr(cpython, "ENABLED", request.param == "compiled")


@pytest.mark.usefixtures("either_reader")
def test_strings_of_every_length_are_read():
    tokens = [[str(k).rjust(k % 70, "é" if k % 3 else "x")[: k % 70]] for k in range(20_000)]
    assert attributes.read_uniform(tokens).names.texts() == [text for (text,) in tokens]


def test_the_hash_of_stored_models_never_changes():
    assert lexicon.hashes(Strings.of(["a", "lower[0]=añejo"])).tolist() == [2241559344192619880, 12633683245035286750]


@pytest.mark.parametrize("seed", range(4))
def test_template_equals_plain_expansion(seed, request):
    if seed % 2:
        request.getfixturevalue("small_batches")
    lines = ["U:%x[0,0]", "U:%x[-1,1]", "U:%x[-1,0]/%x[0,0]", "U1:%x[8,0]%x[-8,1]%x[2,1]!", "Ubias"]
    edges = ["B:%x[0,0]", "B2:%x[-1,1]/%x[1,0]"]
    X = random_sentences(seed, 60)
    encoder, encoded = fitted(X, features=Template("\r\n".join(["# comment", "", *lines, "B", *edges])))
    places = [(tokens, i) for tokens in X for i in range(len(tokens))]
    expected = [Counter(expand_plainly(line, *place) for line in lines) for place in places]
    assert named(encoded.sparse, encoder.feature_names) == expected
    assert encoder.n_sparse == len(set().union(*expected))
    expected = [Counter(expand_plainly(line, *place) for line in edges if place[1]) for place in places]
    assert named(encoded.edges, encoder.edge_names) == named(encoder.encode(X).edges, encoder.edge_names) == expected


def test_chunking_template_on_conll2000(data):
    with gzip.open(data / "conll2000/train.txt.gz", "rt") as file:
        X = [[line.split()[:2] for line in block.splitlines()] for block in file.read().split("\n\n") if block]
    encoder, _ = fitted(X, features=Template.from_file(data / "formats/crfpp/chunking/template"))
    assert encoder.n_sparse == 338_551  # as many as there are distinct strings from `expand_plainly`


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("U:%x[0,0]\nU:%x[+1,0]", "line 2.*macro"),
        ("U:100%", "line 1.*macro"),
        ("\nU:%x[9,0]", "line 2: row 9"),
        ("u:%x[0,0]", "line 1.*neither U, B"),
        ("# nothing\nB", "no features"),
        ("U:%x[0,0]\nU:%x[0,2]", "line 2: reads column 2, but tokens have 2"),
    ],
)
def test_bad_templates(text, message):
    with pytest.raises(InputError, match=message):
        fitted([[["a", "b"]]], features=Template(text))


@pytest.mark.usefixtures("either_reader")
def test_the_conventions_of_python_crfsuite():
    flat = {"k": "v", "n": 2.5, "i": -3, "t": True, "f": False, "np": np.float32(0.5), "empty": ""}
    expected = {"k:v": 1, "n": 2.5, "i": -3, "t": 1, "np": 0.5, "empty:": 1}
    assert features_of([[flat, {}], [{"k": "w"}]]) == [expected, {}, {"k:w": 1}]
    nested = {"d": {"a": 2, "b": {"c": "x"}}, "l": ["a", "b", "a"], "s": {"z"}, b"by": b"1"}
    more = {"d:a": 2, "d:b:c:x": 1, "l:a": 2, "l:b": 1, "s:z": 1, "by:1": 1}
    assert features_of([[flat | nested, ["k:v", "q"]]]) == [expected | more, {"k:v": 1, "q": 1}]
    assert features_of([[["a", "a", ""], [], ["a\0b"]]]) == [{"a": 2, "": 1}, {}, {"a\0b": 1}]


@pytest.mark.usefixtures("either_reader")
@pytest.mark.parametrize("kind", [list, tuple, dict])
@pytest.mark.parametrize("seed", range(10))
def test_reading_a_batch_equals_reading_its_tokens_one_by_one(seed, kind):
    rng = random.Random(seed)
    texts = ["", "a", "é", "日本", "😀", "a\0b" * (seed % 2), "long" * rng.choice([1, 900]), np.str_("1.5")]
    values = [*texts, 0, -1, 2.5, -1.0, True, False, 2**70, np.float32(3), np.int64(-1), np.bool_(True), np.float64(0)]

    def token():
        names = [rng.choice(texts) + str(i) * rng.randrange(2) for i in range(rng.choice([0, 1, 5, 200]))]
        return {name: rng.choice(values) for name in names} if kind is dict else kind(names)

    def plain(found):
        return found.indptr.tolist(), found.names.texts(), found.values.tolist()

    tokens = [token() for _ in range(rng.randrange(1, 6))]
    assert plain(attributes.read_attributes(tokens)) == plain(attributes._read_one_by_one(tokens, ()))
    assert (cpython.pack_attributes(tokens, kind) is not None) == cpython.ENABLED


def test_a_string_enum_is_read_as_its_value(either_reader):
    kind = enum.Enum("Kind", {"KEY": "k", "VALUE": "v"}, type=str)
    tokens = [{kind.KEY: kind.VALUE}, {kind.KEY: {kind.KEY: kind.VALUE, kind.VALUE: True}}]
    assert attributes.read_attributes(tokens[:1]).names.texts() == ["k:v"]
    assert attributes.read_attributes(tokens).names.texts() == ["k:v", "k:k:v", "k:v"]


class OwnNumber(float):
    __slots__ = ()


@pytest.mark.parametrize(
    "token",
    [
        *(["\ud800"], [b"a"], (None,), {"a"}, "a", None, {1: 1}, {"a": 10**400}, {"a": np.nan}, {"a": ["b"]}),
        *(
            {"a": 1j},
            {"a": Decimal(1)},
            {"a": OwnNumber(1)},
            {"a": None},
            {"a": {"b": 1}},
            {"a": np.timedelta64(1, "D")},
            {"a": "\ud800"},
        ),
    ],
)
def test_the_compiled_reader_declines_other_forms(token):
    assert cpython.pack_attributes([token], type(token)) is None


def test_the_compiled_reader_is_off_in_a_free_threaded_build(monkeypatch):
    monkeypatch.setitem(sysconfig.get_config_vars(), "Py_GIL_DISABLED", 1)
    spec = importlib.util.find_spec(cpython.__name__)
    spec.loader.exec_module(fresh := importlib.util.module_from_spec(spec))
    assert fresh.pack_attributes([["a"]], list) is None


def test_min_count_counts_occurrences_not_values():
    X = [[{"t": -3.0}]] * 5 + [[{"t": 2.0}]] * 4 + [[{"t": 2.0, "rare": 100.0}]]
    assert features_of(X, min_count=2) == [{"t": -3}] * 5 + [{"t": 2}] * 5
    with pytest.raises(InputError, match="at least min_count=11"):
        fitted(X, min_count=11)


def test_frequent_features_come_first_and_unknown_ones_are_dropped():
    encoder, _ = fitted([[["c", "b"], ["b", "a"], ["a", "b"]]])
    assert encoder.feature_names([0, 1, 2]) == ["b", "a", "c"]
    rows = encoder.encode([[{"new": 1, "c": 2}], [], [{"new": 3}, {"a": 4}]]).sparse
    assert named(rows, encoder.feature_names) == [{"c": 2}, {}, {"a": 4}]


def test_hashing_bounds_the_features():
    X = [[[f"w{i}", f"v{i}"] for i in range(500)]]
    encoder, encoded = fitted(X, n_hash=16)
    assert encoder.n_sparse == 16
    assert np.bincount(encoded.sparse.indices).min() > 30
    assert encoder.encode([[["never seen"]]]).sparse.indptr.tolist() == [0, 1]


def inputs():
    X = random_sentences(1)
    rng = np.random.default_rng(0)
    matrices = [rng.normal(size=(len(x), 3)).round() for x in X]
    frames = [pd.DataFrame(m, columns=list("abc")) for m in matrices]
    return {
        "template": (X, {"features": Template("U:%x[0,0]/%x[1,1]\nB:%x[0,1]"), "min_count": 2}),
        "text": (X, {"features": "text"}),
        "hashed": (X, {"features": "text", "n_hash": 64, "min_count": 3}),
        "words": ([[token[0] for token in x] for x in X], {}),
        "attributes": (X, {}),
        "beside": (list(zip(X, matrices, strict=True)), {}),
        "dense": (matrices, {}),
        "sparse": ([sparse.csr_array(matrix) for matrix in matrices], {}),
        "frames": (frames, {}),
    }


def tables():
    rng = np.random.default_rng(0)
    return [pd.DataFrame({"x": rng.integers(4, size=4), "c": rng.choice(list("uvw"), 4)}) for _ in range(30)], {}


CASES = inputs() | {"tables": tables()}


def as_arrays(encoded):
    rows = [None if part is None else part.to_scipy().toarray() for part in (encoded.sparse, encoded.edges)]
    return [encoded.starts, encoded.dense, *rows]


def assert_same(first, second):
    for a, b in zip(as_arrays(first), as_arrays(second), strict=True):
        assert (a is None and b is None) or (a.shape == b.shape and np.allclose(a, b, rtol=0, atol=1e-12))


@pytest.mark.parametrize("case", CASES)
def test_shards_state_and_pickles_give_the_same_rows(case, small_batches):
    X, params = CASES[case]
    whole, expected = fitted(X, **params)
    merged, restored = SequenceEncoder(params), SequenceEncoder(params)
    merged.adopt([pickle.loads(pickle.dumps(merged.survey(shard))) for shard in (X[:3], [], X[3:20], X[20:])])
    restored.restore(whole.to_state())
    for encoder in (merged, restored, pickle.loads(pickle.dumps(whole))):
        assert_same(encoder.encode(X), expected)
        assert encoder.encode([]).starts.tolist() == [0]
        assert encoder.encode([[]]).starts.tolist() == [0, 0]


@pytest.mark.parametrize("case", ["template", "hashed", "sparse", "beside", "tables"])
def test_select(case):
    X, params = CASES[case]
    encoder, before = fitted(X, **params)
    names = encoder.feature_names([2, 0])
    encoder.select([2, 0])
    restored = SequenceEncoder(params)
    restored.restore(encoder.to_state())
    assert restored.feature_names([0, 1]) == names
    assert (as_arrays(restored.encode(X))[2] == as_arrays(before)[2][:, [2, 0]]).all()


def test_vectors_stay_dense_beside_named_features():
    encoder, encoded = fitted([[{"w": "a", "v": np.array([1, 2])}, {"v": np.array([3.0, 4.0]), "w": "b"}]])
    assert encoded.dense.tolist() == [[1, 2], [3, 4]]
    assert encoder.feature_names([3, 0, 1, 2]) == ["v[1]", "w:a", "w:b", "v[0]"]
    encoder, encoded = fitted([(["Ann", "Lee"], np.eye(2))])
    assert encoded.dense.tolist() == [[1, 0], [0, 1]]
    assert named(encoded.sparse, encoder.feature_names) == features_of([["Ann", "Lee"]])


def test_rows_of_numbers_in_any_form():
    matrix = np.array([[1.0, 0.0], [2.0, 3.0]])
    for trained in (matrix, sparse.coo_matrix(matrix)):
        encoder, expected = fitted([trained])
        for given in (matrix.tolist(), list(matrix), matrix.astype(int), sparse.csc_array(matrix)):
            assert_same(encoder.encode([given]), expected)


def test_columns_of_frames_are_found_by_name():
    frame = pd.DataFrame({"a": [1.0, 3.0], "b": [5.0, 9.0]})
    encoder, encoded = fitted([frame], features=TableFeatures(scale=False))
    assert encoded.dense.tolist() == encoder.encode([frame[["b", "a"]]]).dense.tolist() == [[1, 5], [3, 9]]
    assert encoder.feature_names([1]) == ["b"]
    assert fitted([frame])[1].dense.tolist() == [[-1, -1], [1, 1]]
    with pytest.raises(InputError, match="sample 1, token 0: column 'a' holds inf"):
        encoder.encode([frame, frame.assign(a=np.inf)])


def test_a_function_of_the_sentence_or_of_a_position():
    expected = [{"w:a": 1, "at": 1}, {"w:b": 1, "at": 2}]
    assert features_of([["a", "b"]], features=lambda words, i: {"w": words[i], "at": i + 1}) == expected
    assert features_of([["a", "b"]], features=lambda s: ({"w": w, "at": i} for i, w in enumerate(s, 1))) == expected
    with pytest.raises(InputError, match=r"sample 1: .* 1 item\(s\) for 2"):
        fitted([["a"], ["a", "b"]], features=lambda words: [["x"]])


def test_text_features_in_any_script():
    ((latin, greek, hindi, mixed),) = TextFeatures().transform([["McCoy-22", "Αθήνα", "हिन्दी", "東京タワー"]])
    assert {"lower[0]=mccoy-22", "shape[0]=XxXx-d", "suffix2[0]=22", "lower[1]=αθήνα", "lower[-1]=_B-1"} <= set(latin)
    assert {"shape[0]=Xx", "prefix2[0]=αθ"} <= set(greek)
    assert "shape[0]=L" in hindi
    assert "shape[0]=CKL" in mixed
    assert TextFeatures().transform([["Jose\u0301"]]) == TextFeatures().transform([["José"]])
    assert "column1[1]=V" in TextFeatures().transform([[("I", "P"), ("go", "V")]])[0][0]


def test_the_names_that_stored_models_rely_on():
    found = TextFeatures(window=1, affixes=4).transform([[("El", "D"), ("Río", "N"), ("corre", "V")]])[0][1]
    expected = """
        word[0]=Río form[0]=Xxx lower[-1]=el lower[0]=río lower[1]=corre lower[-1]|lower[0]=el|río
        lower[0]|lower[1]=río|corre shape[-1]=Xx shape[0]=Xx shape[1]=x shape[-1]|shape[0]=Xx|Xx shape[0]|shape[1]=Xx|x
        shape[-1]|shape[0]|shape[1]=Xx|Xx|x lower[-1]|shape[0]=el|Xx shape[0]|lower[1]=Xx|corre prefix1[0]=r
        suffix1[0]=o prefix2[0]=rí suffix2[0]=ío prefix3[0]=río suffix3[-1]=el suffix3[0]=río suffix3[1]=rre
        prefix4[-1]=el prefix4[0]=río prefix4[1]=corr suffix4[0]=río before=_B-1 before=el after=corre after=_B+1
        near=_B-3 near=_B-2 near=_B-1 near=el near=corre near=_B+1 near=_B+2 near=_B+3 run_first[0]=el run_last[0]=río
        before_run[0]=_B-1 after_run[0]=corre column1[-1]=D column1[0]=N column1[1]=V column1[-1]|column1[0]=D|N
        column1[0]|column1[1]=N|V
    """
    assert sorted(found) == sorted([*expected.split(), "run[0]=el río"])


def test_runs_of_capitalised_words_stop_at_a_sentence_end():
    X = [text.split() for text in ("el Banco de la Nación y Ana para Eva de", "", "Lima , Perú", "Oslo", "de Roma")]
    found = [token for tokens in TextFeatures().transform(X) for token in tokens]
    runs = [next((name[7:] for name in token if name.startswith("run[0]=")), "") for token in found]
    assert runs == ["", *["banco de la nación y ana"] * 6, "", "eva", "", "lima", "", "perú", "oslo", "", "roma"]
    assert not any(name.startswith("near=") for name in found[0])


@pytest.mark.parametrize("seed", range(5))
def test_a_sentence_has_the_same_features_in_any_company(seed):
    rng = random.Random(seed)
    X = [rng.choices(["A", "Bb", "de", "long", ",", "", "7"], k=rng.randrange(6)) for _ in range(30)]
    assert TextFeatures().transform(X) == [TextFeatures().transform([x])[0] for x in X]


def test_gazetteers_match_the_longest_phrase_within_a_sentence():
    features = TextFeatures(window=0, gazetteers={"city": ["New York", "new york city", ["York"]]})
    assert TextFeatures._from_state(features._to_state()) == features
    found = features.transform([["in", "NEW", "York", "City", "York", "New"], ["York"]])
    marks = ["".join(name[-1] for name in token if name.startswith("in:city")) for tokens in found for token in tokens]
    assert marks == ["", "B", "I", "E", "S", "", "S"]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("make", "name"),
    [
        (lambda v: [{"w": "a", "len": v}], "len"),
        (lambda v: [{"d": {"len": v}}], "d:len"),
        (lambda v: [{"w": "a", "e": np.array([1, v])}], r"e\[1\]"),
        (lambda v: np.array([[1, v]]), "x1"),
        (lambda v: sparse.csr_array([[0, v]]), "x1"),
        (lambda v: (["a"], np.array([[v, 1]])), "x0"),
    ],
)
def test_a_value_that_is_not_finite_is_named(make, name, value):
    encoder, _ = fitted([make(1.0)])
    for step in (encoder.encode, encoder.survey, SequenceEncoder({}).fit_encode):
        with pytest.raises(InputError, match=f"sample 1, token 0: feature '{name}' is {value}"):
            step([make(1.0), make(value)])


@pytest.mark.parametrize(
    ("X", "params", "message"),
    [
        ("a sentence", {}, "list of sequences"),
        ([["a"], "a sentence"], {}, "sample 1: expected a list of tokens"),
        ([{"a": 1}], {}, "sample 0: expected a list of tokens"),
        (np.ones((2, 3)), {}, "sample 0: expected a row for each token"),
        ([[], []], {}, "no tokens"),
        ([[{}]], {}, "no feature"),
        ([["a", None]], {}, "sample 0, token 1: expected a word"),
        ([["a", ["b", "c"]]], {}, "token 1: the features read 1 column"),
        ([[["a"], "word"]], {}, "token 1: expected a dict"),
        ([[["a", 1]]], {}, "token 0: an attribute must be a string"),
        ([[["a", 1]]], {"features": "text"}, "column 1 must be a string"),
        ([[{"k": None}]], {}, "feature 'k' is None"),
        ([[{"k": 10**400}]], {}, "feature 'k' is inf"),
        ([[{"k": [0.5]}]], {}, "NumPy array"),
        ([[{1: "a"}]], {}, "name must be a string"),
        ([[{"v": np.ones(2)}, {"v": np.ones(3)}]], {}, "token 1: feature 'v' must be an array of 2"),
        ([np.ones((1, 2)), np.ones((1, 3))], {}, "sample 1: has 3 features"),
        ([sparse.eye(2), sparse.eye(3)], {}, "sample 1: has 3 features"),
        ([[[1.0, 2.0], [1.0]]], {}, "differ in length"),
        ([np.ones((1, 2)), ["a"]], {}, "sample 1: expected a row of 2 numbers"),
        ([["a"], np.ones((1, 2))], {}, "sample 1: holds rows of numbers"),
        ([(["a"], np.ones((2, 2)))], {}, r"1 token\(s\) but 2 vector"),
        ([(["a"], np.ones((1, 2))), ["b"]], {}, "sample 1: has no vectors"),
        ([np.ones((1, 2))], {"features": "text"}, "holds rows of numbers"),
        ([np.ones((1, 2))], {"n_hash": 4}, "apply to named features"),
        ([["a"]], {"features": "txet"}, "features must be"),
        ([["a"]], {"min_count": 0}, "min_count must be"),
        ([["a"]], {"n_hash": 0.5}, "n_hash must be"),
    ],
)
def test_bad_input(X, params, message):
    with pytest.raises(InputError, match=message):
        fitted(X, **params)


def test_shards_must_agree():
    encoder = SequenceEncoder({})
    with pytest.raises(InputError, match=r"one shard are words.*another are feature dicts"):
        encoder.adopt([encoder.survey([["a"]]), encoder.survey([[["a"]]])])


def test_a_sequence_beyond_the_limit(monkeypatch):
    monkeypatch.setenv("STRUCTMARGIN_MAX_SEQUENCE_LENGTH", "2")
    with pytest.raises(LimitError, match="sample 1"):
        fitted([["a"], ["a", "b", "c"]])


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "other"},
        {"width": -1},
        {"vectors": [["v", "2"]]},
        {"indexes": []},
        {"indexes": [{"names": np.array([97], np.uint8)}]},
        {"indexes": [{"names": np.array([97, 255, 97, 255], np.uint8)}]},
        {"indexes": [{"size": 4, "kept": np.array([4])}]},
        {"kind": "sparse"},
        {"kind": "table"},
    ],
)
def test_damaged_state(change):
    encoder, _ = fitted([[["a", "b"]]])
    with pytest.raises(ModelFileError):
        encoder.restore(encoder.to_state() | change)
        encoder.encode([[["a"]]])
