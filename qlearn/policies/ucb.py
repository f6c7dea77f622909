"""UCB1 on losses."""

import math
from typing import Any

from qlearn.policies.epsilon_greedy import AveragesLearner
from qlearn.policies.policy import Policy
from qlearn.policies.vectors import Index, Number, Vector


class UCBLearner(AveragesLearner):
    stored = "losses", "told", "plays"

    def start(self) -> None:
        super().start()
        # Counted when drawn, so that late feedback does not pile decisions on one arm.
        self.plays = self.filled()

    def law(self) -> Vector:
        xp, log = self.xp, 2 * math.log(min(self.rounds + 1, self.memory or math.inf))

        def score(mean: Number, plays: Number) -> Number:
            radius = self.scale * xp.sqrt(log) / xp.sqrt(plays + (plays == 0))
            return xp.where(plays > 0, mean - radius, -math.inf)

        return self.on_least(xp.each(score, self.means(), self.plays))

    def drawn(self, law: Vector, at: Index) -> tuple[Any, ...]:
        self.plays[at] += 1
        return ()


class UCB(Policy):
    """Plays each arm once, and then the one of least mean loss − √(2 ln t/plays).

    It assumes that each arm's losses have a fixed law. The arguments are those of `Policy`.

    >>> policy = qlearn.UCB(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Auer, Cesa-Bianchi and Fischer (2002).
    """

    name, learner = "ucb", UCBLearner
