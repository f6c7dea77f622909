"""The groups of an estimate's next job, and the small jobs from which it learns better ones.

No guarantee rests on any of this. See "Learning the split" in docs/theory/energies.md.
"""

import math
from collections.abc import Callable

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.rewards import Rotated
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
_TRIALS, _TRIAL_SHOTS, _MOST_NEW = 0.5, 5, 60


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
    def circuits(self) -> list[Rotated]:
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
            terms = np.mean([len(group.terms) for group in state.groups])
            count = _TRIALS * size / (_TRIAL_SHOTS * terms + _LEAST_FEES * circuit_fee)
            self._new = state.proposed(np.ones(1), min(int(count), _MOST_NEW))

    def _settle(self, least: float, rounds: int) -> None:
        """The best weights follow the groups' shots, and the best shots follow the weights."""
        for _ in range(rounds * self._state.is_split):
            groups, shots = self.forecast.groups, self._shots_for(self.forecast)
            shots = shots + _REVIVAL * shots.mean()
            order = np.argsort(shots)
            is_kept = ~np.isin(
                groups, self._state.spare(groups, groups[order[shots[order] < least]])
            )
            self.forecast = self._state.forecast(_BOTH_ENDS, groups[is_kept], shots[is_kept])
