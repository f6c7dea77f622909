"""Tell a job that was told before from one that gave the same counts by chance.

"Repeated jobs" in docs/theory/paired.md derives the rate of false alarms.
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

from qlearn.base.measurements import Counts

#: The greatest chance that a race ever takes a fresh job for a repeat.
FALSE_ALARMS = 1e-4

#: Each circuit of a job, under any key, with its outcomes.
JobCounts = Sequence[tuple[Hashable, Counts]]


class Repeats:
    """How often each set of counts has been told."""

    def __init__(self, false_alarms: float = FALSE_ALARMS) -> None:
        self._log_limit = math.log(false_alarms)
        self._copies = Counter[Hashable]()
        self._jobs = 0

    def add(self, job: JobCounts) -> None:
        self._copies[_counts_of(job)] += 1
        self._jobs += 1

    def copies(self, job: JobCounts) -> int:
        """How many earlier jobs had these very counts, or 0 if chance could explain them.

        With r copies among n jobs, it cannot if qʳ · C(n, r) · 2ʳ · n(n + 1) ≤ `false_alarms`.
        Here q is the greatest chance that a fresh job gives these counts.
        """
        jobs, copies = self._jobs, self._copies[_counts_of(job)]
        if not copies:
            return 0
        log_chance = sum(_log_likelihood(list(outcomes.values())) for _, outcomes in job)
        log_ways = _log_arrangements([copies, jobs - copies]) + math.log(jobs * (jobs + 1))
        return copies * (copies * (log_chance + math.log(2)) + log_ways <= self._log_limit)


def _counts_of(job: JobCounts) -> Hashable:
    return frozenset(
        (circuit, outcome, count)
        for circuit, outcomes in job
        for outcome, count in outcomes.items()
        if count
    )


def _log_likelihood(counts: list[int]) -> float:
    """ln of the multinomial chance of these counts, at the probabilities that maximise it."""
    shots = sum(counts)
    return _log_arrangements(counts) + sum(n * math.log(n / shots) for n in counts if n)


def _log_arrangements(counts: list[int]) -> float:
    """ln of the multinomial coefficient."""
    return math.lgamma(sum(counts) + 1) - sum(math.lgamma(count + 1) for count in counts)
