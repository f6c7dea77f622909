"""The default on a device that is not known to be ideal: plain runs, compared within each job.

A drift that a job's arms share cannot pass for a gap, and each job is sized by its price.
"""

import numpy as np

from qlearn.algorithms.paired.counts import CountModel
from qlearn.algorithms.paired.race import PairedRace
from qlearn.algorithms.paired.values import ValueModel, value_race
from qlearn.base.protocols import Arms, Goal

NOISE = "any"


def identify(arms: Arms, goal: Goal, rng: np.random.Generator | None = None) -> PairedRace:
    if arms.rewards:
        return value_race(arms, goal, ValueModel(arms.rewards))
    return PairedRace(arms, goal, CountModel(len(arms)))
