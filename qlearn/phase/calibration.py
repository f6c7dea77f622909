"""Finds the phase for a wanted ς by gradient descent through the circuit."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pennylane as qml

from qlearn.backends.drivers import DeviceLike
from qlearn.base import amplification, checks
from qlearn.base.digests import digest
from qlearn.base.errors import InputError, OutOfBudgetError
from qlearn.base.results import Result
from qlearn.circuits.tensors import Tensor, plain, real
from qlearn.execution.allowance import Funds, TariffLike, for_cost
from qlearn.execution.qnodes import QNodeRunner
from qlearn.execution.runs import JournalPath
from qlearn.phase.circuits import measured_ratio, qnode_on
from qlearn.templates.amplified_choice import as_law

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Status = Literal["reached", "not-reached", "out-of-budget"]


@dataclass(frozen=True)
class Calibration(Result):
    """The outcome of `calibrate`.

    Attributes:
        phi: The phase whose ς came nearest to the wanted one.
        sigma: The ς that was measured at `phi`.
        status: "reached" if that is the wanted ς within the tolerance, "not-reached" if the device
            cannot get there or the steps ran out, or "out-of-budget".
        gain: `phi` over the phase that an ideal device needs. A policy takes it as `gain=`.
        history: The (φ, ς) of each step.
        shots_spent: The shots of all circuits.
        wanted_sigma: The ς that was asked for.
        p: The target's probability before the step.
        jobs: The jobs that the circuits were sent in.
        cost: By the provider's bills, or else by the tariff. None without prices.
        unit: That of `cost`.
        journal: The path of the run's journal, if it kept one.

    >>> found = qlearn.phase.calibrate([0.5, 0.5], 0, sigma=0.25)
    >>> print(found.status, round(found.gain, 3))
    reached 1.0
    """

    phi: float
    sigma: float
    status: Status
    gain: float
    history: tuple[tuple[float, float], ...]
    shots_spent: int
    wanted_sigma: float
    p: float
    jobs: int = 0
    cost: float | None = None
    unit: str = ""
    journal: str | None = None

    def __str__(self) -> str:
        return (
            f"{self.status}: φ = {self.phi:.4f} gives ς = {self.sigma:.4f}, for a wanted "
            f"{self.wanted_sigma:.4f}.\nThe gain over an ideal device's phase is {self.gain:.3f}. "
            f"{len(self.history)} phases were measured, with {self.shots_spent:,} shots"
            f"{for_cost(self.cost, self.unit)}."
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The measured ς at each phase that was tried, beside an ideal device's."""
        from qlearn.plots.phase import plot_calibration

        return plot_calibration(self, ax)


def calibrate(
    probabilities: Tensor,
    target: int,
    sigma: float,
    device: DeviceLike = "default.qubit",
    diff_method: str = "best",
    shots: int | None = None,
    *,
    steps: int = 25,
    budget: int | None = None,
    tariff: TariffLike = None,
    max_cost: float | None = None,
    seed: checks.Seed = None,
    journal: JournalPath = None,
) -> Calibration:
    """The φ in [−π, 0] at which the circuit gives this ς on this device, or comes nearest to it.

    It descends (ς(φ) − sigma)² with the circuit's own gradient. The tolerance is 1e-8 without
    shots, and with shots two standard errors of the measured ς.

    Args:
        probabilities: The arms' probabilities before the step.
        target: The number of the arm to amplify.
        sigma: The wanted ς, from `least_sigma` of the target's probability up to 1.
        device: A device's name, a profile's path, or a device.
        diff_method: "backprop", "parameter-shift", or "best" for the first that is right there.
        shots: The shots of each circuit. Without them, a simulator gives exact probabilities.
        steps: The most phases to try.
        budget: The most shots in all. A remote device needs this or `max_cost`.
        tariff: The prices, or a profile that has them. By default, the device's own.
        max_cost: The most to pay for the same, in the tariff's unit.
        seed: Makes a simulator's shots repeatable.
        journal: A file for the outcomes. After a crash, the same call pays for none of them again.
            A remote device always keeps one.

    Returns:
        The phase, the ς measured there, and the gain that a policy on this device should use.

    Raises:
        InputError: If an argument is outside its range, or does not suit the device.
        OutOfBudgetError: If `budget` or `max_cost` cannot pay for one circuit.

    >>> found = qlearn.phase.calibrate([0.5, 0.3, 0.2], 0, sigma=0.25)
    >>> found.status, round(found.phi, 6)
    ('reached', -1.047198)
    """
    runner = QNodeRunner(device, np.random.default_rng(), Funds(budget, tariff, max_cost))
    law = plain(as_law(probabilities))
    target = checks.count("target", target, 0, len(law) - 1)
    node = qnode_on(runner, law, target, diff_method, shots)
    p = float(law[target])
    if not 0 < p < 1:
        raise InputError(f"The target's probability is {p:g}, so φ has no effect. Choose another.")
    least = amplification.least_sigma(p)
    wanted = checks.number("sigma", plain(real("sigma", sigma)), least - 1e-12, 1)
    steps = checks.count("steps", steps)
    others = max(wanted * (1 - p), 1 / shots) if shots else 0.0
    tolerance = 2 * np.sqrt(others * (1 - others) / shots) / (1 - p) if shots else 1e-8

    history: list[tuple[float, float]] = []

    def measure(phi: Tensor) -> Tensor:
        value = measured_ratio("sigma", node, phi, law, target, runner.target.ideal)
        history.append((float(plain(phi)), float(plain(value))))
        # Once there, the value is left out of the gradient, so no shifted circuit is paid for.
        return value if abs(history[-1][1] - wanted) > tolerance else 0.0 * phi

    def descend() -> Status:
        lowest = float(amplification.phase_of(0.0, p))
        phi, radius, move = lowest / 2, -lowest / 4, 0.0
        for _ in range(steps):
            slope = float(qml.grad(measure, argnums=0)(phi))
            error = history[-1][1] - wanted
            if abs(error) <= tolerance:
                return "reached"
            # The step that would remove the error, within a radius that halves at each turn back:
            # near a flat minimum, which noise may leave above the wanted ς, that step is huge.
            ideal_move = -error * slope / (slope**2 + 1e-12)
            radius /= 2 if ideal_move * move < 0 else 1
            move = float(np.clip(ideal_move, -radius, radius))
            phi = float(np.clip(phi + move, -np.pi, 0.0))
        return "not-reached"

    def settings() -> dict[str, Any]:
        given = {"probabilities": digest(law.tolist()), "target": target, "sigma": wanted}
        return given | {"shots": shots}

    with runner.run("calibrate", journal, seed, settings) as run:
        try:
            status = descend()
        except OutOfBudgetError:
            if not history:
                raise
            status, run.ran_out = "out-of-budget", True
        spent = runner.report()
    phi, measured = min(history, key=lambda point: abs(point[1] - wanted))
    ideal = float(amplification.phase_of(wanted, p))
    gain = phi / ideal if phi and ideal else 1.0
    return Calibration(
        phi, measured, status, gain, tuple(history), wanted_sigma=wanted, p=p, **spent
    )
