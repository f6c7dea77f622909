"""Tsallis-INF."""

import math
from typing import Any

from qlearn.policies.base import BaseLearner
from qlearn.policies.policy import Policy
from qlearn.policies.vectors import Index, Number, Vector


class TsallisINFLearner(BaseLearner):
    def rate(self) -> float:
        return 4 / math.sqrt(self.clock)

    def law(self) -> Vector:
        return tsallis_law(self.xp, self.losses, self.scale / self.rate())[0]

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        return (self.rate() ** 2,)

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        # L_k += B_k + (loss − B_k)/p_k if k was drawn, with the baseline B_k = ½ where p_k ≥ η².
        (least,), half = notes, self.scale / 2
        self.losses = self.xp.each(lambda each, p: each + half * (p >= least), self.losses, law)
        self.losses[at] += (loss - half * (law[at] >= least)) / law[at]


class TsallisINF(Policy):
    """Probabilities 4/(η (L − x))², with η = 4/√t and the x that makes them sum to 1.

    L sums the reduced-variance estimates. The arguments are those of `Policy`.

    >>> policy = qlearn.TsallisINF(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Zimmert and Seldin (2021).
    """

    name, learner = "tsallis-inf", TsallisINFLearner


def tsallis_law(
    xp: Any, losses: Vector, temperature: Number, guess: Number = 1.0
) -> tuple[Vector, Number]:
    """The law w that minimises ⟨w, losses⟩ − 4 temperature Σ √w, and a `guess` for the next."""
    least, width = xp.least(losses), 2.0 * temperature

    # Solves Σ (gap + shift)⁻² = 1. The sum to the power −½ is concave and nearly linear in the
    # shift, so Newton's method is below the root after one step, and then rises to it in a few.
    shift = guess
    while True:
        law, total, cubes = xp.inverse_squares(losses, least, shift * width, width)
        if not xp.any(abs(total - 1.0) > 1e-8):
            return xp.divide(law, total), shift
        shift = xp.maximum(shift + total * (xp.sqrt(total) - 1.0) / cubes, 1.0)
