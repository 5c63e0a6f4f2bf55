"""A sequence's prediction is the same alone, in any company and order, at any piece size and from any source."""

import csv
import io
import json
import random
from datetime import date, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from structmargin import load
from structmargin.io import sentences, source
from structmargin.tables.formats import arrow, grid
from structmargin.tasks.sequence.cli import input as sequence_input
from tests.cli.command_files import write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")

WORDS = ["Ann", "Lee", "007", "1,500", "NA", "total", "sum", "é", "St.,", "left", "#", "9:30", '"']


def measured_token(rng):
    amount = rng.choice([None, round(rng.uniform(0, 9), 3), 2.5, 1200.0])
    day = date(2024, 1, 1) + timedelta(rng.randrange(60))
    token = {"amount": amount, "colour": rng.choice(["red", "green", "007"]), "day": day}
    return token, "high" if (amount or 0) > 4 else rng.choice(["low", token["colour"] + "ish"])


def word_token(rng):
    word = rng.choice(WORDS)
    return {"word": word, "pos": rng.choice("NV")}, "name" if word.istitle() else rng.choice(["other", "rest"])


def draw(rng, token, n):
    return {f"s{rng.random():.6f}": [token(rng) for _ in range(rng.randint(1, 5))] for _ in range(n)}


def rows_of(sequences, keys, rng=None, labelled=False):
    """With `rng` the sequences are interleaved, each keeping its own order."""
    turns = [key for key in keys for _ in sequences[key]]
    if rng:
        rng.shuffle(turns)
    tokens = {key: iter(sequences[key]) for key in keys}
    pairs = ((key, *next(tokens[key])) for key in turns)
    return [{"sequence": key, **token, **({"label": label} if labelled else {})} for key, token, label in pairs]


def save(rows, kind):
    name, frame = f"rows.{kind}", pd.DataFrame(rows)
    if kind == "jsonl":
        return write(name, "".join(json.dumps(row, default=str) + "\n" for row in rows))
    getattr(frame, {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}[kind])(name, index=False)
    return name


def small_pieces(monkeypatch, size):
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 4 * size)
    monkeypatch.setattr(grid, "_FEWEST_ROWS", 1)
    monkeypatch.setattr(arrow, "_MOST_ROWS", size)
    monkeypatch.setattr(sequence_input, "_SEQUENCES_PER_CHUNK", size)
    monkeypatch.setattr(sentences, "_CHUNK", size)
    monkeypatch.setattr(source, "_CHUNK", 16 * size)


def predict(*arguments):
    outcome = run("predict", "m", *arguments, "--margins", "--n-jobs", 1)
    assert outcome.status == 0, outcome.err
    return outcome.out


def results(model, X):
    return [[(token.label, f"{token.margin:.4f}") for token in each] for each in model.predict_tokens(X)]


@pytest.mark.filterwarnings("ignore::structmargin.InputWarning")
@pytest.mark.parametrize("token", [measured_token, word_token])
@pytest.mark.parametrize("seed", range(2))
def test_a_table_of_tokens(token, seed, monkeypatch):
    rng = random.Random(seed)
    known, new = draw(rng, token, 25), draw(rng, token, 8)
    trained = run("train", "sequence", save(rows_of(known, known, rng, labelled=True), "csv"), "-o", "m", "--json")
    assert trained.json["n_examples"] == 25
    model, records = load("m"), {key: [token for token, _ in tokens] for key, tokens in new.items()}
    alone = {key: results(model, [each])[0] for key, each in records.items()}
    assert len({margin for each in alone.values() for _, margin in each}) > 5
    for frame in (list, pd.DataFrame, pl.DataFrame, pa.Table.from_pylist):
        keys = rng.sample(list(new), 6)
        assert results(model, [frame(records[key]) for key in keys]) == [alone[key] for key in keys]
    for kind in ("csv", "jsonl", "xlsx", "parquet"):
        for n, size, shuffle in ((1, 100, None), (8, 1, None), (8, 3, rng), (5, 100, rng)):
            small_pieces(monkeypatch, size)
            rows = rows_of(new, rng.sample(list(new), n), shuffle)
            found = list(csv.DictReader(io.StringIO(predict(save(rows, kind)))))
            expected = {key: iter(each) for key, each in alone.items()}
            assert [(row["sequence"], row["prediction"], row["margin"]) for row in found] == [
                (row["sequence"], *next(expected[row["sequence"]])) for row in rows
            ]


@pytest.mark.parametrize("seed", range(2))
def test_lists_of_words(seed, monkeypatch):
    def columns(sequences):
        return "".join("".join(f"{token['word']}\t{label}\n" for token, label in each) + "\n" for each in sequences)

    rng = random.Random(seed)
    known = write("a.txt", columns(draw(rng, word_token, 25).values()))
    assert run("train", "sequence", known, "-o", "m", "--tokenizer", "whitespace", "--spans", "tokens").status == 0
    model, new = load("m"), list(draw(rng, word_token, 8).values())
    for n, size in ((1, 100), (8, 1), (8, 3), (5, 100)):
        small_pieces(monkeypatch, size)
        chosen = rng.sample(new, n)
        X = [[token["word"] for token, _ in each] for each in chosen]
        alone = [results(model, [x])[0] for x in X]
        assert results(model, X) == alone
        lists, texts = [{"tokens": x} for x in X], [{"text": " ".join(x)} for x in X]
        for name, key in [
            (write("b.txt", columns(chosen)), "labels"),
            *((save(lists, kind), "prediction") for kind in ("jsonl", "parquet")),
        ]:
            found = json.loads(predict(name, "--json"))["predictions"]
            assert [list(zip(each[key], map("{:.4f}".format, each["margins"]), strict=True)) for each in found] == alone
        lines = write("c.txt", "".join(text["text"] + "\n" for text in texts))
        for arguments in ([save(texts, "jsonl")], [save(texts, "parquet")], [lines, "--format", "text"]):
            found = map(json.loads, predict(*arguments).splitlines())
            assert [[(span["label"], f"{span['margin']:.4f}") for span in each["spans"]] for each in found] == alone
