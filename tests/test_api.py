"""docs/api.md lists the public surface, exactly. Whatever is public stays, so a change here is a promise."""

import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
from sklearn.base import BaseEstimator

import structmargin as sm

PAGE = (Path(__file__).parents[1] / "docs/api.md").read_text(encoding="utf-8")
SECTIONS = dict(re.findall(r"^### (.+)\n((?:(?!#).*\n)*)", PAGE, re.MULTILINE))
ROWS, SCORES = "Estimators of feature rows", "Estimators of alignment scores"
ESTIMATORS = {
    "MulticlassSVM": [ROWS, "Classifiers"],
    "TaxonomySVM": [ROWS, "Classifiers"],
    "MultiLabelSVM": [ROWS],
    "SequenceSVM": [ROWS],
    "AlignmentSVM": [SCORES],
    "HomologySVM": [SCORES],
    "SearchSVM": [SCORES],
    "GrammarSVM": [],
    "GraphSVM": [ROWS],
    "StructuralSVM": [],
}
INSTANCES = {
    "Structure": lambda: sm.Structure(),
    "TableFeatures": lambda: sm.TableFeatures().fit({"size": [1.0, 2.0]}),
    "TextFeatures": lambda: sm.TextFeatures(),
    "Template": lambda: sm.Template("U0:%x[0,0]"),
    "Document": lambda: sm.Document("a b"),
    "Tagging": lambda: sm.Tagging(["a"], ["O"]),
    "Aligner": lambda: sm.Aligner(),
    "Alignment": lambda: sm.Alignment.from_gapped("A", "A"),
    "SubstitutionMatrix": lambda: sm.SubstitutionMatrix("A", [[1.0]]),
    "Profile": lambda: sm.Profile("A", [[1.0]]),
    "Graph": lambda: sm.Graph([[1.0]], []),
    "Tree": lambda: sm.Tree.from_string("(S (N a))"),
}


def cells(*titles):
    rows = (line for title in titles for line in SECTIONS[title].splitlines() if line.startswith("| `"))
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


def listed(*titles):
    """The entries of the tables' first columns, by name. A later section overrides an earlier one."""
    return {entry.partition("(")[0]: entry for row in cells(*titles) for entry in re.findall("`(.+?)`", row[0])}


def spelt(value):
    return repr(value).replace("'", '"')


def entry(name, value):
    """A name as the page gives it: with its parameters, if it can be called."""
    if not (inspect.isroutine(value) or inspect.isclass(value)):
        return name
    parameters = [each for each in inspect.signature(value).parameters.values() if each.name != "self"]
    bare = inspect.Signature([each.replace(annotation=each.empty) for each in parameters])
    return name + str(bare).replace("'", '"').replace("<factory>", "...")


def members(instance):
    names = [name for name in object.__dir__(instance) if name[0] != "_"]  # dir() hides what is not fitted
    return {name: entry(name, getattr(type(instance), name, None)) for name in names}


@pytest.mark.parametrize("name", ESTIMATORS)
def test_an_estimator_has_the_listed_parameters_and_members(name):
    kind, titles = getattr(sm, name), ["All estimators", *ESTIMATORS[name], name]
    parameters = inspect.signature(kind).parameters.values()
    defaults = {f"`{p.name}`": "required" if p.default is p.empty else f"`{spelt(p.default)}`" for p in parameters}
    assert {row[0]: row[1] for row in cells(*titles) if len(row) == 3} == defaults
    found = members(kind(None) if name == "StructuralSVM" else kind())
    inherited = {each for each in found if hasattr(BaseEstimator, each) or re.fullmatch(r"set_\w+_request", each)}
    assert listed(*titles) == {each: found[each] for each in found.keys() - inherited}


@pytest.mark.parametrize("name", INSTANCES)
def test_a_class_has_the_listed_members(name):
    constructor = {} if name == "Structure" else {name: entry(name, getattr(sm, name))}
    assert listed(name) == members(INSTANCES[name]()) | constructor


@pytest.mark.parametrize("name", ["structmargin", *(f"structmargin.{m}" for m in ("metrics", "plots", "distributed"))])
def test_a_module_exports_the_listed_names(name):
    module = import_module(name)
    values = {each: getattr(module, each) for each in module.__all__ if each not in ESTIMATORS | INSTANCES}
    assert listed(name) == {each: each if inspect.isclass(v) else entry(each, v) for each, v in values.items()}
