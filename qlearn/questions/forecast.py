"""How many queries a run will take in all, for its progress bar. No result rests on this."""

import math

import numpy as np

from qlearn.base.angles import angle_of
from qlearn.base.protocols import Goal, Standing
from qlearn.execution.ledger import Ledger

# An arm is decided when its interval reaches about this share of the way to its rival.
_REACH = 0.8
# A gap far below the intervals' widths is more likely to be luck than real.
_LEAST_GAP = 0.25


def identification_queries(standing: Standing, goal: Goal, ledger: Ledger) -> float:
    """An interval narrows as the square root of plain queries, and in proportion to deep ones."""
    values, lower, upper = (
        angle_of(np.clip(each, 0, 1)) for each in (standing.values, standing.lower, standing.upper)
    )
    spent, is_plain = ledger.per_arm, ledger.shots == ledger.spent
    order = np.argsort(-values)
    is_top = np.isin(np.arange(len(values)), order[: goal.m])
    gaps = np.where(is_top, values - values[order[goal.m]], values[order[goal.m - 1]] - values)
    reaches = np.where(is_top, values - lower, upper - values)
    gaps = np.maximum(gaps, np.maximum(goal.tolerance.size, _LEAST_GAP * reaches))
    growth = np.maximum(reaches / (_REACH * gaps), 1) ** (2 if is_plain else 1)
    if standing.contenders is not None:
        growth[~is_top & ~np.isin(np.arange(len(values)), standing.contenders)] = 1
    return float(growth @ spent[: len(values)] + sum(spent[len(values) :]))


def estimation_queries(epsilon: float, delta: float, max_depth: float) -> float:
    """Hoeffding's shots, shared among the queries of the deepest useful shot."""
    return math.log(2 / delta) / (2 * epsilon**2) / max(min(max_depth, 0.3 / epsilon), 1)
