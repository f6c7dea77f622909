"""Estimation from Grover-amplified shots, at depths chosen as the data arrive.

It needs no extra qubit, and its intervals hold at all times, so a spent budget still gives one.
"""

import math
from collections.abc import Sequence

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats, mean_of
from qlearn.base.measurements import Counts, Request
from qlearn.base.protocols import Arms, Interval, Job, Standing
from qlearn.methods.amplified.allocation import Allocation, allowance
from qlearn.methods.amplified.e_process import EProcess
from qlearn.methods.amplified.ideal import IdealModel
from qlearn.methods.classical import check_shots
from qlearn.methods.horizon import normal_information
from qlearn.methods.loop import Method
from qlearn.methods.pricing import Pricing
from qlearn.methods.sampling import Precision, settled

# Means within this of 0 or 1 may need far fewer shots than a mean of ½.
_NEAR_AN_END = 0.02
# A job that is sized by its fee aims at this Fisher information for each nat, at a half-width of 1
# in the angle, and for this many nats more than are lacking. Both were tuned on random means.
_INFORMATION_PER_NAT, _SPARE_NATS = 2.0, 4.0
# The end is in sight from the start, unlike a race's, so such a job may be this many times larger.
_JOB_SCALE = 2.0

# The aim is at least the error allowed at the interval's far end, over this.
_FAR_END = 2.0

_ONE_ARM = np.zeros(1, dtype=np.intp)


class ShallowEstimate(Method):
    """A confidence sequence for each arm in `which`."""

    def __init__(
        self,
        arms: Arms,
        which: Sequence[int],
        epsilon: float | Precision,
        delta: float,
        rng: np.random.Generator,
    ) -> None:
        self._arms = arms
        self._sequences = {
            arm: _ConfidenceSequence(arms, arm, Precision.of(epsilon), delta, rng) for arm in which
        }
        self._asked: list[Request] = []

    def ask(self) -> list[Request]:
        planned = [each for sequence in self._sequences.values() for each in sequence.plan()]
        self._asked = planned and self._arms.affordable(planned)
        return self._asked

    def reads(self, request: Request) -> bool:
        return any(each.model.reads(request) for each in self._sequences.values())

    def tell(self, job: Job) -> None:
        pairs = list(zip(job.requests, job.counts, strict=True))
        if not (is_planned := job.requests == self._asked):
            # Deep shots are ambiguous until shallower ones have been read.
            pairs.sort(key=lambda pair: pair[0].measurement.queries)
        for request, counts in pairs:
            self._sequences[request.arm].update(request, counts, is_planned)

    def standing(self) -> Standing:
        sequences = self._sequences.values()
        values, lower, upper = np.array([each.interval for each in sequences]).T
        is_complete = all(each.is_narrow for each in sequences)
        return Standing(values, lower, upper, "complete" if is_complete else None)


class _ConfidenceSequence:
    """One arm's interval, which holds at all times. Each arm has a model and a grid of its own."""

    def __init__(
        self, arms: Arms, arm: int, precision: Precision, delta: float, rng: np.random.Generator
    ) -> None:
        def prior(distance: Floats) -> Floats:
            """The angles hardest to rule out are about ε from the truth, so it aims there."""
            return np.log1p((distance / self._angle_error) ** 2) ** 0.4

        self._angle_error = precision.epsilon
        self.model = IdealModel(arms, rng, which=[arm], process=EProcess(1, prior, lean=0.5))
        self._arms, self._delta, self._threshold = arms, delta, -math.log(delta)
        self._precision = precision
        self._pricing, self._spent = Pricing(arms, [arm]), np.zeros(1)
        self._angle_bounds = np.array([[0.0], [RIGHT_ANGLE]])
        self._lower, self._upper = 0.0, 1.0

    @property
    def interval(self) -> Interval:
        return settled(self._estimate, self._lower, self._upper, self._precision)

    @property
    def is_narrow(self) -> bool:
        return self._precision.is_met(self._lower, self._upper)

    def plan(self) -> list[Request]:
        """The next shots, or none once the interval is narrow enough."""
        if self.is_narrow:
            return []
        if self._lower > _NEAR_AN_END and self._upper < 1 - _NEAR_AN_END:
            width = max(self._precision.at(self._lower), self._precision.at(self._upper))
            plain = normal_information(self._delta, width) / 4
            check_shots(self._arms, width, plain / self._arms.max_depth**2)
        if self._precision.relative:
            # dμ/dθ = sin 2θ. The prior takes this up when its grid is next refined.
            slope = 2 * math.sqrt(self._estimate * (1 - self._estimate))
            self._angle_error = self._epsilon / max(slope, math.sqrt(self._epsilon))
        deficits = self._deficits()
        usual, size = allowance(self._spent), _JOB_SCALE * self._pricing.job_size(self._spent[0])
        if size <= usual[0]:
            return self.model.plan(Allocation(_ONE_ARM, deficits, usual))
        # An error in the angle is largest in the mean where that is nearest to ½.
        mean = np.clip(0.5, self._lower, self._upper)
        nats = deficits.max(axis=1, initial=0) + _SPARE_NATS
        information = _INFORMATION_PER_NAT * nats * 4 * mean * (1 - mean) / self._epsilon**2
        return self.model.plan(
            Allocation(_ONE_ARM, deficits, np.array([size]), size / usual[0], None, information)
        )

    def update(self, request: Request, counts: Counts, is_planned: bool) -> None:
        self.model.update([request], [counts], is_planned)
        self._spent += self._pricing.of(request.measurement.queries, request.shots)
        log_e = self.model.log_e_values
        self._angle_bounds = log_e.confidence_bounds(
            _ONE_ARM, self._angle_bounds, log_e.too_high, self._threshold
        )
        self._lower, self._upper = mean_of(self._angle_bounds[:, 0]).tolist()

    @property
    def _estimate(self) -> float:
        return mean_of(self.model.log_e_values.angles[0])

    @property
    def _epsilon(self) -> float:
        """The half-width to aim at."""
        precision = self._precision
        # While the interval is wide, a relative error is aimed at its far end.
        far = max(precision.at(self._lower), precision.at(self._upper))
        return max(precision.at(self._estimate), far / _FAR_END)

    def _deficits(self) -> Floats:
        """The nats lacking at each edge. Only means outside the likeliest last interval matter."""
        log_e, width = self.model.log_e_values, 2 * self._epsilon
        start = max(min(self._estimate - self._epsilon, self._upper - width), self._lower)
        means = mean_of(log_e.edges)
        matters = np.zeros(len(means), dtype=bool)
        for low, high in (self._lower, start), (start + width, self._upper):
            if high - low > 2e-10 * self._epsilon:
                first, last = np.searchsorted(means, [low, high])
                matters[first : max(last, first + 1)] = True
        deficits = self._threshold - log_e.at_edges(log_e.too_high, log_e.slope)
        deficits[:, ~matters] = -1e3
        return deficits
