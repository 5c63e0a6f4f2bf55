"""Tables whose rows are pairs of sequences: finding their columns and reading their cells."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, takewhile
from typing import NamedTuple
from unicodedata import normalize

from structmargin.errors import InputError, ModelFileError
from structmargin.io.jsonl import json_lines
from structmargin.io.output import listed, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Source
from structmargin.tables.columns import COLUMN_NUMBERS, find_columns, numbered_names, resolve_column, resolve_columns
from structmargin.tables.formats.arrow import arrow_records
from structmargin.tables.formats.delimited import Row, choose_delimiter, table_rows
from structmargin.tables.identifiers import is_identifier_name
from structmargin.tables.numbers import first_ambiguous, parse_number

TABLES = ("parquet", "jsonl", "table")
# What a header may call the two sequences, the preferred first.
_SIDES = [
    ("a", "b"),
    ("first", "second"),
    ("1", "2"),
    ("left", "right"),
    ("query", "candidate"),
    ("native", "candidate"),
    ("sequence", "candidate"),
    ("query", "target"),
    ("query", "subject"),
    ("source", "target"),
    ("reference", "query"),
]
_LABELS = ("label", "match", "ismatch", "homologue", "homolog", "class")
_GUARD = re.compile(r"^'(?=[-=+@])")
_TOTAL = re.compile(r"(grand |sub)?(totals?|sum):?", re.IGNORECASE)
_SAMPLE = 200
_ENOUGH_SYMBOLS = 200  # after so many, a first row with new symbols in both sequences is a surprise


class PairRow(NamedTuple):
    line: int
    cells: list[str]  # two sequences; for homologues also a label and two aligned rows, where the table has them
    weight: float
    kept: dict[str, str]  # the cells that `predict` copies to its output, by column
    advice: str  # what to add to an error about the cells


def pair_rows(source: Source, format: str, reading: Reading, purpose: str, with_label: bool) -> Iterator[PairRow]:
    """The rows of a table, without those that are empty unless the purpose is "predict".

    The columns are those of `reading["columns"]`, else those that a header names, else all in order. Training keeps
    their names in `reading`, so that later files may have them in another order, or no header.
    """
    if format == "table":
        rows = _delimited_rows(source, reading, purpose, with_label)
    else:
        rows = record_rows(source, format, reading, purpose)
    sample = list(islice(rows, _SAMPLE))
    line, first = sample[0]
    known = _known_columns(first, reading, with_label)
    chosen = [name.strip() for name in reading["columns"].split(",")] if "columns" in reading else None
    weight = str(reading.get("weight", ""))
    is_named = bool(known) or not all(map(COLUMN_NUMBERS.fullmatch, chosen or []))
    is_named |= bool(weight) and not COLUMN_NUMBERS.fullmatch(weight) and name_key(weight) in map(name_key, first)
    header = format != "table" or reading.get("header", is_named)
    names, place = [cell.strip() for cell in first] if header else numbered_names(len(first)), source.place(line)

    weights = None
    if purpose == "train":
        reading.setdefault("n_columns", len(first))
        weights = resolve_column(weight, names, f"{place}: --weight") if weight else None
    elif weight and len(first) == reading.get("n_columns"):
        with suppress(InputError):
            weights = resolve_column(weight, names, "--weight")
    free = [at for at, name in enumerate(names) if at != weights and not is_identifier_name(name)]
    columns = _chosen_columns(chosen, names, place) if chosen else known if header and known else free
    if with_label and chosen is None and len(columns) == 2 and len(free) == 3:
        columns = columns + [at for at in free if at not in columns][:1]
    if len(columns) not in ((2, 3, 5) if with_label else (2,)):
        wanted = "a sequence, a candidate and a label" if with_label else "two sequences"
        raise source.error(line, f"expected columns for {wanted}, and found {len(columns)}. Name them with --columns")
    if purpose == "train" and not header and "header" not in reading:
        _require_no_header(source, sample, columns[:2])
    if purpose == "train" and header and len({name_key(first[at]) for at in columns}) == len(columns):
        reading.setdefault("names", [names[at] for at in columns])
    kept = _kept_columns(names, header, reading, place) if purpose == "predict" else {}

    for number, cells in chain(sample[header:], rows):
        own = [normalize("NFC", _GUARD.sub("", cells[at].strip())) for at in columns]
        if not all(own[:2]) and _TOTAL.fullmatch(cells[0].strip()) and re.search(r"\d", "".join(cells)):
            source.warn(number, "left out, as a row of totals")
        elif any(own) or purpose == "predict":
            factor = 1.0 if weights is None or purpose != "train" else weight_of(source, number, cells[weights])
            copied = {name: "" if at is None else cells[at] for name, at in kept.items()}
            yield PairRow(number, own, factor, copied, ". If this is a header, use --header" * (cells is first))


def _delimited_rows(source: Source, reading: Reading, purpose: str, with_label: bool) -> Iterator[Row]:
    delimiter, is_first = "", True
    if not source.is_workbook:
        delimiter = choose_delimiter(source, reading.get("delimiter"), reading.get("training_delimiter"))
        if purpose == "train":
            reading.setdefault("training_delimiter", delimiter)

    def is_header(cells: list[str]) -> bool:
        """Only rows up to the first full one can be: further down, `left,right` is a pair of words."""
        nonlocal is_first
        found = is_first and bool(_known_columns(cells, reading, with_label))
        is_first = is_first and (len(cells) < 2 or not all(map(str.strip, cells)))
        return found

    return table_rows(source, delimiter, reading.get("sheet"), is_header, known_width=2 if purpose == "predict" else 0)


def record_rows(source: Source, format: str, reading: Reading, purpose: str) -> Iterator[Row]:
    """JSON objects or Parquet's rows, under a row of their keys. A list of tokens becomes a cell for `--tokens`."""
    records = arrow_records(source) if format == "parquet" else json_lines(source)
    sample = list(islice(records, _SAMPLE if purpose == "predict" else None))
    if not sample:
        raise source.error(None, "the file is empty: it holds no examples")
    names = list({name: None for _, record in sample if isinstance(record, dict) for name in record})
    yield sample[0][0], names
    for line, record in chain(sample, records):
        if not isinstance(record, dict):
            raise source.error(line, f"expected an object with a key for each column, not {quoted(record)}")
        values = [record.get(name) for name in names]
        yield line, [_cell(source, line, value, reading) for value in values]


def _cell(source: Source, line: int, value: object, reading: Reading) -> str:
    if not isinstance(value, list):
        return "" if value is None or value != value else str(value)
    if not reading.get("tokens"):
        raise source.error(line, f"{quoted(value)} is a list. If sequences are lists of tokens, use --tokens")
    tokens = [reading.get("gap", "-") if token is None else str(token) for token in value]
    if any(token.split() != [token] for token in tokens):
        raise source.error(line, f"a token of {quoted(value)} is empty or holds a space")
    return " ".join(tokens)


def name_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold()) or name.strip()


def _find_sides(keys: list[str], prefixes: Sequence[str]) -> list[int]:
    for prefix in prefixes:
        for sides in _SIDES:
            for names in ([prefix + side for side in sides], [side + prefix for side in sides]):
                if all(name in keys and not name.isdigit() for name in names):
                    return [keys.index(name) for name in names]
    return []


def _known_columns(first: list[str], reading: Reading, with_label: bool) -> list[int]:
    """The columns that the first row names as training did, or in one of the usual ways."""
    names, keys = reading.get("names", []), list(map(name_key, first))
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise ModelFileError("the model's record of its table's columns is damaged")
    if len(stored := [keys.index(name) for name in takewhile(keys.__contains__, map(name_key, names))]) >= 2:
        return stored
    aligned, plain = _find_sides(keys, ["aligned"]), _find_sides(keys, ["seq", "sequence", "", "string", "name"])
    if not with_label:
        return aligned or plain
    label = [keys.index(name) for name in _LABELS if name in keys][:1]
    return plain + label + aligned if plain and label else plain


def _chosen_columns(chosen: list[str], names: list[str], place: str) -> list[int]:
    columns: list[int] = []
    for item in chosen:
        try:
            columns += resolve_columns(item, names, f"{place}: --columns")
        except InputError:
            if len(columns) < 2:
                raise
            break  # input to predict on may lack the label and the alignment
    return columns


def _require_no_header(source: Source, sample: list[Row], columns: list[int]) -> None:
    """Stop at a first row of unknown names that would pass for an example."""
    line, first = sample[0]
    later = "".join(cells[at] for _, cells in sample[1:] for at in columns)
    if len(later) >= _ENOUGH_SYMBOLS and all(set(first[at].casefold()) - set(later.casefold()) for at in columns):
        names = listed(first[at] for at in columns)
        raise source.error(line, f"{names} have symbols that the rows below lack. Use --header or --no-header")


def _kept_columns(names: list[str], header: bool, reading: Reading, place: str) -> dict[str, int | None]:
    """The columns of `reading["keep"]`, after the identifier that the first file has, if one is wanted."""
    if reading.get("keep_identifier"):
        reading.setdefault("identifier", next(filter(is_identifier_name, names), None))
    kept = {name: find_columns([name], names)[0]} if (name := reading.get("identifier")) else {}
    asked = [at for at in resolve_columns(reading.get("keep"), names, f"{place}: --keep") if at not in kept.values()]
    return kept | {names[at] if header else f"column_{at + 1}": at for at in asked}


def weight_of(source: Source, line: int, cell: str) -> float:
    if "," in cell and first_ambiguous([cell]) is not None:
        raise source.error(line, f"the weight {quoted(cell)} can be read in two ways; write it without a comma")
    if (number := parse_number(cell.strip())) is None or not 0 <= number[0] < math.inf:
        raise source.error(line, f"the weight {quoted(cell)} is not a number of at least 0")
    return number[0]
