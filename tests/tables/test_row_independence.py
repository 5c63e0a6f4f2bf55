"""A record's scores depend on nothing but the record: not on its company, the order, the piece size or the format."""

import csv
import datetime
import json
import random

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet
import pytest

from structmargin import load
from structmargin.base import rows as row_tasks
from structmargin.tables.formats import grid
from tests.cli.commands import run
from tests.io.saving import workbook

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::structmargin.errors.InputWarning"),
]
CLASSES = ["x/a", "x/b", "y/c"]
WORDS = ["late", "parcel", "👍", "C++", "1.50", "a, b", '"so"', "café", "NA"]


def draw_record(draw, number):
    """Values that have two readings in some company: 2.505 and 2505, the 3rd of April, `007` and `7`."""
    record = {
        "ticket_id": number,
        "amount": draw.choice([2.505, 2505.0, 1000.0, 12.5, 7.0, -1.125, 1234567.25]),
        "count": draw.choice([1, 2, 1200]),
        "day": datetime.date(2024, draw.randint(1, 12), draw.choice([3, 4, 11, 25])),
        "code": draw.choice(["007", "7", "250.1", "250.10", "V45", "1.000", "1"]),
        "plan": draw.choice(["pro", "free", "Pro"]),
        "text": " ".join(draw.choices(WORDS, k=draw.randint(1, 4))),
    }
    share = draw.choice([0, 0, 0.3, 0.3, 0.3, 1]) if number >= 100 else 0.1
    return {
        name: None if draw.random() < share and (share == 1 or name != "ticket_id") else value
        for name, value in record.items()
    }


def spelled(value, dialect):
    """As a German or an American spreadsheet shows it."""
    if isinstance(value, datetime.date):
        return value.strftime("%d/%m/%Y" if dialect == "de" else "%m/%d/%Y")
    if isinstance(value, int | float):
        text = f"{value:,}".removesuffix(".0")
        return text.translate(str.maketrans(".,", ",.")) if dialect == "de" else text
    return "" if value is None else value


def write_csv(name, records, dialect):
    with open(name, "w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream, delimiter=";" if dialect == "de" else ",")
        writer.writerows([records[0], *([spelled(value, dialect) for value in each.values()] for each in records)])
    return name


def files(records, dialect):
    yield write_csv("new.csv", records, dialect)
    for name, cell in (("native.jsonl", lambda value: value), ("typed.jsonl", lambda value: spelled(value, dialect))):
        with open(name, "w") as stream:
            stream.writelines(json.dumps({k: cell(v) for k, v in each.items()}, default=str) + "\n" for each in records)
        yield name
    pyarrow.parquet.write_table(pa.Table.from_pylist(records), "new.parquet")
    yield "new.parquet"


def objects(records, dialect):
    typed = [{name: spelled(value, dialect) for name, value in each.items()} for each in records]
    return [
        records,
        typed,
        pd.DataFrame(records),
        pd.DataFrame(typed),
        pl.DataFrame(records),
        pa.Table.from_pylist(records),
    ]


def as_scores(ranked):
    return np.array([[dict(best)[label] for label in CLASSES] for best in ranked])


def command_scores(path):
    found = run("predict", "m", path, "--k-best", 3, "--json").json["predictions"]
    return as_scores([[(each["label"], each["score"]) for each in best] for best in found])


@pytest.mark.parametrize("task", ["multiclass", "taxonomy"])
@pytest.mark.parametrize(("seed", "dialect"), [(0, "de"), (1, "us"), (2, "de"), (3, "us")])
def test_a_records_scores_are_its_own(task, seed, dialect, monkeypatch):
    draw = random.Random(seed)
    training = [{**draw_record(draw, n), "label": draw.choice(CLASSES)} for n in range(60)]
    schema = run("train", task, write_csv("a.csv", training, dialect), "-o", "m", "--json").json["schema"]["columns"]
    assert list(schema.values()) == ["identifier", "number", "number", "date", "category", "category", "text", "label"]
    model, records = load("m"), [draw_record(draw, n) for n in range(100, 112)]
    alone = np.concatenate([as_scores(model.predict_kbest([record], 3)) for record in records])
    assert len(np.unique(alone.round(6), axis=0)) > 6

    companies = [list(range(12)), *(draw.sample(range(12), size) for size in (12, 5, 2, 1, 1))]
    for chosen in companies:
        size = draw.choice([1, 2, 5, 1000])
        monkeypatch.setattr(grid, "_CHUNK_CELLS", 1)
        monkeypatch.setattr(grid, "_FEWEST_ROWS", size)
        monkeypatch.setattr(row_tasks, "_SCORES_AT_ONCE", 3 * size)
        order = draw.sample(list(records[0]), len(records[0]))
        some = [{name: records[at][name] for name in order} for at in chosen]
        for X in objects(some, dialect):
            np.testing.assert_allclose(as_scores(model.predict_kbest(X, 3)), alone[chosen], atol=1e-9)
        for path in files(some, dialect):
            np.testing.assert_allclose(command_scores(path), alone[chosen], atol=1e-9, err_msg=path)
        # In a workbook a row of empty cells is a blank line, and no record.
        if filled := [at for at in chosen if any(value is not None for value in records[at].values())]:
            with open("new.xlsx", "wb") as stream:
                stream.write(workbook(Data=[order, *([records[at][name] for name in order] for at in filled)]))
            np.testing.assert_allclose(command_scores("new.xlsx"), alone[filled], atol=1e-9)


@pytest.mark.parametrize("dialect", ["de", "us"])
def test_every_form_of_the_training_data_gives_one_model(dialect):
    draw = random.Random(4)
    training = [{**draw_record(draw, n), "label": draw.choice(CLASSES)} for n in range(60)]
    primals = [
        run("train", "multiclass", path, "-o", "m", "--json").json["primal"] for path in files(training, dialect)
    ]
    labels = [record.pop("label") for record in training]
    primals += [type(load("m"))().fit(X, labels).primal_ for X in objects(training, dialect)]
    assert primals == pytest.approx([primals[0]] * 10, rel=1e-9)
