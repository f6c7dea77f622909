"""Following a function through the QNodes that it calls, and through their transforms.

A QNode that is called runs by itself and leaves no gates. So while a function is recorded, a call
runs nothing and returns a `Symbol`. What the function returns then shows what its value means.
"""

import copy
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.measurements import ExpectationMP, MeasurementProcess, ProbabilityMP
from pennylane.operation import Channel, Operator
from pennylane.tape import QuantumScript

from qlearn.base.errors import InputError, QlearnError
from qlearn.base.gradients import is_traced
from qlearn.base.patching import replaced
from qlearn.circuits.results import Symbol, leaves, symbols_of

#: Up to this many wires, a reading is checked against the function's own value.
CHECKED_WIRES = 10
# These only share a sum's terms among measurements, as qlearn does by itself, so they are skipped.
_SPLITTERS = (
    qml.transforms.split_non_commuting.tape_transform,
    qml.transforms.split_to_single_terms.tape_transform,
)
_OF_QUANTUM_FUNCTIONS = (Operator, MeasurementProcess, qml.ops.MeasurementValue, type(None))
_ALONE_OR_IN_A_ROW = (
    "The function returns a QNode's result, and also applies other gates or QNodes. It could mean "
    "that result alone, as in PennyLane, or all the gates in a row. For the first, remove the "
    "others. For the second, call qnode.func in place of each QNode."
)
_LINEAR_ONLY = (
    "qlearn follows only sums and real multiples of qml.expval. Return the measurement as it is, "
    "and give a function of the bits as reward=."
)


@dataclass(frozen=True)
class Followed:
    """The circuit that a function stands for."""

    tape: QuantumScript
    devices: list[Any] = field(default_factory=list)
    #: For each wire that routing has moved, where it ends.
    moved: dict[Any, Any] = field(default_factory=dict)
    #: Gives the function's own value for each measurement. None if there is nothing to check.
    own_values: Callable[[], list[Any]] | None = None

    @qml.QueuingManager.stop_recording()
    def check(self, gates: list[Operator]) -> None:
        """Refuse gates that do not give the function's own value, where that is cheap to find."""
        finals = self.tape.measurements
        wires = {*self.tape.wires, *(wire for each in self.devices for wire in each.wires or ())}
        if (
            self.own_values is None
            or len(wires) > CHECKED_WIRES
            or not all(isinstance(each, ExpectationMP | ProbabilityMP) for each in finals)
            or any(each.mv is not None for each in finals)
            or any(map(is_traced, self.tape.get_parameters(trainable_only=False)))
        ):
            return
        pairs = []
        # Where PennyLane cannot run the function exactly, there is nothing to compare with.
        with suppress(Exception):
            # The identities keep the order of the wires, for a measurement that names none.
            reading = QuantumScript([*map(qml.I, self.tape.wires), *gates], finals)
            read = leaves(_run([reading], self.devices[0].wires))
            pairs = list(zip(self.own_values(), read, strict=True))
        for own, read in pairs:
            if np.shape(own) == np.shape(read) and not np.allclose(own, read, 1e-5, 1e-6):
                raise InputError(
                    f"The function's own value is {np.round(own, 6)}, but the gates and the "
                    f"measurement that qlearn recorded give {np.round(read, 6)}. Pass the QNode "
                    "without its transforms and wrappers, with the observable that you mean."
                )


def follow(function: Callable[[], Any]) -> Followed:
    calls: list[_Call] = []
    is_inside = False

    def record(node: qml.QNode, *arguments: Any, **keywords: Any) -> Any:
        nonlocal is_inside
        if is_inside:
            raise InputError(
                "A QNode is called inside another, where PennyLane runs it apart and adds no "
                "gates. To add them, call its function: qnode.func."
            )
        is_inside = True
        try:
            calls.append(_Call(node, arguments, keywords))
        finally:
            is_inside = False
        if qml.QueuingManager.active_context() is queue:
            queue.append(calls[-1])
        elif qml.QueuingManager.recording():
            # `qml.adjoint` and `qml.ctrl` collect a function's gates in a queue of their own.
            for gate in calls[-1].tapes[0].operations:
                qml.apply(gate)
        return calls[-1].result

    try:
        with _calls_to(record), qml.queuing.AnnotatedQueue() as queue:
            value = function()
    except Exception as error:
        if not calls or isinstance(error, QlearnError):
            raise
        raise InputError(
            f"The function fails on the QNode's result ({_said(error)}). {_LINEAR_ONLY}"
        ) from error
    items, returned = list(queue.queue), leaves(value)
    has_value = not all(isinstance(each, _OF_QUANTUM_FUNCTIONS) for each in returned)
    if has_value and not calls and not items:
        raise InputError(
            "The function returns a value, but applies no gates and calls no QNode. If it is "
            "compiled or cached, as by jax.jit, give the QNode itself."
        )
    if has_value and calls:
        followed = _by_value(function, returned, items, calls)
    else:
        followed = _by_gates(items, calls)
    for gate in followed.tape.operations if calls else ():
        if any(isinstance(each, Symbol) for each in leaves(gate.data)):
            raise InputError(f"{gate.name} has a QNode's result as a parameter. Give it a number.")
    return followed


class _Call:
    """One call of a QNode: its circuits after its transforms, and its result in symbols."""

    def __init__(self, node: qml.QNode, arguments: Any, keywords: dict[str, Any]) -> None:
        self.device, self.moved = node.device, dict[Any, Any]()
        self._pipeline = node.compile_pipeline
        tape = self._written(node, arguments, keywords)
        # An operator that was made for this call is not also a gate of the caller.
        used = [*leaves([arguments, keywords]), *tape.operations, *tape.observables]
        for each in used:
            if isinstance(each, Operator):
                qml.QueuingManager.remove(each)
        with qml.QueuingManager.stop_recording():
            self._transform(tape)

    @property
    def has_transforms(self) -> bool:
        return bool(self._pipeline)

    def own_result(self) -> Any:
        """As PennyLane computes it without noise or shots, on a simulator of qlearn's own."""
        tapes, place, steps = self._before_split
        tapes, finish = self._pipeline[place:](tuple(tapes))
        results = finish(_run(tapes, self.device.wires))
        for _, step in reversed(steps):
            results = step(results)
        return self._shaped(results[0])

    def _written(self, node: qml.QNode, arguments: Any, keywords: dict[str, Any]) -> QuantumScript:
        def function(*arguments: Any, **keywords: Any) -> Any:
            self._returned = node.func(*arguments, **keywords)
            return self._returned

        watched = copy.copy(node)
        watched.func = function
        with qml.QueuingManager.stop_recording():
            return qml.workflow.construct_tape(watched, level="top")(*arguments, **keywords)

    def _transform(self, tape: QuantumScript) -> None:
        tapes: Sequence[QuantumScript] = (tape,)
        steps: list[tuple[str, Any]] = []
        split = None
        for place, bound in enumerate(self._pipeline):
            name = getattr(bound.tape_transform, "__name__", bound.pass_name)
            if bound.tape_transform in _SPLITTERS:
                split = split or (tapes, place, list(steps))
                continue
            apply = self._pipeline[place : place + 1]
            with _blaming(name, "fails on this circuit", "Leave it out."):
                if bound.tape_transform is qml.transforms.transpile.tape_transform:
                    self._route(tapes[0], apply)
                before, (tapes, step) = tapes, apply(tuple(tapes))
            if split and not _changes_only_gates(before, tapes, step):
                raise InputError(
                    f"The transform {name} works on each part of a split measurement. Apply it "
                    "before the split, or leave the split out."
                )
            steps.append((name, step))
            if not _same_gates(tapes):
                raise InputError(
                    f"The transform {name} turns the QNode into {len(tapes)} different circuits, "
                    "and an oracle is one. Leave it out; for zero-noise values, give mitigate=True."
                )
        self._before_split = split or (tapes, len(self._pipeline), steps)
        self.tapes = tapes

        results = tuple(map(symbols_of, tapes))
        for name, step in reversed(steps):
            with _blaming(name, "computes with the results", _LINEAR_ONLY):
                results = step(results)
                if not all(isinstance(each, Symbol) for each in leaves(results)):
                    raise TypeError("it returns something else than a measurement")
        self.result = self._shaped(results[0])

    def _route(self, tape: QuantumScript, apply: Any) -> None:
        (routed,), _ = apply((tape.copy(measurements=[qml.probs(wires=tape.wires)]),))
        ends = zip(tape.wires, routed.measurements[0].wires, strict=True)
        self.moved |= {wire: end for wire, end in ends if wire != end}

    def _shaped(self, result: Any) -> Any:
        """In the tuples, lists and dicts in which the QNode's function returns its measurements."""
        finals, shape = qml.pytrees.flatten(
            self._returned, is_leaf=lambda each: isinstance(each, MeasurementProcess)
        )
        values = leaves(result)
        return qml.pytrees.unflatten(values, shape) if len(values) == len(finals) else result


def _by_gates(items: list[Any], calls: list[_Call]) -> Followed:
    """A quantum function, to which each QNode that it calls adds its gates."""
    operations: list[Any] = []
    own: list[MeasurementProcess] = []
    last: list[MeasurementProcess] = []
    for item in items:
        if isinstance(item, _Call):
            operations += item.tapes[0].operations
            own, last = [], _measurements(leaves(item.result))
        elif isinstance(item, Operator):
            operations.append(item)
            own, last = [], []
        elif isinstance(item, QuantumScript):
            operations.append(item)
        elif isinstance(item, MeasurementProcess):
            own.append(item)
    moved = {wire: end for call in calls for wire, end in call.moved.items()}
    return Followed(QuantumScript(operations, own or last), [each.device for each in calls], moved)


def _by_value(
    function: Callable[[], Any], returned: list[Any], items: list[Any], calls: list[_Call]
) -> Followed:
    """A function that returns what it has computed from QNodes."""
    if any(isinstance(each, Operator | QuantumScript) for each in items):
        raise InputError(_ALONE_OR_IN_A_ROW)
    if not all(isinstance(each, Symbol) for each in returned):
        raise InputError(
            f"The function calls a QNode, and returns something besides its result. {_LINEAR_ONLY}"
        )
    used = {id(each.tape) for symbol in returned for each in symbol.weights}
    if any(used.isdisjoint(map(id, each.tapes)) for each in calls):
        raise InputError(_ALONE_OR_IN_A_ROW)
    first, *others = calls
    tapes = [each.tapes[0] for each in calls]
    if not _same_gates(tapes) or any(each.device is not first.device for each in others):
        raise InputError(
            "The function combines the results of different circuits or devices, and an oracle "
            "is one circuit on one device. Make an oracle of each."
        )
    is_wrapped = list(map(id, returned)) != list(map(id, leaves(first.result)))

    def own_values() -> list[Any]:
        if not is_wrapped:
            return leaves(first.own_result())
        results = iter([each.own_result() for each in calls])
        with _calls_to(lambda *_, **__: next(results)):
            return leaves(function())

    tape = QuantumScript(tapes[0].operations, _measurements(returned))
    is_checked = is_wrapped or first.has_transforms
    return Followed(tape, [first.device], first.moved, own_values if is_checked else None)


def _measurements(symbols: list[Symbol]) -> list[MeasurementProcess]:
    # A vector of shots repeats each result.
    return [each.measurement() for each in {id(each): each for each in symbols}.values()]


def _same_gates(tapes: Sequence[QuantumScript]) -> bool:
    return bool(tapes) and all(_same(tapes[0].operations, each.operations) for each in tapes[1:])


def _same(these: Sequence[Any], those: Sequence[Any]) -> bool:
    return len(these) == len(those) and all(
        this is that or qml.equal(this, that, rtol=0, atol=1e-12)
        for this, that in zip(these, those, strict=True)
    )


def _changes_only_gates(
    before: Sequence[QuantumScript], after: Sequence[QuantumScript], step: Any
) -> bool:
    marks = tuple(object() for _ in before)
    with suppress(Exception):
        pairs = zip(before, after, strict=True)
        is_kept = all(_same(old.measurements, new.measurements) for old, new in pairs)
        return is_kept and tuple(step(marks)) == marks
    return False


def _run(tapes: Sequence[QuantumScript], wires: Any) -> Any:
    """`wires` are those of the QNode's device, which a measurement that names none reads."""
    names_none = any(not each.wires for tape in tapes for each in tape.measurements)
    is_noisy = any(isinstance(each, Channel) for tape in tapes for each in tape.operations)
    name = "default.mixed" if is_noisy else "default.qubit"
    device = qml.device(name, wires=wires if names_none else None, seed=None)
    exact = [qml.transforms.convert_to_numpy_parameters(each)[0][0] for each in tapes]
    return qml.execute([each.copy(shots=None) for each in exact], device, diff_method=None)


@contextmanager
def _calls_to(stand_in: Callable[..., Any]) -> Iterator[None]:
    """This thread's calls of QNodes go to `stand_in`."""
    recorder, call = threading.get_ident(), qml.QNode.__call__

    def routed(*arguments: Any, **keywords: Any) -> Any:
        return (stand_in if threading.get_ident() == recorder else call)(*arguments, **keywords)

    with replaced(qml.QNode, "__call__", routed):
        yield


@contextmanager
def _blaming(transform: str, fault: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise InputError(f"The transform {transform} {fault} ({_said(error)}). {remedy}") from error


def _said(error: Exception) -> str:
    return f"{type(error).__name__}: {error!s:.200}".replace("'Symbol'", "a QNode's result")
