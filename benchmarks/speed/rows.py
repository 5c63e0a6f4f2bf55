"""The kinds of row, and how each turns its contenders' runs into the cells of a table."""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import median
from typing import ClassVar

from .measure import Outcome, Work

Runs = list[list[dict]]  # for each of a row's contenders, the fields of each repeat's `Outcome`, and "seconds"


@dataclass(frozen=True, eq=False)
class Contender:
    """One tool at one job. Rows that hold the same contender share its runs.

    `run` and `prepare` are module-level functions, or partials of them, and each call gets a new process. `prepare`
    is called once before the repeats, to fill `Work.cached` and the compiler's cache.
    """

    name: str
    run: Callable[[Work], Outcome]
    needs: str | None = None  # a module without which the row is skipped
    cores: int = 1
    prepare: Callable[[Work], object] | None = None


@dataclass(frozen=True)
class Race:
    """Ours against a peer, if there is one. A ratio above 1 means that ours is better."""

    key: str
    title: str
    ours: Contender
    peer: Contender | None
    unit: str | None = None  # compare `amount` a second, in this unit ("tokens"), instead of times
    memory: bool = False  # compare peak memory instead of times

    section: ClassVar = "Against peers"
    header: ClassVar = ("Work", "Ours", "Peer", "Ratio", "Peak MB, ours / peer", "Notes")

    @property
    def contenders(self) -> tuple[Contender, ...]:
        return (self.ours, self.peer) if self.peer else (self.ours,)

    def cells(self, runs: Runs) -> list[str]:
        unit = "MB" if self.memory else f"{self.unit}/s" if self.unit else "s"
        values = [[self._value(run) for run in own] for own in runs]
        ours, peer = median(values[0]), median(values[-1])
        ratio = ours / peer if self.unit else peer / ours
        notes = [
            f"{c.name}: {own[-1]['note']}" for c, own in zip(self.contenders, runs, strict=True) if own[-1]["note"]
        ]
        return [
            spread(values[0], unit),
            f"{self.peer.name}: {spread(values[1], unit)}" if self.peer else "",
            f"{number(ratio)}×" if self.peer else "",
            " / ".join(f"{median(run['peak_mb'] for run in own):,.0f}" for own in runs),
            "; ".join(notes),
        ]

    def _value(self, run: dict) -> float:
        return run["peak_mb"] if self.memory else run["amount"] / run["seconds"] if self.unit else run["seconds"]


@dataclass(frozen=True)
class Growth:
    """A pass over 10 times the examples. The outcome is the large run's, and its `details` are the small run's."""

    key: str
    title: str
    ours: Contender

    section: ClassVar = "Ten times the examples"
    header: ClassVar = ("Task", "Examples", "Small", "Large", "Time", "Peak MB", "Memory", "MB added by training")

    @property
    def contenders(self) -> tuple[Contender, ...]:
        return (self.ours,)

    def cells(self, runs: Runs) -> list[str]:
        sizes = [run["details"] for run in runs[0]], runs[0]
        amount, seconds, peak, added = (
            [median(run[name] for run in own) for own in sizes] for name in ("amount", "seconds", "peak_mb", "added_mb")
        )
        slower, larger = seconds[1] / seconds[0], peak[1] / peak[0]
        return [
            "{:,.0f} and {:,.0f}".format(*amount),
            *(spread([run["seconds"] for run in own], "s") for own in sizes),
            f"{number(slower)}×",
            "{:,.0f} and {:,.0f}".format(*peak),
            f"{number(larger)}×",
            "{:,.0f} and {:,.0f}".format(*added),
        ]


@dataclass(frozen=True)
class Limit:
    """A kernel against the machine. Both outcomes' `amount` is in `unit`, and the kernel's note is on its code."""

    key: str
    title: str
    ours: Contender
    machine: Contender
    unit: str
    need: str  # what the kernel cannot do without

    section: ClassVar = "Kernels against the machine's limits"
    header: ClassVar = ("Kernel", "What it needs", "Reached", "The machine's rate", "Share", "Vector instructions")

    @property
    def contenders(self) -> tuple[Contender, ...]:
        return self.ours, self.machine

    def cells(self, runs: Runs) -> list[str]:
        ours, machine = ([run["amount"] / run["seconds"] for run in own] for own in runs)
        return [
            self.need,
            spread(ours, f"{self.unit}/s"),
            f"{self.machine.name}: {spread(machine, f'{self.unit}/s')}",
            f"{median(ours) / median(machine):.0%}",
            runs[0][-1]["note"],
        ]


Row = Race | Growth | Limit


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:g}"


def spread(values: list[float], unit: str) -> str:
    """The median, with the range."""
    scale, prefix = next((pair for pair in ((1e9, "G "), (1e6, "M ")) if median(values) >= pair[0]), (1, ""))
    if unit == "s" and median(values) < 1e-3:
        scale, prefix = 1e-6, "µ"
    middle, low, high = (number(pick(values) / scale) for pick in (median, min, max))
    prefix = prefix.strip() if unit.startswith("B") else prefix
    return f"{middle} {prefix}{unit}" + (f" ({low}–{high})" if len(values) > 1 else "")
