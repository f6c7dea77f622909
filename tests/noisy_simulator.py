"""Runs the very circuits of a mitigated run, twirls and all, on a quick density-matrix simulator.

A state is its vector of Pauli coefficients, and each noisy gate one real matrix.
"""

from contextlib import contextmanager
from functools import cache, partial, reduce
from itertools import product
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import pennylane as qml
from cachetools import cached
from scipy.optimize import minimize

import qlearn
from qlearn.arms.arm_set import as_arm_set
from qlearn.backends.backend import Backend
from qlearn.backends.drivers.driver import Task
from qlearn.base.angles import angle_of
from qlearn.base.measurements import Fringe
from qlearn.questions.session import Setup

PAULI_MATRICES = np.array([np.eye(2), [[0, 1], [1, 0]], [[0, -1j], [1j, 0]], np.diag([1, -1])])


class Noise(NamedTuple):
    """Of a two-qubit gate. A one-qubit gate has a tenth of each chance, and no ZZ or idling."""

    #: The chance of a Pauli error.
    depolarising: float = 0
    #: The chance of a decay to 0, shared between the two qubits.
    damping: float = 0
    #: The angle of a coherent ZZ rotation.
    zz: float = 0
    #: The chances that a 0 and a 1 are misread.
    readout: tuple[float, float] = (0.005, 0.02)
    #: The chance of a phase flip, shared between the two qubits.
    dephasing: float = 0
    #: The chances of a decay and of a phase flip on each other qubit, which waits for the gate.
    idle: float = 0


class LawBackend(Backend):
    """`laws[arm](measurement)` is the chance of a success."""

    def __init__(self, laws, rng):
        self.laws, self.rng = laws, rng

    def run(self, circuits):
        chances = [self.laws[arm](shot) for arm, shot, _ in circuits]
        shots = [circuit.shots for circuit in circuits]
        ones = self.rng.binomial(shots, np.clip(chances, 0, 1)).tolist()
        return [{0: each - one, 1: one} for each, one in zip(shots, ones, strict=True)]


@contextmanager
def drawing_from(laws):
    """Public calls then get their outcomes from these laws, whatever arms they are given."""
    with patch.object(Setup, "backend", lambda _, rng, *a, **k: LawBackend(laws, rng)):
        yield


def estimate_on(law, device="noisy.mixed", mitigate=True, **options):
    with drawing_from([law]):
        return qlearn.estimate(0.5, device=device, mitigate=mitigate, **options)


def top_arms_on(laws, m=1, device="noisy.mixed", mitigate=True, **options):
    with drawing_from(laws):
        return qlearn.top_arms([0.5] * len(laws), m, device=device, mitigate=mitigate, **options)


def fading(mean, loss, even=0.5, odd=0.5, misread=0.0):
    """The law of an arm whose signal loses the same share with each query."""
    angle = np.arcsin(np.sqrt(mean))

    def law(shot):
        signal, asymptote = (1 - loss) ** shot.queries, (even, odd)[shot.queries % 2]
        chance = signal * shot.law(angle)[1] + (1 - signal) * asymptote
        return misread + (1 - 2 * misread) * chance

    return law


def random_oracle(qubits, rng, mean=None):
    """Two layers of RY, RZ and a chain of CNOTs, with the last qubit as flag; and its mean."""
    states = np.arange(2**qubits)

    def mean_of(angles):
        state = np.eye(2**qubits)[0]
        for layer in angles.reshape(2, qubits, 2):
            turns = [qml.RZ.compute_matrix(z) @ qml.RY.compute_matrix(y) for y, z in layer]
            state = reduce(np.kron, turns) @ state
            for bit in reversed(range(qubits - 1)):
                state = state[states ^ (states >> (bit + 1) & 1) << bit]
        return float(np.sum(np.abs(state[1::2]) ** 2))

    angles = rng.uniform(0, 2 * np.pi, 4 * qubits)
    if mean is not None:
        angles = minimize(lambda angles: 1e4 * (mean_of(angles) - mean) ** 2, angles).x

    def circuit():
        for layer in angles.reshape(2, qubits, 2):
            for wire, (y, z) in enumerate(layer):
                qml.RY(y, wire)
                qml.RZ(z, wire)
            for wire in range(qubits - 1):
                qml.CNOT([wire, wire + 1])

    return qlearn.Oracle(circuit, flag=qubits - 1).unlabelled(), mean_of(angles)


def reordered_pair():
    """Without noise "long" is the better, by 0.95 to 0.93. Its idle CNOTs make it the worse."""

    def circuit(mean, pairs):
        qml.RY(2 * angle_of(mean), 0)
        for _ in range(2 * pairs + 1):
            qml.CNOT([0, 1])

    return {
        "long": qlearn.Oracle(partial(circuit, 0.95, 10), good="11"),
        "short": qlearn.Oracle(partial(circuit, 0.93, 0), good="11"),
    }


def one_flag(mean, qubits=3):
    """A mean copied along a chain, then idle ZZ turns. Dephasing spares one axis of its plane."""

    def circuit():
        pairs = [[wire, wire + 1] for wire in range(qubits - 1)]
        qml.RY(2 * angle_of(mean), 0)
        for pair in pairs:
            qml.CNOT(pair)
        for pair in pairs:
            qml.IsingZZ(0.7, pair)

    return qlearn.Oracle(circuit, flag=qubits - 1).unlabelled()


class Gate(NamedTuple):
    name: str
    matrix: np.ndarray | None
    #: The first is the most significant.
    wires: tuple


class NoisyArm:
    """Called with a measurement, it gives the exact chance of a success."""

    def __init__(self, oracle, noise):
        self.ideal, self.noise = as_arm_set([oracle]).arms[0], noise
        self.width = oracle.standard(None).width
        self.idle_error = _relaxation(noise.idle, noise.idle)
        self._gates = {}

    def tape(self, shot):
        tape = self.ideal.tape(shot, 1, matrices=False)
        return Task(tape, fringe=shot if isinstance(shot, Fringe) else None).twirled()

    def __call__(self, shot):
        tape = self.tape(shot)
        law = self.law(tape.operations, tape.measurements[0].wires)
        return chance_of_success(self.ideal, shot, law)

    def law(self, gates, measured):
        state = _ground(self.width)
        for gate in gates:
            if id(gate) not in self._gates:
                self._gates[id(gate)] = gate, self._noisy(gate)
            state = self._gates[id(gate)][1] @ state
        return _read(state, self.width, measured, [self.reader(wire) for wire in measured])

    def gates(self, shot):
        return [_gate(each) for each in self.tape(shot).operations]

    def measured(self, shot):
        return list(self.tape(shot).measurements[0].wires)

    def reader(self, wire):
        return _reader(*self.noise.readout)

    def error(self, gate):
        return _error(self.noise, len(gate.wires))

    def pauli_error(self, name, wire):
        return _error(self.noise, 1)

    def _noisy(self, operation):
        gate = _gate(operation)
        if gate.name == "barrier":
            return np.eye(4**self.width)
        matrix = _widened(self.error(gate) @ transfer(gate.matrix), gate.wires, self.width)
        for wire in set(range(self.width)) - set(gate.wires) if len(gate.wires) > 1 else ():
            matrix = _widened(self.idle_error, [wire], self.width) @ matrix
        return matrix


class FakeBackendArm:
    """The same for the circuits that qlearn compiles for a fake IBM backend, under Aer's model."""

    idle_error = np.eye(4)

    def __init__(self, oracle, backend):
        from support import setup_of

        self._placed = setup_of([oracle], backend, "decay").placed
        self.ideal, self._model = self._placed.arms[0], _noise_model(backend)
        self._gates = {}

    def __call__(self, shot):
        steps = [step for step in self.compiled(shot).data if step.name != "barrier"]
        used = tuple(sorted({qubit for step in steps for qubit in _qubits(step)}))
        state, measured = _ground(len(used)), []
        for step in steps:
            if step.name == "measure":
                measured += _qubits(step)
                continue
            if (key := (step.name, tuple(step.params), _qubits(step), used)) not in self._gates:
                gate = _native_gate(step)
                noisy = self.error(gate) @ transfer(gate.matrix)
                self._gates[key] = _widened(noisy, list(map(used.index, gate.wires)), len(used))
            state = self._gates[key] @ state
        readers = list(map(self.reader, measured))
        law = _read(state, len(used), list(map(used.index, measured)), readers)
        return chance_of_success(self.ideal, shot, law)

    def compiled(self, shot):
        task = self._placed.task(qlearn.Request(0, shot))
        return self._placed.targets[0].driver._compiler.compile(task, is_noisy=True)

    def gates(self, shot):
        return [_native_gate(step) for step in self.compiled(shot).data if step.name != "measure"]

    def measured(self, shot):
        return [_qubits(step)[0] for step in self.compiled(shot).data if step.name == "measure"]

    def reader(self, qubit):
        confusion = self._model._local_readout_errors[(qubit,)].probabilities
        return _reader(confusion[0, 1], confusion[1, 0])

    def error(self, gate):
        return _native_error(id(self._model), self._model, gate.name, gate.wires[::-1])

    def pauli_error(self, name, qubit):
        # Z is a change of phase in software.
        return self.error(Gate("rz" if name == "Z" else "x", None, (qubit,)))


def _gate(operation):
    if operation.name == "Barrier":
        return Gate("barrier", None, ())
    return Gate(operation.name, operation.matrix(), tuple(operation.wires))


def _qubits(step):
    return tuple(qubit._index for qubit in step.qubits)


def _native_gate(step):
    matrix = None if step.name == "barrier" else step.operation.to_matrix()
    return Gate(step.name, matrix, _qubits(step)[::-1])


@cache
def _error(noise, count):
    share = 1 / 2 if count == 2 else 1 / 10
    relaxed = reduce(np.kron, [_relaxation(share * noise.damping, share * noise.dephasing)] * count)
    error = noise.depolarising if count == 2 else noise.depolarising / 10
    kept = np.diag([1] + [1 - error / (1 - 4.0**-count)] * (4**count - 1))
    turned = transfer(qml.IsingZZ.compute_matrix(noise.zz)) if count == 2 else np.eye(4)
    return kept @ relaxed @ turned


def _relaxation(damping, dephasing):
    decay = transfer(np.diag([1, np.sqrt(1 - damping)]), np.array([[0, np.sqrt(damping)], [0, 0]]))
    return np.diag([1, 1 - 2 * dephasing, 1 - 2 * dephasing, 1]) @ decay


@cached({}, key=lambda identity, _, *gate: (identity, gate))
def _native_error(identity, model, name, qubits):
    from qiskit.quantum_info import Kraus

    error = model._local_quantum_errors.get(name, {}).get(qubits)
    return transfer(*Kraus(error.to_quantumchannel()).data) if error else np.eye(4 ** len(qubits))


@cache
def _noise_model(backend):
    from qiskit_aer.noise import NoiseModel

    return NoiseModel.from_backend(backend)


def chance_of_success(ideal, shot, law):
    return float(law @ [ideal.outcomes(shot, {bits: 1}, None)[1] for bits in range(len(law))])


@cache
def _basis(qubits):
    return np.array([reduce(np.kron, each) for each in product(PAULI_MATRICES, repeat=qubits)])


def transfer(*kraus):
    basis = _basis(len(kraus[0]).bit_length() - 1)
    images = sum(each @ basis @ each.conj().T for each in kraus)
    return np.einsum("iab,jba->ij", basis, images).real / len(kraus[0])


def _widened(channel, wires, width):
    count, everything = len(wires), np.eye(4**width).reshape((4,) * width + (-1,))
    moved = np.tensordot(
        channel.reshape((4,) * 2 * count), everything, (range(count, 2 * count), wires)
    )
    return np.moveaxis(moved, range(count), wires).reshape(4**width, -1)


def _ground(width):
    return reduce(np.kron, [np.array([1.0, 0, 0, 1])] * width)


def _reader(up, down):
    """From a qubit's Pauli coefficients to the chances of reading 0 and 1."""
    return np.array([[1 - up, down], [up, 1 - down]]) @ [[1, 0, 0, 1], [1, 0, 0, -1]] / 2


def _read(state, width, measured, readers):
    """The law of the measured wires, the first of them most significant."""
    others = [wire for wire in range(width) if wire not in measured]
    state = (
        state.reshape((4,) * width).transpose(*measured, *others).reshape(4 ** len(measured), -1)
    )
    return reduce(np.kron, readers) @ state[:, 0]
