"""Tables with a row for each token that were once misread, each with its right outcome."""

import json

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from structmargin import InputError, InputWarning, SequenceSVM, TableFeatures, load
from tests.cli.command_files import refusal, write
from tests.cli.commands import run
from tests.tasks.sequence.test_cases import evaluate, predict, refused, spans, train, words

pytestmark = pytest.mark.usefixtures("in_empty_folder")

SESSIONS = "session,x,state\nA,0,idle\nB,5,run\nA,0,idle\nB,5,run\n"
KAGGLE = (
    "Sentence #,Word,POS,Tag\nSentence: 1,Bo,NNP,B-per\n,'s,POS,O\n,dog,NN,O\nSentence: 2,Al,NNP,B-per\n,sang,VBD,O\n"
)


def test_interleaved_sequences():
    assert train(SESSIONS, "--sequence", "session", "--json", name="a.csv").json["n_examples"] == 2
    new = "session,x\nB,5\nA,0\n,\nB,5\nC,0\n"
    assert predict(new) == "session,x,prediction\nB,5,run\nA,0,idle\n,,\nB,5,run\nC,0,idle\n"
    assert json.loads(predict(new, "--json"))["predictions"] == [["run", "run"], ["idle"], ["idle"]]
    assert evaluate("a.csv")["n_examples"] == 2 and evaluate("a.csv", "--no-interleaved")["n_examples"] == 4
    assert "Sequence key: 'session'" in run("inspect", "m").out
    assert predict("visit,x\n1,5\n", "--sequence", "visit") == "visit,x,prediction\n1,5,run\n"


def test_keys_are_compared_as_they_were_typed():
    text = "run,x,state\n1.1,0,idle\n1.10,5,run\n007,0,idle\n7,5,run\n"
    assert train(text, "--sequence", "run", "--json", name="a.csv").json["n_examples"] == 4


def test_numbers_that_start_again_in_each_document():
    rows = [f"{doc},{n},{word}\n" for doc in "ab" for n in (1, 2) for word in ("Bo,B-PER", "sat,O", "down,O")]
    text = "doc,sentence,word,tag\n" + "".join(rows)
    assert "line 8: the sequences' numbers start again. Give --no-interleaved" in refused(text, name="a.csv")
    for options, count in (["--no-interleaved"], 4), (["--interleaved"], 2), (["--sequence", "doc,sentence"], 4):
        assert train(text, *options, "--json", name="a.csv").json["n_examples"] == count
        assert evaluate("a.csv")["n_examples"] == count


@pytest.mark.parametrize("name", ["a.csv", "a.txt"])
def test_a_missed_header(name):
    assert train(KAGGLE, "--json", name=name).json["n_examples"] == 2
    assert load("m").classes_.tolist() == ["B-per", "O"] and words() == {"Bo", "'s", "dog", "Al", "sang"}


def test_a_table_of_words_is_read_as_columns_are():
    text = (
        "tag,sentence_id,token_id,position,word,inner\nB-ORG,1,t1,1,Uni,O\nI-ORG,1,t2,2,Ulm,B-LOC\nO,2,t3,1,total,O\n"
    )
    assert "hold chunk tags. Say with --label" in refused(text, name="a.csv")
    said = train(text, "--label", "tag", name="a.csv").out
    assert "identifiers: 'token_id', 'position'" in said and "Ignored: 'inner'" in said
    assert spans("Uni Ulm\n") == [("Uni Ulm", "ORG")] and predict("Uni\nUlm\n") == "Uni B-ORG\nUlm I-ORG\n\n"
    assert predict("word,sentence_id\nUni,1\nUlm,1\ntotal,2\n", name="b.csv").splitlines()[-1] == "total,2,O"
    assert load("m").predict([pd.DataFrame({"note": "x", "Word": ["Uni", "Ulm"]})]) == [["B-ORG", "I-ORG"]]


@pytest.mark.parametrize("row", ["fly to rome,O O B-city", "\"['fly', 'to']\",\"['O', 'B-X']\"", "['fly' 'to'],[0 1]"])
def test_a_sentence_in_each_row_is_no_token(row):
    text = f"sentence_id,tokens,tags\n1,{row}\n2,{row.replace('fly', 'go')}\n"
    assert "line 2: each row holds a whole sentence in 'tokens', and its tags in 'tags'" in refused(text, name="a.csv")


def test_the_words_are_not_offered_as_the_key():
    assert "add one, and name it with --sequence" in refused("word,tag\nAnn,B-PER\n\nleft,O\n", name="a.csv")


@pytest.mark.parametrize("cell", ["2024-03-1{}", "{}.5"])
def test_dates_or_measurements_are_not_taken_as_the_label(cell):
    text = "sequence,state,last\n" + "".join(f"a,{'xy'[n % 2]},{cell.format(n)}\n" for n in range(4))
    assert "the column 'last' holds dates, fractions or hardly any repeats" in refused(text, name="a.csv")
    assert "Label: 'state'" in train(text, "--label", "state", name="a.csv").out


def test_advice_that_cannot_be_followed():
    rows = [f"{n // 4},{'E1' if n == 7 else n % 2},{'ab'[n % 2]}\n" for n in range(24)]
    text = "run,code,state\n" + "".join(rows)
    assert "--categorical" in refused(text, "--sequence", "run", name="a.csv")
    train(text, "--sequence", "run", "--categorical", "code", name="a.csv")
    assert load("m").feature_names_ == ["code=0", "code=1", "code=E1"]


def test_identifiers_dates_and_decimal_commas():
    rows = [f"{n + 1};s{n // 3};2024-03-{n + 1:02};{'1.200,50;big' if n > 11 else '12,50;small'}\n" for n in range(24)]
    said = train("row_id;run;day;amount;state\n" + "".join(rows), "--sequence", "run", name="a.csv").out
    assert "identifiers: 'row_id'" in said and "Dates: 'day'" in said and "Numbers (decimal comma): 'amount'" in said
    new = "run;amount;note;day;row_id\ns;2.500;x;2024-03-20;9\n"
    assert predict(new, "--keep", "note", name="b.csv") == "run,row_id,note,prediction\ns,9,x,big\n"
    found = json.loads(predict(new, "--keep", "note", "--json", name="b.csv"))["predictions"]
    assert found == [{"run": ["s"], "row_id": ["9"], "note": ["x"], "labels": ["big"]}]
    assert "no column is called 'nope'" in refusal(run("predict", "m", "b.csv", "--keep", "nope"))


def test_a_column_of_weights():
    text = "run,x,w,state\na,1,9,up\na,1,9,up\nb,1,1,down\nb,1,1,down\nc,1,1,down\nc,1,1,down\n"
    train(text, "--sequence", "run", "--weight", "w", name="a.csv")
    assert load("m").feature_names_ == ["x"] and predict("run,x\nz,1\nz,1\n", name="b.csv").endswith("up\n")
    train(text, "--sequence", "run", "--ignore", "w", name="a.csv")
    assert predict(None, name="b.csv").endswith("down\n")
    uneven = text.replace("b,1,1", "b,1,2", 1)
    assert "line 5: --weight weighs whole sequences" in refused(
        uneven, "--sequence", "run", "--weight", "w", name="a.csv"
    )
    assert "--weight is for table" in refused("a X\nb Y\n", "--weight", 1)


def test_later_files_are_written_under_the_first_header():
    train(SESSIONS, "--sequence", "session", name="a.csv")
    files = write("b.csv", "session,x\nA,0\n"), write("c.csv", "x,session\n5,A\n")
    assert run("predict", "m", *files).out == "session,x,prediction\nA,0,idle\nA,5,run\n"


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_frames_are_matched_by_name(frame):
    X, y = [frame({"word": ["Bo", "sat"], "pos": ["N", "V"]})], [["B-PER", "O"]]
    model = SequenceSVM(features="text").fit(X, y)
    expected = model.max_marginals(X)[0].tolist()
    assert model.max_marginals([frame({"n": [1, 2], "POS": ["N", "V"], "word": ["Bo", "sat"]})])[0].tolist() == expected
    with pytest.raises(InputError, match="sample 0: the table lacks 'pos'"):
        model.predict([frame({"word": ["Bo"]})])
    model = SequenceSVM(C=10).fit([frame({"u": [0.0, 1.0], "v": [1.0, 0.0]})], y)
    assert model.predict([frame({"v": [1.0, 0.0], "u": [0.0, 1.0]}), frame({"U": [0.0], "v": [1.0], "w": ["x"]})]) == [
        *y,
        ["B-PER"],
    ]


def test_the_column_that_frames_were_grouped_by_is_no_feature():
    table = pd.DataFrame({"session": list("AABB"), "x": [0, 5, 5, 0]})
    X, y = [rows for _, rows in table.groupby("session")], [["idle", "run"], ["run", "idle"]]
    with pytest.warns(InputWarning, match="identifier, with its own value in each sequence: 'session'"):
        assert SequenceSVM().fit(X, y).feature_names_ == ["x"]
    kept = SequenceSVM(features=TableFeatures(kinds={"session": "category"})).fit(X, y)
    assert "session=A" in kept.feature_names_
