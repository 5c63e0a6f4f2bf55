"""The parameters that all solvers share."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

import numpy as np

from structmargin.errors import InputError
from structmargin.native.threads import count_workers
from structmargin.parameters import require_flag, require_whole

from .objective import Objective


@dataclass(frozen=True)
class Settings:
    """Checked values of the estimators' parameters of the same names."""

    objective: Objective
    solver: str
    tol: float
    epsilon: float | None
    certify: bool
    max_iter: int
    max_time: float | None
    n_jobs: int | None
    random_state: int | np.random.RandomState | np.random.Generator | None
    warm_start: bool
    verbose: bool
    checkpoint: str | os.PathLike[str] | None
    checkpoint_interval: float

    @classmethod
    def from_params(cls, params: Mapping[str, Any]) -> "Settings":
        objective = Objective(params["C"], params["rescaling"], params["penalty"])
        return cls(objective, **{field.name: params[field.name] for field in fields(cls)[1:]})

    def __post_init__(self) -> None:
        seed = self.random_state
        whole = isinstance(seed, Integral) and int(seed) >= 0
        seeded = whole or isinstance(seed, np.random.RandomState | np.random.Generator | None)
        for name, good, wanted in (
            ("solver", self.solver in ("dual_ascent", "cutting_plane"), "'dual_ascent' or 'cutting_plane'"),
            ("tol", _number(self.tol), "a number of at least 0"),
            ("epsilon", self.epsilon is None or (_number(self.epsilon) and self.epsilon > 0), "None or above 0"),
            ("max_time", self.max_time is None or _number(self.max_time), "None or a number of seconds"),
            ("random_state", seeded, "None, a whole number of at least 0 or a NumPy generator"),
            ("checkpoint", isinstance(self.checkpoint, str | os.PathLike | None), "None or a path"),
            ("checkpoint_interval", _number(self.checkpoint_interval), "a number of seconds"),
        ):
            if not good:
                raise InputError(f"{name} must be {wanted}, not {getattr(self, name)!r}")
        require_whole("max_iter", self.max_iter)
        require_flag("certify", self.certify)
        require_flag("warm_start", self.warm_start)
        count_workers(self.n_jobs)

    def generator(self) -> np.random.Generator:
        if isinstance(self.random_state, np.random.RandomState):
            return np.random.default_rng(self.random_state.randint(2**31))
        return np.random.default_rng(self.random_state)


def _number(value: object) -> bool:
    return isinstance(value, Real) and not math.isnan(value) and float(value) >= 0
