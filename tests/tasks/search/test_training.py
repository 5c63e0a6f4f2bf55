"""Scores that are trained to rank."""

import math
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from structmargin import InputError, SearchSVM, load_predictor
from structmargin.engine.objective import Objective
from structmargin.tasks.alignment.generator import family_examples
from structmargin.tasks.homology.database import codes_of
from structmargin.tasks.search import problem as problems
from structmargin.tasks.search.metrics import precisions
from structmargin.tasks.search.model import SearchModel
from tests import qp

X, y = family_examples(12, np.random.default_rng(0))
X_TEST, Y_TEST = family_examples(12, np.random.default_rng(1))


@pytest.fixture(scope="module")
def model():
    return SearchSVM().fit(X, y)


def log_length(subject, training):
    return math.log(max(len(subject), np.percentile(list(map(len, training)), 5)))


def scores_of(model, query, subjects):
    found = model.to_aligner().align_pairs([(query, subject) for subject in subjects])
    return np.array([one.score + model.length_weight_ * log_length(one.b, X) for one in found])


def test_training_improves_the_ranking_of_new_families(model):
    assert model.converged_ and model.dual_ <= model.primal_
    assert model.score(X_TEST, Y_TEST) > SearchSVM(C=1e-9, max_rounds=1).fit(X, y).score(X_TEST, Y_TEST) + 0.1


def test_the_rounds_lower_the_objective(model):
    objectives = model.objectives_
    assert len(objectives) == model.n_rounds_ == 3 and objectives == sorted(objectives, reverse=True)
    assert objectives[-1] <= model.primal_ * (1 + 1e-9)


def test_peptides_do_not_outrank_homologues_for_being_short(model):
    peptides = [X_TEST[0][start : start + 3] for start in range(0, 30, 3)]
    (hits,) = model.search(X_TEST[:1], [*peptides, X_TEST[1][:35] + X_TEST[-1][:30]], k=1)
    assert hits[0].index == len(peptides)


def test_the_score_is_scikit_learns_average_precision(model):
    expected = []
    for k, query in enumerate(X_TEST):
        related = np.delete(np.array(Y_TEST) == Y_TEST[k], k)
        expected.append(average_precision_score(related, np.delete(scores_of(model, query, X_TEST), k)))
    assert model.score(X_TEST, Y_TEST) == pytest.approx(np.mean(expected))
    assert precisions(np.array([2.0, 1.0]), np.array([2.0, 0.0])).tolist() == [1 / 2, 2 / 3]


def test_predict_gives_the_family_of_the_best_hit(model, tmp_path):
    model.save(tmp_path / "m")
    predictor, queries = load_predictor(tmp_path / "m"), [X[5][5:], *X_TEST[:8]]
    expected = [y[scores_of(model, query, X).argmax()] for query in queries]
    assert predictor.predict(queries).tolist() == expected and expected[0] == y[5]
    assert [hits[0].subject for hits in predictor.search(queries, max_evalue=math.inf)] == expected
    assert predictor.search(queries, X_TEST) == model.search(queries, X_TEST)
    assert model.predict(pd.DataFrame({"sequence": queries})).tolist() == expected


def test_the_model_does_not_depend_on_threads(model):
    other = SearchSVM(n_jobs=3).fit(X, y)
    assert (other.substitution_, other.length_weight_) == (model.substitution_, model.length_weight_)


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_the_search_finds_the_most_violated_output(rescaling, penalty, monkeypatch):
    """Against every choice of two decoys and every set of swapped pairs, with scores from the public aligner."""
    monkeypatch.setattr(problems, "N_DECOYS", 2)
    model, objective = SearchModel.with_defaults(flanks=0), Objective(1.0, rescaling, penalty)
    posed, start = model.prepare(X[:9], y[:9]), replace(model._given("prior"), mode="local")
    w = posed.space.prior + np.random.default_rng(0).normal(0, 0.4, model.n_features)
    model.weights, weight = w[:-1], problems.LENGTH_SCALE * w[-1]
    aligner = model.aligner

    def fixed_score(alignment):
        kinds = ["M" if "-" not in column else "ID"[column[0] == "-"] for column in zip(*alignment.gapped, strict=True)]
        gaps = [
            (aligner.gap_open, aligner.gap_extend)[a == b] for a, b in zip(kinds[1:], kinds, strict=False) if a != "M"
        ]
        return sum(aligner.matrix[alignment.a[i], alignment.b[j]] for i, j in alignment.pairs) + sum(gaps)

    assert len(posed.shortlists) == 8
    for query, (homologues, decoys) in posed.shortlists.items():
        assert (
            {y[k] for k in homologues} == {y[query]}
            and query not in homologues
            and y[query] not in {y[k] for k in decoys}
        )
        own = [fixed_score(start.align(X[query], X[k])) + weight * log_length(X[k], X[:9]) for k in homologues]
        others = [aligner.align(X[query], X[k]).score + weight * log_length(X[k], X[:9]) for k in decoys]
        best = 0.0
        for chosen in combinations(others, 2):
            leads = np.subtract.outer(own, chosen).ravel() / model.params["margin"]
            swapped = np.array(list(product((0, 1), repeat=len(leads))))[1:]
            best = max(best, objective.violation(swapped.mean(axis=1), swapped @ leads / len(leads)).max())
        found = posed.search(np.array([query]), w, objective, True)
        violations = objective.violation(found.loss, found.coefficients @ w[found.cells[:, 2]])
        assert violations.max(initial=0) == pytest.approx(best)


def test_flanks_surround_a_share_of_the_sequences(model):
    known = model._model.known
    flanked = problems.with_flanks(known, 0.25)
    before, after = ([bytes(codes_of(some, k).tolist()) for k in range(len(X))] for some in (known, flanked))
    assert all(map(bytes.__contains__, after, before)) and sum(map(bytes.__ne__, after, before)) == len(X) // 4


def test_large_families_are_sampled_in_turns(monkeypatch):
    monkeypatch.setattr(problems, "_MOST_QUERIES", 3)
    monkeypatch.setattr(problems, "_MOST_STRANGERS", 3)
    families = [0] * 20 + [1, 1, 2, 2]
    posed = SearchModel.with_defaults(margin=1000).prepare(X[:24], families)
    assert sorted(families[query] for query in posed.shortlists) == [0, 1, 2]
    assert all(len(own.decoys) == 2 for own in posed.shortlists.values())


def test_families_that_the_prior_tells_apart_keep_it():
    proteins = ["MKVLAAGIWHEQDPST" * 3, "MKVLAAGLWHEQDPNT" * 3, "CCYFRNCCGPYYFRRC" * 3, "CCYFRNCCGPWYFRKC" * 3]
    model = SearchSVM().fit(proteins, [7, 7, 9, 9])
    assert model.substitution_["W", "W"] == 11 and model.settled_
    assert model.predict(["YFRNCCGP"]).tolist() == [9]


@pytest.mark.parametrize(
    ("params", "families", "message"),
    [({}, "aaaa", "one family, 'a'"), ({}, "abcd", "no family has two"), ({"margin": 0}, "aabb", "margin must be")],
)
def test_what_cannot_be_trained(params, families, message):
    with pytest.raises(InputError, match=message):
        SearchSVM(**params).fit(X[:4], list(families))
