"""From PennyLane's observables to sums of Pauli words."""

import operator
from collections.abc import Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.pauli import PauliSentence, PauliWord

from qlearn.base.angles import Floats
from qlearn.base.errors import InputError, TooLargeError
from qlearn.base.gradients import refuse_gradient
from qlearn.base.rewards import PauliSum

MAX_TERMS = 100_000
MAX_MATRIX_WIRES = 11
# A lone matrix that may have more terms than this is measured in its eigenbasis.
_MOST_MATRIX_TERMS = 20_000
# Coefficients below this share of the largest are rounding errors.
_ROUNDING = 1e-12
# So are imaginary parts below this share, in single precision too.
_IMAGINARY = 1e-6
_NOT_HERMITIAN = (
    "The observable is not Hermitian, so it has no real mean. For a commutator [A, B], give "
    "1j * qml.commutator(A, B); for any other operator O, give (O + O†)/2."
)


class Eigenbasis(NamedTuple):
    """After `gates`, each reading of `wires` has one of the `values`."""

    gates: list[Operator]
    wires: list[Any]
    values: Floats

    @qml.QueuingManager.stop_recording()
    def map_wires(self, wires: dict[Any, Any]) -> "Eigenbasis":
        gates = [gate.map_wires(wires) for gate in self.gates]
        return Eigenbasis(gates, [wires[wire] for wire in self.wires], self.values)


@qml.QueuingManager.stop_recording()
def read_observable(reward: Any) -> tuple[PauliSentence | Eigenbasis, list[Any]] | None:
    """The terms of `reward` and the wires that it names, or None if it is no observable."""
    if isinstance(reward, Operator):
        refuse_gradient(reward.data)
        return _eigenbasis(reward) or sentence_of(reward), list(reward.wires)
    if (terms := _foreign_terms(reward)) is not None:
        reward = PauliSentence()
        for letters, qubits, value in terms:
            word = PauliWord(dict(zip(qubits, letters, strict=True)))
            reward[word] += _coefficient(value)
    if isinstance(reward, PauliWord):
        reward = PauliSentence({reward: 1.0})
    if not isinstance(reward, PauliSentence):
        return None
    return reward, list(dict.fromkeys(wire for word in reward for wire in word))


def _foreign_terms(reward: Any) -> list[tuple[Any, Any, Any]] | None:
    """The letters, qubits and coefficient of each term, from Qiskit or OpenFermion."""
    kinds = {(kind.__module__.partition(".")[0], kind.__name__) for kind in type(reward).__mro__}
    if ("openfermion", "QubitOperator") in kinds:
        terms = reward.terms.items()
        return [([a for _, a in word], [q for q, _ in word], value) for word, value in terms]
    if ("qiskit", "Pauli") in kinds:
        from qiskit.quantum_info import SparsePauliOp

        return list(SparsePauliOp(reward).to_sparse_list())
    if ("qiskit", "SparseObservable") in kinds:
        # Each projector in a term doubles its Pauli words.
        terms = reward.to_sparse_list()
        _check_size(sum(2 ** sum(a not in "XYZ" for a in letters) for letters, _, _ in terms))
        return list(reward.as_paulis().to_sparse_list())
    if ("qiskit", "SparsePauliOp") in kinds:
        # Terms that cancel name no wires.
        merged = reward if reward.coeffs.dtype == object else reward.simplify(atol=0, rtol=0)
        return list(merged.to_sparse_list())
    return None


def _coefficient(value: Any) -> complex:
    try:
        return complex(value.item() if getattr(value, "ndim", 0) else value)
    except (TypeError, ValueError, RuntimeError):
        raise InputError(
            f"The observable has the coefficient {value!s:.60}, which is not one number. Give each "
            "parameter a value, and make one oracle for each entry of a batch."
        ) from None


@qml.QueuingManager.stop_recording()
def sentence_of(observable: Operator, rounding: float = _ROUNDING) -> PauliSentence:
    """Piece by piece, so that only the pieces which are matrices need to be small.

    A matrix loses the terms that are below the share `rounding` of its largest entry.
    """
    if observable.pauli_rep is not None:
        return observable.pauli_rep
    if isinstance(observable, qml.ops.SProd):
        return sentence_of(observable.base) * _coefficient(observable.scalar)
    if isinstance(observable, qml.ops.Sum):
        return reduce(operator.add, map(sentence_of, observable.operands))
    if isinstance(observable, qml.ops.Prod):
        return reduce(product, map(sentence_of, observable.operands))
    if _is_basis_projector(observable):
        _check_size(2 ** len(observable.wires))
        bits = zip(observable.wires, observable.data[0], strict=True)
        return reduce(product, (0.5 + (0.5 - int(b)) * PauliWord({w: "Z"}) for w, b in bits))
    matrix = matrix_of(observable)
    unit = rounding * float(np.abs(matrix).max())
    matrix = np.where(np.abs(matrix) > unit, matrix, 0)
    _check_size(_most_terms(matrix))
    # PennyLane drops the terms below 1e-8, whatever the units.
    unit = 1e8 * unit or 1.0
    wires = observable.wires
    return unit * qml.pauli_decompose(
        matrix / unit, wire_order=wires, pauli=True, check_hermitian=False
    )


def hermitian_sentence(hamiltonian: Any) -> PauliSentence:
    """With real coefficients, whatever its size."""
    if isinstance(hamiltonian, Operator):
        refuse_gradient(hamiltonian.data)
        hamiltonian = sentence_of(hamiltonian)
    if (read := read_observable(hamiltonian)) is None:
        raise InputError(
            "The Hamiltonian must be an observable, such as a sum of Pauli words, not a "
            f"{type(hamiltonian).__name__}."
        )
    return PauliSentence(dict(zip(read[0], _real_coefficients(read[0]).tolist(), strict=True)))


def _is_basis_projector(observable: Operator) -> bool:
    is_projector = isinstance(observable, qml.Projector)
    return is_projector and len(observable.data[0]) == len(observable.wires)


def matrix_of(observable: Operator) -> Any:
    if len(observable.wires) > MAX_MATRIX_WIRES:
        raise TooLargeError(
            f"{observable.name} is a matrix on {len(observable.wires)} wires, and the limit is "
            f"{MAX_MATRIX_WIRES}. Give it as a sum of Pauli words."
        )
    if isinstance(observable, qml.SparseHamiltonian):
        matrix = observable.sparse_matrix().toarray()
    elif observable.has_matrix or observable.has_decomposition:
        (matrix,) = qml.math.unwrap([qml.matrix(observable, wire_order=observable.wires)])
    else:
        raise InputError(f"{observable.name} has no matrix. Give an observable.")
    if not np.isfinite(matrix).all():
        raise InputError("The observable has an entry that is not finite. Correct it.")
    return np.asarray(matrix)


def _most_terms(matrix: Any) -> int:
    """The entries that flip one set of bits make up as many words as the matrix has rows."""
    return len(matrix) * len(np.unique(np.bitwise_xor(*np.nonzero(matrix))))


def _eigenbasis(observable: Operator) -> Eigenbasis | None:
    """For a lone matrix that has too many Pauli terms, as PennyLane would measure it."""
    is_matrix = isinstance(observable, qml.Hermitian | qml.SparseHamiltonian | qml.Projector)
    if not is_matrix or _is_basis_projector(observable):
        return None
    matrix, wires = matrix_of(observable), list(observable.wires)
    if _most_terms(matrix) <= _MOST_MATRIX_TERMS:
        return None
    if np.abs(matrix - matrix.conj().T).max() > 1e-8 * np.abs(matrix).max():
        raise InputError(_NOT_HERMITIAN)
    values, vectors = np.linalg.eigh(matrix)
    return Eigenbasis([qml.QubitUnitary(vectors.conj().T, wires)], wires, values)


def check_wires(named: Sequence[Any], wires: Sequence[Any]) -> None:
    if not set(named) <= set(wires):
        raise InputError(f"The observable reads wires outside {list(wires)}. Add them to wires=.")


def pauli_sum(sentence: PauliSentence, wires: Sequence[Any]) -> PauliSum:
    """The words have a letter for each of `wires`."""
    values = _real_coefficients(sentence)
    largest = np.abs(values).max(initial=0.0)
    terms = {
        "".join(word.get(wire, "I") for wire in wires): value
        for word, value in zip(sentence, values.tolist(), strict=True)
        if abs(value) > _ROUNDING * largest
    }
    constant = terms.pop("I" * len(wires), 0.0)
    words = tuple(sorted(terms))
    return PauliSum(words, tuple(terms[word] for word in words), constant)


def _real_coefficients(sentence: PauliSentence) -> Floats:
    _check_size(len(sentence))
    refuse_gradient(sentence.values())
    values = np.array([_coefficient(each) for each in sentence.values()], dtype=complex)
    if not np.isfinite(values).all():
        raise InputError("The observable has a coefficient that is not finite. Correct it.")
    if np.abs(values.imag).max(initial=0.0) > _IMAGINARY * np.abs(values).max(initial=0.0):
        raise InputError(_NOT_HERMITIAN)
    return values.real


def product(first: PauliSentence, second: PauliSentence) -> PauliSentence:
    _check_size(len(first) * len(second))
    return first @ second


def _check_size(terms: int) -> None:
    if terms > MAX_TERMS:
        raise TooLargeError(
            f"The observable has up to {terms:,} Pauli terms, and the limit is {MAX_TERMS:,}. "
            "Drop the smallest; or, for the chance of some outcomes, use good=."
        )
