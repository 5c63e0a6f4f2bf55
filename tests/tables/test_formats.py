"""Tables as people have them: delimiters, headers, numbers, workbooks, JSON, ARFF and folders of texts."""

import datetime
import json

import pytest

from structmargin import TableFeatures
from structmargin.cli.data import located
from structmargin.cli.plugin import Examples
from structmargin.errors import InputError, InputWarning
from structmargin.tables.formats import grid
from structmargin.tables.formats.costs import read_costs
from structmargin.tables.formats.records import read_records
from tests.io.readers import records
from tests.io.saving import tarred, workbook

pytestmark = pytest.mark.filterwarnings("error::structmargin.errors.InputWarning")

CLEAN = "size,town,label\n1.5,Rome,a\n2000,New York,b\n-3,Rome,a\n"
X, LABELS = {"size": [1.5, 2000, -3], "town": ["Rome", "New York", "Rome"]}, ["a", "b", "a"]
ROWS = [["size", "town", "label"], [1.5, "Rome", "a"], [2000, "New York", "b"], [-3, "Rome", "a"]]
OBJECTS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace("New York", '"New York"').replace(",", "   "),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "quoted decimal commas": CLEAN.replace("1.5", '"1,5"'),
    "thousands": CLEAN.replace("2000", '"2,000"'),
    "thousands with points": CLEAN.replace(",", ";").replace(".", ",").replace("2000", "2.000"),
    "Excel's sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "all quoted": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "padding": CLEAN.replace(",", " , "),
    "a trailing delimiter": CLEAN.replace("\n", ",\n"),
    "empty rows": CLEAN.replace("b\n", "b\n,,\n\n") + ",,\n",
    "the label first": "label,size,town\na,1.5,Rome\nb,2000,New York\na,-3,Rome\n",
    "a commented header": "# " + CLEAN,
    "xlsx": workbook(Data=ROWS, Empty=[]),
    "JSON Lines": "\n".join(map(json.dumps, OBJECTS)),
    "a JSON array": json.dumps(OBJECTS),
    "an indented JSON array": json.dumps(OBJECTS, indent=2),
    "JSON rows under a key": json.dumps({"version": 1, "data": OBJECTS}),
    "JSON columns": json.dumps({name: dict(enumerate(cells)) for name, *cells in zip(*ROWS, strict=True)}),
    "JSON split": json.dumps({"columns": ROWS[0], "index": [0, 1, 2], "data": ROWS[1:]}),
    "ARFF": "@RELATION r\n@ATTRIBUTE size REAL\n@attribute town string\n@attribute label {a, b}\n@DATA\n"
    "1.5, Rome, a % note\n2000,'New York',b\n{0 -3, 1 Rome}\n",
}
SAME_WITH_A_WORD = {
    "a title": ("Sales 2024\n\n" + CLEAN, "line 1: this line is left out, as a title"),
    "padded titles": ("Sales,,\nby Ann,,\n" + CLEAN, "before line 3 are left out"),
    "comments": ("# made by a tool\n# on a Monday\n" + CLEAN, "left out, as a title"),
    "an index": (",size,town,label\n0,1.5,Rome,a\n1,2000,New York,b\n2,-3,Rome,a\n", "left out as an index"),
    "joined files": (CLEAN.replace("b\n", "b\nsize,town,label\n"), "line 4: the header comes again"),
    "a padded label": (CLEAN.replace("-3,Rome,a", "-3,Rome,a "), "line 4: the labels 'a ' and 'a' differ only in"),
    "a title in xlsx": (workbook(Data=[["Sales"], [], *ROWS]), "left out, as a title"),
    "notes in xlsx": (workbook(Notes=[["Read me"], ["Made today"]], Data=ROWS), "the sheet 'Data' is read"),
}


def features(path):
    [chunk] = read_records(path, {})
    with located(Examples(chunk.X, None, chunk.place)):
        return TableFeatures().fit(chunk.X)


@pytest.mark.parametrize("way", SAME)
def test_the_same_table(way, save):
    assert records(save(SAME[way])) == (X, LABELS)


@pytest.mark.parametrize("way", SAME_WITH_A_WORD)
def test_what_is_left_out_is_said(way, save):
    content, warning = SAME_WITH_A_WORD[way]
    with pytest.warns(InputWarning, match=warning):
        assert records(save(content)) == (X, LABELS)


@pytest.mark.parametrize("way", SAME)
def test_the_size_of_a_chunk_does_not_matter(way, save, monkeypatch):
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 1)
    monkeypatch.setattr(grid, "_FEWEST_ROWS", 1)
    assert len(list(read_records(save(SAME[way]), {}))) == 3
    assert records(save(SAME[way])) == (X, LABELS)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "TOWN,id,Size\nRome,7,1.5\nNew York,8,2000\nRome,9,-3\n",
        "label;town;size\n;Rome;1,5\n;New York;2000\n;Rome;-3\n",
        "1.5,Rome\n2000,New York\n-3,Rome\n",
        "1.5,Rome,a\n2000,New York,b\n-3,Rome,a\n",
        SAME["JSON Lines"],
        SAME["xlsx"],
    ],
    ids=range(7),
)
def test_prediction_finds_the_training_columns(text, save):
    records(save(CLEAN), reading := {})
    assert records(save(text), reading, "predict") == (X, None)


@pytest.mark.parametrize(
    ("text", "purpose", "cause"),
    [
        ("size,city\n1,Rome\n", "predict", "needs the column 'town', but there are 'size', 'city'"),
        ("1,2,3,4\n1,2,3,4\n", "predict", "line 1: the table has 4 columns, but the model has 2 features"),
        ("size,town\n1,Rome\n", "evaluate", "line 2: the label 'label' is missing"),
    ],
)
def test_columns_that_do_not_fit_the_model(text, purpose, cause, save):
    records(save(CLEAN), reading := {})
    with pytest.raises(InputError, match=cause):
        records(save(text), reading, purpose)


def test_lines_of_text_stay_apart_for_a_model_of_one_text(save):
    records(save("text,label\nnice day,a\nbad day,b\n"), reading := {})
    lines = ['"Well, he said', "one, two, three", 'the end"', "a\tb"]
    assert records(save("\n".join(lines)), reading, "predict")[0] == {"text": lines}
    assert records(save('text\n"a,\nb"\nc\n', "new.csv"), reading, "predict")[0] == {"text": ["a,\nb", "c"]}
    assert records(save("a\n\nb\n"), reading, "predict", format="lines")[0] == {"text": ["a", "", "b"]}


def test_a_row_that_starts_with_a_hash_is_a_row(save):
    assert records(save('text\tlabel\n"a\n#b, c"\tx\n#d, e\ty\n'))[0] == {"text": ["a\n#b, c", "#d, e"]}


def test_a_quote_in_tsv_is_text(save):
    text = 'text\tlabel\n"Oh, he said\ta\nplain\tb\n5 ft 3"\ta\n"a ""b"""\tb\n'
    assert records(save(text))[0] == {"text": ['"Oh, he said', "plain", '5 ft 3"', 'a "b"']}


@pytest.mark.parametrize(
    ("text", "options", "names", "labels"),
    [
        ("1,2,a\n3,4,b\n", {}, ["column 1", "column 2"], ["a", "b"]),
        ("a,1,2\nb,3,4\n", {"label": "1"}, ["column 2", "column 3"], ["a", "b"]),
        ("x,Class,y\n1,a,2\n3,b,4\n", {}, ["x", "y"], ["a", "b"]),
        ("x,kind,y\n1,a,2\n3,b,4\n", {"label": "KIND", "ignore": "-1"}, ["x"], ["a", "b"]),
        ("0,1,kind\n0.5,2,a\n3,4,b\n", {}, ["0", "1"], ["a", "b"]),
        ("2023,2024,7\n1,2,3\n", {"header": True}, ["2023", "2024"], ["3"]),
        ("red,a\nblue,b\n", {"header": False}, ["column 1"], ["a", "b"]),
        ("x,l1,l2\n1,a,b\n", {"label": "2-3"}, ["x"], ["a|b"]),
        ("x,label\n1,NA\n2,007\n3,1.0\n", {}, ["x"], ["NA", "007", "1.0"]),
        ("x:label\n1:a\n", {"delimiter": ":", "format": "csv"}, ["x"], ["a"]),
    ],
)
def test_headers_and_labels(text, options, names, labels, save):
    found, found_labels = records(save(text), **options)
    assert (list(found), found_labels) == (names, labels)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234", "2.5"], [1.234, 2.5]),
        (["1.234", "2,5"], [1234, 2.5]),
        (["1,234", "2.5"], [1234, 2.5]),
        (["1.234", "1.234.567"], [1234, 1234567]),
        (["1,234.5", "1 234.5", "1'234.5", "1\u00a0234.5"], [1234.5] * 4),
        (["$3", "3 €", "(3)", "−3", "-$3", "50%", "+1e2", ".5"], [3, 3, -3, -3, -3, 0.5, 100, 0.5]),
        (["1", "", "?", "NA", "#N/A", "null"], [1, None, None, None, None, None]),
        (["1_0", "٣", "ınf", "0x10"], ["1_0", "٣", "ınf", "0x10"]),
        (["12345678901234567891", "12345678901234567892"], ["12345678901234567891", "12345678901234567892"]),
    ],
)
def test_numbers_as_people_write_them(cells, values, save):
    assert records(save("x\tlabel\n" + "".join(f"{cell}\ta\n" for cell in cells)))[0] == {"x": values}


def test_columns_with_different_decimal_marks(save):
    text = "us\tde\tlabel\n1,234\t1,234\ta\n2.5\t2,5\tb\n"
    assert records(save(text))[0] == {"us": [1234, 2.5], "de": [1.234, 2.5]}
    with pytest.raises(InputError, match="line 2: '1,234' in column 'x' may have a decimal mark"):
        features(save("x\tus\tde\tlabel\n1,234\t2.5\t2,5\ta\n"))


@pytest.mark.parametrize(
    ("text", "cause", "options", "found"),
    [
        ('x,label\n"1,234",a\n', "line 2: '1,234' .* may .* --decimal", {"decimal": "."}, {"x": [1234]}),
        ("x;label\n7;a\n1.234;b\n", "line 3: '1.234' .* may .* --decimal", {"decimal": ","}, {"x": [7, 1234]}),
        ("x,2024,y\n1,2,3\n", "line 1: .* --header or --no-header", {"header": True}, {"x": [1], "2024": [2]}),
        (workbook(A=ROWS[:3], B=ROWS), r"several sheets hold data \('A', 'B'\).* --sheet", {"sheet": "b"}, X),
        (json.dumps({"dev": OBJECTS[:1], "all": OBJECTS}), "several lists of rows.* --sheet", {"sheet": "all"}, X),
    ],
    ids=range(5),
)
def test_an_ambiguity_names_the_option_that_settles_it(text, cause, options, found, save):
    with pytest.raises(InputError, match=cause):
        features(save(text))
    assert records(save(text), **options)[0] == found


ARFF = "@relation r\n@attribute x numeric\n@attribute c {a,b}\n@data\n"
CLUS = "@relation r\n@attribute x numeric\n@attribute c hierarchical 04,04/7,5\n@data\n"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "the file is empty"),
        ("x,label\n", "the file is empty"),
        (CLEAN + "1,a\n", "line 5: the row has 2 cells, but the table has 3"),
        (CLEAN + "1,Paris, Texas,a\n", "line 5: the row has 4 cells.* in quotes"),
        (CLEAN + '1,"Rome,a\n2,Rome,b\n', "line 5: a quote is opened and never closed"),
        (CLEAN + '1,"Ro"me,a\n', "line 5: text follows the quote"),
        (CLEAN + "1,Rome,\n", "line 5: the label is missing in the column 'label'"),
        ("x,x,label\n1,2,a\n", "line 1: two columns are called 'x'"),
        ("label\na\nb\n", "no column is left for features"),
        ('{"x": 1, "y": "a"}\n{"x": 1, "y": }\n', "line 2: not valid JSON at column 15"),
        ('{"x": 1, "y": "a"}\n{"x": 1, "x": 2}\n', "line 2: an object has the key 'x' twice"),
        ('[{"x": 1, "y": "a"},\n{"x": 2, "y": "b"}\n', "line 2: the file ends before the JSON array"),
        ('{"x": "\\ud800", "y": "a"}\n', "line 1: .*half of a character"),
        ('{"x": 1, "y": "a"}\n7\n', "line 2: an object with a key for each column is needed"),
        ('{"x": ' + "[" * 5000, "(line 1: the JSON is nested too deeply|line 2: not valid JSON)"),  # by Python's depth
        (ARFF + "1,z\n", "line 5: 'z' is not among the values of 'c'"),
        (ARFF + "1,a\n1\n", "line 6: the row has 1 value, but there are 2"),
        (ARFF + "{2 1}\n", "line 5: '2 1' is not an attribute's number"),
        (CLUS + "1,04@5\n", "line 5: '04@5' lists classes on several paths"),
    ],
    ids=lambda value: value[:25],
)
def test_faults_name_the_line_and_the_cause(text, cause, save):
    with pytest.raises(InputError, match=f"data.txt[,:] {cause}"):
        records(save(text))


def test_a_workbooks_own_numbers_ignore_the_decimal_mark(save):
    day = datetime.datetime(2024, 1, 31)
    path = save(workbook(Data=[["real", "typed", "day", "label"], [1.234, "1.234", day, 1], [-1.125, "2,5", day, 2]]))
    found = {"real": [1.234, -1.125], "typed": [1234, 2.5], "day": ["2024-01-31"] * 2}
    assert records(path) == records(path, decimal=",") == (found, ["1", "2"])


def test_json_rows_may_nest_and_differ(save):
    rows = [{"a": {"b": [1, 2.5]}, "y": "p"}, {"t": True, "y": "q"}, {"a": {"b": [3]}, "y": "p", "more": 1}]
    found = {"a.b.0": [1, None, 3], "a.b.1": [2.5, None, None], "t": ["", "true", ""], "more": [None, None, 1]}
    assert records(save("\n".join(map(json.dumps, rows)))) == (found, ["p", "q", "p"])


def test_one_json_row_with_a_list_of_objects_is_one_row(save):
    records(save('{"text": "a b", "label": "x"}\n{"text": "c", "label": "y"}\n'), reading := {})
    path = save('{"text": "a", "replies": [{"text": "b"}, {"text": "c"}]}')
    assert records(path, reading, "predict")[0] == {"text": ["a"]}


def test_clus_paths_stay_text(save):
    [chunk] = read_records(save(CLUS + "1,04@04/7\n2,04\n"), {})
    assert (chunk.labels.tolist(), chunk.taxonomy) == ([["04/7"], ["04"]], ["04", "04/7", "5"])


def test_several_files_are_matched_by_name(save, tmp_path):
    save("size,town,label\n1.5,Rome,a\n", "d/1.csv")
    save("Label;Town;Size\nb;New York;2000\na;Rome;-3\n", "d/2.csv")
    assert records(tmp_path / "d") == records(tmp_path / "d" / "*.csv") == (X, LABELS)


def test_folders_of_texts(save, tmp_path):
    texts = {"all/train/men/hats/1": b"a, b\n", "all/train/pets/2": b"c\r\n", "all/test/pets/3": b"d\n"}
    path = save(tarred(texts), "texts.tar")
    with pytest.raises(InputError, match=r"split into 'test', 'train'.*texts.tar/all/train"):
        records(path)
    assert records(path / "all/train", reading := {}) == ({"text": ["a, b\n", "c\n"]}, ["men/hats", "pets"])
    assert records(path / "all/test", reading, "evaluate") == ({"text": ["d\n"]}, ["pets"])
    assert records(save("one, two\nthree, four\n"), reading, "predict")[0] == {"text": ["one, two\nthree, four\n"]}


@pytest.mark.parametrize(
    "text",
    [
        "a b 2.5\nb a 1500\n",
        "Labels,,Values\ntrue,predicted,cost\na,b,2.5\n,,\nb,a,1500\n",
        "cost,note,Predicted,True\n2.5,x,b,a\n1500,y,a,b\n",
        'true,predicted,cost\na,b,2.5\nb,a,"1,500"\n',
        "a;b;2,5\nb;a;1.500\n",
        ",a,b\na,0,2.5\nb,1500,0\n",
    ],
)
def test_cost_files(text, save):
    assert {pair: cost for pair, cost in read_costs(save(text)).items() if cost} == {("a", "b"): 2.5, ("b", "a"): 1500}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b,1\nb,a,-1\n", "line 2: the cost '-1' is not a finite"),
        ("a,b,nan\n", "line 1: the cost 'nan'"),
        ("a,b,1\na,a,1\n", "line 2: the cost of rightly predicting 'a' must be 0"),
        ("a,b,1\na,b,2\n", "line 2: .* already has another cost"),
        ("a\tb\t1,500\n", "line 1: '1,500' may have a decimal mark"),
        ("a,b\nb,a\n", "line 1: expected a true label"),
        ("true,predicted,cost\na,b,2\nTotal,,2\n", "line 3: a label is missing"),
        (",a,b\na,0,2\nb,3,0\nTotal,3,2\n", "line 1: .*headed 'a', 'b', and the rows 'a', 'b', 'Total'"),
    ],
)
def test_faulty_cost_files(text, cause, save):
    with pytest.raises(InputError, match=cause):
        read_costs(save(text))


@pytest.mark.parametrize(
    ("path", "options", "shape", "n_labels"),
    [
        ("letter/letter-recognition.data.gz", {"label": "1"}, (20_000, 16), 26),
        ("pendigits/pendigits.gz", {}, (7494, 16), 10),
        ("imclef07a/ImCLEF07A_Test.arff.gz", {}, (1006, 80), None),
        ("clinc150/data_full.json.gz", {"sheet": "val"}, (3000, 1), 150),
        ("formats/svm-light/example3/train.dat", {}, (12, 5), 4),
        ("formats/svm-multiclass/example4/train.dat", {}, (300, 53), 7),
    ],
)
def test_public_files(path, options, shape, n_labels, data):
    chunks = list(read_records(data / path, dict(options)))
    assert (sum(map(len, chunks)), max(chunk.X.shape[1] for chunk in chunks)) == shape
    assert n_labels in (None, len({label for chunk in chunks for label in chunk.labels[:, 0]}))
