"""Which of the tagger's formats a file is in."""

from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

from structmargin.io.jsonl import json_lines
from structmargin.io.source import Source
from structmargin.tables.columns import name_key
from structmargin.tables.formats.arrow import arrow_records, is_arrow
from structmargin.tables.formats.detection import detect_format, has_slashed_tags
from structmargin.tables.formats.layout import KIND_OPTIONS

from ..features.token_tables import KEY_NAMES
from ..formats.annotations import SPAN_KEYS
from ..formats.conll import WORD_NAMES, first_rows, header_of
from ..formats.conllu import declared_columns
from ..formats.parallel import parallel_cells
from ..formats.token_columns import are_labels
from ..formats.token_lists import holds_token_lists
from .schema import FORMATS, Request

_KINDS = {"svmlight": ("sparse", "dense"), "crfsuite": ("named",), "table": ("table",)}  # all others hold columns
_USUAL_FORMAT = {"columns": "conll"} | {kind: name for name, kinds in _KINDS.items() for kind in kinds}
_OPTION_FORMATS = {
    "label": ("conll", "conllu", "table", "jsonl", "parquet"),
    "columns": ("conll", "conllu"),
    "unmarked": ("jsonl", "parquet"),
    "offsets": ("jsonl", "parquet", "text"),
    **dict.fromkeys(("sequence", "ignore", "weight", "identifier", *KIND_OPTIONS), ("table",)),
}
_PLACEHOLDERS = {"_", "-", "?"}  # in the label's column of a file that is yet to be tagged


def records_of(source: Source) -> Iterator[tuple[int, object]]:
    return arrow_records(source) if is_arrow(source) else json_lines(source)


def choose_format(request: Request) -> str:
    """The format given or detected, once it is known to suit the model and the options."""
    source, schema, task = request.source, request.schema, request.task
    trained = schema.format or (_USUAL_FORMAT[task.encoder.kind] if task else "")
    given = request.reading.get("format")
    form = detect_format(source, list(FORMATS), given)
    if given is None:
        form = _refine(request, form, trained)
    if form in ("jsonl", "parquet") and _holds_rows(request, trained):
        form = "table"
    if form == "text" and request.labelled:
        raise source.error(None, "plain text has no labels, so it serves only for predict")
    kinds = (task.encoder.kind,) if task else _KINDS.get(trained or form, ("columns",))
    offered = {*_KINDS.get(form, ("columns",))}
    if form == "table" and (schema.words or "columns" in kinds):
        offered.add("columns")
    if not offered & {*kinds, *["columns"] * bool(schema.words)}:
        raise source.error(None, f"the format is {form}, but the model reads {trained}. --format overrides detection")
    for option, formats in _OPTION_FORMATS.items() if request.decides or form == trained else ():
        if request.reading.get(option) and form not in formats:
            raise source.error(None, f"the format is {form}, and --{option} is for {' or '.join(formats)}")
    return form


def _refine(request: Request, form: str, trained: str) -> str:
    """Tell apart the formats that are lines of cells, for which `detect_format` has only its default."""
    source, schema = request.source, request.schema
    if form in ("jsonl", "parquet") or source.is_workbook:
        return form
    if declared_columns(source):
        return "conllu"
    if form == "table" and source.suffix not in (".tsv", ".tab"):
        return form
    if schema.is_format_given and trained in ("conll", "crfsuite", "svmlight", "parallel"):
        form = trained if trained in _KINDS or request.labelled else "conll"
    elif form not in ("table", "conll"):
        return form
    elif trained in _KINDS and not schema.words:
        return trained
    elif parallel_cells(source):
        return "parallel"
    elif _is_table(request):
        return "table"
    elif request.labelled and has_slashed_tags(source):
        advice = "Give each token a line that ends with its tag, or use --format conll if these are columns"
        raise source.error(None, f"the lines look like sentences of word/TAG. {advice}")
    else:
        form = "conll"
    return "text" if form == "conll" and not request.labelled and _is_prose(request) else form


def _is_table(request: Request) -> bool:
    """Whether a header shows that a column, and not a blank line, tells the sequences apart."""
    source, schema = request.source, request.schema
    if schema.words:
        names = [*map(name_key, [schema.words, *schema.keys])]
        return any(all(name in name_key(line) for name in names) for line in source.head.split("\n", 20)[:20])
    if request.reading.get("sequence") or request.reading.get("delimiter"):
        return True
    if schema.columns or request.reading.get("columns"):
        return False
    cells = [name_key(cell) for cell in source.head.lstrip().partition("\n")[0].replace(";", ",").split(",")]
    return any(name.strip('"') in KEY_NAMES for name in header_of(source) or cells * (len(cells) > 2))


def _holds_rows(request: Request, trained: str) -> bool:
    """Whether each record of a JSON or Parquet file is one token, and not a whole sequence."""
    record = next((record for _, record in records_of(request.source)), None)
    if holds_token_lists(record, request.reading.get("label") or request.schema.key):
        return False
    if (trained == "table" and not request.schema.words) or request.reading.get("sequence"):
        return True
    if not isinstance(record, dict):
        return False
    if any(type(record.get(key)) is list for key in (*SPAN_KEYS, *WORD_NAMES)):
        return False
    return any(name_key(key) in WORD_NAMES for key in record) or not {"text", "data"} & record.keys()


def _is_prose(request: Request) -> bool:
    """Whether a file for a model of words has a text on each line, and not a token. Doubt is an error."""
    source, columns = request.source, request.schema.columns
    is_asked = request.reading.get("columns") or (request.reading.get("label") and not request.schema.words)
    if is_asked or source.suffix in (".conll", ".iob", ".bio"):
        return False
    lines = first_rows(source)
    rows = [row for row in lines if row]
    if request.n_inputs != 1 or not rows or header_of(source) or 2 * source.head.count("\t") > source.head.count("\n"):
        return False
    width, n_rows = Counter(map(len, rows)).most_common(1)[0]
    orders = columns.orders(labelled=False) if columns else [[0], [0, 1]]
    label = columns.label if columns else 1
    places = [order.index(label) for order in orders if len(order) == width and label in order]
    if width > 1 and (places or n_rows == len(rows) > 1):
        cells = [row[(places or [-1])[0]] for row in rows if len(row) == width]
        if 2 * n_rows > len(rows) and (are_labels(cells, request.label_texts) or {*cells} <= _PLACEHOLDERS):
            return False
    if n_rows == len(rows) and width == 1:
        is_unspaced = 2 * sum(len(request.tokenizer(word).words) > 1 for (word,) in rows) > len(rows)
        return is_unspaced or (request.schema.format in ("jsonl", "parquet", "parallel") and [] not in lines)
    is_bare = request.takes_spare_columns or any(len(order) == width and label not in order for order in orders)
    in_blocks = [] in lines or source.head.endswith("\n\n")
    if is_bare and in_blocks and n_rows == len(rows) > 1:
        return False
    is_stacked = any(above and below for above, below in pairwise(lines))
    if is_stacked and 2 * n_rows > len(rows) and ((is_bare and width > 1) or (in_blocks and (is_bare or places))):
        raise source.error(None, "each line may be a text or a token. Say which with --format text or --format conll")
    return True
