"""Bracket F1, training time and parsing speed of the default parser, on sentences of at most 40 words.

Usage: python -m benchmarks.quality.grammar DATA [craft] [ptb-sample] [pcfg] [round-trip] [--dev] [--n-jobs N]
"""

import argparse
import resource
import time
from pathlib import Path

import numpy as np

from benchmarks.datasets.grammar import craft, ptb_sample
from benchmarks.paper.parsing import pcfg, tags
from structmargin import GrammarSVM, Tree, read_treebank
from structmargin.metrics import bracket_scores
from structmargin.ragged import offsets_of
from structmargin.tasks.grammar.binarising import Derivations, derive
from structmargin.tasks.grammar.grammar import Grammar, RuleCounts

MAX_LENGTH = 40
TREEBANKS = {"craft": craft, "ptb-sample": ptb_sample}
ARCHIVES = ("craft/penn.tar.gz", "ptb-sample/combined.tar.gz", "gum/const.tar.gz")
PARTS = (*TREEBANKS, "pcfg", "round-trip")


def _report(name: str, model, X: list, true: list[Tree]) -> None:
    start = time.process_time()
    trees = model.predict(X)
    rate, scores = len(X) / (time.process_time() - start), bracket_scores(true, trees)
    print(
        f"{name}: precision {scores.precision:.2%}, recall {scores.recall:.2%}, F1 {scores.f1:.2%}, exact match "
        f"{scores.exact_match:.1%}, tags {scores.tag_accuracy:.2%}, {scores.n_unparsed} of {len(X):,} unparsed; "
        f"{rate:,.0f} sentences a CPU second",
        flush=True,
    )


def parser(name: str, train: list[Tree], test: list[Tree], n_jobs: int) -> None:
    """A model that carries a tagger has the same parser as one that does not, so one fit serves both rows."""
    words = [tree.words for tree in train]
    GrammarSVM(input="words").fit(words[:10], train[:10]).predict(words[:10])  # compiles
    wall, cpu = time.perf_counter(), time.process_time()
    model = GrammarSVM(input="words", n_jobs=n_jobs, verbose=True).fit(words, train).set_params(n_jobs=1)
    print(
        f"{name}: {len(train):,} trees to a gap of {model.gap_:.2%} in {model.n_iter_} passes, tagger included: "
        f"{time.perf_counter() - wall:.0f} s, {time.process_time() - cpu:.0f} CPU s, "
        f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.2f} GB so far"
    )
    _report(f"{name}, gold tags", model, [tree.tagged() for tree in test], test)
    _report(f"{name}, predicted tags", model, [tree.words for tree in test], test)


def round_trip(archive: Path) -> None:
    trees = [tree.cleaned() for tree in read_treebank(archive)]
    for context in ((0, 0), (1, None)):
        derivations = Derivations.of(derive(tree, *context) for tree in trees if tree.words)
        grammar = Grammar(RuleCounts.of(derivations))
        words = [tree.words for tree in trees if tree.words]
        undone = grammar.trees(grammar.encode(derivations), words, words, np.diff(offsets_of(words)), None)
        changed = sum(a.phrases != b.phrases for a, b in zip(undone, (t for t in trees if t.words), strict=True))
        print(f"{archive.parent.name}, parents and siblings {context}: {changed} of {len(trees):,} trees change")


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("data", type=Path)
    options.add_argument("parts", nargs="*", help=f"Some of {', '.join(PARTS)}. Default: all.")
    options.add_argument("--dev", action="store_true", help="Score the development split instead of the test split.")
    options.add_argument("--n-jobs", type=int, default=-1)
    given = options.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        options.error(f"unknown part {unknown.pop()!r}")
    parts, held_out = given.parts or PARTS, "dev" if given.dev else "test"
    for name, load in TREEBANKS.items():
        if name in parts:
            parser(name, load(given.data, "train", MAX_LENGTH), load(given.data, held_out, MAX_LENGTH), given.n_jobs)
    if "pcfg" in parts:
        train, test = (craft(given.data, part, MAX_LENGTH) for part in ("train", held_out))
        _report("craft, treebank PCFG, gold tags", pcfg(train), tags(test), test)
    for archive in ARCHIVES if "round-trip" in parts else ():
        round_trip(given.data / archive)


if __name__ == "__main__":
    main()
