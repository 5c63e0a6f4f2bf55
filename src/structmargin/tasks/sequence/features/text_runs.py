"""Runs of capitalised words, such as "Banco de la Nación", whose tokens should learn from each other's context."""

import numpy as np

from .patterns import Column

_LONGEST_LINK = 3  # letters in a word that may join two capitalised ones


def run_columns(lower: Column, shape: Column, starts: np.ndarray) -> dict[str, Column]:
    """For each token in a run: the run's text, its first and last words, and the words before and after it.

    One or two short words between capitalised ones belong to the run. Tokens outside any run have no value.
    """
    n_tokens = len(lower.ids)
    opens = np.zeros(n_tokens + 1, bool)  # whether a sequence's edge lies before the token
    opens[starts] = True
    capital = _where(shape, [value.startswith("X") for value in shape.values])
    short = _where(lower, [len(value) <= _LONGEST_LINK and value.isalpha() for value in lower.values])
    short &= ~capital & ~opens[:-1] & ~opens[1:]
    after_capital = short & np.roll(capital, 1)
    pair = after_capital & np.roll(short, -1) & np.roll(capital, -2)
    inside = capital | (after_capital & np.roll(capital, -1)) | pair | np.roll(pair, 1)

    firsts = np.flatnonzero(inside & (opens[:-1] | ~np.roll(inside, 1)))
    ends = np.flatnonzero(inside & (opens[1:] | ~np.roll(inside, -1))) + 1
    runs = np.full(n_tokens, -1)
    runs[inside] = np.repeat(np.arange(len(firsts)), ends - firsts)

    words = np.array(lower.values, object)[lower.ids]
    cells = {
        "run": [" ".join(words[first:end]) for first, end in zip(firsts.tolist(), ends.tolist(), strict=True)],
        "run_first": words[firsts],
        "run_last": words[ends - 1],
        "before_run": np.where(opens[firsts], "_B-1", words[firsts - 1]),
        "after_run": np.where(opens[ends], "_B+1", words.take(ends, mode="clip")),
    }
    of_runs = {name: Column.of([*values, None]) for name, values in cells.items()}
    return {name: Column(column.values, column.ids[runs]) for name, column in of_runs.items()}


def _where(column: Column, holds: list[bool]) -> np.ndarray:
    return np.array(holds, bool)[column.ids]
