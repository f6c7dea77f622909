"""A sequential identifier, run until its budget ends."""

import math
from dataclasses import replace
from functools import partial

from qlearn.algorithms.estimation.shallow import estimate
from qlearn.algorithms.loop import intervals
from qlearn.algorithms.sequential.race import DeviceModel, SequentialRace
from qlearn.base.protocols import Arms, Goal, Tolerance

# So strict that a run which meets it has nothing left to buy, and may save the rest of its budget.
_CERTAIN = Goal(m=1, delta=1e-15, tolerance=Tolerance(1e-6), estimator=partial(intervals, estimate))
# Where only money is counted, depth may be nearly free. This keeps tied arms to a few thousand.
_PRICED_TIE = Tolerance(1e-3)


def race_to_the_end(arms: Arms, model: DeviceModel) -> SequentialRace:
    goal = replace(_CERTAIN, tolerance=_PRICED_TIE) if math.isinf(arms.remaining) else _CERTAIN
    return SequentialRace(arms, goal, model)
