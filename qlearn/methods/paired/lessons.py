"""Which groups a job runs: it drops those of little use, and tries new ones.

No guarantee rests on any of this. See "Learning the split" in docs/theory/energies.md.
"""

import math
from collections.abc import Callable
from itertools import compress

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Measurement
from qlearn.methods.paired.grouping import Group
from qlearn.methods.paired.moments import Contrasts
from qlearn.methods.paired.states import TINY, Forecast, SharedState

_BOTH_ENDS = Contrasts(np.zeros(2, int), np.array([1.0, -1.0]), np.zeros(2, int), np.zeros(2))
_ROUNDS = 4  # of weights and shares in turn, after each job
_REVIVAL = 0.01  # each group gets this share of the mean shots in a round, so none is stuck at 0
# A group that no term depends on runs only if it should get so many shots, and so many fees' worth.
_LEAST_SHOTS, _LEAST_FEES = 400, 3
_FIRST_SHOTS = 100  # for each circuit
# A later lesson has this many times the shots before it. It has more, up to the second figure, to
# reach the third as a share of the shots to come.
_GROWTH, _MOST_GROWTH, _LEAST_SHARE = 1.5, 4, 0.01
# As shares of the shots to come: the longest lesson, and the longest that tries new groups.
_LONGEST, _LONGEST_TRIAL = 0.5, 0.25
_LEAST_SAVING = 500  # in shots, besides a lesson's fee
# New groups get this share of a lesson, and this many shots for each of their terms.
_TRIALS, _TRIAL_SHOTS, _MOST_NEW = 0.4, 4, 60
# A race gives new groups this share of a job, while it has less than so many times its first ones.
_RACE_TRIALS, _MOST_GROUPS = 0.35, 2.5
_LEAST_NEW = 5  # fewer are not worth the time to find them
_RACE_LEAST = 4  # as `_LEAST_SHOTS`, but of the next job alone


class Lessons:
    """For a state with one arm. A *lesson* is a job that is kept small, so as to learn from it."""

    def __init__(self, state: SharedState, shots_for: Callable[[Forecast], Floats]) -> None:
        self._state, self._shots_for = state, shots_for
        self.forecast = state.forecast(_BOTH_ENDS)
        #: The most shots of the next job.
        self.size = math.inf
        self._new: list[Group] = []
        self._gain, self._is_planned = 0.0, False

    @property
    def circuits(self) -> list[Measurement]:
        """Those of `forecast`, and then any new ones."""
        known = [self._state.groups[group] for group in self.forecast.groups]
        return [group.measurement for group in known + self._new]

    def shared(self, size: float, among_known: Callable[[float], Floats]) -> Floats:
        """Each circuit's part of a job."""
        if not self._new:
            return among_known(size)
        trials = np.full(len(self._new), _TRIALS * size / len(self._new))
        return np.append(among_known((1 - _TRIALS) * size), trials)

    def update(self) -> None:
        """After a job. The next lesson is expected to gain half as much as this one did."""
        before = np.sqrt(self.forecast.variances).sum() + TINY
        self.size, self._new, self._is_planned = math.inf, [], False
        self.forecast = self._state.forecast(_BOTH_ENDS)
        self._settle(_LEAST_SHOTS, _ROUNDS)
        self._gain = abs(1 - (np.sqrt(self.forecast.variances).sum() / before) ** 2) / 2

    def plan(self, taken: float, rest: float, fee: float, circuit_fee: float) -> None:
        """Decide on the next job, from the shots so far and to come, and from fees in shots."""
        state, is_planned, self._is_planned = self._state, self._is_planned, True
        if is_planned or not state.is_split:
            return
        if circuit_fee or not taken:
            scale = self._shots_for(self.forecast).sum() / max(rest, 1)
            self._settle(_LEAST_FEES * circuit_fee * scale, 1)
        size = max(_GROWTH * taken, min(_LEAST_SHARE * rest, _MOST_GROWTH * taken), fee)
        if not taken:
            size = max(size, _FIRST_SHOTS * len(self.forecast.groups))
        # Before any job, most of the variance is yet to be explained.
        saving = min(self._gain if taken else 1.0, 0.5) * (rest - size)
        if not state.is_fitted or size > _LONGEST * rest or saving < fee + _LEAST_SAVING:
            return
        self.size = size
        if taken and state.may_grow and size < _LONGEST_TRIAL * rest:
            self._new = _worth_trying(state, np.ones(1), _TRIALS * size, circuit_fee)

    def _settle(self, least: float, rounds: int) -> None:
        """The best weights follow the groups' shots, and the best shots follow the weights."""
        for _ in range(rounds * self._state.is_split):
            groups, shots = self.forecast.groups, self._shots_for(self.forecast)
            shots = shots + _REVIVAL * shots.mean()
            is_kept = self._state.is_needed(groups, shots, least)
            self.forecast = self._state.forecast(_BOTH_ENDS, groups[is_kept], shots[is_kept])


def revised_job(
    state: SharedState, shots: dict[Measurement, int], importance: Floats, circuit_fee: float
) -> dict[Measurement, int]:
    """A race's job on one state, less the groups of little use and with new ones to try."""
    groups, sizes = np.array([state.places[each] for each in shots]), np.array([*shots.values()])
    is_kept = state.is_needed(groups, sizes, max(_LEAST_FEES * circuit_fee, _RACE_LEAST))
    kept = dict(compress(shots.items(), is_kept))
    if not (state.may_grow and importance.any() and state.growth < _MOST_GROUPS):
        return kept
    trials = _RACE_TRIALS * sizes.sum()
    new = _worth_trying(state, importance, trials, circuit_fee)
    return kept | {each.measurement: math.ceil(trials / len(new)) for each in new}


def _worth_trying(
    state: SharedState, importance: Floats, shots: float, circuit_fee: float
) -> list[Group]:
    """As many new groups as these shots can teach enough of."""
    terms = np.mean([len(group.terms) for group in state.groups])
    count = min(int(shots / (_TRIAL_SHOTS * terms + _LEAST_FEES * circuit_fee)), _MOST_NEW)
    return state.proposed(importance, count) if count >= _LEAST_NEW else []
