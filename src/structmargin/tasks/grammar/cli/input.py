"""Reading treebanks and sentences for the `grammar` task."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from structmargin.cli.plugin import Examples, Lines, Options
from structmargin.errors import InputError
from structmargin.io.output import quoted
from structmargin.io.reading import Reading
from structmargin.io.source import Source, sources
from structmargin.io.tokenizers import Tokenizer

from .. import formats as treebank
from ..metrics import EvalbParameters
from .allowed import Entry

_CHUNK = 4096
_NO_TAGGER = "the model carries no tagger. Give tags too, as word/TAG, or train with --input words"


class Request(NamedTuple):
    """The arguments of `predict` for a chunk, besides its sentences."""

    allowed: list[Entry] | None
    max_length: int | None


def read_labelled(path: str, reading: Reading, purpose: str, task: Any) -> Iterator[Examples]:
    """A chunk for each file. A model remembers neither the format nor the length limit of its training data."""
    if reading.pop("format", "penn") != "penn":
        raise InputError(f"to {purpose}, the data must be trees: --format penn")
    if purpose == "train" and "max_length" in reading:
        reading["max_training_length"] = reading.pop("max_length")
    longest = reading.get("max_training_length" if task is None or purpose == "train" else "max_length")
    plain = _wants_words(reading, task)
    n_kept = n_long = 0
    for source in sources(path, reading.get("encoding")):
        X, y, lines = [], [], []
        for line, tree in treebank.read_trees(source):
            pairs = tree.tagged()
            if not pairs and purpose == "train":
                source.warn(line, "trees with no words, such as this one, are left out")
            elif longest is not None and len(pairs) > longest:
                n_long += 1
            else:
                X.append([word for word, _ in pairs] if plain else pairs)
                y.append(tree)
                lines.append(line)
        n_kept += len(y)
        yield Examples(X, y, Lines(source.name, lines))
    if n_long and not n_kept:
        raise InputError(f"{path}: every sentence is longer than --max-length {longest}")


def read_unlabelled(path: str, reading: Options, task: Any) -> Iterator[Examples]:
    """Sentences in any of the formats. A chunk's `source` is a `Request`."""
    if reading.get("format", "penn") not in treebank.FORMATS:
        raise InputError(f"--format must be one of {', '.join(treebank.FORMATS)}, not {reading['format']!r}")
    plain = _wants_words(reading, task)
    for source in sources(path, reading.get("encoding")):
        if reading.get("rescore"):
            yield from _read_candidates(source, plain)
            continue
        format = reading.get("format") or treebank.detect_format(source, task.grammar.tags)
        sentences = treebank.read_sentences(source, format, _splitter(reading, task), reading.get("header"))
        while chunk := list(islice(sentences, _CHUNK)):
            lines, X = map(list, zip(*chunk, strict=True))
            if format == "penn" and plain:
                X = [[word for word, _ in pairs] for pairs in X]
            elif task.params["input"] == "tags":
                for line, tokens in zip(lines, X, strict=True):
                    if tokens and isinstance(tokens[0], str):
                        _require_tags(source, line, tokens, task)
            place = Lines(source.name, lines)
            allowed = reading["allowed"].take(len(X), place) if "allowed" in reading else None
            yield Examples(X, None, place, source=Request(allowed, reading.get("max_length")))


def _read_candidates(source: Source, plain: bool) -> Iterator[Examples]:
    """Trees to score, each with its own sentence."""
    trees = treebank.read_trees(source)
    while chunk := list(islice(trees, _CHUNK)):
        lines, y = map(list, zip(*chunk, strict=True))
        X = [[word for word, _ in tree.tagged()] if plain else tree.tagged() for tree in y]
        yield Examples(X, y, Lines(source.name, lines))


def _splitter(reading: Options, task: Any) -> Callable[[str], list[str]]:
    """What cuts a line of text: the model's tokenizer, unless another is given. Bare tags stand between spaces."""
    if task.params["input"] == "tags":
        return treebank.split_at_spaces
    name = reading.get("tokenizer", "auto")
    tokenize = task.tokenize if name in ("auto", task.tokenizer.name) else Tokenizer(name)
    return lambda text: tokenize(text).words


def _wants_words(reading: Options, task: Any) -> bool:
    """Whether the trees' own tags are set aside."""
    plain = reading.get("input", task.params["input"] if task else "tags") == "words"
    if plain and task and task.params["input"] != "words":
        raise InputError("the model carries no tagger: train it with --input words")
    return plain


def _require_tags(source: Source, line: int, tokens: list[str], task: Any) -> None:
    """Only a model of rules alone parses bare tags, and words must not pass for tags that it does not know."""
    if task.features:
        raise source.error(line, f"these are plain tokens, and {_NO_TAGGER}")
    unknown = [token for token in tokens if token not in task.grammar.tags]
    if 2 * len(unknown) > len(tokens):
        raise source.error(line, f"most tokens, such as {quoted(unknown[0])}, are not tags, and {_NO_TAGGER}")


def read_evalb_parameters(path: str) -> EvalbParameters:
    text = sources(path)[0].text()
    try:
        return EvalbParameters.from_text(text)
    except InputError as error:
        raise InputError(f"{path}, {error}") from None
