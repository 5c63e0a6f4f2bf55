"""Brings the state of a model file of an older format up to the current one, so that it predicts what it did.

A step changes the state in place. It sees plain values only: `task`, `params`, `fitted`, `results` and `reading`.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

State = dict[str, Any]


def migrate(state: State, version: int) -> State:
    """The state in the current format, from one in the format `version`."""
    for start, steps in _STEPS.items():
        if version <= start:
            for step in steps:
                step(state)
    return state


def migrate_checkpoint(state: State, version: int) -> State:
    """Checkpoints have the same layout in every format, but a table gave other features in format 1."""
    return {**state, "has_older_features": version == 1}


def migrate_pickled(state: State, version: int) -> State:
    """The same for the state in a pickle, whose `params` are the objects themselves."""
    params = {"plain": dict(state["params"]), "objects": {}, "external": {}}
    return migrate({**state, "params": params}, version) | {"params": params["plain"]}


def migrate_parameter(kind: str, state: State, version: int) -> State:
    """The same for the state of one of the package's own parameter objects, such as a `TableFeatures`."""
    params = {"plain": {}, "objects": {kind: [kind, state]}, "external": {}}
    migrate({"task": None, "params": params, "fitted": {}, "results": {}, "reading": {}}, version)
    return state


def _keep_the_taggers_reading(state: State) -> None:
    """Format 1 held `--format` and `--sequence` as options, and took each run of a table's rows as a sequence."""
    reading = state["reading"]
    if state["task"] == "sequence" and "tokens" in reading:
        tokens = reading["tokens"]
        tokens["is_format_given"] = reading.pop("format", None) is not None
        if "sequence" in tokens:
            tokens["keys"], reading["interleaved"] = [tokens.pop("sequence")], False
            reading.pop("sequence", None)


def _keep_the_tables_features(state: State) -> None:
    """Format 1 had no identifiers, dates or symbols, stored no decimal mark, and gave each number one spelling."""
    parameters = [stored for kind, stored in state["params"]["objects"].values() if kind == "TableFeatures"]
    for features in _fitted_table_features([state["fitted"], *parameters]):
        features["identifiers"] = []
        for _, kind, stored in features["encoders"]:
            stored.insert(*((4, None) if kind == "number" else (1, "canonical")))


def _fitted_table_features(parts: Iterable[object]) -> Iterator[State]:
    for part in parts:
        if isinstance(part, dict) and part.keys() == {"params", "columns", "named", "encoders"}:
            yield part
        elif isinstance(part, dict):
            yield from _fitted_table_features(part.values())


def _parser_splits_at_spaces(state: State) -> None:
    """Parsers of format 1 had no tokenizer: they cut text at ASCII white space."""
    if state["task"] == "grammar":
        state["fitted"]["tokenizer"] = {"name": r"pattern:(?a)\S+", "escape_quotes": False, "escape_brackets": False}


# For each format, the steps that lead from it to the next.
_STEPS: dict[int, list[Callable[[State], None]]] = {
    1: [
        _keep_the_tables_features,
        _keep_the_taggers_reading,
        _parser_splits_at_spaces,
    ],
}
