"""HTML and SVG in which users' text stays text: whatever is not `Markup` is escaped."""

from collections.abc import Iterable
from html import escape

from structmargin.characters import printable

_VOID = ("br", "meta", "link")


class Markup(str):
    """Text that this package wrote as markup."""


def shown(value: object, most: int = 60) -> str:
    """A name as printable text of at most so many characters. The middle is cut, since paths differ at the end."""
    text = printable(value)
    return text if len(text) <= most else f"{text[: (most - 1) // 2]}…{text[-(most // 2) :]}"


def joined(parts: Iterable[object]) -> Markup:
    """The parts one after another, without those that are None."""
    return Markup("".join(p if isinstance(p, Markup) else escape(printable(p)) for p in parts if p is not None))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. In an attribute's name, `_` stands for `-` and may end it; one whose value is None is left out."""
    opening = name + "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_attribute(value)}"'
        for key, value in attributes.items()
        if value is not None
    )
    return Markup(f"<{opening}>" if name in _VOID else f"<{opening}>{joined(children)}</{name}>")


def _attribute(value: object) -> str:
    return f"{value:.2f}".rstrip("0").rstrip(".") if isinstance(value, float) else escape(printable(value))
