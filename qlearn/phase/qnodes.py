"""QNodes whose gradients are right on the device that runs them."""

from collections.abc import Callable, Sequence
from typing import Any

import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.drivers.target import Target
from qlearn.base.errors import InputError
from qlearn.circuits import gates
from qlearn.circuits.tensors import Tensor
from qlearn.execution.qnodes import QNodeRunner
from qlearn.phase.boxes import boxed_once, with_unboxed_gradients
from qlearn.templates.blocks import Gates
from qlearn.templates.template import Template


def differentiable(
    runner: QNodeRunner,
    circuit: Callable[..., Any],
    width: int,
    diff_method: str,
    shots: int | None,
    variants: Callable[[QuantumScript], list[QuantumScript]],
    combine: Callable[[list[Tensor]], Tensor],
    captured: Sequence[Tensor],
) -> qml.QNode:
    """A QNode that runs the `variants` of `circuit` in one batch, and combines their results.

    `captured` holds the parameters that `circuit` uses beside its arguments.
    """
    target = runner.target
    if shots is None and not (target.analytic and target.local):
        raise InputError(f"{target.name} only gives samples. Set shots=, for example to 1000.")
    method = _method(target, diff_method, shots)

    def combined(results: Sequence[Tensor]) -> Tensor:
        return combine([boxed_once(result) for result in results])

    def varied(tape: QuantumScript) -> Any:
        tapes = [with_unboxed_gradients(each) for each in variants(tape)]
        if not target.ideal:
            # Noise between the gates of one phase adds frequencies, so each gate is shifted alone.
            tapes = [each.copy(operations=gates.portable(each.operations)) for each in tapes]
        elif method == "backprop":
            tapes = [
                each.copy(operations=_without_global_phases(each.operations)) for each in tapes
            ]
        return tapes, combined

    node = runner.qnode(circuit, width, shots, method)
    if (framework := qml.math.get_interface(*captured)) in ("jax", "torch"):
        node = node.update(interface=framework)
    if method == "parameter-shift":
        # PennyLane cannot shift a batch of parameters at once.
        node = qml.transforms.broadcast_expand(node.update(max_diff=2, cache=False))
    return qml.transform(varied)(node)


@qml.QueuingManager.stop_recording()
def _without_global_phases(operations: Gates) -> Gates:
    """Autograd warns when it differentiates one."""
    kept = []
    for each in operations:
        if isinstance(each, Template):
            kept += _without_global_phases(each.decomposition())
        elif not isinstance(each, qml.GlobalPhase):
            kept.append(each)
    return kept


def _method(target: Target, asked: str, shots: int | None) -> str:
    """A differentiation method that is known to be right on the device."""
    right = [each for each in target.diff_methods if each != "backprop" or shots is None]
    if not target.local:
        # Backprop would run outside the budget.
        right = [each for each in right if each != "backprop"]
    name = str(asked).strip().lower().replace("_", "-")
    if right and name in ("best", *right):
        return right[0] if name == "best" else name
    reasons = {
        "adjoint": "The adjoint method is not reliable for gradients of probabilities.",
        "backprop": "Backprop needs a simulator that PennyLane can trace, and no shots.",
    }
    reason = reasons.get(name, f"diff_method {asked!r} is not known to be right.")
    raise InputError(f"{reason} On {target.name}, use: {', '.join(right) or 'another profile'}.")
