"""Sentences and trees as users give them, checked and brought into one form."""

import warnings
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import accumulate, chain, compress, pairwise
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np

from structmargin.errors import ExampleError, InputError, InputWarning
from structmargin.limits import PARSE_LENGTH

from .trees import EMPTY, UNPARSED, Tree, as_tree, escape

Tokens = tuple[str, ...] | None


class Sentences(NamedTuple):
    """Each sentence's words, and each one's tags. What the input lacks is None."""

    words: list[Any]
    tags: list[Any]

    def chosen(self, mask: np.ndarray) -> "Sentences":
        return Sentences(*(list(compress(own, mask.tolist())) for own in self))


def as_sentences(X: Any, input: str) -> Sentences:
    """Each x is a list of (word, tag) pairs, or of strings, which `input` says are "tags" or "words"."""
    if isinstance(X, str | bytes | Mapping) or not hasattr(X, "__iter__"):
        raise InputError(f"X must be a list of sentences, not {type(X).__name__}")
    in_memory = type(X) in (list, tuple) and set(map(type, X)) <= {list, tuple}  # an iterator can be read only once
    if in_memory and all(X) and (plain := _plain_sentences(X, input)):
        return plain
    sentences = [_as_sentence(example, x, input) for example, x in enumerate(X)]
    return Sentences([words for words, _ in sentences], [tags for _, tags in sentences])


def _plain_sentences(X: Sequence[Sequence[Any]], input: str) -> Sentences | None:
    """Check all tokens at once, which is quickest. Gives None unless they are all strings, or all sound pairs."""
    tokens = list(chain.from_iterable(X))
    if _all_text(tokens):
        given, lacking = list(map(tuple, X)), [None] * len(X)
        return Sentences(given, lacking) if input == "words" else Sentences(lacking, given)
    if not (set(map(type, tokens)) <= {tuple, list} and set(map(len, tokens)) == {2}):
        return None
    words, tags = (tuple(map(itemgetter(column), tokens)) for column in range(2))
    if not (_all_text(words) and _all_text(tags)) or EMPTY in tags:
        return None
    bounds = list(pairwise(accumulate(map(len, X), initial=0)))
    return Sentences(*([column[start:end] for start, end in bounds] for column in (words, tags)))


def _as_sentence(example: int, x: Any, input: str) -> tuple[Tokens, Tokens]:
    if type(x) not in (list, tuple):
        if isinstance(x, str | bytes | Mapping | set) or hasattr(x, "label") or not hasattr(x, "__iter__"):
            raise ExampleError(example, f"a sentence must be a list of tokens, not {type(x).__name__}")
        x = x.tolist() if isinstance(x, np.ndarray) and x.ndim else list(x)
    kinds = set(map(type, x))
    if not kinds:
        return (), ()
    if all(issubclass(kind, str) for kind in kinds) and all(x):
        return (tuple(x), None) if input == "words" else (None, tuple(x))
    if not (kinds <= {tuple, list} and set(map(len, x)) == {2} and _all_text(list(chain.from_iterable(x)))):
        for position, token in enumerate(x):
            if isinstance(token, str) != isinstance(x[0], str):
                raise ExampleError(example, "strings and (word, tag) pairs are mixed", position)
            pair = isinstance(token, tuple | list) and len(token) == 2 and _all_text(token)
            if not (pair or (isinstance(token, str) and token)):
                cause = f"a token must be a string or a (word, tag) pair of strings, none empty, not {token!r:.60}"
                raise ExampleError(example, cause, position)
    words, tags = zip(*x, strict=True)
    return _as_sentence(example, [pair for pair in x if pair[1] != EMPTY], input) if EMPTY in tags else (words, tags)


def _all_text(values: Sequence[object]) -> bool:
    """Whether all are strings, and none is empty. Joining them is the quickest test of their types."""
    try:
        "".join(values)  # type: ignore[arg-type]
    except TypeError:
        return False
    return all(values)


def training_trees(sentences: Sentences, y: Collection[object], function_tags: bool) -> list[Tree]:
    """The cleaned true trees, each with its sentence's own words and tags, which are what prediction will see."""
    if len(sentences.words) != len(y):
        raise InputError(f"X has {len(sentences.words)} sentences, but y has {len(y)} trees")
    trees, longest, n_mistaken = [], PARSE_LENGTH.value, 0
    for example, (words, tags, value) in enumerate(zip(*sentences, y, strict=True)):
        try:
            tree = as_tree(value).cleaned(function_tags)
            length = len(words or tags or ())
            if not tree.words:
                raise InputError("the tree has no words")
            _require_length(tree, length)
            if not tree.parsed:
                raise InputError(f"the tree is a parser's fallback ({UNPARSED}), not a true tree")
            if length > longest:
                PARSE_LENGTH.check(length, "leave this sentence out (--max-length does)")
        except InputError as error:
            raise ExampleError(example, str(error)) from None
        if tags is not None and tags != tree.tags:
            n_mistaken += words is None and tags == tree.words
            tree = Tree(tree.words, tuple(map(escape, tags)), tree.phrases, tree.wrapper)
        trees.append(tree if words in (None, tree.words) else Tree(words or (), tree.tags, tree.phrases, tree.wrapper))
    if 2 * n_mistaken > len(trees):
        advice = "the sentences are their trees' words, and each is taken for a tag. Did you mean input='words'?"
        warnings.warn(advice, InputWarning, stacklevel=2)
    return trees


def given_trees(sentences: Sentences, y: object, function_tags: bool) -> list[Tree]:
    """The cleaned trees to score. Only their phrases count, so they need only be as long as their sentences."""
    if isinstance(y, str | bytes | Mapping) or hasattr(y, "label") or not isinstance(y, Iterable):
        raise InputError(f"y must be a list of trees, not {type(y).__name__}")
    trees, values = [], list(y)
    if len(sentences.words) != len(values):
        raise InputError(f"X has {len(sentences.words)} sentences, but y has {len(values)} trees")
    for example, (words, value) in enumerate(zip(sentences.words, values, strict=True)):
        try:
            tree = as_tree(value).cleaned(function_tags)
            _require_length(tree, len(words))
        except InputError as error:
            raise ExampleError(example, str(error)) from None
        trees.append(tree)
    return trees


def _require_length(tree: Tree, length: int) -> None:
    if length != len(tree.words):
        raise InputError(f"the sentence has {length} tokens, but its tree has {len(tree.words)} words")
