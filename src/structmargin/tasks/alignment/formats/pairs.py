"""Pairs of sequences and their reference alignments, from multiple alignments, FASTA and tables."""

import random
from collections.abc import Hashable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import NamedTuple

from structmargin import limits
from structmargin.errors import InputError
from structmargin.io.output import csv_line, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Inputs, Source, sources
from structmargin.parameters import require_choice, require_whole
from structmargin.tables.formats.arrow import is_arrow
from structmargin.tables.formats.detection import detect_format

from ..alignment import Alignment, GappedRow, split_rows
from ..alphabet import Residues
from .alignments import (
    FORMATS,
    GAPS,
    Row,
    format_by_name,
    format_of,
    has_insertions,
    padded,
    read_groups,
    require_aligned,
)
from .pair_tables import TABLES, PairRow, pair_rows

PAIRINGS = ("all", "consecutive", "first")
COLUMNS = ("name_a", "name_b", "score", "identity", "start_a", "end_a", "start_b", "end_b", "cigar")
_TABLES = (".csv", ".tsv", ".tab", ".xlsx", ".parquet", ".arrow", ".feather", ".jsonl")
_EMPTY = "a sequence is empty, so the other one faces only gaps"


class Pair(NamedTuple):
    sequences: tuple[Residues, Residues]
    reference: Alignment | None
    names: tuple[str, str]
    place: str
    weight: float = 1.0
    kept: Mapping[str, str] = {}  # cells of its row for the output


def read_alignments(
    path: Inputs, *, pairing: str = "all", trust: str = "upper", max_pairs: int | None = None, **options: object
) -> tuple[list[tuple[Residues, Residues]], list[Alignment]]:
    """X and y for `AlignmentSVM`, from aligned FASTA, A2M, A3M, Clustal, Stockholm or tables, wherever stored.

    From each multiple alignment come "all" pairs of rows, "consecutive" ones, or the "first" row with each other; at
    most `max_pairs`, drawn with a fixed seed. Lower case is not trusted unless `trust="all"`. The `options` are the
    command line's: format, encoding, columns, header, delimiter, sheet, gap and tokens.
    """
    if unknown := set(options) - {"format", "encoding", "columns", "header", "delimiter", "sheet", "gap", "tokens"}:
        raise TypeError(f"read_alignments() has no option {min(unknown)!r}")
    require_choice("pairing", pairing, PAIRINGS)
    require_choice("trust", trust, ("all", "upper"))
    require_whole("max_pairs", max_pairs, or_none=True)
    given = {name: value for name, value in options.items() if value is not None}
    pairs = list(read_pairs(path, {"pairing": pairing, "trust": trust, "max_pairs": max_pairs, **given}, "train"))
    return [pair.sequences for pair in pairs], [pair.reference for pair in pairs if pair.reference]


def recognised(inputs: Inputs, reading: Reading, purpose: str) -> Iterator[tuple[Source, str]]:
    """Each file with its format. In a folder or archive, one that is of none is left out, which is said."""
    files, given = sources(inputs, reading.get("encoding")), reading.get("format")
    formats = [detect_format(file, [*FORMATS, *TABLES], given) if given else _format(file) for file in files]
    mixed = any(formats)
    for file, format in zip(files, formats, strict=True):
        if not format and mixed and file.parts:
            file.warn(None, f"left out, as {quoted(file.parts[-1])} is not FASTA, Clustal, Stockholm or a table")
            continue
        if (format := format or "table") not in TABLES:
            for name in ("weight",) if purpose == "train" else ("keep",):
                if reading.get(name):
                    raise file.error(None, f"--{name} names a column of a table, and this file is {format}")
        if purpose == "train" and format not in reading.setdefault("formats", []):
            reading["formats"].append(format)
        yield file, format


def _format(file: Source) -> str | None:
    if file.is_workbook:
        return "table"
    if is_arrow(file):
        return "parquet"
    if format := format_of(file) or format_by_name(file.suffix):
        return format
    format = detect_format(file, TABLES)
    return format if format != "table" or file.suffix in _TABLES else None


def read_pairs(inputs: Inputs, reading: Reading, purpose: str) -> Iterator[Pair]:
    """To "train" or "evaluate", input must be aligned. To "predict", it loses any gaps, and has no references."""
    for file, format in recognised(inputs, reading, purpose):
        if format in TABLES:
            yield from _table_pairs(file, format, reading, purpose)
            continue
        groups = 0
        for rows in read_groups(file, format):
            groups += 1
            yield from _group_pairs(file, format, rows, reading, purpose != "predict")
        if not groups:
            raise file.error(None, "there are no sequences")


def biological_rows(rows: Sequence[Row], reading: Reading) -> list[GappedRow]:
    texts = [row.text.upper() if reading.get("trust") == "all" else row.text for row in rows]
    return split_rows(texts, GAPS, by_case=True)


def marks_insertions(file: Source, format: str, rows: Sequence[Row], reading: Reading) -> bool:
    """Whether lower case is an insertion: in A2M and A3M, and in FASTA that is aligned in no other way."""
    if format == "fasta" and "format" not in reading and has_insertions(rows):
        file.warn(None, "read as A3M: the rows line up only if lower case is an insertion")
        return True
    return format in ("a2m", "a3m")


def reference_with_insertions(file: Source, first: Row, second: Row) -> Alignment:
    """Insertions are not aligned to anything, so no option makes them trusted."""
    return Alignment._from_rows(*biological_rows(padded(file, first, second), {}))


def _group_pairs(file: Source, format: str, rows: list[Row], reading: Reading, labelled: bool) -> Iterator[Pair]:
    pairing, split = reading.get("pairing", "all"), biological_rows(rows, reading)
    if len(rows) == 1 or (pairing == "consecutive" and len(rows) % 2):
        raise file.error(rows[-1].line, f"record {quoted(rows[-1].name)} has no other to be paired with")
    for row in (row for row, own in zip(rows, split, strict=True) if not own.residues):
        file.warn(row.line, _EMPTY)
    together = labelled and pairing != "consecutive"
    insertions = together and marks_insertions(file, format, rows, reading)
    if together and not insertions:
        require_aligned(file, rows, ". If records come in pairs, use --pairing consecutive" * (len(rows) > 2))
        _require_trust(file, rows, split)
    for i, j in _drawn(file, len(rows), pairing, reading.get("max_pairs")):
        reference = None
        if insertions or (labelled and not together and marks_insertions(file, format, (rows[i], rows[j]), reading)):
            reference = reference_with_insertions(file, rows[i], rows[j])
        elif labelled:
            if not together:
                require_aligned(file, (rows[i], rows[j]))
                _require_trust(file, (rows[i], rows[j]), (split[i], split[j]))
            reference = Alignment._from_rows(split[i], split[j])
        if reference is not None and not reference.trusted.any():
            file.warn(rows[j].line, "pairs with no trusted column, such as this one, teach nothing and are not scored")
        place = f"{file.place(rows[i].line)}, records {quoted(rows[i].name)} and {quoted(rows[j].name)}"
        yield Pair((split[i].residues, split[j].residues), reference, (rows[i].name, rows[j].name), place)


def _require_trust(file: Source, rows: Sequence[Row], split: Sequence[GappedRow]) -> None:
    """Stop where lower case would leave nothing to learn, because at most one row has any upper case."""
    distrusted = [row for row, own in zip(rows, split, strict=True) if row.text.islower() and not own.trusted.all()]
    if len(distrusted) >= len(rows) - 1:
        cause = f"record {quoted(distrusted[0].name)} is all in lower case, so no pair is trusted"
        raise file.error(distrusted[0].line, f"{cause}. If case does not mark trust, use --trust all")


def _drawn(file: Source, n: int, pairing: str, most: int | None) -> Iterator[tuple[int, int]]:
    count = {"all": n * (n - 1) // 2, "consecutive": n // 2, "first": n - 1}[pairing]
    if pairing == "all":
        limits.ALIGNMENT_PAIRS.check(min(count, most or count), f"{file.name} (see --pairing and --max-pairs)")
    if most is None or count <= most:
        if pairing == "all":
            return combinations(range(n), 2)
        numbers: Sequence[int] = range(count)
    else:
        numbers = sorted(random.Random(0).sample(range(count), most))
    return (_numbered_pair(k, pairing) for k in numbers)


def _numbered_pair(k: int, pairing: str) -> tuple[int, int]:
    if pairing == "all":
        j = int((1 + (1 + 8 * k) ** 0.5) / 2)
        return k - j * (j - 1) // 2, j
    return (0, k + 1) if pairing == "first" else (2 * k, 2 * k + 1)


def cell_residues(cell: str, reading: Reading) -> Residues:
    return tuple(cell.split()) if reading.get("tokens") else cell


def cell_alignment(file: Source, row: PairRow, cells: Sequence[str], reading: Reading) -> Alignment:
    try:
        a, b = (cell_residues(cell, reading) for cell in cells)
        return Alignment.from_gapped(a, b, gaps=reading.get("gap", "-"))
    except InputError as error:
        raise file.error(row.line, f"{error}{row.advice}") from None


def _table_pairs(file: Source, format: str, reading: Reading, purpose: str) -> Iterator[Pair]:
    gap = reading.get("gap", "-")
    for number, row in enumerate(pair_rows(file, format, reading, purpose, with_label=False), 1):
        line, cells, weight, kept, _ = row
        a, b = split_rows([cell_residues(cell, reading) for cell in cells], gap, by_case=False)
        reference = None if purpose == "predict" else cell_alignment(file, row, cells, reading)
        if len(a.present) != len(b.present) and not (a.present.all() and b.present.all()):
            cause = f"the cells hold the gap {quoted(gap)}, but are not aligned"
            raise file.error(line, f"{cause}. If it is text, name another character for gaps with --gap")
        if not (a.residues and b.residues):
            file.warn(line, _EMPTY)
        yield Pair((a.residues, b.residues), reference, (f"{number}a", f"{number}b"), file.place(line), weight, kept)


def describe(alignment: Alignment, names: Sequence[str], gap: str = "-") -> dict[str, object]:
    """An alignment as a row of a table. Positions count from 1 and include the end."""
    (start_a, end_a), (start_b, end_b) = alignment.coordinates
    values = (*names, alignment.score, alignment.identity, start_a + 1, end_a, start_b + 1, end_b, alignment.cigar)
    rows = [("" if isinstance(alignment.a, str) else " ").join(map(str, row)) for row in alignment._rows(gap)]
    return {**dict(zip(COLUMNS, values, strict=True)), "aligned_a": rows[0], "aligned_b": rows[1]}


def write_table(rows: Sequence[dict[str, object]], header: bool, spreadsheet: bool) -> str:
    """Tab-separated text, or CSV in which no cell runs as a formula."""
    lines: list[list[object]] = [list(rows[0])] if header and rows else []
    lines += [[f"{cell:.6g}" if isinstance(cell, float) else cell for cell in row.values()] for row in rows]
    return "".join(csv_line(cells, "," if spreadsheet else "\t", spreadsheet) for cells in lines)


def families(pairs: Sequence[Sequence[Hashable]]) -> list[Hashable]:
    """A key for each pair, equal for all that a chain of shared members links. A fair split keeps those together."""
    leaders: dict[Hashable, Hashable] = {}

    def leader(member: Hashable) -> Hashable:
        while (above := leaders.setdefault(member, member)) != member:
            leaders[member] = member = leaders[above]
        return member

    for pair in pairs:
        first, *others = sorted({leader(member) for member in pair}, key=str)
        leaders.update(dict.fromkeys(others, first))
    return [leader(pair[0]) for pair in pairs]
