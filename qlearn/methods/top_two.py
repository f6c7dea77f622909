"""Plain runs of the leaders and of their closest challengers.

It is the amplified race held at a depth of one, so it assumes only independent shots and steady
means. Arms with rewards go to the paired methods, which keep each shot's value.
"""

import numpy as np

from qlearn.base.protocols import Arms, Goal
from qlearn.methods.amplified import race as amplified
from qlearn.methods.loop import Method
from qlearn.methods.paired import race as paired
from qlearn.methods.paired.budget import BudgetedValues


def identify(arms: Arms, goal: Goal, rng: np.random.Generator) -> Method:
    if arms.rewards:
        return paired.identify(arms, goal)
    return amplified.identify(arms, goal, rng, max_depth=1)


def choose(arms: Arms, rng: np.random.Generator) -> Method:
    if arms.rewards:
        return BudgetedValues(arms, arms.rewards)
    return amplified.choose(arms, rng, max_depth=1)
