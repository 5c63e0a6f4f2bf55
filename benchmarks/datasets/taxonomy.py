"""The taxonomy data sets, with labels as paths."""

import gzip
import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import normalize

from structmargin import TableFeatures
from structmargin.tables.formats.records import join_inputs, read_records

CLUS = {
    "diatoms": ("Diatoms_train.arff.gz", "Diatoms_test.arff.gz"),
    "imclef07a": ("ImCLEF07A_Train.arff.gz", "ImCLEF07A_Test.arff.gz"),
}
TERMS: dict[str, dict] = {
    "words": {},
    "characters": {"analyzer": "char_wb", "ngram_range": (3, 5)},
    "pairs": {"ngram_range": (1, 2)},
    "pairs, all queries": {"ngram_range": (1, 2)},
}
SHAPES = ("even", "lopsided", "graded", "ragged", "arbitrary")


class Splits(NamedTuple):
    """(X, y) pairs: settings are chosen by training on `train` and scoring on `dev`; `final` then trains for `test`."""

    train: tuple
    dev: tuple
    final: tuple
    test: tuple
    taxonomy: list[str]


def intent_paths(domains: dict[str, list[str]], shape: str) -> dict[str, str]:
    """CLINC150's intents, or some of them, in a tree of one of the `SHAPES`."""
    names = list(domains)

    def branches(chosen: list[str], size: int, path: str = "{domain}/{intent}") -> dict[str, str]:
        return {each: path.format(domain=name, intent=each) for name in chosen for each in domains[name][:size]}

    if shape == "lopsided":  # a mixed bag of 45, and seven branches of 3
        return branches(names[:3], 15, "bag/{intent}") | branches(names[3:], 3)
    if shape == "graded":  # branches of 15 down to 2
        sizes = zip(names, (15, 15, 12, 9, 6, 4, 3, 2, 2, 2), strict=True)
        return {intent: path for name, size in sizes for intent, path in branches([name], size).items()}
    if shape == "ragged":  # 60 classes three levels down in one bag, 12 at two levels, and 8 at the top
        return (
            branches(names[:6], 10, "bag/{domain}/{intent}")
            | branches(names[6:8], 6)
            | branches(names[8:], 4, "{intent}")
        )
    if shape == "arbitrary":  # branches of 30 down to 2, drawn at random
        intents = np.random.default_rng(0).permutation(list(branches(names, 8))).tolist()
        groups = np.repeat(range(7), (30, 20, 10, 8, 6, 4, 2))
        return {intent: f"group{group}/{intent}" for intent, group in zip(intents, groups, strict=True)}
    return branches(names, 15)


def clinc150(data: Path, per_class: int, seed: int, terms: str = "words", shape: str = "even") -> Splits:
    """A draw of a few queries for each intent.

    The tf-idf sees the drawn queries alone, or with "pairs, all queries" the whole training split, without its labels.
    """
    paths = intent_paths(json.loads((data / "clinc150/domains.json").read_text()), shape)
    with gzip.open(data / "clinc150/data_full.json.gz") as file:
        splits = json.load(file)
    rng = np.random.default_rng(seed)
    intents = np.array([intent for _, intent in splits["train"]])
    drawn = [
        splits["train"][i] for name in paths for i in rng.choice(np.flatnonzero(intents == name), per_class, False)
    ]
    corpus = splits["train"] if terms.endswith("all queries") else drawn
    tfidf = TfidfVectorizer(sublinear_tf=True, **TERMS[terms]).fit([query for query, _ in corpus])
    parts = ([pair for pair in part if pair[1] in paths] for part in (drawn, splits["val"], splits["test"]))
    train, dev, test = (
        (tfidf.transform([query for query, _ in part]), np.array([paths[intent] for _, intent in part]))
        for part in parts
    )
    return Splits(train, dev, train, test, list(paths.values()))


def clus(data: Path, name: str) -> Splits:
    """`diatoms` or `imclef07a`, standardised as the command line does. A quarter of the training file is `dev`."""
    reading: dict = {}
    parts = []
    for file, purpose in zip(CLUS[name], ("train", "evaluate"), strict=True):
        chunks = list(read_records(str(data / name / file), reading, purpose))
        labels = np.concatenate([chunk.labels[:, 0] for chunk in chunks]).astype(str)
        parts.append((join_inputs([chunk.X for chunk in chunks]), labels))
    features = TableFeatures().fit(parts[0][0])
    final, test = ((features.transform(X), y) for X, y in parts)
    X, X_dev, y, y_dev = train_test_split(*final, test_size=0.25, random_state=0)
    return Splits((X, y), (X_dev, y_dev), final, test, list(chunks[0].taxonomy))


def generated(n_rows: int, seed: int, branching=(10, 10, 10, 10), n_features: int = 10_000) -> tuple:
    """Sparse rows under a regular tree. A row has 4 of the 8 features of each node on its path, and 4 at random."""
    rng, topics = np.random.default_rng(seed), np.random.default_rng(0)
    n_leaves = int(np.prod(branching))
    leaves = rng.permutation(n_rows) % n_leaves
    columns = [rng.integers(n_features, size=(n_rows, 4))]
    for n_nodes in np.cumprod(branching):
        own = topics.integers(n_features, size=(n_nodes, 8))[leaves // (n_leaves // n_nodes)]
        columns.append(rng.permuted(own, axis=1)[:, :4])
    indices = np.hstack(columns)
    indptr = np.arange(0, indices.size + 1, indices.shape[1])
    X = sparse.csr_array((np.ones(indices.size), indices.ravel(), indptr), shape=(n_rows, n_features))
    X.sum_duplicates()
    steps = np.column_stack(np.unravel_index(leaves, branching))
    return normalize(X), np.array(["/".join(map(str, path)) for path in steps])
