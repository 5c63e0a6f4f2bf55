"""FASTA, A2M, A3M, Clustal and Stockholm files: named rows, aligned or not."""

import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import dropwhile, repeat
from typing import NamedTuple

from structmargin import limits
from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.io.source import Source

FORMATS = ("fasta", "a2m", "a3m", "clustal", "stockholm")
INTERLEAVED = ("clustal", "stockholm")
GAPS = "-.~_"
_SUFFIXES = {
    "fasta": (".fa", ".fasta", ".afa", ".faa", ".fna", ".fas", ".mfa"),
    "a2m": (".a2m",),
    "a3m": (".a3m",),
    "clustal": (".aln", ".clw", ".clustal"),
    "stockholm": (".sto", ".stk", ".sth", ".stockholm"),
}
_ANNOTATIONS = ("ss_pred", "ss_conf", "ss_dssp", "sa_dssp", "aa_pred", "aa_dssp")  # records that HH-suite adds
_MATCH_COLUMN = re.compile(r"([^a-z])")
_CLUSTAL = re.compile(r"(CLUSTAL|MUSCLE|PROBCONS|MSAPROBS|Kalign|Biopython)\b.*(alignment|format|\d\.\d).*|CLUSTAL\b.*")
_STOCKHOLM = re.compile(r"#\s*STOCKHOLM\b.*")
_NOT_RESIDUE = re.compile(r"[^A-Za-z*?.~_-]")
# Comments, indentation, and the position that starts each line of text pasted from GenBank.
_FASTA_CLUTTER = re.compile(r"^(?=[ \t;#\d])[ \t]*(?:[;#].*|\d+[ \t])?", re.MULTILINE)
_WIDTH = 60


class Row(NamedTuple):
    name: str
    text: str  # with its gaps and letter case
    line: int = 0


def format_by_name(path: str) -> str | None:
    """The format that a file's ending stands for."""
    return next((name for name, suffixes in _SUFFIXES.items() if path.lower().endswith(suffixes)), None)


def format_of(source: Source) -> str | None:
    """The format that a file's first lines show, or None if it is none of these."""
    for line in map(str.strip, source.head.split("\n")):
        if _STOCKHOLM.fullmatch(line):
            return "stockholm"
        if _CLUSTAL.fullmatch(line):
            return "clustal"
        if line and not line.startswith(("#", ";")):
            return {".a2m": "a2m", ".a3m": "a3m"}.get(source.suffix, "fasta") if line.startswith(">") else None
    return None


def read_groups(source: Source, format: str) -> Iterator[list[Row]]:
    """The rows of each alignment in a file. A FASTA file is one group."""
    if format in INTERLEAVED:
        groups = _interleaved(source, format)
    else:
        groups = iter([list(_fasta_rows(source, _FASTA_CLUTTER.sub("", source.text()), 1))])
    for rows in groups:
        if rows:
            longest = max(rows, key=lambda row: len(row.text))
            limits.SEQUENCE_LENGTH.check(len(longest.text), source.place(longest.line))
            yield rows


def _row(source: Source, name: str, text: str, line: int) -> Row:
    """`text` starts on the record's line, and may hold white space."""
    if bad := _NOT_RESIDUE.search(residues := "".join(text.split())):
        cause = f"{quoted(bad[0])} in record {quoted(name)} is not a letter or a gap; a table takes any characters"
        raise source.error(line + text.count("\n", 0, text.index(bad[0])), cause)
    return Row(name, residues, line)


def stream_fasta(source: Source) -> Iterator[Row]:
    """The records of a FASTA file, of which only a few are in memory at a time."""
    held, first_line, n_held = list[str](), 1, 0
    for line, block in source.blocks():
        block = _FASTA_CLUTTER.sub("", block)
        if (cut := f"\n{block}".rfind("\n>")) >= 0:
            yield from _fasta_rows(source, "".join([*held, block[:cut]]), first_line)
            held, first_line, n_held, block = [], line + block.count("\n", 0, cut), 0, block[cut:]
        else:
            n_held += len("".join(block.split()))
            limits.SEQUENCE_LENGTH.check(n_held, source.place(first_line))
        held.append(block)
    yield from _fasta_rows(source, "".join(held), first_line)


def _fasta_rows(source: Source, text: str, first_line: int) -> Iterator[Row]:
    """Biopython's parser would do here, but importing it takes longer than reading a thousand files."""
    before, *records = f"\n{text}".split("\n>")
    if before.strip():
        line = first_line - 1 + before.count("\n", 0, len(before) - len(before.lstrip()))
        raise source.error(line, f"expected a FASTA record that starts with '>', not {quoted(before.split()[0])}")
    line = first_line + before.count("\n")
    for record in records:
        title = record.partition("\n")[0]
        if (name := (title.split() or [""])[0]) not in _ANNOTATIONS:
            yield _row(source, name, record[len(title) :], line)
        line += record.count("\n") + 1


class _Lines(io.TextIOBase):
    """Lines for Biopython, which is strict about layout: in even columns, and without annotations or counts."""

    def __init__(self, source: Source) -> None:
        self._lines = dropwhile(lambda line: not line[1].strip(), source.lines())
        self.number, self.last, self.n_past_end = 0, "", 0
        self.starts: dict[str, int] = {}  # the line where each name first occurs

    def readline(self, size: int | None = -1, /) -> str:  # type: ignore[override]
        for self.number, line in self._lines:  # noqa: B020
            if not line.strip(" \t*:."):
                return "\n"
            if _STOCKHOLM.fullmatch(line.strip()):
                return "# STOCKHOLM 1.0\n"
            name, *pieces = line.split()
            if not name.startswith("#"):
                self.last = name
                self.starts.setdefault(name, self.number)
                return f"{name:200} {''.join(piece for piece in pieces if not piece.isdigit())}\n"
        self.n_past_end += 1
        if self.n_past_end > 100:  # Biopython never stops looking for the rows of a header that has none
            raise ValueError("there are no sequences")
        return ""


def _interleaved(source: Source, format: str) -> Iterator[list[Row]]:
    from Bio.AlignIO.ClustalIO import ClustalIterator
    from Bio.AlignIO.StockholmIO import StockholmIterator

    lines = _Lines(source)
    try:
        for records in (ClustalIterator if format == "clustal" else StockholmIterator)(lines):
            if format == "stockholm" and lines.n_past_end and lines.last != "//":
                raise source.error(None, "the last alignment has no closing //, so the file may be cut short")
            yield [_row(source, record.id, str(record.seq), lines.starts[record.id]) for record in records]
            lines.starts.clear()
    except InputError:
        raise
    except (ValueError, AssertionError, LookupError) as error:
        cause = quoted(error, 200) if isinstance(error, ValueError) else "the rows differ in number or in length"
        raise source.error(lines.number, f"this is not a valid {format.capitalize()} alignment: {cause}") from None


def has_insertions(rows: Sequence[Row]) -> bool:
    """Whether rows of unequal length are aligned once lower case is taken for insertions, as in A3M."""
    if len({len(row.text) for row in rows}) == 1:
        return False
    widths = {len(_MATCH_COLUMN.findall(row.text.replace(".", ""))) for row in rows}
    return len(widths) == 1 and 0 not in widths


def padded(source: Source, first: Row, second: Row) -> list[Row]:
    """Two rows of A2M or A3M, with gaps across from their insertions, which are in lower case."""
    pieces = [_MATCH_COLUMN.split(row.text.replace(".", "")) for row in (first, second)]
    if len(pieces[0]) != len(pieces[1]) or len(pieces[0]) == 1:
        counts = f"{len(pieces[1]) // 2:,} match columns and {quoted(first.name)} has {len(pieces[0]) // 2:,}"
        advice = "If lower case does not mark insertions, use --format fasta"
        raise source.error(second.line, f"record {quoted(second.name)} has {counts}. {advice}")
    widths = list(map(max, *(map(len, own) for own in pieces)))
    return [
        row._replace(text="".join(map(str.ljust, own, widths, repeat("."))))
        for row, own in zip((first, second), pieces, strict=True)
    ]


def require_aligned(source: Source, rows: Sequence[Row], advice: str = "") -> None:
    for row in rows:
        if len(row.text) != len(rows[0].text):
            raise source.error(
                row.line,
                f"record {quoted(row.name)} has {len(row.text):,} columns and {quoted(rows[0].name)} has "
                f"{len(rows[0].text):,}, so they are not aligned{advice}",
            )


def write_group(rows: Iterable[Row], format: str) -> str:
    """One alignment as text. Such texts can be joined; in FASTA they then read as one group."""
    rows = [_writable(row) for row in rows]
    if format not in INTERLEAVED:
        return "".join(f">{row.name}\n" + "".join(f"{piece}\n" for piece in _wrapped(row.text)) for row in rows)
    names: dict[str, None] = {}
    for number, row in enumerate(rows, 1):
        name = row.name if row.name.strip("*:.") and not row.name.startswith(("#", "CLUSTAL")) else f"_{row.name}"
        while name in names:
            name += f"_{number}"
        names[name] = None
    width = max(map(len, names)) + 4
    blocks = zip(*(_wrapped(row.text or "-") for row in rows), strict=True)
    body = "\n".join("".join(f"{n:{width}}{p}\n" for n, p in zip(names, block, strict=True)) for block in blocks)
    return (
        f"CLUSTAL W multiple sequence alignment\n\n\n{body}\n"
        if format == "clustal"
        else f"# STOCKHOLM 1.0\n{body}//\n"
    )


def _writable(row: Row) -> Row:
    if bad := _NOT_RESIDUE.search(row.text):
        raise InputError(f"{quoted(bad[0])} in {quoted(row.name)} is not a letter, so only a table can hold it")
    return row._replace(name="_".join(row.name.split()))


def _wrapped(text: str) -> list[str]:
    return [text[start : start + _WIDTH] for start in range(0, len(text), _WIDTH)]
