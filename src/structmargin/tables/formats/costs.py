"""Cost files: a true label, a predicted label and a cost on each line, or a matrix with labels on both sides."""

import math

from structmargin.io.output import listed, quoted
from structmargin.io.source import Input, Source, source

from ..columns import name_key
from ..notation import only
from ..numbers import NUMBERS, first_ambiguous, looks_numeric, read_numbers
from .delimited import Row, choose_delimiter, read_rows

_COLUMNS = (
    ("true", "truth", "actual", "gold", "truelabel"),
    ("predicted", "prediction", "pred", "predictedlabel"),
    ("cost", "costs", "loss"),
)


def read_costs(path: Input, encoding: str | None = None) -> dict[tuple[str, str], float]:
    """`{(true, predicted): cost}`. In a matrix, the first column holds the true labels."""
    file = source(path, encoding)
    triples = _triples(file, [(line, [cell.strip() for cell in cells]) for line, cells in read_rows(file)])
    if not triples:
        raise file.error(None, "there are no costs")
    has_semicolons = not file.is_workbook and choose_delimiter(file) == ";"
    cells = [cells[2] for _, cells in triples]
    mark = only(read_numbers(cells, "").shown) or ("," if has_semicolons else "")
    if not mark and (row := first_ambiguous(cells)) is not None and "," in cells[row]:
        cause = f"{quoted(cells[row])} {NUMBERS.ambiguity}. Write it without a separator, or with a final 0"
        raise file.error(triples[row][0], cause)
    numbers = read_numbers(cells, mark).values
    costs: dict[tuple[str, str], float] = {}
    for (line, (true, predicted, text)), cost in zip(triples, numbers.tolist(), strict=True):
        if not 0 <= cost < math.inf:
            raise file.error(line, f"the cost {quoted(text)} is not a finite number of at least 0")
        if true == predicted and cost:
            raise file.error(line, f"the cost of rightly predicting {quoted(predicted)} must be 0")
        if costs.setdefault((true, predicted), cost) != cost:
            raise file.error(line, f"{quoted(true)} predicted as {quoted(predicted)} already has another cost")
    return costs


def _triples(file: Source, rows: list[Row]) -> list[Row]:
    """The true label, the predicted label and the cost of each entry, as text."""
    for at, (_, header) in enumerate(rows[:2]):  # a row of headings may stand above the header
        named = [column for names in _COLUMNS for column, cell in enumerate(header) if name_key(cell) in names]
        if len(named) == 3 and name_key(header[named[2]]) in _COLUMNS[2]:
            return _labelled(file, [(line, [cells[column] for column in named]) for line, cells in rows[at + 1 :]])
    (first, header), body = rows[0], rows[1:]
    labels = [cells[0] for _, cells in body]
    if len(header) > 2 and sorted(header[1:]) == sorted(labels):
        return [(line, [cells[0], *pair]) for line, cells in body for pair in zip(header[1:], cells[1:], strict=True)]
    if len(header) == 3 and (looks_numeric(header[2]) or name_key(header[2]) in _COLUMNS[2] or not body) and header[0]:
        return _labelled(file, body if name_key(header[2]) in _COLUMNS[2] else rows)
    cause = f"the columns are headed {listed(header[1:])}, and the rows {listed(labels)}"
    wanted = "a true label, a predicted label and a cost, or a matrix with the same labels on both sides"
    raise file.error(first, f"expected {wanted}, but {cause}")


def _labelled(file: Source, triples: list[Row]) -> list[Row]:
    for line, (true, predicted, _) in triples:
        if not (true and predicted):
            raise file.error(line, "a label is missing. Remove the row if it holds totals or units")
    return triples
