"""Which columns of a CoNLL file are the input and which is the label: chosen in training, and found again later."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from structmargin.base.partial_labels import DEFAULT_MARKS, UNKNOWN_TEXTS
from structmargin.errors import InputError
from structmargin.io.output import counted, listed, quoted
from structmargin.io.sentences import Sentences
from structmargin.tables.columns import find_columns, name_key, numbered_names, resolve_column

from ..chunks import is_chunk_tagging, stray_labels
from .conll import LABEL_NAMES, WORD_NAMES
from .conllu import COLUMNS

_FEWEST_WORDS = 50  # distinct cells, below which a column's variety says nothing
_STATE_NAMES = ("state", "activity", "target")  # further names of a column of labels
_UNKNOWN_MARKS = {*UNKNOWN_TEXTS, *DEFAULT_MARKS, "?", "_"}  # These do not keep a column from being one of tags.


@dataclass(frozen=True)
class TokenColumns:
    """The roles of a file's columns, which count from 0. The word is the first of the inputs.

    `numbers` (the tokens' numbers, and the identifiers ahead of them) and `tags` (other columns of chunk tags, which
    would give the label away) are those that were left out unasked.
    """

    n_columns: int
    inputs: list[int]
    label: int
    names: list[str] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    tags: list[int] = field(default_factory=list)

    @classmethod
    def choose(cls, sentences: Sentences, is_ud: bool, label: int | None, inputs: list[int] | None) -> "TokenColumns":
        """The roles in a file's first chunk. `label` and `inputs` are those that the user gave."""
        count, names = len(sentences.columns), sentences.names
        words = [at for at, name in enumerate(names) if name_key(name) in WORD_NAMES][:1]
        numbers, tags = list[int](), list[int]()
        if is_ud:
            label = _ud_label(sentences) if label is None else label
            inputs = inputs or words
        else:
            numbers = [at for at in _number_columns(sentences) if at not in words]
            tags = [at for at in tag_columns(sentences) if at not in (inputs or ())]
            spare = [at for at in range(count) if at not in (inputs or numbers + words)]
            if label is None:
                label = default_label(sentences, spare or [count - 1], tags)
                refuse_remarks(sentences, label, [at for at in spare[not (words or inputs) :] if at != label])
        if inputs is None:
            tags = other_tag_columns(sentences, tags, label)
            inputs = list(dict.fromkeys(at for at in [*words, *range(count)] if at not in [label, *numbers, *tags]))
        else:
            numbers, tags = [], []
        if not inputs or label in inputs:
            cause = "a token needs a label and, apart from it, at least one column"
            raise InputError(f"{sentences.place(0)}: {cause}. See --label and --columns")
        return cls(count, inputs, label, names, [at for at in numbers if at != label], tags)

    def find(self, sentences: Sentences, labelled: bool) -> tuple[list[int], int | None] | None:
        """A later file's inputs and label: by name, or by position with or without the unused columns; or None."""
        if self.names and sentences.names:
            label, *found = find_columns([self.names[at] for at in (self.label, *self.inputs)], sentences.names)
            inputs = [at for at in found if at is not None]
            return (inputs, label) if len(inputs) == len(found) and (label is not None or not labelled) else None
        orders = [order for order in self.orders(labelled) if len(order) == len(sentences.columns)]
        is_numbered = bool(self.numbers) and any(all(map(str.isdecimal, cells)) for cells in sentences.columns)
        for order in sorted(orders, key=lambda order: bool({*order} & {*self.numbers}) != is_numbered):
            return [order.index(at) for at in self.inputs], order.index(self.label) if self.label in order else None
        return None

    def orders(self, labelled: bool) -> list[list[int]]:
        """The selections of these columns that a later file may hold, the likeliest first."""
        unused = [at for at in range(self.n_columns) if at != self.label and at not in self.inputs]
        absent = [[], [self.label], [self.label, *self.tags], [self.label, *unused], self.tags, self.numbers, unused]
        orders = ([at for at in range(self.n_columns) if at not in gone] for gone in absent)
        return [order for order in orders if self.label in order or not labelled]

    def describe(self) -> str:
        def shown(columns: list[int]) -> str:
            return ", ".join(quoted(self.names[at]) if self.names else str(at + 1) for at in columns)

        parts = [f"the label is column {shown([self.label])}", f"the input is {shown(self.inputs)}"]
        parts += [f"left out as token numbers: {shown(self.numbers)}"] * bool(self.numbers)
        parts += [f"left out as other tags: {shown(self.tags)}"] * bool(self.tags)
        return "; ".join(parts)

    def is_sound(self) -> bool:
        """Whether values from a model file can be used."""
        lists = (self.inputs, self.numbers, self.tags, self.names)
        if not (type(self.n_columns) is int and self.n_columns < 2**20 and all(type(each) is list for each in lists)):
            return False
        used = [self.label, *self.inputs]
        return (
            all(type(at) is int and 0 <= at < self.n_columns for at in used + self.numbers + self.tags)
            and bool(self.inputs)
            and self.label not in self.inputs
            and not {*used} & {*self.numbers, *self.tags}
            and len(self.names) in (0, self.n_columns)
            and all(type(name) is str for name in self.names)
        )


def column_number(sentences: Sentences, word: str, option: str) -> int:
    """The column that an option's value names: by its name, or by its number from 1 or from the end."""
    names = sentences.names or numbered_names(len(sentences.columns))
    return resolve_column(word.strip(), names, f"{sentences.place.file}: {option}")


def are_labels(cells: Sequence[str], classes: Collection[str]) -> bool:
    """Whether most cells are among a model's labels. Those such as `.`, which are also words, are no evidence."""
    return 2 * sum(cell in classes and any(map(str.isalnum, cell)) for cell in cells) > len(cells)


def default_label(sentences: Sentences, spare: list[int], tags: list[int]) -> int:
    """The only column of chunk tags if it is first or last, else the one that is called a label, else the last."""
    names, last = sentences.names, spare[-1]
    keys = {name_key(names[at]): at for at in spare} if names else {}
    named = next((keys[name] for name in LABEL_NAMES if name in keys and "pos" not in name), None)
    rivals = [at for at in tags if not (tags[-1] != at and _is_chunker_output(sentences, at, tags[-1]))]
    if len(rivals) > 1:
        cause = f"columns {' and '.join(str(at + 1) for at in rivals)} hold chunk tags"
    elif rivals and (rivals[0] in (spare[0], last) or (names and name_key(names[rivals[0]]) in LABEL_NAMES)):
        return rivals[0]
    elif rivals:
        cause = f"column {rivals[0] + 1} holds chunk tags, but it is not the last"
    elif named is not None:
        return named
    elif _looks_reversed(sentences.columns[spare[0]], sentences.columns[last]):
        cause = f"column {spare[0] + 1} looks like labels, and the last like words"
    else:
        return last
    raise InputError(f"{sentences.place(0)}: {cause}. Say with --label which column is the label")


def refuse_remarks(sentences: Sentences, label: int, rivals: list[int]) -> None:
    """Stop where a column with empty cells is the label only by its place, and another column could be.

    It may hold labels of which some are unknown, or remarks on a few rows.
    """
    names, cells = sentences.names, sentences.columns[label]
    is_called = bool(names) and name_key(names[label]) in (*LABEL_NAMES, *_STATE_NAMES)
    if rivals and not is_called and not all(map(str.strip, cells)) and not _are_tags(set(cells)):
        cause = f"column {quoted(names[label]) if names else label + 1} has empty cells, so it may not be the label"
        raise InputError(f"{sentences.place(0)}: {cause}. Name the label's column, be it this one, with --label")


def _ud_label(sentences: Sentences) -> int:
    """The one column that CoNLL-U Plus adds to the standard ones, or else UPOS."""
    names = sentences.names
    rivals = [name for name in names if name not in COLUMNS] or [name for name in names if name == "UPOS"]
    if len(rivals) != 1:
        raise InputError(f"{sentences.place(0)}: say with --label which of {listed(rivals or names)} is the label")
    return names.index(rivals[0])


def tag_columns(sentences: Sentences) -> list[int]:
    """Those of chunk tags, but for slips. One of `O` alone counts beside another, as a level with no entity yet."""
    values = [set(cells) for cells in sentences.columns]
    few = [(at, each) for at, each in enumerate(values) if each & {"O", "B"} or "-" in "".join(each)]
    found = [at for at, each in few if _are_tags(each)]
    return sorted(found + [at for at, each in enumerate(values) if found and each == {"O"}])


def other_tag_columns(sentences: Sentences, tags: list[int], label: int) -> list[int]:
    """Those that could give the label away. Syntactic chunks ahead of entities, as in CoNLL-2003, are an input."""
    return [at for at in tags if at != label and not _is_chunker_output(sentences, at, label)]


def _are_tags(values: set[str]) -> bool:
    values = values - _UNKNOWN_MARKS
    if 2 * sum(len(value) == 1 or value[1:2] == "-" for value in values) < len(values):
        return False  # this settles a column of words quickly
    return is_chunk_tagging(values) or bool(stray_labels(values))


def _is_chunker_output(sentences: Sentences, at: int, label: int) -> bool:
    def has_phrases(column: int) -> bool:
        return not {"B-NP", "I-NP"}.isdisjoint(sentences.columns[column])

    return at < label and has_phrases(at) and not has_phrases(label)


def _number_columns(sentences: Sentences) -> list[int]:
    """The column that counts each sentence's tokens, with those ahead of it that never change within a sentence."""
    for at in range(len(sentences.columns) - 2):
        if counts_tokens(sentences, at):
            return list(range(at + 1))
        if any(len(set(cells)) > 1 for cells in sentences.split(sentences.columns[at])):
            break
    return []


def counts_tokens(sentences: Sentences, at: int) -> bool:
    """Whether a column's numbers rise by one within each sentence, wherever they start."""
    if not all(cell.isdecimal() and len(cell) < 18 for cell in sentences.columns[at]):
        return False
    rises = np.diff([int(cell) for cell in sentences.columns[at]]) == 1
    return len(sentences) < len(rises) + 1 and bool(np.delete(rises, sentences.offsets[1:-1] - 1).all())


def _looks_reversed(first: list[str], last: list[str]) -> bool:
    """Words are many and most of them are rare; labels are few."""
    counts = Counter(last)
    is_varied = len(counts) >= max(_FEWEST_WORDS, 4 * len(set(first)))
    return is_varied and 2 * sum(count <= 2 for count in counts.values()) > len(counts)


def mismatch(sentences: Sentences, columns: TokenColumns, labelled: bool) -> InputError:
    """The error for a file in which `find` has failed."""
    if columns.names and sentences.names:
        wanted = [columns.names[at] for at in columns.inputs + [columns.label] * labelled]
        cause = f"the model needs the columns {listed(wanted)}, but there are {listed(sentences.names, 12)}"
    else:
        has = counted(len(sentences.columns), "column")
        cause = f"has {has}, but the training data had {columns.n_columns}, the label's among them"
    advice = "--columns and --label say which to use"
    if not labelled and len(columns.inputs) > 1:
        advice += f". To tag bare words or plain text, it must be trained on column {columns.inputs[0] + 1} alone"
    return InputError(f"{sentences.place(0)}: {cause}. {advice}")
