"""Terms that one circuit can measure together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol

import numpy as np

from qlearn.base.angles import Floats, Indices
from qlearn.base.cliffords import PauliGroup, Words, diagonalising
from qlearn.base.errors import TooLargeError
from qlearn.base.rewards import PauliSum, Rewards, RewardTable, Rotated
from qlearn.base.sorted_insertion import rounded, sorted_insertion

#: The most numbers in a table of arms × outcomes, arms × groups or arms × arms.
MOST_ENTRIES = 30_000_000
#: The most terms of the arms on one state, and the most circuits that measure them.
MOST_TERMS, MOST_GROUPS = 500_000, 50_000
# Commuting groups are used if they promise this share of the shots of qubit-wise ones, or less.
_WORTH_ENTANGLING = 0.9
# Groups are compared by their shots, times their number to this power.
_CIRCUITS_POWER = 0.25


class Group(Protocol):
    @property
    def measurement(self) -> Rotated: ...

    @property
    def terms(self) -> Indices: ...

    def values(self, outcomes: Sequence[int]) -> Floats:
        """The value of each term, from −1 to 1, with a row for each outcome."""


@dataclass(frozen=True)
class Coefficients:
    """A sparse table of terms × arms."""

    terms: Indices
    arms: Indices
    values: Floats
    #: Of all terms.
    count: int

    @property
    def summed(self) -> Floats:
        """Over the arms, for each term."""
        return np.asarray(np.bincount(self.terms, self.values, self.count), dtype=float)

    def sizes(self, importance: Floats) -> Floats:
        """Each term's Euclidean norm over the arms, which are scaled by their `importance`."""
        squares = (importance[self.arms] * self.values) ** 2
        return np.sqrt(np.bincount(self.terms, squares, self.count))


class GroupedTerms(NamedTuple):
    """The observables of the arms on one state, as sums of the same terms."""

    constants: Floats
    coefficients: Coefficients
    #: Together they measure every term.
    groups: Sequence[Group]
    #: For each group, the norm of the terms that no group before it measures.
    sizes: Floats
    #: None where the terms are tables, which have one circuit.
    words: Words | None = None
    qubit_wise: bool = True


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
    if len(observables) ** 2 > MOST_ENTRIES:
        _refuse(f"{len(observables):,} arms share one state", int(MOST_ENTRIES**0.5))
    if isinstance(observables[0], RewardTable):
        return _table_terms(observables)
    return pauli_terms(observables, rewards.noisy_gates)


def measured_mean(rewards: Rewards, law_of: Callable[[Rotated], Floats | None]) -> float | None:
    """What one arm's plain runs tend to, from their laws. It scores a study's trials."""
    (constant,), coefficients, groups, *_ = terms_of(rewards)
    sums, counts = np.zeros((2, coefficients.count))
    for group in groups:
        if (law := law_of(group.measurement)) is None:
            return None
        sums[group.terms] += law @ group.values(range(len(law)))
        counts[group.terms] += 1
    return float(constant + coefficients.summed @ (sums / counts))


def _table_terms(observables: Sequence[RewardTable]) -> GroupedTerms:
    """Tables on the same wires. Each is a term of its own."""
    count, outcomes = len(observables), len(observables[0].values)
    if outcomes > (most := MOST_ENTRIES // count):
        _refuse(f"{count:,} arms on one state have {outcomes:,} outcomes", most)
    tables, places = np.column_stack([each.values for each in observables]), np.arange(count)
    middles, halves = (tables.max(axis=0) + tables.min(axis=0)) / 2, np.ptp(tables, axis=0) / 2
    scaled = (tables - middles) / np.where(halves > 0, halves, 1)
    group = TableGroup(Rotated((), observables[0].wires), places, scaled)
    return GroupedTerms(middles, Coefficients(places, places, halves, count), [group], np.ones(1))


def pauli_terms(observables: Sequence[PauliSum], noisy_gates: bool) -> GroupedTerms:
    # Even constants run a circuit, so that they take part in a job.
    texts = tuple(sorted({word for each in observables for word in each.words})) or ("Z",)
    if len(texts) > MOST_TERMS:
        _refuse(f"The arms on one state have {len(texts):,} Pauli terms", MOST_TERMS)
    places = {word: place for place, word in enumerate(texts)}
    coefficients = Coefficients(
        np.array([places[word] for each in observables for word in each.words], dtype=np.intp),
        np.repeat(np.arange(len(observables)), [len(each.words) for each in observables]),
        np.concatenate([each.coefficients for each in observables]),
        len(texts),
    )
    sizes = tuple(rounded(coefficients.sizes(np.ones(len(observables)))).tolist())
    constants = np.array([each.constant for each in observables])
    found = GroupedTerms(constants, coefficients, *_first_groups(texts, sizes, noisy_gates))
    if (count := len(found.groups)) > (most := MOST_ENTRIES // len(constants)):
        _refuse(f"{len(constants):,} arms on one state need {count:,} circuits", most)
    return found


# Arms on different states most often have one observable.
@lru_cache(maxsize=4)
def _first_groups(
    texts: tuple[str, ...], sizes: tuple[float, ...], noisy_gates: bool
) -> tuple[list[PauliGroup], Floats, Words, bool]:
    words = Words(texts, np.arange(len(texts)))

    def grouped(qubit_wise: bool, limit: float) -> list[tuple[list[str], float]]:
        """None if there are too many, or if a maximally mixed state's deviation passes `limit`."""
        total, kept = 0.0, []
        for generators, size in sorted_insertion(words, np.array(sizes), qubit_wise):
            total += size
            kept.append((generators, size))
            if total > limit or len(kept) > MOST_GROUPS:
                return []
        return kept

    commuting = [] if noisy_gates else grouped(False, np.inf)
    least = sum(size for _, size in commuting) if commuting else np.inf
    qubit_wise = grouped(True, least / np.sqrt(_WORTH_ENTANGLING))
    if not (found := qubit_wise or commuting):
        raise TooLargeError(
            f"The {len(texts):,} Pauli terms of the arms on one state need more than "
            f"{MOST_GROUPS:,} circuits, which is the limit. Give fewer arms at a time, or drop the "
            "smallest terms."
        )
    groups = [PauliGroup(words, diagonalising(generators)) for generators, _ in found]
    return groups, np.array([size for _, size in found]), words, bool(qubit_wise)


def _refuse(excess: str, most: int) -> None:
    raise TooLargeError(
        f"{excess}, and the limit is {most:,}. Give fewer arms at a time, or smaller rewards."
    )


def mixed_cost(groups: Sequence[Group], sizes: Floats) -> float:
    """In proportion to the shots that terms of these sizes need on a maximally mixed state.

    Fewer circuits count as a small gain too.
    """
    terms = [own for group in groups if len(own := group.terms[sizes[group.terms] > 0])]
    owners, shots = np.repeat(np.arange(len(terms)), list(map(len, terms))), np.ones(len(terms))
    slots = np.concatenate(terms)
    for _ in range(8):
        # Neyman's shares, for even weights.
        weights = sizes[slots] / np.bincount(slots, shots[owners])[slots]
        shots = shots * np.sqrt(np.bincount(owners, weights**2)) + 1e-18
    return float(shots.sum() ** 2 * len(terms) ** _CIRCUITS_POWER)
