"""A run on made-up means, under a call's real prices and limits. No device is opened."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from qlearn.backends.analytic import AnalyticBackend
from qlearn.backends.backend import JobRules
from qlearn.base.angles import Floats, angle_of, mean_of
from qlearn.base.bands import InBand
from qlearn.base.errors import OutOfBudgetError
from qlearn.base.measurements import Amplified, AtPoint, Counts, Measurement, Request, tallied
from qlearn.base.protocols import Arms
from qlearn.base.rewards import PauliSum, Rewards, RewardTable, Rotated
from qlearn.base.views import ArmsView
from qlearn.execution.executor import Executor
from qlearn.execution.ledger import Ledger
from qlearn.questions.session import Setup

if TYPE_CHECKING:
    from qlearn.arms.reward_arms import RewardArm

#: Spends through the handle, and raises `OutOfBudgetError` if a limit ends it early.
Procedure = Callable[[Arms, np.random.Generator], Any]


@dataclass(frozen=True)
class SimulatedRun:
    """What one run sent."""

    #: The circuits of each job.
    jobs: list[list[Request]]
    rounds: int
    #: By the prices that the call plans by, and in queries if there are none.
    cost: float
    is_finished: bool


def simulate_run(
    setup: Setup,
    procedure: Procedure,
    means: Floats,
    rng: np.random.Generator,
    *,
    is_limited: bool = True,
    most_rounds: int | None = None,
    real_readings: bool = False,
    one_reading: bool = False,
    decays: Sequence[float] = (),
) -> SimulatedRun:
    """Run `procedure` on closed forms, as if the arms had `means`.

    Args:
        is_limited: Whether the call's `budget` and `max_cost` apply.
        real_readings: For arms with rewards, whether their circuits are simulated to find how the
            readings vary. Otherwise each bit is read as a fair coin.
        one_reading: Whether every reading is 0 instead, so that rewards have no variance.
        decays: For a mitigated run, the rate at which each arm's signal fades with a query.
    """
    backend = _ClosedForms(setup, means, rng, real_readings)
    backend.decays, backend.one_reading = decays, one_reading
    ledger = setup.allowance.ledger(len(means)) if is_limited else Ledger(len(means))
    arms = backend.handle(ledger)

    def stop(*_: object) -> None:
        if arms.batches == most_rounds:
            raise OutOfBudgetError

    try:
        procedure(ArmsView(arms, watch=stop), rng)
    except OutOfBudgetError:
        return SimulatedRun(backend.jobs, arms.batches, arms.cost, is_finished=False)
    return SimulatedRun(backend.jobs, arms.batches, arms.cost, is_finished=True)


def for_prices(setup: Setup, real_readings: bool = False) -> Arms:
    """A handle to ask what something would cost, before any device is opened."""
    count, rng = len(setup.arms), np.random.default_rng(0)
    return _ClosedForms(setup, np.full(count, 0.5), rng, real_readings).handle(Ledger(count))


def plain_runs(arms: int, shots: int) -> list[Request]:
    return [Request(arm, Amplified(1), shots) for arm in range(arms)]


class _ClosedForms(AnalyticBackend):
    """Has the real devices' limits, answers from closed forms, and notes each job."""

    decays: Sequence[float] = ()
    one_reading = False

    def __init__(
        self, setup: Setup, means: Floats, rng: np.random.Generator, real_readings: bool
    ) -> None:
        super().__init__(angle_of(means).tolist(), rng, setup.arms)
        self._setup, self._means, self._real_readings = setup, means, real_readings
        self._placed = setup.placed if setup.targets else None
        self._terms = self._placed.terms() if self._placed else None
        self.jobs: list[list[Request]] = []

    def handle(self, ledger: Ledger) -> Executor:
        arms = self._setup.handle(self, ledger, self._rng)
        if arms.rewards:
            arms.rewards = self._shifted(arms.rewards)
        return arms

    def terms(self, arm: int) -> JobRules:
        return self._terms[arm] if self._terms else super().terms(arm)

    def refusal(self, arm: int, measurement: Measurement) -> str | None:
        return self._placed.refusal(arm, measurement) if self._placed else None

    def run(self, circuits: Sequence[Request]) -> list[Counts]:
        self.jobs.append(list(circuits))
        return super().run(circuits)

    def _draw(self, arm: int, measurement: Measurement, shots: int) -> Counts:
        if self.decays:
            signal = np.exp(-self.decays[arm] * measurement.queries)
            chance = signal * measurement.law(self._angles[arm])[1] + (1 - signal) / 2
            successes = int(self._rng.binomial(shots, chance))
            return {0: shots - successes, 1: successes}
        if isinstance(measurement, AtPoint):
            if self._real_readings and isinstance(measurement.measurement, Rotated):
                return super()._draw(arm, measurement, shots)
            measurement = measurement.measurement
        if self._real_readings or not isinstance(measurement, Rotated):
            return super()._draw(arm, measurement, shots)
        if self.one_reading:
            return {0: shots}
        bits = len(measurement.wires)
        if 2**bits <= shots:
            return tallied(self._rng.multinomial(shots, np.full(2**bits, 0.5**bits)))
        # Python's integers hold a reading of any width.
        size = -(-bits // 8)
        drawn = self._rng.bytes(size * shots)
        starts = range(0, len(drawn), size)
        return Counter(int.from_bytes(drawn[at : at + size]) >> -bits % 8 for at in starts)

    def _band_angle(self, arm: int, shot: InBand) -> float:
        # A band is a share of the arm's own range, so it moves with a made-up mean.
        if self._real_readings:
            return super()._band_angle(arm, shot)
        chances = cast("RewardArm", self._arms[arm].band(shot)).chances
        return float(angle_of(chances[0] if self.one_reading else chances.mean()))

    def _made_up_mean(self, reward: PauliSum | RewardTable) -> float:
        if isinstance(reward, PauliSum):
            return reward.constant + self.one_reading * sum(reward.coefficients)
        return float(reward.values[0] if self.one_reading else reward.values.mean())

    def _shifted(self, rewards: Rewards) -> Rewards:
        """The rewards plus the constants that give the readings the made-up means."""
        observables: list[PauliSum | RewardTable] = []
        for arm, each in enumerate(rewards.observables):
            if self._real_readings:
                shift = self._means[arm] - mean_of(self._setup.arms[arm].angle())
            else:
                shift = self._means[arm] - rewards.origin - self._made_up_mean(each)
            if isinstance(each, PauliSum):
                observables.append(replace(each, constant=each.constant + shift))
            else:
                observables.append(replace(each, values=each.values + shift))
        share_points = rewards.share_points and self._real_readings
        return replace(rewards, observables=observables, share_points=share_points)
