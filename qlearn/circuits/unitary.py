"""From PennyLane's operations to unitary gates that every device can run, forwards and back.

What has no inverse is kept beside them, in the form of `qlearn.circuits.dynamic`.
"""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator, StatePrepBase
from scipy.linalg import schur

from qlearn.base.errors import InputError
from qlearn.circuits.circuit import DENSE_WIRES
from qlearn.circuits.dynamic import Branch, Condition, Measure, Reset
from qlearn.circuits.gates import PORTABLE
from qlearn.circuits.tensors import known

#: Operations that are no part of what a circuit does.
MARKS = (qml.Barrier, qml.Snapshot, qml.WireCut, qml.GlobalPhase)
_EXPRESSIONS = (qml.ops.Adjoint, qml.ops.ScalarSymbolicOp, qml.ops.CompositeOp, qml.Hermitian)
_WIDE_GATES = (qml.QubitUnitary, qml.MultiControlledX)


def standard_gates(operation: Operator, bits: Mapping[str, int]) -> list[Operator]:
    """`bits` has the label of each `qml.measure` so far, by its `meas_uid`."""
    if isinstance(operation, Measure | Reset | Branch):
        return [operation]
    if isinstance(operation, qml.ops.MidMeasure):
        if operation.postselect is not None:
            raise InputError(
                "The circuit postselects, which makes its mean a ratio of two chances. Leave out "
                "postselect=, and estimate both with good= on that measurement's bit."
            )
        measure = Measure(operation.wires, bits[operation.meas_uid])
        return [measure, Reset(operation.wires)] if operation.reset else [measure]
    if isinstance(operation, qml.ops.Conditional):
        value = operation.meas_val
        if any(each.meas_uid not in bits for each in value.measurements):
            raise InputError("qml.cond reads a measurement that the circuit has not made before.")
        read = [bits[each.meas_uid] for each in value.measurements]
        condition = Condition.of(read, lambda row: value.processing_fn(*map(row.get, read)))
        gates = standard_gates(operation.base, bits)
        return [Branch(condition, gates)] if gates else []
    if isinstance(operation, Channel):
        _check_finite(operation)
        return [with_own_parameters(operation)]
    return list(unitary_gates([operation]))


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
    own = [1 * value for value in gate.data]
    if isinstance(gate, qml.QubitChannel):
        # PennyLane would take a single Kraus operator for the list of them.
        return qml.QubitChannel(own, gate.wires)
    return qml.ops.functions.bind_new_parameters(gate, own)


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
    if isinstance(operation, qml.ops.MidMeasure | qml.ops.Conditional | Channel):
        raise not_unitary(f"{operation.name} inside another operation")
    _check_finite(operation)


def _check_finite(operation: Operator) -> None:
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


def not_unitary(what: str) -> InputError:
    return InputError(
        f"The circuit has {what}. That is not unitary, and is no measurement, reset or channel "
        "that qlearn can read. Write it with those and gates."
    )


def no_inverse(reason: str) -> InputError:
    return InputError(
        f"This runs the oracle backwards, and it has no inverse: {reason}. Use a unitary circuit, "
        "or a call that takes plain runs, such as estimate or best_arm."
    )
