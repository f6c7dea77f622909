"""The single job of plain runs that a user would send without qlearn, as a yardstick of price."""

import math

import numpy as np
from scipy.special import ndtr, ndtri

from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Cutoff, Goal, Tolerance, cut_after_top
from qlearn.methods.paired.sizing import PriceList
from qlearn.methods.paired.values import ValueModel
from qlearn.questions.simulated_run import plain_runs

#: The chance that the job is large enough to settle the question.
POWER = 0.99
# The simulated shots of each circuit from which the variances of rewards are taken.
_PILOT_SHOTS = 1000


def shots_to_certify(
    means: Floats, m: int = 1, delta: float = 0.05, tolerance: Tolerance | None = None
) -> int:
    """The shots for each arm with which one test of the counts names the top `m`, with `POWER`.

    The test is the usual two-sided one at level `delta`, of the m-th arm against the next, and it
    lets a difference within the tolerance pass. The size is by the normal law and from the true
    means, which a real user would have to guess, so the yardstick errs on the cheap side.
    """
    # Imported here, since every question loads this file, and only a quote comes this far.
    from scipy.optimize import brentq

    tolerance = tolerance or Tolerance()
    angles = np.sort(angle_of(np.asarray(means, dtype=float)))[::-1]
    top, others = angles[:m], angles[m:]
    if tolerance.in_angle:
        leeway = tolerance.size
    else:
        start = np.clip(mean_of(top[-1]), 0, 1 - tolerance.size)
        leeway = angle_of(start + tolerance.size) - angle_of(start)
    # The top arm that is nearest to the cut meets each other arm, and the other way round.
    gaps = np.concatenate([top[-1] - others, top[:-1] - others[0]]) + leeway
    needed = -ndtri(delta / 2)

    def excess(root_of_shots: float) -> float:
        # With n shots each, a difference of two angles has the variance 1/2n at any mean.
        return ndtr(needed - math.sqrt(2) * root_of_shots * gaps).sum() - (1 - POWER)

    return math.ceil(brentq(excess, 0, (needed + 10) / gaps.min()) ** 2)


class FixedJob:
    """The circuits of such a job. `arms` must be a simulated handle, such as `for_prices` gives."""

    def __init__(self, arms: Arms) -> None:
        self._arms, self._model = arms, arms.rewards and ValueModel(arms.rewards)
        if self._model:
            pilot = [each._replace(shots=_PILOT_SHOTS) for each in self._model.circuits]
            nobody = np.zeros(len(arms) * (1 + self._model.signed), dtype=bool)
            self._model.add(pilot, arms.measure(pilot), nobody)

    def to_certify(self, means: Floats, goal: Goal) -> list[Request]:
        """See `shots_to_certify`."""
        if self._model:
            # A reward's variance does not follow from its mean, so only the gaps count.
            means = np.clip(means - cut_after_top(goal.m, means) + 0.5, 0, 1)
        return self.as_precise_as(shots_to_certify(means, goal.m, goal.delta, goal.tolerance))

    def to_place(self, mean: float, cutoff: Cutoff) -> list[Request]:
        """The same for a two-sided test of each arm, if all have this mean, against a threshold."""
        means = np.array([mean, cutoff.threshold, cutoff.low, cutoff.high])
        # With n shots, an angle has the variance 1/4n, as has the mean of a fair coin.
        own, threshold, low, high = means if self._model else angle_of(means)
        gap = max(abs(own - threshold), min(own - low, high - own))
        needed = -ndtri(np.array([cutoff.delta / 2, 1 - POWER]) / len(self._arms)).sum()
        return self.as_precise_as(math.ceil((needed / (2 * gap)) ** 2))

    def as_precise_as(self, shots: int) -> list[Request]:
        """So many plain runs of each arm. Rewards get the precision of so many fair coins."""
        if not self._model:
            return plain_runs(len(self._arms), shots)
        count, prices = len(self._arms), PriceList.of(self._arms)
        variances = np.full(2 * count, 1 / (4 * shots))
        demands = self._model.to_estimate(np.arange(count))
        return demands.allocate(variances, np.zeros(2 * count), prices).requests(None, prices)
