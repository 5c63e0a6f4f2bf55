"""Telling formats apart, by content first and then by name."""

import re
from collections.abc import Callable, Sequence

from structmargin.errors import InputError
from structmargin.io.source import Source

from .arrow import is_arrow
from .fasttext import LABEL

ALIASES = {"csv": "table", "tsv": "table", "xlsx": "table", "libsvm": "svmlight", "json": "jsonl"}
ALIASES |= {"arrow": "parquet", "feather": "parquet"}
_SUFFIXES = {
    **dict.fromkeys((".csv", ".tsv", ".tab", ".xlsx"), "table"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
    **dict.fromkeys((".svm", ".svmlight", ".libsvm"), "svmlight"),
    **dict.fromkeys((".conll", ".iob", ".bio"), "conll"),
    ".arff": "arff",
    ".conllu": "conllu",
    ".crfsuite": "crfsuite",
}
_SAMPLE = 200
_PAIR = re.compile(r"(qid|-?[0-9]+):[^\s:,;]+")
_SVMLIGHT_LINE = re.compile(r"\s*+([-+.0-9]++(\s++\w++:[-+.\w]++)*+)?\s*+(#.*)?")
_ATTRIBUTE = re.compile(r"[^=]+=.*|[0-9]*+.+:[-+0-9.eE]+|__[A-Z]+__")


def detect_format(source: Source, candidates: Sequence[str], given: str | None = None) -> str:
    """Which of the candidates a file is in: the one given, else by its content, else by its name, else the last."""
    if given is not None and given != "auto":
        if (name := ALIASES.get(given, given)) not in candidates:
            raise InputError(f"the format {given!r} does not fit here; choose from {', '.join(candidates)}")
        return name
    if source.is_workbook and "table" in candidates:
        return "table"
    if is_arrow(source):
        if "parquet" not in candidates:
            raise source.error(None, "this is a Parquet or Arrow file, which this task does not read; save it as CSV")
        return "parquet"
    lines, named = _first_lines(source), _SUFFIXES.get(source.suffix)
    for name, fits in _TESTS.items():
        # Times of day in a table, and features in CoNLL columns, can pass for these two.
        is_overruled = (name, named) in (("svmlight", "table"), ("crfsuite", "conll")) and named in candidates
        if name in candidates and lines and not is_overruled and fits(lines):
            return name
    return named if named and named in candidates else candidates[-1]


def later_format(source: Source, detected: str, trained: object, is_text: bool) -> str:
    """The format of a file for a model, where the `trained` format outweighs what a few lines look like.

    A model that `is_text` takes one text, which may look like anything.
    """
    if detected == "table" and not source.is_workbook and source.suffix not in _SUFFIXES:
        if trained == "fasttext" and LABEL.search(source.head):
            return "fasttext"
        if trained == "svmlight" and all(map(_SVMLIGHT_LINE.fullmatch, _first_lines(source))):
            return "svmlight"
    if detected == "svmlight" and is_text and not all(map(_SVMLIGHT_LINE.fullmatch, _first_lines(source))):
        return "table"
    return detected


def has_slashed_tags(source: Source) -> bool:
    """Whether lines hold nothing but word/TAG. Where they are of one length, they would pass for columns."""
    rows = [line.split() for line in _first_lines(source)]
    return _most([len(row) > 1 and all("/" in token[1:-1] for token in row) for row in rows])


def _first_lines(source: Source) -> list[str]:
    return [line for line in source.head.split("\n", _SAMPLE)[:_SAMPLE] if line.strip()]


def _is_arff(lines: list[str]) -> bool:
    first = next((line for line in lines if not line.lstrip().startswith("%")), "")
    return re.match(r"\s*@(relation|attribute)\s", first, re.IGNORECASE) is not None


def _is_json(lines: list[str]) -> bool:
    return (
        re.match(
            r'\s*(\[\s*)?\{\s*("[^"]*"\s*:|\}\s*(\n|$|[,\]]))|\s*\[\s*\[?\s*"[^"]*"\s*,\s*["\[0-9]',
            "\n".join(lines[:4]),
        )
        is not None
    )


def _is_conllu(lines: list[str]) -> bool:
    rows = [line.split("\t") if "\t" in line else line.split() for line in lines if not line.startswith("#")]
    if not rows or not re.fullmatch(r"1|1-[0-9]+|0\.1", rows[0][0]):
        return False
    return _most([len(row) >= 10 and not any(row[10:]) and bool(re.fullmatch(r"[0-9]+|_", row[6])) for row in rows])


def _is_svmlight(lines: list[str]) -> bool:
    rows = [row for line in lines if (row := line.partition("#")[0].split(None, 4)[:4])]
    with_features = [row for row in rows if len(row) > 1 or not re.fullmatch(r"[-+0-9.]+", row[0])]
    return _most([any(map(_PAIR.fullmatch, row[:2])) and all(":" in pair for pair in row[1:]) for row in with_features])


def _is_crfsuite(lines: list[str]) -> bool:
    """Attributes look like `w=the` or `length:3`, up to the end of the line, where CoNLL has its label."""
    rows = [line.rstrip().split("\t") for line in lines if not line.startswith("@weight:")]
    if len(rows) < len(lines) or not _most([len(row) > 1 for row in rows]):
        return len(rows) < len(lines)
    named = [any(map(_ATTRIBUTE.fullmatch, (cell[:200] for cell in row[1:8]))) for row in rows]
    is_ragged = len(set(map(len, rows))) > 1
    return _most(named) and (is_ragged or _most([bool(_ATTRIBUTE.fullmatch(row[-1][:200])) for row in rows]))


def _is_fasttext(lines: list[str]) -> bool:
    """A table whose labels are written this way is told by its header."""
    labelled = [bool(LABEL.search(line)) for line in lines]
    return _most(labelled) and (labelled[0] or not re.search(r"[\t,;]", lines[0]))


def _most(votes: list[bool]) -> bool:
    """True for half of the lines or more, so that a damaged file is still known and gets its own format's error."""
    return any(votes) and 2 * sum(votes) >= len(votes)


_TESTS: dict[str, Callable[[list[str]], bool]] = {
    "arff": _is_arff,
    "jsonl": _is_json,
    "fasttext": _is_fasttext,
    "conllu": _is_conllu,
    "svmlight": _is_svmlight,
    "crfsuite": _is_crfsuite,
}
