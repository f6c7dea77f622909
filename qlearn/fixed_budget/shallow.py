"""The quantum method: the identifier `shallow`, run until the budget ends."""

import numpy as np

from qlearn.base.protocols import Arms
from qlearn.fixed_budget import Choice
from qlearn.fixed_budget._race import race_to_the_end
from qlearn.likelihood.ideal import IdealModel

NOISE = "none"


def choose(arms: Arms, rng: np.random.Generator) -> Choice:
    return race_to_the_end(arms, IdealModel(arms, rng))
