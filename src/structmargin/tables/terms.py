"""Texts to counts of terms, and counts to tf-idf."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count, repeat
from typing import NamedTuple

import numpy as np

from ..ragged import bounds_of
from ..scoring.rows import SparseRows

# Chinese, Japanese and Thai are written without spaces, so each character is a word. `\w` lacks combining marks.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0966-\u0dff"
_WORD = re.compile(f"[{UNSPACED}]|(?:[^\\W{UNSPACED}]|[{_MARKS}])+")
_ASCII_WORDS = {code: chr(code).lower() if _WORD.match(chr(code)) else " " for code in range(128)}
_BATCH = 1 << 18


def terms(text: str, ngrams: int) -> list[str]:
    """The words of a text in lower case, and their runs of up to `ngrams`."""
    if text.isascii():
        words = text.translate(_ASCII_WORDS).split()
    else:
        words = _WORD.findall(unicodedata.normalize("NFC", text).lower())
    runs = range(2, min(ngrams, len(words)) + 1)
    return words + [" ".join(words[at : at + n]) for n in runs for at in range(len(words) - n + 1)]


class TermCounts(NamedTuple):
    """How often each of `vocabulary` is in each text."""

    vocabulary: list[str]
    rows: SparseRows

    @classmethod
    def of(cls, texts: Iterable[str], ngrams: int) -> "TermCounts":
        numbers: dict[str, int] = defaultdict(count().__next__)
        batches, ids, lengths = [], list[int](), list[int]()
        for text in texts:
            found = terms(text, ngrams)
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
    keys, counts = np.unique(owners << 32 | np.array(ids, np.int64), return_counts=True)
    return np.bincount(keys >> 32, minlength=len(lengths)), (keys & 0xFFFFFFFF).astype(np.int32), counts
