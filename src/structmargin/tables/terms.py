"""Texts to counts of terms, and counts to tf-idf."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import count, repeat
from typing import NamedTuple

import numpy as np

from structmargin.engine.scoring.rows import SparseRows
from structmargin.ragged import bounds_of

# Chinese, Japanese and Thai are written without spaces, so each character is a word. `\w` lacks combining marks.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"[{UNSPACED}]|(?:[^\\W{UNSPACED}]|[{_MARKS}])+")
# Tables for `bytes.translate`, which is several times as fast as that of `str`.
_ASCII_WORDS = bytes(ord(chr(code).lower()) if code < 128 and _WORD.match(chr(code)) else 32 for code in range(256))
_NO_ASCII_SYMBOLS = bytes(code for code in range(256) if code not in b"$+<=>|~%#()")
_SYMBOL_CATEGORIES = ("So", "Sm", "Sc")
_NO_WORD = re.compile(r"[^\w\s]")
_SIGNS = {"+": re.compile(r"\+\+*"), "#": re.compile("##*")}  # a literal start makes the search fast
_SUFFIXED = re.compile(r"\b[A-Za-z](?:\+\+?|#)(?![\w+#])")  # C++, C#, A+
_EMOTICONS = {face: re.compile(rf"{face[0]}-?\{face[1]}(?!\S)") for face in (":)", ":(", ";)")}
_BATCH = 1 << 18


def terms(text: str, ngrams: int, with_symbols: bool) -> list[str]:
    """The words of a text in lower case, their runs of up to `ngrams`, and its distinct symbols."""
    if text.isascii():
        words = text.encode().translate(_ASCII_WORDS).decode().split()
    else:
        words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    if ngrams > 1:
        runs = range(2, min(ngrams, len(words)) + 1)
        words += [" ".join(words[at : at + n]) for n in runs for at in range(len(words) - n + 1)]
    if with_symbols:
        words += _symbols(text)
    return words


def _symbols(text: str) -> list[str]:
    """Emoji, emoticons, signs for money and mathematics, and letters with such a sign. Punctuation is no term."""
    if not text.isascii():
        signs = set(_NO_WORD.findall(text))
        found = {sign for sign in signs if sign in "%#()" or unicodedata.category(sign) in _SYMBOL_CATEGORIES}
    elif ascii_signs := text.encode().translate(None, _NO_ASCII_SYMBOLS):
        found = set(ascii_signs.decode())
    else:
        return []
    for sign in found & _SIGNS.keys():
        found.update(_suffixed(text, sign))
    if "(" in found or ")" in found:
        found -= {"(", ")"}
        found.update(face for face, spellings in _EMOTICONS.items() if spellings.search(text))
    return sorted(found)


def _suffixed(text: str, sign: str) -> Iterator[str]:
    for signs in _SIGNS[sign].finditer(text):
        if match := _SUFFIXED.match(text, max(signs.start() - 1, 0)):
            yield match[0].lower()


class TermCounts(NamedTuple):
    """How often each of `vocabulary` is in each text."""

    vocabulary: list[str]
    rows: SparseRows

    @classmethod
    def of(cls, texts: Iterable[str], ngrams: int, with_symbols: bool = True) -> "TermCounts":
        numbers: dict[str, int] = defaultdict(count().__next__)
        batches, ids, lengths = [], list[int](), list[int]()
        for text in texts:
            found = terms(text, ngrams, with_symbols)
            ids += map(numbers.__getitem__, found)
            lengths.append(len(found))
            if len(ids) > _BATCH:
                batches.append(_counted(ids, lengths))
                ids, lengths = [], []
        sizes, indices, counts = map(np.concatenate, zip(*batches, _counted(ids, lengths), strict=True))
        return cls(list(numbers), SparseRows(bounds_of(sizes), indices, counts, len(numbers)))

    def frequencies(self, repeats: np.ndarray) -> dict[str, int]:
        """In how many texts each term is, where text i stands for `repeats[i]` equal ones."""
        totals = np.bincount(self.rows.indices, np.repeat(repeats, np.diff(self.rows.indptr)), len(self.vocabulary))
        return dict(zip(self.vocabulary, totals.astype(np.int64).tolist(), strict=True))

    def tfidf(self, index: Mapping[str, int], idf: np.ndarray) -> SparseRows:
        """Rows of unit length holding (1 + ln count) · idf for the terms in `index`."""
        n = len(self.rows)
        features = np.fromiter(map(index.get, self.vocabulary, repeat(-1)), np.int64, len(self.vocabulary))
        features = features[self.rows.indices]
        owners = np.repeat(np.arange(n), np.diff(self.rows.indptr))
        known = np.flatnonzero(features >= 0)
        # Sorted, so that a text's row does not depend on the texts around it.
        known = known[np.argsort(owners[known] << 32 | features[known])]
        owners, features = owners[known], features[known]
        values = (1 + np.log(self.rows.values[known])) * idf[features]
        values /= np.sqrt(np.bincount(owners, values * values, n))[owners]
        return SparseRows(bounds_of(np.bincount(owners, minlength=n)), features, values, len(idf))


def inverse_frequencies(frequencies: np.ndarray, n_texts: int) -> np.ndarray:
    return np.log((1 + n_texts) / (1 + frequencies)) + 1


def _counted(ids: list[int], lengths: list[int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    owners = np.repeat(np.arange(len(lengths)), np.array(lengths, np.int64))
    keys, counts = np.unique(owners << 32 | np.fromiter(ids, np.int64, len(ids)), return_counts=True)
    return np.bincount(keys >> 32, minlength=len(lengths)), (keys & 0xFFFFFFFF).astype(np.int32), counts
