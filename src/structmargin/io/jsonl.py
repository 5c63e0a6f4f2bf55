"""JSON Lines, and a JSON array of the same values."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from structmargin.errors import InputError

from .output import quoted
from .source import Source

_GAP = re.compile(r"\s*+,?\s*+")  # between two values
_ARRAY_OF_RECORDS = re.compile(r"\s*\[(?=\s*[{\[])")
_ONE_TO_A_LINE = re.compile(r"\s*[{\[\"].*[}\]\"][ \t]*\n\s*[{\[\"]")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    if len(found := dict(pairs)) < len(pairs):
        raise InputError(f"an object has the key {quoted(Counter(key for key, _ in pairs).most_common(1)[0][0])} twice")
    return found


_DECODER = json.JSONDecoder(object_pairs_hook=_object)


def json_lines(source: Source) -> Iterator[tuple[int, Any]]:
    """Each value with the number of its first line. A file with a value on each line is streamed."""
    if _ONE_TO_A_LINE.match(source.head + "{" * (not _ARRAY_OF_RECORDS.match(source.head))):
        return (value for number, line in source.lines() for value in _values(source, number, line, 0))
    array = _ARRAY_OF_RECORDS.match(text := source.text())
    return _values(source, 1, text, array.end() if array else 0)


def _values(source: Source, first: int, text: str, start: int) -> Iterator[tuple[int, object]]:
    """The values that follow one another in a text, or in the array that opens just before `start`."""
    line, counted, end = first, 0, len(text.rstrip())
    at = _after_gap(text, start)
    while at < end and not (start and at == end - 1 and text[at] == "]"):
        line, counted = line + text.count("\n", counted, at), at
        try:
            value, stop = _DECODER.raw_decode(text, at)
            if _SURROGATE.search(text, at, stop):
                json.dumps(value, ensure_ascii=False).encode()
        except json.JSONDecodeError as error:
            cause = f"not valid JSON at column {error.colno}: {error.msg}"
            raise source.error(first + error.lineno - 1, cause) from None
        except InputError as error:
            raise source.error(line, str(error)) from None
        except UnicodeError:
            raise source.error(line, "a \\u escape gives half of a character") from None
        except (ValueError, RecursionError):
            raise source.error(line, "the JSON is nested too deeply, or holds a number that is too long") from None
        yield line, value
        at = _after_gap(text, stop) if stop < end else stop
    if start and at >= end:
        raise source.error(line, "the file ends before the JSON array does")


def _after_gap(text: str, at: int) -> int:
    return match.end() if (match := _GAP.match(text, at)) else at
