"""Adding the features of new sequences to a fitted encoder, and finding one encoder's features in another."""

import copy
from dataclasses import replace

import numpy as np

from structmargin.base.carrying_rows import occurrences
from structmargin.engine.inheritance import NEW, positions, prefix

from .sequences import _BATCH, EncodedSequences, SequenceEncoder
from .strings import PADDING, Strings
from .tokens import Sequences
from .vocabulary import Index, Positions, Tally, Vocabulary, known_rows


def grown_encoder(old: SequenceEncoder, X: object) -> tuple[SequenceEncoder, EncodedSequences]:
    """A copy that also has the features of X, after the old ones, and the rows of X."""
    new, sequences = copy.copy(old), old._read(X, old._names)
    if old.kind not in _BATCH or sequences.first is None:
        _grow_columns(new, sequences)
        return new, new._encode(sequences)
    tallies, batches = old._count(sequences, old._form, keep=True)
    new._indexes = []
    for index, tally, parts in zip(old._indexes, tallies, batches, strict=True):
        index, numbers = _grown_index(index, tally, int(old._min_count))
        parts[:] = [known_rows(part.indptr, numbers[part.indices], part.values, len(index)) for part in parts]
        new._indexes.append(index)
    return new, new._assemble(sequences, batches)


def _grown_index(index: Index, tally: Tally, min_count: int) -> tuple[Index, np.ndarray]:
    """The index with what the tally has often enough, and the number, or −1, for each of its provisional ones."""
    counts, names = tally._counts, tally._lexicon.strings
    numbers = index.find(names) if isinstance(index, Vocabulary) else index.number(np.arange(len(counts)))
    added = np.flatnonzero((numbers < 0) & (counts[: len(numbers)] >= min_count)).astype(np.int32)
    numbers[added] = len(index) + np.arange(len(added))
    if isinstance(index, Vocabulary):
        return Vocabulary(_joined(index._names, names.take(added))), numbers.astype(np.int32)
    return Positions(index.size, np.r_[_kept(index), added].astype(np.int32)), numbers.astype(np.int32)


def _joined(first: Strings, second: Strings) -> Strings:
    size = first.starts[-1]
    data = np.concatenate([first.data[:size], second.data[: second.starts[-1]], np.zeros(PADDING, np.uint8)])
    return Strings(data, np.concatenate([first.starts, size + second.starts[1:]]))


def _kept(index: Positions) -> np.ndarray:
    return index._positions(np.arange(len(index)))


def _grow_columns(encoder: SequenceEncoder, sequences: Sequences) -> None:
    """Tables gain terms and categories, and sparse rows may be wider. Columns that were pruned come back."""
    if not encoder._indexes or sequences.first is None:
        return
    if encoder._tables:
        encoder._tables = encoder._tables.grown(sequences)
        width = len(encoder._tables.names())
    else:
        width = max(encoder.width, *(item.shape[1] for item in sequences.items if hasattr(item, "indptr")), 0)
    encoder._form, encoder._indexes = replace(encoder._form, width=width), [Positions(encoder._span * width)]


def feature_positions(new: SequenceEncoder, old: SequenceEncoder) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The old position of each sparse feature, each dense one, and each feature of edges."""
    sparse, edges = (
        _index_positions(new._indexes[at], old._indexes[at])
        if at < min(len(new._indexes), len(old._indexes))
        else np.full(size, NEW)
        for at, size in enumerate((new.n_sparse, new.n_edge))
    )
    if new.n_sparse and new.kind not in _BATCH:
        sparse = _named_positions(new, old, np.arange(new.n_sparse), np.arange(old.n_sparse))
    dense = (each.n_sparse + np.arange(each.n_dense) for each in (new, old))
    return sparse, _named_positions(new, old, *dense), edges


def _named_positions(new: SequenceEncoder, old: SequenceEncoder, own: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    return positions(occurrences(new.feature_names(own)), occurrences(old.feature_names(earlier)))


def _index_positions(new: Index, old: Index) -> np.ndarray:
    if isinstance(new, Vocabulary):
        is_grown = isinstance(old, Vocabulary) and _starts_with(new._names, old._names)
        return prefix(len(new), len(old)) if is_grown else old.find(new._names)
    return old.number(_kept(new)) if isinstance(old, Positions) and old.size == new.size else np.full(len(new), NEW)


def _starts_with(names: Strings, first: Strings) -> bool:
    size = first.starts[-1]
    same_bounds = np.array_equal(names.starts[: len(first.starts)], first.starts)
    return same_bounds and np.array_equal(names.data[:size], first.data[:size])
