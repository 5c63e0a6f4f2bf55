"""Chunks in taggings of the IOB family."""

from collections.abc import Hashable, Iterable, Sequence
from functools import lru_cache

from structmargin.errors import InputError
from structmargin.parameters import require_choice

Chunk = tuple[str, int, int]  # the type, the first token, and the token after the last


SCHEMES = ("IOB1", "IOB2", "IOE2", "IOBES")
# BILOU's L and U and BMES's M are other letters for the prefixes of IOBES.
_PREFIXES = {"B": "B", "I": "I", "E": "E", "S": "S", "L": "E", "U": "S", "M": "I"}


@lru_cache(maxsize=4096)
def split_tag(tag: Hashable) -> tuple[str, str]:
    """Split a tag into its prefix (O, B, I, E or S) and its type, which may hold hyphens."""
    if tag == "O":
        return "O", ""
    prefix, _, kind = tag.partition("-") if isinstance(tag, str) else ("", "", "")
    if prefix not in _PREFIXES:
        shown = str(tag) if isinstance(tag, str) else tag
        raise InputError(f"{shown!r} is not a chunk tag such as O, B-TYPE or I-TYPE")
    return _PREFIXES[prefix], kind


def is_chunk_tagging(labels: Iterable[Hashable]) -> bool:
    """Whether the labels are chunk tags. Tags without types count only as a full set, such as B, I and O."""
    try:
        tags = {label: split_tag(label) for label in set(labels)}
    except InputError:
        return False
    names = set(tags)
    is_untyped = {*"BI"} <= names <= {*"BIOES"} or {*"BME"} <= names <= {*"BMOES"}
    return is_untyped or any(kind for _, kind in tags.values())


def stray_labels(labels: Iterable[Hashable]) -> list[Hashable]:
    """The few labels that are not chunk tags where most are, such as a `0` that was typed for `O`."""
    others = set(labels) - {"O"}
    strays = sorted((label for label in others if not is_chunk_tagging([label])), key=str)
    return strays if 2 * len(strays) < len(others) and not is_chunk_tagging(others) else []


def detect_scheme(labels: Iterable[Hashable]) -> str:
    """The scheme that a set of tags implies. IOB1 has the tags of IOB2, so it is recognised only if there is no B."""
    prefixes = {split_tag(label)[0] for label in set(labels)}
    if "S" in prefixes or {"B", "E"} <= prefixes:
        return "IOBES"
    return "IOE2" if "E" in prefixes else "IOB2" if "B" in prefixes else "IOB1"


def chunks(tags: Sequence[Hashable], strict: bool = False, scheme: str | None = None) -> list[Chunk]:
    """The chunks of one tagging.

    Leniently, as in conlleval, any tag that cannot continue a chunk opens one. Strictly, only the chunks that are
    well formed in `scheme` count; it is IOBES or IOE2 if the tags show that, and otherwise IOB2.
    """
    found: list[Chunk] = []
    start, last, last_kind = 0, "O", ""
    for position, (prefix, kind) in enumerate([*map(split_tag, tags), ("O", "")]):
        if not (prefix in "IE" and last in "BI" and kind == last_kind):
            if last != "O":
                found.append((last_kind, start, position))
            start = position
        last, last_kind = prefix, kind
    if not strict:
        return found
    scheme = scheme or detect_scheme([*tags]).replace("IOB1", "IOB2")
    require_choice("scheme", scheme, SCHEMES)
    return [chunk for chunk in found if _is_well_formed(tags, chunk, scheme)]


def _is_well_formed(tags: Sequence[Hashable], chunk: Chunk, scheme: str) -> bool:
    kind, start, end = chunk
    first, last = split_tag(tags[start])[0], split_tag(tags[end - 1])[0]
    if scheme == "IOBES":
        return first + last in ("SS", "BE")
    if scheme == "IOE2":
        return first + last in ("EE", "IE")
    if scheme == "IOB2":
        return first == "B" and last != "E"
    follows_same_type = start > 0 and split_tag(tags[start - 1]) in (("B", kind), ("I", kind))
    return last in "BI" and (first == "I" or follows_same_type)


def is_iob1(taggings: Iterable[Sequence[Hashable]]) -> bool:
    """Whether more chunks are well formed in IOB1 than in IOB2. IOB1 uses B only between two chunks of one type."""
    excess = 0
    for tags in taggings:
        for chunk in chunks(tags):
            excess += _is_well_formed(tags, chunk, "IOB1") - _is_well_formed(tags, chunk, "IOB2")
    return excess > 0
