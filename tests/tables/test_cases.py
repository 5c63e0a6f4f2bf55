"""The schema of a table: one test for each kind of fault that it prevents."""

import datetime
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from structmargin import InputError, InputWarning, MulticlassSVM, SequenceSVM, TableFeatures, TaxonomySVM, load
from structmargin.tables.formats import grid
from tests.cli.command_files import refusal, write
from tests.cli.commands import run

pytestmark = [
    pytest.mark.usefixtures("in_empty_folder"),
    pytest.mark.filterwarnings("ignore::structmargin.errors.InputWarning"),
]
both_tasks = pytest.mark.parametrize("task", ["multiclass", "taxonomy"])
AMOUNTS = "amount;label / 1.200,50;big / 2.500,00;big / 12,50;small / 8,25;small"
TICKETS = ["charged twice", "charged wrongly", "charged too much", "it crashes", "it freezes", "it hangs"]


def file(text, name="a.csv"):
    return write(name, text.replace(" / ", "\n") + "\n")


def train(text, *options, task="multiclass"):
    return run("train", task, file(text, "train.csv"), "-o", "m", "-C", 100, "-q", *options)


def predict(text, *options):
    return run("predict", "m", file(text, "new.csv"), "--json", *options).json["predictions"]


def names():
    return load("m").features_.get_feature_names_out().tolist()


@both_tasks
def test_a_reading_that_is_guessed_anew(task):
    assert "Numbers (decimal comma): 'amount'" in train(AMOUNTS, task=task).out
    assert predict("amount;note / 2.500;x") == ["big"]
    assert predict("amount;note / 2.500;x / 12,50;y") == ["big", "small"]
    assert predict("note,amount / x,7.5 / y,2500") == ["small", "big"]
    assert load("m").predict({"amount": ["2.500", 25]}).tolist() == ["big", "small"]
    assert load("m").predict([{"amount": 2.505}]).tolist() == ["small"]
    assert run("predict", "m", write("a.jsonl", '{"amount": "2.500"}\n')).out == "big\n"
    assert run("predict", "m", write("a.jsonl", '{"amount": 2.505}\n')).out == "small\n"

    other = "amount,note / 2.500,x / 7.5,y"
    message = refusal(run("predict", "m", file(other)))
    assert message.startswith("a.csv, line 2: '2.500'") and "--decimal" in message
    assert predict(other, "--decimal", ".") == ["small", "small"]
    with pytest.raises(InputError, match=r"sample 0: '2\.500' in column 'amount' may have"):
        load("m").predict({"amount": ["2.500", "7.5"]})


def test_a_stated_decimal_mark_does_not_silence_another_dialect():
    train("amount;label / 1.200;big / 12;small", "--decimal", ",")
    assert predict("amount;note / 2.500;x") == ["big"]
    assert "--decimal" in refusal(run("predict", "m", file("amount,note / 2.500,x / 7.5,y")))


@pytest.mark.parametrize("order", [1, -1])
def test_a_later_training_file_has_the_same_reading(order):
    files = [file(AMOUNTS), file("amount;label / 3.000;big / 4.000;big", "b.csv")][::order]
    outcome = run("train", "multiclass", *files, "-o", "m")
    if order < 0:  # the first file alone suggests fractions, which the second contradicts
        assert outcome.status == 0 or "--decimal" in refusal(outcome)
    if outcome.status == 0:
        mean = (1200.5 + 2500 + 12.5 + 8.25 + 3000 + 4000) / 6
        assert load("m").features_.transform({"amount": [mean]})[0, 0] == pytest.approx(0, abs=1e-9)
    assert order < 0 or outcome.status == 0


def test_shards_settle_one_schema():
    table = {
        "id": [1, 2, 3, 4, 5, 6],
        "amount": ["2.500", "1.000", "3.000", "12,50", "7", "8"],
        "day": ["03/04/2024", "05/06/2024", None, "25/12/2024", "01/02/2024", "2024-01-01"],
    }
    whole, sharded = TableFeatures().fit(table), TableFeatures()
    sharded._adopt([sharded._survey(pd.DataFrame(table)[part]) for part in (slice(3), slice(3, None))])
    assert sharded.schema_ == whole.schema_
    assert whole.schema_.columns == {"id": "identifier", "amount": "number", "day": "date"}
    assert whole.schema_.conventions == {"amount": ",", "day": "day-first"}
    assert np.allclose(sharded.transform(table), whole.transform(table))
    assert whole.transform(table)[:, 0].mean() == pytest.approx(0)


def test_a_record_with_no_output():
    train("grams,colour,label / 150,green,apple / 160,green,apple / 8,red,cherry / 7,red,cherry")
    assert predict("grams,colour / 150,green / , / 8,red")[::2] == ["apple", "cherry"]
    assert len(load("m").predict([{"grams": 150, "colour": "green"}, {}, {"grams": 8}])) == 3
    train("text,label / one,a / two,b")
    assert predict('text / one / "" / two')[::2] == ["a", "b"]


def test_distinct_codes_merged():
    codes = ["250.1", "250.10", "007", "7", "NA", str(2**60), str(2**60 + 1)]
    rows = " / ".join(f"{code},{label}" for code, label in zip(codes, "abcdefg", strict=True))
    train(f"code,label / {rows}", "--categorical", "code")
    assert sorted(names()) == sorted(f"code={code}" for code in codes)
    assert [predict(f"code,x / {code},1")[0] for code in codes] == list("abcdefg")
    for table in (pd.DataFrame, pl.DataFrame, pa.table, dict):
        features = TableFeatures(kinds={"code": "category"}).fit(table({"code": [2**60, 2**60 + 1]}))
        assert len(features.get_feature_names_out()) == 2
    declared = TableFeatures().fit(pd.DataFrame({"region": pd.Categorical(["NA", "EU", None])}))
    assert declared.get_feature_names_out().tolist() == ["region is missing", "region=EU", "region=NA"]


def test_a_known_value_in_another_spelling():
    train("plan,n,label / pro,1,paid / free,1,unpaid / free,1,unpaid / 10.50,1,paid / new york,1,paid")
    assert predict("plan,n / Pro.,1 / ＰＲＯ ,1 / 10.5,1 / New  York,1 / Free,1") == ["paid"] * 4 + ["unpaid"]
    assert run("evaluate", "m", file("plan,n,label / pro,1,PAID"), "--json").json["accuracy"] == 1
    flags = TableFeatures().fit({"on": [True, False]})
    assert flags.transform({"on": [1, "0", "TRUE"]}).toarray().tolist() == [[0, 1], [1, 0], [0, 1]]
    features = TableFeatures(kinds={"c": "category"}).fit({"c": ["pro", "PRO"]})
    assert features.transform({"c": ["Pro", "pro"]}).toarray().tolist() == [[0, 0], [0, 1]]
    assert TableFeatures().fit({"c": ["Red", "red", "red", "a", "A"]}).get_feature_names_out().tolist() == [
        "c=A",
        "c=a",
        "c=red",
    ]


@both_tasks
@pytest.mark.parametrize("name", ["number", "CustomerNo", "ticket_id", "ID", "Unnamed: 0"])
def test_an_identifier_is_learned(name, task):
    rows = (f"{n + 1},{text},{'billing' if n < 3 else 'bug'}" for n, text in enumerate(TICKETS))
    text = " / ".join([f"{name},text,label", *rows])
    outcome = train(text, task=task)
    assert f"Left out as identifiers: {name!r}" in outcome.out and "--numeric" in outcome.err
    assert f"Left out as identifiers: {name!r}" in run("inspect", "m").out
    assert predict(f"{name},text / 7,charged twice") == predict("text / charged twice") == ["billing"]
    assert name not in names()
    train(text, "--numeric", name, task=task)
    assert name in names()


@pytest.mark.parametrize(
    ("name", "cells", "kind"),
    [
        ("n", range(1, 61), "identifier"),
        ("n", np.random.default_rng(0).permutation(75)[:60], "identifier"),
        ("n", [f"T-{n * n}" for n in range(60)], "identifier"),
        ("row", [*range(30), *range(30)], "identifier"),
        ("store_id", [1, 2, 3] * 20, "number"),
        ("hour", [*range(24), *range(24), *range(12)], "number"),
        ("income", [1000 + n**3 for n in range(60)], "number"),
        ("paid", [n * n for n in range(60)], "number"),
        ("heat_index", [n / 7 for n in range(60)], "number"),
    ],
)
def test_identifiers_in_python(name, cells, kind):
    assert TableFeatures().fit({name: list(cells), "x": [0, 1] * 30}).schema_.columns[name] == kind


@pytest.mark.parametrize("cells", [[f"{n}.25" for n in range(30)], [f"2024-01-{n + 1:02}" for n in range(30)]])
def test_distinct_values_with_a_slip_are_no_identifier(cells):
    with pytest.raises(InputError, match=r"sample 0: column 'v' holds .* but '#DIV/0!' is not one"):
        TableFeatures().fit({"v": ["#DIV/0!", *cells], "x": [1] * 31})


def test_tune_does_not_learn_row_numbers():
    noise = np.random.default_rng(0).normal(size=200)
    text = " / ".join(["n,x,label", *(f"{n},{x:.2f},{'ab'[n // 100]}" for n, x in enumerate(noise))])
    for split in (["--cv", 2], ["--held-out", 0.2], ["--dev", file("x,label / 1,a / 1,b", "dev.csv")]):
        assert run("tune", "multiclass", file(text), "-o", "m", "--grid", 1, "--json", *split).json["score"] < 0.7


DAYS = [datetime.datetime(2024, 1, 13, 12) + datetime.timedelta(days=2 * n) for n in range(20)]
BETWEEN = [day + datetime.timedelta(days=1) for day in DAYS[:8] + DAYS[11:]]
DATE_FORMS = {
    "naive": lambda days: pd.DataFrame({"day": days}),
    "zoned": lambda days: pd.DataFrame({"day": pd.to_datetime(days, utc=True).tz_convert("Asia/Tokyo")}),
    "dates": lambda days: {"day": [day.date() for day in days]},
    "records": lambda days: [{"day": day} for day in days],
    "arrow": lambda days: pa.table({"day": days}),
    "polars": lambda days: pl.DataFrame({"day": days}).cast(pl.Date),
    **{
        form: lambda days, form=form: {"day": [day.strftime(form) for day in days]}
        for form in ("%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ", "%Y/%m/%d", "%d %b %Y", "%B %d, %Y", "%d-%b-%y %I:%M %p")
    },
}


@pytest.mark.parametrize("form", DATE_FORMS)
def test_dates_as_words_or_categories(form):
    expected = ["early"] * 8 + ["late"] * 9
    MulticlassSVM(C=100).fit(DATE_FORMS[form](DAYS), ["early"] * 10 + ["late"] * 10).save("m")
    model = load("m")
    assert model.features_.kinds_ == {"day": "date"}
    for other in DATE_FORMS.values():
        assert model.predict(other(BETWEEN)).tolist() == expected
    assert predict(" / ".join(["day", *map(str, BETWEEN)])) == expected


@pytest.mark.parametrize(("form", "order"), [("%d/%m/%Y", "day"), ("%m/%d/%y", "month"), ("%d.%m.%Y", "day")])
def test_the_order_of_day_and_month_is_settled_in_training(form, order):
    rows = (f"{day:{form}},{'early' if n < 10 else 'late'}" for n, day in enumerate(DAYS))
    assert f"Dates ({order} first): 'day'" in train(" / ".join(["day,label", *rows])).out
    assert predict(f"day / {datetime.date(2024, 1, 12):{form}}") == ["early"]
    swapped = "day / 01/12/2024 / 01/25/2024" if order == "day" else "day / 12/01/2024 / 25/01/2024"
    message = refusal(run("predict", "m", file(swapped)))
    assert message.startswith("a.csv, line 2: ") and "--date-order" in message
    assert predict(swapped, "--date-order", "month-first" if order == "day" else "day-first") == ["early"] * 2


def test_dates_that_never_show_their_order():
    text = "day,label / 01/02/2024,a / 01/03/2024,a / 02/01/2024,b"
    assert "train.csv, line 2: '01/02/2024' in column 'day' may have the day or the month" in refusal(train(text))
    assert "Dates (month first)" in train(text, "--date-order", "month-first").out
    assert predict("day / 02/02/2024 / 01/01/2024") == ["b", "a"]
    message = refusal(train(" / ".join(["day,label", *(f"{day.date()},a" for day in DAYS), "2024-02-31,b"])))
    assert "line 22: column 'day' holds dates, but '2024-02-31' is not one" in message


@pytest.mark.parametrize("estimator", [MulticlassSVM, TaxonomySVM])
@pytest.mark.parametrize("frame", [pa.table, pa.record_batch, pl.DataFrame, pl.LazyFrame, pd.DataFrame])
def test_columns_matched_by_position(frame, estimator):
    u, v = [1.0, 0.0, 2.0, 0.0], [0.0, 1.0, 0.0, 2.0]
    model = estimator(C=100).fit(frame({"u": u, "v": v}), list("abab"))
    for other in (frame, pa.table, pl.DataFrame):
        assert model.predict(other({"v": v, "extra": list("wxyz"), "U": u})).tolist() == list("abab")
    with pytest.raises(InputError, match="lacks 'u'"):
        model.predict(frame({"v": v, "w": u}))


def test_scaling_that_depends_on_other_columns():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"time": 1.7e9 + random.uniform(0, 3e7, 300), "x": random.normal(size=300)})
    y = frame["x"] > 0
    for X in (frame, frame.assign(note="the same words")):
        model = MulticlassSVM().fit(X, y)
        assert model.converged_ and model.score(X, y) > 0.95
    X, y = ([part[at : at + 10] for at in range(0, 300, 10)] for part in (frame, y.tolist()))
    tagger = SequenceSVM().fit(X, y)
    assert tagger.converged_ and tagger.score(X, y) > 0.95


@both_tasks
@pytest.mark.parametrize("last", ["Total,1234,", "TOTAL:,1234,4", "Total,,4", "Sum,999, / ,,"])
def test_a_totals_row(last, task, monkeypatch):
    rows = "item,amount,label / pen,4,low / ink,30,low / desk,500,high / sofa,700,high"
    for size in (2**18, 1):
        monkeypatch.setattr(grid, "_CHUNK_CELLS", size)
        monkeypatch.setattr(grid, "_FEWEST_ROWS", 1)
        outcome = train(f"{rows} / {last}", "--json", task=task)
        assert outcome.json["n_examples"] == 4 and "line 6: this row is left out, as a row of totals" in outcome.err
        assert run("evaluate", "m", "train.csv", "--json").json["n_examples"] == 4
        assert len(predict(f"{rows} / {last}")) == 4 + last.count(" / ")


def test_an_example_called_total_is_no_totals_row():
    rows = "brand,litres,label / Esso,40,a / Shell,30,b / Total,55,a"
    assert train(rows, "--json").json["n_examples"] == 3
    assert len(predict("brand,litres / Esso,40 / Shell,30 / Total,55")) == 3


@pytest.mark.parametrize(
    "texts",
    [
        ("the food 👍", "the food 👎"),
        ("C++", "C#", "C"),
        ("fine :)", "fine :-("),
        ("up 5 €", "up 5 $", "up 5 %", "up 5"),
    ],
)
def test_symbols_dropped_from_text(texts):
    train(" / ".join(["text,label", *(f"{text},c{n}" for n, text in enumerate(texts))]))
    assert predict(" / ".join(["text", *texts])) == [f"c{n}" for n in range(len(texts))]


def test_missing_numbers_refused():
    np.savetxt("a.txt", [[1.5, np.nan, 0], [2.5, 1, 1], [np.nan, 3, 0], [0.5, 2, 1]])
    assert run("train", "multiclass", "a.txt", "-o", "m", "--json").json["n_features"] == 4
    features = TableFeatures().fit({"x": ["1", "", "3"]})
    assert features.transform({"x": ["nan", "NaN", "-nan", "", "None"]}).tolist() == [[0, 1]] * 5


@pytest.mark.parametrize(
    "labels", [["billing;bug", "bug;billing", "billing", "bug"], ["a|b", "b|a"], ["a", "b", "a, b"], ["a;b", "a", "b"]]
)
@both_tasks
def test_several_labels_taken_as_one(labels, task):
    text = " / ".join(["x,label", *(f'{n},"{label}"' for n, label in enumerate(labels))])
    message = refusal(train(text, task=task))
    assert "`multilabel`" in message and "--whole-labels" in message
    assert train(text, "--whole-labels", task=task).status == 0 and len(load("m").classes_) == len(labels)
    with pytest.raises(InputError, match="multilabel"):
        MulticlassSVM().fit(np.eye(len(labels)), labels)


def test_a_label_with_a_comma_is_one_label():
    assert len(MulticlassSVM().fit(np.eye(3), ["Paris, France", "Paris, Texas", "Paris"]).classes_) == 3


@pytest.mark.parametrize("estimator", [MulticlassSVM, TaxonomySVM])
def test_all_scores_held_at_once(estimator):
    random = np.random.default_rng(0)
    model = estimator(max_iter=1, tol=1).fit(random.normal(size=(400, 2)), [f"c{n}" for n in range(400)])
    X = random.normal(size=(30_000, 2))
    few = model.predict(X[-5:]).tolist(), model.predict_kbest(X[-5:], 1)
    tracemalloc.start()
    many = model.predict(X)[-5:].tolist(), model.predict_kbest(X, 1)[-5:]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * 30_000 * 400 / 2
    assert many[0] == few[0] == [best[0][0] for best in many[1]]


@pytest.mark.parametrize("estimator", [MulticlassSVM, TaxonomySVM])
@pytest.mark.parametrize(("frame", "series"), [(pl.DataFrame, pl.Series), (pa.table, lambda y: pa.chunked_array([y]))])
def test_a_zero_weight_with_polars(frame, series, estimator):
    X = frame({"x": [9.0, 0.0, 1.0], "colour": ["red", "green", "blue"]})
    model = estimator(C=100).fit(X, series(["c", "a", "b"]), sample_weight=series([0, 1, 1]))
    assert model.classes_.tolist() == model.predict(X)[1:].tolist() == ["a", "b"]
    assert model.score(X, series(["a", "a", "b"])) == model.score(X, ["a", "a", "b"])
    texts = series(["no", "one", "two"])
    assert estimator().fit(texts, list("cab"), [0, 1, 1]).predict(texts)[1:].tolist() == ["a", "b"]


def test_a_default_label_in_doubt():
    text = "a,1,5 / a,2,6 / b,3,7 / b,4,9"
    assert "--label 1 or --label 3" in refusal(train(text))
    assert train(text, "--label", 1).status == train(text, "--label", 3).status == 0


@both_tasks
def test_weights_from_a_column(task):
    text = "x;label;w / 1;a;0,5 / 1;b;3 / 2;a;1 / 5;c;0"
    outcome = train(text, "--weight", "W", task=task)
    assert "Weight: 'w'" in outcome.out and names() == ["x"]
    expected = type(load("m"))(C=100).fit({"x": [1, 1, 2, 5]}, list("abac"), [0.5, 3, 1, 0])
    assert load("m").primal_ == pytest.approx(expected.primal_)
    assert predict("x / 1") == predict("1;a;9") == predict("1;a") == ["b"]
    assert run("evaluate", "m", file("x,label / 1,b"), "--json").json["accuracy"] == 1
    for cell in ("-1", "", "heavy"):
        assert refusal(train(f"{text} / 3;a;{cell}", "--weight", "w", task=task)).startswith("train.csv, line 6: ")
    assert "no column is called 'v'" in refusal(train(text, "--weight", "v", task=task))
    assert "both --label and --weight" in refusal(train(text, "--weight", "w", "--label", "w", task=task))


@both_tasks
def test_predictions_can_be_joined_back(task, monkeypatch):
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(grid, "_FEWEST_ROWS", 1)
    train("x,label / 1,a / 1,a / 9,b", task=task)
    new = file('Note,x,ticket_id / "a, b",1.0,007 / =1+1,9,12345678901234567890')
    assert run("predict", "m", new).out == "a\nb\n"
    run("predict", "m", new, "-o", "out.csv")
    assert Path("out.csv").read_text() == "ticket_id,prediction\n007,a\n12345678901234567890,b\n"
    run("predict", "m", new, "-o", "more.csv", "--keep", "note,2")
    assert Path("more.csv").read_text().splitlines() == [
        "ticket_id,Note,x,prediction",
        '007,"a, b",1.0,a',
        "12345678901234567890,'=1+1,9,b",
    ]
    assert run("predict", "m", new, "--keep", "x").out == "1.0\ta\n9\tb\n"
    assert run("predict", "m", new, "--keep", "x", "--json").json["predictions"][1] == {"x": "9", "prediction": "b"}
    assert "--keep: no column is called 'y'" in refusal(run("predict", "m", new, "--keep", "y"))


def test_the_identifier_of_training_is_kept_in_predictions():
    for header, options in (("number", []), ("", []), ("who", ["--identifier", "who"])):
        train(f"{header},x,label / 1,1,a / 2,1,a / 3,9,b", *options)
        run("predict", "m", file(f"{header},x / 8,9"), "-o", "out.csv", "--force")
        assert Path("out.csv").read_text() == f"{header or 'column 1'},prediction\n8,b\n"


def test_python_says_that_an_identifier_is_left_out():
    with pytest.warns(InputWarning, match="left out as an identifier.*'id'.*`kinds`"):
        model = MulticlassSVM().fit(pd.DataFrame({"id": [1, 2, 3], "x": [0.5, 1, 1]}), list("abb"))
    assert str(model.features_.schema_) == "Numbers: 'x'\nLeft out as identifiers: 'id'"
