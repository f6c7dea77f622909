"""What a learner is given, and what it gives back."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.measurements import Counts, Measurement, Request
from qlearn.base.rewards import Rewards
from qlearn.base.tariff import Prices

#: What may be assumed of a device's noise, from the most to the least.
NOISE_LEVELS = ("none", "decay", "any")

Status = Literal[
    "separated",
    "within-tolerance",
    "complete",
    "out-of-budget",
    "undecided",
    "below-slack",
    "faded",
    "misfit",
]


class Job(NamedTuple):
    """Requests that were all settled before any of their outcomes was seen, and those outcomes.

    Attributes:
        requests: What ran.
        counts: For each request, how often each outcome came up.
        parts: How many of the provider's jobs it took.

    Example:
        >>> job = qlearn.Job([qlearn.Request(0, qlearn.Amplified(1), 10)], [{0: 7, 1: 3}])
        >>> [(request.arm, counts[1]) for request, counts in zip(job.requests, job.counts)]
        [(0, 3)]
    """

    requests: Sequence[Request]
    counts: Sequence[Counts]
    parts: int = 1


class Arms(Protocol):
    """A learner's only view of the world: it pays queries and gets outcomes."""

    def __len__(self) -> int: ...

    @property
    def spent(self) -> int:
        """Queries paid so far."""

    @property
    def remaining(self) -> float:
        """Queries left in the budget, or infinity."""

    @property
    def shots(self) -> int:
        """Shots run so far."""

    @property
    def jobs(self) -> int:
        """Jobs sent so far."""

    @property
    def is_priced(self) -> bool:
        """Whether there is a tariff. Without one, a query costs 1 and nothing else has a price."""

    @property
    def cost(self) -> float:
        """The price of all batches so far."""

    @property
    def remaining_cost(self) -> float:
        """What `max_cost` leaves, or infinity."""

    @property
    def max_depth(self) -> float:
        """The most queries that one shot may use, or infinity."""

    @property
    def max_shots(self) -> float:
        """The most shots that one plan may hold, or infinity where no circuits run."""

    @property
    def rewards(self) -> Rewards | None:
        """What each reading of a plain run is worth, or None if shots only succeed or fail."""

    def allows(self, arm: int, measurement: Measurement) -> bool:
        """Whether the measurement is within `max_depth`, the device's limits and memory."""

    def job_group(self, arm: int) -> Hashable:
        """Equal for arms whose circuits can share a job."""

    def circuit_limit(self, arm: int) -> float:
        """The most circuits in one job on the arm's device, or infinity."""

    def shot_limits(self, arm: int) -> tuple[int, float]:
        """The fewest and the most shots of one circuit. Fewer are paid for as the fewest."""

    def prices(self, arm: int) -> Prices:
        """What to plan by."""

    def price(self, requests: Sequence[Request]) -> float:
        """What `measure` would charge for this batch."""

    def affordable(self, requests: Sequence[Request]) -> list[Request]:
        """The batch with its shots scaled alike, to what the budget and `max_cost` leave.

        With a tariff it is also cut to one round of jobs, and rounded up to the shots that would be
        paid for anyway. If one shot of each is too much the last requests go, maybe all of them.
        """

    def measure(self, requests: Sequence[Request]) -> list[Counts]:
        """Run one batch, in as few jobs as the device allows, and return each request's counts.

        A device may return fewer shots than were asked for, but at least one. If the budget or
        `max_cost` cannot pay for the whole batch, this raises `OutOfBudgetError` and runs nothing.
        """

    def stored_job(self, asked: Sequence[Request], reads: Callable[[Request], bool]) -> Job | None:
        """For the loop: the next round of the run's journal, or None after the last.

        It has only the requests that `reads` accepts, which may be none. `asked` is the batch that
        the method would send in its place.
        """


class Interval(NamedTuple):
    """An estimate of a mean, with its confidence bounds, as an estimator of your own gives it.

    Attributes:
        value: The estimate, from 0 to 1.
        lower: The least mean that is not ruled out.
        upper: The greatest.

    Example:
        >>> qlearn.Interval(0.3, 0.25, 0.35).upper
        0.35
    """

    value: float
    lower: float
    upper: float

    @classmethod
    def around_angle(cls, angle: float, half_width: float) -> "Interval":
        return cls(*mean_of(angle + np.array([0.0, -half_width, half_width])).tolist())


class Estimator(Protocol):
    """Estimates each arm in `which`.

    With probability 1 − δ for each, the interval holds the mean and lies within ε of the value.
    """

    def __call__(
        self,
        arms: Arms,
        which: Sequence[int],
        epsilon: float,
        delta: float,
        rng: np.random.Generator,
    ) -> Sequence[Interval]: ...


@dataclass(frozen=True)
class Tolerance:
    """The difference below which two arms count as tied, in the mean or in the angle.

    A difference in the mean is never larger than the one in the angle, and near 0 and 1 it is
    much smaller.
    """

    size: float = 1e-3
    in_angle: bool = True

    def spans(self, lower: Any, upper: Any) -> Any:
        """Whether the means from `lower` to `upper` are all tied."""
        width = angle_of(upper) - angle_of(lower) if self.in_angle else upper - lower
        return width <= self.size


def _no_estimator(*arguments: Any) -> Sequence[Interval]:
    raise TypeError("This goal is for a method that makes no estimates.")


@dataclass(frozen=True)
class Goal:
    """Find the `m` arms of highest mean, and err with probability at most `delta`."""

    m: int
    delta: float
    tolerance: Tolerance
    #: For identifiers that are built on (ε, δ) estimates.
    estimator: Callable[..., Sequence[Interval]] = _no_estimator


class Cutoff(NamedTuple):
    """Place each mean beside `threshold`, and err with probability at most `delta`."""

    threshold: float
    #: A mean from `low` to `high` may be called tied.
    low: float
    high: float
    delta: float

    def verdicts(self, lower: Floats, upper: Floats) -> Any:
        """For each interval: "above", "below", "tied" or "undecided"."""
        is_within = (self.low <= lower) & (upper <= self.high)
        cases = [lower > self.threshold, upper < self.threshold, is_within]
        return np.select(cases, ["above", "below", "tied"], "undecided")

    def status(self, lower: Floats, upper: Floats) -> Status | None:
        if "undecided" in (verdicts := self.verdicts(lower, upper)):
            return None
        return "within-tolerance" if "tied" in verdicts else "separated"


@dataclass(frozen=True)
class Standing:
    """What an identifier believes after a round.

    The arrays have one entry for each arm. The caller copies what it keeps, so an identifier may
    go on writing to them.

    Attributes:
        values: The estimates of the means, from 0 to 1.
        lower: The lower ends of their intervals.
        upper: The upper ends.
        status: "separated", "within-tolerance" or "out-of-budget", and None until the last round.
            An estimator that has reached its precision gives "complete".
        top: The places of the m chosen arms. By default, those of highest value.
        contenders: Arms not ruled out of the top m. By default, they are read from the intervals.
        tolerance: With "within-tolerance", the most by which another mean may exceed a chosen one.
            By default, it is read from the intervals.
        notes: What the user should know of how the run went.
        log_e: The log e-value against each arm's being among the top m; NaN for a chosen arm.
        threshold: The log e-value at which an arm is ruled out, or shown to be no better than tied.
        assumes: What the guarantee rests on. By default, that follows from the method's `NOISE`.

    Example:
        >>> values = np.array([0.2, 0.6])
        >>> qlearn.Standing(values, values - 0.1, values + 0.1, "separated").status
        'separated'
    """

    values: Floats
    lower: Floats
    upper: Floats
    status: Status | None = None
    top: Sequence[int] | None = None
    contenders: Sequence[int] | None = None
    tolerance: float | None = None
    notes: tuple[str, ...] = ()
    log_e: Floats | None = None
    threshold: float | None = None
    assumes: str | None = None


def leaders_of(standing: Standing, m: int) -> list[int]:
    """Its `top`, or the default for that."""
    order = np.argsort(-standing.values, kind="stable")[:m]
    return list(map(int, order if standing.top is None else standing.top))


def contenders_of(standing: Standing, top: Sequence[int]) -> list[int]:
    """Its `contenders`, or the default for those. They need not include the `top`."""
    if standing.contenders is not None:
        return list(standing.contenders)
    overlaps = standing.upper >= standing.lower[top].min()
    return [] if standing.status == "separated" else np.flatnonzero(overlaps).tolist()


def tolerance_of(standing: Standing, top: Sequence[int]) -> float:
    """Its `tolerance`, or the default for that."""
    if standing.tolerance is not None:
        return standing.tolerance
    return max(float(np.delete(standing.upper, top).max() - standing.lower[top].min()), 0.0)


def cut_after_top(m: int, values: Floats) -> float:
    """Midway between the m-th highest of the values and the next."""
    return float(np.sort(values)[-m - 1 :][:2].mean())


class Identifier(Protocol):
    """Yields a standing after each round, the last one with a status.

    It need not catch `OutOfBudgetError`: the caller then reports its latest standing.
    """

    def __call__(self, arms: Arms, goal: Goal, rng: np.random.Generator) -> Iterator[Standing]: ...
