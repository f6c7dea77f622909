"""Weights and groups that are learned from earlier jobs: unbiased, near the best, and covering."""

from collections import Counter

import numpy as np
import pennylane as qml
import pytest
from hard_rewards import estimate_on, misses, spin_chain
from scipy.linalg import block_diag
from support import most_failures

import qlearn
from qlearn.backends.simulator import expectation, reading_law
from qlearn.base.rewards import PauliSum, Rewards, Rotated
from qlearn.circuits.observables import pauli_sum
from qlearn.methods.horizon import quartic_factor
from qlearn.methods.paired.moments import Contrasts, Moments
from qlearn.methods.paired.splitting import Split
from qlearn.methods.paired.states import SharedState

WIDTH = 4


def random_state(rng):
    state = rng.normal(size=(2**WIDTH, 2)) @ [1, 1j] * 0.5 ** rng.permutation(2**WIDTH)
    return state / np.linalg.norm(state)


def random_sum(rng, count=40):
    words = {"".join(rng.choice(list("IIXYZZ"), WIDTH)) for _ in range(count)} - {"I" * WIDTH}
    return PauliSum(tuple(sorted(words)), tuple(rng.normal(size=len(words))), 0.3)


def counts_of(state, readings, shots, rng=None):
    """Without `rng`, each outcome comes up exactly as often as it should."""
    counts = {}
    for reading, size in zip(readings, shots, strict=True):
        law = reading_law(state, reading)
        times = size * law if rng is None else rng.multinomial(size, law)
        counts[reading] = {outcome: n for outcome, n in enumerate(times.tolist()) if n}
    return counts


@pytest.mark.parametrize(("arms", "noisy_gates"), [(1, False), (3, True), (2000, False)])
def test_a_job_is_unbiased_for_any_shots_and_for_circuits_that_were_never_asked_for(
    arms, noisy_gates
):
    rng = np.random.default_rng(arms)
    state, sums = random_state(rng), [random_sum(rng) for _ in range(3)][:arms]
    # As one of very many states it has no room for covariances, and its weights are sparse.
    shared = SharedState(Rewards(sums, [0] * len(sums), noisy_gates=noisy_gates), arms**3)
    assert shared.is_fitted == (arms < 10)
    readings = [group.measurement for group in shared.groups]
    shared.add(counts_of(state, readings, [300] * len(readings), rng))
    foreign = Rotated((("H", (1,)), ("CZ", (0, 1)), ("S", (2,)), ("H", (2,))), (2, 0, 1))
    assert shared.reads(foreign)
    assert not shared.reads(Rotated((), (WIDTH,)))
    new = shared.proposed(np.ones(len(sums)), 5) if shared.is_fitted else []
    readings += [foreign, *(each.measurement for each in new)]
    found = shared.add(counts_of(state, readings, rng.integers(2, 5000, len(readings))))
    assert found.means == pytest.approx([expectation(state, each) for each in sums], abs=1e-10)


def test_fitted_weights_come_near_the_closed_form_and_are_held_back_under_noise():
    rng = np.random.default_rng(0)
    terms, shots = [np.arange(4), np.arange(2, 6), np.array([0, 3, 5])], np.array([3e5, 1e5, 2e5])
    roots = [rng.normal(size=(len(each),) * 2) for each in terms]
    covariances = [each @ each.T + 0.01 * np.eye(len(each)) for each in roots]
    coefficients, precision = rng.normal(size=(6, 1)), np.zeros((6, 6))
    for own, covariance, size in zip(terms, covariances, shots, strict=True):
        precision[np.ix_(own, own)] += size * np.linalg.inv(covariance)
    matrix = block_diag(*(each / n for each, n in zip(covariances, shots, strict=True)))
    ideal, noisy = Split(terms, shots, coefficients), Split(terms, shots, coefficients)
    ideal.fit(covariances, is_noisy=False)
    noisy.fit(covariances, is_noisy=True)
    least = coefficients.T @ np.linalg.solve(precision, coefficients)
    assert ideal.weights.T @ matrix @ ideal.weights == pytest.approx(least, rel=0.03)
    limit = 1.5 * np.abs(coefficients).sum()
    assert np.abs(noisy.weights).sum() <= limit < np.abs(ideal.weights).sum()
    assert noisy.by_term(noisy.weights) == pytest.approx(coefficients)


@pytest.mark.parametrize("groups", [3, 4000])
def test_moments_give_each_contrasts_sums_and_greatest_fall(groups):
    rng = np.random.default_rng(groups)
    bounds = rng.random((groups, 4)) ** 8
    centres, distances = bounds * rng.uniform(-1, 1, bounds.shape), rng.normal(size=(9, 4))
    moments, times = Moments(np.arange(4), bounds, centres, np.ones(groups), 0), np.arange(9.0)
    moments.add(np.zeros(9, int), times, distances)
    signs = np.array([[1.0, -1, 1, -1], [1, 1, -1, 0]])
    contrasts = Contrasts(np.array([0, 1, 2, 3]), signs[0], np.array([1, 3, 0, 0]), signs[1])
    matrix = contrasts.matrix(4)
    sums = [moments.squares(contrasts), *moments.cubes_and_fourths(contrasts)]
    assert np.allclose(sums, [times @ (distances @ matrix) ** power for power in (2, 3, 4)])
    falls = (bounds @ np.abs(matrix) + centres @ matrix).max(axis=0)
    assert moments.falls(contrasts) == pytest.approx(falls)


def test_the_series_bounds_the_logarithm():
    y, x = np.linspace(-0.99, 5, 600)[:, None], np.linspace(0, 0.99, 100)
    excess = y**2 / 2 - y**3 / 3 + quartic_factor(x) * y**4 - (y - np.log1p(y))
    assert excess[y >= -x].min() > -1e-15


def test_learning_beats_the_first_groups_and_stops_where_fees_outweigh_it():
    hamiltonian, state = spin_chain(WIDTH)
    observable = pauli_sum(hamiltonian.pauli_rep, range(WIDTH))
    groups = SharedState(Rewards([observable], [0], noisy_gates=False)).groups
    left, deviation = np.array(observable.coefficients)[np.argsort(observable.words)], 0.0
    for group in groups:
        law = reading_law(state, group.measurement)
        values = group.values(range(len(law))) @ left[group.terms]
        deviation, left[group.terms] = deviation + (law @ (values - law @ values) ** 2) ** 0.5, 0
    learned = estimate_on(hamiltonian, state, 0.01, seed=0)
    assert learned.shots < (1.96 * deviation / 0.01) ** 2
    fees = qlearn.Tariff(job=learned.shots, circuit=learned.shots / 100, shot=1)
    assert estimate_on(hamiltonian, state, 0.01, seed=0, tariff=fees).jobs <= 3 < learned.jobs


def test_intervals_cover_on_an_eigenstate():
    runs = 6
    assert misses(*spin_chain(WIDTH), 0.05, runs, 0.001) <= most_failures(runs, 0.001)


def test_a_race_forgets_the_terms_of_arms_that_are_out(tmp_path):
    rng = np.random.default_rng(0)
    state, sums = random_state(rng), [random_sum(rng, 12) for _ in range(12)]
    means = np.array([0.05, 0.0] + [-3.0] * 10)
    arms = []
    for each, mean in zip(sums, means, strict=True):
        words = map(qml.pauli.string_to_pauli_word, each.words)
        shift = (mean + each.constant - expectation(state, each)) * qml.I(0)
        reward = qml.dot(each.coefficients, list(words)) + shift
        prepare = qml.StatePrep(state, range(WIDTH))
        arms.append(qlearn.Oracle(prepare, reward=reward, wires=range(WIDTH)))
    options = {"tolerance": 0.01, "device": "exact", "journal": tmp_path / "j", "seed": 0}
    result = qlearn.best_arm(arms, 1e-4, "paired", **options)
    assert result.arm == 0
    jobs = qlearn.load_journal(tmp_path / "j").jobs
    shots = Counter()
    for circuit in (each for job in jobs for each in job.circuits):
        shots[str(circuit.measurement)] += circuit.shots
    assert sum(shots[str(each.measurement)] for each in jobs[0].circuits) < result.shots / 2
    again = qlearn.best_arm(arms, 1e-4, "paired", **options)
    assert again.replayed_queries == again.queries == result.queries
