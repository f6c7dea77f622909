"""Twirls leave a circuit as it is, and turn coherent errors of two-qubit gates into decay."""

import numpy as np
import pennylane as qml
import pytest
from noisy_simulator import FakeBackendArm, Noise, NoisyArm, random_oracle
from support import entangled, entangled_mean, entangled_oracle, needs

from qlearn.base.angles import angle_of
from qlearn.base.measurements import Fringe
from qlearn.circuits.gates import portable
from qlearn.circuits.twirling import twirled_gates


@pytest.mark.parametrize("seed", range(5))
def test_a_twirled_circuit_is_the_same_unitary(seed):
    gates = portable(qml.tape.make_qscript(entangled)().operations)
    twirl = twirled_gates(gates, seed)
    first, second = (
        qml.matrix(qml.tape.QuantumScript(each), wire_order=["a", 5, "b"])
        for each in (gates, twirl)
    )
    assert len(twirl) > len(gates)
    assert abs(np.trace(first.conj().T @ second)) == pytest.approx(8)


@pytest.mark.parametrize("twirl", [None, 0, 1])
def test_fringes_follow_the_ideal_law_at_odd_and_even_depths(twirl):
    arm = NoisyArm(entangled_oracle(), Noise(readout=(0, 0)))
    for depth in 1, 2, 3, 6, 7:
        ideal = np.sin(depth * angle_of(entangled_mean())) ** 2
        assert arm(Fringe(depth, twirl)) == pytest.approx(ideal)
    for shot in Fringe(3, twirl, shift=1), Fringe(7, twirl, shift=-1):
        assert arm(shot) == pytest.approx(shot.law(angle_of(entangled_mean()))[1])


def test_twirls_average_a_coherent_error_to_a_depolarising_one():
    oracle, mean = random_oracle(2, np.random.default_rng(0))
    arm, depths = NoisyArm(oracle, Noise(zz=0.04, readout=(0, 0))), range(15, 20)
    ideal = np.sin(np.array(depths) * angle_of(mean)) ** 2
    bare = np.array([arm(Fringe(depth)) for depth in depths])
    twirled = np.mean([[arm(Fringe(depth, seed)) for depth in depths] for seed in range(60)], 0)
    assert np.abs(bare - ideal).max() > 4 * np.abs(twirled - ideal).max()


@needs("qiskit_ibm_runtime")
def test_routed_pieces_repeat_on_the_same_qubits_and_keep_the_law():
    from qiskit.quantum_info import Statevector
    from qiskit_ibm_runtime.fake_provider import FakeManilaV2

    backend = FakeManilaV2()
    arm = FakeBackendArm(entangled_oracle().unlabelled(), backend)

    def entanglers(shot):
        return [step.qubits for step in arm.compiled(shot).data if step.name == "cx"]

    one, three, seven = (entanglers(Fringe(depth, depth)) for depth in (1, 3, 7))
    assert seven == one + 3 * three[len(one) :]
    for shot in Fringe(1), Fringe(4, 0), Fringe(5, 1, shift=1):
        circuit = arm.compiled(shot)
        steps = [(step.name, tuple(q._index for q in step.qubits)) for step in circuit.data]
        assert all(backend.target.instruction_supported(*s) for s in steps if s[0] != "barrier")
        read = [qubits[0] for name, qubits in steps if name == "measure"]
        law = Statevector(circuit.remove_final_measurements(False)).probabilities(read[::-1])
        chance = law @ [arm.ideal.outcomes(shot, {bits: 1}, None)[1] for bits in range(len(law))]
        assert chance == pytest.approx(shot.law(angle_of(entangled_mean()))[1])
