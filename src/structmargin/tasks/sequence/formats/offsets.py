"""The unit that offsets count: Python's code points, JavaScript's UTF-16 units, or the bytes of UTF-8."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate

from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.io.source import Source
from structmargin.io.tokenizers import Tokenizer

from .annotations import Annotation
from .documents import Entity

UNITS = ("code-points", "utf-16", "utf-8")
_OPTION = "--offsets code-points, utf-16 or utf-8 (offsets= in Python)"


def positions(text: str, unit: str) -> Sequence[int]:
    """The offset in this unit of each character, and of the text's end."""
    if unit == "code-points" or text.isascii():
        return range(len(text) + 1)
    sizes = (1 + (c > "\uffff") if unit == "utf-16" else len(c.encode(errors="surrogatepass")) for c in text)
    return [0, *accumulate(sizes)]


def in_code_points(text: str, annotations: list[Annotation], unit: str) -> list[Entity]:
    """The entities at Python's offsets, checked against the text that they state."""
    entities, places = [], positions(text, unit)
    for (start, end, label), stated in annotations:
        if (span := _locate(places, start, end)) is None:
            raise InputError(f"offsets {start} to {end} are not a span of the text, counted in {unit}. See {_OPTION}")
        if not _agrees(held := text[slice(*span)], stated):
            cause = f"offsets {start} to {end} hold {quoted(held)}, not {quoted(stated)}"
            raise InputError(f"{cause}. The end must be exclusive, and {_OPTION} says what they count")
        entities.append(Entity(*span, label))
    return entities


def detect_unit(source: Source, texts: Iterable[tuple[int, str, list[Annotation]]], known: str | None) -> str | None:
    """The unit in which a file's entities begin and end with tokens. Each text comes with its line and annotations.

    Where the file does not show it, the answer is `known`. Without that, it is an error if the choice matters.
    """
    misfits = Counter[tuple[str, str]]()  # of a unit, among the entities on which a second unit disagrees with it
    doubt = None
    for line, text, annotations in texts:
        if text.isascii() or not annotations:
            continue
        tokens = Tokenizer()(text).offsets
        starts, ends = {start for start, _ in tokens}, {end for _, end in tokens}
        places = {unit: positions(text, unit) for unit in UNITS}
        for (start, end, _), stated in annotations:
            spans = {unit: _locate(places[unit], start, end) for unit in UNITS}
            for unit, span in spans.items():
                if not (span and span[0] in starts and span[1] in ends and _agrees(text[slice(*span)], stated)):
                    misfits.update((unit, other) for other in UNITS if spans[other] != span)
            if doubt is None and spans["code-points"] != spans["utf-16"]:
                first, second = (quoted(text[slice(*spans[unit] or (0, 0))]) for unit in UNITS[:2])
                doubt = line, f"offsets {start} to {end} hold {first} in code points, but {second} in UTF-16 units"

    def beats(unit: str, other: str) -> bool:
        return 2 * misfits[unit, other] < misfits[other, unit]

    if beats("utf-8", "code-points") and beats("utf-8", "utf-16"):
        return "utf-8"
    for unit, other in (UNITS[:2], UNITS[1::-1]):
        if beats(unit, other):
            return unit
    if doubt and known is None:
        raise source.error(doubt[0], f"{doubt[1]}, and the file does not show which is meant. Give {_OPTION}")
    return "code-points" if known == "utf-8" and beats("code-points", "utf-8") else known


def _locate(places: Sequence[int], start: int, end: int) -> tuple[int, int] | None:
    if not 0 <= start < end <= places[-1]:
        return None
    first, last = bisect_left(places, start), bisect_left(places, end)
    return (first, last) if (places[first], places[last]) == (start, end) else None


def _agrees(held: str, stated: str | None) -> bool:
    # Label Studio writes a line break within an entity's text as a backslash and an n.
    return stated is None or stated.strip() in (held.strip(), held.replace("\n", "\\n").strip())
