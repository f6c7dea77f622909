"""The circuits of the amplitude-amplification bandit, run on a device."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pennylane as qml

from qlearn.backends.drivers.target import Target
from qlearn.base.amplification import Plan, phase_of
from qlearn.base.angles import Floats
from qlearn.base.errors import TooLargeError
from qlearn.execution.qnodes import QNodeRunner
from qlearn.templates.amplified_choice import AmplifiedChoice, wires_for
from qlearn.templates.multiplexers import diagonal_phase

# The circuit has about 10 K gates, and PennyLane takes seconds to build this many.
_MOST_WIRES = 14


class ChoiceCircuits:
    """Measures amplified choices, and searches for better arms, among this many arms."""

    def __init__(self, runner: QNodeRunner, arms: int) -> None:
        self._runner = runner
        self._arms = arms
        self._wires = wires_on(runner.target, arms)

    def counts(self, plan: Plan, shots: int, gain: float = 1.0) -> Floats:
        """How often each arm was measured, in each trial. Outcomes that are no arm are dropped."""
        counts = np.zeros(plan.base.shape)
        for trial, (base, leader, sigma) in enumerate(zip(*plan, strict=True)):
            phi = max(gain * float(phase_of(sigma, base[leader])), -np.pi)
            outcomes = self._measure(AmplifiedChoice, (phi, phi, base, leader), shots)
            for outcome, count in outcomes.items():
                if outcome < self._arms:
                    counts[trial, outcome] = count
        return counts

    def search(self, marked: np.ndarray, steps: int) -> int:
        """One shot of Grover's search for the marked basis states."""
        outcomes = self._measure(grover_search, (marked, steps), 1)
        return max(outcomes, key=outcomes.__getitem__)

    def _measure(self, gates: Callable[..., Any], arguments: tuple, shots: int) -> dict[int, int]:
        def circuit() -> Any:
            gates(*arguments, self._wires)
            return qml.probs(wires=self._wires)

        return self._runner.counts([(qml.tape.make_qscript(circuit)(), shots)])[0]


def wires_on(target: Target, arms: int) -> range:
    """The wires for this many arms, if the device has room for them."""
    most = 2 ** min(target.limits.wires or _MOST_WIRES, _MOST_WIRES)
    if arms > most:
        raise TooLargeError(
            f"A circuit on {target.name} holds at most {most:,} arms, not {arms:,}. "
            'The closed forms and device="exact" give the same law for any number.'
        )
    return range(wires_for(arms))


def grover_search(marked: np.ndarray, steps: int, wires: Sequence[Any]) -> None:
    """Queue the uniform state and this many Grover steps. `marked` has 2^wires entries."""
    for wire in wires:
        qml.Hadamard(wire)
    for _ in range(steps):
        for flipped in (marked, np.arange(len(marked)) == 0):
            diagonal_phase(np.pi, flipped, wires)
            for wire in wires:
                qml.Hadamard(wire)
