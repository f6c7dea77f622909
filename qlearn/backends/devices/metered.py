"""A target for QNodes, whose shots are counted against a budget."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pennylane as qml
from pennylane.tape import QuantumScript

from qlearn.backends.backend import Dispatch
from qlearn.backends.devices.driver import Layout, Task, width_of
from qlearn.backends.devices.target import Target, resolve
from qlearn.base import checks
from qlearn.base.errors import InputError, OutOfBudgetError


class MeteredTarget(Target):
    """Pays for each batch before it runs, the shifted circuits of a gradient too."""

    def __init__(self, device: Any, rng: np.random.Generator, budget: int | None) -> None:
        super().__init__(*resolve(device))
        self._rng = rng
        self._is_connected = False
        self._spare_layouts: dict[int, Layout] = {}
        self.spent = 0
        self.set_budget(budget)

    def set_budget(self, budget: int | None) -> None:
        if budget is None and not self.local:
            raise InputError(
                f"{self.name} is not known to be local, so its shots may cost money. "
                "Set budget= to the most shots that may be used."
            )
        self.budget = None if budget is None else checks.count("budget", budget)

    @property
    def remaining(self) -> float:
        return math.inf if self.budget is None else self.budget - self.spent

    def qnode(
        self,
        circuit: Callable[..., Any],
        wires: int,
        shots: int | None = None,
        diff_method: str | None = None,
        layout: Layout = (),
    ) -> qml.QNode:
        """`circuit` as a QNode whose draws are fresh on each call."""
        shots = None if shots is None else checks.count("shots", shots)
        if diff_method == "backprop" and self.analytic and shots is None:
            self._check_width(wires)
            with self._failures("Cannot open"):
                device = self.driver.device(wires)

            def fitted(tape: QuantumScript) -> Any:
                return [self.driver.fitted(self._task(tape, layout), device)], _only

            node = qml.transform(fitted)(qml.QNode(circuit, device, diff_method="backprop"))
        else:
            node = qml.QNode(circuit, _Relay(self, wires, layout), diff_method=diff_method)
        return qml.set_shots(node, shots)

    def execute(self, tapes: Sequence[QuantumScript], layout: Layout = ()) -> list[Any]:
        shots = [(tape.shots.total_shots or 0) * (tape.batch_size or 1) for tape in tapes]
        if not self.local and not all(shots):
            raise InputError(f"A budget for {self.name} counts shots. Set a number of shots.")
        if sum(shots) > self.remaining:
            raise OutOfBudgetError(
                f"The next circuits need {sum(shots):,} shots, and the budget has "
                f"{max(self.remaining, 0):,} left. Raise the budget, or use fewer shots."
            )
        if not self._is_connected:
            # Asking for the limits may be a request to the provider, so it is done once.
            self.connect()
            self._is_connected = True
        least, most = self.limits.least_shots, self.limits.shots
        if not self.local and not all(least <= each <= most for each in shots):
            raise InputError(f"{self.name} takes {least:,} to {most:,} shots. Set shots to suit.")
        # A job that fails may still be billed, so nothing is given back.
        self.spent += sum(shots)
        results: dict[int, Any] = {}
        for places in self._jobs(shots):
            compiled = self.compile([self._task(tapes[place], layout) for place in places])
            results.update(
                zip(places, self.send(compiled, self._rng, Dispatch()).results(), strict=True)
            )
        return [results[place] for place in range(len(tapes))]

    def _jobs(self, shots: list[int]) -> list[list[int]]:
        """The places of the circuits of each job. Each circuit's result is wanted whole."""
        groups = defaultdict(list)
        for place, each in enumerate(shots):
            groups[each * self.driver.equal_shots].append(place)
        size = self.limits.circuits or len(shots)
        if self.limits.job_shots:
            size = min(size, max(self.limits.job_shots // max(*shots, 1), 1))
        return [
            each[at : at + size] for each in groups.values() for at in range(0, len(each), size)
        ]

    def _task(self, tape: QuantumScript, layout: Layout) -> Task:
        """Circuits that come with no layout share one for each width."""
        width = width_of(tape)
        if not layout and width not in self._spare_layouts:
            self._spare_layouts[width] = self.layout(Task(tape))
        return Task(tape, layout or self._spare_layouts[width])


class _Relay(qml.devices.Device):
    """Lets a QNode send its circuits, shifted ones too, through a target."""

    def __init__(self, target: MeteredTarget, wires: int, layout: Layout) -> None:
        super().__init__(wires=wires)
        self._target, self._layout = target, layout

    @property
    def name(self) -> str:
        return self._target.name

    def preprocess_transforms(self, execution_config: Any = None) -> Any:
        pipeline = qml.CompilePipeline()
        pipeline.add_transform(qml.devices.preprocess.validate_device_wires, self.wires)
        if self._target.profile.plugin not in ("default.qubit", "lightning.qubit"):
            pipeline.add_transform(qml.transforms.broadcast_expand)
        return pipeline

    def execute(self, circuits: Any, execution_config: Any = None) -> Any:
        return tuple(self._target.execute(circuits, self._layout))


def _only(results: Sequence[Any]) -> Any:
    return results[0]
