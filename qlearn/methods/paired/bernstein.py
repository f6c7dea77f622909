"""Empirical-Bernstein e-values from one job, for the difference of two arms' means.

For the job's estimate D of a difference and a stake a, ln e = aD − Σ (y − ln(1 + y)), or a lower
bound on it. The sum is over shots, y = a(Y − m), Y is what a shot adds to D, and m is a forecast of
Y. The mean of e is at most exp(a × the true difference). The penalty is about Σ y²/2, so it follows
the observed variance, and the range of Y only limits the stake. "An e-value for one job" in
docs/theory/energies.md proves it.

A *contrast* is such a difference, or one arm alone. Its *fall* is the largest possible m − Y.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.methods.horizon import quartic_factor
from qlearn.methods.paired.moments import Contrasts, Moments
from qlearn.methods.paired.states import TINY
from qlearn.methods.paired.stopping import Design, stake_grid

# These only choose the stakes, and the guarantee depends on none of them.
_TYPICAL_GAP = 0.01  # the prior median of a gap, in standard deviations of one shot
_RANGE_WEIGHT = 0.3  # the stake is gap/(variance + this × fall × gap); Bernstein's worst case has ⅔
_LARGEST_FALL = 0.8  # the limit on x = stake × fall. f(x) has a pole at 1.
_NEGLIGIBLE_NATS = 6.0  # of an opponent's weight, below that of the second heaviest

#: For each state: its number, the places of the contrasts that involve it, and their terms on it.
Parts = Iterator[tuple[int, Indices, Contrasts]]


@dataclass(frozen=True)
class Entrants:
    """For each arm of a race: its state, its place among that state's arms, and its sign."""

    states: Indices
    places: Indices
    signs: Floats

    def of(self, some: Indices) -> "Entrants":
        return Entrants(self.states[some], self.places[some], self.signs[some])

    def contrasts(self, arms: Indices, rivals: Indices) -> Parts:
        """The contrasts μ(arms[k]) − μ(rivals[k])."""
        return self._parts(arms, self.signs[arms], rivals, self.signs[rivals])

    def alone(self, arms: Indices) -> Parts:
        """The contrasts μ(arm) for each of `arms`, and then −μ(arm) for each."""
        twice = np.tile(arms, 2)
        signs = self.signs[twice] * np.repeat([1, -1], len(arms))
        return self._parts(twice, signs, twice, np.zeros(len(twice)))

    def _parts(self, arms: Indices, signs: Floats, rivals: Indices, rival_signs: Floats) -> Parts:
        touching: dict[int, list[int]] = defaultdict(list)
        for place, states in enumerate(self.states[np.column_stack([arms, rivals])].tolist()):
            for state in set(states):
                touching[state].append(place)
        for state, some in touching.items():
            arm, rival = arms[some], rivals[some]
            here, rival_here = self.states[arm] == state, self.states[rival] == state
            first = self.places[arm] * here, signs[some] * here
            second = self.places[rival] * rival_here, rival_signs[some] * rival_here
            yield state, np.array(some), Contrasts(*first, *second)


@dataclass(frozen=True)
class ValueEstimates:
    """The entrants' estimates from all jobs so far. It implements `stopping.Estimates`."""

    scores: Floats
    entrants: Entrants
    #: For each state, the covariances of its arms' estimates.
    covariances: list[Floats]
    shots: Floats

    def variances(self, arm: int, rivals: Indices) -> Floats:
        total = np.full(len(rivals), TINY)
        for state, some, part in self.entrants.contrasts(np.full(len(rivals), arm), rivals):
            total[some] += part.variances(self.covariances[state])
        return np.where(self.shots[arm] * self.shots[rivals] > 0, total, np.inf)


class Observed(NamedTuple):
    """One job's moments, by the number of the state."""

    moments: dict[int, Moments]

    def design(self, parts: Parts, gaps: Floats) -> tuple[Floats, Floats]:
        """For each contrast, an effective variance and the largest stake, from no outcome.

        The best stake on a gap is gap/(effective variance). `gaps` has a row for each contrast.
        """
        variances, falls = np.full((2, len(gaps), 1), [[[TINY]], [[math.sqrt(TINY)]]])
        for state, some, part in parts:
            moments = self.moments[state]
            part = part.among(moments.arms)
            variances[some, 0] += part.variances(moments.forecast)
            falls[some, 0] = np.maximum(falls[some, 0], moments.falls(part))
        return variances + _RANGE_WEIGHT * falls * gaps, _LARGEST_FALL / falls

    def log_e(self, parts: Parts, means: Floats, stakes: Floats) -> Floats:
        """ln e, where e has a mean of at most exp(stake × the contrast's true mean).

        `means` holds the job's estimate of each contrast, and `stakes` a row for each.
        """
        first, second, third, fourth, seen, possible = np.zeros((6, len(means), 1))
        for state, some, part in parts:
            moments = self.moments[state]
            part = part.among(moments.arms)
            (first if moments.is_first else second)[some, 0] += moments.squares(part)
            if not moments.is_first:
                cubes, fourths = moments.cubes_and_fourths(part)
                third[some, 0] += cubes
                fourth[some, 0] += fourths
            possible[some, 0] = np.maximum(possible[some, 0], moments.falls(part))
            seen[some, 0] = np.maximum(seen[some, 0], moments.seen_falls(part))
        # For y ≥ −x > −1, y − ln(1 + y) is at most y²/2 − y³/3 + y⁴ g(x), and at most y² f(x). The
        # bounds are needed only for the observed shots, but every possible 1 + y must be positive.
        x = stakes * np.minimum(seen, possible)
        g = quartic_factor(x)
        f = 1 / 2 + x / 3 + x**2 * g
        paid = second / 2 - stakes * third / 3 + stakes**2 * fourth * g
        paid = first * f + np.minimum(paid, second * f)
        return np.where(stakes * possible < 1, stakes * (means[:, None] - stakes * paid), -np.inf)


@dataclass
class ValueJob:
    """A `stopping.JobEValues`. `entrants` and `means` have an entry for each of `arms`."""

    before: ValueEstimates
    arms: Indices
    entrants: Entrants
    means: Floats
    observed: Observed
    #: The shots that an arm had, on average.
    shots: float
    #: The tolerance that the job was aimed at.
    tolerance: float

    @cached_property
    def most_opponents(self) -> int:
        moments = self.observed.moments.values()
        # An opponent costs time in proportion to the arms, plus an overhead for each state.
        by_size = 20_000 // sum(len(each.arms) for each in moments)
        return max(6, min(by_size, 24 + 2000 // len(moments)))

    @cached_property
    def stakes(self) -> Floats:
        """A grid from about 0.2 over the standard error of all jobs, to the largest of any use."""
        best = int(np.argmax(self.before.scores[self.arms]))
        variances, _, largest = (np.delete(each, best) for each in self.design(best))
        share = self.shots / (self.before.shots.max() + self.shots)
        smallest = min(0.2 * math.sqrt(share / variances.max()), largest.min() / 4)
        return stake_grid(np.minimum(largest, 30 / np.sqrt(variances)).max(), smallest)

    def design(self, opponent: int) -> Design:
        scores = self.before.scores[self.arms, None]
        gaps = np.abs(scores[opponent] - scores) + self.tolerance
        variances, largest = map(np.ravel, self.observed.design(self._against(opponent), gaps))
        typical = np.minimum(_TYPICAL_GAP * np.sqrt(self.shots / variances), largest / 3)
        return Design(variances, typical, largest)

    def log_e(self, opponents: Indices, log_weights: Floats) -> Floats:
        total = np.full((len(self.arms), len(self.stakes)), -np.inf)
        # To leave out an opponent only lowers the sum. The first has the second as its opponent.
        is_kept = log_weights >= np.sort(log_weights)[-2:][0] - _NEGLIGIBLE_NATS
        for opponent, weight in zip(opponents[is_kept].tolist(), log_weights[is_kept], strict=True):
            gaps = self.means[opponent] - self.means
            log_e = self.observed.log_e(self._against(opponent), gaps, self.stakes)
            log_e[opponent] = -np.inf
            total = np.logaddexp(total, log_e + weight)
        return total

    def log_e_of_ends(self, stakes: Floats) -> Floats:
        """ln e for each arm's mean, and for its negative: an interval's lower and upper end.

        `stakes` has a row for each arm. The result's axes are the end, the arm and the stake.
        """
        alone = self.entrants.alone(np.arange(len(self.arms)))
        means = np.append(self.means, -self.means)
        return np.array(np.split(self.observed.log_e(alone, means, np.tile(stakes, (2, 1))), 2))

    def _against(self, opponent: int) -> Parts:
        everyone = np.arange(len(self.arms))
        return self.entrants.contrasts(np.full_like(everyone, opponent), everyone)
