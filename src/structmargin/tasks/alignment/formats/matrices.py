"""Substitution matrices in NCBI's text format, with the gap scores in its comments."""

import math
import os
import re
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.io.output import listed, quoted
from structmargin.io.source import Input, Source, source
from structmargin.storage.atomic import replacing

from ..aligner import Aligner, aligner_of
from ..matrix import SubstitutionMatrix

_GAPS = ("gap_open", "gap_extend", "end_gap_open", "end_gap_extend")
_LARGEST_INTEGER = 100
_SETTING = re.compile(r"#\s*(mode|(?:end_)?gap_(?:open|extend))\s*=\s*(\S+)")


def read_matrix(path: Input, encoding: str | None = None) -> Aligner:
    """An `Aligner` with the matrix of an NCBI file, and with the mode and gap scores that `write_matrix` noted in it.

    Without those, a gap opens for minus the matrix's highest score and extends for an eleventh of that, which for
    BLOSUM62 is −11 and −1.
    """
    file = source(path, encoding)
    settings: dict[str, Any] = {}
    symbols: list[str] = []
    rows: dict[str, list[float]] = {}
    for number, line in file.lines():
        words = line.split()
        if line.lstrip().startswith("#") and not (words[0] in symbols and words[0] not in rows):
            if setting := _SETTING.fullmatch(line.strip()):
                settings[setting[1]] = setting[2] if setting[1] == "mode" else _number(file, number, setting[2])
        elif not symbols:
            symbols = words
        elif words:
            if words[0] not in symbols or words[0] in rows:
                raise file.error(number, f"a row for {quoted(words[0])}, which has one already or is not in the header")
            if len(words) != len(symbols) + 1:
                raise file.error(number, f"{len(words) - 1} scores, but the header has {len(symbols)} symbols")
            rows[words[0]] = [_number(file, number, word) for word in words[1:]]
    if not symbols or set(symbols) - set(rows):
        lacking = listed(symbol for symbol in symbols if symbol not in rows)
        raise file.error(None, f"the matrix has no row for {lacking}" if symbols else "there is no matrix")
    try:
        matrix = SubstitutionMatrix(symbols, [rows[symbol] for symbol in symbols])
        usual = aligner_of(matrix)
        if "gap_open" not in settings:
            settings = {"gap_open": usual.gap_open, "gap_extend": usual.gap_extend, **settings}
        return Aligner(matrix, **settings)
    except InputError as error:
        raise file.error(None, str(error)) from None


def _number(file: Source, line: int, word: str) -> float:
    try:
        return float(word.replace("−", "-"))
    except ValueError:
        raise file.error(line, f"{quoted(word)} is not a number") from None


def _rescaled(
    aligner: Aligner, matrix: SubstitutionMatrix, integers: bool, factor: float | None
) -> tuple[Aligner, float]:
    """The aligner with its matrix and gap scores multiplied by one factor, and that factor."""
    gaps = {name: score for name in _GAPS if (score := getattr(aligner, name)) is not None}
    largest = float(np.abs(np.append(matrix.values, list(gaps.values()))).max())
    if integers and math.isinf(largest):
        raise InputError("a score of -inf cannot be written as an integer")
    if factor is None:
        factor = _LARGEST_INTEGER / largest if largest else 1.0
    if not isinstance(factor, Real) or not 0 < factor < math.inf:
        raise InputError(f"factor must be a positive number, not {factor!r}")
    values, gap_values = factor * matrix.values, factor * np.array(list(gaps.values()))
    if integers:
        values, gap_values = values.round() + 0.0, gap_values.round() + 0.0  # adding 0 turns −0 into 0
        if matrix.values.any() and not values.any():
            raise InputError(f"at a factor of {factor:g} every score rounds to 0; give a larger factor, or none")
    scaled = dict(zip(gaps, gap_values.tolist(), strict=True))
    return replace(aligner, matrix=SubstitutionMatrix(matrix.symbols, values), **scaled), float(factor)


def matrix_text(aligner: Aligner, integers: bool = False, factor: float | None = None) -> str:
    """Scores are written in full, so that a reader of real numbers, such as Biopython's, gets the same ones."""
    if aligner.matrix is None:
        raise InputError("this aligner has no matrix to write")
    if integers or factor is not None:
        aligner, factor = _rescaled(aligner, aligner.matrix, integers, factor)
    # A line that starts with # is a comment, so that symbol never leads the header.
    order = sorted(range(len(aligner.matrix.symbols)), key=lambda k: str(aligner.matrix.symbols[k]).startswith("#"))
    names = [str(aligner.matrix.symbols[k]) for k in order]
    for name in names:
        if name.split() != [name] or not name.isprintable() or names[0].startswith("#"):
            raise InputError(f"the symbol {quoted(name)} cannot stand in an NCBI matrix, whose columns spaces part")
    lines = ["# A gap's first column scores gap_open, and each further one gap_extend."]
    if factor is not None:
        lines.append(f"# All scores were multiplied by {factor:.6g}{' and rounded' * integers}.")
    settings = {name: value for name in (*_GAPS, "mode") if (value := getattr(aligner, name)) is not None}
    lines += [f"# {name} = {str(value).removesuffix('.0' * integers)}" for name, value in settings.items()]
    cells = [["", *names]]
    for name, row in zip(names, aligner.matrix.values[order][:, order].tolist(), strict=True):
        cells.append([name, *(repr(score).removesuffix(".0") for score in row)])
    lead, width = max(map(len, names)), max(len(cell) for row in cells for cell in row)
    lines += [" ".join([row[0].ljust(lead), *(cell.rjust(width) for cell in row[1:])]) for row in cells]
    return "\n".join(lines) + "\n"


def write_matrix(
    aligner: Aligner, path: str | os.PathLike[str], *, integers: bool = False, factor: float | None = None
) -> None:
    """Write an aligner's matrix as an NCBI file, with its mode and gap scores in the comments.

    All scores, the gaps' too, are multiplied by `factor`, and with `integers` then rounded. For integers the default
    factor makes the largest magnitude 100, so that every score fits in a signed byte.
    """
    text = matrix_text(aligner, integers, factor)
    with replacing(path) as stream:
        stream.write(text.encode())
