"""The default for rewards on ideal devices: the route that resolves the smaller gap."""

from functools import partial

import numpy as np

from qlearn.algorithms import loop, magnitude
from qlearn.algorithms.fixed_budget import Choice, shallow
from qlearn.algorithms.loop import Method
from qlearn.algorithms.paired.routes import amplified_variance
from qlearn.algorithms.paired.spending import BudgetedValues
from qlearn.base.protocols import Arms

NOISE = "none"


def choose(arms: Arms, rng: np.random.Generator) -> Method | Choice:
    if arms.rewards is None:
        return shallow.choose(arms, rng)
    plain, is_signed = BudgetedValues(arms, arms.rewards), arms.rewards.by_magnitude
    if plain.variance() <= amplified_variance(arms, len(arms) * (1 + is_signed)):
        return plain
    if is_signed:
        return Choice(*magnitude.likeliest(partial(loop.choice, shallow.choose), arms, rng))
    return shallow.choose(arms, rng)
