"""Arms with rewards on which a method that trusted the normal law would err."""

from functools import partial
from itertools import product

import numpy as np
import pennylane as qml
from support import setup_of

import qlearn


def turned(angle):
    return partial(qml.RY, angle, 0)


def jackpot(chance):
    """Worth 100 with this chance, and otherwise nothing."""
    state = turned(2 * np.arcsin(np.sqrt(chance)))
    return qlearn.Oracle(state, reward=lambda bits: 100.0 * bits[0])


SLANTED = qml.X(0) + qml.Z(0)
# Each has its arms, their merits and the call's options. Wrong arms lie just past the tolerance.
HARD_CASES = {
    "exact ties": (
        [qlearn.Oracle(turned(angle), reward=SLANTED) for angle in (0, np.pi / 2, -0.19, 1.76)],
        [1, 1, 0.793, 0.794],
        {"tolerance": 0.2},
    ),
    "opposite signs": (
        [qlearn.Oracle(turned(1), reward=size * SLANTED) for size in (-0.5, 0.42, 0.5, -0.42)],
        np.array([0.5, 0.42, 0.5, 0.42]) * (np.sin(1) + np.cos(1)),
        {"tolerance": 0.11, "rank": "magnitude"},
    ),
    "an unclear sign": (
        [qlearn.Oracle(turned(0.06), reward=each) for each in (-qml.X(0), 0.04 * qml.I(0))],
        [np.sin(0.06), 0.04],
        {"tolerance": 0.015, "rank": "magnitude"},
    ),
    "zero variance": (
        [qlearn.Oracle(turned(np.pi / 2), reward=size * qml.X(0)) for size in (1, 1, 0.89)],
        [1, 1, 0.89],
        {"tolerance": 0.1},
    ),
    "rare jackpot": (
        [jackpot(0.004), qlearn.Oracle(turned(0.0), reward=0.15 * qml.Z(0))],
        [0.4, 0.15],
        {"tolerance": 0.2},
    ),
}


def errors(case, runs, delta, **options):
    """How many runs chose wrongly, and how many had an interval that missed."""
    oracles, merits, given = HARD_CASES[case]
    means = setup_of(oracles, "exact").true_means()
    wrong = missed = 0
    for seed in range(runs):
        order = np.random.default_rng(seed).permutation(len(oracles)).tolist()
        arms = {place: oracles[place] for place in order}
        result = qlearn.best_arm(arms, delta, device="exact", seed=seed, **given | options)
        wrong += max(merits) - merits[result.arm] > result.tolerance + 1e-9
        missed += any(
            not low - 1e-9 <= means[arm] <= high + 1e-9
            for arm, (low, high) in result.intervals.items()
        )
    return wrong, missed


def spin_chain(sites, seed=0):
    """A ring with random fields and random couplings of any two axes, and its ground state."""
    rng, axes, terms = np.random.default_rng(seed), (qml.X, qml.Y, qml.Z), []
    for site, axis in product(range(sites), axes):
        terms.append(rng.normal() * axis(site))
        terms += [rng.normal() * axis(site) @ other((site + 1) % sites) for other in axes]
    hamiltonian = qml.sum(*terms).simplify()
    return hamiltonian, np.linalg.eigh(qml.matrix(hamiltonian, range(sites)))[1][:, 0]


def estimate_on(hamiltonian, state, epsilon, delta=0.05, **options):
    wires = range(len(state).bit_length() - 1)
    oracle = qlearn.Oracle(qml.StatePrep(state, wires), reward=hamiltonian, wires=wires)
    return qlearn.estimate(oracle, epsilon, delta, "classical", **{"device": "exact"} | options)


def misses(hamiltonian, state, epsilon, runs, delta):
    """How many intervals missed the mean."""
    matrix = hamiltonian.sparse_matrix(range(len(state).bit_length() - 1))
    mean = np.vdot(state, matrix @ state).real
    found = [estimate_on(hamiltonian, state, epsilon, delta, seed=seed) for seed in range(runs)]
    return sum(not each.interval[0] <= mean <= each.interval[1] for each in found)
