"""The multiclass data sets. Each loader takes the data folder and gives (X, y, X_test, y_test)."""

import tarfile
from pathlib import Path

import numpy as np
from sklearn.datasets import load_svmlight_files
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.preprocessing import StandardScaler


def sector(data: Path) -> tuple:
    """Company web pages as the sparse tf-idf rows of the files."""
    return _svmlight(data / "sector/sector.scale.bz2", data / "sector/sector.t.scale.bz2")


def _messages(data: Path) -> list[tuple]:
    """The groups, numbers and texts of the training messages, and those of the test's."""
    messages: dict[str, list] = {"train": [], "test": []}
    with tarfile.open(data / "20newsgroups/20news-bydate.tar.gz") as archive:
        for member in archive:
            if member.isfile():
                *_, split, group, number = member.name.split("/")
                text = archive.extractfile(member).read().decode("latin-1")
                messages[split.rpartition("-")[2]].append((group, number, text))
    return [tuple(zip(*sorted(part), strict=True)) for part in messages.values()]


def latest_newsgroups(data: Path) -> np.ndarray:
    """Which training messages are among the fifth of their group with the highest numbers."""
    groups, numbers = map(np.array, _messages(data)[0][:2])
    numbers = numbers.astype(int)
    limits = {group: np.percentile(numbers[groups == group], 80) for group in set(groups)}
    return numbers > [limits[group] for group in groups]


def newsgroups(data: Path) -> tuple:
    """20 Newsgroups by date, headers included, as sparse tf-idf rows."""
    (y, _, texts), (y_test, _, texts_test) = _messages(data)
    tfidf = TfidfVectorizer(sublinear_tf=True)
    return tfidf.fit_transform(texts), np.array(y), tfidf.transform(texts_test), np.array(y_test)


def letter(data: Path) -> tuple:
    """The first 16,000 letters and the last 4,000, dense and standardised."""
    cells = np.loadtxt(data / "letter/letter-recognition.data.gz", dtype=str, delimiter=",")
    X, y = cells[:, 1:].astype(float), cells[:, 0].astype("U1")
    return standardised(X[:16_000], y[:16_000], X[16_000:], y[16_000:])


def pendigits(data: Path) -> tuple:
    """Pen strokes of digits, dense and standardised."""
    X, y, X_test, y_test = _svmlight(data / "pendigits/pendigits.gz", data / "pendigits/pendigits.t.gz")
    return standardised(X.toarray(), y, X_test.toarray(), y_test)


LOADERS = {"sector": sector, "20newsgroups": newsgroups, "letter": letter, "pendigits": pendigits}


def standardised(X, y, X_test, y_test) -> tuple:
    scaler = StandardScaler().fit(X)
    return scaler.transform(X), y, scaler.transform(X_test), y_test


def _svmlight(train: Path, test: Path) -> tuple:
    X, y, X_test, y_test = load_svmlight_files([train, test])
    for matrix in (X, X_test):  # LinearSVC refuses 64-bit indices
        matrix.indices, matrix.indptr = matrix.indices.astype(np.int32), matrix.indptr.astype(np.int32)
    return X, y.astype(int), X_test, y_test.astype(int)
