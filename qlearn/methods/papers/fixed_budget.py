"""The classical ways to share a fixed budget among rounds of equal shots."""

import math

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.measurements import Amplified, Request
from qlearn.base.protocols import Arms
from qlearn.methods.papers.intervals import Tally
from qlearn.methods.pricing import Pricing, rounds_worth_paying


class BudgetedRounds:
    def __init__(self, arms: Arms) -> None:
        self._arms, self._pricing = arms, Pricing(arms)
        self.tally = Tally(arms)

    def shots_left(self, rounds: int, circuits: int) -> float:
        """The plain runs that both budgets pay for, beside the fees of so many more rounds."""
        pricing = self._pricing
        money = self._arms.remaining_cost / pricing.unit
        return min(self._arms.remaining, money - rounds * pricing.job - circuits * pricing.circuit)

    def worth_paying(self, wanted: int) -> int:
        """How many of the `wanted` rounds are worth their fees."""
        pricing = self._pricing
        fees = pricing.fee + pricing.fewest_shots * len(self._arms) * (pricing.fewest_shots > 1)
        if not fees:
            return wanted
        return min(wanted, rounds_worth_paying(self.shots_left(0, 0) / fees, len(self._arms)))

    def run(self, alive: Indices, shots: float) -> None:
        wanted = [Request(int(arm), Amplified(), max(int(shots), 1)) for arm in alive]
        if requests := self._arms.affordable(wanted):
            self.tally.measure(requests)


def sequential_halving(arms: Arms, rng: np.random.Generator) -> tuple[int, Floats]:
    """Sequential halving (Karnin, Koren and Somekh 2013), a classical baseline.

    Each of ⌈log₂ K⌉ rounds spends an even share of the budget and drops the worse half. Unlike the
    original, it keeps the outcomes of earlier rounds, and hands on what rounding leaves unspent.
    """
    rounds, alive = BudgetedRounds(arms), np.arange(len(arms))
    halvings = math.ceil(math.log2(len(arms)))
    # Where jobs are dear, one round stands for several halvings.
    for turn in range(jobs := rounds.worth_paying(halvings)):
        left = rounds.shots_left(jobs - turn, 2 * len(alive) - 2)
        if arms.remaining >= len(alive):
            rounds.run(alive, left // (len(alive) * (jobs - turn)))
            alive = rounds.tally.ranked(alive, rng)
        steps = (turn + 1) * halvings // jobs - turn * halvings // jobs
        alive = alive[: math.ceil(len(alive) / 2**steps)]
    return int(alive[0]), rounds.tally.means


def successive_rejects(arms: Arms, rng: np.random.Generator) -> tuple[int, Floats]:
    """Successive rejects (Audibert, Bubeck and Munos 2010), a classical baseline.

    While k arms are left, each is run until it has ⌈(Q − K) / (k L)⌉ shots, and the worst is
    dropped. With L = ½ + ½ + ⅓ + … + 1/K, that stays within the budget Q.
    """
    rounds, count = BudgetedRounds(arms), len(arms)
    # Where jobs are dear, a phase drops several arms, and the last takes what that leaves unspent.
    jobs = rounds.worth_paying(count - 1)
    sizes = np.linspace(count, 1, jobs + 1).round().astype(int)
    shots = rounds.shots_left(jobs, sizes[:-1].sum())
    unit = (shots - count) / (0.5 + np.sum(1 / np.arange(2, count + 1)))
    alive, taken = np.arange(count), 0
    for kept in sizes[1:]:
        wanted = max(math.ceil(unit / len(alive)), 1)
        if kept == 1 and jobs < count - 1:
            wanted = taken + int(rounds.shots_left(1, len(alive)) / len(alive))
        if wanted > taken:
            rounds.run(alive, wanted - taken)
            alive, taken = rounds.tally.ranked(alive, rng), wanted
        alive = alive[:kept]
    return int(alive[0]), rounds.tally.means
