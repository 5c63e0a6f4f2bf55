"""A tagger's pictures: its transition weights, and tagged text as HTML that wraps like prose."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING
from unicodedata import bidirectional

import numpy as np

from structmargin.report.drawing.colours import FAINT, INK, MUTED, PALE_WRONG, PAPER, WRONG, label_colours
from structmargin.report.drawing.heatmap import Heatmap
from structmargin.report.drawing.markup import Markup, shown, tag
from structmargin.report.drawing.shapes import FONT

from .search.chain import split_links

if TYPE_CHECKING:
    from .model import SequenceModel

Span = tuple[object, int, int]  # the label, the first token, and the token after the last

_CONTEXT = 6  # the words kept on each side of a mistake
_FRAME = f"display:flex;flex-wrap:wrap;row-gap:10px;padding:6px;font:14px/22px {FONT};color:{INK};background:{PAPER}"
_BAND = "height:15px;margin-top:2px;padding:0 4px;font-size:10px;line-height:15px;white-space:pre"
_WORD = "padding:0 4px;white-space:pre"


def transition_map(task: SequenceModel) -> Heatmap:
    """A tagger's weights for pairs of labels, with the start as a last row and the end as a last column."""
    classes = task.classes
    pairs, first, last = split_links(task.weights.links + task.rules.barriers, len(classes))
    values = np.block([[pairs, last[:, None]], [first, -np.inf]])
    values[np.isinf(values)] = np.nan
    return Heatmap.of_weights("Transitions", [*classes, "(start)"], [*classes, "(end)"], ("previous", "next"), values)


def tagged_text(
    words: Sequence[object],
    taggings: Mapping[str, Iterable[Span]],
    wrong: Collection[int] = (),
    colours: Mapping[str, str] | None = None,
    most: int = 1000,
) -> Markup:
    """Each word above a band for each tagging, with the `wrong` words marked.

    If there are more than `most` words, those around mistakes are kept, or else the first.
    """
    bands = [{k: span for span in spans for k in range(span[1], span[2])} for spans in taggings.values()]
    colours = colours or label_colours(sorted({str(span[0]) for band in bands for span in band.values()}))
    columns = []
    if len(bands) > 1:
        names = (tag("div", name, style=f"{_BAND};color:{MUTED};text-align:end") for name in taggings)
        columns.append(tag("div", tag("div", "\N{NO-BREAK SPACE}"), *names))
    for before, k in pairwise([-1, *_kept(len(words), wrong, most), len(words)]):
        if skipped := k - before - 1:
            columns.append(tag("div", f"… {skipped:,} more …", style=f"{_WORD};color:{MUTED};font-style:italic"))
        if k < len(words):
            style = f"{_WORD};color:{WRONG};background:{PALE_WRONG};font-weight:600" if k in wrong else _WORD
            word = tag("div", shown(words[k]) or " ", style=style)
            columns.append(tag("div", word, *(_band(band.get(k), k, skipped > 0, colours) for band in bands)))
    return tag("div", *columns, style=_FRAME, dir="rtl" if _runs_leftwards(words) else "ltr")


def _runs_leftwards(words: Sequence[object]) -> bool:
    kinds = (bidirectional(character) for word in words for character in str(word))
    return next((kind != "L" for kind in kinds if kind in ("L", "R", "AL")), False)


def _band(span: Span | None, token: int, resumed: bool, colours: Mapping[str, str]) -> Markup:
    if span is None:
        return tag("div", style=_BAND)
    label, start, end = span
    gap = ";margin-inline-end:3px" if token == end - 1 else ""
    style = f"{_BAND};background:{colours.get(str(label), FAINT)}{gap}"
    return tag("div", shown(label, 32) if token == start or resumed else None, style=style)


def _kept(length: int, wrong: Collection[int], most: int) -> Sequence[int]:
    if length <= most or not wrong:
        return range(min(length, most))
    return sorted({k for at in wrong for k in range(max(at - _CONTEXT, 0), min(at + _CONTEXT + 1, length))})[:most]
