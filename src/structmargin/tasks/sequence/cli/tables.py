"""Sequences in a table: a row for each token, and a key that names each row's sequence."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain, islice, pairwise

import numpy as np

from structmargin.cli.plugin import Examples
from structmargin.errors import InputError
from structmargin.io.output import listed, quoted
from structmargin.io.sentences import Sentences, split_at
from structmargin.tables.columns import find_columns, name_key, resolve_columns
from structmargin.tables.dates import DATES
from structmargin.tables.formats.grid import Grid
from structmargin.tables.formats.layout import Layout
from structmargin.tables.formats.records import Records, read_records
from structmargin.tables.identifiers import is_identifier_name
from structmargin.tables.numbers import NUMBERS
from structmargin.tables.schema import Schema
from structmargin.tables.table import Table, objects

from ..features.token_tables import KEY_NAMES
from ..formats.conll import LABEL_NAMES, WORD_NAMES
from ..formats.parallel import parallel_columns
from ..formats.token_columns import counts_tokens, default_label, other_tag_columns, refuse_remarks, tag_columns
from ..formats.token_rows import Groups, TokenRows, whole_sequences, with_keys
from .schema import Request

_SAMPLE, _FEWEST_JUDGED = 200, 20  # rows


def read_table(request: Request) -> Iterator[Examples]:
    """Labelled tables are read whole. For `predict`, rows are held until their sequences have ended."""
    interleaved = request.reading.get("interleaved")

    def pieces() -> Iterator[TokenRows]:
        return with_keys((_token_rows(request, each) for each in _records(request)), interleaved is not False)

    if request.labelled:
        chunks = iter([TokenRows.concat(list(pieces()))])
    else:
        start = list(islice(rest := pieces(), 2))
        # Only a first reading of a long file shows where its sequences end.
        ahead = pieces() if interleaved is not False and len(start) > 1 else None
        chunks = whole_sequences(chain(start, rest), ahead) if len(start) > 1 else iter(start)
    for rows in chunks:
        if interleaved is None and (row := rows.restart()) is not None:
            cause = "the sequences' numbers start again. Give --no-interleaved if a new sequence starts here"
            raise InputError(f"{rows.place(row)}: {cause}, or --interleaved if an earlier one goes on")
        groups = rows.groups()
        if request.decides:
            _choose_inputs(request, rows, groups)
        yield _examples(request, rows, groups)


def _records(request: Request) -> Iterator[Records]:
    reading, task, schema = request.reading, request.task, request.schema
    wanted, fitted = None, None
    if request.purpose != "train":
        table = task.encoder.table if task else None
        fitted = table.schema_ if table else Schema({}) if schema.words or task else None
    if fitted is not None:
        fitted.columns |= schema.unused | dict.fromkeys(schema.keys if reading.get("sequence") else (), "ignore")
    if task and "layout" not in reading:
        wanted = _input_names(request) + [name for name in [reading.get("sequence")] if name and "," not in name]
    classes = [request.label_texts] if wanted and request.labelled else None
    pick_label = partial(_pick_label, request)
    return read_records(
        request.source, reading, request.purpose, wanted, classes, fitted, pick_label, blank_labels=True
    )


def _input_names(request: Request) -> list[str]:
    """The columns that a model needs, if it was not trained on a table in a file."""
    known, encoder = request.schema.columns, request.task and request.task.encoder
    names = [known.names[at] for at in known.inputs] if known and known.names else []
    if not (names := names or (encoder.input_names if encoder else [])):
        request.require_inputs(1)
    return names or ["word"]


def _pick_label(request: Request, grid: Grid, usable: list[int]) -> int | None:
    """As in CoNLL columns, where the table has words or chunk tags; else the last column that is not the key."""
    names, keys = grid.column_names, _find_keys(request, grid, grid.column_names)
    words = [at for at, name in enumerate(names) if name_key(name) in WORD_NAMES][:1]
    if not (spare := [at for at in usable if at not in keys + words]):
        return None
    sentences = Sentences(list(map(list, grid.columns)), np.array([0, len(grid)]), grid.place, names=names)
    tags = [at for at in tag_columns(sentences) if at in spare]
    label = default_label(sentences, spare, tags) if words or tags else spare[-1]
    if _are_measurements(grid.columns[label][:_SAMPLE]):
        cause = (
            f"the column {quoted(names[label])} holds dates, fractions or hardly any repeats, so it is hardly the label"
        )
        raise request.source.error(None, f"{cause}. Name the label's column, be it this one, with --label")
    rivals = [at for at in spare if at != label and not _are_measurements(grid.columns[at][:_SAMPLE])]
    refuse_remarks(sentences, label, rivals)
    return label


def _are_measurements(cells: Sequence[str]) -> bool:
    if len(cells) >= _FEWEST_JUDGED and len(set(cells)) > 0.8 * len(cells):
        return True
    numbers, dates = NUMBERS.read(cells, ""), DATES.read(cells, "")
    if not len(numbers.others):
        return bool((numbers.values[np.isfinite(numbers.values)] % 1).any())
    return not len(dates.others)


def _find_keys(request: Request, grid: Grid, names: Sequence[str]) -> list[int]:
    """The columns that together name a row's sequence: those given, those of training, or one with a usual name."""
    if request.decides and not (request.schema.keys or request.reading.get("format")):
        _refuse_whole_sentences(grid, names)
    if given := request.reading.get("sequence"):
        return resolve_columns(given, names, f"{grid.source.name}: --sequence")
    usual = [at for at, name in enumerate(names) if name_key(name) in KEY_NAMES][:1]
    found = find_columns(request.schema.keys, names) if request.schema.keys else usual
    if not found or (None in found and not grid.is_ragged):
        others = [name for name in names if name_key(name) not in (*WORD_NAMES, *LABEL_NAMES)]
        advice = f"give --sequence one of {listed(others)}" if others else "add one, and name it with --sequence"
        hint = "If blank lines part the sequences, save the file with tabs between its cells"
        raise request.source.error(None, f"no column is known to name each row's sequence; {advice}. {hint}")
    return [at for at in found if at is not None]


def _refuse_whole_sentences(grid: Grid, names: Sequence[str]) -> None:
    rows = [[cell.split() for cell in row] for row in islice(zip(*grid.columns, strict=True), _SAMPLE)]
    if found := parallel_columns(rows):
        cause = (
            f"each row holds a whole sentence in {quoted(names[found[0]])}, and its tags in {quoted(names[found[1]])}"
        )
        advice = (
            "Save the two with a tab between them, or as lists in JSON Lines. If a row is a token, give --format table"
        )
        raise InputError(f"{grid.place(0)}: {cause}. {advice}")


def _token_rows(request: Request, records: Records) -> TokenRows:
    if records.cells is None or not isinstance(records.X, Table):
        raise request.source.error(None, "this is not a table; see --format")
    if len(records.label_names) > 1:
        raise request.source.error(None, "a token has one label, so --label takes one column")
    (grid, features), names = records.cells, list(records.names)
    keys = _find_keys(request, grid, names)
    if request.decides:
        if any(names[at] in records.label_names for at in keys):
            raise request.source.error(None, "one column cannot be both the --sequence and the --label")
        request.schema.keys = [names[at] for at in keys]
    if request.purpose == "predict":
        request.reading.setdefault("output_columns", names)
        request.reading.setdefault("output_keys", [*(names[at] for at in keys), *records.identifiers])
    blank = [""] * len(grid)
    cells = {name: blank if at is None else grid.columns[at] for name, at in features.items()}
    if request.decides:  # columns of numbers are neither tags nor, unless they count tokens, part of a table of words
        has_words = any(name_key(name) in WORD_NAMES for name in cells)
        floats = {
            name for name, column in zip(records.X.names, records.X.columns, strict=True) if column.dtype != object
        }
        cells = {name: column for name, column in cells.items() if has_words or name not in floats}
    needs_text = request.decides or _has_words(request)
    return TokenRows(
        features=records.X,
        texts=_table(cells if needs_text else {}),
        typed=_table(dict(zip(names, grid.columns, strict=True)) if request.purpose == "predict" else {}),
        keys=_table({str(n): grid.columns[at] for n, at in enumerate(keys)} or {"0": blank}),
        labels=objects(blank) if records.labels is None else records.labels[:, 0],
        weights=np.ones(len(grid)) if records.weights is None else records.weights,
        place=grid.place,
    )


def _has_words(request: Request) -> bool:
    """Whether tokens get the features of text, for which `007` and `1,5` are words like any other."""
    return bool(request.schema.words) or (request.task is not None and request.task.encoder.kind == "columns")


def _table(columns: dict[str, Sequence[str]]) -> Table:
    return Table(list(columns), list(map(objects, columns.values())))


def _choose_inputs(request: Request, rows: TokenRows, groups: Groups) -> None:
    """Leave out what would give the label away, and see whether the tokens are words."""
    schema, layout = request.schema, Layout.from_state(request.reading["layout"])
    cells = dict(zip(rows.texts.names, rows.texts.columns, strict=True)) | {layout.labels[0]: rows.labels}
    names = [name for name in layout.columns if name in cells]
    columns = [cells[name][groups.order].tolist() for name in names]
    sentences = Sentences(columns, groups.offsets, groups.place, names=names)
    free = {at: name for at, name in enumerate(names) if name not in (*layout.kinds, *layout.labels, *schema.keys)}
    words = next((name for name in free.values() if name_key(name) in WORD_NAMES), "")
    tags = other_tag_columns(sentences, tag_columns(sentences), names.index(layout.labels[0]))
    schema.unused = {free[at]: "ignore" for at in tags if at in free}
    numbers = [name for at, name in free.items() if is_identifier_name(name) or counts_tokens(sentences, at)]
    inputs = _inputs(request, rows.features)
    others = {name: cells for name, cells in inputs.items() if name == words or name not in numbers}
    is_measured = any(cells.dtype != object for cells in others.values()) or {*layout.kinds.values()} - {"category"}
    if words and not is_measured:
        schema.unused |= {name: "identifier" for name in inputs if name not in others}
        schema.words, schema.n_inputs = words, len(others)
    if not inputs:
        raise request.source.error(None, "no column is left for features beside the label and the sequence's key")


def _inputs(request: Request, table: Table) -> dict[str, np.ndarray]:
    """The columns that give features, the words' first."""
    schema = request.schema
    if "layout" in request.reading:
        names = [name for name in table.names if name not in (*schema.keys, *schema.unused)]
    else:
        names = _input_names(request)
    columns = dict(zip(table.names, table.columns, strict=True))
    return {name: columns[name] for name in sorted(names, key=lambda name: name != schema.words)}


def _examples(request: Request, rows: TokenRows, groups: Groups) -> Examples:
    order, offsets = groups.order, groups.offsets
    if _has_words(request):
        cells = [[cell.strip() for cell in column[order]] for column in _inputs(request, rows.texts).values()]
        X: list[object] = list(split_at(offsets, cells[0] if len(cells) == 1 else list(zip(*cells, strict=True))))
    else:
        inputs, table = _inputs(request, rows.features), rows.features
        table = Table(list(inputs), list(inputs.values()), table.kinds, table.named, table.marks, table.date_order)
        table = table[order] if (order != np.arange(len(order))).any() else table
        X = [table[start:end] for start, end in pairwise(offsets.tolist())]
    weights = _weights(request, rows, groups) if request.purpose == "train" and "weight" in request.reading else None
    output = (rows.typed, groups, request.reading.get("output_columns"), request.reading.get("output_keys"))
    return Examples(X, split_at(offsets, rows.labels[order].tolist()), groups.place, weights, source=("table", output))


def _weights(request: Request, rows: TokenRows, groups: Groups) -> np.ndarray:
    """Each sequence's weight, which all its rows must give."""
    weights = rows.weights[groups.order]
    firsts = weights[groups.offsets[:-1]]
    for token in np.flatnonzero(weights != np.repeat(firsts, np.diff(groups.offsets)))[:1]:
        cause = f"--weight weighs whole sequences, but {quoted(request.reading['weight'])} changes within this one"
        raise InputError(f"{rows.place(int(groups.order[token]))}: {cause}")
    return firsts
