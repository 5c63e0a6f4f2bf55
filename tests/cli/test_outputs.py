"""No command destroys an input or, without --force, a file of another kind."""

import gzip
import os
import sys
from pathlib import Path

import pytest

from structmargin.cli import app
from tests.cli.commands import run
from tests.io.saving import tarred, zipped

pytestmark = pytest.mark.usefixtures("in_empty_folder")

TABLE = "grams,label\n150,apple\n160,apple\n8,cherry\n9,cherry\n"
FAMILY = ">p\nMKVLAAGIWHE-DPST\n>q\nMRILA-GLYHEQDPNT\n"
DATA = {
    "multiclass": TABLE,
    "taxonomy": TABLE.replace("apple", "pome/apple").replace("cherry", "drupe/cherry"),
    "sequence": "Ann NNP B-PER\nsang VBD O\n\nBo NNP B-PER\nleft VBD O\n",
    "alignment": FAMILY,
    "homology": "a,b,match\ncarl,karl,1\ncarl,earl,0\n",
    "search": "sequence,family\nACGTA,x\nACGA,x\nTTGC,y\nTTGGC,y\n",
    "graph": '{"nodes": [1, 5], "edges": [[0, 1]], "labels": ["a", "b"]}\n',
    "grammar": "(S (NP (N cats)) (VP (V nap)))\n",
}
IS_INPUT = "this is an input of the command"


def write(name, content=TABLE):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def succeeds(*arguments):
    outcome = run(*arguments)
    assert outcome.status == 0, outcome.err


def trained(task="multiclass"):
    succeeds("train", task, write("train.txt", DATA[task]), "-o", "m", "--max-iter", 1)


def files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def stops(message, *arguments):
    before, outcome = files(), run(*arguments)
    assert (outcome.status, files()) == (1, before)
    assert message in outcome.err


WRITERS = [("predict", "m"), ("report", "m"), ("train", "multiclass"), ("tune", "multiclass")]


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0])
def test_the_output_replaces_an_input(command):
    trained()
    write("corpus.tar.gz", gzip.compress(tarred({"train/a.csv": TABLE.encode()})))
    write("folder/a.csv")
    os.symlink(os.path.abspath(write("target.csv")), "folder/link.csv")
    os.link("target.csv", "twin.csv")
    for data, output in [
        ("corpus.tar.gz/train", "corpus.tar.gz"),
        ("folder", "folder/a.csv"),
        ("fold*/*.csv", "./folder/a.csv"),
        ("folder", "target.csv"),
        ("target.csv", "twin.csv"),
    ]:
        stops(IS_INPUT, *command, data, "-o", output, "--force")


def test_the_output_replaces_a_file_that_an_option_names():
    trained("alignment")
    succeeds("inspect", "m", "--export", "scores")
    stops(IS_INPUT, "inspect", "m", "--export", "m", "--force")
    stops(IS_INPUT, "predict", "m", "train.txt", "-o", "m", "--force")
    stops(IS_INPUT, "train", "alignment", "train.txt", "--prior", "scores", "-o", "scores", "--force")
    write("dev/a.fa", FAMILY)
    stops(IS_INPUT, "tune", "alignment", "train.txt", "--dev", "dev", "-o", "dev/a.fa", "--force")
    stops(IS_INPUT, "train", "alignment", "dev", "-o", "m", "--checkpoint", "dev/a.fa", "--force")


@pytest.mark.parametrize(
    ("stream", "mode", "arguments"), [("stdin", "r", ["-", "-o", "a.csv", "--force"]), ("stdout", "a", ["a.csv"])]
)
def test_the_output_replaces_an_input_through_a_redirection(stream, mode, arguments, monkeypatch, capsys):
    trained()
    with open(write("a.csv"), mode) as file, monkeypatch.context() as patch:
        patch.setattr(sys, stream, file)
        assert app.run(["predict", "m", *arguments]) == 1
    assert IS_INPUT in capsys.readouterr().err
    assert Path("a.csv").read_text() == TABLE


def test_the_output_replaces_a_file_of_another_kind():
    trained()
    succeeds("train", "multiclass", "train.txt", "-o", "other.ssvm", "--checkpoint", "state")
    succeeds("report", "m", "-o", "page.html")
    succeeds("predict", "m", "train.txt", "-o", "out.csv")
    kinds = {
        "other.ssvm": "a model",
        "state": "a checkpoint",
        "page.html": "a report",
        "out.csv": "predictions",
        write("part1.csv"): "a table",
        write("part.csv.gz", gzip.compress(TABLE.encode())): "a table",
        write("rows", "1 1:0.5\n2 2:1\n"): "SVM-light data",
        write("index.html", "<!DOCTYPE html>\n<p>mine</p>\n"): "a web page",
        write("packed", zipped({"a": b"1"})): "other data",
        write("old.csv", "año,label\n".encode("latin-1")): "other data",
    }
    for command, own in zip(WRITERS, ["predictions", "a report", "a model", "a model"], strict=True):
        for name, kind in kinds.items():
            if kind != own:
                stops(f"{name}: this holds {kind}, and would be replaced by {own}", *command, "train.txt", "-o", name)
    stops("--force", "train", "multiclass", "-o", "part1.csv", write("part2.csv"))
    stops("not a structmargin checkpoint", "train", "multiclass", "train.txt", "-o", "m", "--checkpoint", "part1.csv")
    succeeds("train", "multiclass", "train.txt", "-o", "other.ssvm")
    succeeds("report", "m", "-o", "page.html")
    succeeds("predict", "m", "train.txt", "-o", "other.ssvm", "--force")
    assert len(Path("other.ssvm").read_text().splitlines()) == 4


def test_an_exported_matrix_replaces_only_its_own_kind():
    trained("alignment")
    for _ in range(2):
        succeeds("inspect", "m", "--export", "scores")
    stops("--force", "inspect", "m", "--export", "train.txt")
    succeeds("inspect", "m", "--export", "train.txt", "--force")
    assert Path("train.txt").read_bytes() == Path("scores").read_bytes()


@pytest.mark.parametrize("task", DATA)
def test_predictions_replace_earlier_ones_but_not_data(task):
    trained(task)
    for name in ("out", "out.txt.gz", "out.csv", "out.tsv", "out.json", "out.fa") * 2:
        succeeds("predict", "m", "train.txt", "-o", name)
    stops("--force", "predict", "m", "-o", write("part1.txt", DATA[task]), write("part2.txt", DATA[task]))
    if task != "grammar":  # a predicted tree is like any other
        stops("--force", "predict", "m", "part1.txt", "-o", "train.txt")


@pytest.mark.parametrize("command", WRITERS, ids=lambda command: command[0])
def test_the_output_is_read_as_input(command):
    trained()
    write("folder/a.csv")
    for data in ("folder", "folder/", "folder/*.csv", "**/*.csv", "."):
        stops("would read this as input", *command, data, "-o", "folder/out.csv", "--force")


def test_an_output_beside_the_input_is_not_part_of_it():
    trained()
    write("folder/a.csv")
    for data, output in [
        ("folder", "folder.csv"),
        ("folder/*.csv", "folder/out.txt"),
        ("folder/a.csv", "folder/b.csv"),
    ]:
        succeeds("predict", "m", data, "-o", output)
