"""Training on a real local cluster of worker processes."""

import asyncio
import gc
import os
import signal
import threading
import time
from contextlib import nullcontext
from functools import partial
from itertools import chain, pairwise

import dask
import numpy as np
import pytest
from dask.distributed import Client
from distributed.protocol import deserialize, serialize
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning

import structmargin
from structmargin import InputError, MulticlassSVM, SequenceSVM, StructuralSVM, distributed, load
from structmargin.distributed import rounds
from structmargin.distributed.cluster import connect
from structmargin.distributed.messages import Message, Request
from structmargin.distributed.pool import WorkerPool
from structmargin.distributed.shard import Shard
from structmargin.distributed.worker_state import WorkerState
from structmargin.engine.dual.state import Dual
from tests import qp, tiny
from tests.base.test_alternation import chains
from tests.cli.commands import run
from tests.engine.problems import classes, outputs, separable, weights_of
from tests.stored.shared import plain
from tests.tasks.custom import own_structures

pytestmark = [pytest.mark.xdist_group("cluster"), pytest.mark.slow]
TIGHT = {"tol": 1e-3, "max_iter": 3000}


@pytest.fixture(scope="module")
def cluster():
    with connect(workers=2) as client:
        yield client


@pytest.fixture
def client(cluster):
    cluster.wait_for_workers(2, timeout=120)
    return cluster


def cut(bounds, *columns):
    return [tuple(column[start:stop] for column in columns) for start, stop in pairwise(bounds)]


def by_label(seed):
    """Sorted, so that most shards lack most labels."""
    X, y, costs, weights = classes(seed, n=24)
    order = np.argsort(y, kind="stable")
    return X[order], y[order], costs, weights


@pytest.mark.parametrize("bounds", [[0, 24], [0, 19, 24], [0, 1, 9, 9, 20, 24]])
def test_any_shards_bracket_the_optimum(client, bounds):
    X, y, _, weights = by_label(0)
    weights[[3, 22]] = 0
    model = distributed.fit(MulticlassSVM(C=0.3, **TIGHT), cut(bounds, sparse.csr_array(X), y, weights), client)
    examples = outputs(X, y)
    qp.assert_brackets(model, qp.optimum(examples, 0.3, sample_weight=weights), gap=1e-3)
    assert model.primal_ == pytest.approx(qp.primal(weights_of(model), examples, 0.3, sample_weight=weights))
    assert model.slacks_ == pytest.approx(qp.slacks(weights_of(model), examples) * (weights > 0), abs=1e-9)
    assert model.history_[-1]["rounds"] > 0 and model.history_[-1]["bytes"] > 0


@pytest.mark.parametrize(("rescaling", "penalty"), qp.FORMULATIONS)
def test_every_formulation_with_a_prior_and_bounds(client, rescaling, penalty):
    X, y = own_structures.problem(1, n=10)
    prior, bounded = np.linspace(-0.5, 0.5, 8), [0, 3, 6]
    structure = own_structures.variant(own_structures.Served, nonnegative=bounded)
    objective = {"C": 0.2, "rescaling": rescaling, "penalty": penalty}
    model = distributed.fit(
        StructuralSVM(structure, prior=prior, **objective, **TIGHT), cut([0, 3, 6, 8, 10], X, y), client
    )
    optimum = qp.optimum(own_structures.all_outputs(X, y), prior=prior, nonnegative=bounded, **objective)
    qp.assert_brackets(model, optimum, gap=1e-3)
    assert (model.coef_[bounded] >= 0).all()


@pytest.mark.parametrize("settings", [{"C": np.inf}, {"C": 0.5, "epsilon": 0.001, "penalty": "quadratic"}])
def test_a_hard_margin_and_epsilon(client, settings):
    X, y, costs = separable(0)
    model = distributed.fit(MulticlassSVM(loss=costs, tol=0.005, **settings), cut([0, 4, 9], X, y), client)
    assert model.converged_
    qp.assert_brackets(model, qp.optimum(outputs(X, y, costs), model.C, penalty=model.penalty), gap=0.005)


@pytest.mark.parametrize("make", [make for make in tiny.ALL if make is not tiny.search])
def test_every_estimator_gives_an_ordinary_model(client, make, tmp_path):
    estimator, X, y = make()
    alone = clone(estimator).fit(X, y)
    model = distributed.fit(estimator, cut([0, 5, 12, 14], X, y), client)
    assert model is estimator and model.converged_ and len(model.slacks_) == 14
    if make is not tiny.homology:  # its alternation may settle on other alignments
        assert model.dual_ <= alone.primal_ and alone.dual_ <= model.primal_
    assert model.score(X, y) == pytest.approx(alone.score(X, y), abs=0.25)
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model", **({"structure": model.structure} if make is tiny.structural else {}))
    parts = client.gather(distributed.predict(loaded, [X[:6], dask.delayed(lambda: X[6:])()], client))
    assert [plain(each) for part in parts for each in part] == [plain(each) for each in model.predict(X)]


@pytest.mark.parametrize("loses_a_worker", [False, True])
def test_rounds_of_completing_unknown_labels(client, monkeypatch, loses_a_worker):
    X, y = chains()
    y[:5] = [[label or 0 for label in tags] for tags in y[:5]]  # the first shard has no unknown label
    alone, starts, call = SequenceSVM(tol=1e-3).fit(X, y), [], WorkerPool.call

    def losing(pool, step, *arguments):
        starts.extend([step] * (step == "start"))
        replies = call(pool, step, *arguments)
        if loses_a_worker and step == "propose" and len(starts) == 2:
            starts.append("lost")
            pool._give_up({pool._homes[2]})
        return replies

    monkeypatch.setattr(WorkerPool, "call", losing)
    with pytest.warns(UserWarning, match="Lost the worker") if loses_a_worker else nullcontext():
        model = distributed.fit(SequenceSVM(tol=1e-3), cut([0, 5, 20, 40], X, y), client)
    assert model.settled_ and model.gap_ <= 1e-3 and model.objectives_[-1] <= model.primal_ + 1e-9
    assert model.objectives_[-1] == pytest.approx(alone.objectives_[-1], rel=0.03)
    assert all(after <= before * 1.002 for before, after in pairwise(model.objectives_))
    assert next(entry for entry in model.history_ if entry["round"] == model.n_rounds_)["dual"] > 0.9 * model.dual_


def test_rounds_of_completing_the_labels_of_graphs(client):
    from tests.tasks.graph.test_estimator import tiny_graphs
    from tests.tasks.graph.test_incomplete import COSTS, OBSERVED, latent_objective

    X, y = tiny_graphs(0)[0], [[0, 1, 2, 0], *OBSERVED[1:]]  # the first shard has no unknown label
    model = distributed.fit(structmargin.GraphSVM(C=0.7, loss=COSTS), cut([0, 1, 3, 5], X, y), client)
    assert (
        model.settled_ and model.gap_ <= 0.01 and model.objectives_[-1] == pytest.approx(latent_objective(model, X, y))
    )
    assert all(after <= before * 1.011 for before, after in pairwise(model.objectives_))


def test_shards_share_the_scaling_and_the_tree_of_labels(client):
    estimator, X, y = tiny.multilabel()
    alone = clone(estimator).set_params(tol=1e-4).fit(X, y)
    model = distributed.fit(clone(alone), cut([0, 5, 12, 14], X, y), client)
    assert model.pair_weights_ == pytest.approx(alone.pair_weights_, abs=0.1)
    assert np.allclose(model._model.scaling.factor, alone._model.scaling.factor)


def test_the_model_does_not_depend_on_how_shards_are_given(client):
    X, y, _, _ = by_label(1)
    a, b, c = pairs = cut([0, 8, 16, 24], X, y)
    expected = distributed.fit(MulticlassSVM(), pairs, client).coef_
    for shards in (
        [dask.delayed(tuple)(a), client.submit(tuple, b), partial(tuple, c)],
        [client.scatter([a])[0], (dask.delayed(b[0]), client.submit(np.array, b[1])), list(c)],
    ):
        assert np.array_equal(distributed.fit(MulticlassSVM(), shards, client).coef_, expected)


def kill_a_worker(client, address):
    os.kill(client.run(os.getpid, workers=[address])[address], signal.SIGKILL)


@pytest.mark.parametrize(("step", "occurrence"), [("pose", 1), ("propose", 8), ("read", 2)])
def test_a_killed_worker_costs_only_time(client, monkeypatch, step, occurrence):
    X, y, _, _ = by_label(2)
    calls, call = [], WorkerPool.call

    def call_and_kill(pool, name, *arguments):
        calls.append(name)
        if name == step and calls.count(name) == occurrence:
            kill_a_worker(client, pool._homes[1])
        return call(pool, name, *arguments)

    monkeypatch.setattr(WorkerPool, "call", call_and_kill)
    shards = [dask.delayed(tuple)(shard) for shard in cut([0, 7, 12, 20, 24], X, y)]
    with pytest.warns(UserWarning, match="Lost the worker"):
        model = distributed.fit(MulticlassSVM(C=0.3, **TIGHT), shards, client)
    optimum = qp.optimum(outputs(X, y), 0.3)
    qp.assert_brackets(model, optimum, gap=1e-3)
    assert max(entry["dual"] for entry in model.history_) <= optimum + 1e-9


def test_a_worker_lost_while_shards_load_leaves_no_stale_copies(client, monkeypatch):
    X, y, _, _ = by_label(2)
    replies, offers = WorkerPool._replies, []

    def lose_the_first(pool, calls):
        results = replies(pool, calls)
        if len(offers) == 1:
            pool._give_up({calls[0].home})
        return results

    def in_another_order(client):
        offers.append(sorted(client.nthreads(), reverse=bool(offers)))
        return offers[-1]

    monkeypatch.setattr(WorkerPool, "_replies", lose_the_first)
    monkeypatch.setattr("structmargin.distributed.pool.checked_workers", in_another_order)
    with pytest.warns(UserWarning, match="Lost the worker"):
        model = distributed.fit(MulticlassSVM(C=0.3, **TIGHT), cut([0, 7, 12, 24], X, y), client)
    qp.assert_brackets(model, qp.optimum(outputs(X, y), 0.3), gap=1e-3)


def test_workers_that_share_a_process_give_the_same_model(client):
    shards = cut([0, 7, 12, 24], *by_label(2)[:2])
    expected = distributed.fit(MulticlassSVM(), shards, client).coef_
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(processes=False, protocol="tcp", set_as_default=False, **options) as threaded:
        assert np.array_equal(distributed.fit(MulticlassSVM(), shards, threaded).coef_, expected)
        with pytest.warns(ConvergenceWarning):
            distributed.fit(MulticlassSVM(tol=1e-12, max_iter=10), shards, threaded)


@pytest.mark.filterwarnings("error")
def test_a_large_shard_is_sent_without_a_warning(client):
    X, y = np.tile(np.eye(2, 1000), (1000, 1)), [0, 1] * 1000
    assert distributed.fit(MulticlassSVM(), [(X, y)], client).score(X, y) == 1


def test_a_shard_that_keeps_killing_its_worker_ends_the_run(client, monkeypatch):
    monkeypatch.setattr("structmargin.distributed.pool._MAX_LOSSES", 2)
    with (
        pytest.warns(UserWarning, match="Lost"),
        pytest.raises(InputError, match="shard 0 has lost its worker 2 times"),
    ):
        distributed.fit(MulticlassSVM(), [partial(os._exit, 1)], client)


def test_a_local_cluster_keeps_a_worker_that_is_restarting():
    with dask.config.set({"distributed.deploy.lost-worker-timeout": "1ms"}), connect(workers=1) as client:
        (killed,) = client.nthreads()
        kill_a_worker(client, killed)
        while killed in client.nthreads():
            time.sleep(0.01)
        client.wait_for_workers(1, timeout=60)
        assert client.submit(abs, -1).result() == 1


def test_a_checkpoint_is_kept_by_each_shard(client, tmp_path):
    X, y, _, _ = by_label(3)
    shards, model = cut([0, 10, 24], X, y), MulticlassSVM(C=0.3, checkpoint=tmp_path / "state", tol=1e-3, max_iter=2)
    with pytest.warns(ConvergenceWarning):
        first = distributed.fit(model, shards, client).history_
    distributed.fit(model.set_params(max_iter=1000), shards, client)
    assert model.history_[:3] == first and model.history_[3]["dual"] == pytest.approx(first[-1]["dual"])
    qp.assert_brackets(model, qp.optimum(outputs(X, y), 0.3), gap=1e-3)


def holdings(client):
    def tasks(dask_scheduler):
        return list(dask_scheduler.tasks)

    def objects():
        return [repr(each) for each in gc.get_objects() if type(each) in (WorkerState, Shard, Dual)]

    return {*client.run_on_scheduler(tasks), *chain(*client.run(objects).values())}


@pytest.fixture
def leaves_nothing(client, monkeypatch):
    """The test must free the cluster with no help from a garbage collector, though every wait times out."""
    monkeypatch.setattr("structmargin.distributed.pool._POLL", 0.001)
    client.run(gc.collect)
    earlier = holdings(client)

    def check():
        deadline = time.monotonic() + 60  # freeing takes a message to the scheduler and one to each worker
        while (left := holdings(client) - earlier) and time.monotonic() < deadline:
            time.sleep(0.02)
        assert not left

    gc.disable()
    client.run(gc.disable)
    yield check
    gc.enable()
    client.run(gc.enable)


def test_a_finished_run_frees_the_workers(client, leaves_nothing):
    X, y, _ = separable(0)
    shards = [dask.delayed(tuple)(shard) for shard in cut([0, 4, 9], X, y)]
    assert distributed.fit(MulticlassSVM(), shards, client).converged_
    leaves_nothing()


def test_ctrl_c_leaves_a_model_and_frees_the_workers(client, monkeypatch, leaves_nothing):
    def interrupt(self):
        raise KeyboardInterrupt

    monkeypatch.setattr(rounds.Rounds, "add_and_sweep", interrupt)
    X, y, _ = separable(0)
    model = MulticlassSVM(tol=1e-9)
    with pytest.raises(KeyboardInterrupt):
        distributed.fit(model, cut([0, 4, 9], X, y), client)
    assert model.interrupted_ and model.score(X, y) == 1
    leaves_nothing()


@pytest.mark.parametrize("fault", ["search", "reading"])
def test_an_error_frees_the_workers_while_its_traceback_lives(client, leaves_nothing, fault):
    X, y = own_structures.problem(0)
    shards = [dask.delayed(tuple)(shard) for shard in cut([0, 3, 7], X, y)]
    if fault == "reading":
        shards.append(partial(int, "gave up"))
    with pytest.raises(ValueError) as caught:
        distributed.fit(StructuralSVM(own_structures.Failing(X[5])), shards, client)
    leaves_nothing()
    assert "gave up" in str(caught.value)


def test_an_error_that_cannot_be_pickled_comes_back_as_text(client):
    def read():
        raise OSError("no such table", threading.Lock())

    with pytest.raises(RuntimeError, match=r"OSError: .*no such table") as caught:
        distributed.fit(MulticlassSVM(), [read], client)
    assert "in read" in caught.value.__notes__[-1]


@pytest.mark.parametrize("n", [3, 30_000])
def test_a_message_opens_as_arrays_that_kernels_take(client, n):
    sent = (np.arange(n, dtype=np.int32), np.ones((n, 2)).T, np.arange(2.0 * n)[::2])
    message = client.submit(lambda there: Message(there.open()), Message(Request([], [], "", sent))).result()
    for given, arrived in zip(sent, message.open().arguments, strict=True):
        assert np.array_equal(given, arrived) and arrived.flags.writeable and arrived.flags.aligned
    assert 0 < message.n_bytes - sum(each.nbytes for each in sent) < 1000


def test_large_arrays_stay_out_of_the_pickle_that_a_scheduler_asks_for():
    values = np.arange(30_000.0)
    header, frames = serialize(Message(Request([], [], "", (values,))), context={"pickle-protocol": 4})
    assert len(frames[0]) < 1000 and np.shares_memory(np.frombuffer(frames[1]), values)
    assert np.array_equal(deserialize(header, frames).open().arguments[0], values)


def test_a_reply_may_take_longer_to_arrive_than_a_poll(client, monkeypatch):
    gather, cancelled = client._gather_remote, []

    async def slowly(*arguments):
        try:
            await asyncio.sleep(0.03)
        except asyncio.CancelledError:
            cancelled.append(arguments)
            monkeypatch.undo()
            raise
        return await gather(*arguments)

    monkeypatch.setattr("structmargin.distributed.pool._POLL", 0.01)
    monkeypatch.setattr(client, "_gather_remote", slowly)
    assert distributed.fit(MulticlassSVM(), [(np.eye(2), [0, 1])], client).converged_
    assert not cancelled


def test_errors_and_warnings_come_back_with_their_place(client):
    X, y = own_structures.problem(0)
    with pytest.raises(InputError, match=r"shard 1, sample 2: .*gave up") as caught:
        distributed.fit(StructuralSVM(own_structures.Failing(X[5])), cut([0, 3, 7], X, y), client)
    assert "in scores" in caught.value.__notes__[-1]
    X[4, 1] = np.nan
    with pytest.raises(InputError, match="shard 1, sample 1: feature 1 is NaN"):
        distributed.fit(MulticlassSVM(), cut([0, 3, 7], X, np.arange(7) % 2, np.arange(7) != 3), client)
    tagged = [([["a", "b"]] * 200, [["B-X", "I-X"]] * 200), ([["c", "b"]], [["O", "I-X"]])]
    with pytest.warns(structmargin.InputWarning, match="shard 1, sample 0, token 1"):
        distributed.fit(SequenceSVM(tol=0.5), tagged, client)


@pytest.mark.parametrize(
    ("estimator", "shards", "message"),
    [
        (MulticlassSVM(kernel="rbf"), None, "every worker would need all the data"),
        (StructuralSVM(own_structures.Squared()), None, "every worker would need all the data"),
        (MulticlassSVM(solver="cutting_plane"), None, "dual_ascent"),
        (MulticlassSVM(warm_start=True), None, "checkpoint"),
        (MulticlassSVM(), [], "no shards"),
        (MulticlassSVM(), [np.eye(2)], r"shard 0 must be \(X, y\)"),
        (MulticlassSVM(), [(np.eye(2), [0, 1]), (np.eye(2), [0])], "shard 1: X has 2 examples but y has 1"),
        (MulticlassSVM(), [(np.eye(2), [0, 1]), (np.eye(3), [0, 1, 1])], "shard 0 has 2 features"),
        (MulticlassSVM(), [(np.eye(2), [0, 1], [0, 0])], "no training examples"),
    ],
)
def test_refusals(client, estimator, shards, message):
    with pytest.raises(InputError, match=message):
        distributed.fit(estimator, [(np.eye(2), [0, 1])] if shards is None else shards, client)


def test_a_worker_of_another_version_is_reported(client):
    def set_version(version):
        import structmargin

        structmargin.__version__ = version

    address = min(client.nthreads())
    client.run(set_version, "0.0.1", workers=[address])
    try:
        with pytest.raises(InputError, match=f"{address} has structmargin 0.0.1"):
            distributed.fit(MulticlassSVM(), [(np.eye(2), [0, 1])], client)
    finally:
        client.run(set_version, structmargin.__version__)


def test_the_local_cluster_listens_on_loopback_only(client):
    import psutil

    processes = [psutil.Process(), *map(psutil.Process, client.run(os.getpid).values())]
    hosts = {each.laddr.ip for process in processes for each in process.net_connections() if each.status == "LISTEN"}
    assert hosts == {"127.0.0.1"}


def test_the_command_line(client, tmp_path):
    a, b, model = tmp_path / "a.svm", tmp_path / "b.svm", tmp_path / "model"
    a.write_text("1 1:1\n2 2:1\n1 1:0.5 2:0.1\n")
    b.write_text("3 3:1\n2 2:1 5:0.2\n")
    alone = run("train", "multiclass", a, b, "-o", model, "--json").json
    for where in (["--scheduler", client.scheduler.address], ["--workers", 1]):
        shared = run("train", "multiclass", a, b, "-o", model, "--json", *where).json
        assert shared["dual"] <= alone["primal"] and alone["dual"] <= shared["primal"] and shared["gap"] <= 0.01
        assert (shared["n_examples"], shared["n_features"]) == (5, alone["n_features"])
        assert run("evaluate", model, b, "--json").json["accuracy"] == 1
    b.write_text("3 3:1\n2 2:x\n")
    failed = run("train", "multiclass", a, b, "-o", model, "--scheduler", client.scheduler.address)
    assert failed.status == 1 and "b.svm, line 2" in failed.err
    missing = run("train", "multiclass", a, tmp_path / "c.svm", "-o", model, "--scheduler", client.scheduler.address)
    assert missing.status == 1 and "c.svm" in missing.err


@pytest.mark.parametrize(("C", "epsilon"), [(1.0, None), (1e4, None), (1.0, 0.01)])
def test_unscaled_features_converge(client, C, epsilon):
    X, y = load_wine(return_X_y=True)
    model = distributed.fit(MulticlassSVM(C=C, epsilon=epsilon), cut([0, 50, 120, len(y)], X, y), client)
    assert model.converged_ and model.n_iter_ < 60
    qp.assert_brackets(model, qp.optimum(outputs(X, y), C), gap=0.01 if epsilon is None else 1)
    assert model.primal_ == pytest.approx(qp.primal(weights_of(model), outputs(X, y), C))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_the_bounds_of_a_search_keep_the_certificate_true_on_a_cluster(client):
    from tests.engine.test_bounds import Blind, data

    X, y, examples = data()
    model = distributed.fit(StructuralSVM(Blind()), cut([0, 5, 12], X, y), client)
    qp.assert_brackets(model, qp.optimum(examples, 1), gap=1)
    assert model.primal_ == pytest.approx(qp.primal(model.coef_, examples, 1))
    assert model.n_iter_ < 100 and model.gap_ - 0.011 < model.search_gap_


def test_the_components_of_graphs_give_one_slack_for_each_graph(client):
    from tests.tasks.graph.test_estimator import all_outputs, tiny_graphs
    from tests.tasks.graph.test_estimator import weights_of as graph_weights

    X, y = tiny_graphs(0)
    model = distributed.fit(structmargin.GraphSVM(pairwise="potts", C=1, **TIGHT), cut([0, 2, 4, 5], X, y), client)
    examples = all_outputs(X, y, "potts")
    qp.assert_brackets(model, qp.optimum(examples, 1, nonnegative=[0, 1]), gap=1e-3)
    assert model.slacks_ == pytest.approx(qp.slacks(graph_weights(model), examples), abs=1e-6)
    assert model.searches_ == {"elimination": 10}
