"""`fit` on a cluster."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from distributed import Client

from structmargin.base.model import AnyModel, raise_or_warn
from structmargin.base.trainer import Convert, M, P, T, Trainer
from structmargin.engine.latent import Completed
from structmargin.engine.settings import Settings
from structmargin.engine.solvers.certificate import Certificate
from structmargin.engine.solvers.checkpoint import Saver
from structmargin.engine.solvers.dual_ascent import dual_ascent
from structmargin.engine.solvers.run import Run
from structmargin.engine.solvers.solve import Solution, conclude
from structmargin.errors import InputError
from structmargin.native.blas import one_blas_thread

from .cluster import current
from .pool import WorkerLost, WorkerPool
from .rounds import Rounds
from .sources import listed

if TYPE_CHECKING:
    from structmargin.base.estimator import BaseSVM

E = TypeVar("E", bound="BaseSVM[Any]")


def fit(estimator: E, shards: Iterable[object], client: Client | None = None) -> E:
    """Fit an estimator on examples that stay on a Dask cluster's workers, and return it.

    The result is an ordinary model with the ordinary certificate. It depends on the shards and the seed, but not on
    the workers, unless one is lost. `slacks_` runs through the shards in order, and each entry of `history_` also has
    the `rounds` and the `bytes` of communication so far.

    Parameters
    ----------
    estimator
        Any estimator of this package, with the linear kernel and the default solver.
    shards : list
        Each is `(X, y)` or `(X, y, sample_weight)`; or a delayed object, a future or a function without arguments that
        gives one.
    client : dask.distributed.Client or None
        None takes the current client.
    """
    from sklearn.exceptions import ConvergenceWarning

    from structmargin.base.estimator import BaseSVM

    if not isinstance(estimator, BaseSVM):
        raise InputError(f"only this package's estimators train on shards, not {type(estimator).__name__}")
    model = estimator._new_model()
    solution = train(model, listed(shards), client)
    estimator._fitted = model
    raise_or_warn(solution, ConvergenceWarning)
    return estimator


def train(model: AnyModel, sources: list[object], client: Client | None, convert: Convert | None = None) -> Solution:
    """Train a model on shards, as `Model.train` does in one process. `convert` is applied to each shard's X and y."""
    settings = Settings.from_params(model.params)
    model.check_cluster()
    if settings.solver != "dual_ascent":
        raise InputError("solver='cutting_plane' takes one example at a time, so a cluster needs solver='dual_ascent'")
    if settings.warm_start:
        raise InputError("warm_start is not for a cluster, whose constraints end with the run; use checkpoint instead")
    with closing(WorkerPool(current(client), sources)) as pool:
        trainer = ClusterTrainer(pool, settings)
        kept = trainer.weigh(type(model)(model.params), convert)  # a copy that stays small while the model grows
        model.learn(trainer)
    return model.keep_results(trainer.solution, kept)


class ClusterTrainer(Trainer):
    def __init__(self, pool: WorkerPool, settings: Settings) -> None:
        self.pool, self.settings = pool, settings
        self._for_shards = replace(settings, n_jobs=None, random_state=0)
        self._start: np.ndarray | None = None  # the weights that the next solve starts from

    def weigh(self, model: AnyModel, convert: Convert | None) -> np.ndarray:
        """Check the shards and settle their sample weights. Returns the mask of the examples of positive weight."""
        totals: Counter[Hashable] = Counter()
        for some in self.pool.call_with_retry("validate", model, standing=True).values():
            totals.update(some)
        counts = self.pool.call_with_retry("weigh", model, dict(totals), convert, standing=True)
        self._sizes = {number: n - len(dropped) for number, (n, dropped) in counts.items()}
        if not any(self._sizes.values()):
            raise InputError("there are no training examples of positive weight in any shard")
        kept, start = np.ones(sum(n for n, _ in counts.values()), bool), 0
        for n, dropped in counts.values():
            kept[start + dropped] = False
            start += n
        return kept

    def prepare(self, model: AnyModel) -> None:
        model.adopt(list(self.pool.call_with_retry("survey", model).values()))
        self.repose(model)

    def repose(self, model: AnyModel) -> None:
        self._outlines = self.pool.call_with_retry("pose", model, self._for_shards, standing=True)
        if len({tuple(outline.space.offsets) for outline in self._outlines.values()}) > 1:
            raise InputError("the shards have features of different kinds or sizes")

    def measure(self, statistic: Callable[[P, np.ndarray], T]) -> list[T]:
        return list(self.pool.call_with_retry("measure", statistic).values())

    def complete(self, w: np.ndarray) -> Completed:
        self.pool.forget("start")  # a rebuilt shard must complete its outputs before it starts
        replies = self.pool.call_with_retry("complete", self._for_shards, w, standing=True)
        self._outlines = {number: outline for number, (_, outline) in replies.items()}
        n_changed, penalties, exact, carries_on = zip(*(completed for completed, _ in replies.values()), strict=True)
        self._start = w if all(carries_on) else None
        return Completed(sum(n_changed), sum(penalties), all(exact), all(carries_on))

    def fit_other(self, model: M, convert: Convert) -> M:
        raise_or_warn(train(model, self.pool.sources, self.pool.client, convert))
        return model

    def _solve(self, settings: Settings) -> Solution:
        pool, for_shards = self.pool, replace(self._for_shards, warm_start=settings.warm_start)
        seed = int(settings.generator().integers(2**63))
        histories = pool.call_with_retry("start", for_shards, self.stage, seed, standing=True).values()
        rounds = Rounds(pool, settings, self._outlines, self._sizes)
        if self._start is not None:
            rounds.iterate.set_averaged(self._start)
            rounds.iterate.n_averaged = 1
        saver = Saver(settings, None if settings.checkpoint is None else partial(pool.call, "save"))

        def after_pass(run: Run) -> None:
            run.history[-1].update(rounds=rounds.n_rounds, bytes=pool.n_bytes)
            saver.after_pass(run)

        def solver(rounds: Rounds, run: Run) -> Certificate:
            while True:
                with suppress(WorkerLost):
                    rounds.synchronise()
                    certificate = dual_ascent(rounds, run)
                    rounds.collect()
                    saver.save(run)
                    return certificate
                pool.rebuild_lost_shards()

        run = Run(settings, after_pass)
        run.resume(min(histories, key=len))
        with one_blas_thread():
            solution = conclude(solver, rounds, run)
        if searches := sum((Counter(outline.searches) for outline in self._outlines.values()), Counter[str]()):
            solution.results["searches"] = dict(searches)
        return solution
