"""Every option that a message names exists.

Two checks share the work. `tests.cli.commands.run` holds each message that any test provokes against the command that
printed it. This file covers the messages that no test provokes: it follows the names in the source from each task's
commands, and holds every string that it reaches against that task's options.
"""

import ast
from functools import cache
from importlib.util import resolve_name
from pathlib import Path

import pytest

import structmargin
from structmargin import registry
from structmargin.cli.plugins import TASKS, plugin_for
from structmargin.errors import InputError
from tests.cli.commands import run
from tests.cli.messages import COMMANDS, absent_options, named_options, options_of

# Messages that a task's code refers to, but on a branch that it cannot take: the definition, and the tasks.
_NO_ROWS = ("alignment", "homology", "search", "grammar")
UNREACHABLE = {
    "check_call": _NO_ROWS,  # only after --gamma, --degree or --coef0, which these tasks lack too
    "warn_of_lost_calibration": (*_NO_ROWS, "graph"),  # only for a calibrated model
    "SIMILAR_LABELS": _NO_ROWS,  # `update` offers it only for the tasks whose `train` has it
    "take_costs": ("multilabel",),  # only after --costs
    # The summary of a model describes a table's layout, if it has one. These tasks never find or parse one.
    "Layout.find": _NO_ROWS,
    "resolve": _NO_ROWS,
    "DATES": _NO_ROWS,
    "NUMBERS": _NO_ROWS,
    "ROW_PARAMETERS": ("graph",),  # which leaves out --whole-labels
    # The parser's tagger is given words, not a table, and has no constraints.
    "TableFeatures._adopt": ("grammar",),
    "TokenTables.survey": ("grammar",),
    "ColumnSurvey._doubt": ("grammar",),
    "SequenceModel._check_classes": ("grammar",),
    "SequenceModel._adopt_labels": ("grammar",),  # every tag of a tree is known
}


@cache
def package():
    root = Path(structmargin.__file__).parent
    paths = {".".join(path.relative_to(root.parent).with_suffix("").parts): path for path in root.rglob("*.py")}
    return Package({name: path.read_text(encoding="utf-8") for name, path in paths.items()})


class Package:
    """For each top-level definition and method, the options in its strings and the definitions that it refers to."""

    def __init__(self, sources):
        self.options, self.uses, self.attributes, self.methods = {}, {}, {}, {}
        for file, text in sources.items():
            module, tree = file.removesuffix(".__init__"), ast.parse(text)
            imports = {
                alias.asname or alias.name: resolve_name(
                    "." * node.level + (node.module or ""), file.rpartition(".")[0]
                )
                + f".{alias.name}"
                for node in ast.walk(tree)
                if isinstance(node, ast.ImportFrom)
                for alias in node.names
            }
            self.uses.update({f"{module}.{name}": {origin} for name, origin in imports.items()})
            for node in tree.body:
                targets = getattr(node, "targets", [getattr(node, "target", node)])
                for name in filter(None, (getattr(each, "id", getattr(each, "name", None)) for each in targets)):
                    self._add(f"{module}.{name}", node, module, imports)

    def _add(self, name, definition, module, imports):
        if isinstance(definition, ast.ClassDef):
            methods = [node for node in definition.body if isinstance(node, ast.FunctionDef) and node.name[:2] != "__"]
            self.methods[name] = {method.name for method in methods}
            definition.body = [node for node in definition.body if node not in methods]
            for method in methods:
                self._add(f"{name}.{method.name}", method, module, imports)
        for node in ast.walk(definition):  # an annotation runs no code
            vars(node).update({key: None for key in ("annotation", "returns") if hasattr(node, key)})
        nodes = list(ast.walk(definition))
        self.attributes[name] = {node.attr for node in nodes if isinstance(node, ast.Attribute)}
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        texts = [node.value for node in nodes if isinstance(node, ast.Constant) and node not in docstrings]
        self.options[name] = named_options(" ".join(text for text in texts if isinstance(text, str)))
        self.uses[name] = {f"{module}.{node.id}" for node in nodes if isinstance(node, ast.Name)} | {
            f"{imports[node.value.id]}.{node.attr}"
            for node in nodes
            if isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in imports
        }

    def named_from(self, roots):
        """Each (definition, option) that the roots lead to. A method counts once its class and its name are used."""
        seen, attributes, found = set(), set(), set(roots)
        while found:
            seen |= found
            attributes.update(*(self.attributes.get(name, ()) for name in found))
            methods = {
                f"{name}.{each}" for name in seen & set(self.methods) for each in self.methods[name] & attributes
            }
            found = methods.union(*(self.uses.get(name, ()) for name in found)) - seen
        return {(name, option) for name in seen for option in self.options.get(name, ())}


def all_options(task):
    return set().union(*(options_of(command, task) for command in COMMANDS))


@pytest.mark.parametrize("task", TASKS)
def test_a_task_has_every_option_that_its_code_names(task):
    own = [f"tasks.{task}.model.{registry.task(task).model().__name__}"]
    own.append(f"{type(plugin_for(task)).__module__.removeprefix('structmargin.')}.PLUGIN")
    roots = [f"structmargin.{name}" for name in (*own, "cli.app.program")]
    assert set(roots) <= set(package().options)
    named = package().named_from(roots)
    assert {"--encoding", "--force"} <= {option for _, option in named}
    excused = tuple(f".{name}" for name, tasks in UNREACHABLE.items() if task in tasks)
    existing = all_options(task)
    assert (
        sorted((name, option) for name, option in named if option not in existing and not name.endswith(excused)) == []
    )


def test_some_command_has_every_option_that_the_source_names():
    existing = set().union(*map(all_options, TASKS))
    assert {name: named - existing for name, named in package().options.items() if named - existing} == {}


def test_the_scan_follows_a_task_into_a_shared_reader():
    sources = {
        "p.task": "from . import reader\nPLUGIN = lambda: reader.read()",
        "p.reader": "def read():\n    from .errors import advice\n    advice()\ndef unused():\n    return '--other'",
        "p.errors": "def advice(n=1):\n    '''Not --this.'''\n    return f'{n} columns. Use --label'",
    }
    assert Package(sources).named_from(["p.task.PLUGIN"]) == {("p.errors.advice", "--label")}


def test_a_provoked_message_is_held_against_its_command(monkeypatch, tmp_path):
    def read(*_):
        raise InputError("there are two columns. Name one with --label")

    monkeypatch.setattr(plugin_for("grammar"), "read", read)
    with pytest.raises(AssertionError, match=r"`train` has no option \['--label'\]"):
        run("train", "grammar", "-", "-o", tmp_path / "m")
    assert absent_options("Use --parents", "predict", "grammar") == ["--parents"]
    assert absent_options("Train with --parents", "predict", "grammar") == []
