"""Runs of plain labels as spans, and windows over rows of numbers."""

import json
from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from structmargin import InputError, SequenceSVM, load, load_predictor
from tests.cli.command_files import write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ADDRESSES = (
    "12 number\nOld street\nMill street\nLane street\nYork city\n\n7 number\nHigh street\nRoad street\nBath city\n"
)
SPEECH = "the D\ndog N\nsaw V\nthe D\ntoy N\ncar N\n\nthe D\ncat N\nbit V\nthe D\ndog N\n"


def raw_spans(training, text, *options, at_predict=()):
    assert run("train", "sequence", write("a.conll", training), "-C", 10, "-o", "m", *options).status == 0
    return json.loads(run("predict", "m", "-", "--format", "text", *at_predict, stdin=text.encode()).out)["spans"]


def test_fields_are_runs_and_parts_of_speech_are_words():
    spans = raw_spans(ADDRESSES, "7 Old Mill Road York", at_predict=["--margins"])
    assert [(span["label"], span["text"]) for span in spans] == [
        ("number", "7"),
        ("street", "Old Mill Road"),
        ("city", "York"),
    ]
    document = (model := load_predictor("m")).tokenize("7 Old Mill Road York")
    assert document.entities(model.predict([document.words])[0])[1] == (2, 15, "street")
    assert [span["margin"] for span in spans] == [span.margin for span in model.predict_spans([document.words])[0]]
    assert len(raw_spans(ADDRESSES, "7 Old Mill Road York", "--spans", "tokens")) == 5
    assert len(raw_spans(SPEECH, "the toy car")) == 3
    assert len(raw_spans(SPEECH, "the toy car", "--spans", "runs")) == 2
    assert [span["text"] for span in raw_spans("Ann PER\nLee PER\nsat O\n", "Ann Lee sat")] == ["Ann Lee"]


def test_a_runs_margin_is_the_lead_over_the_best_tagging_without_it():
    random = np.random.default_rng(0)
    X, y = list(random.normal(size=(8, 5, 2))), random.integers(3, size=(8, 5)).tolist()
    model = SequenceSVM(C=1).fit(X, y).calibrate(X, y)
    for spans, ranked in zip(model.predict_spans(X), model.predict_kbest(X, 3**5), strict=True):
        assert [span.label for span in spans for _ in range(span.start, span.end)] == ranked[0][0]
        for label, start, end, margin, probability in spans:
            wanted = [False, *[True] * (end - start), False]
            rivals = (
                score
                for tags, score in ranked
                if [tag == label for tag in [None, *tags, None][start : end + 2]] != wanted
            )
            assert margin == pytest.approx(ranked[0][1] - next(rivals)) and 0 < probability < 1


def slopes(seed):
    """Random walks, labelled by whether the next reading is higher."""
    steps = np.random.default_rng(seed).choice([-1.0, 1.0], size=(20, 12))
    walks = steps.cumsum(axis=1)
    return [walk[:, None] for walk in walks], [[*np.where(each[1:] > 0, "up", "down"), "end"] for each in steps]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_window_is_the_neighbours_rows_within_each_sequence(form):
    X, y = slopes(0)
    X, y = [*X, X[0][:1], X[0][:0]], [*y, ["end"], []]
    X = [np.column_stack([x, x > 0]) for x in X]
    by_hand = [x[np.clip(np.arange(len(x))[:, None] + np.arange(-2, 3), 0, len(x) - 1)].reshape(-1, 10) for x in X]
    model = SequenceSVM(window=2).fit(list(map(form, X)), y)
    assert model.coef_ == pytest.approx(SequenceSVM().fit(list(map(form, by_hand)), y).coef_)
    assert model.feature_names_ == [f"x{column}[{offset}]" for offset, column in product(range(-2, 3), range(2))]
    model.save("m")
    assert [load("m").predict([form(x)])[0] for x in X] == model.predict(list(map(form, X)))


@pytest.mark.parametrize("sites", [1, 40])
def test_a_window_over_an_interleaved_table(sites):
    for name, seed in ("a.csv", 0), ("b.csv", 1):
        X, y = slopes(seed)
        rows = (f"{n},{X[n][t, 0]},site{(t + 7 * n) % sites},{y[n][t]}\n" for t in range(12) for n in range(20))
        write(name, "sequence,level,site,state\n" + "".join(rows))

    def accuracy(*options):
        assert run("train", "sequence", "a.csv", "-C", 10, "-o", "m", *options).status == 0
        return run("evaluate", "m", "b.csv", "--json").json["accuracy"]

    assert accuracy() < 0.7 and accuracy("--window", 1) > 0.95
    frames = [frame for _, frame in pd.read_csv("b.csv").groupby("sequence")]
    assert load("m").score(frames, y) > 0.95 and "level[1]" in load("m").feature_names_


def test_words_have_a_window_of_their_own():
    with pytest.raises(InputError, match=r"TextFeatures\(window"):
        SequenceSVM(window=1).fit([["a", "b"]], [["x", "y"]])
