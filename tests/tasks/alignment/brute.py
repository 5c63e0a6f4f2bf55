"""Every alignment of two tiny sequences, and its counts, worked out without the package."""

from collections import Counter
from functools import cache
from itertools import groupby

import numpy as np


@cache
def _columns(m, n):
    if m == 0 or n == 0:
        return ["D" * m + "I" * n]
    shorter = {"M": (m - 1, n - 1), "D": (m - 1, n), "I": (m, n - 1)}
    return [start + last for last, size in shorter.items() for start in _columns(*size)]


@cache
def every_path(m, n, local):
    """(start in a, start in b, columns) of each alignment."""
    if not local:
        return [(0, 0, columns) for columns in _columns(m, n)]
    sizes = [(i, j, p, q) for i in range(m) for j in range(n) for p in range(1, m - i + 1) for q in range(1, n - j + 1)]
    return [(0, 0, "")] + [(i, j, c) for i, j, p, q in sizes for c in _columns(p, q) if c[0] == c[-1] == "M"]


def path_of(alignment):
    (i, _), (j, _) = alignment.coordinates
    gaps = ("-", None)
    return (
        i,
        j,
        "".join("I" if x in gaps else "D" if y in gaps else "M" for x, y in zip(*alignment.gapped, strict=True)),
    )


def events(path, m, n):
    """("pair", i, j), or ("open" or "extend", the sequence that has the gap, where, whether at one of its ends)."""
    i, j, columns = path
    for kind, run in groupby(columns):
        for k, _ in enumerate(run):
            if kind == "M":
                yield "pair", i, j
            else:
                side, at, size = (1, j, n) if kind == "D" else (0, i, m)
                yield "extend" if k else "open", side, at, at in (0, size)
            i, j = i + (kind != "I"), j + (kind != "D")


def pairs_of(path):
    return [event[1:] for event in events(path, -1, -1) if event[0] == "pair"]


def counts(path, a, b, mode="global", gaps="affine", end_gaps=False, symmetric=False, rows=None):
    """Ψ by name. `rows` holds a matrix for each sequence."""
    found = Counter()
    for kind, *where in events(path, len(a), len(b)):
        if kind == "pair":
            i, j = where
            order = sorted if symmetric else list
            found[tuple(order((a[i], b[j])))] += 1
            if rows:
                for (p, q), product in np.ndenumerate(np.outer([*rows[0][i], 1], [*rows[1][j], 1])):
                    found["rows", *order((p, q))] += product
            continue
        side, at, is_end = where
        kind = kind if gaps == "affine" else "open"
        if not (is_end and mode == "semiglobal"):
            found[f"end_gap_{kind}" if is_end and end_gaps else f"gap_{kind}"] += 1
        if rows and not is_end:
            for place, value in np.ndenumerate(rows[side][at - 1 : at + 1]):
                found[kind, *place] += value
    return found


def score(found, matrix, gap_scores):
    return sum(n * (gap_scores[key] if isinstance(key, str) else matrix[key]) for key, n in found.items())


def dense(examples):
    """From (loss, the truth's counts, the output's) to (loss, δΨ), with the names of the columns."""
    names = sorted({key for outputs in examples for _, *both in outputs for found in both for key in found}, key=repr)
    return names, [[(loss, [x[key] - y[key] for key in names]) for loss, x, y in outputs] for outputs in examples]


def word(random, length, letters="ABC"):
    return "".join(random.choice(list(letters), length))
