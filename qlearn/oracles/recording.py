"""From whatever PennyLane calls a circuit to a list of unitary gates."""

import inspect
import threading
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pennylane as qml
from pennylane.operation import Channel, Operator, StatePrepBase
from pennylane.tape import QuantumScript

from qlearn.backends.gates import PORTABLE
from qlearn.base.errors import InputError
from qlearn.oracles.circuit import DENSE_WIRES

_MARKS = (qml.Barrier, qml.Snapshot, qml.WireCut, qml.GlobalPhase)
_EXPRESSIONS = (qml.ops.Adjoint, qml.ops.ScalarSymbolicOp, qml.ops.CompositeOp, qml.Hermitian)
_WIDE_GATES = (qml.QubitUnitary, qml.MultiControlledX)


class Recording(NamedTuple):
    gates: list[Operator]
    #: Every wire that the circuit names: numbers in rising order, other labels as first used.
    wires: list[Any]
    #: The wires that a QNode or tape itself reads out, in its order, if it says.
    measured: list[Any]


def record(circuit: Any) -> Recording:
    tape = _tape_of(circuit)
    with qml.QueuingManager.stop_recording():
        gates = list(_unitary_gates(tape.operations))
    wires = list(tape.wires)
    if all(isinstance(wire, int | np.integer) for wire in wires):
        wires.sort()
    measured: list[Any] = []
    if len(tape.measurements) == 1 and tape.measurements[0].obs is None:
        measured = list(tape.measurements[0].wires)
    if not measured and isinstance(circuit, qml.QNode):
        measured = list(circuit.device.wires or ())
    return Recording(gates, list(dict.fromkeys(wires + measured)), measured)


def _tape_of(circuit: Any) -> QuantumScript:
    if isinstance(circuit, QuantumScript):
        return circuit
    if isinstance(circuit, Operator):
        # Inside a QNode, the operator is the oracle and not also a gate of the circuit.
        qml.QueuingManager.remove(circuit)
        return QuantumScript([circuit])
    if not callable(circuit):
        raise InputError(
            "A circuit is a quantum function, an Operator, a tape or a QNode, not a "
            f"{type(circuit).__name__}. For a mean use Oracle.bernoulli, for QASM Oracle.from_qasm."
        )
    try:
        inspect.signature(circuit.func if isinstance(circuit, qml.QNode) else circuit).bind()
    except TypeError as error:
        raise InputError(
            f"The circuit is called with no arguments, but is {error}. "
            "Bind them first: Oracle(lambda: circuit(parameters), ...)."
        ) from None
    inlined = mock.patch.object(qml.QNode, "__call__", _inlining(qml.QNode.__call__))
    with inlined, qml.queuing.AnnotatedQueue() as queue:
        circuit()
    return _tape_from(list(queue.queue))


def _inlining(call: Any) -> Any:
    """A QNode that is called runs by itself and leaves no gates. This call queues them."""
    recorder = threading.get_ident()

    def inline(node: qml.QNode, *arguments: Any, **keywords: Any) -> Any:
        if threading.get_ident() != recorder:
            return call(node, *arguments, **keywords)
        with qml.QueuingManager.stop_recording():
            tape = qml.workflow.construct_tape(node, level="user")(*arguments, **keywords)
        if not isinstance(tape, QuantumScript):
            raise InputError("A transform turns the QNode into several circuits. Pass one of them.")
        for item in tape.circuit:
            qml.apply(item)
        return None

    return inline


def _tape_from(items: list[Any]) -> QuantumScript:
    """Gates may follow the measurement of an inlined QNode, and then that one is not final."""
    operations = [item for item in items if isinstance(item, Operator | QuantumScript)]
    last = max(
        (place for place, item in enumerate(items) if isinstance(item, Operator)), default=-1
    )
    final = [
        item for item in items[last + 1 :] if isinstance(item, qml.measurements.MeasurementProcess)
    ]
    return QuantumScript(operations, final)


def _unitary_gates(operations: Iterable[Any]) -> Iterator[Operator]:
    for operation in operations:
        if isinstance(operation, QuantumScript):
            yield from _unitary_gates(operation.operations)
            continue
        if isinstance(operation, (*_MARKS, qml.Identity)):
            continue
        if isinstance(operation, qml.QubitUnitary) and not operation.has_matrix:
            operation = qml.QubitUnitary(operation.sparse_matrix().toarray(), operation.wires)
        _check_allowed(operation)
        if _runs_as_it_is(operation):
            _check_unitary(operation)
            yield _with_own_parameters(operation)
        elif operation.has_decomposition:
            yield from _unitary_gates(operation.decomposition())
        elif operation.has_matrix:
            _check_unitary(operation)
            yield qml.QubitUnitary(operation.matrix(), operation.wires)
        else:
            raise not_unitary(f"{operation.name}, which has no matrix and no decomposition")


def _with_own_parameters(gate: Operator) -> Operator:
    """A gate may hold a view of an array that the user goes on to change."""
    if all(isinstance(value, float | int) for value in gate.data):
        return gate
    # A product is a copy in every framework, and keeps the gradient.
    return qml.ops.functions.bind_new_parameters(gate, [1 * value for value in gate.data])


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
    if operation.batch_size is not None:
        raise InputError(f"{operation.name} has a batch of parameters. Make one oracle for each.")
    if not all(np.isfinite(value).all() for value in qml.math.unwrap(operation.data)):
        raise InputError(f"{operation.name} has a parameter that is NaN or infinite. Mend it.")


def _check_unitary(gate: Operator) -> None:
    if gate.name in PORTABLE or isinstance(gate, qml.MultiControlledX):
        return
    (matrix,) = qml.math.unwrap([gate.matrix()])
    # A fixed vector with no structure keeps its image under U†U only if U is unitary.
    probe = np.exp(1j * np.arange(len(matrix)) ** 2)
    if not np.allclose(matrix.conj().T @ (matrix @ probe), probe, atol=1e-6):
        raise not_unitary(f"{gate.name}, whose matrix is not unitary")


def not_unitary(
    what: str, mend: str = "Remove it, or write it as gates on extra wires."
) -> InputError:
    return InputError(
        f"The circuit is not unitary: it has {what}. An oracle must run backwards too. {mend}"
    )
