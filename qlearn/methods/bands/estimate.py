"""The estimator `bands`: a few plain runs show where to cut, and tapered shots do the rest."""

from collections.abc import Sequence

import numpy as np

from qlearn.base.errors import InputError
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Interval, Job, Standing
from qlearn.methods.bands.interval import (
    LEAST_DELTA,
    LEAST_NARROWING,
    BandedInterval,
    OnBands,
    Shot,
    have_bands,
)
from qlearn.methods.papers.phase_estimation import tapered
from qlearn.methods.sampling import Precision, settled

# The plain runs cost this share of one shot on the whole range, or twice it at most. Fewer than the
# least would show nothing. Past the most, they grow only as a far band's shot does, as 1/√ε.
_PILOT_SHARE, _LEAST_PILOT, _MOST_PILOT = 0.05, 11, 128
# A relative error that is this many times finer than the standard error takes a step first. A step
# has the first share of the δ that is left, and an aim that should be the last has the second.
_FAR_AIM, _STEP_SHARE, _LAST_SHARE = 4.0, 0.1, 0.8
# An aim that the limits do not pay for is widened by factors within these bounds, until they do.
_WIDENING = 1.05, 4.0


def estimate(
    arms: Arms,
    which: Sequence[int],
    epsilon: float | Precision,
    delta: float,
    rng: np.random.Generator,
) -> "BandedEstimate | list[Interval]":
    """`bands`. It is `tapered` where there is nothing to cut, or δ is too small to share."""
    if have_bands(arms, delta):
        return BandedEstimate(arms, which, Precision.of(epsilon), delta, rng)
    if isinstance(epsilon, Precision):
        raise InputError(
            "For a relative error, the method 'bands' needs a reward with a value for each reading "
            f"of up to 16 wires, and a delta of at least {LEAST_DELTA:g}. Use the method 'auto'."
        )
    return tapered(arms, which, epsilon, delta, rng)


class BandedEstimate(OnBands):
    """An interval for each arm in `which`, which holds at all times."""

    def __init__(
        self,
        arms: Arms,
        which: Sequence[int],
        precision: Precision,
        delta: float,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(arms, which, delta, rng)
        self._precision = precision

    def ask(self) -> list[Request]:
        unmet = {arm: each for arm, each in self.intervals.items() if not self._is_settled(each)}
        for each in unmet.values():
            if each.is_on_aim:
                each.aim_at(*self._next_aim(each))
        pilots = [Request(arm, each.reading, self._pilot(arm)) for arm, each in unmet.items()]
        if pilots := [each for each in pilots if each.shots]:
            return self._arms.affordable(pilots)
        return self._batch({arm: self._within_limits(each) for arm, each in unmet.items()})

    def reads(self, request: Request) -> bool:
        own = self.intervals.get(request.arm)
        return super().reads(request) or bool(own and request.measurement == own.reading)

    def tell(self, job: Job) -> None:
        super().tell(job)
        for (arm, measurement, _), counts in zip(job.requests, job.counts, strict=True):
            if measurement == (own := self.intervals[arm]).reading:
                own.add_runs(own.reading, counts)

    def standing(self) -> Standing:
        intervals = self.intervals.values()
        values, lower, upper = np.transpose(
            [settled(*each.interval, self._precision) for each in intervals]
        )
        is_complete = all(map(self._is_settled, intervals))
        return Standing(values, lower, upper, "complete" if is_complete else None)

    def _is_settled(self, own: BandedInterval) -> bool:
        return self._precision.is_met(*own.interval[1:])

    def _next_aim(self, own: BandedInterval) -> tuple[float, float]:
        """The half-width, and its share of δ. A relative error is approached in steps."""
        precision, (mean, error) = self._precision, own.guess()
        aim = precision.at(precision.zero + max(abs(mean - precision.zero) - error, 0))
        if not precision.relative:
            return aim, 1.0
        if aim < error / _FAR_AIM:
            return error / LEAST_NARROWING, _STEP_SHARE
        return min(aim, own.half_width / LEAST_NARROWING), _LAST_SHARE

    def _pilot(self, arm: int) -> int:
        """The plain runs to add for the arm's aim."""
        arms, own = self._arms, self.intervals[arm]
        if not (sure := own.sure_shot()):
            return 0
        job, circuit, shot, query, _ = arms.prices(arm)
        money = _PILOT_SHARE * own.price(sure)
        most = max(_MOST_PILOT, sure[0].half_width ** -0.5)
        runs = min((money - job - circuit) / (shot + query), most, arms.remaining // 4)
        runs = max(round(runs), _LEAST_PILOT)
        price = arms.price([Request(arm, own.reading, runs)])
        is_paid = 4 * runs <= arms.remaining and 4 * price <= arms.remaining_cost
        # A limit that pays for that one shot alone goes to it.
        is_paid &= not self._excess(own, sure) <= 1 < self._excess(own, sure, runs, price)
        return runs - own.runs if is_paid and price <= 2 * money and runs > 2 * own.runs else 0

    def _within_limits(self, own: BandedInterval) -> list[Shot]:
        """The plan, or one for the narrowest interval that the limits on spending pay for."""
        widening, shots = 1.0, own.plan()
        while shots and (excess := self._excess(own, shots)) > 1:
            widening *= float(np.clip(excess, *_WIDENING))
            shots = own.plan(widening)
        return shots

    def _excess(
        self, own: BandedInterval, shots: list[Shot], queries: float = 0, price: float = 0
    ) -> float:
        """How many times what the limits leave the shots would take, beside some other spending."""
        arms = self._arms
        # The exact size of a long window takes time to find.
        is_near = sum(each.queries for each in shots) > arms.remaining / 2
        is_near &= shots[0].queries < 2 * arms.remaining
        queries += sum(each.size + 1 if is_near else each.queries for each in shots)
        price += own.price(shots)
        return max(queries / max(arms.remaining, 1), price / (arms.remaining_cost or 1e-300))
