"""Parquet and Arrow (IPC, Feather) files, through pyarrow. Rows count from 1, and stand for lines in messages."""

import json
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import count
from typing import TYPE_CHECKING

import numpy as np

from structmargin import limits
from structmargin.errors import InputError
from structmargin.io.output import listed, quoted
from structmargin.io.places import LinePlaces
from structmargin.io.source import Source

from .grid import Grid
from .json_table import NativeNumber, record_grids
from .numerals import Numerals

if TYPE_CHECKING:
    import pyarrow as pa

_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1\x15", b"ARROW1\0\0", b"\xff\xff\xff\xff"
_BATCH_CELLS = 1 << 18
_MOST_ROWS = 4096  # in a batch, since a cell may be a long text or a list


def is_arrow(source: Source) -> bool:
    """Whether the file is Parquet or Arrow, by its first bytes."""
    return source.start.startswith((_PARQUET, _ARROW_FILE, _ARROW_STREAM))


def arrow_records(source: Source) -> Iterator[tuple[int, dict[str, object]]]:
    """Each row's number and its values by column, in the form that `json_lines` gives. Labels stay numbers."""
    with _opened(source) as (_, batches):
        yield from enumerate((record for batch in batches for record in batch.to_pylist()), 1)


def label_names(source: Source) -> dict[str, list[str]]:
    """The names that Hugging Face's metadata gives to the numbers in each column of labels, or of lists of labels."""
    with _opened(source) as (schema, _):
        return _label_names(schema)


def arrow_grids(source: Source, known: Collection[str] = ()) -> Iterator[Grid]:
    """The file as a table. Structures and lists are spread over columns as in JSON, and labels get their names.

    `known` are the columns that training settled.
    """
    with _opened(source) as (schema, batches):
        import pyarrow as pa

        names, classes = _column_names(source, schema), _label_names(schema)
        chunks = ([_cells(batch[name], classes.get(name)) for name in names] for batch in batches)
        types = {name: schema.field(name).type for name in names}
        native = frozenset(
            name for name in names if pa.types.is_floating(types[name]) or pa.types.is_decimal(types[name])
        )
        if any(map(pa.types.is_nested, types.values())):
            records = (dict(zip(names, row, strict=True)) for columns in chunks for row in zip(*columns, strict=True))
            marked = (record | {name: NativeNumber(record[name]) for name in native} for record in records)
            yield from record_grids(source, enumerate(marked, 1), lambda: arrow_records(source), (), known, "row")
            return
        kinds = {at: "category" for at, name in enumerate(names) if pa.types.is_dictionary(types[name])}
        rows = count(1)
        for columns in chunks:
            place = LinePlaces(source.name, np.fromiter(rows, np.int64, len(columns[0])), unit="row")
            yield Grid(source, names, columns, place, Numerals(native=native), kinds)


@contextmanager
def _opened(source: Source) -> Iterator[tuple["pa.Schema", Iterator["pa.RecordBatch"]]]:
    try:
        import pyarrow as pa
        import pyarrow.parquet
    except ImportError:
        cause = "reading Parquet or Arrow needs pyarrow: install the extra `structmargin[parquet]`"
        raise source.error(None, cause) from None
    with source.open() as stream, tempfile.SpooledTemporaryFile(1 << 24) as file:
        for block in iter(lambda: stream.read(1 << 20), b""):  # pyarrow starts reading at the end
            file.write(block)
        file.seek(0)
        start = file.read(8)
        file.seek(0)
        try:
            if start.startswith(_ARROW_FILE):
                reader = pa.ipc.open_file(file)
                batches = map(reader.get_batch, range(reader.num_record_batches))
                yield reader.schema, _bounded(source, batches)
            elif start.startswith(_ARROW_STREAM):
                reader = pa.ipc.open_stream(file)
                yield reader.schema, _bounded(source, reader)
            else:
                reader = pyarrow.parquet.ParquetFile(file, pre_buffer=False)
                limits.TABLE_CELLS.check(reader.metadata.num_rows * reader.metadata.num_columns, source.name)
                yield reader.schema_arrow, _bounded(source, reader.iter_batches(_MOST_ROWS, use_threads=False))
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
            raise source.error(None, f"cannot be read as Parquet or Arrow ({quoted(error, 150)})") from None


def _bounded(source: Source, batches: Iterator["pa.RecordBatch"]) -> Iterator["pa.RecordBatch"]:
    """The batches cut to a bounded size, as long as they keep within the limits."""
    n_bytes = n_cells = 0
    for batch in batches:
        batch.validate(full=True)
        n_bytes, n_cells = n_bytes + batch.nbytes, n_cells + batch.num_rows * batch.num_columns
        limits.UNPACKED_BYTES.check(n_bytes, source.name)
        limits.TABLE_CELLS.check(n_cells, source.name)
        step = min(_MOST_ROWS, 32 + _BATCH_CELLS // max(batch.num_columns, 1))
        yield from (batch.slice(start, step) for start in range(0, batch.num_rows, step))


def _column_names(source: Source, schema: "pa.Schema") -> list[str]:
    """The columns to read. pandas stores its index last, where it would pass for the label."""
    if len(set(schema.names)) < len(schema.names):
        raise source.error(None, f"two columns have the same name, among {listed(schema.names)}")
    binary = [field.name for field in schema if "binary" in str(field.type)]
    if binary:
        source.warn(None, f"left out, because they hold bytes and not numbers or text: {listed(binary)}")
    index = _entry(schema.pandas_metadata, "index_columns")
    names = [name for name in schema.names if name not in binary and not name.startswith("__index_level_")]
    if not names:
        raise source.error(None, "the file has no columns to read")
    return sorted(names, key=lambda name: not (isinstance(index, list) and name in index))


def _label_names(schema: "pa.Schema") -> dict[str, list[str]]:
    features = _entry(_entry(json.loads((schema.metadata or {}).get(b"huggingface", "{}")), "info"), "features")
    found = {}
    for column in schema.names:
        feature = _entry(features, column)
        item = feature[0] if isinstance(feature, list) and feature else _entry(feature, "feature") or feature
        if _entry(item, "_type") == "ClassLabel" and isinstance(names := _entry(item, "names"), list):
            found[column] = list(map(str, names))
    return found


def _entry(mapping: object, key: str) -> object:
    return mapping.get(key) if isinstance(mapping, dict) else None


def _cells(column: "pa.Array", classes: list[str] | None) -> list[str]:
    """A column as text, with "" for a missing value. A nested column gives Python's lists and dicts instead."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type):
        values = column.dictionary.cast(pa.large_string())  # pyarrow cannot index the string views of Polars
        column = values.take(column.indices)
    if pa.types.is_nested(column.type):
        return column.to_pylist()
    if pa.types.is_timestamp(column.type):
        times = column.cast(pa.timestamp("us", column.type.tz), safe=False).to_pylist()
        return ["" if time is None else str(time).removesuffix(" 00:00:00") for time in times]
    if pa.types.is_floating(column.type):
        column = pc.if_else(pc.is_nan(column), None, column)
    cells = column.cast(pa.large_string()).fill_null("").to_pylist()
    if classes is None:
        return cells
    names = {"-1": ""} | {str(number): name for number, name in enumerate(classes)}  # -1 marks a withheld label
    return [names.get(cell, cell) for cell in cells]
