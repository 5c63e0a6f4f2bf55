"""Lists of whole numbers whose length varies from row to row, such as the numbers of a paper's words.

Their places mean nothing, so they are not vectors. Each is one cell, which as a feature is a text of those terms.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import chain, islice

Values = Iterator[tuple[int, object]]  # numbered rows
# For each key that holds such lists: None, or where they could be vectors, the first row whose length is not the usual.
TermLists = dict[str, int | None]

_SAMPLE = 200  # rows
_DEEPEST = 4  # objects within objects
_NEARLY_ALL = 0.9
_NO_LIST, _NOT_WHOLE = -1, -2  # in place of a length: a single number, and any other value


def is_whole_numbers(value: object) -> bool:
    return isinstance(value, list) and set(map(type, value)) <= {int}


def as_words(numbers: Iterable[object]) -> str:
    """The letter keeps a number of one digit from being dropped as too short for a word."""
    return " ".join(f"n{number}" for number in numbers).replace("-", "_")


def find_term_lists(values: Values, again: Callable[[], Values], columns: Collection[str]) -> tuple[Values, TermLists]:
    """The same rows, and their keys with such lists. `again` reads the rows once more.

    Where training has settled the `columns`, those decide. A key is then one of them, or is spread over several.
    """
    if columns:
        return values, dict.fromkeys(columns)
    sample = list(islice(values, _SAMPLE))
    has_lists = any(length > 0 for _, row in sample for _, length in _lengths(row))
    return chain(sample, values), varying_keys(again()) if has_lists else {}


def varying_keys(values: Iterable[tuple[int, object]]) -> TermLists:
    counts, first_lines = dict[str, Counter[int]](), dict[tuple[str, int], int]()
    for line, row in values:
        for key, length in _lengths(row):
            counts.setdefault(key, Counter())[length] += 1
            first_lines.setdefault((key, length), line)
    found: TermLists = {}
    for key, lengths in counts.items():
        if len(lengths) > 1 and _NOT_WHOLE not in lengths:
            usual, n_usual = lengths.most_common(1)[0]
            odd = min(first_lines[key, length] for length in lengths if length != usual)
            found[key] = odd if usual != 1 and n_usual >= _NEARLY_ALL * lengths.total() else None
    return found


def _lengths(row: object, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, int]]:
    """An empty list, like `null`, is a missing value."""
    for key, value in row.items() if isinstance(row, dict) and depth < _DEEPEST else ():
        if isinstance(value, dict):
            yield from _lengths(value, f"{prefix}{key}.", depth + 1)
        elif value not in (None, [], ""):
            other = _NO_LIST if type(value) is int else _NOT_WHOLE
            yield f"{prefix}{key}", len(value) if is_whole_numbers(value) else other
