"""The table of tasks, what each entry must provide, and a task that is added from outside the package."""

import ast
import inspect
import json
import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

import structmargin
from structmargin import InputError, registry

PACKAGE, REPOSITORY = Path(structmargin.__file__).parent, Path(__file__).parents[1]
TOY = registry.Entry("tests.toy_task", "PickSVM")
# The line that a new task adds to the registry, and then the commands. None of them may import scikit-learn.
PROGRAM = f"""
import sys
from structmargin.registry import TASKS, Entry
TASKS["pick"] = {TOY!r}
from structmargin.cli.app import run
assert not any(run(command.split()) for command in sys.argv[1:])
assert "sklearn" not in sys.modules
"""


def commands(folder, *lines):
    paths = os.pathsep.join(map(str, (REPOSITORY, PACKAGE.parent)))
    settings = {"cwd": folder, "env": os.environ | {"PYTHONPATH": paths}, "capture_output": True, "encoding": "utf-8"}
    done = subprocess.run([sys.executable, "-c", PROGRAM, *lines], **settings)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_a_new_task_is_one_folder_and_one_line(tmp_path, monkeypatch):
    """The right number is the one nearest to 5."""
    (tmp_path / "train.txt").write_text("1 5 9: 1\n5 3 8: 0\n2 7 5: 2\n4 9: 0\n1 6: 1\n")
    (tmp_path / "new.txt").write_text("0 10 5\n4.5 9 1\n12 6\n")
    commands(tmp_path, "train pick train.txt -o pick.ssvm", "tune pick train.txt --grid 1,10 --cv 2 -o tuned.ssvm")
    *picks, scores = commands(
        tmp_path, "predict pick.ssvm new.txt", "evaluate pick.ssvm train.txt --json", "report pick.ssvm -o page.html"
    )
    assert picks == ["2", "0", "1"]
    assert json.loads(scores) == {"n_examples": 5, "loss": 0}
    assert "Pick model with 2 features" in (tmp_path / "page.html").read_text(encoding="utf-8")

    with pytest.raises(structmargin.ModelFileError, match="task 'pick'"):
        structmargin.load(tmp_path / "pick.ssvm")
    monkeypatch.setitem(registry.TASKS, "pick", TOY)
    estimator = pickle.loads(pickle.dumps(structmargin.load(tmp_path / "pick.ssvm")))
    assert type(estimator) is structmargin.PickSVM and estimator.C == 100 and estimator.converged_
    assert estimator.predict([[0, 10, 5]]) == [2]
    with pytest.raises(InputError, match="the pick task cannot be trained on a cluster"):
        estimator._new_model().check_cluster()


@pytest.mark.parametrize("name", registry.TASKS)
def test_the_parts_of_a_task_agree(name):
    task = registry.task(name)
    model, estimator = task.model(), task.estimator()
    assert model.name == name and estimator._model_class is model
    assert estimator.__name__ == registry.TASKS[name].estimator
    assert inspect.signature(estimator) == inspect.signature(model.parameter_class)
    assert task.command is None or task.command().name == name


@pytest.mark.parametrize("name", registry.TASKS)
def test_a_model_has_the_prediction_methods_of_its_estimator(name):
    def arguments(method):
        return [(each.name, each.kind, each.default) for each in inspect.signature(method).parameters.values()]

    task = registry.task(name)
    starts = ("predict", "decision_function", "max_marginals", "explain", "tokenize", "align")
    methods = [name for name, _ in inspect.getmembers(task.estimator(), inspect.isfunction) if name.startswith(starts)]
    assert "predict" in methods
    for method in methods:
        wanted = arguments(getattr(task.estimator(), method))
        assert arguments(getattr(task.model(), method))[: len(wanted)] == wanted


@pytest.mark.parametrize("name", registry.TASKS)
def test_a_task_has_the_usual_files_and_its_own_tests(name):
    folder, task = registry.TASKS[name].package.rpartition(".")[2], registry.task(name)
    optional = {"cli": task.command, "report": task.report, "demo": task.demo}
    wanted = {"estimator", "model", "problem", *(part for part, given in optional.items() if given)}
    assert wanted <= {path.stem for path in (PACKAGE / "tasks" / folder).iterdir()}
    assert list((REPOSITORY / "tests/tasks" / folder).rglob("test_*.py"))


def imported_at_module_level(node):
    """The modules and names that loading this code imports."""
    if isinstance(node, ast.Import | ast.ImportFrom):
        yield from (f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".") for alias in node.names)
    elif not isinstance(node, ast.FunctionDef) and ast.unparse(getattr(node, "test", ast.Pass())) != "TYPE_CHECKING":
        for child in ast.iter_child_nodes(node):
            yield from imported_at_module_level(child)


def test_only_estimator_files_import_scikit_learn_at_module_level():
    """Importing an estimator counts too, since that imports scikit-learn."""
    heavy = {"sklearn", "estimator", *(entry.estimator for entry in registry.TASKS.values())}
    importers = {
        path.relative_to(PACKAGE).as_posix()
        for path in PACKAGE.rglob("*.py")
        for name in imported_at_module_level(ast.parse(path.read_bytes()))
        if heavy & set(name.split("."))
    }
    assert "base/estimator.py" in importers
    assert {path for path in importers if not path.endswith("/estimator.py")} == set()
