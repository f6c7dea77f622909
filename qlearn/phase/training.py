"""Trains a schedule for a band or a prior of p, on the closed form or through a device."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from qlearn.arms.oracle import Oracle
from qlearn.backends.drivers import DeviceLike
from qlearn.base import checks
from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.errors import InputError
from qlearn.base.results import Result
from qlearn.base.text import counted
from qlearn.circuits.tensors import Tensor, plain, real
from qlearn.execution.allowance import Funds, TariffLike, for_cost
from qlearn.execution.runs import JournalPath
from qlearn.phase.descent import Objective
from qlearn.phase.schedules import fixed_point_schedule
from qlearn.phase.tuning import Tuner

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_STEPS = 100
_STARTS = 12
_ROUNDS = 8
# The deviation of a start's phases from the fixed-point schedule's.
_SCATTER = 0.4
# A band is trained on this many values of p for each step, and evaluated on 16 times as many.
_POINTS_A_STEP = 32
# A distribution, or a larger sample, is stood for by this many quantiles.
_QUANTILES = 512


@dataclass(frozen=True, kw_only=True)
class LearnedSchedule(Result):
    """The outcome of `learn_schedule`. A failure is the worst in the band, or the prior's mean.

    Attributes:
        phases: The schedule: a row (φ₁, φ₂) for each step.
        failure: Its probability of failure. On a device, this is measured afresh after the
            training.
        baseline_phases: What it improves on: the fixed-point schedule or, on a device, the best
            ideal schedule.
        baseline_failure: The baseline's probability of failure, found in the same way.
        standard_error: The standard error of the difference between the two failures. It is 0
            without shots.
        objective: "worst" for a band, and "mean" for a prior.
        band: The least and the greatest p that it was trained for.
        device: The device's name, or None for the closed form.
        status: "complete", or "out-of-budget" if `budget` or `max_cost` ended the training.
        history: The failure that was measured in each round on the device, the baseline's first.
        shots_spent: The shots of all circuits.
        jobs: The jobs that they were sent in.
        cost: By the provider's bills, or else by the tariff. None without prices.
        unit: That of `cost`.
        journal: The path of the run's journal, if it kept one.

    >>> learned = qlearn.phase.learn_schedule(2, band=(0.2, 0.6), seed=1)
    >>> learned.phases.shape, round(learned.failure, 3), round(learned.baseline_failure, 3)
    ((2, 2), 0.013, 0.032)
    """

    phases: Floats
    failure: float
    baseline_phases: Floats
    baseline_failure: float
    standard_error: float = 0.0
    objective: Literal["worst", "mean"]
    band: tuple[float, float]
    device: str | None = None
    status: Literal["complete", "out-of-budget"] = "complete"
    history: tuple[float, ...] = ()
    shots_spent: int = 0
    jobs: int = 0
    cost: float | None = None
    unit: str = ""
    journal: str | None = None

    def __str__(self) -> str:
        steps, (low, high) = len(self.phases), self.band
        baseline = "the best ideal schedule" if self.device else "the fixed-point schedule"
        error = f" (standard error {self.standard_error:.2g})" * (self.standard_error > 0)
        lines = [
            f"{counted(steps, 'step')} for p from {low:.3g} to {high:.3g}: the "
            f"{self.objective} probability of failure is {self.failure:.3g},",
            f"against {self.baseline_failure:.3g} for {baseline}{error}.",
        ]
        if self.device:
            cost = for_cost(self.cost, self.unit)
            lines.append(f"{self.status}: {self.shots_spent:,} shots on {self.device}{cost}.")
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Failure against p in closed form or, after training on a device, round by round."""
        from qlearn.plots.schedules import plot_learned_schedule

        return plot_learned_schedule(self, ax)


def learn_schedule(
    steps: int,
    band: tuple[float, float] | None = None,
    seed: checks.Seed = None,
    *,
    prior: Tensor | Mapping[float, float] = None,
    device: DeviceLike = None,
    oracle: Callable[[float], Oracle] | None = None,
    diff_method: str = "best",
    shots: int | None = None,
    rounds: int = _ROUNDS,
    budget: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    journal: JournalPath = None,
) -> LearnedSchedule:
    """The phases with which amplification fails least, given what is known of the oracle's p.

    It descends the closed form from a dozen starts. With a `device` or an `oracle`, it goes on from
    there with the values and gradients of circuits, and so learns the device's own errors.

    Args:
        steps: The number of steps, from 1 to 100.
        band: (low, high). The worst probability of failure for a p between them is lowered.
        seed: Makes the starts, and a simulator's shots, repeatable.
        prior: In place of `band`: a sample of p, a dict from p to its weight, or a frozen SciPy
            distribution. The mean probability of failure is lowered.
        device: Where the circuits run: a device's name, a profile's path, or a device.
        oracle: A function from p to an oracle that ideally succeeds with that probability. By
            default `Oracle.bernoulli`.
        diff_method: "backprop", "parameter-shift", or "best" for the first that is right there.
        shots: The shots of each circuit. Without them, a simulator gives exact probabilities.
        rounds: The most schedules to try on the device.
        budget: The most shots in all. A remote device needs this or `max_cost`.
        tariff: The prices, or a profile that has them. By default, the device's own.
        max_cost: The most to pay for the same, in the tariff's unit.
        journal: A file for the outcomes. After a crash, the same call pays for none of them again.
            A remote device always keeps one.

    Returns:
        The schedule as `.phases`, with its probability of failure and that of a baseline.

    Raises:
        InputError: If an argument is outside its range, or does not suit the device.
        OutOfBudgetError: If `budget` or `max_cost` cannot pay for measuring three schedules.

    >>> learned = qlearn.phase.learn_schedule(3, band=(0.1, 0.3), seed=1)
    >>> print(learned)
    3 steps for p from 0.1 to 0.3: the worst probability of failure is 0.00991,
    against 0.04 for the fixed-point schedule.
    """
    steps, rng = checks.count("steps", steps, 1, _MOST_STEPS), checks.generator(seed)
    if (band is None) == (prior is None):
        raise InputError("Say what is known of p, with one of band=(low, high) and prior=.")
    points = _POINTS_A_STEP * (steps + 1)
    goal = _prior_goal(prior) if band is None else _band_goal(band, points)
    tuner, funds = None, Funds(budget, tariff, max_cost)
    if device is not None or oracle is not None:
        rounds = checks.count("rounds", rounds)
        tuner = Tuner(goal, steps, oracle, device, diff_method, shots, funds)
    elif (diff_method, shots, rounds, funds, journal) != ("best", None, _ROUNDS, Funds(), None):
        raise InputError(
            "diff_method, shots, rounds, budget, tariff, max_cost and journal are for circuits. "
            "Set device=."
        )

    fixed_point = _best_fixed_point(goal, steps)
    scattered = fixed_point + rng.normal(0, _SCATTER, (_STARTS - 1, steps, 2))
    # A device that turns too far errs least on the smallest of equivalent angles.
    ideal = np.angle(np.exp(1j * goal.descend(goal.ideal, [fixed_point, *scattered])))
    finer = goal if band is None else _band_goal(band, 16 * points)
    learned = LearnedSchedule(
        phases=ideal,
        failure=finer.of(finer.ideal(ideal)[0]),
        baseline_phases=fixed_point,
        baseline_failure=finer.of(finer.ideal(fixed_point)[0]),
        objective="mean" if band is None else "worst",
        band=(float(goal.p.min()), float(goal.p.max())),
    )
    return (
        learned if tuner is None else replace(learned, **tuner.tune(ideal, rounds, journal, seed))
    )


def _best_fixed_point(goal: Objective, steps: int) -> Floats:
    """For a band its lower end is the best `least_p`. A prior's rarest values may be given up."""
    least = [goal.p.min()]
    if goal.weights is not None:
        least += list(_grid(goal.p.min(), goal.p.max(), 32))
    return min(fixed_point_schedule(steps, least), key=lambda each: goal.of(goal.ideal(each)[0]))


def _band_goal(band: Sequence[float], points: int) -> Objective:
    ends = plain(real("band", band, 0, 1))
    if ends.shape != (2,) or not 0 < ends[0] <= ends[1]:
        raise InputError(f"band must be (low, high), with 0 < low ≤ high ≤ 1, not {band!r}.")
    inner = _grid(ends[0], ends[1], points)[1:-1]
    return Objective(np.unique([*ends, *inner.clip(*ends)]))


def _grid(low: float, high: float, points: int) -> Floats:
    # The failure swings evenly in the angle, not in p.
    return mean_of(np.linspace(angle_of(low), angle_of(high), points))


def _prior_goal(prior: Any) -> Objective:
    levels = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    weights: Any = None
    if isinstance(prior, Mapping):
        prior, weights = list(prior), plain(real("A prior's weight", list(prior.values()), 0))
    elif quantile := getattr(prior, "ppf", None):
        prior = quantile(levels)
    p = plain(real("A prior's p", prior, 0, 1)).ravel()
    if weights is None:
        p = np.quantile(p, levels) if len(p) > _QUANTILES else p
        p, weights = np.unique(p, return_counts=True)
    if not (p * weights).any():
        raise InputError("The prior has no weight on a p above 0, so nothing can be amplified.")
    return Objective(p[weights > 0], weights[weights > 0] / weights.sum())
