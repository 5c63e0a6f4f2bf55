"""Raw text cut into tokens, and the way between entities at character offsets and tags on those tokens."""

from bisect import bisect_left, bisect_right
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, NamedTuple

from structmargin.base.partial_labels import OUTSIDE, AnyBut, is_known
from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.io.tokenizers import Tokenizer
from structmargin.naming import public

from ..chunks import chunks, is_chunk_tagging
from ..fields import runs_of


@public
class Entity(NamedTuple):
    """`text[start:end]` is an entity of the type `label`."""

    start: int
    end: int
    label: str

    @classmethod
    def checked(cls, start: object, end: object, label: object) -> "Entity":
        """An entity from values as exports write them, where the offset 7 may be `7.0` or `"7"`."""
        first, last = _whole_number(start), _whole_number(end)
        if first is None or last is None:
            raise InputError(f"an entity's offsets must be whole numbers, not {quoted(start)} and {quoted(end)}")
        if not isinstance(label, str | int) or not str(label).strip():
            raise InputError(f"the entity at {first} to {last} has no label")
        return cls(first, last, str(label).strip())


@public
@dataclass
class Document:
    """A text cut into tokens by `tokenizer`, which is a name as for `SequenceSVM` or a model's `tokenizer_`.

    Attributes
    ----------
    words : list of str
    offsets : list of (start, end)
        Each word's place in `text`, in code points, as Python counts.
    tags : list
        Each word's IOB2 tag, from the entities that were given to `mark`; or what is known of it after `leave_open`.
    record : dict
        The JSON object that the document was read from, if any, and `line` the number of its line.
    runs : bool
        Whether `entities` takes each run of equal labels as one entity. A model's `tokenize` sets it.
    """

    text: str
    record: dict[str, Any] = field(default_factory=dict, repr=False)
    line: int = field(default=0, repr=False)
    tokenizer: Tokenizer | str = field(default="words", repr=False, kw_only=True)
    runs: bool = field(default=False, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        if not isinstance(self.text, str):
            raise InputError(f"a document's text must be a string, not {quoted(self.text)}")
        tokenizer = self.tokenizer if isinstance(self.tokenizer, Tokenizer) else Tokenizer(self.tokenizer)
        self.words, self.offsets = tokenizer(self.text)
        self.tags: list[Hashable] = ["O"] * len(self.words)

    def mark(self, entities: Iterable[tuple[int, int, str]]) -> list[str]:
        """Set `tags` from (start, end, label) triples. Returns a sentence about each entity that had to be changed.

        An entity that cuts a token grows to whole tokens. Of two that overlap, the longer is kept.
        """
        starts, ends = [start for start, _ in self.offsets], [end for _, end in self.offsets]
        owners: list[Entity | None] = [None] * len(self.words)
        self.tags, changes = ["O"] * len(self.words), []
        for entity in sorted({Entity.checked(*entity) for entity in entities}, key=lambda e: (e.start - e.end, e)):
            if not 0 <= entity.start < entity.end <= len(self.text):
                cause = f"are not a span of the text's {len(self.text)} characters"
                raise InputError(f"offsets {entity.start} to {entity.end} {cause}")
            first, last = bisect_right(ends, entity.start), bisect_left(starts, entity.end)
            if first >= last:
                changes.append(f"{self._show(entity)} holds no token, so it is left out")
            elif rival := next(filter(None, owners[first:last]), None):
                changes.append(f"{self._show(entity)} overlaps {self._show(rival)}, so it is left out")
            else:
                if starts[first] < entity.start or ends[last - 1] > entity.end:
                    whole = quoted(self.text[starts[first] : ends[last - 1]])
                    changes.append(f"{self._show(entity)} cuts a token, so it is widened to {whole}")
                owners[first:last] = [entity] * (last - first)
                self.tags[first:last] = [f"B-{entity.label}"] + [f"I-{entity.label}"] * (last - first - 1)
        return changes

    def leave_open(self, rejected: Iterable[tuple[int, int, str]] = (), types: Iterable[str] = ()) -> None:
        """After `mark`, make the tags of the unmarked words unknown, but for three facts.

        No such word is of the `types`, whose entities were all marked. No word of a `rejected` (start, end, label)
        triple is of its type. And a marked entity does not go on.
        """
        starts, ends = [start for start, _ in self.offsets], [end for _, end in self.offsets]
        everywhere = {f"{prefix}-{kind}" for kind in types for prefix in "BI"}
        barred: dict[int, set[str]] = {end: {f"I-{kind}"} for kind, _, end in chunks(self.tags)}
        for start, end, kind in (Entity.checked(*entity) for entity in rejected):
            for word in range(bisect_right(ends, start), bisect_left(starts, end)):
                barred.setdefault(word, set()).update((f"B-{kind}", f"I-{kind}"))
        usual = AnyBut(frozenset(everywhere)) if everywhere else None
        for word, tag in enumerate(self.tags):
            if tag == OUTSIDE:
                self.tags[word] = AnyBut(frozenset(everywhere | barred[word])) if word in barred else usual

    def entities(self, tags: Sequence[Any], chunked: bool | None = None) -> list[Entity]:
        """The entities in a tagging of `words`. With plain labels, each run is one if `runs` is set, else each word."""
        if len(tags) != len(self.words):
            raise InputError(f"there are {len(tags)} tags for the {len(self.words)} words of {quoted(self.text)}")
        if chunked is None:
            chunked = self.runs or is_chunk_tagging(tags) or set(tags) <= {"O"}
        group = runs_of if self.runs else chunks
        found = group(tags) if chunked else [(tag, i, i + 1) for i, tag in enumerate(tags)]
        return [Entity(self.offsets[first][0], self.offsets[last - 1][1], label) for label, first, last in found]

    def _repr_html_(self) -> str:
        from ..drawing import tagged_text

        return str(
            tagged_text(self.words, {"entities": chunks([tag if is_known(tag) else OUTSIDE for tag in self.tags])})
        )

    def _show(self, entity: Entity) -> str:
        return f"{quoted(entity.label)} at {entity.start} to {entity.end} ({quoted(self.text[slice(*entity[:2])])})"


def _whole_number(value: object) -> int | None:
    try:
        number = float(value) if isinstance(value, str | Real) and not isinstance(value, bool) else None
    except (ValueError, OverflowError):
        return None
    return int(number) if number is not None and number.is_integer() else None
