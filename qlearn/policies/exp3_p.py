"""Exp3.P."""

import math
from typing import Any

from qlearn.policies.base import BaseLearner
from qlearn.policies.exp3 import exponential_law
from qlearn.policies.policy import Policy
from qlearn.policies.vectors import Index, Number, Vector


class Exp3PLearner(BaseLearner):
    def beta(self) -> float:
        time = self.clock if self.memory else max(self.horizon or 0, self.clock)
        return math.sqrt(math.log(self.arms) / (time * self.arms))

    def law(self) -> Vector:
        # p_k = (1 − γ) exp(η G_k)/Σ exp(η G) + γ/K, where `losses` holds −G.
        xp, beta, size = self.xp, self.beta(), self.arms
        uniform = min(1.05 * size * beta, 1.0)
        law = exponential_law(xp, self.losses, 0.95 * beta / self.scale)
        return xp.each(lambda p: (1 - uniform) * p + uniform / size, law)

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        return (self.beta(),)

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        # G_k += (β + the gain, if k was drawn)/p_k
        bonus = notes[0] * self.scale
        self.losses = self.xp.each(lambda each, p: each - bonus / p, self.losses, law)
        self.losses[at] -= (self.scale - loss) / law[at]


class Exp3P(Policy):
    """Exponential weights on optimistic gains, mixed with the uniform law.

    β = √(ln K/(TK)), η = 0.95 β, and the uniform share is γ = 1.05 K β. Without a horizon, T is
    the current round. The arguments are those of `Policy`.

    >>> policy = qlearn.Exp3P(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Bubeck and Cesa-Bianchi (2012), Theorem 3.3.
    """

    name, learner = "exp3-p", Exp3PLearner
