"""Learners for the stochastic bandit. Each query is a round, and each spends the whole horizon."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy.special import entr

from qlearn.base.angles import RIGHT_ANGLE, Floats, angle_of
from qlearn.base.errors import OutOfBudgetError
from qlearn.base.measurements import Amplified, Request
from qlearn.base.protocols import Arms
from qlearn.methods.papers.phase_estimation import tapered
from qlearn.methods.pricing import Pricing

# An arm's shots are bought in lots of at most one for each this many that it has had.
_PLAYS_FOR_A_SHOT_AHEAD = 200
# Where jobs have a fee, the first lots of all arms together take this share of the horizon at most.
_FIRST_LOTS = 0.05
_LONGEST_BLOCK = 4096

#: Indices shaped (rounds, arms), from wins and plays of that shape and a column of rounds done.
Index = Callable[[Floats, Floats, Floats], Floats]


class Plays:
    """Hands a learner one reward a round, so that it decides exactly as in the textbook.

    Shots are paid for when their lot is bought. That keeps the queries on an arm at most 0.5% ahead
    of the learner's plays of it, and so the regret at most 0.5% above the textbook's.

    Where jobs have a fee, lots grow until they are worth it, and the queries run further ahead.
    """

    def __init__(self, arms: Arms, rng: np.random.Generator) -> None:
        self._arms, self._rng = arms, rng
        self.wins = [0] * len(arms)
        self.plays = [0] * len(arms)
        #: Rewards that are paid for and not yet played, the next one last.
        self._unseen: list[list[int]] = [[] for _ in range(len(arms))]
        self.is_over = arms.remaining <= 0
        self._pricing, self._first_lot = Pricing(arms), _FIRST_LOTS * arms.remaining / len(arms)

    def play(self, arm: int) -> None:
        self.wins[arm] += (self._unseen[arm] or self._buy(arm)).pop()
        self.plays[arm] += 1

    def play_each(self) -> None:
        for arm in self._rng.permutation(len(self._arms)).tolist():
            if not self.is_over:
                self.play(arm)

    def stay_with(self, arm: int, index: Index) -> int:
        """Play `arm`, and again for as long as its index is highest. Return the arm that is next.

        The indices of a block of rounds are worked out as if the arm kept the lead. They are true
        up to the first round in which it does not, and the rest are thrown away.
        """
        block = 16
        while not self.is_over:
            unseen = self._unseen[arm] or self._buy(arm)
            gains = np.cumsum(unseen[: -block - 1 : -1])
            steps = np.arange(1.0, len(gains) + 1)
            wins, plays = np.empty((2, len(gains), len(self.plays)))
            wins[:], plays[:] = self.wins, self.plays
            wins[:, arm] += gains
            plays[:, arm] += steps
            winners = self._highest(index(wins, plays, sum(self.plays) + steps[:, None]))
            (changes,) = np.nonzero(winners != arm)
            played = int(changes[0]) + 1 if len(changes) else len(gains)
            self.wins[arm] += int(gains[played - 1])
            self.plays[arm] += played
            del unseen[-played:]
            if len(changes):
                return int(winners[played - 1])
            block = min(4 * block, _LONGEST_BLOCK)
        return arm

    def follow(self, index: Index) -> None:
        """Each arm once, and then always the arm of highest index."""
        self.play_each()
        if self.is_over:
            return
        wins, plays = np.array([[self.wins], [self.plays]], dtype=float)
        arm = int(self._highest(index(wins, plays, plays.sum(keepdims=True)))[0])
        while not self.is_over:
            arm = self.stay_with(arm, index)

    def _highest(self, indices: Floats) -> Any:
        # Ties go to a random arm, or the order of the arms would decide the regret.
        order = self._rng.permutation(indices.shape[1])
        return order[indices[:, order].argmax(axis=1)]

    def _buy(self, arm: int) -> list[int]:
        plays = self.plays[arm]
        shots = 1 + plays // _PLAYS_FOR_A_SHOT_AHEAD
        lot = [Request(arm, Amplified(1), int(min(shots, self._arms.remaining)))]
        if self._arms.is_priced:
            worth_a_fee = min(self._pricing.job_size(plays), max(plays, self._first_lot))
            shots = max(shots, int(worth_a_fee), self._pricing.fewest_shots)
            # With nothing left to spend, the first lot makes the ledger end the run.
            lot = self._arms.affordable([Request(arm, Amplified(1), shots)]) or lot
        (counts,) = self._arms.measure(lot)
        self.is_over = self._arms.remaining <= 0
        # Independent shots are equally likely to have come in any order.
        places = self._rng.permutation(sum(counts.values()))
        self._unseen[arm] += (places < counts.get(1, 0)).astype(int).tolist()
        return self._unseen[arm]


def ucb1_index(wins: Floats, plays: Floats, rounds: Floats) -> Floats:
    return wins / plays + np.sqrt(2 * np.log(rounds) / plays)


def ucb1(arms: Arms, horizon: int, rng: np.random.Generator) -> None:
    """Auer, Cesa-Bianchi and Fischer: after t rounds, the highest mean + √(2 ln t / plays)."""
    Plays(arms, rng).follow(ucb1_index)


def kl_ucb_index(wins: Floats, plays: Floats, rounds: Floats) -> Floats:
    # An arm that has never lost has index 1; any other mean stands in for it until the end.
    mean = np.where(wins < plays, wins / plays, 0.5)
    slack, rest = np.log(rounds) / plays, 1 - mean
    level = slack + entr(mean) + entr(rest)
    # In z = −ln(1 − q) the divergence is convex, so Newton's method falls straight to the root
    # from any bound above it. The second bound is Pinsker's.
    with np.errstate(divide="ignore"):
        z = np.minimum(level / rest, -np.log(np.maximum(rest - np.sqrt(slack / 2), 0)))
    while True:
        q = -np.expm1(-z)
        step = (rest * z - mean * np.log(q) - level) / (1 - mean / q)
        z -= step
        if step.max() < 1e-7:
            return np.where(wins < plays, -np.expm1(-z), 1.0)


def kl_ucb(arms: Arms, horizon: int, rng: np.random.Generator) -> None:
    """Garivier and Cappé: after t rounds, the highest q with plays × KL(mean, q) ≤ ln t."""
    Plays(arms, rng).follow(kl_ucb_index)


# Once runs on one arm are this long, blocks of rounds are quicker than single ones.
_LONG_RUN = 24


def thompson(arms: Arms, horizon: int, rng: np.random.Generator) -> None:
    """Thompson sampling: each round, the arm with the highest draw from its Beta posterior.

    The prior is uniform.
    """
    rounds = Plays(arms, rng)

    def index(wins: Floats, plays: Floats, _: Floats) -> Floats:
        return rng.beta(1 + wins, 1 + plays - wins)

    def posterior(arm: int) -> Iterator[float]:
        """Draws for as long as the arm is not played."""
        wins, losses = rounds.wins[arm], rounds.plays[arm] - rounds.wins[arm]
        for _ in range(4):
            yield rng.beta(1 + wins, 1 + losses)
        while True:
            yield from rng.beta(1 + wins, 1 + losses, 32).tolist()

    posteriors = [posterior(arm) for arm in range(len(arms))]
    last, run = 0, 0
    while not rounds.is_over:
        draws = list(map(next, posteriors))
        arm = draws.index(max(draws))
        run = run + 1 if arm == last else 0
        if run >= _LONG_RUN:
            arm = rounds.stay_with(arm, index)
            posteriors[last] = posterior(last)
        if not rounds.is_over:
            rounds.play(arm)
            posteriors[arm], last = posterior(arm), arm


_FIRST_RADIUS = 0.4
# Finer windows take minutes to find. Stopping here adds under 2e-5 a round to the regret.
_FINEST_RADIUS = 2e-6


def q_ucb(arms: Arms, horizon: int, rng: np.random.Generator) -> None:
    """Quantum UCB, after Wan et al. (2023), on the tapered estimator.

    Each stage takes the arm with the highest upper bound, halves its radius, and estimates it
    afresh with failure 1/T. Every query of that estimate is a round on the arm. Bounds are kept in
    the angle. An arm that trails by Δ is left once its radius is below Δ/2, after O(ln T / Δ)
    rounds, so it adds O(ln T) to the regret whatever Δ is.
    """
    # In random order, because the first of equal bounds is taken.
    order = rng.permutation(len(arms)).tolist()
    angles = np.full(len(arms), RIGHT_ANGLE / 2)
    radii = np.full(len(arms), np.inf)
    while True:
        upper = angles + radii
        place = int(upper.argmax())
        radius = min(radii[place] / 2, _FIRST_RADIUS)
        # While the bounds hold, an arm that is above all others is chosen in every later stage.
        is_settled = angles[place] - radii[place] >= np.delete(upper, place).max()
        if is_settled or radius < _FINEST_RADIUS:
            break
        try:
            (found,) = tapered(arms, [order[place]], radius, 1 / max(horizon, 4), rng)
        except OutOfBudgetError:
            # The horizon ends within this stage, so nothing more can be learnt in time.
            place = int(angles.argmax())
            break
        angles[place], radii[place] = angle_of(found.value), radius
    while arms.remaining > 0 and (
        rest := arms.affordable([Request(order[place], Amplified(1), int(arms.remaining))])
    ):
        arms.measure(rest)
