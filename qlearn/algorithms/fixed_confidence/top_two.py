"""A classical method: plain runs of the leaders and of their closest challengers.

It shares its e-processes and its stopping rule with `shallow`, and assumes only independent shots.
Arms with rewards go to `paired`, which keeps each shot's value.
"""

import numpy as np

from qlearn.algorithms.fixed_confidence import paired
from qlearn.algorithms.loop import Method
from qlearn.algorithms.sequential.ideal import IdealModel
from qlearn.algorithms.sequential.race import SequentialRace
from qlearn.base.protocols import Arms, Goal

NOISE = "any"


def identify(arms: Arms, goal: Goal, rng: np.random.Generator) -> Method:
    if arms.rewards:
        return paired.identify(arms, goal, rng)
    return SequentialRace(arms, goal, IdealModel(arms, rng, max_depth=1, m=goal.m))
