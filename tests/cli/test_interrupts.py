"""Ctrl-C, checkpoints, and saves that fail."""

import errno
import multiprocessing
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_svmlight_file

from structmargin import load
from structmargin.base.model import Model
from structmargin.cli.interrupts import interrupts
from structmargin.cli.plugins import plugin_for
from structmargin.engine.solvers.run import Run
from structmargin.tasks.multiclass.model import MulticlassModel
from tests.cli.command_files import noisy, refusal, write
from tests.cli.commands import run

pytestmark = pytest.mark.usefixtures("in_empty_folder")
TRAIN = ["train", "multiclass", "noisy.svm", "-o", "m"]


@pytest.fixture(autouse=True)
def rows(in_empty_folder):
    return load_svmlight_file(noisy())


@pytest.fixture
def listening(monkeypatch):
    """The program's own handlers, in the test's process."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    interrupts.listen()
    yield
    interrupts.__init__()
    for number, handler in handlers.items():
        signal.signal(number, handler)


def ctrl_c():
    signal.raise_signal(signal.SIGINT)


def before(monkeypatch, owner, name, action, call=1):
    """Act just before a method's nth call."""
    method, calls = getattr(owner, name), []

    def wrapper(*arguments, **keywords):
        calls.append(None)
        if len(calls) == call:
            action()
        return method(*arguments, **keywords)

    monkeypatch.setattr(owner, name, wrapper)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_real_signal_leaves_a_usable_model_beside_the_finished_one(rows, number):
    write("m", "finished"), write("m.partial", "earlier")
    endless = [*TRAIN, "--force", "-C", "1000", "--tol", "0", "--max-iter", "100000000", "--max-time", "120"]
    with subprocess.Popen(
        [sys.executable, "-m", "structmargin", *endless],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        next(line for line in process.stderr if line.split()[0] == "20")
        process.send_signal(number)
        last = process.stderr.read().splitlines()[-1]
    assert process.returncode == 128 + number and last.endswith("Interrupted. The model so far is saved as m.partial2")
    assert (Path("m").read_text(), Path("m.partial").read_text()) == ("finished", "earlier")
    model = load("m.partial2")
    assert model.interrupted_ and np.isnan(model.gap_) and model.score(*rows) > 0.6


def test_before_training_nothing_is_saved(listening, monkeypatch):
    before(monkeypatch, MulticlassModel, "prepare", ctrl_c)
    outcome = run(*TRAIN)
    assert outcome.status == 130 and "none was saved" in outcome.err and os.listdir() == ["noisy.svm"]


@pytest.mark.parametrize("command", ["train", "tune"])
def test_a_second_ctrl_c_does_not_cost_the_model(listening, monkeypatch, command):
    before(monkeypatch, Run, "record", ctrl_c, call=2)
    before(monkeypatch, MulticlassModel, "finish", ctrl_c)
    assert run(command, *TRAIN[1:]).status == 130 and not Path("m").exists()
    assert run("evaluate", "m.partial", "noisy.svm", "--json").json["accuracy"] > 0.6
    assert "no gap is certified" in run("inspect", "m.partial").out


def test_ctrl_c_lets_a_finished_model_be_saved(listening, monkeypatch):
    before(monkeypatch, Model, "save", ctrl_c)
    assert run(*TRAIN).status == 0 and load("m").converged_


def in_a_finaliser():
    type("Garbage", (), {"__del__": lambda self: ctrl_c()})()


def in_a_callback_from_llvm():
    exec("ctrl_c()", {"__name__": "llvmlite.binding.example", "ctrl_c": ctrl_c})


@pytest.mark.parametrize("send", [in_a_finaliser, in_a_callback_from_llvm])
def test_an_interrupt_is_put_off_rather_than_lost(listening, send):
    passed = False
    with pytest.raises(KeyboardInterrupt):
        send()
        passed = True
        for _ in range(3000):
            time.sleep(0.01)
    assert passed


def test_an_interrupt_that_an_import_turned_into_an_error(listening, monkeypatch):
    def failing_import():
        try:
            ctrl_c()
        except KeyboardInterrupt:
            raise ImportError("initialisation failed") from None

    before(monkeypatch, MulticlassModel, "prepare", failing_import)
    outcome = run(*TRAIN)
    assert (outcome.status, outcome.err) == (130, "Interrupted.\n")


def test_the_same_command_resumes_from_a_checkpoint(listening, monkeypatch):
    command = [*TRAIN, "--checkpoint", "state", "--tol", 1e-4, "--json"]
    before(monkeypatch, Run, "record", ctrl_c, call=4)
    assert "The same command resumes" in run(*command).err
    outcome, fresh = run(*command), run(*TRAIN[:-1], "fresh", "--tol", 1e-4, "--json").json
    assert "Resuming from state" in outcome.err and "\n    1 " not in outcome.err
    assert load("m").history_[:3] == load("m.partial").history_
    assert outcome.json["converged"] and max(outcome.json["dual"], fresh["dual"]) <= min(
        outcome.json["primal"], fresh["primal"]
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_run_that_is_killed_again_and_again_ends_with_a_true_certificate(rows):
    settings = ["--checkpoint", "state", "--checkpoint-interval", 0, "--max-iter", 10**8, "--n-jobs", 1, "-C", 100]
    optimum = run(*TRAIN[:-1], "reference", "-C", 100, "--tol", 1e-3, "--json").json
    moments = random.Random(0)
    for _ in range(20):
        last = os.path.exists("state") and os.stat("state").st_mtime_ns
        child = multiprocessing.get_context("fork").Process(target=run, args=[*TRAIN, *settings, "--tol", 0])
        child.start()
        while child.is_alive() and last == (os.path.exists("state") and os.stat("state").st_mtime_ns):
            time.sleep(0.002)
        time.sleep(moments.uniform(0, 0.01))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL  # any other end is a checkpoint that it could not resume
    result, model, (X, y) = run(*TRAIN, *settings, "--json").json, load("m"), rows
    scores, right = model.decision_function(X), y[:, None] == model.classes_
    slacks = (scores + ~right).max(axis=1) - scores[right]
    primal = ((model.coef_**2).sum() + (model.intercept_**2).sum()) / 2 + 100 * slacks.sum()
    assert result["converged"] and result["n_iter"] > 20 and result["primal"] == pytest.approx(primal)
    assert result["dual"] <= optimum["primal"] and optimum["dual"] <= result["primal"]


def test_a_checkpoint_of_another_run_is_refused_and_kept():
    run(*TRAIN, "--checkpoint", "state")
    state = Path("state").read_bytes()
    assert "other C" in refusal(run(*TRAIN, "--checkpoint", "state", "-C", 2))
    noisy(seed=1)
    assert "other data" in refusal(run(*TRAIN, "--checkpoint", "state"))
    assert Path("state").read_bytes() == state
    assert "not a structmargin checkpoint" in refusal(run(*TRAIN, "--checkpoint", write("notes", "mine")))
    assert "is an input" in refusal(run(*TRAIN, "--checkpoint", "noisy.svm"))
    assert "folder does not exist" in refusal(run(*TRAIN, "--checkpoint", "absent/state"))


def full_disk():
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("accident", ["disk", "folder"])
def test_a_model_that_cannot_be_saved_goes_elsewhere(monkeypatch, accident):
    os.mkdir("spare")
    monkeypatch.setattr(tempfile, "tempdir", "spare")
    write("out/m", "finished")
    if accident == "disk":
        before(monkeypatch, os, "fsync", full_disk)
    else:
        before(monkeypatch, MulticlassModel, "finish", lambda: shutil.rmtree("out"))
    message = refusal(run(*TRAIN[:-1], "out/m", "--force"))
    [spare] = Path("spare").iterdir()
    assert message.startswith("cannot write out/m: ") and f"saved as {spare} instead" in message
    assert load(spare).converged_
    assert accident == "folder" or [path.read_text() for path in Path("out").iterdir()] == ["finished"]


def test_a_fault_after_training_does_not_cost_the_model():
    tagged = write("a.conll", "Ann B-PER\nleft O\n")
    message = refusal(run("train", "sequence", tagged, "--calibrate", write("empty.conll", ""), "-o", "m"))
    assert message.startswith("empty.conll") and message.endswith("saved as m.partial") and load("m.partial").converged_


def test_ctrl_c_in_predict_keeps_the_old_output(listening, monkeypatch):
    run(*TRAIN)
    before(monkeypatch, plugin_for("multiclass"), "render", ctrl_c, call=2)
    assert run("predict", "m", "noisy.svm", "noisy.svm", "-o", write("out", "old")).status == 130
    assert Path("out").read_text() == "old" and sorted(os.listdir()) == ["m", "noisy.svm", "out"]
