"""Writers of the formats of tables, for round trips."""

import json
import re
from itertools import pairwise

from structmargin.io.output import csv_line
from structmargin.tables.table import as_strings, is_number, number_text


def write_rows(rows, delimiter=",", guard=True):
    return "".join(csv_line(row, delimiter, guard) for row in rows)


def write_json_lines(values):
    return "".join(json.dumps(value, allow_nan=False) + "\n" for value in values)


def write_arff(table, relation="data"):
    """Columns of floats become numeric attributes, declared categories nominal ones, and the rest strings."""
    lines, columns = [f"@relation {_literal(relation)}"], []
    for name, column in zip(table.names, table.columns, strict=True):
        cells, kind = as_strings(column).tolist(), "string" if column.dtype == object else "numeric"
        if table.kinds.get(name) == "category":
            kind = "{" + ",".join(_literal(value) for value in sorted(set(cells) - {""})) + "}"
        lines.append(f"@attribute {_literal(name)} {kind}")
        columns.append([_literal(cell) if cell else "?" for cell in cells])
    return "\n".join([*lines, "@data", *map(",".join, zip(*columns, strict=True)), ""])


def _literal(text):
    if is_number(text):
        return text
    text = re.sub(r"['\\]", r"\\\g<0>", text)
    return "'" + text.replace("\n", "\\n").replace("\t", "\\t").replace("\r", "\\r") + "'"


def write_svmlight(rows, labels, offsets=None, zero_based=False):
    """Rows as text, with a `qid` for each sequence if `offsets` are given."""
    matrix = rows.to_scipy().copy()
    matrix.sum_duplicates()
    heads = list(map(str, labels))
    for qid, (start, end) in enumerate(pairwise(() if offsets is None else offsets), 1):
        heads[start:end] = [f"{label} qid:{qid}" for label in heads[start:end]]
    cells = zip((matrix.indices + (not zero_based)).tolist(), matrix.data.tolist(), strict=True)
    pairs = [f" {index}:{number_text(value)}" for index, value in cells]
    spans = zip(heads, pairwise(matrix.indptr.tolist()), strict=True)
    return "".join(f"{head}{''.join(pairs[start:end])}\n" for head, (start, end) in spans)
