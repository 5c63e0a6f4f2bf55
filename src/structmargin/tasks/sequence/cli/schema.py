"""How a tagger's files are read: settled on the first training file, and stored under `reading["tokens"]`."""

from dataclasses import asdict, dataclass, field, fields
from typing import TYPE_CHECKING, Any

from structmargin.errors import ModelFileError
from structmargin.io.output import listed, quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Source
from structmargin.io.tokenizers import Tokenizer

from ..formats.offsets import UNITS
from ..formats.templates import Template
from ..formats.token_columns import TokenColumns

if TYPE_CHECKING:
    from ..model import SequenceModel

FORMATS = {
    "jsonl": "JSON",
    "parquet": "Parquet or Arrow",
    "conllu": "CoNLL-U",
    "svmlight": "SVM-light",
    "crfsuite": "CRFsuite's attributes",
    "table": "a table with a row for each token",
    "parallel": "a sentence and its tags on each line",
    "text": "plain text",
    "conll": "CoNLL columns",
}
_COLUMN_FIELDS = [each.name for each in fields(TokenColumns)]


@dataclass
class SequenceSchema:
    """What training decided. A model that was trained in Python has the defaults, which decide nothing."""

    format: str = ""
    is_format_given: bool = False
    max_length: int | None = None
    n_inputs: int | None = None  # the columns that a token must have
    columns: TokenColumns | None = None
    key: str = ""  # of the labels, in lists of tokens
    integer_labels: bool = False
    label_names: list[str] = field(default_factory=list)  # of the labels 0, 1 and so on
    offsets: str | None = None  # what entities' offsets count, if the file showed it
    tokenizer: str = "auto"
    keys: list[str] = field(default_factory=list)  # in a table, the columns that name each row's sequence
    words: str = ""  # the column of words, if tokens get text features
    unused: dict[str, str] = field(default_factory=dict)  # the role of each further column that gives no features

    def to_state(self) -> dict[str, object]:
        state = asdict(self)
        return (state.pop("columns") or {}) | state

    @classmethod
    def from_state(cls, state: Any) -> "SequenceSchema":
        try:
            columns = {name: state[name] for name in _COLUMN_FIELDS if name in state}
            others = {name: state[name] for name in state if name not in columns}
            schema = cls(**others, columns=TokenColumns(**columns) if columns else None)
            if schema._is_sound():
                return schema
        except (TypeError, IndexError):
            pass
        raise ModelFileError("the model's record of how its input was read is damaged")

    def _is_sound(self) -> bool:
        texts = [self.key, self.tokenizer, *self.keys, self.words, *self.label_names, *self.unused]
        return (
            self.format in ("", *FORMATS)
            and self.offsets in (None, *UNITS)
            and all(type(count) is int or count is None for count in (self.max_length, self.n_inputs))
            and type(self.is_format_given) is type(self.integer_labels) is bool
            and type(self.label_names) is type(self.keys) is list
            and type(self.unused) is dict
            and all(role in ("ignore", "identifier") for role in self.unused.values())
            and all(type(text) is str for text in texts)
            and (self.columns is None or self.columns.is_sound())
        )

    def describe(self) -> list[str]:
        """The reading in a few lines."""
        if not self.format:
            return []
        parts = [f"Read as {FORMATS[self.format]}"]
        parts += [self.columns.describe()] if self.columns else []
        parts += [f"the labels are under {quoted(self.key)}"] * bool(self.key)
        parts += [f"offsets count {self.offsets}"] * bool(self.offsets)
        parts += [f"{quoted(self.words)} holds the words"] * bool(self.words)
        lines = ["; ".join(parts) + "."]
        if self.label_names:
            lines.append(f"The labels from 0 on are called {listed(self.label_names)}.")
        elif self.integer_labels:
            lines.append("The labels are integers. --label-names would name them, which chunks need to be recognised.")
        return lines


@dataclass
class Request:
    """One file, and what it is read for. If the request `decides`, its reader fills in the schema."""

    source: Source
    reading: Reading
    purpose: str
    task: "SequenceModel | None"
    schema: SequenceSchema
    decides: bool
    format: str = ""

    @property
    def labelled(self) -> bool:
        return self.purpose != "predict"

    @property
    def n_inputs(self) -> int | None:
        """How many columns a token must have, if that is settled."""
        return self.schema.n_inputs or (self.task.encoder.width if self.task else None)

    @property
    def takes_spare_columns(self) -> bool:
        """Whether the model was trained in Python with a template, which need not read every column."""
        return not self.schema.format and self.task is not None and isinstance(self.task.params["features"], Template)

    @property
    def label_texts(self) -> set[str]:
        """The model's labels as a file may spell them."""
        classes = self.task.classes if self.task else []
        return {*map(str, classes), *map(str, range(len(self.schema.label_names)))}

    @property
    def tokenizer(self) -> Tokenizer:
        """The one that an option names, else the model's. Raw training texts have no tokens to go by, and get words."""
        name = self.reading.get("tokenizer", "auto")
        if self.task and name in ("auto", self.task.tokenizer.name):
            return self.task.tokenizer
        name = self.schema.tokenizer if name == "auto" else name
        return Tokenizer() if name == "auto" else Tokenizer(name)

    def require_inputs(self, count: int) -> None:
        if self.decides:
            self.schema.n_inputs = count
        elif (wanted := self.n_inputs) is not None and wanted != count:
            cause = f"gives {count} input column(s) for each token, but the model reads {wanted}"
            if self.format in ("conll", "conllu") and count > wanted:
                cause += ". --columns says which to use"
            raise self.source.error(None, cause)
