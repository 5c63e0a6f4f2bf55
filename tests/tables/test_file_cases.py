"""Kinds of table files that were once misread, from the command line and from Python."""

import io
import json
import zipfile

import numpy as np
import pytest

import structmargin
from structmargin import TaxonomySVM
from structmargin.errors import InputError, InputWarning
from structmargin.metrics import taxonomy_scores
from tests.cli.commands import run
from tests.io.readers import records
from tests.io.saving import workbook, zipped

FRUIT = "grams,colour,label\n150,green,apple\n160,green,apple\n8,red,cherry\n9,red,cherry\n"
TEXTS = "text,label\none fine day,a\none nice day,a\ntwo bad nights,b\ntwo sad nights,b\n"


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def train(save, tmp_path):
    """Trains the model that `predict` uses."""

    def command(content, *options, task="multiclass", name="data.csv"):
        return run("train", task, save(content, name), "-o", tmp_path / "m.ssvm", "-C", 10, "-q", "--json", *options)

    return command


@pytest.fixture
def predict(save, tmp_path):
    def command(content, *options, name="new.csv"):
        outcome = run("predict", tmp_path / "m.ssvm", save(content, name), *options)
        assert outcome.status == 0, outcome.err
        return outcome.out.splitlines()

    return command


@pytest.fixture
def model(tmp_path):
    return lambda: structmargin.load(tmp_path / "m.ssvm")


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


@pytest.mark.parametrize(
    "new",
    [
        "grams,colour\n150,green\n,\n\n8,red\n",
        "colour\tgrams\ngreen\t150\n\t\n \nred\t8\n",
        ",\nFruit,\ngrams,colour\n150,green\n,\n8,red\n",
        "150;green\n;\n8;red\n",
        lines({"grams": 150, "colour": "green"}, {}, {"grams": 8, "colour": "red"}),
        workbook(Data=[["grams", "colour"], [150, "green"], [], [8, "red"], []]),
    ],
    ids=range(6),
)
def test_a_record_with_no_output(new, train, predict):
    assert train(FRUIT.replace("8,red", ",,\n8,red") + ",,\n").json["n_examples"] == 4
    assert predict(new, name="new") == ["apple", *predict("grams,colour\n?,?\n"), "cherry"]


@pytest.mark.parametrize("new", [",\n", ",\n8,red\n", ",green\n8,red\n", "grams,colour\n,\n", "{}\n", "150,\n,\n"])
def test_an_empty_record_may_come_first_or_alone(new, train, predict):
    train(FRUIT)
    assert len(predict(new, name="new")) == new.count("\n") - new.startswith("grams")


@pytest.mark.parametrize("name", ["new.csv", "new.txt"])
def test_an_empty_text_is_a_record(name, train, predict):
    train(TEXTS)
    assert predict('text\none\n""\n\ntwo\n', name=name)[::2] == ["a", "b"]
    assert predict('text\n"one\nday"\ntwo\n', name=name) == ["a", "b"]


def test_the_name_of_a_column_may_stand_in_a_text(train, predict, save, tmp_path):
    train(TEXTS)
    for new in ("one, text\ntwo\n", "one | day\ntwo | text\n"):
        assert predict(new, name="new.txt") == ["a", "b"]
    assert len(predict("label\none\n", name="new.txt")) == 2
    assert "needs the column 'text'" in run("predict", tmp_path / "m.ssvm", save("comment\none\n")).err
    assert run("evaluate", tmp_path / "m.ssvm", save("one,a\ntwo,b\n", "new.txt"), "--json").json["accuracy"] == 1


@pytest.mark.parametrize(
    "text",
    [
        "hello,greet\nbye,leave\nthanks,thank\nsorry,regret\nhelp me,ask\n",
        "hi,greet\nbye,leave\nciao,leave\nthanks,thank\nta,thank\n",
    ],
)
def test_a_first_example_taken_as_the_header(text, train):
    assert "line 1" in (refused := train(text)).err and "--header or --no-header" in refused.err
    assert train(text, "--no-header").json["n_examples"] == 5
    assert train(text, "--header").json["n_examples"] == 4
    assert train("text,intent\n" + text).json["n_examples"] == 5
    assert train("utterance,act\n" + text * 4).json["n_examples"] == 20
    assert train(text + "good day,greet\n").json["n_examples"] == 6
    assert "--header or --no-header" in train(text * 9).err


@pytest.mark.parametrize(
    ("text", "n_examples"),
    [
        ("1\t2\t3\t4\n0.5\t1\t2\t0\n0.7\t3\t1\t1\n", 2),
        ("day,what\n2024-01-01,a\n2024-02-01,b\n", 2),
        ("word,tag\nword,N\nsing,V\n", 2),
        ("Reviews, March\ntext,label\nfine,a\nbad,b\n", 2),
        (lines(["size", "what"], [1, "a"], [2, "b"]), 2),
        ("1\t2\t3\t4\n5\t1\t2\t0\n7\t3\t1\t1\n", None),
        ("2021,2022,2023,trend\n5,1,2,up\n7,3,1,down\n", None),
        ("400,410,species\n" + "0.5,0.1,oak\n0.2,0.3,ash\n" * 10, None),
    ],
    ids=range(8),
)
def test_a_header_taken_as_an_example(text, n_examples, train):
    if n_examples is None:
        assert "--header or --no-header" in train(text).err
        assert train(text, "--header").json["n_examples"] == text.count("\n") - 1
    else:
        assert train(text, name="data").json["n_examples"] == n_examples


def test_a_later_file_may_have_another_delimiter_than_the_one_given(train, predict):
    train(FRUIT.replace(",", ":"), "--delimiter", ":")
    for new in ("colour,grams\nred,8\n", "colour:grams\nred:8\n", "8:red\n", "8\tred\n"):
        assert predict(new) == ["cherry"]


def test_a_row_that_splits_in_two_ways_follows_training(train, predict):
    train("1,a;b,x\n2,c;d,y\n3,a;b,x\n", "--delimiter", ",")
    assert predict("2,c;d\n") == ["y"]


def rewritten(book, old, new):
    with zipfile.ZipFile(io.BytesIO(book)) as archive:
        return zipped({name: archive.read(name).replace(old, new) for name in archive.namelist()})


def test_workbooks(save):
    book = workbook(Data=[["text", "label"], ["good_x000D_\nday", "a"], ["bad_x000D_day", "b_x000D_"]])
    assert records(save(book)) == ({"text": ["good\nday", "bad\nday"]}, ["a", "b"])
    book = workbook(Data=[["x", "label"], [1, "a"], ["=A2+1", "b"], [5, "a"]])
    with pytest.raises(InputError, match="line 3: the formula in A3 has no saved value"):
        records(save(book))
    empty = b"<v/>" if b"<v/>" in zipfile.ZipFile(io.BytesIO(book)).read("xl/worksheets/sheet1.xml") else b"<v />"
    assert records(save(rewritten(book, empty, b"<v>2</v>"))) == records(save("x,label\n1,a\n2,b\n5,a\n"))
    assert records(save(rewritten(book, b'r="A3"', b'r="A3" t="str"'))) == records(save("x,label\n1,a\n,b\n5,a\n"))


@pytest.mark.parametrize(
    ("labels", "separator", "top"),
    [
        (["Home > Lamps", "Home > Rugs"], ">", "Home"),
        (["Clothes > Hats/Caps", "Clothes > Hats/Hoods"], ">", "Clothes"),
        (["A/V > Radios", "A/V > Tapes", "Toys > Cars"], ">", "A/V"),
        (["home->pans", "home->rugs"], "->", "home"),
        (["home::pans", "tech::tv/video"], "::", "home"),
        (["comp.graphics", "comp.sys.mac", "sci.tv/video"], ".", "comp"),
        (["men/no.1", "men/no.2", "women/a|b"], "/", "men"),
        (["a.txt", "b.txt", ">50K"], "/", ">50K"),
    ],
)
def test_the_wrong_separator(labels, separator, top, train, save, model):
    fitted = TaxonomySVM(C=10).fit(X := np.eye(len(labels)), labels)
    assert (fitted.separator_, fitted.predict(X).tolist()) == (separator, labels) and top in fitted.nodes_
    assert taxonomy_scores(labels, labels[::-1]) == taxonomy_scores(labels, labels[::-1], separator=separator)
    table = "text,label\n" + "".join(f"word{at},{label}\n" for at, label in enumerate(labels))
    for options in [[]] + [["--taxonomy", save("\n".join(labels), "paths.txt")]] * (top != ">50K"):
        said = train(table, *options, task="taxonomy").err
        assert (f"split at {separator!r}" in said) == (separator != "/")
        assert (model().separator_, model().nodes_.tolist()) == (separator, fitted.nodes_.tolist())


def test_a_separator_that_may_be_either_of_two():
    labels = ["men/size > 10", "men/hats", "women/hats"]
    with pytest.raises(InputError, match=r"may be split at '>' or at '/'.*--separator"):
        TaxonomySVM().fit(np.eye(3), labels)
    assert len(TaxonomySVM(separator="/").fit(np.eye(3), labels).nodes_) == 5


def test_inner_nodes_are_written_like_the_labels():
    assert "a > b" in TaxonomySVM().fit(np.eye(2), ["a > b > c", "a > b > d"]).nodes_


@pytest.mark.parametrize(
    ("header", "row"),
    [
        ("title,category,price", "thing {n},{path},{n}"),
        ("shelf,link,seen,photo,title", "{path},https://shop.example/a/{n},1/2{n}/2024,img/{n}.jpg,thing {n}"),
        ("colours,product_category,title", "red/{path},{path},thing {n}"),
        ("colours,title,kind", "red/{path},thing {n},{path}"),
    ],
)
@pytest.mark.parametrize("separator", ["/", " > "])
def test_the_wrong_column_is_the_label(header, row, separator, train, model):
    paths = [f"men{separator}hats", f"men{separator}shoes", f"women{separator}hats"]
    rows = [row.format(n=n, path=path) for n, path in enumerate(paths * 2, 1)]
    assert train("\n".join([header, *rows]), task="taxonomy").status == 0
    assert model().classes_.tolist() == paths


def test_two_columns_of_paths(train):
    refused = train("old,new,text\na/x,b/x,one\na/y,b/y,two\n", "--header", task="taxonomy")
    assert "several columns hold paths" in refused.err and "--label 1 or --label 2" in refused.err


def test_a_text_that_looks_like_another_format(train, predict):
    train(TEXTS)
    assert predict("one 12:30\n", name="new") == ["a"]
    train("1 1:1\n2 2:1\n2\n", name="rows")
    assert predict("2\n", name="new") == predict("2\n1 1:1\n", name="new")[:1]


def test_a_text_beside_its_identifier_with_no_header(train, predict, save, tmp_path):
    train("id,text,label\n" + "".join(f"{n},{line}\n" for n, line in enumerate(TEXTS.splitlines()[1:])))
    assert predict("7,two nights\n", "--keep", "id", name="new") == ["7\tb"]
    assert predict("two nights, x\n", name="new") == ["b"]


@pytest.mark.parametrize(
    "new",
    [
        "Fruit report,,\n,,\n150.5,green,apple\n8.5,red,cherry\n",
        "150.5,green,apple,\n8.5,red,cherry,\n",
        "150,5;green\n8,5;red\n",
        "Fruit,2024\nColour,Grams\ngreen,150.5\nred,8.5\n",
    ],
)
def test_files_for_prediction_as_people_save_them(new, train, predict):
    train(FRUIT)
    assert predict(new, "--k-best", 1) == predict("grams,colour\n150.5,green\n8.5,red\n", "--k-best", 1)


def test_a_faulty_first_row_is_no_header(train):
    assert "--header or --no-header" in train("about 5,apple\n6,apple\n1,cherry\n").err


def test_fasttexts_lines(train, predict, model):
    train("__label__pet my cat naps\n__label__car the van stalls\n\nour dog naps __label__pet\n", name="data.txt")
    assert model().classes_.tolist() == ["car", "pet"]
    assert predict("my cat\nthe van, again\n", name="new.txt") == ["pet", "car"]
    assert predict("__label__car __label__pet my cat\nthe van\n", name="new.txt") == ["pet", "car"]
    assert (
        predict("__label__car my cat\nmy cat\nmy cat\n", "--k-best", 1, name="new.txt")[0]
        == predict("my cat\n", "--k-best", 1, name="new.txt")[0]
    )
    assert "line 2: the text has several labels" in train("__label__a x\n__label__a __label__b y\n").err


ANNOTATIONS = [("fine", "POS", "accept"), ("awful", "NEG", "accept"), ("dire", "POS", "reject"), ("hm", "?", "ignore")]


@pytest.mark.parametrize(
    "text",
    [
        lines(*({"text": t, "_task_hash": 7, "label": y, "score": 0.5, "answer": a} for t, y, a in ANNOTATIONS)),
        lines(*({"text": t, "options": [{"id": "POS"}], "accept": [y], "answer": a} for t, y, a in ANNOTATIONS)),
        "text,label,answer\n" + "".join(",".join(row) + "\n" for row in ANNOTATIONS),
    ],
    ids=["Prodigy", "Prodigy's choices", "CSV"],
)
def test_rejected_annotations(text, save):
    reading = {}
    for purpose in ("train", "evaluate"):
        with pytest.warns(InputWarning, match="2 rows left out.*reject"):
            assert records(save(text), reading, purpose) == ({"text": ["fine", "awful"]}, ["POS", "NEG"])
    assert len(records(save(text), reading, "predict")[0]["text"]) == 4
    assert len(records(save(text), label=["answer"])[1]) == len(records(save(text), ignore=["answer"])[1]) == 4


@pytest.mark.parametrize(
    "rest",
    [
        "@attribute class {a b}\n@data\n1,a\n2,b\n",
        "@attribute class {a,b} % note\n@data % rows\n{0 1,1 a} % first\n{ 0 2 , 1 'b' }\n",
        "@ATTRIBUTE\tclass{ 'a', \"b\", }\n@DATA\n1 a,\n2,\t b\n",
    ],
)
def test_valid_arff_refused(rest, save):
    assert records(save("@relation r\n@attribute x real\n" + rest)) == records(save("x,class\n1,a\n2,b\n"))


def test_unlabelled_svmlight_rows(train, predict, model, save, tmp_path):
    rows = "+1 1:1\n0 3:1\n-1 2:1\n"
    assert "line 2: beside +1 and -1" in (refused := train(rows, name="rows").err) and "--format libsvm" in refused
    train(rows, "--format", "libsvm", name="rows")
    assert model().classes_.tolist() == [-1, 0, 1]
    assert "1 unlabelled row left out" in train(rows, "--format", "svmlight", name="rows").err
    assert model().classes_.tolist() == [-1, 1] and len(predict(rows, name="new")) == 3
    assert run("evaluate", tmp_path / "m.ssvm", save("1 1:1\n0 1:1\n", "new"), "--json").json["n_examples"] == 1
    assert train("1 1:1\n0 2:1\n", "--format", "svmlight", name="rows").json["n_examples"] == 2
    assert "line 2: the row has several labels" in train("1 1:1\n1,2 2:1\n", name="rows").err
