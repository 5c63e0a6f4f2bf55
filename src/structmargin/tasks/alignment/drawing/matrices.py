"""Substitution matrices."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from structmargin.report.drawing.heatmap import Heatmap

if TYPE_CHECKING:
    from ..matrix import SubstitutionMatrix

_AMINO_ACIDS = "CSTPAGNDEQHRKMILVFYW"  # similar ones side by side


def substitution_map(matrix: SubstitutionMatrix) -> Heatmap:
    """The matrix as a heat map. A space is shown as ␣."""
    symbols, order = list(matrix.symbols), list(range(len(matrix.symbols)))
    if set(_AMINO_ACIDS) <= set(symbols) and len(symbols) < 26:
        first = [symbols.index(letter) for letter in _AMINO_ACIDS]
        order = first + [k for k in order if k not in first]
    names = ["␣" if symbols[k] == " " else symbols[k] for k in order]
    axes = ("first sequence", "second sequence")
    values = np.where(np.isneginf(matrix.values), np.nan, matrix.values)  # a forbidden pair cannot occur
    return Heatmap.of_weights("The substitution matrix", names, names, axes, values[np.ix_(order, order)])
