"""The tagger's accuracy beside python-crfsuite's: `python -m benchmarks.quality.tagger DATA [SET...]`.

Each tool's settings are chosen on development data, from the grids below; the test split is scored once for each row.
"""

import argparse
import gzip
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from itertools import chain, groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pycrfsuite

from benchmarks.datasets.sequence import chunking_template, conll2000, conll2002
from structmargin import InputWarning, SequenceSVM, TextFeatures
from structmargin.metrics import chunk_f1, token_report
from structmargin.tasks.sequence.chunks import chunks

OUR_GRID = [{"C": C} for C in (0.01, 0.03, 0.1, 0.3)]
STRONG_L2, WEAK_L2, STRONG_MIX, WEAK_MIX = (
    {"algorithm": "lbfgs", "c1": c1, "c2": c2, "max_iterations": 100}
    for c1, c2 in ((0, 1), (0, 0.1), (0.1, 0.1), (0.1, 0.01))
)
PASSIVE_AGGRESSIVE = {"algorithm": "pa", "max_iterations": 20}
CRFSUITE_GRID = [STRONG_L2, WEAK_L2, STRONG_MIX, WEAK_MIX, PASSIVE_AGGRESSIVE]
# With our features L-BFGS takes minutes. For Spanish, these are the two that do best with the usual features.
SAME_FEATURES_GRIDS = {
    "conll2002-es": [PASSIVE_AGGRESSIVE, WEAK_MIX],
    "conll2000": [PASSIVE_AGGRESSIVE, STRONG_L2, WEAK_L2],
    "ud-en-partut": [PASSIVE_AGGRESSIVE, STRONG_L2, WEAK_L2],
}


class Corpus(NamedTuple):
    """(X, y) for each part. Settings are chosen by training on `tuning` and scoring on `dev`."""

    train: tuple
    tuning: tuple
    dev: tuple
    test: tuple
    score: Callable
    features: object


class Tagger(NamedTuple):
    predict: Callable
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.1f} | {self.megabytes:.1f}"


def spanish(data: Path) -> Corpus:
    train, dev, test = (conll2002(data, part) for part in ("train", "testa", "testb"))
    return Corpus(train, train, dev, test, chunk_f1, TextFeatures())


def chunking(data: Path) -> Corpus:
    """There is no development split, so the first 2,000 training sentences are scored on the last 2,000."""
    X, y = train = conll2000(data, "train")
    tuning, dev = (X[:2000], y[:2000]), (X[-2000:], y[-2000:])
    return Corpus(train, tuning, dev, conll2000(data, "test"), chunk_f1, chunking_template(data))


def parts_of_speech(data: Path) -> Corpus:
    train, dev, test = (
        _upos(data / f"ud-en-partut/en_partut-ud-{part}.conllu.gz") for part in ("train", "dev", "test")
    )
    return Corpus(train, train, dev, test, lambda y, found: token_report(y, found).recall, TextFeatures())


SETS = {"conll2002-es": spanish, "conll2000": chunking, "ud-en-partut": parts_of_speech}


def _upos(path: Path) -> tuple[list, list]:
    with gzip.open(path, "rt", encoding="utf-8") as file:
        blocks = [[line.split("\t") for line in lines] for blank, lines in groupby(file, str.isspace) if not blank]
    return tuple([[row[column] for row in rows if row[0].isdigit()] for rows in blocks] for column in (1, 3))


def usual_features(X: list) -> list:
    """What CRFsuite's users commonly write: the word's form, endings and tag, and those of its two neighbours."""

    def describe(word: str, tag: str) -> list[str]:
        flags = [name for name in ("isupper", "istitle", "isdigit") if getattr(word, name)()]
        return [f"lower={word.lower()}", f"tag={tag}", f"tag2={tag[:2]}", *flags]

    def sentence(tokens: list) -> list:
        own = [["start"], *(describe(*token) for token in tokens), ["end"]]
        return [
            ["bias", f"end3={word[-3:]}", f"end2={word[-2:]}"]
            + [f"{shift}:{name}" for shift in (-1, 0, 1) for name in own[position + shift]]
            for position, (word, _) in enumerate(tokens, 1)
        ]

    return list(map(sentence, X))


def our_tagger(features: object, train: tuple, settings: dict) -> Tagger:
    start = time.process_time()
    model = SequenceSVM(features=features, **settings).fit(*train)
    return Tagger(model.predict, time.process_time() - start, megabytes(model))


def words_and_bioes(train: tuple, settings: dict) -> Tagger:
    """Without the POS column, which the shared task lacked, and with tags that mark the ends of entities too."""

    def words(X: list) -> list:
        return [[token[0] for token in tokens] for tokens in X]

    def bioes(tags: list[str]) -> list[str]:
        marked = list(tags)
        for kind, start, end in chunks(tags):
            prefixes = "S" if end - start == 1 else "B" + "I" * (end - start - 2) + "E"
            marked[start:end] = [f"{prefix}-{kind}" for prefix in prefixes]
        return marked

    tagger = our_tagger(None, (words(train[0]), list(map(bioes, train[1]))), settings)
    return tagger._replace(predict=lambda X: tagger.predict(words(X)))


def megabytes(model: SequenceSVM) -> float:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.stat().st_size / 1e6


def crfsuite_tagger(transform: Callable, train: tuple, settings: dict) -> Tagger:
    start, params = time.process_time(), {"feature.possible_transitions": True, **settings}
    trainer = pycrfsuite.Trainer(params.pop("algorithm"), params, verbose=False)
    for tokens, tags in zip(transform(train[0]), train[1], strict=True):
        trainer.append(tokens, tags)
    tagger = pycrfsuite.Tagger()
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(path := f"{folder}/model")
        tagger.open(path)  # which reads all of it
        size = Path(path).stat().st_size / 1e6
    return Tagger(lambda X: [tagger.tag(tokens) for tokens in transform(X)], time.process_time() - start, size)


def measure(name: str, corpus: Corpus, fit: Callable, grid: list[dict]) -> None:
    """Print a row for each setting, and one with the test score of the best."""
    best = None
    for settings in grid:
        tagger = fit(corpus.tuning, settings)
        score = corpus.score(corpus.dev[1], tagger.predict(corpus.dev[0]))
        print(f"| {name} | {settings} | {100 * score:.2f} | | {tagger} |", flush=True)
        if best is None or score > best[0]:
            best = score, settings, tagger
    score, settings, tagger = best
    if corpus.tuning is not corpus.train:
        tagger = fit(corpus.train, settings)
    test = corpus.score(corpus.test[1], tagger.predict(corpus.test[0]))
    print(f"| **{name}** | {settings} | {100 * score:.2f} | **{100 * test:.2f}** | {tagger} |", flush=True)


def confidence(corpus: Corpus) -> None:
    """Train with the defaults, calibrate on the development data, and judge on the test data."""
    model, (X, y) = SequenceSVM(features=corpus.features).fit(*corpus.train).calibrate(*corpus.dev), corpus.test
    pairs = list(zip(chain(*model.predict_tokens(X)), chain(*y), strict=True))
    wrong = np.array([token.label != label for token, label in pairs])
    ranked = wrong[np.argsort([token.margin for token, _ in pairs], kind="stable")]
    print()
    for share in (0.02, 0.05, 0.1):
        held = ranked[: int(share * len(ranked))].sum() / ranked.sum()
        print(f"The least confident {share:.0%} of tokens hold {held:.1%} of the {ranked.sum():,} errors.")
    found = zip(model.predict_spans(X), map(chunks, y), strict=True)
    spans = [(span.probability, span[:3] in truth) for spans, truth in found for span in spans]
    tokens = [(token.probability, token.label == label) for token, label in pairs]
    for name, outcomes in (("spans", spans), ("tokens", tokens)):
        print(f"Expected calibration error of {len(outcomes):,} {name}: {calibration_error(outcomes):.4f}")


def calibration_error(outcomes: list[tuple[float, bool]], n_bins: int = 10) -> float:
    """The mean distance between probability and frequency, over bins of equal width."""
    probability, right = np.array(outcomes).T
    bins = np.minimum(probability * n_bins, n_bins - 1).astype(int)
    return np.abs(np.bincount(bins, probability - right)).sum() / len(outcomes)


def sizes(corpus: Corpus) -> None:
    model, (X, y) = SequenceSVM(features=corpus.features).fit(*corpus.train), corpus.test
    print("\n| Weights | MB | Test |\n| --- | --- | --- |")
    for most in (None, 300_000, 100_000, 30_000):
        if most:
            model.prune(max_weights=most)
        score = corpus.score(y, model.predict(X))
        print(f"| {np.count_nonzero(model.coef_):,} | {megabytes(model):.2f} | {100 * score:.2f} |", flush=True)


FURTHER = {"conll2002-es": ("confidence", confidence), "conll2000": ("sizes", sizes)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sets", nargs="*", metavar="SET", help=f"some of {', '.join(SETS)}")
    parser.add_argument(
        "--only", choices=["defaults", "tuned", "crfsuite", "usual", "bioes", "confidence", "sizes"], action="append"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", InputWarning)
    for name in arguments.sets or SETS:
        corpus = SETS[name](arguments.data)
        ours, same = partial(our_tagger, corpus.features), partial(crfsuite_tagger, corpus.features.transform)
        rows = {
            "defaults": ("structmargin, defaults", ours, [{}]),
            "tuned": ("structmargin", ours, OUR_GRID),
            "crfsuite": ("CRFsuite, our features", same, SAME_FEATURES_GRIDS[name]),
        }
        if name == "conll2002-es":
            rows["bioes"] = ("structmargin, words alone, BIOES", words_and_bioes, OUR_GRID[1:3])
            rows["usual"] = ("CRFsuite, usual features", partial(crfsuite_tagger, usual_features), CRFSUITE_GRID)
        print(f"\n## {name}\n\n| Tagger | Settings | Development | Test | CPU seconds | MB |\n" + "| --- " * 6 + "|")
        for key, (title, fit, grid) in rows.items():
            if key in (arguments.only or rows):
                measure(title, corpus, fit, grid)
        if name in FURTHER and (not arguments.only or FURTHER[name][0] in arguments.only):
            FURTHER[name][1](corpus)


if __name__ == "__main__":
    main()
