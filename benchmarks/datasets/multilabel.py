"""Mulan's multi-label data sets."""

from pathlib import Path

import numpy as np

from structmargin.tables.formats.records import join_inputs, read_records
from structmargin.tables.table import Table

NAMES = ("bibtex", "scene", "yeast", "emotions")


def mulan(data: Path, name: str) -> tuple:
    """(X, y, X_test, y_test), with the files' own values, sparse for `bibtex`, and y as a 0/1 matrix."""
    reading, parts = {}, []
    for split, purpose in (("train", "train"), ("test", "evaluate")):
        chunks = list(read_records(data / name / f"{name}-{split}.arff.gz", reading, purpose, as_sets=True))
        X, labels = join_inputs([chunk.X for chunk in chunks]), chunks[0].label_names
        if isinstance(X, Table):
            X = np.column_stack(X.columns)
        else:
            X = X.to_scipy()
            X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)  # as liblinear needs
        parts += [X, np.array([[label in row for label in labels] for chunk in chunks for row in chunk.sets], int)]
    return tuple(parts)
