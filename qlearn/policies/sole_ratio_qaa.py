"""The published baseline that tunes one ratio only."""

from qlearn.policies.exp3_qaa import Exp3QAA, Exp3QAALearner
from qlearn.policies.vectors import Number


class SoleRatioQAALearner(Exp3QAALearner):
    def sigma(self, p: Number) -> Number:
        # Renormalising divides the others by ϱp + 1 − p, which is itself a milder amplification.
        return 1 / (1 + (1 - p) * (1 - super().sigma(p)))


class SoleRatioQAA(Exp3QAA):
    """`Exp3QAA`, but only the leader is multiplied, by ϱ, and the law is then renormalised.

    `eta` and `gamma` are those of `Exp3IX`, and the other arguments are those of `QAA` and
    those of `Policy`.

    >>> policy = qlearn.SoleRatioQAA(["edge", "cloud"], seed=1)
    >>> for _ in range(200):
    ...     decision = policy.ask()
    ...     policy.tell(decision, 0.2 if decision.arm == "edge" else 0.7)
    >>> policy.arms[policy.probabilities.argmax()]
    'edge'

    References:
        Cho, Xiao, Hui and Dong (2023), section V.
    """

    name, learner = "sole-ratio-qaa", SoleRatioQAALearner
