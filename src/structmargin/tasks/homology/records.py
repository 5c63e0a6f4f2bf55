"""Named sequences and their families, from FASTA, alignments, tables or Python's collections."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, count
from typing import NamedTuple
from unicodedata import normalize

from structmargin import limits
from structmargin.errors import InputError
from structmargin.io.output import listed
from structmargin.io.reading import Reading
from structmargin.io.source import Inputs, Source
from structmargin.tables.columns import COLUMN_NUMBERS, numbered_names, resolve_column
from structmargin.tables.formats.delimited import ONE_COLUMN, choose_delimiter, table_rows
from structmargin.tables.frames import is_frame
from structmargin.tables.identifiers import is_identifier_name
from structmargin.tasks.alignment.alphabet import Residues, residues_of
from structmargin.tasks.alignment.batch import in_example
from structmargin.tasks.alignment.formats.alignments import GAPS, INTERLEAVED, format_by_name, read_groups, stream_fasta
from structmargin.tasks.alignment.formats.pair_tables import TABLES, name_key, record_rows, weight_of
from structmargin.tasks.alignment.formats.pairs import recognised

# What a header may call each column, the preferred first.
_SEQUENCES = ("sequence", "seq", "proteinsequence", "aasequence", "aaseq", "residues", "peptide", "dna", "rna")
_FAMILIES = (
    *("family", "familyid", "familyname", "proteinfamily", "proteinfamilies", "superfamily", "pfam"),
    *("cluster", "group", "class", "label"),
)
_NAMES = ("id", "name", "accession", "entry", "sequencename", "seqid", "header", "protein")
_TEXTS = ("text", "name", "fullname", "title", "address")  # the sequences, where records are to be matched
_WITHOUT_GAPS = dict.fromkeys(map(ord, GAPS))
_BIOLOGICAL = re.compile(r"[A-Za-z*\s.-]*")
_PACKING = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
_STOCKHOLM_ID = re.compile(r"#=GF\s+ID\s+(\S+)")


class Record(NamedTuple):
    name: str
    residues: Residues
    place: str
    family: str = ""
    weight: float = 1.0


def read_families(path: Inputs, **options: object) -> tuple[list[Residues], list[str]]:
    """X and y for `SearchSVM`: sequences without gaps, and the family of each.

    A FASTA file is one family, and so is each alignment in a Clustal or Stockholm file. A table has a column for the
    sequence and one for the family. The `options` are the command line's: format, encoding, columns, header,
    delimiter, sheet and tokens.
    """
    if unknown := set(options) - {"format", "encoding", "columns", "header", "delimiter", "sheet", "tokens"}:
        raise TypeError(f"read_families() has no option {min(unknown)!r}")
    records = list(file_records(path, {name: value for name, value in options.items() if value is not None}, "train"))
    return [record.residues for record in records], [record.family for record in records]


def given_records(given: object, what: str, reading: Reading) -> Iterator[Record]:
    """The records of a path, of a mapping from names to sequences, or of any other collection of sequences."""
    if isinstance(given, str | os.PathLike):
        if isinstance(given, str) and given.isalpha() and given.isupper() and not os.path.exists(given):
            raise InputError(f"there is no file {given!r:.40}. If that is a sequence, give {what} as a list")
        yield from file_records(given, reading, "predict")
        return
    if is_frame(given) or isinstance(given, bytes | set) or not isinstance(given, Iterable):
        raise InputError(f"{what} must be a path, a list of sequences or a mapping of names to them, not {given!r:.40}")
    named = given.items() if isinstance(given, Mapping) else zip(count(1), given)
    for number, (name, sequence) in enumerate(named):
        if isinstance(sequence, Record):
            yield sequence
            continue
        with in_example(number):
            residues = residues_of(sequence)
        name = name if isinstance(given, Mapping) else getattr(sequence, "id", name)
        yield Record(str(name), residues, f"sequence {number + 1} of {what}")


def file_records(inputs: Inputs, reading: Reading, purpose: str) -> Iterator[Record]:
    """Read records as they are asked for. Unless the purpose is "predict", each has its family."""
    for file, format in recognised(inputs, reading, purpose):
        records = _table(file, format, reading, purpose) if format in TABLES else _biological(file, format)
        for record in records:
            if not record.residues:
                file.warn(None, "empty sequences, which align to nothing, are among the records")
            yield record


def _biological(file: Source, format: str) -> Iterator[Record]:
    stem, longest = _PACKING.sub("", "/".join(file.parts) or file.name), limits.SEQUENCE_LENGTH.value
    if format_by_name(stem):  # any other ending may be all that tells two families apart
        stem = stem.rpartition(".")[0]
    groups = read_groups(file, format) if format in INTERLEAVED else [stream_fasta(file)]
    names = _stockholm_names(file) if format == "stockholm" else iter([None])
    for number, rows in enumerate(groups, 1):
        family = next(names, None) or (stem if number == 1 else f"{stem} ({number})")
        for row in rows:
            residues = row.text if row.text.isalpha() else row.text.translate(_WITHOUT_GAPS)
            if len(residues) > longest:
                limits.SEQUENCE_LENGTH.check(len(residues), file.place(row.line))
            yield Record(row.name, residues.upper(), file.place(row.line), family)


def _stockholm_names(file: Source) -> Iterator[str | None]:
    """Each alignment's ID, such as Pfam's name of the family, or None where it has none."""
    name = None
    for _, line in file.lines():
        if found := _STOCKHOLM_ID.match(line):
            name = found[1]
        elif line.strip() == "//":
            yield name
            name = None


def _find(wanted: Iterable[str], cells: list[str]) -> int | None:
    keys = list(map(name_key, cells))
    return next((keys.index(key) for key in map(name_key, wanted) if key in keys), None)


def _table(file: Source, format: str, reading: Reading, purpose: str) -> Iterator[Record]:
    chosen = [name.strip() for name in reading["columns"].split(",")] if "columns" in reading else []
    named = [name for name in chosen[:1] if not COLUMN_NUMBERS.fullmatch(name)] + list(_SEQUENCES)
    called = [*_SEQUENCES, *(_TEXTS if reading.get("verbatim") else ())]
    if format == "table":
        delimiter = "" if file.is_workbook else _delimiter(file, reading, called, purpose)
        rows = table_rows(file, delimiter, reading.get("sheet"), lambda cells: _find(named, cells) is not None)
    else:
        rows = record_rows(file, format, reading, purpose)
    line, first = next(rows)
    header = format != "table" or reading.get("header", _find([*named, *called], first) is not None)
    names = [cell.strip() for cell in first] if header else numbered_names(len(first))
    weight = None
    if purpose == "train" and "weight" in reading:
        weight = resolve_column(reading["weight"], names, f"{file.place(line)}: --weight")
    sequence, family, name = _columns(file, line, names, called, chosen, weight, purpose != "predict")
    if purpose == "train" and family is not None:
        reading.setdefault("names", [names[sequence], names[family]])
    body = chain([] if header else [(line, first)], rows)
    for number, (line, cells) in enumerate(body, 1):
        if purpose != "predict" and not any(map(str.strip, cells)):
            continue
        label = "" if family is None else normalize("NFC", cells[family].strip())
        if family is not None and not (label and cells[sequence].strip()):
            file.warn(line, "rows that lack a sequence or a family, such as this one, are left out")
            continue
        factor = 1.0 if weight is None else weight_of(file, line, cells[weight])
        own = (name is not None and cells[name].strip()) or str(number)
        yield Record(own, _cell_residues(cells[sequence], reading), file.place(line), label, factor)


def _delimiter(file: Source, reading: Reading, called: list[str], purpose: str) -> str:
    """In a plain list of queries or subjects, a space is part of a record. Where they are texts, so is a comma."""
    delimiter = choose_delimiter(file, reading.get("delimiter"))
    may_be_text = delimiter == " " or (delimiter == "," and reading.get("verbatim") and file.suffix != ".csv")
    if purpose != "predict" or not may_be_text or {"delimiter", "columns"} & reading.keys():
        return delimiter
    first = file.head.lstrip().partition("\n")[0].split(delimiter)
    is_header = len(first) > 1 and _find(_SEQUENCES if delimiter == " " else called, first) is not None
    return delimiter if is_header else ONE_COLUMN


def _columns(
    file: Source, line: int, names: list[str], called: list[str], chosen: list[str], weight: int | None, labelled: bool
) -> tuple[int, int | None, int | None]:
    """The columns of the sequence, the family and the name. Without labels, the family's is None."""
    option = f"{file.place(line)}: --columns"
    if len(chosen) > 2:
        raise InputError(f"{option} takes the sequence's column and the family's, and no more")
    sequence = 0 if len(names) == 1 else _find(called, names)
    if chosen and (labelled or sequence is None or _find(chosen[:1], names) is not None):
        sequence = resolve_column(chosen[0], names, option)
    family = _find([*chosen[1:], *_FAMILIES], names)
    if labelled and chosen[1:]:
        family = resolve_column(chosen[1], names, option)
    free = [at for at in range(len(names)) if at not in (sequence, family, weight)]
    identifiers = [at for at in free if name_key(names[at]) in _NAMES or is_identifier_name(names[at])]
    if sequence is None or (labelled and family in (None, sequence)):
        wanted, advice = "the sequence", "Call it `sequence` in a first row"
        if labelled:
            wanted = "the sequence and the family"
            advice = "Name them in a first row, or with --columns, as in --columns 1,2"
        raise file.error(line, f"it is not clear which of the columns {listed(names)} hold {wanted}. {advice}")
    return sequence, family if labelled else None, next(iter(identifiers), None)


def _cell_residues(cell: str, reading: Reading) -> Residues:
    """A cell of letters loses its gaps and white space, as a FASTA record does, unless it is to be read verbatim."""
    cell = normalize("NFC", cell.strip())
    if reading.get("tokens"):
        return tuple(cell.split())
    if not reading.get("verbatim") and _BIOLOGICAL.fullmatch(cell):
        return "".join(cell.split()).translate(_WITHOUT_GAPS)
    return cell
