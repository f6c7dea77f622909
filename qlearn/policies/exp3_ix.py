"""Exp3 with implicit exploration."""

from dataclasses import dataclass
from typing import Any

from qlearn.policies.exp3 import Exp3, Exp3Learner, optional_rate
from qlearn.policies.vectors import Index, Number, Vector


@dataclass(eq=False, repr=False, kw_only=True)
class Exp3IXLearner(Exp3Learner):
    gamma: float | None = None

    def start(self) -> None:
        super().start()
        self.gamma = optional_rate("gamma", self.gamma)

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        # L_k += loss/(p_k + γ)
        gamma = self.rate() / 2 if self.gamma is None else self.gamma
        self.losses[at] += loss / (law[at] + gamma)


class Exp3IX(Exp3):
    """`Exp3` whose estimate is loss/(probability + γ), which bounds its variance.

    Args:
        eta: The rate η, as for `Exp3`.
        gamma: By default η/2. The other arguments are those of `Policy`.

    >>> policy = qlearn.Exp3IX(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Neu (2015), Theorem 1.
    """

    name, learner = "exp3-ix", Exp3IXLearner
