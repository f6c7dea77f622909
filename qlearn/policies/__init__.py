"""Policies for the adversarial bandit, one to a file: each a `Policy` that holds a learner."""

from typing import Any

from qlearn.base import checks
from qlearn.policies.decisions import Decision
from qlearn.policies.epsilon_greedy import EpsilonGreedy
from qlearn.policies.exp3 import Exp3
from qlearn.policies.exp3_ix import Exp3IX
from qlearn.policies.exp3_p import Exp3P
from qlearn.policies.exp3_qaa import Exp3QAA
from qlearn.policies.learner import Learner
from qlearn.policies.peak_ewma import PeakEWMA, PeakEWMAAll
from qlearn.policies.policy import Arms, Policy
from qlearn.policies.qaa import QAA
from qlearn.policies.sole_ratio_qaa import SoleRatioQAA
from qlearn.policies.tsallis_inf import TsallisINF
from qlearn.policies.ucb import UCB

__all__ = [
    "BALANCERS",
    "POLICIES",
    "QAA",
    "UCB",
    "Decision",
    "EpsilonGreedy",
    "Exp3",
    "Exp3IX",
    "Exp3P",
    "Exp3QAA",
    "Learner",
    "PeakEWMA",
    "PeakEWMAAll",
    "Policy",
    "SoleRatioQAA",
    "TsallisINF",
    "make",
    "named",
]


POLICIES: dict[str, type[Policy]] = {
    kind.name: kind
    for kind in (QAA, Exp3QAA, SoleRatioQAA, Exp3, Exp3P, Exp3IX, TsallisINF, UCB, EpsilonGreedy)
}
#: Baselines for providers that queue. They spread tasks, and do not seek one best arm.
BALANCERS: dict[str, type[Policy]] = {kind.name: kind for kind in (PeakEWMA, PeakEWMAAll)}


def named(name: str) -> type[Policy]:
    """A policy's class, by its name.

    Args:
        name: A key of `POLICIES` or `BALANCERS`, in any spelling.

    Returns:
        The class.

    Raises:
        InputError: No policy has this name.

    >>> qlearn.policies.named("exp3-ix") is qlearn.Exp3IX
    True
    """
    kinds = POLICIES | BALANCERS
    by_letters = {_letters(key): kind for key, kind in kinds.items()}
    return by_letters.get(_letters(name)) or kinds[checks.choice("policy", name, kinds)]


def make(name: str, arms: Arms, **settings: Any) -> Policy:
    """A live policy, by its name.

    Args:
        name: A key of `POLICIES` or `BALANCERS`, in any spelling.
        arms: A count, or a list of names.
        settings: The keywords of that policy.

    Returns:
        The policy.

    Raises:
        InputError: No policy has this name, or it cannot use a setting.

    >>> qlearn.policies.make("exp3-ix", 5, horizon=1000)
    <Exp3IX: 5 arms, 0 rounds>
    """
    return named(name)(arms, **settings)


def _letters(name: object) -> str:
    return "".join(filter(str.isalnum, str(name).lower()))
