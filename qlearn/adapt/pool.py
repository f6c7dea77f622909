"""The gates of a pool, and the one angle that each has."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pennylane as qml
from pennylane.operation import Operator, StatePrepBase

from qlearn.base.errors import InputError, TooLargeError
from qlearn.base.gradients import refuse_gradient
from qlearn.circuits.observables import MAX_MATRIX_WIRES, hermitian_sentence
from qlearn.circuits.unitary import unitary_gates

MAX_POOL = 1000
FERMIONIC = (qml.FermionicSingleExcitation, qml.FermionicDoubleExcitation)
_WRAPPERS = (qml.ops.Adjoint, qml.ops.Controlled, qml.ops.Pow)
# Their parameters are a time and the weights of a Hamiltonian.
_TIME_FIRST = (qml.CommutingEvolution,)
_TIME_LAST = (qml.ApproxTimeEvolution, qml.TrotterProduct)


@qml.QueuingManager.stop_recording()
def checked_pool(pool: Any) -> list[Operator]:
    """The gates, each with its angle as a plain number."""
    if isinstance(pool, Operator | Mapping | str) or not isinstance(pool, Iterable):
        raise InputError(f"pool must be a list of gates, not a {type(pool).__name__}.")
    gates = list(pool)
    if not gates:
        raise InputError("The pool is empty. Give at least one gate, such as qml.RY(0.0, 0).")
    if len(gates) > MAX_POOL:
        raise TooLargeError(
            f"The pool has {len(gates):,} gates, and the limit is {MAX_POOL:,}. Give fewer."
        )
    return [_checked(gate, place) for place, gate in enumerate(gates)]


def _checked(gate: Any, place: int) -> Operator:
    not_real = InputError(
        f"The parameter of entry {place} of the pool is not a real angle. For exp(−iφG), "
        "give qml.evolve(G, 0.0)."
    )
    if type(gate) is qml.ops.Exp:
        # exp(φA) is a gate for every real φ if A is anti-Hermitian, as T − T† is.
        try:
            gate = qml.ops.Evolution(hermitian_sentence(1j * gate.base).operation(), gate.coeff)
        except InputError:
            raise not_real from None
    if not has_one_angle(gate):
        raise InputError(
            f"Entry {place} of the pool is {gate!r:.60}. Each must be a gate with one angle, "
            "such as qml.SingleExcitation(0.0, [0, 2])."
        )
    refuse_gradient(gate.data)
    angle = qml.math.toarray(gate_angle(gate)).item()
    if isinstance(angle, complex):
        raise not_real
    if not math.isfinite(angle):
        raise InputError(f"The angle of entry {place} of the pool is NaN or infinite. Correct it.")
    gate = at_angle(gate, float(angle))
    # This refuses channels. It would take the matrix of an evolution, which is unitary anyway.
    if not isinstance(gate, qml.ops.Evolution):
        next(unitary_gates(short_form(gate)), None)
    return gate


def has_one_angle(gate: Any) -> bool:
    if isinstance(gate, _WRAPPERS):
        return has_one_angle(gate.base)
    if not isinstance(gate, Operator) or isinstance(gate, StatePrepBase):
        return False
    has_one = len(gate.data) == 1 or isinstance(gate, _TIME_FIRST + _TIME_LAST)
    return has_one and qml.math.size(gate_angle(gate)) == 1


def gate_angle(gate: Operator) -> Any:
    if isinstance(gate, _WRAPPERS):
        return gate_angle(gate.base)
    return gate.data[-1 if isinstance(gate, _TIME_LAST) else 0]


@qml.QueuingManager.stop_recording()
def at_angle(gate: Operator, angle: float) -> Operator:
    """PennyLane's own binding loses the weights of a generator, and a control on 0."""
    if isinstance(gate, qml.ops.Evolution):
        return qml.ops.Evolution(gate.base, angle)
    if isinstance(gate, qml.ops.Controlled):
        base = at_angle(gate.base, angle)
        return qml.ctrl(base, gate.control_wires, gate.control_values, gate.work_wires)
    if isinstance(gate, qml.ops.Adjoint):
        return qml.adjoint(at_angle(gate.base, angle))
    if isinstance(gate, qml.ops.Pow):
        return qml.pow(at_angle(gate.base, angle), gate.z)
    data = list(gate.data)
    data[-1 if isinstance(gate, _TIME_LAST) else 0] = angle
    return qml.ops.functions.bind_new_parameters(gate, data)


@qml.QueuingManager.stop_recording()
def without_matrix(gate: Operator) -> Operator:
    """The same gate as Pauli rotations, where PennyLane would exponentiate a dense matrix."""
    if not isinstance(gate, qml.ops.Evolution):
        return gate
    terms = hermitian_sentence(gate.base)
    words = [word for word in terms if word]
    if len(words) < 2:
        return gate
    if not commute(words):
        if len(gate.wires) > MAX_MATRIX_WIRES:
            raise TooLargeError(
                f"An evolution on {len(gate.wires)} wires under words that do not commute runs as "
                f"a matrix, and the limit is {MAX_MATRIX_WIRES} wires. Give qml.TrotterProduct."
            )
        return gate
    generator = qml.Hamiltonian([terms[word] for word in words], [w.operation() for w in words])
    return qml.CommutingEvolution(generator, gate.param)


@qml.QueuingManager.stop_recording()
def short_form(gate: Operator) -> list[Operator]:
    """The same unitary. PennyLane writes a fermionic excitation in up to hundreds of gates.

    It is the excitation of its end wires, with the sign of the parity of the wires between. An
    excitation flips its first wire, so a CZ on each side from each such wire gives that sign.
    """
    if isinstance(gate, qml.FermionicSingleExcitation):
        runs, kind, sign = [gate.wires], qml.SingleExcitation, -1
    elif isinstance(gate, qml.FermionicDoubleExcitation):
        runs = [gate.hyperparameters[key] for key in ("wires1", "wires2")]
        kind, sign = qml.DoubleExcitation, 1
    else:
        return [without_matrix(gate)]
    ends = [run[at] for run in runs for at in (0, -1)]
    signs = [qml.CZ([wire, ends[0]]) for wire in gate.wires if wire not in ends]
    return [*signs, kind(sign * gate_angle(gate), ends), *reversed(signs)]


def commute(words: list[qml.pauli.PauliWord]) -> bool:
    return all(word.commutes_with(other) for at, word in enumerate(words) for other in words[:at])
