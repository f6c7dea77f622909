"""The search's circuits against its closed form, and its cost against their gates."""

import numpy as np
import pennylane as qml
import pytest
from hypothesis import given
from hypothesis import strategies as st

import qlearn
from qlearn.arms.strong import StrongOracle
from qlearn.arms.strong_arms import strong_arm_set
from qlearn.base.search import Search, Threshold
from qlearn.circuits.gates import portable
from qlearn.methods.strong import plans
from qlearn.methods.strong.sieves import Sieve

MARKER = 0.123456


def indexed():
    qml.RY(0.6, "coin")
    qml.CRY(0.5, ["i", "coin"])
    qml.X("j")
    qml.CRY(1.0, ["j", "coin"])
    qml.X("j")
    qml.CNOT(["coin", "copy"])


def entangled():
    qml.Hadamard("a")
    qml.CRX(1.2, ["a", "b"])


SPLIT = np.sin(0.6) ** 2 / 2
CASES = {
    "means": (
        lambda: StrongOracle([0.0, 0.5, 1.0]),
        [0.0, 0.5, 1.0],
        Search(3, Threshold(0.8, 6, 0.5), 2, 0.2),
    ),
    "circuit": (
        lambda: StrongOracle(indexed, index=["i", "j"], good=["11"]),
        np.sin(np.array([1.6, 0.6, 2.1, 1.1]) / 2) ** 2,
        Search(4, Threshold(0.7, 10, 0.3), 3, 0.1, skipped=(1,)),
    ),
    "unlike oracles": (
        lambda: StrongOracle(
            [0.3, qlearn.Oracle(entangled, good=["11", "00"]), qlearn.Oracle(entangled, flag="b")]
        ),
        [0.3, 0.5 + SPLIT, SPLIT],
        Search(3, Threshold(0.9, 8, 0.3), 1),
    ),
    "rewards": (
        lambda: StrongOracle(
            [qlearn.Oracle(entangled, reward=sum), qlearn.Oracle(entangled, reward=max)]
        ),
        [(0.5 + SPLIT) / 2, 0.25],
        Search(2, Threshold(0.6, 4, 0.6), 1, 0.3),
    ),
}
SIEVE = Search(4, Threshold(0.6, 4, 0.5), 1)
NESTED = {
    "circuit": Search(4, Threshold(0.7, 6, 0.3), 1, 0.1, skipped=(0, 3), sieve=SIEVE),
    "means": Search(
        3,
        Threshold(1.0, 4, 0.5),
        1,
        0.2,
        sieve=Search(3, Threshold(0.7, 2, 0.5), 1, 0, (0,), Search(3, Threshold(1.1, 4, 0.5), 1)),
    ),
}


def circuit_law(oracle, search, rewrite=list, device="lightning.qubit"):
    searched = strong_arm_set(oracle).arms[-1]
    tape = searched.tape(search, 1, False)
    readout = qml.probs(wires=tape.measurements[0].wires)
    device = qml.device(device, wires=searched.width(search))
    (law,) = qml.execute([qml.tape.QuantumScript(rewrite(tape.operations), [readout])], device)
    outcomes = searched.outcomes(search, dict(enumerate(law)), None)
    return [outcomes.get(outcome, 0) for outcome in range(len(oracle) + 1)]


@pytest.mark.parametrize("case", CASES)
def test_the_circuit_has_the_law_that_the_exact_backend_samples(case):
    build, means, search = CASES[case]
    oracle = build()
    angles = strong_arm_set(oracle).arms[-1].angle()
    assert np.sin(angles) ** 2 == pytest.approx(means)
    assert circuit_law(oracle, search) == pytest.approx(search.law(angles), abs=1e-10)


@pytest.mark.parametrize(
    ("case", "device"),
    [("circuit", "lightning.qubit"), ("circuit", "default.qubit"), ("means", "lightning.qubit")],
)
def test_a_nested_circuit_has_its_closed_form_too(case, device):
    (build, means, _), search = CASES[case], NESTED[case]
    law = search.law(np.arcsin(np.sqrt(means)))
    assert law.max() < 0.999
    assert circuit_law(build(), search, device=device) == pytest.approx(law, abs=1e-10)


@pytest.mark.parametrize(
    ("wires", "arms", "message"), [(5, 4, "needs 6 estimation wires"), (6, 3, "sieve of as many")]
)
def test_a_nested_template_checks_its_levels(wires, arms, message):
    search = Search(arms, Threshold(0.7, 6, 0.3), sieve=SIEVE)
    with pytest.raises(qlearn.InputError, match=message):
        qlearn.templates.ThresholdSearch(StrongOracle([0.5] * 4), range(9, 9 + wires), search)


def test_the_law_survives_one_qubit_gates_and_cnot():
    oracle, search = StrongOracle([0.2, 0.5, 0.9]), Search(3, Threshold(0.9, 4, 0.6), 1, 0.2)
    law = search.law(strong_arm_set(oracle).arms[-1].angle())
    assert circuit_law(oracle, search, portable) == pytest.approx(law, abs=1e-10)


@pytest.mark.parametrize(
    ("size", "steps", "sieve"),
    [(2, 0, None), (10, 3, None), (16, 2, None), (6, 1, NESTED["means"].sieve)],
)
def test_the_queries_are_the_uses_of_each_oracle_in_the_gates(size, steps, sieve):
    turns = [MARKER, 2 * MARKER, 3 * MARKER]
    oracle = StrongOracle([qlearn.Oracle(qml.RX(turn, 0), flag=0) for turn in turns])
    search = Search(3, Threshold(0.7, size, 0.4), steps, 0.1, sieve=sieve)
    gates = strong_arm_set(oracle).arms[-1].tape(search, 1, False).operations
    seen = [abs(float(value)) for gate in gates if "RX" in gate.name for value in gate.data]
    assert [seen.count(turn) for turn in turns] == [search.queries] * 3


thresholds = st.builds(
    lambda angle, half, product: Threshold(angle, 2 * half, min(product / (2 * half), 1.5)),
    st.floats(0, np.pi / 2),
    st.integers(1, 40),
    st.floats(1, 8),
)


@given(thresholds, st.floats(0, np.pi / 2))
def test_the_least_chance_bounds_the_marked_readings_of_a_tapered_shot(threshold, start):
    angles = np.linspace(start, np.pi / 2, 200)
    chances = [threshold.shot.law(angle)[threshold.marked].sum() for angle in angles]
    assert threshold.chance(angles) == pytest.approx(chances, abs=1e-12)
    assert min(chances) - 0.03 <= threshold.least_chance(start) <= min(chances)


@given(
    st.integers(1, 5000),
    st.sampled_from([0.04, 0.2, 0.8, 1.5, np.pi / 2]),
    st.floats(0.1, 1),
    st.sampled_from([0.3, 0.02, 1e-9]),
)
def test_a_proof_misses_an_arm_at_or_above_its_bound_no_more_than_it_says(pool, high, share, miss):
    search = plans.certifying(plans.Pool(pool + 1, (0,)), high * (1 - share), high, miss)
    assert search.miss <= miss
    for best in high, (high + np.pi / 2) / 2, np.pi / 2:
        for others in 0.0, high, np.pi / 2:
            law = search.law(np.array([0.0, best] + [others] * (pool - 1)))
            assert law.sum() == pytest.approx(1)
            assert law[0] <= search.miss * (1 + 1e-9)


@given(
    st.sampled_from([0.2, 0.8, np.pi / 2]),
    st.lists(st.integers(0, 40), min_size=3, max_size=3),
    st.sampled_from([1, 1.5, 4]),
)
def test_so_does_a_nested_one_if_the_shares_of_its_sieves_are_bounded(high, crowds, slack):
    near = np.repeat(high - np.array([0.0, 0.005, 0.03]), crowds)
    angles = np.r_[high, high, near, np.full(3000, high - 0.2)]
    pool = plans.Pool(len(angles))
    for width in 0.2, 0.03:
        sieve = Sieve(pool, high - width, high)
        pool = sieve.pool(min(slack * (1 - sieve.search.law(angles)[0]), 1), width / 8)
    skipped = (0, *range(2, 2 + len(near)))
    search = plans.certifying(pool._replace(skipped=skipped), high - 0.005, high, 0.02)
    assert search.law(angles)[0] <= search.miss * (1 + 1e-9) <= 0.02
    assert pool.gain > 5
