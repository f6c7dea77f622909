"""ε-greedy, and what it shares with UCB."""

from dataclasses import dataclass
from typing import Any, ClassVar

from qlearn.base import checks
from qlearn.policies.base import BaseLearner
from qlearn.policies.policy import Policy
from qlearn.policies.vectors import Index, Number, Vector


class AveragesLearner(BaseLearner):
    """Ranks the arms by their mean loss."""

    stored: ClassVar[tuple[str, ...]] = "losses", "told"
    sums = None

    def start(self) -> None:
        self.losses, self.told = self.filled(), self.filled()

    def means(self) -> Vector:
        """Each arm's mean loss. An arm with no loss yet has 0, so it is tried."""
        return self.xp.each(lambda loss, n: loss / (n + (n == 0)), self.losses, self.told)

    def update(self, at: Index, loss: Number, law: Vector, *notes: Any) -> None:
        self.losses[at] += loss
        self.told[at] += 1


@dataclass(eq=False, repr=False, kw_only=True)
class EpsilonGreedyLearner(AveragesLearner):
    epsilon: float = 0.1

    def start(self) -> None:
        super().start()
        self.epsilon = checks.number("epsilon", self.epsilon, 0, 1)

    def law(self) -> Vector:
        return self.on_least(self.means(), self.epsilon)


class EpsilonGreedy(Policy):
    """Plays the arm of least mean loss, or at times any arm.

    Args:
        epsilon: The probability of playing any arm. The other arguments are those of `Policy`.

    >>> policy = qlearn.EpsilonGreedy(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'
    """

    name, learner = "epsilon-greedy", EpsilonGreedyLearner
