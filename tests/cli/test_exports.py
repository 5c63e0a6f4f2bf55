"""Files as other tools export them, models that cross between Python and the commands, and likely slips."""

import json
import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from structmargin import HomologySVM, MulticlassSVM, TaxonomySVM, Template, load
from structmargin.base.trainer import LocalTrainer
from structmargin.errors import InputError, InputWarning
from structmargin.io.source import source
from structmargin.tables.formats.delimited import read_rows
from tests.cli.command_files import fruit, refusal, write
from tests.cli.commands import run
from tests.io.saving import workbook

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WORDS = [["Ann", "Lee", "paid", "007", ","], ["Bob", "left", "NA"]]
TAGS = [["B-PER", "I-PER", "O", "O", "O"], ["B-PER", "O", "B-LOC"]]
SHOP = pd.DataFrame(
    [
        ("steel pan", "home/kitchen", "home", "kitchen", "pans", "red"),
        ("soft towel", "home/bath", "home", "bath", "", "blue"),
        ("loud speaker", "tech/audio", "tech", "audio", "speakers", "red"),
    ]
    * 3,
    columns=["title", "category", "top", "middle", "bottom", "colour"],
)


def train(task, path, *options):
    outcome = run("train", task, path, "-o", "m", "-C", 10, "-q", *options)
    assert outcome.status == 0, outcome.err
    return outcome


def lines_of(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def word_table(**more):
    rows = [
        {"Sentence #": "" if at else f"Sentence: {n}", **more, "Word": word, "Tag": tag}
        for n, sentence in enumerate(zip(WORDS, TAGS, strict=True))
        for at, (word, tag) in enumerate(zip(*sentence, strict=True))
    ]
    return pd.DataFrame(rows).to_csv(index=False, lineterminator="\n")


@pytest.mark.parametrize("more", [{}, {"POS": "N"}])
def test_a_table_of_words_gets_text_features(more):
    text = word_table(**more)
    assert "'Word' holds the words" in train("sequence", write("a.csv", text)).err
    assert {"word[0]=007", "word[0]=NA", "word[0]=,", "suffix2[0]=ee"} <= set(load("m").feature_names_)
    expected = [f"{line},{line.rpartition(',')[2]}" for line in text.splitlines()[1:]]
    assert run("predict", "m", "a.csv").out.splitlines()[1:] == expected
    assert run("evaluate", "m", "a.csv", "--json").json["f1"] == 1


def test_a_model_from_a_table_of_words_tags_plain_text():
    train("sequence", write("a.csv", word_table()), "--sequence", "Sentence #", "--label", "Tag")
    found = json.loads(run("predict", "m", "-", stdin=b"Ann Lee paid\n").out)
    assert [span["text"] for span in found["spans"]] == ["Ann Lee"]
    assert run("predict", "m", "-", stdin=word_table().encode()).out.startswith("Sentence #,Word,Tag,prediction\n")
    train("sequence", write("a.csv", word_table(POS="N")))
    assert "the model reads 2" in refusal(run("predict", "m", "-", stdin=b"Ann Lee paid up\n"))


@pytest.mark.parametrize("gap", ["\t", " "])
def test_a_header_above_columns_is_no_token(gap):
    text = "Word Tag\nAnn B-PER\nleft O\n\nBob B-PER\n".replace(" ", gap)
    assert "the label is column 'Tag'; the input is 'Word'" in train("sequence", write("a.tsv", text)).err
    assert load("m").classes_.tolist() == ["B-PER", "O"]
    assert "line 7" in refusal(run("evaluate", "m", write("b.tsv", text + "\nodd\n")))
    train("sequence", write("a.tsv", "word POS\nis V\n\ncat POS\n".replace(" ", gap)))
    assert "word[0]=word" in load("m").feature_names_


def test_a_column_of_sentences_between_tabs():
    text = "Sentence #\tWord\tTag\n1\tAnn\tB-PER\n1\tleft\tO\n2\tBob\tB-PER\n"
    assert train("sequence", write("a.tsv", text), "--json").json["n_examples"] == 2
    assert run("evaluate", "m", "a.tsv", "--json").json["f1"] == 1


def test_a_tagged_table_keeps_its_columns_and_cells():
    text = "run,note,temp,state\na,x,1.50,cold\na,y,30.0,hot\nb,z,031,hot\nb,,1,cold\n"
    train("sequence", write("a.csv", text), "--sequence", "run", "--ignore", "note")
    assert run("predict", "m", "a.csv").out == (
        "run,note,temp,state,prediction\na,x,1.50,cold,cold\na,y,30.0,hot,hot\nb,z,031,hot,hot\nb,,1,cold,cold\n"
    )


@pytest.mark.parametrize("more", [{}, {"text": "as it was before it was split"}])
def test_lists_of_tokens_and_tags(more):
    records = [{**more, "tokens": w, "pos": [1] * len(w), "ner_tags": t} for w, t in zip(WORDS, TAGS, strict=True)]
    assert "under 'ner_tags'" in train("sequence", write("a.jsonl", lines_of(records))).err
    assert load("m").predict(WORDS) == TAGS
    assert run("evaluate", "m", "a.jsonl", "--json").json["f1"] == 1
    assert run("predict", "m", "a.jsonl").out == lines_of({**r, "prediction": r["ner_tags"]} for r in records)
    bare = json.loads(run("predict", "m", write("b.jsonl", lines_of([{"words": WORDS[1]}])), "--margins").out)
    assert bare["prediction"] == TAGS[1] and len(bare["margins"]) == 3


def test_lists_of_labels_are_chosen_and_checked():
    records = [{"tokens": ["a", "b"], "pos": [1, 2], "chunk": ["x", "y"]}]
    path = write("a.jsonl", lines_of(records))
    assert "give --label one of 'pos', 'chunk'" in refusal(run("train", "sequence", path, "-o", "m"))
    train("sequence", path, "--label", "pos")
    assert run("evaluate", "m", path, "--json").json["accuracy"] == 1
    short = write("b.jsonl", lines_of([*records, {"tokens": ["a", "b"], "pos": [1]}]))
    assert "b.jsonl, line 2: expected 2 labels under 'pos'" in refusal(run("evaluate", "m", short))


def test_a_model_of_several_columns_says_how_to_tag_plain_text():
    train("sequence", write("a.conll", "Ann N B-PER\nleft V O\n"))
    assert "trained on column 1 alone" in refusal(run("predict", "m", write("b.txt", "Ann left for New York\n")))


@pytest.mark.parametrize(
    ("kind", "inputs", "label"),
    [
        (MulticlassSVM, ["title"], "category"),
        (MulticlassSVM, "title", "top"),
        (TaxonomySVM, "title", "category"),
        (TaxonomySVM, ["title"], ["top", "middle", "bottom"]),
    ],
)
def test_a_model_from_python_finds_its_columns_in_a_wider_file(kind, inputs, label):
    SHOP.to_csv("shop.csv", index=False)
    kind(C=10).fit(SHOP[inputs], SHOP[label]).save("m")
    scores = run("evaluate", "m", "shop.csv", "--json").json
    assert (scores["n_examples"], scores["accuracy"]) == (9, 1)


def test_the_lines_of_a_table_are_not_taken_for_texts():
    SHOP.to_csv("shop.csv", index=False)
    MulticlassSVM().fit(SHOP["title"].tolist(), SHOP["top"]).save("m")
    assert "the table has 6 columns" in refusal(run("predict", "m", "shop.csv"))
    assert len(run("predict", "m", "shop.csv", "--format", "lines").out.splitlines()) == 10


@pytest.mark.parametrize("task", ["multiclass", "taxonomy"])
def test_a_column_without_repeats_is_no_label_unless_it_is_named(task):
    text = "Ticket ID,paid,kind,message\n" + "".join(f"{n},{n * n},{'ab'[n % 2]},note {n}\n" for n in range(20))
    err = run("train", task, write("a.csv", text), "-o", "m").err
    assert "20 examples have 20 different values in the column 'message'" in err and "--label" in err
    assert train(task, "a.csv", "--label", "message").status == 0
    assert "Warning" not in train(task, "a.csv", "--label", "kind", "--ignore", "ticket id", "--ignore", "message").err


def test_the_k_best_classes():
    model = MulticlassSVM().fit(np.eye(3), [-7, 40, 900])
    row = [[0.2, 1, 0.5]]
    scores = model.decision_function(row)[0]
    assert model.predict_kbest(row, 9) == [[(40, scores[1]), (900, scores[2]), (-7, scores[0])]]
    with pytest.raises(InputError, match="k must be"):
        model.predict_kbest(row, 0)


def test_a_positive_gap_score_draws_a_warning():
    path = write("a.fa", ">a\nMKVLA\n>b\nMK-LA\n")
    assert "positive --gap-open rewards" in train("alignment", path, "--prior", "BLOSUM62", "--gap-open", 11).err
    assert "rewards" not in train("alignment", path, "--prior", "BLOSUM62", "--gap-open", -11).err


def test_an_unmet_hard_margin_claims_no_gap():
    outcome = run("train", "multiclass", write("a.svm", "a 1:1\nb 1:1\n"), "-C", "inf", "--max-iter", 5, "-o", "m")
    assert "the hard margin is not met" in outcome.out and "gap of" not in outcome.out


def test_an_interrupted_alternation_has_not_settled(monkeypatch):
    solve = LocalTrainer._solve

    def interrupted(trainer, settings):
        solution = solve(trainer, settings)
        solution.results["interrupted"] = True
        return solution

    monkeypatch.setattr(LocalTrainer, "_solve", interrupted)
    model = HomologySVM()
    with pytest.raises(KeyboardInterrupt):
        model.fit([("carl", ["earl", "karl"]), ("philip", ["filip", "polo"])], [1, 0])
    assert (model.settled_, model.n_rounds_) == (False, 1)


def test_progress_that_nobody_reads_does_not_cost_the_model():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "structmargin", "train", "multiclass", fruit(), "-o", "m", "--n-jobs", "1"]
    done = subprocess.run(command, stderr=writer, stdout=subprocess.DEVNULL, check=False)
    os.close(writer)
    assert done.returncode == 0 and load("m").converged_


@pytest.mark.filterwarnings("ignore::structmargin.errors.InputWarning")
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_template_with_a_byte_order_mark(tmp_path, encoding):
    text = "# début\nUé:%x[0,0]\n"
    (tmp_path / "template").write_bytes(text.encode(encoding))
    assert Template.from_file(tmp_path / "template").text == text


@pytest.mark.parametrize("at", [0, 2, 1100])
def test_a_stray_cell_in_a_workbook_is_left_out(tmp_path, at):
    table = [["x", "label"], *([str(n), "a"] for n in range(1100))]
    rows = [*table[:at], [*table[at], *[None] * 700, "oops"], *table[at + 1 :]]
    (tmp_path / "a.xlsx").write_bytes(workbook(Data=rows))
    with pytest.warns(InputWarning, match=f"such as AAA{at + 1},"):
        assert [cells for _, cells in read_rows(source("a.xlsx"))] == table
