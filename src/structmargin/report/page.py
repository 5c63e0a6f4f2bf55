"""The page and its parts. It has no script and refers to no other file."""

from collections.abc import Iterable, Mapping, Sequence
from importlib.resources import files
from typing import NamedTuple

from structmargin import __version__

from .drawing.markup import Markup, joined, shown, tag
from .drawing.shapes import Chart, Drawing

_MOST_ROWS, _ROWS_IN_VIEW = 500, 18
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_WIDEST = 1080  # pixels inside a section
_SMALLEST = 0.68  # a picture shrinks to this share of its size, and then scrolls


class Section(NamedTuple):
    title: str
    parts: Sequence[Markup | None]


def document(title: str, subtitle: str, sections: Sequence[Section]) -> str:
    anchors = [section.title.lower().replace(" ", "-") for section in sections]
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", title),
        tag("style", Markup(files(__package__).joinpath("page.css").read_text("utf-8"))),
    )
    named = list(zip(sections, anchors, strict=True))
    links = (tag("a", section.title, href=f"#{anchor}") for section, anchor in named)
    body = tag(
        "body",
        tag("header", tag("h1", title), note(subtitle), tag("nav", *links)),
        tag("main", *(tag("section", tag("h2", each.title), *each.parts, id=anchor) for each, anchor in named)),
        tag("footer", f"Written by structmargin {__version__}."),
    )
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def note(text: str) -> Markup:
    return tag("p", text, class_="note")


def tiles(figures: Mapping[str, object]) -> Markup:
    """Large figures, each under its name."""
    return tag(
        "dl", *(tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items()), class_="tiles"
    )


def beside(*parts: Markup | None, aside: bool = False) -> Markup:
    """The parts side by side, where there is room. With `aside`, the last is narrow."""
    return tag("div", *(part and tag("div", part) for part in parts), class_="beside aside" if aside else "beside")


def picture(*pictures: Chart | Markup) -> Markup:
    """Pictures, and markup between them, that shrink and scroll together."""
    drawn = [each if isinstance(each, Markup) else each.drawing() for each in pictures]
    width = max(each.width for each in drawn if isinstance(each, Drawing))
    parts = (each.svg() if isinstance(each, Drawing) else each for each in drawn)
    frame = tag("div", *parts, style=f"max-width:{width:.0f}px;min-width:{_SMALLEST * width:.0f}px")
    hint = note("Scroll sideways for the rest.") if _SMALLEST * width > _WIDEST else None
    return joined([tag("div", frame, class_="picture"), hint])


def table(header: Sequence[str], rows: Sequence[Sequence[object]], texts: int = 1) -> Markup:
    """The first `texts` columns are text, and the rest numbers. Only the first rows of a very long table are kept."""

    def cell(kind: str, column: int, value: object) -> Markup:
        if not isinstance(value, Markup):
            value = f"{value:,}" if column >= texts and isinstance(value, int) else shown(value)
        return tag(kind, value, class_=None if column < texts else "number")

    def line(kind: str, values: Iterable[object]) -> Markup:
        return tag("tr", *(cell(kind, column, value) for column, value in enumerate(values)))

    body = tag("tbody", *(line("td", row) for row in rows[:_MOST_ROWS]))
    kept = f"The first {_MOST_ROWS} of " if len(rows) > _MOST_ROWS else ""
    rest = note(f"{kept}{len(rows):,} rows.") if len(rows) > _ROWS_IN_VIEW else None
    return joined([tag("div", tag("table", tag("thead", line("th", header)), body), class_="rows"), rest])


def bar(share: float) -> Markup:
    """A percentage and its bar."""
    return joined([f"{share:.1%}", tag("span", tag("span", style=f"width:{share:.1%}"), class_="bar")])


def chips(weights: Iterable[tuple[object, float]]) -> Markup:
    """Names, each with its weight."""
    return joined(tag("span", tag("bdi", shown(n)), " ", tag("small", f"{w:+.3g}"), class_="chip") for n, w in weights)


def example(finding: str, place: str, *parts: Markup | None) -> Markup:
    """One example, under a heading with the finding about it and its place in the data."""
    return tag("article", tag("p", tag("b", finding), tag("span", place)), *parts)
