"""The colours of all pictures. Right and wrong are blue and vermilion, which most colour-blind readers tell apart."""

from zlib import crc32

INK, MUTED, RULE, FAINT, PAPER = "#1c2430", "#5d6877", "#aab2bd", "#e9ecf0", "#ffffff"
RIGHT, WRONG, AMBER = "#1f63ad", "#c8401a", "#b97a00"
PALE_RIGHT, PALE_WRONG = "#d9e8f8", "#fbdcd0"

# These are pale enough for dark text to be read on them.
_LABELS = ("#bfdcf7", "#c6e8bf", "#fbe3a1", "#dccdf2", "#b5e6e0", "#f7cbe0", "#e2dcc4", "#d0d6f9", "#e0eda6", "#cfd9de")


def diverging(value: float) -> str:
    """White at 0, shading to `WRONG` at −1 and to `RIGHT` at 1."""
    end, share = bytes.fromhex((RIGHT if value > 0 else WRONG)[1:]), min(abs(value), 1.0)
    return "#" + bytes(round(255 + share * (channel - 255)) for channel in end).hex()


def text_on(value: float) -> str:
    """A colour that can be read on `diverging(value)`."""
    return PAPER if abs(value) > 0.7 else INK


def label_colours(labels: list[str]) -> dict[str, str]:
    """A colour for each label. It follows from the name, unless an earlier label took it and others are free."""
    colours: dict[str, str] = {}
    free: list[str] = []
    for label in dict.fromkeys(labels):
        free = free or list(_LABELS)
        start = crc32(label.encode(errors="replace")) % len(_LABELS)
        colours[label] = next(colour for colour in _LABELS[start:] + _LABELS[:start] if colour in free)
        free.remove(colours[label])
    return colours
