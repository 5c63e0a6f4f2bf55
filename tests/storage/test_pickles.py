"""Pickles of release 0.1.0 open whole, and new ones depend on nothing but public names and the model file's state."""

import copy
import io
import json
import lzma
import pickle
import subprocess
import sys
import warnings
from functools import cache
from pathlib import Path

import joblib
import pytest
from sklearn.base import clone

import structmargin
from structmargin import MulticlassSVM, load, old_pickles
from tests.stored.pickles import CASES, CLASSES, FOLDER, IN_JOBLIB, ROWS, TABLE, seen

pytestmark = pytest.mark.filterwarnings("ignore::structmargin.errors.InputWarning")
EXPECTED = json.loads(lzma.decompress((FOLDER / "expected.json.xz").read_bytes()))
PICKLES = pickle.loads(lzma.decompress((FOLDER / "each.pickle.xz").read_bytes()))
every_case = pytest.mark.parametrize("name", CASES)


def old(name):
    with warnings.catch_warnings():
        warnings.simplefilter("error", structmargin.InputWarning)
        return pickle.loads(PICKLES[name])


def assert_shows(found, expected):
    """All that the release showed is the same. An estimator may have gained parameters and attributes since."""
    if isinstance(expected, dict) and "class" in expected:
        for attribute, value in expected.items():
            assert_shows(found[attribute], value)
    elif isinstance(expected, list):
        for one, other in zip(found, expected, strict=True):
            assert_shows(one, other)
    else:
        assert found == expected


@cache
def from_joblib():
    return joblib.load(FOLDER / "some.joblib")


def modules_named(content):
    """The package's modules that loading a pickle imports."""
    modules = set()

    class Unpickler(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    Unpickler(io.BytesIO(content)).load()
    return {module for module in modules if module.startswith("structmargin")}


@every_case
def test_an_old_pickle_shows_what_it_did(name):
    X = CASES[name][1]
    assert_shows(seen(old(name), X), EXPECTED[name])
    if name in IN_JOBLIB:
        assert_shows(seen(from_joblib()[name], X), EXPECTED[name])


@every_case
def test_a_new_pickle_names_only_public_modules_and_keeps_everything(name):
    make, X = CASES[name]
    for original in (make(), old(name)):
        expected = seen(original, X)
        content = pickle.dumps(original)
        if name != "own-state":  # that subclass chooses its own state
            assert modules_named(content) <= {"structmargin", "structmargin.metrics"}
        for twin in (pickle.loads(content), copy.deepcopy(original), copy.copy(original)):
            assert seen(twin, X) == expected


def test_old_pickles_open_in_a_process_that_imports_only_pickle():
    program = """if True:
        import lzma, pickle, sys
        for content in pickle.load(lzma.open(sys.argv[1])).values():
            print(type(pickle.loads(content)).__name__)
    """
    command = [sys.executable, "-c", program, FOLDER / "each.pickle.xz"]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.stdout.split() == [type(old(name)).__name__ for name in PICKLES], result.stderr


@pytest.mark.parametrize("name", ["multiclass", "arrows", "text", "token-tables", "alignment", "homology", "parser"])
def test_an_old_pickle_can_be_saved_as_a_model_file(name, tmp_path):
    old(name).save(tmp_path / "model")
    assert_shows(seen(load(tmp_path / "model"), CASES[name][1]), EXPECTED[name])


def test_the_warm_state_is_kept():
    cold = clone(old("warm")).fit(ROWS, CLASSES)
    for model in (old("warm"), pickle.loads(pickle.dumps(cold))):
        assert model.fit(ROWS, CLASSES).n_iter_ <= 2 < cold.n_iter_


def test_old_unfitted_estimators_get_the_parameters_that_are_new():
    for model, new in zip(old("unfitted"), CASES["unfitted"][0](), strict=True):
        assert clone(model).get_params().keys() == new.get_params().keys()
    assert clone(old("pipeline")).fit(TABLE, CLASSES).score(TABLE, CLASSES) == 1


def test_read_only_arrays_and_the_oldest_protocol(tmp_path):
    for name in ("rbf", "text", "alignment", "parser", "structure"):
        joblib.dump(old(name), tmp_path / name)
        for model in (joblib.load(tmp_path / name, mmap_mode="r"), pickle.loads(pickle.dumps(old(name), 0))):
            assert_shows(seen(model, CASES[name][1]), EXPECTED[name])


class Owner:
    def __init__(self):
        self.model = MulticlassSVM(features=self.features).fit(ROWS, CLASSES)

    def features(self, X):
        return X * 2


def test_an_object_whose_own_method_is_a_parameter_of_its_model():
    owner = Owner()
    twin = pickle.loads(pickle.dumps(owner))
    assert twin.model.features.__self__ is twin
    assert twin.model.decision_function(ROWS).tolist() == owner.model.decision_function(ROWS).tolist()


def test_no_new_module_hides_a_former_one():
    tables = (old_pickles._PUBLIC, old_pickles._PRIVATE, old_pickles._REPLACED)
    for module, names in (entry for table in tables for entry in table.items()):
        for name in names.split() if isinstance(names, str) else names:
            assert callable(pickle.loads(f"cstructmargin.{module}\n{name}\n.".encode()))
