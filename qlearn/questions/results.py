"""What the public calls return."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, NamedTuple

from qlearn.base import html
from qlearn.base.angles import Floats
from qlearn.base.protocols import Status
from qlearn.base.results import Result
from qlearn.base.tariff import amount
from qlearn.base.text import arm_label, counted, listed, printable, table
from qlearn.questions.ranking import Rank, merit, superlative

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ROWS_SHOWN = 20
#: The two quantities that a run can be about.
NOISELESS, ON_DEVICE = "noiseless mean", "mean on the device"
NOTHING_RAN = (
    "out-of-budget: the limits did not pay for a first job, so nothing ran and there is no "
    "guarantee. Raise max_cost or budget."
)


@dataclass(frozen=True, kw_only=True)
class Run(Result):
    """What a run cost, and what its guarantee rests on.

    Attributes:
        method: The name of the method that ran.
        queries: The uses of an oracle or its inverse, over all shots.
        batches: The rounds of the method. Each is one job, where the device's limits allow.
        jobs, shots: What was sent to the device.
        cost: The price of all jobs, also those of earlier calls in the journal: by the provider's
            bill for each job that has one, and else by its quote. None without a tariff.
        quoted: What the same jobs were to cost, by the provider's quotes or else by the tariff.
        unit: The unit of `cost`.
        device: The name of the device.
        noise: What was assumed of its noise: "none", "decay" or "any".
        about: The quantity: the "noiseless mean", or the "mean on the device", noise included.
        assumes: What the guarantee rests on, in words.
        seeded: False if the device's draws cannot be repeated from the seed.
        shortcut: Whether a simulator gave the laws of circuits, in place of running every shot.
        journal: The path of the journal, if one was kept.
        replayed_queries: The part of `queries` that was read from the journal, and not paid again.
        notes: What else to know of how the run went.
        physical_qubits: By arm, the device's qubits that its circuit ran on. Empty on a device
            without a layout.
    """

    method: str
    queries: int
    batches: int
    jobs: int
    shots: int
    cost: float | None
    quoted: float | None = None
    unit: str
    device: str
    noise: str
    about: str = ON_DEVICE
    assumes: str
    seeded: bool
    shortcut: bool = False
    journal: str | None
    replayed_queries: int
    notes: tuple[str, ...]
    physical_qubits: dict[Hashable, tuple[Hashable, ...]] = field(default_factory=dict, repr=False)

    def footer(self) -> list[str]:
        jobs, shots = counted(self.jobs, "job"), counted(self.shots, "shot")
        queries = counted(self.queries, "query", "queries")
        opening = "Ran"
        if self.cost is not None:
            cost, quoted = (
                amount(each, self.unit) for each in (self.cost, self.quoted or self.cost)
            )
            if quoted != cost:
                cost += f" as billed, for {quoted} as quoted"
            opening = f"Cost {cost}:"
        lines = [
            f"{opening} {jobs}, {shots} and {queries} (uses of a circuit or its inverse). "
            f"Method: {self.method}. Device: {self.device}.",
            f"The guarantee rests on {self.assumes}.",
            *["Means are those on the device, noise included."] * (self.about == ON_DEVICE),
            *self.notes,
        ]
        if self.physical_qubits:
            lines.append(f"Physical qubits: {_layouts(self.physical_qubits)}.")
        if self.journal:
            lines.append(
                f"Journal: {self.journal} ({self.replayed_queries:,} queries read from it)."
            )
        return [printable(line) for line in lines]


@dataclass(frozen=True, kw_only=True)
class TabledRun(Run):
    """A run that reports on each of its arms.

    Attributes:
        quantity: What the means are of, such as a table's heading. None stands for "mean".
        queries_per_arm: By arm, the queries that it was given.
    """

    quantity: str | None = None
    queries_per_arm: dict[Hashable, int] = field(repr=False)

    @abstractmethod
    def table(self) -> list[tuple[str, ...]]:
        """The header, then a row for each of the leading arms. Untitled columns are text."""

    @abstractmethod
    def verdict(self) -> str:
        """What the run found, in a sentence or two."""

    def __str__(self) -> str:
        header, *rows = self.table()
        lines = [table(header, rows, left=1 + header.count("")), *self._not_shown(len(rows))]
        return "\n".join([*lines, "", self.verdict(), *self.footer()])

    def _repr_html_(self) -> str:
        header, *rows = self.table()
        rest = [(line,) for line in self._not_shown(len(rows))]
        left = 1 + header.count("")
        return html.report([header, *rows, *rest], self.verdict(), self.footer(), left)

    def _not_shown(self, shown: int) -> list[str]:
        hidden = len(self.queries_per_arm) - shown
        return [f"... and {hidden:,} more arms"] if hidden else []

    def _rows(
        self,
        marks: Mapping[Hashable, str],
        estimates: Mapping[Hashable, float],
        intervals: Mapping[Hashable, tuple[float, float]],
        digits: int,
    ) -> list[tuple[str, ...]]:
        """A table of the arms in `marks`, with their intervals."""
        rows: list[tuple[str, ...]] = [("arm", "", "estimate", "interval", "queries")]
        return rows + [
            (
                printable(name),
                mark,
                f"{estimates[name]:.{digits}f}",
                "[{:.{n}f}, {:.{n}f}]".format(*intervals[name], n=digits),
                f"{self.queries_per_arm[name]:,}",
            )
            for name, mark in marks.items()
        ]


@dataclass(frozen=True, kw_only=True)
class RankedRun(TabledRun):
    """A run that ranks its arms.

    Attributes:
        rank: Which means count as the best: "highest", "lowest" or "magnitude".
    """

    rank: Rank = "highest"

    @property
    def criterion(self) -> str:
        """What the best arm has, such as "lowest mean"."""
        return superlative(self.rank, printable(self.quantity or "mean"))


@dataclass(frozen=True, kw_only=True)
class Estimate(Run):
    """What `estimate` returns: a mean and its confidence interval.

    Attributes:
        value: The estimate of the mean.
        interval: The lower and the upper bound. It holds the mean with probability 1 − `delta`.
        status: "complete", or "out-of-budget" if the interval is still wider than ±`epsilon`.
            With `relative`, "near-zero" if the interval came to ±`epsilon` first.
            With `mitigate`, also "below-slack", "faded" or "misfit", which do not claim ±`epsilon`.
        epsilon, relative, delta: As they were asked for, or their defaults.

    >>> result = qlearn.estimate(0.3, epsilon=0.01, device="exact", seed=1)
    >>> result.status, abs(result.value - 0.3) <= 0.01
    ('complete', True)
    """

    value: float
    interval: tuple[float, float]
    status: Literal["complete", "out-of-budget", "near-zero", "below-slack", "faded", "misfit"]
    epsilon: float
    relative: float | None = None
    delta: float

    def verdict(self) -> str:
        """What the run found, in a sentence or two."""
        if self.status == "out-of-budget" and not self.queries:
            return NOTHING_RAN
        found = f"Estimate {self._figures()} with {confidence(self.delta)}."
        aim = f"±{100 * self.relative:g}%" if self.relative else f"±{self.epsilon:g}"
        if self.status == "out-of-budget":
            return f"{found}\nThe budget ran out before the interval reached {aim}."
        if self.status == "near-zero":
            return (
                f"{found}\nThe mean is within {max(map(abs, self.interval)):.2g} of zero, which "
                f"is too near for {aim} unless epsilon is below {self.epsilon:g}."
            )
        return found

    @property
    def digits(self) -> int:
        """The decimal places that the precision calls for."""
        return decimals(max(self.epsilon, (self.relative or 0) * abs(self.value)))

    def _figures(self) -> str:
        digits, (lower, upper) = self.digits, self.interval
        return f"{self.value:.{digits}f}, in [{lower:.{digits}f}, {upper:.{digits}f}]"

    def __str__(self) -> str:
        return "\n".join([self.verdict(), *self.footer()])

    def _repr_html_(self) -> str:
        verdict, *notes = str(self).splitlines()
        return html.report(verdict=verdict, notes=notes)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The estimate and its interval, on `ax` or on new axes."""
        from qlearn.plots.intervals import plot_estimate

        return plot_estimate(self, ax)


class Round(NamedTuple):
    """The estimates and intervals of all arms, in their given order, after `queries` queries."""

    queries: int
    values: Floats
    lower: Floats
    upper: Floats
    #: The price so far, in the result's `unit`. Without a tariff, the queries.
    cost: float = 0.0
    #: Each arm's log e-value against its being among the top m, and NaN for those that lead.
    #: None for a method that keeps no e-processes.
    log_e: Floats | None = None
    #: The log e-value at which an arm is ruled out.
    threshold: float | None = None


@dataclass(frozen=True, kw_only=True)
class Identification(RankedRun):
    """What `best_arm` and `top_arms` return: the chosen arms, and what is claimed of them.

    Arms are known by their keys if they came in a dict, and otherwise by their places.

    Attributes:
        arm: The first of `arms`.
        arms: The m chosen arms, best estimate first. The guarantee is of the set, not of its order.
        status: The claim, which holds with probability 1 − `delta`. "separated": no other arm beats
            a chosen one. "within-tolerance": none does by more than `tolerance`. "out-of-budget"
            and "undecided" claim nothing, and nor do `mitigate`'s "below-slack", "faded" and
            "misfit".
        contenders: The chosen arms, and those that could not be ruled out.
        tolerance: No other mean beats a chosen one by more than this. None if there is no claim.
        delta: The chance of a wrong claim that was allowed.
        estimates: By arm, the estimate of its mean.
        intervals: By arm, a lower and an upper bound on its mean.
        history: The rounds, each with its `queries` and `cost` so far, and with `values`, `lower`,
            `upper` and `log_e` for all arms. A long run keeps only some, and always the last.

    >>> result = qlearn.best_arm({"a": 0.3, "b": 0.6, "c": 0.4}, device="exact", seed=1)
    >>> result.arm, result.status, result.contenders
    ('b', 'separated', ('b',))
    """

    arm: Hashable
    arms: tuple[Hashable, ...]
    status: Status
    contenders: tuple[Hashable, ...]
    tolerance: float | None
    delta: float
    estimates: dict[Hashable, float] = field(repr=False)
    intervals: dict[Hashable, tuple[float, float]] = field(repr=False)
    history: tuple[Round, ...] = field(repr=False, compare=False)

    def ranking(self) -> list[Hashable]:
        """The chosen arms, the other contenders, then the rest, each by estimate."""
        chosen, contenders = set(self.arms), set(self.contenders)
        return sorted(
            self.estimates,
            key=lambda name: (
                name not in chosen,
                name not in contenders,
                -merit(self.rank, self.estimates[name]),
            ),
        )

    def verdict(self) -> str:
        chosen = listed_arms(self.arms)
        if self.status == "out-of-budget" and not self.queries:
            return NOTHING_RAN
        if self.status == "out-of-budget":
            return (
                f"out-of-budget: the budget ended the run, so there is no guarantee. The best "
                f"guess for the {self.criterion} is {chosen}; still in the running: "
                f"{listed_arms(self.contenders)}."
            )
        if self.status == "undecided":
            return (
                f"undecided: the counts so far do not show which has the {self.criterion}, with "
                f"{confidence(self.delta)}. Still in the running: {listed_arms(self.contenders)}."
            )
        if self.status == "separated":
            claim = "has" if len(self.arms) == 1 else f"are the {len(self.arms)} with"
            return (
                f"separated: {chosen} {claim} the {self.criterion}, with {confidence(self.delta)}."
            )
        return (
            f"within-tolerance: for the {self.criterion}, no other arm beats {chosen} by more "
            f"than {self.tolerance:.3g}, with {confidence(self.delta)}. "
            f"Too close to tell apart: {listed_arms(self.contenders)}."
        )

    def table(self) -> list[tuple[str, ...]]:
        shown = self.ranking()[: max(ROWS_SHOWN, len(self.arms))]
        # An arm that is known exactly, as a gradient of 0 may be, does not set everyone's digits.
        widths = [upper - lower for lower, upper in map(self.intervals.__getitem__, shown)]
        digits = decimals(max(min(widths), widths[0] / 100))
        marks = dict.fromkeys(self.contenders, "contender")
        if self.queries:
            marks |= dict.fromkeys(self.arms, "chosen")
        marks = {name: marks.get(name, "") for name in shown}
        return self._rows(marks, self.estimates, self.intervals, digits)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The evidence against each rival, and where the cost went. See `plots.plot_history`."""
        from qlearn.plots.race import plot_history

        return plot_history(self, ax)


def decimals(width: float) -> int:
    """Enough decimals to show a difference of `width`."""
    return max(3, 1 - math.floor(math.log10(max(width, 1e-9))))


def confidence(delta: float) -> str:
    # Rounded to a percentage, a small δ would read as certainty.
    return f"confidence {100 * (1 - delta):.8g}%" if delta >= 1e-6 else f"confidence 1 - {delta:g}"


def listed_arms(names: tuple[Hashable, ...]) -> str:
    return listed(list(map(arm_label, names)), 10)


def _layouts(qubits: dict[Hashable, tuple[Hashable, ...]]) -> str:
    if len(set(qubits.values())) == 1:
        return ", ".join(map(str, next(iter(qubits.values()))))
    shown = [f"{arm_label(name)} on {list(each)}" for name, each in list(qubits.items())[:10]]
    return "; ".join(shown) + (f"; and {len(qubits) - 10:,} more" if len(qubits) > 10 else "")
