"""What all commands share: help, errors, where results go, and what they import."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest

import structmargin
from structmargin import registry
from structmargin.cli import app, console
from structmargin.cli.plugins import TASKS, plugin_for
from structmargin.tables.formats import grid
from structmargin.tasks.multiclass.model import MulticlassModel
from tests.cli.command_files import fruit, noisy, refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")
KINDS = [f"{kind}_options" for kind in ("parameter", "reading", "finishing", "predict", "evaluate", "inspect")]


@pytest.fixture
def model():
    assert run("train", "multiclass", fruit(), "-o", "model").status == 0
    return "model"


def imported_by(*commands):
    """The modules that a new process has after some commands."""
    script = (
        "import json, sys; from structmargin.cli.app import run\n"
        "assert not any(run(command.split()) for command in sys.argv[1:])\n"
        "print(json.dumps(list(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", script, *commands], capture_output=True, text=True, check=True)
    return set(json.loads(done.stdout.splitlines()[-1]))


def test_help_imports_nothing_heavy():
    commands = ["--help", "--version", *(f"{name} --help" for name in app.program.commands)]
    commands += [f"{name} {task} --help" for name in ("train", "tune") for task in TASKS]
    assert not imported_by(*commands) & {"numpy", "numba", "scipy", "sklearn"}


def test_commands_import_neither_scikit_learn_nor_the_compiler(model):
    write("a.conll", "Ann B-PER\nleft O\n")
    commands = ["train taxonomy fruit.csv -o tree", "train sequence a.conll -o tagger --max-iter 1"]
    commands += ["tune multiclass fruit.csv -o tuned --grid 1,2"]
    commands += ["predict model fruit.csv", "predict tree fruit.csv", "predict tagger a.conll"]
    for command in commands:
        assert run(*command.split()).status == 0  # fills the cache
    assert not imported_by(*commands) & {"sklearn", "pandas", "matplotlib", "scipy.linalg"}


def test_help_lists_a_tasks_own_options_apart(model):
    assert "--taxonomy" not in run("train", "--help").out
    shared, own = run("train", "taxonomy", "--help").out.split("Options for taxonomy:")
    assert "--tol" in shared and "--taxonomy" in own
    assert "--k-best" in run("predict", model, "--help").out
    assert run("--version").out == f"structmargin {structmargin.__version__}\n"
    assert run().status == 2 and "Commands:" in run().err


@pytest.mark.parametrize("task", TASKS)
def test_every_parameter_has_an_option(task):
    plugin = plugin_for(task)
    options = {
        option.name for option in [*app.training.train.params, *plugin.parameter_options, *plugin.reading_options]
    }
    made_by_the_command = {"features", "verbose", "warm_start"}
    params = registry.task(task).estimator()().get_params(deep=False)
    assert list(registry.task(task).model().with_defaults().params.items()) == list(params.items())
    assert set(params) - made_by_the_command <= options


def test_an_option_means_the_same_in_every_task():
    meanings = defaultdict(set)
    for task in TASKS:
        for kind in KINDS:
            for option in getattr(plugin_for(task), kind):
                assert option.help, option.opts
                meanings[option.opts[0]].add((kind, option.name, option.is_flag, option.metavar))
    # The tasks that align have no unknown labels, and there `--unknown` sets their parameter for unseen symbols.
    meanings["--unknown"].remove(("parameter_options", "unknown", False, None))
    assert {flag: found for flag, found in meanings.items() if len(found) > 1} == {}


def test_options_may_come_before_the_task_and_the_model():
    assert (
        run("train", "-C", 2, "--label", "label", "-o", "m", "multiclass", fruit(), "--json").json["settings"]["C"] == 2
    )
    assert len(run("predict", "--k-best", 2, "--json", "m", "fruit.csv").json["predictions"][0]) == 2


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("trian", "No such command 'trian'"),
        ("train fruit.csv -o m", "'fruit.csv' is not one of 'multiclass'"),
        ("train multiclass fruit.csv", "Missing option '-o'"),
        ("train multiclass fruit.csv -o -", "cannot go to standard output"),
        ("train multiclass fruit.csv -o m -C 0", "'-C'"),
        ("train multiclass fruit.csv -o m -C nan", "'nan' is not a number"),
        ("train multiclass fruit.csv -o m --tol -1", "'--tol'"),
        ("train multiclass fruit.csv -o m --max-iter 0", "'--max-iter'"),
        ("train multiclass fruit.csv -o m --n-jobs 0", "'--n-jobs'"),
        ("train multiclass fruit.csv -o m --template fruit.csv", "No such option"),
        ("train multiclass fruit.csv -o m --gamma 2", "--gamma needs --kernel rbf or poly"),
        ("tune multiclass fruit.csv -o m --kernel rbf --degree 2", "--degree needs --kernel poly"),
        ("train multiclass fruit.csv -o m --checkpoint ./m", "must be different files"),
        ("train multiclass fruit.csv -o m --checkpoint-interval 0", "needs --checkpoint"),
        ("predict absent fruit.csv --k-best 2", "'absent' does not exist"),
    ],
)
def test_bad_usage_ends_with_status_2(command, message):
    fruit()
    assert message in refusal(run(*command.split()), 2)
    assert os.listdir() == ["fruit.csv"]


@pytest.mark.parametrize("command", ["train", "tune"])
@pytest.mark.parametrize(
    ("output", "message"),
    [
        ("absent/m", "cannot write absent/m: its folder does not exist"),
        (".", "cannot write .: it is a folder"),
        ("m" * 252, "name too long"),
        ("data.csv", "data.csv: this is an input of the command"),
        ("link", "link: this is an input of the command"),
        ("costs.csv", "costs.csv: this is an input of the command"),
    ],
)
def test_the_output_is_checked_before_the_data_is_read(command, output, message):
    os.symlink(write("data.csv", b"\0 not a table"), "link")
    outcome = run(command, "multiclass", "data.csv", "--costs", write("costs.csv", "a,b,2\n"), "-o", output)
    assert message in refusal(outcome)
    assert sorted(os.listdir()) == ["costs.csv", "data.csv", "link"]


def test_a_missing_file_is_found_before_any_is_read():
    outcome = run("train", "multiclass", write("bad.csv", b"\0"), "absent.csv", "-o", "m")
    assert refusal(outcome) == "absent.csv: no such file or folder"
    assert "only once" in refusal(run("train", "multiclass", "-", "-", "-o", "m"))


@pytest.mark.parametrize("command", ["predict", "evaluate", "inspect"])
@pytest.mark.parametrize("share", [0, 0.001, 0.5, None])
def test_a_damaged_or_foreign_model_is_named(model, command, share):
    content = Path(model).read_bytes()
    write("bad", "some text\n" if share is None else content[: int(share * len(content))])
    message = refusal(run(command, "bad", *["fruit.csv"] * (command != "inspect")))
    assert re.match("bad: (not a structmargin model|the model is damaged)", message)


def test_results_go_to_standard_output_and_progress_to_standard_error():
    outcome = run("train", "multiclass", noisy(), "-o", "m", "--max-iter", 1, "--json")
    keys = {"n_examples", "n_features", "primal", "dual", "gap", "converged", "n_iter", "n_constraints", "seconds"}
    assert keys <= outcome.json.keys() and outcome.json["converged"] is False
    assert "primal" in outcome.err and "\nWarning: Training stopped" in outcome.err
    assert run("train", "multiclass", "noisy.svm", "-o", "m", "-q").err == ""


def test_json_is_strict_where_no_gap_is_certified():
    outcome = run("train", "multiclass", fruit(), "-o", "m", "--no-certify", "--json")
    assert "NaN" not in outcome.out and outcome.json["gap"] is outcome.json["primal"] is None
    assert "no gap is certified" in run("inspect", "m").out


def test_standard_input_and_several_files(model):
    content = Path("fruit.csv").read_bytes()
    once = run("predict", model, "fruit.csv").out
    assert run("predict", model, "-", stdin=gzip.compress(content)).out == once
    assert run("predict", model, "fruit.csv", "-", stdin=content).out == 2 * once
    assert run("train", "multiclass", "fruit.csv", "-", "-o", "m", "--json", stdin=content).json["n_examples"] == 60


@pytest.mark.parametrize(("suffix", "packing"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_the_outputs_name_sets_its_packing_and_format(model, suffix, packing):
    run("predict", model, "fruit.csv", "-o", f"out.csv.{suffix}")
    assert packing.decompress(Path(f"out.csv.{suffix}").read_bytes()).startswith(b"prediction\napple\nbanana\n")
    run("predict", model, "fruit.csv", "-o", f"out.json.{suffix}")
    assert json.loads(packing.decompress(Path(f"out.json.{suffix}").read_bytes()))["n_examples"] == 30


def test_predict_destroys_nothing(model):
    assert "is an input" in refusal(run("predict", model, "fruit.csv", "-o", "fruit.csv"))
    assert "is an input" in refusal(run("predict", model, "fruit.csv", "-o", model))
    assert "name a .csv file" in refusal(run("predict", model, "fruit.csv", "-o", "out.xlsx"), 2)
    write("bad.csv", "grams,colour,note\nheavy,red,stone\n")
    assert "bad.csv, line 2" in refusal(run("predict", model, "fruit.csv", "bad.csv", "-o", write("out", "old")))
    assert Path("out").read_text() == "old"
    assert sorted(os.listdir()) == ["bad.csv", "fruit.csv", "model", "out"]


def test_predict_writes_each_chunk_before_it_reads_the_next(model, monkeypatch):
    whole = {options: run("predict", model, "fruit.csv", *options).out for options in [(), ("--json",)]}
    monkeypatch.setattr(grid, "_CHUNK_CELLS", 25)
    monkeypatch.setattr(grid, "_FEWEST_ROWS", 1)
    written, predict = [], MulticlassModel.predict

    def spy(task, X):
        written.append(sys.stdout.buffer.getvalue().count(b"\n"))
        return predict(task, X)

    monkeypatch.setattr(MulticlassModel, "predict", spy)
    assert run("predict", model, "fruit.csv").out == whole[()]
    assert len(written) > 3 and written == sorted(set(written))
    assert run("predict", model, "fruit.csv", "--json").out == whole["--json",]
    run("predict", model, "fruit.csv", "-o", "out.csv")
    assert Path("out.csv").read_text() == "prediction\n" + whole[()]


def test_a_closed_pipe_ends_predict_in_silence(model):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "structmargin", "predict", model, "fruit.csv"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


AWKWARD = ["=1+1", "@SUM(A1)", "\x1b[31mred", "[bold]b[/bold]", "two\nlines", "a\ttab", 'say "hi", ok', "\u202egpj"]


@pytest.mark.parametrize("task", ["multiclass", "taxonomy"])
def test_users_text_stays_text(task):
    table = io.StringIO()
    rows = [(f"{label}{n}", label) for n, label in enumerate(AWKWARD)]
    csv.writer(table).writerows([("\x07kind", "label"), *rows * 2])
    name, only = write("a\x1b[2J.csv", table.getvalue()), ["--separator", "|"] * (task == "taxonomy")
    outcomes = [run("train", task, name, "-o", "m\x1b[2J", "-C", 100, "--categorical", "\x07kind", *only)]
    os.rename("m\x1b[2J", "m")
    outcomes += [
        run("predict", "m", name),
        run("evaluate", "m", name),
        run("inspect", "m"),
        run("predict", "m", "\x1b"),
    ]
    assert [outcome.status for outcome in outcomes] == [0, 0, 0, 0, 1]
    assert not any(re.search("[\x00-\x08\x0b-\x1f\u202e]", outcome.out + outcome.err) for outcome in outcomes)
    shown = [
        "=1+1",
        "@SUM(A1)",
        r"\x1b[31mred",
        "[bold]b[/bold]",
        r"two\nlines",
        r"a\ttab",
        'say "hi", ok',
        r"\u202egpj",
    ]
    assert outcomes[1].out.split("\n")[:8] == shown
    assert run("predict", "m", name, "--json").json["predictions"] == AWKWARD * 2
    run("predict", "m", name, "-o", "out.csv")
    with open("out.csv", newline="", encoding="utf-8") as file:
        assert [cell for (cell,) in csv.reader(file)][1:9] == ["'=1+1", "'@SUM(A1)", *AWKWARD[2:]]


def test_tables_align_wide_and_combining_characters():
    assert console.table([("日本", 1), ("e\u0301", 22)]) == ["日本   1", "e\u0301     22"]


def test_a_model_of_a_users_own_function_says_how_to_use_it():
    structmargin.MulticlassSVM(features=lambda X: X).fit([[0.0], [1.0]], ["a", "b"]).save("m")
    assert "Pass it again from Python" in refusal(run("predict", "m", fruit()))
