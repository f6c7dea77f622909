"""The parts that the guarantee of "decay" rests on."""

import math

import numpy as np
import pytest
from noisy_circuits import NOISES, law_of, obeys_model, pair, triple
from noisy_laws import detuned, fading
from support import most_failures

from qlearn.base.measurements import Amplified
from qlearn.fading.forecasts import Forecaster
from qlearn.fading.fringes import Fringes, Wanted
from qlearn.fading.grids import least_between, least_covering
from qlearn.fading.hypotheses import Boxes
from qlearn.fading.readout import Readout

DEPTHS = [2, 3, 4, 5, 8, 11]


@pytest.mark.parametrize("circuit", [pair, triple])
@pytest.mark.parametrize("noise", NOISES)
def test_real_noisy_circuits_obey_the_model(circuit, noise):
    assert obeys_model(law_of(circuit, 0.3, noise), DEPTHS)


def test_steps_that_turn_too_far_do_not():
    assert not obeys_model(detuned(0.3, 0.05), DEPTHS)


def test_a_box_allows_the_law_of_each_point_in_it():
    rng, depths = np.random.default_rng(0), np.array([2, 3, 7, 20, 151, 3000])
    points = rng.random((4, 20_000)) ** [[1], [8], [1], [1]] * [[np.pi / 2], [1], [1], [1]]
    below, above = rng.random((2, *points.shape)) ** 12
    boxes = Boxes(points * (1 - below), points + above * ([[np.pi / 2], [1], [1], [1]] - points))
    ranges = zip(boxes.plain_range(0.01), boxes.deep_range(depths, 0.01), strict=True)
    low, high = (np.vstack(ends) for ends in ranges)

    column = np.append(1, depths)[:, None]
    angle, loss, even, odd = points
    drift = np.where(column % 2, odd, even)
    for spared in 0, 1:
        law = drift + (1 - loss) ** (column - spared) * (np.sin(column * angle) ** 2 - drift)
        assert np.all(low <= 0.99 * law)
        assert np.all(law + 0.01 * (1 - law) <= high + 1e-7)


def test_minima_over_ranges_are_exact():
    rng = np.random.default_rng(0)
    first, last = np.sort(rng.integers(37, size=(2, 25)), axis=0)
    values, cells = rng.random(25), np.arange(37)[:, None]
    holds = (first <= cells) & (cells <= last)
    covering = np.where(holds, values, np.inf).min(axis=1)
    assert np.array_equal(least_covering(first, last, values, 37), covering)
    between = np.where(holds, covering[:, None], np.inf).min(axis=0)
    assert np.array_equal(least_between(covering, first, last), between)


def test_forecasts_for_each_chance_add_up_to_one():
    edges, totals = np.linspace(0, np.pi / 2, 801)[1:-1] + 1e-4, 0
    for ones in range(4):
        forecaster = Forecaster(np.array([30.0, 20.0]), 0.0)
        forecaster.observe({7: np.array([3.0 - ones, ones])})
        logs = forecaster.log_forecast + forecaster.extra_wealth(np.repeat(edges, 2))[:, ::2]
        totals += math.comb(3, ones) * np.exp(logs)
    assert totals == pytest.approx(1)


def test_the_wealth_against_the_true_chance_is_below_that_against_the_true_law():
    law, rng, edges = fading(0.3, 0.98, drift=0.2), np.random.default_rng(0), np.linspace(0, 1, 401)
    readout, forecaster = Readout(1, 5.0), Forecaster(np.array([70.0, 30.0]), 0.0)
    for bit in 0, 1:
        readout.observe(bit, {0: 5000})
    fringes, truth = Fringes(forecaster, readout, 20.0), 0.0
    true_cell = int(law(Amplified(1)) * 400)
    for depth in [2, 3, 4, 5, 7, 9, 12, 15, 20, 23] * 2:
        chance = law(Amplified(depth))
        ones = rng.binomial(40, chance)
        truth += ones * math.log(chance) + (40 - ones) * math.log(1 - chance)
        forecaster.observe({depth: np.array([40.0 - ones, ones])})
        fringes.update(Wanted(edges, np.where(abs(np.arange(400) - true_cell) < 20, -100, 3), 0.0))
        (wealth,) = fringes.against_chances(edges, np.zeros(1))
        assert wealth[true_cell] <= forecaster.log_forecast - truth
    assert min(wealth[true_cell - 22], wealth[true_cell + 22]) > 3


@pytest.mark.parametrize("rates", [(0.01, 0.01), (0, 0.03)])
def test_blanks_rarely_rule_out_the_true_error(rates):
    rng, runs, bounds = np.random.default_rng(0), 200, []
    for _ in range(runs):
        readout = Readout(1, -math.log(0.05))
        for shots in 20, 50, 100, 300, 1000:
            for bit, rate in enumerate(rates):
                # The device drops half the shots of one kind.
                kept = shots // (1 + bit)
                errors = rng.binomial(kept, rate)
                readout.observe(bit, {0: kept - errors, 1: errors})
        bounds.append(readout.most / sum(rates))
    assert np.sum(np.less(bounds, 1)) <= most_failures(runs, 0.05)
    assert np.median(bounds) < 3
