"""`warmup`, and what a first run says and starts."""

import json
import logging
import pkgutil
import subprocess
import sys
from importlib import import_module

import pytest

import structmargin
from structmargin.cli import compiling
from structmargin.native import cache, targets
from structmargin.native.numba_internals import _Kernel
from tests.cli.commands import run

# Every task in every formulation, with both solvers, and every demo. It prints the kernels that it had to compile.
EVERYTHING = """
import contextlib, io, json, logging, sys, warnings
from sklearn.base import clone
from structmargin import registry
from tests import qp, tiny
from tests.sweep.problems import QUICK, problem

compiled = []
log = logging.getLogger("structmargin.native")
log.setLevel(logging.INFO)
log.addFilter(lambda record: compiled.append(record.getMessage()))
warnings.simplefilter("ignore")
for make in tiny.ALL:
    estimator, X, y = make()
    for rescaling, penalty in qp.FORMULATIONS:
        for solver in qp.SOLVERS:
            model = clone(estimator).set_params(rescaling=rescaling, penalty=penalty, solver=solver, warm_start=True)
            model.set_params(max_iter=8).fit(X, y).set_params(C=3).fit(X, y).score(X, y)
for case in map(problem, QUICK):
    case.model.set_params(max_iter=8).fit(case.X, case.y, case.sample_weight).predict(case.X)
with contextlib.redirect_stdout(io.StringIO()):
    for name in registry.TASKS:
        if demo := registry.task(name).demo:
            demo()
print(json.dumps(compiled))
"""


@pytest.fixture(scope="module")
def warmed():
    outcome = run("warmup")
    assert outcome.status == 0 and "grammar: ready" in outcome.out


@pytest.mark.slow
@pytest.mark.xdist_group("warmup")
def test_warmup_reaches_every_kernel(warmed):
    listed = pkgutil.walk_packages(structmargin.__path__, "structmargin.")
    modules = [import_module(name) for _, name, _ in listed if not name.startswith("structmargin.torch")]
    compiled = [value for module in modules for value in vars(module).values() if isinstance(value, _Kernel)]
    kernels = {each.py_func for each in compiled if each.targetoptions.get("inline") != "always"}
    names = {f"{kernel.__module__.removeprefix('structmargin.')}.{kernel.__name__}" for kernel in kernels}
    files = [path.name for folder in cache.folders() for path in folder.glob(f"*-{targets.portable_target()}.kernel")]
    assert len(names) > 50 and compiling._COORDINATE_STEP in names
    assert names - {name.partition("-")[0] for name in files} == set()


@pytest.mark.slow
@pytest.mark.xdist_group("warmup")
def test_nothing_compiles_after_warmup(warmed, pytestconfig):
    """The portable target keeps this process from loading what other tests have compiled."""
    command = [sys.executable, "-c", EVERYTHING]
    output = subprocess.check_output(command, env=targets.portable_environment(), cwd=pytestconfig.rootpath)
    assert json.loads(output) == []


def test_warmup_needs_a_folder(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file"))
    outcome = run("warmup", "multiclass")
    assert outcome.status == 1 and "NUMBA_CACHE_DIR" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "is_cached", "at_once", "in_all"),
    [(["train"], False, 1, 1), (["train"], True, 0, 1), (["train", "--help"], False, 0, 0), (["predict"], False, 0, 0)],
)
def test_a_first_run_says_so_once_and_leaves_no_process(
    monkeypatch, capsys, tmp_path, arguments, is_cached, at_once, in_all
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    if is_cached:
        cache.write(cache.Key(compiling._COORDINATE_STEP, "an older source", ""), "", b"")
    started, start = [], compiling._start
    monkeypatch.setattr("structmargin.native.threads.count_workers", lambda _: 2)
    monkeypatch.setattr(compiling, "_ENGINE", ["import time; time.sleep(100)"])
    monkeypatch.setattr(compiling, "_start", lambda *given: started.append(start(*given)) or started[-1])
    log = logging.getLogger("structmargin.native")
    with compiling.watching_compilation(arguments):
        assert len(started) == at_once
        log.info("compiling one")
        log.info("compiling another")
    assert capsys.readouterr().err.count("Compiling") == 1 and not log.handlers
    assert len(started) == in_all and all(process.returncode for process in started)
