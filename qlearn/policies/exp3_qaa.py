"""The amplitude-amplification bandit as it was published."""

from dataclasses import dataclass

from qlearn.policies.amplified import AmplifiedLearner
from qlearn.policies.exp3_ix import Exp3IX, Exp3IXLearner


@dataclass(eq=False, repr=False, kw_only=True)
class Exp3QAALearner(AmplifiedLearner, Exp3IXLearner):
    base_law = Exp3IXLearner.law


class Exp3QAA(Exp3IX):
    """`Exp3IX` whose leader is amplified by Proposition 1, with nothing to guard it.

    The estimate divides by the amplified probability. An adversary can force linear regret.
    `eta` and `gamma` are those of `Exp3IX`, and the other arguments are those of `QAA` and
    those of `Policy`.

    >>> policy = qlearn.Exp3QAA(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Cho, Xiao, Hui and Dong (2023), Algorithm 1.
    """

    name, learner = "exp3-qaa", Exp3QAALearner
