import csv
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from structmargin import MultiLabelSVM, load, plots
from tests.cli.commands import run
from tests.report.pages import report, texts

pytestmark = pytest.mark.usefixtures("in_empty_folder")

NAMES = ["bug", "idea", "money"]
WORDS = {"bug": "crash error", "idea": "wish feature", "money": "invoice card"}
SETS = [["bug"], ["bug", "money"], [], ["idea"], ["money"], ["idea", "money"], ["bug", "idea"]] * 2
TEXTS = [" ".join(["about the", *map(WORDS.get, labels), "today"]) for labels in SETS]
BITS = [[int(name in labels) for name in NAMES] for labels in SETS]
X = [[bit + 0.1 * (k % 3) for bit in row] for k, row in enumerate(BITS)]
NUMBERS = [[at for at, bit in enumerate(row) if bit] for row in BITS]


def table(header, *columns, delimiter=","):
    rows = [
        [cell for part in row for cell in (part if isinstance(part, list) else [part])]
        for row in zip(*columns, strict=True)
    ]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([header.split(), *rows] if header else rows)
    return text.getvalue()


def listing(write, **how):
    return table("text labels", TEXTS, list(map(write, SETS)), **how)


def objects(key, values):
    return "".join(json.dumps({key: value, "text": text}) + "\n" for text, value in zip(TEXTS, values, strict=True))


def arff(relation, row, features="numeric"):
    head = [f"@attribute {name} {{0,1}}" for name in NAMES] + [f"@attribute x{at} {features}" for at in range(3)]
    return (
        "\n".join([f"@relation {relation}", *head, "@data", *map(row, BITS, X if features == "numeric" else BITS)])
        + "\n"
    )


def dense(bits, x):
    return ",".join(map(str, bits + x))


def sparse(bits, x):
    return "{" + ", ".join(f"{at} {value}" for at, value in enumerate(bits + x) if value) + "}"


XML = (
    '<labels xmlns="http://mulan.sourceforge.net/labels">'
    + "".join(f'<label name="{n}"/>' for n in NAMES)
    + "</labels>"
)
LIBSVM = "".join(f"{','.join(map(str, y))} 1:{x[0]} 2:{x[1]} 3:{x[2]}\n" for x, y in zip(X, NUMBERS, strict=True))
FILES = {
    "semicolons.csv": listing(";".join),
    "commas.csv": listing(", ".join),
    "bars.csv": listing(lambda labels: " | ".join([*labels, ""]), delimiter=";"),
    "spaces.tsv": listing(" ".join, delimiter="\t"),
    "python.csv": listing(repr),
    "numpy.csv": listing(lambda labels: str(np.array(labels))),
    "sets.csv": listing(lambda labels: repr(set(labels))),
    "json.csv": listing(json.dumps),
    "first.csv": table("Tags text", list(map(";".join, SETS)), TEXTS),
    "last.csv": table("text about", TEXTS, list(map(";".join, SETS))),
    "flags.csv": table("id text bug idea money", range(14), TEXTS, BITS),
    "leading.csv": table("bug idea money x1 x2 x3", BITS, X),
    "crosses.csv": table("text bug idea money", TEXTS, [["x" * bit for bit in row] for row in BITS]),
    "floats.csv": table("text bug idea money", TEXTS, [[f"{bit:.3e}" for bit in row] for row in BITS]),
    "truths.csv": table("text bug idea money", TEXTS, [[bit == 1 for bit in row] for row in BITS]),
    "numbered.csv": table("tag1 tag2 text", [[*labels, "", ""][:2] for labels in SETS], TEXTS),
    "lists.jsonl": objects("labels", SETS),
    "spacy.jsonl": objects("cats", [dict(zip(NAMES, map(float, row), strict=True)) for row in BITS]),
    "numbers.jsonl": objects("labels", NUMBERS),
    "vectors.jsonl": objects("labels", BITS),
    "numbers.svm": LIBSVM,
    "fast.txt": "".join(
        f"{' '.join(f'__label__{n}' for n in y)} {text}\n" for text, y in zip(TEXTS, SETS, strict=True)
    ),
    "meka.arff": arff("'made: -C 3'", dense, "{0,1}"),
    "meka-last.arff": "@relation 'made:-C -3'\n"
    + "".join(f"@attribute {name} {{0,1}}\n" for name in [*"abc", *NAMES])
    + f"@data\n{table('', BITS, BITS)}",
    "mulan-train.arff": arff("made", dense),
    "mulan-sparse.arff": arff("made", sparse, "{0,1}"),
    "mulan-values.arff": arff("made", sparse),
}


def trained(name, *options, content=None):
    Path(name).write_text(content or FILES[name], "utf-8")
    Path("mulan.xml").write_text(XML)
    return run("train", "multilabel", name, "-o", "model", "-C", 100, "-q", *options)


def predicted(name, *options):
    return run("predict", "model", name, "--json", *options).json["predictions"]


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_sets(name):
    assert (outcome := trained(name)).status == 0, outcome.err
    assert predicted(name) == (NUMBERS if name.startswith(("numbers", "vectors")) else SETS)
    assert run("evaluate", "model", name, "--json").json["accuracy"] == 1


@pytest.mark.parametrize("labels", [SETS, NUMBERS])
def test_parquet(labels):
    pd.DataFrame({"labels": labels, "text": TEXTS}).to_parquet("a.parquet")
    assert run("train", "multilabel", "a.parquet", "-o", "model", "-C", 100).status == 0
    assert predicted("a.parquet") == labels


def test_later_files_may_be_of_other_formats():
    trained("mulan-values.arff")
    Path("later.csv").write_text(table("x2 x1 x0 money idea bug", [x[::-1] for x in X], [row[::-1] for row in BITS]))
    Path("dense.arff").write_text(FILES["mulan-train.arff"])
    for name in ("later.csv", "dense.arff"):
        assert predicted(name) == SETS and run("evaluate", "model", name, "--json").json["f1"] == 1
    assert "x0" in run("inspect", "model", "--json").json["weights"]["bug"]
    assert "label_file" not in load("model")._model.reading
    for first in ("semicolons.csv", "flags.csv", "lists.jsonl"):
        trained(first)
        for name in ("commas.csv", "lists.jsonl", "python.csv", "fast.txt"):
            Path(name).write_text(FILES[name].replace("money", "Money"))
            assert run("evaluate", "model", name, "--json").json["f1"] == 1, (first, name)


def test_a_list_is_never_split_and_a_separator_may_be_given():
    sets = [[name.replace("money", "cash, cards") for name in labels[-1:]] for labels in SETS]
    trained("a.jsonl", content=objects("tags", sets))
    assert predicted("a.jsonl") == sets
    mixed = listing(";".join).replace("idea;money", '"idea,money"')
    assert "--label-separator ';' --label-separator ','" in trained("a.csv", content=mixed).err.replace(
        "',' --label-separator ';'", "';' --label-separator ','"
    )
    assert trained("a.csv", "--label-separator", ";", "--label-separator", ",", content=mixed).status == 0
    assert predicted("a.csv") == SETS
    trained("a.csv", content=listing(";".join).replace("money", "cash or c++/cli"))
    assert load("model").classes_.tolist() == ["bug", "cash or c++/cli", "idea"]


def test_each_row_gets_a_line_and_a_table_its_columns():
    trained("bars.csv")
    assert run("predict", "model", "bars.csv").out.splitlines() == list(map("|".join, SETS))
    trained("flags.csv", "--calibrate", "flags.csv")
    assert run("predict", "model", "flags.csv", "-o", "out.csv", "--probabilities").status == 0
    written = pd.read_csv("out.csv", keep_default_na=False)
    assert list(written) == ["id", "prediction", *NAMES, *(f"probability_{name}" for name in NAMES)]
    assert written[NAMES].to_numpy().tolist() == BITS == written.iloc[:, 5:].round().to_numpy().tolist()
    assert written["prediction"].tolist() == list(map(";".join, SETS))
    assert [each["label"] for each in predicted("flags.csv", "--k-best", 1)[0]] == ["bug"]


@pytest.mark.parametrize("y", [np.array(BITS), pd.DataFrame(BITS, columns=NAMES), SETS], ids=type)
def test_the_commands_take_a_model_from_python(y):
    MultiLabelSVM(C=100).fit(pd.DataFrame(X, columns=["x1", "x2", "x3"]), y).save("model")
    Path("a.csv").write_text(FILES["leading.csv"])
    assert run("evaluate", "model", "a.csv", "--json").json["f1"] == 1
    assert predicted("a.csv") == (NUMBERS if isinstance(y, np.ndarray) else SETS)


def test_options_tuning_and_folds():
    trained("semicolons.csv", "--pair", "money", "bug", "--min-labels", 1, "--max-labels", 1, "--loss", "f1")
    found = run("inspect", "model", "--json").json
    assert [pair["labels"] for pair in found["pairs"]] == [["bug", "money"]] and found["settings"]["loss"] == "f1"
    assert set(map(len, predicted("semicolons.csv"))) == {1}
    options = "--grid", "0.01,100", "--dev", "semicolons.csv", "--metric", "accuracy", "--json"
    assert run("tune", "multilabel", "semicolons.csv", "-o", "model", *options).json["C"] == 100
    assert run("evaluate", "model", "semicolons.csv", "--cv", 7, "--json").json["f1"] > 0.8


def test_the_pairs_are_drawn():
    trained("semicolons.csv")
    page = report("model", "semicolons.csv")
    assert set(NAMES) <= set(texts(page["Label pairs"], ".//text"))
    drawn = {text.get_text() for text in plots.label_pairs(load("model")).texts}
    assert set(NAMES) <= drawn


@pytest.mark.parametrize(
    ("name", "content", "options", "message"),
    [
        ("a.csv", table("a b c d e f", BITS, BITS), (), "may be features. Name the columns of the labels with --label"),
        ("a.csv", FILES["flags.csv"].replace("1,0,1", "n/a,0,1", 1), (), "line 3: the column 'bug' holds 'n/a'"),
        ("a.csv", table("text bug idea money by", TEXTS, BITS, ["Ann", "Bo"] * 7), (), "may be features"),
        ("a.csv", table("a b c", X), (), "no column is called labels or tags"),
        (
            "a.csv",
            FILES["flags.csv"].replace("1,0,1", "1,2,1"),
            ("--label", "3-5"),
            "line 3: the column 'idea' holds '2'",
        ),
        ("a.csv", FILES["flags.csv"].replace("1,0,1", "1,,1"), (), "line 3: the column 'idea' holds nothing"),
        ("a.csv", "text,labels\none,red wine\ntwo,tea\n", (), "--label-separator space or --label-separator none"),
        ("a.csv", listing(";".join).replace("bug;idea", "Bug;idea"), (), "--similar-labels"),
        ("a.arff", arff("made", sparse, "{0,1}"), (), "may be features"),
        (
            "mulan.arff",
            FILES["mulan-sparse.arff"].replace("3 1}", "3 2}"),
            (),
            "line 9: 'x0' is '2', which is not 0 or 1",
        ),
        ("mulan.arff", FILES["mulan-sparse.arff"].replace("3 1}", "9 1}"), (), "line 9: '9 1' is not an attribute's"),
        ("mulan.arff", FILES["meka.arff"].replace("bug", "bee"), ("--label-file", "mulan.xml"), "'bug' is no column"),
        ("a.csv", FILES["flags.csv"], ("--label-file", "a.csv"), "not Mulan's XML"),
        ("a.csv", FILES["flags.csv"], ("--loss", "f1", "--miss-cost", 2), "--miss-cost needs"),
    ],
)
def test_what_is_wrong_or_in_doubt_stops_training(name, content, options, message):
    outcome = trained(name, *options, content=content)
    assert outcome.status and message in outcome.err


MEMBER = [1, 0] * 7


@pytest.mark.parametrize(
    ("header", "columns", "cause", "every", "labels"),
    [
        ("age rate size member bug idea money", (X, MEMBER, BITS), "shows that 'member'", "4-7", "5-7"),
        ("bug idea money member age rate size", (BITS, MEMBER, X), "shows that 'member'", "1-4", "1-3"),
        ("x1 x2 x3 x4 bug idea money", (X, MEMBER, BITS), "'x4' is named unlike", "4-7", "5-7"),
        ("text isMember bug idea money", (TEXTS, MEMBER, BITS), "'isMember' is named unlike", "2-5", "3-5"),
        ("text member y1 y2 y3", (TEXTS, MEMBER, BITS), "'member' is named unlike", "2-5", "3-5"),
        ("text member bug idea money", (TEXTS, ["yes", "no"] * 7, BITS), "in the same way", "2-5", "3-5"),
    ],
)
def test_a_binary_feature_beside_the_labels_stops_training(header, columns, cause, every, labels):
    content = table(header, *columns)
    message = trained("a.csv", content=content).err
    assert cause in message and f"give --label {every}." in message
    assert trained("a.csv", "--label", labels, content=content).status == 0 and len(load("model").classes_) == 3


@pytest.mark.parametrize(
    ("header", "columns"),
    [
        ("text label_bug label_idea label_money member", (TEXTS, BITS, MEMBER)),
        ("age rate size is_bug is_idea is_money", (X, BITS)),
        ("ticket_id text bug idea money", (range(14), TEXTS, BITS)),
        ("a b c d e f g h i j k l bug idea money", (X, X, X, X, BITS)),
    ],
)
def test_binary_columns_that_are_plainly_labels(header, columns):
    assert trained("a.csv", content=table(header, *columns)).status == 0
    assert [name.rpartition("_")[2] for name in load("model").classes_] == NAMES


def test_a_file_without_all_labels_is_not_scored():
    trained("flags.csv")
    Path("b.csv").write_text(table("text bug idea", TEXTS, [row[:2] for row in BITS]))
    assert "lacks the label columns 'money'" in run("evaluate", "model", "b.csv").err


@pytest.mark.parametrize("name", ["semicolons.csv", "lists.jsonl", "numbers.svm", "fast.txt"])
def test_multiclass_names_this_task(name):
    Path(name).write_text(
        "".join(
            line for line in FILES[name].splitlines(True) if any(c in line for c in ("bug", "money", "labels\r", "0,"))
        )
    )
    assert "`multilabel`" in run("train", "multiclass", name, "-o", "model").err


def test_the_defaults_on_public_data(data):
    train, test = (data / f"scene/scene-{part}.arff.gz" for part in ("train", "test"))
    assert run("train", "multilabel", train, "-o", "model", "--json").json["n_features"] == 294
    scores = run("evaluate", "model", test, "--json").json
    assert scores["accuracy"] > 0.6 and scores["f1"] > 0.72
