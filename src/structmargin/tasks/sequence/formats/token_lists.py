"""Records with a list of tokens and a list of labels, as Hugging Face's datasets hold them."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from structmargin import limits
from structmargin.base.partial_labels import MASK
from structmargin.io.output import listed, quoted
from structmargin.io.source import Source
from structmargin.tables.columns import name_key

from .annotations import Record
from .spans import Records

_TOKEN_KEYS = ("tokens", "words")
_LABEL_KEYS = ("nertags", "tags", "labels", "label")


class TokenList(NamedTuple):
    line: int
    record: Record
    words: list[str]
    tags: list[str | frozenset[str]]  # a list of labels is a choice


def holds_token_lists(record: object, key: str | None) -> bool:
    """Whether a record has a list of words, unless it also has a text and no label for each word."""
    if not isinstance(record, dict) or (words := _words(record)) is None:
        return False
    lists = (_value(record, name) for name in ([key] if key else _LABEL_KEYS))
    return bool(words and any(_are_labels(each, len(words)) for each in lists)) or type(record.get("text")) is not str


def label_key(source: Source, line: int, record: Record) -> str:
    """The key of the labels: a usual one, or else that of the only other list as long as the tokens."""
    lists = {name_key(key): key for key, value in record.items() if isinstance(value, list)}
    if usual := [lists[key] for key in _LABEL_KEYS if key in lists]:
        return usual[0]
    n_words = len(_words(record) or ())
    fitting = [key for name, key in lists.items() if name not in _TOKEN_KEYS and _are_labels(record[key], n_words)]
    if len(fitting) != 1:
        cause = f"give --label one of {listed(fitting)}" if fitting else "no list has a label for each token"
        raise source.error(line, cause)
    return fitting[0]


def has_integer_labels(records: Records, key: str) -> bool:
    """By the first record that has a label that is known."""
    for _, record in records:
        labels = _value(record, key) if isinstance(record, dict) else None
        flat = _flat(labels) if isinstance(labels, list) else []
        if known := [label for label in flat if label not in (None, "", MASK) and label == label]:
            return any(type(label) in (int, float) for label in known)
    return False


def read_token_lists(source: Source, records: Records, key: str | None) -> Iterator[TokenList]:
    """Each record's words and, if `key` is given, the labels under it as text. `null` and NaN become empty."""
    n_rejected = 0
    for line, record in records:
        if not isinstance(record, dict) or (words := _words(record)) is None:
            raise source.error(line, 'expected an object with a list of strings under "tokens" or "words"')
        limits.SEQUENCE_LENGTH.check(len(words), source.place(line))
        if key is None:
            yield TokenList(line, record, words, [])
        elif record.get("answer") in ("reject", "ignore"):
            n_rejected += 1
        elif isinstance(labels := _value(record, key), list) and _are_labels(labels, len(words), all_lists=True):
            tags = [frozenset(map(_label_text, tag)) if type(tag) is list else _label_text(tag) for tag in labels]
            yield TokenList(line, record, words, tags)
        else:
            cause = f"expected {len(words):,} labels under {quoted(key)}, one for each token"
            raise source.error(line, f"{cause}, not {'nothing' if labels is None else quoted(labels)}")
    if n_rejected:
        source.warn(None, f"{n_rejected:,} rejected or skipped record(s) are left out")


def _value(record: Record, key: str) -> object:
    """The value under a key, in any letter case."""
    if key in record:
        return record[key]
    return next((value for name, value in record.items() if name_key(name) == name_key(key)), None)


def _words(record: Record) -> list[str] | None:
    lists = (_value(record, key) for key in _TOKEN_KEYS)
    return next((each for each in lists if isinstance(each, list) and set(map(type, each)) <= {str}), None)


def _flat(labels: list[object]) -> list[object]:
    return [label for tag in labels for label in (tag if type(tag) is list else [tag])]


def _are_labels(value: object, n_words: int, all_lists: bool = False) -> bool:
    """A list of nothing but lists may be offsets or boxes, so it counts only with `all_lists`."""
    if not isinstance(value, list) or len(value) != n_words:
        return False
    if not all_lists and set(map(type, value)) == {list}:
        return False
    others = (tag for tag in _flat(value) if tag is not None and type(tag) not in (str, int))
    return all(type(tag) is float and (tag.is_integer() or math.isnan(tag)) for tag in others)


def _label_text(tag: str | float | None) -> str:
    return "" if tag is None or tag != tag else tag.strip() if isinstance(tag, str) else str(int(tag))
