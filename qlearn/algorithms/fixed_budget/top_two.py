"""Plain runs only: the identifier `top-two`, run until the budget ends.

Arms with rewards keep each shot's value.
"""

import numpy as np

from qlearn.algorithms.fixed_budget._race import race_to_the_end
from qlearn.algorithms.loop import Method
from qlearn.algorithms.paired.spending import BudgetedValues
from qlearn.algorithms.sequential.ideal import IdealModel
from qlearn.base.protocols import Arms

NOISE = "any"


def choose(arms: Arms, rng: np.random.Generator) -> Method:
    if arms.rewards:
        return BudgetedValues(arms, arms.rewards)
    return race_to_the_end(arms, IdealModel(arms, rng, max_depth=1))
