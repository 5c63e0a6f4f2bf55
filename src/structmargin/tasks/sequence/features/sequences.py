"""From sequences of tokens, in any of their forms, to feature rows."""

import inspect
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeGuard

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.errors import ExampleError, InputError
from structmargin.io.tokenizers import count_tokens
from structmargin.limits import FEATURE_INDEX
from structmargin.parameters import require_whole
from structmargin.storage.checks import require
from structmargin.tables import frames
from structmargin.tables.rows import stack_rows
from structmargin.tables.table import Table

from .attributes import Attributes, TokenError, describe, read_attributes
from .columns import count_columns
from .text import TextFeatures
from .tokens import ColumnFeatures, Sequences, apply_function, cut_batches, is_sparse
from .vectors import Layout, dense_names, dense_rows, sparse_rows, vector_layout
from .vocabulary import Index, Positions, Tally, entries, known_rows, restore_index
from .windows import MOST_NEIGHBOURS, dense_windows, sparse_windows, window_names

if TYPE_CHECKING:  # A tagger of words starts sooner without the code for tables, so that is imported where it is used.
    from structmargin.tables.features import TableFeatures

    from .token_tables import TokenTables

# Tokens to a batch. Named features are read while they are still in the cache; columns share more in a large batch.
_BATCH = {"named": 1 << 11, "columns": 1 << 17}
_KINDS = {
    "dense": "rows of numbers",
    "sparse": "rows of numbers",
    "table": "rows of a table",
    "named": "feature dicts or attribute lists",
    "columns": "words or columns",
}


class EncodedSequences(NamedTuple):
    """A row for each token. Sequence i has the rows from `starts[i]` to `starts[i + 1]`."""

    starts: np.ndarray
    sparse: SparseRows | None
    dense: np.ndarray | None
    edges: SparseRows | None  # features of the step into each token; a first token's row is empty


@dataclass(frozen=True)
class _Form:
    """What the tokens are like."""

    kind: str
    width: int = 0  # the columns read, or those of a sparse matrix
    vectors: Layout = ()

    def __str__(self) -> str:
        width = f" ({self.width} wide)" if self.width else ""
        return _KINDS[self.kind] + width + "".join(f", with {n} numbers in {key or 'a row'}" for key, n in self.vectors)


@dataclass(frozen=True)
class _Survey:
    form: _Form | None  # None for a shard with no tokens
    tallies: Sequence[Tally] = ()  # of tokens' features, then of edges' if there are any
    table: Any = None
    names: tuple[str, ...] = ()


class SequenceEncoder:
    """Learns which features there are, and turns sequences into rows.

    It reads the parameters `features`, `window`, `min_count` and `n_hash`.
    """

    _names: tuple[str, ...] = ()  # of the columns from which text features or a template were made, if they had any

    def __init__(self, params: Mapping[str, Any]) -> None:
        features = params.get("features")
        self._features = TextFeatures() if isinstance(features, str) and features == "text" else features
        if isinstance(features, type) or not (
            isinstance(self._features, ColumnFeatures | None) or callable(self._features) or _is_table(self._features)
        ):
            raise InputError(
                'features must be None, "text", a TextFeatures, a Template, a TableFeatures or a function, '
                f"not {describe(features)}"
            )
        self._min_count, self._n_hash = params.get("min_count", 1), params.get("n_hash")
        require_whole("min_count", self._min_count)
        if self._n_hash is not None:
            require_whole("n_hash", self._n_hash, 1, 2**31 - 1, or_none=True)
            self._n_hash = int(self._n_hash)
            FEATURE_INDEX.check(self._n_hash - 1, "n_hash")
        require_whole("window", params.get("window", 0), 0, MOST_NEIGHBOURS)
        self._window = int(params.get("window", 0))  # the neighbours on each side whose rows join a token's own
        self._form = _Form("dense")
        self._indexes: list[Index] = []  # of tokens' features, then of edges' if there are any
        self._tables: TokenTables | None = None

    @property
    def kind(self) -> str:
        """What tokens are, after any feature function: "dense", "sparse", "table", "named" or "columns"."""
        return self._form.kind

    @property
    def width(self) -> int:
        """How many of a token's columns are read, or how many numbers its row has."""
        return self._form.width or sum(width for _, width in self._form.vectors)

    @property
    def input_names(self) -> list[str]:
        """The columns in use, where sequences are tables."""
        return self._tables.columns() if self._tables else list(self._names)

    @property
    def table(self) -> "TableFeatures | None":
        """The fitted features, where tokens are rows of numbers, dates, categories and text."""
        return self._tables.features if self._tables else None

    def name_columns(self, names: Sequence[str]) -> None:
        """From now on, find the tokens' columns in data frames and records by these names."""
        self._names = tuple(names[: self.width]) if self.kind == "columns" else ()

    @property
    def n_sparse(self) -> int:
        return len(self._indexes[0]) if self._indexes else 0

    @property
    def n_dense(self) -> int:
        return self._span * sum(width for _, width in self._form.vectors)

    @property
    def _span(self) -> int:
        return 2 * self._window + 1

    @property
    def n_edge(self) -> int:
        return len(self._indexes[1]) if len(self._indexes) > 1 else 0

    def survey(self, X: Any) -> _Survey:
        """Check a shard and count its features."""
        sequences, names = self._read_training(X)
        return replace(self._survey(sequences, self._form_of(sequences)), names=names)

    def count_words(self, sequences: Sequences) -> Counter[str]:
        """The counts from which a tokenizer is chosen. They are empty where tokens are not words."""
        in_columns = isinstance(self._features, ColumnFeatures) or callable(self._features)
        first = () if sequences.first is None else sequences.items[sequences.first]
        has_words = isinstance(first, list) and (in_columns or isinstance(first[0], str))
        return count_tokens(sequences.words(in_columns) if has_words else ())

    def _survey(self, sequences: Sequences, form: _Form | None) -> _Survey:
        if form is None:
            return _Survey(None)
        if form.kind == "table":
            return _Survey(form, table=self._new_tables().survey(sequences))
        self._dense(sequences, form)
        if form.kind == "sparse":
            sparse_rows(sequences, form.width)
        return _Survey(form, self._count(sequences, form, keep=False)[0])

    def adopt(self, surveys: Sequence[_Survey]) -> None:
        """Take the features of all shards: those that one process finds in the shards laid end to end."""
        forms = [survey.form for survey in surveys if survey.form is not None]
        if forms and all(form.kind == "sparse" for form in forms):
            forms = [replace(form, width=max(form.width for form in forms)) for form in forms]
        for form in forms[1:]:
            if form != forms[0]:
                raise InputError(f"the tokens of one shard are {forms[0]}, but those of another are {form}")
        if forms and forms[0].kind == "table":
            self._tables = self._new_tables()
            self._tables.adopt([survey.table for survey in surveys if survey.form])
            rows = self._tables.rows(Sequences([]))
            is_dense, width = isinstance(rows, np.ndarray), rows.shape[1]
            forms = [_Form("table", vectors=(("", width),)) if is_dense else _Form("table", width)]
        totals = [Tally(self._n_hash) for _ in range(max((len(survey.tallies) for survey in surveys), default=0))]
        for survey in surveys:
            for total, tally in zip(totals, survey.tallies, strict=False):
                total.merge(tally)
        self._settle(forms[0] if forms else None, totals)
        if len(named := {survey.names for survey in surveys if survey.form}) > 1:
            raise InputError(f"the columns of one shard are {min(named)}, but those of another are {max(named)}")
        self.name_columns(min(named))

    def fit_encode(self, X: Any) -> EncodedSequences:
        """`survey`, `adopt` and `encode`, with the features extracted only once."""
        sequences, names = self._read_training(X)
        form = self._form_of(sequences)
        if form is None or form.kind not in _BATCH:
            with sequences.locating():
                self.adopt([self._survey(sequences, form) if form and form.kind == "table" else _Survey(form)])
            return self._encode(sequences)
        tallies, batches = self._count(sequences, form, keep=True)
        numberings = self._settle(form, tallies)
        self.name_columns(names)
        for parts, numbers, index in zip(batches, numberings, self._indexes, strict=True):
            for i, part in enumerate(parts):
                parts[i] = known_rows(part.indptr, numbers[part.indices], part.values, len(index))
        return self._assemble(sequences, batches)

    def encode(self, X: Any) -> EncodedSequences:
        """Rows of the known features. Others are left out."""
        return self._encode(self._read(X, self._names))

    @property
    def reads_names_alone(self) -> bool:
        """Whether `named_rows` gives all of a token's features: there is no feature function, vector or edge."""
        form = self._form
        return form.kind in _BATCH and not form.vectors and len(self._indexes) == 1 and not callable(self._features)

    def named_rows(self, tokens: list[Any], starts: np.ndarray) -> SparseRows:
        """The known named features of one batch of tokens. A fault raises `TokenError`."""
        return _known(self._attributes(tokens, starts, self._form)[0], self._indexes[0])

    def feature_names(self, indices: Any) -> list[str]:
        """The names of tokens' features. The dense ones are numbered after the sparse ones."""
        indices = _within(indices, self.n_sparse + self.n_dense)
        columns = self._tables.names() if self._tables else None
        if self._window:
            columns = window_names(columns or dense_names((("", self.width),)), self._window)
        sparse = iter(self._indexes[0].names(indices[indices < self.n_sparse], columns) if self._indexes else ())
        dense, first = columns or dense_names(self._form.vectors), self.n_sparse
        return [next(sparse) if index < first else dense[index - first] for index in indices.tolist()]

    def edge_names(self, indices: Any) -> list[str]:
        indices = _within(indices, self.n_edge)
        return self._indexes[1].names(indices) if len(indices) else []

    def select(self, kept: Any, kept_edges: Any = None) -> None:
        """Keep only these distinct sparse features, numbered in this order; and likewise for edges, if given."""
        chosen = zip(self._indexes, (kept, kept_edges), strict=False)
        self._indexes = [index if keep is None else index.select(_within(keep, len(index))) for index, keep in chosen]

    def to_state(self) -> dict[str, Any]:
        return {
            "kind": self._form.kind,
            "width": self._form.width,
            "vectors": [list(vector) for vector in self._form.vectors],
            "indexes": [index.to_state() for index in self._indexes],
            "names": list(self._names),
            "table": self._tables and self._tables.to_state(),
        }

    def restore(self, state: Any) -> None:
        require(isinstance(state, dict) and str(state.get("kind")) in _KINDS, "the kind of tokens is unknown")
        kind, width, vectors, indexes = (state.get(key) for key in ("kind", "width", "vectors", "indexes"))
        require(type(width) is int and width >= 0, "the tokens' width is not a count")
        require(isinstance(vectors, list) and all(map(_is_vector, vectors)), "the tokens' vectors are misdescribed")
        counts = {"dense": (0,), "columns": (1, 2), "table": (int(width > 0),)}.get(kind, (1,))
        require(isinstance(indexes, list) and len(indexes) in counts, "the features do not fit the kind of tokens")
        self._form = _Form(kind, width, tuple((name, size) for name, size in vectors))
        names = state.get("names", [])
        require(type(names) is list and all(type(name) is str for name in names), "the columns' names are not text")
        self.name_columns(names)
        self._indexes = [restore_index(index) for index in indexes]
        self._tables = None
        if kind == "table":
            from .token_tables import TokenTables

            self._tables = TokenTables.from_state(state.get("table"))
            rows = self._tables.rows(Sequences([]))
            widths = (0, rows.shape[1]) if isinstance(rows, np.ndarray) else (rows.shape[1], 0)
            require((width, self.n_dense // self._span) == widths, "the table's features do not fit the tokens' width")
        if kind in ("sparse", "table") and self._indexes:
            size = getattr(self._indexes[0], "size", None)
            require(size == self._span * width, "the features do not fit the tokens' width")
        require(not (self._window and kind in _BATCH), "its window is for rows of numbers")
        if kind == "columns":
            require(self._columns._columns_read(width) == width, "the features do not fit the tokens' width")

    @cached_property
    def _per_token(self) -> bool:
        return _takes_position(self._features)

    @cached_property
    def _columns(self) -> ColumnFeatures:
        return self._features if isinstance(self._features, ColumnFeatures) else TextFeatures()

    def _new_tables(self) -> "TokenTables":
        from .token_tables import TokenTables

        return TokenTables(self._features if _is_table(self._features) else None)

    def _read_training(self, X: Any) -> tuple[Sequences, tuple[str, ...]]:
        """The sequences and, if features are made from the columns of data frames, the names in the first."""
        first = next(iter(X), None) if isinstance(X, Sequence) and isinstance(self._features, ColumnFeatures) else None
        table = Table.from_any(first) if frames.is_frame(first) else None
        names = tuple(table.names) if table is not None and table.named else ()
        return self._read(X, names), names

    def _read(self, X: Any, names: tuple[str, ...]) -> Sequences:
        if names and isinstance(X, Iterable) and not isinstance(X, str | Mapping) and not frames.is_frame(X):
            X = [_by_name(number, sequence, names) for number, sequence in enumerate(X)]
        sequences = Sequences(X)
        if not callable(self._features):
            return sequences
        items = [apply_function(self._features, self._per_token, *numbered) for numbered in enumerate(sequences.items)]
        made = Sequences(items)
        if made.vectors and sequences.vectors:
            raise InputError("both X and the feature function give vectors; join them in one of the two")
        made.vectors = made.vectors or sequences.vectors
        return made

    def _form_of(self, sequences: Sequences) -> _Form | None:
        """Judge by the first token. Those that differ are refused when they are read."""
        if sequences.first is None:
            return None
        item, given = sequences.items[sequences.first], sequences.given[sequences.first]
        if _is_table(self._features):
            return _Form("table")
        if hasattr(given, "columns") and not isinstance(self._features, ColumnFeatures):
            return _Form("table")
        widths = [vectors.shape[1] for vectors in sequences.vectors if vectors is not None and vectors.shape[0]]
        beside: Layout = (("", widths[0]),) if widths else ()
        if is_sparse(item) or _is_numeric(item[0]):
            if isinstance(self._features, ColumnFeatures) or beside:
                wanted = "tokens beside vectors" if beside else "the tokens of these features"
                raise ExampleError(sequences.first, f"holds rows of numbers, but {wanted} must be words or the like")
            if not is_sparse(item):
                return _Form("dense", vectors=(("", len(item[0])),))
            return _Form(
                "sparse", max(item.shape[1], *(x.n_features for x in sequences.items if type(x) is SparseRows), 0)
            )
        if isinstance(self._features, ColumnFeatures) or isinstance(item[0], str):
            return _Form("columns", self._columns._columns_read(count_columns(item[0])), beside)
        return _Form("named", vectors=beside + vector_layout(item[0]))

    def _settle(self, form: _Form | None, tallies: Sequence[Tally]) -> list[np.ndarray]:
        """Fix the features. Returns the final numbers for each tally's provisional ones."""
        if form is None:
            raise InputError("there are no tokens to train on")
        if form.kind not in _BATCH and (self._min_count > 1 or self._n_hash):
            raise InputError(f"min_count and n_hash apply to named features, but the tokens are {_KINDS[form.kind]}")
        if form.kind in _BATCH and self._window:
            advice = "For words, give features=TextFeatures(window=...)"
            raise InputError(f"window applies to rows of numbers, but the tokens are {_KINDS[form.kind]}. {advice}")
        if form.kind not in _BATCH:
            FEATURE_INDEX.check(self._span * form.width - 1, "the sparse rows")
        frozen = [tally.freeze(int(self._min_count)) for tally in tallies]
        self._form = form
        self._tables = self._tables if form.kind == "table" else None
        self._indexes = [index for index, _ in frozen] or ([Positions(self._span * form.width)] if form.width else [])
        if self.n_sparse + self.n_dense + self.n_edge == 0:
            often = f" that occurs at least min_count={self._min_count} times" if self._min_count > 1 else ""
            raise InputError(f"the tokens have no feature{often}")
        return [numbers for _, numbers in frozen]

    def _batches(self, sequences: Sequences, form: _Form) -> Iterator[list[Attributes]]:
        """The named features of tokens, and of edges if there are any, a batch at a time."""
        if form.kind not in _BATCH:
            return
        for number, item in enumerate(sequences.items):
            if not isinstance(item, list) and item.shape[0]:
                raise ExampleError(number, f"holds rows of numbers, but the tokens must be {_KINDS[form.kind]}")
        for first, last in cut_batches(sequences.starts, _BATCH[form.kind]):
            starts = sequences.starts[first : last + 1]
            try:
                found = self._attributes(sequences.tokens(first, last), starts - starts[0] if first else starts, form)
            except TokenError as error:
                raise sequences.located(error, first) from None
            yield found

    def _attributes(self, tokens: list[Any], starts: np.ndarray, form: _Form) -> list[Attributes]:
        if form.kind == "named":
            return [read_attributes(tokens, [name for name, _ in form.vectors if name] if form.vectors else ())]
        own, edges = self._columns._extract(tokens, starts, form.width)
        return [own] if edges is None else [own, edges]

    def _count(self, sequences: Sequences, form: _Form, keep: bool) -> tuple[list[Tally], list[list[SparseRows]]]:
        """The tallies and, with `keep`, each one's batches of rows under provisional numbers."""
        tallies: list[Tally] = []
        batches: list[list[SparseRows]] = []
        for batch in self._batches(sequences, form):
            if not tallies:
                tallies, batches = [Tally(self._n_hash) for _ in batch], [[] for _ in batch]
            for attributes, tally, parts in zip(batch, tallies, batches, strict=True):
                numbers = tally.add(attributes)
                if keep:
                    parts.append(SparseRows(attributes.indptr, numbers, attributes.values, 0))
        return tallies, batches

    def _encode(self, sequences: Sequences) -> EncodedSequences:
        batches: list[list[SparseRows]] = [[] for _ in self._indexes]
        rows = self._tables.rows(sequences) if self._tables else None
        if isinstance(rows, np.ndarray):
            return EncodedSequences(sequences.starts, None, dense_windows(rows, sequences.starts, self._window), None)
        if self.kind in ("sparse", "table") and isinstance(index := self._indexes[0], Positions):
            rows = sparse_rows(sequences, self._form.width) if rows is None else rows
            rows = sparse_windows(rows, sequences.starts, self._window, self._form.width)
            batches[0].append(known_rows(rows.indptr, index.number(rows.indices), rows.values, len(index)))
        for batch in self._batches(sequences, self._form):
            require(len(batch) == len(self._indexes), "the template does not fit the model's features")
            for attributes, known, parts in zip(batch, self._indexes, batches, strict=True):
                parts.append(_known(attributes, known))
        return self._assemble(sequences, batches)

    def _assemble(self, sequences: Sequences, batches: list[list[SparseRows]]) -> EncodedSequences:
        sparse = stack_rows(batches[0], n_sparse) if (n_sparse := self.n_sparse) else None
        edges = stack_rows(batches[1], self.n_edge) if self.n_edge else None
        dense = self._dense(sequences, self._form)
        dense = None if dense is None else dense_windows(dense, sequences.starts, self._window)
        return EncodedSequences(sequences.starts, sparse, dense, edges)

    @staticmethod
    def _dense(sequences: Sequences, form: _Form) -> np.ndarray | None:
        if not form.vectors and not sequences.vectors:
            return None
        beside = form.kind != "dense" and any(not name for name, _ in form.vectors)
        if sequences.first is not None and beside != bool(sequences.vectors):
            cause = "has no vectors, but the model needs (tokens, vectors)" if beside else "has vectors"
            raise ExampleError(sequences.first, f"{cause}; it was trained on {form}")
        if not any(width for _, width in form.vectors):
            return None
        return dense_rows(sequences, form.vectors, sequences.vectors if beside else sequences.items)


def _known(attributes: Attributes, index: Index) -> SparseRows:
    numbers = entries(attributes, index.find(attributes.names))
    return known_rows(attributes.indptr, numbers, attributes.values, len(index))


def _is_table(features: object) -> TypeGuard["TableFeatures"]:
    if features is None or isinstance(features, ColumnFeatures | FunctionType):
        return False
    from structmargin.tables.features import TableFeatures

    return isinstance(features, TableFeatures)


def _by_name(number: int, sequence: object, names: tuple[str, ...]) -> object:
    """The named columns of a data frame or a list of records. Any other sequence stays as it is."""
    is_records = isinstance(sequence, list) and len(sequence) > 0 and isinstance(sequence[0], Mapping)
    if not (is_records or frames.is_frame(sequence)):
        return sequence
    from .token_tables import token_columns

    try:
        return token_columns(sequence, names)
    except InputError as error:
        raise ExampleError(number, str(error)) from None


def _is_numeric(token: Any) -> bool:
    if isinstance(token, np.ndarray):
        return token.ndim == 1 and token.dtype.kind in "biuf"
    return isinstance(token, list | tuple) and len(token) > 0 and isinstance(token[0], Real | np.bool_)


def _is_vector(item: Any) -> bool:
    return isinstance(item, list) and [type(part) for part in item] == [str, int] and item[1] >= 0


def _takes_position(function: Any) -> bool:
    """Whether a feature function is called as `f(tokens, i)` rather than `f(tokens)`."""
    try:
        inspect.signature(function).bind(None)
    except TypeError:
        return True
    except ValueError:  # a built-in with no signature
        pass
    return False


def _within(indices: Any, stop: int) -> np.ndarray:
    indices = np.asarray(indices, np.int64).ravel()
    if len(indices) and not 0 <= indices.min() <= indices.max() < stop:
        raise IndexError(f"a feature index is outside 0 to {stop - 1}")
    return indices
