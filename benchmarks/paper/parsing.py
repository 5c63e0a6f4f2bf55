"""The paper's section 5.5: a weighted grammar on tag sequences of at most 10 words, against a PCFG.

The paper used the Penn Treebank (4,098 training and 163 test sentences), which is not free. This uses CRAFT.
"""

import sys
import time
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from benchmarks.datasets.grammar import craft
from structmargin import GrammarSVM, Tree
from structmargin.engine.scoring.scorers import Weights
from structmargin.metrics import bracket_scores
from structmargin.tasks.grammar.model import GrammarModel

C_VALUES = (0.01, 0.03, 0.1, 0.3, 1.0)
GRAMMARS = [{"parents": parents, "siblings": siblings} for parents in (0, 1) for siblings in ("all", 2, 1)]
N_FOLDS = 6
METHODS = {
    "SVM₂, 0/1 loss": {"loss": "zero_one"},
    "SVM₂, F₁ loss, slack rescaling": {"loss": "f1", "rescaling": "slack"},
    "SVM₂, F₁ loss, margin rescaling": {"loss": "f1", "rescaling": "margin"},
}
PAPER_F1 = {"PCFG": 86.0, "best": 88.5}


def tags(trees: list[Tree]) -> list[tuple[str, ...]]:
    return [tree.tags for tree in trees]


def pcfg(trees: list[Tree], **params) -> GrammarModel:
    """The maximum-likelihood PCFG on the grammar that `GrammarSVM(**params)` reads off the trees."""
    task = GrammarModel(GrammarSVM(features="rules", **params).get_params())
    task.adopt([task.survey(tags(trees), trees)])
    task.finish(Weights([], task.grammar.log_probabilities()))
    return task


def _timed(function, *args, **params):
    start = time.process_time()
    return function(*args, **params), time.process_time() - start


def _lead_interval(test: list[Tree], ours: list[Tree], theirs: list[Tree]) -> np.ndarray:
    """The 95% interval of the lead in F1, by resampling distinct sentences: articles repeat some many times."""
    each = [
        [bracket_scores([true], [tree]) for true, tree in zip(test, trees, strict=True)] for trees in (ours, theirs)
    ]
    counts = np.array([[(2 * s.n_matched, s.n_true + s.n_predicted) for s in scores] for scores in each])
    distinct, group = np.unique([" ".join(tree.tags) for tree in test], return_inverse=True)
    n = len(distinct)
    draws = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), 1000)[:, group] @ counts
    f1 = draws[..., 0] / draws[..., 1]
    return 100 * np.percentile(f1[0] - f1[1], [2.5, 97.5])


def _svm(trees: list[Tree], **params) -> GrammarSVM:
    return GrammarSVM(penalty="quadratic", **params).fit(tags(trees), trees)


def _named(grammar: dict) -> str:
    return f"`{', '.join(f'{name}={value!r}' for name, value in grammar.items())}`"


def choose_grammar(train: list[Tree]) -> tuple[dict, list[str]]:
    """The grammar on which the SVM does best when runs of training articles are held out in turn, and all scores."""
    bounds = np.linspace(0, len(train), N_FOLDS + 1).astype(int)

    def held_out_f1(fit, **params) -> float:
        folds = (fit(train[:a] + train[b:], **params).predict(tags(train[a:b])) for a, b in pairwise(bounds))
        return 100 * bracket_scores(train, list(chain.from_iterable(folds))).f1

    scores = [(held_out_f1(_svm, loss="f1", C=0.1, **own), held_out_f1(pcfg, **own)) for own in GRAMMARS]
    return GRAMMARS[scores.index(max(scores))], [
        f"F₁ by {N_FOLDS}-fold cross-validation on the training split, with F₁ loss, margin rescaling and C = 0.1:",
        "",
        "| Grammar | SVM₂ | PCFG | Lead |",
        "| --- | ---: | ---: | ---: |",
        *(f"| {_named(g)} | {a:.1f} | {b:.1f} | {a - b:+.1f} |" for g, (a, b) in zip(GRAMMARS, scores, strict=True)),
        "",
    ]


def _experiment(train: list[Tree], dev: list[Tree], test: list[Tree], title: str, grammar: dict) -> list[str]:
    baseline, seconds = _timed(pcfg, train, **grammar)
    results = {"PCFG": (baseline, seconds, bracket_scores(dev, baseline.predict(tags(dev))).f1)}
    for name, params in METHODS.items():
        fits = [_timed(_svm, train, C=C, **params, **grammar) for C in C_VALUES]
        results[name] = max(((*fit, fit[0].score(tags(dev), dev)) for fit in fits), key=lambda result: result[2])
    predictions = {name: model.predict(tags(test)) for name, (model, _, _) in results.items()}
    scores = {name: bracket_scores(test, trees) for name, trees in predictions.items()}
    lines = [
        f"{title}, {_named(grammar)}, has {baseline.n_features:,} rules. It cannot derive {scores['PCFG'].n_unparsed} "
        "test sentences, which count against every method.",
        "",
        "| Method | C | Dev F₁ | Accuracy | Precision | Recall | F₁ | Constraints | Gap | CPU seconds |",
        "| --- |" + " ---: |" * 9,
    ]
    for name, (model, seconds, dev_f1) in results.items():
        s = scores[name]
        shares = " | ".join(f"{100 * share:.1f}" for share in (dev_f1, s.exact_match, s.precision, s.recall, s.f1))
        C, solved = ("", " | ") if name == "PCFG" else (model.C, f"{model.n_constraints_:,} | {model.gap_:.2%}")
        lines.append(f"| {name} | {C} | {shares} | {solved} | {seconds:.2f} |")
    best = max((name for name, params in METHODS.items() if params["loss"] == "f1"), key=lambda name: results[name][2])
    low, high = _lead_interval(test, predictions[best], predictions["PCFG"])
    lead = 100 * (scores[best].f1 - scores["PCFG"].f1)
    return [
        *lines,
        "",
        f"Of the F₁-loss models the development split picks {best}. Its test F₁ minus the PCFG's is {lead:+.2f} points "
        f"(95% bootstrap interval {low:+.1f} to {high:+.1f}).",
        "",
    ]


def run(data: Path) -> str:
    train, dev, test = (craft(data, part, 10) for part in ("train", "dev", "test"))
    for params in METHODS.values():
        _svm(train[:50], **params)  # compiles
    chosen, validation = choose_grammar(train)
    lines = [
        f"CRAFT, at most 10 words, tags as input: {len(train):,} training, {len(dev):,} development and {len(test):,} "
        "test sentences. The grammar is chosen on the training split, and C on the development split.",
        "",
        *validation,
        *_experiment(train, dev, test, "The chosen grammar", chosen),
        *_experiment(train, dev, test, "The treebank's own grammar", GRAMMARS[0]),
        f"On the Penn Treebank the paper has {PAPER_F1['PCFG']} for the PCFG and {PAPER_F1['best']} for its best SVM, "
        "after 3.4 CPU hours. CRAFT's short sentences are largely headings and captions, some repeated many times.",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    print(run(Path(sys.argv[1])))
