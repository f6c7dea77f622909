"""Say which arms are above a number, and which below."""

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from qlearn.arms.arm_set import ArmSet, as_arm_set
from qlearn.arms.strong import StrongOracle
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import angle_of, mean_of
from qlearn.base.errors import InputError, OutOfBudgetError
from qlearn.base.progress import Progress
from qlearn.base.protocols import Arms, Cutoff, Standing, Status, Tolerance
from qlearn.base.text import printable
from qlearn.methods import loop
from qlearn.methods.registry import THRESHOLDS
from qlearn.questions.options import ArmLike, ArmsLike, JournalPath, Options, TariffLike
from qlearn.questions.question import Question, can_amplify
from qlearn.questions.rehearsal import Rehearsal, comparison
from qlearn.questions.results import (
    NOTHING_RAN,
    ROWS_SHOWN,
    TabledRun,
    confidence,
    decimals,
    listed_arms,
)
from qlearn.questions.session import Session, Setup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VERDICTS = ("above", "below", "tied", "undecided")


@dataclass(frozen=True, kw_only=True)
class ThresholdResult(TabledRun):
    """What `threshold` returns: each arm's side of the threshold.

    Arms are known by their keys if they came in a dict, and otherwise by their places. With
    probability 1 − `delta`, all the intervals hold their means, and so all the verdicts are right.
    That is so at any status.

    Attributes:
        above, below: The arms whose means are strictly above the threshold, and strictly below.
        tied: The arms whose means are within `tolerance` of it, on a side that is not known.
        undecided: The arms of which none of this has been shown.
        status: "separated" if every arm is above or below, and "within-tolerance" if the rest are
            tied. While any is undecided, it is "out-of-budget", or in a `Race` "undecided".
        threshold, delta: As they were asked for.
        tolerance: The furthest that a tied arm's mean can be from the threshold.
        estimates: By arm, the estimate of its mean.
        intervals: By arm, a lower and an upper bound on its mean.

    >>> result = qlearn.threshold({"a": 0.3, "b": 0.6}, 0.5, device="exact", seed=1)
    >>> result.above, result.below, result.status
    (('b',), ('a',), 'separated')
    """

    above: tuple[Hashable, ...]
    below: tuple[Hashable, ...]
    tied: tuple[Hashable, ...]
    undecided: tuple[Hashable, ...]
    status: Status
    threshold: float
    tolerance: float
    delta: float
    estimates: dict[Hashable, float] = field(repr=False)
    intervals: dict[Hashable, tuple[float, float]] = field(repr=False)

    def shown(self) -> dict[Hashable, str]:
        """The verdicts of the arms that are nearest to the threshold, highest estimate first."""
        verdicts = {name: each for each in _VERDICTS for name in getattr(self, each)}
        nearest = sorted(verdicts, key=lambda name: abs(self.estimates[name] - self.threshold))
        shown = sorted(nearest[:ROWS_SHOWN], key=lambda name: -self.estimates[name])
        return {name: verdicts[name] for name in shown}

    def table(self) -> list[tuple[str, ...]]:
        shown = self.shown()
        # Enough digits to show on which side of the threshold each bound lies.
        nearest = min(abs(end - self.threshold) for name in shown for end in self.intervals[name])
        digits = decimals(max(10 * nearest, self.tolerance))
        return self._rows(shown, self.estimates, self.intervals, digits)

    def verdict(self) -> str:
        if self.status == "out-of-budget" and not self.queries:
            return NOTHING_RAN
        quantity, threshold = printable(self.quantity or "mean"), f"{self.threshold:.12g}"
        claims = {
            f"above {threshold}": self.above,
            f"below {threshold}": self.below,
            f"within {self.tolerance:.3g} of {threshold}": self.tied,
        }
        found = [f"{claim} for {listed_arms(arms)}" for claim, arms in claims.items() if arms]
        parts = [f"with {confidence(self.delta)}, the {quantity} is {'; '.join(found)}."]
        if self.undecided:
            cause = "the counts so far do not show"
            if self.status == "out-of-budget":
                cause = "the budget ended the run before it showed"
            rest = f"{cause} the side of {threshold} for {listed_arms(self.undecided)}."
            parts = [rest, *(f"W{each[1:]}" for each in parts if found)]
        return f"{self.status}: {' '.join(parts)}"

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each arm's interval beside the threshold. See `plots.plot_threshold`."""
        from qlearn.plots.intervals import plot_threshold

        return plot_threshold(self, ax)


def threshold(
    arms: "ArmsLike | ArmLike",
    threshold: float,
    delta: float = 0.05,
    tolerance: float | None = None,
    *,
    method: str | Callable[..., loop.Method] = "auto",
    budget: int | None = None,
    device: DeviceLike = None,
    noise: str = "auto",
    seed: checks.Seed = None,
    mitigate: bool = False,
    max_depth: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    journal: JournalPath = None,
    progress: Progress = None,
    shortcut: bool = True,
) -> ThresholdResult:
    """Say which arms are above `threshold` and which below, with confidence 1 − `delta`.

    Each arm is measured only until its side is known, so those far from the threshold cost little.

    Args:
        arms: One oracle, QNode or plain mean; or a list of them, or a dict by name.
        threshold: The number to compare each mean with, in the units of the reward if there is one.
        delta: The most probability with which any of the verdicts may be wrong.
        tolerance: A mean this close to the threshold may be called tied. By default 1e-3, and finer
            near 0 and 1. For rewards, the default is 1e-3 of their range.
        method: "shallow" takes Grover steps, and "classical" plain runs. For rewards, "hybrid"
            takes whichever looks cheaper, and "bands" pays for their standard deviation and not
            their range. "auto" is the cheapest of the first three that the noise allows.
        mitigate: It is refused. For a noiseless mean, use the interval of `estimate`.

    The other arguments, and the errors, are those of `top_arms`.

    Returns:
        A `ThresholdResult`, with the arms that are `above`, `below` and `tied`.

    >>> result = qlearn.threshold(qlearn.Oracle.bernoulli(0.998), 0.99, seed=1)
    >>> result.above, result.status
    ((0,), 'separated')
    """
    setup = Setup(one_or_many(arms), Options.among(locals()))
    return Thresholding(setup, threshold, delta, tolerance, method).answer()


def one_or_many(arms: Any) -> ArmSet:
    if isinstance(arms, StrongOracle):
        raise InputError("A threshold takes separate oracles. Give those, not a StrongOracle.")
    is_many = isinstance(arms, Iterable) and getattr(arms, "ndim", None) != 0
    return as_arm_set(arms if is_many else [arms])


class Thresholding(Question[ThresholdResult]):
    """The side of a threshold on which each arm of a setup lies."""

    def __init__(
        self,
        setup: Setup,
        threshold: float,
        delta: float,
        tolerance: float | None,
        method: str | Callable[..., loop.Method],
        m: int = 1,
    ) -> None:
        if setup.options.mitigate:
            raise InputError(
                "A threshold cannot be tested with mitigate. Leave that out for the mean on the "
                "device, or compare the threshold with the interval of estimate with mitigate."
            )
        if (setup.ranking.rank, m) != ("highest", 1):
            raise InputError(
                "A threshold gives both sides, and ranks nothing. Leave out rank and m."
            )
        self.setup, arm_set = setup, setup.arm_set
        self._threshold = checks.number("threshold", threshold, *arm_set.scale)
        mean, sides = (self._threshold - arm_set.scale[0]) / arm_set.span, np.array([-1, 1])
        if tolerance is not None:
            ends = mean + sides * arm_set.precision("tolerance", tolerance)
        elif setup.rewards:
            arm_set.check_default_tolerance(Tolerance.size)
            ends = mean + sides * Tolerance.size
        else:
            ends = mean_of(angle_of(mean) + sides * Tolerance.size)
        low, high = ends.clip(0, 1).tolist()
        self.goal = Cutoff(mean, low, high, checks.delta(delta))
        self._tolerance = None if tolerance is None else float(tolerance)
        self.method = THRESHOLDS.choose(method, _default_method(setup), setup.noise)

    @property
    def settings(self) -> dict[str, Any]:
        delta = self.goal.delta
        return {"threshold": self._threshold, "delta": delta, "tolerance": self._tolerance}

    def rehearsal(self, gap: float | None) -> Rehearsal:
        means = np.full(len(self.setup.arms), self.goal.threshold)
        if gap is None:
            return Rehearsal(means, is_whole=False)
        # The side towards ½ is the dearer.
        means += np.copysign(self.setup.arm_set.precision("gap", gap), 0.5 - means)
        means = means.clip(0, 1)
        return comparison(self.setup, means, lambda job: job.to_place(means[0], self.goal))

    def run(self, arms: Arms, rng: np.random.Generator) -> None:
        if self._last_standing(arms, rng).status == "out-of-budget":
            raise OutOfBudgetError

    def result(self, session: Session) -> ThresholdResult:
        standing = self._last_standing(session.arms_with_progress, session.rng)
        found = self.conclusion(standing, "out-of-budget")
        session.ran_out = bool(found["undecided"])
        report = session.report(self.method, standing.notes)
        report["assumes"] = standing.assumes or report["assumes"]
        return ThresholdResult(**found, queries_per_arm=session.queries_per_arm, **report)

    def conclusion(self, standing: Standing, if_open: Status) -> dict[str, Any]:
        """A standing's intervals, as the fields of a `ThresholdResult` in the user's terms."""
        arm_set, (mean, low, high, delta) = self.setup.arm_set, self.goal
        verdicts = self.goal.verdicts(standing.lower, standing.upper)
        values, *ends = arm_set.in_units([standing.values, standing.lower, standing.upper]).tolist()
        return {
            **{
                each: tuple(arm_set.names[arm] for arm in np.flatnonzero(verdicts == each).tolist())
                for each in _VERDICTS
            },
            "status": self.goal.status(standing.lower, standing.upper) or if_open,
            "threshold": self._threshold,
            "tolerance": self._tolerance or arm_set.span * max(high - mean, mean - low),
            "delta": delta,
            "estimates": dict(zip(arm_set.names, values, strict=True)),
            "intervals": dict(zip(arm_set.names, zip(*ends, strict=True), strict=True)),
        }

    def _last_standing(self, arms: Arms, rng: np.random.Generator) -> Standing:
        method = self.method.function(arms, self.goal, rng)
        if not isinstance(method, loop.Method):
            raise InputError(f"A method for a threshold must be a qlearn.Method, not {method!r}.")
        return deque(loop.run(method, arms, resumes=True), maxlen=1)[0]


def _default_method(setup: Setup) -> str:
    if not (rewards := setup.rewards):
        return "shallow" if setup.noise == "none" and setup.max_depth > 1 else "classical"
    if not can_amplify(setup):
        return "classical"
    # Even with no variance, plain runs of one arm need about as many queries as Grover steps do.
    is_shared = len(set(rewards.states)) < len(rewards.states)
    return "hybrid" if is_shared or setup.max_depth < math.inf else "shallow"
