"""What all templates that call an oracle share."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np
import pennylane as qml
from pennylane.operation import Operator
from pennylane.ops.functions import bind_new_parameters
from pennylane.wires import Wires, WiresLike

from qlearn.base.errors import InputError
from qlearn.circuits.circuit import Circuit, placed
from qlearn.circuits.tensors import Tensor
from qlearn.templates.blocks import Gates, GroverGates
from qlearn.templates.template import Template


@runtime_checkable
class OracleLike(Protocol):
    """What a template needs of a `qlearn.Oracle`."""

    #: The labels of the standard form's wires 0, 1, ….
    wires: Wires

    def standard(self) -> Circuit: ...


@dataclass(frozen=True)
class Skeleton:
    """An oracle with zeros for its parameters, so that no traced value hides from PennyLane."""

    gates: tuple[Operator, ...]
    width: int
    measured: tuple[int, ...]
    good: tuple[int, ...]

    @classmethod
    @qml.QueuingManager.stop_recording()
    def of(cls, circuit: Circuit) -> "Skeleton":
        gates = tuple(
            bind_new_parameters(gate, _zeros(gate)) if gate.data else gate for gate in circuit.gates
        )
        return cls(gates, circuit.width, circuit.measured, circuit.good)

    def filled(self, parameters: Sequence[Tensor], wires: Wires) -> GroverGates:
        gates = placed(self.gates, wires, parameters)
        return GroverGates(gates, wires, [wires[place] for place in self.measured], self.good)

    def __repr__(self) -> str:
        # PennyLane caches results by this text, and a gate's own text leaves settings out.
        return f"Skeleton({hash(self):x})"


def _zeros(gate: Operator) -> list[np.ndarray]:
    shapes = zip(map(qml.math.shape, gate.data), gate.ndim_params, strict=True)
    return [np.zeros(shape[len(shape) - ndim :]) for shape, ndim in shapes]


class AroundOracle(Template):
    """Acts on some extra wires, then the oracle's. Its data are its own, then the oracle's."""

    #: The number of dimensions of each of its own parameters.
    _own_ndims: tuple[int, ...] = ()

    def __init__(
        self,
        oracle: OracleLike | Circuit,
        extra_wires: WiresLike,
        *own: Tensor,
        **settings: Hashable,
    ) -> None:
        if isinstance(oracle, Circuit):
            circuit, wires = oracle, list(range(oracle.width))
        elif isinstance(oracle, OracleLike):
            circuit, wires = oracle.standard(), list(oracle.wires)
        else:
            raise InputError("Wrap the circuit first: qlearn.Oracle(circuit, flag=...).")
        extra = list(Wires(extra_wires))
        if shared := [wire for wire in extra if wire in wires]:
            raise InputError(f"The oracle already uses the wires {shared}. Choose others.")
        data = [*own, *(value for gate in circuit.gates for value in gate.data)]
        super().__init__(*data, wires=extra + wires, oracle=Skeleton.of(circuit), **settings)

    @property
    def ndim_params(self) -> tuple[int, ...]:
        gates = self.hyperparameters["oracle"].gates
        return (*self._own_ndims, *(value.ndim for gate in gates for value in gate.data))

    @classmethod
    def _gates(cls, *data: Any, wires: Wires, oracle: Skeleton, **settings: Any) -> Gates:
        own, extra = len(cls._own_ndims), len(wires) - oracle.width
        parts = oracle.filled(data[own:], wires[extra:])
        return cls._around(parts, list(wires[:extra]), *data[:own], **settings)

    @staticmethod
    def _around(*oracle_extra_wires_and_own_data: Any, **settings: Any) -> Gates:
        raise NotImplementedError

    def label(self, decimals: Any = None, base_label: str | None = None, cache: Any = None) -> str:
        return base_label or type(self).__qualname__
