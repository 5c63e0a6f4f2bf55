"""Tagging one `usaddress` address a call, as a service does, against python-crfsuite."""

import gzip
import string
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from xml.etree import ElementTree

import structmargin

from . import crfsuite_script
from .measure import Outcome, Work, timed
from .rows import Contender, Race

_PASSES = 50  # one pass takes about 10 ms, which is too short to time on a shared machine
_DIRECTIONS = {"n", "s", "e", "w", "ne", "nw", "se", "sw", "north", "south", "east", "west"}
_STREETS = {"st", "street", "ave", "avenue", "rd", "road", "dr", "drive", "blvd", "ln", "lane", "hwy", "ct", "way"}
_VOWELS = set("aeiou")


def addresses(work: Work, part: str) -> tuple[list[list[str]], list[list[str]]]:
    with gzip.open(work.data / f"usaddress/{part}.xml.gz") as file:
        found = list(ElementTree.parse(file).getroot())[: 200 if work.quick else None]
    return [[token.text.strip() for token in each] for each in found], [[token.tag for token in each] for each in found]


def _word_features(word: str) -> dict[str, str | bool]:
    bare = word.strip(string.punctuation).lower()
    is_number = bare.isdigit()
    return {
        "word": not is_number and bare,
        "length": f"{'digits' if is_number else 'letters'}{len(bare)}",
        "digits": "all" if is_number else "none" if bare.isalpha() else "some",
        "round": is_number and bare.endswith("0"),
        "ending": word[-1] if word[-1] in string.punctuation else False,
        "abbreviated": word.endswith("."),
        "direction": bare in _DIRECTIONS,
        "street": bare in _STREETS,
        "vowels": not _VOWELS.isdisjoint(bare[1:]),
    }


def feature_dicts(words: list[str]) -> list[dict]:
    """Nine features of each word, with its neighbours' in nested dicts, as address parsers built on CRFsuite have."""
    own = list(map(_word_features, words))
    before, after = [{"start": True}, *own[:-1]], [*own[1:], {"end": True}]
    return [token | {"previous": left, "next": right} for token, left, right in zip(own, before, after, strict=True)]


def our_tagger(work: Work, from_words: bool) -> Callable[[list], list]:
    path = work.scratch / f"address-{'words' if from_words else 'dicts'}.ssvm"

    def train() -> bytes:
        X, y = addresses(work, "train")
        structmargin.SequenceSVM().fit(X if from_words else list(map(feature_dicts, X)), y).save(path)
        return path.read_bytes()

    path.write_bytes(work.cached(path.stem, train, ours=True))
    predict = structmargin.load_predictor(path).predict
    return lambda tokens: predict([tokens])[0]


def peer_tagger(work: Work, from_words: bool) -> Callable[[list], list]:
    import pycrfsuite

    path = work.scratch / "address.crfsuite"

    def train() -> bytes:
        X, y = addresses(work, "train")
        trainer = crfsuite_script.filled(zip(map(feature_dicts, X), y, strict=True))
        crfsuite_script.train(trainer, path, "lbfgs", c1=0.1, c2=0.01, max_iterations=100)
        return path.read_bytes()

    path.write_bytes(work.cached("address-peer", train))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return (lambda words: tagger.tag(feature_dicts(words))) if from_words else tagger.tag


def one_call(work: Work, tagger: Callable[[Work, bool], Callable[[list], list]], from_words: bool) -> Outcome:
    """The median time of a call, over several passes through the test addresses. Each call gets new dicts."""
    tag, (X, y) = tagger(work, from_words), addresses(work, "test")
    for words in addresses(work, "train")[0][:200]:  # loads the compiled code
        tag(words if from_words else feature_dicts(words))
    X, y = X * _PASSES, y * _PASSES
    seconds, found = [], []
    with timed() as outcome:
        for words in X:
            tokens = words if from_words else feature_dicts(words)
            start = time.perf_counter()
            labels = tag(tokens)
            seconds.append(time.perf_counter() - start)
            found.append(labels)
    outcome.wall = outcome.cpu = median(seconds)  # few calls wait for their core, so this serves for both clocks
    outcome.score = 100 * sum(labels == truth for labels, truth in zip(found, y, strict=True)) / len(y)
    outcome.note = f"{outcome.score:.1f}% of addresses right"
    return outcome


def _race(key: str, title: str, from_words: bool) -> Race:
    def contender(name: str, tagger: Callable, needs: str | None = None) -> Contender:
        run = partial(one_call, tagger=tagger, from_words=from_words)
        return Contender(name, run, needs, prepare=partial(tagger, from_words=from_words))

    ours, peer = contender("structmargin", our_tagger), contender("python-crfsuite", peer_tagger, "pycrfsuite")
    return Race(key, title, ours, peer)


ROWS = [
    _race("call-dicts", "One `usaddress` address a call, from the same feature dicts", from_words=False),
    _race("call-words", "The same from words: built-in features, against the dicts made in Python", from_words=True),
]
