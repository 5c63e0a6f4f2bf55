"""The parameters that tasks share, with their defaults. A model and its estimator both take them from here."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from typing import Any, TypeVar, dataclass_transform

import numpy as np

P = TypeVar("P")
Params = Mapping[str, Any]  # values by name, as the user gave them


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type[P]) -> type[P]:
    """Write an `__init__` with a keyword for each field of this class and its bases, as scikit-learn expects."""
    return dataclass(eq=False, repr=False, kw_only=True)(cls)


@parameters
class Parameters:
    """The parameters of every estimator.

    Parameters
    ----------
    C : float, default 1
        The price of the sum of slacks. `inf` asks for a hard margin.
    rescaling : "margin" or "slack", default "margin"
        Whether the loss scales the margin that is required or the slack that is paid.
    penalty : "linear" or "quadratic", default "linear"
        Whether slacks or their squares are paid.
    solver : "dual_ascent" or "cutting_plane", default "dual_ascent"
        The second is the paper's Algorithm 1, which is slower.
    tol : float, default 0.01
        Stop at this relative gap between the primal and the dual.
    epsilon : float or None, default None
        If set, stop as the paper does instead: when no output is violated by more than this beyond its example's slack.
    certify : bool, default True
        False allows an approximate search, and claims no gap.
    max_iter : int, default 1000
        The most passes of the oracle over the examples.
    max_time : float or None, default None
        Seconds after which no new pass starts, other than the one that certifies.
    n_jobs : int or None, default None
        Threads, or processes for a structure of your own. -1 is all cores. The model does not depend on it.
    random_state : int, generator or None, default 0
        Seeds the order in which examples are visited.
    warm_start : bool, default False
        Keep the constraints, and start the next `fit` from those of the examples that are still the same.
    verbose : bool, default False
        Print a line for each pass to standard error.
    checkpoint : path or None, default None
        A file that keeps the solver's state. A `fit` that finds it resumes from it.
    checkpoint_interval : float, default 60
        The least seconds between two checkpoints.
    """

    C: float = 1.0
    rescaling: str = "margin"
    penalty: str = "linear"
    solver: str = "dual_ascent"
    tol: float = 0.01
    epsilon: float | None = None
    certify: bool = True
    max_iter: int = 1000
    max_time: float | None = None
    n_jobs: int | None = None
    random_state: int | np.random.RandomState | np.random.Generator | None = 0
    warm_start: bool = False
    verbose: bool = False
    checkpoint: str | os.PathLike[str] | None = None
    checkpoint_interval: float = 60.0

    def _params(self) -> Params:
        return dict(sorted((each.name, getattr(self, each.name)) for each in fields(self)))


@parameters
class RowParameters(Parameters):
    """The further parameters of estimators whose inputs are feature rows.

    Parameters
    ----------
    fit_intercept : bool, default True
        Append a constant 1 to each row, regularised like the rest; or add 1 to the kernel.
    kernel : "linear", "poly", "rbf", "precomputed" or callable, default "linear"
        A callable maps two matrices of rows to their Gram matrix. "precomputed" is for classes only.
    degree : int, default 3
    gamma : "scale", "auto" or float, default "scale"
    coef0 : float, default 0
        As in scikit-learn's SVC.
    cache_size : float, default 200
        Megabytes of kernel values kept during training.
    """

    fit_intercept: bool = True
    kernel: str | Callable[..., object] = "linear"
    degree: int = 3
    gamma: str | float = "scale"
    coef0: float = 0.0
    cache_size: float = 200.0
