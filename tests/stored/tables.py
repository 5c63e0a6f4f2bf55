"""Tables whose reading has changed since format 1. The release with that format ran this file to fill `FOLDER`."""

import datetime
import json
import pickle
from pathlib import Path

import pandas as pd
import pyarrow as pa

from structmargin import MulticlassSVM, SequenceSVM, TableFeatures, TaxonomySVM
from tests.cli.commands import run

FOLDER = Path(__file__).parent / "format-1" / "tables"
HEADER = "id;day;amount;code;plan;note"
TRAINING = [
    "1;2024-01-05;1.200,50;007;pro;C++ is great 👍;a",
    "2;2024-01-06;2.500,00;250.10;pro;I paid $5 for C#;a",
    "3;2024-01-05;12,50;A1;free;007;b",
    "4;2024-01-07;8,25;7;NA;plain C is great 👎;b",
    "5;2024-01-07;;B2;Free;nothing to say here;c",
    "6;2024-01-06;3;C3;free;nothing great to say;c",
]
NEW = [
    "7;2024-01-05;2.500;7;Pro;C++ 👎",
    "1;2024-01-08;12,50;250.1;NA;007",
    "900;05.01.2024;4;0007;FREE;great $5",
    "2;2024-01-07;;a1;Free;nothing",
]
LABELS = ["x/a", "x/a", "x/b", "x/b", "y/c", "y/c"]


def write(path, header, rows):
    path.write_text("\n".join([header, *rows, ""]), encoding="utf-8")
    return path


def frame(shift=0):
    days = [datetime.datetime(2024, 1, 5 + (n + shift) % 4) for n in range(6)]
    columns = {
        "row_id": range(shift, shift + 6),
        "naive": pd.to_datetime(days),
        "zoned": pd.to_datetime(days).tz_localize("Europe/Rome"),
        "day": [day.date() for day in days],
        "code": pd.Categorical(["007", "7", "NA", "1.50", "x", "X"][:: -1 if shift else 1]),
        "big": pd.Categorical([2**60, 2**60 + 1, 5, 5, 2**61, 6]),
        "flag": [True, False] * 3,
        "text": ["C++ 👍", "C# 👎", "1.50", "007", "a b", "b c"][:: -1 if shift else 1],
    }
    return pd.DataFrame(columns)


def arrow(shift=0):
    return pa.Table.from_pandas(frame(shift)[["naive", "zoned", "day", "text"]])


def numbers(shift=0):
    return pd.DataFrame({"id": range(shift, shift + 6), "x": [0.5, 1, -2, 4, 3, 9], "on": [True, False] * 3})


def sequences(shift=0):
    return [frame(shift)[:3], frame(shift)[3:]]


ESTIMATORS = {
    "frame": (MulticlassSVM(), frame, LABELS),
    "arrow": (MulticlassSVM(features=TableFeatures()), arrow, LABELS),
    "numbers": (MulticlassSVM(), numbers, LABELS),
    "fitted-features": (TaxonomySVM(features=TableFeatures(ngrams=2)), frame, LABELS),
    "tokens": (SequenceSVM(features=TableFeatures()), sequences, [LABELS[:3], LABELS[3:]]),
}


def scores(name, model):
    X = ESTIMATORS[name][1](shift=2)
    if name == "tokens":
        return [[score for _, score in best] for best in model.predict_kbest(X, 3)]
    return model.decision_function(X).tolist()


def command_scores(model, folder):
    return run("predict", model, write(folder / "new.csv", HEADER, NEW), "--k-best", 3, "--json").json["predictions"]


if __name__ == "__main__":
    import tempfile

    scratch = Path(tempfile.mkdtemp())
    run(
        "train",
        "multiclass",
        write(scratch / "a.csv", f"{HEADER};label", TRAINING),
        "-o",
        FOLDER / "command.ssvm",
        "--categorical",
        "code",
    )
    expected = {"command": command_scores(FOLDER / "command.ssvm", scratch)}
    ESTIMATORS["fitted-features"][0].features.fit(frame())
    for name, (model, inputs, y) in ESTIMATORS.items():
        model.fit(inputs(), y).save(FOLDER / f"{name}.ssvm")
        (FOLDER / f"{name}.pickle").write_bytes(pickle.dumps(model))
        expected[name] = scores(name, model)
    (FOLDER / "scores.json").write_text(json.dumps(expected) + "\n")
