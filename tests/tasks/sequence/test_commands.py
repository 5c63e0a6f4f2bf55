import json
import re

import numpy as np
import pandas as pd
import pytest

from structmargin import SequenceSVM, Template, load
from tests.cli.commands import run

CONLL = "Ann N B-PER\nLee N I-PER\nsings V O\n\nin P O\nNew N B-LOC\nYork N I-LOC\n\nBob N B-PER\nleft V O\n\n"
SENTENCES = [[line.split() for line in block.splitlines()] for block in CONLL.strip().split("\n\n")]
TAGS = [[token[-1] for token in sentence] for sentence in SENTENCES]
SPANS = [
    {"text": "Ann Lee lives in New York.", "label": [[0, 7, "PER"], [17, 25, "LOC"]]},
    {"text": "Bob left Paris.", "label": [[0, 3, "PER"], [9, 14, "LOC"]]},
    {"text": "", "label": []},
]


def columns(*chosen, separator=" "):
    return "".join("".join(separator.join(t[c] for c in chosen) + "\n" for t in tokens) + "\n" for tokens in SENTENCES)


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(text, name="data.txt"):
        (tmp_path / name).write_bytes(text.encode())
        return name

    return write


def train(path, *options):
    return run("train", "sequence", path, "-o", "m", "-C", 10, "--json", *options).json


def predict(path, *options):
    outcome = run("predict", "m", path, *options)
    assert outcome.status == 0, outcome.err
    return outcome.out


def refusal(*arguments):
    outcome = run(*arguments)
    assert outcome.status in (1, 2) and "Traceback" not in outcome.err
    return outcome.err


def test_columns_from_training_to_scores(write):
    trained = train(write(CONLL))
    assert trained["n_examples"] == 3 and trained["gap"] <= 0.01
    assert predict("data.txt") == columns(0, 1, 2, 2)
    assert predict(write(columns(0, 1), "bare.txt")) == CONLL
    assert load("m").predict([[token[:2] for token in sentence] for sentence in SENTENCES]) == TAGS
    gold = write(CONLL.replace("New N B-LOC", "New N I-LOC").replace("left V O", "left V B-NEW"), "gold.txt")
    scores = run("evaluate", "m", gold, "--json").json
    assert (scores["accuracy"], scores["loss"], scores["precision"], scores["recall"]) == (0.75, 2 / 3, 1, 0.75)
    assert (scores["mode"], scores["strict"]["precision"], scores["types"]["PER"]["f1"]) == ("lenient", 2 / 3, 1)
    assert {"true": "I-LOC", "predicted": "B-LOC", "count": 1} in scores["confusions"]
    assert run("evaluate", "m", gold, "--json", "--strict").json["f1"] == 2 / 3
    report = run("evaluate", "m", gold)
    assert "Lenient chunks: precision 100.00%" in report.out and "Strict IOB2 chunks" in report.out
    assert "'B-NEW'" in report.err
    assert "has 1 column, but the training data had 3" in refusal("predict", "m", write(columns(0), "one.txt"))
    assert "has 2 columns" in refusal("evaluate", "m", "bare.txt")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("#sale\tTAG\nroom\tN\n#\tSYM\n9\tNUM\n", [["TAG", "N", "SYM", "NUM"]]),
        ("a\tX\r\n\r\nb\tY\r\n", [["X"], ["Y"]]),
        ("a\tX\n\nb\tY", [["X"], ["Y"]]),
        ("note\tNN\n:\t:\n9:30\tCD\n", [["NN", ":", "CD"]]),
    ],
)
def test_awkward_tokens_and_line_ends(write, text, expected):
    train(write(text, "data.tsv"))
    assert run("predict", "m", "-", "--json", stdin=text.encode()).json["predictions"] == expected


def test_the_label_in_another_column(write):
    train(write(columns(2, 0, 1)), "--label", 1, "--columns", 2)
    assert predict(write(columns(0, 1), "bare.txt")) == CONLL
    assert run("evaluate", "m", write(columns(0, 2), "b.txt"), "--columns", 1, "--json").json["f1"] == 1
    assert "--label 7: the columns are numbered from 1 to 3" in refusal(
        "train", "sequence", "data.txt", "-o", "m", "--label", 7
    )


def test_a_template_and_inspect(write):
    assert train(write(CONLL), "--template", write("U:%x[0,0]\nB\n", "t"))["n_features"] == 8
    found = run("inspect", "m", "--top", 2, "--json").json
    assert {each["feature"] for each in found["weights"]["B-PER"]} == {"U:Ann", "U:Bob"}
    assert len(found["transitions"]) == 2 and "U:Ann" in run("inspect", "m").out
    command = "train", "sequence", "data.txt", "-o", "m", "--template"
    assert "t, line 2: reads column 2" in refusal(*command, write("\nU:%x[0,2]\n", "t"))
    assert "--window" in refusal(*command, "t", "--window", 1)


def test_options_reach_the_estimator(write):
    files = "--gazetteer", write("New York\n", "city.txt"), "--costs", write("B-PER,O,3\n", "costs.csv")
    trained = train(
        write(CONLL), *files, "--window", 1, "--forbidden", "-", "B-LOC", "--max-weights", 30, "--min-count", 1
    )
    model = load("m")
    assert model.features._to_state() == {"window": 1, "affixes": 5, "gazetteers": {"city": [["new", "york"]]}}
    assert model.loss == {("B-PER", "O"): 3}
    assert np.count_nonzero(model.coef_) <= 30 and trained["primal"] >= trained["dual"]
    assert model.forbidden == [(None, "B-LOC")]


@pytest.mark.parametrize(("start", "line"), [("", 38), ("@weight:0\nO\tw=a\n\n", 41)])
def test_a_repaired_tag_is_reported_at_its_line(write, start, line):
    text = start + "B-X\tw=a\nO\tw=b\n\n" * 12 + "O\tw=b\nI-X\tw=a\n"
    outcome = run("train", "sequence", write(text), "-o", "m", "--format", "crfsuite", "-q")
    assert f"the first is at data.txt, line {line}, where 'I-X' became 'B-X'" in outcome.err


def test_an_empty_gazetteer(write):
    options = "-o", "m", "--gazetteer", write(" \n", "city.txt")
    assert "city.txt: the gazetteer is empty" in refusal("train", "sequence", write(CONLL), *options)


def test_latin_1_and_utf_8_give_the_same_model(write, tmp_path):
    text = CONLL.replace("Ann", "Añón").replace("York", "Málaga")
    train(write(text))
    expected = load("m")
    (tmp_path / "old.txt").write_bytes(text.encode("latin-1"))
    train("old.txt", "--encoding", "latin-1")
    assert "word[0]=Añón" in expected.feature_names_
    assert load("m").feature_names_ == expected.feature_names_
    assert (load("m").coef_ == expected.coef_).all()
    assert predict("data.txt") == predict("old.txt", "--encoding", "latin-1")
    assert "line 1: byte 0xf1 is not valid UTF-8" in refusal("predict", "m", "old.txt")


@pytest.mark.parametrize("second", ["A/DT cat/NN naps/VBZ", "Go/VB and/or/CC"])
def test_lines_of_words_with_slashed_tags_do_not_pass_for_columns(write, second):
    refused = run("train", "sequence", write(f"The/DT dog/NN barks/VBZ\n{second}\n"), "-o", "model")
    assert refused.status == 1 and "data.txt: the lines look like sentences of word/TAG" in refused.err
    dates = write("1/2 a/b\n3/4 a/c\n")
    assert run("train", "sequence", dates, "--format", "conll", "-o", "model", "--json").json["n_examples"] == 1


def test_spaces_around_an_entity_label_are_dropped(write):
    train(write(jsonl(SPANS).replace('"PER"', '" PER "', 1), "a.jsonl"))
    assert load("m").classes_.tolist() == ["B-LOC", "B-PER", "I-LOC", "I-PER", "O"]


def test_max_length_applies_to_training_alone(write):
    assert train(write(CONLL), "--max-length", 2)["n_examples"] == 1
    assert run("evaluate", "m", "data.txt", "--json").json["n_examples"] == 3


def test_margins_runners_up_and_explanations(write):
    train(write(CONLL), "--calibrate", write(CONLL + CONLL.replace("PER", "LOC"), "dev.txt"))
    first = predict("data.txt", "--margins", "--k-best", 3).split("\n")[0].split()
    assert len(first) == 8 and float(first[4]) > 0 and 0 < float(first[5]) < 1
    assert re.search(r"B-PER\tover \S+: .+ [-+]\d", predict("data.txt", "--explain", 1))
    record = json.loads(predict("data.txt", "--json", "--margins", "--k-best", 2))["predictions"][0]
    assert record["labels"] == record["k_best"][0]["labels"] == TAGS[0]
    assert [record["spans"][0][key] for key in ("label", "start", "end")] == ["PER", 0, 2]


def test_spans_from_json_lines_to_raw_text(write):
    train(write(jsonl(SPANS), "a.jsonl"))
    assert run("evaluate", "m", "a.jsonl", "--json").json["f1"] == 1
    found = list(map(json.loads, predict(write("  Bob left  Paris.\n\nAnn Lee\n"), "--margins").splitlines()))
    assert [len(record["spans"]) for record in found] == [2, 0, 1]
    assert found[0]["spans"][1].pop("margin") > 0
    assert found[0]["spans"][1] == {"start": 12, "end": 17, "label": "LOC", "text": "Paris"}
    record = json.loads(predict(write(jsonl([{"id": 7, "text": "Bob"}]), "b.jsonl"), "--k-best", 2, "--explain", 1))
    assert (record["id"], len(record["k_best"]), record["explanations"][0]["end"]) == (7, 2, 3)


def test_raw_text_for_a_model_of_columns(write):
    train(write(columns(0, 2)))
    assert json.loads(predict(write("Ann Lee sings\n", "raw.txt")))["spans"][0]["text"] == "Ann Lee"
    train(write(CONLL))
    assert "the model reads 2" in refusal("predict", "m", "raw.txt", "--format", "text")


def test_conllu(write):
    rows = [("1-2", "don't", "_"), ("1", "do", "AUX"), ("2", "not", "PART"), ("3", "go", "VERB")]
    text = "# text = don't go\n" + "".join("\t".join([i, word, "_", tag, *"_" * 6]) + "\n" for i, word, tag in rows)
    train(write(text + "\n", "a.conllu"))
    assert predict(write(re.sub("AUX|PART|VERB", "_", text), "b.conllu")) == text + "\n"
    assert predict(write("do\nnot\n")) == "do AUX\nnot PART\n\n"
    scores = run("evaluate", "m", "a.conllu", "--json").json
    assert scores["accuracy"] == 1 and "f1" not in scores
    assert "add --json" in refusal("predict", "m", "a.conllu", "--margins")


@pytest.mark.parametrize(
    ("text", "unseen"),
    [
        ("1\tw=a\tlen:2\n2\tw=b\n\n2\tw=b\tlen:-1\n", "\tw=a\tw=new\tlen:2\n"),
        ("1 qid:1 1:1 3:2\n2 qid:1 2:1\n2 qid:2 2:1\n", "qid:1 1:1 3:2 99:1\n"),
    ],
)
def test_formats_that_hold_features(write, text, unseen):
    train(write(text))
    assert predict("data.txt") == "1\n2\n\n2\n\n"
    assert predict(write(unseen, "new.txt")) == "1\n\n"
    assert "no token has a label" in refusal("evaluate", "m", "new.txt")
    assert "but the model reads" in refusal("predict", "m", write(jsonl(SPANS), "a.jsonl"))
    assert "is for words" in refusal("train", "sequence", "data.txt", "-o", "m", "--affixes", 1)


def test_a_table_with_a_column_of_sequences(write):
    text = "run,temp,state\na,1.5,cold\n,2,cold\na,30,hot\nb,31,hot\nb,1,cold\n"
    assert "give --sequence one of 'run', 'temp'" in refusal("train", "sequence", write(text, "a.csv"), "-o", "m")
    assert train("a.csv", "--sequence", "run")["n_examples"] == 2
    new = write("TEMP,run\n29,x\n0,y\n", "b.csv")
    assert predict(new) == "TEMP,run,prediction\n29,x,hot\n0,y,cold\n"
    assert load("m").predict([pd.DataFrame({"temp": [0, 33]})]) == [["cold", "hot"]]
    assert "b.csv, line 3" in refusal("predict", "m", write("temp,run\n29,x\nwarm,y\n", "b.csv"))


def test_models_that_were_trained_in_python(write):
    X = [[token[:2] for token in sentence] for sentence in SENTENCES]
    for features in ("text", Template("U:%x[0,0]")):
        SequenceSVM(C=10, features=features).fit(X, TAGS).save("m")
        assert run("evaluate", "m", write(CONLL), "--json").json["f1"] == 1
        assert predict(write(columns(0, 1))) == CONLL
    SequenceSVM(C=10).fit([np.eye(2)], [[5, 7]]).save("m")
    assert run("evaluate", "m", write("5 qid:1 1:1\n7 qid:1 2:1\n"), "--json").json["accuracy"] == 1
    SequenceSVM(C=10).fit([pd.DataFrame({"x": [-1, 1]})], [["a", "b"]]).save("m")
    assert predict(write("s,x\n1,2\n", "a.csv"), "--sequence", "s") == "s,x,prediction\n1,2,b\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("a X\nb X\n", "'X'"),
        ("a X\nb Y\nc\n", "data.txt, line 3"),
        ("a\nb\n", "data.txt, line 1: a token needs a label"),
        ("1 qid:1 1:1\n2 qid:1 1:nan\n", "data.txt, line 2"),
    ],
)
def test_bad_training_files(write, text, message):
    assert message in refusal("train", "sequence", write(text), "-o", "m")


def test_tune(write):
    tuned = run("tune", "sequence", write(CONLL), "-o", "m", "--dev", "data.txt", "--metric", "f1", "--json").json
    assert tuned["score"] == 1


@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("crfsuite/train_small.txt", 35),
        ("svm-hmm/declaration_of_independence.dat", 36),
        ("crfpp/seg/train.data", 36),
        ("conllu/en_partut-ud-dev.conllu", 156),
    ],
)
def test_files_of_other_tools(data, write, name, count):
    assert train(data / "formats" / name, "--tol", 0.5, "-C", 0.1)["n_examples"] == count
    assert run("evaluate", "m", data / "formats" / name, "--json").json["accuracy"] > 0.7


def test_the_demo_shows_the_chain_ahead():
    outcome = run("demo")
    alone, together = (float(share) for share in re.findall(r"SVM\) +[\d.]+% +([\d.]+)%", outcome.out))
    assert together > alone + 4 and "composed" in outcome.out
