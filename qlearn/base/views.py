"""The one wrapper of the handle: some of its arms, their complements, or a record of its use."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

from qlearn.base.angles import RIGHT_ANGLE, Floats
from qlearn.base.bands import InBand
from qlearn.base.errors import InputError
from qlearn.base.measurements import Amplified, Counts, Fringe, Measurement, Qpe, Request, Tapered
from qlearn.base.protocols import Arms, Job
from qlearn.base.rewards import Rewards, Rotated
from qlearn.base.search import Search, Threshold
from qlearn.base.tariff import Prices


class ArmsView:
    """A handle that passes everything on to `arms`.

    Args:
        which: The arms that it shows, in order. By default, all.
        mirrored: Show an arm of mean μ as one of mean 1 − μ, so that an algorithm that seeks the
            highest finds the lowest. The circuits and the stored outcomes stay as they are. It
            is true or false of all, or of each arm that is shown.
        watch: Called with the requests and the counts of each batch, once it has run.
    """

    def __init__(
        self,
        arms: Arms,
        which: Sequence[int] | None = None,
        *,
        mirrored: bool | Sequence[bool] = False,
        watch: Callable[[Sequence[Request], list[Counts]], object] | None = None,
    ) -> None:
        self._arms, self._which, self._watch = arms, which, watch
        #: For each arm, or empty if none is.
        self._mirrored = [True] * len(self) if mirrored is True else list(mirrored or ())
        self.max_depth, self.max_shots = arms.max_depth, arms.max_shots
        self.is_priced = arms.is_priced

    def __len__(self) -> int:
        return len(self._arms if self._which is None else self._which)

    @property
    def spent(self) -> int:
        return self._arms.spent

    @property
    def remaining(self) -> float:
        return self._arms.remaining

    @property
    def shots(self) -> int:
        return self._arms.shots

    @property
    def jobs(self) -> int:
        return self._arms.jobs

    @property
    def cost(self) -> float:
        return self._arms.cost

    @property
    def remaining_cost(self) -> float:
        return self._arms.remaining_cost

    @cached_property
    def rewards(self) -> Rewards | None:
        rewards = self._arms.rewards
        if rewards and self._which is not None:
            rewards = rewards.of(self._which)
        return rewards.mirrored(self._mirrored) if rewards and self._mirrored else rewards

    def job_group(self, arm: int) -> Hashable:
        return self._arms.job_group(self._arm(arm))

    def circuit_limit(self, arm: int) -> float:
        return self._arms.circuit_limit(self._arm(arm))

    def shot_limits(self, arm: int) -> tuple[int, float]:
        return self._arms.shot_limits(self._arm(arm))

    def prices(self, arm: int) -> Prices:
        return self._arms.prices(self._arm(arm))

    def price(self, requests: Sequence[Request]) -> float:
        return self._arms.price(self.passed_on(requests))

    def affordable(self, requests: Sequence[Request]) -> list[Request]:
        return self._shown(self._arms.affordable(self.passed_on(requests)), requests)

    def allows(self, arm: int, measurement: Measurement) -> bool:
        return self._arms.allows(self._arm(arm), measurement)

    def measure(self, requests: Sequence[Request]) -> list[Counts]:
        return self._read(requests, self._arms.measure(self.passed_on(requests)))

    def stored_job(self, asked: Sequence[Request], reads: Callable[[Request], bool]) -> Job | None:
        job = self._arms.stored_job(self.passed_on(asked), partial(self.is_read_by, reads))
        return job and self.seen(job, asked)

    def is_read_by(self, reads: Callable[[Request], bool], request: Request) -> bool:
        """Whether a request on the underlying arms is one that is shown, and that `reads` takes."""
        is_shown = self._which is None or request.arm in self._first_places
        return is_shown and reads(*self._shown([request], ()))

    def seen(self, job: Job, asked: Sequence[Request]) -> Job:
        """A job on the underlying arms, which may be the one for `asked`, in this view's terms."""
        requests = self._shown(job.requests, asked)
        return Job(requests, self._read(requests, list(job.counts)), job.parts)

    def _read(self, requests: Sequence[Request], outcomes: list[Counts]) -> list[Counts]:
        if self._mirrored:
            outcomes = [
                mirrored_counts(measurement, counts) if self._mirrored[arm] else counts
                for (arm, measurement, _), counts in zip(requests, outcomes, strict=True)
            ]
        if self._watch:
            self._watch(requests, outcomes)
        return outcomes

    def _shown(self, requests: Sequence[Request], asked: Sequence[Request]) -> list[Request]:
        """The inverse of `passed_on`. For an arm that is shown twice, `asked` tells the place."""
        if self._which is None and not self._mirrored:
            return list(requests)
        own: dict[object, deque[Request]] = defaultdict(deque)
        for theirs, ours in zip(self.passed_on(asked), asked, strict=True):
            own[theirs[:2]].append(ours)
        shown = []
        for arm, measurement, shots in requests:
            if known := own.get((arm, measurement)):
                arm, measurement, _ = known.popleft()
            else:
                arm = arm if self._which is None else self._first_places[arm]
                if self._mirrored and self._mirrored[arm]:
                    measurement = _mirrored(measurement)
            shown.append(Request(arm, measurement, shots))
        return shown

    @cached_property
    def _first_places(self) -> dict[int, int]:
        return {arm: place for place, arm in reversed(list(enumerate(self._which or ())))}

    def _arm(self, arm: int) -> int:
        return arm if self._which is None else self._which[arm]

    def passed_on(self, requests: Sequence[Request]) -> Sequence[Request]:
        """These requests, as the underlying arms get them."""
        if self._mirrored:
            requests = [
                each._replace(measurement=_mirrored(each.measurement))
                if self._mirrored[each.arm]
                else each
                for each in requests
            ]
        if self._which is not None:
            requests = [each._replace(arm=self._which[each.arm]) for each in requests]
        return requests


class _LowThreshold(Threshold):
    """Marks an arm if the angle of its complement, π/2 − θ, reads above `angle`."""

    @property
    def shot(self) -> Tapered:
        shot = super().shot
        return replace(shot, offset=shot.offset + math.pi)

    def chance(self, angles: Any) -> Floats:
        return super().chance(RIGHT_ANGLE - angles)


def _mirrored(measurement: Any) -> Any:
    if isinstance(measurement, Search):
        threshold, sieve = _LowThreshold(**vars(measurement.threshold)), measurement.sieve
        return replace(measurement, threshold=threshold, sieve=sieve and _mirrored(sieve))
    if isinstance(measurement, InBand):
        return measurement.mirrored()
    if isinstance(measurement, Fringe):
        return replace(measurement, shift=-measurement.shift)
    if isinstance(measurement, Amplified | Qpe | Rotated | Tapered):
        return measurement
    raise InputError(
        f"The lowest arm cannot be sought with {measurement}, a measurement of your own. "
        "Give oracles whose successes are these ones' failures, and rank by the highest."
    )


def mirrored_counts(measurement: Measurement, counts: Counts) -> Counts:
    """Counts with the law that the measurement has at the angle π/2 − θ."""
    if isinstance(measurement, Amplified) and measurement.queries % 2:
        return {1 - outcome: count for outcome, count in counts.items()}
    if isinstance(measurement, InBand | Qpe | Tapered):
        # The eigenphases ±2θ become π ∓ 2θ, which is half a turn of the phase register.
        half = 2 ** (measurement.extra_wires - 1)
        return {outcome ^ half: count for outcome, count in counts.items()}
    return counts
