"""Span features for parsing, after Hall, Durrett and Klein, "Less Grammar, More Features" (2014).

There are three groups of rows. A span's own features are joined with its label. A boundary's features are joined with
the label that starts, splits or ends there, and the most telling of them with frequent rules too. A feature is a 64-bit
key; the model keeps those that true trees have most often.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import chain

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.native.simd import aligned_array
from structmargin.native.threads import Threads
from structmargin.ragged import bounds_of
from structmargin.storage.checks import require
from structmargin.tables.rows import stack_rows

from . import span_keys as kernels
from .span_keys import ATOMS, INSIDES

# A term is an atom and its token's offset from the boundary: -1 is the token before it, +0 the token after.
# A span's template has terms at its start, terms at its end, and up to two facts of its inside.
SPAN_TEMPLATES = [
    ("", "", "length"),
    ("", "", "tags"),
    ("", "", "classes"),
    ("tag-1", "tag+0", "runs"),
    ("mark+0", "mark-1", "marks"),
    ("class-1", "class+0", "marks"),
    ("tag+0", "tag-1", "length"),
    ("tag-1", "tag+0", "verbs"),
    ("tag-1 tag+0", "tag-1", ""),
    ("tag+0", "tag-1 tag+0", ""),
    ("tag-1 tag+0", "tag+0 tag+1", ""),
    ("word+0", "word-1", ""),
    ("word+0", "word+0", ""),
    ("word-1", "word+0", ""),
    ("word-1", "word-1", ""),
    ("word+0", "class+0", "verbs"),
    ("class+0", "word+0", "length"),
    ("class-1 class+0", "", "echo_left"),
    ("", "class+0", "echo_right"),
    ("class+0", "class-1", "balance"),
    ("class+0", "", "conjuncts"),
    ("class+0", "", "symmetry"),
    ("class-1 class+0", "class+0", "skeleton"),
    ("", "word+0", "noun"),
    ("", "word+0", "verb"),
    ("", "", "noun link"),
    ("verb_before-1", "", "link"),
    ("word-1", "tag+0", "verb_tag"),
    ("word+0", "", "noun"),
    ("word+0", "mark+0", "last_link"),
]
LABEL_TEMPLATES = [
    "word-1",
    "word+0",
    "word-2",
    "word+1",
    "word-1 word+0",
    "word-1 tag+0",
    "tag-1 word+0",
    "word+0 tag+1",
    "tag-2 word-1",
    "tag-2 tag-1 tag+0",
    "tag-1 tag+0 tag+1",
    "suffix-1 tag-1",
    "suffix+0 tag+0",
    "shape-1 shape+0",
    "verb_before-1 word+0",
    "run_before-1 tag-1 tag+0",
    "tag+0 run_after+1 class+1",
    "far+0 tag+0",
    "noun_before-1 word+0",
    "word+0 noun_after+1",
    "verb_before-1 tag-1 tag+0",
    "word+0 word+1",
    "word-2 word-1",
]
RULE_TEMPLATES = ["word-1", "word+0", "tag-1 tag+0", "tag-2", "tag+1"]
# For the span, label and rule templates. A feature of a later group has more weights, so fewer are kept.
MAX_FEATURES = (300_000, 100_000, 8_000)
MIN_COUNTS = (2, 3, 5)
_CHUNK_SPANS = 20_000  # spans whose keys are computed at once, which then take about 5 MB

Counts = tuple[np.ndarray, np.ndarray]  # sorted keys, and how often each occurs
Sentence = tuple[Sequence[str], Sequence[str]]  # words and tags


def _parse_templates(templates: Sequence[str]) -> np.ndarray:
    terms = np.full((len(templates), 3, 2), -1, np.int64)
    for row, template in zip(terms, templates, strict=True):
        for place, term in zip(row, template.split(), strict=False):
            place[:] = ATOMS.index(term[:-2]), int(term[-2:])
    return terms


_STARTS, _ENDS, _FACTS = zip(*SPAN_TEMPLATES, strict=True)
_BOUNDARY_TEMPLATES = [_parse_templates(templates) for templates in (_STARTS, _ENDS, LABEL_TEMPLATES, RULE_TEMPLATES)]
_INSIDE = np.array([[INSIDES.index(fact) for fact in [*facts.split(), "", ""][:2]] for facts in _FACTS], np.int64)


class SpanFeatures:
    """The kept features of the three groups, most frequent first."""

    def __init__(self, keys: Sequence[np.ndarray]) -> None:
        self.keys = list(keys)
        self.sizes = [len(group) for group in keys]
        self._tables = [
            aligned_array((1 << (size // 4).bit_length(), kernels.SLOTS), np.uint64, np.zeros) for size in self.sizes
        ]
        for group, table in zip(keys, self._tables, strict=True):
            kernels.fill_table(group, table)

    @staticmethod
    def survey(sentences: Sequence[Sentence], true_spans: np.ndarray, n_jobs: int | None = None) -> list[Counts]:
        """Count the features of all boundaries and of the true spans, which a mask over all spans marks."""

        def seen(chunk: tuple[int, Sequence[Sentence]]) -> list[np.ndarray]:
            spans, labels, rules = _keys(chunk[1])
            return [spans[true_spans[chunk[0] : chunk[0] + len(spans)]], labels, rules]

        with Threads(n_jobs) as threads:
            groups = zip(*threads.map(seen, _chunks(sentences)), strict=True)
            return threads.map(lambda group: np.unique(np.concatenate(group), return_counts=True), groups)

    @classmethod
    def merge(cls, surveys: Sequence[list[Counts]]) -> "SpanFeatures":
        kept = []
        for group, most, least in zip(zip(*surveys, strict=True), MAX_FEATURES, MIN_COUNTS, strict=True):
            keys, counts = map(np.concatenate, zip(*group, strict=True))
            if len(group) > 1:
                keys, inverse = np.unique(keys, return_inverse=True)
                counts = np.bincount(inverse, counts)
            if len(keys) > most // 20:  # a tiny treebank keeps its rare features too
                keys, counts = keys[counts >= least], counts[counts >= least]
            kept.append(keys[np.argsort(-counts, kind="stable")[:most]])
        return cls(kept)

    def rows(self, sentences: Sequence[Sentence], n_jobs: int | None = None) -> list[SparseRows]:
        """A row for each span, and two for each boundary."""

        def found(chunk: tuple[int, Sequence[Sentence]]) -> list[SparseRows]:
            return list(map(_rows, _keys(chunk[1]), self._tables, self.sizes))

        with Threads(n_jobs) as threads:
            return threads.map(stack_rows, zip(*threads.map(found, _chunks(sentences)), strict=True))

    def to_state(self) -> list[np.ndarray]:
        return self.keys

    @classmethod
    def from_state(cls, state: list[np.ndarray]) -> "SpanFeatures":
        require(isinstance(state, list) and len(state) == 3, "the span features are malformed")
        for keys in state:
            sound = isinstance(keys, np.ndarray) and keys.dtype == np.uint64 and keys.ndim == 1
            require(sound and len(keys) < 2**24 - 1, "the span features are malformed")
        return cls([np.require(keys, requirements=["C", "W"]) for keys in state])


def _chunks(sentences: Sequence[Sentence]) -> Iterator[tuple[int, Sequence[Sentence]]]:
    """Runs of sentences, each with the number of spans before it."""
    first = before = spans = 0
    for index, (words, _) in enumerate(sentences, 1):
        spans += len(words) * (len(words) + 1) // 2
        if spans - before >= _CHUNK_SPANS or index == len(sentences):
            yield before, sentences[first:index]
            first, before = index, spans


def _keys(sentences: Sequence[Sentence]) -> list[np.ndarray]:
    lengths = np.array([len(words) for words, _ in sentences], np.int64)
    word_start = bounds_of(lengths)
    packed = bytearray().join(chain.from_iterable(map(_atoms, *sentence) for sentence in sentences))
    atoms = np.frombuffer(packed, "<u8").reshape(-1, len(ATOMS)).astype(np.uint64, copy=False)
    kernels.add_context(atoms, word_start)
    keys = [np.empty((len(atoms) + len(lengths), len(terms)), np.uint64) for terms in _BOUNDARY_TEMPLATES]
    for number, (terms, out) in enumerate(zip(_BOUNDARY_TEMPLATES, keys, strict=True)):
        kernels.boundary_keys(atoms, word_start, terms, 1 + 100 * number, out)
    spans = np.empty((int(lengths @ (lengths + 1)) // 2, len(_INSIDE)), np.uint64)
    kernels.span_keys(atoms, word_start, keys[0], keys[1], _INSIDE, np.zeros(len(INSIDES), np.uint64), spans)
    return [spans, *keys[2:]]


@lru_cache(maxsize=2**16)
def _atoms(word: str, tag: str) -> bytes:
    """A token's atoms, eight bytes each. A mark is punctuation or a conjunction; Penn's and UD's tags are known."""
    word = _BRACKETS.get(word, word)
    lower = word.lower()
    shape = "".join(["X" if c.isupper() else "x" if c.isalpha() else "0" if c.isdigit() else c for c in word[:24]])
    shape = _REPEATS.sub(r"\1", shape)
    is_mark = tag in ("CC", "CCONJ") or not any(map(str.isalnum, word))
    role = _BRACKET_ROLES.get(word) or next((role for role, starts in _ROLES.items() if tag.startswith(starts)), 0)
    word_atoms = b"".join(map(_digest, (_DIGITS.sub("0", lower), lower[-3:], shape)))
    tag_atoms = _digest(tag) + _digest(tag[:2]) + bytes([role])
    return (word_atoms + (_digest(tag) if is_mark else bytes(8)) + tag_atoms).ljust(8 * len(ATOMS), b"\0")


_BRACKETS = {"-LRB-": "(", "-RRB-": ")", "-LSB-": "[", "-RSB-": "]", "-LCB-": "{", "-RCB-": "}"}
_BRACKET_ROLES = dict.fromkeys("([{", kernels.OPENING) | dict.fromkeys(")]}", kernels.CLOSING)
_ROLES = {
    kernels.VERB: ("V", "MD", "AUX"),
    kernels.NOUN: ("N", "PROPN"),
    kernels.LINK: ("IN", "TO", "W", "ADP", "SCONJ"),
    kernels.CONJUNCTION: ("CC",),
}
_REPEATS, _DIGITS = re.compile(r"(.)\1+"), re.compile(r"\d+")


@lru_cache(maxsize=2**12)
def _digest(text: str) -> bytes:
    return blake2b(text.encode("utf-8", "surrogatepass"), digest_size=8).digest()


def _rows(keys: np.ndarray, table: np.ndarray, size: int) -> SparseRows:
    indptr, indices = np.zeros(len(keys) + 1, np.int64), np.empty(keys.size, np.int32)
    kernels.look_up(keys, table, indptr, indices)
    return SparseRows(indptr, indices[: indptr[-1]], np.zeros(0), size)
