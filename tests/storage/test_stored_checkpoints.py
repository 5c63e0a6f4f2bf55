"""A checkpoint of release 0.1.0 resumes, for every estimator, even where a table's features have changed since."""

import tarfile
from collections import Counter

import pytest

from structmargin import InputError
from structmargin.engine.solvers import checkpoint, old_checkpoints
from structmargin.storage import container
from tests.stored.checkpoints import ARCHIVE, RUNS, train

pytestmark = pytest.mark.filterwarnings("ignore::structmargin.errors.InputWarning")
NEW_FEATURES = ["export", "taxonomy", "number-frame", "taxonomy-export", "inner-labels", "token-tables", "table-shards"]


@pytest.fixture
def folder(tmp_path):
    with tarfile.open(ARCHIVE) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def entries(sets):
    """The coefficients that are not 0, by constraint and cell."""
    found, total = old_checkpoints._as_candidates(sets), Counter()
    for k in range(len(found.example)):
        for cell, coefficient in zip(found.only(k).cells.tolist(), found.only(k).coefficients, strict=True):
            total[k, *cell] += coefficient
    return {key: value for key, value in total.items() if value}


def stored(path):
    with container.reading(path, "checkpoint") as state:
        return state


@pytest.mark.parametrize("name", [name for name in RUNS if name != "homology"])
def test_a_run_goes_on_to_the_optimum(name, folder):
    if name.endswith("shards"):
        pytest.importorskip("distributed")
    history = stored(min(folder.glob(f"{name}.shard*"), default=folder / name))["history"]
    resumed, fresh = train(name, folder / name, tol=1e-4), train(name, None, tol=1e-4)
    assert resumed.primal_ == pytest.approx(fresh.primal_, rel=2e-4)
    assert resumed.dual_ <= fresh.primal_ * (1 + 1e-9)
    if name not in NEW_FEATURES:
        assert resumed.history_[: len(history)] == history


@pytest.mark.parametrize("name", ["table", "sparse", "rbf", "taxonomy", "text", "template"])
def test_rebuilt_constraints_equal_the_stored_ones(name, folder, monkeypatch):
    """These runs have the same features as before, so only the digest says that they differ."""
    before, rebuilt = stored(folder / name)["sets"], []

    def recording(*arguments):
        rebuilt.append(old_checkpoints.carried_over(*arguments))
        return rebuilt[-1]

    monkeypatch.setattr(RUNS["taxonomy"][0], "node_weights", None)
    monkeypatch.setattr(checkpoint, "_data_digest", lambda learner: "other")
    monkeypatch.setattr(checkpoint, "carried_over", recording)
    assert train(name, folder / name, tol=0.05).converged_
    [after] = rebuilt
    assert entries(after) == pytest.approx(entries(before))
    assert after["b"].tolist() == pytest.approx(before["b"].tolist())
    assert after["beta"].tolist() == before["beta"].tolist()


@pytest.mark.parametrize("name", ["export", "taxonomy-export", "token-tables"])
def test_other_labels_are_still_refused(name, folder, monkeypatch):
    model, X, y = RUNS[name]
    monkeypatch.setitem(RUNS, name, (model, X, y[::-1]))
    with pytest.raises(InputError, match="from a run with other data"):
        train(name, folder / name, tol=0.05)


def test_another_loss_is_still_refused(folder, monkeypatch):
    monkeypatch.setattr(RUNS["taxonomy-export"][0], "loss", "distance")
    with pytest.raises(InputError, match="from a run with other data"):
        train("taxonomy-export", folder / "taxonomy-export", tol=0.05)


@pytest.mark.parametrize("tol", [1e-8, 0.05])
def test_homology_goes_on_though_a_later_round_may_have_other_alignments(folder, tol):
    history = stored(folder / "homology")["history"]
    model = train("homology", folder / "homology", tol)
    assert model.n_rounds_ > 1 and model.gap_ <= tol
    assert stored(folder / "homology")["history"][: len(history)] == history
