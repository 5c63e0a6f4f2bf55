"""Sequences with their candidates, from tables of matching and other pairs, or from a file for each."""

import random
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Inputs, Source
from structmargin.tasks.alignment.alignment import Alignment
from structmargin.tasks.alignment.alphabet import Residues
from structmargin.tasks.alignment.formats.alignments import GAPS, Row, read_groups, require_aligned
from structmargin.tasks.alignment.formats.pair_tables import TABLES, PairRow, pair_rows
from structmargin.tasks.alignment.formats.pairs import (
    biological_rows,
    cell_alignment,
    cell_residues,
    marks_insertions,
    recognised,
    reference_with_insertions,
)
from structmargin.tasks.alignment.references import reference_for

BORROWED_DECOYS = 10
_MATCHES = {
    **dict.fromkeys(("1", "true", "yes", "y", "match", "homologue", "homolog"), True),
    **dict.fromkeys(("0", "-1", "false", "no", "n", "non-match", "nonmatch", "no match", "decoy"), False),
}


class Query(NamedTuple):
    sequence: Residues
    candidates: list[Residues]
    label: tuple[int, Alignment | None] | None
    names: list[str]  # of the sequence, and then of each candidate
    place: str
    weight: float = 1.0
    kept: Sequence[Mapping[str, str]] = ()  # for each candidate, cells of its row for the output


@dataclass
class _Group:
    line: int
    homologues: dict[str, Alignment | None] = field(default_factory=dict)
    others: dict[str, None] = field(default_factory=dict)
    rows: dict[str, PairRow] = field(default_factory=dict)  # the first of each candidate


def read_queries(inputs: Inputs, reading: Reading, purpose: str) -> Iterator[Query]:
    """In a table, rows with the same first cell belong together. Any other file's first record is the sequence."""
    for file, format in recognised(inputs, reading, purpose):
        if format in TABLES:
            yield from _table_queries(file, format, reading, purpose)
        else:
            for rows in read_groups(file, format):
                yield _record_query(file, format, rows, reading, purpose != "predict")


def _record_query(file: Source, format: str, rows: list[Row], reading: Reading, labelled: bool) -> Query:
    """The second record is the homologue. In FASTA, it is taken as aligned to the first if either has a gap."""
    if len(rows) < 2:
        raise file.error(rows[0].line, f"record {quoted(rows[0].name)} has no candidates after it")
    sequence, *candidates = biological_rows(rows[:2], reading) + biological_rows(rows[2:], reading)
    alignment = None
    if labelled and (format != "fasta" or set(GAPS) & set(rows[0].text + rows[1].text)):
        if marks_insertions(file, format, rows[:2], reading):
            alignment = reference_with_insertions(file, rows[0], rows[1])
        else:
            require_aligned(file, rows[:2])
            alignment = Alignment._from_rows(sequence, candidates[0])
    place = f"{file.place(rows[0].line)}, record {quoted(rows[0].name)}"
    residues, names = [row.residues for row in candidates], [row.name for row in rows]
    return Query(sequence.residues, residues, (0, alignment) if labelled else None, names, place)


def _table_queries(file: Source, format: str, reading: Reading, purpose: str) -> Iterator[Query]:
    """A sequence with several matches gives an example for each, and one with no decoys borrows others' candidates."""
    groups, labelled = _groups(file, format, reading, purpose), purpose != "predict"
    pool, draw = list({text: None for g in groups.values() for text in (*g.homologues, *g.others)}), random.Random(0)
    for text, group in groups.items():
        labels: list[tuple[list[str], tuple[int, Alignment | None] | None]] = [([], None)]
        decoys = list(group.others)
        if labelled:
            labels = [([homologue], (0, alignment)) for homologue, alignment in group.homologues.items()]
            if not labels:
                file.warn(group.line, "sequences with no match are left out: an example needs its homologue")
            elif not decoys:
                file.warn(group.line, f"sequences with no non-match get up to {BORROWED_DECOYS} of others' candidates")
                drawn = draw.sample(pool, min(len(pool), BORROWED_DECOYS + len(labels) + 1))
                decoys = [other for other in drawn if other not in group.homologues and other != text][:BORROWED_DECOYS]
        for homologue, label in labels:
            sequence, *candidates = (cell_residues(cell, reading) for cell in (text, *homologue, *decoys))
            weight = group.rows[homologue[0]].weight if labelled else 1.0
            kept = [] if labelled else [group.rows[decoy].kept for decoy in decoys]
            yield Query(sequence, candidates, label, [text, *homologue, *decoys], file.place(group.line), weight, kept)


def _groups(file: Source, format: str, reading: Reading, purpose: str) -> dict[str, _Group]:
    groups: dict[str, _Group] = {}
    for row in pair_rows(file, format, reading, purpose, with_label=True):
        line, (text, candidate, *rest) = row[:2]
        group = groups.setdefault(text, _Group(line))
        group.rows.setdefault(candidate, row)
        matches = purpose != "predict" and _is_match(file, row)
        if candidate in (group.others if matches else group.homologues):
            raise file.error(line, f"{quoted(text)} and {quoted(candidate)} are given both as a match and as not one")
        if not matches:
            group.others[candidate] = None
        elif not any(rest[1:]):
            group.homologues.setdefault(candidate)
        else:
            rows = cell_alignment(file, row, rest[1:], reading)
            try:
                sides = cell_residues(text, reading), cell_residues(candidate, reading)
                group.homologues[candidate] = reference_for(rows, *sides)
            except InputError as error:
                raise file.error(line, str(error)) from None
    return groups


def _is_match(file: Source, row: PairRow) -> bool:
    line, rest = row.line, row.cells[2:]
    if not rest:
        raise file.error(line, "there is no column that says which pairs match. Name three columns with --columns")
    label = rest[0].lower()
    with suppress(ValueError):
        label = f"{float(label.replace(',', '.').replace('−', '-')):.17g}"
    if label not in _MATCHES:
        raise file.error(line, f"the label {quoted(rest[0])} is not 1 or 0, yes or no{row.advice}")
    return _MATCHES[label]
