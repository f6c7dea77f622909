"""Lowers a schedule's probability of failure on a grid of starting probabilities p."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from qlearn.base.amplification import reflect
from qlearn.base.angles import Floats

#: From a schedule to its failure at each p, and the slopes of those, shaped (steps, 2, p).
Model = Callable[[Floats], tuple[Floats, Floats]]

# The worst failure is approached as a power mean, with these powers in turn.
_POWERS = (4, 32, 256, 4096)
# A failure below this is as good as none.
_NEGLIGIBLE = 1e-15


def failure_and_slopes(phases: Floats, p: Floats) -> tuple[Floats, Floats]:
    """The ideal model, by one pass forwards and one back."""
    turns = np.exp(1j * phases)
    good = bad = np.ones(len(p), complex)
    pushes = []
    for first, second in turns:
        good = first * good
        pushes.append((good, second * (p * good + (1 - p) * bad)))
        good, bad = reflect(good, bad, second, p)
    # Under the weights (p, 1 − p) the steps are symmetric, so the way back takes the same ones.
    back_good, back_bad = np.zeros_like(bad), 2j * bad.conj()
    slopes = np.empty((*phases.shape, len(p)))
    for step in reversed(range(len(phases))):
        on_good, on_start = pushes[step]
        slopes[step, 1] = ((p * back_good + (1 - p) * back_bad) * on_start).real
        back_good, back_bad = reflect(back_good, back_bad, turns[step, 1], p)
        slopes[step, 0] = (p * back_good * on_good).real
        back_good = turns[step, 0] * back_good
    return (1 - p) * np.abs(bad) ** 2, slopes


@dataclass(frozen=True)
class Objective:
    """The failure to lower: the worst over a grid of p, or its mean with these `weights`."""

    p: Floats
    weights: Floats | None = None

    def shares(self, failure: Floats) -> Floats:
        """How much each point of the grid counts, given these failures."""
        worst = np.arange(len(failure)) == failure.argmax()
        return 1.0 * worst if self.weights is None else self.weights

    def of(self, failure: Floats) -> float:
        return float(self.shares(failure) @ failure)

    def ideal(self, phases: Floats) -> tuple[Floats, Floats]:
        return failure_and_slopes(phases, self.p)

    def descend(self, model: Model, starts: Sequence[Floats], reach: float = np.inf) -> Floats:
        """The best schedule found by moving each phase of a start by at most `reach`."""
        powers = _POWERS if self.weights is None else (1, 1)
        runs = [(start, start) for start in starts]
        for power in powers:
            runs = [(self._minimum(model, power, *run, reach), run[1]) for run in runs]
            # Only the better third go on to the next power.
            runs.sort(key=lambda run: self.of(model(run[0])[0]))
            del runs[-(-len(runs) // 3) :]
        return min([runs[0][0], *starts], key=lambda phases: self.of(model(phases)[0]))

    def _minimum(
        self, model: Model, power: int, start: Floats, centre: Floats, reach: float
    ) -> Floats:
        def log_mean(flat: Floats) -> tuple[float, Floats]:
            failure, slopes = model(flat.reshape(-1, 2))
            failure, slopes = np.maximum(failure, _NEGLIGIBLE), slopes * (failure > _NEGLIGIBLE)
            terms = (failure / failure.max()) ** power * (
                1 if self.weights is None else self.weights
            )
            value = np.log(failure.max()) + np.log(terms.sum()) / power
            return value, (slopes @ (terms / failure)).ravel() / terms.sum()

        bounds = np.stack([centre - reach, centre + reach], axis=-1).reshape(-1, 2)
        options = {"maxiter": 300, "ftol": 1e-9}
        found = minimize(
            log_mean, start.ravel(), jac=True, method="SLSQP", bounds=bounds, options=options
        )
        # At a high power the objective is nearly kinked, and the solver can lose its way.
        return found.x.reshape(-1, 2) if found.fun < log_mean(start.ravel())[0] else start
