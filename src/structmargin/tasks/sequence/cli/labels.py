"""From the labels that a file spells to the model's own."""

from collections import Counter
from collections.abc import Callable, Hashable
from itertools import chain

from structmargin.base.partial_labels import is_unknown_text
from structmargin.cli.plugin import Examples
from structmargin.cli.unknown_labels import label_or_choice
from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.tables.formats.labels import known_spellings, one_spelling

from .schema import Request

Label = Hashable  # a class; None if it is unknown; or a choice, as `partial_labels` has them


def parse_names(text: str) -> list[str]:
    """The value of `--label-names`."""
    names = [name.strip() for name in text.split(",")]
    if "" in names or len(set(names)) < len(names) or len(names) < 2:
        raise InputError(f"--label-names takes different names with commas between them, not {quoted(text)}")
    return names


def in_one_spelling(y: list[list[Label]], choice: object) -> list[list[Label]]:
    """The training labels, with those that are spellings of one label written alike. See `one_spelling`."""
    counts: dict[tuple[str, ...], int]
    counts = {(tag,): n for tag, n in Counter(chain.from_iterable(y)).items() if isinstance(tag, str)}
    usual: dict[Label, Label] = {old[0]: new[0] for old, new in one_spelling(counts, choice).items()}

    def respelled(tag: Label) -> Label:
        return frozenset(map(respelled, tag)) if isinstance(tag, frozenset) else usual.get(tag, tag)

    return [list(map(respelled, tags)) for tags in y] if usual else y


def convert_labels(request: Request, examples: Examples) -> list[list[Label]]:
    """The labels of a chunk: named if they are numbers with names, and of the model's own type."""
    convert, known = _converter(request), dict[Label, Label]()
    for text in dict.fromkeys(chain.from_iterable(examples.y)):
        try:
            known[text] = convert(text)
        except InputError as error:
            example = next(number for number, tags in enumerate(examples.y) if text in tags)
            raise InputError(f"{examples.place(example, examples.y[example].index(text))}: {error}") from None
    if all(text == label for text, label in known.items()):
        return examples.y
    return [list(map(known.__getitem__, tags)) for tags in examples.y]


def _converter(request: Request) -> Callable[[Label], Label]:
    classes, names = request.task.classes if request.task else [], request.schema.label_names
    own = {text: label for label in classes for text in (str(label), str(label).removesuffix(".0"))}
    numbered = {str(number): name for number, name in enumerate(names)}

    marks, either = request.reading.get("unknown"), request.reading.get("either")

    def convert(label: Label) -> Label:
        # Any other label is that of unmarked text.
        return label_or_choice(label, either, own, one) if isinstance(label, str | frozenset) else label

    def one(text: str) -> Label:
        if is_unknown_text(text, marks, own) and text not in names:
            return None
        if text in own or text in names:
            return own.get(text, text)
        if len(text) > 1 and (alike := known_spellings([text], classes)):
            return alike[text]
        is_integer = text.removeprefix("-").isdecimal() and len(text) < 19
        if names and is_integer:
            if text not in numbered:
                raise InputError(f"the label {text} has no name: --label-names must name it, counting from 0")
            return numbered[text]
        if not request.schema.integer_labels:
            return text
        if not is_integer:
            raise InputError(f"the label {quoted(text)} is no integer, as the first are. --label-names names those")
        return int(text)

    return convert
