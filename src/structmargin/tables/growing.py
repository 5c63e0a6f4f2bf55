"""Adding the terms and categories of new rows to fitted features, so that weights keep their meaning."""

import copy
from collections import Counter
from dataclasses import replace

import numpy as np

from structmargin.engine.scoring.rows import Rows

from .cells import Cells
from .encoders import Category, Text, in_one_spelling
from .features import TableFeatures
from .table import Table


def grown(features: TableFeatures, table: Table) -> tuple[TableFeatures, Rows]:
    """A copy that also knows this table's values, and the table's rows. Kinds, scaling and old idf stay as they are."""
    encoders, cells = dict(features._fitted()), features._find(table)
    for name, encoder in encoders.items():
        if isinstance(encoder, Category):
            encoders[name] = _grown_category(encoder, cells[name], features.min_count)
        elif isinstance(encoder, Text):
            encoders[name] = _grown_text(encoder, cells[name], features.min_count)
    more = copy.copy(features)
    more._take(features._columns, features._named, encoders, features._identifiers)
    return more, more._rows_of(table, cells)


def _grown_category(encoder: Category, cells: Cells, min_count: int) -> Category:
    """A value that already counts as another spelling of a known one is not new."""
    values, codes = cells.distinct(encoder.spelling)
    counts = Counter(values[code] for code in codes[encoder._features(cells) < 0].tolist())
    counts = in_one_spelling(counts) if encoder.spelling == "plain" else counts
    return replace(encoder, values=[*encoder.values, *sorted(value for value, n in counts.items() if n >= min_count)])


def _grown_text(encoder: Text, cells: Cells, min_count: int) -> Text:
    """A new term gets the idf that it would have had, if the old texts had held it as often as the new ones do."""
    values, codes = cells.distinct(encoder.spelling)
    counts = cells.term_counts(encoder.spelling).frequencies(np.bincount(codes, minlength=len(values)))
    terms = sorted(term for term, n in counts.items() if n >= min_count and term not in encoder.index)
    frequencies = np.array([counts[term] for term in terms], np.float64)
    idf = np.maximum(encoder.idf.max(initial=1.0) + np.log((1 + min_count) / (1 + frequencies)), 1.0)
    return replace(encoder, values=[*encoder.values, *terms], idf=np.r_[encoder.idf, idf])
