"""What a command may write to: never one of its inputs, and only with `--force` a file of another kind."""

import os
import re
import stat
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

from structmargin.errors import InputError
from structmargin.io.paths import files_on_disk, would_include
from structmargin.io.source import Source, source

from .command import Call

MODEL, REPORT, MATRIX, PREDICTIONS = "a model", "a report", "an exported matrix", "predictions"
_TEXT = "text"
_OPENINGS = {
    REPORT: r"<!DOCTYPE html>\n.*<footer>Written by structmargin ",
    MATRIX: r"# A gap's first column scores gap_open",
    PREDICTIONS: r'\{[^\n]*"predictions?":|([^\n]*[,;|\t])?"?(prediction|level_1|cigar)"?[,;|\t\n]',
    "a web page": r"(?i:\s*<(!DOCTYPE )?html)",
    "trees": r"\s*\(\s*[^\s()]*\s*\(",
    "sequences": r">[^\n]*\n[A-Za-z.-]{2}|CLUSTAL|# STOCKHOLM",
}
_FORMATS = {
    "table": "a table",
    "svmlight": "SVM-light data",
    "jsonl": "JSON data",
    "arff": "ARFF data",
    "conllu": "CoNLL-U data",
    "texts": _TEXT,
}


def check_output(call: Call, path: str, kind: str | None = None) -> None:
    """Refuse a path that cannot be written, that the command reads, or whose file is not of this kind."""
    from structmargin.storage.atomic import check_writable

    written = _status(sys.stdout) if path == "-" else os.path.isfile(path) and os.stat(path)
    name = "standard output" if path == "-" else path
    if written and any(os.path.samestat(written, read) for read in _input_files(call)):
        raise InputError(f"{name}: this is an input of the command, so it will not be overwritten")
    if path == "-":
        return
    for data in _data(call):
        if would_include(data, path) and not os.path.exists(path):
            raise InputError(f"{path}: the next command on {data} would read this as input. Write it elsewhere")
    check_writable(path)
    if kind and _is_at_risk(call, path) and (found := _kind_of_file(path)) != kind:
        raise _refusal(path, found, kind)


def check_predictions(call: Call, path: str, start: str) -> None:
    """Refuse to let predictions that begin with `start` replace anything but earlier predictions."""
    if not _is_at_risk(call, path) or (found := _kind_of_file(path)) == PREDICTIONS:
        return
    new = Source.from_text(start, path)
    if found not in (_TEXT, _kind_of_text(new) if start else None):
        raise _refusal(path, found, PREDICTIONS)
    # Bare labels, trees and tagged tokens bear no mark of being predictions. They are told from data by a likeness to
    # DATA, which is what `-o part*.txt` gives when the output's name was forgotten.
    width = _first_width(source(path))
    for data in filter(os.path.isfile, _data(call)):
        is_alike = _without_numbers(path) == _without_numbers(data)
        with suppress(InputError):  # an archive of several files has no first line
            is_alike = is_alike or 1 < width == _first_width(source(data, call["encoding"])) != _first_width(new)
        if is_alike:
            raise _refusal(path, f"data like {data}", PREDICTIONS)


def _refusal(path: str, found: str, kind: str) -> InputError:
    return InputError(f"{path}: this holds {found}, and would be replaced by {kind}. Name another file, or add --force")


def _is_at_risk(call: Call, path: str) -> bool:
    return os.path.isfile(path) and os.path.getsize(path) > 0 and not call["force"]


def _data(call: Call) -> list[str]:
    values = call.context.params
    return [path for path in (*values.get("data", ()), values.get("dev")) if path]


def _input_files(call: Call) -> Iterator[os.stat_result]:
    for path in filter(None, [call.context.params.get("model"), *_data(call), *call.files()]):
        if path == "-":
            yield from filter(None, [_status(sys.stdin)])
            continue
        with suppress(InputError):  # on a cluster, only the workers may have the files
            yield from map(os.stat, filter(os.path.exists, files_on_disk(path)[0]))


def _status(stream: IO[str] | None) -> os.stat_result | None:
    """The file that a standard stream is redirected to, if it is one."""
    with suppress(OSError, ValueError):
        if stream is not None and stat.S_ISREG((status := os.fstat(stream.fileno())).st_mode):
            return status
    return None


def _kind_of_file(path: str) -> str:
    from structmargin.storage.container import stored_kind

    if stored := stored_kind(path):
        return f"a {stored}"
    with suppress(InputError):
        if not (file := source(path)).parts:
            return _kind_of_text(file)
    return "other data"


def _kind_of_text(file: Source) -> str:
    from structmargin.tables.formats.detection import detect_format

    text = file.text() if file.head.startswith("<!DOCTYPE html>") else file.head
    opened = (kind for kind, opening in _OPENINGS.items() if re.match(opening, text, re.DOTALL))
    return next(opened, None) or _FORMATS[detect_format(file, list(_FORMATS))]


def _first_width(file: Source) -> int:
    """The number of cells or words on the first line."""
    return len(re.split(r"[,;\s]+", file.head.strip().partition("\n")[0].strip()))


def _without_numbers(path: str) -> str:
    folder, name = os.path.split(os.path.abspath(path))
    return os.path.join(folder, re.sub(r"\d+", "0", name))
