"""Circuits against closed forms."""

import numpy as np
import pennylane as qml
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import ENTANGLED_WIRES, entangled, entangled_mean, entangled_oracle, fits, setup_of

from qlearn import Amplified, Oracle, Qpe, Request, Tapered, templates
from qlearn.arms.arm_set import as_arm_set
from qlearn.circuits.gates import portable
from qlearn.methods import loop
from qlearn.questions.estimate import choose_estimator

ANGLE = np.arcsin(np.sqrt(entangled_mean()))
MEASUREMENTS = [
    *map(Amplified, (1, 2, 3, 6, 9)),
    *map(Qpe, (1, 3)),
    Tapered(2, 0.9, 0.5),
    Tapered(8, 0.3, 0.2),
    Tapered(10, 0.25, 0.1),
    Tapered(22, 0.1, 0.15),
]


def law_by_hand(measurement, angle):
    """The textbook sums, written without the library's FFT."""
    if isinstance(measurement, Amplified):
        return (
            np.array([np.cos(measurement.queries * angle), np.sin(measurement.queries * angle)])
            ** 2
        )
    points = 2**measurement.extra_wires
    if isinstance(measurement, Qpe):
        misses = np.array([[angle], [-angle]]) / np.pi - np.arange(points) / points
        return np.mean(
            (np.sin(points * np.pi * misses) / (points * np.sin(np.pi * misses))) ** 2, 0
        )
    from scipy.signal.windows import dpss

    size = measurement.size
    window = np.ones(2) if size == 2 else dpss(size, size * measurement.half_width / np.pi)
    window /= np.linalg.norm(window)
    return np.array(
        [
            sum(
                abs(window @ np.exp(1j * np.arange(size) * (phase - 2 * np.pi * y / points))) ** 2
                for phase in (measurement.offset + 2 * angle, measurement.offset - 2 * angle)
            )
            for y in range(points)
        ]
    ) / (2 * points)


def law_of_circuit(oracle, measurement, device, form):
    tape = as_arm_set([oracle]).arms[0].tape(measurement, 1, matrices=form == "gates")
    gates = portable(tape.operations) if form == "portable" else tape.operations
    analytic = qml.tape.QuantumScript(gates, [qml.probs(wires=tape.measurements[0].wires)])
    (law,) = qml.execute([analytic], qml.device(device))
    if not isinstance(measurement, Amplified):
        return law
    success = law[list(oracle.plain.good)].sum() if measurement.queries % 2 else 1 - law[0]
    return np.array([1 - success, success])


@pytest.mark.parametrize("measurement", MEASUREMENTS, ids=repr)
class TestOneLaw:
    def test_closed_form(self, measurement):
        assert measurement.law(ANGLE) == pytest.approx(law_by_hand(measurement, ANGLE), abs=1e-9)

    @pytest.mark.parametrize(
        ("device", "form"),
        [
            ("default.qubit", "gates"),
            ("lightning.qubit", "gates"),
            ("lightning.qubit", "portable"),
        ],
    )
    def test_circuit(self, measurement, device, form):
        law = law_of_circuit(entangled_oracle(), measurement, device, form)
        assert law == pytest.approx(law_by_hand(measurement, ANGLE), abs=1e-8)

    @pytest.mark.parametrize("device", ["exact", "default.qubit", "lightning.qubit"])
    def test_samples(self, measurement, device):
        with setup_of([entangled_oracle()], device, shortcut=device == "exact").open({}) as session:
            (counts,) = session.arms.measure([Request(0, measurement, 4000)])
        assert fits(counts, law_by_hand(measurement, ANGLE))


@given(st.floats(0, 1), st.integers(1, 20), st.floats(0.02, 1), st.floats(0, 1))
def test_tapered_circuits_of_any_size(mean, half_size, half_width, offset):
    shot = Tapered(2 * half_size, half_width, offset)
    law = law_of_circuit(Oracle.bernoulli(mean), shot, "lightning.qubit", "gates")
    assert law == pytest.approx(shot.law(np.arctan2(mean**0.5, (1 - mean) ** 0.5)), abs=1e-7)


@given(st.sets(st.integers(0, 15), min_size=1), st.integers(2, 5))
def test_any_set_of_good_outcomes(good, queries):
    amplitudes = np.sqrt(np.arange(1, 17) / 136)
    bits = [format(outcome, "04b") for outcome in good]
    oracle = Oracle(qml.StatePrep(amplitudes, range(4)), good=bits)
    angle = np.arcsin(min(1, np.linalg.norm(amplitudes[list(good)])))
    law = law_of_circuit(oracle, Amplified(queries), "lightning.qubit", "portable")
    assert law[1] == pytest.approx(np.sin(queries * angle) ** 2, abs=1e-6)


@pytest.mark.parametrize("method", ["tapered", "qpe", "classical", "shallow"])
def test_the_ledger_counts_the_oracles_uses_in_the_tapes(method, tmp_path):
    profile = tmp_path / "gates.toml"
    profile.write_text('plugin = "lightning.qubit"\nlocal = true\nnoise = "none"')
    setup = setup_of([entangled_oracle()], profile, shortcut=False)
    target, uses = setup.targets[0], []
    compile_job = target.compile

    def counting(tasks):
        for tape in (task.tape for task in tasks):
            turns = [gate.data[0] for gate in portable(tape.operations) if gate.name == "RY"]
            uses.append(tape.shots.total_shots * np.isclose(np.abs(turns), 0.7, atol=1e-12).sum())
        return compile_job(tasks)

    target.compile = counting
    with setup.open({}) as session:
        estimator = choose_estimator(method, setup).function
        loop.intervals(estimator, session.arms, [0], 0.12, 0.1, session.rng)
    assert sum(uses) == session.arms.spent > 0


def test_textbook_estimation_has_the_law_of_the_stock_template():
    oracle, register = entangled_oracle(), ["r0", "r1", "r2"]
    step = qml.matrix(templates.GroverIterate(oracle), wire_order=ENTANGLED_WIRES)

    @qml.qnode(qml.device("default.qubit"))
    def circuit(is_stock):
        if is_stock:
            entangled()
            qml.QuantumPhaseEstimation(step, ENTANGLED_WIRES, register)
        else:
            templates.AmplitudeEstimation(oracle, register)
        return qml.probs(wires=register)

    assert circuit(False) == pytest.approx(circuit(True))
