"""The default on ideal devices: Grover-amplified shots, at depths chosen as the data arrive.

It needs no extra qubit and no controlled step, and its queries grow as 1/gap.
"""

import numpy as np

from qlearn.algorithms.loop import Method
from qlearn.algorithms.sequential.ideal import IdealModel
from qlearn.algorithms.sequential.race import SequentialRace
from qlearn.base.protocols import Arms, Goal

NOISE = "none"


def identify(arms: Arms, goal: Goal, rng: np.random.Generator) -> Method:
    return SequentialRace(arms, goal, IdealModel(arms, rng, m=goal.m))
