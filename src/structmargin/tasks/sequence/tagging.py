"""A tagged sequence that notebooks can display."""

from collections.abc import Iterable, Mapping, Sequence

from structmargin.base.metrics import as_taggings, resolved_pairs
from structmargin.errors import InputError
from structmargin.naming import public
from structmargin.report.drawing.markup import Markup
from structmargin.tables.table import Table, as_strings

from .chunks import chunks, is_chunk_tagging
from .drawing import Span, tagged_text
from .features.tokens import sequence_length, split_vectors


@public
class Tagging:
    """A sequence with its labels, which a notebook shows as tagged text. `str()` gives word/label pairs.

    Parameters
    ----------
    tokens : sequence
        One x of `SequenceSVM`. A token is shown by its word or first column, and by its number if it has no text.
    labels : list
        A label for each token. Tags such as B-PER and I-PER are joined into chunks.
    true : list, optional
        The right labels, which are shown above `labels`. The words where the two differ are marked.
    """

    def __init__(self, tokens: object, labels: Iterable[object], true: Iterable[object] | None = None) -> None:
        if isinstance(tokens, str):
            raise InputError("tokens must be a list of tokens, not one string")
        self.words = _words(tokens)
        self.labels, self.true = as_taggings([labels])[0], None if true is None else as_taggings([true])[0]
        for name, tags in (("labels", self.labels), ("true", self.true)):
            if any(isinstance(label, list) for label in tags or ()):
                raise InputError(f"{name} holds lists, but a Tagging is of one sequence, such as X[0] and y[0]")
            if tags is not None and len(tags) != len(self.words):
                raise InputError(f"there are {len(self.words):,} token(s), but {name} has {len(tags):,} label(s)")
        if self.true is not None:  # an unknown label is never shown as a mistake
            ((true, _),) = resolved_pairs([self.true], [self.labels])
            self.true = [guess if label is None else label for label, guess in zip(true, self.labels, strict=True)]

    def __str__(self) -> str:
        return " ".join(f"{word}/{label}" for word, label in zip(self.words, self.labels, strict=True))

    def __repr__(self) -> str:
        return f"<Tagging {str(self)!r}>"

    def _repr_html_(self) -> str:
        labels = {*self.labels, *(self.true or ())}
        return str(self._html(labels <= {"O"} or is_chunk_tagging(labels)))

    def _html(self, chunked: bool, colours: Mapping[str, str] | None = None, most: int = 1000) -> Markup:
        def spans(tags: Sequence[object]) -> Sequence[Span]:
            return chunks(tags) if chunked else [(label, k, k + 1) for k, label in enumerate(tags)]

        if self.true is None:
            return tagged_text(self.words, {"predicted": spans(self.labels)}, (), colours, most)
        wrong = {k for k, (true, label) in enumerate(zip(self.true, self.labels, strict=True)) if true != label}
        return tagged_text(
            self.words, {"true": spans(self.true), "predicted": spans(self.labels)}, wrong, colours, most
        )


def _words(sequence: object) -> list[str]:
    tokens = split_vectors(sequence)[0]
    if isinstance(tokens, Table) or hasattr(tokens, "columns"):
        texts = (as_strings(column) for column in Table.from_any(tokens).columns if column.dtype == object)
        tokens = next(texts, range(len(tokens)))
    elif getattr(tokens, "ndim", 2) == 2 and hasattr(tokens, "shape"):
        tokens = range(sequence_length(tokens))
    return [_word(token) or f"#{number}" for number, token in enumerate(tokens, 1)]


def _word(token: object) -> str | None:
    if isinstance(token, Mapping):  # the first feature's value or, where that is a weight, its name
        name, value = next(iter(token.items()), (None, None))
        token = value if isinstance(value, str) else name
    elif isinstance(token, list | tuple) and token:
        token = token[0]
    return token if isinstance(token, str) else None
