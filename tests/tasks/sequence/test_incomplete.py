"""Unknown and partly known labels: the rounds against an independent QP and brute force, and every file format."""

import json
from itertools import pairwise, product

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from structmargin import InputError, SequenceSVM, load, read_spans
from structmargin.base.partial_labels import agrees
from structmargin.base.trainer import LocalTrainer
from structmargin.metrics import chunk_report, token_report
from structmargin.report.convergence import gap_curves, objective_curves
from tests import qp
from tests.cli.command_files import write
from tests.cli.commands import run
from tests.tasks.sequence.brute import K, flat_weights, joint_feature
from tests.tasks.sequence.test_cases import evaluate, jsonl, refused, spans, train

pytestmark = pytest.mark.usefixtures("in_empty_folder")

COSTS = np.array([[0, 0.3, 2.5], [1.7, 0, 0.4], [0.9, 1.2, 0]])
OBSERVED = [[0, 1, 2], [None, 1, None, {0, 2}], [], [2, None], [None, None], [{1, 2}, None, 0], [1, None, None, 0]]


def allowed(label):
    return range(K) if label is None else label if isinstance(label, set) else [label]


def loss_of(loss, observed, tags):
    costs = 1 - np.eye(K) if isinstance(loss, str) else loss
    total = sum(min(costs[true, tag] for true in allowed(label)) for label, tag in zip(observed, tags, strict=True))
    return min(total, 1) if isinstance(loss, str) and loss == "zero_one" else total


def legal(taggings):
    return [tags for tags in taggings if (2, 0) not in pairwise(tags)]


def outputs(x, observed, truth, loss):
    every = legal(product(range(K), repeat=len(x)))
    return [(loss_of(loss, observed, tags), joint_feature(x, truth) - joint_feature(x, tags)) for tags in every]


@pytest.mark.parametrize("loss", ["hamming", "zero_one", COSTS], ids=["hamming", "zero_one", "costs"])
@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_each_round_brackets_its_qp_and_reports_the_latent_objective(monkeypatch, rescaling, penalty, loss):
    X = [np.random.default_rng(n).normal(size=(len(tags), 2)) for n, tags in enumerate(OBSERVED)]
    solver = "cutting_plane" if penalty == "quadratic" and rescaling == "slack" else "dual_ascent"
    settings, solves, solve = {"C": 0.7, "rescaling": rescaling, "penalty": penalty}, [], LocalTrainer._solve

    def recording(trainer, settings):
        solution = solve(trainer, settings)
        if trainer.stage:
            solves.append((trainer._problem.truth.copy(), solution, dict(solution.results)))
        return solution

    monkeypatch.setattr(LocalTrainer, "_solve", recording)
    model = SequenceSVM(loss=loss, forbidden=[(2, 0)], solver=solver, tol=1e-4, max_rounds=30, **settings)
    model.fit(X, OBSERVED)
    latent = []
    for truth, solution, results in solves:
        truths = np.split(truth, np.cumsum(list(map(len, X)))[:-1])
        assert all(loss_of("hamming", *pair) == 0 and legal([pair[1]]) for pair in zip(OBSERVED, truths, strict=True))
        # A sequence of which nothing is known has no slack.
        posed = [outputs(*each, loss) for each in zip(X, OBSERVED, truths, strict=True) if each[1] != [None, None]]
        assert results["dual"] - 1e-6 <= qp.optimum(posed, **settings) <= results["primal"] + 1e-6
        (scorer,) = solution.weights.blocks
        w = np.r_[np.column_stack([scorer.matrix.T, scorer.intercept]).ravel(), solution.weights.plain]
        assert results["primal"] == pytest.approx(qp.primal(w, posed, **settings))
        best = []
        for x, observed in zip(X, OBSERVED, strict=True):
            each = [outputs(x, observed, tags, loss) for tags in legal(product(*map(allowed, observed)))]
            best.append(each[qp.slacks(w, each, rescaling, penalty).argmin()])
        latent.append(pytest.approx(qp.primal(w, best, **settings)))
    assert np.array_equal(w, flat_weights(model)) and model.settled_ and model.gap_ <= 1e-4
    assert all(value in latent for value in model.objectives_) and model.objectives_[-1] == latent[-1]
    assert all(after <= before * (1 + 2e-4) for before, after in pairwise(model.objectives_))


WORDS = [["Ann", "Lee", "sat"], ["Bo", "sat", "down"], ["so", "Ann", "Lee"]]
TAGS = [["B-PER", None, "O"], [None, "O", None], ["O", None, "I-PER"]]


def test_completions_obey_the_chunk_scheme():
    model = SequenceSVM(C=10).fit(WORDS, [[None, "I-PER", "O"], [None, "O", "O"], ["O", None, "I-PER"]])
    assert model.constraints_ == "bio" and model.predict(WORDS[2:]) == [["O", "B-PER", "I-PER"]]
    with pytest.raises(InputError, match="sample 1: the constraints allow no tagging"):
        SequenceSVM().fit(WORDS[:2], [["B-PER", "I-PER", "B-LOC"], ["O", {"I-PER", "I-LOC"}, "O"]])
    with pytest.raises(InputError, match="sample 0, token 1: the choice of labels leaves none"):
        SequenceSVM().fit(WORDS[:1], [["a", set(), "b"]])


@pytest.mark.parametrize(
    "first", [np.array([2, -100, 0]), np.ma.array([2, 1, 0], mask=[0, 1, 0]), pd.Series([2, None, 0], dtype="Int64")]
)
def test_the_training_labels_serve_as_pins(first):
    model = SequenceSVM(C=10).fit(WORDS[:2], [[0, 1, 2], [1, 2, 0]])
    assert model.predict(WORDS[:1], allowed=[first]) == model.predict(WORDS[:1], allowed=[[2, None, 0]])


def test_the_plots_part_the_rounds():
    rounds = [0, 0, 1, 1, 2, 2]
    entry = {"certified": False, "primal": 2.0, "dual": 1.0, "gap": 0.5}
    history = [entry | {"pass": at, "round": number} for at, number in enumerate(rounds, 1)]
    for curves in (objective_curves(history), gap_curves(history, {"tol": 0.01})):
        line, marks = curves.series[0], curves.series[-1]
        assert line.x.tolist() == [3, 4, 4.5, 5, 6] and np.isnan(line.y).tolist() == [0, 0, 1, 0, 0]
        assert marks.name == "new round" and set(marks.x) == {4.5}


def test_every_spelling_of_an_unknown_label_in_python():
    def weights(mark, wrap=list):
        y = [wrap([{"B-PER": 1, "I-PER": 2, "O": 0, None: mark}[tag] for tag in tags]) for tags in TAGS]
        model = SequenceSVM().fit(WORDS, y)
        assert model.classes_.tolist() == [0, 1, 2] and model.score(WORDS, y) == 1
        return model.coef_.tolist()

    assert weights(None) == weights(-100, np.array) == weights(np.nan, pd.Series) == weights({0, 1, 2})
    assert weights(None) == weights(None, lambda tags: pd.array(tags, "Int64"))
    assert SequenceSVM().fit(WORDS[:1], [["a", -100, "b"]]).classes_.tolist() == ["a", "b"]
    whole = SequenceSVM().fit(WORDS[:1], [[-100, -1, {0}]])
    assert whole.classes_.tolist() == [-100, -1, 0] and whole.objectives_ == [whole.primal_] and whole.n_rounds_ == 1


def lines(mark, line, between="\n", head=""):
    sentences = enumerate(zip(WORDS, TAGS, strict=True))
    rows = ([(n, t + 1, word, tags[t] or mark) for t, word in enumerate(words)] for n, (words, tags) in sentences)
    return head + between.join("".join(line.format(*row) + "\n" for row in each) for each in rows)


def lists(mark):
    return [{"tokens": words, "tags": [tag or mark for tag in tags]} for words, tags in zip(WORDS, TAGS, strict=True)]


FILES = {
    "empty.conll": (lines("", "{2}\t{3}"), ()),
    "masked.conll": (lines("-100", "{2} {3}"), ()),
    "null.conll": (lines("null", "{2} {3}"), ()),
    "first.conll": (lines("?", "{3} {2}"), ("--unknown", "?")),
    "either.conll": (lines("O|B-PER|I-PER", "{2} {3}"), ("--either", "|")),
    "a.conllu": (lines("_", "{1}\t{2}\t_\t{3}\t_\t_\t_\t_\t_\t_"), ("--unknown", "_")),
    "a.csv": (lines("", "{0},{2},{3}", "", "sentence,word,tag\n"), ()),
    "r.csv": (lines("NA", "{0},{2},{3}", "", "sentence,word,tag\n"), ("--unknown", "NA")),
    "lines.txt": ("".join(f"{' '.join(r['tokens'])}\t{' '.join(r['tags'])}\n" for r in lists("?")), ("--unknown", "?")),
    "null.jsonl": (jsonl(*lists(None)), ()),
    "masked.jsonl": (jsonl(*lists(-100)), ()),
    "choice.jsonl": (jsonl(*lists(["O", "B-PER", "I-PER"])), ()),
    "a.parquet": (None, ()),
}


@pytest.mark.parametrize("name", FILES)
def test_every_file_gives_the_model_that_python_does(name):
    pq.write_table(pa.Table.from_pylist(lists(None)), "a.parquet")
    text, options = FILES[name]
    assert "unknown or a choice for 4 of 9 tokens" in train(text, *options, name=name).err
    assert np.array_equal(load("m").coef_, SequenceSVM(C=10).fit(WORDS, TAGS).coef_)
    scores = evaluate(name)
    assert (scores["n_tokens"], scores["accuracy"]) == (9 if name[:6] in ("either", "choice") else 5, 1)


@pytest.mark.parametrize(
    "text", ["a\tw=1\n\tw=2\nb\tw=3\n", "1 qid:1 1:1\nqid:1 2:1\n2 qid:1 3:1\n", "a\t\nb\tx\nc\t\nd\t\ne\ty\nf\t\n"]
)
def test_attributes_numbered_features_and_columns_that_are_mostly_blank(text):
    train(text)
    assert len(load("m").classes_) == evaluate("data.txt")["n_tokens"] == 2


@pytest.mark.parametrize(
    ("name", "text", "label"),
    [
        ("a.csv", "sequence,load,mode,notes\nA,0.1,idle,\nA,0.3,idle,check\nA,4.9,run,\nB,4.8,run,swapped\n", 3),
        ("a.txt", "a\tidle\t\nb\tidle\tcheck\nc\trun\t\nd\trun\t\ne\trun\tswapped\n", 2),
    ],
)
def test_a_last_column_of_remarks_is_not_taken_for_labels_with_holes(name, text, label):
    assert "has empty cells, so it may not be the label" in refused(text, name=name)
    train(text, "--label", label, name=name)
    assert load("m").classes_.tolist() == ["idle", "run"]


def test_integer_labels_after_a_record_with_none():
    train(jsonl({"tokens": ["so"], "tags": [None]}, {"tokens": ["Bo", "sat"], "tags": [1, 0]}))
    assert load("m").classes_.tolist() == [0, 1]


def test_marks_that_were_not_named():
    assert "--unknown" in refused("a B-X\nb I-X\nc ?\nd B-Y\ne O\n")
    assert "--unknown" in train("a x\nb ?\nc y\n").err
    train("a x\nb null\n", "--unknown", "?")
    assert load("m").classes_.tolist() == ["null", "x"] and evaluate("data.txt")["n_tokens"] == 2


def test_the_other_commands_leave_unknown_labels_out():
    data = write("a.conll", "\n".join([FILES["either.conll"][0].replace("O|", ""), FILES["null.conll"][0]] * 2))
    tuned = run(
        "tune", "sequence", data, "--either", "|", "--grid", "1,10", "--calibrate", data, "-o", "m", "--max-weights", 99
    )
    assert tuned.status == 0 and "settled after round" in run("inspect", "m").out, tuned.err
    assert run("report", "m", data, "-o", "r.html").status == 0
    assert load("m").predict_tokens(WORDS)[0][0].probability > 0.5


def test_scores_and_calibration_skip_unknown_labels():
    truth, guess = [["B-X", None, {"O", "B-Y"}, {"B-X", "B-Y"}]], [["B-X", "B-X", "B-Y", "O"]]
    tokens, chunks = token_report(truth, guess), chunk_report(truth, guess)
    assert (tokens.n_true, tokens.n_correct) == (3, 2) == (chunks.n_true, chunks.n_correct) and chunks.precision == 1
    model = SequenceSVM(C=10).fit(WORDS, TAGS).calibrate(WORDS, TAGS)
    assert model.predict_tokens(WORDS)[0][0].probability == pytest.approx(6 / 7)  # five right out of five, smoothed
    assert model.predict_spans(WORDS)[0][0].probability is None  # no span has all its labels


def span(text, word, label, **more):
    return {"start": text.index(word), "end": text.index(word) + len(word), "label": label, **more}


def test_unmarked_text_and_rejected_spans():
    text = "Bo saw Rome today"
    records = [
        {"text": text, "spans": [span(text, "Bo", "PER"), span(text, "Rome", "PER", answer="reject")]},
        {"text": text, "spans": [span(text, "today", "PER")], "answer": "reject"},
        {"text": text, "spans": [span(text, "Bo", "PER"), span(text, "saw", "PER")], "answer": "reject"},
    ]
    with pytest.warns(UserWarning, match=r"1 text\(s\)"):
        documents = read_spans(write("a.jsonl", jsonl(*records)), unmarked="unknown")
    first, second = (
        ["".join(t[0] for t in ("B-PER", "I-PER", "O") if agrees(tag, t)) for tag in d.tags] for d in documents
    )
    assert first == ["B", "BO", "O", "BIO"] and second == ["BIO", "BIO", "BIO", "O"]
    train(None, "--unmarked", "unknown", name="a.jsonl")
    assert {("Bo", "PER")} <= set(spans(text)) <= {("Bo", "PER"), ("saw", "PER")}
    only_marks = jsonl({"text": text, "spans": [span(text, "Bo", "PER")]})
    assert "nothing is known not to be an entity" in refused(only_marks, "--unmarked", "unknown")


def test_files_that_each_mark_their_own_types():
    people, places = ["Ann", "Bo", "Cy"], ["Rome", "Oslo", "York"]
    texts = [(f"{who} went to {where} today", who, where) for who, where in product(people, places)]
    write("people.jsonl", jsonl(*({"text": t, "spans": [span(t, who, "PER")]} for t, who, _ in texts[:6])))
    write("places.jsonl", jsonl(*({"text": t, "spans": [span(t, where, "LOC")]} for t, _, where in texts[6:])))
    train(None, "places.jsonl", "--unmarked", "other-types", name="people.jsonl")
    assert spans("Cy went to Oslo today") == [("Cy", "PER"), ("Oslo", "LOC")]
    scores = json.loads(run("evaluate", "m", "people.jsonl", "--json").out)
    assert (scores["n_predicted"], scores["f1"]) == (6, 1)
    train(None, "places.jsonl", name="people.jsonl")
    assert len(spans("Cy went to Oslo today")) < 2
