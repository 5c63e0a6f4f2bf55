"""One training run's clock, history and stopping rules."""

import sys
import time
from collections.abc import Callable

from ..settings import Settings
from .certificate import Certificate, relative_gap
from .steps import Status

History = list[dict[str, float]]  # an entry for each pass, as `history_` has them

QP_SOLVED = 1e-5  # The working sets' QP counts as solved at this relative gap, which is far below any useful ε.
_SMALL_SHARE = 0.25  # of `tol`: a part of the gap that is not worth more passes


class Run:
    """Counts passes, records and shows each, and says when to stop."""

    def __init__(
        self, settings: Settings, after_pass: Callable[["Run"], None] | None = None, rounding: float = 0.0
    ) -> None:
        self.settings, self._rounding = settings, rounding
        self.history: History = []
        self.n_iter = 0
        self.unbounded = False  # a hard margin's dual has grown without bound
        self._after_pass = after_pass
        self._start = time.perf_counter()
        self._earlier = 0.0
        self._shown = False

    def resume(self, history: History) -> None:
        """Carry on a checkpoint's history. `max_iter` counts its passes too, but `max_time` starts anew."""
        self.history = history
        if history:
            self.n_iter, self._earlier = int(history[-1]["pass"]), float(history[-1]["seconds"])

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    @property
    def out_of_time(self) -> bool:
        return self.settings.max_time is not None and self.seconds >= self.settings.max_time

    @property
    def must_stop(self) -> bool:
        return self.n_iter >= self.settings.max_iter or self.unbounded or (self.out_of_time and self.n_iter > 0)

    def accepts(self, certificate: Certificate) -> bool:
        """The stopping rule: the paper's where `epsilon` is set, else the relative gap."""
        if self._rounding and certificate.primal - certificate.dual <= self._rounding:
            return True
        if self.settings.epsilon is None:
            return certificate.gap <= self.settings.tol
        return certificate.excess <= self.settings.epsilon and certificate.stored_gap <= QP_SOLVED

    def is_exhausted(self, certificate: Certificate) -> bool:
        """Whether the outputs found meet the stopping rule, and the search's bounds put it out of reach."""
        found, tol = certificate.found, self.settings.tol
        if self.accepts(certificate) or not self.accepts(found):
            return False
        hopeless = certificate.gap - found.gap > (1 - _SMALL_SHARE) * tol
        return hopeless or self.settings.epsilon is not None

    def is_over(self, certificate: Certificate) -> bool:
        return self.accepts(certificate) or self.is_exhausted(certificate)

    def record(self, primal: float, status: Status, proven: bool = False, dual_is_estimate: bool = False) -> None:
        """End a pass. The one that certifies a run stopped by `max_iter` does not count towards it."""
        dual, _, n_constraints, self.unbounded = status
        number = self.n_iter + 1
        self.n_iter = min(number, max(self.settings.max_iter, self.n_iter))
        entry = {
            "pass": number,
            "primal": primal,
            "dual": dual,
            "gap": max(relative_gap(primal, dual), 0.0),
            "certified": proven,
            "n_constraints": n_constraints,
            "seconds": self._earlier + self.seconds,
        }
        self.history.append(entry)
        if self.settings.verbose:
            self._show(entry, dual_is_estimate)
        if self._after_pass:
            self._after_pass(self)

    def _show(self, entry: dict[str, float], dual_is_estimate: bool) -> None:
        if not self._shown:
            heading = f"{'pass':>5} {'primal':>13} {'dual':>13} {'gap':>9} {'constraints':>12} {'time':>8}"
            print(f"{heading}   (~ marks an estimate)", file=sys.stderr)
            self._shown = True
        mark = "" if entry["certified"] else "~"
        primal, gap = f"{mark}{entry['primal']:.6g}", f"{mark}{entry['gap']:.2%}"
        dual = f"{'~' if dual_is_estimate else ''}{entry['dual']:.6g}"
        line = f"{entry['pass']:>5} {primal:>13} {dual:>13} {gap:>9} {entry['n_constraints']:>12,}"
        print(f"{line} {entry['seconds']:>7.1f}s", file=sys.stderr, flush=True)
