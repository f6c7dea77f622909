"""The default on a device that is not known to be ideal: plain runs, compared within each job.

A drift that a job's arms share cannot pass for a gap, and each job is sized by its price.
"""

import numpy as np

from qlearn.algorithms.loop import Method
from qlearn.algorithms.paired.counts import CountModel
from qlearn.algorithms.paired.race import PairedRace, _worth_sending
from qlearn.algorithms.paired.sizing import PriceList
from qlearn.algorithms.paired.values import ValueModel, value_race
from qlearn.base.measurements import Request
from qlearn.base.protocols import Arms, Goal, Job, Standing

NOISE = "any"


def paired_race(arms: Arms, goal: Goal) -> PairedRace:
    """The race for these arms, before its first job. `qlearn.Race` drives it too."""
    if arms.rewards:
        return value_race(ValueModel(arms.rewards), PriceList.of(arms), goal)
    model = CountModel(len(arms))
    return PairedRace(model, PriceList.of(arms), goal.m, goal.delta, goal.tolerance)


class Paired(Method):
    def __init__(self, arms: Arms, goal: Goal, rng: np.random.Generator) -> None:
        self._arms, self._race = arms, paired_race(arms, goal)
        self._circuits = {each[:2] for each in self._race.circuits}

    def ask(self) -> list[Request]:
        return _worth_sending(self._race.ask(), self._arms)

    def reads(self, request: Request) -> bool:
        return request[:2] in self._circuits

    def tell(self, job: Job) -> None:
        self._race.tell(*job)

    def standing(self) -> Standing:
        return self._race.standing()


identify = Paired
