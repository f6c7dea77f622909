"""The quantum method: the identifier `shallow`, run until the budget ends."""

import numpy as np

from qlearn.algorithms.fixed_budget._race import race_to_the_end
from qlearn.algorithms.loop import Method
from qlearn.algorithms.sequential.ideal import IdealModel
from qlearn.base.protocols import Arms

NOISE = "none"


def choose(arms: Arms, rng: np.random.Generator) -> Method:
    return race_to_the_end(arms, IdealModel(arms, rng))
