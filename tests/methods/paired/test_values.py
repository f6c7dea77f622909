"""Plain runs that keep each shot's value: the groups, the e-values, and the δ of whole runs."""

import itertools
from collections import Counter

import numpy as np
import pennylane as qml
import pytest
from hard_rewards import HARD_CASES, SLANTED, errors, jackpot, turned
from hypothesis import given
from hypothesis import strategies as st
from support import most_failures, setup_of

import qlearn
from qlearn.arms.reward_arms import basis_gates
from qlearn.backends.simulator import expectation, reading_law
from qlearn.base.rewards import PauliSum, Rewards
from qlearn.methods.paired.grouping import pauli_terms
from qlearn.methods.paired.values import ValueModel

WIDTH = 3
WORDS = st.text("IXYZ", min_size=WIDTH, max_size=WIDTH).filter(lambda word: word != "I" * WIDTH)


def matrix_of(word):
    return qml.matrix(qml.pauli.string_to_pauli_word(word), wire_order=range(len(word)))


def random_state(seed, width=WIDTH):
    state = np.random.default_rng(seed).normal(size=(2**width, 2)) @ [1, 1j]
    return state / np.linalg.norm(state)


@given(st.lists(WORDS, min_size=1, max_size=25, unique=True), st.booleans())
def test_each_group_measures_its_terms_and_each_term_is_in_a_group(words, noisy_gates):
    words = sorted(words)
    observable = PauliSum(tuple(words), tuple(np.linspace(1, -2, len(words)) + 0.01))
    state = random_state(len(words))
    means = np.array([np.vdot(state, matrix_of(word) @ state).real for word in words])
    assert expectation(state, observable) == pytest.approx(means @ observable.coefficients)
    groups = pauli_terms([observable], noisy_gates).groups
    assert {term for group in groups for term in group.terms} == set(range(len(words)))
    for group in groups:
        reading = group.measurement
        assert not (noisy_gates and any(name == "CZ" for name, _ in reading.gates))
        gates = [qml.StatePrep(state, range(WIDTH)), *basis_gates(reading, range(WIDTH))]
        tape = qml.tape.QuantumScript(gates, [qml.probs(wires=reading.wires)])
        law = qml.device("default.qubit").execute(tape)
        assert reading_law(state, reading) == pytest.approx(law)
        assert law @ group.values(range(len(law))) == pytest.approx(means[group.terms])


def test_entangling_gates_are_used_only_where_they_save_shots():
    bell = PauliSum(("XX", "YY", "ZZ"), (1.0, 1.0, 1.0))
    assert [len(pauli_terms([bell], noisy).groups) for noisy in (False, True)] == [1, 3]
    (_, second) = pauli_terms([PauliSum(("XX", "ZZ"), (1.0, 0.01))], False).groups
    assert all(name != "CZ" for name, _ in second.measurement.gates)


def test_words_may_be_longer_than_a_machine_word():
    words = ("X" * 70, "Z" * 70, "Z" + "I" * 68 + "Z")
    (group,) = pauli_terms([PauliSum(words, (1.0, 1.0, 1.0))], False).groups
    values = group.values([0, 2 ** len(group.measurement.wires) - 1, 1])
    assert set(values.ravel()) == {-1, 1}


@pytest.mark.parametrize(("seed", "is_first"), [(0, True), (1, True), (2, False), (3, False)])
def test_an_e_value_has_the_promised_mean_over_every_outcome_of_a_job(seed, is_first):
    # ZI is measured by both groups, and an earlier job may have left centres that are far off.
    observables = [
        PauliSum(("IX", "IZ", "ZI"), (0.2, -0.1, 0.15), 0.02),
        PauliSum(("IX", "ZI"), (-0.1, 0.25)),
    ]
    state = random_state(seed, 2)
    gap = expectation(state, observables[0]) - expectation(state, observables[1])
    everyone, total, stakes = np.ones(2, dtype=bool), 0, None
    first, second = ValueModel(Rewards(observables, [0, 0])).circuits
    laws = [reading_law(state, each.measurement) for each in (first, second)]
    for shots in itertools.product(range(4), repeat=3):
        model = ValueModel(Rewards(observables, [0, 0]))
        if not is_first:
            model.add([first, second], [{seed: 2}, {3: 1}], everyone)
        job = model.add([first, second], [Counter(shots[:2]), {shots[2]: 1}], everyone)
        # The stakes are settled before the outcomes.
        stakes = job.stakes if stakes is None else stakes
        assert job.stakes == pytest.approx(stakes)
        chance = laws[0][shots[0]] * laws[0][shots[1]] * laws[1][shots[2]]
        total += chance * np.exp(job.log_e(np.array([0]), np.zeros(1))[1] - stakes * gap)
    assert total.max() <= 1 + 1e-12
    assert total[-1] > 0.9


@pytest.mark.parametrize(
    ("case", "method"),
    [*((case, "paired") for case in HARD_CASES), ("an unclear sign", "hybrid")],
)
def test_errors_stay_within_delta(case, method):
    assert max(errors(case, 10, 0.001, method=method)) <= most_failures(10, 0.001)


def test_an_interval_allows_for_a_jackpot_that_no_shot_has_shown():
    oracle, runs = jackpot(0.003), 60
    results = [
        qlearn.estimate(oracle, 0.25, 0.1, "classical", device="exact", seed=seed)
        for seed in range(runs)
    ]
    assert all(np.ptp(each.interval) <= 0.5 + 1e-9 for each in results)
    missed = sum(not each.interval[0] <= 0.3 <= each.interval[1] for each in results)
    assert missed <= most_failures(runs, 0.1)


def test_shots_follow_the_variance():
    def shots(angle):
        oracle = qlearn.Oracle(turned(angle), reward=qml.X(0))
        return qlearn.estimate(oracle, 0.005, method="classical", device="exact", seed=0).shots

    # The variance is 1 at the angle 0, and 0.01 here. The e-value needs 2 ln(40) variance/ε².
    assert shots(0) == pytest.approx(1.96**2 / 0.005**2, rel=0.25)
    assert shots(np.arccos(0.1)) < 0.05 * shots(0)


def test_noise_that_two_arms_share_cancels():
    def shots(second_angle):
        first = qlearn.Oracle(turned(0.0), reward=qml.X(0) + 0.1 * qml.Z(0))
        second = qlearn.Oracle(turned(second_angle), reward=qml.X(0) + 0.08 * qml.Z(0))
        result = qlearn.best_arm([first, second], 1e-4, "paired", device="exact", seed=0)
        assert result.arm == 0
        return result.shots

    assert 10 * shots(0.0) < shots(1e-9)


def test_a_drift_that_all_arms_share_does_not_pass_for_a_gap():
    from qlearn.base.protocols import Goal, Job, Tolerance
    from qlearn.methods.paired.race import identify

    oracles = [qlearn.Oracle(turned(angle), reward=SLANTED) for angle in (0.1, 0.2, 0.3)]
    runs, wrong = 9, 0
    with setup_of(oracles, "exact").open({}) as session:
        for seed in range(runs):
            rng, job = np.random.default_rng(seed), 0
            race = identify(session.arms, Goal(1, 0.01, Tolerance(), None))
            while requests := race.ask():
                job += 1
                # Both terms rise by 0.1 a job, and the arm of the seed leads by 0.1.
                chances = [0.3 + 0.05 * (job % 8) + 0.025 * (r.arm == seed % 3) for r in requests]
                zeros = rng.binomial([r.shots for r in requests], chances).tolist()
                counts = [{0: n, 1: r.shots - n} for r, n in zip(requests, zeros, strict=True)]
                race.tell(Job(requests, counts))
            wrong += race.standing().top != [seed % 3]
    assert wrong <= most_failures(runs, 0.01)
