"""The angle of least energy, from the Fourier curve through the energies at a few angles.

Nothing here is claimed with a confidence. See "Training an angle" in docs/theory/adapt.md.
"""

import math
from typing import NamedTuple

import numpy as np

from qlearn.base.angles import Floats
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Job, Standing
from qlearn.base.sorted_insertion import disjoint_weights
from qlearn.methods.loop import Method
from qlearn.methods.paired.allocation import GroupShots
from qlearn.methods.paired.grouping import terms_of
from qlearn.methods.paired.sizing import PriceList

# The first job has this share of the shots that the prior calls for, and this many in each circuit.
_PILOT, _PILOT_SHOTS = 0.02, 20
# A later job has at most this many times the shots before it, unless its fee is worth more.
_GROWTH = 4
# A job aims this far past the wanted variance, and no further job is sent to gain as little.
_MARGIN = 1.15
# A curve that is not exact is trusted this far each way, in radians of its highest frequency.
_WINDOW = 1.5
# Angles that are compared in each period of the highest frequency, before Newton's method.
_GRID = 64


class Curve:
    """A Fourier series in the shift of an angle, known by its values at the `nodes`.

    Args:
        highest: Its highest frequency.
        harmonics: How many times the lowest frequency that is. With None, the frequencies are not
            known. A series with two harmonics then stands in for the curve, near the shift 0.
    """

    def __init__(self, highest: float, harmonics: int | None) -> None:
        count = harmonics or 2
        self.highest, self.is_exact = highest, harmonics is not None
        self._frequencies = highest * np.arange(-count, count + 1) / count
        if self.is_exact:
            # 0 and the points of the parameter-shift rule, whose slope has the least variance.
            turns = np.append(0, np.pi * (np.arange(-count, count) + 0.5))
        else:
            turns = _WINDOW * np.array([0, -1, -0.5, 0.5, 1])
        self.nodes = turns / highest
        self._inverse = np.linalg.inv(np.exp(1j * np.outer(self.nodes, self._frequencies)))
        reach = (np.pi * (count + 0.1) if self.is_exact else _WINDOW) / highest
        self.grid = np.linspace(-reach, reach, _GRID * count + 1)

    def weights(self, shifts: Floats | float, derivative: int = 0) -> Floats:
        """What the value at each node counts for in the curve's value or derivative at `shifts`."""
        rates = 1j * self._frequencies
        waves = rates**derivative * np.exp(np.multiply.outer(shifts, rates))
        return np.asarray((waves @ self._inverse).real)

    def minima(self, values: Floats) -> Floats:
        """The local ones, and each end of the grid towards which an inexact curve falls."""
        heights = self.weights(self.grid) @ values
        around = np.pad(heights, 1, constant_values=-np.inf if self.is_exact else np.inf)
        shifts = self.grid[(heights < around[:-2]) & (heights <= around[2:])]
        step = self.grid[1] - self.grid[0]
        for _ in range(3):
            slopes, curvatures = (self.weights(shifts, order) @ values for order in (1, 2))
            shifts = shifts - np.clip(slopes / np.maximum(curvatures, 1e-300), -step, step)
        return np.asarray(shifts.clip(self.grid[0], self.grid[-1]))


class Minimum(NamedTuple):
    """Where the shots suggest moving the angle. With a `gain` of 0, they suggest no move."""

    shift: float = 0.0
    #: How much lower the energy is there, less what the noise adds to that estimate.
    gain: float = 0.0
    curvature: float = 0.0


class Aim(NamedTuple):
    """A fit ends when it meets any of these. A slope s is worth s²/2h, for the curvature h."""

    #: What the error in the slope at the minimum is expected to cost.
    loss: float
    #: That slope's standard error.
    slope_error: float
    #: What a move could gain, if the slope at the shift 0 were one standard error steeper.
    gain: float = 0.0


class CurveFit(Method):
    """Its arms are one observable, at each node of `curve`."""

    def __init__(self, arms: Arms, curve: Curve, aim: Aim) -> None:
        assert arms.rewards
        self._arms, self._curve, self._prices = arms, curve, PriceList.of(arms)
        self._aim = aim
        _, coefficients, self._groups, *_ = terms_of(arms.rewards.of([0]))
        self._weights = disjoint_weights([each.terms for each in self._groups], coefficients.summed)
        self._places = {group.measurement: place for place, group in enumerate(self._groups)}
        # For each node and group: the shots, and the sums of their values and of their squares.
        self._shots, self._sums, self._squares = np.zeros((3, len(arms), len(self._groups)))
        self._prior = np.array([each @ each for each in self._weights])

    def ask(self) -> list[Request]:
        if not (lacking := self._lacking()).any():
            return []
        circuits = [
            Request(node, self._groups[place].measurement)
            for node, place in np.argwhere(lacking).tolist()
        ]
        allocation = GroupShots(circuits, lacking[lacking > 0])
        size, taken = allocation.shots.sum(), self._shots.sum()
        worth_a_fee = self._prices.least_size(*allocation.mix, size if taken else size / _PILOT)
        size = min(max(min(size, _GROWTH * taken or size), worth_a_fee), self._arms.max_shots / 2)
        return allocation.payable(math.ceil(size), self._arms, self._prices)

    def reads(self, request: Request) -> bool:
        return request.measurement in self._places

    def tell(self, job: Job) -> None:
        for (node, measurement, _), counts in zip(job.requests, job.counts, strict=True):
            place = self._places[measurement]  # type: ignore[index]
            values = self._groups[place].values(list(counts)) @ self._weights[place]
            times = np.fromiter(counts.values(), float)
            self._shots[node, place] += times.sum()
            self._sums[node, place] += times @ values
            self._squares[node, place] += times @ values**2

    def standing(self) -> Standing:
        lower, upper = np.zeros(len(self._arms)), np.ones(len(self._arms))
        return Standing(self._energies, lower, upper, None if self._lacking().any() else "complete")

    def minimum(self) -> Minimum:
        best = self._likeliest()
        return best if best.gain else best._replace(shift=0.0)

    def _likeliest(self) -> Minimum:
        """The most credible minimum. It has a gain only if that stands out of the noise.

        A longer move needs more standard errors, since noise gives a flat curve minima too.
        """
        curve, energies = self._curve, self._energies
        if not self._shots.all() or not len(shifts := curve.minima(energies)):
            return Minimum()
        falls = curve.weights(0.0) - curve.weights(shifts)
        errors = np.sqrt(falls**2 @ self._errors)
        merits = falls @ energies - (1 + 2 * curve.highest * np.abs(shifts)) * errors
        best = int(merits.argmax())
        shift, fall = float(shifts[best]), float(falls[best] @ energies)
        # The fall at the fitted minimum is too large by s²/h, which is its variance over twice it.
        gain = fall - float(errors[best]) ** 2 / (2 * fall) if merits[best] > 0 else 0.0
        return Minimum(shift, gain, float(curve.weights(shift, 2) @ energies))

    def _lacking(self) -> Floats:
        """Each circuit's further shots, in Neyman's shares for the slope at the minimum."""
        shift, gain, curvature = self._likeliest()
        wanted = max(2 * self._aim.loss * curvature, self._aim.slope_error**2)
        weights, here = np.abs(self._curve.weights(shift, 1)), self._curve.weights(0.0, 1)
        steepest = abs(here @ self._energies) + math.sqrt(here**2 @ self._errors)
        is_settled = not gain and steepest**2 < 2 * curvature * self._aim.gain
        is_precise = weights**2 @ self._errors <= _MARGIN * wanted
        is_done = self._shots.all() and (is_settled or is_precise)
        if is_done or self._shots.sum() > self._arms.max_shots:
            return np.zeros_like(self._shots)
        if not self._shots.all():
            weights = np.full_like(weights, weights.mean())
        deviations = weights[:, None] * np.sqrt(self._variances)
        shots = _MARGIN * deviations * deviations.sum() / wanted
        if not self._shots.all():
            shots = np.maximum(_PILOT * shots, _PILOT_SHOTS)
        return np.asarray(np.maximum(shots - self._shots, 0))

    @property
    def _energies(self) -> Floats:
        """Up to a constant."""
        return np.asarray((self._sums / np.maximum(self._shots, 1)).sum(axis=1))

    @property
    def _variances(self) -> Floats:
        """Of one shot, as if one more had shown the maximally mixed state's."""
        shots = np.maximum(self._shots, 1)
        return np.asarray(
            (np.maximum(self._squares - self._sums**2 / shots, 0) + self._prior) / shots
        )

    @property
    def _errors(self) -> Floats:
        """The variance of each node's energy."""
        return np.asarray((self._variances / np.maximum(self._shots, 1)).sum(axis=1))
