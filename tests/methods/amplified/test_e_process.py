"""The two facts that the guarantee rests on, checked without sampling."""

import copy
from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from qlearn.base.angles import RIGHT_ANGLE, angle_of, mean_of
from qlearn.base.protocols import Goal, Tolerance
from qlearn.methods.amplified.e_process import EProcess
from qlearn.methods.amplified.e_values import LogEValues
from qlearn.methods.amplified.stopping import stopping_rule

ARM = np.zeros(1, dtype=np.intp)
ANGLES = np.linspace(0, RIGHT_ANGLE, 2001)


def at(log_e, level, angles):
    """The bounds at `angles`, shaped (arms, angles)."""
    edges = log_e.edges
    cells = np.minimum(np.searchsorted(edges, angles, side="right"), len(edges) - 1) - 1
    offsets = angles - (edges[cells] + edges[cells + 1]) / 2
    return level[:, cells] + log_e.slope[:, cells] * offsets


def observed(process, depth, ones, zeros):
    process = copy.deepcopy(process)
    process.observe(ARM, *np.array([[depth], [ones], [zeros]], dtype=float))
    process.refine(ARM, np.ones((1, len(process.edges))))
    return process


def endings(process, chance, plan):
    """Every way that a plan can end, with its probability at each angle. Depths are adaptive."""
    if not plan:
        yield process, chance
        return
    (depth, shots), *rest = plan
    depth += int(process.angles[0] > 0.8)
    for ones in range(shots + 1):
        law = binom.pmf(ones, shots, np.sin(depth * ANGLES) ** 2)
        yield from endings(observed(process, depth, ones, shots - ones), chance * law, rest)


@pytest.mark.parametrize(
    "plan",
    [
        [(1, 2), (2, 1), (4, 1), (9, 1), (23, 1), (70, 1)],
        [(1, 3), (5, 30)],
        [(22, 1), (3, 2), (22, 12)],
    ],
)
def test_the_expected_e_value_is_at_most_one_at_every_angle(plan):
    expected = 0
    for process, chance in endings(EProcess(1), 1, plan):
        log_e = process.log_e_values
        levels = np.concatenate([log_e.too_high, log_e.too_low])
        expected += chance * np.exp(at(log_e, levels, ANGLES))
    assert expected.max() <= 1 + 1e-9
    # The bound is tight enough to be worth having.
    assert np.median(expected) > 0.5


def test_the_bound_is_exact_in_the_middle_of_a_cell():
    middles = EProcess(1).middles
    expected = 0
    for ones in 0, 1:
        process = EProcess(1)
        process.observe(ARM, *np.array([[1.0], [ones], [1 - ones]]))
        expected += binom.pmf(ones, 1, np.sin(middles) ** 2) * np.exp(
            process.log_e_values.too_high[0]
        )
    # The two outer cells touch a zero of the law, and hold a constant.
    assert expected[1:-1] == pytest.approx(1)


def rough_log_e_values(rng, arms):
    """Bowls of random depth on a few uneven cells, with jumps between the cells."""
    edges = np.sort([0, RIGHT_ANGLE, *rng.uniform(0, RIGHT_ANGLE, 25)])
    angles = rng.uniform(0.2, 1.4) + rng.choice([0.01, 0.5]) * rng.normal(size=arms)
    angles = np.clip(angles, 0, RIGHT_ANGLE)
    offsets = (edges[1:] + edges[:-1]) / 2 - angles[:, None]
    steepness = 10 ** rng.uniform(1.5, 3.5, (arms, 1))
    high, low = steepness * offsets**2 + rng.normal(0, 1, (2, *offsets.shape))
    return LogEValues(edges, high, low, 2 * steepness * offsets, angles)


@pytest.mark.parametrize("in_angle", [True, False])
@pytest.mark.parametrize(("arms", "m"), [(2, 1), (5, 1), (5, 2), (4, 3)])
def test_a_stop_means_that_the_e_value_is_high_wherever_the_answer_is_wrong(arms, m, in_angle):
    rng = np.random.default_rng(arms + m)
    goal = Goal(m, 0.1, Tolerance(0.35, in_angle), None)
    angles = ANGLES[::5]
    scale = angles if in_angle else mean_of(angles)
    floors = [1 - count ** (-1 / 3) for count in (arms - m, m)]
    threshold = np.prod(floors) + (1 - np.prod(floors)) / goal.delta
    seen = set()
    for _ in range(150):
        log_e = rough_log_e_values(rng, arms)
        decision = stopping_rule(log_e, goal)
        seen.add(decision.status)
        if decision.status is None:
            continue
        leading, trailing = (
            floor + (1 - floor) * np.exp(np.minimum(at(log_e, level, angles), 300)) / count
            for floor, level, count in zip(
                floors, (log_e.too_low, log_e.too_high), (arms - m, m), strict=True
            )
        )
        allowed = 0 if decision.status == "separated" else goal.tolerance.size + 1e-12
        is_wrong = scale[None, :] - scale[:, None] >= allowed
        for leader, other in product(decision.leaders, decision.others):
            assert np.outer(leading[leader], trailing[other])[is_wrong].min() >= threshold
    assert seen == {None, "separated", "within-tolerance"}


def test_confidence_bounds_hold_every_open_angle():
    rng = np.random.default_rng(0)
    for _ in range(20):
        log_e = rough_log_e_values(rng, 3)
        bounds = np.repeat(angle_of([[0.02], [0.97]]), 3, axis=1)
        lower, upper = log_e.confidence_bounds(np.arange(3), bounds, log_e.too_high, 3.0)
        is_open = at(log_e, log_e.too_high, ANGLES) < 3
        is_open &= (bounds[0, 0] <= ANGLES) & (bounds[1, 0] >= ANGLES)
        for arm in np.flatnonzero(is_open.any(axis=1)):
            assert lower[arm] <= ANGLES[is_open[arm]].min()
            assert upper[arm] >= ANGLES[is_open[arm]].max()
        assert np.all((bounds[0] <= lower) & (lower <= upper) & (upper <= bounds[1]))
