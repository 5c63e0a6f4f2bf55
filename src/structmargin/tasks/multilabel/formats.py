"""From the labels as a file writes them to a list for each row. Training settles how, and keeps that in `reading`."""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import chain

from structmargin.cli.plugin import Options, Reading
from structmargin.cli.rows import is_integer, spellings, typed
from structmargin.errors import ExampleError
from structmargin.tables.formats.label_lists import (
    USUAL_SEPARATORS,
    Written,
    find_separator,
    given_separators,
    split_labels,
)
from structmargin.tables.formats.labels import known_spellings, one_spelling

_BITS = {"0": False, "0.0": False, "false": False, "1": True, "1.0": True, "true": True}


def training_sets(y: Sequence[Written], reading: Reading) -> list[list[int | str]]:
    """All the training data's sets, with one spelling and one type for each label."""
    cells = dict.fromkeys(row for row in y if isinstance(row, str))
    if "label_separator" not in reading and (separator := find_separator(cells)):
        reading["label_separator"] = [separator]
    rows = _split(y, reading)
    if "label_vector" not in reading and not reading.get("label_flags") and _are_vectors(rows):
        reading["label_vector"] = len(rows[0])
    rows = _from_vectors(rows, reading)
    counts: dict[tuple[str, ...], int] = {(label,): n for label, n in Counter(chain.from_iterable(rows)).items()}
    usual = {} if reading.get("label_flags") else one_spelling(counts, reading.get("similar_labels"))
    names = {steps[0]: usual.get(steps, steps)[0] for steps in counts}
    reading.setdefault("integer_labels", all(map(is_integer, names.values())))
    labels = {text: typed(name, reading) for text, name in names.items()}
    return [list(dict.fromkeys(labels[text] for text in row)) for row in rows]


def later_sets(y: Sequence[Written], reading: Options) -> list[list[str]]:
    return _from_vectors(_split(y, reading), reading)


def as_known(rows: Sequence[Sequence[object]], known: Collection[object]) -> list[list[object]]:
    """The labels in a model's own types and spellings. One that only lists known labels stands for those."""
    texts = {label for row in rows for label in row if isinstance(label, str) and label not in known}
    parts = {text: split_labels(text, USUAL_SEPARATORS) for text in texts}
    alike = known_spellings({*texts, *chain.from_iterable(parts.values())}, known) | spellings(known)
    meant: dict[object, list[object]] = {}
    for text, names in parts.items():
        if text in alike or (names and all(name in alike for name in names)):
            meant[text] = [alike[name] for name in ([text] if text in alike else names)]
    return [list(dict.fromkeys(each for label in row for each in meant.get(label, [label]))) for row in rows]


def output_separator(known: Collection[object], reading: Options) -> str:
    """What stands between predicted labels: the training data's separator, or else one that no label holds."""
    names, trained = "\0".join(map(str, known)), given_separators(reading.get("label_separator", ()))
    return next((mark for mark in [*trained[:1], ";", "|", ","] if mark not in names and mark.isprintable()), " ;; ")


def _split(y: Sequence[Written], reading: Options) -> list[list[str]]:
    separators = given_separators(reading.get("label_separator", ()))
    cells = {cell: split_labels(cell, separators) for cell in {row for row in y if isinstance(row, str)}}
    return [cells[row] if isinstance(row, str) else [name for each in row if (name := each.strip())] for row in y]


def _are_vectors(rows: list[list[str]]) -> bool:
    """Whether each list has a 0 or a 1 for each label."""
    is_regular = all(len(row) == len(rows[0]) > 1 and all(item.lower() in _BITS for item in row) for row in rows)
    return is_regular and len(set(map(tuple, rows))) > 1


def _from_vectors(rows: list[list[str]], reading: Options) -> list[list[str]]:
    if not (width := reading.get("label_vector")):
        return rows
    for number, row in enumerate(rows):
        if len(row) != width or not all(item.lower() in _BITS for item in row):
            raise ExampleError(number, f"the labels must be a list of {width} zeros and ones, as in training")
    return [[str(at) for at, item in enumerate(row) if _BITS[item.lower()]] for row in rows]
