"""A forecast of the interval that some shots can give. It affects a run's cost, and not its claim.

See "What is in reach" in docs/theory/mitigation.md.
"""

import numpy as np

from qlearn.base.angles import RIGHT_ANGLE, Floats
from qlearn.methods.mitigated import model
from qlearn.methods.mitigated.model import HIGHEST_LEVELS, LOWEST_LEVELS, Depths, Hypotheses

# A run rules out a rival whose chances are about this many standard errors beyond the slack. Its
# bounds are wider by the share _MARGIN × γ, which the linear programme misses. Both were measured.
_STANDARD_ERRORS, _MARGIN = 4, 4
# The steps of the differences. The pull on θ is quadratic in κ, so a tangent would miss it.
_DECAY_STEP, _ANISOTROPY_STEP = 1e-4, 0.3


def reachable_error(
    point: Hypotheses, levels: Floats, depths: Depths, shots: float, sign: int
) -> float:
    """How far a bound would be from θ after `shots`, if one hypothesis were true.

    `sign` is −1 for the lower bound and 1 for the upper. The shots are spread in the best way over
    `depths`. `levels` are those of `posterior`.
    """
    point = Hypotheses(*np.reshape(point, (3, 1)))
    levels = np.r_[levels.reshape(3, 1, 2), np.zeros((1, 1, 2))].clip(LOWEST_LEVELS, HIGHEST_LEVELS)
    blur = model.slack(point, point, depths)[0] + _STANDARD_ERRORS * 0.5 / shots**0.5
    # An error e moves the chance at depth n by at most e × nS, so none can be less than this.
    least = 1 / (abs(depths) * np.exp(-point.decays * (abs(depths) - 1)) / blur).max()
    room = point.angles[0] if sign < 0 else RIGHT_ANGLE - point.angles[0]
    error = min(2 * least, room)
    # The chances are linear in θ, or quadratic at a mean of 0 or 1. These steps suit both.
    for power in 0.6, 0.9:
        error = min(error * _hidden(point, levels, depths, sign * error, blur) ** power, room)
    return float((1 + _MARGIN * point.decays[0]) * error)


def _hidden(point: Hypotheses, levels: Floats, depths: Depths, turn: float, blur: Floats) -> float:
    """The greatest multiple of a `turn` of θ that the other unknowns can hide to within `blur`.

    It is a linear programme. Its variables are that multiple, the change in ln γ, a step down and
    a step up in κ, and the changes in the eight levels.
    """
    angle, decay, anisotropy = np.ravel(point)
    less, more = np.clip(anisotropy + _ANISOTROPY_STEP * np.array([-1, 1]), -1, 1)
    tried = Hypotheses(
        angle + turn * np.array([0, 1, 1, 1, 1]),
        decay * np.array([1, 1, 1 + _DECAY_STEP, 1, 1]),
        np.array([anisotropy, anisotropy, anisotropy, less, more]),
    )
    basis = model.basis(tried, depths)
    true, rival, faster, *skewed = model.chances(basis, levels.repeat(5, axis=1), depths)
    by_level = (basis[:, 1, None] * (depths % 2 == np.c_[[0, 1]])).reshape(8, -1)
    slopes = np.vstack([rival - true, (faster - rival) / _DECAY_STEP, skewed - rival, by_level])
    lowest = np.r_[0, -1, 0, 0, (LOWEST_LEVELS - levels).ravel()]
    highest = np.r_[100, 1, 1, 1, (HIGHEST_LEVELS - levels).ravel()]
    # Imported here, so that only runs that need it hold it in memory.
    from scipy.optimize import LinearConstraint, milp

    limits = LinearConstraint((slopes / blur).T, -1, 1)
    return float(milp(-np.eye(12)[0], bounds=(lowest, highest), constraints=limits).x[0])
