"""Terms that one circuit can measure together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.errors import TooLargeError
from qlearn.base.rewards import X_BITS, Z_BITS, PauliSum, Rewards, RewardTable, Rotated
from qlearn.methods.paired.cliffords import PauliGroup, is_odd, packed

#: The most numbers in a table of arms × terms, or of groups × arms × arms.
MOST_ENTRIES = 30_000_000
#: The most terms of the arms on one state, and the most circuits that measure them.
MOST_TERMS, MOST_GROUPS = 100_000, 10_000
# Commuting groups are used if they promise this share of the shots of qubit-wise ones, or less.
_WORTH_ENTANGLING = 0.9


class Group(Protocol):
    @property
    def measurement(self) -> Rotated: ...

    @property
    def terms(self) -> Indices: ...

    def values(self, outcomes: Sequence[int]) -> Floats:
        """The value of each term, from −1 to 1, with a row for each outcome."""


class GroupedTerms(NamedTuple):
    """The observables of the arms on one state, as sums of the same terms."""

    constants: Floats
    #: A row for each arm.
    coefficients: Floats
    groups: Sequence[Group]


@dataclass(frozen=True, eq=False)
class TableGroup:
    """Functions of the measured bits, one in each column of `tables`."""

    measurement: Rotated
    terms: Indices
    tables: Floats

    def values(self, outcomes: Sequence[int]) -> Floats:
        return self.tables[list(outcomes)]


def terms_of(rewards: Rewards) -> GroupedTerms:
    """For arms on one state, whose rewards are all of one kind."""
    observables: Any = rewards.observables
    if isinstance(observables[0], RewardTable):
        return _table_terms(observables)
    return pauli_terms(observables, rewards.noisy_gates)


def measured_mean(rewards: Rewards, law_of: Callable[[Rotated], Floats | None]) -> float | None:
    """What one arm's plain runs tend to, from their laws. It scores a study's trials."""
    (constant,), (coefficients,), groups = terms_of(rewards)
    sums, counts = np.zeros((2, len(coefficients)))
    for group in groups:
        if (law := law_of(group.measurement)) is None:
            return None
        sums[group.terms] += law @ group.values(range(len(law)))
        counts[group.terms] += 1
    return float(constant + coefficients @ (sums / counts))


def _table_terms(observables: Sequence[RewardTable]) -> GroupedTerms:
    """Tables on the same wires. Each is a term of its own."""
    _check_size(len(observables), len(observables[0].values), "outcomes")
    tables = np.column_stack([each.values for each in observables])
    middles, halves = (tables.max(axis=0) + tables.min(axis=0)) / 2, np.ptp(tables, axis=0) / 2
    scaled = (tables - middles) / np.where(halves > 0, halves, 1)
    group = TableGroup(Rotated((), observables[0].wires), np.arange(len(halves)), scaled)
    return GroupedTerms(middles, np.diag(halves), [group])


def pauli_terms(observables: Sequence[PauliSum], noisy_gates: bool) -> GroupedTerms:
    # Even constants run a circuit, so that they take part in a job.
    words = tuple(sorted({word for each in observables for word in each.words})) or ("Z",)
    _check_size(len(observables), len(words), "Pauli terms", MOST_TERMS)
    places = {word: place for place, word in enumerate(words)}
    coefficients = np.zeros((len(observables), len(words)))
    for row, each in zip(coefficients, observables, strict=True):
        row[[places[word] for word in each.words]] = each.coefficients
    sizes = np.linalg.norm(coefficients, axis=0)
    # Rounded, so that the last digit of a coefficient cannot change which circuits a journal asks.
    weights = tuple((sizes / (sizes.max() or 1)).round(9).tolist())
    most = min(MOST_GROUPS, MOST_ENTRIES // len(observables) ** 2)
    groups = _pauli_groups(words, weights, noisy_gates, most)
    return GroupedTerms(np.array([each.constant for each in observables]), coefficients, groups)


# Arms on different states most often have one observable.
@lru_cache(maxsize=2)
def _pauli_groups(
    words: tuple[str, ...], sizes: tuple[float, ...], noisy_gates: bool, most: int
) -> list[Group]:
    weights = np.array(sizes)

    def grouped(qubit_wise: bool, limit: float) -> tuple[float, list[Any]]:
        """The groups, with the deviation of one shot of a maximally mixed state.

        That is infinite if it passes `limit`, or if there are too many groups.
        """
        total, kept, left = 0.0, [], weights.copy()
        for terms, generators in sorted_insertion(words, weights, qubit_wise):
            total += float(np.linalg.norm(left[terms]))
            left[terms] = 0.0
            kept.append((terms, generators))
            if total > limit or len(kept) > most:
                return np.inf, []
        return total, kept

    least, commuting = (np.inf, []) if noisy_gates else grouped(False, np.inf)
    groups = grouped(True, least / np.sqrt(_WORTH_ENTANGLING))[1] or commuting
    if not groups:
        raise TooLargeError(
            f"The {len(words):,} Pauli terms of the arms on one state need more than {most:,} "
            "circuits, which is the limit for this many arms. Give fewer arms at a time, or drop "
            "the smallest terms."
        )
    return [PauliGroup(words, *each) for each in groups]


def _check_size(arms: int, count: int, what: str, most: int = MOST_ENTRIES) -> None:
    if count > (most := min(most, MOST_ENTRIES // arms)) or arms**2 > MOST_ENTRIES:
        raise TooLargeError(
            f"{arms:,} arms on one state have {count:,} {what}, and the limit for that many is "
            f"{most * (arms**2 <= MOST_ENTRIES):,}. Give fewer arms at a time, or smaller rewards."
        )


def sorted_insertion(
    words: Sequence[str], weights: Floats, qubit_wise: bool
) -> Iterator[tuple[Indices, Indices]]:
    """The terms of each group, and those among them that settle its basis.

    A group takes the heaviest terms that no group has yet. It then takes what else it can measure,
    so that those terms get its shots for nothing.
    """
    width = len(words[0])
    x, z = (packed((int(w.translate(t), 2) for w in words), width) for t in (X_BITS, Z_BITS))
    order, is_free = np.argsort(-weights, kind="stable"), np.ones(len(words), dtype=bool)
    while is_free.any():
        candidates = np.append(order[is_free[order]], order[~is_free[order]])
        # The part of each candidate that the generators so far do not measure.
        rest = np.hstack([x[candidates], z[candidates]])
        terms, generators = [], []
        while len(candidates):
            first = candidates[0]
            clashes = (x[candidates] & z[first]) ^ (z[candidates] & x[first])
            if qubit_wise:
                commutes = ~clashes.any(axis=1)
                rest &= ~np.tile(x[first] | z[first], 2)
            else:
                commutes = ~is_odd(clashes)
                _eliminate(rest)
            is_new = rest.any(axis=1)
            generators.append(first)
            terms.append(candidates[commutes & ~is_new])
            candidates, rest = candidates[commutes & is_new], rest[commutes & is_new]
        group = np.concatenate(terms)
        is_free[group] = False
        yield group, np.array(generators)


def _eliminate(rows: Any) -> None:
    """One step of Gaussian elimination over bits, by the first row."""
    pivot = rows[0].copy()
    column = np.flatnonzero(pivot)[0]
    lowest_bit = int(pivot[column]) & -int(pivot[column])
    rows[rows[:, column] & np.uint64(lowest_bit) != 0] ^= pivot
