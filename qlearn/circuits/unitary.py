"""From PennyLane's operations to unitary gates that every device can run, forwards and back."""

from collections.abc import Iterable, Iterator

import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator, StatePrepBase
from scipy.linalg import schur

from qlearn.base.errors import InputError
from qlearn.circuits.circuit import DENSE_WIRES
from qlearn.circuits.gates import PORTABLE
from qlearn.circuits.tensors import known

#: Operations that are no part of what a circuit does.
MARKS = (qml.Barrier, qml.Snapshot, qml.WireCut, qml.GlobalPhase)
_EXPRESSIONS = (qml.ops.Adjoint, qml.ops.ScalarSymbolicOp, qml.ops.CompositeOp, qml.Hermitian)
_WIDE_GATES = (qml.QubitUnitary, qml.MultiControlledX)


def unitary_gates(operations: Iterable[Operator]) -> Iterator[Operator]:
    for operation in operations:
        if isinstance(operation, (*MARKS, qml.Identity)):
            continue
        if isinstance(operation, qml.QubitUnitary) and not operation.has_matrix:
            operation = qml.QubitUnitary(operation.sparse_matrix().toarray(), operation.wires)
        _check_allowed(operation)
        operation = _with_right_exponential(operation)
        if _runs_as_it_is(operation):
            _check_unitary(operation)
            yield with_own_parameters(operation)
        elif operation.has_decomposition:
            yield from unitary_gates(operation.decomposition())
        elif operation.has_matrix:
            _check_unitary(operation)
            yield qml.QubitUnitary(operation.matrix(), operation.wires)
        else:
            raise not_unitary(f"{operation.name}, which has no matrix and no decomposition")


def with_own_parameters(gate: Operator) -> Operator:
    """A gate may hold a view of an array that the user goes on to change."""
    if all(isinstance(value, float | int) for value in gate.data):
        return gate
    # A product is a copy in every framework, and keeps the gradient.
    return qml.ops.functions.bind_new_parameters(gate, [1 * value for value in gate.data])


def _with_right_exponential(gate: Operator) -> Operator:
    """At a trainable Autograd angle, PennyLane may get the exponential of a sum wrong."""
    if isinstance(gate, qml.ops.Controlled | qml.ops.Adjoint | qml.ops.Pow):
        if (base := _with_right_exponential(gate.base)) is gate.base:
            return gate
        if isinstance(gate, qml.ops.Controlled):
            return qml.ctrl(base, gate.control_wires, gate.control_values)
        return qml.pow(base, gate.z) if isinstance(gate, qml.ops.Pow) else qml.adjoint(base)
    is_exponential = isinstance(gate, qml.ops.Exp)
    if not is_exponential or qml.math.get_interface(gate.coeff) != "autograd":
        return gate
    if gate.has_decomposition or gate.batch_size is not None:
        return gate
    # A Schur form of a normal matrix is diagonal, so the angle's gradient passes through `exp`.
    form, vectors = schur(known(qml.matrix(gate.base, wire_order=gate.wires)), "complex")
    matrix = (vectors * qml.math.exp(gate.coeff * np.diag(form))) @ vectors.conj().T
    given, right = qml.math.unwrap([gate.matrix(), matrix])
    is_right = np.allclose(given, right, rtol=0, atol=1e-9)
    return gate if is_right else qml.QubitUnitary(matrix, gate.wires)


def _runs_as_it_is(operation: Operator) -> bool:
    # PennyLane forgets a control on 0 when it gives such a gate new parameters.
    if operation.data and not all(getattr(operation, "control_values", ())):
        return False
    if operation.name in PORTABLE or isinstance(operation, _WIDE_GATES):
        return True
    # Devices take a state preparation for a reset, and an expression may hide a part with no gates.
    if isinstance(operation, (StatePrepBase, *_EXPRESSIONS)) or operation.name.startswith("C("):
        return False
    is_small = len(operation.wires) <= DENSE_WIRES
    return is_small and operation.has_matrix and operation.has_decomposition


def _check_allowed(operation: Operator) -> None:
    if isinstance(operation, qml.ops.MidMeasure):
        raise not_unitary("a reset" if operation.reset else "a mid-circuit measurement")
    if isinstance(operation, qml.ops.Conditional):
        raise not_unitary("a gate conditioned on a measurement")
    if isinstance(operation, Channel):
        raise not_unitary(f"the channel {operation.name}", "Put noise in the device's profile.")
    if not all(value is None or np.isfinite(value).all() for value in map(known, operation.data)):
        raise InputError(f"{operation.name} has a parameter that is NaN or infinite. Correct it.")


def _check_unitary(gate: Operator) -> None:
    if gate.name in PORTABLE or isinstance(gate, qml.MultiControlledX):
        return
    if (matrix := known(gate.matrix())) is None:
        return
    # A fixed vector with no structure keeps its image under U†U only if U is unitary.
    probe = np.exp(1j * np.arange(matrix.shape[-1]) ** 2)
    if not np.allclose(matrix.conj().mT @ (matrix @ probe[:, None]), probe[:, None], atol=1e-6):
        raise not_unitary(f"{gate.name}, whose matrix is not unitary")


def refuse_batch(gates: Iterable[Operator]) -> None:
    for gate in gates:
        if gate.batch_size is not None:
            raise InputError(f"{gate.name} has a batch of parameters. Make one oracle for each.")


def not_unitary(
    what: str, remedy: str = "Remove it, or write it as gates on extra wires."
) -> InputError:
    return InputError(
        f"The circuit is not unitary: it has {what}. An oracle must run backwards too. {remedy}"
    )
