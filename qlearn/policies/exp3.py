"""Exp3, and the exponential weights that others build on."""

import math
from dataclasses import dataclass
from typing import Any

from qlearn.base import checks
from qlearn.policies.base import BaseLearner
from qlearn.policies.policy import Policy
from qlearn.policies.vectors import Index, Number, Vector


@dataclass(eq=False, repr=False, kw_only=True)
class Exp3Learner(BaseLearner):
    eta: float | None = None

    def start(self) -> None:
        self.eta = optional_rate("eta", self.eta)
        self.losses = self.filled()

    def rate(self) -> float:
        if self.eta is None:
            return exponential_rate(self.arms, None if self.memory else self.horizon, self.clock)
        return self.eta

    def law(self) -> Vector:
        # p_k ∝ exp(−η L_k)
        return exponential_law(self.xp, self.losses, self.rate() / self.scale)

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        # L_k += loss/p_k, whose mean over the draw is the loss of arm k.
        self.losses[at] += loss / law[at]


class Exp3(Policy):
    """Exponential weights: probabilities in proportion to exp(−ηL), where L sums loss/probability.

    Args:
        eta: The rate η. By default √(2 ln K/(KT)) within a known horizon T, and otherwise
            √(ln K/(Kt)) in round t. The other arguments are those of `Policy`.

    >>> policy = qlearn.Exp3(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Bubeck and Cesa-Bianchi (2012), Theorem 3.1.
    """

    name, learner = "exp3", Exp3Learner


def exponential_rate(arms: int, horizon: int | None, now: float = 1) -> float:
    time = horizon / 2 if horizon and now <= horizon else now
    return math.sqrt(math.log(arms) / (arms * time))


def exponential_law(xp: Any, losses: Vector, rate: Number) -> Vector:
    least, exp = xp.least(losses), xp.exp
    weights = xp.each(lambda loss: exp((least - loss) * rate), losses)
    return xp.divide(weights, xp.total(weights))


def optional_rate(name: str, value: float | None) -> float | None:
    return None if value is None else checks.number(name, value, 0, 1e6)
