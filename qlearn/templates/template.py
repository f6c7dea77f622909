"""What makes a list of gates a full PennyLane operation."""

from collections import Counter
from collections.abc import Hashable, Sequence
from functools import cached_property
from typing import Any, Self

import pennylane as qml
from pennylane.operation import Operation, Operator
from pennylane.wires import Wires

from qlearn.base.gradients import is_traced
from qlearn.circuits.tensors import Tensor
from qlearn.templates.blocks import Gates


class Template(Operation):
    """An operation that is defined by `_gates`, a function of its data, wires and hyperparameters.

    That one function serves both of PennyLane's decomposition systems, and gives the resource
    counts. Only a subclass's constructor checks arguments: PennyLane's copies skip it.
    """

    grad_method: str | None = None
    resource_keys = frozenset({"gates"})

    def __init_subclass__(cls, name: str | None = None) -> None:
        super().__init_subclass__()
        # PennyLane files rules by name, so a namesake of one of its own operations needs another.
        cls.__name__ = name or cls.__name__

        @qml.register_resources(lambda gates: dict(gates))
        def definition(*data: Tensor, wires: Wires, **hyperparameters: Any) -> None:
            cls.compute_decomposition(*data, wires=wires, **hyperparameters)

        if not qml.decomposition.has_decomp(cls):
            qml.add_decomps(cls, definition)

    def __init__(self, *data: Tensor, wires: Any, **hyperparameters: Hashable) -> None:
        self._hyperparameters = hyperparameters
        super().__init__(*data, wires=wires)

    @classmethod
    def _gates(cls, *data: Any, **wires_and_hyperparameters: Any) -> Gates:
        raise NotImplementedError

    @classmethod
    def compute_decomposition(cls, *data: Tensor, wires: Any, **hyperparameters: Any) -> Gates:
        with qml.QueuingManager.stop_recording():
            gates = cls._gates(*data, wires=Wires(wires), **hyperparameters)
            if any(is_traced(each) and qml.math.get_interface(each) == "jax" for each in data):
                gates = [Constant.around(gate) for gate in gates]
        # A queue holds an object once, and repeated steps share theirs, so each is copied.
        return [qml.apply(gate) for gate in gates] if qml.QueuingManager.recording() else gates

    @cached_property
    def resource_params(self) -> dict[str, Hashable]:
        with qml.QueuingManager.stop_recording():
            gates = self.decomposition()
        distinct = {id(gate): gate for gate in gates}
        counts: Counter[Hashable] = Counter()
        for key, repeats in Counter(map(id, gates)).items():
            gate = distinct[key]
            counts[qml.resource_rep(type(gate), **gate.resource_params)] += repeats
        return {"gates": frozenset(counts.items())}

    @classmethod
    def _unflatten(cls, data: Sequence[Tensor], metadata: Any) -> Self:
        wires, hyperparameters = metadata
        template = cls.__new__(cls)
        Template.__init__(template, *data, wires=wires, **dict(hyperparameters))
        return template


class Constant(Template):
    """Holds a gate whose parameters are constants, and shows PennyLane none of them.

    For a second derivative in JAX, PennyLane takes every parameter of a circuit for trainable. It
    then fails at those that have no shift rule, such as a matrix or a row of probabilities.
    """

    @classmethod
    def around(cls, gate: Operator) -> Operator:
        """`gate` in this form, if it needs it."""
        if not gate.data or any(map(is_traced, gate.data)):
            return gate
        if getattr(gate, "grad_method", None) or gate.batch_size is not None:
            return gate
        numbers = qml.ops.functions.bind_new_parameters(gate, qml.math.unwrap(gate.data))
        return cls(wires=gate.wires, gate=numbers)

    @staticmethod
    def _gates(wires: Wires, gate: Operator) -> Gates:
        return [gate.map_wires(dict(zip(gate.wires, wires, strict=True)))]

    @property
    def hash(self) -> int:
        # PennyLane caches results by the settings' text, and a gate's text leaves its own out.
        return hash((self.wires, self.hyperparameters["gate"]))


@qml.ops.functions.bind_new_parameters.register
def _rebound(template: Template, data: Sequence[Tensor]) -> Template:
    return template._unflatten(data, template._flatten()[1])
