"""Alignments as coloured rows, and as paths through the grid of their two sequences."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count, groupby, islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from structmargin.characters import cell_width
from structmargin.report.drawing.colours import INK, MUTED, PALE_RIGHT, PALE_WRONG, PAPER, RIGHT, RULE, WRONG
from structmargin.report.drawing.curves import Axis, Curves, Series
from structmargin.report.drawing.markup import Markup, joined, shown, tag

if TYPE_CHECKING:
    from ..alignment import Alignment

_GROUP = 10  # columns that stay together when the rows wrap
_FRAME = (
    "display:flex;flex-wrap:wrap;gap:6px 8px;padding:6px;white-space:pre;direction:ltr;"
    f"font:13px/17px ui-monospace,Menlo,Consolas,monospace;color:{INK};background:{PAPER}"
)
_STYLES = {
    "right": f"background:{PALE_RIGHT}",
    "wrong": f"background:{PALE_WRONG};color:{WRONG}",
    "gap": f"color:{RULE}",
}


class _Cell(NamedTuple):
    text: str
    position: int | None  # from 0; None for a gap
    kind: str = ""


def aligned_rows(alignment: Alignment, reference: Alignment | None = None, most: int = 3000) -> Markup:
    """The first `most` columns, with the residues' positions, counted from 1, above and below.

    Identical pairs are coloured. Given a reference, its trusted residues are coloured instead, as right or wrong.
    """
    columns = _columns(alignment, reference)
    kept, tokens = list(islice(columns, most)), not (isinstance(alignment.a, str) and isinstance(alignment.b, str))
    size = _GROUP // 2 if tokens else _GROUP
    groups = [_group(kept[start : start + size], tokens) for start in range(0, len(kept), size)]
    rest = sum(1 for _ in columns)
    remark = f"… {rest:,} more columns" if rest else None if kept else "(nothing is aligned)"
    return tag("div", *groups, remark and tag("div", remark, style=f"align-self:center;color:{MUTED}"), style=_FRAME)


def alignment_html(alignment: Alignment) -> Markup:
    """The rows under their score and identity."""
    score = "" if alignment.score is None else f"score {alignment.score:g}, "
    return tag("div", tag("div", f"{score}identity {alignment.identity:.1%}"), aligned_rows(alignment))


def _columns(alignment: Alignment, reference: Alignment | None) -> Iterator[tuple[_Cell, _Cell]]:
    trusted = [] if reference is None else reference.pairs[reference.trusted].tolist()
    partners = dict(trusted), {j: i for i, j in trusted}
    positions = [count(start) for start, _ in alignment.coordinates]

    def marked(side: int, cell: _Cell, facing: _Cell) -> _Cell:
        if cell.position is None:
            return cell
        if cell.position in partners[side]:
            return cell._replace(kind="right" if partners[side][cell.position] == facing.position else "wrong")
        same = facing.position is not None and cell.text.upper() == facing.text.upper()
        return cell._replace(kind="right") if same and reference is None else cell

    for residues in zip(*alignment._rows(None), strict=True):
        first, second = (
            _Cell("-", None, "gap") if residue is None else _Cell(shown(residue, 24), next(position))
            for residue, position in zip(residues, positions, strict=True)
        )
        yield marked(0, first, second), marked(1, second, first)


def _group(columns: list[tuple[_Cell, _Cell]], spaced: bool) -> Markup:
    widths = [max(cell_width(first.text), cell_width(second.text), 1) + spaced for first, second in columns]
    lines = []
    for side, row in enumerate(zip(*columns, strict=True)):
        padded = [
            cell._replace(text=cell.text + " " * (w - cell_width(cell.text)))
            for cell, w in zip(row, widths, strict=True)
        ]
        runs = ((kind, "".join(cell.text for cell in run)) for kind, run in groupby(padded, lambda cell: cell.kind))
        text = joined(tag("span", text, style=_STYLES[kind]) if kind else text for kind, text in runs)
        first = next((cell.position + 1 for cell in row if cell.position is not None), " ")
        number = tag("div", first, style=f"font-size:9px;line-height:12px;color:{MUTED}")
        line = tag("div", text, style="unicode-bidi:bidi-override")  # columns keep their order in any script
        lines += [line, number] if side else [number, line]
    return tag("div", *lines)


def alignment_paths(alignment: Alignment, reference: Alignment | None = None) -> Curves:
    """Each pair as a point, so that a gap is a jump. A reference's trusted pairs lie beneath as a band."""
    series = [Series("alignment" if reference is None else "predicted", *_diagonals(alignment.pairs), RIGHT)]
    if reference is not None:
        series.insert(0, Series("trusted", *_diagonals(reference.pairs[reference.trusted]), "#f3b9a3", "band"))
    x, y = (
        Axis.linear(f"{name} sequence", 0, len(row), whole=True)
        for name, row in (("first", alignment.a), ("second", alignment.b))
    )
    return Curves("The path of an alignment", x, y, series, (320, 300))


def _diagonals(pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The x and y of both ends of each run of pairs, with NaN between runs."""
    runs = np.split(pairs, np.flatnonzero((np.diff(pairs, axis=0) != 1).any(axis=1)) + 1)
    ends = [point for run in runs if len(run) for point in (run[0], run[-1] + 1, (np.nan, np.nan))]
    x, y = np.array(ends).reshape(-1, 2).T
    return x, y
